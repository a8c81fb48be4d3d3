"""From a written description of a skeleton, as layers or as nodes, to its graph."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .activations import ActivationLike

SPEC_VERSION = 1
INPUT_LAYER = "input"
_DEFAULT_ACTIVATION = "relu"
_LAYER_KEYS = {
    "dense": ("type", "activation", "name", "from"),
    "conv": ("type", "activation", "name", "from", "width", "stride"),
}
_MOST_INPUTS = 100_000


class Graph(NamedTuple):
    inputs: list[str]
    activations: dict[str, ActivationLike]
    edges: list[tuple[str, str]]


def positive_integer(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{what} must be a whole number of at least 1, got {value!r}.")
    return int(value)


def graph_of_spec(spec: Mapping[str, Any]) -> Graph:
    _check_keys(spec, ("version", "name", "inputs", "layers", "nodes"), "A skeleton")
    if (version := positive_integer(spec.get("version", SPEC_VERSION), "`version`")) > SPEC_VERSION:
        raise ValueError(f"The skeleton has version {version}, and this release reads {SPEC_VERSION}. Upgrade nik.")
    if ("layers" in spec) == ("nodes" in spec):
        raise ValueError("A skeleton needs either `layers` or `nodes`, and not both.")
    if "layers" in spec:
        return graph_of_layers(spec.get("inputs", 1), spec["layers"])
    return _graph_of_nodes(spec.get("inputs"), spec["nodes"])


def graph_of_layers(inputs: int | Sequence[int], layers: Sequence[Mapping[str, Any]]) -> Graph:
    if not isinstance(layers, list | tuple) or not layers:
        raise ValueError(f"`layers` must be a list of at least one layer, got {layers!r}.")
    shape = _sizes(inputs, "`inputs`")
    if np.prod(shape, dtype=float) > _MOST_INPUTS:
        raise ValueError(f"`inputs` asks for more than {_MOST_INPUTS:,} nodes. Let each node take several columns.")
    grids = {INPUT_LAYER: _grid(INPUT_LAYER, shape)}
    graph = Graph(list(grids[INPUT_LAYER].flat), {}, [])
    for number, layer in enumerate(layers, 1):
        try:
            _add_layer(graph, grids, layer, number)
        except ValueError as error:
            raise ValueError(f"Layer {number}: {error}") from None
    return graph


def _graph_of_nodes(inputs: Any, nodes: Any) -> Graph:
    if not isinstance(nodes, Mapping):
        raise ValueError(f"`nodes` must map each name to its `activation` and `from`, got {nodes!r}.")
    graph = Graph(_names(inputs, "With `nodes`, `inputs`"), {}, [])
    for name, node in nodes.items():
        _check_keys(node, ("activation", "from"), f"Node {name!r}")
        graph.activations[str(name)] = node.get("activation", _DEFAULT_ACTIVATION)
        graph.edges.extend((source, str(name)) for source in _names(node.get("from"), f"Node {name!r}: `from`"))
    return graph


def _add_layer(graph: Graph, grids: dict[str, np.ndarray], layer: Any, number: int) -> None:
    kind = layer.get("type") if isinstance(layer, Mapping) else None
    if not isinstance(kind, str) or kind not in _LAYER_KEYS:
        raise ValueError(f"expected a mapping with `type: dense` or `type: conv`, got {layer!r}.")
    _check_keys(layer, _LAYER_KEYS[kind], f"a {kind} layer")
    name = str(layer.get("name", f"{kind}{number}"))
    if name in grids:
        raise ValueError(f"the name {name!r} is taken. Choose another.")
    source_names = _names(layer.get("from", list(grids)[-1]), "`from`")
    if unknown := [source for source in source_names if source not in grids]:
        raise ValueError(f"`from` names {unknown[0]!r}, but the earlier layers are {', '.join(grids)}.")
    sources = [grids[source] for source in source_names]

    if kind == "dense":
        grids[name] = _grid(name, (1,))
        graph.edges.extend((source, name) for grid in sources for source in grid.flat)
    else:
        windows = _windows(sources, layer)
        grids[name] = _grid(name, windows.shape[:-1])
        for place in np.ndindex(grids[name].shape):
            graph.edges.extend((source, str(grids[name][place])) for source in windows[place])
    graph.activations.update(dict.fromkeys(grids[name].flat, layer.get("activation", _DEFAULT_ACTIVATION)))


def _windows(sources: list[np.ndarray], layer: Mapping[str, Any]) -> np.ndarray:
    """For each place in a convolution's grid, along the last axis, the nodes that it reads."""
    shape = sources[0].shape
    if any(source.shape != shape for source in sources):
        shapes = " and ".join("×".join(map(str, source.shape)) for source in sources)
        raise ValueError(f"a convolution reads layers of one shape, but these are {shapes}.")
    widths = _sizes(layer.get("width"), "`width`", len(shape))
    strides = _sizes(layer.get("stride", 1), "`stride`", len(shape))
    for size, width, stride in zip(shape, widths, strides, strict=True):
        if width > size:
            raise ValueError(f"width {width} does not fit {size} nodes. Use a width of at most {size}.")
        if (size - width) % stride or stride > width:
            fitting = ", ".join(str(step) for step in range(1, width + 1) if (size - width) % step == 0)
            raise ValueError(
                f"width {width} and stride {stride} do not fit {size} nodes: some would not be read. "
                f"Strides that fit this width: {fitting}."
            )
    steps = tuple(slice(None, None, stride) for stride in strides)
    views = [np.lib.stride_tricks.sliding_window_view(source, widths)[steps] for source in sources]
    return np.concatenate([view.reshape(*view.shape[: len(shape)], -1) for view in views], axis=-1)


def _grid(name: str, shape: tuple[int, ...]) -> np.ndarray:
    grid = np.full(shape, name, dtype=object)
    if grid.size > 1:
        for place in np.ndindex(shape):
            grid[place] = f"{name}[{','.join(map(str, place))}]"
    return grid


def _sizes(value: Any, what: str, dimensions: int | None = None) -> tuple[int, ...]:
    values = list(value) if isinstance(value, list | tuple) else [value] * (dimensions or 1)
    allowed = (dimensions,) if dimensions else (1, 2)
    if len(values) not in allowed:
        raise ValueError(f"{what} must have {' or '.join(map(str, allowed))} dimension(s), got {value!r}.")
    return tuple(positive_integer(size, what) for size in values)


def _names(value: Any, what: str) -> list[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not names:
        raise ValueError(f"{what} must be a name or a list of names, got {value!r}.")
    return [str(name) for name in names]


def _check_keys(mapping: Any, allowed: Sequence[str], what: str) -> None:
    if not isinstance(mapping, Mapping):
        raise ValueError(f"{what} must be a mapping with the keys {', '.join(allowed)}, got {mapping!r}.")
    if unknown := [key for key in mapping if key not in allowed]:
        raise ValueError(f"{what} has no key {unknown[0]!r}. Its keys are {', '.join(allowed)}.")
