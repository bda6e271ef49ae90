"""Decides whether one function can replace another, assuming that their callees are equivalent.

This implements a verdict's first two rules (docs/verdicts.md): the variant needs no instruction that
the fallback's target lacks, and it is the same code, or a compiler's clone that is no cheaper. The
callee pairs that must also be equivalent are returned for `coverage` to check.
"""

from cloneprune.code import floating_point, reasons
from cloneprune.code.cost import compute_relative_gain, estimate_cost
from cloneprune.code.instructions import InstructionChecker
from cloneprune.formats.record import CompiledFunction, CompileSettings, Record, VersionSet
from cloneprune.policy import Policy
lazy from cloneprune.code.equivalence import BodyMismatch, CallPairs, match_bodies
lazy from cloneprune.versions.forwarding import get_forwarding_target

# Register allocation and block layout alone change the cost by about this fraction.
_COST_NOISE = 0.02


class PairResult:
    """Unless `calls` is None, the fallback can replace the variant if each callee pair matches."""

    def __init__(self, reason: str, calls: CallPairs | None = None, is_same: bool = False) -> None:
        # `is_same` means equal code, so any cost difference is due to register allocation.
        self.reason, self.calls, self.is_same = reason, calls, is_same
        # Whether `calls` holds the forwarding targets of the two functions instead of callees.
        self.is_forwarded = False
        # Whether the variant's only new instructions are VEX encodings of the fallback's.
        self.is_recoding = False


class VersionComparer:
    def __init__(self, record: Record, policy: Policy, checker: InstructionChecker) -> None:
        self.record, self.policy, self.checker = record, policy, checker
        self.version_sets: dict[str, VersionSet] = {}
        for version_set in record.version_sets:
            symbols = [version.symbol for version in version_set.versions]
            self.version_sets |= dict.fromkeys([version_set.dispatcher, *symbols], version_set)
        # Maps each symbol to a name that is equal for all versions of its source function.
        self.origins = {
            symbol: function.source_name for symbol, function in record.functions.items()
        }
        self.origins |= {symbol: owner.symbol for symbol, owner in self.version_sets.items()}
        self._results: dict[tuple[CompiledFunction, CompiledFunction, bool], PairResult] = {}
        self._costs: dict[CompiledFunction, float] = {}

    def compare_functions(
        self, variant: CompiledFunction, fallback: CompiledFunction, same_source: bool
    ) -> PairResult:
        if (key := (variant, fallback, same_source)) not in self._results:
            self._results[key] = _FunctionPair(self, *key).compare_pair()
        return self._results[key]

    def estimate_gain(self, variant: CompiledFunction, fallback: CompiledFunction) -> float:
        for function in (variant, fallback):
            if function not in self._costs:
                self._costs[function] = estimate_cost(function)
        return compute_relative_gain(self._costs[variant], self._costs[fallback])


