"""Video files, one (H, W, 3) RGB uint8 frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from awapose_ext.errors import InputError
from awapose_ext.formats.files import replacing
from awapose_ext.formats.images import check_pixels, orient
from awapose_ext.formats.video_kinds import DEMUXERS
from awapose_ext.limits import MAX_IMAGE_PIXELS
from awapose_ext.poses import Array

_OPEN_OPTIONS = {"format_whitelist": ",".join(DEMUXERS), "protocol_whitelist": "file"}
_DECODE_OPTIONS = {"max_pixels": str(MAX_IMAGE_PIXELS)}
# A display matrix's a, b, c, d (x' = ax + cy, y' = bx + dy), and the EXIF orientation that does the same.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_ADVICE = "copy it again, or keep what is readable with `ffmpeg -i OLD NEW.mp4`"


@dataclass(frozen=True)
class Video:
    """A video as it is shown: upright. Build one with `open_video`.

    Attributes:
        rate: Frames per second; the average where it varies.
        length: The number of frames that the header promises, which is only an estimate; 0 where it gives none.
        pixel_aspect: A pixel's width over its height.
        orientation: What turns a stored frame upright, as an EXIF orientation.
    """

    path: Path
    width: int
    height: int
    rate: Fraction
    length: int
    pixel_aspect: Fraction
    orientation: int

    def frames(self) -> Iterator[Array]:
        """Decode every frame in order, all at the first one's size. A file that ends early raises `InputError`."""
        width, height = (self.height, self.width) if self.orientation > 4 else (self.width, self.height)
        converter = VideoReformatter()
        with _opened(self.path) as (container, stream):
            stream.thread_type = "AUTO"
            for frame in _decode(container, stream, self.path):
                yield orient(converter.reformat(frame, width, height, "rgb24").to_ndarray(), self.orientation)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        # An absolute path cannot be taken for a protocol, as a file called "concat:a.mp4" would be.
        container = av.open(
            str(path.absolute()), options=_DECODE_OPTIONS, container_options=_OPEN_OPTIONS, metadata_errors="replace"
        )
    except av.FFmpegError as error:
        reason = error.strerror if isinstance(error, OSError) else "it is damaged, unfinished or of another kind"
        raise InputError(f"{path}: cannot be opened as a video: {reason}") from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f"{path}: has no video that can be decoded")
        check_pixels(stream.width, stream.height, path)
        stream.codec_context.options = dict(_DECODE_OPTIONS)
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise InputError(f"{path}: is truncated or damaged ({error.strerror}); {_ADVICE}") from None


def _rate(stream: av.VideoStream) -> Fraction:
    return Fraction(stream.average_rate or stream.guessed_rate or 25).limit_denominator(10_000) or Fraction(25)


def _decode(container: InputContainer, stream: av.VideoStream, path: Path) -> Iterator[av.VideoFrame]:
    """FFmpeg stops quietly at the end of a truncated file, so compare where it stopped with what the header says."""
    broadcast = container.format.name in ("mpeg", "mpegts")  # these have no header, and are made to be cut anywhere
    reached = 0.0
    for packet in container.demux():  # all streams, since sound may outlast the picture
        if packet.pts is not None and packet.time_base:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            if packet.is_corrupt and not broadcast:
                raise InputError(f"{path}: is truncated or damaged at {reached:.1f} s; {_ADVICE}")
            yield from stream.decode(packet)
    promised = (container.duration or 0) / av.time_base
    if not broadcast and promised - reached > max(3 / float(_rate(stream)), min(1.0, promised / 10)):
        raise InputError(f"{path}: is truncated: it ends at {reached:.1f} s of {promised:.1f} s; {_ADVICE}")


def _orientation(frame: av.VideoFrame) -> int:
    """`frame.rotation` would miss mirroring, which phones' front cameras use."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    a, b, c, d = (int(value) for value in np.sign(turn) * (np.abs(turn) > np.abs(turn).max() / 10))
    return _ORIENTATIONS.get((a, b, c, d), 1)


def open_video(path: Path) -> Video:
    """Read a local video's header and first frame."""
    with _opened(path) as (container, stream):
        first = next(_decode(container, stream, path), None)
        if first is None:
            raise InputError(f"{path}: has no frames; {_ADVICE}")
        orientation, rate = _orientation(first), _rate(stream)
        length = stream.frames or max(round((container.duration or 0) / av.time_base * rate), 0)
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        if orientation > 4:
            return Video(path, first.height, first.width, rate, length, 1 / aspect, orientation)
        return Video(path, first.width, first.height, rate, length, aspect, orientation)


@contextmanager
def writing_video(
    path: Path, width: int, height: int, rate: Fraction | int, pixel_aspect: Fraction | int = 1
) -> Iterator[Callable[[Array], None]]:
    """Yield a function that adds one frame to an MP4, which appears when the block ends without an error.

    It is H.264 in 4:2:0, which browsers and slide software play. That needs even sizes, so an odd one has its last
    row or column doubled.
    """
    with replacing(path) as draft:
        draft.touch()  # FFmpeg would open it only for the first packet
        try:
            with av.open(str(draft.absolute()), "w", "mp4", options={"movflags": "+faststart"}) as container:
                stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
                stream.width, stream.height, stream.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
                stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
                stream.colorspace, stream.color_range = Colorspace.ITU709, ColorRange.MPEG
                stream.color_primaries, stream.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
                converter = VideoReformatter()

                def add(rgb: Array) -> None:
                    if width % 2 or height % 2:
                        rgb = np.pad(rgb, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
                    frame = converter.reformat(
                        av.VideoFrame.from_ndarray(rgb, "rgb24"),
                        format="yuv420p",
                        dst_colorspace=Colorspace.ITU709,
                        dst_color_range=ColorRange.MPEG,
                    )
                    container.mux(stream.encode(frame))

                yield add
                container.mux(stream.encode())
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise OSError(error.errno, error.strerror) from None
            raise InputError(f"{path}: {width} x {height} at {rate} frames a second cannot be encoded") from None
