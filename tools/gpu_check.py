"""Check this machine's GPU: the tests that run on it, and then the benchmark's GPU rows.

Exits with 1 if there is no GPU, if a test fails or is skipped, or if the time runs out.
"""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[1]
GROUPS: tuple[tuple[str, ...], ...] = (
    ("tests/device/test_full_size.py", "-k", "mim and awa"),
    ("tests/device/test_full_size.py", "-k", "mim and jrdb"),
    ("tests/device/test_full_size.py", "-k", "not mim"),
    ("tests/device/test_fast_steps.py", "-k", "not two_ranks"),
    ("tests/device/test_fast_steps.py", "-k", "two_ranks"),
    ("tests/device/test_inference.py", "tests/device/test_cuda.py"),
)
"""Each is one pytest. Compiling takes most of their time, and fills the cache that the benchmark then uses."""
_SIDE_BY_SIDE_BYTES = 60e9
_SIDE_BY_SIDE_CORES = 12
_TARGETS = "Targets: training 3x stock float32 and 1.5x stock AMP; pose inference 8x `inference_topdown`."


def _wait(process: "subprocess.Popen[bytes]", deadline: float) -> bool:
    """Whether it succeeded in time."""
    try:
        return process.wait(max(deadline - time.monotonic(), 0)) == 0
    except subprocess.TimeoutExpired:
        print("Out of time. Give more with --minutes.", flush=True)
        return False
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _run_tests(groups: list[tuple[str, ...]], folder: Path, deadline: float, skips_allowed: bool) -> bool:
    """Side by side."""
    started = []
    for group in groups:
        own = Path(tempfile.mkdtemp(dir=folder))
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", f"--basetemp={own}/tmp"]
        with (own / "log").open("wb") as log:
            process = subprocess.Popen([*command, *group], cwd=ROOT, stdout=log, stderr=log, start_new_session=True)
        started.append((group, process, own / "log"))
    good = True
    for group, process, log_path in started:
        passed, text = _wait(process, deadline), log_path.read_text(errors="replace").strip()
        last = text.rpartition("\n")[2]
        passed &= skips_allowed or not re.search(r"\d+ skipped", last)
        print(f"{' '.join(group)}: {last if passed else text}", flush=True)
        good &= passed
    return good


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="the time for all of it (default: %(default)s)")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="real JPEG photos for the benchmark")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU, run what can run, on small batches")
    args = parser.parse_args()
    started, gpu = time.monotonic(), torch.cuda.is_available()
    if not gpu and not args.rehearse:
        print(f"There is no GPU that torch {torch.__version__} can use, so nothing was checked.", file=sys.stderr)
        return 1
    print(f"{torch.cuda.get_device_name() if gpu else 'No GPU: a rehearsal on the CPU'}, torch {torch.__version__}")
    os.environ["AWAPOSE_TEST_FULL_SIZE"] = "1"
    roomy = gpu and torch.cuda.get_device_properties(0).total_memory > _SIDE_BY_SIDE_BYTES
    rounds = [list(GROUPS)] if roomy and len(os.sched_getaffinity(0)) >= _SIDE_BY_SIDE_CORES else [[g] for g in GROUPS]
    deadline = started + 60 * args.minutes
    with tempfile.TemporaryDirectory() as folder:
        results = [_run_tests(groups, Path(folder), deadline, skips_allowed=not gpu) for groups in rounds]
    benchmark = [sys.executable, str(ROOT / "tools/benchmark.py"), "--only", "pose", "training"]
    benchmark += ["--photos", str(args.photos)] if args.photos else []
    results.append(_wait(subprocess.Popen(benchmark, start_new_session=True), deadline))
    outcome = "FAILED" if not all(results) else "Passed" if gpu else "The rehearsal passed; no GPU was checked"
    print(f"{_TARGETS}\n{outcome} ({time.monotonic() - started:.0f} s).")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
