"""The selection strategy of `--plan`: decides again on clone entries whose fingerprints differ.

The plugin sends one stale entry with each function summary, after the callees that it inlines. The
plan has already found the clone profitable, often by measurement, so a legal and valid clone is kept
unless it has become slower.
"""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.function_profile import FunctionProfile
from cloneprune.auto.pipeline import SelectionStrategy
from cloneprune.auto.profitability import check_profitability
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.recipe_transfer import transfer_choices
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.auto.specialization import remove_specialization
from cloneprune.auto.targets import CloneTarget
from cloneprune.errors import UsageError
from cloneprune.formats.function_summary import FunctionSummary
from cloneprune.formats.plan import STALE_SECTION, CloneEntry, PlanTarget
from cloneprune.formats.reply import Reply
from cloneprune.formats.syntax import split_rows
from cloneprune.policy import Policy

# Smaller differences between two estimated costs are within the model's error.
_COST_TOLERANCE = 1.05


class StaleSelection(SelectionStrategy):
    # The current function's entry, as the plan has it.
    _entry: CloneEntry

    def __init__(self, plugin: PluginConnection, policy: Policy) -> None:
        super().__init__(plugin, policy)
        # The symbol, the target and the reason for each entry that does not reach the pipeline.
        self._unusable_entries: list[tuple[str, str, str]] = []

    def start_function(self, summary: FunctionSummary) -> FunctionProfile:
        (((role,), body),) = self.plugin.record.pop_sections(STALE_SECTION)
        self.targets, profile = [], FunctionProfile()
        if role == "callee":
            profile.is_inlined = True
            return profile
        target_tokens, entry_tokens = (row.split("\t")[1:] for row in split_rows(body))
        if reason := self._load_entry(summary, target_tokens, entry_tokens):
            self._unusable_entries.append((summary.symbol, target_tokens[0], reason))
            return profile
        recipe = self._entry.recipe
        is_relaxed = recipe.relaxes_fp and role == "authentic"
        self.policy.relaxes_floating_point = is_relaxed
        self.policy.reassociates_reductions = is_relaxed and recipe.reassociates_reductions
        profile.branch_weights = recipe.branch_weights
        # Only a clone with an entry test has a stack guard.
        profile.inlined_callees = recipe.inlined_callees if self._entry.has_entry_test else []
        return profile

    def check_summary(self, decision: CloneDecision, is_named: bool) -> OptionalRejection:
        return check_profitability(decision.summary, hotness=0, may_gain=True)

    def adapt_recipe(self, decision: CloneDecision) -> None:
        transfer_choices(self._entry, decision)

    def prepare_entry(self, decision: CloneDecision, entry: CloneEntry) -> OptionalRejection:
        entry.has_entry_test = self._entry.has_entry_test
        return None

    def check_estimate(self, decision: CloneDecision) -> tuple[OptionalRejection, bool]:
        assert decision.estimate
        # If the estimate was already against the clone, a measurement or the user overruled it.
        max_cost_percent = max(self._entry.cost_percent, 100) * _COST_TOLERANCE
        if decision.estimate.entry.cost_percent > max_cost_percent:
            return RejectionReason(RejectionKind.SLOWER, -decision.estimate.gain), False
        return None, True

    def select_clone(self, decision: CloneDecision) -> OptionalRejection:
        decision.is_kept = True
        return None

    def restrict_recipe(self, decision: CloneDecision) -> bool:
        return not decision.is_kept and remove_specialization(decision.recipe)

    def complete_reply(self, reply: Reply, decisions: list[CloneDecision]) -> None:
        for symbol, target, reason in self._unusable_entries:
            reply.add_reason(symbol, target, reason)
        for verdict in reply.verdicts:
            reason = verdict.reason.removeprefix("not cloned: ")
            reply.add_reason(verdict.subject.symbol, verdict.target, reason)

    def _load_entry(
        self, summary: FunctionSummary, target_tokens: list[str], entry_tokens: list[str]
    ) -> str:
        """Sets `_entry` and the targets. Returns why the entry cannot be used, or ""."""
        if "versioned" in summary.traits:
            return "the source now multiversions it"
        try:
            self._entry = CloneEntry.from_tokens(entry_tokens)
            planned_target = PlanTarget.from_tokens(target_tokens)
            target = CloneTarget(planned_target.name, self.plugin.record.architecture)
        except UsageError:
            return f"its target does not exist on {self.plugin.record.architecture}"
        except ValueError as error:
            return f"its plan line is invalid: {error}"
        # The plugin compiles and dispatches by the plan's definition, which no check covers.
        if vars(planned_target) != vars(target.to_plan_target()):
            return "the plan's definition of its target is not cloneprune's"
        self.targets, self.plugin.targets = [target], [planned_target]
        return ""
