"""Random C expressions over one element type."""

from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class ElementType:
    name: str
    # The enumerator of driver.c's input array for this type: BITS, FLOATS or DOUBLES.
    data: str
    is_float: bool = False


INTEGERS = [
    ElementType("uint8_t", "BITS"),
    ElementType("int16_t", "BITS"),
    ElementType("uint16_t", "BITS"),
    ElementType("int32_t", "BITS"),
    ElementType("uint32_t", "BITS"),
    ElementType("uint64_t", "BITS"),
]
FLOATS = [ElementType("float", "FLOATS", True), ElementType("double", "DOUBLES", True)]

_COMMON_FORMS = [
    "({x} + {y})",
    "({x} - {y})",
    "({x} * {y})",
    "({x} > {y} ? {x} : {y})",
    "({x} * {k})",
]
_INTEGER_FORMS = [
    "({x} ^ {y})",
    "({x} >> {s})",
    "(({x} & {y}) | {k})",
    "(({x} + {y} + 1) >> 1)",
    "({x} / {k})",
    "({x} << ({y} & 7))",
    "({x} > {k} ? {y} : {s})",
]
_FLOAT_FORMS = ["({x} / {y})", "({x} * {y} + {k})", "({x} < 0 ? -{x} : {x})"]


def choose_element_type(rng: Random) -> ElementType:
    return rng.choice(FLOATS if rng.random() < 0.45 else INTEGERS)


def generate_expression(rng: Random, element: ElementType, operands: list[str], size: int) -> str:
    """Return an expression that uses all of `operands` and about `size` further operations."""
    forms = _COMMON_FORMS + (_FLOAT_FORMS if element.is_float else _INTEGER_FORMS)
    text, *unused = operands
    while unused or size > 0:
        form = rng.choice(forms)
        if form.count("{x}") > 1 and len(text) > 60:
            continue
        second_operand = unused.pop() if unused and "{y}" in form else rng.choice(operands)
        if second_operand == text:
            # Equal operands, as in x - x, would be constant-folded and leave no code to time.
            second_operand = str(rng.randint(2, 9))
        text = form.format(
            x=text, y=second_operand, k=rng.choice([3, 7, 10, 77]), s=rng.randint(1, 6)
        )
        size -= 1
    return text
