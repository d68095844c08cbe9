"""AwA-Pose's two protocols, five folds each: new photos of seen species, and photos of unseen species."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from awapose_ext.formats.awa_release import read_test_set
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.preparation.splits import Split, draw, hold_out
from awapose_ext.skeletons import AWA

PROTOCOLS = ("seen", "unseen")
FOLDS = (1, 2, 3, 4, 5)
TEST_PHOTOS_PER_SPECIES = 20
TEST_SPECIES = 4
VALIDATION_ONE_IN = 20
Folds = dict[tuple[str, int], Split]
"""By protocol and fold number."""


def disjoint_folds(labels: Labels, single: Collection[int], seed: int) -> Folds:
    """Test sets that share no photo, of full-body animals. `single` holds the ids of the one-animal photos."""
    # The paper does not say what a full body is. This rule agrees with the authors' choice for 4,069 of 4,076 photos.
    rear = labels.poses.scores[:, [AWA.index["back_end"], AWA.index["tail_base"]]].any(axis=1)
    full_body = defaultdict(list)
    for i in labels.poses.image_ids[rear].tolist():
        if i in single:
            full_body[labels.photos[i].species].append(labels.photos[i])
    photos = list(labels.photos.values())

    folds: Folds = {}
    for fold, test in zip(FOLDS, _seen_tests(list(full_body.values()), seed), strict=True):
        folds["seen", fold] = _split([p for p in photos if p.id not in test], test, single, (seed, "seen", fold))
    species = sorted(full_body, key=lambda name: draw(name, seed))
    count = min(TEST_SPECIES, max(1, len(species) // len(FOLDS)))
    for fold in FOLDS:
        unseen = species[(fold - 1) * count : fold * count]
        test = {photo.id for name in unseen for photo in full_body[name]}
        rest = [photo for photo in photos if photo.species not in unseen]
        folds["unseen", fold] = _split(rest, test, single, (seed, "unseen", fold))
    return folds


def _seen_tests(by_species: Sequence[Sequence[Photo]], seed: int) -> list[set[int]]:
    """Each fold gets its share of each species. Where photos are few, the odd ones go to the folds in turn."""
    tests: list[set[int]] = [set() for _ in FOLDS]
    dealt = 0
    for photos in by_species:
        order = sorted(photos, key=lambda photo: draw(photo.file_name, seed))[: TEST_PHOTOS_PER_SPECIES * len(FOLDS)]
        # In runs, not one by one like cards, so that a missing photo moves few others to another fold.
        places = sorted((dealt + n) % len(FOLDS) for n in range(len(order)))
        for place, photo in zip(places, order, strict=True):
            tests[place].add(photo.id)
        dealt += len(order)
    return tests


def authors_folds(labels: Labels, single: Collection[int], seed: int, clone: Path) -> Folds:
    """The published test sets. As in the paper, all other photos are trained on, even those of a test species."""
    folds: Folds = {}
    for protocol in PROTOCOLS:
        for fold in FOLDS:
            stems = read_test_set(clone, protocol, fold)
            test = {i for i, photo in labels.photos.items() if PurePosixPath(photo.file_name).stem in stems}
            rest = [photo for photo in labels.photos.values() if photo.id not in test]
            folds[protocol, fold] = _split(rest, test, single, (seed, protocol, fold))
    return folds


def _split(rest: Sequence[Photo], test: set[int], single: Collection[int], seed: object) -> Split:
    val = set(hold_out((photo for photo in rest if photo.id in single), VALIDATION_ONE_IN, seed))
    return dict(train=[photo.id for photo in rest if photo.id not in val], val=sorted(val), test=sorted(test))


def leaked_photos(labels: Labels, split: Split) -> int:
    """How many training and validation photos show a species of the test set."""
    counts = Counter(labels.photos[i].species for i in split["train"] + split["val"])
    return sum(counts[name] for name in {labels.photos[i].species for i in split["test"]})
