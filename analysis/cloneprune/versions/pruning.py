"""PRUNE or NOPRUNE for each variant that the source declares.

A variant is PRUNE when, on every CPU that selects it, the version that would run instead covers it.
Variants are evaluated in ascending rank, each against the remaining versions, so that removing all
PRUNE variants together is as safe as removing one. Equal variants that remain then become aliases.
"""

from cloneprune.code.instructions import InstructionChecker
from cloneprune.formats.plan import STALE_SECTION, Removal, Sharing
from cloneprune.formats.record import FunctionVersion, Record, VersionSet
from cloneprune.formats.reply import Reply
from cloneprune.formats.verdict import SourceFunction, Verdict
from cloneprune.policy import Policy
from cloneprune.versions.comparison import VersionComparer
from cloneprune.versions.coverage import CoverageSolver
from cloneprune.versions.dispatch import Dispatcher, is_satisfiable
from cloneprune.versions.sharing import AliasFinder
from cloneprune.versions.warnings import format_warnings

# The reply's section of assembler results, with which a report can be re-evaluated offline.
ASSEMBLER_SECTION = "assembler"
# The reasons to keep a redundant variant, in descending severity.
_HAZARDS = {
    "profile": "both stages of a profile-guided or coverage build must have the same versions, "
    "and counters or counts distort the comparison",
    "weak": "another file may override this weak version or its replacement",
    "binds-written": "GCC binds its calls to hand-written versions by the clones that it has",
    "binds-exported": "GCC binds calls between exported clones by the clones that both have",
    "link-time": "with -flto, code or constants from other files can change it at link time",
    "link-time-export": "with -flto, other files that see the attribute need its dispatcher; "
    "remove the attribute from the source",
}


def evaluate_versions(record: Record, policy: Policy, checker: InstructionChecker) -> Reply:
    pairs = []
    for version_set in record.version_sets:
        default, *variants = [
            record.get_function(version.symbol) for version in version_set.versions
        ]
        pairs += [(variant, default) for variant in variants if variant and default]
    checker.register_variants(pairs)
    for function in record.functions.values():
        checker.register_function(function)
    reply = _VersionPruner(record, policy, checker).evaluate_record()
    reply.warnings += format_warnings(record, policy, reply.verdicts)
    if record.get_sections(STALE_SECTION):
        for verdict in reply.verdicts:
            reply.add_reason(verdict.subject.symbol, verdict.target, verdict.reason)
    if policy.reports:
        reply.sections[ASSEMBLER_SECTION] = checker.serialize_results(list(record.targets.values()))
    return reply


