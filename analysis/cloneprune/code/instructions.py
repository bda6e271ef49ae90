"""Finds the instructions that a target does not support, by running the compiler's assembler.

The assembler knows every instruction that the compiler can emit. An instruction that it rejects for
any reason counts as unsupported, which conservatively keeps the variant.
"""

import posix
import select

from cloneprune.errors import ToolchainError
from cloneprune.formats.record import CompiledFunction, Target
from cloneprune.formats.syntax import decode_text, encode_text

# Every assembler rejects this sentinel; the error for it proves that all earlier lines were read.
_SENTINEL = "cloneprune_end_of_questions"


class InstructionChecker:
    def __init__(self, assembler: str, architecture: str) -> None:
        self.path = assembler
        self.is_x86 = architecture == "x86-64"
        self._unverified: dict[CompiledFunction, set[str]] = {}
        # Per target: how many `_unverified` functions were queried, and the assembler's results.
        self._queried_count: dict[Target, int] = {}
        self._accepted: dict[Target, set[str]] = {}
        self._rejected: dict[Target, set[str]] = {}

    def register_variants(self, pairs: list[tuple[CompiledFunction, CompiledFunction]]) -> None:
        """Register (variant, default) `pairs`, so that one assembler run per target covers all.

        The default version's instructions need no query, as every CPU supports them.
        """
        for variant, default in pairs:
            self.register_function(variant).difference_update(default.machine.get_instructions())

    def register_function(self, function: CompiledFunction) -> set[str]:
        """Register `function`, and return the mutable set of its instructions to query."""
        if function not in self._unverified:
            self._unverified[function] = set(function.machine.get_instructions())
        return self._unverified[function]

    def find_unsupported(self, variant: CompiledFunction, other: CompiledFunction) -> set[str]:
        """Return the instructions of `variant` that `other` lacks and its target rejects."""
        if variant.target.features <= other.target.features:
            return set()
        lines = self.register_function(variant) & self._get_rejected(other.target)
        return lines and lines.difference(other.machine.get_instructions())

    def find_invalid_instructions(
        self, clone: CompiledFunction, original: CompiledFunction
    ) -> set[str]:
        """Return the instructions of `clone` that fail to assemble with the user's -Wa,-m flags."""
        lines = set(clone.machine.get_instructions()) - set(original.machine.get_instructions())
        if not lines:
            return set()
        # GCC gives the x86 assembler no .arch directive.
        preamble = self._build_preamble(clone.target)
        preamble = [line for line in preamble if not (self.is_x86 and ".arch" in line)]
        arguments = decode_text(posix.environ.get(b"COLLECT_AS_OPTIONS", b"")).split("'")
        options = [argument for argument in arguments if argument.startswith("-m")]
        return self._find_errors(preamble, sorted(lines), options)

    def serialize_results(self, targets: list[Target]) -> list[str]:
        """Return `RecordedChecker` rows: a bit mask of rejecting `targets`, and an instruction."""
        masks: dict[str, int] = {}
        for index, target in enumerate(targets):
            for line in self._get_rejected(target):
                masks[line] = masks.get(line, 0) | 1 << index
        return [f"{masks[line]:x}\t{line}" for line in sorted(masks)]

    def _get_rejected(self, target: Target) -> set[str]:
        rejected = self._rejected.setdefault(target, set())
        queried_count = self._queried_count.get(target, 0)
        if queried_count < len(self._unverified):
            self._queried_count[target] = len(self._unverified)
            lines: set[str] = set()
            for function, instructions in list(self._unverified.items())[queried_count:]:
                if not function.target.features <= target.features:
                    lines |= instructions
            for subset_target, accepted in self._accepted.items():
                if subset_target.features <= target.features:
                    lines -= accepted
            if lines := lines - rejected:
                rejected |= self._query_target(target, list(lines))
                self._accepted.setdefault(target, set()).update(lines - rejected)
        return rejected

    def _query_target(self, target: Target, lines: list[str]) -> set[str]:
        return self._find_errors(self._build_preamble(target), lines, [])

    def _find_errors(self, preamble: list[str], lines: list[str], options: list[str]) -> set[str]:
        """Assemble `lines` after `preamble`, and return the lines that cause an error."""
        source = "\n".join([*preamble, *lines, _SENTINEL, ""])
        errors = _run_assembler(self.path, options, source)
        indices = {
            int(number) - 1 - len(preamble)
            for error in errors.split("{standard input}:")
            for number, _, message in [error.partition(": ")]
            if number.isdigit() and message.startswith("Error")
        }
        if len(lines) not in indices:
            raise ToolchainError(f"the assembler {self.path} failed: {errors[-200:]!r}")
        return {lines[index] for index in indices if 0 <= index < len(lines)}

    def _build_preamble(self, target: Target) -> list[str]:
        if not self.is_x86:
            return [f".arch {target.assembler_architecture}"]
        processor, *syntax = target.assembler_architecture.split()
        preamble = [".code32"] if processor == "generic32" else []
        preamble.append(f".arch {processor}")
        for feature in sorted(target.features):
            # The assembler's feature names differ from GCC's; errors for wrong spellings are
            # ignored.
            spellings = {feature, feature.replace("_", "."), feature.replace("avx512", "avx512_")}
            preamble += [f".arch .{spelling}" for spelling in spellings]
        if "intel" in syntax:
            preamble.append(".intel_syntax noprefix")
        return preamble


class RecordedChecker(InstructionChecker):
    """Replays the results stored in a report, so that reading it needs no assembler."""

    def __init__(self, rows: list[str], targets: list[Target]) -> None:
        super().__init__("", "")
        self._targets = targets
        fields = [row.partition("\t") for row in rows]
        self._masks = {line: int(mask, 16) for mask, _, line in fields}

    def _query_target(self, target: Target, lines: list[str]) -> set[str]:
        bit = 1 << self._targets.index(target)
        return {line for line in lines if self._masks.get(line, 0) & bit}


def _run_assembler(assembler: str, options: list[str], source: str) -> str:
    """Return the assembler's stderr. Reads and writes are interleaved to avoid a pipe deadlock."""
    (child_stdin, stdin_writer), (stderr_reader, child_stderr) = posix.pipe(), posix.pipe()
    dup2, command = posix.POSIX_SPAWN_DUP2, [assembler, *options, "-o", "/dev/null"]
    redirections = [(dup2, child_stdin, 0), (dup2, child_stderr, 2)]
    try:
        pid = posix.posix_spawn(assembler, command, {}, file_actions=redirections)
    except OSError as error:
        raise ToolchainError(f"cannot run the assembler {assembler}: {error}") from error
    posix.close(child_stdin)
    posix.close(child_stderr)
    posix.set_blocking(stdin_writer, False)
    unsent, chunks = memoryview(encode_text(source)), []
    while unsent:
        readable, writable, _ = select.select([stderr_reader], [stdin_writer], [])
        if readable:
            chunks.append(posix.read(stderr_reader, 1 << 16))
        if writable:
            unsent = unsent[posix.write(stdin_writer, unsent) :]
    posix.close(stdin_writer)
    with open(stderr_reader, "rb") as stream:
        chunks.append(stream.read())
    posix.waitpid(pid, 0)
    return decode_text(b"".join(chunks))
