"""Small label files for tests, and ways to damage them."""

import contextlib
import copy
import json
import pickle

import numpy as np
from hypothesis import strategies as st
from PIL import ExifTags, Image

from awapose_ext.errors import InputError
from awapose_ext.skeletons import AWA, Skeleton

NAMES = ["nose", "left_ear", "right_ear"]


def photo(path, size=(100, 80), orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    Image.new("L", size).save(path, exif=exif)
    return path


def scene(path, seed):
    """A photo unlike those of other seeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    colours = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(colours).resize((100, 80), Image.Resampling.BICUBIC).save(path)
    return path


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def coco(file_names, names=NAMES, size=(100, 80)):
    """As Roboflow exports: ids from 0, a dummy category and no `num_keypoints`."""
    return dict(
        info=dict(version="3"),
        categories=[dict(id=0, name="pets"), dict(id=1, name="cat", keypoints=list(names), skeleton=[[1, 2]])],
        images=[dict(id=i, file_name=name, width=size[0], height=size[1]) for i, name in enumerate(file_names)],
        annotations=[
            dict(
                id=i,
                image_id=i,
                category_id=1,
                bbox=[10, 10, 40, 30],
                keypoints=[value for k in range(len(names)) for value in (20 + 5 * k, 15 + i % 20, 2)],
            )
            for i in range(len(file_names))
        ],
    )


def export(path, count=3, folder=None, prefix="p", **options):
    names = [f"{prefix}{n}.jpg" for n in range(count)]
    for name in names:
        photo((folder or path.parent) / name)
    return save(path, coco(names, **options))


def animal(**changes):
    """As in an AwA-Pose pickle. A change to None removes the key."""
    entry = {name: [-1, -1] for name in AWA.keypoints}
    entry |= dict(nose=[20.5, 30.0], tail_base=[60.0, 35.0], bbox=[10.0, 20.0, 70.0, 60.0]) | changes
    return {name: value for name, value in entry.items() if value is not None}


def add_to_release(root, name, *animals):
    """Write `<species>/<stem>` as a pickle under `root` and a photo under `root/JPEGImages`."""
    path = root / "Annotations" / f"{name}.pickle"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps({f"a{n}": entry for n, entry in enumerate(animals, 1)}))
    photo(root / "JPEGImages" / f"{name}.jpg")
    return path


def result_or_refusal(function, *args, **options):
    """Anything but an InputError fails the test."""
    with contextlib.suppress(InputError):
        function(*args, **options)


@st.composite
def skeletons(draw):
    names = draw(st.lists(st.text(max_size=8), min_size=1, max_size=6, unique=True))
    name = st.sampled_from(names)
    return Skeleton(
        draw(st.text(max_size=8)),
        tuple(names),
        tuple(zip(names[::2], names[1::2], strict=False))[: draw(st.integers(0, 3))],
        tuple(draw(st.lists(st.tuples(name, name), max_size=4))),
        tuple(draw(st.lists(name, max_size=3))),
        draw(st.sampled_from([(), tuple(np.linspace(0.02, 0.1, len(names)).tolist())])),
    )


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from([0, 1, "nan"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@st.composite
def altered(draw, content):
    """Parsed JSON with a few of its values replaced or removed."""
    holder = [copy.deepcopy(content)]
    for _ in range(draw(st.integers(1, 3))):
        node, key = draw(st.sampled_from(list(_places(holder))))
        if node is not holder and draw(st.booleans()):
            del node[key]
        else:
            node[key] = draw(_JSON)
    return holder[0]


def _places(node):
    if isinstance(node, list | dict):
        for key in range(len(node)) if isinstance(node, list) else node:
            yield from _places(node[key])
            yield node, key


@st.composite
def spliced(draw, data, pieces=()):
    """Bytes with a few stretches replaced."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        insert = draw(st.binary(max_size=4) | st.sampled_from([b"", *pieces]))
        data = data[:start] + insert + data[start + draw(st.sampled_from([0, 1, len(insert), 9, len(data)])) :]
    return data
