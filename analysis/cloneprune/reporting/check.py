"""Formats a clone's validation results for `explain` and `report`."""

from cloneprune.formats.check import (
    AGREED,
    DIFFERS,
    EQUIVALENT,
    MACHINE_DIFFERENCE,
    NOT_RUN,
    UNCHECKED,
    Check,
)

_FAILURE_HEADINGS = frozendict({UNCHECKED: "Not checked", DIFFERS: "Failed its check"})
_HEADINGS = _FAILURE_HEADINGS | dict.fromkeys((EQUIVALENT, AGREED), "Checked")
_MACHINE_HEADINGS = frozendict({AGREED: "Machine code checked", NOT_RUN: "Machine code not run"})


def format_checks(checks: list[Check]) -> list[str]:
    """Format one clone's `checks`; later ones are of retries without the failing vector code."""
    lines = []
    for attempt, check in enumerate(checks):
        is_retry = attempt and not check.reason.startswith(MACHINE_DIFFERENCE)
        retry = " without that vector code" if is_retry else ""
        lines.append(f"{_HEADINGS[check.state]}{retry}: {check.reason}")
        width = max((len(label) for label, _ in check.counterexample), default=0)
        lines += [f"  {label:{width}}  {text}" for label, text in check.counterexample]
    return lines


def format_machine_check(check: Check | None) -> list[str]:
    """A difference is omitted, as it is also the last of the clone's checks."""
    if not check or check.state == DIFFERS:
        return []
    return [f"{_MACHINE_HEADINGS[check.state]}: {check.reason}"]
