"""The kinds of video that are read. Apart from `video`, so that a job without any does not need PyAV."""

# FFmpeg picks a demuxer by content, and some (playlists, concat scripts) open other files and URLs. Only these run.
DEMUXERS = {
    "mov": (".mp4", ".m4v", ".mov", ".3gp"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi",),
    "mpeg": (".mpg", ".mpeg"),
    "mpegts": (".ts", ".mts", ".m2ts"),
    "asf": (".wmv",),
    "flv": (".flv",),
    "ogg": (".ogv",),
    "gif": (".gif",),
}
VIDEO_SUFFIXES = frozenset(suffix for suffixes in DEMUXERS.values() for suffix in suffixes)
