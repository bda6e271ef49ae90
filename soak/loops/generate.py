"""Seeded vectorizable C loops that have no undefined behaviour on any input.

All loops share one signature, so that one driver can call them: two output arrays, two input
arrays, an array of indices below 64, a length and an array of scalars.
"""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class ScalarType:
    name: str
    # The type's format character in the struct module.
    format_character: str
    bits: int

    @property
    def is_float(self) -> bool:
        return self.format_character in "fd"

    @property
    def arithmetic_type(self) -> str:
        """The C type in which sums and products of this type have no signed overflow."""
        return self.name if self.is_float else f"uint{max(self.bits, 32)}_t"


INTEGERS = [
    ScalarType(f"{'u' * format_character.isupper()}int{bits}_t", format_character, bits)
    for format_character, bits in zip("bBhHiIqQ", (8, 8, 16, 16, 32, 32, 64, 64), strict=True)
]
FLOATS = [ScalarType("float", "f", 32), ScalarType("double", "d", 64)]
MAX_LENGTH, MAX_GROUP_SIZE, INDEX_LIMIT = 140, 4, 64
_FIXED_LENGTHS = (4, 8, 16, 24, 33, 64, 100)
_LANE = "@"


@dataclass(frozen=True)
class LoopKernel:
    name: str
    source: str
    # The element types of the parameters o, p, a, b and s.
    types: tuple[ScalarType, ...]
    # Whether o may overlap a.
    may_overlap: bool


def generate_kernel(seed: int) -> LoopKernel:
    return LoopWriter(random.Random(seed)).write_kernel(f"loop{seed}")


def format_translation_unit(kernels: list[LoopKernel]) -> str:
    table = ", ".join(f"(void (*)(void)){kernel.name}" for kernel in kernels)
    sources = "".join(kernel.source for kernel in kernels)
    return f"#include <stdint.h>\n{sources}void (*const kernels[])(void) = {{{table}}};\n"


