"""Still images, as (H, W, 3) RGB uint8 arrays."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def lift_pillows_limit() -> None:
    """For our own commands: Pillow checks a TIFF again as it decodes it, against a limit for the whole process."""
    Image.MAX_IMAGE_PIXELS = MAX_IMAGE_PIXELS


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


def orient_boxes(boxes: Array, size: tuple[int, int], orientation: int) -> Array:
    """`orient` for (N, 4 or more) boxes that start x1, y1, x2, y2, in a stored image of this width and height."""
    boxes, (width, height) = boxes.copy(), size
    if orientation in (5, 6, 7, 8):
        boxes[:, :4], width, height = boxes[:, [1, 0, 3, 2]], height, width
    if orientation in (2, 3, 6, 7):
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    if orientation in (3, 4, 7, 8):
        boxes[:, [1, 3]] = height - boxes[:, [3, 1]]
    return boxes


def _open(path: Path) -> Image.Image:
    """`Image.open` among our formats, without its size limit, which would refuse a 200-megapixel phone photo.

    The content decides the format. Some of Pillow's other formats run programs.
    """
    Image.init()
    with path.open("rb") as file:
        start = file.read(16)
    for make, accepts in (Image.OPEN[kind] for kind in _FORMATS.values()):
        if accepts and accepts(start) is True:
            with suppress(SyntaxError):  # a plugin's word for a header that is not its own
                return make(path, None)  # type: ignore[arg-type]
    raise UnidentifiedImageError


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Read the header."""
    check_size(path)
    try:
        with _open(path) as image:
            check_pixels(*image.size, path)
            yield image
    except InputError:
        raise
    except UnidentifiedImageError:
        raise InputError(f"{path}: is not a JPEG, PNG, TIFF, WebP or BMP image, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path}: is too large for this program's `PIL.Image.MAX_IMAGE_PIXELS`") from None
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
