"""The dispatch model, checked against exhaustive enumeration of CPU feature sets."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloneprune.formats.record import Record, VersionSet
from cloneprune.formats.syntax import serialize_sections
from cloneprune.versions.dispatch import Dispatcher

FEATURES = ("a", "b", "c", "d")


def create_dispatcher(*targets):
    """Create a `Dispatcher` for the default version and `targets`, given in ascending rank."""
    rows = [f"f.{target}\t{target}\t{rank}\t" for rank, target in enumerate(("default", *targets))]
    version_set = VersionSet(["f", "f", "-", "cloned", "f", ""], "\n".join(rows))
    return Dispatcher(version_set, Record(serialize_sections("record", {})))


def list_fallback_targets(dispatcher, target):
    (version,) = (candidate for candidate in dispatcher.by_rank if candidate.target == target)
    lower = [candidate for candidate in dispatcher.by_rank if candidate.rank < version.rank]
    return [
        candidate.target
        for candidate, _ in dispatcher.get_selections(dispatcher.get_selecting_cpus(version), lower)
    ]


def test_variant_falls_back_only_to_the_next_target_if_it_implies_it():
    assert list_fallback_targets(create_dispatcher("a", "a+b"), "a+b") == ["a"]


def test_variant_may_fall_back_to_any_lower_target_if_it_implies_none():
    assert list_fallback_targets(create_dispatcher("a", "b"), "b") == ["a", "default"]


def test_cpu_models_are_mutually_exclusive():
    assert list_fallback_targets(
        create_dispatcher("arch=haswell", "arch=znver3"), "arch=znver3"
    ) == ["default"]


@pytest.mark.parametrize("lower", ["raptorlake", "corei7", "x86-64", "future-model"])
def test_alias_a_cpu_type_or_an_unknown_model_may_overlap(lower):
    dispatcher = create_dispatcher(f"arch={lower}", "arch=alderlake")
    assert list_fallback_targets(dispatcher, "arch=alderlake") == [f"arch={lower}", "default"]


def test_priority_is_not_a_feature():
    assert list_fallback_targets(
        create_dispatcher("a;priority=1", "a+b;priority=2"), "a+b;priority=2"
    ) == ["a;priority=1"]


@given(st.lists(st.frozensets(st.sampled_from(FEATURES), min_size=1), min_size=1, unique=True))
def test_fallback_targets_match_exhaustive_cpu_enumeration(feature_sets):
    names = {"+".join(sorted(features)): features for features in feature_sets}
    dispatcher = create_dispatcher(*names)
    best_first = [*reversed(names.items()), ("default", frozenset())]
    cpus = [
        set(features) for size in range(5) for features in itertools.combinations(FEATURES, size)
    ]
    runnable = [
        [name for name, required_features in best_first if required_features <= cpu] for cpu in cpus
    ]
    for name in names:
        assert set(list_fallback_targets(dispatcher, name)) == {
            runnable_names[1] for runnable_names in runnable if runnable_names[0] == name
        }
