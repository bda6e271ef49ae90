"""Formats the reasons why a variant differs, with the most relevant source line."""

from cloneprune.formats.machine import get_mnemonic
from cloneprune.formats.record import CompiledFunction, Record

_WIDE_VECTORS = (("zmm", "64-byte vectors"), ("ymm", "32-byte vectors"))
# GCC uses these instructions interchangeably to move or zero a register.
_SSE2_MOVES = (
    *("movaps", "movapd", "movups", "movupd", "movdqa", "movdqu", "movss", "movsd", "movd", "movq"),
    *("xorps", "xorpd", "pxor"),
)
_BEYOND_SSE = ("ymm", "zmm", "{", *[f"xmm{number}" for number in range(16, 32)])
_LIMIT_MESSAGES = {
    "function-limit": "has more than the 100,000 statements that are compared",
    "record-limit": "comes after the 256 MiB of facts that one file may have",
}


def get_display_name(function: CompiledFunction) -> str:
    return function.symbol


def format_location(record: Record, location: str) -> str:
    """Format `location` with the base name only, to be independent of the build directory."""
    file, line = record.decode_location(location)
    return f" at {file.rpartition('/')[2]}:{line}" if file else ""


def format_sizes(variant: CompiledFunction, other: CompiledFunction) -> str:
    pairs = zip(*[f.count_blocks_and_statements() for f in (variant, other)], strict=True)
    counts = [
        f"{a} {unit}{'s' * (a != 1)}" if a == b else f"{a} vs {b} {unit}s"
        for (a, b), unit in zip(pairs, ("block", "statement"), strict=True)
    ]
    return f"({', '.join(counts)})"


def describe_unsupported(function: CompiledFunction) -> str:
    default = f"holds a {function.unknown}, which is not understood"
    return f"{function.symbol} {_LIMIT_MESSAGES.get(function.unknown, default)}"


def is_vex_reencoding(other: CompiledFunction, new: set[str]) -> bool:
    """Whether each `new` instruction is the VEX form of a move or of an instruction in `other`."""
    old = set(map(get_mnemonic, other.machine.get_instructions())).union(_SSE2_MOVES)
    return all(
        line[0] == "v"
        and get_mnemonic(line)[1:] in old
        and not any(part in line for part in _BEYOND_SSE)
        for line in new
    )


def describe_new_instructions(
    record: Record, variant: CompiledFunction, other: CompiledFunction, new: set[str]
) -> str:
    """Describe the widest vectors in `new`, or else its most frequently executed instructions."""
    description = ""
    for register, vectors in _WIDE_VECTORS:
        if register in variant.machine.text and register not in other.machine.text:
            new, description = {line for line in new if register in line} or new, vectors
            break
    blocks = [b for b in variant.machine.parse_blocks() if not new.isdisjoint(b.instructions)]
    hottest = max(blocks, key=lambda block: block.gcc_frequency)
    pairs = zip(hottest.instructions, hottest.locations, strict=True)
    matches = [(line, location) for line, location in pairs if line in new]
    if not description and any("\tz" in line or " z" in line for line, _ in matches):
        description = "SVE vectors" if record.architecture == "aarch64" else ""
    if not description:
        description = "uses " + ", ".join(list({get_mnemonic(line): 0 for line, _ in matches})[:3])
    location = next((location for _, location in matches if location != "-"), "-")
    in_loop = " in the loop" if hottest.gcc_frequency > 1.5 else ""
    return f"{description}{in_loop}{format_location(record, location)}"
