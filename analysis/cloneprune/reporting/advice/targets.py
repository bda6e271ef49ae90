"""Per-target statistics over the functions that share an attribute."""

import statistics
from collections.abc import Collection
from dataclasses import dataclass

from cloneprune.formats.verdict import Verdict
from cloneprune.reporting.advice.attributes import Attribute
from cloneprune.reporting.entries import SHARED, Entry, get_state, sum_kept_bytes


@dataclass
class TargetUse:
    target: str
    # Function counts; `shared` and `vex_only` are subsets of `needed`.
    needed: int
    shared: int
    vex_only: int
    bytes: int
    # The part of `bytes` that --prune keeps.
    kept_bytes: int
    # The median and maximum estimated gain of the NOPRUNE variants.
    median_gain: float | None
    best_gain: float | None


def count_functions(attribute: Attribute) -> int:
    return len(set(map(_get_function_key, attribute.functions)))


def summarize_targets(attribute: Attribute) -> list[TargetUse]:
    by_target: dict[str, dict[object, list[Verdict]]] = {}
    for function, outlined in attribute.functions.items():
        function_key = _get_function_key(function)
        for verdict in (v for entry in (function, *outlined) for v in entry.verdicts):
            by_target.setdefault(verdict.target, {}).setdefault(function_key, []).append(verdict)
    return [_summarize_target(target, groups.values()) for target, groups in by_target.items()]


def _get_function_key(entry: Entry) -> object:
    """Return a key that is equal for a header's function in all units, so it is counted once."""
    return entry.subject.symbol, entry.subject.file, entry.subject.line


def _summarize_target(target: str, functions: Collection[list[Verdict]]) -> TargetUse:
    groups = [needed for group in functions if (needed := [v for v in group if not v.prune])]
    gains = [verdict.gain for group in groups for verdict in group if verdict.gain is not None]
    return TargetUse(
        target=target,
        needed=len(groups),
        shared=sum(all(get_state(verdict) == SHARED for verdict in group) for group in groups),
        vex_only=sum(all(verdict.is_vex_reencoding for verdict in group) for group in groups),
        bytes=sum(verdict.bytes for group in functions for verdict in group),
        kept_bytes=sum(map(sum_kept_bytes, groups)),
        median_gain=statistics.median(gains) if gains else None,
        best_gain=max(gains, default=None),
    )
