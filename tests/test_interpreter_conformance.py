"""The interpreter's floating-point operations, against real scalar and vector execution."""

import functools
import itertools
import math
import re
import struct
import subprocess
from fractions import Fraction

from cloneprune.interpreter import floats, vectors
from cloneprune.interpreter.values import CpuState
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.types import parse_type
from cloneprune.validate.x86_comparisons import SAFE_COMPARISONS
from float_operations import (
    FORMS,
    MODES,
    SIGNALLING_NANS,
    FloatOperation,
    decode_value,
    encode_value,
    generate_program,
    list_inputs,
)
from harness import ALL_TOOLCHAINS, parametrize_toolchains

FLAG_BITS = {floats.INVALID: 1, floats.DIVISION_BY_ZERO: 2, floats.OVERFLOW: 4}
# "$" is the suffix of a libm function for the operand type.
ARITHMETIC = {
    **{"plus": "a + b", "minus": "a - b", "mult": "a * b", "rdiv": "a / b", "negate": "-a"},
    **{"abs": "fabs$(a)", "fabs": "fabs$(a)", "abd": "fabs$(a - b)", "sqrt": "sqrt$(a)"},
    **{"copysign": "copysign$(a, b)", "xorsign": "a * copysign$(1, b)"},
    **{"fmin": "fmin$(a, b)", "fmax": "fmax$(a, b)", "paren": "__builtin_assoc_barrier(a)"},
    **{"fma": "fma$(a, b, c)", "fms": "fma$(a, b, -c)"},
    **{"fnma": "fma$(-a, b, c)", "fnms": "fma$(-a, b, -c)"},
}
EXTREMA = {"min": "a < b ? a : b", "max": "a > b ? a : b"}
ROUNDINGS = ("floor", "ceil", "trunc", "round", "rint", "nearbyint", "roundeven")
INTEGER_ROUNDINGS = ("floor", "ceil", "round", "rint")
COMPARISONS = {
    **{"lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b", "eq": "a == b"},
    **{"ne": "a != b", "ltgt": "(a < b) | (a > b)", "uneq": "!islessgreater(a, b)"},
    **{"unlt": "!isgreaterequal(a, b)", "unle": "!isgreater(a, b)"},
    **{"ungt": "!islessequal(a, b)", "unge": "!isless(a, b)"},
    **{"ordered": "!isunordered(a, b)", "unordered": "isunordered(a, b)"},
}
FUSED = ("fma", "fms", "fnma", "fnms")
# The operations that some version of GCC does not vectorize.
SCALAR_ONLY = {
    "x86-64": {"fmin", "fmax", "roundeven", "ifloor", "iceil", "iround", "lrint"}
    | {"lfloor", "lceil", "lround"},
    "aarch64": {"irint", "lrint"},
}


def list_operations():
    operations = []
    for float_type, integer_type, suffix in (("f32", "i32", "f"), ("f64", "i64", "")):
        rows = [(name, float_type, text, "") for name, text in ARITHMETIC.items()]
        rows += [(name, float_type, text, "fast-math") for name, text in EXTREMA.items()]
        # Without trapping math, x86-64 has vector forms and inlines the baseline's scalar ones.
        rows += [
            (name, float_type, f"__builtin_{name}$(a)", options)
            for name in ROUNDINGS
            for options in ("", "no-trapping-math")
        ]
        rows += [
            (prefix + name, result_type, f"__builtin_{prefix}{name}$(a)", "")
            for name in INTEGER_ROUNDINGS
            for prefix, result_type in (("i", "i32"), ("l", "i64"))
        ]
        rows += [(name, integer_type, text, "") for name, text in COMPARISONS.items()]
        rows += [("signbit", "i32", "signbit(a)", "")]
        for name, result_type, text, options in rows:
            arity = len(set(re.findall(r"\b[abc]\b", text)))
            expression = text.replace("$", suffix)
            operations.append(
                FloatOperation(name, result_type, float_type, arity, expression, options)
            )
        for other_type in ("i16", "i32", "u32", "i64", "u64"):
            operations.append(FloatOperation("fix_trunc", other_type, float_type, 1, "a"))
            operations.append(FloatOperation("float", float_type, other_type, 1, "a"))
    for wide, narrow in (("f64", "f32"), ("f64", "f16HF"), ("f32", "f16HF")):
        operations.append(FloatOperation("convert", wide, narrow, 1, "a"))
        operations.append(FloatOperation("convert", narrow, wide, 1, "a"))
    operations += [
        FloatOperation(name, "f16HF", "f16HF", 2, ARITHMETIC[name])
        for name in ("plus", "minus", "mult", "rdiv")
    ]
    return operations


def test_every_operation_of_the_interpreter_is_covered():
    names = {operation.name for operation in list_operations()}
    assert names == floats.OPERATIONS


