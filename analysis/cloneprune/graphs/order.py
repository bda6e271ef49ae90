"""Depth-first orders, computed iteratively to avoid Python's recursion limit."""

from cloneprune.graphs import Graph


def search_depth_first(graph: Graph, root: int = 0) -> tuple[list[int], list[int], list[int]]:
    """The preorder and postorder of the nodes that `root` reaches, and their parents (or -1)."""
    parents = [-1] * len(graph)
    visited = [False] * len(graph)
    visited[root] = True
    preorder, postorder = [root], []
    stack = [(root, iter(graph[root]))]
    while stack:
        node, successors = stack[-1]
        for successor in successors:
            if not visited[successor]:
                visited[successor] = True
                parents[successor] = node
                preorder.append(successor)
                stack.append((successor, iter(graph[successor])))
                break
        else:
            postorder.append(node)
            stack.pop()
    return preorder, postorder, parents


def compute_reverse_postorder(graph: Graph) -> list[int]:
    return search_depth_first(graph)[1][::-1]


def reverse_graph(graph: Graph) -> Graph:
    predecessors: Graph = [[] for _ in graph]
    for node, successors in enumerate(graph):
        for successor in successors:
            predecessors[successor].append(node)
    return predecessors
