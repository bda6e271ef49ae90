"""Generates one C program that runs floating-point operations in scalar and vector form."""

import functools
import itertools
import math
import struct
from typing import NamedTuple

C_TYPES = {
    **{"f16HF": "_Float16", "f32": "float", "f64": "double"},
    **{"i16": "short", "i32": "int", "u32": "unsigned", "i64": "long", "u64": "unsigned long"},
}
STRUCT_CODES = {
    **{"f16HF": "e", "f32": "f", "f64": "d"},
    **{"i16": "h", "i32": "i", "u32": "I", "i64": "q", "u64": "Q"},
}
SIGNALLING_NANS = {"f16HF": 0x7D00, "f32": 0x7FA0_0000, "f64": 0x7FF4 << 48}
# Per type: the minimum normal value, a denormal value, and the maximum finite value.
FLOAT_LIMITS = {
    "f16HF": (2.0**-14, 2.0**-20, 65504.0),
    "f32": (2.0**-126, 2.0**-140, 2.0**128 - 2.0**104),
    "f64": (2.0**-1022, 2.0**-1060, 1.7976931348623157e308),
}
FORMS = ("baseline scalar", "baseline vector", "wide scalar", "wide vector")
# Whether flush-to-zero and denormals-are-zero are set. AArch64 has one bit for both.
MODES = {
    "x86-64": [(False, False), (True, False), (False, True), (True, True)],
    "aarch64": [(False, False), (True, True)],
}
WIDE_TARGETS = {"x86-64": "arch=x86-64-v3", "aarch64": "+sve2"}


class FloatOperation(NamedTuple):
    """`expression` is C for the interpreter's operation `name`, on the operands a, b and c."""

    name: str
    result_type: str
    operand_type: str
    arity: int
    expression: str
    # The argument of the `optimize` attribute, if GCC needs one to generate the operation.
    options: str = ""


def encode_value(value, type_name):
    return int.from_bytes(struct.pack(f"<{STRUCT_CODES[type_name]}", value), "little")


def decode_value(bits, type_name):
    return struct.unpack_from(f"<{STRUCT_CODES[type_name]}", bits.to_bytes(8, "little"))[0]


@functools.cache
def list_inputs(type_name, arity):
    """Return all `arity`-tuples of special values as bits. Higher arities use fewer values."""
    if type_name not in FLOAT_LIMITS:
        width = int(type_name[1:])
        # The inputs with the terms 2**39 + 1 and 2**38 + 1 detect double rounding.
        numbers = [0, 1, -1, 2**24 + 1, 2**31, 2**31 - 1, 2**53 + 1, 2**63, 2**63 - 1, 65520]
        numbers += [2**63 + 2**39 + 1, 2**62 + 2**38 + 1]
        return [(number % 2**width,) for number in numbers]
    smallest, denormal, largest = FLOAT_LIMITS[type_name]
    values = [0.0, -0.0, 1.0, -1.0, denormal, math.inf, math.nan, 1 + 2**-10]
    if arity < 3:
        values += [-denormal, smallest, -1.5 * smallest, largest, -largest, -math.inf, 0.5, 3.0]
    if arity < 2:
        values += [-0.5, -0.25, 1.5, 2.5, -2.5, 0.5 - 2**-25, 0.5 - 2**-54, 1 + 2**-11 + 2**-40]
        powers = [2.0**23 + 1, -(2.0**31), 2.0**31, 2.0**32, 2.0**52 + 1, 2.0**63, 2.0**64]
        values += [power for power in (*powers, 2.0**-140) if abs(power) < largest]
    bits = [*(encode_value(value, type_name) for value in values), SIGNALLING_NANS[type_name]]
    return list(itertools.product(bits, repeat=arity))


