import errno
import io
import json
import tarfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from label_samples import add_to_release, animal, photo
from PIL import Image

from awapose_ext.errors import InputError
from awapose_ext.formats.awa_release import annotation_files, read_annotation
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.synthetic import mark_synthetic
from awapose_ext.preparation.awa import prepare_awa
from awapose_ext.preparation.awa_folds import FOLDS, authors_folds, leaked_photos


def assert_no_leak(labels, folds):
    for (protocol, _), split in folds.items():
        assert all(split.values())
        assert max(Counter(split["train"] + split["val"] + split["test"]).values()) == 1
        if protocol == "unseen":
            tested = {labels.photos[i].species for i in split["test"]}
            assert not tested & {labels.photos[i].species for i in split["train"] + split["val"]}
    for protocol in ("seen", "unseen"):
        for a, b in combinations(FOLDS, 2):
            assert not set(folds[protocol, a]["test"]) & set(folds[protocol, b]["test"])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


@pytest.fixture
def release(tmp_path):
    """Six species of eight photos, two of them not full-body, and one of each kind that is left out."""
    root = tmp_path / "release"
    for species in ("fox", "ox", "pig", "polar+bear", "wolf", "zebra"):
        for n in range(8):
            add_to_release(root, f"{species}/{species}_{n}", animal(tail_base=[-1, -1]) if n < 2 else animal())
    add_to_release(root, "fox/fox_pair", animal(), animal(), animal(bbox=None))
    add_to_release(root, "fox/fox_boxless", animal(bbox=None))
    add_to_release(root, "rat/rat_1", animal())
    return root


def test_the_command_writes_every_fold_and_accounts_for_the_rest(awapose, release, tmp_path):
    mark_synthetic(release)
    photo(release / "JPEGImages/fox/fox_0.jpg", orientation=6)
    printed = awapose("prepare", "awa", "release", "--images", ".", "--out", "out", cwd=tmp_path).stdout
    for text in ("Kept 48 photos of 6 species", "1 photo with several", "without a box: fox/fox_boxless", "in rat/"):
        assert text in printed
    assert len(contents(tmp_path / "out")) == 31
    first = read_labels(tmp_path / "out/all.json").photos[1]
    assert (first.file_name, first.width, first.height, first.species) == ("fox/fox_0.jpg", 100, 80, "fox")
    test = read_labels(tmp_path / "out/unseen/fold2/test.json")
    assert (test.image_root, test.info.synthetic, test.info.pixels) == (release / "JPEGImages", True, "stored")
    assert (test.info.protocol, test.info.fold, len(test.photos)) == ("unseen", 2, 6)
    assert test.poses.boxes[0].tolist() == [10, 20, 70, 60]


def test_folds_are_seeded_and_do_not_leak(release, tmp_path):
    first, _, other = (prepare_awa(release, release, tmp_path / out, seed=int(out == "c")) for out in "abc")
    assert_no_leak(first.labels, first.folds)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert first.folds != other.folds


def test_photos_with_several_animals_join_only_training(release, tmp_path):
    def held_out(prepared):
        photos = prepared.labels.photos
        return [[photos[i].file_name for i in split["val"] + split["test"]] for split in prepared.folds.values()]

    prepared = prepare_awa(release, release, tmp_path / "out", multi_animal=True)
    assert (len(prepared.labels.photos), len(prepared.labels.poses)) == (49, 50)
    assert_no_leak(prepared.labels, prepared.folds)
    assert held_out(prepared) == held_out(prepare_awa(release, release, tmp_path / "out"))


def test_missing_photos_are_counted_and_named(awapose, release, tmp_path):
    for path in sorted((release / "JPEGImages").glob("[o-z]*/*.jpg")):
        path.unlink()
    command = ("prepare", "awa", release, "--images", release / "JPEGImages", "--out", tmp_path / "out")
    assert "40 of 48 labelled photos are missing: ox/ox_0.jpg" in awapose(*command, ok=False).stderr
    assert not contents(tmp_path / "out")
    assert "came out empty, for lack of photos: unseen/fold1/train.json" in awapose(*command, "--skip-missing").stdout
    assert len(read_labels(tmp_path / "out/all.json").photos) == 8


