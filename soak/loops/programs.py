"""Builds a batch of loops with driver.cc, as a program or a shared object, and runs it."""

import re
import struct
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from ci.cpu import BASELINE
from soak.loops.build_options import BuildOptions, SourceLanguage
from soak.loops.execution import DriverCall, DriverResult, parse_results
from soak.loops.features import GeneratedLoop, format_source
from soak.workspace import AUTOMATIC_CLONE, Workspace

_DRIVER = Path(__file__).with_name("driver.cc")
_DRIVER_LINK_FLAGS = ("-rdynamic", "-pthread", "-ldl")
_STATIC_TLS_BYTES = 1 << 16
_BREAKPOINTS = {"x86-64": b"\xcc", "aarch64": struct.pack("<I", 0xD4200000)}
_FUNCTION_HEADER = re.compile(r"^(\w+) <(\S+)> \(File Offset: (\w+)\):$", re.MULTILINE)
_RETURN_INSTRUCTION = re.compile(r"^ *(\w+):\t(?:repz )?ret", re.MULTILINE)


def get_loop_name(symbol: str) -> str:
    """Return the name of the loop whose function, helper or clone is `symbol`, or an empty string."""
    match = re.search(r"loop\d+", symbol)
    return match[0] if match else ""


class BatchBuilder:
    def __init__(
        self, workspace: Workspace, loops: list[GeneratedLoop], options: BuildOptions
    ) -> None:
        self._workspace, self._options = workspace, options
        self._source_name = f"loops.{options.language}"
        if options.language == SourceLanguage.FORTRAN:
            source = "".join(loop.kernel.source for loop in loops)
        else:
            source = format_source(loops, options.language)
        (workspace.directory / self._source_name).write_text(source)
        (workspace.directory / "support.cc").write_text(_format_support_source(loops))
        cxx = workspace.toolchain.cxx
        workspace.run_command(cxx, "-O0", "-fPIC", "-c", _DRIVER, "support.cc")
        if options.is_shared_object:
            workspace.run_command(cxx, "driver.o", *_DRIVER_LINK_FLAGS, "-o", "driver")

    def build_binary(self, name: str, extra_flags: Sequence[str] = ()) -> None:
        workspace, options, toolchain = self._workspace, self._options, self._workspace.toolchain
        flags = [*options.flags, *extra_flags]
        if options.language == SourceLanguage.FORTRAN:
            # A cross compiler's libgfortran is outside QEMU's library path.
            library = Path(
                workspace.run_command(
                    toolchain.fc, "-print-file-name=libgfortran.so"
                ).stdout.strip()
            ).resolve()
            compiler, libraries = toolchain.fc, [str(library), f"-Wl,-rpath,{library.parent}"]
        else:
            compiler = toolchain.cc if options.language == SourceLanguage.C else toolchain.cxx
            libraries = []
        workspace.run_command(compiler, *flags, "-c", self._source_name, "-o", f"{name}.o")
        if options.is_shared_object:
            flags.append("-shared")
        else:
            flags += ["driver.o", *_DRIVER_LINK_FLAGS, *["-pie"] * ("-fPIE" in flags)]
        workspace.run_command(
            toolchain.cxx, f"{name}.o", "support.o", *flags, *libraries, "-o", name
        )

    def write_calls(self, calls: list[DriverCall]) -> None:
        (self._workspace.directory / "calls").write_bytes(b"".join(call.encoded for call in calls))

    def run_binary(
        self,
        name: str,
        calls: list[DriverCall],
        path: str = BASELINE,
        cpu: str | None = None,
        uses_static_tls: bool = False,
    ) -> list[DriverResult]:
        """Run binary `name` on the `calls` last written, with CLONEPRUNE_CPU=`path` on QEMU `cpu`."""
        workspace, is_shared_object = self._workspace, self._options.is_shared_object
        command = [
            *workspace.get_run_command("driver" if is_shared_object else name, cpu),
            "calls",
            "results",
        ]
        command += [f"./{name}"] * is_shared_object
        # With no optional static TLS, even a small library's TLS is allocated on first access.
        tunable = f"glibc.rtld.optional_static_tls={_STATIC_TLS_BYTES * uses_static_tls}"
        workspace.run_command(
            *command, env={"CLONEPRUNE_CPU": path, "GLIBC_TUNABLES": tunable}, timeout_seconds=120
        )
        return parse_results((workspace.directory / "results").read_bytes(), calls)

    def insert_breakpoints(self, name: str, output_name: str) -> set[str]:
        """Copy a binary with a breakpoint on each return instruction of each clone.

        A call that hits one has run a clone to its end. Returns the loops that have a clone.
        """
        workspace = self._workspace
        objdump = workspace.run_command(
            workspace.toolchain.cc, "-print-prog-name=objdump"
        ).stdout.strip()
        listing = workspace.run_command(
            objdump, "-d", "--file-offsets", "--no-show-raw-insn", name
        ).stdout
        binary = bytearray((workspace.directory / name).read_bytes())
        instruction, cloned_loops = _BREAKPOINTS[workspace.toolchain.arch], set()
        fields = _FUNCTION_HEADER.split(listing)[1:]
        for address, symbol, file_offset, body in batched(fields, 4, strict=True):
            if not AUTOMATIC_CLONE.search(f"{symbol}\0".encode()):
                continue
            cloned_loops.add(get_loop_name(symbol))
            for return_address in _RETURN_INSTRUCTION.findall(body):
                offset = int(return_address, 16) - int(address, 16) + int(file_offset, 16)
                binary[offset : offset + len(instruction)] = instruction
        (workspace.directory / output_name).write_bytes(binary)
        (workspace.directory / output_name).chmod(0o755)
        return cloned_loops - {""}


def _format_support_source(loops: list[GeneratedLoop]) -> str:
    definitions = "".join(loop.support_source for loop in loops)
    names = [loop.kernel.name for loop in loops]
    declarations = "".join(
        f"void {name}();\n" for name in names if f"void {name}(" not in definitions
    )
    table = ", ".join(f"(void (*)()){name}" for name in names)
    return (
        '#include <stdint.h>\nextern "C" {\nint record_call(int, double);\n'
        f"{definitions}{declarations}void (*kernels[])() = {{{table}}};\n}}\n"
    )
