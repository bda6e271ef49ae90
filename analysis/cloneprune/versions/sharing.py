"""Finds kept variants that can share one body.

Two CPU models, or two unrelated features, often get the same code, yet neither variant can be pruned,
as its CPUs would fall back to slower code. One variant can be an alias of another if the target covers
the alias, and the alias's CPUs can run the target's code and its direct callees, transitively.
"""

from cloneprune.formats.record import CompiledFunction, FunctionVersion
from cloneprune.versions.comparison import VersionComparer
from cloneprune.versions.coverage import CoverageSolver
from cloneprune.versions.dispatch import Dispatcher

# With these hazards, the linked code may differ from the code that was compared.
_REPLACEMENT_HAZARDS = frozenset(["profile", "weak", "inline", "link-time", "binds-written"])


class AliasFinder:
    def __init__(self, comparer: VersionComparer, coverage: CoverageSolver) -> None:
        self._checker, self._record, self._coverage = comparer.checker, comparer.record, coverage
        versions = [version for owner in self._record.version_sets for version in owner.versions]
        self._replaceable = {v.symbol for v in versions if v.hazards & _REPLACEMENT_HAZARDS}

    def find_aliases(
        self, dispatcher: Dispatcher, kept: list[FunctionVersion]
    ) -> dict[FunctionVersion, FunctionVersion]:
        """Map each alias to its target. Targets with few features are preferred: more CPUs run them."""
        code = {
            version: function
            for version in reversed(kept)
            if version.symbol not in self._replaceable
            and (function := self._record.get_function(version.symbol))
        }
        targets: list[FunctionVersion] = []
        aliases = {}
        for alias in sorted(code, key=lambda v: (v.rank > 0, len(code[v].target.features))):
            cpus, text = dispatcher.get_capable_cpus(alias), code[alias].machine.text
            # Prefer a target with identical assembly, which preserves the tuning of `alias`.
            for target in sorted(targets, key=lambda target: code[target].machine.text != text):
                if not self._can_run_target(code[alias], code[target]):
                    continue
                if self._coverage.check_coverage(alias.symbol, target.symbol, cpus)[0]:
                    aliases[alias] = target
                    break
            else:
                targets.append(alias)
        return aliases

    def _can_run_target(self, alias: CompiledFunction, target: CompiledFunction) -> bool:
        worklist, visited = [target], {target}
        for function in worklist:
            if function.target.features <= alias.target.features:
                continue
            if function.symbol in self._replaceable or self._checker.find_unsupported(
                function, alias
            ):
                return False
            for callee in map(self._record.get_function, function.callees):
                if callee and callee not in visited:
                    visited.add(callee)
                    worklist.append(callee)
        return True
