"""Seeded Fortran subroutines with the C interface of the loops in generate.py.

Integer expressions cannot overflow, and real ones rely on IEEE arithmetic for special values.
"""

import random

from soak.loops.features import Feature, GeneratedLoop
from soak.loops.generate import FLOATS, INTEGERS, LoopKernel

_REAL_CONSTANTS = ("1.0", "-1.0", "0.0", "-0.0", "0.0", "2.0", "0.5", "-3.0")
_INTEGER_CONSTANTS = ("1", "-1", "0", "7", "255")
_SECTIONS = ("1:n", "1:n", "1:n", "1:n", "2:n+1", "n:1:-1", "1:2*n:2")


def generate_fortran_loop(seed: int) -> GeneratedLoop:
    return _FortranWriter(random.Random(f"Fortran {seed}")).write_loop(f"loop{seed}")


class _FortranWriter:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._type = rng.choice([*FLOATS * 3, INTEGERS[4]])
        self._kind = self._type.bits // 8
        self._trip_count = rng.choice((2, 3, 4, 4, 6, 8))
        # The subscripts that an operand may have in the statement being written.
        self._subscripts: tuple[str, ...] = _SECTIONS
        self._features = {Feature.FORTRAN}

    def write_loop(self, name: str) -> GeneratedLoop:
        writers = (
            *(self._write_array_assignment, self._write_array_assignment, self._write_where),
            *(self._write_do_loop, self._write_loop_nest, self._write_reduction),
        )
        element_type = f"{'real' if self._type.is_float else 'integer'}({self._kind})"
        table = ", ".join(self._write_constant(False) for _ in range(self._trip_count))
        lines = [
            f"subroutine {name}(o, p, a, b, x, n, s) bind(c)",
            "implicit none",
            "integer(4), value :: n",
            "integer(4), intent(in) :: x(n)",
            f"{element_type}, intent(inout) :: o(4*n+8), p(4*n+8)",
            f"{element_type}, intent(in) :: a(4*n+8), b(4*n+8), s(8)",
            f"{element_type}, parameter :: table({self._trip_count}) = [{table}]",
            f"{element_type} :: total",
            "integer :: i, j",
            *self._rng.choice(writers)(),
            "end subroutine\n",
        ]
        source = "\n".join(map(_wrap_line, lines))
        return GeneratedLoop(
            LoopKernel(name, source, (self._type,) * 5, False), frozenset(self._features)
        )

    def _write_array_assignment(self) -> list[str]:
        return [f"o(1:n) = {self._write_expression(2)}"]

    def _write_where(self) -> list[str]:
        lines = [f"where ({self._write_condition()})", f"o(1:n) = {self._write_expression(2)}"]
        if self._rng.random() < 0.5:
            lines += ["elsewhere", f"{self._rng.choice('op')}(1:n) = {self._write_expression(1)}"]
        return [*lines, "end where"]

    def _write_do_loop(self) -> list[str]:
        self._subscripts = ("i", "i", "i", "i+1", "2*i", "n+1-i")
        head = self._rng.choice(("do i = 1, n", "do i = 1, n", "do concurrent (i = 1:n)"))
        guard = f"if ({self._write_condition()}) " if self._rng.random() < 0.3 else ""
        return [head, f"{guard}o(i) = {self._write_expression(2)}", "end do"]

    def _write_loop_nest(self) -> list[str]:
        self._features.add(Feature.INNER_LOOP)
        self._subscripts = ("i", "i", "i+j")
        rng, value = self._rng, self._write_expression(self._rng.randrange(2))
        factor = rng.choice(("table(j)", "table(j)", "s(j)"))
        steps = [f"max(total, {value})", f"min({value}, total, {factor})"]
        if self._type.is_float:
            steps += [f"total + {factor} * {value}", f"total * {value} + {factor}"]
            steps += [f"total + {factor} * ({value})**{power}" for power in ("j", "(j-1)")]
        inner = f"do j = 1, {self._trip_count}"
        body = ["total = 0", inner, f"total = {rng.choice(steps)}", "end do", "o(i) = total"]
        if self._type.is_float and rng.random() < 0.3:
            body = [inner, f"o({self._trip_count}*(i-1)+j) = {value} * {factor}", "end do"]
        return [f"do i = 1, {min(self._trip_count, 4)}*n/{self._trip_count}", *body, "end do"]

    def _write_reduction(self) -> list[str]:
        operand = f"{self._write_binary('a(1:n)', self._write_expression(1))}"
        forms = [f"maxval({operand})", f"minval({operand})", f"maxloc({operand}, 1)"]
        forms.append(f"count({self._write_condition()})")
        if self._type.is_float:
            forms += [f"sum({operand})", f"dot_product({operand}, b(1:n))"]
        return [f"o(1) = {self._rng.choice(forms)}"]

    def _write_constant(self, is_parenthesized: bool = True) -> str:
        constants = _REAL_CONSTANTS if self._type.is_float else _INTEGER_CONSTANTS
        constant = f"{self._rng.choice(constants)}_{self._kind}"
        return f"({constant})" if is_parenthesized else constant

    def _write_element(self) -> str:
        return f"{self._rng.choice('aab')}({self._rng.choice(self._subscripts)})"

    def _write_operand(self) -> str:
        return self._rng.choice((*[self._write_element()] * 3, self._write_constant(), "s(1)"))

    def _write_condition(self) -> str:
        if self._type.is_float and self._rng.random() < 0.15:
            return f"isnan({self._write_element()})"
        comparison = self._rng.choice(("<", ">", "<=", ">=", "==", "/="))
        return f"{self._write_element()} {comparison} {self._write_operand()}"

    def _write_binary(self, left: str, right: str) -> str:
        left, right = self._rng.sample((left, right), 2)
        if self._rng.random() < 0.35:
            self._features.add(Feature.MIN_MAX)
            return f"{self._rng.choice(('min', 'max'))}({left}, {right})"
        if self._type.is_float:
            # The front end rejects a division by the constant zero.
            operators = "+-**" if "0.0_" in right else "+-**/"
            return f"({left} {self._rng.choice(operators)} {right})"
        return f"{self._rng.choice(('iand', 'ior', 'ieor'))}({left}, {right})"

    def _write_expression(self, depth: int) -> str:
        """Return an expression of `depth` that reads an array element, so it cannot be folded."""
        if depth == 0:
            return self._write_element()
        rng, operand = self._rng, self._write_expression(depth - 1)
        if rng.random() < 0.55:
            return self._write_binary(operand, self._write_operand())
        forms = [f"merge({operand}, {self._write_operand()}, {self._write_condition()})"]
        if not self._type.is_float:
            forms += [f"ishft({operand}, {rng.randrange(-9, 9)})", f"modulo({operand}, 7)"]
            return rng.choice(forms)
        forms += [f"({operand}**{power})" for power in (2, rng.randrange(3, 8), "(-1)", "(-2)")]
        forms += [
            f"(abs({operand})**{rng.choice(('0.5', '1.5', '2.0'))}_{self._kind})",
            f"{rng.choice(('abs', 'aint', 'anint', 'exp', 'sin'))}({operand})",
            f"sqrt(abs({operand}))",
            f"sign({operand}, {self._write_element()})",
            f"dim({operand}, {self._write_operand()})",
        ]
        return rng.choice(forms)


def _wrap_line(line: str) -> str:
    """Free-form lines have at most 132 characters."""
    return "&\n&".join(line[start : start + 120] for start in range(0, len(line), 120))
