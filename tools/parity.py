"""How far the fast paths' keypoints lie from stock `inference_topdown`'s, for a trained model on labelled photos.

Exits 1 if a path is outside its bounds.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from mmpose.apis import inference_topdown, init_model
from stock import stock_config

from awapose_ext import Predictor
from awapose_ext.cli.tables import format_table
from awapose_ext.geometry.boxes import sizes
from awapose_ext.jobs.export import export
from awapose_ext.plugin.checkpoints import read_checkpoint
from awapose_ext.preparation.prepared_set import PreparedSet
from awapose_ext.scoring import pckb

CONFIDENT = 0.3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", metavar="CKPT", help="one that you trust: its config is run")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="a prepared label file")
    parser.add_argument("--calibration", type=Path, metavar="LABELS", help="other labels, to try int8 as well")
    args = parser.parse_args()
    prepared, device = PreparedSet.open(args.labels), "cuda" if torch.cuda.is_available() else "cpu"
    truth = prepared.subjects()
    images = [prepared.read_photo(i) for i in truth.image_ids.tolist()]
    frames = [(None, image, box[None]) for image, box in zip(images, truth.boxes, strict=True)]

    with tempfile.TemporaryDirectory() as work:
        Path(work, "config.py").write_text(read_checkpoint(args.checkpoint)["meta"]["cfg"])
        model = init_model(stock_config(Path(work, "config.py")), args.checkpoint, device=device)
        paths = {"reference": Predictor(args.checkpoint, backend="reference")}
        for name, size in (("default, at first", 0), ("default, steady", 10**6)):
            paths[name] = Predictor(args.checkpoint)
            paths[name].settle(size)
        if args.calibration:
            export(args.checkpoint, Path(work, "int8.onnx"), int8=[args.calibration])
            paths["int8"] = Predictor(Path(work, "int8.onnx"))
    found = [inference_topdown(model, rgb[..., ::-1].copy(), box.astype(np.float32))[0] for _, rgb, box in frames]
    stock = np.concatenate([each.pred_instances.keypoints for each in found])
    confident = np.concatenate([each.pred_instances.keypoint_scores for each in found]) > CONFIDENT
    expected = pckb.overall(pckb.point_errors(truth, stock))

    rows = []
    for name, predictor in paths.items():
        ours = np.concatenate([poses.keypoints for _, _, poses in predictor.stream(frames)])
        pixels = np.linalg.norm(ours - stock, axis=-1)
        shares = (pixels / np.hypot(*sizes(truth.boxes).T)[:, None])[confident]
        near, fair = float((shares <= 0.005).mean()), float((shares <= 0.03).mean())
        moved = max(abs(value - expected[key]) for key, value in pckb.overall(pckb.point_errors(truth, ours)).items())
        good = moved <= 0.01 if name == "int8" else near >= 0.95 and fair >= 0.99 and moved <= 0.003
        good &= name != "reference" or device == "cuda" or pixels.max() <= 0.01
        rows.append((name, float(pixels.max()), near, fair, moved, "yes" if good else "NO"))
    print(f"{len(truth)} animals, {confident.sum():,} confident keypoints, on {device}")
    header = ["Path", "furthest, px", "within 0.5%", "within 3%", "largest PCKB change", "in bounds"]
    print(format_table(header, rows, digits=4))
    return int(any(row[-1] != "yes" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
