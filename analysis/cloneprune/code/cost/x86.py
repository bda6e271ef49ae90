"""x86-64 instructions, in AT&T or Intel syntax, as operations of the model CPU."""

from cloneprune.code.cost import operations as cpu
from cloneprune.code.cost.operations import FLAGS, CostClass, MachineOp, parse_registers

_REGISTERS = {
    **{name: x for x in "abcd" for name in (f"r{x}x", f"e{x}x", f"{x}x", f"{x}l", f"{x}h")},
    **{name: x for x in ("si", "di", "bp", "sp") for name in (f"r{x}", f"e{x}", x, f"{x}l")},
    **{f"r{n}{size}": f"r{n}" for n in range(8, 32) for size in ("", "d", "w", "b")},
    **{f"{size}mm{n}": f"v{n}" for n in range(32) for size in "xyz"},
    **{f"k{n}": f"k{n}" for n in range(8)},
}

_SCALAR_COSTS = cpu.CostTable(
    cpu.SIMPLE,
    {
        cpu.FREE: "nop endbr",
        cpu.MOVE: "mov push pop vzero prefetch",
        cpu.SIMPLE: "movs movz popcnt",
        cpu.SLOW_SIMPLE: "shld shrd xchg bsf tzcnt",
        cpu.MULTIPLY: "imul mul crc32 pdep pext",
        cpu.BIT_SCAN: "bsr",
        cpu.DIVIDE: "div idiv",
        cpu.BRANCH: "j ret",
        cpu.CALL: "call",
        cpu.SERIAL: "rep lock mfence pause cpuid",
        cpu.FLOAT_ADD: "fadd fsub fmul",
        cpu.FLOAT_DIVIDE: "fdiv fsqrt",
    },
)
# Mnemonic prefixes are listed without the "v" of the VEX encoding.
_VECTOR_COSTS = cpu.CostTable(
    cpu.VECTOR,
    {
        cpu.MOVE: "mov lddqu",
        cpu.VECTOR_SHIFT: "psll psrl psra prol pror pblendv blendv",
        cpu.VECTOR_MULTIPLY: "pmul pmadd psad pdp pclmul aes sha gf2",
        cpu.SLOW_VECTOR_MULTIPLY: "pmullq",
        cpu.FLOAT_ADD: "add sub round rndscale",
        cpu.FLOAT_COMPARE: "min max cmp",
        cpu.FLOAT_MULTIPLY: "mul rcp rsqrt",
        cpu.FUSED: "fm fnm",
        cpu.FLOAT_DIVIDE: "div",
        cpu.SQUARE_ROOT: "sqrt",
        cpu.CONVERT: "cvt",
        cpu.SHUFFLE: "shuf pshuf unpck punpck pack palignr permil pslldq psrldq insertps "
        "movhl movlh movhp movlp movsh movsl movddup pmovzx pmovsx broadcast pbroadcast inserti "
        "insertf",
        cpu.CROSSING: "perm extractf extracti align pmov pcompress compress pexpand expand",
        cpu.TRANSFER: "pmovmsk movmsk comis ucomis ptest test kmov kortest",
        cpu.LANE_TRANSFER: "pinsr pextr extractps cvtsi cvtusi cvttss cvttsd cvtss2si cvtsd2si",
        cpu.HORIZONTAL: "hadd hsub phadd phsub dpp",
        cpu.MASKED_LOAD: "maskmov pmaskmov",
    },
)

_COMPARISONS = ("cmp", "test", "bt")
_VECTOR_COMPARISONS = ("comis", "ucomis", "ptest", "test", "kortest", "ktest")
_FLAG_READERS = ("cmov", "set", "adc", "sbb")
_SETS_NO_FLAGS = ("mov", "lea", "cmov", "set", "not", "push", "pop", "shlx", "shrx", "sarx", "rorx")
# Two-operand instructions that do not read their destination.
_WRITE_ONLY = (
    *("mov", "lea", "set", "pop", "lzcnt", "tzcnt", "bls", "cvt", "pmov", "pabs", "sqrtp", "rcpp"),
    *("pshufd", "pshufl", "pshufh", "pextr", "round"),
)
_PARTIAL_WRITES = ("movhp", "movlp", "movhl", "movlh")
# Three-operand instructions that read their destination.
_ACCUMULATORS = ("fm", "fnm", "pdp", "pternlog", "permt2", "permi2")
# Instructions whose result is a constant if both source operands are equal.
_CONSTANT_IDIOMS = ("xor", "pxor", "sub", "psub", "pcmpeq")
_DIVIDEND = ("a", "d")


