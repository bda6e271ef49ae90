"""Edge cases of the interpreter's arithmetic that generated loops seldom cover."""

import ctypes
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from cloneprune.interpreter.memory import AddressSpace, Memory
from cloneprune.interpreter.operands import OperandCompiler
from cloneprune.interpreter.values import CpuState, evaluate_constant, get_bounds
from cloneprune.interpreter.vectors import compile_operation
from cloneprune.ir.operands import parse_operand, parse_shape
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.types import parse_type


def create_cpu(scale=1):
    return CpuState(SemanticRules("trapping-math signed-zeros", ""), scale)


def evaluate_operation(name, result, types, *values):
    return compile_operation(name, parse_type(result), list(map(parse_type, types)), create_cpu())(
        *values
    )


@given(st.sampled_from(["v16.i1", "v4.i1", "vx4.i4", "vx2.i8", "v8.u16", "v2.i128"]), st.data())
def test_vectors_round_trip_through_memory(text, data):
    vector, cpu = parse_type(text), create_cpu(3)
    lane_count = cpu.get_count(vector)
    lanes = data.draw(
        st.lists(st.integers(*get_bounds(vector.element)), min_size=lane_count, max_size=lane_count)
    )
    codec = cpu.get_codec(vector)
    assert codec.decode(codec.encode(lanes)) == lanes
    assert codec.size == (lane_count * vector.element.count + 7) // 8


@given(st.integers(2**24, 2**25 - 1), st.integers(30, 38), st.integers(-1, 1))
def test_long_is_rounded_to_a_float_once(mantissa, shift, offset):
    number = (mantissa << shift) + offset
    unit = 2 ** (number.bit_length() - 24)
    assert (
        evaluate_operation("float", "f32", ["i64"], number) == round(Fraction(number, unit)) * unit
    )


@given(st.integers(-(2**31), 2**31 - 1), st.integers(-(2**31), 2**31 - 1))
def test_integers_wrap_as_in_c(a, b):
    assert evaluate_operation("mult", "i32", ["i32"] * 2, a, b) == ctypes.c_int32(a * b).value
    assert evaluate_operation("convert", "u16", ["i32"], a) == ctypes.c_uint16(a).value
    if b not in (0, -1):
        assert evaluate_operation("trunc_div", "i32", ["i32"] * 2, a, b) == int(Fraction(a, b))


def test_constants_scale_with_the_vector_length():
    reversal = parse_operand("1{{3,4},{2,4},{1,4}}:vx4.i32")
    assert evaluate_constant(reversal, create_cpu(3)) == list(range(11, -1, -1))
    assert evaluate_constant(parse_operand("2{0,9,1,9,2,9}:v8.u8"), create_cpu()) == [
        0,
        9,
        1,
        9,
        2,
        9,
        3,
        9,
    ]


@given(st.integers(0, 48))
def test_bit_field_is_extracted_from_a_vector_at_any_offset(bit_offset):
    cpu = create_cpu()
    operands = OperandCompiler(None, cpu, Memory(AddressSpace([]), cpu))
    operand_texts = ["4{4660,22136,39612,57072}:v4.u16", "16:u128", f"{bit_offset}:u128"]
    _, (bit_field,) = parse_shape("bit-field-ref:u16(_,_,_)").build_trees(
        list(map(parse_operand, operand_texts))
    )
    assert operands.compile_value(bit_field)() == 0xDEF0_9ABC_5678_1234 >> bit_offset & 0xFFFF
