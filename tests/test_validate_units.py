"""The validator's pairing, regions, run classification and search, on real snapshots."""

import pytest

from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.ir import snapshots
from cloneprune.validate.classification import RunClass, classify_run
from cloneprune.validate.context import ValidationContext
from cloneprune.validate.coverage import BlockCoverage
from cloneprune.validate.distributions import BYTES, FULL
from cloneprune.validate.inputs import InputSpec
from cloneprune.validate.limits import Limits
from cloneprune.validate.mutators import MUTATORS
from cloneprune.validate.pairing import SIDES, SOURCE, TARGET, SnapshotPairing
from cloneprune.validate.regions import ENTRY, RegionBuilder
from cloneprune.validate.search import DifferenceFound, Search

SCALE = (
    "void f(int *restrict o, int *a, int n) { for (int i = 0; i < n; i++) o[i] = a[i] * 77777; }"
)
CONSTANT_LENGTH = SCALE.replace("i < n", "i < 4096")
NESTED = """
    int next_length(void);
    void f(int *restrict o, int *restrict a, int rows) {
        for (int row = 0; row < rows; row++) {
            int n = next_length();
            for (int i = 0; i < n; i++) o[i] = a[i] * 77777;
        }
    }"""
CLAMP = """
    void f(int *restrict o, int *a, int n) {
        for (int i = 0; i < n; i++) o[i] = a[i] < 77777 ? a[i] : 77777;
    }"""
WRONG_CONSTANT = ("{77777", "{77778")


def compile_context(project, source, replacement=("", "")):
    """Parses the snapshots of f's clone, after applying `replacement` to the target's text."""
    project.write_file("kernel.c", source)
    flags = project.get_flags("--auto", "x86-64-v3", "--keep-all")
    project.run_compiler("-O3", *flags, "-fplugin-arg-cloneprune-report=reports", "-c", "kernel.c")
    record = read_reports(list_report_paths(str(project.directory / "reports"))[0])[
        -1
    ].read_record()
    sections = []
    for heading, rows in record.get_sections(snapshots.SECTION):
        is_target = heading == ["f.arch_x86_64_v3", "after", "gimple"]
        assert not is_target or replacement[0] in rows
        sections.append((heading, rows.replace(*replacement) if is_target else rows))
    return ValidationContext(snapshots.find_snapshots(sections, "f.arch_x86_64_v3"), False)


def find_vector_region(context):
    """Returns the region with the most required blocks, and those blocks."""
    pairing = SnapshotPairing(*context.functions[:2])
    required = BlockCoverage(pairing, context.functions[-1]).required
    regions = RegionBuilder(pairing).build_changed_regions()
    region = max(regions, key=lambda region: len(region.select_blocks(required)))
    return region, region.select_blocks(required)


def start_search(context, mutators=MUTATORS):
    region, required = find_vector_region(context)
    search = Search(context.create_executor(region, 1), Limits.REGION_STEPS, mutators)
    search.cover_blocks([], required, [], [])
    return search, required


def test_equal_snapshots_pair_completely_and_have_no_changed_region(project):
    source = compile_context(project, NESTED).functions[SOURCE]
    pairing = SnapshotPairing(source, source)
    assert pairing.unmatched == [set(), set()]
    assert pairing.preserved_loops == source.loops.keys() and len(source.loops) == 2
    edges = pairing.match_edges()
    assert edges and all(edge == target_edge for edge, target_edge in edges.items())
    assert RegionBuilder(pairing).build_changed_regions() == []


def test_pairing_preserves_only_the_outer_loop(project):
    source, target, _ = compile_context(project, NESTED).functions
    pairing = SnapshotPairing(source, target)
    outer, inner = sorted(source.loops.values(), key=source.is_innermost)
    assert pairing.preserved_loops == {outer.number}
    (call,) = [statement for statement in source.statements if statement.callee]
    assert call.result in pairing.shared_live_ins
    assert pairing.get_dependencies(TARGET, call.result) == []
    assert {phi.result for phi in source.get_phis(inner.header)} <= pairing.unavailable[SOURCE]
    assert pairing.unavailable[SOURCE].isdisjoint(source.get_inductions(outer))
    for block, contents in enumerate(target.blocks):
        assert pairing.is_changed(TARGET, block) >= any(
            map(target.uses_vectors, contents.statements)
        )