def _decode_instruction(instruction: str, is_intel: bool) -> MachineOp:
    for prefix in ("{vex} ", "{evex} ", "notrack "):
        instruction = instruction.removeprefix(prefix)
    # "rep bsf" executes as tzcnt on CPUs that have tzcnt.
    instruction = instruction.replace("rep bsf", "bsf").replace("rep ret", "ret")
    name, operands = cpu.split_instruction(instruction)
    # Normalize to AT&T operand order, with the destination last.
    operands = operands[::-1] if is_intel else operands
    registers = [parse_registers(operand, _REGISTERS) for operand in operands]
    text = " ".join(operands)
    width = 64 if "zmm" in text else 32 if "ymm" in text else 16 if "xmm" in text else 0
    memory = next((i for i, operand in enumerate(operands) if _is_memory(operand)), None)
    is_vex = name[0] in "vk"
    if width or name[0] == "k":
        name = name.removeprefix("v")
        cost = _classify_vector(name, width, operands, registers, memory)
        only_compares = name.startswith(_VECTOR_COMPARISONS)
    else:
        cost = _SCALAR_COSTS[name]
        only_compares = name.startswith(_COMPARISONS)
    operation = MachineOp(cpu.classify_call(text) if cost is cpu.CALL else cost, width)
    if name.startswith(("lea", "nop")):
        memory = None
    if cost is cpu.CALL:
        operation.reads, operation.writes = ["di", "si", "v0", "v1"], ["a", "v0"]
    elif cost is cpu.DIVIDE or (cost is cpu.MULTIPLY and len(operands) == 1):
        dividend = _DIVIDEND[: 1 + (cost is cpu.DIVIDE)]
        operation.reads = [*parse_registers(text, _REGISTERS), *dividend]
        operation.writes = list(_DIVIDEND)
    elif name in ("cltd", "cqto", "cdq", "cqo"):
        operation.reads, operation.writes = ["a"], ["d"]
    elif name.startswith("push"):
        operation.add_store(text, 0)
    elif operands and cost is not cpu.BRANCH:
        reads_destination = only_compares or _reads_destination(name, is_vex, width, operands)
        size = width and _get_access_size(name, width)
        for index, operand in enumerate(operands):
            is_read = index < len(operands) - 1 or reads_destination
            is_written = index == len(operands) - 1 and not only_compares
            if index == memory:
                operation.address = registers[index]
                if is_read:
                    operation.add_load(operand, size)
                if is_written:
                    operation.add_store(operand, size)
            else:
                # A mask register may follow the destination register, and is always read.
                operation.reads += registers[index][0 if is_read else 1 :]
                operation.writes += registers[index][:is_written]
        if name.startswith(("add", "sub")) and not width and memory is None:
            step = cpu.parse_constant(operands[0])
            operation.set_induction_step(registers[-1], step if name[0] == "a" else -step)
        if name.startswith(_CONSTANT_IDIOMS) and len(operands) > 1 and operands[0] == operands[1]:
            operation.reads, operation.latency = [], 0
        if not width and name.startswith(_FLAG_READERS):
            operation.reads.append(FLAGS)
        if only_compares or not (width or name.startswith(_SETS_NO_FLAGS)):
            operation.writes.append(FLAGS)
    return operation


def _get_access_size(name: str, width: int) -> int:
    """Return the bytes of memory that the vector instruction `name` accesses."""
    if name.startswith(("extractf", "extracti", "insertf", "inserti", "pmov", "cvt")):
        return width // 2
    if name.startswith(("pinsr", "pextr", "insertps", "extractps", "broadcast", "pbroadcast")):
        return 1
    if name == "movd" or name.endswith("ss"):
        return 4
    is_double = name.endswith("sd") and name[0] != "p"
    return 8 if is_double or name.startswith(("movq", "movlp", "movhp", "movddup")) else width


def _is_memory(operand: str) -> bool:
    return "[" in operand or "PTR" in operand or ("(" in operand and "st(" not in operand)


def _reads_destination(name: str, is_vex: bool, width: int, operands: list[str]) -> bool:
    destination = operands[-1]
    if width and _is_memory(destination):
        return False
    if is_vex:
        return name.startswith(_ACCUMULATORS) or ("{" in destination and "{z}" not in destination)
    if name.startswith(_WRITE_ONLY):
        return name.startswith(_PARTIAL_WRITES)
    return bool(width) or len(operands) < 3


def _classify_vector(
    name: str, width: int, operands: list[str], registers: list[list[str]], memory: int | None
) -> CostClass:
    if "gather" in name or "scatter" in name:
        lanes = width / (4 if name.endswith(("dd", "dps")) else 8)
        return cpu.make_gather(lanes) if "gather" in name else cpu.make_scatter(lanes)
    cost = _VECTOR_COSTS[name]
    if memory is None:
        if cost is cpu.MOVE and any(names and names[0][0] != "v" for names in registers):
            return cpu.TRANSFER
        if cost is cpu.SHUFFLE and width > 16 and name.startswith(("pmov", "broad", "pbroad")):
            return cpu.CROSSING
    elif cost is cpu.MASKED_LOAD and memory == len(operands) - 1:
        return cpu.make_masked_store(width / (4 if name.endswith(("ps", "vd")) else 8))
    elif name.startswith(("broadcast", "pbroadcast", "movddup", "extractf", "extracti")):
        # With a memory operand, these instructions use only the load and store units.
        return cpu.MOVE
    elif name.startswith(("pinsr", "pextr")):
        return cpu.SHUFFLE
    return cost


ATT_OPERATIONS = cpu.DecodeCache(lambda text: _decode_instruction(text, is_intel=False))
INTEL_OPERATIONS = cpu.DecodeCache(lambda text: _decode_instruction(text, is_intel=True))
