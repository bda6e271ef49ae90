"""x86-64 and the System V calling convention."""

from struct import pack, pack_into

from cloneprune.execution import addresses
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.architecture import Architecture

# ELF relocation types.
_ABSOLUTE_64, _ABSOLUTE_32, _RELATIVE_32, _GOT_RELATIVE_32 = (1,), (10, 11), (2, 4), (9, 41, 42)
# A thread-local variable is an ordinary one. Its module starts at address 0, and __tls_get_addr
# returns its argument.
_TLS_VARIABLE, _TLS_MODULE, _TLS_OFFSET = 19, 20, 21
_TLS_GET_ADDRESS = "__tls_get_addr: .byte 0x48,0x89,0xf8,0xc3\n"
# Scalar code also uses these on whole registers.
_SCALAR_IDIOMS = ("mov", "xor", "and", "or", "pxor", "push", "pop", "pre", "pext", "pdep", "pause")


def _format_bytes(code: bytes) -> str:
    """Raw bytes suit both assembler syntaxes."""
    return ".byte " + ",".join(map(str, code))


def _encode_absolute(opcode: str, address: int) -> bytes:
    return bytes.fromhex(opcode) + pack("<I", address)


class X86(Architecture):
    name, machine = "x86-64", "x86_64"
    general_registers = (
        *("ax", "cx", "dx", "bx", "sp", "bp", "si", "di"),
        *[f"r{index}" for index in range(8, 16)],
    )
    vector_prefix, predicate_prefix = "xmm", "k"
    integer_arguments = ("di", "si", "dx", "cx", "r8", "r9")
    integer_result, static_chain = "ax", "r10"
    system_calls = ("syscall", "sysenter", "int")
    approximations = ("rcp", "rsqrt", "vrcp", "vrsqrt")

    def format_preamble(self, assembler_architecture: str) -> str:
        is_intel = "intel" in assembler_architecture.split()
        return ".intel_syntax noprefix\n" * is_intel + _TLS_GET_ADDRESS

    def get_result_address_register(self, preserved_registers: str) -> str:
        # The Microsoft convention preserves the register of the first System V argument.
        return "cx" if "di" in preserved_registers.split() else "di"

    def is_conditional_branch(self, mnemonic: str) -> bool:
        return mnemonic[0] == "j" and mnemonic != "jmp"

    def is_vector_instruction(self, mnemonic: str, operands: str) -> bool:
        if "mm" not in operands:
            return False
        name = mnemonic.removeprefix("v")
        is_packed = name[0] == "p" or name.endswith(("ps", "pd"))
        is_wide = "ymm" in operands or "zmm" in operands
        return is_wide or (is_packed and not name.startswith(_SCALAR_IDIOMS))

    def format_block_marker(self, index: int) -> str:
        # movb $0, ADDRESS
        return _format_bytes(_encode_absolute("c60425", addresses.UNEXECUTED + index) + b"\0")

    def format_fuel_check(self) -> str:
        store, load = "48890c25", "488b0c25"
        # %rcx holds the fuel, as `lea` and `jrcxz` change no flag. The latter leads to a `ud2`.
        return _format_bytes(
            _encode_absolute(store, addresses.SCRATCH)
            + _encode_absolute(load, addresses.FUEL)
            + bytes.fromhex("488d49ff")
            + _encode_absolute(store, addresses.FUEL)
            + bytes.fromhex("e302eb020f0b")
            + _encode_absolute(load, addresses.SCRATCH)
        )

    def encode_stub(self, index: int) -> bytes:
        # movl $INDEX, CALLEE; jmp *HANDLER
        store = _encode_absolute("c70425", addresses.CALLEE) + pack("<I", index)
        return store + _encode_absolute("ff2425", addresses.HANDLERS + 8 * index)

    def uses_got(self, relocation: int) -> bool:
        return relocation in _GOT_RELATIVE_32

    def apply_relocation(self, image: bytearray, offset: int, relocation: int, value: int) -> None:
        if relocation in _ABSOLUTE_64:
            pack_into("<q", image, offset, value)
        elif relocation in (*_ABSOLUTE_32, _TLS_OFFSET):
            pack_into("<I", image, offset, value % 2**32)
        elif relocation == _TLS_MODULE:
            pack_into("<i", image, offset, -4 - addresses.IMAGE - offset)
        elif relocation in (*_RELATIVE_32, *_GOT_RELATIVE_32, _TLS_VARIABLE):
            pack_into("<I", image, offset, (value - addresses.IMAGE - offset) % 2**32)
        else:
            raise CannotRun(f"it needs the relocation type {relocation}")
