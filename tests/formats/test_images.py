import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from awapose_ext.errors import InputError
from awapose_ext.formats.images import exif_orientation, image_size, read_image, write_image

Y, X = np.mgrid[:40, :56]
PICTURE = np.stack([X * 4, Y * 6, 250 - X * 2 - Y * 3], axis=-1).astype(np.uint8)
GREY = PICTURE[..., 2]
FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP"]


def encoded(kind, image=None, **options):
    buffer = io.BytesIO()
    (image or Image.fromarray(PICTURE)).save(buffer, kind, **options)
    return buffer.getvalue()


def read(folder, data, name="größe 熊.JPG"):
    (folder / name).write_bytes(data)
    rgb = read_image(folder / name)
    assert rgb.dtype == np.uint8 and rgb.shape[2] == 3 and rgb.flags.c_contiguous and rgb.flags.writeable
    assert image_size(folder / name) == (rgb.shape[1], rgb.shape[0])
    return rgb


def error(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [*((kind, "RGB") for kind in FORMATS), ("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "RGBA"), ("WEBP", "RGBA")],
)
def test_colour_modes_give_the_picture_whatever_the_extension(tmp_path, kind, mode):
    assert error(read(tmp_path, encoded(kind, Image.fromarray(PICTURE).convert(mode))), PICTURE) < 3


def test_palette_with_transparency(tmp_path):
    indexed = Image.fromarray(PICTURE).quantize(256)
    data = encoded("PNG", indexed, transparency=bytes(range(256)))
    assert np.array_equal(read(tmp_path, data), np.reshape(indexed.getpalette(), (-1, 3))[np.asarray(indexed)])


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("JPEG", GREY),
        ("PNG", np.stack([GREY, GREY], axis=-1)),
        ("PNG", GREY.astype("<u2") * 257),
        ("TIFF", (GREY.astype("u2") * 257).astype(">u2")),
        ("TIFF", GREY.astype("i4") * 257),
        ("TIFF", GREY.astype("f4") / 255),
    ],
)
def test_grey_of_any_depth_is_scaled(tmp_path, kind, values):
    assert error(read(tmp_path, encoded(kind, Image.fromarray(values))), GREY[..., None]) < 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_16_bit_colour_is_scaled(tmp_path, suffix):
    data = cv2.imencode(suffix, PICTURE[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    assert np.array_equal(read(tmp_path, data), PICTURE)


def test_floats_of_unknown_range_are_refused(tmp_path):
    with pytest.raises(InputError, match="outside 0 to 1"):
        read(tmp_path, encoded("TIFF", Image.fromarray(GREY.astype("f4"))))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, kind, orientation):
    upright = Image.fromarray(PICTURE)
    upright.getexif()[0x112] = orientation
    data = encoded(kind, exif=upright.getexif())
    assert error(read(tmp_path, data), np.asarray(ImageOps.exif_transpose(upright))) < 3
    (path := tmp_path / "photo.jpg").write_bytes(data)
    stored = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    assert error(read_image(path, upright=False), stored) < 1
    assert image_size(path, upright=False) == (stored.shape[1], stored.shape[0])
    assert exif_orientation(path) == (1 if kind == "TIFF" else orientation)


def test_jpeg_pixels_are_those_that_training_reads(shared_data):
    paths = sorted([*shared_data.glob("jrdb/frames/*.jpg"), *shared_data.glob("awa/Animals*/**/*.jpg")])
    assert paths
    for path in paths:
        assert np.array_equal(read_image(path), cv2.imread(str(path))[..., ::-1]), path


@pytest.mark.parametrize(("kind", "options"), [*((kind, {}) for kind in FORMATS), ("JPEG", {"progressive": True})])
@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.95])
def test_truncated_files_are_errors(tmp_path, kind, options, kept):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    data = encoded(kind, noise, **options)
    with pytest.raises(InputError, match=r"cut\.jpg"):
        read(tmp_path, data[: int(len(data) * kept)], "cut.jpg")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("size", [(16_000, 16_000), (60_000, 60_000), (100_000, 1)])
def test_pixel_limit_is_checked_from_the_header(tmp_path, size):
    data = bytearray(encoded("PNG"))
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match=r"limit .*250,000,000"):
        read(tmp_path, data)


def test_a_jpeg_is_held_to_our_limit_and_pillows_is_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    data = bytearray(encoded("JPEG"))
    assert read(tmp_path, data).shape == PICTURE.shape
    struct.pack_into(">HH", data, data.index(b"\xff\xc0") + 5, 30_000, 30_000)
    with pytest.raises(InputError, match=r"limit .*250,000,000"):
        read(tmp_path, data)
    assert Image.MAX_IMAGE_PIXELS == 100


def test_other_formats_and_missing_files(tmp_path):
    with pytest.raises(InputError, match="is not a JPEG"):
        read(tmp_path, encoded("GIF"))
    with pytest.raises(InputError, match="no such file"):
        read_image(tmp_path / "absent.png")


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=6))
def test_damaged_files_give_a_picture_or_a_message(tmp_path, kind, changes):
    exif = Image.Exif()
    exif[0x112] = 6
    data = bytearray(encoded(kind, exif=exif))
    for place, value in changes:
        data[place % len(data)] = value
    (path := tmp_path / "damaged.png").write_bytes(data)
    try:
        rgb = read_image(path)
    except InputError as refusal:
        assert "damaged.png" in str(refusal)
    else:
        assert rgb.dtype == np.uint8 and rgb.shape[2] == 3


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))),
    st.sampled_from([".png", ".TIF", ".bmp"]),
)
def test_lossless_round_trip(tmp_path, rgb, suffix):
    write_image(path := tmp_path / f"熊{suffix}", rgb)
    assert np.array_equal(read_image(path), rgb)
