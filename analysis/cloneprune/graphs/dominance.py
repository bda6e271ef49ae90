"""Dominators: A dominates B when every path from the entry to B passes through A.

Lengauer and Tarjan's algorithm finds them in near-linear time on any graph, where the simpler
iterative one is quadratic on long chains of early exits, which generated code has.
"""

from cloneprune.graphs import Graph
from cloneprune.graphs.order import reverse_graph, search_depth_first


class Dominators:
    def __init__(self, graph: Graph, root: int = 0) -> None:
        self.root = root
        self._predecessors = reverse_graph(graph)
        # Each reachable node comes after its dominators.
        self.preorder, _, parents = search_depth_first(graph, root)
        # Each node's immediate dominator; -1 for the root and for unreachable nodes.
        self.immediate = _compute_idoms(self._predecessors, self.preorder, parents)

    def is_dominator(self, dominator: int, node: int) -> bool:
        while node not in (dominator, -1):
            node = self.immediate[node]
        return node == dominator

    def compute_frontiers(self) -> list[set[int]]:
        """Return each node's dominance frontier."""
        immediate = self.immediate
        frontiers: list[set[int]] = [set() for _ in immediate]
        for node in self.preorder:
            for runner in self._predecessors[node]:
                if runner != self.root and immediate[runner] < 0:
                    continue
                while runner != immediate[node] and node not in frontiers[runner]:
                    frontiers[runner].add(node)
                    runner = immediate[runner]
        return frontiers


def compute_post_dominators(graph: Graph) -> Dominators:
    """Dominators of the reversed graph, rooted at an added exit node numbered `len(graph)`.

    Nodes without successors lead to the exit, and so does one node of each infinite loop.
    """
    backward = reverse_graph(graph)
    exits = [node for node, successors in enumerate(graph) if not successors]
    reached = [False] * len(graph)
    for start in [*exits, *reversed(range(len(graph)))]:
        if reached[start]:
            continue
        if graph[start]:
            exits.append(start)
        reached[start] = True
        worklist = [start]
        while worklist:
            for node in backward[worklist.pop()]:
                if not reached[node]:
                    reached[node] = True
                    worklist.append(node)
    return Dominators([*backward, exits], len(graph))


def compute_iterated_frontier(frontiers: list[set[int]], nodes: list[int]) -> set[int]:
    """Return the iterated dominance frontier of `nodes`: the joins that need a PHI."""
    joins: set[int] = set()
    worklist = list(nodes)
    while worklist:
        new_joins = frontiers[worklist.pop()] - joins
        joins |= new_joins
        worklist += new_joins
    return joins


def _compute_idoms(predecessors: Graph, preorder: list[int], parents: list[int]) -> list[int]:
    count = len(predecessors)
    semi = [count] * count
    for index, node in enumerate(preorder):
        semi[node] = index
    ancestors, labels, immediate = [-1] * count, list(range(count)), [-1] * count
    buckets: Graph = [[] for _ in range(count)]

    def evaluate_path(node: int) -> int:
        """Return the ancestor of `node` with the minimum semidominator, with path compression."""
        path, top = [], node
        while ancestors[top] >= 0 and ancestors[ancestors[top]] >= 0:
            path.append(top)
            top = ancestors[top]
        for member in reversed(path):
            ancestor = ancestors[member]
            if semi[labels[ancestor]] < semi[labels[member]]:
                labels[member] = labels[ancestor]
            ancestors[member] = ancestors[ancestor]
        return labels[node]

    for node in preorder[:0:-1]:
        for predecessor in predecessors[node]:
            best = evaluate_path(predecessor) if ancestors[predecessor] >= 0 else predecessor
            if semi[best] < semi[node]:
                semi[node] = semi[best]
        buckets[preorder[semi[node]]].append(node)
        parent = ancestors[node] = parents[node]
        while buckets[parent]:
            member = buckets[parent].pop()
            best = evaluate_path(member)
            immediate[member] = best if semi[best] < semi[member] else parent
    for node in preorder[1:]:
        if immediate[node] != preorder[semi[node]]:
            immediate[node] = immediate[immediate[node]]
    return immediate
