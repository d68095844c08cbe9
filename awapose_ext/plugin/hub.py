"""Weights from the Hugging Face hub, or from a folder that holds a copy of a model's files."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from mmengine.runner import CheckpointLoader
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from awapose_ext.errors import InputError, MissingFileError

log = logging.getLogger(__name__)

SCHEME = "hub://"
WEIGHTS = "model.safetensors"


def hub_file(source: str, name: str, advice: str) -> Path:
    """`source` is hub://OWNER/MODEL or a folder. A file that has been downloaded needs no network again."""
    if not source.startswith(SCHEME):
        if not (path := Path(source, name).expanduser()).is_file():
            raise MissingFileError(f"{source}: has no {name}; expected a folder with a model's files from the hub")
        return path
    from huggingface_hub import hf_hub_download

    model = source.removeprefix(SCHEME)
    with suppress(FileNotFoundError):
        return Path(hf_hub_download(model, name, local_files_only=True))
    log.info("Downloading %s of %s from the Hugging Face hub", name, model)
    try:
        return Path(hf_hub_download(model, name))
    except Exception as error:  # its HTTP library's errors pass through, and that differs between releases
        cause = re.split(r"\. |\n", str(error).strip())[0]
        raise InputError(
            f"{model}: the download of {name} failed ({cause}). Get it another way from "
            f"https://huggingface.co/{model}, and put it in a folder. {advice}"
        ) from None


def hub_weights(source: str, advice: str) -> dict[str, Tensor]:
    path = hub_file(source, WEIGHTS, advice)
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path}: is damaged or cut short ({error}); delete it and get it again") from None


@CheckpointLoader.register_scheme([SCHEME, r".*\.safetensors$"], force=True)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """For a stock backbone's `Pretrained` init_cfg."""
    if not filename.startswith(SCHEME):
        return load_file(filename)
    return hub_weights(filename, f"Then give `--cfg-options model.backbone.init_cfg.checkpoint=FOLDER/{WEIGHTS}`.")
