"""Still images, as (H, W, 3) RGB uint8 arrays."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size, replacing
from awapose_ext.limits import MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE
from awapose_ext.poses import Array

_FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jpe": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".bmp": "BMP",
}
IMAGE_SUFFIXES = frozenset(_FORMATS)

# Pillow's own guard would refuse a 200-megapixel phone photo. `check_pixels` refuses what Pillow then only warns of.
Image.MAX_IMAGE_PIXELS = MAX_IMAGE_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def check_pixels(width: int, height: int, source: object) -> None:
    if width * height > MAX_IMAGE_PIXELS or max(width, height) > MAX_IMAGE_SIDE:
        raise InputError(
            f"{source}: is {width:,} x {height:,} pixels; the limit is {MAX_IMAGE_PIXELS:,} in all "
            f"and {MAX_IMAGE_SIDE:,} a side; scale it down"
        )


def orient(image: Array, orientation: int) -> Array:
    """Turn and mirror an (H, W, ...) image as the EXIF orientation, 1 to 8, says to show it."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return np.ascontiguousarray(image)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Read the header. The content decides the format, and only among ours: some of Pillow's others run programs."""
    check_size(path)
    try:
        with Image.open(path, formats=list(dict.fromkeys(_FORMATS.values()))) as image:
            check_pixels(*image.size, path)
            yield image
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path}: is not a JPEG, PNG, TIFF, WebP or BMP image, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: has more than the limit of {MAX_IMAGE_PIXELS:,} pixels; scale it down") from None
    except Exception as error:  # on damaged data Pillow's parsers raise a dozen types, from SyntaxError to KeyError
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{path}: cannot be read as an image: {reason}") from None


def _orientation(image: Image.Image) -> int:
    """What is left to do after decoding. Pillow turns a TIFF itself, as OpenCV does whatever its flags."""
    tag = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def _deep_grey(image: Image.Image, path: Path) -> Array:
    """Scale 16-bit, 32-bit and floating-point grey to 8 bits, where Pillow's `convert` would clip it."""
    values, top = np.asarray(image), 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise InputError(f"{path}: has values outside 0 to {top}, so its white is unknown; save it with 8 or 16 bits")
    return cv2.cvtColor(cv2.convertScaleAbs(values.astype(np.float32), alpha=255 / top), cv2.COLOR_GRAY2RGB)


def exif_orientation(path: Path) -> int:
    """How `upright` changes what `read_image` gives: 2 to 8 as in EXIF, or 1 for not at all."""
    with _opened(path) as image:
        return _orientation(image)


def image_size(path: Path, *, upright: bool = True) -> tuple[int, int]:
    """The width and height that `read_image` gives, without decoding where the format allows."""
    with _opened(path) as image:
        width, height = image.size
        return (height, width) if upright and _orientation(image) > 4 else (width, height)


def read_image(path: Path, *, upright: bool = True) -> Array:
    """(H, W, 3) RGB uint8, `upright` by the EXIF flag or else as stored. Alpha is dropped, as it is in training."""
    with _opened(path) as image:
        rgb: Array | None
        if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):
            # OpenCV gives the same pixels without Pillow's two copies. `imread` would pad a truncated file with grey.
            rgb = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
            if rgb is None:
                raise InputError(f"{path}: is truncated or damaged; copy it again from its source")
        elif image.mode.startswith(("I", "F")):
            rgb = _deep_grey(image, path)
        else:
            image.info.pop("transparency", None)  # or Pillow warns that RGB cannot keep it
            rgb = np.array(image.convert("RGB"))
        return orient(rgb, _orientation(image)) if upright else rgb


def write_image(path: Path, rgb: Array, quality: int = 95) -> None:
    """Write (H, W, 3) RGB uint8 in the format that the extension names. `quality` is for JPEG and WebP."""
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: the extension must be one of {', '.join(_FORMATS)}")
    options = {"quality": quality} if kind in ("JPEG", "WEBP") else {}
    with replacing(path) as draft:
        Image.fromarray(rgb).save(draft, kind, **options)
