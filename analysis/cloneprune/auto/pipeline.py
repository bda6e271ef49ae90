"""The clone pipeline of `--auto` and `--tune`, from each function's summary to the last reply.

A legal function is compiled, and then its clones, from the lowest target up. Each clone is compiled
to the vectorizers and then to the end, estimated, validated, and kept or dropped. A clone that fails
validation is recompiled with restricted options. A `SelectionStrategy` decides what is profitable.
"""

from cloneprune.auto import legality
from cloneprune.auto.decisions import CloneDecision, build_verdicts
from cloneprune.auto.function_profile import FunctionProfile
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.recipes import create_recipe, restrict_options
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.auto.targets import parse_targets
from cloneprune.formats import check
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.record import CompiledFunction
from cloneprune.formats.reply import Reply
from cloneprune.policy import Policy

# Most files have no function to clone.
lazy from cloneprune.auto.estimates import CloneEstimator
lazy from cloneprune.auto.inlining import retain_callee, select_callees
lazy from cloneprune.auto.machine_rules import check_link_dependencies
lazy from cloneprune.auto.reassociation import has_cancelling_operations
lazy from cloneprune.auto.reference import compile_references
lazy from cloneprune.auto.specialization import check_specialization
lazy from cloneprune.auto.validation import CloneValidator

_MAX_RETRIES = 2


class SelectionStrategy:
    """Hooks, in the order of their calls. A hook that returns a reason rejects the clone."""

    # Whether clones of one function with equal GIMPLE share a validation result.
    caches_validation = False
    # The pipeline sets this for each function that it compiles.
    estimator: CloneEstimator

    def __init__(self, plugin: PluginConnection, policy: Policy) -> None:
        self.plugin, self.policy = plugin, policy
        architecture = plugin.record.architecture
        best_first = parse_targets(policy.targets, architecture) if policy.targets else []
        plugin.targets = [target.to_plan_target() for target in best_first]
        # Lowest priority first.
        self.targets = best_first[::-1]

    def start_function(self, summary: FunctionSummary) -> FunctionProfile:
        """May set `targets` and `policy` for this function."""
        return FunctionProfile()

    def check_summary(self, decision: CloneDecision, is_named: bool) -> OptionalRejection:
        """Runs before the original is compiled. `is_named` says whether `--keep` matches it."""

    def adapt_recipe(self, decision: CloneDecision) -> None:
        """Runs once, and may change the default recipe in `decision.recipe`."""

    def prepare_entry(self, decision: CloneDecision, entry: CloneEntry) -> OptionalRejection:
        """Runs before each compile of the clone, and may change `entry`."""

    def check_vectors(
        self, decision: CloneDecision, vectors: VectorizationSummary
    ) -> OptionalRejection:
        """Runs after the vectorizers."""

    def check_code(self, original: CompiledFunction, clone: CompiledFunction) -> OptionalRejection:
        """Runs after the last pass."""

    def check_estimate(self, decision: CloneDecision) -> tuple[OptionalRejection, bool]:
        """Also returns whether to validate the clone, which a report may need despite a reason."""
        raise NotImplementedError

    def select_clone(self, decision: CloneDecision) -> OptionalRejection:
        """Sets `is_kept` if the clone, which is valid and has no rejection, is to be kept now."""

    def restrict_recipe(self, decision: CloneDecision) -> bool:
        """Returns whether it changed the recipe of a clone that this strategy has rejected."""
        return False

    def list_variants(self, decision: CloneDecision) -> list[CloneDecision]:
        """Returns further clones to compile for the target of `decision`, with other recipes."""
        return []

    def release_function(self, decisions: list[CloneDecision]) -> None:
        self.plugin.release_function()

    def finish_file(self, decisions: list[CloneDecision]) -> None:
        """Runs after the last function, while deferred clones can still be compiled."""

    def complete_reply(self, reply: Reply, decisions: list[CloneDecision]) -> None:
        """Adds the strategy's own entries and sections for a dump or a report."""


