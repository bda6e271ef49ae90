"""GIMPLE types, parsed once for each spelling.

"i32", "u8", "f64" and "ptr" are scalars, and "c.f32" is complex. "v8.i32" is a vector, and "vx4.i32"
one with four lanes for each 16 bytes of an SVE register. "[i32;64]" is an array of 64 bytes, and
"<name;24>" a struct or union of 24. Any suffix of a type or a size is an attribute that is only
compared for equality.
"""

INTEGER, POINTER, FLOAT, COMPLEX, VECTOR, ARRAY, RECORD, OTHER = range(8)
DIGITS = "0123456789"


class Type:
    """Equal types are the same object."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.kind = OTHER
        # The bits of a scalar, the lanes of a vector or the bytes of an aggregate; 0 if unknown.
        self.count = 0
        # Whether `count` is for each 16 bytes of an SVE register.
        self.is_scalable = self.is_signed = False
        # For a scalar type, `element` is the type itself.
        self.element = self
        self.name = ""
        # True for a float, a complex float, a vector of floats and an array of such vectors.
        self.has_floats = text.rpartition(".")[2].startswith("f")
        if text.startswith("<"):
            self.name, _, size = text[1:].partition(";")
            self._set_layout(RECORD, size)
        elif text.startswith("["):
            element, _, size = text[1 : text.rindex("]")].rpartition(";")
            self._set_layout(ARRAY, size, element)
        elif text.startswith("c."):
            self._set_layout(COMPLEX, "2", text[2:])
        elif text.startswith("v") and "." in text:
            self._set_layout(VECTOR, *text[1:].split(".", 1))
        elif text.startswith("ptr"):
            self._set_layout(POINTER, "64")
        elif text[1:2].isdigit() and text[0] in "iuf":
            self._set_layout(FLOAT if text[0] == "f" else INTEGER, text[1:])
            self.is_signed = text[0] != "u"

    def _set_layout(self, kind: int, count: str, element: str = "") -> None:
        self.kind = kind
        self.is_scalable = count.startswith("x")
        self.count = parse_leading_number(count.removeprefix("x"))
        if element:
            self.element = parse_type(element)

    def __repr__(self) -> str:
        return self.text


_TYPES: dict[str, Type] = {}


def parse_type(text: str) -> Type:
    return _TYPES.get(text) or _TYPES.setdefault(text, Type(text))


def parse_leading_number(text: str) -> int:
    """Return the decimal number that `text` starts with, or 0."""
    return int(text[: len(text) - len(text.lstrip(DIGITS))] or 0)


BOOLEAN, UNKNOWN_TYPE = parse_type("u1"), parse_type("")
