"""The validator's distributions of data, as the tables from which the runner fills memory."""

from struct import pack

from cloneprune.execution.addresses import MAX_TYPES, CannotRun
from cloneprune.execution.shapes import get_size
from cloneprune.interpreter.values import CpuState, evaluate_constant, is_float
from cloneprune.ir.snapshots import SemanticRules
from cloneprune.ir.types import Type
from cloneprune.validate import distributions as names
from cloneprune.validate.distributions import Dictionary, ValuePools
from cloneprune.validate.input_classification import InputRoles

# The frequency of each distribution, out of 8. The first has small values.
_WEIGHTS = frozendict(
    {names.TINY: 8, names.BYTES: 8, names.FULL: 8, names.EDGES: 8, names.SHORT: 4, names.HALF: 4}
    | {names.SPARSE: 3, names.FLAT: 2}
)
_BIT_WEIGHTS = frozendict({names.FEW_ONES: 4, names.FEW_ZEROS: 4})
_FLOAT_WEIGHTS = frozendict(
    {names.NANS: 6, names.SPECIAL: 6, names.ZEROS: 4, names.HUGE: 3, names.LARGE: 3}
)
_DENORMAL_WEIGHTS = frozendict(dict.fromkeys(names.FLUSHED_DISTRIBUTIONS, 4))
# Shared by the clones of a file, as drawing the values takes longer than running the code.
_ENCODED_VALUES: dict[tuple[object, ...], bytes] = {}


class ValueTable:
    def __init__(self, rules: SemanticRules, roles: InputRoles, is_exact: bool) -> None:
        self._cpu, self._is_exact = CpuState(rules, 1), is_exact
        self._pools = ValuePools(self._cpu, is_exact)
        constants = [evaluate_constant(constant, self._cpu) for constant in roles.constants]
        self._dictionary: Dictionary = tuple(value for value in constants if abs(value) < 2**64)
        self._types: dict[Type, int] = {}
        self._weights = dict(_WEIGHTS)
        if roles.reduces_bits:
            self._weights |= _BIT_WEIGHTS
        if roles.uses_floats:
            self._weights |= _FLOAT_WEIGHTS
            # -fno-signed-zeros lets GCC add and remove `x + 0`, which flushes a denormal.
            if rules.keeps_signed_zeros and not is_exact:
                self._weights |= _DENORMAL_WEIGHTS

    def add_type(self, value_type: Type) -> int:
        if (index := self._types.setdefault(value_type, len(self._types))) >= MAX_TYPES:
            raise CannotRun("it uses too many types")
        return index

    def add_distribution(self, name: str) -> int:
        """Returns the index of a distribution for one array, or -1 if `name` is empty."""
        if name:
            self._weights.setdefault(name, 0)
        return list(self._weights).index(name) if name else -1

    def serialize_tables(self) -> list[bytes]:
        """Returns the tables of distributions, type sizes and values."""
        flushed = names.FLUSHED_DISTRIBUTIONS
        return [
            b"".join(
                [pack("<2q", weight, name in flushed) for name, weight in self._weights.items()]
            ),
            pack(f"<{len(self._types)}q", *map(get_size, self._types)),
            b"".join([self._encode_values(name, t) for t in self._types for name in self._weights]),
        ]

    def _encode_values(self, name: str, value_type: Type) -> bytes:
        if not is_float(value_type) and (name in _FLOAT_WEIGHTS or name in _DENORMAL_WEIGHTS):
            name = names.TINY
        dictionary = self._dictionary if name == names.EDGES else ()
        key = name, value_type, dictionary, self._is_exact, self._cpu.rules.assumes_finite
        if key not in _ENCODED_VALUES:
            values = self._pools.get_values(name, value_type, dictionary)
            if is_float(value_type):
                encode = self._cpu.get_codec(value_type).encode
                _ENCODED_VALUES[key] = b"".join([encode(value).ljust(8, b"\0") for value in values])
            else:
                _ENCODED_VALUES[key] = pack(f"<{len(values)}{'Qq'[value_type.is_signed]}", *values)
        return _ENCODED_VALUES[key]
