"""The option definitions shared by `cloneprune flags`, the plugin and the backend's policy."""

from cloneprune.errors import UsageError

DEFAULT_TIMEOUT_SECONDS = 60
_ACTION, _OUTPUT, _FILTER = "what to do", "what to show", "what to keep"


class Option:
    """A plugin argument; also an option of `cloneprune flags` if `group` is not empty."""

    def __init__(
        self,
        name: str,
        group: str = "",
        summary: str = "",
        value: str = "",
        *,
        needs: Option | None = None,
        is_policy: bool = True,
    ) -> None:
        self.name, self.group, self.summary = name, group, summary
        # The metavar of the option's value, such as "FILE"; empty for a boolean flag.
        self.value = value
        # Another option without which this option has no effect.
        self.needs = needs
        # Whether the plugin forwards the option to the backend.
        self.is_policy = is_policy


PRUNE = Option("prune", _ACTION, "remove redundant clones")
AUTOMATIC = Option(
    "auto", _ACTION, "multiversion unmodified code, e.g. x86-64-v3,x86-64-v4", "TARGETS"
)
PLAN = Option(
    "plan", _ACTION, "apply a plan; only stale entries are decided again", "FILE", is_policy=False
)
STRICT = Option("strict", _ACTION, "make a stale plan entry an error", needs=PLAN, is_policy=False)
TUNE = Option(
    "tune", _ACTION, "keep all candidates for `cloneprune tune DIR` to time", "DIR", needs=AUTOMATIC
)
DUMP = Option("dump", _OUTPUT, "write the verdicts next to GCC's own dumps", is_policy=False)
REPORT = Option(
    "report", _OUTPUT, "leave records in DIR for report, explain, graph and plan", "DIR"
)
WARN = Option("warn", _OUTPUT, "warn at the source line of each redundant clone")
RECORD = Option("record", _OUTPUT, "also record these plain functions", "PATTERN", needs=REPORT)
KEEP = Option("keep", _FILTER, "always keep these functions' clones", "PATTERN")
DROP = Option("drop", _FILTER, "never keep these functions' clones", "PATTERN")
MIN_GAIN = Option("min-gain", _FILTER, "also drop compiler-made clones that gain less", "PERCENT")
BUDGET = Option(
    "budget",
    _FILTER,
    "limit each file's growth for each automatic target",
    "PERCENT",
    needs=AUTOMATIC,
)
KEEP_ALL = Option(
    "keep-all", _FILTER, "keep every safe automatic clone, for testing", needs=AUTOMATIC
)
RELAXED_FP = Option(
    "relaxed-fp", _FILTER, "let floating-point results differ between CPUs", needs=AUTOMATIC
)
REASSOCIATE_FP = Option(
    "reassociate-fp",
    _FILTER,
    "also let clones reorder floating-point sums over loops; implies --relaxed-fp",
    needs=AUTOMATIC,
)
TIMEOUT = Option(
    "timeout",
    _FILTER,
    f"timeout of the backend or a forked compile (default: {DEFAULT_TIMEOUT_SECONDS})",
    "SECONDS",
    is_policy=False,
)
# The directory of a `cloneprune optimize` run, whose builds are profiled, tuned and then deleted.
WORKSPACE = Option("workspace", value="DIR")
# With WORKSPACE: count the branches and calls of each function.
COUNT = Option("count")
PYTHON = Option("python", value="FILE", is_policy=False)
# The directory that contains the Python package.
PACKAGE_PARENT = Option("package-parent", value="DIR", is_policy=False)
ASSEMBLER = Option("assembler", value="FILE", is_policy=False)
# A digest whose only purpose is to invalidate compiler caches when the backend or plan changes.
STAMP = Option("stamp", value="TEXT", is_policy=False)
# The file to which each compile appends its counts, for the summary of `cloneprune run`.
STATISTICS = Option("statistics", value="FILE", is_policy=False)

# Keyed by the enumerator name in the plugin's `Option::` enum, which is derived from the global.
OPTIONS = {name.lower(): value for name, value in globals().items() if isinstance(value, Option)}


def parse_percent(text: str) -> float:
    """Convert `text`, such as "5" or "2.5%", to a fraction."""
    digits = text.removesuffix("%")
    if not digits.replace(".", "", 1).isdecimal():
        raise UsageError(f"{text!r} is not a percentage, such as 5 or 2.5")
    return float(digits) / 100
