"""The config inside a checkpoint. It is Python source, and is read here without being run."""

import ast
from typing import Any

from awapose_ext.errors import InputError
from awapose_ext.limits import MAX_CONFIG_BYTES, MAX_NESTING


class _NotPlain(Exception):
    pass


def _value(node: ast.expr | None, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Name("inf" | "nan" as word):
            return float(word)
        case ast.List(items):
            return [_value(item, depth + 1) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item, depth + 1) for item in items)
        case ast.Dict(keys, values) if all(isinstance(key, ast.Constant | ast.UnaryOp) for key in keys):
            return {_value(key): _value(value, depth + 1) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("dict"), [ast.Dict() as mapping], []):
            return _value(mapping, depth)
        case ast.Call(ast.Name("dict"), [], keywords) if all(keyword.arg for keyword in keywords):
            return {keyword.arg: _value(keyword.value, depth + 1) for keyword in keywords}
    raise _NotPlain


def parse_config(text: object, source: object) -> dict[str, Any]:
    """The `name = value` lines that MMEngine writes, with literals and `dict(...)`. Anything else is refused."""
    where = f"{source}: the config inside it"
    if not isinstance(text, str) or len(text) > MAX_CONFIG_BYTES:
        raise InputError(f"{where} is not text of at most {MAX_CONFIG_BYTES:,} characters")
    config, line = {}, 1
    try:
        for statement in ast.parse(text).body:
            line = statement.lineno
            match statement:
                case ast.Assign([ast.Name(name)], value):
                    config[name] = _value(value)
                case _:
                    raise _NotPlain
    except _NotPlain:
        raise InputError(
            f"{where} has code on line {line}, where only plain values are read. If you trust the model, give its "
            "config file as well"
        ) from None
    except (SyntaxError, ValueError):
        raise InputError(f"{where} is damaged; give the model's config file as well") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{where} is nested more than {MAX_NESTING} deep") from None
    return config
