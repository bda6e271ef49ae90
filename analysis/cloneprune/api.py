"""The Python API (docs/api.md). Nothing else in the package is a stable interface."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from cloneprune.code.cost import compute_edge_probabilities
from cloneprune.errors import ClonepruneError, FormatError, UsageError
from cloneprune.formats.obstacle import LoopObstacle
from cloneprune.formats.report import translate_parse_errors
from cloneprune.graphs.dependence import (
    StatementRef,
    build_dependence_graph,
    compute_control_dependences,
)
from cloneprune.graphs.dominance import Dominators, compute_post_dominators
from cloneprune.graphs.frequency import BlockFrequencies
from cloneprune.ir.statements import Block
from cloneprune.reporting.block_dag import DagNode, build_block_dag
from cloneprune.reporting.entries import collect_entries, get_state
from cloneprune.reporting.files import load_reports
from cloneprune.reporting.lookup import RecordedFunction, filter_by_unit, find_function
from cloneprune.reporting.statements import format_block

__all__ = ["Build", "DagNode", "FlowGraph", "Function", "Obstacle", "Variant"]
__all__ += ["ClonepruneError", "FormatError", "UsageError"]

_UNKNOWN_PROBABILITY = -1.0


class FlowGraph[Node: Hashable]:
    """A control-flow graph over any hashable nodes. The first key is the entry.

    A node's successors are a list, or a mapping to the probability of each edge.
    """

    def __init__(self, successors: Mapping[Node, Iterable[Node] | Mapping[Node, float]]) -> None:
        if not successors:
            raise UsageError("a flow graph needs an entry node")
        edges: dict[Node, Mapping[Node, float]] = {
            node: out if isinstance(out, Mapping) else dict.fromkeys(out, _UNKNOWN_PROBABILITY)
            for node, out in successors.items()
        }
        self.nodes = list(dict.fromkeys(chain(edges, *edges.values())))
        self.successors = {node: list(edges.get(node, ())) for node in self.nodes}
        self._indices = {node: index for index, node in enumerate(self.nodes)}
        self._graph = [list(map(self._get_index, self.successors[node])) for node in self.nodes]
        self._probabilities = [list(edges.get(node, {}).values()) for node in self.nodes]
        self._dominators = Dominators(self._graph)
        self._post_dominators = compute_post_dominators(self._graph)

    def dominates(self, upper: Node, node: Node) -> bool:
        """Whether every path from the entry to `node` passes through `upper`."""
        return self._dominators.is_dominator(self._get_index(upper), self._get_index(node))

    def post_dominates(self, lower: Node, node: Node) -> bool:
        """Whether every path from `node` to an exit passes through `lower`."""
        return self._post_dominators.is_dominator(self._get_index(lower), self._get_index(node))

    def immediate_dominators(self) -> dict[Node, Node]:
        """Map each node, except the entry and unreachable ones, to its immediate dominator."""
        return self._map_parents(self._dominators)

    def immediate_post_dominators(self) -> dict[Node, Node]:
        """Map each node that has an immediate post-dominator to that node."""
        return self._map_parents(self._post_dominators)

    def frontiers(self) -> dict[Node, set[Node]]:
        return self._map_to_nodes(self._dominators.compute_frontiers())

    def control_dependences(self) -> dict[Node, set[Node]]:
        """Map each node to the branch nodes that it is control-dependent on."""
        dependences = compute_control_dependences(self._graph)
        return self._map_to_nodes([{branch for branch, _ in edges} for edges in dependences])

    def frequencies(self) -> dict[Node, float]:
        """Executions per entry. Edges without a probability split the remainder equally."""
        frequencies = BlockFrequencies(self._graph, self._probabilities)
        return dict(zip(self.nodes, frequencies.by_block, strict=True))

    def infrequent(self) -> set[Node]:
        frequencies = BlockFrequencies(self._graph, self._probabilities)
        return {node for node, index in self._indices.items() if frequencies.is_infrequent(index)}

    def _get_index(self, node: Node) -> int:
        if node not in self._indices:
            raise UsageError(f"the graph has no node {node!r}")
        return self._indices[node]

    def _map_parents(self, tree: Dominators) -> dict[Node, Node]:
        parents = zip(self.nodes, tree.immediate, strict=False)
        return {
            node: self.nodes[parent] for node, parent in parents if 0 <= parent < len(self.nodes)
        }

    def _map_to_nodes(self, sets: list[set[int]]) -> dict[Node, set[Node]]:
        return {
            node: {self.nodes[member] for member in members}
            for node, members in zip(self.nodes, sets, strict=True)
        }


class Function:
    """A compiled function's optimized GIMPLE. Blocks are numbered from 0, the empty entry."""

    def __init__(self, match: RecordedFunction) -> None:
        self.symbol = match.symbol
        self._path = match.report.path
        self._body = body = match.function.body
        self._dags: dict[int, list[DagNode]] = {}
        edges = {
            index: dict(zip(body.blocks[index].successors, probabilities, strict=True))
            for index, probabilities in enumerate(compute_edge_probabilities(match.function))
        }
        self.cfg: FlowGraph[int] = FlowGraph(edges)

    def statements(self, block: int) -> list[str]:
        basic_block = self._get_block(block)
        with translate_parse_errors(self._path):
            return format_block(basic_block, {})[: len(basic_block.statements)]

    def dag(self, block: int) -> list[DagNode]:
        basic_block = self._get_block(block)
        # DagNode compares by identity, so each call must return the same objects.
        if block not in self._dags:
            with translate_parse_errors(self._path):
                self._dags[block] = build_block_dag(basic_block)
        return list(self._dags[block])

    def dependences(self) -> list[tuple[StatementRef, StatementRef, str]]:
        """Edges as (source, sink, "data" | "memory" | "control"); a site is (block, index)."""
        with translate_parse_errors(self._path):
            return build_dependence_graph(self._body)

    def _get_block(self, index: int) -> Block:
        if not 0 <= index < len(self._body.blocks):
            raise UsageError(f"{self.symbol} has no block {index}")
        return self._body.blocks[index]


