"""Builds the Graphviz graphs of `cloneprune graph`."""

import math
import os
from collections.abc import Callable, Sequence
from itertools import groupby

import graphviz  # type: ignore[import-untyped]

from cloneprune import ir
from cloneprune.code.cost import compute_edge_probabilities
from cloneprune.errors import ToolchainError, UsageError
from cloneprune.formats.report import translate_parse_errors
from cloneprune.graphs.dependence import build_dependence_graph
from cloneprune.graphs.dominance import Dominators, compute_post_dominators
from cloneprune.ir.statements import EdgeKind
from cloneprune.reporting.block_dag import build_block_dag
from cloneprune.reporting.comparison import compute_frequencies
from cloneprune.reporting.lookup import RecordedFunction
from cloneprune.reporting.names import demangle, escape_text, format_frequency, format_location
from cloneprune.reporting.statements import format_block, format_edge_label

_TITLES = frozendict(
    cfg="control-flow graph",
    dom="dominator tree",
    postdom="post-dominator tree",
    frontier="dominance frontiers (red), over the control-flow graph",
    dag="value DAGs; a red edge leads from an access that must come first",
    pdg="dependences: data (black), memory (red) and control (blue)",
    freq="runs for each call; infrequent blocks are dashed",
)
# Graphviz rejects a label longer than 16 KiB.
_MAX_LINES, _MAX_WIDTH = 40, 90
_RED, _BLUE, _GREY = "#c0392b", "#2563b0", "#999999"
_MEMORY_STYLE = frozendict(color=_RED, style="dashed")
_EDGE_STYLES = frozendict(memory=_MEMORY_STYLE, control=frozendict(color=_BLUE, style="dotted"))


def parse_block(body: ir.Function, text: str) -> int:
    digits = text.removeprefix("bb")
    if not digits.isdecimal() or int(digits) >= len(body.blocks):
        raise UsageError(f"no block {escape_text(text)}; use bb0 to bb{len(body.blocks) - 1}")
    return int(digits)


def build_graph(recorded: RecordedFunction, kind: str, only_block: int | None) -> str:
    """Return the DOT source of graph `kind`. `only_block` limits "dag" and "pdg" to one block."""
    with translate_parse_errors(recorded.report.path):
        builder = _GraphBuilder(recorded, kind)
        blocks = range(len(recorded.function.body.blocks)) if only_block is None else [only_block]
        actions: dict[str, Callable[[], None]] = {
            "cfg": builder.add_cfg,
            "dom": lambda: builder.add_tree(Dominators(recorded.function.body.graph)),
            "postdom": builder.add_post_dominator_tree,
            "frontier": builder.add_frontiers,
            "freq": builder.add_frequencies,
            "dag": lambda: builder.add_dags(blocks),
            "pdg": lambda: builder.add_dependences(blocks),
        }
        actions[kind]()
        return str(builder.graph.source)


def render_graph(dot: str, path: str) -> bytes:
    """Convert `dot` to the format that the extension of `path` selects."""
    extension = os.path.splitext(path)[1].lower()
    if extension in (".dot", ".gv"):
        return dot.encode()
    if extension not in (".svg", ".png"):
        raise UsageError(f"cannot tell the format of {path}; name it *.svg, *.png or *.dot")
    try:
        return bytes(graphviz.pipe("dot", extension[1:], dot.encode(), quiet=True))
    except graphviz.ExecutableNotFound as error:
        raise ToolchainError("SVG and PNG need Graphviz's `dot`; install graphviz") from error
    except graphviz.CalledProcessError as error:
        raise ToolchainError(f"dot failed: {error.stderr.decode(errors='replace')}") from error


def _format_label(*lines: str, line_end: str = "\\l") -> str:
    """Escape and join `lines`. The final `line_end` keeps "<...>" from parsing as an HTML label."""
    escaped = [escape_text(line) for line in lines]
    if len(escaped) > _MAX_LINES:
        escaped[_MAX_LINES - 2 : -1] = [f"... {len(escaped) - _MAX_LINES + 1} more"]
    escaped = [line[:_MAX_WIDTH] + ("..." if line[_MAX_WIDTH:] else "") for line in escaped]
    return "".join(line.replace("\\", "\\\\").replace("&", "&amp;") + line_end for line in escaped)


