"""Turning a top-down dataloader's plain pipeline into the fast one. The samples stay the same."""

import multiprocessing
from typing import Any

from mmengine.logging import print_log
from mmpose.datasets.transforms import GenerateTarget, PackPoseInputs
from torch import nn
from torch.utils.data import DataLoader

from awapose_ext.plugin.job_memory import memory_limit
from awapose_ext.plugin.pose.datasets import PosesDataset
from awapose_ext.plugin.pose.image_cache import RecentImages, shared_by_ranks
from awapose_ext.plugin.pose.sampler import FrameWindowSampler
from awapose_ext.plugin.pose.targets import HeatmapTargets
from awapose_ext.plugin.pose.transforms import LoadCrop, RepeatedViews

_KEPT_VIEWS_BYTES = 500_000_000


def speed_up_input(loader: DataLoader[Any], preprocessor: Any, cache_bytes: int | None = None) -> None:
    """Call before the loader's first use. It decodes each image once, and leaves the heatmaps to `preprocessor`."""
    dataset: Any = loader.dataset
    if not isinstance(dataset, PosesDataset):
        print_log(f"{type(dataset).__name__} is not one of awapose_ext's, so its pipeline is left as it is", "current")
        return
    steps = dataset.pipeline.transforms
    repeated = [step for step in steps if isinstance(step, RepeatedViews)]
    for step in repeated if loader.num_workers == 0 else ():
        step.room = min(_KEPT_VIEWS_BYTES, memory_limit() // 32)
    inner = [each for step in repeated for each in step.steps.transforms]
    for crop in (step for step in (*steps, *inner) if isinstance(step, LoadCrop)):
        _decode_once(crop, loader, dataset, cache_bytes)
    encode, pack = steps[-2:]
    plain = type(encode) is GenerateTarget and not encode.use_dataset_keypoint_weights
    if plain and isinstance(pack, PackPoseInputs) and HeatmapTargets.can_draw(encode.encoder):
        steps.remove(encode)
        pack.pack_transformed = True
        preprocessor.batch_augments = nn.ModuleList(
            [HeatmapTargets(encode.encoder), *(preprocessor.batch_augments or ())]
        )


def _decode_once(crop: LoadCrop, loader: DataLoader[Any], dataset: PosesDataset, cache_bytes: int | None) -> None:
    sampler = loader.sampler
    if isinstance(sampler, FrameWindowSampler):
        sampler.group(loader.batch_size or 1, loader.num_workers)
        crop.read = RecentImages(sampler.window)
    elif multiprocessing.get_start_method() == "fork":
        sizes = {image_id: image["labelled_size"] for image_id, image in dataset.images.items()}
        crop.read = cache = shared_by_ranks(sizes, cache_bytes)
        print_log(
            f"Keeping {len(cache.places):,} of {len(sizes):,} photos decoded, in {cache.bytes / 1e9:.1f} GB of "
            "temporary space",
            "current",
        )
