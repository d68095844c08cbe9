"""A DeepLabCut project: `config.yaml`, and a folder of photos and labels for each video under `labeled-data`."""

import logging
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from awapose_ext.errors import InputError, naming, some
from awapose_ext.formats.dlc_labels import HDF_SUFFIXES, read_dlc_labels
from awapose_ext.formats.files import conform
from awapose_ext.formats.labels import LabelFile, Labels
from awapose_ext.skeletons import Skeleton

log = logging.getLogger(__name__)

FOLDER = "labeled-data"
_SAVED_TOGETHER = 0.05
"""Seconds."""


class _Config(msgspec.Struct):
    """An empty entry is the empty text, and `bodyparts` is MULTI! in a project of several animals."""

    bodyparts: list[str] | str = ""
    multianimalbodyparts: list[str] | str = ""
    skeleton: list[list[str]] | str = ""
    scorer: str = ""


def is_collected_data(path: Path) -> bool:
    return path.name.casefold().startswith("collecteddata") and path.suffix.lower() in (*HDF_SUFFIXES, ".csv")


def read_dlc_project(content: object, path: Path) -> list[LabelFile]:
    """One for each folder of labels. All have the config's body parts and edges, whichever they had when labelled."""
    config: _Config = conform(content, _Config, path, "a DeepLabCut project's config")
    lists = [names for names in (config.bodyparts, config.multianimalbodyparts) if isinstance(names, list) and names]
    if not lists:
        raise InputError(f"{path}: lists no `bodyparts`")
    links = config.skeleton if isinstance(config.skeleton, list) else []
    edges = tuple((link[0], link[1]) for link in links if len(link) == 2 and set(link) <= set(lists[0]))
    if len(edges) < len(links):
        log.warning("%s: left out %d skeleton edges that join no body parts", path, len(links) - len(edges))
    with naming(path):
        skeleton = Skeleton("animal", tuple(lists[0]), edges=edges)
    files = [
        file
        for folder in sorted((path.parent / FOLDER).glob("[!.]*/"))
        for file in read_dlc_folder(folder, config.scorer)
    ]
    if not files:
        raise InputError(f"{path.parent / FOLDER}: none of its folders has a CollectedData file; label some frames")
    for file in files:
        if others := [name for name in file.labels.skeleton.keypoints if name not in skeleton.index]:
            log.warning("%s: left out %s, which %s does not list", file.path, some(others), path.name)
    return [replace(file, labels=file.labels.with_skeleton(skeleton)) for file in files]


def read_dlc_folder(folder: Path, scorer: str = "") -> list[LabelFile]:
    """The labels of the project's scorer, or if there are none, of every scorer."""
    by_scorer: dict[str, list[Path]] = {}
    for path in sorted(filter(is_collected_data, folder.iterdir())):
        by_scorer.setdefault(path.stem.casefold(), []).append(path)
    if (own := f"collecteddata_{scorer}".casefold()) in by_scorer and len(by_scorer) > 1:
        log.warning("%s: left out the labels of other scorers than %s", folder, scorer)
        by_scorer = {own: by_scorer[own]}
    return [_read_twins(paths[0], paths[-1]) for paths in by_scorer.values()]


def _read_twins(csv: Path, hdf: Path) -> LabelFile:
    """DeepLabCut saves both, and trains on the HDF5 file. A CSV that is newer has been edited by hand."""
    if csv == hdf:
        return LabelFile(hdf, read_dlc_labels(hdf))
    try:
        labels = read_dlc_labels(hdf)
    except InputError as error:
        log.warning("Reading %s in place of %s", csv.name, error)
        return LabelFile(csv, read_dlc_labels(csv))
    try:
        same = _same_points(labels, read_dlc_labels(csv))
    except InputError:
        same = False
    if same:
        return LabelFile(hdf, labels)
    used, other = (csv, hdf) if csv.stat().st_mtime > hdf.stat().st_mtime + _SAVED_TOGETHER else (hdf, csv)
    log.warning(
        "Warning: %s is used, and differs from %s, which is not newer. Move one away to be sure.", used, other.name
    )
    return LabelFile(used, labels if used == hdf else read_dlc_labels(csv))


def _same_points(a: Labels, b: Labels) -> bool:
    first, second = a.poses.keypoints, b.with_skeleton(a.skeleton).poses.keypoints
    return first.shape == second.shape and np.allclose(first, second, atol=0.01)