class _FunctionPair:
    def __init__(
        self,
        owner: VersionComparer,
        variant: CompiledFunction,
        fallback: CompiledFunction,
        same_source: bool,
    ) -> None:
        self._comparer, self._record, self._origins = owner, owner.record, owner.origins
        self._pair = self._variant, self._fallback = variant, fallback
        self._settings = [
            self._record.settings.get(f.symbol) or CompileSettings() for f in self._pair
        ]
        # Clones may call copies of hand-written versions, which have no source in common.
        self._same_source = same_source and not any(s.assumptions for s in self._settings)

    def compare_pair(self) -> PairResult:
        for function in self._pair:
            if function.unknown:
                return PairResult(reasons.describe_unsupported(function))
        new_instructions = self._comparer.checker.find_unsupported(*self._pair)
        name = reasons.get_display_name(self._fallback)
        if new_instructions:
            result = self._evaluate_new_instructions(new_instructions)
        else:
            result = self._compare_code(name, reasons.format_sizes(*self._pair))
        if result.calls is None:
            return result
        if self._settings[0].options != self._settings[1].options:
            return PairResult(
                f"has other options than {name}, besides its instruction set and tuning"
            )
        if result.is_forwarded:
            return result
        if self._settings[0].assumptions != self._settings[1].assumptions:
            return PairResult(f"has the statements of {name}, but GCC assumes other things of them")
        variant_roundings, fallback_roundings = map(floating_point.count_x87_roundings, self._pair)
        if variant_roundings != fallback_roundings:
            return PairResult(f"rounds x87 values at other points than {name}")
        return result

    def _compare_code(self, name: str, sizes: str) -> PairResult:
        variant, fallback = self._pair
        unshared = set(variant.machine_callees) ^ set(fallback.machine_callees)
        if library_callees := sorted(unshared.difference(self._origins)):
            reason = f"only one of it and {name} calls {', '.join(library_callees[:3])}"
            return self._match_forwarding_targets(name) or PairResult(reason)
        if variant.gimple_text == fallback.gimple_text:
            calls = list(zip(variant.callees, fallback.callees, strict=True))
            return PairResult(f"same as {name} {sizes}", calls, is_same=True)
        try:
            bodies = variant.body, fallback.body
            calls = match_bodies(*bodies, self._origins, self._record.parse_constants())
        except BodyMismatch as difference:
            forwarded = self._match_forwarding_targets(name)
            return forwarded or self._evaluate_difference(difference, name, sizes)
        reason = f"same as {name} apart from operand and statement order {sizes}"
        return PairResult(reason, calls, is_same=True)

    def _match_forwarding_targets(self, name: str) -> PairResult | None:
        """Identical code folding turns one of two equal functions into a jump to the other."""
        (variant, fallback), record = self._pair, self._record
        targets = get_forwarding_target(variant, record), get_forwarding_target(fallback, record)
        is_forwarded = targets != (variant.symbol, fallback.symbol)
        if not is_forwarded or variant.body.signature != fallback.body.signature:
            return None
        result = PairResult(f"same as {name} once jumps are followed", [targets], is_same=True)
        result.is_forwarded = True
        return result

    def _has_same_rounding(self) -> bool:
        """Both functions must be compilations of one source function."""
        return floating_point.has_same_contractions(*self._pair) and (
            self._variant.gimple_text == self._fallback.gimple_text
            or not floating_point.may_reassociate(*self._pair, self._settings[0].is_fast_math)
        )

    def _evaluate_difference(self, difference: BodyMismatch, name: str, sizes: str) -> PairResult:
        reason, body = f"differs from {name} in {difference.description}", self._variant.body
        if difference.site:
            block, index = difference.site
            reason += reasons.format_location(
                self._record, body.parse_notes()[block].locations[index]
            )
        if not self._same_source:
            return PairResult(f"{reason} {sizes}")
        if floating_point.collect_operations(body) != floating_point.collect_operations(
            self._fallback.body
        ):
            return PairResult(f"{reason}, with other floating-point operations {sizes}")
        gain = self._comparer.estimate_gain(*self._pair)
        if gain > max(_COST_NOISE, self._comparer.policy.min_gain or 0):
            return PairResult(f"{reason}, and costs {gain:.0%} less {sizes}")
        if not self._has_same_rounding():
            return PairResult(f"{reason}, and may round differently {sizes}")
        if (calls := self._pair_callees()) is None:
            return PairResult(f"{reason}, with other callees {sizes}")
        benefit = "is no cheaper" if gain <= _COST_NOISE else f"gains only {gain:.1%}"
        return PairResult(f"{reason}, but has no new instruction and {benefit} {sizes}", calls)

    def _evaluate_new_instructions(self, instructions: set[str]) -> PairResult:
        is_x86, min_gain = self._record.architecture == "x86-64", self._comparer.policy.min_gain
        reason = reasons.describe_new_instructions(self._record, *self._pair, instructions)
        is_recoding = is_x86 and reasons.is_vex_reencoding(self._fallback, instructions)
        reason, calls = reason + ", only a VEX encoding" * is_recoding, None
        if not self._same_source or min_gain is None:
            reason += f" {reasons.format_sizes(*self._pair)}"
        elif (gain := self._comparer.estimate_gain(*self._pair)) >= min_gain:
            reason += f", gaining {gain:.1%}"
        elif not self._has_same_rounding():
            reason += ", which may round differently"
        elif (calls := self._pair_callees()) is None:
            reason += ", with other callees"
        else:
            reason += f", but gains {gain:.1%}, below the minimum of {min_gain:.1%}"
        result = PairResult(reason, calls)
        result.is_recoding = is_recoding
        return result

    def _pair_callees(self) -> CallPairs | None:
        """Pair all callees of equal origin, since no statement correspondence is known."""
        left, right = map(self._group_callees, self._pair)
        if left.keys() != right.keys():
            return None
        return [(a, b) for origin in left for a in left[origin] for b in right[origin]]

    def _group_callees(self, function: CompiledFunction) -> dict[str, list[str]]:
        callees_by_origin: dict[str, list[str]] = {}
        for callee in dict.fromkeys(function.callees):
            if callee in self._origins:
                callees_by_origin.setdefault(self._origins[callee], []).append(callee)
        return callees_by_origin
