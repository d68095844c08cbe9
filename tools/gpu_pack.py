"""Pack the GPU check for a PyTorch container without a network: Python 3.12 on x86-64, torch 2.11 and NumPy 2.

`make` writes dist/gpu-check/ and dist/gpu-check.tar. In the container, `python3 gpu-check/tools/gpu_pack.py run`
installs into that folder alone, and runs tools/gpu_check.py with any further arguments.
"""

import os
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_BYTES = 45_000_000
ASSUMED = ("torch", "torchvision", "numpy", "PIL", "cv2", "scipy", "matplotlib", "timm", "pip")
"""Modules that the container must have. They are too large to pack."""
PINNED = ("mmengine", "mmcv-lite", "mmpose", "mmdet", "openmim", "setuptools", "msgspec")
"""Used in place of the container's."""
SPARE = (
    *("addict", "yapf", "termcolor", "terminaltables", "json-tricks", "munkres", "pycocotools", "shapely"),
    *("model-index", "ordered-set", "markdown", "click", "colorama", "tabulate", "rich", "markdown-it-py", "mdurl"),
    *("pygments", "pandas", "requests", "urllib3", "idna", "certifi", "charset-normalizer", "pyyaml", "tqdm"),
    *("platformdirs", "wrapt", "cython", "pytest", "pluggy", "iniconfig", "hypothesis", "sortedcontainers"),
    *("six", "python-dateutil", "tzdata"),
)
"""Used where the container lacks them."""


def _pip(*args: object, **options: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, args)], check=True, **options)  # type: ignore[call-overload]


def make() -> int:
    pack = ROOT / "dist" / "gpu-check"
    shutil.rmtree(pack, ignore_errors=True)
    platforms = [f"--platform=manylinux{tag}_x86_64" for tag in ("2014", "_2_24", "_2_28")]
    for folder, names in (("pinned", PINNED), ("spare", SPARE)):
        wanted = [f"{name}=={metadata.version(name)}" for name in names]
        _pip(
            "download",
            "--no-deps",
            "--only-binary=:all:",
            "--python-version=3.12",
            *platforms,
            "-d",
            pack / folder,
            *wanted,
        )
    _pip("download", "--no-deps", "--no-binary=:all:", "--no-build-isolation", "-d", pack / "source", "xtcocotools")
    _pip("wheel", "--no-deps", "--no-build-isolation", "-w", pack / "pinned", ROOT)
    for name in ("tests", "tools"):
        shutil.copytree(ROOT / name, pack / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", pack)
    with tarfile.open(archive := pack.with_suffix(".tar"), "w") as tar:
        tar.add(pack, pack.name)
    print(f"{archive}: {(size := archive.stat().st_size) / 1e6:.1f} MB")
    return 0 if size < MOST_BYTES else sys.exit(f"That is over the limit of {MOST_BYTES / 1e6:.0f} MB.")


def _is_installed(wheel: Path) -> bool:
    return any(True for _ in metadata.distributions(name=wheel.name.partition("-")[0]))


def run(arguments: list[str]) -> int:
    if absent := [name for name in ASSUMED if find_spec(name) is None] + ["gcc"] * (not shutil.which("gcc")):
        sys.exit(f"This container lacks {', '.join(absent)}, which the pack does not bring.")
    site = ROOT / "site"
    paths = dict(PYTHONPATH=site, PATH=site / "bin")
    env = os.environ | {key: os.pathsep.join(filter(None, (str(path), os.getenv(key)))) for key, path in paths.items()}
    if not (ready := site / ".ready").exists():
        shutil.rmtree(site, ignore_errors=True)
        wheels = [*ROOT.glob("pinned/*.whl"), *(w for w in ROOT.glob("spare/*.whl") if not _is_installed(w))]
        install = ("install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site)
        _pip(*install, *wheels)
        _pip(*install, *ROOT.glob("source/*"), env=env)
        ready.touch()
    return subprocess.call([sys.executable, str(ROOT / "tools/gpu_check.py"), *arguments], env=env)


if __name__ == "__main__":
    if sys.argv[1:2] not in (["make"], ["run"]):
        sys.exit(__doc__)
    sys.exit(make() if sys.argv[1] == "make" else run(sys.argv[2:]))
