"""What the execution step needs to know about an instruction set and its calling convention."""

from cloneprune.execution import addresses


class Architecture:
    name: str
    # The name of the CPU in uname and in QEMU's commands.
    machine: str
    # GCC's names, by the registers' numbers in the instruction encoding.
    general_registers: tuple[str, ...]
    vector_prefix: str
    predicate_prefix: str
    integer_arguments: tuple[str, ...]
    integer_result: str
    static_chain: str
    # Mnemonics that enter the kernel, and prefixes of those that approximate without a flag.
    system_calls: tuple[str, ...]
    approximations: tuple[str, ...]

    def __init__(self) -> None:
        self.locations = {
            **{name: 8 * index for index, name in enumerate(self.general_registers)},
            **{f"{self.vector_prefix}{i}": addresses.VECTOR_REGISTERS + 256 * i for i in range(32)},
            **{
                f"{self.predicate_prefix}{i}": addresses.PREDICATE_REGISTERS + 32 * i
                for i in range(16)
            },
        }

    def encode_preserved(self, registers: str) -> list[int]:
        """Converts the plugin's list of `registers` to the masks of a `struct preserved`."""
        masks = [0] * 5
        for token in registers.split():
            name, _, size = token.partition(":")
            if (location := self.locations.get(name)) is None:
                continue
            if location < addresses.VECTOR_REGISTERS:
                masks[0] |= 1 << location // 8
            elif location >= addresses.PREDICATE_REGISTERS:
                masks[1] |= 1 << (location - addresses.PREDICATE_REGISTERS) // 32
            else:
                index = (location - addresses.VECTOR_REGISTERS) // 256
                masks[2 + ("", "16", "8").index(size)] |= 1 << index
        return masks

    def format_preamble(self, assembler_architecture: str) -> str:
        """Returns the directives that select the syntax and the instruction set."""
        raise NotImplementedError

    def get_result_address_register(self, preserved_registers: str) -> str:
        raise NotImplementedError

    def is_conditional_branch(self, mnemonic: str) -> bool:
        raise NotImplementedError

    def is_vector_instruction(self, mnemonic: str, operands: str) -> bool:
        """Whether it computes on several lanes, or moves more than the baseline could."""
        raise NotImplementedError

    def format_block_marker(self, index: int) -> str:
        """Returns assembly that marks block `index` as executed, and preserves all registers."""
        raise NotImplementedError

    def format_fuel_check(self) -> str:
        """Returns assembly that decrements the fuel, traps at 0, and preserves all registers."""
        raise NotImplementedError

    def widen_jump_tables(self, statements: list[str]) -> list[str]:
        """Lets the jump tables among `statements` span the longer code of a traced copy."""
        return statements

    def encode_stub(self, index: int) -> bytes:
        """Returns code that stores the callee's `index` and jumps to its handler."""
        raise NotImplementedError

    def uses_got(self, relocation: int) -> bool:
        raise NotImplementedError

    def apply_relocation(self, image: bytearray, offset: int, relocation: int, value: int) -> None:
        """`value` is the address of the symbol or its GOT entry, plus the addend."""
        raise NotImplementedError
