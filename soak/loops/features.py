"""Seeded C and C++ loops that mix language features into those of generate.py.

The loops share one signature and have no undefined behaviour. The sign of a computed NaN is
unspecified, so `signbit` and `copysign` read the sign only of an array element.
"""

import random
from dataclasses import dataclass
from enum import StrEnum
from typing import override

from soak.loops.build_options import BuildOptions, SourceLanguage
from soak.loops.generate import (
    FLOATS,
    INTEGERS,
    MAX_GROUP_SIZE,
    MAX_LENGTH,
    LoopKernel,
    LoopWriter,
    ScalarType,
    convert_value,
    generate_kernel,
)


class Feature(StrEnum):
    INNER_LOOP = "constant inner loops"
    LIBM = "libm calls"
    CLASSIFICATION = "classification macros"
    MIN_MAX = "min and max"
    CALL = "calls"
    EXCEPTION = "exceptions"
    TLS = "TLS"
    AGGREGATE = "by-value aggregates"
    FORTRAN = "Fortran"


@dataclass(frozen=True)
class GeneratedLoop:
    kernel: LoopKernel
    features: frozenset[Feature] = frozenset()
    # The kernel's C++ callers and callees, compiled separately at -O0 without the plugin.
    support_source: str = ""


_ROUNDING_FUNCTIONS = ("floor", "ceil", "trunc", "round", "rint", "nearbyint")
_UNARY_FUNCTIONS = (*_ROUNDING_FUNCTIONS, "sqrt", "fabs", "exp", "log", "sin", "cos")
_OTHER_FUNCTIONS = ("pow", "fmod", "fdim", "fmin", "fmax", "fma", "copysign", "ldexp", "lrint")
_PREDICATES = ("isnan", "isinf", "isfinite", "isnormal", "signbit")
_COMPARISONS = (
    *("isgreater", "isgreaterequal", "isless", "islessequal", "islessgreater", "isunordered"),
)
_FLOAT_CONSTANTS = ("1", "-1", "0.0", "-0.0", "1", "-1", "2", "0.5", "-0.25", "3")
_INTEGER_CONSTANTS = ("1", "-1", "0", "1", "2", "3", "16", "-7")
_INNER_TRIP_COUNTS = (2, 2, 3, 3, 4, 4, 4, 4, 5, 6, 8, 8, 8, 16, 24)
_INT = INTEGERS[4]


def generate_loop(seed: int, options: BuildOptions, arch: str) -> GeneratedLoop:
    rng = random.Random(f"features {seed}")
    if rng.random() < 0.1:
        return GeneratedLoop(generate_kernel(seed))
    choices = [feature for feature in Feature if feature != Feature.FORTRAN]
    if not options.has_exceptions:
        choices.remove(Feature.EXCEPTION)
    features = frozenset(rng.sample(choices, rng.choice((1, 1, 2, 2, 3))))
    return _FeatureWriter(rng, f"loop{seed}", features, options.language, arch).write_loop()


def format_source(loops: list[GeneratedLoop], language: SourceLanguage) -> str:
    sources = "".join(loop.kernel.source for loop in loops)
    common = (
        "#include <stdint.h>\n"
        "#define MIN(u, v) ((u) < (v) ? (u) : (v))\n"
        "#define MAX(u, v) ((u) > (v) ? (u) : (v))\n"
        "#define NEGATE(u) (-(u))\n"
        "#define IDENTITY(u) (u)\n"
    )
    if language == SourceLanguage.C:
        return f"#include <math.h>\n{common}void record_cleanup(int *);\n{sources}"
    # <cmath> would take longer to parse than several loops take to compile.
    functions = [
        name + suffix for name in (*_UNARY_FUNCTIONS, *_OTHER_FUNCTIONS) for suffix in ("", "f")
    ]
    builtins = "".join(
        f"#define {name} __builtin_{name}\n" for name in (*functions, *_PREDICATES, *_COMPARISONS)
    )
    return (
        f"{common}{builtins}#define fpclassify(u) __builtin_fpclassify(0, 1, 4, 3, 2, u)\n"
        '#define restrict __restrict\nextern "C" {\nvoid record_cleanup(int *);\n'
        f"struct Guard {{ int value; ~Guard() {{ record_cleanup(&value); }} }};\n{sources}}}\n"
    )


