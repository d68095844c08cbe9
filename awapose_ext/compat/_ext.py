"""Installed by awapose_ext as `mmcv/_ext.py`. Python prefers a compiled `_ext` beside it, so full mmcv keeps its ops.

It has to be a real file there, because `mim test mmdet` needs it before it reads a config.
"""

from awapose_ext.compat.mmcv_ops import find_op as __getattr__

__all__ = ["__getattr__"]
