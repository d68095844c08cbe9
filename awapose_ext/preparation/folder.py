"""Writing a prepared folder: as a whole, movable, and never over something else."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from awapose_ext.errors import InputError, some
from awapose_ext.formats.coco import encode_labels, read_labels
from awapose_ext.formats.files import check_not_input, printable, read_json, remove_drafts, replacing
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.formats.outputs import Outputs, named
from awapose_ext.preparation.prepared_set import PreparedSet

log = logging.getLogger(__name__)


def _relative(path: Path, folder: Path) -> str:
    return printable(Path(os.path.relpath(path, folder.resolve())))


def _is_prepared(path: Path, source: str | None) -> bool:
    with suppress(InputError, LookupError, TypeError):
        return bool(read_json(path)["info"]["source"] == source)
    return False


def earlier_set(out: Path, source: str | None) -> PreparedSet | None:
    """All the labels that the same kind of `prepare` wrote into the folder before, if it did."""
    path = out / "all.json"
    return PreparedSet(path, read_labels(path)) if _is_prepared(path, source) else None


def _check_continues(earlier: PreparedSet, labels: Labels) -> None:
    """The labels must cover every earlier photo, or come from the same files and cover some."""
    paths = {Path(labels.info.image_root or "", photo.file_name) for photo in labels.photos.values()}
    names, folder = {path.name for path in paths}, earlier.found_folder

    hashes = {photo.pixel_hash for photo in labels.photos.values()} - {""}

    def is_kept(photo: Photo) -> bool:
        if folder is None:  # they have moved
            return photo.pixel_hash in hashes or Path(photo.file_name).name in names
        return folder / photo.file_name in paths

    before = earlier.labels
    lost = [photo.file_name for photo in before.photos.values() if not (photo.model_labelled or is_kept(photo))]
    same_files = before.info.label_files and set(before.info.label_files) <= set(labels.info.label_files or ())
    if lost and not (same_files and len(lost) < len(before.photos)):
        raise InputError(
            f"{earlier.path.parent}: was prepared from other labels, and would lose {len(lost):,} of its "
            f"{len(before.photos):,} photos ({some(lost, 3)}). Give those labels too, choose another --out, or give "
            "--overwrite."
        )


def _backups(editable: Mapping[Path, bytes]) -> dict[Path, bytes]:
    """What is about to change, under names that no earlier backup has."""
    backups = {}
    for path, content in editable.items():
        if path.is_file() and (earlier := path.read_bytes()) != content:
            names = (path.with_name(f"{path.name}.bak{number if number > 1 else ''}") for number in count(1))
            backups[backup := next(name for name in names if not os.path.lexists(name))] = earlier
            log.warning("%s changes; the earlier one is kept as %s", path, backup.name)
    return backups


def write_folder(
    out: Path,
    labels: Labels,
    parts: Mapping[str, tuple[Iterable[int], Mapping[str, object]]],
    sources: Sequence[Path],
    earlier: PreparedSet | None,
    *,
    editable: Mapping[str, bytes] = {},
    others: Mapping[str, bytes] = {},
    reads: Sequence[Path] = (),
    overwrite: bool = False,
) -> None:
    """Write all.json and the other files. None is replaced until all are written: a new training set beside an old
    test set would leak.

    Args:
        parts: By file name, its photo ids and what its `info` adds.
        sources: The files or folders that the labels are from.
        earlier: What `earlier_set` finds there.
        others: Further files, by name.
        editable: Files that users may have edited. In a folder that was prepared before, changed ones are backed up.
    """
    labels = labels.with_info(label_files=tuple(_relative(source.resolve(), out) for source in sources))
    kind, own = labels.info.source, {out / name: content for name, content in editable.items()}
    check_not_input([*own, *(out / name for name in ("all.json", *parts))], [*sources, *reads])
    if earlier and not overwrite:
        _check_continues(earlier, labels)
    guarded = [
        out / "all.json",
        *(out / name for name in (*parts, *others)),
        *(() if earlier else filter(Path.exists, own)),
    ]
    outputs = Outputs(
        out,
        {path: [named("prepare", kind)] for path in guarded},
        overwrite=overwrite,
        replaceable=lambda path: earlier is not None and path.name not in others and _is_prepared(path, kind),
    )
    with outputs.writing(), ExitStack() as drafts:
        for name, (ids, info) in {"all.json": (labels.photos, {}), **parts}.items():
            photos = _relative(Path(labels.info.image_root or ""), (out / name).parent)
            part = labels.subset(ids).with_info(**info, image_root_relative=photos)
            drafts.enter_context(replacing(out / name)).write_bytes(encode_labels(part))
        for path, content in (own | _backups(own) | {out / name: content for name, content in others.items()}).items():
            drafts.enter_context(replacing(path)).write_bytes(content)
    remove_drafts(out, editable)
