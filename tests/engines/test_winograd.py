from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from runners import source_checkpoint
from torch import nn

from awapose_ext.engines import winograd_forms
from awapose_ext.engines.network import Network
from awapose_ext.engines.openvino_engine import OpenVINO, convert, to_graph
from awapose_ext.engines.precision import low_precision
from awapose_ext.engines.winograd import rewrite
from awapose_ext.engines.winograd_forms import RowPairs, Tiles, matrices
from awapose_ext.models.pose_spec import load_pose_network
from awapose_ext.skeletons import JRDB

needs_bfloat16 = pytest.mark.skipif(not low_precision(torch.device("cpu")), reason="this processor has no bfloat16")


@pytest.mark.parametrize("outputs", range(2, 7))
def test_the_matrices_slide_a_kernel(outputs):
    random, (before, kernel, after) = np.random.default_rng(outputs), matrices(outputs)
    g, d = random.normal(size=3), random.normal(size=outputs + 2)
    np.testing.assert_allclose(after @ ((kernel @ g) * (before @ d)), np.correlate(d, g), atol=1e-9)


class Layers(nn.Module):
    """Three convolutions that can be rewritten, the first with two readers, and three that cannot."""

    def __init__(self):
        super().__init__()
        self.stem, self.dilated = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=2, dilation=2)
        self.a, self.b, self.c, self.bare = (nn.Conv2d(8, 8, 3, padding=1) for _ in range(4))

    def forward(self, x):
        x = self.stem(x).relu()
        first = self.a(x).relu()
        second = (self.b(first) + x).relu()
        return self.bare((self.dilated(first).relu() + self.c(second)).relu())


def plain_convolutions(model):
    kernels = [node.input_value(1) for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"]
    return sum(list(kernel.shape)[2:] == [3, 3] for kernel in kernels)


def error(found, expected):
    return ((found - expected).norm() / (expected - expected.mean()).norm()).item()


@pytest.mark.parametrize("bf16", [False, pytest.param(True, marks=needs_bfloat16)])
@settings(max_examples=12)
@given(height=st.integers(1, 45), width=st.integers(2, 45))
def test_a_rewritten_graph_computes_the_same_at_any_size(bf16, height, width):
    torch.manual_seed(height)
    network = Network(SimpleNamespace(backbone=Layers(), with_neck=False), nn.Identity()).requires_grad_(False)
    images = torch.randn(3, 3, height + (bf16 and height % 2), width)
    model, _ = to_graph(network, images[:1])
    rewrite(model, RowPairs if bf16 else Tiles)
    assert plain_convolutions(model) == 3
    assert error(OpenVINO(model, bf16)(images)[0], network(images)[0]) < (0.02 if bf16 else 1e-4)


@pytest.mark.parametrize("bf16", [False, pytest.param(True, marks=needs_bfloat16)])
def test_hrnets_branches_are_rewritten(tmp_path, monkeypatch, bf16):
    """At a height of 96 the coarsest branch has three rows, which cannot be paired."""
    monkeypatch.setattr(winograd_forms, "_LEAST_WORK", 0)
    source_checkpoint(path := tmp_path / "a.pth", JRDB)
    network, images = load_pose_network(path, None)[0], torch.randn(2, 3, 96, 96)
    network.fold_norms()
    model, _ = to_graph(network, images[:1])
    before = plain_convolutions(model)
    rewrite(model, winograd_forms.row_pairs if bf16 else winograd_forms.tiles)
    assert before - plain_convolutions(model) == (17 if bf16 else 19)
    engine, (example,) = convert(network, images[:1], bf16, long_job=True)
    torch.testing.assert_close(example, network(images[:1])[0])
    assert error(engine(images)[0], network(images)[0]) < (0.05 if bf16 else 1e-4)
