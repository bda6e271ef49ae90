"""Cross-lane vector operations, as GCC's tree.def and md.texi define them."""

import operator

from cloneprune.interpreter import lanewise
from cloneprune.interpreter.floats import compile_comparison
from cloneprune.interpreter.lanewise import compile_lane_operation, get_conversion_name
from cloneprune.interpreter.values import Closure, CpuState, RuntimeValue, Unsupported, make_wrapper
from cloneprune.ir.types import Type

# The operations of the even lanes and of the odd lanes.
_ALTERNATING = frozendict(
    vec_addsub=("minus", "plus"), vec_fmaddsub=("fms", "fma"), vec_fmsubadd=("fma", "fms")
)
_ACCUMULATED_TERMS: frozendict[str, Closure] = frozendict(
    dot_prod=operator.mul, sad=lambda a, b: abs(a - b), widen_sum=int
)


def compile_operation(name: str, result: Type, operands: list[Type], cpu: CpuState) -> Closure:
    """Compile any pure operation. `name` is its tree code or internal function in lower case."""
    lane_count = cpu.get_count(result)
    match name.split("_"):
        case [*_, "lo" | "hi" | "even" | "odd"]:
            return _compile_widening(name, result, operands, cpu)
        case ["vec", "pack", *_, suffix]:
            code = "sat_trunc" if suffix == "sat" else get_conversion_name(result, operands[0])
            narrow = compile_lane_operation(code, result, operands[:1], cpu)
            return lambda a, b: list(map(narrow, a + b))
        case ["reduc", *_, code]:
            code = f"bit_{code}" if code in ("and", "ior", "xor") else code
            combine = compile_lane_operation(code, operands[0], [operands[0]] * 2, cpu)
            convert = compile_lane_operation("convert", result, operands[:1], cpu)
            return lambda lanes: convert(_fold_lanes(combine, lanes[0], lanes[1:]))
        case ["complex", _, *_]:
            return _compile_complex_arithmetic(name, result, cpu)
        case ["vec", "series"]:
            wrap = make_wrapper(result.element)
            return lambda base, step: [wrap(base + step * index) for index in range(lane_count)]
        case ["vec", "duplicate"]:
            return lambda value: [value] * lane_count
        case ["while", "ult"]:
            return lambda base, end, _: [-(base + index < end) for index in range(lane_count)]
        case ["fold", "left", "plus"] | ["mask", "fold", "left", "plus"]:
            add = compile_lane_operation("plus", result, [result] * 2, cpu)
            return lambda total, lanes, mask=None: _fold_lanes(
                add, total, _select_active_lanes(mask, lanes) if mask else lanes
            )
        case ["vcond" | "vcondu" | "vcondeq"]:
            return _compile_vcond(operands[0].element, cpu)
    if name in _ALTERNATING:
        pair = [compile_lane_operation(code, result, operands, cpu) for code in _ALTERNATING[name]]
        return lambda *vectors: [
            pair[index % 2](*lane) for index, lane in enumerate(zip(*vectors, strict=True))
        ]
    if name in _ACCUMULATED_TERMS:
        group_size = cpu.get_count(operands[0]) // lane_count
        return _compile_accumulation(_ACCUMULATED_TERMS[name], result, group_size)
    return _TYPE_INDEPENDENT.get(name) or lanewise.compile_elementwise(name, result, operands, cpu)


def _compile_widening(name: str, result: Type, operands: list[Type], cpu: CpuState) -> Closure:
    code, _, half = name.removeprefix("vec_").rpartition("_")
    count = cpu.get_count(result)
    contiguous_halves = {"lo": slice(count), "hi": slice(count, None)}
    part = contiguous_halves.get(half) or slice(int(half == "odd"), None, 2)
    code = get_conversion_name(result, operands[0]) if code.startswith("unpack") else code
    widen = compile_lane_operation(code, result, operands, cpu)
    return lanewise.make_broadcasting_map(widen, count, part)