class LoopWriter:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        type_pool = rng.choice([INTEGERS, INTEGERS, INTEGERS, FLOATS, INTEGERS + FLOATS * 3])
        common_type = rng.choice(type_pool)
        self._types = {
            name: common_type if rng.random() < 0.6 else rng.choice(type_pool) for name in "opabs"
        }
        self._group_size = rng.choice((1, 1, 1, 1, 2, 2, 3, MAX_GROUP_SIZE))
        self._length = rng.choice(_FIXED_LENGTHS) if rng.random() < 0.2 else "n"
        self._permutations: list[list[int]] = []
        self._prologue: list[str] = []
        self._epilogue: list[str] = []

    def write_kernel(self, name: str) -> LoopKernel:
        rng, types = self._rng, self._types
        writers = (
            [self._write_store] * 4 + [self._write_reduction] * 3 + [self._write_guarded_store] * 2
        )
        writers += [self._write_recurrence, self._write_early_exit, self._write_complex_arithmetic]
        arrays = "op"[: rng.choice((1, 1, 1, 2))]
        body = [line for array in arrays for line in rng.choice(writers)(array)]
        counter = rng.choice(("int", "int", "long", "unsigned"))
        head = f"for ({counter} i = 0; i < {self._length}; i++)"
        if rng.random() < 0.08:
            head = f"for (int i = {self._length} - 1; i >= 0; i--)"
        if rng.random() < 0.08:
            head = f"for (int row = 0; row < 2 + (n & 1); row++, a++, o += 3) {head}"
        may_overlap = types["o"] == types["a"] and rng.random() < 0.3
        restrict = "" if may_overlap else "restrict "
        lines = [
            f"void {name}({types['o'].name} *{restrict}o, {types['p'].name} *restrict p,",
            f"  const {types['a'].name} *{restrict}a, const {types['b'].name} *restrict b,",
            f"  const int *restrict x, int n, {types['s'].name} *restrict s) {{",
            f"  {types['s'].name} k = s[0];",
            *self._prologue,
            f"  {head} {{",
            *[f"    {line}" for line in body],
            "  }",
            *self._epilogue,
            "}\n",
        ]
        return LoopKernel(name, "\n".join(lines), tuple(types.values()), may_overlap)

    def _expand_lanes(self, template: str) -> list[str]:
        """Instantiate `template` for each lane of the group, applying each access's permutation."""
        lines = []
        for lane in range(self._group_size):
            line = template
            for access_index, permutation in enumerate(self._permutations):
                line = line.replace(f"{_LANE}{access_index}{_LANE}", str(permutation[lane]))
            lines.append(line.replace(_LANE, str(lane)))
        return lines

    def _write_element(self, array: str, is_plain: bool = False) -> str:
        rng, group_size = self._rng, self._group_size
        permutation = list(range(group_size))
        if not is_plain and rng.random() < 0.5:
            permutation = (
                [rng.randrange(group_size) for _ in permutation]
                if rng.random() < 0.4
                else permutation[::-1]
            )
        self._permutations.append(permutation)
        member = f"{group_size} * i + {_LANE}{len(self._permutations) - 1}{_LANE}"
        irregular_indices = ("x[i]", "i + 1", f"{self._length} - 1 - i", "2 * i", "3 * i + 1", "i")
        return f"{array}[{rng.choice(irregular_indices) if rng.random() < 0.15 else member}]"

    def _write_operand(self, element_type: ScalarType) -> str:
        rng = self._rng
        name = rng.choice("aaaabbbski")
        if name == "k":
            return f"({element_type.name}){rng.choice((1, 2, 3, 7, 100, -5, 255, 0))}"
        if name == "i":
            return f"({element_type.name})i"
        return convert_value(
            "k" if name == "s" else self._write_element(name), self._types[name], element_type
        )

    def _write_expression(self, element_type: ScalarType, depth: int = 2) -> str:
        rng = self._rng
        if depth == 0 or rng.random() < 0.15:
            return self._write_operand(element_type)
        if rng.random() < 0.12:
            condition, value = (
                self._write_condition(0),
                self._write_expression(element_type, depth - 1),
            )
            return f"({condition} ? {value} : {self._write_operand(element_type)})"
        if rng.random() < 0.15 and not element_type.is_float:
            return f"({element_type.name}){self._write_expression(rng.choice(INTEGERS), depth - 1)}"
        u, v = (
            self._write_expression(element_type, depth - 1),
            self._write_expression(element_type, rng.randrange(depth)),
        )
        forms = (
            _list_float_forms(u, v, element_type)
            if element_type.is_float
            else _list_integer_forms(u, v, element_type, rng)
        )
        wide_type = element_type.arithmetic_type if element_type.bits > 8 else "int"
        forms += [f"({wide_type}){u} {sign} ({wide_type}){v}" for sign in "++--**"]
        forms += [f"{u} < {v} ? {u} : {v}", f"{u} > {v} ? {u} : {v}"]
        return f"({element_type.name})({rng.choice(forms)})"

    def _write_condition(self, depth: int = 1) -> str:
        rng = self._rng
        name = rng.choice("abb")
        element_type, element = self._types[name], self._write_element(name)
        test = f"{element} {rng.choice(('<', '>', '<=', '>=', '==', '!='))} {self._write_operand(element_type)}"
        if rng.random() < 0.2:
            test = (
                f"{element} == {element}"
                if element_type.is_float
                else f"{element} & {rng.choice((1, 4, 6))}"
            )
        if depth and rng.random() < 0.25:
            return f"(!!({test}) {rng.choice(('&&', '||', '&', '^'))} !{self._write_condition(0)})"
        return f"({test})"

    def _write_store(self, array: str) -> list[str]:
        element_type, rng = self._types[array], self._rng
        destination = self._write_element(array, is_plain=True)
        if self._group_size > 1 and rng.random() < 0.3:
            return [
                self._expand_lanes(f"{destination} = {self._write_expression(element_type, 1)};")[
                    lane
                ]
                for lane in range(self._group_size)
            ]
        value = self._write_expression(element_type, rng.choice((1, 2, 2, 3)))
        if rng.random() < 0.2:
            value = f"({element_type.arithmetic_type}){destination} + {value}"
        return self._expand_lanes(f"{destination} = {value};")

    def _write_guarded_store(self, array: str) -> list[str]:
        element_type, destination = self._types[array], self._write_element(array, is_plain=True)
        else_branch = (
            f" else {destination} = {self._write_operand(element_type)};"
            if self._rng.random() < 0.25
            else ""
        )
        return self._expand_lanes(
            f"if {self._write_condition()} {destination} = {self._write_expression(element_type)};{else_branch}"
        )

    def _declare_scalars(self, array: str, initial_value: str, count: int) -> str:
        """Declare `count` scalars that are finally stored to `array`; return their name pattern."""
        for lane in range(count):
            self._prologue.append(
                f"  {self._types[array].name} {array}{lane} = {initial_value.replace(_LANE, str(lane))};"
            )
            self._epilogue.append(
                f"  {array}[{MAX_GROUP_SIZE * MAX_LENGTH + 8 + lane}] = {array}{lane};"
            )
        return f"{array}{_LANE if count > 1 else 0}"

    def _write_reduction(self, array: str) -> list[str]:
        element_type, rng = self._types[array], self._rng
        total = self._declare_scalars(array, f"{array}[{_LANE}]", rng.choice((1, self._group_size)))
        value, wide_type = (
            self._write_expression(element_type, rng.choice((0, 1, 2))),
            element_type.arithmetic_type,
        )
        forms = [f"({wide_type}){total} {sign} {value}" for sign in "+++-"]
        forms += [f"{value} {sign} {total} ? {value} : {total}" for sign in "<>"]
        if not element_type.is_float:
            forms += [f"{total} {sign} {value}" for sign in "^|&"]
        if (
            not (self._types["a"].is_float or self._types["b"].is_float or element_type.is_float)
            and self._types["a"].bits == self._types["b"].bits == 8
        ):
            u, v = self._write_element("a"), self._write_element("b")
            forms += [
                f"({wide_type}){total} + {u} * {v}",
                f"({wide_type}){total} + __builtin_abs({u} - {v})",
            ] * 2
        if rng.random() < 0.35:
            return self._expand_lanes(
                f"if {self._write_condition()} {total} = {rng.choice([*forms, value, 'i'])};"
            )
        return self._expand_lanes(f"{total} = {rng.choice(forms)};")

    def _write_recurrence(self, array: str) -> list[str]:
        element_type = self._types[array]
        previous = self._declare_scalars(
            array, self._rng.choice((f"10 + {_LANE}", f"{array}[{_LANE}]")), self._group_size
        )
        destination, value = (
            self._write_element(array, is_plain=True),
            self._write_expression(element_type, 1),
        )
        return self._expand_lanes(
            f"{{ {element_type.name} now = {value}; "
            f"{destination} = ({element_type.arithmetic_type})now - {previous}; {previous} = now; }}"
        )

    def _write_early_exit(self, array: str) -> list[str]:
        exit_index = self._declare_scalars(array, "0", 1)
        test = self._expand_lanes(f"if {self._write_condition(0)} {{ {exit_index} = i; break; }}")[
            :1
        ]
        stores = self._write_store(array) if self._rng.random() < 0.5 else []
        return test + stores if self._rng.random() < 0.5 else stores + test

    def _write_complex_arithmetic(self, array: str) -> list[str]:
        """Return a complex multiplication, or a complex addition with a 90-degree rotation."""
        element_type = self._types[array]
        u, v, w, z = (
            f"({element_type.arithmetic_type})"
            + convert_value(f"{name}[2 * i + {part}]", self._types[name], element_type)
            for name in "ab"
            for part in (0, 1)
        )
        real, imaginary = self._rng.choice(
            [
                (f"{u} * {w} - {v} * {z}", f"{u} * {z} + {v} * {w}"),
                (f"{u} * {w} + {v} * {z}", f"{v} * {w} - {u} * {z}"),
                (f"{u} - {z}", f"{v} + {w}"),
                (f"{u} + {z}", f"{v} - {w}"),
                (f"{u} - {w}", f"{v} + {z}"),
            ]
        )
        assign = self._rng.choice(("=", "=", "+=", "-="))
        return [f"{array}[2 * i] {assign} {real};", f"{array}[2 * i + 1] {assign} {imaginary};"]


