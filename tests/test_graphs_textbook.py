"""Textbook dominance, frequency and DAG results, through the public API."""

import pytest

from cloneprune.api import Build, FlowGraph, UsageError

WHILE_LOOP = {"entry": ["cond"], "cond": ["body", "end"], "body": ["cond"]}


def compile_function(project, source, level="-O0"):
    """Compile `source` and return its function f. -O0 keeps common subexpressions for the DAG."""
    flags = project.get_flags("--report", project.directory / "reports", "--record", "f")
    project.run_compiler(
        level, "-c", project.write_file("f.c", "int a[64], b[64];\n" + source), *flags
    )
    return Build(project.directory / "reports").function("f")


def find_dag_nodes(function, opcode):
    return [node for node in function.dag(1) if node.opcode == opcode]


def test_frontiers_of_a_while_loop():
    frontiers = FlowGraph(WHILE_LOOP).frontiers()
    assert frontiers == {"entry": set(), "cond": {"cond"}, "body": {"cond"}, "end": set()}


def test_dominance_and_control_dependence_of_a_while_loop():
    loop = FlowGraph(WHILE_LOOP)
    assert loop.immediate_dominators() == {"cond": "entry", "body": "cond", "end": "cond"}
    assert loop.immediate_post_dominators() == {"entry": "cond", "body": "cond", "cond": "end"}
    assert loop.dominates("cond", "end") and not loop.dominates("body", "end")
    assert loop.post_dominates("end", "body") and not loop.post_dominates("body", "cond")
    assert loop.control_dependences() == {
        "entry": set(),
        "cond": {"cond"},
        "body": {"cond"},
        "end": set(),
    }
    with pytest.raises(UsageError, match="no node 'exit'"):
        loop.dominates("entry", "exit")


def test_loop_that_exits_one_time_in_ten_runs_its_header_ten_times():
    loop = FlowGraph({**WHILE_LOOP, "cond": {"body": 0.9, "end": 0.1}})
    assert loop.frequencies() == pytest.approx({"entry": 1, "cond": 10, "body": 9, "end": 1})


def test_compiled_loop_has_the_same_header_frequency(project):
    source = (
        "int more(void); void f(void) { while (__builtin_expect_with_probability(more(), 1, .9)); }"
    )
    frequencies = compile_function(project, source, "-O1").cfg.frequencies()
    assert max(frequencies.values()) == pytest.approx(10, rel=0.01)


def test_rare_branch_is_infrequent():
    assert FlowGraph({0: {1: 0.001, 2: 0.999}, 1: [2]}).infrequent() == {1}


def test_repeated_multiplication_is_one_node(project):
    body = "long t1 = 4 * i; int t2 = a[t1]; long t3 = 4 * i; int t4 = b[t3]; return t2 + t4;"
    function = compile_function(project, f"int f(long i) {{ {body} }}")
    assert sum("* 4" in line for line in function.statements(1)) == 2
    (product,) = find_dag_nodes(function, "mult_expr")
    assert len(product.names) == 2
    assert [product in load.operands for load in find_dag_nodes(function, "load")] == [True, True]


def test_intervening_store_prevents_merging_two_loads(project):
    source = "int f(int i, int j, int y) { int x = a[i]; a[j] = y; int z = a[i]; return x + z; }"
    function = compile_function(project, source)
    first, second = find_dag_nodes(function, "load")
    (store,) = find_dag_nodes(function, "store")
    assert (first.after, store.after, second.after) == ([], [first], [store])
    assert ((1, 1), (1, 2), "memory") in function.dependences()


def test_loads_without_an_intervening_store_are_one_node(project):
    function = compile_function(
        project, "int f(int i) { int x = a[i]; int z = a[i]; return x + z; }"
    )
    (load,) = find_dag_nodes(function, "load")
    assert len(load.names) == 2
