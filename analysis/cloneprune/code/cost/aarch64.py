"""AArch64 instructions, with those of SVE, as operations of the model CPU."""

from cloneprune.code.cost import operations as cpu
from cloneprune.code.cost.operations import FLAGS, CostClass, MachineOp

_REGISTERS = {
    **{f"{size}{n}": f"x{n}" for n in range(31) for size in "xw"},
    **{f"{size}{n}": f"v{n}" for n in range(32) for size in "bhsdqvz"},
    **{f"p{n}": f"p{n}" for n in range(16)},
    "sp": "sp",
}
# The SVE vector length that `vector_loops` assumes.
_SVE_BYTES = 32
_LANE_BYTES = {"b": 1, "h": 2, "s": 4, "d": 8}

_SCALAR_COSTS = cpu.CostTable(
    cpu.SIMPLE,
    {
        cpu.FREE: "nop hint bti",
        cpu.MOVE: "mov ld st prfm",
        cpu.SIMPLE: "movk bic bf",
        cpu.MULTIPLY: "mul madd msub mneg smul umul smadd umadd smsub umsub crc32",
        cpu.DIVIDE: "sdiv udiv",
        cpu.BRANCH: "b cb tb ret",
        cpu.SERIAL: "ldadd ldclr ldset ldeor ldx ldax stx stlx cas swp dmb dsb isb",
    },
)
_VECTOR_COSTS = cpu.CostTable(
    CostClass(2, {cpu.VECTORS: 1}),
    {
        cpu.MOVE: "mov ld st",
        cpu.FREE: "movprfx",
        cpu.SIMPLE: "while ptrue pfalse ptest",
        cpu.VECTOR_SHIFT: "shl sshl ushl sshr ushr ssra usra lsl lsr asr shrn",
        cpu.VECTOR_MULTIPLY: "mul mla mls mad msb smul umul smla umla smls umls sqdmul sqrdmul "
        "sdot udot usdot pmul aes sha",
        cpu.FLOAT_ADD: "fadd fsub fabd frint",
        cpu.FLOAT_COMPARE: "fmin fmax fcm fcsel",
        cpu.FLOAT_MULTIPLY: "fmul fnmul frecp frsqrt",
        cpu.FUSED: "fmla fmls fmad fmsb fmsub fnm fcmla",
        cpu.FLOAT_DIVIDE: "fdiv",
        cpu.SQUARE_ROOT: "fsqrt",
        cpu.CONVERT: "fcvt scvtf ucvtf",
        cpu.SHUFFLE: "zip uzp trn ext rev dup ins tbl tbx xtn sxtl uxtl sunpk uunpk punpk",
        cpu.HORIZONTAL: "addv saddv uaddv saddlv uaddlv smaxv sminv umaxv uminv faddv fmaxv fminv "
        "fmaxnmv fminnmv andv orv eorv last clast compact",
    },
)

_CALLS = ("bl", "blr")
_COMPARISONS = ("cmp", "cmn", "tst", "ccm", "fcmp", "fccmp", "ptest")
_FLAG_SETTERS = ("adds", "subs", "ands", "bics", "negs", "adcs", "sbcs")
_FLAG_READERS = ("cs", "cinc", "cinv", "cneg", "ccm", "fccmp", "fcsel", "adc", "sbc")
# Mnemonic prefixes of instructions that also read their destination register.
_ACCUMULATORS = (
    *("mla", "mls", "fmla", "fmls", "fnml", "fcmla", "smla", "umla", "smls", "umls", "sdot"),
    *("udot", "usdot", "saba", "uaba", "sada", "uada", "ssra", "usra", "bsl", "bit", "bif", "ins"),
    *("movk", "bfi", "bfxil", "inc", "dec", "tbx", "xtn2"),
)


