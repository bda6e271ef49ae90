"""Calls of pure built-in functions, and of external functions."""

from cloneprune.interpreter import values
from cloneprune.interpreter.floats import make_rounder
from cloneprune.interpreter.lanewise import compile_lane_operation, map_lanes
from cloneprune.interpreter.memory import OBJECT_BITS, Memory, get_object_id
from cloneprune.interpreter.values import Closure, CpuState, RuntimeValue, Unsupported, is_float
from cloneprune.interpreter.vectors import compile_operation
from cloneprune.ir.operands import Operand
from cloneprune.ir.types import DIGITS, OTHER, POINTER, VECTOR, Type

_ROUNDINGS = ("floor", "ceil", "trunc", "rint", "round")
_MATH_FUNCTIONS = (
    *("sqrt", "fabs", "copysign", "fmin", "fmax", "fma", "nearbyint", "roundeven", "signbit"),
    *[prefix + name for prefix in ("", "i", "l", "ll") for name in _ROUNDINGS],
)
_BIT_FUNCTIONS = ("popcount", "parity", "clz", "ctz", "ffs", "clrsb", "bswap")
_HINTS: frozendict[str, Closure] = frozendict(
    **dict.fromkeys(["assume_aligned", "expect", "launder"], lambda value, *_: value),
    **dict.fromkeys(["prefetch", "constant_p", "gomp_simd_lane"], lambda *_: 0),
    # GCC folds the OpenMP SIMD functions to these values in a loop that it does not vectorize.
    gomp_simd_vf=lambda _: 1,
    gomp_simd_last_lane=lambda _, lane: lane,
)
_VECTOR_ABI_PREFIX = "_ZGV"


def is_vector_routine(symbol: str) -> bool:
    """Whether `symbol` is a SIMD clone, or belongs to a library that -mveclibabi names."""
    prefixes = (_VECTOR_ABI_PREFIX, "vmld", "vmls", "__vrd", "__vrs", "amd_vrd", "amd_vrs")
    return symbol.startswith(prefixes)


def compile_builtin(name: str, result: Type, operands: list[Type], cpu: CpuState) -> Closure | None:
    if name in _HINTS or result.kind == OTHER or not operands:
        return _HINTS.get(name)
    stem = name if name in _MATH_FUNCTIONS else name.removesuffix("f")
    if is_float(operands[0]) and stem in _MATH_FUNCTIONS:
        # `long long` and `long` have the same width.
        return compile_operation(stem.replace("ll", "l"), result, operands, cpu)
    if (stem := name.rstrip("l" + DIGITS)) in _BIT_FUNCTIONS:
        return compile_operation(stem, result, operands, cpu)
    # The x86 roundings that the vectorizer emits, such as floorps256 and ceilpd_vec_pack_sfix.
    stem = name.removeprefix("ia32_")
    code = "rint" if stem.startswith(("cvtps2dq", "vec_pack_sfix")) else stem.partition("p")[0]
    if stem == name or code not in _ROUNDINGS or len(set(operands)) > 1:
        return None
    code = code if is_float(result.element) else f"i{code}"
    round_lane = compile_lane_operation(code, result, operands, cpu)
    return lambda *vectors: [round_lane(lane) for vector in vectors for lane in vector]


class ExternalCallModel:
    """Models calls of unknown code, and records them.

    A pure function is uninterpreted: its result is a hash of its arguments. Any other call is an
    event: two runs match only if they make the same calls after the same changes to memory.
    """

    def __init__(self, cpu: CpuState, memory: Memory) -> None:
        self._cpu, self._memory = cpu, memory
        self.events: list[tuple[str, list[RuntimeValue], int]] = []
        self.pure_callees: set[str] = set()

    def compile_pure_call(self, name: str, result: Type, operands: list[Type]) -> Closure:
        if name.startswith(_VECTOR_ABI_PREFIX):
            parameters, _, scalar_name = name.removeprefix(_VECTOR_ABI_PREFIX).partition("_")
            if result.kind != VECTOR or parameters[2:].lstrip("x" + DIGITS) != "v" * len(operands):
                raise Unsupported(name)
            scalar_call = self.compile_pure_call(scalar_name, result.element, [])
            return map_lanes(scalar_call, result, operands, self._cpu)

        def call_function(*arguments: RuntimeValue) -> RuntimeValue:
            self._cpu.consume_steps(8)
            self.pure_callees.add(name)
            return self._derive_value(result, values.compute_digest(name, arguments))

        return call_function

    def _derive_value(self, of_type: Type, seed: int) -> RuntimeValue:
        if values.has_lanes(of_type):
            seeds = [values.compute_digest(seed, i) for i in range(self._cpu.get_count(of_type))]
            return [self._derive_value(of_type.element, lane_seed) for lane_seed in seeds]
        if is_float(of_type):
            return make_rounder(of_type)(seed % 10007 / 256 - 8)
        if of_type.kind == POINTER:
            return (seed % 4096 + 2**20) << OBJECT_BITS
        if values.is_aggregate(of_type):
            return self._cpu.get_codec(of_type).from_bits(seed)
        return seed % 61 if of_type.kind == OTHER else values.make_wrapper(of_type)(seed % 61)

    def compile_event(self, name: str, result: Type, operands: list[Type], lhs: Operand) -> Closure:
        pointer_indices = [i for i, operand in enumerate(operands) if operand.kind == POINTER]
        has_result = bool(lhs) and result.kind != OTHER

        def record_event(*arguments: RuntimeValue) -> RuntimeValue:
            environment, index = self._memory.environment, len(self.events)
            changes = self._memory.hash_visible_changes([arguments[i] for i in pointer_indices])
            self.events.append((name, list(arguments), changes))
            results = environment.call_results
            if environment.is_generating:
                value = environment.generate_value(lhs, result) if has_result else None
                results.append((result, value))
                if name == "calloc" and has_result:
                    environment.zeroed_objects.add(get_object_id(results[-1][1]))
            recorded_type, value = results[index] if index < len(results) else (None, None)
            is_recorded = value is not None and recorded_type is result
            return value if is_recorded else self._derive_value(result, index)

        return record_event
