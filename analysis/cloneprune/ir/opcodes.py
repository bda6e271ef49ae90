"""The opcode table: statement codes, tree codes and internal functions, with their properties."""

from cloneprune.ir.text import FUSED_FUNCTIONS

# The canonical name for each suffix of a ".COND_" function that differs from its tree code.
_MASKED_NAMES = {
    **{"add": "plus", "sub": "minus", "mul": "mult", "div": "trunc_div", "mod": "trunc_mod"},
    **{"and": "bit_and", "ior": "bit_ior", "xor": "bit_xor", "not": "bit_not", "neg": "negate"},
    **{"shl": "lshift", "shr": "rshift"},
}
_SYMBOLS = {
    **{"plus": "+", "pointer_plus": "+", "minus": "-", "pointer_diff": "-", "mult": "*"},
    **{"trunc_div": "/", "exact_div": "/", "rdiv": "/", "trunc_mod": "%"},
    **{"lshift": "<<", "rshift": ">>", "bit_and": "&", "bit_ior": "|", "bit_xor": "^"},
    **{"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="},
}
_RELATIONS = ("lt", "le", "gt", "ge", "eq")
_COMPARISONS = (*_RELATIONS, *[f"un{name}" for name in _RELATIONS])
_COMPARISONS += ("ne", "ltgt", "ordered", "unordered")
_COMMUTATIVE = (
    *("plus", "mult", "mult_highpart", "widen_mult", "bit_and", "bit_ior", "bit_xor"),
    *("eq", "ne", "ordered", "unordered", "uneq", "ltgt", "if eq", "if-float eq"),
    *("vec_widen_mult_lo", "vec_widen_mult_hi", "vec_widen_mult_even", "vec_widen_mult_odd"),
    *(".ADD_OVERFLOW", ".MUL_OVERFLOW"),
)
# Each opcode's normal form, whether that swaps the operands, and whether it swaps the edges.
_NORMAL_FORMS = {
    "gt": ("lt_expr", True, False),
    "ge": ("le_expr", True, False),
    "ungt": ("unlt_expr", True, False),
    "unge": ("unle_expr", True, False),
    "if gt": ("if lt_expr", True, False),
    "if ge": ("if lt_expr", False, True),
    "if le": ("if lt_expr", True, True),
    "if ne": ("if eq_expr", False, True),
    "if-float gt": ("if-float lt_expr", True, False),
    "if-float ge": ("if-float le_expr", True, False),
    "if-float ne": ("if-float eq_expr", False, True),
}
_UNCHANGED = ("", False, False)


class Opcode:
    """Opcodes are interned, so compare them with `is`."""

    def __init__(self, text: str) -> None:
        # GCC's name for the opcode: "plus_expr", ".COND_ADD", "if lt_expr".
        self.text = text
        self.short_text = code = text.removesuffix("_expr")
        # Equal for a tree code and its internal function: "plus", "cond_add".
        self.mnemonic = code.removeprefix(".").lower()
        name = self.mnemonic.removeprefix("cond_")
        self.is_masked = name != self.mnemonic
        # The canonical name, which is also equal for the masked form: "plus".
        self.name = _MASKED_NAMES.get(name, name) if self.is_masked else name
        self.symbol = _SYMBOLS.get(code, "")
        self.is_internal_function = code.startswith(".")
        self.is_call = code in ("call", "call-indirect")
        self.is_move = code in ("copy", "load", "store")
        self.is_cast = code in ("convert", "float", "fix_trunc")
        self.is_shift = code in ("lshift", "rshift", "lrotate", "rrotate")
        self.is_division, self.is_modulo = code.endswith("div"), code.endswith("_mod")
        self.is_multiplication = code == "mult" or code.endswith("_MUL")
        self.is_negation = self.name == "negate"
        self.is_fused = any(name in code.removesuffix("FMAX") for name in FUSED_FUNCTIONS)
        self.is_commutative = code in _COMMUTATIVE
        # On floats, operand order decides which zero or NaN is returned.
        self.is_commutative_on_integers = code in ("min", "max")
        self.is_alias_check = code.startswith(".CHECK_")
        # The unmasked fused operations, .FMIN and .FMAX.
        self.may_raise_in_inactive_lanes = code.startswith((".FM", ".FNM"))
        # Whether a negation of the operands commutes with the operation.
        self.preserves_sign = code in ("phi", "copy", "convert", "paren", "cond") or (
            code.startswith((".VCOND", "vec_"))
        )
        self.is_if, self.is_float_if = code.startswith("if"), code.startswith("if-float")
        self.is_branch = self.is_if or code == "switch"
        self.is_terminator = self.is_branch or code in ("return", "goto", "resume", "dispatch")
        self.is_comparison = code in _COMPARISONS
        # For an `if`, its comparison; otherwise the opcode itself.
        self.condition: Opcode = parse_opcode(text.partition(" ")[2]) if self.is_if else self
        # For a comparison, the mnemonic of its ordered form: "lt" for "unlt".
        self.relation = code[2:] if code[2:] in _RELATIONS else code
        normal_form, self.swaps_operands, self.swaps_edges = _NORMAL_FORMS.get(code, _UNCHANGED)
        self.normal_form: Opcode = parse_opcode(normal_form) if normal_form else self

    def __repr__(self) -> str:
        return self.text