def _decode_instruction(instruction: str) -> MachineOp:
    name, operands = cpu.split_instruction(instruction)
    registers = [cpu.parse_registers(operand, _REGISTERS) for operand in operands]
    memory = next((i for i, operand in enumerate(operands) if operand.startswith("[")), None)
    is_vector = any(register[0] in "vp" for names in registers for register in names)
    if name in _CALLS:
        operation = MachineOp(cpu.classify_call("".join(operands)))
        operation.reads, operation.writes = ["x0", "x1", "v0", "v1"], ["x0", "v0"]
        return operation
    cost = _classify_vector(name, operands, registers, memory) if is_vector else _SCALAR_COSTS[name]
    is_scalable = any(operand.lstrip("{ ").startswith("z") for operand in operands)
    operation = MachineOp(cost, _SVE_BYTES * is_scalable)
    if memory is not None:
        size = _get_access_size(operands[0]) if is_vector else 0
        _add_memory_operand(operation, name, operands[memory], registers[: memory + 1], size)
        if operands[-1].endswith("]!") or memory < len(operands) - 1:
            step = operands[-1].removesuffix("]!").rpartition(",")[2].strip()
            operation.set_induction_step(registers[memory], cpu.parse_constant(step) or _SVE_BYTES)
    elif operands and cost is not cpu.BRANCH:
        # An SVE comparison writes a predicate.
        only_compares = name.startswith(_COMPARISONS) and "/z" not in instruction
        is_merging = name.startswith(_ACCUMULATORS) or "/m" in instruction or "[" in operands[0]
        sources = registers if only_compares or is_merging else registers[1:]
        operation.reads = [register for names in sources for register in names]
        operation.writes = [FLAGS] if only_compares else list(registers[0])
        operation.reads += [FLAGS] * name.startswith(_FLAG_READERS)
        operation.writes += [FLAGS] * (name in _FLAG_SETTERS)
        if name in ("add", "sub") and len(operands) == 3 and operands[0] == operands[1]:
            step_size = cpu.parse_constant(operands[2])
            operation.set_induction_step(registers[0], step_size if name == "add" else -step_size)
    return operation


def _add_memory_operand(
    operation: MachineOp, name: str, operand: str, registers: list[list[str]], width: int
) -> None:
    *values, operation.address = registers
    data = [register for names in values for register in names if register[0] != "p"]
    count = int(name[2]) if name[2:3].isdigit() else max(len(data) * bool(width), 1)
    for _ in range(count):
        (operation.add_load if name.startswith("ld") else operation.add_store)(operand, width)
    if name.startswith("ld"):
        operation.writes = data
    else:
        operation.reads = data


def _get_access_size(register: str) -> int:
    if register.endswith("]"):
        return 1
    letter = register.lstrip("{ ")[:1]
    return _SVE_BYTES if letter == "z" else _LANE_BYTES.get(letter, 16)


def _classify_vector(
    name: str, operands: list[str], registers: list[list[str]], memory: int | None
) -> CostClass:
    if memory is not None:
        if any(register[0] == "v" for register in registers[memory]):
            lanes = _count_lanes(operands[0])
            return cpu.make_gather(lanes) if name.startswith("ld") else cpu.make_scatter(lanes)
        if name[2:3] in ("2", "3", "4"):
            # ld2 to ld4 and st2 to st4 also interleave their vectors.
            count = int(name[2])
            return CostClass(3, {cpu.VECTORS: count, cpu.SHUFFLES: count}, issued=2 * count)
        return cpu.SHUFFLE if operands[0].endswith("]") else cpu.MOVE
    if name == "fadda":
        # fadda performs one sequential addition per lane.
        lanes = _count_lanes(operands[-1])
        return CostClass(cpu.FLOAT_ADD.latency * lanes, {cpu.VECTORS: lanes}, issued=lanes)
    if name.startswith(("sdiv", "udiv")):
        lanes = _count_lanes(operands[0])
        return CostClass(cpu.DIVIDE.latency + 3 * lanes, {cpu.DIVIDER: 4 * lanes})
    has_general_register = any(names and names[0][0] == "x" for names in registers)
    if name in ("fmov", "umov", "smov", "ins", "dup") and has_general_register:
        return cpu.TRANSFER
    return _VECTOR_COSTS[name]


def _count_lanes(operand: str) -> float:
    return _SVE_BYTES / _LANE_BYTES.get(operand.partition(".")[2][:1], 8)


OPERATIONS = cpu.DecodeCache(_decode_instruction)
