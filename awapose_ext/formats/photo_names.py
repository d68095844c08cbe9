"""Which photos of two lists are the same, going by their names."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from awapose_ext.errors import InputError, some
from awapose_ext.formats.labels import Photo


def same_photos(labelled: Mapping[int, Photo], predicted: Mapping[int, Photo]) -> dict[int, int]:
    """Labelled photo id to predicted photo id. Names are equal, or else one is the other with folders in front."""
    whole, ending = defaultdict(list), defaultdict(list)
    for photo in predicted.values():
        parts = PurePosixPath(photo.file_name).parts
        whole[parts].append(photo)
        for start in range(1, len(parts)):
            ending[parts[start:]].append(photo)
    names = {i: PurePosixPath(photo.file_name).parts for i, photo in labelled.items()}
    exact = {photo.id for parts in names.values() for photo in whole.get(parts, ())}
    same: dict[int, int] = {}
    owner: dict[int, Photo] = {}
    for i, parts in names.items():
        shorter = [photo for start in range(1, len(parts)) for photo in whole.get(parts[start:], ())]
        found = whole.get(parts) or [photo for photo in ending.get(parts, []) + shorter if photo.id not in exact]
        if len(found) > 1:
            rivals = some(photo.file_name for photo in found)
            raise InputError(f"each of {rivals} could be the labels' {labelled[i].file_name}; keep only one")
        if found:
            if (other := owner.setdefault(found[0].id, labelled[i])).id != i:
                raise InputError(
                    f"{found[0].file_name} could be the labels' {other.file_name} or {labelled[i].file_name}; "
                    "predict on a folder that holds both, so that their names differ"
                )
            same[i] = found[0].id
    return same
