"""Still images, as (H, W, 3) RGB uint8 arrays."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size, replacing
from awapose_ext.formats.ledger import short_hash
from awapose_ext.limits import MAX_FILE_BYTES, MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE, MAX_STACK_BYTES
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
_PILLOWS_LIMIT = threading.Lock()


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


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    """Pillow's size limit would refuse a 200-megapixel phone photo. It is the whole process's, so it is set aside only
    while such a header is read.
    """
    with suppress(Image.DecompressionBombError):
        return _read_header(file)
    with _PILLOWS_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            file.seek(0)
            return _read_header(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _read_header(file: IO[bytes]) -> ImageFile.ImageFile:
    """`Image.open` among our formats, by the content. Some of Pillow's other formats run programs."""
    Image.init()
    start = file.read(16)
    for make, accepts in (Image.OPEN[kind] for kind in _FORMATS.values()):
        if accepts and accepts(start) is True:
            with suppress(SyntaxError):  # a plugin's word for a header that is not its own
                file.seek(0)
                return make(file, None)  # type: ignore[arg-type]
    raise UnidentifiedImageError


@contextmanager
def opened(path: Path, data: bytes | None = None) -> Iterator[ImageFile.ImageFile]:
    """Read the header of a file, or of `data` that it holds."""
    if data is None:
        check_size(path, MAX_STACK_BYTES)
    try:
        with path.open("rb") if data is None else io.BytesIO(data) as file, _open(file) as image:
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


def orientation_of(image: Image.Image) -> int:
    """What is left to do after decoding. Pillow turns a TIFF itself, as OpenCV does whatever its flags."""
    tag = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return tag if isinstance(tag, int) and 1 <= tag <= 8 else 1


def _content(image: ImageFile.ImageFile, path: Path) -> Array:
    assert image.fp is not None
    image.fp.seek(0)
    if len(data := image.fp.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_FILE_BYTES:,} bytes")
    return np.frombuffer(data, np.uint8)


def stored_values(image: ImageFile.ImageFile, path: Path) -> Array:
    """The current page: (H, W, 3) RGB or (H, W) grey, as uint8, or as uint16 where the file has more than 8 bits."""
    values: Array | None
    if image.format in ("JPEG", "MPO") and image.mode in ("RGB", "L"):
        # OpenCV gives the same pixels without Pillow's two copies. `imread` would pad a truncated file with grey.
        values = cv2.imdecode(_content(image, path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    elif image.mode.startswith(("I", "F")):
        values, top = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= top:
            raise InputError(
                f"{path}: has values outside 0 to {top}, so its white is unknown; save it with 8 or 16 bits"
            )
        values = (values * 255).round().astype(np.uint8) if top == 1 else values.astype(np.uint16)
    elif image.tile and ";16" in str(image.tile[0][3]) and image.format in ("PNG", "TIFF"):
        flags, page = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION, image.tell()
        if page:  # Pillow keeps only the upper 8 bits of colour
            values = next(iter(cv2.imreadmulti(str(path), page, 1, flags=flags)[1]), None)
        else:
            values = cv2.imdecode(_content(image, path), flags)
        values = None if values is None else values[..., ::-1]
    else:
        image.info.pop("transparency", None)  # or Pillow warns that RGB cannot keep it
        values = np.array(image.convert("RGB"))
    if values is None:
        raise InputError(f"{path}: is truncated or damaged; copy it again from its source")
    return values


def used_bits(values: Array) -> int:
    """Scientific cameras put 8, 10, 12 or 14 bits into files of 16: the fewest that hold these values."""
    return 8 if values.dtype == np.uint8 else max(8, -(-int(values.max()).bit_length() // 2) * 2)


def to_rgb(values: Array, bits: int = 0) -> Array:
    """From `stored_values` to (H, W, 3) uint8. `bits` is the camera's, where a whole recording tells it."""
    if values.dtype != np.uint8:
        values = cv2.convertScaleAbs(values, alpha=255 / (2 ** (bits or used_bits(values)) - 1))
    return values if values.ndim == 3 else cv2.cvtColor(values, cv2.COLOR_GRAY2RGB)


def exif_orientation(path: Path) -> int:
    """How `upright` changes what `read_image` gives: 2 to 8 as in EXIF, or 1 for not at all."""
    with opened(path) as image:
        return orientation_of(image)


def image_size(path: Path, *, upright: bool = True) -> tuple[int, int]:
    """The width and height that `read_image` gives, without decoding where the format allows."""
    with opened(path) as image:
        width, height = image.size
        return (height, width) if upright and orientation_of(image) > 4 else (width, height)


def read_image(path: Path, *, upright: bool = True, bits: int = 0, data: bytes | None = None) -> Array:
    """(H, W, 3) RGB uint8, `upright` by the EXIF flag or else as stored. Alpha is dropped, as it is in training.

    `bits` is as for `to_rgb`, and `data` as for `opened`.
    """
    with opened(path, data) as image:
        rgb = to_rgb(stored_values(image, path), bits)
        return orient(rgb, orientation_of(image)) if upright else rgb


def pixel_hash(rgb: Array) -> str:
    return short_hash(np.ascontiguousarray(rgb).data)


def check_whole(path: Path) -> None:
    """Refuse a JPEG that is cut short, without decoding one that ends as it should."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        if file.read() != b"\xff\xd9":
            read_image(path)


def write_image(path: Path, rgb: Array, quality: int = 95) -> None:
    """Write (H, W, 3) RGB uint8 in the format that the extension names. `quality` is for JPEG and WebP."""
    if (kind := _FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: the extension must be one of {', '.join(_FORMATS)}")
    options = {"quality": quality} if kind in ("JPEG", "WEBP") else {}
    with replacing(path) as draft:
        Image.fromarray(rgb).save(draft, kind, **options)
