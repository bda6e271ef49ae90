"""The list of hot functions that `cloneprune optimize` hands to the backend of its tuning build."""

import posix

from cloneprune.formats import syntax

FILE_NAME = "hot-functions"
# A required variant may start until this multiple of the limit, plus these seconds, has passed.
_OVERRUN_FACTOR, _OVERRUN_SECONDS = 2, 1.5


class HotFunction:
    def __init__(self) -> None:
        # The CPU time for compiling candidates, for each target that gets any. It is 0 for a target
        # that cannot be timed.
        self.seconds_by_target: dict[str, float] = {}
        self.recipes_by_target: dict[str, list[str]] = {}
        # This many of the recipes that apply are compiled, besides the default, even over the limit.
        self.min_variant_count = 1
        # As in `Recipe`.
        self.constant_arguments: dict[int, int] = {}
        self.branch_weights: dict[str, str] = {}
        self.inlined_callees: list[str] = []

    def add_target(self, name: str, seconds: float, recipe_names: list[str]) -> None:
        self.seconds_by_target[name], self.recipes_by_target[name] = seconds, recipe_names


def serialize_hot_functions(functions: dict[str, HotFunction]) -> bytes:
    rows = []
    for symbol, function in functions.items():
        facts = [
            *[
                ("target", name, f"{limit:.3f}", *function.recipes_by_target[name])
                for name, limit in function.seconds_by_target.items()
            ],
            *[("branch", key, weights) for key, weights in function.branch_weights.items()],
            ("variants", str(function.min_variant_count)),
            *[("argument", str(i), str(value)) for i, value in function.constant_arguments.items()],
            *[("inline", callee) for callee in function.inlined_callees],
        ]
        rows += ["\t".join(map(syntax.escape_field, [symbol, *fact])) for fact in facts]
    return syntax.encode_text(syntax.serialize_sections(FILE_NAME, {"functions": rows}))


def read_hot_functions(workspace: str) -> dict[str, HotFunction]:
    with open(f"{workspace}/{FILE_NAME}", "rb") as file:
        ((_, body),) = syntax.parse_sections(syntax.decode_text(file.read()), FILE_NAME)
    functions: dict[str, HotFunction] = {}
    for row in syntax.split_rows(body):
        symbol, *fact = map(syntax.unescape_field, row.split("\t"))
        function = functions.setdefault(symbol, HotFunction())
        match fact:
            case ["target", name, seconds, *recipe_names]:
                function.add_target(name, float(seconds), recipe_names)
            case ["variants", count]:
                function.min_variant_count = int(count)
            case ["argument", index, value]:
                function.constant_arguments[int(index)] = int(value)
            case ["branch", key, weights]:
                function.branch_weights[key] = weights
            case ["inline", callee]:
                function.inlined_callees.append(callee)
    return functions


class CompileBudget:
    """Limits the CPU time of the backend, of the compiler that started it, and of their children."""

    def __init__(self) -> None:
        self._start_seconds = self._limit = 0.0

    def reset_limit(self, seconds: float) -> None:
        self._start_seconds, self._limit = _read_cpu_seconds(), seconds

    def has_time_left(self, may_overrun: bool) -> bool:
        limit = _OVERRUN_FACTOR * self._limit + _OVERRUN_SECONDS if may_overrun else self._limit
        return _read_cpu_seconds() - self._start_seconds < limit


def _read_cpu_seconds() -> float:
    with open(f"/proc/{posix.getppid()}/stat", "rb") as file:
        compiler_ticks = sum(map(int, file.read().rpartition(b")")[2].split()[11:15]))
    return sum(posix.times()[:4]) + compiler_ticks / posix.sysconf("SC_CLK_TCK")
