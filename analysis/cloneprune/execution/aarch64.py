"""AArch64 and its procedure call standard."""

from struct import pack, pack_into, unpack_from

from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.architecture import Architecture

# ELF relocation types.
_ABSOLUTE_64, _RELATIVE_32, _PAGE, _GOT_PAGE, _GOT_LOW_12 = 257, 261, 275, 311, 312
_GOT_PAGE_OFFSET, _ADR = 313, 274
# For each type that takes the low 12 bits of an address, the log of the access size.
_LOW_12_SHIFTS = frozendict({277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4, _GOT_LOW_12: 3})
# For each branch or literal load, the position and width of its offset in instructions.
_BRANCH_FIELDS = frozendict({273: (5, 19), 279: (5, 14), 280: (5, 19), 282: (0, 26), 283: (0, 26)})
_LOAD_STATE = f"mov x16,{addresses.STATE}"
# GCC's and the assembler's names of the conditions, including those for SVE.
_CONDITIONS = (
    "eq ne cs cc hs lo mi pl vs vc hi ls ge lt gt le none any first nfrst last nlast pmore plast"
)
_BRANCHES = frozenset(
    [
        "cbz",
        "cbnz",
        "tbz",
        "tbnz",
        *[f"b{dot}{name}" for name in _CONDITIONS.split() for dot in ("", ".")],
    ]
)


class AArch64(Architecture):
    name = machine = "aarch64"
    general_registers = (*[f"x{index}" for index in range(31)], "sp")
    vector_prefix, predicate_prefix = "v", "p"
    integer_arguments = general_registers[:8]
    integer_result, static_chain = "x0", "x18"
    system_calls = ("svc", "hvc", "smc")
    approximations = ("frecpe", "frsqrte")

    def format_preamble(self, assembler_architecture: str) -> str:
        return f".arch {assembler_architecture}\n"

    def get_result_address_register(self, preserved_registers: str) -> str:
        return "x8"

    def is_conditional_branch(self, mnemonic: str) -> bool:
        return mnemonic in _BRANCHES

    def is_vector_instruction(self, mnemonic: str, operands: str) -> bool:
        is_vector = operands.startswith(("v", "z", "{")) and "." in operands
        return is_vector and not mnemonic.startswith(("mov", "fmov", "mvni", "ins"))

    def format_block_marker(self, index: int) -> str:
        # There is no red zone, so the code may push registers.
        mark = f"add x16,x16,{addresses.UNEXECUTED - addresses.STATE};strb wzr,[x16,{index}]"
        return f"str x16,[sp,-16]!;{_LOAD_STATE};{mark};ldr x16,[sp],16"

    def format_fuel_check(self) -> str:
        decrement = "ldr x17,[x16];sub x17,x17,1;str x17,[x16];cbnz x17,.+8;brk 1"
        return f"stp x16,x17,[sp,-16]!;{_LOAD_STATE};{decrement};ldp x16,x17,[sp],16"

    def widen_jump_tables(self, statements: list[str]) -> list[str]:
        widened = statements.copy()
        for index, statement in enumerate(statements):
            if ".Lrtx" not in statement:
                continue
            if statement.startswith((".byte", ".2byte")):
                widened[index] = ".4byte" + statement.partition("byte")[2]
            elif statement.startswith("adr"):
                # The entry is loaded before this instruction, and extended after it.
                load = statements[index - 1].split(None, 1)[1].partition("uxtw")[0]
                widened[index - 1] = f"ldr {load}uxtw 2]"
                widened[index + 1] = statements[index + 1].partition("sxt")[0] + "sxtw 2"
        return widened

    def encode_stub(self, index: int) -> bytes:
        callee, handler = (
            (address - addresses.STATE) // 8
            for address in (addresses.CALLEE, addresses.HANDLERS + 8 * index)
        )
        # mov x16, STATE; mov x17, INDEX; str x17, CALLEE; ldr x16, HANDLER; br x16
        moves = 0xD2A00010 | addresses.STATE >> 16 << 5, 0xD2800011 | index << 5
        return pack(
            "<5I", *moves, 0xF9000211 | callee << 10, 0xF9400210 | handler << 10, 0xD61F0200
        )

    def uses_got(self, relocation: int) -> bool:
        return relocation in (_GOT_PAGE, _GOT_LOW_12, _GOT_PAGE_OFFSET)

    def apply_relocation(self, image: bytearray, offset: int, relocation: int, value: int) -> None:
        address = addresses.IMAGE + offset
        if relocation == _ABSOLUTE_64:
            return pack_into("<q", image, offset, value)
        if relocation == _RELATIVE_32:
            bits = (value - address) % 2**32
        elif relocation in (_PAGE, _GOT_PAGE, _ADR):
            distance = value - address if relocation == _ADR else (value >> 12) - (address >> 12)
            bits = (distance & 3) << 29 | _fit_signed(distance >> 2, 19) << 5
        elif relocation in _LOW_12_SHIFTS:
            bits = (value & 0xFFF) >> _LOW_12_SHIFTS[relocation] << 10
        elif relocation == _GOT_PAGE_OFFSET:
            # The GOT lies within the image's first 32 KiB.
            bits = _fit_signed(value - addresses.IMAGE >> 3, 13) << 10
        elif relocation in _BRANCH_FIELDS:
            position, width = _BRANCH_FIELDS[relocation]
            bits = _fit_signed(value - address >> 2, width) << position
        else:
            raise CannotRun(f"it needs the relocation type {relocation}")
        pack_into("<I", image, offset, unpack_from("<I", image, offset)[0] | bits)


def _fit_signed(value: int, width: int) -> int:
    if not -(1 << width - 1) <= value < 1 << width - 1:
        raise CannotRun("a symbol is out of an instruction's range")
    return value % (1 << width)
