"""Parses the DejaGnu directives that specify how to build GCC's tests."""

import re
from pathlib import Path

_OPTIONS = re.compile(r'\{ *dg-(?:additional-)?options +(?:\{ *)?"([^"]*)"(.*)')
# Matches the target selectors of dg-options that are true on 64-bit Linux.
_TRUE_SELECTORS = {"x86-64": re.compile(r"fpic|x86_64(?!.*ia32)"), "aarch64": re.compile("fpic")}


def read_options(test: Path, arch: str) -> list[str]:
    return [
        option
        for option_text, condition in _OPTIONS.findall(test.read_text("latin-1"))
        if "target" not in condition or _TRUE_SELECTORS[arch].search(condition)
        for option in option_text.split()
        # -w would suppress the plugin's warnings.
        if option != "-w"
    ]


def list_sources(test: Path) -> list[Path]:
    additional_sources = re.findall(r'dg-additional-sources "([^"]*)"', test.read_text("latin-1"))
    return [test, *(test.with_name(name) for name in additional_sources)]


def is_run_test(test: Path) -> bool:
    return "dg-do run" in test.read_text("latin-1")
