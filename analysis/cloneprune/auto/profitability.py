"""Heuristics that decide which clones are compiled, which is most of automatic mode's compile time.

A function is cloned only if newer instructions can speed it up and, given a profile, if it is hot.
"""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary

# Builtins that are a call or a long sequence on the baseline, and one instruction on newer targets.
_INSTRUCTION_BUILTINS = (
    *("popcount", "POPCOUNT", "parity", "floor", "ceil", "trunc", "rint", "nearbyint", "fma"),
    *("__atomic_fetch", "__atomic_add", "__atomic_sub", "__atomic_exchange", "__sync_"),
    *("__atomic_compare", "ATOMIC_"),
)
# Straight-line code needs this many statements, in total and per callee, to amortize an entry test.
_MIN_STATEMENTS, _MIN_STATEMENTS_PER_CALL = 100, 60
# With a profile: executed statements, as a fraction of the program's largest count.
_MIN_HOTNESS = 0.05
_MAX_STATEMENTS = 50_000
# Minimum fractions of the executed statements: in vectorizable loops, and actually vectorized.
_MIN_LOOP_FRACTION, _MIN_VECTORIZED_FRACTION = 0.15, 0.07
# That counts only statements with a vector form; this counts whole loops, with their addressing.
_MIN_VECTOR_LOOP_FRACTION = 0.15
# A function with long code outside its loops, and few expected iterations per call, either runs
# rarely or runs for each pixel or sample with a loop over its channels.
_MIN_SETUP_STATEMENTS, _MAX_SHORT_LOOP_ITERATIONS = 30, 20
# The highest gain that any clone reaches.
_MAX_GAIN = 0.9
# A clone's bytes per statement: a lower bound, and typical values before and after vectorization.
_MIN_BYTES_PER_STATEMENT, _BYTES_PER_LOOP_STATEMENT, _BYTES_PER_VECTORIZED_STATEMENT = 3, 13, 5
# The typical gain of a function that has loops of which only some will be vectorized.
_TYPICAL_LOOP_GAIN = 0.5
# GCC's static constructors, and the entry points of extension modules for common interpreters.
_INITIALIZER_PREFIXES = (
    *("_GLOBAL__sub_I", "PyInit_", "PyModExport_", "__pyx_pymod_exec_", "luaopen_", "R_init_"),
    "JNI_OnLoad",
)
# A larger function is compiled for wider vectors only with this vectorized fraction or gain.
_MAX_SMALL_FUNCTION_STATEMENTS, _MIN_FRACTION_FOR_WIDTH = 40, 0.3
# What wider vectors gain over a lower target's: usually at most, and within its vector loops.
_MAX_GAIN_FROM_WIDTH, _LOOP_GAIN_FROM_WIDTH = 0.35, 0.3


def check_profitability(
    summary: FunctionSummary, hotness: float | None, may_gain: bool
) -> OptionalRejection:
    """`hotness` is None without a profile. `may_gain` means that the caller knows of a benefit."""
    if "unoptimized" in summary.traits:
        return RejectionReason(RejectionKind.UNOPTIMIZED)
    if summary.statements > _MAX_STATEMENTS:
        return RejectionReason(RejectionKind.TOO_LARGE, _MAX_STATEMENTS)
    if hotness is not None:
        is_hot = hotness >= _MIN_HOTNESS or may_gain
        return None if is_hot else RejectionReason(RejectionKind.COLD_IN_PROFILE)
    if "cold" in summary.traits:
        return RejectionReason(RejectionKind.COLD)
    if summary.symbol.startswith(_INITIALIZER_PREFIXES) or "constructor" in summary.attributes:
        return RejectionReason(RejectionKind.RUNS_ONCE)
    return None if may_gain else _check_opportunity(summary)


def check_vectorization(
    summary: FunctionSummary, vectors: VectorizationSummary
) -> OptionalRejection:
    """Decides whether to run the remaining passes on a clone whose vectorizers made `vectors`."""
    fraction = summary.compute_work_fraction([vectors]) if vectors.has_vector_work else 0
    min_loop_statements = _MIN_VECTOR_LOOP_FRACTION * summary.statements_per_call
    has_vector_loops = vectors.loop_statements_per_call > min_loop_statements
    if fraction >= _MIN_VECTORIZED_FRACTION or has_vector_loops or _needs_no_vectors(summary):
        return None
    return RejectionReason(RejectionKind.LOW_VECTORIZATION, fraction, _MIN_VECTORIZED_FRACTION)


def predict_clone_from_summary(
    summary: FunctionSummary, has_callee_clones: bool
) -> tuple[int, float]:
    """Returns the bytes and the gain that a clone is likely to have, before it is compiled."""
    if has_callee_clones or not _depends_on_loops(summary):
        return summary.statements * _MIN_BYTES_PER_STATEMENT, _MAX_GAIN
    loop_fraction = summary.compute_work_fraction(summary.simple_loops)
    return summary.statements * _BYTES_PER_LOOP_STATEMENT, loop_fraction * _TYPICAL_LOOP_GAIN


