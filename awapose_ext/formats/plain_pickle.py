"""Unpickling that can make dicts, lists, tuples, strings and numbers, and can call nothing."""

import io
import pickle
import pickletools
from typing import Any, NoReturn

_MOST_BYTES = 1 << 20
_MOST_TUPLES = 20_000


class NoGlobals(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def load_small(data: bytes) -> Any:
    """Raises `ValueError` for anything but plain data. A huge memo index or deep tuples would crash the unpickler."""
    try:
        steps = [(step.name, value) for step, value, _ in pickletools.genops(data[:_MOST_BYTES])]
        tuples = sum("TUPLE" in name for name, _ in steps)
        if tuples > _MOST_TUPLES or any("PUT" in name and (value or 0) > len(data) for name, value in steps):
            raise ValueError("it is too large")
        return NoGlobals(io.BytesIO(data), encoding="utf-8").load()
    except Exception as error:  # pickle documents no limit to what damaged data raises
        raise ValueError(f"it holds Python objects, which are never loaded, or is damaged: {error}") from None
