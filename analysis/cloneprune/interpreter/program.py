"""Executes a function from one CFG edge until it returns or reaches a stop edge."""

from cloneprune import ir
from cloneprune.interpreter import values
from cloneprune.interpreter.calls import ExternalCallModel
from cloneprune.interpreter.floats import compile_comparison
from cloneprune.interpreter.memory import AddressSpace, Environment, Memory
from cloneprune.interpreter.operands import OperandCompiler
from cloneprune.interpreter.statements import StatementCompiler
from cloneprune.interpreter.values import Closure, RuntimeValue, Trap, Unsupported
from cloneprune.ir import opcodes
from cloneprune.ir.function import Induction
from cloneprune.ir.operands import MISSING, RESULT_DECL, Operand
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.statements import Edge, EdgeKind, Statement
from cloneprune.ir.types import FLOAT, VECTOR

# The pseudo-edge that a return or a trap takes.
EXIT_EDGE = -1
_RETURN_REGISTER = Operand("the result")
# A block's steps, the closure that selects its outgoing edge, and its cost in steps.
type _CompiledBlock = tuple[list[Closure], Closure, int]


class IterationLimitExceeded(values.StepLimitExceeded):
    def __init__(self, block: int) -> None:
        self.block = block


class ExecutionResult:
    def __init__(
        self, interpreter: GimpleInterpreter, stop: int, counts: dict[int, int], trap: str
    ) -> None:
        cpu, memory, calls = interpreter.cpu, interpreter.memory, interpreter.external_calls
        # `counts` has only the edges that were taken, as a region may be a tiny part of a function.
        self.stop_edge, self.edge_counts, self.trap = stop, counts, trap
        self.registers = dict(interpreter.registers)
        self.return_value = self.registers.get(_RETURN_REGISTER)
        self.pages, self.aggregate_sizes = dict(memory.pages), dict(memory.aggregate_sizes)
        self.exceptions, self.exception_count = set(cpu.exceptions), len(cpu.exceptions)
        self.is_undefined = cpu.is_undefined
        self.events, self.pure_callees = calls.events, calls.pure_callees


