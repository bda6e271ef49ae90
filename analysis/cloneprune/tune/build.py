"""The selection strategy of `--tune`: keeps every valid clone that might gain, in several recipes.

In a build of `cloneprune optimize`, only the hot functions get candidates, in more recipes.
Estimates decide nothing here. The report lists each candidate's estimate, and its plan has no entry.
"""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.function_profile import FunctionProfile
from cloneprune.auto.pipeline import SelectionStrategy
from cloneprune.auto.profitability import (
    check_profitability,
    check_vectorization,
    has_long_straight_line_code,
)
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.auto.specialization import LoopParameter, find_loop_parameters
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.plan import CloneEntry
from cloneprune.formats.record import CompiledFunction
from cloneprune.formats.reply import Reply
from cloneprune.formats.syntax import escape_field
from cloneprune.options import WORKSPACE
from cloneprune.policy import Policy
from cloneprune.tune.hot_functions import CompileBudget, HotFunction, read_hot_functions
from cloneprune.tune.recipes import DEFAULT, SCALAR, TUNE_RECIPES, create_variant_recipes

# plugin/runtime/tuning.c has call counters for the original and this many candidates.
MAX_CANDIDATES = 31
# The report section that lists functions with a candidate that omits a call of the original.
DROPS_CALLS_SECTION = "drops-calls"
# The report section with a row for each `LoopParameter` of a function with candidates.
LOOP_PARAMETERS_SECTION = "loop-parameters"
# Shorter straight-line code cannot amortize an entry test, and with fewer statements per call the
# callees dominate the time.
_MIN_STATEMENTS, _MIN_PER_CALL = 40, 10
_NO_LOOP_PATTERNS = "-fno-tree-loop-distribute-patterns"