def test_a_region_holds_the_inner_loop_until_it_is_widened(project):
    source, target, _ = compile_context(project, NESTED).functions
    builder = RegionBuilder(SnapshotPairing(source, target))
    _, inner = sorted(source.loops.values(), key=source.is_innermost)

    def find_inner_region():
        regions = builder.build_changed_regions()
        return next(region for region in regions if inner in region.list_loops(SOURCE))

    region = find_inner_region()
    (call,) = [statement for statement in source.statements if statement.callee]
    assert region.list_loops(SOURCE) == [inner] and region.starts[SOURCE] != ENTRY
    assert all(call.result in region.slice_live_ins(side) for side in SIDES)
    assert region.stops[TARGET] == set(region.cut_points.values())
    guards = [
        source.get_branch(source.edges[edge].source)
        for side, edge in region.guards
        if side == SOURCE
    ]
    assert any(call.result in guard.operands for guard in guards)
    assert builder.widen_region(region, min(region.stops[SOURCE]))
    assert set(find_inner_region().blocks[SOURCE]) > set(region.blocks[SOURCE])


@pytest.mark.parametrize(
    ("source", "replacement", "distribution", "expected"),
    [
        (SCALE, ("", ""), BYTES, RunClass.MATCH),
        (SCALE, WRONG_CONSTANT, BYTES, RunClass.MISMATCH),
        # The source's signed multiplication overflows.
        (SCALE, WRONG_CONSTANT, FULL, RunClass.PRECONDITION_VIOLATED),
        # Most iterations are skipped.
        (CONSTANT_LENGTH, WRONG_CONSTANT, BYTES, RunClass.INCONCLUSIVE),
    ],
    ids=["match", "mismatch", "precondition violated", "inconclusive"],
)
def test_runs_are_classified(project, source, replacement, distribution, expected):
    context = compile_context(project, source, replacement)
    executor = context.create_executor(find_vector_region(context)[0], 1)
    assert classify_run(executor, executor.run_input(InputSpec(1, 23, distribution))) is expected


def test_search_covers_the_required_blocks_deterministically(project):
    context = compile_context(project, NESTED)
    (search, required), (repeated, _) = start_search(context), start_search(context)
    assert required and search.covered.issuperset(required)
    assert {*run.blocks for run in search.select_parents(required)}.issuperset(required)
    assert [run.input.values for run in search.corpus] == [
        run.input.values for run in repeated.corpus
    ]


def test_search_stops_at_its_step_budget(project):
    context = compile_context(project, SCALE)
    region, required = find_vector_region(context)
    search = Search(context.create_executor(region, 1), max_steps=1)
    search.cover_blocks([], required, [], [])
    search.mutate_inputs(required, Limits.MIN_MUTATION_STEPS)
    assert len(search.corpus) == 1


def test_search_repeats_an_inconclusive_run_without_skipping_iterations(project):
    with pytest.raises(DifferenceFound, match="a stored value differs") as error:
        start_search(compile_context(project, CONSTANT_LENGTH, WRONG_CONSTANT))
    assert error.value.run_class is RunClass.MISMATCH
    assert max(error.value.run.results[SOURCE].edge_counts.values()) >= 4095


def test_a_difference_on_large_values_needs_a_mutator(project):
    context = compile_context(project, CLAMP, WRONG_CONSTANT)
    search, required = start_search(context, mutators=())
    search.mutate_inputs(required, Limits.MIN_MUTATION_STEPS)
    assert search.covered.issuperset(required)
    search, required = start_search(context)
    with pytest.raises(DifferenceFound) as error:
        search.mutate_inputs(required, Limits.MIN_MUTATION_STEPS)
    assert error.value.run.input.spec.mutator == "distributions"
    assert error.value.run.difference.values == (77777, 77778)
