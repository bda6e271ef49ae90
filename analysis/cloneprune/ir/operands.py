"""GIMPLE operands as objects. A record gives a statement's operands as a shape and its leaves.

Leaves: "t3" is a register, "arg0" a parameter, "$2" a local variable, "@name" a global, "^4" a
block's address and "7:i32" a constant. The shape gives the tree structure, with "_" for each:
"mem-ref:i32/align4(_,_)=_" stores the third leaf at the sum of the first two. Text after a ";" is
an attribute of the statement, which is only compared for equality.

Leaves and shapes are interned, so they compare and hash by identity.
"""

from cloneprune.formats.syntax import unescape_field
from cloneprune.ir.opcodes import Opcode, parse_opcode
from cloneprune.ir.types import DIGITS, UNKNOWN_TYPE, Type, parse_leading_number, parse_type

_MAX_SHAPE_DEPTH = 200


class Operand:
    # The type of an SSA name or a variable is recorded with its definition instead.
    type = UNKNOWN_TYPE

    def __init__(self, text: str) -> None:
        self.text = text
        # True for a self-contained value, such as a constant or an invariant address.
        self.is_literal = ":" in text
        # Also true for the constraint strings of an `asm`, whose type is void.
        self.may_be_vector_literal = ":v" in text

    def __repr__(self) -> str:
        return self.text

    def __lt__(self, other: Operand) -> bool:
        return self.text < other.text


class Opaque(Operand):
    """A hard register, a calling convention, an exception region or the outputs of an `asm`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        kind, _, details = text.partition(":")
        # `name` is empty for a calling convention.
        self.name = "" if kind in ("fixed", "variadic") else kind
        if kind == "register":
            symbol, _, type_text = details.partition(":")
            self.name, self.type = unescape_field(symbol), parse_type(type_text)


class _Missing(Opaque):
    def __bool__(self) -> bool:
        return False


class SsaName(Operand):
    """An SSA name that a statement defines."""


class Parameter(Operand):
    """An SSA name that the caller defines: an argument, the static chain or the result's address."""

    def get_index(self) -> int | None:
        """Return the argument's index; None for the static chain and the result's address."""
        return int(self.text[3:]) if self.text.startswith("arg") else None


class Decl(Operand):
    """An addressable declaration: a variable in memory, or a function."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.is_global = text[0] == "@"
        self.name = unescape_field(text[1:])


class Label(Operand):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.block = int(text[1:])


class Uninitialized(Operand):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.type = parse_type(text.partition(":")[2])


class String(Operand):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.type = parse_type(text.rpartition('":')[2])
        self.contents = unescape_field(text[1:].rpartition('"')[0])


class Constant(Operand):
    """A number, or parts in braces.

    The parts of a complex number are real and imaginary; those of an integer are a constant and a
    factor for each 16 bytes that an SVE register has beyond the first. A vector has a count of
    interleaved patterns, then the first one to three elements of each.
    """

    def __init__(self, text: str, literal: str, of_type: Type) -> None:
        super().__init__(text)
        self.literal = literal
        self.is_one = literal == "1"
        # False for +Inf, a positive NaN, a complex number and a polynomial integer.
        self.is_numeric = literal[:1] not in "+{"
        self.type = of_type
        patterns, brace, inside = literal.partition("{")
        self.patterns = int(patterns or 0) if brace else 0
        self.parts = [Constant(part, part, of_type.element) for part in _split_parts(inside[:-1])]
        self.is_zero_vector = literal == "1{0}"

    def get_integer(self) -> int:
        if "'" not in self.literal:
            return int(self.literal)
        # An integer wider than int64 is stored as 64-bit limbs, most significant first.
        value, *limbs = map(int, self.literal.split("'")[:-1])
        for limb in limbs:
            value = value << 64 | limb % 2**64
        return value

    def get_float(self) -> float:
        text = self.get_hexadecimal()
        return float(text[0] + "nan") if "NaN" in text else float.fromhex(text)

    def get_hexadecimal(self) -> str:
        """A floating-point number as `float.fromhex` reads it, without a NaN's payload."""
        return self.literal.partition("'")[0]


def _split_parts(text: str) -> list[str]:
    if "{" not in text:
        return text.split(",") if text else []
    parts: list[str] = []
    for token in text.split(","):
        if parts and parts[-1].count("{") > parts[-1].count("}"):
            parts[-1] += "," + token
        else:
            parts.append(token)
    return parts


class ExpressionHeader:
    """An expression's tree code and type, and the attributes of an access: "/align4", "/at8+0+32"."""

    def __init__(self, text: str) -> None:
        code, _, rest = text.partition(":")
        self.opcode = parse_opcode(code.replace("-", "_"))
        # A struct's name or layout may hold a "/".
        end = _find_type_end(rest)
        self.type = parse_type(rest[:end])
        self._attributes = rest[end:]
        self.is_reversed = "/reversed" in self._attributes

    def get_attribute_values(self, name: str) -> list[int]:
        """Return the integers of attribute `name`, up to the first that is not a constant."""
        text = self._attributes.partition("/" + name)[2].partition("/")[0]
        if not (text := text.partition("?")[0].rstrip("+")):
            return []
        return [
            -parse_leading_number(n[1:]) if n[0] == "-" else parse_leading_number(n)
            for n in text.split("+")
        ]


def _find_type_end(text: str) -> int:
    index = 0
    while index < len(text) and text[index] != "/":
        index = _find_token_end(text, index)
    return index


def _find_token_end(text: str, index: int) -> int:
    """A struct is one token, as its name may hold any punctuation but ";"."""
    return text.index(">", text.index(";", index)) + 1 if text[index] == "<" else index + 1


