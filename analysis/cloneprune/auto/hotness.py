"""Estimates from the call graph how often each function is called."""

from cloneprune.formats.function_summary import FunctionSummary

# Estimated frequencies multiply along a call chain, and so do their errors.
_MAX_CALL_COUNT = 100.0


def estimate_call_counts(callees_first: list[FunctionSummary]) -> dict[str, float]:
    """Assumes one external call of each non-local function, and ignores recursive calls."""
    incoming = {summary.symbol: float("local" not in summary.traits) for summary in callees_first}
    call_counts = {}
    for summary in reversed(callees_first):
        call_counts[summary.symbol] = count = min(incoming[summary.symbol], _MAX_CALL_COUNT)
        for callee, frequency in summary.callees.items():
            if callee in incoming:
                incoming[callee] += count * frequency
    return call_counts