RUNTIME = r"""
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
enum { LANE_COUNT = 16 };
typedef void kernel(void *, const void *, const void *, const void *);
static void set_mode(int flushes_to_zero, int denormals_are_zero) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(0x1f80 | flushes_to_zero << 15 | denormals_are_zero << 6);
#else
  __builtin_aarch64_set_fpcr(flushes_to_zero << 24);
#endif
}
/* Writes the result's bits and the exception flags for each mode, input and form. */
__attribute__((noipa, optimize("O1"))) static void
run(kernel **forms, const unsigned long *inputs, int input_count, int arity, int size, int result_size) {
  static const int modes[][2] = {MODES};
  for (unsigned mode = 0; mode < sizeof modes / sizeof *modes; mode++)
    for (int input = 0; input < input_count; input++) {
      _Alignas(64) char operands[3][8 * LANE_COUNT + 8], results[8 * LANE_COUNT];
      for (int operand = 0; operand < arity; operand++)
        for (int lane = 0; lane < LANE_COUNT; lane++)
          memcpy(operands[operand] + lane * size, &inputs[input * arity + operand], 8);
      unsigned long output[4][2] = {0};
      for (int form = 0; form < 4; form++) {
        set_mode(modes[mode][0], modes[mode][1]);
        feclearexcept(FE_ALL_EXCEPT);
        forms[form](results, operands[0], operands[1], operands[2]);
        int flags = fetestexcept(FE_ALL_EXCEPT);
        output[form][1] = !!(flags & FE_INVALID) | !!(flags & FE_DIVBYZERO) << 1 | !!(flags & FE_OVERFLOW) << 2;
        memcpy(&output[form][0], results, result_size);
      }
      fwrite(output, sizeof output, 1, stdout);
    }
}
"""


def generate_program(operations, architecture):
    """Return the C source, and a map from each kernel's line number to its operation."""
    modes = ", ".join(f"{{{ftz:d}, {daz:d}}}" for ftz, daz in MODES[architecture])
    lines, kernel_lines, calls = RUNTIME.replace("MODES", modes).split("\n"), {}, []
    for type_name, arity in sorted(
        {(operation.operand_type, operation.arity) for operation in operations}
    ):
        initializers = ", ".join(hex(bits) for row in list_inputs(type_name, arity) for bits in row)
        lines.append(
            f"static const unsigned long inputs_{type_name}_{arity}[] = {{{initializers}}};"
        )
    for index, operation in enumerate(operations):
        names = [f"kernel_{index}_{form_index}" for form_index in range(len(FORMS))]
        for name, form in zip(names, FORMS, strict=True):
            lines.append(_generate_kernel(name, operation, form, architecture))
            kernel_lines[len(lines)] = operation
        _, result_type, operand_type, arity, *_ = operation
        calls.append(
            f"run((kernel *[]){{{', '.join(names)}}}, inputs_{operand_type}_{arity}, "
            f"{len(list_inputs(operand_type, arity))}, {arity}, "
            f"sizeof({C_TYPES[operand_type]}), sizeof({C_TYPES[result_type]}));"
        )
    lines += ['__attribute__((optimize("O0"))) int main(void) {', *calls, "}"]
    return "\n".join(lines), kernel_lines


def _generate_kernel(name, operation, form, architecture):
    attributes = [f'target("{WIDE_TARGETS[architecture]}")'] * form.startswith("wide")
    attributes += [f'optimize("{operation.options}")'] * bool(operation.options)
    element, result = C_TYPES[operation.operand_type], C_TYPES[operation.result_type]
    pointers = ", ".join(f"const void *restrict {operand}s" for operand in "abc")
    loads = ", ".join(f"{operand} = (({element} *){operand}s)[i]" for operand in "abc")
    count = "LANE_COUNT" if form.endswith("vector") else "1"
    return (
        f"__attribute__(({', '.join(attributes)})) static void {name}(void *restrict out, {pointers})"
        f"{{ for (int i = 0; i < {count}; i++) {{ {element} {loads};"
        f" (({result} *)out)[i] = {operation.expression}; }} }}"
    )
