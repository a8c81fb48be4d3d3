"""Computation skeletons: acyclic graphs of input nodes and nodes labelled by activations."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from types import MappingProxyType
from typing import Any

from .activations import ActivationLike, dual_activation
from .specs import graph_of_layers, graph_of_spec, positive_integer


class Skeleton:
    """An architecture without its widths (Daniely, Frostig and Singer, definition 1).

    Parameters
    ----------
    inputs : the names of the input nodes. A row is cut into this many equal parts, in order, one for each.
    activations : every other node's name, with its activation (a name or a function).
    edges : (from, to) pairs. Every node must lead to the one output node.
    """

    def __init__(
        self, inputs: Sequence[str], activations: Mapping[str, ActivationLike], edges: Iterable[tuple[str, str]]
    ) -> None:
        self._inputs = tuple(inputs)
        self._activations = dict(activations)
        self._check_nodes()
        self._sources = self._connect(edges)
        self._levels = self._find_levels()
        self._output = self._find_output()

    @classmethod
    def fully_connected(cls, depth: int = 3, activation: ActivationLike = "relu", inputs: int = 1) -> "Skeleton":
        """A chain of `depth` fully connected layers."""
        return cls.from_layers(inputs, [{"type": "dense", "activation": activation}] * positive_integer(depth, "depth"))

    @classmethod
    def convolutional(
        cls,
        inputs: int | Sequence[int],
        width: int | Sequence[int],
        stride: int | Sequence[int] = 1,
        depth: int = 2,
        activation: ActivationLike = "relu",
    ) -> "Skeleton":
        """One convolution layer over a line or a (rows, columns) grid of inputs, then `depth` − 1 dense layers."""
        if positive_integer(depth, "depth") < 2:
            raise ValueError("depth must be at least 2: the convolution, and a dense layer that gathers it.")
        convolution = {"type": "conv", "width": width, "stride": stride, "activation": activation}
        return cls.from_layers(inputs, [convolution, *[{"type": "dense", "activation": activation}] * (depth - 1)])

    @classmethod
    def from_layers(cls, inputs: int | Sequence[int], layers: Sequence[Mapping[str, Any]]) -> "Skeleton":
        """Stack layers on a line or a grid of inputs.

        A layer has a `type` (dense or conv) and may have an `activation`, a `name`, and `from`: the layers that it
        reads, by default the one before; `input` names the inputs. A conv layer has a `width` and may have a `stride`.
        """
        return cls(*graph_of_layers(inputs, layers))

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> "Skeleton":
        """From the mapping in a skeleton's YAML file: `inputs`, and either `layers` or `nodes`."""
        return cls(*graph_of_spec(spec))

    @property
    def inputs(self) -> tuple[str, ...]:
        return self._inputs

    @property
    def activations(self) -> Mapping[str, ActivationLike]:
        return MappingProxyType(self._activations)

    @property
    def edges(self) -> tuple[tuple[str, str], ...]:
        return tuple((source, node) for node, sources in self._sources.items() for source in sources)

    @property
    def output(self) -> str:
        return self._output

    @property
    def depth(self) -> int:
        """The edges on the longest path."""
        return self._levels[self._output]

    @property
    def size(self) -> int:
        """|S|: the nodes that are not inputs."""
        return len(self._activations)

    def sources(self, node: str) -> tuple[str, ...]:
        """in(v): the nodes that feed this one."""
        return self._sources[node]

    def levels(self) -> list[list[str]]:
        """The nodes by their longest distance from an input, starting with the inputs."""
        levels: list[list[str]] = [[] for _ in range(self.depth + 1)]
        for node in (*self._inputs, *self._activations):
            levels[self._levels[node]].append(node)
        return levels

    def __repr__(self) -> str:
        return f"<Skeleton: {len(self._inputs)} input nodes, {self.size} other nodes, depth {self.depth}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Skeleton) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self._inputs, frozenset(self.edges)))

    def _check_nodes(self) -> None:
        if not self._inputs or not self._activations:
            raise ValueError("A skeleton needs at least one input node and one node with an activation.")
        repeated = [name for name, count in Counter([*self._inputs, *self._activations]).items() if count > 1]
        if repeated:
            raise ValueError(f"Each node needs its own name, but {_listed(repeated)} is used twice.")
        for node, activation in self._activations.items():
            try:
                dual_activation(activation)
            except ValueError as error:
                raise ValueError(f"Node {node!r}: {error}") from None

    def _connect(self, edges: Iterable[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
        sources: dict[str, dict[str, None]] = {node: {} for node in (*self._inputs, *self._activations)}
        for source, target in edges:
            edge = f"The edge {source!r} -> {target!r}"
            if unknown := [node for node in (source, target) if node not in sources]:
                raise ValueError(f"{edge} names {_listed(unknown)}, which is not a node.")
            if target not in self._activations:
                raise ValueError(f"{edge} ends at an input node. Inputs can only feed other nodes.")
            if source in sources[target]:
                raise ValueError(f"{edge} is given twice.")
            sources[target][source] = None
        if unfed := [node for node in self._activations if not sources[node]]:
            raise ValueError(f"Dangling nodes: nothing feeds {_listed(unfed)}. Add an edge to each, or remove it.")
        return {node: tuple(feeding) for node, feeding in sources.items()}

    def _find_levels(self) -> dict[str, int]:
        levels: dict[str, int] = {}
        try:
            for node in TopologicalSorter(self._sources).static_order():
                levels[node] = max((levels[source] + 1 for source in self._sources[node]), default=0)
        except CycleError as error:
            cycle = " -> ".join(map(str, error.args[1]))
            raise ValueError(f"A skeleton has no cycles, but this one has {cycle}. Remove one edge.") from None
        return levels

    def _find_output(self) -> str:
        feeding = {source for sources in self._sources.values() for source in sources}
        if unread := [node for node in self._inputs if node not in feeding]:
            raise ValueError(f"Dangling inputs: no node reads {_listed(unread)}. Add an edge from each.")
        ends = [node for node in self._activations if node not in feeding]
        if len(ends) > 1:
            raise ValueError(
                f"Dangling nodes: a skeleton has one output, but {_listed(ends)} all feed nothing. "
                "End with one node, such as a dense layer, that reads them."
            )
        return ends[0]


def as_skeleton(skeleton: Skeleton | Mapping[str, Any]) -> Skeleton:
    if isinstance(skeleton, Skeleton):
        return skeleton
    if isinstance(skeleton, Mapping):
        return Skeleton.from_spec(skeleton)
    raise ValueError(
        f"Expected a Skeleton or its mapping, got {skeleton!r}. For a name or a file, call nikflows.load_skeleton."
    )


def _listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest
