"""Validates each compiled clone against its original."""

lazy import traceback

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.machine_rules import check_machine_code
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.code import reasons
from cloneprune.formats.check import DIFFERS, NOT_RUN, UNCHECKED, Check
from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.syntax import escape_field
from cloneprune.policy import Policy
lazy from cloneprune.auto.machine_check import compare_clone, describe_dropped_clone
lazy from cloneprune.code.regrouping import has_same_association
lazy from cloneprune.validate.checker import check_clone
lazy from cloneprune.validate.reference import Reference

# The reason to reject a clone, if any, and the failed checks that a retry may fix.
type ValidationResult = tuple[OptionalRejection, list[Check]]


class CloneValidator:
    """Validates the clones of one function, which share the original's `Reference`."""

    def __init__(self, plugin: PluginConnection, policy: Policy, caches_results: bool) -> None:
        self._plugin, self._caches_results = plugin, caches_results
        self._relaxes_fp = policy.relaxes_floating_point
        self._reference: Reference | None = None
        # The checks that ran and their result, by the GIMPLE half of the clone's fingerprint.
        self._cache: dict[str, tuple[list[Check], ValidationResult]] = {}

    def validate_clone(self, decision: CloneDecision, entry: CloneEntry) -> ValidationResult:
        """Validates the last compiled clone, and appends its check to `decision.checks`."""
        assert decision.code
        key = entry.fingerprint[-16:]
        # Validation dominates compile time, and RTL unrolling does not change GIMPLE. The result
        # depends on more than GIMPLE only if floating-point operations may be contracted.
        may_contract = entry.recipe.may_contract and "floats" in decision.summary.traits
        if not (self._caches_results and key and key in self._cache) or may_contract:
            rejection = self._check_static_rules(decision, entry)
            self._cache[key] = ([], (rejection, [])) if rejection else self._run_checker(decision)
        checks, (rejection, failed_checks) = self._cache[key]
        decision.checks += checks
        return rejection or check_machine_code(self._plugin, *decision.code), failed_checks

    def run_machine_code(
        self, decision: CloneDecision, entry: CloneEntry, may_be_kept: bool
    ) -> OptionalRejection:
        """The last step, for a clone that `validate_clone` accepted. A failure has no retry.

        Only this step depends on the build machine, which may be unable to run the clone.
        """
        try:
            check = compare_clone(self._plugin, decision, self._relaxes_fp)
        except Exception as error:
            # Rejecting the clone would make the object depend on the build machine.
            check = Check(NOT_RUN, _describe_internal_error(error, decision.symbol))
            self._plugin.warnings.append(escape_field(f"{check.reason}; please report this bug"))
        decision.machine_check, entry.machine_code = check, check.state
        if check.state != DIFFERS:
            return None
        decision.checks.append(check)
        if may_be_kept:
            self._plugin.warnings.append(escape_field(describe_dropped_clone(decision, check)))
        return RejectionReason(RejectionKind.VALIDATION_FAILED, check.reason)

    def _check_static_rules(self, decision: CloneDecision, entry: CloneEntry) -> OptionalRejection:
        assert decision.code
        original, clone = decision.code
        for function in (clone, original):
            if function.unknown:
                message = reasons.describe_unsupported(function)
                return RejectionReason(RejectionKind.VALIDATION_FAILED, message)
        old_size, new_size = (self._plugin.frame_bytes[code.symbol] for code in decision.code)
        if new_size > old_size and entry.recipe.extra_stack_bytes and not entry.has_entry_test:
            return RejectionReason(RejectionKind.STACK_GROWTH, old_size, new_size)
        may_reassociate = {"fp-reorder", "floats"} <= decision.summary.traits
        if (
            may_reassociate
            and not self._relaxes_fp
            and not has_same_association(clone.body, original.body)
        ):
            return RejectionReason(RejectionKind.REASSOCIATION)
        return None

    def _run_checker(self, decision: CloneDecision) -> tuple[list[Check], ValidationResult]:
        assert decision.code
        (original, clone), plugin, record = decision.code, self._plugin, self._plugin.record
        try:
            if not self._reference and (snapshots := plugin.get_snapshots(original.symbol)):
                self._reference = Reference(record, snapshots, decision.summary.builtins)
            snapshots, reference = plugin.get_snapshots(clone.symbol), self._reference
            check = check_clone(record, clone, original, snapshots, reference, self._relaxes_fp)
        except Exception as error:
            # A bug in the checker rejects only this clone, even if it is forced, with no retry.
            text = _describe_internal_error(error, clone.symbol)
            plugin.warnings.append(
                escape_field(f"{text}; the clone is dropped, please report this bug")
            )
            rejection = RejectionReason(RejectionKind.VALIDATION_FAILED, text)
            return [Check(UNCHECKED, text)], (rejection, [])
        if check.has_passed or (check.state == UNCHECKED and decision.is_forced):
            return [check], (None, [])
        return [check], (RejectionReason(RejectionKind.VALIDATION_FAILED, check.reason), [check])


def _describe_internal_error(error: Exception, symbol: str) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    location = f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"
    return f"internal error while checking {symbol}: {error!r} at {location}"