class _VersionPruner:
    def __init__(self, record: Record, policy: Policy, checker: InstructionChecker) -> None:
        self._record, self._policy = record, policy
        self._dispatchers = [Dispatcher(version_set, record) for version_set in record.version_sets]
        self._comparer = VersionComparer(record, policy, checker)
        self._coverage = CoverageSolver(self._comparer, self._dispatchers)
        self._alias_finder = AliasFinder(self._comparer, self._coverage)
        self._reply = Reply(record)

    def evaluate_record(self) -> Reply:
        for dispatcher in self._dispatchers:
            self._evaluate_version_set(dispatcher)
        return self._reply

    def _evaluate_version_set(self, dispatcher: Dispatcher) -> None:
        version_set = dispatcher.version_set
        subject = self._reply.make_subject(
            version_set.symbol, version_set.source_name, version_set.location, version_set.kind
        )
        remaining = list(dispatcher.by_rank)
        verdicts: dict[FunctionVersion, Verdict] = {}
        call_targets: dict[FunctionVersion, FunctionVersion] = {}
        for version in reversed(dispatcher.by_rank[:-1]):
            lower = [v for v in remaining if v is not version and v.rank <= version.rank]
            verdicts[version], call_target = self._evaluate_variant(
                subject, dispatcher, version, lower
            )
            if verdicts[version].prune:
                remaining.remove(version)
                redirected = [pruned for pruned in call_targets if call_targets[pruned] is version]
                call_targets |= dict.fromkeys([*redirected, version], call_target)
        is_forced = self._policy.get_override(subject.symbol, subject.name)
        aliases = {} if is_forced else self._alias_finder.find_aliases(dispatcher, remaining)
        for version in version_set.versions[1:]:
            verdict = verdicts[version]
            self._record_size_and_gain(verdict)
            if version in call_targets:
                self._add_plan_entry(Removal, version_set, verdict, call_targets[version])
            elif version in aliases:
                verdict.shared_with = aliases[version].symbol
                verdict.reason += f"; shares the code of {verdict.shared_with}"
                self._add_plan_entry(Sharing, version_set, verdict, aliases[version])
            self._reply.verdicts.append(verdict)

    def _evaluate_variant(
        self,
        subject: SourceFunction,
        dispatcher: Dispatcher,
        version: FunctionVersion,
        lower: list[FunctionVersion],
    ) -> tuple[Verdict, FunctionVersion]:
        """Return the verdict, and the best of `lower` that direct calls of `version` can use."""
        features = dispatcher.requirements[version]
        call_target = next(v for v in lower if dispatcher.requirements[v] <= features)
        verdict = Verdict(subject, version.symbol, version.target, False, "")
        cpus = dispatcher.get_selecting_cpus(version)
        callers_cpus = dispatcher.get_capable_cpus(version)
        # A variant that no CPU selects is still compared, as callers may reach it directly.
        replacements = dispatcher.get_selections(
            cpus if is_satisfiable(cpus) else callers_cpus, lower
        )
        verdict.compared_with = replacements[-1][0].symbol
        forced = self._policy.get_override(subject.symbol, subject.name)
        hazards = {hazard for candidate in (version, *lower) for hazard in candidate.hazards}
        hazard = next((name for name in _HAZARDS if name in hazards), "")
        if forced:
            verdict.reason = "kept by name"
        elif hazard == "weak" or (hazard == "profile" and forced is None):
            verdict.reason = _HAZARDS[hazard]
        else:
            for replacement, subset in (*replacements, (call_target, callers_cpus)):
                verdict.compared_with = replacement.symbol
                verdict.prune, verdict.reason = self._coverage.check_coverage(
                    version.symbol, replacement.symbol, subset
                )
                if not verdict.prune:
                    break
            is_last = version is dispatcher.by_rank[0] and len(lower) == 1
            if hazard == "link-time-export" and not is_last:
                hazard = ""
            if verdict.prune and hazard and forced is None:
                verdict.prune, verdict.reason = False, f"redundant here, but {_HAZARDS[hazard]}"
        return verdict, call_target

    def _record_size_and_gain(self, verdict: Verdict) -> None:
        variant, fallback = map(self._record.get_function, (verdict.symbol, verdict.compared_with))
        if variant and variant.symbol == verdict.symbol:
            verdict.bytes = variant.bytes
        if not variant or not fallback or variant.unknown or fallback.unknown:
            return
        symbols = verdict.symbol, verdict.compared_with
        if self._policy.reports and (result := self._coverage.compare_bodies(*symbols)):
            verdict.is_vex_reencoding = result.is_recoding
            verdict.gain = (
                0.0 if result.is_same else self._comparer.estimate_gain(variant, fallback)
            )

    def _add_plan_entry(
        self,
        kind: type[Removal],
        version_set: VersionSet,
        verdict: Verdict,
        replacement: FunctionVersion,
    ) -> None:
        verdict.is_in_object = not self._policy.prunes
        # Automatic clones were chosen for the unpruned code, so their plan must not remove any.
        if self._policy.prunes or not self._policy.targets:
            key = version_set.symbol, verdict.target, version_set.fingerprint
            self._reply.add_removal(kind(*key, replacement.target, verdict.symbol))