def clone_file(strategy: SelectionStrategy) -> Reply:
    plugin, decisions = strategy.plugin, []
    while summary := plugin.read_next_summary():
        profile = strategy.start_function(summary)
        if "versioned" in summary.traits:
            # versions/ decides on functions that the source multiversions.
            plugin.skip_function()
        else:
            decisions += _clone_function(strategy, summary, profile)
    strategy.finish_file(decisions)
    plugin.finish_functions()
    reply = Reply(plugin.record)
    reply.warnings = plugin.warnings
    if plugin.record.pop_sections("explain"):
        reply.plan.targets = plugin.targets
        reply.verdicts = build_verdicts(plugin.record, decisions, plugin.assembler)
        estimates = [decision.estimate for decision in decisions if decision.is_allocatable]
        reply.sections["offers"] = [estimate.to_row() for estimate in estimates if estimate]
        reply.sections[check.SECTION] = [
            result.to_row(decision.symbol) for decision in decisions for result in decision.checks
        ]
        reply.sections[check.MACHINE_SECTION] = [
            decision.machine_check.to_row(decision.symbol)
            for decision in decisions
            if decision.machine_check
        ]
        reply.sections["code-size"] = plugin.get_code_size().to_rows()
        strategy.complete_reply(reply, decisions)
    return reply


def _clone_function(
    strategy: SelectionStrategy, summary: FunctionSummary, profile: FunctionProfile
) -> list[CloneDecision]:
    plugin, relaxes_fp = strategy.plugin, strategy.policy.relaxes_floating_point
    if callees := profile.inlined_callees:
        profile.inlined_callees = select_callees(plugin, summary, callees, relaxes_fp)
    decisions = [CloneDecision(summary, target) for target in strategy.targets]
    for decision in decisions:
        decision.rejection = _choose_recipe(strategy, decision, profile)
    candidates = [decision for decision in decisions if not decision.rejection]
    if not candidates and not profile.is_inlined:
        plugin.skip_function()
        return decisions
    original = reference = plugin.compile_original(summary)
    unweighted_original = original if profile.branch_weights else None
    if profile.is_inlined:
        retain_callee(plugin, summary)
    if candidates and (profile.inlined_callees or profile.branch_weights):
        original, reference = compile_references(plugin, original, candidates, relaxes_fp)
    strategy.estimator = CloneEstimator(reference, "merged" in summary.traits, unweighted_original)
    pipeline, reported_decisions = _FunctionPipeline(strategy, original), []
    for decision in decisions:
        reported_decisions.append(decision)
        if not decision.rejection:
            pipeline.compile_with_retries(decision)
            for variant in strategy.list_variants(decision):
                pipeline.compile_with_retries(variant)
                reported_decisions += [variant] if variant.code else []
    strategy.release_function(decisions)
    return reported_decisions


def _choose_recipe(
    strategy: SelectionStrategy, decision: CloneDecision, profile: FunctionProfile
) -> OptionalRejection:
    """Sets `decision.recipe`, unless the function's summary already rules the clone out."""
    summary, record = decision.summary, strategy.plugin.record
    relaxes_fp = strategy.policy.relaxes_floating_point
    if rejection := legality.check_legality(summary, relaxes_fp):
        return rejection
    if (is_named := strategy.policy.get_override(summary.symbol, summary.source_name)) is False:
        return RejectionReason(RejectionKind.DROPPED_BY_NAME)
    if rejection := strategy.check_summary(decision, bool(is_named)):
        return rejection
    baseline = record.targets[summary.target]
    if recipe := create_recipe(summary, baseline, decision.target, record.architecture, relaxes_fp):
        decision.recipe = recipe
        recipe.branch_weights = profile.branch_weights
        recipe.inlined_callees = profile.inlined_callees
        recipe.reassociates_reductions = (
            strategy.policy.reassociates_reductions and "floats" in summary.traits
        )
        strategy.adapt_recipe(decision)
    return None if recipe else RejectionReason(RejectionKind.NO_NEW_FEATURES)


