"""The result of validating a clone, stored as a row of a reply's "checks" section."""

from cloneprune.formats.syntax import escape_field, unescape_field

SECTION = "checks"
# EQUIVALENT: the loop and vector passes changed nothing. AGREED: the changed code gave the same
# results. UNCHECKED: part of the changed code was not executed. DIFFERS: a result differed.
EQUIVALENT, AGREED, UNCHECKED, DIFFERS = STATES = ("equivalent", "agreed", "unchecked", "differs")
# The section for the runs of machine code, whose states are AGREED, DIFFERS and NOT_RUN.
MACHINE_SECTION, NOT_RUN = "machine-checks", "not run"
# The start of the reason for such a difference, which is also the last of a clone's checks.
MACHINE_DIFFERENCE = "its machine code differs from the original's"


class Check:
    def __init__(self, state: str, reason: str, blamed_loops: list[int] | None = None) -> None:
        self.state, self.reason = state, reason
        # Loops to leave scalar in a retry, by GCC's numbers after the "loopinit" pass. Not stored.
        self.blamed_loops = blamed_loops or []
        # Whether only the vectorized epilogues of `blamed_loops` were not executed.
        self.blames_epilogues = False
        # Whether the clone may pass with no more unrolling than its original has.
        self.blames_unrolling = False
        # False if no other recipe could pass.
        self.can_retry = True
        # (label, text) pairs for the location, the input and both results.
        self.counterexample: list[tuple[str, str]] = []

    @property
    def has_passed(self) -> bool:
        return self.state in (EQUIVALENT, AGREED)

    def to_row(self, symbol: str) -> str:
        texts = [text for pair in self.counterexample for text in pair]
        return "\t".join(map(escape_field, [symbol, self.state, self.reason, *texts]))


def parse_checks(rows: list[str], states: tuple[str, ...] = STATES) -> dict[str, list[Check]]:
    """Group the checks in `rows` by clone symbol, in the order of the compile attempts."""
    checks: dict[str, list[Check]] = {}
    for row in rows:
        symbol, state, reason, *texts = map(unescape_field, row.split("\t"))
        check = Check(states[states.index(state)], reason)
        check.counterexample = list(zip(texts[::2], texts[1::2], strict=True))
        checks.setdefault(symbol, []).append(check)
    return checks


def parse_machine_checks(rows: list[str]) -> dict[str, Check]:
    """Map each clone's symbol to the result of running its machine code."""
    checks = parse_checks(rows, (AGREED, DIFFERS, NOT_RUN))
    return {symbol: results[-1] for symbol, results in checks.items()}
