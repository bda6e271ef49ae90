"""A function's GIMPLE: basic blocks in reverse postorder from block 0, loops and data flow.

Blocks and edges are identified by their indices in `Function.blocks` and `Function.edges`.
"""

from cloneprune.formats.syntax import split_rows
from cloneprune.ir import opcodes
from cloneprune.ir.operands import Operand, parse_operand
from cloneprune.ir.statements import Block, BlockNotes, Effect, Statement
from cloneprune.ir.types import FLOAT, INTEGER, VECTOR, Type, parse_type

_SIGNS = {opcodes.PLUS: 1, opcodes.POINTER_PLUS: 1, opcodes.MINUS: -1}
_HIDDEN_PARAMETERS = {parse_operand(name): parse_type("ptr") for name in ("chain", "result")}


class GimpleLoop:
    def __init__(self, row: str) -> None:
        *numbers, blocks = row.split("\t")
        # GCC's loop numbers and iteration bound. `outer` and `bound` are 0 if there is none.
        self.number, self.outer, self.header, self.bound = map(int, numbers)
        # Excludes the blocks of inner loops.
        self.direct_blocks = list(map(int, blocks.split()))


class Induction:
    """An induction variable: each iteration adds `terms`, (sign, operand) pairs, to `phi`."""

    def __init__(
        self, phi: Statement, initial_value: Operand, terms: list[tuple[int, Operand]]
    ) -> None:
        self.phi, self.initial_value, self.terms = phi, initial_value, terms


