"""Generates the assembly of the runtimes that the plugin adds to tuning and profiled builds."""

from pathlib import Path

from cloneprune.toolchain.compiler import GccInstallation
from cloneprune.toolchain.probe import compile_freestanding

SESSION_VARIABLE = "CLONEPRUNE_TUNING"
_STATE = "__cloneprune_tuning"
_OMITTED_LINES = ("#", "/", ".text", ".hidden", ".weak", ".aeabi_")
# The selector saves only the registers that can hold arguments or a static chain.
_ARCHITECTURE_FLAGS = {"x86-64": (), "aarch64": ("-mno-outline-atomics", "-ffixed-x18")}


def generate_tuning_assembly(compiler: GccInstallation, source: Path) -> str:
    """Return the runtime's assembly. All symbols are local except the weak `_STATE` variable."""
    lines = [
        ".weakref TUNING_environ, __environ",
        '.pushsection .cloneprune.tuning,"ax",%progbits',
        ".balign 4",
        *_compile_runtime(compiler, source),
        f'TUNING_variable: .asciz "{SESSION_VARIABLE}="',
        # Start after the CPU probe but before the program's constructors; stop after its
        # destructors.
        '.section .init_array.00008,"aw",%init_array',
        ".balign 8",
        ".quad TUNING_start",
        '.section .fini_array.00008,"aw",%fini_array',
        ".balign 8",
        ".quad TUNING_stop",
        ".bss",
        ".balign 8",
        f".weak {_STATE}",
        f".hidden {_STATE}",
        f"{_STATE}: .zero 24",
        ".popsection",
    ]
    return _localize_labels(lines, ".Lcloneprune_tuning_")


def generate_workspace_assembly(compiler: GccInstallation, source: Path) -> str:
    """Return the assembly, which ends at the label of the path that the plugin must append."""
    # The linker keeps one group, so a binary's start-up time does not grow with its object count.
    name, body = source.stem, _compile_runtime(compiler, source)
    group = f"__cloneprune_{name}_runtime,comdat"
    lines = [f'.pushsection .init_array.00008,"awG",%init_array,{group}']
    lines += [".balign 8", ".quad TUNING_start"]
    if "TUNING_stop:" in body:
        lines += [f'.section .fini_array.00008,"awG",%fini_array,{group}']
        lines += [".balign 8", ".quad TUNING_stop"]
    lines += [f'.section .cloneprune.{name},"axG",%progbits,{group}', ".balign 4", *body]
    return _localize_labels([*lines, "TUNING_path:"], f".Lcloneprune_{name}_")


def _compile_runtime(compiler: GccInstallation, source: Path) -> list[str]:
    """Omit the notes and attributes, as the user's file has its own."""
    flags = ("-fno-toplevel-reorder", *_ARCHITECTURE_FLAGS[compiler.architecture])
    text = compile_freestanding(compiler, source, *flags)
    lines = map(str.strip, text[text.index(".text") : text.index(".ident")].splitlines())
    return [line for line in lines if line and not line.startswith(_OMITTED_LINES)]


def _localize_labels(lines: list[str], prefix: str) -> str:
    text = "".join(f"\t{line}\n" for line in lines)
    return text.replace(".L", "TUNING_").replace("TUNING_", prefix)
