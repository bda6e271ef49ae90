"""Builds one assembler source with an original, its clone, and a traced copy of each.

The runner compares the unchanged functions. A traced copy only selects their inputs: it consumes
fuel in each loop, so that a run's limit does not depend on the clock, and marks its blocks.
"""

from cloneprune.execution.addresses import MAX_BLOCKS, CannotRun
from cloneprune.execution.architecture import Architecture
from cloneprune.formats.executable import ExecutableCode

# Each copy's local labels get one of these prefixes. The order is that of `enum function`.
LABEL_PREFIXES = (".Lcopy0_", ".Lcopy1_", ".Lcopy2_", ".Lcopy3_")
ENTRY_LABEL, RETURN_LABEL = "cloneprune_entry", "cloneprune_return"

_KEPT_DIRECTIVES = (
    *(".align", ".balign", ".p2align", ".arch", ".byte", ".2byte", ".4byte", ".8byte", ".value"),
    *(".short", ".hword", ".word", ".long", ".xword", ".quad", ".zero"),
)
_CODE_SECTIONS, _DATA_SECTIONS = (".text", ".cloneprune.text"), (".rodata", ".data.rel.ro")


class CallSite:
    def __init__(self, instruction: str, directive: str) -> None:
        _, returns, used_registers, self.preserved_registers = [*directive.split("\t"), ""][:4]
        self.is_noreturn, self.used_registers = bool(returns), set(used_registers.split())
        # The callee's symbol if the call is direct.
        self.operand = instruction.split()[-1].strip("*[]").partition("@")[0]


class AssemblySource:
    def __init__(
        self, architecture: Architecture, original: ExecutableCode, clone: ExecutableCode
    ) -> None:
        self._architecture, self._fuel_check = architecture, architecture.format_fuel_check()
        # Call site N returns to the label RETURN_LABEL with the suffix N.
        self.call_sites: list[CallSite] = []
        # For each block of the clone, whether it has a vector instruction.
        self.is_vector_block = bytearray()
        self.mnemonics: set[str] = set()
        functions = [self._select_statements(code) for code in (original, clone)]
        copies = functions + [
            self._add_tracing(
                architecture.widen_jump_tables(statements), statements is functions[1]
            )
            for statements in functions
        ]
        self.text = "".join(self._format_copy(*pair) for pair in enumerate(copies))
        if not self.mnemonics.isdisjoint(architecture.system_calls):
            raise CannotRun("it makes a system call")

    def _select_statements(self, code: ExecutableCode) -> list[str]:
        """Keeps the code and its tables, and drops debug, unwind and profiling data."""
        # The function's first section is for code, whatever its name.
        first = (
            code.statements.index(label) if (label := f"{code.symbol}:") in code.statements else -1
        )
        if first < 0:
            raise CannotRun("its assembly lacks its label")
        statements, section, previous, stack = [], ".text", "", []
        own_sections = [
            s.split()[1].split(",")[0] for s in code.statements[:first] if s[:8] == ".section"
        ]
        for index, statement in enumerate(code.statements):
            if index == first:
                section = ".text"
                statements += [section, ".p2align 6", ENTRY_LABEL]
                continue
            if statement[0] != "." or statement[-1] == ":":
                # References to the function's own symbols then lead to a stub, as for any callee.
                is_kept = statement[-1] != ":" or statement[0] in ".0123456789"
                if section and is_kept and (index > first or statement[-1] == ":"):
                    statements.append(statement)
                continue
            name, *operands = statement.replace(",", " ").split()
            if name in (".section", ".pushsection", ".text", ".data", ".bss"):
                stack += [section] * (name == ".pushsection")
                name = operands[0] if "section" in name else name
                is_code = name.startswith(_CODE_SECTIONS) or name in own_sections[-1:]
                is_data = name.startswith(_DATA_SECTIONS)
                previous, section = section, ".text" if is_code else ".section .rodata" * is_data
            elif name == ".previous":
                previous, section = section, previous
            elif name == ".popsection":
                section = stack.pop()
            else:
                if section and (name in _KEPT_DIRECTIVES or name == ".call"):
                    statements.append(statement)
                continue
            statements += [section] * bool(section)
        return statements

    def _add_tracing(self, statements: list[str], marks_blocks: bool) -> list[str]:
        architecture, traced, is_code = self._architecture, [], True
        # The index in `traced` of each label of code, until a later statement refers to it.
        labels: dict[str, int] = {}
        starts_block = True
        for statement in statements:
            traced.append(statement)
            if statement[-1] == ":":
                if is_code and statement[2:-1].isdigit():
                    labels[statement[:-1]], starts_block = len(traced) - 1, True
                continue
            if ".L" in statement and labels:
                # Every cycle has a jump, or an entry of a jump table, after its destination.
                target = ".L" + statement.partition(".L")[2].split("-")[0].strip(" )")
                if (index := labels.pop(target, None)) is not None:
                    traced[index] += self._fuel_check
            if statement[0] == "." or statement == ENTRY_LABEL:
                is_code = statement == ".text" or (is_code and not statement.startswith(".section"))
                continue
            mnemonic, _, operands = statement.replace("\t", " ").partition(" ")
            self.mnemonics.add(mnemonic)
            if marks_blocks and starts_block and len(self.is_vector_block) < MAX_BLOCKS:
                traced[-1:] = architecture.format_block_marker(len(self.is_vector_block)), statement
                self.is_vector_block.append(False)
            if marks_blocks and not self.is_vector_block[-1]:
                self.is_vector_block[-1] = architecture.is_vector_instruction(mnemonic, operands)
            starts_block = architecture.is_conditional_branch(mnemonic)
        return traced

    def _format_copy(self, number: int, statements: list[str]) -> str:
        lines = statements.copy()
        lines[statements.index(ENTRY_LABEL)] = f"{ENTRY_LABEL}{number}:"
        for index, statement in enumerate(statements):
            if statement.startswith(".call"):
                lines[index] = f"{RETURN_LABEL}{len(self.call_sites)}:"
                self.call_sites.append(CallSite(statements[index - 1], statement))
        return "\n".join([".text", *lines, ""]).replace(".L", LABEL_PREFIXES[number])


def restore_symbol(name: str) -> str:
    """Undoes the renaming of labels, for a symbol that no copy defines."""
    for prefix in LABEL_PREFIXES:
        name = name.replace(prefix, ".L")
    return name
