"""Ground truth for verdicts, derived from a plain compile's assembly without cloneprune.

A variant is needed if the assembler, restricted to the baseline ISA, rejects an instruction in the
variant or in any of its transitive callees.
"""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from ci.toolchains import Toolchain

_BASELINE = {"x86-64": "-Wa,-march=generic64+ibt", "aarch64": "-Wa,-march=armv8-a"}
_FUNCTION = re.compile(r"\s+\.type\s+([\w.]+), [@%]function")
_CALL = re.compile(r"\s+(?:call|j[a-z]+|bl?)\s+([\w.]+)")
_ALIAS = re.compile(r"\s+\.set\s+([\w.]+),\s*([\w.]+)")
_ARCH_DIRECTIVE = re.compile(r"\s+\.(?:arch|cpu)")


def find_needed_functions(toolchain: Toolchain, assembly: Path) -> set[str]:
    lines = [
        "" if _ARCH_DIRECTIVE.match(line) else line for line in assembly.read_text().split("\n")
    ]
    rejected = _find_rejected_lines(toolchain, lines)
    needed: set[str] = set()
    callers = defaultdict(list)
    function = ""
    for line_number, line in enumerate(lines, 1):
        if match := _FUNCTION.match(line):
            function = strip_cold_suffix(match[1])
        elif match := _CALL.match(line):
            callers[match[1]].append(function)
        elif match := _ALIAS.match(line):
            callers[match[2]].append(match[1])
        if line_number in rejected:
            needed.add(function)

    worklist = list(needed)
    while worklist:
        new_callers = set(callers[worklist.pop()]) - needed
        needed |= new_callers
        worklist += new_callers
    return needed


def strip_cold_suffix(symbol: str) -> str:
    return symbol.removesuffix(".cold")


def _find_rejected_lines(toolchain: Toolchain, lines: list[str]) -> set[int]:
    command = [toolchain.cc, _BASELINE[toolchain.arch], "-xassembler", "-c", "-", "-o", "/dev/null"]
    process = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    return {int(line_number) for line_number in re.findall(r":(\d+): Error: ", process.stderr)}
