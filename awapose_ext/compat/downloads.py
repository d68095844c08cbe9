"""mmengine 0.10.7 caches a download by its file name alone, so it takes one `best.pth` for another.

A download that fails also does not say what to do.
"""

import hashlib
import logging
import re
import sys
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlparse

import torch
from filelock import FileLock

from awapose_ext.errors import InputError
from awapose_ext.urls import is_url

log = logging.getLogger(__name__)


def file_name(source: str | Path) -> str:
    return Path(urlparse(str(source)).path if is_url(source) else source).name


def content_hash(path: Path) -> str:
    """The eight characters that OpenMMLab and torchvision put into a published file's name."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:8]


def hashes_in(name: str) -> list[str]:
    return re.findall(r"[-_]([0-9a-f]{8})", name)


def own_copy(url: str) -> Path:
    """Where we keep a download: in torch's cache, in a folder for that URL."""
    folder = Path(torch.hub.get_dir(), "checkpoints", hashlib.sha256(url.encode()).hexdigest()[:16])
    return folder / (file_name(url) or "checkpoint.pth")


def fetch(source: str | Path) -> Path:
    """The local file for a path or a URL, which is downloaded once.

    A file that torch itself has cached under the same name serves if it has the hash in that name, or else offline.
    """
    if not is_url(source):
        return Path(source).expanduser()
    url = str(source)
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url}: only http and https URLs are read here; download the file and give its path")
    if (path := own_copy(url)).exists():
        return path
    torchs = path.parent.with_name(path.name)
    if torchs.is_file() and content_hash(torchs) in hashes_in(path.name):
        return torchs
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / ".lock"):
            if not path.exists():
                log.info("Downloading %s", url)
                torch.hub.download_url_to_file(url, str(path), progress=sys.stderr.isatty())
    except (OSError, HTTPException) as error:
        if torchs.is_file():
            log.warning("%s: the download failed (%s), so %s from torch's cache is used", url, error, torchs)
            return torchs
        raise InputError(
            f"{url}: the download failed ({error}). Get the file another way and give its path in place of the "
            "URL. In training that is `--cfg-options init.checkpoint=FILE` for a pose model, or "
            "`model.backbone.init_cfg.checkpoint=FILE` for ImageNet weights."
        ) from None
    return path
