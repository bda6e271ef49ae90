"""Finds store-to-load forwarding in a loop or in straight-line code.

A CPU forwards a stored value to a load of the same bytes. A vector load that spans several stores
stalls until they reach the cache, which can make a vectorized loop much slower.
"""

from cloneprune.code.cost.operations import MachineOp

# In iterations; older stores have reached the cache before the load.
_MAX_DISTANCE = 6
_TERM_SEPARATORS = str.maketrans("[]+,#", "     ")


class Forwarding:
    def __init__(self, store: MachineOp, load: MachineOp, distance: float, has_stall: bool) -> None:
        self.store, self.load = store, load
        # The dependence distance in iterations; 0 within one iteration.
        self.distance = distance
        self.has_stall = has_stall


class _Access:
    def __init__(self, operation: MachineOp, operand: str, increments: dict[str, int]) -> None:
        self.operation = operation
        displacement, self._scale = _parse_address(operand)
        # The byte range, relative to the address registers' values at the start of the iteration.
        self.start = displacement + self.compute_offset(increments)
        self.end = self.start + operation.bytes

    def compute_offset(self, increments: dict[str, int]) -> int:
        *bases, index = [increments.get(register, 0) for register in self.operation.address]
        return sum(bases) + index * self._scale


def find_forwardings(operations: list[MachineOp], is_loop: bool) -> list[Forwarding]:
    """Return the stalling and loop-carried forwardings between accesses with the same registers."""
    shared = {tuple(op.address) for op in operations if op.store_operand}
    shared &= {tuple(op.address) for op in operations if op.load_operand and op.address}
    if not shared:
        return []
    computed = {name for op in operations for name in op.writes if name != op.induction_register}
    increments: dict[str, int] = {}
    stores: dict[tuple[str, ...], list[_Access]] = {key: [] for key in shared}
    loads, forwardings = [], []
    for operation in operations:
        key = tuple(operation.address)
        if key in shared and (key == ("sp",) or computed.isdisjoint(key)):
            if operation.load_operand:
                loads.append(load := _Access(operation, operation.load_operand, increments))
                store = next((s for s in stores[key][:-17:-1] if _has_overlap(s, load, 0)), None)
                if store and _is_partial_overlap(store, load, 0):
                    forwardings.append(Forwarding(store.operation, operation, 0, True))
            if operation.store_operand:
                stores[key].append(_Access(operation, operation.store_operand, increments))
        if operation.step:
            register = operation.induction_register
            increments[register] = increments.get(register, 0) + operation.step
    for load in loads if is_loop else ():
        if step := load.compute_offset(increments):
            forwardings += _find_loop_carried(load, stores[tuple(load.operation.address)], step)
    return forwardings


def _find_loop_carried(load: _Access, stores: list[_Access], step: int) -> list[Forwarding]:
    for distance in range(1, _MAX_DISTANCE + 1):
        for store in stores:
            if _has_overlap(store, load, distance * step):
                has_stall = _is_partial_overlap(store, load, distance * step)
                return [Forwarding(store.operation, load.operation, distance, has_stall)]
    return []


def _has_overlap(store: _Access, load: _Access, offset: int) -> bool:
    return store.start < load.end + offset and load.start + offset < store.end


def _is_partial_overlap(store: _Access, load: _Access, offset: int) -> bool:
    return load.start + offset < store.start or store.end < load.end + offset


def _parse_address(operand: str) -> tuple[int, int]:
    """Return the displacement and scale of `operand`: "8(%a,%b,4)", "[a+8+b*4]" or "[a, 8]"."""
    terms, _, registers = operand.partition("(")
    scale = "".join(registers.split(",")[2:]) or terms.partition("*")[2]
    tokens = terms.replace("-", " -").translate(_TERM_SEPARATORS).split()
    displacement = sum([int(token) for token in tokens if token.removeprefix("-").isdecimal()])
    return displacement, int(scale[0]) if scale[:1].isdecimal() else 1
