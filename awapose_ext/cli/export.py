"""`awapose export`."""

import argparse
from pathlib import Path

from awapose_ext.cli.options import add_overwrite
from awapose_ext.errors import InputError
from awapose_ext.formats.model_index import resolve
from awapose_ext.formats.outputs import model_input, named, one_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CKPT", help="a top-down pose checkpoint, URL or name in the zoo")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--pose-config", type=Path, metavar="FILE", help="for a checkpoint that holds no config")
    parser.add_argument(
        "--int8",
        type=Path,
        nargs="+",
        default=[],
        metavar="PATH",
        help="compute in 8 bits, calibrated on a prepared label file, or on photos like those that it will see",
    )
    parser.add_argument("--detector", metavar="CKPT", help="finds the subjects in the --int8 photos")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> None:
    args.checkpoint = resolve(args.checkpoint)
    if args.out.suffix.lower() != ".onnx":
        raise InputError(f"{args.out}: --out must end in .onnx, which is how `predict` knows the file")
    if args.detector and not args.int8:
        raise InputError("--detector serves only --int8; the detector itself is not exported")
    inputs = [model_input(args.checkpoint, args.out), named("export", "int8" if args.int8 else "float")]
    output = one_output(args.out, inputs, overwrite=args.overwrite, reads=[Path(args.checkpoint), *args.int8])
    from awapose_ext.jobs.export import export

    with output.writing():
        spec = export(args.checkpoint, args.out, config=args.pose_config, int8=args.int8, detector=args.detector)
    width, height = spec.input_size
    print(f"{args.out}: {len(spec.skeleton)} keypoints, from (batch, 3, {height}, {width}) crops")
