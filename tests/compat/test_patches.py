"""Each patch, beside the fault as it shows without it."""

import copy
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.fileio.backends import LocalBackend
from mmengine.logging import HistoryBuffer
from mmengine.registry import PARAM_SCHEDULERS
from mmengine.runner import checkpoint as stock
from mmengine.runner import runner as stock_runner
from mmpose.codecs import UDPHeatmap
from mmpose.codecs.utils import get_heatmap_maximum, refine_keypoints_dark_udp

from awapose_ext.compat import no_multimodal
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


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_config_remembers_the_load_from_that_resume_clears():
    config = Config(dict(load_from="coco.pth"))
    config.load_from = None  # as tools/train.py does
    assert (config.load_from, first_load_from(copy.deepcopy(config))) == (None, "coco.pth")


def test_persistent_workers_may_number_zero_only_with_the_patch():
    settings = dict(dataset=[1, 2], sampler=[0, 1], num_workers=0, persistent_workers=True)
    assert list(stock_runner.Runner.build_dataloader(settings)) == [[1], [2]]
    with pytest.raises(ValueError, match="num_workers > 0"):
        stock_runner.Runner.build_dataloader.__wrapped__(settings)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the fault needs a machine without a GPU")
@pytest.mark.slow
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


def test_a_missing_checkpoint_is_the_error_that_stock_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.pth: no such checkpoint file"):
        stock.CheckpointLoader.load_checkpoint(str(tmp_path / "gone.pth"))


def test_torchs_own_cache_serves_offline_but_not_in_place_of_another_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (cache := tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save("cached", cache / "best.pth")
    hashed = f"net-{hashlib.sha256((cache / 'best.pth').read_bytes()).hexdigest()[:8]}_20200101.pth"
    shutil.copy(cache / "best.pth", cache / hashed)
    for name in ("best.pth", hashed):
        torch.save("served", tmp_path / name)
    names = ("absent/best.pth", "best.pth", hashed)
    assert [stock.CheckpointLoader.load_checkpoint(f"{server}/{name}") for name in names] == [
        "cached",
        "served",
        "cached",
    ]


SCHEDULERS = dict(
    OneCycleLR=dict(eta_max=0.1, total_steps=10),
    ReduceOnPlateauLR={},
    CosineRestartLR=dict(periods=[9], eta_min=0),
    CosineAnnealingMomentum=dict(T_max=9),
    PolyLR=dict(end=9),
    MultiStepLR=dict(milestones=[3]),
    ExponentialLR=dict(gamma=0.9),
)


@pytest.mark.parametrize(
    ("name", "settings"),
    [*SCHEDULERS.items(), ("OneCycleLR", dict(SCHEDULERS["OneCycleLR"], anneal_strategy="linear"))],
)
def test_every_kind_of_schedule_is_resumed(name, settings, tmp_path):
    def make():
        return PARAM_SCHEDULERS.get(name)(torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9), **settings)

    (first := make()).step()
    torch.save(dict(param_schedulers=[first.state_dict()]), path := tmp_path / "a.pth")
    (state,) = stock.CheckpointLoader.load_checkpoint(str(path))["param_schedulers"]
    assert state == first.state_dict() != make().state_dict()


def test_a_checkpoint_keeps_the_config_that_a_program_may_read(tmp_path):
    torch.save(dict(meta=dict(config="a = 1")), path := tmp_path / "a.pth")
    assert stock.CheckpointLoader.load_checkpoint(str(path))["meta"] == dict(config="a = 1")


def test_a_copied_run_resumes_from_its_own_checkpoint_only_with_the_patch(tmp_path):
    (tmp_path / "last_checkpoint").write_text("/elsewhere/epoch_3.pth")
    assert stock_runner.find_latest_checkpoint(str(tmp_path)) == "/elsewhere/epoch_3.pth"
    (tmp_path / "epoch_3.pth").touch()
    assert stock_runner.find_latest_checkpoint(str(tmp_path)) == str(tmp_path / "epoch_3.pth")
    assert stock.find_latest_checkpoint(str(tmp_path)) == "/elsewhere/epoch_3.pth"


def test_a_flat_peak_spoils_the_other_keypoints_only_without_the_patch():
    codec = UDPHeatmap((128, 128), (32, 32))
    maps = codec.encode(np.full((1, 1, 2), 21.0))["heatmaps"]
    peak, noise = codec.decode(maps)[0][0, 0], np.random.default_rng(0).random((500, 32, 32), np.float32)
    maps = np.concatenate([maps, 0.2 + 1e-6 * noise])
    with pytest.raises(np.linalg.LinAlgError):
        refine_keypoints_dark_udp(get_heatmap_maximum(maps)[0][None], maps.copy(), 11)
    found = codec.decode(maps)[0][0]
    assert np.isfinite(found).all() and found[0] == pytest.approx(peak) and peak == pytest.approx(21, abs=0.5)


@pytest.mark.parametrize(("release", "kept"), [("4.40.0", True), ("5.27.0", False)])
def test_mmpretrain_goes_without_transformers_5(monkeypatch, release, kept):
    monkeypatch.setattr(no_multimodal, "version", lambda name: release)
    no_multimodal.patch(module := SimpleNamespace(WITH_MULTIMODAL=True))
    assert module.WITH_MULTIMODAL is kept
