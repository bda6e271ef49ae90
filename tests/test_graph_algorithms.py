"""Dominators and block frequencies, checked against networkx, the flow equations and GCC."""

import math

import networkx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci import corpus
from cloneprune.formats.record import Record
from cloneprune.graphs.dependence import compute_control_dependences
from cloneprune.graphs.dominance import Dominators, compute_post_dominators
from cloneprune.graphs.frequency import BlockFrequencies

graphs = st.integers(1, 14).flatmap(
    lambda count: st.lists(
        st.lists(st.integers(0, count - 1), max_size=3, unique=True), min_size=count, max_size=count
    )
)


def convert_to_networkx(graph):
    return networkx.DiGraph(dict(enumerate(graph)))


def compute_reference_dominators(digraph, root):
    dominators = networkx.immediate_dominators(digraph, root)
    return [dominators.get(node, -1) if node != root else -1 for node in range(len(digraph))]


@given(graphs)
def test_dominators_and_frontiers_match_networkx(graph):
    dominators = Dominators(graph)
    assert dominators.immediate == compute_reference_dominators(convert_to_networkx(graph), 0)
    frontiers = dominators.compute_frontiers()
    for node, expected in networkx.dominance_frontiers(convert_to_networkx(graph), 0).items():
        assert frontiers[node] == expected


@given(graphs)
def test_post_dominators_and_control_dependence_match_networkx(graph):
    exit_node = len(graph)
    reversed_graph = convert_to_networkx(
        [successors or [exit_node] for successors in graph] + [[]]
    ).reverse()
    actual = compute_post_dominators(graph)
    assert len(actual.preorder) == exit_node + 1
    if len(networkx.descendants(reversed_graph, exit_node)) == exit_node:
        assert actual.immediate == compute_reference_dominators(reversed_graph, exit_node)
        frontiers = networkx.dominance_frontiers(reversed_graph, exit_node)
        for node, edges in enumerate(compute_control_dependences(graph)):
            assert {branch for branch, _ in edges} == frontiers[node]


@given(graphs, st.randoms())
def test_frequencies_solve_the_flow_equations_of_any_graph(graph, random):
    """Most of these graphs are irreducible. Each node has an exit edge, so the solution is finite."""
    graph = [[*successors, len(graph)] for successors in graph] + [[]]
    weights = [[random.uniform(0.2, 1) for _ in successors] for successors in graph]
    probabilities = [[weight / sum(row) for weight in row] for row in weights]
    frequencies = BlockFrequencies(graph, probabilities).by_block
    inflow = [1.0] + [0.0] * (len(graph) - 1)
    for node, successors in enumerate(graph):
        for successor, probability in zip(successors, probabilities[node], strict=True):
            inflow[successor] += frequencies[node] * probability
    assert frequencies == pytest.approx(inflow, rel=1e-3)


def test_loop_tree_multipliers_and_infrequent_blocks():
    graph = [[1], [2], [2, 3], [1, 4, 5], [], []]
    frequencies = BlockFrequencies(graph, [[1], [1], [0.75, 0.25], [0.5, 0.499, 0.001], [], []])
    assert frequencies.loops == {2: [2], 1: [1, 2, 3]}
    assert frequencies.multipliers[1:3] == pytest.approx([2, 4])
    assert [block for block in range(6) if frequencies.is_infrequent(block)] == [5]


def test_deep_graphs_need_no_recursion():
    count = 30_000
    graph = [[node + 1, count] for node in range(count)] + [[]]
    assert Dominators(graph).immediate[count - 1 :] == [count - 2, 0]
    assert compute_post_dominators(graph).immediate[0] == count
    assert BlockFrequencies(graph, [[0.5, 0.5]] * count + [[]]).by_block[count] == pytest.approx(1)


@pytest.mark.parametrize("project", ["x86-15", "a64-15"], indirect=True)
def test_real_functions_have_gccs_dominators_and_frequencies(project):
    flags = project.get_flags("--report", project.directory / "reports", "--record", "*")
    for unit in corpus.list_zlib_units():
        if unit.source.stem in ("inflate", "trees", "gzread"):
            project.run_compiler("-O1", "-w", "-c", unit.source, *unit.flags, *flags)
    dominators, frequency_matches = [], []
    for path in (project.directory / "reports").iterdir():
        text = path.read_text()
        for function in Record(text[text.index("cloneprune\trecord") :]).functions.values():
            graph, notes = function.body.graph, function.body.parse_notes()
            actual = Dominators(graph).immediate
            frequencies = BlockFrequencies(
                graph, [note.gcc_probabilities for note in notes]
            ).by_block
            for block, note in enumerate(notes):
                if note.gcc_dominator is not None:
                    dominators.append(actual[block] == note.gcc_dominator)
                frequency_matches.append(
                    math.isclose(frequencies[block], note.gcc_frequency, rel_tol=0.1, abs_tol=0.02)
                )
    assert len(dominators) > 500
    assert all(dominators)
    # Jump threading makes GCC's block counts inconsistent with its edge probabilities.
    assert sum(frequency_matches) > 0.8 * len(frequency_matches)
