"""Queries on a function's serialized GIMPLE. A `may_` query can return false positives."""

FUSED_FUNCTIONS = ("FMA", "FMS", "FNMA", "FNMS", "COMPLEX_MUL")


def count_blocks_and_statements(text: str) -> tuple[int, int]:
    """Excludes the empty entry block, the signature row and the locals row."""
    block_count = text.count("\nblock\t")
    return block_count - 1, text.count("\n") - 1 - block_count


def may_fuse(text: str) -> bool:
    return any(name in text for name in FUSED_FUNCTIONS)


def may_use_floats(text: str) -> bool:
    return any(prefix in text for prefix in ("f16", "f32", "f64", "f80", "f128"))


def may_use_float_pairs(text: str) -> bool:
    return "v2.f32" in text
