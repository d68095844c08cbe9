"""The split that each photo already has in a prepared folder."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from awapose_ext.errors import InputError
from awapose_ext.formats.coco import read_labels
from awapose_ext.formats.labels import Labels, Photo
from awapose_ext.formats.photo_names import same_photos
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.preparation.splits import SPLITS


@dataclass(frozen=True)
class EarlierSplit:
    """`kept` is by the new photos' ids. `former` is by pixel hash, for photos that may come back."""

    kept: dict[int, str] = field(default_factory=dict)
    former: dict[str, str] = field(default_factory=dict)


def earlier_split(earlier: PreparedSet | None, labels: Labels) -> EarlierSplit:
    """A photo is known by its place, or else by its pixels. In a folder that noted none, by the end of its path."""
    if earlier is None:
        return EarlierSplit()
    before = earlier.labels.photos
    splits: dict[str, str] = {}
    for name in reversed(SPLITS):
        if not (path := earlier.path.with_name(f"{name}.json")).is_file():
            raise InputError(
                f"{path}: is missing, so the earlier split is unknown; restore it, or choose another --out"
            )
        splits |= {photo.file_name: name for photo in read_labels(path, with_boxes=True).photos.values()}
    known = {i: splits[photo.file_name] for i, photo in before.items() if photo.file_name in splits}
    folder, root = earlier.found_folder or Path(earlier.labels.info.image_root or ""), labels.info.image_root or ""
    by_path = {f"{folder}/{before[i].file_name}": i for i in known}
    same = {i: by_path[at] for i, photo in labels.photos.items() if (at := f"{root}/{photo.file_name}") in by_path}
    by_hash = defaultdict(list)
    for i in sorted(known.keys() - set(same.values()), reverse=True):
        by_hash[before[i].pixel_hash].append(i)
    unhashed = {i: before[i] for i in by_hash.pop("", ())}
    same |= {
        i: by_hash[p.pixel_hash].pop() for i, p in labels.photos.items() if i not in same and by_hash[p.pixel_hash]
    }
    new = {i: Photo(i, f"{root}/{photo.file_name}") for i, photo in labels.photos.items() if i not in same}
    same |= {i: old for old, i in same_photos(unhashed, new).items()}

    former = dict(earlier.labels.info.former or {})
    former |= {before[i].pixel_hash: known[i] for i in known.keys() - set(same.values()) if before[i].pixel_hash}
    kept = {i: former[photo.pixel_hash] for i, photo in labels.photos.items() if photo.pixel_hash in former}
    present = {photo.pixel_hash for photo in labels.photos.values()}
    kept |= {i: known[old] for i, old in same.items()}
    return EarlierSplit(kept, {key: former[key] for key in sorted(former.keys() - present)})