@dataclass(frozen=True)
class Obstacle:
    """Why one loop of an automatic clone is not vectorized."""

    kind: str
    file: str
    line: int
    work_fraction: float
    detail: str
    text: str


def _convert_obstacle(obstacle: LoopObstacle) -> Obstacle:
    location = obstacle.file, obstacle.line
    kind = obstacle.kind.name.lower()
    return Obstacle(kind, *location, obstacle.work_fraction, obstacle.detail, str(obstacle))


@dataclass(frozen=True)
class Variant:
    function: str
    file: str
    line: int
    symbol: str
    target: str
    state: str
    reason: str
    compared_with: str | None
    gain: float | None
    bytes: int
    shared_with: str | None = None
    vex_only: bool = False
    check: str | None = None
    obstacles: tuple[Obstacle, ...] = ()


class Build:
    """The report directory that `cloneprune flags --report DIR` wrote."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._reports = load_reports(os.fspath(folder))

    def variants(self) -> list[Variant]:
        return [
            Variant(
                function=entry.name,
                file=entry.subject.file,
                line=entry.subject.line,
                symbol=verdict.symbol,
                target=verdict.target,
                state=get_state(verdict),
                reason=verdict.reason,
                compared_with=verdict.compared_with or None,
                gain=verdict.gain,
                bytes=verdict.bytes,
                shared_with=verdict.shared_with or None,
                vex_only=verdict.is_vex_reencoding,
                check=checks[-1].state if (checks := entry.get_checks(verdict)) else None,
                obstacles=tuple(map(_convert_obstacle, verdict.obstacles)),
            )
            for entry in collect_entries(self._reports)
            for verdict in entry.verdicts
        ]

    def function(self, name: str, unit: str | None = None) -> Function:
        """Look up `name`, a symbol or a source name, as `cloneprune graph` does."""
        return Function(find_function(filter_by_unit(self._reports, unit), name))
