import os
import subprocess
import sys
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

BIN = Path(sys.executable).parent


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real reference data, which is not part of the project."""
    if not os.environ.get("AWAPOSE_TEST_DATA"):
        pytest.skip("AWAPOSE_TEST_DATA is not set to the folder of reference data")
    return Path(os.environ["AWAPOSE_TEST_DATA"]).resolve()


def _command(name):
    def run(*args, ok=True, **options):
        result = subprocess.run([BIN / name, *map(str, args)], capture_output=True, text=True, **options)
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
