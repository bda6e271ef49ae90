"""Seeded corruption of line-based text. Most mutations preserve the syntax, to pass the parser."""

import random
import re

_FIELD = re.compile(r"[^\s,:|]+")
_BOUNDARY_VALUES = (
    "",
    "-",
    "0",
    "1",
    "-1",
    "4294967296",
    "9" * 30,
    "nan",
    "%",
    "%zz",
    "\0",
    "\udcff",
)


def corrupt_text(text: str, seed: int) -> str:
    rng = random.Random(seed)
    lines = text.splitlines(keepends=True)
    for _ in range(rng.randint(1, 3)):
        index, other_index = rng.randrange(len(lines)), rng.randrange(len(lines))
        match rng.randrange(10):
            case 0:
                lines[index] = ""
            case 1:
                lines.insert(index, lines[other_index])
            case 2:
                lines[index], lines[other_index] = lines[other_index], lines[index]
            case 3:
                lines[index] = lines[index][: rng.randint(0, len(lines[index]))]
            case 4:
                offset = rng.randint(0, len(lines[index]))
                lines[index] = (
                    lines[index][:offset] + chr(rng.randrange(128)) + lines[index][offset + 1 :]
                )
            case 5 | 6:
                lines[index] = _replace_field(lines[index], rng.choice(_BOUNDARY_VALUES), rng)
            case _:
                copied_field = rng.choice(_FIELD.findall(lines[other_index]) or [""])
                lines[index] = _replace_field(lines[index], copied_field, rng)
    return "".join(lines)


def _replace_field(line: str, replacement: str, rng: random.Random) -> str:
    fields = list(_FIELD.finditer(line))
    if not fields:
        return line
    field = rng.choice(fields)
    return line[: field.start()] + replacement + line[field.end() :]
