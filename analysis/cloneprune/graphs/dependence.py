"""Dependences: which statements must stay in order, and which branches control them.

The analysis is conservative. Two statements with no path between them in the dependence
graph can be swapped without changing what the function does.
"""

from cloneprune import ir
from cloneprune.graphs import Graph
from cloneprune.graphs.dominance import (
    Dominators,
    compute_iterated_frontier,
    compute_post_dominators,
)
from cloneprune.ir.statements import Effect, MemoryLocation, Statement, may_overlap

# After this many accesses without a barrier, the next access is a barrier, for linear run time.
_MAX_UNORDERED = 96

# A statement's block, and its index in that block.
type StatementRef = tuple[int, int]


def compute_memory_dependences(statements: list[Statement]) -> dict[int, list[int]]:
    """Map the index of each impure statement to the earlier `statements` that it depends on."""
    dependences: dict[int, list[int]] = {}
    barrier: list[int] = []
    since_barrier: list[int] = []
    reads: list[tuple[int, MemoryLocation | None]] = []
    writes: list[tuple[int, MemoryLocation | None]] = []
    for index, statement in enumerate(statements):
        effect = statement.effect
        if effect is Effect.PURE:
            continue
        if effect is Effect.BARRIER or len(reads) + len(writes) == _MAX_UNORDERED:
            dependences[index] = barrier + since_barrier
            barrier, since_barrier, reads, writes = [index], [], [], []
            continue
        since_barrier.append(index)
        if effect is Effect.TRAPS:
            dependences[index] = barrier
            continue
        location = statement.get_memory_location()
        earlier = writes if effect is Effect.READS else writes + reads
        dependences[index] = barrier + [i for i, other in earlier if may_overlap(location, other)]
        (reads if effect is Effect.READS else writes).append((index, location))
    return dependences


def compute_control_dependences(graph: Graph) -> list[frozenset[tuple[int, int]]]:
    """For each block, the edges that it is control-dependent on, as (block, successor index)."""
    ipdom = compute_post_dominators(graph).immediate
    edges: list[list[tuple[int, int]]] = [[] for _ in graph]
    for block, successors in enumerate(graph):
        for index, runner in enumerate(successors):
            while runner not in (ipdom[block], len(graph)):
                edges[runner].append((block, index))
                runner = ipdom[runner]
    return [frozenset(block_edges) for block_edges in edges]


def compute_memory_sources(
    dominators: Dominators, writing_blocks: list[int]
) -> list[tuple[str, int]]:
    """For each block, the reaching definition of memory: the entry, a block's end or a join.

    Blocks with the same source start with the same memory state, as in memory SSA.
    """
    joins = compute_iterated_frontier(dominators.compute_frontiers(), writing_blocks)
    writers = set(writing_blocks)
    sources = [("entry", 0)] * len(dominators.immediate)
    for block in dominators.preorder[1:]:
        idom = dominators.immediate[block]
        if block in joins:
            sources[block] = ("join", block)
        else:
            sources[block] = ("end", idom) if idom in writers else sources[idom]
    return sources


def may_write_memory(statement: Statement) -> bool:
    effect = statement.effect
    return effect is Effect.WRITES or (effect is Effect.BARRIER and not statement.opcode.is_branch)


def build_dependence_graph(body: ir.Function) -> list[tuple[StatementRef, StatementRef, str]]:
    """Every "data", "memory" and "control" dependence, each from the statement that comes first.

    Memory dependences are block-local. A control dependence starts at a block's last statement.
    """
    definitions = {
        name: (number, index)
        for number, block in enumerate(body.blocks)
        for index, statement in enumerate(block.statements)
        for name in statement.results
    }
    control = compute_control_dependences(body.graph)
    edges: list[tuple[StatementRef, StatementRef, str]] = []
    for number, block in enumerate(body.blocks):
        memory = compute_memory_dependences(block.statements)
        branches = sorted({(b, len(body.blocks[b].statements) - 1) for b, _ in control[number]})
        for index, statement in enumerate(block.statements):
            site = (number, index)
            used = dict.fromkeys(statement.operands)
            edges += [(definitions[name], site, "data") for name in used if name in definitions]
            edges += [((number, earlier), site, "memory") for earlier in memory.get(index, ())]
            edges += [(branch, site, "control") for branch in branches if branch[1] >= 0]
    return edges
