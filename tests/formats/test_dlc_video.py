import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from awapose_ext.formats.dlc_video import writing_dlc_tables
from awapose_ext.poses import Poses
from awapose_ext.skeletons import AWA, Skeleton

PAIR = Skeleton("pair", ("nose", "tail"))


def write(folder, frames, skeleton=PAIR, kinds=("csv",), **options):
    """Each frame lists track ids. A pose lies at x = its track id and y = its frame's number."""
    with writing_dlc_tables([folder / f"a.{kind}" for kind in kinds], skeleton, **options) as add:
        for number, tracks in enumerate(frames):
            points = np.array([[(track, number)] * len(skeleton) for track in tracks]).reshape(-1, len(skeleton), 2)
            add(np.array([number]), Poses.of(points, 0.5, image_ids=number, track_ids=tracks))
    with (folder / "a.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_one_subject_has_three_header_rows_and_keeps_empty_frames(tmp_path):
    write(tmp_path, [[], [7], []])
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "scorer,awapose,awapose,awapose,awapose,awapose,awapose",
        "bodyparts,nose,nose,nose,tail,tail,tail",
        "coords,x,y,likelihood,x,y,likelihood",
        "0,,,,,,NaN",
        "1,7.0,1.0,0.5,7.0,1.0,0.5",
        "2,,,,,,",
    ]


@given(st.lists(st.lists(st.integers(0, 12), unique=True, max_size=4), min_size=1, max_size=8))
def test_round_trip(tmp_path, frames):
    rows = write(tmp_path, frames)
    tracks = sorted({track for frame in frames for track in frame})
    header, body = rows[: -len(frames)], rows[-len(frames) :]
    assert {len(row) for row in rows} == {1 + 6 * max(len(tracks), 1)}
    assert [row[0] for row in header] == ["scorer", *["individuals"] * (len(tracks) > 1), "bodyparts", "coords"]
    if len(tracks) > 1:
        assert header[1][1:] == [f"track_{track}" for track in tracks for _ in range(6)]
    for number, (row, frame) in enumerate(zip(body, frames, strict=True)):
        expected = [[f"{t}.0", f"{number}.0", "0.5"] * 2 if t in frame else [""] * 6 for t in tracks or [None]]
        assert [cell.replace("NaN", "") for cell in row] == [
            str(number),
            *(cell for cells in expected for cell in cells),
        ]


@pytest.mark.parametrize("frames", [[[], [7], []], [[], [], [1, 2]], [[], []], [[], list(range(140))]])
def test_pandas_reads_every_frame_from_both_files(tmp_path, frames):
    header = list(range(len(write(tmp_path, frames, kinds=("csv", "h5"))) - len(frames)))
    table = pd.read_csv(tmp_path / "a.csv", header=header, index_col=0)
    assert table.index.tolist() == list(range(len(frames)))
    pd.testing.assert_frame_equal(table, pd.read_hdf(tmp_path / "a.h5", "df_with_missing"))


def test_names_stay_text(tmp_path):
    skeleton = Skeleton("odd", ("=1+1", "\t@SUM(A1)", 'a,"b"\nc', "Ohr-größe"))
    assert write(tmp_path, [[0]], skeleton)[1][1::3] == ["'=1+1", "'\t@SUM(A1)", 'a,"b" c', "Ohr-größe"]


def test_hundreds_of_short_tracks_still_fit_a_spreadsheet(tmp_path):
    rows = write(tmp_path, [*([track] for track in range(200)), [199]], AWA)
    assert 16_384 - 117 < len(rows[0]) <= 16_384
    assert rows[1][-1] == "track_199"


def test_tracks_left_out_are_reported(tmp_path, caplog):
    rows = write(tmp_path, [[0, 1], [1, 2], [2]], max_individuals=2)
    assert rows[1][1::6] == ["track_1", "track_2"]
    assert "2 longest of 3 tracks, with 4 of 5 poses" in caplog.text


def test_poses_that_share_an_id_are_refused_and_leave_no_file(tmp_path):
    with pytest.raises(ValueError, match="distinct track ids"):
        write(tmp_path, [[-1, -1]])
    assert not list(tmp_path.iterdir())
