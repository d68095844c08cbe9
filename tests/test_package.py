import ast
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import awapose_ext
from awapose_ext import shipped

PACKAGE = Path(awapose_ext.__file__).parent
LAYERS = [
    *("compat", "skeletons", "geometry", "formats", "scoring", "drawing", "preparation"),
    *("plugin", "inference", "experiments", "demo", "cli"),
]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".") for alias in node.names
            )


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    torch_free = layer in LAYERS[1 : LAYERS.index("plugin")]
    files = list((PACKAGE / layer).rglob("*.py"))
    assert files
    for path in files:
        for parts in imports(path):
            assert not (parts[0] == "awapose_ext" and parts[1] in later), (path, parts)
            assert not (torch_free and parts[0] in ("torch", "mmcv", "mmengine", "mmpose", "mmdet")), (path, parts)


@pytest.mark.parametrize("command", ["", "prepare awa", "prepare custom", "evaluate jrdb", "validate", "configs"])
def test_light_commands_do_not_import_torch(awapose, command):
    imported = awapose(*command.split(), "--help", env=os.environ | dict(PYTHONPROFILEIMPORTTIME="1")).stderr
    assert " awapose_ext\n" in imported and " torch\n" not in imported


@pytest.mark.parametrize("plugin_first", [True, False])
def test_one_import_registers_everything_before_or_after_openmmlab(plugin_first):
    ours = "import awapose_ext"
    theirs = "from mmpose import registry as pose; from mmdet import registry as det; pose.DATASETS.get('CocoDataset')"
    names = python(
        f"{ours if plugin_first else theirs}\n{theirs if plugin_first else ours}\n"
        "for registry, name in [(pose.DATASETS, 'AwAPoseDataset'), (pose.METRICS, 'PCKBMetric'), "
        "(pose.HOOKS, 'NearestMatchInitHook'), (det.TRANSFORMS, 'RandomCyclicShift')]:\n"
        "    print(registry.get(name).__name__)"
    )
    assert names.split() == ["AwAPoseDataset", "PCKBMetric", "NearestMatchInitHook", "RandomCyclicShift"]


def test_the_wheel_holds_the_configs_the_report_and_mmcvs_missing_module(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PACKAGE.parent]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"mmcv/_ext.py", "awapose_ext/experiments/report/page.html"} <= set(wheel.namelist())
        wheel.extractall(site := tmp_path / "site")
    code = (
        "from awapose_ext import shipped; from mmengine import Config\n"
        "for path in shipped.config_paths(): print(path, Config.fromfile(path).default_scope)"
    )
    lines = python(code, cwd=tmp_path, env=os.environ | dict(PYTHONPATH=str(site))).splitlines()
    assert len(lines) == len(shipped.config_paths()) and all(line.startswith(str(site)) for line in lines)


def test_doctor_passes_here_and_names_the_mend_for_a_fault(awapose, tmp_path):
    assert "All is well" in awapose("doctor").stdout
    (tmp_path / "av.py").write_text("raise ImportError('libavcodec is gone')")
    report = awapose("doctor", ok=False, env=os.environ | dict(PYTHONPATH=str(tmp_path))).stdout
    assert "libavcodec is gone" in report and "Mend: pip install --force-reinstall av" in report


def test_configs_are_listed_and_copied_but_edits_are_kept(awapose, tmp_path):
    assert str(shipped.config_path("awa/hrnet-w48.py")) in awapose("configs").stdout
    awapose("configs", "--copy", tmp_path)
    assert (tmp_path / "_base_/pose.py").is_file()
    (edited := tmp_path / "awa/hrnet-tiny.py").write_text("# mine")
    assert "hrnet-tiny.py" in awapose("configs", "--copy", tmp_path, ok=False).stderr
    assert edited.read_text() == "# mine"
