"""The loop tree of any graph, reducible or not.

A loop is a strongly connected set of nodes, and its headers are those that can be entered from
outside. Its inner loops are what stays connected once the edges to its headers are cut
(Steensgaard). Unlike natural loops, this needs no header that dominates the rest.
"""

from cloneprune.graphs import Graph
from cloneprune.graphs.order import reverse_graph, search_depth_first


class LoopTreeNode:
    def __init__(self, headers: list[int], start: int, size: int) -> None:
        self.headers = headers
        # The range of the loop's nodes in `LoopTree.order`.
        self.start, self.end = start, start + size


class LoopTree:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._predecessors = reverse_graph(graph)
        # The reachable nodes. Each loop is contiguous, and only edges to headers lead backwards.
        self.order: list[int] = []
        # Outer loops come before their inner ones.
        self.loops: list[LoopTreeNode] = []
        reachable = search_depth_first(graph)[0]
        reachable_set = set(reachable)
        pending = self._find_components(reachable, set())[::-1]
        while pending:
            nodes = pending.pop()
            if len(nodes) == 1 and nodes[0] not in graph[nodes[0]]:
                self.order.append(nodes[0])
                continue
            loop_nodes = set(nodes)
            sources = {node: reachable_set.intersection(self._predecessors[node]) for node in nodes}
            headers = [node for node in nodes if node == 0 or not sources[node] <= loop_nodes]
            self.loops.append(LoopTreeNode(headers, len(self.order), len(nodes)))
            self.order += headers
            pending += self._find_components(nodes, set(headers))[::-1]

    def _find_components(self, nodes: list[int], excluded: set[int]) -> list[list[int]]:
        """Return the SCCs of `nodes` minus `excluded`, in topological order (Kosaraju)."""
        members = [node for node in nodes if node not in excluded]
        numbers = {node: number for number, node in enumerate(members)}
        graph = [[numbers[to] for to in self._graph[node] if to in numbers] for node in members]
        # An added root reaches every member.
        postorder = search_depth_first([*graph, list(range(len(members)))], len(members))[1][:-1]
        components = []
        for number in reversed(postorder):
            if numbers.pop(members[number], None) is not None:
                component = [members[number]]
                for node in component:
                    for source in self._predecessors[node]:
                        if numbers.pop(source, None) is not None:
                            component.append(source)
                components.append(component)
        return components
