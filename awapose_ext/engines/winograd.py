"""3x3 convolutions with fewer multiplications, by Winograd's method, as a rewriting of an OpenVINO graph.

A CPU runs plain convolutions at its arithmetic peak, so only less arithmetic makes them faster. The method wants a map
cut into pieces. The biases, shortcuts and ReLUs between two convolutions are done on the pieces, so that a residual
branch is cut once and joined once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from awapose_ext.compat.no_telemetry import import_openvino
from awapose_ext.engines.winograd_forms import Form, Pieces

_PLAIN = dict(strides=[1, 1], dilations=[1, 1], pads_begin=[1, 1], pads_end=[1, 1], auto_pad="explicit")


@dataclass
class _Layer:
    """A 3x3 convolution that keeps its map's shape, its bias, any shortcut, and a ReLU. Each is a node's output."""

    source: Any
    kernel: Any
    bias: Any
    shortcut: Any
    result: Any


def _next(value: Any, kind: str) -> tuple[Any, Any]:
    """The output and any other input of the one node that takes `value`, if it is of this kind."""
    ports = list(value.get_target_inputs())
    if len(ports) != 1 or (node := ports[0].get_node()).get_type_name() != kind:
        return None, None
    return node.output(0), node.input_value(1 - ports[0].get_index()) if kind == "Add" else None


def _is_constant(value: Any, shape: list[int]) -> bool:
    return value is not None and value.get_node().get_type_name() == "Constant" and list(value.shape) == shape


def _layers(model: Any) -> Iterator[_Layer]:
    for node in model.get_ordered_ops():
        if node.get_type_name() != "Convolution" or node.get_output_partial_shape(0).is_dynamic:
            continue
        (source, kernel), (count, channels, *_) = node.input_values(), node.get_output_shape(0)
        biased, bias = _next(node.output(0), "Add")
        shaped = _is_constant(kernel, [channels, channels, 3, 3]) and _is_constant(bias, [1, channels, 1, 1])
        if count != 1 or not shaped or node.get_attributes() != _PLAIN:
            continue
        summed, shortcut = _next(biased, "Add")
        result, _ = _next(biased if summed is None else summed, "Relu")
        if result is not None and (shortcut is None or shortcut.partial_shape == source.partial_shape):
            yield _Layer(source, kernel, bias, shortcut, result)


def rewrite(model: Any, form_for: Callable[[int, int, int], Form | None]) -> None:
    """`form_for` gives the form for a map of so many channels, rows and columns, or None to leave it plain."""
    ops, form_for = import_openvino().opset13, cache(form_for)
    known: dict[Any, Pieces] = {}

    def pieces_of(value: Any, form: Form) -> Pieces:
        if value not in known:
            known[value] = form.cut(value)
        return known[value]

    joined = []
    for layer in list(_layers(model)):
        if form := form_for(*list(layer.source.shape)[1:]):
            kernel, bias = (value.get_node().get_data(copy=True) for value in (layer.kernel, layer.bias))
            shortcut = None if layer.shortcut is None else pieces_of(layer.shortcut, form)
            sums = form.convolve(pieces_of(layer.source, form), kernel, bias, shortcut)
            known[layer.result] = [ops.relu(piece) for piece in sums]
            joined.append((layer.result, form))
    for result, form in joined:  # a join that only rewritten layers would read is never run
        result.replace(form.join(known[result]).output(0))
