"""Measures dependency chains by simulating instructions on a CPU with unlimited resources."""

from cloneprune.code.cost.operations import LOAD_LATENCY, MachineOp

# The cycle at which each register or loop-invariant memory operand is ready.
type Times = dict[str, float]

# A ready time beyond any real chain, which marks the values that depend on a load.
_MARKER_TIME = 1e6


def simulate_block(times: Times, block: list[MachineOp], weight: float, variant: set[str]) -> None:
    """Update `times` for a block with probability `weight`; the loop writes `variant` registers."""
    old_times: Times = {}
    for operation in block:
        end = _compute_ready_time(operation, times)
        written = operation.writes
        if operation.store_operand and variant.isdisjoint(operation.address):
            written = [*written, operation.store_operand]
        for name in written:
            if weight < 1 and name not in old_times:
                old_times[name] = times.get(name, 0)
            times[name] = end
    for name, time in old_times.items():
        times[name] = times[name] * weight + time * (1 - weight)


def compute_chain_latency(load: MachineOp, store: MachineOp, block: list[MachineOp]) -> float:
    """Return the cycles from `load` to `store`, or 0 if `store` does not depend on `load`."""
    times = {load.load_operand: _MARKER_TIME}
    for operation in block:
        end = _compute_ready_time(operation, times)
        if operation is store and end > _MARKER_TIME:
            return end - _MARKER_TIME
        times.update(dict.fromkeys(operation.writes, end))
    return 0.0


def _compute_ready_time(operation: MachineOp, times: Times) -> float:
    start = 0.0
    for name in operation.reads:
        if name in times and times[name] > start:
            start = times[name]
    if operation.load_operand:
        for name in (*operation.address, operation.load_operand):
            start = max(start, times.get(name, 0) + LOAD_LATENCY)
    return start + operation.latency
