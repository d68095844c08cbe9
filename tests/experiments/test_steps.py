import subprocess
import sys

import pytest

from awapose_ext.errors import InputError
from awapose_ext.experiments.steps import BestCheckpoint, Step, run_steps, shell_script

RECORD = "import sys; open(sys.argv[1], 'a').write(repr(sys.argv[2:]) + '\\n')"


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "it's a $run [1]"
    path.mkdir()
    return path


def recording(folder, action, *words, **options):
    return Step(action, folder, action, (sys.executable, "-c", RECORD, str(folder / "calls"), *words), **options)


def failing(folder):
    return Step("bad", folder, "bad", (sys.executable, "-c", "print('warming up'); raise KeyError('the cause')"))


def calls(folder):
    return (folder / "calls").read_text().splitlines()


def test_a_finished_step_is_not_run_again(folder):
    run_steps([recording(folder, "one"), recording(folder, "one"), recording(folder, "two", "2")])
    assert calls(folder) == ["[]", "['2']"]


def test_a_failure_shows_its_cause_and_leaves_the_step_unfinished(folder):
    with pytest.raises(InputError, match=r"(?s)exit status 1.*bad\.log.*warming up.*KeyError: 'the cause'") as error:
        failing(folder).run()
    assert "Traceback" not in str(error.value) and not failing(folder).marker.exists()


def test_resume_is_added_only_where_there_is_a_checkpoint(folder):
    recording(folder, "first", resumable=True).run()
    (folder / "last_checkpoint").write_text("epoch_1.pth")
    recording(folder, "second", resumable=True).run()
    assert calls(folder) == ["[]", "['--resume']"]


def test_the_printed_script_does_what_running_does(folder):
    (folder / "best_PCKB@0.001_epoch_3.pth").touch()
    steps = [recording(folder, "one", "a b; $(c)", BestCheckpoint(folder)), failing(folder), recording(folder, "never")]
    assert subprocess.run(["sh", "-c", shell_script(steps)], capture_output=True).returncode == 1
    assert [step.marker.exists() for step in steps] == [True, False, False]
    assert shell_script(steps[:1]) == ""
    steps[0].marker.unlink()
    steps[0].run()
    assert calls(folder) == [repr(["a b; $(c)", str(folder / "best_PCKB@0.001_epoch_3.pth")])] * 2


def test_a_step_waits_for_a_process_that_an_earlier_call_left_running(folder):
    late = (
        f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(1); ' + {RECORD!r}"
    )
    orphaning = (sys.executable, "-c", late + ", sys.argv[1], 'orphan']); sys.exit(1)", str(folder / "calls"))
    with pytest.raises(InputError):
        Step("train", folder, "train", orphaning).run()
    recording(folder, "train", "rerun").run()
    assert calls(folder) == ["['orphan']", "['rerun']"]


def test_without_a_best_checkpoint_the_last_is_used_and_without_any_it_is_an_error(folder):
    with pytest.raises(InputError, match="holds no checkpoint"):
        BestCheckpoint(folder).find()
    (folder / "last_checkpoint").write_text("/elsewhere/epoch_2.pth")
    assert BestCheckpoint(folder).find() == folder / "epoch_2.pth"