class _FeatureWriter(LoopWriter):
    def __init__(
        self,
        rng: random.Random,
        name: str,
        features: frozenset[Feature],
        language: SourceLanguage,
        arch: str,
    ) -> None:
        super().__init__(rng)
        self._name, self._features, self._language, self._arch = name, features, language, arch
        if features & {Feature.LIBM, Feature.CLASSIFICATION} or rng.random() < 0.3:
            self._types = dict.fromkeys("opabs", rng.choice(FLOATS))
            if Feature.CLASSIFICATION in features and rng.random() < 0.5:
                self._types["o"] = _INT
        self._group_size = rng.choice((1, 1, 1, 1, 1, 2))
        self._trip_count = rng.choice(_INNER_TRIP_COUNTS)
        self._is_in_inner_loop = False
        self._declarations: list[str] = []
        self._support: list[str] = []
        # Arrays of `_trip_count` elements of the type of a, which expressions may read.
        self._tables: list[str] = []

    def write_loop(self) -> GeneratedLoop:
        name, features, types = self._name, self._features, self._types
        parameters = (
            f"{types['o'].name} *restrict o, {types['p'].name} *restrict p, "
            f"const {types['a'].name} *restrict a, const {types['b'].name} *restrict b, "
            f"const int *restrict x, int n, {types['s'].name} *restrict s"
        )
        if self._rng.random() < 0.2:
            parameters = parameters.replace("restrict ", "")
        signature = f"void {name}({parameters})"
        if Feature.AGGREGATE in features:
            signature = self._declare_aggregate(parameters)
        if Feature.TLS in features:
            self._declare_thread_local()
        if Feature.INNER_LOOP in features:
            self._declare_constant_table()
        if features & {Feature.CALL, Feature.EXCEPTION}:
            body = self._write_loops_with_calls()
        else:
            body = self._write_call_free_loop()
        if Feature.EXCEPTION in features:
            body = self._add_exception_handling(body)
        statements = [f"{types['s'].name} k = s[0];", *self._prologue, *body, *self._epilogue]
        lines = [*self._declarations, f"{signature} {{"]
        lines += [f"  {statement.strip()}" for statement in statements]
        kernel = LoopKernel(
            name, "\n".join([*lines, "}\n"]), tuple(types.values()), may_overlap=False
        )
        return GeneratedLoop(kernel, features, "".join(f"{line}\n" for line in self._support))

    def _declare_constant_table(self) -> None:
        element_type, table = self._types["a"], f"{self._name}_table"
        constants = _FLOAT_CONSTANTS if element_type.is_float else _INTEGER_CONSTANTS
        values = ", ".join(
            f"({element_type.name}){constant}"
            for constant in self._rng.choices(constants, k=self._trip_count)
        )
        self._declarations.append(f"static const {element_type.name} {table}[] = {{{values}}};")
        self._tables.append(table)

    def _declare_thread_local(self) -> None:
        variable, element_type = f"{self._name}_state", self._types["a"].name
        linkage = self._rng.choice(("", "static "))
        self._declarations.append(
            f"{linkage}__thread {element_type} {variable}[{self._trip_count}] = {{1, 2}};"
        )
        self._epilogue.append(f"for (int j = 0; j < {self._trip_count}; j++) {variable}[j] = a[j];")
        self._tables.append(variable)

    def _declare_aggregate(self, parameters: str) -> str:
        """Returns the signature of the function that takes the aggregate by value."""
        rng, name = self._rng, self._name
        member_alignment = rng.choice(("", "__attribute__((aligned(16)))"))
        member = f"{self._types['a'].name} lanes[{self._trip_count}] {member_alignment};"
        definition = f"struct {name}_struct {{ {member} }};"
        # The ABI ignores the alignment of a typedef, and so does the caller in `_support`.
        alignment = rng.choice(("", *(f" __attribute__((aligned({n})))" for n in (32, 32, 64))))
        self._declarations += [definition, f"typedef struct {name}_struct {name}_type{alignment};"]
        parameters_in_cxx = parameters.replace("restrict ", "")
        self._support += [
            definition,
            f"void {name}_body({parameters_in_cxx}, {name}_struct);",
            f"void {name}({parameters_in_cxx}) {{",
            f"  {name}_struct aggregate;",
            "  __builtin_memcpy(aggregate.lanes, a + 3, sizeof aggregate.lanes);",
            f"  {name}_body(o, p, a, b, x, n, s, aggregate);",
            "}",
        ]
        self._tables.append("aggregate.lanes")
        return f"void {name}_body({parameters}, {name}_type aggregate)"

    def _declare_callee(self) -> str:
        """Returns the name of a function, or of a pointer to one, that reads a block of o's type."""
        rng, callee = self._rng, f"{self._name}_callee"
        abi = "__attribute__((ms_abi)) " if self._arch == "x86-64" and rng.random() < 0.4 else ""
        parameters = f"(int index, const {self._types['o'].name} *block)"
        body = f"{{ return record_call(index, block[index % {self._trip_count}]); }}"
        self._support.append(f"{abi}int {callee}{parameters} {body}")
        if rng.random() < 0.5:
            self._declarations.append(f"{abi}int {callee}{parameters};")
            return callee
        pointer = f"int ({abi}*{callee}_pointer){parameters}"
        self._declarations.append(f"extern {pointer};")
        self._support.append(f"{pointer} = {callee};")
        return f"{callee}_pointer"

    def _write_call_free_loop(self) -> list[str]:
        if Feature.INNER_LOOP in self._features or (self._tables and self._rng.random() < 0.6):
            return self._write_loop_nest()
        writers = (
            [self._write_store] * 5 + [self._write_reduction] * 2 + [self._write_guarded_store]
        )
        # Variables are named after their array, so only the first loop may declare any.
        body = self._write_store("o") if self._prologue else self._rng.choice(writers)("o")
        return [f"for (int i = 0; i < {self._length}; i++) {{", *body, "}"]

    def _write_loop_nest(self, callee: str = "") -> list[str]:
        rng, output_type, trip_count = self._rng, self._types["o"], self._trip_count
        self._is_in_inner_loop = True
        value, wide_type = (
            self._write_expression(output_type, rng.choice((0, 0, 1, 2))),
            output_type.arithmetic_type,
        )
        factor = self._read_table(output_type) if self._tables else self._write_operand(output_type)
        self._is_in_inner_loop = False
        operator = rng.choice("****+-/" if output_type.is_float else "***+-^")
        term = f"({output_type.name})(({wide_type}){value} {operator} ({wide_type}){factor})"
        inner, output = f"for (int j = 0; j < {trip_count}; j++)", f"o[{trip_count} * i + j]"
        if callee:
            body = [
                f"{output_type.name} block[{trip_count}];",
                f"{inner} block[j] = {term};",
                f"if ({callee}(i, block)) {inner} {output} = ({wide_type})block[j] * ({wide_type}){factor};",
            ]
        elif rng.random() < 0.4:
            step = f"({wide_type})total + {term}"
            if Feature.MIN_MAX in self._features:
                step = self._write_min_max("total", term, output_type)
            body = [f"{output_type.name} total = 0;", f"{inner} total = {step};", "o[i] = total;"]
        elif rng.random() < 0.2:
            body = [f"{inner} o[{MAX_GROUP_SIZE * MAX_LENGTH // trip_count} * j + i] = {term};"]
        else:
            body = [f"{inner} {output} = {term};"]
        bound = f"{min(trip_count, MAX_GROUP_SIZE)} * {self._length} / {trip_count}"
        return [f"for (int i = 0; i < {bound}; i++) {{", *body, "}"]

    def _write_loops_with_calls(self) -> list[str]:
        rng, callee = self._rng, self._declare_callee()
        match rng.choice(("block", "block", "between", "outer", "rare", "local")):
            case "block":
                return self._write_loop_nest(callee)
            case "between":
                first_loop = self._write_call_free_loop()
                return [*first_loop, f"if ({callee}(n, o))", *self._write_call_free_loop()]
            case "outer":
                head = f"for (int row = 0; row < 3; row++) if ({callee}(row, o))"
                return [head, *self._write_call_free_loop()]
            case "rare":
                head = "for (int i = 0; i < 4; i++) if (__builtin_expect(x[i] < 9, 0))"
                return [*self._write_call_free_loop(), f"{head} {callee}(i, o);"]
        helper = self._declare_local_callee()
        return [
            f"for (int row = 0; row < 4; row++) {{ {helper}(p + row, b, n); {callee}(row, o);",
            *self._write_call_free_loop(),
            "}",
        ]

    def _declare_local_callee(self) -> str:
        """Declare a static callee whose register usage is visible to -fipa-ra, and return its name."""
        helper, output_type, input_type = f"{self._name}_helper", self._types["p"], self._types["b"]
        element, wide_type = (
            convert_value("b[i]", input_type, output_type),
            output_type.arithmetic_type,
        )
        self._declarations += [
            f"__attribute__((noinline)) static void {helper}(",
            f"    {output_type.name} *restrict p, const {input_type.name} *restrict b, int n) {{",
            "  for (int i = 0; i < n; i++)",
            f"    p[i] = ({wide_type})p[i] * {self._rng.randrange(2, 9999)} + ({wide_type}){element};",
            "}",
        ]
        return helper

    def _add_exception_handling(self, body: list[str]) -> list[str]:
        if self._language == SourceLanguage.C:
            return ["__attribute__((cleanup(record_cleanup))) int guard = n;", *body]
        rng = self._rng
        if rng.random() < 0.5:
            body = ["if (x[0] < 12) throw n;", *body]
        if rng.random() < 0.7:
            body = ["Guard guard = {n};", *body]
        if rng.random() < 0.4:
            handler = f"record_cleanup(&error); {rng.choice(('', 'throw;'))}"
            body = ["try {", *body, f"}} catch (int error) {{ {handler} }}"]
        return body

    def _read_table(self, result_type: ScalarType) -> str:
        index = "j" if self._is_in_inner_loop else self._rng.randrange(self._trip_count)
        element = f"{self._rng.choice(self._tables)}[{index}]"
        return convert_value(element, self._types["a"], result_type)

    @override
    def _write_element(self, array: str, is_plain: bool = False) -> str:
        if not self._is_in_inner_loop:
            return super()._write_element(array, is_plain)
        member = f"{self._trip_count} * i + j"
        return f"{array}[{self._rng.choice((member, member, 'i + j', 'i'))}]"

    @override
    def _write_operand(self, element_type: ScalarType) -> str:
        if self._tables and self._rng.random() < 0.3:
            return self._read_table(element_type)
        return super()._write_operand(element_type)

    @override
    def _write_condition(self, depth: int = 1) -> str:
        if Feature.CLASSIFICATION in self._features and self._rng.random() < 0.7:
            return f"({self._write_classification()})"
        return super()._write_condition(depth)

    @override
    def _write_expression(self, element_type: ScalarType, depth: int = 2) -> str:
        rng = self._rng
        features = sorted(self._features & {Feature.LIBM, Feature.CLASSIFICATION, Feature.MIN_MAX})
        if not features or rng.random() > (0.7 if depth else 0.25):
            return super()._write_expression(element_type, min(depth, 1))
        operand_depth = max(depth - 1, 0)
        match rng.choice(features):
            case Feature.LIBM:
                float_type = self._types["a"]
                call = self._write_libm_call(
                    self._write_expression(float_type, operand_depth), float_type
                )
                return convert_value(call, float_type, element_type)
            case Feature.MIN_MAX:
                left = self._write_expression(element_type, operand_depth)
                return self._write_min_max(left, self._write_operand(element_type), element_type)
        test = self._write_classification()
        if rng.random() < 0.5:
            return f"({element_type.name}){test}"
        return f"({test} ? {self._write_expression(element_type, operand_depth)} : {self._write_operand(element_type)})"

    def _write_classification(self) -> str:
        rng, element = self._rng, self._write_element("a")
        if rng.random() < 0.55:
            return f"{rng.choice((*_PREDICATES, 'fpclassify'))}({element})"
        return f"{rng.choice(_COMPARISONS)}({element}, {self._write_operand(self._types['a'])})"

    def _write_min_max(self, left: str, right: str, result_type: ScalarType) -> str:
        rng = self._rng
        if result_type.is_float and rng.random() < 0.3:
            right = f"({result_type.name}){rng.choice(_FLOAT_CONSTANTS)}"
        left, right = rng.sample((left, right), 2)
        forms = [f"{macro}({left}, {right})" for macro in ("MIN", "MAX")]
        forms.append(f"({left} {rng.choice(('<=', '>=', '<', '>'))} {right} ? {right} : {left})")
        if result_type.is_float:
            suffix = "f" * (result_type.bits == 32)
            forms += [f"{name}{suffix}({left}, {right})" for name in ("fmin", "fmax")]
        return f"({result_type.name}){rng.choice(forms)}"

    def _write_libm_call(self, argument: str, float_type: ScalarType) -> str:
        rng, suffix = self._rng, "f" * (float_type.bits == 32)
        name = rng.choice((*_UNARY_FUNCTIONS, *_OTHER_FUNCTIONS, "fma", "fma", "fma", "pow"))
        index = "j" if self._is_in_inner_loop else "i % 4"
        arguments = [argument]
        match name:
            case "fma":
                arguments += [
                    f"{rng.choice(('', '-'))}({self._write_operand(float_type)})" for _ in "bc"
                ]
            case "pow":
                arguments.append(
                    rng.choice(("2", "-1", "0.5", "3", index, self._write_operand(float_type)))
                )
            case "copysign":
                arguments.append(self._write_element("b"))
            case "ldexp":
                arguments.append(index)
            case "lrint":
                arguments = [f"{argument} > -999 && {argument} < 999 ? {argument} : 0"]
            case "fmod" | "fdim" | "fmin" | "fmax":
                arguments.append(self._write_operand(float_type))
        call = f"({float_type.name}){name}{suffix}({', '.join(arguments)})"
        # All the operations in one macro expansion share a source location.
        return rng.choice((call, call, f"NEGATE({call})", f"IDENTITY(-{call})"))
