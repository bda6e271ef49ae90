"""Clone selection by profitability and under a strict size budget, without a compiler."""

from hypothesis import given
from hypothesis import strategies as st

from cloneprune.auto.allocate import PROBE_BYTES, Allocation, allocate_budget
from cloneprune.auto.targets import parse_targets
from cloneprune.formats.estimate import CloneEstimate, CodeSize
from cloneprune.formats.plan import CloneEntry, Recipe

V3, V4 = "x86-64-v3", "x86-64-v4"


def parse_target_definitions(names):
    return [target.to_plan_target() for target in parse_targets(names, "x86-64")]


TARGETS = parse_target_definitions(f"{V3},{V4}")


def create_estimate(function, target, gain, size, has_entry_test=True, callee_clones=()):
    entry = CloneEntry(function, target, "0", Recipe(), has_entry_test)
    estimate = CloneEstimate(entry, size, 1000, 1000 * (1 - gain))
    estimate.callee_clones = list(callee_clones)
    return estimate


def select_within_budget(files, budget_bytes, targets=TARGETS):
    rejections = allocate_budget(files, targets, budget_bytes + PROBE_BYTES)
    return [estimate for estimates in files for estimate in estimates if estimate not in rejections]


def test_clone_benefit_must_exceed_its_size_cost():
    allocation = Allocation(TARGETS)
    assert allocation.check_gain_per_byte(create_estimate("f", V3, 0.6, 1000)) is None
    assert "20,000 bytes" in str(
        allocation.check_gain_per_byte(create_estimate("f", V3, 0.6, 20_000))
    )
    assert (
        allocation.check_gain_per_byte(create_estimate("f", V3, 0.6, 20_000), limits_size=False)
        is None
    )


def test_vectorized_path_gain_offsets_a_low_overall_estimate():
    allocation, product = Allocation(TARGETS), create_estimate("f", V3, 0.05, 4000)
    product.vectorized_fraction, product.vector_cost = 0.5, 500
    assert allocation.check_gain_per_byte(product) is not None
    product.vector_cost = 10
    assert allocation.check_gain_per_byte(product) is None


def test_profile_accepts_large_hot_clones_and_rejects_cold_clones():
    allocation = Allocation(TARGETS)
    hot, cold = create_estimate("f", V3, 0.3, 50_000), create_estimate("g", V3, 0.9, 100)
    hot.measured_fraction, cold.measured_fraction = 9.0, 1e-4
    assert allocation.check_gain_per_byte(hot) is None
    assert allocation.check_gain_per_byte(cold) is not None


def test_higher_target_is_compared_only_with_a_selected_clone():
    allocation, higher = Allocation(TARGETS), create_estimate("f", V4, 0.52, 100)
    assert allocation.check_gain_over_fallback(higher) is None
    allocation.add_clone(create_estimate("f", V3, 0.5, 100))
    assert V3 in str(allocation.check_gain_over_fallback(higher))
    assert allocation.check_gain_over_fallback(create_estimate("f", V4, 0.75, 100)) is None


def test_higher_target_is_selected_if_the_lower_exceeds_its_budget():
    large, small = create_estimate("f", V3, 0.5, 900), create_estimate("f", V4, 0.5, 400)
    assert select_within_budget([[large, small]], 500) == [small]


def test_per_target_budget_includes_the_probe_size():
    estimates = [create_estimate("f", V3, 0.5, 400), create_estimate("f", V4, 0.8, 400)]
    assert select_within_budget([estimates], 400) == estimates
    assert select_within_budget([estimates], 399) == []
    assert (
        select_within_budget([estimates[:1]], 399, parse_target_definitions(f"{V3},popcnt")) == []
    )


def test_callee_clone_is_selected_with_its_callers_and_counted_once():
    callee_clone = create_estimate("short", V3, 0.8, 50, has_entry_test=False)
    callers = [create_estimate(name, V3, 0.4, 100, callee_clones=["short"]) for name in "fg"]
    assert select_within_budget([[callee_clone, *callers]], 250) == [callee_clone, *callers]
    assert select_within_budget([[callee_clone, *callers]], 149) == []


def test_duplicate_functions_are_counted_once_only_if_the_linker_merges_them():
    copies = [create_estimate("f", V3, 0.5, 300) for _ in range(2)]
    assert select_within_budget([[copy] for copy in copies], 500) == []
    for copy in copies:
        copy.is_merged_by_linker = True
    assert select_within_budget([[copy] for copy in copies], 500) == copies


def test_code_that_the_linker_merges_counts_once_towards_the_size():
    unit_size, total_size = CodeSize(), CodeSize()
    unit_size.add_function("own", 100, False)
    unit_size.add_function("a template", 40, True)
    for _ in range(3):
        total_size.add_rows(unit_size.to_rows())
    assert total_size.get_total() == 340


gains_and_sizes = st.tuples(st.floats(0.1, 0.9), st.integers(50, 3000))


@given(
    st.lists(st.tuples(gains_and_sizes, gains_and_sizes), max_size=12),
    st.integers(0, 9000),
    st.integers(1, 5),
)
def test_selection_is_within_budget_and_independent_of_file_split_and_higher_targets(
    rows, budget_bytes, file_count
):
    functions = [
        [
            create_estimate(f"f{index}", target, gain, size)
            for target, (gain, size) in zip((V3, V4), row, strict=True)
        ]
        for index, row in enumerate(rows)
    ]
    all_estimates = [estimate for estimates in functions for estimate in estimates]
    selected = set(select_within_budget([all_estimates], budget_bytes))
    for target in (V3, V4):
        assert (
            sum(estimate.bytes for estimate in selected if estimate.entry.target == target)
            <= budget_bytes
        )
    files = [
        [estimate for estimates in functions[start::file_count] for estimate in estimates]
        for start in range(file_count)
    ]
    assert set(select_within_budget(files, budget_bytes)) == selected
    lower = [estimates[0] for estimates in functions]
    assert set(select_within_budget([lower], budget_bytes)) == selected & set(lower)


def test_estimate_round_trips_through_a_report_row():
    estimate = create_estimate("a b%", V3, 0.5, 70, callee_clones=["c\td"])
    estimate.entry.recipe = Recipe.from_tokens(["contract", "no-fma", "scalar=3", "-fpeel-loops"])
    estimate.measured_fraction, estimate.is_merged_by_linker = 0.25, True
    parsed = CloneEstimate.from_row(estimate.to_row())
    assert vars(parsed) | {"entry": None} == vars(estimate) | {"entry": None}
    assert (parsed.entry.function, vars(parsed.entry.recipe)) == (
        "a b%",
        vars(estimate.entry.recipe),
    )
