"""The `mmcv/_ext.py` that we install."""

import subprocess
import sys
from importlib.metadata import files
from pathlib import Path

import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from mmcv import _ext, ops

import awapose_ext.compat


def test_mmcv_lite_lacks_the_file_and_has_ours():
    assert not [file for file in files("mmcv-lite") if file.name.startswith("_ext")]
    assert Path(_ext.__file__).read_text() == Path(awapose_ext.compat.__file__).with_name("_ext.py").read_text()


@pytest.mark.slow
def test_a_program_that_does_not_import_the_plugin_gets_none_of_it():
    code = """
import sys, mmpose.apis, mmdet.apis, PIL.Image
from mmengine.runner import CheckpointLoader
print([name for name in sys.modules if "awapose" in name], CheckpointLoader._get_checkpoint_loader("a").__name__)"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == "[] load_from_local"


def test_nms():
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 11, 11]])
    scores = torch.tensor([0.5, 0.9, 0.7])
    assert ops.nms(boxes, scores, 0.4)[1].tolist() == [1, 2, 0]
    assert ops.nms(boxes, scores, 0.4, offset=1)[1].tolist() == [1, 2]


def random_case(seed):
    torch.manual_seed(seed)
    corner = torch.rand(40, 2) * 70 - 10
    sizes = torch.rand(40, 2) * 50 * (torch.rand(40, 2) > 0.1)
    return torch.randn(3, 5, 20, 30), torch.cat([torch.randint(2, (40, 1)), corner, corner + sizes], dim=1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("sampling", [0, 2])
def test_roi_align_and_its_gradient_are_torchvisions(layout, sampling):
    features, rois = random_case(0)
    features = features.contiguous(memory_format=layout).requires_grad_()
    ours = ops.RoIAlign(3, 0.5, sampling)(features, rois)
    theirs = torchvision.ops.roi_align(features, rois, 3, 0.5, sampling, True)
    weights = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, features, weights)[0] for each in (ours, theirs)))


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 2]), st.booleans())
def test_the_deterministic_gradient_is_torchvisions(seed, sampling, aligned):
    features, rois = random_case(seed)
    pooled = torchvision.ops.roi_align(features.requires_grad_(), rois, (3, 4), 0.5, sampling, aligned)
    weights, found = torch.randn_like(pooled), torch.empty_like(features)
    _ext._backward_in_order(weights, rois, found, 0.5, sampling, aligned)
    torch.testing.assert_close(found, torch.autograd.grad(pooled, features, weights)[0], atol=1e-4, rtol=1e-4)


def test_an_op_that_is_not_provided_says_how_to_build_it_before_anything_is_removed():
    with pytest.raises(NotImplementedError, match=r"(?s)softnms.*c\+\+20.*pip wheel .* &&\s+pip uninstall"):
        ops.soft_nms(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([1.0]))