def predict_clone_from_vectors(
    summary: FunctionSummary, vectors: VectorizationSummary
) -> tuple[int, float]:
    """Returns the bytes that a clone is likely to have, and the gain that it could reach."""
    size = vectors.statements * _BYTES_PER_VECTORIZED_STATEMENT
    if not _depends_on_loops(summary):
        return size, _MAX_GAIN
    vector_statements = max(vectors.statements_per_call, vectors.loop_statements_per_call)
    return size, min(vector_statements / max(summary.statements_per_call, 1), _MAX_GAIN)


def check_gain_from_width(
    summary: FunctionSummary,
    vectors: VectorizationSummary,
    gain: float,
    target: str,
    lower_target: str,
) -> OptionalRejection:
    """`vectors` and `gain` are from the AVX2 or SVE clone; higher targets vectorize little more."""
    is_small = summary.statements <= _MAX_SMALL_FUNCTION_STATEMENTS
    fraction = max(summary.compute_work_fraction([vectors]), gain)
    if is_small or fraction >= _MIN_FRACTION_FOR_WIDTH or _needs_no_vectors(summary):
        return None
    values = target, fraction, lower_target, _MIN_FRACTION_FOR_WIDTH
    return RejectionReason(RejectionKind.LOW_VECTORIZATION_FOR_TARGET, *values)


def predict_gain_from_width(lower: CloneDecision) -> float:
    """Returns the likely gain over the fallback version for wider vectors than those of `lower`."""
    summary, vectors, estimate = lower.summary, lower.vectors, lower.estimate
    if (
        not (vectors and estimate)
        # In these cases, new instructions can gain more than the width does.
        or summary.statements <= _MAX_SMALL_FUNCTION_STATEMENTS
        or _needs_no_vectors(summary)
        or lower.recipe.scalar_loops
        or (lower.rejection and not vectors.loop_statements_per_call)
    ):
        return _MAX_GAIN_FROM_WIDTH
    fraction = max(estimate.vector_cost / estimate.cost, summary.compute_work_fraction([vectors]))
    gain = _LOOP_GAIN_FROM_WIDTH * fraction
    if lower.rejection:
        gain = 1 - (1 - gain) * (1 - estimate.gain)
    return min(gain, _MAX_GAIN_FROM_WIDTH)


def has_long_straight_line_code(
    summary: FunctionSummary, min_statements: int, min_per_call: int
) -> bool:
    """Whether it has `min_statements` statements, and `min_per_call` for each call that it makes."""
    return summary.statements >= max(min_statements, min_per_call * summary.calls)


def _needs_no_vectors(summary: FunctionSummary) -> bool:
    return summary.measured_calls is not None or _has_scalar_gain(summary)


def _has_scalar_gain(summary: FunctionSummary) -> bool:
    """Hashes and ciphers are long sequences of rotations, which need no register copy with BMI2."""
    if "rotate" in summary.traits and summary.statements_per_call >= _MIN_STATEMENTS:
        return True
    return any(name.startswith(_INSTRUCTION_BUILTINS) for name in summary.builtins)


def _is_long_straight_line_code(summary: FunctionSummary) -> bool:
    is_long = has_long_straight_line_code(summary, _MIN_STATEMENTS, _MIN_STATEMENTS_PER_CALL)
    return is_long and summary.statements_per_call >= _MIN_STATEMENTS


def _depends_on_loops(summary: FunctionSummary) -> bool:
    """Whether a clone must vectorize loops to gain."""
    has_loop_work = summary.compute_work_fraction(summary.simple_loops) >= _MIN_LOOP_FRACTION
    return has_loop_work and "vector" not in summary.traits and not _has_scalar_gain(summary)


def _check_opportunity(summary: FunctionSummary) -> OptionalRejection:
    if "vector" in summary.traits or _has_scalar_gain(summary):
        return None
    if "vectorizer" not in summary.traits:
        return RejectionReason(RejectionKind.VECTORIZER_DISABLED)
    if _depends_on_loops(summary):
        return _check_setup(summary)
    if _is_long_straight_line_code(summary):
        return None
    if summary.loops:
        loop_fraction = summary.compute_work_fraction(summary.simple_loops)
        return RejectionReason(RejectionKind.LOW_LOOP_FRACTION, loop_fraction, _MIN_LOOP_FRACTION)
    return RejectionReason(RejectionKind.NO_OPPORTUNITY, _MIN_STATEMENTS, _MIN_STATEMENTS_PER_CALL)


def _check_setup(summary: FunctionSummary) -> OptionalRejection:
    """A vector loop's own set-up makes a call with three or four iterations slower."""
    loops = summary.simple_loops
    iteration_count = sum([loop.statements_per_call / loop.statements for loop in loops])
    body_statements = sum([loop.statements_per_call for loop in loops]) / iteration_count
    is_setup_long = summary.setup_statements >= max(_MIN_SETUP_STATEMENTS, body_statements)
    may_gain_in_setup = summary.setup_statements >= _MIN_STATEMENTS
    may_gain_in_setup &= _is_long_straight_line_code(summary)
    if is_setup_long and iteration_count < _MAX_SHORT_LOOP_ITERATIONS and not may_gain_in_setup:
        return RejectionReason(RejectionKind.LONG_SETUP, summary.setup_statements, body_statements)
    return None
