"""Generates the assembly of the CPU probe, which the plugin copies into each object with clones."""

from pathlib import Path

from cloneprune.auto.targets import get_cpu_masks_by_name
from cloneprune.toolchain.compiler import GccInstallation

# The linker keeps one probe of this name. A new layout of the flags needs a new name and new
# constructor priorities, here and in plugin/transform/cpu-flags.cc. Earlier releases use 1 to 4.
_NAME = "__cloneprune3_probe"
_WARNING = (
    "cloneprune: CLONEPRUNE_CPU names no target, so no clones run; `cloneprune cpu` tells more\\n"
)
# The probe runs in any program, before sanitizers and stack guards are set up.
_FLAGS = (
    *("-xc", "-S", "-Os", "-fPIC", "-fno-builtin", "-fno-stack-protector", "-mgeneral-regs-only"),
    *("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-reorder-blocks-and-partition"),
)
_ARCHITECTURE_FLAGS = {
    "x86-64": ("-march=x86-64", "-fcf-protection=branch"),
    "aarch64": ("-march=armv8-a", "-mbranch-protection=bti"),
}
_CPU_WORD_BITS = {"x86-64": 32, "aarch64": 64}


def generate_probe_assembly(compiler: GccInstallation, source: Path) -> str:
    """Return the probe's assembly. The plugin defines __cloneprune3_separator, which it uses."""
    lines = [
        *(f".weakref PROBE_{name.strip('_')}, {name}" for name in ("__environ", "getauxval")),
        # Linkers place this section after .text, so it does not shift ordinary code.
        _format_section(".cloneprune.probe", "ax", "progbits"),
        ".balign 4",
        ".type PROBE_init, %function",
        *_compile_probe_function(compiler, source),
        ".size PROBE_init, . - PROBE_init",
        _format_section(f".rodata.{_NAME}", "a", "progbits"),
        'PROBE_variable: .asciz "CLONEPRUNE_CPU="',
        f'PROBE_complaint: .asciz "{_WARNING}"',
        "PROBE_names:",
        *_format_target_table(compiler.architecture),
        # These run before the program's constructors. The markers use priority 6, in between.
        _format_section(".init_array.00005", "aw", "init_array"),
        ".balign 8",
        "PROBE_first_slot: .quad PROBE_init",
        _format_section(".init_array.00007", "aw", "init_array"),
        ".balign 8",
        "PROBE_last_slot: .quad __cloneprune3_separator",
    ]
    text = "".join(f"\t{line.strip()}\n" for line in lines).replace(".L", "PROBE_")
    return text.replace("PROBE_init", _NAME).replace("PROBE_", ".Lcloneprune_")


def _format_section(name: str, flags: str, kind: str) -> str:
    return f'.section {name},"{flags}G",%{kind},{_NAME},comdat'


def compile_freestanding(compiler: GccInstallation, source: Path, *flags: str) -> str:
    flags = (*_FLAGS, *_ARCHITECTURE_FLAGS[compiler.architecture], *flags)
    return compiler.run_driver(*flags, str(source), "-o", "-")


def _compile_probe_function(compiler: GccInstallation, source: Path) -> list[str]:
    """Return only the function's assembly, as the user's file has its own notes and attributes."""
    text = compile_freestanding(compiler, source)
    function = text[text.index("PROBE_init:") : text.index(".size\tPROBE_init")]
    return [line for line in function.splitlines() if line.strip() and line[0] not in "#/"]


def _format_target_table(architecture: str) -> list[str]:
    width, lines = _CPU_WORD_BITS[architecture], []
    for name, masks in get_cpu_masks_by_name(architecture).items():
        bits = sum(mask << width * index for index, mask in enumerate(masks))
        bit_numbers = [bit + 1 for bit in range(bits.bit_length()) if bits >> bit & 1]
        lines += [f'.asciz "{name}"', f".byte {', '.join(map(str, [*bit_numbers, 0]))}"]
    return [*lines, ".byte 0"]
