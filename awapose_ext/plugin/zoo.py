"""Recognising a checkpoint that OpenMMLab published. Most hold no config, or one from before a class was renamed."""

from pathlib import Path
from typing import Any

from mmengine.config import Config

from awapose_ext.compat.downloads import content_hash, file_name, hashes_in, own_copy
from awapose_ext.compat.zoo_configs import update_backbone
from awapose_ext.formats.model_index import ZooModel, package_data, zoo_models
from awapose_ext.urls import is_url


def recognise(package: str, source: object) -> ZooModel | None:
    """By the file's name, or if it was renamed by the hash in the name that it had."""
    models, name = [model for model in zoo_models(package) if model.config], file_name(str(source))
    found = [model for model in models if model.file_name == name]
    if not found and (path := own_copy(str(source)) if is_url(source) else Path(str(source)).expanduser()).is_file():
        digest = content_hash(path)
        found = [model for model in models if digest in hashes_in(model.file_name)]
    # The index gives one file for two input sizes. The file's name says which is right.
    return max(found, key=lambda model: model.name in model.file_name, default=None)


def zoo_config(model: ZooModel) -> dict[str, Any]:
    config: dict[str, Any] = Config.fromfile(str(model.config), import_custom_modules=False).to_dict()
    update_backbone(config["model"].get("backbone", {}))
    return config


def dataset_meta(config: dict[str, Any]) -> dict[str, Any]:
    """The parsed meta-info of a zoo config's training set. MMPose would look for its file in the working folder."""
    from mmpose.datasets.datasets.utils import parse_pose_metainfo
    from mmpose.registry import DATASETS

    dataset = config["train_dataloader"]["dataset"]
    info = dataset.get("metainfo") or DATASETS.get(dataset["type"]).METAINFO
    if dataset["type"] == "DeepFashionDataset":  # it picks its file as it is built
        info = dict(from_file=f"configs/_base_/datasets/deepfashion_{dataset['subset']}.py")
    return parse_pose_metainfo(dict(from_file=str(package_data("mmpose") / info["from_file"])))
