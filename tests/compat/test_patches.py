"""Each patch, beside the fault as it shows without it."""

import copy
import http.server
import os
import pickle
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
import torch
import torchvision
from mmcv import ops
from mmengine.config import Config
from mmengine.fileio.backends import LocalBackend
from mmengine.logging import HistoryBuffer
from mmengine.runner import checkpoint as stock
from mmengine.runner import runner as stock_runner

from awapose_ext.compat.kept_load_from import first_load_from
from awapose_ext.errors import InputError


def unpatched(code):
    """The last line of what a process without awapose_ext says."""
    result = subprocess.run([sys.executable, "-W", "ignore", "-c", code], capture_output=True, text=True)
    return (result.stdout + result.stderr).strip()


class Runs:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


@pytest.fixture
def server(tmp_path):
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_mmcv_lite_imports_only_with_our_ops():
    assert "mmcv._ext" in unpatched("import sys; sys.modules['mmcv._ext'] = None; import mmcv.ops")
    boxes = torch.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [9, 9, 11, 11]])
    scores = torch.tensor([0.5, 0.9, 0.7])
    assert ops.nms(boxes, scores, 0.4)[1].tolist() == [1, 2, 0]
    assert ops.nms(boxes, scores, 0.4, offset=1)[1].tolist() == [1, 2]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("sampling", [0, 2])
def test_roi_align_and_its_gradient_are_torchvisions(layout, sampling):
    torch.manual_seed(0)
    features = torch.randn(2, 5, 20, 30).contiguous(memory_format=layout).requires_grad_()
    corner = torch.rand(40, 2) * 70 - 10
    rois = torch.cat([torch.randint(2, (40, 1)), corner, corner + torch.rand(40, 2) * 50], dim=1)
    ours, theirs = (
        ops.RoIAlign(3, 0.5, sampling)(features, rois),
        torchvision.ops.roi_align(features, rois, 3, 0.5, sampling, True),
    )
    weights = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(each, features, weights)[0] for each in (ours, theirs)))


def test_an_op_that_is_not_provided_says_what_to_install():
    with pytest.raises(InputError, match=r"softnms.*pip install --no-build-isolation mmcv==2\.1\.0"):
        ops.soft_nms(torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([1.0]))


def test_mmengines_own_values_load_only_with_the_patch(tmp_path):
    values = dict(
        a=np.arange(6, dtype=np.uint8).reshape(2, 3), b=np.float32(2), empty=np.zeros(0), text=np.array(["a"])
    )
    torch.save(dict(values, history=HistoryBuffer([1.0, 3.0], [1, 1])), path := tmp_path / "a.pth")
    code = f"from mmengine.runner import CheckpointLoader; CheckpointLoader.load_checkpoint({str(path)!r})"
    assert "Weights only load failed" in unpatched(code)
    loaded = stock.CheckpointLoader.load_checkpoint(str(path))
    assert loaded.pop("history").mean() == 2
    np.testing.assert_equal(loaded, values)


@pytest.mark.parametrize(
    "payload",
    [
        Runs(os.getpid),
        Runs(getattr, HistoryBuffer, "__init__"),
        Runs(getattr, "", "join"),
        Runs(np.dtype, "O"),
        np.array([None]),
    ],
)
def test_what_is_not_plain_data_is_refused(tmp_path, payload):
    torch.save(dict(meta=payload), path := tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"a\.pth: holds .* not plain data"):
        stock.CheckpointLoader.load_checkpoint(str(path))


def test_an_array_cannot_be_laid_over_raw_memory(tmp_path):
    torch.save(Runs(np.ndarray, (1,), "O", b"\x08" * 8), path := tmp_path / "a.pth")
    assert stock.CheckpointLoader.load_checkpoint(str(path)).size == 0


def test_a_download_runs_code_only_without_the_patch(server, tmp_path):
    torch.save(Runs(os.mkdir, str(sign := tmp_path / "ran")), tmp_path / "bad.pth")
    with pytest.raises(InputError, match="not plain data"):
        stock.CheckpointLoader.load_checkpoint(f"{server}/bad.pth")
    assert not sign.exists()
    unpatched(f"from mmengine.runner import CheckpointLoader; CheckpointLoader.load_checkpoint('{server}/bad.pth')")
    assert sign.exists()