class Function:
    def __init__(
        self, text: str, callees: list[str], notes: str, local_order: str = "", loops: str = ""
    ) -> None:
        self.signature, locals_row, *rows = text.split("\n")
        types = list(map(parse_type, self.signature.split("\t")[2].split()))
        self.result_type = parse_type(self.signature.split("\t")[1])
        self.parameters = [parse_operand(f"arg{index}") for index in range(len(types))]
        self.parameter_types = dict(zip(self.parameters, types, strict=True)) | _HIDDEN_PARAMETERS
        # For each local variable, a key that is equal for equal types and attributes.
        self.local_types = {
            parse_operand(f"${index}"): key for index, key in enumerate(locals_row.split()[1:])
        }
        self.declaration_order = list(map(int, local_order.split()))
        self.blocks: list[Block] = []
        # `statements` and `definitions` include the dead statements.
        self.statements: list[Statement] = []
        self.dead_statements: set[Statement] = set()
        self._parse_rows(rows, callees)
        self.definitions = {name: stmt for stmt in self.statements for name in stmt.results}
        self.graph = [block.successors for block in self.blocks]
        self.edges = [edge for block in self.blocks for edge in block.edges]
        self.out_edges: list[list[int]] = [[] for _ in self.blocks]
        self.in_edges: list[list[int]] = [[] for _ in self.blocks]
        for index, edge in enumerate(self.edges):
            self.out_edges[edge.source].append(index)
            self.in_edges[edge.destination].append(index)
        # Only snapshots record their loops.
        self.loops = {loop.number: loop for loop in map(GimpleLoop, split_rows(loops))}
        self._loop_of = {
            block: loop for loop in self.loops.values() for block in loop.direct_blocks
        }
        self._outer_loops = {loop.outer for loop in self.loops.values()}
        self._notes = notes
        self._locations: dict[Statement, str] = {}
        self._inductions: dict[int, dict[Operand, Induction]] = {}

    def _parse_rows(self, rows: list[str], callees: list[str]) -> None:
        get_next_callee = iter(callees).__next__
        for row in rows:
            if row[1] != "\t":
                self.blocks.append(Block(row.partition("\t")[2], len(self.blocks)))
                continue
            statement = Statement(row, len(self.blocks) - 1)
            if statement.opcode is opcodes.CALL:
                statement.callee = get_next_callee()
            self.blocks[-1].statements.append(statement)
            self.statements.append(statement)

    def remove_dead_statements(self) -> None:
        """Needed as the SLP vectorizer leaves the replaced scalar code for a later DCE pass."""
        effects = (Effect.WRITES, Effect.BARRIER)
        pending = [statement for statement in self.statements if statement.effect in effects]
        self.dead_statements = dead = set(self.statements).difference(pending)
        while pending:
            for operand in pending.pop().operands:
                if (definition := self.definitions.get(operand)) and definition in dead:
                    dead.remove(definition)
                    pending.append(definition)
        for block in self.blocks:
            block.statements = [stmt for stmt in block.statements if stmt not in dead]

    def parse_notes(self) -> list[BlockNotes]:
        return [BlockNotes(row) for row in split_rows(self._notes)]

    def get_location(self, statement: Statement) -> str:
        """The source location of `statement`, or "-"."""
        if not self._locations:
            locations = [location for notes in self.parse_notes() for location in notes.locations]
            self._locations = dict(zip(self.statements, locations, strict=True))
        return self._locations[statement]

    def is_parameter(self, operand: Operand) -> bool:
        return operand in self.parameter_types

    def is_ssa_name(self, operand: Operand) -> bool:
        """Whether `operand` is a parameter or has a definition in this function."""
        return operand in self.definitions or operand in self.parameter_types

    def get_type(self, name: Operand) -> Type:
        if name in self.parameter_types:
            return self.parameter_types[name]
        definition = self.definitions[name]
        # An asm statement's outputs have no recorded type.
        return parse_type("u64") if definition.opcode is opcodes.ASM else definition.type

    def get_phis(self, block: int) -> list[Statement]:
        return [statement for statement in self.blocks[block].statements if statement.is_phi]

    def get_branch(self, block: int) -> Statement | None:
        """The `if` or `switch` that ends `block`."""
        statements = self.blocks[block].statements
        return statements[-1] if statements and statements[-1].opcode.is_branch else None

    def uses_vectors(self, statement: Statement) -> bool:
        return statement.type.kind == VECTOR or any(
            self.definitions[operand].type.kind == VECTOR
            if operand in self.definitions
            else operand.may_be_vector_literal
            for operand in statement.operands
        )

    def has_bit_fields(self) -> bool:
        """Whether the function stores to a bit-field, whose adjacent fields GCC may rewrite."""
        return any(
            statement.effect is Effect.WRITES
            and statement.shape.get_first_opcode() is opcodes.COMPONENT_REF
            and statement.type.kind == INTEGER
            and statement.type.count % 8
            for statement in self.statements
        )

    def get_enclosing_loops(self, block: int) -> list[GimpleLoop]:
        """Return the loops that contain `block`, innermost first."""
        loops, loop = [], self._loop_of.get(block)
        while loop:
            loops.append(loop)
            loop = self.loops.get(loop.outer)
        return loops

    def get_direct_statements(self, loop: GimpleLoop) -> list[Statement]:
        """Return the statements of `loop`, excluding its inner loops."""
        return [stmt for block in loop.direct_blocks for stmt in self.blocks[block].statements]

    def is_innermost(self, loop: GimpleLoop) -> bool:
        return loop.number not in self._outer_loops

    def is_defined_in(self, operand: Operand, loop: GimpleLoop) -> bool:
        definition = self.definitions.get(operand)
        return bool(definition and loop in self.get_enclosing_loops(definition.block))

    def is_outside_innermost_loops(self, name: Operand) -> bool:
        """Whether a statement defines `name`, and no innermost loop contains that statement."""
        if name not in self.definitions:
            return False
        loop = self._loop_of.get(self.definitions[name].block)
        return not loop or not self.is_innermost(loop)

    def get_header_edges(self, loop: GimpleLoop) -> list[int]:
        """The entry edge and the latch edge; empty if the header has other incoming edges."""
        edges = self.in_edges[loop.header]
        return edges if len(edges) == 2 and self.edges[edges[1]].source >= loop.header else []

    def get_exit_branches(self, loop: GimpleLoop) -> list[Statement]:
        return [
            branch
            for block in loop.direct_blocks
            if (branch := self.get_branch(block))
            and any(
                loop not in self.get_enclosing_loops(successor) for successor in self.graph[block]
            )
        ]

    def get_inductions(self, loop: GimpleLoop) -> dict[Operand, Induction]:
        if loop.number not in self._inductions:
            edges = self.get_header_edges(loop)
            self._inductions[loop.number] = {
                phi.result: induction
                for phi in self.get_phis(loop.header)
                if edges and (induction := self._match_induction(phi, loop, edges))
            }
        return self._inductions[loop.number]

    def _match_induction(
        self, phi: Statement, loop: GimpleLoop, edges: list[int]
    ) -> Induction | None:
        first, name = (phi.get_incoming_value(self.edges[edge].source) for edge in edges)
        terms, element = [], phi.type.element
        while name is not phi.result:
            step = self.definitions.get(name)
            if not step or element.kind == FLOAT or step.type.element.count < element.count:
                return None
            varying = [operand for operand in step.operands if self.is_defined_in(operand, loop)]
            if step.opcode in _SIGNS and step.shape.is_binary and len(varying) == 1:
                is_first = step.operands[0] is varying[0]
                if not is_first and step.opcode is opcodes.MINUS:
                    return None
                terms.append((_SIGNS[step.opcode], step.operands[is_first]))
            elif not (
                step.opcode in (opcodes.CONVERT, opcodes.COPY) and step.shape.is_unary and varying
            ):
                return None
            name = varying[0]
        return Induction(phi, first, terms)

    def get_backward_slice(
        self, operands: list[Operand], boundary: set[Operand], through_phis: bool = True
    ) -> list[Operand]:
        """The SSA names that `operands` are computed from, in breadth-first order.

        The search stops at loads, calls and the names in `boundary`, which the result includes.
        """
        names = list(filter(self.is_ssa_name, dict.fromkeys(operands)))
        visited = set(names)
        for name in names:
            definition = self.definitions.get(name)
            if not definition or name in boundary:
                continue
            if definition.is_computed() or (through_phis and definition.is_phi):
                for operand in definition.operands:
                    if operand not in visited and self.is_ssa_name(operand):
                        visited.add(operand)
                        names.append(operand)
        return names

    def compute_liveness(self, bits: dict[Operand, int]) -> list[int]:
        """For each edge, the SSA names that are live on it, as the union of their `bits`."""
        uses, kills = [0] * len(self.blocks), [0] * len(self.blocks)
        live = [0] * len(self.edges)
        for statement in [statement for block in self.blocks for statement in block.statements]:
            if statement.is_phi:
                for edge in self.in_edges[statement.block]:
                    live[edge] |= bits.get(statement.get_incoming_value(self.edges[edge].source), 0)
            else:
                for operand in statement.operands:
                    uses[statement.block] |= bits.get(operand, 0)
            for name in statement.results:
                kills[statement.block] |= bits[name]
        has_changed = True
        while has_changed:
            has_changed = False
            for block in reversed(range(len(self.blocks))):
                live_in = uses[block]
                for edge in self.out_edges[block]:
                    live_in |= live[edge]
                live_in &= ~kills[block]
                for edge in self.in_edges[block]:
                    has_changed |= bool(live_in & ~live[edge])
                    live[edge] |= live_in
        return live
