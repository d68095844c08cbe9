"""Projects that labelling tools open: photos, and a model's poses on them to correct."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import numpy as np
import yaml

from awapose_ext.formats.coco import encode_labels
from awapose_ext.formats.dlc_project import FOLDER
from awapose_ext.formats.dlc_video import SCORER, write_csv, write_hdf
from awapose_ext.formats.files import write_bytes
from awapose_ext.formats.labels import Info, Labels, as_labelled
from awapose_ext.formats.sleap import SleapVideo, write_sleap
from awapose_ext.poses import rows_by_image

FORMATS = ("dlc", "slp", "coco")
NEEDS = dict(dlc=("pandas", "tables"), slp=("sleap_io",), coco=())
PHOTO_FOLDERS = dict(dlc=".", slp=".", coco="images/default")
"""Where the photos' `labeled-data` lies."""


def _by_video(labels: Labels) -> dict[str, Labels]:
    videos = dict.fromkeys(photo.video for photo in labels.photos.values())
    return {video: labels.subset(i for i, photo in labels.photos.items() if photo.video == video) for video in videos}


def _dlc_config(labels: Labels, home: Path, sources: Mapping[str, Path], individuals: list[str]) -> bytes:
    names, sizes = list(labels.skeleton.keypoints), {p.video: (p.width, p.height) for p in labels.photos.values()}
    several = dict(individuals=individuals, uniquebodyparts=[], multianimalbodyparts=names, bodyparts="MULTI!")
    config = dict(
        Task="poses",
        scorer=SCORER,
        date=f"{date.today():%b%d}",
        multianimalproject=len(individuals) > 1,
        identity=False,
        project_path=str(home),
        # DeepLabCut finds a folder of frames by its video's stem.
        video_sets={
            str(sources[video].with_name(f"{video}{sources[video].suffix or '.mp4'}")): dict(
                crop=f"0, {width}, 0, {height}"
            )
            for video, (width, height) in sizes.items()
        },
        **(several if len(individuals) > 1 else dict(bodyparts=names)),
        skeleton=[list(edge) for edge in labels.skeleton.edges],
        **dict(skeleton_color="black", pcutoff=0.6, dotsize=6, alphavalue=0.7, colormap="rainbow"),
        **dict(start=0, stop=1, numframes2pick=20, TrainingFraction=[0.95], iteration=0),
    )
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode()


def _write_dlc(folder: Path, labels: Labels, home: Path, sources: Mapping[str, Path]) -> None:
    rows = rows_by_image(labels.poses.image_ids)
    individuals = [f"individual{n + 1}" for n in range(max(map(len, rows.values()), default=1))]
    write_bytes(folder / "config.yaml", _dlc_config(labels, home, sources, individuals))
    levels = dict(
        scorer=[SCORER], individuals=individuals, bodyparts=list(labels.skeleton.keypoints), coords=["x", "y"]
    )
    if len(individuals) == 1:
        del levels["individuals"]
    points = np.where(labels.poses.scores[..., None] > 0, labels.poses.keypoints, np.nan)
    for video, own in _by_video(labels).items() if len(points) else ():
        table = np.full((len(own.photos), len(individuals), *points.shape[1:]), np.nan)
        for row, i in enumerate(own.photos):
            table[row, : len(rows.get(i, ()))] = points[rows.get(i, slice(0))]
        table, names = table.reshape(len(table), -1), [photo.file_name for photo in own.photos.values()]
        stem = folder / FOLDER / video / f"CollectedData_{SCORER}"
        write_csv(stem.with_suffix(".csv"), levels, [(names, table)])
        write_hdf(stem.with_suffix(".h5"), levels, [tuple(name.split("/")) for name in names], table)


def _write_slp(folder: Path, labels: Labels, home: Path) -> None:
    videos = []
    for own in _by_video(labels).values():
        for size in dict.fromkeys((photo.height, photo.width) for photo in own.photos.values()):
            part = own.subset(i for i, photo in own.photos.items() if (photo.height, photo.width) == size)
            poses = part.poses.with_(image_ids=np.searchsorted(list(part.photos), part.poses.image_ids))
            videos.append(
                SleapVideo([str(home / p.file_name) for p in part.photos.values()], (len(part.photos), *size), poses)
            )
    write_sleap(folder / "labels.slp", videos, labels.skeleton, suggest=True)


def write_project(folder: Path, kind: str, labels: Labels, home: Path, sources: Mapping[str, Path]) -> None:
    """The label files, for photos named labeled-data/<video>/<name> with ascending ids. Scores are confidences.

    `home` is where the folder is going to be, and `sources` has each video's file.
    """
    if kind == "dlc":
        _write_dlc(folder, labels, home, sources)
    elif kind == "slp":
        _write_slp(folder, labels, home)
    else:
        poses = as_labelled(labels.poses.with_(scores=2 * (labels.poses.scores > 0), pose_scores=1))
        content = encode_labels(Labels(labels.photos, poses, labels.skeleton, Info(pixels="upright")))
        write_bytes(folder / "annotations/person_keypoints_default.json", content)