class TuningSelection(SelectionStrategy):
    caches_validation = True
    # The name of the current function's original and of each kept clone, by normalized assembly.
    _names_by_code: dict[str, str]
    # Empty unless the current function is hot.
    _hot_function: HotFunction

    def __init__(self, plugin: PluginConnection, policy: Policy) -> None:
        super().__init__(plugin, policy)
        workspace = plugin.record.options.get(WORKSPACE.name)
        self._hot_functions = read_hot_functions(workspace[-1]) if workspace else None
        self._required_names: list[str] = []
        self._has_valid_vectors = False
        self._loop_parameters: dict[str, list[LoopParameter]] = {}
        self._compile_budget = CompileBudget()

    def start_function(self, summary: FunctionSummary) -> FunctionProfile:
        functions = self._hot_functions or {}
        self._hot_function = function = functions.get(summary.symbol) or HotFunction()
        self._has_valid_vectors, profile = False, FunctionProfile()
        profile.branch_weights = function.branch_weights
        profile.inlined_callees = function.inlined_callees
        profile.is_inlined = any(summary.symbol in f.inlined_callees for f in functions.values())
        return profile

    def check_summary(self, decision: CloneDecision, is_named: bool) -> OptionalRejection:
        summary, decision.recipe_name, self._names_by_code = decision.summary, DEFAULT, {}
        if "scalable-vector-abi" in summary.traits:
            return RejectionReason(RejectionKind.SVE_ABI)
        if self._hot_functions is not None and not is_named:
            is_hot = decision.target.name in self._hot_function.seconds_by_target
            return check_profitability(summary, hotness=float(is_hot), may_gain=False)
        may_gain = has_long_straight_line_code(summary, _MIN_STATEMENTS, _MIN_PER_CALL)
        may_gain |= any(loop.statements >= _MIN_PER_CALL * loop.calls for loop in summary.loops)
        return None if is_named else check_profitability(summary, None, may_gain)

    def prepare_entry(self, decision: CloneDecision, entry: CloneEntry) -> OptionalRejection:
        if (seconds := self._hot_function.seconds_by_target.get(entry.target)) is None:
            return None
        if decision.recipe_name == DEFAULT and not decision.checks:
            self._compile_budget.reset_limit(seconds)
            if self._needs_vectors(decision) and not (seconds or self._has_valid_vectors):
                # This target cannot be timed, and a lower one gives no reason to expect a gain.
                return RejectionReason(RejectionKind.NOT_VECTORIZED)
        may_overrun = decision.recipe_name in self._required_names
        if decision.recipe_name == DEFAULT or self._compile_budget.has_time_left(may_overrun):
            return None
        return RejectionReason(RejectionKind.TOO_MANY_CANDIDATES, len(self._names_by_code))

    def check_vectors(
        self, decision: CloneDecision, vectors: VectorizationSummary
    ) -> OptionalRejection:
        is_redundant = self._needs_vectors(decision) and not vectors.has_vector_work
        return RejectionReason(RejectionKind.NOT_VECTORIZED) if is_redundant else None

    def check_code(self, original: CompiledFunction, clone: CompiledFunction) -> OptionalRejection:
        self._names_by_code = self._names_by_code or {_normalize_code(original): "the original"}
        name = self._names_by_code.get(_normalize_code(clone))
        return RejectionReason(RejectionKind.DUPLICATE_CODE, name) if name else None

    def check_estimate(self, decision: CloneDecision) -> tuple[OptionalRejection, bool]:
        assert decision.code
        if len(self._names_by_code) > MAX_CANDIDATES:
            return RejectionReason(RejectionKind.TOO_MANY_CANDIDATES, MAX_CANDIDATES), False
        if new_callees := _get_callees(decision.code[1]) - _get_callees(decision.code[0]):
            return RejectionReason(RejectionKind.NEW_LIBRARY_CALL, min(new_callees)), False
        return None, True

    def select_clone(self, decision: CloneDecision) -> OptionalRejection:
        assert decision.code and decision.estimate
        if not decision.estimate.entry.fingerprint:
            return RejectionReason(RejectionKind.NO_FINGERPRINT)
        self._names_by_code[_normalize_code(decision.code[1])] = decision.symbol
        decision.is_kept = True
        if (vectors := decision.vectors) and vectors.has_vector_work:
            self._has_valid_vectors |= not check_vectorization(decision.summary, vectors)
        self._get_loop_parameters(decision)
        return None

    def restrict_recipe(self, decision: CloneDecision) -> bool:
        """A new call is usually one of `memset` or `memcpy` that replaces a loop."""
        rejection, options = decision.rejection, decision.recipe.options
        has_new_call = rejection and rejection.kind is RejectionKind.NEW_LIBRARY_CALL
        if not has_new_call or _NO_LOOP_PATTERNS in options:
            return False
        options.append(_NO_LOOP_PATTERNS)
        return True

    def list_variants(self, decision: CloneDecision) -> list[CloneDecision]:
        """The variants inherit the options that retries have added to the default recipe."""
        unfinished = (RejectionKind.NOT_VECTORIZED, RejectionKind.LATE_COMPILE_ERROR)
        if not decision.vectors or (decision.rejection and decision.rejection.kind in unfinished):
            return []
        # If the default recipe fails validation, other vector code would too, and failing is slow.
        may_pass = not decision.checks or decision.checks[-1].has_passed
        variants = []
        names = self._hot_function.recipes_by_target.get(decision.target.name, TUNE_RECIPES)
        arguments = {
            index: value
            for index, value in self._hot_function.constant_arguments.items()
            if any(parameter.index == index for parameter in self._get_loop_parameters(decision))
        }
        recipes = create_variant_recipes(decision, decision.vectors, names, arguments)
        for name, recipe in recipes.items():
            if not self._needs_vectors(decision) if SCALAR in name.split("_") else may_pass:
                variants.append(variant := CloneDecision(decision.summary, decision.target))
                variant.recipe, variant.recipe_name = recipe, name
        required = variants[: self._hot_function.min_variant_count]
        self._required_names = [variant.recipe_name for variant in required]
        return variants

    def finish_file(self, decisions: list[CloneDecision]) -> None:
        for decision in decisions:
            decision.estimate = decision.estimate if decision.is_kept else None

    def complete_reply(self, reply: Reply, decisions: list[CloneDecision]) -> None:
        symbols = set()
        for decision, verdict in zip(decisions, reply.verdicts, strict=True):
            if decision.is_kept and decision.code:
                verdict.reason = f"{decision.recipe_name} candidate: {verdict.reason}"
                if _get_callees(decision.code[0]) != _get_callees(decision.code[1]):
                    symbols.add(decision.code[0].symbol)
        reply.sections[DROPS_CALLS_SECTION] = sorted(symbols)
        reply.sections[LOOP_PARAMETERS_SECTION] = [
            "\t".join([escape_field(symbol), *parameter.to_fields()])
            for symbol, parameters in self._loop_parameters.items()
            for parameter in parameters
        ]

    def _get_loop_parameters(self, decision: CloneDecision) -> list[LoopParameter]:
        summary, relaxes_fp = decision.summary, self.policy.relaxes_floating_point
        if summary.symbol not in self._loop_parameters:
            # The first function of `code` has the loops of any inlined callees too.
            symbol = decision.code[0].symbol if decision.code else summary.symbol
            parameters = find_loop_parameters(
                summary, self.plugin.get_snapshots(symbol), relaxes_fp
            )
            self._loop_parameters[summary.symbol] = parameters
        return self._loop_parameters[summary.symbol]

    def _needs_vectors(self, decision: CloneDecision) -> bool:
        """Whether a lower target's candidates already have this target's scalar code."""
        return any(map(decision.target.adds_only_vector_features, self.targets))


def _get_callees(function: CompiledFunction) -> set[str]:
    """Omits the stack protector's failure handler, which a correct run never calls."""
    return set(function.machine_callees) - {"__stack_chk_fail"}


def _normalize_code(function: CompiledFunction) -> str:
    """Returns the assembly without the numbers of local labels and constant pool entries."""
    first, *rest = function.machine.text.split(".L")
    return "".join([first, *[fragment.lstrip("C0123456789") for fragment in rest]])
