import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from stand_in_predictor import StandInPredictor, scene

from awapose_ext.formats.images import write_image
from awapose_ext.formats.video import writing_video
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files

# One job that is shared, then one in which rank 1 dies. Without torchrun, nothing else would stop rank 0.
WORKER = """
import os
from pathlib import Path
from stand_in_predictor import StandInPredictor
from awapose_ext.jobs.inputs import plan_outputs
from awapose_ext.jobs.predict import predict_files
from awapose_ext.jobs.ranks import joined

with joined() as ranks:
    report = predict_files(predictor := StandInPredictor(), plan_outputs([Path("in")], Path("two")), ranks=ranks)
    print(predictor.frames_seen, len(report.written), len(report.failures), flush=True)
    if not ranks.leads:
        predictor.stream = lambda frames: os._exit(9)
    predict_files(predictor, plan_outputs([Path("in")], Path("failed")), ranks=ranks)
"""


@pytest.mark.slow
def test_two_processes_share_the_work_and_one_that_dies_does_not_hang_the_other(tmp_path):
    for i in range(140):
        write_image(tmp_path / f"in/{i}.png", scene((i, 20, 255)))
    (tmp_path / "in/70.png").write_text("broken")
    for length in (9, 5, 3):
        with writing_video(tmp_path / f"in/clip{length}.mp4", 160, 96, 25) as add:
            for t in range(length):
                add(scene((4 * t, 20, 255)))
    predict_files(StandInPredictor(), plan_outputs([tmp_path / "in"], tmp_path / "one"))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | dict(WORLD_SIZE="2", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), GLOO_SOCKET_IFNAME="lo")
    env["PYTHONPATH"] = str(Path(__file__).parents[1])
    options = dict(cwd=tmp_path, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    workers = [subprocess.Popen([sys.executable, "-c", WORKER], env=env | dict(RANK=rank), **options) for rank in "01"]
    try:
        (first, message), (second, _) = (worker.communicate(timeout=180) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()

    assert (first.splitlines()[-1], second.splitlines()[-1]) == (f"{64 + 12 + 9} 4 1", f"{63 + 5 + 3} 4 1")
    one, two = ({p.name: p.read_bytes() for p in (tmp_path / out).rglob("*") if p.is_file()} for out in ("one", "two"))
    assert len(one) == 12 and one == two
    assert "process 0 stops because another did" in message
    assert not list((tmp_path / "failed").glob("*.*[nv]"))  # only saved chunks, and no JSON or CSV
