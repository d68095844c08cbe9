import cv2
import numpy as np
import pytest
import tifffile
from label_samples import coco, save

from awapose_ext.errors import InputError
from awapose_ext.formats.frame_stack import is_stack, open_frames, open_stack
from awapose_ext.formats.images import read_image, write_image
from awapose_ext.formats.recording import CutShortError
from awapose_ext.preparation.custom import prepare_custom
from awapose_ext.preparation.prepared_set import PreparedSet

RAMP = np.tile(np.linspace(0, 1, 100), (80, 1))


def deep(bits, light=1.0, colour=False):
    values = (RAMP * light * (2**bits - 1)).round().astype(np.uint16)
    return np.dstack([values, values // 2, 0 * values]) if colour else values


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_cameras_bits_are_scaled_to_8(tmp_path, suffix, colour, bits):
    cv2.imwrite(
        path := str(tmp_path / f"a.{suffix}"), deep(bits, 0.9, colour)[..., ::-1] if colour else deep(bits, 0.9)
    )
    expected = RAMP[..., None] * 0.9 * 255 * ([1, 0.5, 0] if colour else [1, 1, 1])
    assert np.abs(read_image(tmp_path / path) - expected).max() < 1


@pytest.mark.parametrize("colour", [False, True])
def test_a_dark_frame_stays_dark_in_a_stack_and_in_training(tmp_path, colour):
    frames = [deep(12, light, colour) for light in (0.2, 1, 0.6)]
    if colour:
        cv2.imwritemulti(str(tmp_path / "a.tif"), frames)
    else:
        tifffile.imwrite(tmp_path / "a.tif", np.array(frames), imagej=True, metadata=dict(finterval=0.02, axes="TYX"))
    stack = open_stack(tmp_path / "a.tif")
    assert ([rgb.max() for rgb in stack.frames()], stack.rate) == ([51, 255, 153], 30 if colour else 50)
    (tmp_path / "labeled-data/v").mkdir(parents=True)
    for n, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"labeled-data/v/{n}.png"), frame)
    prepare_custom([save(tmp_path / "a.json", coco([f"labeled-data/v/{n}.png" for n in range(3)]))], tmp_path / "out")
    assert [PreparedSet.open(tmp_path / "out/all.json").read_photo(i).max() for i in (1, 2, 3)] == [51, 255, 153]


def test_a_preview_page_makes_no_stack(tmp_path):
    for name, second in (("photo.tif", deep(8)[::4, ::4]), ("stack.tif", deep(8))):
        cv2.imwritemulti(str(tmp_path / name), [deep(8), second])
    assert [is_stack(tmp_path / name) for name in ("photo.tif", "stack.tif")] == [False, True]


def test_a_stack_that_is_cut_short(tmp_path):
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), [deep(16)] * 10)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 55 // 100])
    frames = []
    with pytest.raises(CutShortError, match="after page 5"):
        for rgb in open_stack(path).frames():
            frames.append(rgb)
    assert len(frames) == 5


def test_channels_are_not_taken_for_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 2, 8, 8), np.uint8), imagej=True, metadata=dict(axes="TCYX"))
    with pytest.raises(InputError, match="channels"):
        open_stack(tmp_path / "a.tif")


def test_a_folder_keeps_the_places_of_missing_and_damaged_frames(tmp_path):
    photos = [tmp_path / f"cam2_{number}.png" for number in (8, 9, 10, 13)]
    for path in photos:
        write_image(path, np.zeros((8, 8, 3), np.uint8))
    photos[1].write_text("no picture")
    frames = [(frame.time, frame.rgb is None) for frame in open_frames(tmp_path, photos, 10).read()]
    assert frames == [(0, False), (0.1, True), (0.2, False), (0.5, False)]