class GimpleInterpreter:
    def __init__(
        self,
        body: ir.Function,
        space: AddressSpace,
        rules: SemanticRules,
        scale: int,
        opaque: set[str],
    ) -> None:
        self.function, self.cpu = body, values.CpuState(rules, scale)
        self.memory = Memory(space, self.cpu)
        self.external_calls = ExternalCallModel(self.cpu, self.memory)
        self.operands = OperandCompiler(body, self.cpu, self.memory)
        self.registers = self.operands.registers
        self.compiler = StatementCompiler(self.operands, self.external_calls, opaque)
        self._blocks: dict[int, _CompiledBlock] = {}
        # For each edge, its destination block with the edge's PHI moves as the first step.
        self._edges: list[_CompiledBlock | None] = [None] * len(body.edges)

    def reset_state(self, environment: Environment, max_steps: int) -> None:
        self.operands.reset_registers()
        self.memory.reset_pages(environment)
        self.external_calls.events, self.external_calls.pure_callees = [], set()
        self.cpu.is_undefined, self.cpu.remaining_steps = False, max_steps

    def execute_region(
        self, edge: int, stops: set[int], hooks: dict[int, Closure], max_edge_count: int = 2**31
    ) -> ExecutionResult:
        """Run from `edge` to one of `stops`. `hooks` maps edges to steps that follow their PHIs."""
        cpu, edges = self.cpu, self._edges
        cpu.exceptions.clear()
        edge_counts: dict[int, int] = {}
        try:
            while True:
                if (count := edge_counts.get(edge, 0)) == max_edge_count:
                    raise IterationLimitExceeded(self.function.edges[edge].destination)
                edge_counts[edge] = count + 1
                steps, select_edge, cost = edges[edge] or self._compile_edge(edge)
                cpu.consume_steps(cost)
                if edge in hooks:
                    steps = [steps[0], hooks[edge], *steps[1:]]
                for step in steps:
                    step()
                edge = select_edge()
                if edge == EXIT_EDGE or edge in stops:
                    return ExecutionResult(self, edge, edge_counts, "")
        except Trap as trap:
            return ExecutionResult(self, EXIT_EDGE, edge_counts, str(trap))

    def compile_definition(self, statement: Statement) -> Closure:
        """Compile `statement` for execution outside its block. A PHI must have one operand."""
        if statement.is_phi:
            return self._compile_moves([statement.result], statement.operands[:1])
        return self.compiler.compile_statement(statement)

    def advance_induction(self, induction: Induction, value: RuntimeValue, iterations: int) -> None:
        """Set the induction variable to `value` plus its step times `iterations`."""
        wrap = values.make_wrapper(induction.phi.type.element)
        for sign, operand in induction.terms:
            term, factor = self.operands.compile_value(operand)(), sign * iterations
            if isinstance(value, list):
                value = [wrap(a + b * factor) for a, b in zip(value, term, strict=True)]
            else:
                value = wrap(value + term * factor)
        self.registers[induction.phi.result] = value

    def _compile_edge(self, index: int) -> _CompiledBlock:
        edge = self.function.edges[index]
        if edge.destination not in self._blocks:
            self._blocks[edge.destination] = self._compile_block(edge.destination)
        steps, select_edge, cost = self._blocks[edge.destination]
        if phis := self.function.get_phis(edge.destination):
            sources = [phi.get_incoming_value(edge.source) for phi in phis]
            steps = [self._compile_moves([phi.result for phi in phis], sources), *steps]
        self._edges[index] = steps, select_edge, cost
        return steps, select_edge, cost

    def _compile_moves(self, targets: list[Operand], sources: list[Operand]) -> Closure:
        registers, moves = self.registers, list(zip(targets, sources, strict=True))

        def copy_in_sequence() -> None:
            for target, source in moves:
                registers[target] = registers[source]

        # PHIs read all their sources first, which matters only if one is another's target.
        if all(map(self.operands.assign_register, sources)) and set(targets).isdisjoint(sources):
            return copy_in_sequence
        getters = list(map(self.operands.compile_value, sources))
        return lambda: registers.update(zip(targets, [getter() for getter in getters], strict=True))

    def _compile_block(self, block: int) -> _CompiledBlock:
        statements = [stmt for stmt in self.function.blocks[block].statements if not stmt.is_phi]
        vectors = [statement.type for statement in statements if statement.type.kind == VECTOR]
        cost = 1 + len(statements) + sum([self.cpu.get_count(vector) // 2 for vector in vectors])
        branch = statements.pop() if statements and statements[-1].opcode.is_terminator else None
        edges = {self.function.edges[index]: index for index in self.function.out_edges[block]}
        steps = list(map(self.compiler.compile_statement, statements))
        if branch:
            return steps, self._compile_branch(branch, edges), cost
        next_edge = max([EXIT_EDGE, *[edges[edge] for edge in edges if not edge.is_exceptional()]])
        return steps, lambda: next_edge, cost

    def _compile_branch(self, branch: Statement, edges: dict[Edge, int]) -> Closure:
        edge_by_kind = {edge.kind: index for edge, index in edges.items()}
        if branch.opcode.is_if:
            then_edge, else_edge = edge_by_kind[EdgeKind.THEN], edge_by_kind[EdgeKind.ELSE]
            return self._compile_condition(branch, then_edge, else_edge)
        operand, *_ = *branch.get_target_and_arguments()[1], MISSING
        if branch.opcode is opcodes.SWITCH:
            return self._compile_switch(operand, edges, edge_by_kind[EdgeKind.DEFAULT])
        if branch.opcode is not opcodes.RETURN:
            raise Unsupported(branch.opcode.text)
        # A result that is returned in memory is compared with the rest of memory.
        has_value = operand not in (MISSING, RESULT_DECL)
        get_value = self.operands.compile_value(operand) if has_value else lambda: None
        return lambda: self.registers.update({_RETURN_REGISTER: get_value()}) or EXIT_EDGE

    def is_edge_enabled(self, index: int) -> bool:
        """Whether the `if` that edge `index` leaves would select it, given the current registers."""
        edge = self.function.edges[index]
        branch = self.function.blocks[edge.source].statements[-1]
        return bool(self._compile_condition(branch, True, False)()) == (edge.kind is EdgeKind.THEN)

    def _compile_condition(self, branch: Statement, if_true: int, if_false: int) -> Closure:
        operands, registers = self.operands, self.registers
        left, right = branch.get_target_and_arguments()[1]
        of_type = operands.get_type(left)
        compare = compile_comparison(branch.opcode.condition.name, of_type, self.cpu)
        if not compare or (of_type.element.kind == FLOAT and not values.is_float(of_type.element)):
            raise Unsupported(f"a comparison of {of_type}")
        if operands.assign_register(left) and operands.assign_register(right):
            return lambda: if_true if compare(registers[left], registers[right]) else if_false
        get_left, get_right = operands.compile_value(left), operands.compile_value(right)
        return lambda: if_true if compare(get_left(), get_right()) else if_false

    def evaluate_cases(self, edge: Edge) -> list[list[int]]:
        """Return the value, or the lower and upper bounds, of each case of the switch `edge`."""
        return [list(map(self.operands.evaluate_integer, case)) for case in edge.get_cases()]

    def _compile_switch(self, selector: Operand, edges: dict[Edge, int], default: int) -> Closure:
        get_value = self.operands.compile_value(selector)
        ranges = [
            (case[0], case[-1], edges[edge]) for edge in edges for case in self.evaluate_cases(edge)
        ]

        def select_edge() -> int:
            value = get_value()
            return next((edge for low, high, edge in ranges if low <= value <= high), default)

        return select_edge
