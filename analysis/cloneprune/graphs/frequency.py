"""Block frequencies: how often each block runs for one entry, given branch probabilities.

A loop that returns to its header with probability p multiplies its entry frequency by 1 / (1 - p).
Multipliers are found from the innermost loop outwards; one pass along the edges then gives
every frequency (Wu and Larus). An irreducible loop also has flow that enters beside its header, and
further passes add what the multipliers missed.
"""

from cloneprune.graphs import Graph
from cloneprune.graphs.loops import LoopTree, LoopTreeNode

# The iteration count assumed for an infinite loop.
MAX_MULTIPLIER = 1e6
# A block is infrequent if it runs fewer times than this per function entry.
_INFREQUENT_THRESHOLD = 0.01
_MAX_PASSES = 50
# The maximum number of headers per loop that get a multiplier; `_solve_flow` corrects the rest.
_MAX_HEADERS = 8


class BlockFrequencies:
    def __init__(self, graph: Graph, probabilities: list[list[float]]) -> None:
        """`probabilities` matches `graph`; unknown (negative) ones split the remainder."""
        tree = LoopTree(graph)
        self._order, self._loops = tree.order, tree.loops
        self._indices = {node: index for index, node in enumerate(self._order)}
        self._forward: list[list[tuple[int, float]]] = [[] for _ in graph]
        self._backward: dict[int, list[tuple[int, float]]] = {}
        self._classify_edges(graph, probabilities)
        self.multipliers = [1.0] * len(graph)
        for loop in reversed(tree.loops):
            self._compute_multipliers(loop)
        self._is_reducible = all(len(loop.headers) == 1 for loop in tree.loops)
        self.by_block = self._solve_flow()

    @property
    def loops(self) -> dict[int, list[int]]:
        """Each loop's blocks, by its first header."""
        return {loop.headers[0]: self._order[loop.start : loop.end] for loop in self._loops}

    def is_infrequent(self, block: int) -> bool:
        return self.by_block[block] < _INFREQUENT_THRESHOLD

    def _classify_edges(self, graph: Graph, probabilities: list[list[float]]) -> None:
        for node in self._order:
            normalized = _normalize_probabilities(probabilities[node])
            for successor, probability in zip(graph[node], normalized, strict=True):
                if self._indices[successor] > self._indices[node]:
                    self._forward[successor].append((node, probability))
                else:
                    self._backward.setdefault(successor, []).append((node, probability))

    def _compute_multipliers(self, loop: LoopTreeNode) -> None:
        for header in reversed(loop.headers[:_MAX_HEADERS]):
            flow = {header: 1.0}
            for node in self._order[self._indices[header] + 1 : loop.end]:
                inflow = sum([flow.get(source, 0) * p for source, p in self._forward[node]])
                flow[node] = inflow * self.multipliers[node]
            back_edges = self._backward.get(header, ())
            back_flow = sum([flow.get(source, 0) * p for source, p in back_edges])
            self.multipliers[header] = 1 / max(1 - back_flow, 1 / MAX_MULTIPLIER)

    def _solve_flow(self) -> list[float]:
        frequencies = added = self._propagate_flow({0: 1.0})
        last_ratio = 0.0
        for _ in range(0 if self._is_reducible else _MAX_PASSES):
            residuals = {
                header: sum([added[source] * p for source, p in edges])
                - added[header] * (1 - 1 / self.multipliers[header])
                for header, edges in self._backward.items()
            }
            previous_total, added = sum(added), self._propagate_flow(residuals)
            ratio = sum(added) / previous_total
            # Once `ratio` converges, the remaining passes form a geometric series.
            has_converged = ratio < 1e-9 or abs(ratio - last_ratio) < 1e-5 * (1 - ratio)
            scale = 1 / (1 - ratio) if has_converged else 1.0
            frequencies = [old + new * scale for old, new in zip(frequencies, added, strict=True)]
            if has_converged:
                break
            last_ratio = ratio
        return frequencies

    def _propagate_flow(self, sources: dict[int, float]) -> list[float]:
        """Return each block's frequency for the flow injected at `sources`."""
        flow = [0.0] * len(self._forward)
        for node in self._order:
            inflow = max(sources.get(node, 0.0), 0.0)
            for source, probability in self._forward[node]:
                inflow += flow[source] * probability
            flow[node] = inflow * self.multipliers[node]
        return flow


def _normalize_probabilities(probabilities: list[float]) -> list[float]:
    """Fill in unknown probabilities, and normalize the sum to 1."""
    if len(probabilities) < 2:
        return [1.0] * len(probabilities)
    if min(probabilities) < 0:
        known = [p for p in probabilities if p >= 0]
        default = max(1 - sum(known), 0) / (len(probabilities) - len(known))
        probabilities = [default if p < 0 else p for p in probabilities]
    total = sum(probabilities)
    return [p / total if total else 1 / len(probabilities) for p in probabilities]
