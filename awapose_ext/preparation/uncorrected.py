"""Frames from `awapose pick` that still have just what the model drew."""

from collections.abc import Sequence

from awapose_ext.formats import pick_record
from awapose_ext.formats.labels import LabelFile


def uncorrected_photos(files: Sequence[LabelFile]) -> list[str]:
    names = []
    for file in files:
        homes = [folder for folder in file.path.absolute().parents[:3] if (folder / pick_record.NAME).is_file()]
        drawn = {frame.photo: frame.model for home in homes[:1] for frame in pick_record.read_picked(home)}
        for i, poses in file.labels.poses.by_image().items() if drawn else ():
            name = "/".join(file.labels.photos[i].file_name.split("/")[-3:])
            if drawn.get(name) is not None and drawn[name] == pick_record.checksum(poses):
                names.append(name)
    return names