def test_downloads_are_cached_by_url_and_a_failure_says_what_to_do(server, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        torch.save(dict(name=name), tmp_path / name / "best.pth")
        assert stock.CheckpointLoader.load_checkpoint(f"{server}/{name}/best.pth") == dict(name=name)
    (tmp_path / "a/best.pth").unlink()
    assert stock.CheckpointLoader.load_checkpoint(f"{server}/a/best.pth") == dict(name="a")
    with pytest.raises(InputError, match=r"gone\.pth: the download failed .* give its path"):
        stock.CheckpointLoader.load_checkpoint(f"{server}/gone.pth")


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", pickle.dumps({})[:3], b"PK\x03\x04cut"])
def test_a_damaged_checkpoint_is_named(tmp_path, content):
    (path := tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.pth: is not a PyTorch checkpoint"):
        stock.CheckpointLoader.load_checkpoint(str(path))


def test_a_failed_save_keeps_the_earlier_checkpoint_only_with_the_patch(tmp_path, monkeypatch):
    def fill_the_disk(self, data, path):
        with open(path, "wb") as file:  # noqa: PTH123
            file.write(data[:10])
        raise OSError(28, "No space left on device")

    torch.save(1, path := tmp_path / "epoch_1.pth")
    monkeypatch.setattr(LocalBackend, "put", fill_the_disk)
    with pytest.raises(OSError, match="earlier checkpoints are kept"):
        stock_runner.save_checkpoint(2, str(path))
    assert torch.load(path) == 1 and list(tmp_path.iterdir()) == [path]
    with pytest.raises(OSError, match="No space"):
        stock.save_checkpoint(2, str(path))
    assert path.stat().st_size == 10


@pytest.mark.parametrize(("linked", "expected"), [("", "old"), ("linked = dict(data='data')", "new")])
def test_a_changed_setting_reaches_its_uses_only_if_linked(tmp_path, linked, expected):
    (tmp_path / "base.py").write_text(f"{linked}\ndata = dict(root='old')\nloader = dict(sets=[dict(data=data)])")
    (tmp_path / "child.py").write_text("_base_ = 'base.py'\ndata = dict(root='new')")
    assert Config.fromfile(tmp_path / "child.py").loader.sets[0].data.root == expected
    Config.fromfile(tmp_path / "base.py").dump(tmp_path / "dumped.py")
    for name in ("base.py", "dumped.py"):
        config = Config.fromfile(tmp_path / name)
        config.merge_from_dict({"data.root": "new"})
        assert config.loader.sets[0].data.root == expected


def test_a_config_remembers_the_load_from_that_resume_clears():
    config = Config(dict(load_from="coco.pth"))
    config.load_from = None  # as tools/train.py does
    assert (config.load_from, first_load_from(copy.deepcopy(config))) == (None, "coco.pth")


def test_persistent_workers_may_number_zero_only_with_the_patch():
    settings = dict(dataset=[1, 2], sampler=[0, 1], num_workers=0, persistent_workers=True)
    assert list(stock_runner.Runner.build_dataloader(settings)) == [[1], [2]]
    with pytest.raises(ValueError, match="num_workers > 0"):
        stock_runner.Runner.build_dataloader.__wrapped__(settings)


def test_setting_a_linked_copy_is_refused():
    with pytest.raises(InputError, match=r"set data\.root instead"):
        Config(dict(linked=dict(data="data"), data={}, a=dict(data={}))).merge_from_dict({"a.data.root": "x"})


@pytest.mark.skipif(torch.cuda.is_available(), reason="the fault needs a machine without a GPU")
def test_the_launcher_needs_a_gpu_without_the_patch():
    """tests/plugin/test_training.py runs two ranks with it."""
    code = "import os; os.environ.update(RANK='0', LOCAL_RANK='0')\n"
    code += "from mmengine.dist import init_dist; init_dist('pytorch', 'gloo')"
    assert "set_device" in unpatched(code)


def test_openvino_is_imported_without_the_part_that_reports_home():
    import importlib.util
    from pathlib import Path

    converter = Path(importlib.util.find_spec("openvino").origin).parent / "tools/ovc/__init__.py"
    assert "telemetry" in converter.read_text()  # importing it to show the fault would send the report
    code = (
        "import sys; from awapose_ext.compat.no_telemetry import import_openvino; import_openvino().Core(); "
        "print([name for name in sys.modules if 'telemetry' in name or 'ovc' in name])"
    )
    assert unpatched(code) == "['awapose_ext.compat.no_telemetry']"
