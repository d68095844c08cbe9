import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from awapose_ext.errors import InputError
from awapose_ext.formats.resume_state import chunk_path, read_chunk, remove_state, write_chunk
from awapose_ext.poses import Poses

FIXTURE = Path(__file__).parents[1] / "fixtures/resume_chunk_v1.json"


def test_version_1_opens():
    poses = read_chunk(FIXTURE, 17)[0]
    assert (poses.image_ids.tolist(), poses.pose_scores.tolist()) == ([3], [0.75])
    assert (poses.boxes.tolist(), poses.keypoints[0, 16].tolist()) == ([[0, 1, 32, 33]], [32, 33])


def test_a_later_version_is_named(tmp_path):
    (path := tmp_path / "chunk.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="format version 2"):
        read_chunk(path, 17)[0]


@given(arrays(float, st.tuples(st.integers(0, 3), st.just(17), st.just(3)), elements=st.floats(-1e300, 1e300)))
def test_round_trip_is_exact(tmp_path, values):
    poses = Poses.of(values[..., :2], values[..., 2], boxes=values[:, :4, 0], pose_scores=values[:, 5, 1], image_ids=7)
    write_chunk(tmp_path / "chunk.json", poses)
    for name, column in vars(read_chunk(tmp_path / "chunk.json", 17)[0]).items():
        assert column.tobytes() == np.ascontiguousarray(getattr(poses, name)).tobytes()


@given(
    st.sampled_from(["format_version", "image_ids", "pose_scores", "boxes", "keypoints", "scores"]),
    st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5),
)
def test_damaged_files_give_poses_or_a_message(tmp_path, key, value):
    (path := tmp_path / "chunk.json").write_text(json.dumps(json.loads(FIXTURE.read_text()) | {key: value}))
    try:
        assert len(read_chunk(path, 17)[0]) == 1
    except InputError as refusal:
        assert "chunk.json" in str(refusal)


def test_only_our_own_files_are_removed(tmp_path):
    write_chunk(chunk_path(tmp_path, "ab" * 32), Poses.empty(17))
    (tmp_path / "notes.json").touch()
    remove_state(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.json"]