def test_wrong_folders_and_damaged_photos_are_named(release, tmp_path):
    with pytest.raises(InputError, match="has no Annotations"):
        prepare_awa(tmp_path, release, tmp_path / "out")
    with pytest.raises(InputError, match="--folds authors needs"):
        prepare_awa(release, release, tmp_path / "out", folds="authors")
    (release / "JPEGImages/ox/ox_3.jpg").write_bytes(b"")
    with pytest.raises(InputError, match=r"ox_3\.jpg"):
        prepare_awa(release, release, tmp_path / "out")


def test_resized_photos_are_reported(release, tmp_path, caplog):
    photo(release / "JPEGImages/ox/ox_3.jpg", (50, 40))
    prepare_awa(release, release, tmp_path / "out")
    assert "smaller than their labels: ox/ox_3.jpg" in caplog.text


def test_a_full_disk_keeps_all_of_the_earlier_folds(release, tmp_path, monkeypatch):
    prepare_awa(release, release, tmp_path / "out")
    earlier, write = contents(tmp_path / "out"), Path.write_bytes

    def fill_up(path, data):
        if path.parent.name == "fold3":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(InputError, match=r"fold3/train\.json: cannot be written: No space"):
        prepare_awa(release, release, tmp_path / "out", seed=1)
    assert contents(tmp_path / "out") == earlier


@pytest.fixture(scope="module")
def clone(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    with tarfile.open(shared_data / "awa/AwA-Pose.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.2 has no filters
        archive.extractall(folder)
    return folder / "AwA-Pose"


def test_the_releases_misspelt_points_are_recovered(clone):
    files = [path for path in annotation_files(clone) if path.parent.name != "sample"]
    assert sum(len(read_annotation(path).recovered) for path in files) == 59


@pytest.mark.slow
def test_the_whole_release(clone, shared_data, tmp_path):
    sizes = json.loads((shared_data / "awa/image_sizes.json").read_text())
    stub = io.BytesIO()
    Image.new("L", (8, 8)).save(stub, "JPEG")
    before, frame, after = stub.getvalue().partition(b"\xff\xc0\x00\x0b\x08")  # height and width follow
    for path in clone.glob("Annotations/*/*.pickle"):
        width, height = sizes.get(path.stem, (1024, 1024))
        (folder := tmp_path / "JPEGImages" / path.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / f"{path.stem}.jpg").write_bytes(before + frame + height.to_bytes(2) + width.to_bytes(2) + after[4:])

    prepared = prepare_awa(clone, tmp_path, tmp_path / "out")
    labels, folds = prepared.labels, prepared.folds
    assert (len(labels.photos), len(set(labels.species))) == (10_058, 35)
    assert sorted(map(len, prepared.left_out.values())) == [2, 6, 6, 13, 517]
    assert len(prepared.recovered) == 47
    assert_no_leak(labels, folds)
    for fold in FOLDS:
        assert set(Counter(labels.subset(folds["seen", fold]["test"]).species).values()) <= {17, 18, 20}
        assert len(set(labels.subset(folds["unseen", fold]["test"]).species)) == 4

    published = authors_folds(labels, labels.photos, 0, clone)
    assert [len(split["test"]) for split in published.values()] == [647, 653, 652, 652, 660, 613, 691, 676, 579, 601]
    assert all(leaked_photos(labels, published["unseen", fold]) > 300 for fold in FOLDS)


def test_a_photo_that_is_cut_short_is_named(tmp_path):
    for name in ("cow/cow_1", "cow/cow_2"):
        add_to_release(tmp_path, name, animal())
    path = tmp_path / "JPEGImages/cow/cow_2.jpg"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"cow_2\.jpg: is truncated"):
        prepare_awa(tmp_path, tmp_path, tmp_path / "out")