def _fold_lanes(combine: Closure, total: RuntimeValue, lanes: list[RuntimeValue]) -> RuntimeValue:
    for lane in lanes:
        total = combine(total, lane)
    return total


def _select_active_lanes(mask: list[int], lanes: list[RuntimeValue]) -> list[RuntimeValue]:
    return [lane for is_active, lane in zip(mask, lanes, strict=True) if is_active]


def _compile_accumulation(compute_term: Closure, result: Type, group_size: int) -> Closure:
    """Add `group_size` terms into each accumulator lane. GCC may rely only on the lanes' sum."""
    wrap = make_wrapper(result.element)

    def accumulate_terms(*vectors: list[int]) -> list[int]:
        terms = list(map(compute_term, *vectors[:-1], strict=False))
        return [
            wrap(total + sum(terms[index * group_size : (index + 1) * group_size]))
            for index, total in enumerate(vectors[-1])
        ]

    return accumulate_terms


def _compile_complex_arithmetic(name: str, result: Type, cpu: CpuState) -> Closure:
    """Even lanes are real parts, and odd lanes are imaginary parts."""
    add, subtract, multiply, negate = (
        compile_lane_operation(code, result, [result], cpu)
        for code in ("plus", "minus", "mult", "negate")
    )
    stem, is_conjugate = name.removeprefix("complex_").removesuffix("_conj"), name.endswith("_conj")

    def compute_pair(a: RuntimeValue, b: RuntimeValue) -> list[RuntimeValue]:
        if stem == "add_rot90":
            return [subtract(a[0], b[1]), add(a[1], b[0])]
        if stem == "add_rot270":
            return [add(a[0], b[1]), subtract(a[1], b[0])]
        real, imaginary = b[0], negate(b[1]) if is_conjugate else b[1]
        return [
            subtract(multiply(a[0], real), multiply(a[1], imaginary)),
            add(multiply(a[0], imaginary), multiply(a[1], real)),
        ]

    # "fma" and "fms" are unsupported: GCC's vectorizer and back ends can disagree on the addend.
    if stem not in ("add_rot90", "add_rot270", "mul"):
        raise Unsupported(name)
    return lambda *vectors: [
        part
        for index in range(0, len(vectors[0]), 2)
        for part in compute_pair(*[vector[index : index + 2] for vector in vectors])
    ]


def _compile_vcond(element: Type, cpu: CpuState) -> Closure:
    def select_lanes(*arguments: RuntimeValue) -> list[RuntimeValue]:
        a, b, if_true, if_false, comparison_code = arguments
        compare = compile_comparison(cpu.rules.comparisons[comparison_code].name, element, cpu)
        assert compare
        lanes = zip(map(compare, a, b, strict=False), if_true, if_false, strict=True)
        return [x if condition else y for condition, x, y in lanes]

    return select_lanes


def _permute_lanes(first: RuntimeValue, second: RuntimeValue, selector: list[int]) -> RuntimeValue:
    lanes = first + second
    return [lanes[index % len(lanes)] for index in selector]


_TYPE_INDEPENDENT: frozendict[str, Closure] = frozendict(
    vec_perm=_permute_lanes,
    vec_shl_insert=lambda lanes, value: [value, *lanes[:-1]],
    vec_extract=lambda lanes, index: lanes[index % len(lanes)],
    vec_set=lambda lanes, new, index: [new if i == index else old for i, old in enumerate(lanes)],
    extract_last=lambda mask, lanes: (_select_active_lanes(mask, lanes) or lanes)[-1],
    fold_extract_last=lambda old, mask, lanes: [old, *_select_active_lanes(mask, lanes)][-1],
    # Whether accesses of `size` bytes at `first`, then at `second`, may be reordered.
    check_raw_ptrs=lambda first, second, size, _: int(not 0 < abs(first - second) < size),
    check_war_ptrs=lambda first, second, size, _: int(not 0 < second - first < size),
    complex=lambda real, imaginary: [real, imaginary],
)
