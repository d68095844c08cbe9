"""Telling a URL from a path, wherever a user may give either."""

import re

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")


def is_url(source: object) -> bool:
    """Also true of MMEngine's own schemes, such as `torchvision://` and `s3://`."""
    return _SCHEME.match(str(source)) is not None
