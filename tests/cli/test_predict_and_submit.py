import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pycocotools.coco import COCO

from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.jrdb_layout import View, pose_file
from awapose_ext.formats.video import open_video, writing_video

# Sums differ in their last digits with the number of threads, which torchrun sets to one.
ENV = os.environ | dict(OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "awapose_ext"]


def torchrun(*args):
    return subprocess.run([*TORCHRUN, *map(str, args)], env=ENV, capture_output=True, text=True, timeout=600)


@pytest.fixture
def root(jrdb_root, tmp_path):
    """Three sequences, which two processes cannot share evenly, of two labelled frames each."""
    source, root = View("val_0"), tmp_path / "jrdb"
    labels = json.loads(pose_file(jrdb_root, source).read_text())
    labels["images"] = [image for image in labels["images"] if image["id"] <= 2]
    labels["annotations"] = [label for label in labels["annotations"] if label["image_id"] <= 2]
    for view in map(View, "abc"):
        for folder in (root / "images" / view.image_folder, pose_file(root, view).parent):
            folder.mkdir(parents=True, exist_ok=True)
        pose_file(root, view).write_text(json.dumps(labels))
        for i in (1, 2):
            shutil.copy(jrdb_root / "images" / source.file_name(i), root / "images" / view.file_name(i))
    return root


def test_submit_fails_resumes_and_splits_to_the_same_zip(awapose, root, pose_checkpoint, detector_checkpoint, tmp_path):
    command = ["submit", root, "--pose", pose_checkpoint, "--detector", detector_checkpoint]
    command += ["--detection-threshold", 0.05, "--pick-threshold", root, "--validation", "a", "--out"]
    one = awapose(*command, tmp_path / "one.zip", env=ENV).stdout
    assert "(best)" in one and "valid (files 3, frames 6" in one and "poses 0," not in one
    awapose("validate", tmp_path / "one.zip", "--data", root)

    good = (frame := root / "images" / View("c").file_name(2)).read_bytes()
    frame.write_bytes(good[:5000])
    failed = torchrun(*command, tmp_path / "two.zip")
    assert failed.returncode != 0 and "c/000001.jpg: is truncated" in failed.stderr
    assert not (tmp_path / "two.zip").exists()

    frame.write_bytes(good)
    (root / "images" / View("b").file_name(1)).touch()  # so that both processes have work left
    two = torchrun(*command, tmp_path / "two.zip")
    assert two.returncode == 0 and "Resuming: 2 frames" in two.stderr, two.stderr
    assert two.stdout == one.replace("one.zip", "two.zip")
    assert (tmp_path / "two.zip").read_bytes() == (tmp_path / "one.zip").read_bytes()
    assert not (tmp_path / "two.zip.resume").exists()


def test_predict_finishes_the_rest_and_splits_to_the_same_files(awapose, jrdb_root, pose_checkpoint, tmp_path):
    panorama = read_image(jrdb_root / "images" / View("val_0").file_name(1))
    crops = [panorama[200:360, x : x + 120] for x in range(0, 3500, 50)]
    for i, crop in enumerate(crops):
        write_image(tmp_path / f"in/Bär {i}.JPG", crop)
    for name in ("clip.mp4", "more/clip.mp4"):
        with writing_video(tmp_path / "in" / name, 120, 160, 15) as add:
            for crop in crops[:5]:
                add(crop)
    command = ["predict", tmp_path / "in", "--pose", pose_checkpoint, "--draw", "--out"]
    two = torchrun(*command, tmp_path / "two")
    assert two.returncode == 0 and two.stdout.count("poses.json") == 1, two.stderr

    (tmp_path / "in/zebra.png").write_text("not a picture")
    assert "zebra.png: is not a JPEG" in awapose(*command, tmp_path / "one", ok=False, env=ENV).stderr
    files = sorted((tmp_path / "one").glob("*.*"))
    assert len(files) == 6
    for path in files:
        assert path.read_bytes() == (tmp_path / "two" / path.name).read_bytes(), path.name
    assert len(COCO(tmp_path / "one/poses.json").anns) == len(list(tmp_path.glob("two/drawn/*.jpg"))) == 70
    assert [pose["track_id"] for pose in COCO(tmp_path / "one/more_clip.json").anns.values()] == [0] * 5
    assert open_video(tmp_path / "one/drawn/more_clip.mp4").rate == 15


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict typo --pose m.pth --out out", "typo: no such file"),
        ("predict images --pose typo.pth --out out", "typo.pth: no such file"),
        ("predict images --pose m.pth --out m.pth/out", "cannot be written to"),
        ("predict images --pose m.pth --out out --threshold 30", "not between 0 and 1"),
        ("predict images --pose m.pth --out out --detect-every 4", "needs --detector"),
        ("submit . --pose m.pth --out a.zip", "either --detector or --boxes"),
        ("submit . --pose m.pth --detector m.pth --out m.pth", "ends in .zip"),
        ("submit images --pose m.pth --detector m.pth --out a.zip", "the JRDB folder that holds images/"),
        ("submit . --pose m.pth --detector m.pth --out a.zip --sequences typo", "has no sequence typo"),
        ("submit . --pose m.pth --detector m.pth --out a.zip --pick-threshold .", "no pose labels"),
    ],
)
def test_mistakes_are_found_before_torch_is_imported(awapose, tmp_path, command, message):
    write_image(tmp_path / "images" / View("a").file_name(1), np.zeros((480, 3760, 3), np.uint8))
    (tmp_path / "m.pth").touch()
    result = awapose(*command.split(), ok=False, cwd=tmp_path, env=os.environ | dict(PYTHONPROFILEIMPORTTIME="1"))
    assert message in result.stderr
    assert " numpy\n" in result.stderr and " torch\n" not in result.stderr
