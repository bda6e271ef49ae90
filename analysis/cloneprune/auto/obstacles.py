"""Classifies why loops are not vectorized, from a record's `loops` sections.

Obstacles only explain decisions. They never affect one, because a build without a dump or a report
does not collect them.
"""

from cloneprune.formats.obstacle import LoopObstacle, ObstacleKind
from cloneprune.formats.record import Record
from cloneprune.formats.syntax import split_rows, unescape_field

# Substrings of the vectorizer's messages in GCC 12 to 16, in lower case. The first match wins, so
# a specific cause precedes the general failure that GCC reports after it.
_MESSAGE_PATTERNS = (
    (ObstacleKind.SIDE_EFFECT, ("volatile", "can throw", "clobbers memory", "abnormal loop exit")),
    (ObstacleKind.ALREADY_VECTOR_CODE, ("vector stmt in loop",)),
    (ObstacleKind.CONTROL_FLOW, ("control flow", "latch block not empty", "incoming edges")),
    (
        ObstacleKind.UNKNOWN_TRIP_COUNT,
        ("iterations cannot be computed", "exit condition", "uncounted loop", "scalar evolution"),
    ),
    (
        ObstacleKind.RECURRENCE,
        ("unsupported use", "def-use cycle", "dependence cycle", "unsupported phi", "relevant phi"),
    ),
    (ObstacleKind.DEPENDENCE, ("dependence between data-refs", "compilation time alias")),
    (ObstacleKind.ALIASING, ("alias", "datadeps")),
    (ObstacleKind.DEPENDENCE, ("bad data dependence", "dependence in interleaving")),
    (ObstacleKind.TOO_FEW_ITERATIONS, ("iteration count", "enough iterations", "single scalar")),
    (ObstacleKind.NOT_PROFITABLE, ("profitable", "worthwhile", "cost model", "would be needed")),
    (ObstacleKind.UNSUPPORTED_OPERATION, ("data-type", "no vectype")),
    (
        ObstacleKind.ACCESS_PATTERN,
        (
            *("access", "gather", "scatter", "strided", "data ref", "data-ref", "grouped"),
            *("not affine", "interleaving", "permut", "addressable"),
        ),
    ),
    (
        ObstacleKind.UNSUPPORTED_OPERATION,
        ("not supported", "irregular stmt", "not vectorizable"),
    ),
)
# GCC prints these notes about loops that it goes on to vectorize.
_HARMLESS_MESSAGES = ("versioning for alias required", "unknown alignment", "misalign =")
# These functions are one instruction, except for setting errno.
_ERRNO_FUNCTIONS = ("sqrt", "sqrtf", "lrint", "lrintf", "llrint", "llrintf", "lround", "lroundf")
# x86 has vector forms of these functions only with -fno-trapping-math.
_ROUNDING_FUNCTIONS = ("floor", "ceil", "trunc", "round", "floorf", "ceilf", "truncf", "roundf")


class LoopAnalysis:
    """One row of a `loops` section: an innermost loop, and its obstacle if it has one."""

    def __init__(self, row: str) -> None:
        file, line, fraction, exits, callee, flags, *messages = map(unescape_field, row.split("\t"))
        self.file, self.line, self.work_fraction = file, int(line), float(fraction)
        self.is_vectorized = "vectorized" in flags.split()
        messages = [message.strip() for message in messages]
        cause = _classify_loop(int(exits), callee, set(flags.split()), messages)
        self.obstacle = cause and LoopObstacle(
            cause[0], file, self.line, self.work_fraction, cause[1]
        )


def read_loop_analyses(record: Record) -> dict[tuple[str, str], list[LoopAnalysis]]:
    """Map (function symbol, target name) to loops, hottest first. An original's target is ""."""
    return {
        (unescape_field(symbol), unescape_field(target)): sorted(
            map(LoopAnalysis, split_rows(body)), key=lambda loop: -loop.work_fraction
        )
        for (symbol, target), body in record.get_sections("loops")
    }


