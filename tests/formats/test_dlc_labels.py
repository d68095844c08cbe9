import pytest
from hypothesis import given
from label_samples import result_or_refusal, spliced

from awapose_ext.errors import InputError
from awapose_ext.formats.dlc_labels import read_dlc_labels

CLEAN = """scorer,me,me,me,me
bodyparts,snout,snout,tail,tail
coords,x,y,x,y
labeled-data/v1/a.png,21.521,265.428,,
labeled-data/v1/b.png,10.125,288,1019.984,297.198
"""
SEVERAL = """scorer,,,me,me,me,me,me,me
individuals,,,m1,m1,m2,m2,single,single
bodyparts,,,snout,snout,snout,snout,corner,corner
coords,,,x,y,x,y,x,y
labeled-data,v1,a.png,1,2,3,4,5,6
labeled-data,v1,b.png,,,7,8,5,6
"""


def read(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_dlc_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN.replace("\n", "\r\n"), id="windows"),
        pytest.param(CLEAN.replace("\n", "\r"), id="old mac"),
        pytest.param(CLEAN.replace("/", "\\"), id="backslashes"),
        pytest.param(CLEAN.replace(",", "\t"), id="tabs"),
        pytest.param(CLEAN.replace(",", ";").replace(".", ",").replace(",png", ".png"), id="decimal commas"),
        pytest.param("Mice, day 1\n\n" + CLEAN.replace("\n", ",,\n,,,,,,\n"), id="title, empty rows and columns"),
        pytest.param(CLEAN.replace(",,", ",NaN,NaN"), id="nan"),
        pytest.param(CLEAN.replace("snout,snout,tail,tail", "snout,,tail,"), id="merged cells"),
        pytest.param("\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()), id="quoted"),
    ],
)
def test_spreadsheet_variants_read_alike(tmp_path, text):
    labels = read(tmp_path, text)
    assert [photo.file_name for photo in labels.photos.values()] == ["labeled-data/v1/a.png", "labeled-data/v1/b.png"]
    assert labels.skeleton.keypoints == ("snout", "tail")
    assert labels.poses.keypoints.tolist() == [[[21.521, 265.428], [0, 0]], [[10.125, 288], [1019.984, 297.198]]]
    assert labels.poses.scores.tolist() == [[2, 0], [2, 2]]


def test_several_animals_and_a_path_in_three_columns(tmp_path, caplog):
    labels = read(tmp_path, SEVERAL)
    assert labels.photos[2].file_name == "labeled-data/v1/b.png"
    assert labels.poses.keypoints.tolist() == [[[1, 2]], [[3, 4]], [[7, 8]]]
    assert labels.poses.image_ids.tolist() == [1, 1, 2]
    assert "left out corner" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("21.521", "21. Mai"), "line 4, column 2 holds '21. Mai'"),
        (CLEAN.replace("1019.984", "1.019.984"), "line 5, column 4"),
        (CLEAN.replace("288", '"1,288"'), "thousands separators in .*1,288 on line 5"),
        (CLEAN.replace("10.125", "10,125"), "line 5 has more cells"),
        (CLEAN.replace("265.428", ""), "line 4 has only one of x and y for 'snout'"),
        (CLEAN[:-18], "line 5 .*cut short"),
        (CLEAN.replace("x,y,x,y", "x,y,likelihood,x"), "predictions"),
        (CLEAN.replace("tail", "snout"), "column 4 needs a body part of its own"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a,b\n1,2\n", "no header row"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
        read(tmp_path, text)


PIECES = [b",", b";", b"\n", b'"', b"x", b"y", b"single", b"coords,", b"e9", b"\0"]


@given(spliced(CLEAN.encode(), PIECES) | spliced(SEVERAL.encode(), PIECES))
def test_any_bytes_give_a_result_or_a_refusal(tmp_path, data):
    result_or_refusal(read, tmp_path, data)