class _FunctionPipeline:
    """Compiles the clones of one original, and holds the state that they share."""

    def __init__(self, strategy: SelectionStrategy, original: CompiledFunction) -> None:
        self._strategy, self._plugin, self._original = strategy, strategy.plugin, original
        self._validator = CloneValidator(self._plugin, strategy.policy, strategy.caches_validation)

    def compile_with_retries(self, decision: CloneDecision) -> None:
        for retry_count in range(_MAX_RETRIES + 1):
            failure_count = len(decision.failed_checks)
            decision.rejection = self._compile_clone(decision)
            self._plugin.close_clone(decision.is_kept)
            if retry_count == _MAX_RETRIES or not self._restrict_recipe(decision, failure_count):
                return

    def _restrict_recipe(self, decision: CloneDecision, old_failure_count: int) -> bool:
        """Returns whether another compile of the clone may succeed."""
        rejection, recipe = decision.rejection, decision.recipe
        if (
            rejection
            and rejection.kind is RejectionKind.NEW_LINK_DEPENDENCY
            and recipe.branch_weights
        ):
            recipe.branch_weights = {}
            return True
        if len(decision.failed_checks) == old_failure_count:
            return self._strategy.restrict_recipe(decision)
        snapshots = self._plugin.get_snapshots(decision.symbol)
        return restrict_options(recipe, decision.failed_checks[-1], snapshots)

    def _check_recipe(self, decision: CloneDecision) -> OptionalRejection:
        """Applies the rules that need the original's GIMPLE, and may change the recipe."""
        recipe = decision.recipe
        if not recipe.reassociates_reductions and not recipe.constant_arguments:
            return None
        snapshots = self._plugin.get_snapshots(self._original.symbol)
        if recipe.reassociates_reductions and (
            not snapshots or has_cancelling_operations(snapshots[0])
        ):
            recipe.reassociates_reductions = False
        if not recipe.constant_arguments:
            return None
        relaxes_fp = self._strategy.policy.relaxes_floating_point
        indices = set(recipe.constant_arguments)
        return check_specialization(decision.summary, indices, snapshots, relaxes_fp)

    def _compile_clone(self, decision: CloneDecision) -> OptionalRejection:
        strategy, plugin = self._strategy, self._plugin
        entry = CloneEntry(decision.summary.symbol, decision.target.name, "", decision.recipe, True)
        decision.machine_check = None
        if decision.recipe_name:
            entry.recipe_name = decision.recipe_name
            decision.symbol = entry.get_candidate_symbol(decision.target.suffix)
        if rejection := self._check_recipe(decision) or strategy.prepare_entry(decision, entry):
            return rejection
        decision.vectors = plugin.start_clone(entry)
        if decision.vectors is None:
            return RejectionReason(RejectionKind.EARLY_COMPILE_ERROR)
        if rejection := strategy.check_vectors(decision, decision.vectors):
            return rejection
        if (clone := plugin.finish_clone(entry, decision.symbol)) is None:
            return RejectionReason(RejectionKind.LATE_COMPILE_ERROR)
        rejection = check_link_dependencies(plugin, decision, clone)
        if rejection := rejection or strategy.check_code(self._original, clone):
            return rejection
        decision.code = self._original, clone
        decision.estimate = strategy.estimator.estimate_clone(entry, clone, decision.callees)
        rejection, needs_validation = strategy.check_estimate(decision)
        if not needs_validation:
            return rejection
        failure, failed_checks = self._validator.validate_clone(decision, entry)
        if not rejection:
            decision.failed_checks += failed_checks
        failure = failure or self._validator.run_machine_code(decision, entry, not rejection)
        decision.is_allocatable = not failure and not decision.is_forced
        return rejection or failure or strategy.select_clone(decision)
