from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from awapose_ext.errors import InputError
from awapose_ext.formats.recording import CutShortError
from awapose_ext.formats.video import open_video, writing_video

Y, X = np.mgrid[:48, :64]
PICTURE = np.stack([X * 4, Y * 5, 250 - X * 2 - Y * 2], axis=-1).astype(np.uint8)
CODECS = {
    "mp4": "libx264",
    "mov": "mjpeg",
    "mkv": "libx264",
    "webm": "libvpx",
    "avi": "mpeg4",
    "mpg": "mpeg2video",
    "ts": "libx264",
    "wmv": "wmv2",
    "flv": "flv",
    "gif": "gif",
}


def record(path, count=25, noise=0, turn=None, sound=0, start=0, skip=0, codec=None):
    codec = codec or CODECS[path.suffix[1:]]
    with av.open(str(path), "w", options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream(
            codec, 25, {"g": "12", "sc_threshold": "0", "b_strategy": "0", "x265-params": "log-level=none"}
        )
        stream.width, stream.height = 64, 48
        if codec in ("mpeg4", "flv"):  # or the first frame is most of the file
            stream.bit_rate = 2_000_000
        stream.pix_fmt = {"mjpeg": "yuvj420p", "gif": "rgb8"}.get(codec, "yuv420p")
        if turn:
            stream.set_display_rotation(*turn)
        if sound:
            audio = container.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode())
        for i in range(count):
            speckle = np.random.default_rng(i).integers(0, noise + 1, PICTURE.shape, np.uint8)
            frame = av.VideoFrame.from_ndarray(PICTURE ^ speckle, "rgb24")
            frame.pts = start + i + skip * (i >= 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def error(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", CODECS)
def test_containers(tmp_path, suffix):
    video = open_video(record(tmp_path / f"clip.{suffix}"))
    frames = list(video.frames())
    assert (len(frames), video.width, video.height, video.rate) == (25, 64, 48, 25)
    assert error(frames[-1], PICTURE) < (25 if suffix == "gif" else 6)


@pytest.mark.parametrize(
    ("turn", "expected"),
    [
        ((90,), np.rot90(PICTURE)),
        ((180,), np.rot90(PICTURE, 2)),
        ((-90,), np.rot90(PICTURE, -1)),
        ((0, True), PICTURE[:, ::-1]),
        ((90, True), np.rot90(PICTURE)[:, ::-1]),
    ],
)
def test_rotation_flag(tmp_path, turn, expected):
    video = open_video(record(tmp_path / "phone.mp4", 3, turn=turn))
    assert (video.height, video.width) == expected.shape[:2]
    assert max(error(frame, expected) for frame in video.frames()) < 6


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("options", [{"sound": 3}, {"start": 100}])
def test_longer_sound_or_a_late_start_is_not_truncation(tmp_path, suffix, options):
    assert len(list(open_video(record(tmp_path / f"clip.{suffix}", **options)).frames())) == 25


def test_a_clip_trimmed_by_an_edit_list_shows_only_what_was_kept(tmp_path):
    assert len(list(open_video(record(tmp_path / "trimmed.mp4", start=-10)).frames())) == 15


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm", "avi", "flv"])
@pytest.mark.parametrize("kept", [0.5, 0.7])
def test_a_truncated_file_gives_what_it_holds_and_then_an_error(tmp_path, suffix, kept):
    data = (path := record(tmp_path / f"cut.{suffix}", 50, noise=63)).read_bytes()
    whole, frames = list(open_video(path).frames()), []
    path.write_bytes(data[: int(len(data) * kept)])
    if suffix == "mov":  # its index is at the end
        with pytest.raises(InputError, match=r"cut\.mov.*has no index"):
            open_video(path)
        return
    with pytest.raises(CutShortError, match=rf"cut\.{suffix}"):
        for frame in open_video(path).read():
            frames.append(frame)
    sound = [frame for frame in frames if frame.rgb is not None]
    assert len(sound) > 50 * kept - 15
    assert all(np.array_equal(frame.rgb, whole[frame.number]) for frame in sound)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp4", "libx264"), ("mkv", "libx264"), ("mp4", "libx265"), ("avi", "mpeg4")]
)
def test_a_damaged_packet_costs_only_the_frames_that_depend_on_it(tmp_path, suffix, codec):
    data = (path := record(tmp_path / f"a.{suffix}", 36, noise=15, codec=codec)).read_bytes()
    whole, costs = list(open_video(path).read()), []
    with av.open(str(path)) as container:
        packets = [
            (data.index(bytes(packet), packet.pos), packet.size) for packet in container.demux(video=0) if packet.size
        ]
    for start, size in packets[1:24]:
        path.write_bytes(data[:start] + b"\xff" * size + data[start + size :])
        frames = list(open_video(path).read())
        assert [frame[:2] for frame in frames] == [frame[:2] for frame in whole]
        assert all(a.rgb is None or np.array_equal(a.rgb, b.rgb) for a, b in zip(frames, whole, strict=True))
        costs.append(sum(frame.rgb is None for frame in frames))
    assert min(costs) == 1
    assert max(costs) <= (25 if codec == "libx265" else 12)  # in x265, a group of frames leans on the one before


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_dropped_frames_show_in_the_times(tmp_path, suffix):
    video = open_video(record(tmp_path / f"a.{suffix}", 20, skip=15))
    assert video.rate == 25
    assert [frame[:2] for frame in video.read({0, 9, 10})] == [(0, 0), (9, 0.36), (10, 1.0)]


def test_twelve_bits_in_a_video_of_sixteen(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, {"g": "1"})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "gray16le"
        for level in (257, 4095, 1028):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64), level, np.uint16), "gray16le")))
        container.mux(stream.encode())
    assert [frame.mean() for frame in open_video(tmp_path / "a.mkv").frames()] == [16, 255, 64]


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlists_do_not_open_other_files(tmp_path, text):
    record(tmp_path / "other.ts")
    (tmp_path / "list.m3u8").write_text(text)
    with av.open(str(tmp_path / "list.m3u8")) as unguarded:
        assert next(unguarded.decode(video=0))
    with pytest.raises(InputError, match="cannot be opened as a video"):
        open_video(tmp_path / "list.m3u8")


