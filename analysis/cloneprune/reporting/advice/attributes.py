"""Finds, for each target_clones attribute in the source, the functions that editing it affects.

One line can define many functions: through a macro, a template, a header included by several units,
or an outlined region. One function can have the attribute on several lines, which must agree. Each
connected component of this graph of lines and functions is one Attribute. If the reports are
ambiguous, components are merged, which is conservative: it can only keep more targets.
"""

import os
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from itertools import product

from cloneprune.formats.attributes import AttributeUse, SourceLocation
from cloneprune.formats.report import Report
from cloneprune.reporting.entries import Entry


@dataclass(frozen=True, order=True)
class Site:
    """A source line that contains the attribute, or the definition of `macro`."""

    file: str
    line: int
    macro: str = ""


@dataclass(eq=False)
class Attribute:
    sites: list[Site] = field(default_factory=list)
    # Maps each function to the bodies that GCC outlined from it.
    functions: dict[Entry, list[Entry]] = field(default_factory=dict)
    # Functions with the same target list and an untraced attribute, which may be this macro.
    untraced_matches: list[Entry] = field(default_factory=list)
    # Uses of the attribute on functions that have no verdict in any report.
    unreported_uses: list[AttributeUse] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [body for entry, outlined in self.functions.items() for body in (entry, *outlined)]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(entry.name for entry in self.functions))

    @property
    def has_macro(self) -> bool:
        return any(site.macro for site in self.sites)

    def sum_bytes(self, targets: Container[str] | None = None) -> int:
        """Return the total size of the variants for `targets`, or of all variants if None."""
        verdicts = (verdict for entry in self.entries for verdict in entry.verdicts)
        return sum(v.bytes for v in verdicts if targets is None or v.target in targets)


def get_targets(entry: Entry) -> frozenset[str]:
    return frozenset(verdict.target for verdict in entry.verdicts)


def find_attributes(reports: list[Report], entries: list[Entry]) -> list[Attribute]:
    """Return the attributes of the target_clones functions in `entries`, in source order."""
    graph = _AttributeGraph(reports, [entry for entry in entries if entry.subject.kind == "cloned"])
    return graph.split_components()


class _AttributeGraph:
    def __init__(self, reports: list[Report], entries: list[Entry]) -> None:
        self._union_parents: dict[Hashable, Hashable] = {}
        self._entries = {(entry.report.path, entry.subject.symbol): entry for entry in entries}
        self._uses: dict[Entry, list[AttributeUse]] = {entry: [] for entry in entries}
        # Attribute uses whose function has no verdicts in the same unit.
        self._other_uses: list[AttributeUse] = []
        # Use each file's first record, which has the attribute section; later ones may repeat it.
        for path, report in {r.path: r for r in reversed(reports)}.items():
            for use in report.attribute_uses:
                entry = self._entries.get((path, use.symbol)) if use.is_defined else None
                (self._uses[entry] if entry else self._other_uses).append(use)

    def split_components(self) -> list[Attribute]:
        parents = {entry: self._find_parent(entry) for entry in self._uses}
        for entry, uses in self._uses.items():
            self._merge_sets(parents[entry], entry)
            if parents[entry] is entry:
                self._merge_sets(entry, _make_line_key(entry.subject.file, entry.subject.line))
            for use in uses:
                self._merge_sets(entry, *_make_source_keys(use), *_make_line_keys(use.declaration))
        unreported_uses = self._merge_declarations()

        components: dict[Hashable, Attribute] = {}
        for entry, parent in parents.items():
            component = components.setdefault(self._find_root(entry), Attribute())
            component.functions.setdefault(parent, []).extend([] if entry is parent else [entry])
        for use in unreported_uses:
            if owner := components.get(self._find_root(_make_source_keys(use)[0])):
                owner.unreported_uses.append(use)
        self._add_sites(components)
        self._add_untraced(list(components.values()), parents)
        return sorted(components.values(), key=lambda component: component.sites)

    def _find_parent(self, entry: Entry) -> Entry:
        """Return f for an outlined body (f._omp_fn.0, f.part.0), which inherits f's attributes."""
        symbol = entry.subject.symbol
        while not self._uses[entry] and (symbol := symbol.rpartition(".")[0]):
            if parent := self._entries.get((entry.report.path, symbol)):
                return self._find_parent(parent)
        return entry

    def _merge_declarations(self) -> list[AttributeUse]:
        """Merge declarations with definitions; return the uses with no verdicts in any unit."""
        by_symbol: dict[str, list[Entry]] = {}
        declared: set[tuple[Hashable, str]] = set()
        for entry, uses in self._uses.items():
            by_symbol.setdefault(entry.subject.symbol, []).append(entry)
            for use in uses:
                declared.update(product(_make_line_keys(use.declaration), (use.name, "")))
        unreported_uses = []
        for use in self._other_uses:
            self._merge_sets(*_make_source_keys(use))
            if use.is_defined:
                unreported_uses.append(use)
            elif not any((key, use.name) in declared for key in _make_line_keys(use.declaration)):
                self._merge_sets(_make_source_keys(use)[0], *by_symbol.get(use.symbol, ()))
                unreported_uses += [use] * (use.symbol not in by_symbol)
        return unreported_uses

    def _add_sites(self, components: dict[Hashable, Attribute]) -> None:
        visited: set[Hashable] = set()
        uses = [*(use for uses in self._uses.values() for use in uses), *self._other_uses]
        # If a file has several paths, display the shortest.
        for use in sorted(uses, key=lambda use: (len(use.source.file), use.source.file)):
            keys = _make_source_keys(use)
            if visited.isdisjoint(keys) and (component := components.get(self._find_root(keys[0]))):
                component.sites.append(Site(use.source.file, use.source.line, use.macro))
            visited.update(keys)
        for component in components.values():
            definitions = {Site(f.subject.file, f.subject.line) for f in component.functions}
            component.sites = sorted(component.sites or definitions, key=lambda s: (not s.macro, s))

    def _add_untraced(self, components: list[Attribute], parents: dict[Entry, Entry]) -> None:
        """Add functions from preprocessed source or older reports, which record no macros."""
        untraced: dict[frozenset[str], list[Entry]] = {}
        for entry, parent in parents.items():
            if not self._uses[parent]:
                untraced.setdefault(get_targets(entry), []).append(entry)
        for component in components:
            if component.has_macro:
                for targets in set(map(get_targets, component.functions)):
                    component.untraced_matches += untraced.get(targets, [])

    def _find_root(self, node: Hashable) -> Hashable:
        while (parent := self._union_parents.get(node, node)) != node:
            self._union_parents[node] = self._union_parents.get(parent, parent)
            node = parent
        return node

    def _merge_sets(self, first: Hashable, *others: Hashable) -> None:
        root = self._find_root(first)
        for other in others:
            self._union_parents[self._find_root(other)] = root


def _make_line_key(file: str, line: int) -> Hashable:
    return os.path.normpath(file), line


def _make_line_keys(location: SourceLocation) -> list[Hashable]:
    """Key `location` by real and written path, as either can differ between units."""
    return [(location.real_path, location.line), _make_line_key(location.file, location.line)]


def _make_source_keys(use: AttributeUse) -> list[Hashable]:
    keys = _make_line_keys(use.source)
    return [(key, use.macro) for key in keys] if use.macro else keys
