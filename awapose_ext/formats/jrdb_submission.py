"""A JRDB-Pose submission: one `<stem>.json` of predictions for each view, in a folder or a flat zip."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np

from awapose_ext.errors import InputError
from awapose_ext.formats.files import check_size, encode_json, read_bytes, replacing, write_bytes
from awapose_ext.formats.jrdb_layout import View
from awapose_ext.formats.jrdb_poses import decode_predictions, predicted_poses
from awapose_ext.geometry import boxes, cylinder
from awapose_ext.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES
from awapose_ext.poses import NO_ID, Array, Poses

PIXEL_DIGITS = 3
SCORE_DIGITS = 6


def person_boxes(poses: Poses, width: float | None) -> Array:
    """(N, 4) each prediction's own box, or the tight box around its joints where it has none."""
    found, missing = poses.boxes.copy(), np.isnan(poses.boxes).any(axis=1)
    found[missing] = cylinder.pose_boxes(cylinder.wrap_points(poses.keypoints[missing], width), width)
    return found


def as_submitted(view: View, poses: Poses) -> Poses:
    """The poses as a submission holds them: by frame, then by descending score, wrapped, rounded, each with a box.

    The leaderboard's AP depends on this order, so score these to get what the written file will get.
    """
    poses = poses[np.lexsort((-poses.pose_scores, poses.image_ids))]
    points = cylinder.wrap_points(poses.keypoints, view.cylinder).round(PIXEL_DIGITS)
    xywh = boxes.to_xywh(cylinder.wrap_boxes(person_boxes(poses, view.cylinder), view.cylinder))
    return poses.with_(
        keypoints=cylinder.wrap_points(points, view.cylinder),  # rounding may have reached the width
        scores=poses.scores.round(SCORE_DIGITS),
        boxes=boxes.from_xywh(xywh.round(PIXEL_DIGITS)),
        pose_scores=poses.pose_scores.round(SCORE_DIGITS),
    )


def encode_view(view: View, poses: Poses) -> bytes:
    """One view's file. `poses.image_ids` are frame numbers + 1; a pose without a track gets no `track_id`."""
    poses = as_submitted(view, poses)
    triples = np.concatenate([poses.keypoints, poses.scores[..., None]], axis=-1)
    xywh = boxes.to_xywh(poses.boxes).round(PIXEL_DIGITS)
    columns = (poses.image_ids.tolist(), triples, xywh, poses.pose_scores.tolist(), poses.track_ids.tolist())
    records = [
        {"image_id": image_id, "category_id": 1, "keypoints": points.ravel(), "bbox": box, "score": score}
        | ({} if track_id == NO_ID else {"track_id": track_id})
        for image_id, points, box, score, track_id in zip(*columns, strict=True)
    ]
    return encode_json({"annotations": records})


def write_view(folder: Path, view: View, poses: Poses) -> Path:
    path = folder / f"{view.stem}.json"
    write_bytes(path, encode_view(view, poses))
    return path


def write_zip(path: Path, views: Iterable[tuple[View, Poses]]) -> None:
    """Write a flat zip, holding one view in memory at a time. The same poses in the same order give the same bytes."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for view, poses in views:
            member = zipfile.ZipInfo(f"{view.stem}.json")  # dated 1980, not today
            member.create_system, member.external_attr = 3, 0o100644 << 16  # a plain Unix file, on any system
            archive.writestr(member, encode_view(view, poses), zipfile.ZIP_DEFLATED)


@contextmanager
def _open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        except InputError:
            raise
        # zipfile has no one error for a damaged archive; RuntimeError is for a password or an unknown feature.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError, OverflowError) as error:
            raise InputError(f"{path}: cannot be read as a zip ({error}); make it again") from None


def _zip_names(path: Path) -> list[str]:
    check_size(path, MAX_UNPACKED_BYTES)
    with _open_zip(path) as archive:
        members = archive.infolist()
    if (total := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: unpacks to {total:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}")
    for member in members:
        if member.file_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path}: {member.filename} is {member.file_size:,} bytes; the limit is {MAX_FILE_BYTES:,}"
            )
        # zipfile cannot bound what the other methods unpack to.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path}: {member.filename} is not compressed with Deflate; make a plain zip")
    return [member.filename for member in members]


class Submission(Mapping[str, Poses]):
    """Predictions by view stem, from a folder, a zip or one view's file. Each is read when it is asked for.

    A zip is never unpacked to disk. Folders inside it and hidden files make no difference here; the leaderboard is
    stricter, and `scoring.validation` says how.

    Attributes:
        names: Everything in the folder or the zip.
        members: The name of each view's file, by stem.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.zipped = not path.is_dir() and path.suffix.lower() != ".json"
        if self.zipped:
            self.names = _zip_names(path)
        elif path.is_dir():
            self.names = sorted(child.name for child in path.iterdir())
        else:
            check_size(path)
            self.names = [path.name]
        self.members: dict[str, str] = {}
        for name in self.names:
            member = PurePosixPath(name.replace("\\", "/"))
            if member.suffix.lower() != ".json" or member.name.startswith("."):
                continue
            if member.stem in self.members:
                raise InputError(f"{path}: holds both {self.members[member.stem]} and {name}; keep one")
            self.members[member.stem] = name
        if not self.members:
            raise InputError(f"{path}: holds no predictions; expected one <sequence>.json for each sequence")

    def __str__(self) -> str:
        return str(self.path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.members)

    def __len__(self) -> int:
        return len(self.members)

    def __contains__(self, stem: object) -> bool:
        return stem in self.members

    def __getitem__(self, stem: str) -> Poses:
        return predicted_poses(decode_predictions(self.read(stem), self.source(stem)), self.source(stem))

    def source(self, stem: str) -> str:
        """What to call a view's file in messages."""
        return f"{self.path}/{self.members[stem]}" if self.zipped or self.path.is_dir() else str(self.path)

    def read(self, stem: str) -> bytes:
        if not self.zipped:
            return read_bytes(Path(self.source(stem)))
        with _open_zip(self.path) as archive:
            member = archive.getinfo(self.members[stem])
            with archive.open(member) as stream:
                return stream.read(member.file_size + 1)  # a bare read() would unpack past a size that is untrue
