"""Opening whatever holds a video's frames."""

from collections.abc import Sequence
from pathlib import Path

from awapose_ext.errors import InputError
from awapose_ext.formats.frame_stack import open_frames, open_stack
from awapose_ext.formats.images import IMAGE_SUFFIXES
from awapose_ext.formats.recording import Recording


def open_recording(path: Path, photos: Sequence[Path] = (), rate: float | None = None) -> Recording:
    """A video, a stack of pages, or the folder of these `photos`. `rate` is for the last two."""
    if photos or path.suffix.lower() in IMAGE_SUFFIXES:
        return open_frames(path, photos, rate) if photos else open_stack(path, rate)
    try:
        from awapose_ext.formats.video import open_video
    except ImportError as error:
        raise InputError(f"{path}: reading a video needs PyAV ({error}); pip install 'av>=18,<19'") from None
    return open_video(path)