_OPCODES: dict[str, Opcode] = {}


def parse_opcode(text: str) -> Opcode:
    return _OPCODES.get(text) or _OPCODES.setdefault(text, Opcode(text))


def _parse_opcodes(texts: str) -> list[Opcode]:
    return list(map(parse_opcode, texts.split()))


PHI, COPY, LOAD, STORE, STREAM, ASM = _parse_opcodes("phi copy load store stream asm")
CALL, CALL_INDIRECT, SWITCH, RETURN, GOTO = _parse_opcodes("call call-indirect switch return goto")
PLUS, MINUS, MULT, RDIV, NEGATE = _parse_opcodes(
    "plus_expr minus_expr mult_expr rdiv_expr negate_expr"
)
POINTER_PLUS, POINTER_DIFF = _parse_opcodes("pointer_plus_expr pointer_diff_expr")
BIT_AND, BIT_IOR, BIT_NOT = _parse_opcodes("bit_and_expr bit_ior_expr bit_not_expr")
LT, LE, GT, GE, EQ, NE = _parse_opcodes("lt_expr le_expr gt_expr ge_expr eq_expr ne_expr")
MIN, MAX, COND, VEC_COND = _parse_opcodes("min_expr max_expr cond_expr vec_cond_expr")
CONVERT, FLOAT, FIX_TRUNC = _parse_opcodes("convert float_expr fix_trunc_expr")
VEC_PERM, VEC_DUPLICATE = _parse_opcodes("vec_perm_expr vec_duplicate_expr")
ABS, BIT_XOR, TRUNC_MOD = _parse_opcodes("abs_expr bit_xor_expr trunc_mod_expr")
LSHIFT, RSHIFT, COND_MUL = _parse_opcodes("lshift_expr rshift_expr .COND_MUL")
VCOND, VCONDU, VCONDEQ, VCOND_MASK = _parse_opcodes(".VCOND .VCONDU .VCONDEQ .VCOND_MASK")
NARROWING_CONVERSIONS = _parse_opcodes("convert .VEC_CONVERT vec_pack_trunc_expr")
CONVERSIONS_TO_FLOAT = _parse_opcodes("float_expr vec_pack_float_expr")
VEC_UNPACK_FLOAT = _parse_opcodes("vec_unpack_float_lo_expr vec_unpack_float_hi_expr")
VEC_PACK_FIX_TRUNC, REDUC_PLUS, XORSIGN = _parse_opcodes(
    "vec_pack_fix_trunc_expr .REDUC_PLUS .XORSIGN"
)
MASK_LOAD, EXACT_DIV = _parse_opcodes(".MASK_LOAD exact_div_expr")
MULTIPLY_ADDS = _parse_opcodes(".FMA .FMS .FNMA .FNMS")
MEM_REF, TARGET_MEM_REF, ADDR = _parse_opcodes("mem_ref target_mem_ref addr_expr")
ARRAY_REF, ARRAY_RANGE_REF, COMPONENT_REF = _parse_opcodes(
    "array_ref array_range_ref component_ref"
)
BIT_FIELD_REF, VIEW_CONVERT = _parse_opcodes("bit_field_ref view_convert_expr")
REALPART, IMAGPART, CONSTRUCTOR = _parse_opcodes("realpart_expr imagpart_expr constructor")
