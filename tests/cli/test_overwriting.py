"""Every command that writes a file keeps one that is not its own result for the same input."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from jrdb_cases import person, simple_case, write_case

from awapose_ext.formats.images import write_image
from awapose_ext.formats.jrdb_layout import View

POSE = "cats/run/epoch_80.pth"
COMMANDS = {
    "evaluate awa --labels cats/all.json --predictions results/poses.json --report": "a.html",
    "evaluate jrdb --labels jrdb --predictions jrdb/predictions --report": "a.html",
    f"export {POSE} --out": "a.onnx",
    f"transfer {POSE} --to cats/skeleton.json --out": "a.pth",
    f"suggest cats/all.json --pose {POSE} --out": "a.json",
    f"submit jrdb --pose {POSE} --detector {POSE} --out": "a.zip",
}


@pytest.fixture
def lab(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/project-0.1.0", lab := tmp_path / "lab")
    (labels := lab / "cats/all.json").write_text(labels.read_text().replace("/srv/lab", str(lab)))
    write_case(lab / "jrdb", simple_case([person(500)], [person(500)]))
    write_image(lab / "jrdb/images" / View("a").file_name(1), np.zeros((480, 3760, 3), np.uint8))
    return lab


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_the_users_file_is_refused_before_the_work(awapose, lab, command, name):
    (lab / name).write_text("mine")
    assert "--overwrite" in awapose(*command.split(), name, ok=False, cwd=lab).stderr
    assert (lab / name).read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(("command", "name"), list(COMMANDS.items())[:-1])  # test_submit.py has the last
def test_it_is_replaced_on_request_and_then_is_the_commands_own(awapose, lab, command, name):
    (lab / name).write_text("mine")
    awapose(*command.split(), name, "--overwrite", cwd=lab)
    awapose(*command.split(), name, cwd=lab)
    changed = next(word for word in command.split() if word.endswith((".pth", "poses.json", "/predictions")))
    other = (lab / changed).rename((lab / changed).with_stem("other"))
    refusal = awapose(*command.replace(changed, str(other)).split(), name, ok=False, cwd=lab).stderr
    assert "holds the result for other input" in refusal