@functools.cache
def build_interpreter(operation, mode):
    """Return a function from operands to (result, exception flags). An undefined result is None."""
    cpu = CpuState(SemanticRules("trapping-math signed-zeros", ""), 1)
    cpu.flushes_to_zero, cpu.denormals_are_zero = mode
    operand_types = [parse_type(operation.operand_type)] * operation.arity
    compute = vectors.compile_operation(
        operation.name, parse_type(operation.result_type), operand_types, cpu
    )

    def interpret_operation(operands):
        cpu.exceptions.clear()
        cpu.is_undefined = False
        result = compute(*operands)
        flags = sum({FLAG_BITS[name] for name in cpu.exceptions})
        return None if cpu.is_undefined else result, flags

    return interpret_operation


def normalize_result(operation, bits):
    """All NaNs are equal, and so are all nonzero results of signbit."""
    if operation.name == "signbit":
        return bool(bits)
    return "nan" if math.isnan(decode_value(bits, operation.result_type)) else hex(bits)


def has_exact_product(operation, operands, mode):
    """Whether the product in a fused operation is unchanged by rounding it, as the interpreter does."""
    product, flags = build_interpreter(operation._replace(name="mult", arity=2), mode)(operands[:2])
    if not all(map(math.isfinite, operands[:2])):
        return not flags
    return product == Fraction(operands[0]) * Fraction(operands[1])


def is_order_dependent(operation, operands, mode):
    """Whether an x86-64 minimum or maximum is one that target_dependence has to decide."""
    smallest_normal = floats.SMALLEST_NORMAL[int(operation.operand_type[1:])]
    is_zero = [not operand or (mode[1] and abs(operand) < smallest_normal) for operand in operands]
    return all(is_zero) or any(map(math.isnan, operands))


def list_mismatches(operation, architecture, records):
    """Consumes the `records` of `operation`, and describes each run that differs."""
    mismatches, name, is_x86 = [], operation.name, architecture == "x86-64"
    inputs = list_inputs(operation.operand_type, operation.arity)
    for mode, input_bits in itertools.product(MODES[architecture], inputs):
        record = next(records)
        operands = [decode_value(bits, operation.operand_type) for bits in input_bits]
        result, flags = build_interpreter(operation, mode)(operands)
        if result is None:
            continue
        expected = (encode_value(result, operation.result_type), flags)
        if record == expected * len(FORMS):
            continue
        if is_x86 and name[-3:] in EXTREMA and is_order_dependent(operation, operands, mode):
            continue
        # The interpreter models neither signalling NaNs nor inexact FMA products, so every form
        # must equal the baseline scalar form.
        if SIGNALLING_NANS.get(operation.operand_type) in input_bits or (
            name in FUSED and not has_exact_product(operation, operands, mode)
        ):
            expected = record[:2]
        for form, bits, flags in zip(FORMS, record[::2], record[1::2], strict=True):
            if form.endswith("vector"):
                if is_x86 and name in COMPARISONS and name not in SAFE_COMPARISONS:
                    flags = expected[1]
                elif is_x86 and name == "ltgt":
                    # The mask is quiet, and a clone may raise fewer exceptions.
                    flags |= expected[1]
                elif operation[:3] == ("convert", "f16HF", "f64") and not is_x86:
                    # SVE rounds twice, which test_floating_point_results shows to be rejected.
                    continue
            if is_x86 and form.startswith("baseline") and name == "trunc":
                # GCC 15's inline expansion raises an exception on infinity, which a clone need not.
                flags &= expected[1]
            actual = (normalize_result(operation, bits), flags)
            if actual != (normalize_result(operation, expected[0]), expected[1]):
                mismatches.append(f"{operation[:3]} {form} {mode} {operands}: {actual}, {expected}")
    return mismatches


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_interpreter_matches_hardware_execution(project):
    """`list_mismatches` exempts only the cases in which a static rule rejects the clone."""
    operations, architecture = list_operations(), project.toolchain.arch
    source, kernel_lines = generate_program(operations, architecture)
    project.write_file("operations.c", source)
    options = ["-O2", "-fno-ipa-icf", "-fno-math-errno", "-fvect-cost-model=unlimited"]
    if architecture == "aarch64":
        preference = "4" if project.toolchain.major < 15 else "prefer-sve"
        options.append(f"--param=aarch64-autovec-preference={preference}")
    log = project.run_compiler(
        *options, "-fopt-info-vec", "operations.c", "-lm", "-o", "operations"
    ).stderr
    assert ("32 byte" if architecture == "x86-64" else "variable length") in log
    line_numbers = re.findall(r"c:(\d+):.*loop vectorized", log)
    vectorized = {kernel_lines[line] for line in map(int, line_numbers) if line in kernel_lines}
    scalar_names = floats.OPERATIONS - {operation.name for operation in vectorized}
    assert scalar_names <= SCALAR_ONLY[architecture]
    command = [*project.toolchain.get_runner_command(), project.directory / "operations"]
    output = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout
    records = struct.iter_unpack("<8Q", output)
    mismatches = [list_mismatches(operation, architecture, records) for operation in operations]
    assert [descriptions[0] for descriptions in mismatches if descriptions] == []
    assert next(records, None) is None
