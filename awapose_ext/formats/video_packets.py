"""A video's frames in their places, with a hole for each that is damaged or depends on one that is.

FFmpeg leaves out a frame that it cannot decode, and paints over the lack of it in those that refer to it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import av
from av.container import InputContainer

_HELD = 8
"""Frames wait so long, since one that they refer to may be shown later, and only then turn out to be damaged."""
_MOST_MISSING = 100_000
_WITH_PYRAMIDS = ("h264", "hevc")
"""In these a B-frame can be a reference."""


@dataclass
class _Group:
    """From one keyframe to the next. `broken` is the first packet of it that others needed, and did not get."""

    key: float
    before: "_Group | None" = None
    broken: float = float("inf")


@dataclass
class _Packet:
    index: int
    stamp: float
    group: _Group
    is_reference: bool
    damaged: bool = False

    def spoil(self) -> None:
        self.damaged = True
        if self.is_reference:
            self.group.broken = min(self.group.broken, self.index)

    @property
    def is_sound(self) -> bool:
        leans_back = self.stamp < self.group.key and self.group.before and self.group.before.broken < self.index
        return not (self.damaged or self.index > self.group.broken or leans_back)


class Packets:
    """`reached` is how far the file has been read, in seconds, and `error` what stopped that, if anything did."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, step: float) -> None:
        self.container, self.stream, self.step = container, stream, step
        self.is_broadcast = container.format.name in ("mpeg", "mpegts")  # no header, and made to be cut anywhere
        self.reached, self.error, self._ended = 0.0, "", False
        self._waiting: dict[float, _Packet] = {}
        self._recent: deque[_Packet] = deque(maxlen=16)

    def _demux(self) -> Iterator[av.Packet | None]:
        try:
            for packet in self.container.demux():  # all streams, since sound may outlast the picture
                if packet.pts is not None and packet.time_base:
                    self.reached = max(self.reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream is self.stream and packet.size:
                    yield packet
        except (av.FFmpegError, IndexError) as error:  # PyAV has no stream for a packet that damage made up
            self.error = getattr(error, "strerror", None) or "it is damaged"
        self._ended = True
        yield None

    @property
    def fault(self) -> str:
        """Once all is read. FFmpeg stops quietly at the end of a truncated file, so compare with the header."""
        promised = 0 if self.is_broadcast else (self.container.duration or 0) / av.time_base
        if self.container.format.name == "avi":  # its duration is guessed from the size that is left
            promised = self._seconds(self.stream.frames) or 0
        if self._ended and promised - self.reached > max(3 * self.step, min(1.0, promised / 10)):
            return f"is cut short: it ends at {self.reached:.1f} s of {promised:.1f} s"
        return self.error and f"cannot be read past {self.reached:.1f} s: {self.error}"

    def _seconds(self, pts: int | None) -> float | None:
        return None if pts is None or not self.stream.time_base else float(pts * self.stream.time_base)

    def _note(self, packet: av.Packet, index: int) -> _Packet:
        """Whether a packet is a reference shows in its order: a B-frame comes after a frame that is shown later."""
        last, stamp = self._recent[-1] if self._recent else None, self._seconds(packet.pts)
        stamp = stamp if stamp is not None else last.stamp + self.step if last else 0.0
        group = last.group if last else _Group(stamp)
        if packet.is_keyframe and last:
            group, last.group.before = _Group(stamp, last.group), None
        later = [other for other in self._recent if other.stamp > stamp]
        pyramid = self.stream.name in _WITH_PYRAMIDS
        for other in later if pyramid else ():
            other.is_reference = True
            if other.damaged:
                other.spoil()
        is_first_b = bool(later) and last is not None and last.stamp == max(other.stamp for other in later)
        own = _Packet(index, stamp, group, not packet.is_disposable and (not later or (pyramid and is_first_b)))
        self._recent.append(own)
        if not packet.is_discard:
            self._waiting[stamp] = own
        return own

    def _decoded(self) -> Iterator[tuple[float, av.VideoFrame, _Packet | None]]:
        held: list[tuple[float, av.VideoFrame, _Packet | None]] = []
        for index, packet in enumerate(self._demux()):
            own = None if packet is None else self._note(packet, index)
            try:
                if own and packet and packet.is_corrupt and not self.is_broadcast:
                    own.spoil()
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                frames = []
                if own:
                    own.spoil()
            for frame in frames:
                stamp = self._seconds(frame.pts)
                stamp = min(self._waiting, default=0.0) if stamp is None else stamp
                if (source := self._waiting.pop(stamp, None)) and frame.is_corrupt:
                    source.spoil()
                held.append((stamp, frame, source))
            while len(held) > _HELD * (packet is not None):
                # After damage a decoder may mix up the order. A stamp that is far off is a clock that starts again.
                near = (n for n in range(len(held)) if abs(held[n][0] - held[0][0]) < 2 * _HELD * self.step)
                first = min(near, key=lambda n: held[n][0])
                if self.container.format.name == "avi":  # it stamps frames in the order of their packets
                    held[0], held[first], first = (held[first][0], *held[0][1:]), (held[0][0], *held[first][1:]), 0
                yield held.pop(first)

    def _holes(self, after: float | None, before: float | None, in_doubt: bool) -> list[float]:
        """The stamps of the lost frames between two that were decoded.

        A packet that gave no frame is not always one: it may be a second field, or lead up to the first keyframe.
        """
        silent = [self._waiting.pop(stamp) for stamp in sorted(self._waiting) if before is None or stamp < before]
        in_doubt |= any(not packet.is_sound for packet in silent)
        if after is None or before is None:
            return [packet.stamp for packet in silent] if in_doubt and not (self.is_broadcast and after is None) else []
        room = round((before - after) / self.step) - 1
        silent = [packet for packet in silent if packet.stamp > after and (room > 0 or packet.damaged)]
        for packet in silent:
            packet.spoil()
        has_index = self.container.format.name.startswith("mov")
        if (self.fault or ((silent or in_doubt) and not has_index)) and len(silent) < room < _MOST_MISSING:
            return [after + (before - after) * n / (room + 1) for n in range(1, room + 1)]  # no index says what is gone
        return [packet.stamp for packet in silent]

    def frames(self) -> Iterator[tuple[float, av.VideoFrame | None]]:
        """Each frame's time in seconds, on the file's own clock, and the frame if it is sound."""
        last, was_sound = None, True
        for stamp, frame, packet in self._decoded():
            holes = self._holes(last, stamp, not was_sound or frame.is_corrupt)
            last, was_sound = stamp, not frame.is_corrupt and (packet is None or packet.is_sound)
            yield from ((hole, None) for hole in holes)
            yield stamp, frame if was_sound else None
        yield from ((hole, None) for hole in self._holes(last, None, not was_sound))
