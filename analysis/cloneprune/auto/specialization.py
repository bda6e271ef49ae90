"""Specializes a clone's loops for the usual values of its integer arguments.

A constant trip count lets GCC unroll an inner loop and vectorize the outer one, with the operations
of each element in their original order. Constant strides and mode flags help in the same way.
"""

from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.function_summary import FunctionSummary
from cloneprune.formats.plan import Recipe
from cloneprune.ir.snapshots import Snapshot
from cloneprune.ir.types import FLOAT, INTEGER, POINTER, RECORD, parse_type
lazy from cloneprune.ir.function import Function
lazy from cloneprune.ir.operands import Operand
lazy from cloneprune.validate.constant_folding import FoldableOperations

# Larger values are usually the size of the input, which differs in the next run.
# plugin/modes/counting.cc has the same limit.
_MAX_VALUE = 64
# GCC's default limit for complete unrolling, and the statements allowed for each iteration beyond.
_DEFAULT_UNROLLED_ITERATIONS, _STATEMENTS_PER_ITERATION = 16, 16


class LoopParameter:
    """An integer parameter on which a loop depends."""

    def __init__(self, index: int, register: int, bit_count: int, is_inner_bound: int) -> None:
        # `register` is the position among the ABI's integer argument registers, or -1.
        self.index, self.register, self.bit_count = index, register, bit_count
        # Whether the exit test of an inner loop uses it.
        self.is_inner_bound = bool(is_inner_bound)

    def to_fields(self) -> list[str]:
        numbers = self.index, self.register, self.bit_count, int(self.is_inner_bound)
        return list(map(str, numbers))


def find_loop_parameters(
    summary: FunctionSummary, snapshots: list[Snapshot], relaxes_fp: bool
) -> list[LoopParameter]:
    """Returns the parameters for which the original, with `snapshots`, may be specialized."""
    if not snapshots or not summary.loops:
        return []
    function, parameters = snapshots[0].parse_function(), []
    loops = function.loops.values()
    statements = [statement for loop in loops for statement in function.get_direct_statements(loop)]
    branches = [
        branch for loop in loops if loop.outer for branch in function.get_exit_branches(loop)
    ]
    loop_operands, inner_bounds = (
        {operand for statement in group for operand in statement.operands}
        for group in (statements, branches)
    )
    registers = {index: i for i, index in enumerate(_list_register_parameters(function))}
    for index, parameter in enumerate(function.parameters):
        value_type = function.parameter_types[parameter]
        constants = _propagate_constant(function, parameter) if value_type.kind == INTEGER else ()
        if not loop_operands.isdisjoint(constants) and not check_specialization(
            summary, {index}, snapshots, relaxes_fp
        ):
            register, is_inner_bound = (
                registers.get(index, -1),
                not inner_bounds.isdisjoint(constants),
            )
            parameters.append(LoopParameter(index, register, value_type.count, is_inner_bound))
    return parameters


def decode_arguments(
    parameters: list[LoopParameter], register_values: dict[int, int]
) -> dict[LoopParameter, int]:
    """Returns the small ones of `register_values`, the low 32 bits of registers by position."""
    arguments = {}
    for parameter in parameters:
        if (bits := register_values.get(parameter.register)) is not None:
            sign_bit = 1 << min(max(parameter.bit_count, 8), 32) - 1
            if abs(value := (bits + sign_bit) % (2 * sign_bit) - sign_bit) <= _MAX_VALUE:
                arguments[parameter] = value
    return arguments


def specialize_recipe(recipe: Recipe, constant_arguments: dict[int, int]) -> None:
    """Changes `recipe` in place. `constant_arguments` has values by parameter index."""
    recipe.constant_arguments = constant_arguments
    recipe.options += _list_unrolling_options(constant_arguments)


def remove_specialization(recipe: Recipe) -> bool:
    """Returns whether `recipe` was specialized."""
    arguments, recipe.constant_arguments = recipe.constant_arguments, {}
    unrolling_options = _list_unrolling_options(arguments)
    recipe.options = [option for option in recipe.options if option not in unrolling_options]
    return bool(arguments)


def _list_unrolling_options(constant_arguments: dict[int, int]) -> list[str]:
    """Returns the options that let GCC unroll a loop whose trip count is one of the values."""
    count = max(constant_arguments.values(), default=0) + 1
    if count <= _DEFAULT_UNROLLED_ITERATIONS:
        return []
    return [
        f"--param=max-completely-peel-times={count}",
        f"--param=max-completely-peeled-insns={count * _STATEMENTS_PER_ITERATION}",
    ]


def check_specialization(
    summary: FunctionSummary, indices: set[int], snapshots: list[Snapshot], relaxes_fp: bool
) -> OptionalRejection:
    """Rejects parameter `indices` whose constants could change a result.

    `snapshots` are the original's.
    """
    if not snapshots or "constant_p" in summary.builtins:
        return RejectionReason(RejectionKind.NOT_SPECIALIZABLE)
    if not relaxes_fp and FoldableOperations(snapshots[0], summary.builtins, True, indices).loops:
        return RejectionReason(RejectionKind.SPECIALIZATION_ROUNDING)
    return None


def _propagate_constant(function: Function, parameter: Operand) -> set[Operand]:
    """Returns the SSA names that are constant if `parameter` is."""
    names = {parameter}
    for statement in function.statements:
        variables = list(filter(function.is_ssa_name, statement.operands))
        if statement.result and statement.is_computed() and variables and names >= set(variables):
            names.add(statement.result)
    return names


def _list_register_parameters(function: Function) -> list[int]:
    """Returns the index of the parameter in each integer register.

    The list ends at an aggregate, whose registers depend on its members. An error here would only
    specialize for a value that does not occur.
    """
    parameters: list[int] = []
    if parse_type(function.signature.split("\t")[1]).kind == RECORD:
        return []
    for index, parameter in enumerate(function.parameters):
        value_type = function.parameter_types[parameter]
        if value_type.kind in (INTEGER, POINTER) and value_type.count <= 64:
            parameters.append(index)
        elif value_type.kind != FLOAT:
            break
    return parameters
