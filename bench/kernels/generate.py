"""Seeded generator of kernels: loops that vectorize profitably or unprofitably, and loop nests.

A kernel writes `out` and reads `a`, `b` and the index array `at`, for `n` elements or `m` rows of
`n` elements.
"""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from bench.kernels.expressions import (
    FLOATS,
    INTEGERS,
    ElementType,
    choose_element_type,
    generate_expression,
)

_LOOP = "for (int i = 0; i < n; i++)"
_M_ROWS = "for (int j = 0; j < m; j++)"
_N_ROWS = "for (int j = 0; j < n; j++)"


@dataclass(frozen=True)
class BenchmarkKernel:
    name: str
    shape: str
    # C source that defines the function `VERSION(name)`.
    source: str
    data: str
    # The value of `n` for the long measurement.
    length: int


class _KernelWriter:
    """Each `write_<shape>` method returns a function body in which `T` is the element type."""

    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self.element = choose_element_type(rng)

    def _write_expression(self, *operands: str, max_operations: int = 3) -> str:
        return generate_expression(
            self._rng, self.element, list(operands), self._rng.randint(0, max_operations)
        )

    def _choose_integer(self, *choices: int) -> int:
        return self._rng.choice(choices)

    def write_map(self) -> str:
        return f"{_LOOP} out[i] = {self._write_expression('a[i]', 'b[i]', max_operations=6)};"

    def write_conversion(self) -> str:
        result = self._rng.choice(INTEGERS + FLOATS).name
        return f"{_LOOP} (({result} *)out)[i] = {self._write_expression('a[i]')};"

    def write_reduction(self) -> str:
        update = self._rng.choice(["s += v", "s += v", "s = v > s ? v : s", "s = s * 3 + v"])
        return f"T s = 0; {_LOOP} {{ T v = {self._write_expression('a[i]', 'b[i]')}; {update}; }} *out = s;"

    def write_in_order_sum(self) -> str:
        self.element = self._rng.choice(FLOATS)
        return f"T s = 0; {_LOOP} s += {self._write_expression('a[i]', 'b[i]', max_operations=2)}; *out = s;"

    def write_sum_in_memory(self) -> str:
        return f"{_LOOP} *out += {self._write_expression('a[i]')};"

    def write_conditional_store(self) -> str:
        return f"{_LOOP} if (a[i] > b[i]) out[i] = {self._write_expression('a[i]')};"

    def write_gather(self) -> str:
        return f"{_LOOP} out[i] = {self._write_expression('a[at[i]]', *['b[i]'] * self._choose_integer(0, 1))};"

    def write_gathered_sum(self) -> str:
        return f"T s = 0; {_LOOP} s += {self._write_expression('a[at[i]]', 'b[i]', max_operations=1)}; *out = s;"

    def write_scatter(self) -> str:
        return (
            f"{_LOOP} out[at[i]] {self._rng.choice(['=', '+='])} {self._write_expression('a[i]')};"
        )

    def write_constant_stride(self) -> str:
        load, store = self._choose_integer(1, 2, 3, 4, 5, 8), self._choose_integer(1, 1, 2, 3)
        return f"{_LOOP} out[{store} * i] = {self._write_expression(f'a[{load} * i]', max_operations=2)};"

    def write_fields(self) -> str:
        size = self._choose_integer(5, 6, 7, 9, 11, 12)
        field = f"out[{size} * i + {self._rng.randrange(size)}]"
        return f"{_LOOP} {field} = {self._write_expression(field, f'a[{size} * i]', max_operations=1)};"

    def write_column(self) -> str:
        size = self._choose_integer(3, 5, 7, 8, 12)
        return f"T s = 0; {_LOOP} s += {self._write_expression(f'a[{size} * i]', max_operations=1)}; *out = s;"

    def write_variable_stride(self) -> str:
        if self._choose_integer(0, 1):
            return f"{_LOOP} out[i * stride] = {self._write_expression('a[i]')};"
        return f"{_LOOP} out[i] = {self._write_expression('a[i * stride]')};"

    def write_interleaved(self) -> str:
        count = self._choose_integer(2, 3, 4)
        channels = [f"a[{count} * i + {channel}]" for channel in range(count)]
        if self._choose_integer(0, 1):
            return f"{_LOOP} out[i] = {self._write_expression(*channels)};"
        stores = [
            f"out[{count} * i + {channel}] = {self._write_expression(self._rng.choice(channels), max_operations=1)};"
            for channel in range(count)
        ]
        return f"{_LOOP} {{ {' '.join(stores)} }}"

    def write_reversal(self) -> str:
        return f"{_LOOP} out[i] = {self._write_expression('a[n - 1 - i]')};"

    def write_stencil(self) -> str:
        taps = [f"a[i + {offset}]" for offset in range(self._choose_integer(2, 3, 5))]
        return f"{_LOOP} out[i] = {self._write_expression(*taps)};"

    def write_recurrence(self) -> str:
        distance = self._choose_integer(1, 2, 3, 4, 5, 8, 9, 16, 19)
        return f"{_LOOP} out[i + {distance}] = {self._write_expression('out[i]', 'a[i]', max_operations=1)};"

    def write_induction(self) -> str:
        return f"{_LOOP} out[i] = {self._write_expression('(T)i', 'a[i]')};"

    def write_invariant_test(self) -> str:
        first, second = self._write_expression("a[i]"), self._write_expression("a[i]", "b[i]")
        return f"{_LOOP} {{ if (stride > 2) out[i] = {first}; else out[i] += {second}; }}"

    def write_two_ranges(self) -> str:
        first, second = self._write_expression("a[i]"), self._write_expression("b[i]")
        return f"{_LOOP} {{ if (i < n / 2) out[i] = {first}; else out[i] = {second}; }}"

    def write_search(self) -> str:
        return f"int i = 0; while (i < n && at[i] != -stride) i++; *out = {self._write_expression('a[i]')};"

    def write_bits(self) -> str:
        self.element = self._rng.choice(INTEGERS[3:])
        operation = self._rng.choice(["popcountll", "clzll", "ctzll", "bswap32"])
        return f"{_LOOP} out[i] = __builtin_{operation}({self._write_expression('a[i]')} | 64);"

    def write_mathematics(self) -> str:
        self.element = self._rng.choice(FLOATS)
        name = self._rng.choice(["floor", "sqrt", "rint"]) + "f" * (self.element is FLOATS[0])
        return f"{_LOOP} out[i] = __builtin_{name}({self._write_expression('a[i]')});"

    def write_constant_count(self) -> str:
        count = self._choose_integer(3, 4, 6, 8, 12, 16, 20, 31, 64, 100)
        return (
            f"for (int i = 0; i < {count}; i++) out[i] = {self._write_expression('a[i]', 'b[i]')};"
        )

    def write_bounded_count(self) -> str:
        mask = self._choose_integer(7, 15, 31)
        inner = f"for (int i = 0; i < ((at[j] | 2) & {mask}); i++)"
        return f"{_N_ROWS} {inner} out[32 * j + i] = {self._write_expression('a[32 * j + i]')};"

    def write_two_loops(self) -> str:
        chain = f"T s = 0; {_LOOP} s = s * 3 + b[i]; out[n] = s;"
        return f"{self.write_map()} {chain}"

    def write_rows(self) -> str:
        return (
            f"{_M_ROWS} {_LOOP} out[j * n + i] = {self._write_expression('a[j * n + i]', 'b[j]')};"
        )

    def write_row_sums(self) -> str:
        index = self._rng.choice(["j * n + i", "i * m + j"])
        return f"{_M_ROWS} {{ T s = 0; {_LOOP} s += a[{index}] * b[i]; out[j] = s; }}"

    def write_column_sums(self) -> str:
        return f"{_M_ROWS} {_LOOP} out[i] += {self._write_expression('a[j * n + i]', 'b[j]', max_operations=1)};"

    def write_transposition(self) -> str:
        return f"{_M_ROWS} {_LOOP} out[j * n + i] = {self._write_expression('a[i * m + j]', max_operations=1)};"

    def write_filter(self) -> str:
        taps, step = self._choose_integer(3, 4, 8, 16, 24), self._choose_integer(1, 1, 4)
        inner = f"for (int k = 0; k < {taps}; k++) s += a[{step} * i + k] * b[k];"
        return f"{_LOOP} {{ T s = 0; {inner} out[i] = s; }}"

    def write_block(self) -> str:
        width = self._choose_integer(4, 8, 16)
        value = self._write_expression("a[j * 24 + i]", "b[j * 24 + i]")
        return f"{_N_ROWS} for (int i = 0; i < {width}; i++) out[j * 24 + i] = {value};"

    def write_straight_line(self) -> str:
        count = self._choose_integer(4, 8, 16, 32)
        value = self._write_expression("a[FROM]", "b[TO]")
        sources = list(range(count))
        if self._choose_integer(0, 1):
            self._rng.shuffle(sources)
        return " ".join(
            f"out[TO] = {value};".replace("TO", str(destination)).replace("FROM", str(source))
            for destination, source in enumerate(sources)
        )


SHAPES: dict[str, Callable[[_KernelWriter], str]] = {
    name.removeprefix("write_").replace("_", " "): method
    for name, method in vars(_KernelWriter).items()
    if name.startswith("write_")
}


def generate_kernel(seed: int) -> BenchmarkKernel:
    """Generate the kernel for `seed`. Consecutive seeds cycle through `SHAPES`."""
    rng = Random(seed)
    shape = list(SHAPES)[seed % len(SHAPES)]
    writer = _KernelWriter(rng)
    body = SHAPES[shape](writer)
    name = f"kernel{seed}"
    source = _format_definition(name, writer.element, body, is_restricted=rng.random() < 0.6)
    length = rng.randint(60, 250) if "j" in body else rng.randint(150, 600)
    return BenchmarkKernel(name, shape, source, writer.element.data, length)


def _format_definition(name: str, element: ElementType, body: str, is_restricted: bool) -> str:
    out = "T *restrict out" if is_restricted else "T *out"
    return (
        f"#define T {element.name}\n"
        f"void VERSION({name})({out}, const T *a, const T *b, const int *at, int n, int m, "
        f"int stride) {{\n  {body}\n}}\n#undef T\n"
    )
