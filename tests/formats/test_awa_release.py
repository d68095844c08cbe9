import json
import pickle
from pathlib import Path

import pytest
from hypothesis import given
from label_samples import add_to_release, altered, animal, result_or_refusal, spliced

from awapose_ext.errors import InputError
from awapose_ext.formats.awa_release import intended_name, read_annotation
from awapose_ext.skeletons import AWA

SMALL = {"a1": dict(nose=[1.5, 2], tailend=(3.0, 400), bbox=[0, 0, 70000, 9.0])}


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_every_pickle_protocol(tmp_path, protocol):
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(SMALL, protocol))
    poses = read_annotation(tmp_path / "a.pickle").poses
    assert poses.keypoints[poses.scores == 2].tolist() == [[1.5, 2], [3, 400]]
    assert poses.boxes.tolist() == [[0, 0, 70000, 9]]


def test_a_misspelt_point_fills_only_an_empty_slot(tmp_path):
    entry = animal(tailend=[1, 2], Nose=[3, 4], throat=[5, 6], neckend=[-1, -1])
    annotation = read_annotation(add_to_release(tmp_path, "fox/fox_1", entry))
    assert (annotation.recovered, annotation.unrecovered) == (["tailend"], ["Nose", "throat"])
    assert annotation.poses.keypoints[0, [AWA.index["tail_end"], AWA.index["nose"]]].tolist() == [[1, 2], [20.5, 30]]


def test_the_spelling_rule_agrees_with_the_reference(shared_data):
    reference = json.loads((shared_data / "awa/misspelt_names.json").read_text())
    assert {typed: intended_name(typed) for typed in reference} == reference


@pytest.mark.parametrize("typed", ["wither", "throat", "left_eara", "back_right_pi", "tail_be", "a", ""])
def test_an_ambiguous_name_is_not_guessed(typed):
    assert intended_name(typed) is None


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_cannot_run_code(tmp_path, protocol):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "a.pickle").write_bytes(pickle.dumps({"a1": Toucher()}, protocol))
    with pytest.raises(InputError, match=r"a\.pickle: .*Python objects"):
        read_annotation(tmp_path / "a.pickle")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"", id="empty"),
        pytest.param(b"\x80\x04}r\xff\xff\xff\x7f.", id="huge memo"),
        pytest.param(b"\x80\x04}K\x01" + b"\x85" * 500_000 + b"Ns.", id="nested tuple as a key"),
        pytest.param(b"\x80\x04" + b"]" * 500_000 + b"a" * 499_999 + b".", id="nested lists"),
        pytest.param(pickle.dumps({"a1": {"nose": [1.0]}}), id="half a point"),
        pytest.param(pickle.dumps({"a1": {"nose": [1.0, float("nan")]}}), id="nan"),
    ],
)
def test_refusals(tmp_path, data):
    (tmp_path / "a.pickle").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.pickle: "):
        read_annotation(tmp_path / "a.pickle")


@given(spliced(pickle.dumps(SMALL)) | spliced(pickle.dumps(SMALL, 0)) | altered(SMALL).map(pickle.dumps))
def test_any_bytes_give_a_result_or_a_refusal(tmp_path, data):
    (tmp_path / "a.pickle").write_bytes(data)
    result_or_refusal(read_annotation, tmp_path / "a.pickle")