def test_a_name_is_never_a_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "a.mp4", 2)
    path = record(tmp_path / "b.mp4", 3).rename("file:a.mp4")
    assert len(list(open_video(path).frames())) == 3


def test_real_video(shared_data):
    assert sum(1 for _ in open_video(shared_data / "video/bear.mp4").frames()) == 82


@settings(max_examples=15)
@given(
    st.integers(1, 64),
    st.integers(1, 48),
    st.integers(2, 6),
    st.sampled_from([Fraction(30000, 1001), Fraction(15), Fraction(1, 2), Fraction(240)]),
    st.sampled_from([1, Fraction(4, 3)]),
)
def test_round_trip(tmp_path, width, height, count, rate, aspect):
    path, picture = tmp_path / "熊 1.mp4", PICTURE[:height, :width]
    with writing_video(path, width, height, rate, aspect) as add:
        for _ in range(count):
            add(picture)
    video = open_video(path)
    frames = list(video.frames())
    assert (len(frames), video.rate, video.pixel_aspect) == (count, rate, aspect)
    assert (video.width, video.height) == (width + width % 2, height + height % 2)
    assert error(frames[-1][:height, :width], picture) < 6
    with av.open(str(path)) as container:
        assert (container.streams.video[0].name, container.streams.video[0].pix_fmt) == ("h264", "yuv420p")


def test_an_interrupted_writer_keeps_the_earlier_file(tmp_path):
    (path := tmp_path / "out.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), writing_video(path, 64, 48, 25) as add:
        add(PICTURE)
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    return {suffix: record(folder / f"a.{suffix}", 4).read_bytes() for suffix in CODECS}


@given(st.sampled_from(list(CODECS)), st.lists(st.tuples(st.integers(0, 6000), st.integers(0, 255)), max_size=12))
def test_damaged_files_give_frames_or_a_message(tmp_path, samples, suffix, changes):
    data = bytearray(samples[suffix])
    for place, value in changes:
        data[place % len(data)] = value
    (path := tmp_path / "damaged.mp4").write_bytes(data)
    try:
        video = open_video(path)
        assert {frame.shape for frame in video.frames()} == {(video.height, video.width, 3)}
    except InputError as refusal:
        assert "damaged.mp4" in str(refusal)
