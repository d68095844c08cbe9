import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_samples import altered, result_or_refusal, save, skeletons

from awapose_ext.errors import InputError
from awapose_ext.formats.correspondence_file import read_table, write_table
from awapose_ext.formats.skeleton_file import encode_skeleton, load_skeleton, read_skeleton
from awapose_ext.skeletons import JRDB, Skeleton

SKELETON, TABLE = (Path(__file__).parents[1] / f"fixtures/{name}-v1.json" for name in ("skeleton", "correspondence"))


@given(skeletons())
def test_skeleton_round_trip(tmp_path, skeleton):
    (tmp_path / "s.json").write_bytes(encode_skeleton(skeleton))
    assert read_skeleton(tmp_path / "s.json") == skeleton


@given(st.dictionaries(st.text(), st.lists(st.text(), max_size=3).map(tuple), max_size=5))
def test_table_round_trip(tmp_path, table):
    write_table(tmp_path / "t.json", table)
    assert read_table(tmp_path / "t.json") == table


def test_version_1_opens():
    ears = ("left_ear", "right_ear")
    assert load_skeleton(SKELETON) == Skeleton("cat", ("nose", *ears), (ears,), (("nose", "left_ear"),))
    assert read_table(TABLE) == {"nose": ("nose",), "crown": ears, "whisker": ()}


def test_files_written_by_hand(tmp_path):
    assert load_skeleton(save(tmp_path / "bee.json", dict(keypoints=["sting"]))) == Skeleton("bee", ("sting",))
    assert read_table(save(tmp_path / "t.json", dict(table=dict(a="b", c=None)))) == dict(a=("b",), c=())


def test_built_in_names():
    assert load_skeleton("jrdb") is JRDB
    with pytest.raises(InputError, match="neither a skeleton file nor one of awa, jrdb"):
        load_skeleton("jrbd")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dict(keypoints=["a"], flip_pair=[]), "unknown field `flip_pair`"),
        (dict(keypoints=["a"], edges=[["a", "b"]]), "refers to 'b'"),
        (dict(format_version=2, joints=[]), "format version 2"),
    ],
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=f"s.json: .*{message}"):
        read_skeleton(save(tmp_path / "s.json", content))


@given(altered(json.loads(SKELETON.read_text())) | altered(json.loads(TABLE.read_text())))
def test_any_json_gives_a_result_or_a_refusal(tmp_path, content):
    for read in (read_skeleton, read_table):
        result_or_refusal(read, save(tmp_path / "any.json", content))