def merge_obstacles(loops: list[LoopAnalysis]) -> list[LoopObstacle]:
    """Return the obstacles of `loops`, hottest first, with one for all copies of a source loop."""
    merged: dict[tuple[str, int, ObstacleKind], LoopObstacle] = {}
    for loop in loops:
        if obstacle := loop.obstacle:
            empty = LoopObstacle(obstacle.kind, loop.file, loop.line, 0, obstacle.detail)
            total = merged.setdefault((loop.file, loop.line, obstacle.kind), empty)
            total.work_fraction = min(total.work_fraction + loop.work_fraction, 1)
    return sorted(merged.values(), key=lambda obstacle: -obstacle.work_fraction)


def _classify_loop(
    exit_count: int, callee: str, flags: set[str], messages: list[str]
) -> tuple[ObstacleKind, str] | None:
    """GCC reports most calls, exits and floating-point rules only as "control flow" or the like."""
    if "vectorized" in flags:
        # GCC vectorizes such a sum, but then adds its lanes one by one.
        return (ObstacleKind.FLOATING_POINT_SUM, "") if "fp-sum" in flags else None
    if "vectorizer-off" in flags:
        return ObstacleKind.VECTORIZER_DISABLED, ""
    if callee:
        return _classify_call(callee, flags)
    if exit_count > 1:
        return ObstacleKind.MULTIPLE_EXITS, str(exit_count)
    if "conditional-trap" in flags:
        return ObstacleKind.FLOATING_POINT_EXCEPTION, ""
    messages = [text for text in messages if not text.lower().startswith(_HARMLESS_MESSAGES)]
    if not messages:
        return None
    kind, message = _match_messages(messages)
    if kind is ObstacleKind.RECURRENCE and "fp-extremum" in flags:
        return ObstacleKind.FLOATING_POINT_EXTREMUM, ""
    if kind is ObstacleKind.ALIASING and _compares_access_with_itself(message):
        return ObstacleKind.DEPENDENCE, message
    callee = next(filter(None, map(_find_callee, messages)), "")
    if callee and kind in (ObstacleKind.UNSUPPORTED_OPERATION, ObstacleKind.OTHER):
        return _classify_call(callee, flags)
    if "fp-sum" in flags and (kind is ObstacleKind.NOT_PROFITABLE or _names_reduction(messages)):
        return ObstacleKind.FLOATING_POINT_SUM, ""
    return kind, message


def _match_messages(messages: list[str]) -> tuple[ObstacleKind, str]:
    for kind, patterns in _MESSAGE_PATTERNS:
        for message in reversed(messages):
            # Statements follow the last colon, and may contain any identifier.
            text = message.lower().removeprefix("not vectorized:").partition(":")[0]
            if any(pattern in text.partition(" = ")[0] for pattern in patterns):
                return kind, message
    return ObstacleKind.OTHER, messages[-1].removeprefix("not vectorized: ").rstrip(".")


def _compares_access_with_itself(message: str) -> bool:
    """As in a histogram's `counts[bytes[i]]++`, where `restrict` would not help."""
    first, separator, second = message.partition(" between ")[2].partition(" and ")
    return bool(separator) and first == second


def _names_reduction(messages: list[str]) -> bool:
    return any("reduction" in message or " = PHI <" in message for message in messages)


def _find_callee(message: str) -> str:
    """Return the function that the statement in `message` calls, or "" if it is not a call."""
    name, separator, _ = message.partition(" = ")[2].partition(" (")
    if separator and name.startswith(".") and name[1:].lower() in _ROUNDING_FUNCTIONS:
        return name[1:].lower()
    return name if separator and name.isidentifier() else ""


def _classify_call(callee: str, flags: set[str]) -> tuple[ObstacleKind, str]:
    name = callee.removeprefix("__builtin_")
    if name == "*":
        return ObstacleKind.INDIRECT_CALL, ""
    if name.startswith(("__atomic_", "__sync_")):
        return ObstacleKind.SIDE_EFFECT, name
    if name in _ROUNDING_FUNCTIONS and "trapping-math" in flags:
        return ObstacleKind.FLOATING_POINT_EXCEPTION, name
    if callee != name and name.startswith(("popcount", "clz", "ctz", "parity", "bswap", "ffs")):
        return ObstacleKind.UNSUPPORTED_OPERATION, name
    return (ObstacleKind.MATH_ERRNO if name in _ERRNO_FUNCTIONS else ObstacleKind.CALL), name
