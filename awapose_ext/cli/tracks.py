"""`awapose tracks`, and its options that `predict` shares."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from awapose_ext.cli.options import add_overwrite, count, rate
from awapose_ext.cli.tables import format_table
from awapose_ext.errors import InputError
from awapose_ext.formats.files import printable
from awapose_ext.jobs.tracks import TrackSettings, track_files
from awapose_ext.jobs.video_files import DEFAULT_FORMATS, FORMATS, Written


def add_track_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tracks").add_argument
    add(
        "--individuals",
        type=count,
        metavar="N",
        help="give at most N identities for the whole video, and drop false poses",
    )
    add("--smooth", action="store_true", help="remove jitter, jumps and swapped sides, and fill short gaps")
    add(
        "--format",
        nargs="+",
        choices=FORMATS,
        action="extend",
        help=f"a video's files (default: {' '.join(DEFAULT_FORMATS)})",
    )
    add(
        "--max-individuals",
        type=count,
        metavar="N",
        help="put only a video's N longest tracks in its CSV and HDF5 (default: as many as a spreadsheet opens)",
    )


def track_settings(args: argparse.Namespace) -> TrackSettings:
    return TrackSettings(args.individuals, args.smooth, args.max_individuals)


def print_written(written: Sequence[Written], failures: Sequence[str]) -> int:
    if written:
        rows = [(printable(file.path), file.frames, file.poses, file.tracks) for file in written]
        print(format_table(["File", "Frames", "Poses", "Tracks"], rows))
    if failures:
        raise InputError(
            "\n  ".join([f"not all of the input could be read{'; the rest is finished' * bool(written)}:", *failures])
        )
    return 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, nargs="+", metavar="RESULT.json", help="a video's JSON from `predict`")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="another folder, for the new results")
    parser.add_argument(
        "--fps", type=rate, help="the frame rate, in place of the file's times (default without any: 30)"
    )
    parser.add_argument(
        "--panorama", action="store_true", help="the left and right edges meet (default: as in the file)"
    )
    add_overwrite(parser)
    add_track_arguments(parser)


def run(args: argparse.Namespace) -> int:
    options = dict(
        formats=args.format or DEFAULT_FORMATS, fps=args.fps, panorama=args.panorama, overwrite=args.overwrite
    )
    return print_written(*track_files(args.results, args.out, track_settings(args), **options))