def convert_value(text: str, source_type: ScalarType, result_type: ScalarType) -> str:
    if source_type.is_float and not result_type.is_float:
        return f"({result_type.name})(int)({text} > -999 && {text} < 999 ? {text} : 0)"
    return text if source_type == result_type else f"({result_type.name}){text}"


def _list_float_forms(u: str, v: str, element_type: ScalarType) -> list[str]:
    suffix = "f" * (element_type.bits == 32)
    calls = [f"__builtin_{name}{suffix}({u})" for name in ("fabs", "floor", "sqrt")]
    return [*calls, f"-({u})", f"{u} / {v}", f"{u} / {v}", f"{u} * {v} + 1"]


def _list_integer_forms(u: str, v: str, element_type: ScalarType, rng: random.Random) -> list[str]:
    bits, wide_type, unsigned = (
        element_type.bits,
        element_type.arithmetic_type,
        f"uint{element_type.bits}_t",
    )
    count = rng.randrange(1, bits)
    forms = [f"{u} {sign} {v}" for sign in "&|^"]
    forms += [
        f"{u} >> {count}",
        f"({wide_type}){u} << {count}",
        f"{u} >> ({v} & {bits - 1})",
        f"({wide_type})({unsigned}){u} << {count} | ({unsigned}){u} >> {bits - count}",
        f"{u} {rng.choice('/%')} {rng.choice((3, 4, 7, 10, 255))}",
        f"{u} > {v} ? ({wide_type}){u} - {v} : {rng.choice(('0', f'({wide_type}){v} - {u}'))}",
        f"({unsigned})(({wide_type}){u} + {v}) < ({unsigned}){u} ? -1 : ({wide_type}){u} + {v}",
        f"__builtin_{rng.choice(('popcount', 'clz', 'ctz', 'bswap32'))}({u} | 16)",
    ]
    if bits < 64:
        wider_type = f"{'u' * element_type.format_character.isupper()}int{max(32, 2 * bits)}_t"
        forms += [
            f"(({wider_type}){u} + {v} + {rng.randrange(2)}) >> 1",
            f"({wider_type}){u} * {v} >> {rng.choice((bits, bits - 1))}",
            f"({wider_type}){u} + {v} > 127 ? 127 : ({wider_type}){u} + {v}",
        ]
    return forms