class _GraphBuilder:
    def __init__(self, recorded: RecordedFunction, kind: str) -> None:
        self._record, self._function = recorded.record, recorded.function
        self._body = body = recorded.function.body
        self._notes, self._cfg = body.parse_notes(), body.graph
        font = {"fontname": "monospace", "fontsize": "10"}
        title = _format_label(demangle(recorded.symbol), _TITLES[kind], line_end="\\n")
        self.graph = graphviz.Digraph(
            graph_attr={**font, "label": title, "labelloc": "t", "ranksep": "0.3"},
            node_attr={**font, "shape": "box", "height": "0.25", "margin": "0.15,0.05"},
            edge_attr={**font, "arrowsize": "0.7"},
        )

    def _format_heading(self, block: int) -> str:
        if block == 0:
            return "bb0 entry"
        location = next((known for known in self._notes[block].locations if known != "-"), "-")
        file, line = self._record.decode_location(location)
        return f"bb{block} {format_location(os.path.basename(file), line)}".rstrip()

    def _add_block(self, block: int, *lines: str, **style: str) -> None:
        self.graph.node(f"bb{block}", _format_label(self._format_heading(block), *lines), **style)

    def add_cfg(self) -> None:
        for index, block in enumerate(self._body.blocks):
            self._add_block(index, *format_block(block, {})[: len(block.statements)])
            for edge in block.edges:
                style = "dashed" if edge.is_exceptional() else None
                label = _format_label(f" {format_edge_label(edge)}")
                text = None if edge.kind is EdgeKind.NEXT else label
                self.graph.edge(f"bb{index}", f"bb{edge.destination}", text, style=style)

    def add_post_dominator_tree(self) -> None:
        self.graph.node(f"bb{len(self._cfg)}", "exit", shape="oval")
        self.add_tree(compute_post_dominators(self._cfg))

    def add_tree(self, dominators: Dominators) -> None:
        for block in range(len(self._cfg)):
            self._add_block(block)
            if (parent := dominators.immediate[block]) >= 0:
                self.graph.edge(f"bb{parent}", f"bb{block}")

    def add_frontiers(self) -> None:
        for block, frontier in enumerate(Dominators(self._cfg).compute_frontiers()):
            members = [f"bb{member}" for member in sorted(frontier)]
            self._add_block(block, f"frontier {{{', '.join(members)}}}")
            for successor in self._cfg[block]:
                self.graph.edge(f"bb{block}", f"bb{successor}", color=_GREY)
            for member in members:
                self.graph.edge(f"bb{block}", member, constraint="false", **_MEMORY_STYLE)

    def add_frequencies(self) -> None:
        frequencies = compute_frequencies(self._function)
        probabilities = compute_edge_probabilities(self._function)
        max_log_frequency = math.log1p(max(frequencies.by_block))
        for block, frequency in enumerate(frequencies.by_block):
            text, successors = format_frequency(frequency), self._cfg[block]
            if frequencies.is_infrequent(block):
                self._add_block(block, f"{text}, infrequent", style="dashed")
            else:
                colour = f"0.07 {0.7 * math.log1p(frequency) / max_log_frequency:.2f} 1"
                self._add_block(block, text, style="filled", fillcolor=colour)
            for successor, fraction in zip(successors, probabilities[block], strict=True):
                label = f" {fraction * 100:.3g}%" if successors[1:] and fraction >= 0 else None
                self.graph.edge(f"bb{block}", f"bb{successor}", label)

    def _create_cluster(self, block: int) -> graphviz.Digraph:
        label = _format_label(self._format_heading(block))
        attributes = {"label": label, "color": _GREY, "sortv": str(block)}
        return graphviz.Digraph(f"cluster_bb{block}", graph_attr=attributes)

    def add_dags(self, blocks: Sequence[int]) -> None:
        # No edge connects two clusters, so without `packmode` dot lays them all out in one row.
        self.graph.attr(packmode="array_ut3")
        for block in blocks:
            cluster = self._create_cluster(block)
            nodes = build_block_dag(self._body.blocks[block])
            names = {node: f"bb{block}_{index}" for index, node in enumerate(nodes)}
            for node, name in names.items():
                is_leaf = node.opcode == "leaf"
                aliases = node.names if is_leaf else node.names[1:]
                lines = [node.text, *([f"also {', '.join(aliases)}"] if aliases else [])]
                cluster.node(name, _format_label(*lines), shape="plaintext" if is_leaf else None)
                for operand in dict.fromkeys(node.operands):
                    cluster.edge(names[operand], name)
                for dependence in node.after:
                    cluster.edge(names[dependence], name, **_MEMORY_STYLE)
            if nodes:
                self.graph.subgraph(cluster)

    def add_dependences(self, blocks: Sequence[int]) -> None:
        edges = [edge for edge in build_dependence_graph(self._body) if edge[1][0] in blocks]
        sites = {(b, i) for b in blocks for i in range(len(self._body.blocks[b].statements))}
        sites.update(source for source, _, _ in edges)
        for block, members in groupby(sorted(sites), key=lambda site: site[0]):
            cluster, lines = self._create_cluster(block), format_block(self._body.blocks[block], {})
            for _, index in members:
                cluster.node(f"bb{block}_{index}", _format_label(lines[index]))
            self.graph.subgraph(cluster)
        # A control dependence applies to a whole block, so draw one edge, to its cluster.
        self.graph.attr(compound="true", newrank="true")
        for (source, source_index), (block, index), kind in edges:
            style = dict(_EDGE_STYLES.get(kind, {}))
            if kind == "control" and source != block:
                style["lhead"] = f"cluster_bb{block}"
            if kind != "control" or index == 0:
                self.graph.edge(f"bb{source}_{source_index}", f"bb{block}_{index}", **style)
