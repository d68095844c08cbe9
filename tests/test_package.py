import ast
import graphlib
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import awapose_ext
from awapose_ext import shipped
from awapose_ext.jobs import health

PACKAGE = Path(awapose_ext.__file__).parent
TORCH_FREE = ["skeletons", "geometry", "formats", "scoring", "tracking", "drawing", "preparation", "reports"]
LAYERS = [
    *("errors", "limits", "urls", "allocator", "poses", "shipped", "compat", *TORCH_FREE),
    *("options", "engines", "plugin", "models", "predictor", "jobs", "experiments", "demo", "cli"),
]


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (
                f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".") for alias in node.names
            )


MODULES = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}


def test_every_part_has_its_layer_and_the_docs_show_them_in_order():
    assert {name.split(".")[1] for name in MODULES} - {"__init__", "__main__"} == set(LAYERS)
    page = (PACKAGE.parent / "docs/architecture.md").read_text().partition("\n## ")[0]
    rows = [line.split("|")[1] for line in page.splitlines() if line.startswith("| `")]
    assert re.findall(r"`(\w+)(?:/|\.py)`", "".join(rows)) == LAYERS


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    for path in (path for name, path in MODULES.items() if name.split(".")[1] == layer):
        for parts in imports(path):
            assert not (parts[0] == "awapose_ext" and parts[1] in later), (path, parts)
            heavy = parts[0] in ("torch", "mmcv", "mmengine", "mmpose", "mmdet")
            assert not (heavy and layer in TORCH_FREE), (path, parts)


def test_no_modules_import_each_other_even_inside_functions():
    def module_of(parts):
        return next((name for name in (".".join(parts), ".".join(parts[:-1])) if name in MODULES), None)

    graph = {name: set(map(module_of, imports(path))) - {None} for name, path in MODULES.items()}
    assert "awapose_ext.geometry.boxes" in graph["awapose_ext.tracking.selection"]
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError


def test_selection_and_tracking_do_without_scoring():
    for name in ("predictor", "tracking.selection", "tracking.tracker"):
        assert not [parts for parts in imports(MODULES[f"awapose_ext.{name}"]) if "scoring" in parts]


@pytest.mark.parametrize("command", ["", "prepare awa", "prepare custom", "evaluate jrdb", "validate", "configs"])
def test_light_commands_do_not_import_torch(awapose, command):
    imported = awapose(*command.split(), "--help", env=os.environ | dict(PYTHONPROFILEIMPORTTIME="1")).stderr
    assert " awapose_ext\n" in imported and " torch\n" not in imported


@pytest.mark.parametrize("plugin_first", [True, False])
@pytest.mark.slow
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


@pytest.mark.slow
def test_the_wheel_holds_the_configs_the_report_and_mmcvs_missing_module(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PACKAGE.parent]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"mmcv/_ext.py", "awapose_ext/reports/page.html"} <= set(wheel.namelist())
        wheel.extractall(site := tmp_path / "site")
    code = (
        "from awapose_ext import shipped; from mmengine import Config\n"
        "for path in shipped.config_paths(): print(path, Config.fromfile(path).default_scope)"
    )
    lines = python(code, cwd=tmp_path, env=os.environ | dict(PYTHONPATH=str(site))).splitlines()
    assert len(lines) == len(shipped.config_paths()) and all(line.startswith(str(site)) for line in lines)


@pytest.mark.slow
def test_doctor_passes_here_and_names_the_fix_for_a_fault(awapose, tmp_path):
    report = awapose("doctor").stdout
    assert "All is well" in report and "trains and predicts in" in report
    (tmp_path / "av.py").write_text("raise ImportError('libavcodec is gone')")
    report = awapose("doctor", ok=False, env=os.environ | dict(PYTHONPATH=str(tmp_path))).stdout
    assert "libavcodec is gone" in report and "Fix: pip install --force-reinstall av" in report


def test_configs_are_listed_and_copied_but_edits_are_kept(awapose, tmp_path):
    assert str(shipped.config_path("awa/hrnet-w48.py")) in awapose("configs").stdout
    awapose("configs", "--copy", tmp_path)
    assert (tmp_path / "_base_/models/hrnet-w48.py").is_file()
    (edited := tmp_path / "awa/hrnet-tiny.py").write_text("# mine")
    assert "hrnet-tiny.py" in awapose("configs", "--copy", tmp_path, ok=False).stderr
    assert edited.read_text() == "# mine"


def test_doctor_fails_on_a_device_that_has_no_kernels(monkeypatch):
    def no_kernel(*args, **kwargs):
        raise RuntimeError("no kernel image is available for execution on the device")

    monkeypatch.setattr("torch.nn.functional.conv2d", no_kernel)
    monkeypatch.setattr(health, "_CHECKS", [check for check in health._CHECKS if check[0] == "Device"])
    *_, finding = health.examine()
    assert "no kernel image" in finding.state and "older CUDA" in finding.fix


def test_jobs_without_a_video_import_neither_pyav_nor_openvino():
    code = "import sys, awapose_ext.cli.predict, awapose_ext.cli.submit; print({'av', 'openvino'} & set(sys.modules))"
    assert python(code).strip() == "set()"


@pytest.mark.slow
def test_the_gpu_check_fails_without_a_gpu():
    command = [sys.executable, PACKAGE.parent / "tools/gpu_check.py"]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | dict(CUDA_VISIBLE_DEVICES=""))
    assert result.returncode == 1 and "There is no GPU" in result.stderr
