"""Runs the commands of docs/tutorial.md as they are typed. A script that knows the true poses does the labelling."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from awapose_ext.drawing.strokes import disc, line
from awapose_ext.formats.video import writing_video

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
SEARCHED = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
NAMES = ["nose", "left_ear", "right_ear", "tail"]
QUICK = """
randomness = dict(seed=0)
codec = dict(input_size=(84, 84), heatmap_size=(12, 12))
train_dataloader = dict(sampler=dict(samples=250))
"""


def pose(frame):
    z = (np.array([26, 12 - 13j, 12 + 13j, -30]) + 45j) * np.exp(0.11j * frame) + 120 + 90j
    return np.column_stack([z.real, z.imag])


def film(path):
    with writing_video(path, 240, 180, 25) as add:
        for frame in range(57):
            rgb, (nose, left, right, tail) = np.full((180, 240, 3), 200, np.uint8), pose(frame)
            line(rgb, nose, tail, 14, (90, 60, 40))
            for place, colour in ((nose, (250, 90, 120)), (left, (20, 20, 20)), (right, (20, 20, 20))):
                disc(rgb, place, 6, colour)
            add(rgb)


def label(project):
    (folder,) = project.glob("labeled-data/*")
    photos = sorted(folder.glob("*.png"))
    index = pd.MultiIndex.from_tuples(path.parts[-3:] for path in photos)
    columns = pd.MultiIndex.from_product([["awapose"], NAMES, ["x", "y"]], names=["scorer", "bodyparts", "coords"])
    table = pd.DataFrame([pose(int(path.stem[3:])).ravel() for path in photos], index, columns)
    table.to_csv(folder / "CollectedData_awapose.csv")
    table.to_hdf(folder / "CollectedData_awapose.h5", key="df_with_missing", mode="w")


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    film(tmp_path / "walk.mp4")
    outputs, tests = {}, []
    for command in "".join(re.findall(r"(?s)```sh\n(.*?)```", PAGE.read_text())).splitlines():
        result = subprocess.run(
            command, shell=True, env=os.environ | dict(PATH=SEARCHED), cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}{result.stderr[-3000:]}"
        outputs[kind := command.split()[1]] = result.stdout + result.stderr
        if kind == "pick":
            label(tmp_path / ("labels/round2" if "--pose" in command else "labels"))
        elif kind == "prepare":
            tests.append(
                {image["pixel_hash"] for image in json.loads((tmp_path / "model/test.json").read_text())["images"]}
            )
            with (tmp_path / "model/config.py").open("a") as config:
                config.write(QUICK)
    assert "Kept 30 photos" in outputs["prepare"] and tests[0] <= tests[1]
    for name in ("OKS-AP", "PCK@0.05", "pixel-error"):
        tested = float(re.findall(rf"pose/{name}: ([\d.]+)", outputs["test"])[-1])
        assert tested == pytest.approx(float(re.search(rf"(?m)^{name} +([\d.]+)", outputs["evaluate"])[1]), abs=6e-4)
    points = pd.read_hdf(tmp_path / "smooth/walk.h5").to_numpy().reshape(57, 4, 3)[..., :2]
    assert np.median(np.linalg.norm(points - [pose(frame) for frame in range(57)], axis=-1)) < 4
    assert list(tmp_path.glob("model/run2/best_*.pth"))
