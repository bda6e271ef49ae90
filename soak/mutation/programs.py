"""Seeded random C++ programs whose plain, cloned and explicitly versioned functions interact.

An explicit variant is a copy of its default version with at most one mutation: an attribute, a
target option, a call flag, a struct's fields, a callee's arguments or a constant.
"""

import random
from dataclasses import dataclass

from ci.toolchains import Toolchain
from soak.mutation.chooser import ChoiceGenerator

_FUNCTION_COUNT = 36
# Functions form groups of this size, and call only earlier functions of the same group.
_GROUP_SIZE = 6
_TARGETS = {
    "x86-64": ("popcnt", "sse4.2", "bmi2", "avx2", "fma", "arch=haswell", "arch=znver2"),
    "aarch64": ("rng", "lse", "dotprod", "sve", "sve2"),
}
_VERSION_ATTRIBUTES = {"x86-64": "target", "aarch64": "target_version"}
_TARGET_OPTIONS = ("", "", "", ",fpmath=387", ",tune=znver2", ",no-ieee-fp", ",cld")
_ATTRIBUTES = (
    *("", "", "noinline", "noinline", "cold", "flatten"),
    *(
        f'optimize("{option}")'
        for option in ("wrapv", "fp-contract=off", "no-optimize-sibling-calls")
    ),
)
_FIELDS = (
    "long a, b;",
    "double a, b;",
    "long a; double b;",
    "float a[4];",
    "int a[2]; float b[2];",
)
_RANGES = ("a", "a & 15", "16 + (a & 15)", "a | 1", "a & ~1u", "3", "20")
_CONSTANTS = ("1", "3", "5", "10")


@dataclass(frozen=True)
class _ProgramSettings:
    """The settings that all functions of one program share."""

    toolchain: Toolchain
    # Without floating point, a function whose variants are all pruned may be inlined.
    has_floats: bool


def write_program(seed: int, toolchain: Toolchain) -> str:
    rng = random.Random(seed)
    settings = _ProgramSettings(toolchain, has_floats=rng.random() < 0.7)
    # A small target set makes callers and callees likely to share targets.
    targets = rng.sample(_TARGETS[toolchain.arch], 3)
    lines = [
        f"#define NUMBER {'double' if settings.has_floats else 'unsigned'}",
        '#include "driver.h"',
    ]
    runs = ['run("start", note_return);']
    for index in range(_FUNCTION_COUNT):
        # Only functions that the driver does not call can be specialized for their callers.
        is_called_by_driver = index % _GROUP_SIZE >= _GROUP_SIZE - 2 or rng.random() < 0.2
        lines += _write_definitions(rng, settings, index, rng.sample(targets, rng.randint(1, 3)))
        runs += [f'run("f{index}", f{index});'] * is_called_by_driver
    return "\n".join([*lines, "int main() {", *runs, "}", ""])


def _write_definitions(
    rng: random.Random, settings: _ProgramSettings, index: int, targets: list[str]
) -> list[str]:
    seed, linkage = rng.getrandbits(32), rng.choice(("", "static", "static", "inline"))
    kind = rng.choice(("plain", "cloned", "cloned", "written", "written", "written"))
    original = _VersionWriter(seed, settings, index, kind)
    text = original.write_definition(linkage, "default" if kind == "written" else "")
    if kind == "cloned":
        return [f'__attribute__((target_clones("default,{",".join(targets)}"))) {text}']
    versions = [text]
    for target in targets if kind == "written" else ():
        site = original.choose_mutation_site(rng)[1] if rng.random() < 0.5 else None
        versions.append(
            _VersionWriter(seed, settings, index, kind, site).write_definition(linkage, target)
        )
    return versions


class _VersionWriter(ChoiceGenerator):
    def __init__(
        self,
        seed: int,
        settings: _ProgramSettings,
        index: int,
        kind: str,
        mutated_site: int | None = None,
    ) -> None:
        super().__init__(seed, mutated_site)
        self._settings = settings
        self._index = index
        self._has_explicit_versions = kind == "written"

    def write_definition(self, linkage: str, target: str) -> str:
        arch = self._settings.toolchain.arch
        attributes = [self._choose_option("attribute", _ATTRIBUTES)]
        option = self._choose_option("target option", _TARGET_OPTIONS) if arch == "x86-64" else ""
        if target:
            # The default version accepts no target options, so only a mutant may have `option`.
            option *= self._mutated_site is not None
            attributes.append(f'{_VERSION_ATTRIBUTES[arch]}("{target}{option}")')
        statements = [self._write_statement() for _ in range(self._rng.randint(0, 2))]
        return (
            f"__attribute__(({', '.join(filter(None, attributes))})) {linkage} "
            f"NUMBER f{self._index}(unsigned a, NUMBER x) {{\n"
            + "".join(f"  {statement}\n" for statement in (*statements, self._write_return()))
            + "}"
        )

    def _choose_constant(self) -> str:
        return self._choose_option("constant", _CONSTANTS)

    def _write_call(self) -> str:
        callee_indices = range(self._index - self._index % _GROUP_SIZE, self._index)
        if not callee_indices:
            return "x"
        argument = self._choose_option("argument range", _RANGES)
        value = self._rng.choice(("x", "x", "NUMBER(1) / 3"))
        return f"f{self._rng.choice(callee_indices)}({argument}, {value})"

    def _write_statement(self) -> str:
        test = self._rng.choice(("a < 16", "a & 1", "a == 3"))
        return self._call_random_writer(
            lambda: f"a = {test} ? a * {self._choose_constant()} : a + {self._choose_constant()};",
            lambda: f"if ({test}) note(a + {self._choose_constant()});",
            lambda: f"x = {self._write_call()} - {self._choose_constant()};",
            lambda: f"a += __builtin_popcount(a) << (a & {self._choose_constant()});",
            lambda: " ".join(f"note({step});" for step in range(self._rng.randint(1, 20))),
            self._write_struct_call if self._settings.has_floats else lambda: "a ^= x;",
        )

    def _write_struct_call(self) -> str:
        """Return a call that passes a struct, then scalars that fill the remaining registers."""
        return (
            f"{{ struct S {{ {self._choose_option('aggregate type', _FIELDS)} }}; "
            "((void (*)(S, long, long, double, double))registers)(*(S *)bytes, 1, 2, 3, 4); }"
        )

    def _write_tail_call(self) -> str:
        if not self._has_explicit_versions or self._settings.toolchain.major < 15:
            return "return x + a;"
        return f"{self._choose_option('call flag', ('', '[[gnu::musttail]] '))}return note_return(a, x);"

    def _write_return(self) -> str:
        return self._call_random_writer(
            lambda: f"return x * (a + {self._choose_constant()});",
            lambda: f"return x * {self._choose_constant()} - a;",
            lambda: f"return {self._write_call()} + a;",
            lambda: f"return {self._write_call()} - {self._write_call()} * a;",
            self._write_tail_call,
        )
