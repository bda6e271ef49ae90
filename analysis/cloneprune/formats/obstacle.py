"""Why a loop is not vectorized, as the backend classifies it and reports store it."""

from cloneprune.formats.syntax import escape_field, unescape_field
from cloneprune.ir.enumeration import Enum

SECTION = "obstacles"


class ObstacleKind(Enum):
    """Each value completes "the loop at FILE:LINE ...", and is a format string for `detail`."""

    FLOATING_POINT_SUM = "adds floating-point numbers in an order that must be kept"
    FLOATING_POINT_EXTREMUM = (
        "finds a floating-point minimum or maximum, which depends on NaNs and signed zeros"
    )
    FLOATING_POINT_EXCEPTION = "could raise a floating-point exception if it were vectorized"
    MATH_ERRNO = "calls {}, which may set errno"
    CALL = "calls {}"
    INDIRECT_CALL = "calls a function through a pointer"
    MULTIPLE_EXITS = "has {} exits"
    ALIASING = "accesses memory through pointers that may alias"
    DEPENDENCE = "accesses memory that another iteration may write"
    RECURRENCE = "computes a value from that of the previous iteration"
    UNKNOWN_TRIP_COUNT = "has an iteration count that is unknown when it starts"
    CONTROL_FLOW = "has a branch that cannot become vector code"
    ACCESS_PATTERN = "has a memory access pattern that the target cannot vectorize"
    UNSUPPORTED_OPERATION = "has an operation or type that the target cannot vectorize"
    SIDE_EFFECT = "has inline assembly, a volatile or atomic access, or a statement that may throw"
    ALREADY_VECTOR_CODE = "already uses vector types or intrinsics"
    TOO_FEW_ITERATIONS = "has too few iterations"
    NOT_PROFITABLE = "would be no faster as vector code, by GCC's cost model"
    VECTORIZER_DISABLED = "is compiled without the loop vectorizer"
    OTHER = "is not vectorized (GCC reports: {})"


class LoopObstacle:
    """The reason why one innermost loop is not vectorized, or gains little from it."""

    def __init__(
        self, kind: ObstacleKind, file: str, line: int, work_fraction: float, detail: str = ""
    ) -> None:
        self.kind, self.file, self.line = kind, file, line
        # The loop's fraction of the function's executed statements, by GCC's estimate.
        self.work_fraction = work_fraction
        # The callee, the exit count, or GCC's message.
        self.detail = detail

    def __str__(self) -> str:
        """Uses the file's base name only, to be independent of the build directory."""
        description = self.kind.value.format(self.detail)
        return f"the loop at {self.file.rpartition('/')[2]}:{self.line} {description}"

    def to_row(self, clone_symbol: str) -> str:
        fields = [clone_symbol, self.kind.name, self.file, str(self.line)]
        return "\t".join(map(escape_field, [*fields, f"{self.work_fraction:.4f}", self.detail]))


def parse_obstacles(rows: list[str]) -> dict[str, list[LoopObstacle]]:
    """Map each clone's symbol to its obstacles. Raises one of `PARSE_ERRORS` for a damaged row."""
    obstacles: dict[str, list[LoopObstacle]] = {}
    for row in rows:
        symbol, name, file, line, fraction, detail = map(unescape_field, row.split("\t"))
        if not isinstance(kind := vars(ObstacleKind)[name], ObstacleKind):
            raise ValueError(f"unknown obstacle kind {name!r}")
        if not 0 <= float(fraction) <= 1:
            raise ValueError(f"work fraction {fraction!r} is out of range")
        obstacle = LoopObstacle(kind, file, int(line), float(fraction), detail)
        obstacles.setdefault(symbol, []).append(obstacle)
    return obstacles
