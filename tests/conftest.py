import http.server
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "fuzz", deadline=None, database=None, max_examples=3000, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

PATH = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
SLOW_FIXTURES = {"mim", "pose_checkpoint", "detector_checkpoint"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real reference data, which is not part of the project."""
    if not os.environ.get("AWAPOSE_TEST_DATA"):
        pytest.skip("AWAPOSE_TEST_DATA is not set to the folder of reference data")
    return Path(os.environ["AWAPOSE_TEST_DATA"]).resolve()


def _command(name):
    def run(*args, ok=True, **options):
        result = subprocess.run(
            [shutil.which(name, path=PATH), *map(str, args)], capture_output=True, text=True, **options
        )
        assert (result.returncode == 0) == ok, (
            f"exit {result.returncode}\n{result.stdout[-4000:]}{result.stderr[-4000:]}"
        )
        if name == "awapose":
            assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def awapose():
    """Run the installed `awapose`. It must succeed, or with `ok=False` fail, and never print a traceback."""
    return _command("awapose")


@pytest.fixture(scope="session")
def mim():
    """Run the installed `mim`. It must succeed, or with `ok=False` fail."""
    return _command("mim")


@pytest.fixture(scope="session", autouse=True)
def _own_caches(tmp_path_factory):
    """Keep downloads out of the user's caches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        yield


@pytest.fixture(scope="session")
def jrdb_root(tmp_path_factory):
    """A generated download with the sequences train_0 and val_0."""
    from awapose_ext.demo.panoramas import generate_jrdb

    root = tmp_path_factory.mktemp("jrdb")
    generate_jrdb(root, {"train_0": 40, "val_0": 5}, 0, fresh=["train_0", "val_0"])
    return root


@pytest.fixture(scope="session")
def awa_root(tmp_path_factory):
    """A generated release, prepared with its photos of several animals."""
    from awapose_ext.demo.quadrupeds import generate_awa
    from awapose_ext.preparation.awa import prepare_awa

    root = tmp_path_factory.mktemp("awa")
    generate_awa(root, 10, 0)
    prepare_awa(root / "AwA-Pose", root, root / "prepared", multi_animal=True)
    return root / "prepared"


def _trained(mim, package, config, work, *options):
    from awapose_ext.shipped import config_path

    mim("train", package, config_path(config), "--work-dir", work, "--cfg-options", "randomness.seed=0", *options)
    (best,) = work.glob("best_*.pth")
    return best


@pytest.fixture(scope="session")
def pose_checkpoint(mim, jrdb_root, tmp_path_factory):
    """A tiny HRNet with JRDB's skeleton, briefly trained by `mim train`."""
    options = [f"data.root={jrdb_root}", "data.validation=val_0", "train_cfg.max_epochs=6"]
    return _trained(mim, "mmpose", "jrdb/hrnet-tiny.py", tmp_path_factory.mktemp("pose"), *options)


@pytest.fixture(scope="session")
def detector_checkpoint(mim, jrdb_root, tmp_path_factory):
    """A tiny Faster R-CNN for the same people."""
    options = [f"data.root={jrdb_root}", "data.validation=val_0", "train_cfg.max_epochs=9"]
    return _trained(mim, "mmdet", "jrdb/faster-rcnn-tiny.py", tmp_path_factory.mktemp("detector"), *options)


@pytest.fixture
def server(tmp_path):
    """The URL at which `tmp_path` is served."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()
