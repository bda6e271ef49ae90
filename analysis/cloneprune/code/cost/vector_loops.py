"""Distributes a scalar loop's iterations over the vectorized loop and its epilogues."""

from cloneprune.formats.machine import LoopHistory

# Scalable vectors have 16 to 64 bytes on today's CPUs, and GCC counts with 16. Assume 32.
_SCALABLE_FACTOR = 2


def estimate_remainder(count: float, factor: float) -> float:
    """Return the remainder modulo `factor`, averaged over trip counts near `count`."""
    return min(count, (factor - 1) / 2)


def compute_vector_factor(loop: LoopHistory, has_epilogue: bool) -> int:
    """Return the scalar iterations in one iteration of the vectorized `loop`."""
    assert loop.before
    assert loop.after
    # GCC rounded the bound down if there is an epilogue, and up if the loop is masked.
    ratio = loop.before.bound / loop.after.bound
    factor = _floor_power_of_two(ratio * (1.01 if has_epilogue else 1.5))
    return factor * _SCALABLE_FACTOR if loop.after.is_scalable else factor


def distribute_iterations(
    count: float, main: LoopHistory, epilogues: list[LoopHistory]
) -> dict[int, float]:
    """Split `count` scalar iterations among `main` and `epilogues`; the keys are loop numbers."""
    assert main.before
    assert main.after
    is_constant = main.before.known == main.before.bound
    factor = compute_vector_factor(main, bool(epilogues))
    if is_constant and not epilogues and not main.after.is_scalable:
        return {main.number: main.after.bound}
    steps = {main.number: factor}
    for loop in epilogues:
        if loop.after and loop.after.has_vectors:
            is_masked = len(steps) == len(epilogues)
            # An epilogue's bound is the ratio of the previous loop's vector length to its own.
            factor = max(factor // _floor_power_of_two(loop.after.bound + (not is_masked)), 1)
            steps[loop.number] = factor
    iterations = {}
    for number, step in steps.items():
        is_exact = is_constant or (number == main.number and count < step)
        remainder = count % step if is_exact else estimate_remainder(count, step)
        iterations[number] = (count - remainder) / step
        if len(iterations) > len(epilogues):
            # Without a scalar epilogue, a masked iteration handles the remainder.
            iterations[number] = -(-count // step)
        count = remainder
    return {loop.number: count for loop in epilogues} | iterations


def _floor_power_of_two(limit: float) -> int:
    return 1 << max(int(limit).bit_length() - 1, 0)