class Expression(Operand):
    def __init__(self, header: ExpressionHeader, parts: list[Operand]) -> None:
        super().__init__(header.opcode.text)
        self.header, self.opcode, self.type = header, header.opcode, header.type
        self.parts = parts


class InvariantAddress(Expression):
    """A PHI operand such as &table[3]. Its text is "&", its leaves and its shape, joined by "|"."""

    def __init__(self, text: str) -> None:
        Operand.__init__(self, text)
        _, *leaves, shape = text.split("|")
        self.leaves, self.shape = list(map(parse_operand, leaves)), parse_shape(shape)
        tree = self.shape.build_trees(self.leaves)[1][0]
        if not isinstance(tree, Expression):
            raise ValueError(text)
        self.heading, self.opcode, self.type = tree.header, tree.opcode, tree.type
        self.parts = tree.parts


# An absent result, or an absent part of an expression.
MISSING = _Missing("")
# (leaf count, index of the leaf to keep), or an expression's header and its child nodes.
type _Node = tuple[int, int] | tuple[ExpressionHeader, list[_Node]]


class Shape:
    def __init__(self, text: str) -> None:
        self._text = text
        # Whether the shape is exactly one leaf, or exactly two leaves.
        self.is_unary, self.is_binary = text == "_", text == "_,_"
        # Whether the stored value is the last leaf, or a constructor.
        self.stores_leaf, self.stores_constructor = text.endswith("=_"), "={" in text
        self.has_memory_reference = "mem-ref" in text
        self._is_store = False
        self._nodes: list[_Node] | None = None

    def get_first_opcode(self) -> Opcode | None:
        """None unless the first tree is an expression."""
        code = self._text.partition(":")[0]
        return parse_opcode(code.replace("-", "_")) if code[:1].isalpha() else None

    def get_alignment(self) -> int:
        """Return the alignment in bytes of the first access through a pointer."""
        return parse_leading_number(self._text.partition("/align")[2]) or 1

    def has_only_leaves(self) -> bool:
        return not self._text.partition(";")[0].strip("_,=")

    def get_attributes(self) -> list[str]:
        return self._text.split(";")[1:]

    def _parse_nodes(self, text: str) -> list[_Node]:
        stack: list[tuple[str, list[_Node]]] = [("", [])]
        start = index = bracket_depth = 0
        while True:
            character, end = text[index], _find_token_end(text, index)
            bracket_depth += (character == "[") - (character == "]")
            if not bracket_depth and character in "(){},=;":
                token, start = text[start:index], end
                header, parts = stack[-1]
                if character in "({":
                    stack.append((token if character == "(" else "constructor", []))
                elif token.startswith(":"):
                    stack[-1] = (header + token, parts)
                elif token:
                    # Two adjacent leaves are an element's index and value, or a call's last
                    # argument and its convention.
                    parts.append((token.count("_"), -1 if len(stack) > 1 else 0))
                if character in ")}":
                    header, parts = stack.pop()
                    stack[-1][1].append((ExpressionHeader(header), parts))
                self._is_store |= character == "="
                if character == ";":
                    return stack[0][1]
                if len(stack) > _MAX_SHAPE_DEPTH:
                    raise ValueError(text)
            index = end

    def build_trees(self, leaves: list[Operand]) -> tuple[Operand | None, list[Operand]]:
        """The tree that is stored to, if any, and the other trees."""
        if self._nodes is None:
            self._nodes = self._parse_nodes(self._text + ";")
        trees = _build_trees(self._nodes, leaves[::-1])
        return (trees[0], trees[1:]) if self._is_store else (None, trees)


def _build_trees(nodes: list[_Node], leaf_stack: list[Operand]) -> list[Operand]:
    operands: list[Operand] = []
    for node in nodes:
        if isinstance(node[0], ExpressionHeader):
            operands.append(Expression(node[0], _build_trees(node[1], leaf_stack)))
        elif node[0] == 1:
            operands.append(leaf_stack.pop())
        else:
            operands.append(
                [leaf_stack.pop() for _ in range(node[0])][node[1]] if node[0] else MISSING
            )
    return operands


_SHAPES: dict[str, Shape] = {}
_LEAVES: dict[str, Operand] = {"": MISSING}


def parse_shape(text: str) -> Shape:
    return _SHAPES.get(text) or _SHAPES.setdefault(text, Shape(text))


def parse_operand(text: str) -> Operand:
    return _LEAVES[text] if text in _LEAVES else _LEAVES.setdefault(text, _create_operand(text))


def _create_operand(text: str) -> Operand:
    first = text[0]
    if first in _CLASSES_BY_PREFIX and " " not in text:
        return _CLASSES_BY_PREFIX[first](text)
    literal, _, type_text = text.partition(":")
    if first in "+-{" + DIGITS:
        return Constant(text, literal, parse_type(type_text))
    if literal == "undefined":
        return Uninitialized(text)
    return Parameter(text) if text.startswith(("arg", "chain", "result")) else Opaque(text)


def get_label(block: int) -> Operand:
    return parse_operand(f"^{block}")


def get_ssa_name(version: int) -> Operand:
    return parse_operand(f"t{version}")


def get_parameter_decl(parameter: Operand) -> Operand:
    """The variable that holds `parameter` if it lives in memory."""
    return parse_operand(f"${parameter}")


_CLASSES_BY_PREFIX: dict[str, type[Operand]] = {
    "t": SsaName,
    "@": Decl,
    "$": Decl,
    "^": Label,
    '"': String,
    "&": InvariantAddress,
}
RESULT_DECL, FALSE, NULL_POINTER = map(parse_operand, ("$result", "0:u1", "0:ptr"))
