"""Computes the shortest target list that is sufficient for all functions of an attribute."""

import functools
import os
from dataclasses import dataclass

from cloneprune.reporting.advice.attributes import Attribute, get_targets
from cloneprune.reporting.advice.rounding import find_contractible_functions
from cloneprune.reporting.advice.shadows import ShadowingAnalysis
from cloneprune.reporting.entries import Entry


@dataclass(eq=False)
class Advice:
    attribute: Attribute
    # The attribute's targets in source order, without "default".
    listed: list[str]
    # The targets in `listed` that can be removed.
    unneeded: list[str]
    # Targets that no function needs, but whose removal would dispatch a CPU to a slower variant.
    guard_targets: list[str]
    # Whether a macro or conditional makes the target list differ between compilations.
    is_list_variable: bool
    # Whether all targets can be removed, but inlining could change a floating-point result.
    needs_noinline: bool

    @property
    def replacement(self) -> str | None:
        """The new attribute text: "" to remove the attribute, None to leave it unchanged."""
        kept = [target for target in self.listed if target not in self.unneeded]
        if not self.unneeded or self.attribute.unreported_uses or (self.is_list_variable and kept):
            return None
        quoted = ", ".join(f'"{target}"' for target in ("default", *kept))
        return f"target_clones({quoted})" if kept else "noinline" * self.needs_noinline

    @property
    def redundant_functions(self) -> list[str]:
        """The functions whose source line has only PRUNE variants, in every unit and instance."""
        functions = self.attribute.functions
        needed_lines = {
            _get_line_key(function)
            for function, outlined in functions.items()
            if not all(v.prune for entry in (function, *outlined) for v in entry.verdicts)
        }
        return list({f.name: 0 for f in functions if _get_line_key(f) not in needed_lines})

    @property
    def saved_bytes(self) -> int:
        return 0 if self.replacement is None else self.attribute.sum_bytes(self.unneeded)


def _get_line_key(entry: Entry) -> tuple[str, int]:
    """Return the basename and line of `entry`; the directory can differ between units."""
    return os.path.basename(entry.subject.file), entry.subject.line


class Adviser:
    def __init__(self) -> None:
        self._get_analysis = functools.cache(ShadowingAnalysis)
        self._get_fusible = functools.cache(find_contractible_functions)

    def advise_attribute(self, attribute: Attribute) -> Advice:
        entries = attribute.entries
        listed = list(dict.fromkeys(v.target for entry in entries for v in entry.verdicts))
        is_list_variable = len(set(map(get_targets, entries))) > 1
        entries += attribute.untraced_matches
        needed = {v.target for entry in entries for v in entry.verdicts if not v.prune}
        kept = set(needed)
        while missing := {target for entry in entries for target in self._find_guards(entry, kept)}:
            kept |= missing
        unneeded = [target for target in listed if target not in kept]
        guard_targets = [target for target in listed if target in kept - needed]
        fusible = (entry.subject.symbol in self._get_fusible(entry.report) for entry in entries)
        needs_noinline = not kept and any(fusible)
        return Advice(attribute, listed, unneeded, guard_targets, is_list_variable, needs_noinline)

    def _find_guards(self, entry: Entry, kept: set[str]) -> set[str]:
        # Avoid reading the record if `kept` has all of the PRUNE variants or none, as is usual.
        if len({verdict.target in kept for verdict in entry.verdicts if verdict.prune}) < 2:
            return set()
        return self._get_analysis(entry.report).find_guard_targets(entry, kept)

    def advise_duplicates(self, all_advice: list[Advice]) -> list[Advice]:
        """Return combined advice for each target list that occurs in several attributes."""
        groups: dict[frozenset[str], list[Attribute]] = {}
        for advice in all_advice:
            attribute = advice.attribute
            if not (advice.is_list_variable or attribute.has_macro or attribute.unreported_uses):
                groups.setdefault(frozenset(advice.listed), []).append(attribute)
        return [self.advise_attribute(_merge_attributes(g)) for g in groups.values() if len(g) > 1]


def _merge_attributes(group: list[Attribute]) -> Attribute:
    functions = {f: bodies for attribute in group for f, bodies in attribute.functions.items()}
    return Attribute([site for attribute in group for site in attribute.sites], functions)
