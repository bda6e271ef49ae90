"""Random changes to one x86-64 or AArch64 instruction, of the kinds that a back end gets wrong."""

import random
import re

_SIMILAR_MNEMONICS = [
    *(("add", "sub"), ("min", "max"), ("and", "or"), ("and", "orr"), ("xor", "or"), ("eor", "orr")),
    *(
        ("mul", "add"),
        ("sll", "srl"),
        ("sra", "srl"),
        ("lsl", "lsr"),
        ("asr", "lsr"),
        ("sal", "sar"),
    ),
    *(("unpckl", "unpckh"), ("zip1", "zip2"), ("uzp1", "uzp2"), ("unpklo", "unpkhi"), ("sx", "zx")),
    *(("movs", "movz"), ("sxt", "uxt"), ("ld1s", "ld1"), ("smax", "umax"), ("smin", "umin")),
    *(("eq", "gt"), ("lt", "le"), ("gt", "ge"), ("eq", "ne"), ("je", "jne"), ("jbe", "jb")),
    *(("jle", "jl"), ("jg", "jge"), ("hi", "ls"), ("incw", "incd"), ("inch", "incw")),
]
# The first group is the class of the register, within which it may be replaced.
_REGISTER = re.compile(r"(%[xyz]mm|\b[xwvzpqds](?=\d)|%[re])(?:\d+\b|[a-z]{2}\b)")
_NUMBER = re.compile(r"(?<![\w.])-?\d+\b")


def mutate_instruction(instruction: str, nearby: list[str], rng: random.Random) -> str:
    """The result may be unchanged or invalid. It takes any new register from `nearby` code."""
    mnemonic, operands = [*instruction.split(None, 1), ""][:2]
    registers, numbers = list(_REGISTER.finditer(operands)), list(_NUMBER.finditer(operands))
    pairs = [*(pair, pair[::-1]) for pair in _SIMILAR_MNEMONICS]
    replacements = [(old, new) for old, new in pairs if old in mnemonic]
    match rng.choices(("mnemonic", "number", "register", "swap", "delete"), (4, 4, 3, 3, 1))[0]:
        case "mnemonic" if replacements:
            mnemonic = mnemonic.replace(*rng.choice(replacements))
        case "number" if numbers:
            number = rng.choice(numbers)
            value = int(number[0]) + rng.choice((1, -1, int(number[0])))
            operands = _replace_match(number, str(value))
        case "register" if registers:
            old = rng.choice(registers)
            others = [new[0] for new in _REGISTER.finditer(" ".join(nearby)) if new[1] == old[1]]
            operands = _replace_match(old, rng.choice(others))
        case "swap" if len(registers) > 1:
            first, second = registers[(index := rng.randrange(len(registers) - 1)) : index + 2]
            between = operands[first.end() : second.start()]
            swapped = second[0] + between + first[0]
            operands = operands[: first.start()] + swapped + operands[second.end() :]
        case "delete":
            return "nop"
        case _:
            return instruction
    return (
        instruction
        if f"{mnemonic} {operands}".split() == instruction.split()
        else f"{mnemonic} {operands}"
    )


def _replace_match(match: re.Match[str], text: str) -> str:
    return match.string[: match.start()] + text + match.string[match.end() :]
