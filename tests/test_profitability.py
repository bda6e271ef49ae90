"""Legality, profitability and recipe selection, from function summaries alone."""

import pytest

from cloneprune.auto import hotness, legality, profitability
from cloneprune.auto.recipes import NO_VECTOR_EPILOGUES, create_recipe
from cloneprune.auto.targets import CloneTarget
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.record import Target

V3 = CloneTarget("x86-64-v3", "x86-64")
SIMPLE_LOOP = "loop\t0\t1\t6\t18"


def create_summary(*rows, name="f", traits="vectorizer plain-O2"):
    traits_row = "\t".join(["traits", *traits.split()])
    return FunctionSummary(
        [name, name, "-", "0", "20", "0", "20", ""], "\n".join([traits_row, *rows])
    )


def create_v3_recipe(function, features="sse2", disabled_features=""):
    return create_recipe(
        function, Target("generic64", features, disabled_features), V3, "x86-64", False
    )


@pytest.mark.parametrize(
    ("function", "rejection_reason"),
    [
        (create_summary(SIMPLE_LOOP), ""),
        (create_summary("builtins\t__builtin_popcount"), ""),
        (
            create_summary("loop\t1\t1\t3\t9", "loop\t0\t2\t3\t9"),
            "only 0.0% of its work is in loops with one exit and no call (15% is required)",
        ),
        (
            create_summary(SIMPLE_LOOP, traits=""),
            "its options disable the vectorizers, which -O2 enables",
        ),
        (
            create_summary(SIMPLE_LOOP, traits="vectorizer cold"),
            "it is cold, or optimized for size",
        ),
    ],
)
def test_only_potentially_profitable_functions_are_candidates(function, rejection_reason):
    assert str(profitability.check_profitability(function, None, False) or "") == rejection_reason


def test_loop_and_vectorized_code_must_cover_a_minimum_cost_fraction():
    assert (
        profitability.check_profitability(create_summary("loop\t0\t1\t6\t1"), None, False)
        is not None
    )
    low_coverage, high_coverage = (
        VectorizationSummary(["3", "3", "0", "0", work, "0", "9"]) for work in ("1", "9")
    )
    assert profitability.check_vectorization(create_summary(), low_coverage)
    assert not profitability.check_vectorization(create_summary(), high_coverage)


def test_vector_epilogues_are_disabled_only_for_long_loops_at_o2():
    long_loop = "loop\t0\t1\t60\t18"
    assert NO_VECTOR_EPILOGUES in create_v3_recipe(create_summary(long_loop)).options
    # At -O3 the original vectorizes the remainder iterations, so a clone without a vector epilogue
    # would be slower.
    for function in (create_summary(SIMPLE_LOOP), create_summary(long_loop, traits="vectorizer")):
        assert NO_VECTOR_EPILOGUES not in create_v3_recipe(function).options


def test_profile_overrides_the_static_summary():
    assert profitability.check_profitability(create_summary(), 1.0, False) is None
    assert "cold" in str(
        profitability.check_profitability(create_summary(SIMPLE_LOOP), 0.001, False)
    )


def test_unknown_attribute_makes_cloning_illegal():
    assert (
        legality.check_legality(
            create_summary("attributes\thot\tfn%20spec", "assembly\t%23note"), False
        )
        is None
    )
    assert "newfangled" in str(
        legality.check_legality(create_summary("attributes\thot\tnewfangled"), False)
    )


def test_recipe_adds_loop_options_only_at_o2_and_preserves_explicit_options():
    assert {"-O3", "-funswitch-loops"} <= set(create_v3_recipe(create_summary()).options)
    assert (
        "-funswitch-loops"
        not in create_v3_recipe(create_summary("explicit\t-funswitch-loops")).options
    )
    for function in (create_summary(traits="vectorizer"), create_summary("attributes\toptimize")):
        assert {"-O3", "-funswitch-loops"}.isdisjoint(create_v3_recipe(function).options)


def test_recipe_disables_fma_and_dependents_of_a_disabled_feature():
    assert create_v3_recipe(create_summary()).disabled_features == ["fma"]
    assert create_v3_recipe(create_summary(), disabled_features="avx").disabled_features == [
        "avx",
        "f16c",
        "fma",
        "avx2",
    ]
    assert create_v3_recipe(create_summary(), features=" ".join(V3.features)) is None


def test_call_counts_propagate_through_the_call_graph_up_to_a_limit():
    callees_first = [
        create_summary(name="leaf", traits="local"),
        create_summary("call\tleaf\t50", "call\tmiddle\t9", name="middle", traits="local"),
        create_summary("call\tmiddle\t10", name="top"),
    ]
    assert hotness.estimate_call_counts(callees_first) == {"top": 1, "middle": 10, "leaf": 100}
