"""One picture to judge a video's result by: where each animal went, how sure the model was, and the gaps."""

import io
import warnings
from pathlib import Path

import numpy as np

from awapose_ext.drawing.overlay import track_colour
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.video_result import VideoResult
from awapose_ext.poses import FILLED, Array
from awapose_ext.tracking.fragments import whole_points

_MOST_TRACKS = 8
_COLUMNS = 600
_MOST_POINTS = 8000
_PAPER, _INK, _LOST = "#1b1d24", "#e6e6e6", "#e5484d"


def centres(result: VideoResult) -> Array:
    """(N, 2) the middle of each pose."""
    poses, width = result.poses, result.cylinder
    weights = poses.scores.clip(0, 1) + 1e-6
    points = whole_points(np.nan_to_num(poses.keypoints), weights, width)
    middle = (points * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    return middle % [width, np.inf] if width else middle


class VideoSummary:
    """Keeps five numbers of each pose, and two of each frame."""

    def __init__(self) -> None:
        self._poses: list[Array] = []
        self._frames: list[Array] = []

    def add(self, part: VideoResult) -> None:
        measured = part.select(part.poses.pose_scores != FILLED)
        columns = [
            measured.pose_times,
            measured.poses.track_ids,
            *centres(measured).T,
            measured.poses.scores.mean(axis=1),
        ]
        self._poses.append(np.array(columns))
        self._frames.append(np.array([part.times, [frame.lost for frame in part.frames]]))

    def write(self, path: Path, title: str, size: tuple[int, int], rate: float) -> None:
        from matplotlib import style  # slow to import
        from matplotlib.figure import Figure

        (times, tracks, x, y, scores), (frames, lost) = np.hstack(self._poses), np.hstack(self._frames)
        ids, counts = np.unique(tracks.astype(int), return_counts=True)
        shown = np.sort(ids[np.argsort(-counts, kind="stable")[:_MOST_TRACKS]]).tolist()
        step, end = 1 / rate, frames[-1] + 1 / rate
        span = np.ceil(end * rate / _COLUMNS) * step  # whole frames, or some columns would hold none
        edges = np.arange(np.ceil(end / span - 1e-6) + 1) * span - step / 2
        unit, name = (60, "minutes") if end > 300 else (1, "seconds")
        middles = (edges[1:] + edges[:-1]) / 2 / unit

        def share(moments: Array, weights: Array | None = None) -> Array:
            return np.histogram(moments, edges, weights=weights)[0] / np.maximum(np.histogram(frames, edges)[0], 1)

        settings = {
            "axes.facecolor": _PAPER,
            "figure.facecolor": _PAPER,
            "savefig.facecolor": _PAPER,
            "text.parse_math": False,
        }
        with style.context(["default", "dark_background", settings]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            figure = Figure((13, 5.2), layout="constrained")
            axes = figure.subplot_mosaic("pc;pg", width_ratios=(1, 1.15), height_ratios=(1.2, 1))
            presence = np.zeros((len(shown) + 1, len(middles), 4))
            for row, track in enumerate(shown):
                own, colour = np.flatnonzero(tracks == track), np.divide(track_colour(track), 255)
                broken = (np.diff(times[own], prepend=-9) > 0.5 + step) | (
                    abs(np.diff(x[own], prepend=0)) > size[0] / 2
                )
                kept = np.arange(len(own))[:: len(own) // _MOST_POINTS + 1]
                breaks = np.flatnonzero(np.diff(np.cumsum(broken)[kept])) + 1
                path_x, path_y = (np.insert(each[own[kept]], breaks, np.nan) for each in (x, y))
                axes["p"].plot(
                    path_x, path_y, color=colour, linewidth=1.2 if len(own) < 3000 else 0.3, marker="o", markevery=[0]
                )
                seen = share(times[own])
                axes["c"].plot(
                    middles,
                    share(times[own], scores[own]) / np.where(seen, seen, np.nan),
                    ".-",
                    color=colour,
                    linewidth=1,
                    markersize=1.5,
                )
                presence[row] = np.column_stack([np.tile(colour, (len(seen), 1)), seen.clip(0, 1)])
            gaps = np.flatnonzero(np.diff(frames) > 1.5 * step)
            spans = [(t - step / 2, step) for t in frames[lost > 0]] + [
                (frames[n] + step / 2, frames[n + 1] - frames[n] - step) for n in gaps
            ]
            axes["g"].imshow(
                presence,
                aspect="auto",
                interpolation="nearest",
                extent=(edges[0] / unit, edges[-1] / unit, len(shown) + 0.5, -0.5),
            )
            axes["g"].broken_barh(
                (np.reshape(spans, (-1, 2)) / unit).tolist(), (len(shown) - 0.4, 0.8), color=_LOST, linewidth=0.5
            )
            axes["g"].set_yticks(range(len(shown) + 1), [*(f"#{track}" for track in shown), "no frame"])
            axes["g"].set(xlabel=name, title="When each track is seen")
            axes["c"].set(xlim=edges[[0, -1]] / unit, ylim=(0, 1), title="Mean confidence of the keypoints")
            axes["p"].set(aspect="equal", xlabel="x in pixels", ylabel="y", title="Paths, each from its dot")
            axes["p"].set(xlim=(0, size[0] or None), ylim=(size[1] or y.max(initial=1), 0))
            more = f", of which the {len(shown)} longest are shown" * (len(ids) > len(shown))
            printable = "".join(filter(str.isprintable, title[-80:]))
            figure.suptitle(
                f"{printable}: {len(frames):,} frames, {len(ids):,} track{'s' * (len(ids) != 1)}{more}", color=_INK
            )
            figure.savefig(png := io.BytesIO(), format="png", dpi=100)
        write_bytes(path, png.getvalue())
