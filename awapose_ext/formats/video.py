"""Video files, one (H, W, 3) RGB uint8 frame at a time."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from awapose_ext.errors import InputError
from awapose_ext.formats.files import replacing
from awapose_ext.formats.images import check_pixels, orient, to_rgb, used_bits
from awapose_ext.formats.recording import ASSUMED_RATE, SAMPLED_FRAMES, CutShortError, Frame, Recording
from awapose_ext.formats.video_kinds import DEMUXERS
from awapose_ext.formats.video_packets import Packets
from awapose_ext.limits import MAX_IMAGE_PIXELS
from awapose_ext.poses import Array

_OPEN_OPTIONS = {"format_whitelist": ",".join(DEMUXERS), "protocol_whitelist": "file"}
_DECODE_OPTIONS = {"max_pixels": str(MAX_IMAGE_PIXELS)}
# With its tree of references, x264 gives other bytes from run to run on some processors.
_ENCODE_OPTIONS = {"crf": "20", "preset": "veryfast", "mbtree": "0"}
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
_ADVICE = "copy it again from its source"


@dataclass(frozen=True)
class Video(Recording):
    """A video file. Build one with `open_video`.

    Attributes:
        orientation: What turns a stored frame upright, as an EXIF orientation.
        bits: For a file of 16 bits, how many its camera uses.
    """

    orientation: int
    bits: int = 0

    def read(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        width, height = (self.height, self.width) if self.orientation > 4 else (self.width, self.height)
        converter, step = VideoReformatter(), 1 / float(self.rate)
        with _opened(self.path) as (container, stream):
            packets, start, time = Packets(container, stream, step), 0.0, -step
            for number, (stamp, frame) in enumerate(packets.frames()):
                if number == 0 or stamp - start < time + 1e-5:  # a clock may start again in the middle
                    start = stamp - time - step
                time = stamp - start
                if wanted is None or number in wanted:
                    values = frame and converter.reformat(frame, width, height, "rgb48le" if self.bits else "rgb24")
                    rgb = None if values is None else orient(to_rgb(values.to_ndarray(), self.bits), self.orientation)
                    yield Frame(number, abs(round(time, 6)), rgb)
            if packets.fault:
                raise CutShortError(f"{self.path}: {packets.fault}")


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
        reason = str(error.strerror) if isinstance(error, OSError) else "it is damaged, unfinished or of another kind"
        if path.suffix.lower() in DEMUXERS["mov"] and not isinstance(error, OSError):
            reason += ". An MP4 that was cut off has no index, which untrunc can rebuild; MKV needs none"
        raise InputError(f"{path}: cannot be opened as a video: {reason}") from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise InputError(f"{path}: has no video that can be decoded")
        check_pixels(stream.width, stream.height, path)
        stream.codec_context.options = dict(_DECODE_OPTIONS)
        # With a thread for each frame, an error is reported for a later packet. With any, H.264 does not flag damage.
        stream.thread_type, stream.thread_count = "SLICE", int(stream.name == "h264")
        try:
            yield container, stream
        except av.FFmpegError as error:
            raise InputError(f"{path}: is truncated or damaged ({error.strerror}); {_ADVICE}") from None


def _rate(path: Path) -> Fraction:
    """The header's average counts dropped frames, and its guess may be the clock's rate, so the first frames decide."""
    with _opened(path) as (container, stream):
        stamps = []
        with suppress(av.FFmpegError, IndexError):
            stamps += [packet.pts for packet in islice(container.demux(stream), 200)]
        steps = np.diff(sorted({stamp for stamp in stamps if stamp is not None})) * float(stream.time_base or 0)
        stated = [Fraction(rate) for rate in (stream.guessed_rate, stream.average_rate) if rate]
    usual = steps[abs(steps - np.median(steps)) <= np.median(steps) / 2] if len(steps) else steps
    if len(usual) and usual.min() > 0:
        stated = [rate for rate in stated if abs(rate * usual.mean() - 1) < 0.02] or [Fraction(1 / usual.mean())]
    return (stated[0].limit_denominator(10_000) if stated else None) or Fraction(ASSUMED_RATE)


def _used_bits(container: InputContainer, first: av.VideoFrame) -> int:
    """Formats of 10 or 12 bits say so, and FFmpeg scales them. One of 16 may hold fewer."""
    if first.format.components[0].bits < 16 or first.format.name.startswith("yuv"):
        return 0
    frames: list[av.VideoFrame] = [first]
    bits = 8
    for place in np.linspace(0, container.duration or 0, SAMPLED_FRAMES):
        with suppress(av.FFmpegError):
            container.seek(int(place))
            frames += islice(container.decode(container.streams.best("video")), 1)  # type: ignore[arg-type]
        while frames:
            bits = max(bits, used_bits(frames.pop().to_ndarray(format="rgb48le")))
    return bits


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
    rate = _rate(path)
    with _opened(path) as (container, stream):
        first = next((frame for _, frame in Packets(container, stream, 1 / float(rate)).frames() if frame), None)
        if first is None:
            raise InputError(f"{path}: has no frame that can be decoded; {_ADVICE}")
        length = stream.frames or max(round((container.duration or 0) / av.time_base * rate), 0)
        aspect, orientation, bits = (
            Fraction(stream.sample_aspect_ratio or 1),
            _orientation(first),
            _used_bits(container, first),
        )
        if orientation > 4:
            return Video(path, first.height, first.width, rate, length, 1 / aspect, orientation, bits)
        return Video(path, first.width, first.height, rate, length, aspect, orientation, bits)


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
                stream = container.add_stream("libx264", rate, dict(_ENCODE_OPTIONS))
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
