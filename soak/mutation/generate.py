"""Seeded random C++ functions, and mutants that differ from them in one choice.

A function is generated twice from the same seed. The second pass changes one choice that does not
affect the remaining text. No function has undefined behaviour or an infinite loop.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from soak.mutation.chooser import ChoiceGenerator

MEMORY_ORDER = "memory order"
_INTEGER_CONSTANTS = ("1u", "2u", "3u", "7u", "8u", "255u", "256u", "0x7fffffffu", "0x80000000u")
_FLOAT_CONSTANTS = ("0.0", "-0.0", "0.5", "1.5", "0.1", "0.1f", "0.10000000000000002")
_INTEGER_TYPES = ("signed char", "unsigned char", "short", "unsigned short", "int", "unsigned")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class VersionPair:
    seed: int
    # The kind of the mutated choice; empty for a control, whose two bodies are identical.
    kind: str
    original: str
    mutant: str


def generate_control(seed: int) -> VersionPair:
    body = _FunctionBodyWriter(seed).write_body()
    return VersionPair(seed, "", body, body)


def generate_mutant(seed: int) -> VersionPair:
    writer, rng = _FunctionBodyWriter(seed), random.Random(-seed)
    original = writer.write_body()
    while True:
        kind, site = writer.choose_mutation_site(rng)
        if (mutant := _FunctionBodyWriter(seed, site).write_body()) != original:
            return VersionPair(seed, kind, original, mutant)


class _FunctionBodyWriter(ChoiceGenerator):
    def write_body(self) -> str:
        statements = self._write_statements(depth=2)
        return f"{{\n{statements}\ndone:\ns->reals[0] += x;\nreturn (a * 5ul + b) * 9 + c;\n}}"

    def _order_operands(
        self, left: str, separator: str, right: str, kind: str = "operand order"
    ) -> str:
        return self._choose_option(kind, (f"{left}{separator}{right}", f"{right}{separator}{left}"))

    def _choose_variable(self) -> str:
        return self._choose_option("variable", ("a", "b"))

    def _choose_constant(self) -> str:
        return self._choose_option("constant", _INTEGER_CONSTANTS)

    def _write_lvalue(self) -> str:
        return self._call_random_writer(
            lambda: f"s->words[{self._choose_variable()} & 7]",
            lambda: f"s->words[{self._choose_option('constant', '0123')}]",
            lambda: f"s->{self._choose_option('type', ('bytes', 'halves', 'words'))}[c & 7]",
            lambda: f"p[{self._choose_option('constant', '01')}]",
            lambda: self._choose_option("variable", ("counter", "counter_too")),
            lambda: self._choose_option("variable", ("s->low", "s->high", "s->port")),
        )

    def _write_operand(self) -> str:
        return self._call_random_writer(
            self._choose_variable,
            lambda: f"(unsigned){self._write_lvalue()}",
            lambda: (
                f"{self._choose_option('variable', ('table', 'table_too'))}[{self._choose_variable()} & 3]"
            ),
        )

    def _write_integer_expression(self, depth: int = 1) -> str:
        """Return an expression of type unsigned whose only side effects are volatile reads."""
        if depth < 0:
            return self._write_operand()

        def write_operand() -> str:
            return self._write_integer_expression(depth - self._rng.randint(1, 2))

        def choose_operator(options: Sequence[str]) -> str:
            return f" {self._choose_option('operator', options)} "

        text = self._call_random_writer(
            lambda: self._order_operands(
                write_operand(), choose_operator("+-*&|^"), write_operand()
            ),
            lambda: self._order_operands(write_operand(), " - ", write_operand()),
            lambda: f"{write_operand()}{choose_operator('+-*&|^/%')}{self._choose_constant()}",
            lambda: f"{write_operand()}{choose_operator(('<<', '>>'))}({write_operand()} & 31)",
            lambda: f"({self._choose_option('type', _INTEGER_TYPES)}){write_operand()} >> 3",
            lambda: (
                f"{self._write_condition()} ? {self._order_operands(write_operand(), ' : ', write_operand(), 'edge')}"
            ),
        )
        return f"(unsigned)({text})"

    def _write_float_expression(self) -> str:
        other = self._call_random_writer(
            lambda: self._choose_option("constant", _FLOAT_CONSTANTS),
            lambda: f"({self._choose_option('type', ('float', 'double'))})s->reals[a & 3]",
            lambda: f"({self._choose_option('type', _INTEGER_TYPES)}){self._choose_variable()}",
        )
        return self._order_operands("x", f" {self._choose_option('operator', '+-*/')} ", other)

    def _write_condition(self) -> str:
        comparison = f" {self._choose_option('operator', _COMPARISONS)} "
        cast = f"({self._choose_option('type', ('int', 'unsigned'))})"
        return self._call_random_writer(
            lambda: self._order_operands(f"{cast}{self._write_operand()}", comparison, "(int)c"),
            lambda: f"{cast}{self._write_operand()}{comparison}(int){self._choose_constant()}",
            lambda: f"{cast}{self._choose_variable()}{comparison}x",
        )

    def _write_call(self, *callees: str) -> str:
        arguments = self._order_operands(
            self._choose_variable(), ", ", self._write_integer_expression(0)
        )
        return (
            f"{self._choose_variable()} += {self._choose_option('callee', callees)}({arguments});"
        )

    def _write_atomic_operation(self) -> str:
        def choose_memory_order(*names: str) -> str:
            return "__ATOMIC_" + self._choose_option(MEMORY_ORDER, ("RELAXED", "SEQ_CST", *names))

        def choose_operation() -> str:
            return self._choose_option(
                "operator", ("fetch_add", "add_fetch", "fetch_or", "exchange_n")
            )

        address = f"&s->shared[{self._choose_option('constant', '01')}]"
        return self._call_random_writer(
            lambda: f"a += __atomic_load_n({address}, {choose_memory_order('ACQUIRE')});",
            lambda: (
                f"__atomic_store_n({address}, {self._choose_variable()}, {choose_memory_order('RELEASE')});"
            ),
            lambda: (
                f"b ^= __atomic_{choose_operation()}({address}, a, {choose_memory_order('ACQUIRE', 'RELEASE')});"
            ),
            lambda: f"__atomic_thread_fence({choose_memory_order('ACQUIRE', 'RELEASE')});",
        )

    def _write_simple_statement(self) -> str:
        def choose_string() -> str:
            return self._choose_option("constant", ('"ab"', '"ac"'))

        return self._call_random_writer(
            lambda: f"{self._choose_variable()} += {self._write_integer_expression()};",
            lambda: (
                f"c = c * 3 + ({self._choose_option('type', _INTEGER_TYPES)}){self._write_integer_expression()};"
            ),
            lambda: f"{self._write_lvalue()} = {self._write_integer_expression()};",
            lambda: f"{self._write_lvalue()} = {self._choose_variable()};",
            lambda: f"{self._choose_variable()} ^= {self._write_lvalue()};",
            lambda: f"x = {self._write_float_expression()};",
            lambda: self._write_call("observe", "observe_too"),
            lambda: self._write_call("mix", "mix_too"),
            lambda: f"b += observe_text({choose_string()});",
            self._write_atomic_operation,
        )

    def _write_statements(self, depth: int) -> str:
        is_compound = depth == 2 or (depth == 1 and self._rng.random() < 0.2)
        first = (
            self._write_compound_statement(depth - 1)
            if is_compound
            else self._write_simple_statement()
        )
        return self._order_operands(first, "\n", self._write_simple_statement(), "statement order")

    def _write_compound_statement(self, depth: int) -> str:
        return self._rng.choice(
            (self._write_branch, self._write_loop, self._write_switch, self._write_try_block)
        )(depth)

    def _write_branch(self, depth: int) -> str:
        arms = (
            f"{{\n{self._write_statements(depth)}\n}}",
            f"{{\n{self._write_simple_statement()}\n}}",
        )
        return f"if ({self._write_condition()}) {self._order_operands(arms[0], ' else ', arms[1], 'edge')}"

    def _write_loop(self, depth: int) -> str:
        test = f"i {self._choose_option('operator', ('<', '<='))} (n & 7)"
        start = f"for (unsigned i = {self._choose_option('constant', '01')}, n = b; {test}; i++)"
        condition = self._write_condition()
        exit_statement = (
            f"if ({condition}) {self._choose_option('edge', ('break', 'continue', 'goto done'))};"
        )
        return (
            f"{start} {{\na += s->words[i];\n{exit_statement}\n{self._write_statements(depth)}\n}}"
        )

    def _write_switch(self, depth: int) -> str:
        lines = [f"switch ({self._choose_variable()} & 15) {{"]
        for case in range(self._rng.randint(2, 5)):
            label = self._choose_option("constant", (str(2 * case), str(2 * case + 1)))
            action = self._write_simple_statement() if depth else f"c += {self._choose_constant()};"
            lines.append(f"case {label}: {action} {self._choose_option('edge', ('break;', ';'))}")
        return "\n".join([*lines, "default: c++;", "}"])

    def _write_try_block(self, depth: int) -> str:
        guard = self._choose_option("edge", ("Guard guard{a};", "Guard{a};"))
        throwing_statements = (
            f"{self._write_call('risk', 'risk_too')}\n{self._write_statements(depth)}"
        )
        caught = self._choose_option("type", ("Minor", "Major", "..."))
        handler = self._write_simple_statement()
        handler += " " + self._choose_option("edge", (";", "throw;", "goto done;"))
        return f"try {{\n{guard}\n{throwing_statements}\n}} catch ({caught}) {{\n{handler}\n}}"
