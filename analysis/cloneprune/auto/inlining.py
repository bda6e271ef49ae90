"""Decides which callees a clone may inline without changing a result.

A clone that inlines is validated against a reference: the function with the same callees inlined,
compiled for the baseline. These rules establish that the reference computes what the original does.
Integer results do not depend on inlining. Floating-point results can, as GCC may fuse or fold
operations across the former call, so the reference must have exactly the operations of its parts.
"""

from collections import Counter

from cloneprune.auto.legality import check_legality
from cloneprune.auto.protocol import PluginConnection
from cloneprune.formats.function_summary import FunctionSummary
from cloneprune.ir import opcodes
from cloneprune.ir.function import Function
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.statements import Statement

# A callee's frame becomes part of the clone's, and so stays allocated during the clone's other calls.
_MAX_CALLEE_FRAME_BYTES = 1024
# plugin/transform/inlining.cc has the same limit.
_MAX_DEPTH = 3
# Prefixes of the builtins that give the same result in any function, and when GCC evaluates them.
_EXACT_BUILTINS = (
    *("mem", "str", "__mem", "__str", "bswap", "popcount", "parity", "clz", "ctz", "ffs", "abs"),
    *("prefetch", "unreachable", "trap", "abort", "expect", "assume_aligned", "eh_", "malloc"),
    *("calloc", "realloc", "free", "ADD_OVERFLOW", "SUB_OVERFLOW", "MUL_OVERFLOW", "DEFERRED_INIT"),
)
# Suffixes of the builtins that describe their caller, which not even --relaxed-fp may change.
_CONTEXT_BUILTINS = ("constant_p", "return_address", "frame_address", "object_size")
# Each of these is one instruction. A comparison may instead become a minimum or a mask.
_EXACT_OPCODES = (
    *(opcodes.PLUS, opcodes.MINUS, opcodes.MULT, opcodes.RDIV, opcodes.NEGATE, opcodes.ABS),
    *(opcodes.FLOAT, opcodes.CONVERT, opcodes.PHI),
)
# The traits that describe a function's statements rather than its declaration.
_BODY_TRAITS = frozenset(("floats", "vector", "rotate"))

# Floating-point operations by opcode and source location, or by a PHI's constant operand.
type _Operations = Counter[tuple[opcodes.Opcode, object]]


def retain_callee(plugin: PluginConnection, summary: FunctionSummary) -> None:
    """Lets later clones inline the current original, which `summary` describes, if that is legal."""
    snapshots = plugin.get_snapshots(summary.symbol)
    if (
        snapshots
        and not check_legality(summary, relaxes_floating_point=False)
        and "-finline-functions" not in summary.explicit_options
        and plugin.frame_bytes[summary.symbol] <= _MAX_CALLEE_FRAME_BYTES
        and not any(name.endswith(_CONTEXT_BUILTINS) for name in summary.builtins)
    ):
        plugin.callee_snapshots[summary.symbol] = snapshots[0]


def select_callees(
    plugin: PluginConnection, summary: FunctionSummary, symbols: list[str], relaxes_fp: bool
) -> list[str]:
    """Returns those of `symbols` that the summaries allow, and adds their facts to `summary`."""
    if "constant_p" in summary.builtins:
        return []
    callees = [plugin.summaries[symbol] for symbol in symbols if symbol in plugin.callee_snapshots]
    if not relaxes_fp:
        has_fma = plugin.record.targets[summary.target].has_fma
        callees = [callee for callee in callees if _may_be_exact(summary, callee, has_fma)]
    for callee in callees:
        summary.traits |= callee.traits & _BODY_TRAITS
        summary.builtins |= callee.builtins
        summary.loops += callee.loops
    for loop in summary.loops if callees else ():
        # The summary does not say which functions a loop calls.
        loop.calls, loop.is_simple = 0, loop.exits == 1
    return [callee.symbol for callee in callees]


def has_same_operations(
    plugin: PluginConnection, original: str, reference: str, callees: list[str]
) -> bool:
    """Whether `reference` has the floating-point operations of `original` and its `callees`."""
    old_snapshots, new_snapshots = map(plugin.get_snapshots, (original, reference))
    if not old_snapshots or not new_snapshots:
        return False
    inlined = {symbol: plugin.callee_snapshots[symbol] for symbol in callees}
    expected = _count_operations(old_snapshots[0], inlined, _MAX_DEPTH)
    is_exact = all(opcode in _EXACT_OPCODES for opcode, _ in expected)
    return is_exact and expected == _count_operations(new_snapshots[0], {}, 0)


def _may_be_exact(caller: FunctionSummary, callee: FunctionSummary, has_fma: bool) -> bool:
    builtins, traits = callee.builtins, caller.traits | callee.traits
    if "floats" in traits:
        if "fp-reorder" in traits or has_fma:
            return False
        builtins = builtins | caller.builtins
    return all(name.startswith(_EXACT_BUILTINS) for name in builtins)


def _count_operations(snapshot: Snapshot, inlined: dict[str, Snapshot], depth: int) -> _Operations:
    function = snapshot.parse_function()
    operations: _Operations = Counter()
    for statement in (s for block in function.blocks for s in block.statements):
        if depth and statement.callee in inlined:
            operations += _count_operations(inlined[statement.callee], inlined, depth - 1)
        elif statement.is_phi and statement.type.has_floats:
            operations.update((opcodes.PHI, o) for o in statement.operands if o.is_literal)
        elif _computes_with_floats(function, statement):
            operations[statement.opcode, function.get_location(statement)] += 1
    return operations


def _computes_with_floats(function: Function, statement: Statement) -> bool:
    opcode = statement.opcode
    if opcode.is_move or opcode.is_call or opcode is opcodes.RETURN:
        return False
    names = filter(function.is_ssa_name, statement.operands)
    types = [statement.type, *map(function.get_type, names)]
    return opcode.is_float_if or any(value_type.has_floats for value_type in types)
