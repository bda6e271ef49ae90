"""Unit tests of the cost model, on hand-written instructions and loop facts."""

import math

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cloneprune.code.cost import aarch64, x86
from cloneprune.code.cost.block_runs import BlockProfile
from cloneprune.code.cost.cycles import estimate_cycles
from cloneprune.code.cost.trip_counts import LONG, SHORT, TripCountEstimator
from cloneprune.formats.machine import MachineCode

UNBOUNDED = 2**31
SYNTAXES = {"att": x86.ATT_OPERATIONS, "intel": x86.INTEL_OPERATIONS, "a64": aarch64.OPERATIONS}


def format_loop_row(
    loop_number,
    parent=0,
    origin=0,
    creating_pass="",
    exits=1,
    factors=(1, 1, 1),
    before="",
    after="",
):
    fields = ["loop", loop_number, parent, origin, creating_pass, exits, *factors, before, after]
    return "\t".join(map(str, fields))


def format_scalar_facts(bound=UNBOUNDED, known_count=0, parent=0, entries=1, estimated_count=9):
    return f"{parent} {entries} {estimated_count} {known_count} {bound} {bound}"


def compute_iterations(*rows, lengths=LONG):
    """Return each loop's iteration count per iteration of its parent loop."""
    loops = MachineCode("", "\n".join(rows)).get_loops()
    counts = TripCountEstimator(loops, lengths)
    return [trips.entries * trips.iterations for trips in map(counts.estimate_trip_count, loops)]


def create_vectorized_rows(factor, bound=UNBOUNDED, known_count=0):
    return [
        format_loop_row(
            1, before=format_scalar_facts(bound, known_count), after=f"{bound // factor} fixed"
        ),
        format_loop_row(2, origin=1, creating_pass="vect", after=f"{factor - 1} scalar"),
        format_loop_row(3, origin=1, creating_pass="vect", after=f"{bound} scalar"),
    ]


@pytest.mark.parametrize(("lengths", "length"), [(LONG, 256), (SHORT, 8)])
@pytest.mark.parametrize("factor", [2, 4, 8, 32, 64])
def test_vector_loop_and_epilogue_cover_the_scalar_iterations(factor, lengths, length):
    main, epilogue, fallback = compute_iterations(*create_vectorized_rows(factor), lengths=lengths)
    assert main * factor + epilogue == pytest.approx(length)
    assert epilogue < factor
    assert fallback == 0


def test_constant_count_is_divided_exactly():
    assert compute_iterations(*create_vectorized_rows(8, bound=100, known_count=100)) == [12, 4, 0]


def test_vector_epilogue_executes_part_of_the_remainder():
    vector_epilogue_row = format_loop_row(4, origin=1, creating_pass="vect", after="1 fixed")
    main, epilogue, _, vector_epilogue = compute_iterations(
        *create_vectorized_rows(32), vector_epilogue_row
    )
    assert (main * 32 + vector_epilogue * 16 + epilogue, vector_epilogue) == pytest.approx(
        (256, 0.5)
    )


def test_masked_scalable_loop_has_no_remainder():
    masked = format_loop_row(1, before=format_scalar_facts(100, 100), after="25 scalable")
    assert compute_iterations(masked) == [13]
    unrolled = format_loop_row(1, before=format_scalar_facts(), after=f"{UNBOUNDED // 16} scalable")
    main, remainder = compute_iterations(
        unrolled, format_loop_row(2, origin=1, creating_pass="vect", after="4 scalable")
    )
    assert main * 32 + remainder * 8 == pytest.approx(256, abs=1)


def test_unswitched_loops_divide_entries_and_split_loops_divide_iterations():
    expected = compute_iterations(format_loop_row(1, before=format_scalar_facts()))
    for creating_pass, second in [
        ("unswitch", format_scalar_facts(entries=0.5)),
        # The second loop of a split, as GCC 12 and GCC 15 respectively describe it.
        ("lsplit", format_scalar_facts(entries=0.5)),
        ("lsplit", format_scalar_facts(estimated_count=4.5)),
    ]:
        parts = [
            format_loop_row(1, before=format_scalar_facts(entries=0.5)),
            format_loop_row(2, 0, 1, creating_pass, before=second),
        ]
        assert [sum(compute_iterations(*parts))] == expected


def test_unrolled_loop_and_remainder_preserve_the_iteration_count():
    unrolled = format_loop_row(
        1, factors=(1, 4, 1), before=format_scalar_facts(), after=f"{UNBOUNDED} scalar"
    )
    main, remainder = compute_iterations(
        unrolled, format_loop_row(2, origin=1, creating_pass="pcom")
    )
    assert main * 4 + remainder == pytest.approx(256, rel=0.01)


def test_outer_trip_count_is_reduced_only_if_the_inner_one_is_unknown():
    outer = format_loop_row(1, before=format_scalar_facts())
    assert compute_iterations(
        outer, format_loop_row(2, 1, before=format_scalar_facts(parent=1))
    ) == [32, 256]
    assert compute_iterations(
        outer, format_loop_row(2, 1, before=format_scalar_facts(4, 4, parent=1))
    ) == [256, 4]


def test_loop_created_by_jump_threading_adds_no_nesting_level():
    rows = [
        format_loop_row(1, "", before=format_scalar_facts()),
        format_loop_row(2, 3, 1, "thread"),
        format_loop_row(3, creating_pass="threadfull"),
    ]
    loops = MachineCode("", "\n".join(rows)).get_loops()
    counts = TripCountEstimator(loops, LONG)
    assert counts.is_part_of_parent(2)
    assert counts.estimate_trip_count(3).iterations == 256


def estimate_iteration_cycles(syntax, body):
    instructions = [text.strip() for text in body.split(";")]
    layout = [
        format_loop_row(1, before=format_scalar_facts(1000, 1000)),
        "0\t1\t2:1 \t\t0",
        f"2\t9\t2:0.9 3:0.1 \t{'- ' * len(instructions)}\t1",
        "3\t1\t\t\t0",
    ]
    return (
        estimate_total_cycles(MachineCode("\n".join(instructions), "\n".join(layout)), syntax)
        / 1000
    )


def estimate_total_cycles(code, syntax, lengths=LONG):
    runs = BlockProfile(
        code.parse_blocks(), code.get_loops(), TripCountEstimator(code.get_loops(), lengths)
    )
    return estimate_cycles(runs, SYNTAXES[syntax])[runs.function]


@pytest.mark.parametrize(
    ("syntax", "chained", "independent"),
    [
        ("att", "addsd %xmm1, %xmm0", "vaddsd %xmm1, %xmm2, %xmm0"),
        ("att", "vfmadd231ps %ymm1, %ymm2, %ymm0", "vmulps %ymm1, %ymm2, %ymm0"),
        ("att", "imull %ecx, %eax", "imull $3, %ecx, %eax"),
        ("att", "movq (%rax), %rax", "movq (%rax), %rcx"),
        ("att", "addl %ecx, (%rdi)", "addl %ecx, (%rdi); addq $4, %rdi"),
        ("att", "mulss %xmm1, %xmm0", "pxor %xmm0, %xmm0; mulss %xmm1, %xmm0"),
        ("att", "vaddps %zmm1, %zmm2, %zmm0{%k1}", "vaddps %zmm1, %zmm2, %zmm0{%k1}{z}"),
        ("intel", "vaddsd xmm0, xmm0, xmm1", "vaddsd xmm0, xmm2, xmm1"),
        ("intel", "mov rax, QWORD PTR 8[rax]", "mov rcx, QWORD PTR 8[rax]"),
        ("a64", "ldr w1, [x0]; str w1, [x0]", "ldr w1, [x0]; str w1, [x0], 4"),
        ("a64", "fadd d0, d0, d1", "fadd d0, d2, d1"),
        ("a64", "fmla v0.4s, v1.4s, v2.4s", "fmul v0.4s, v1.4s, v2.4s"),
        ("a64", "ldr x0, [x0, 8]", "ldr x1, [x0, 8]"),
        ("a64", "fadda s0, p0, s0, z1.s", "fadd z0.s, p0/m, z0.s, z1.s"),
    ],
)
def test_loop_carried_dependence_bounds_the_iteration_latency(syntax, chained, independent):
    assert estimate_iteration_cycles(syntax, chained) > 2 * estimate_iteration_cycles(
        syntax, independent
    )


@pytest.mark.parametrize(
    ("syntax", "slow", "fast"),
    [
        ("att", "vgatherdps %ymm4, (%rsi,%ymm5,4), %ymm0", "vmovups (%rsi,%rax,4), %ymm0"),
        ("att", "vscatterdps %zmm0, (%rsi,%zmm5,4){%k1}", "vmovups %zmm0, (%rsi){%k1}"),
        ("att", "vmaskmovps %ymm0, %ymm1, (%rdi)", "vmaskmovps (%rdi), %ymm1, %ymm0"),
        ("att", "vdivps %ymm1, %ymm2, %ymm0", "vmulps %ymm1, %ymm2, %ymm0"),
        ("intel", "vmaskmovps YMMWORD PTR [rdi], ymm1, ymm0", "vmovups YMMWORD PTR [rdi], ymm0"),
        ("a64", "ld1w z0.s, p0/z, [x0, z1.s, sxtw 2]", "ld1w z0.s, p0/z, [x0, x1, lsl 2]"),
        ("a64", "sdiv w0, w1, w2", "mul w0, w1, w2"),
    ],
)
def test_slow_instructions_cost_more_cycles(syntax, slow, fast):
    assert estimate_iteration_cycles(syntax, slow) > 2.5 * estimate_iteration_cycles(syntax, fast)


@pytest.mark.parametrize(
    ("syntax", "body"),
    [
        ("att", "vmovups (%rdi,%rax,4), %xmm0; vmovups %xmm0, {}(%rdi,%rax,4); addq $4, %rax"),
        ("intel", "movups xmm0, XMMWORD PTR [rdi]; movups XMMWORD PTR [rdi+{}], xmm0; add rdi, 16"),
        ("a64", "ldr q0, [x0]; str q0, [x0, {}]; add x0, x0, 16"),
    ],
)
def test_store_forwarding_adds_latency_and_a_partial_overlap_adds_more(syntax, body):
    straddling, matching, distant = (
        estimate_iteration_cycles(syntax, body.format(offset)) for offset in (20, 16, 400)
    )
    assert straddling > 2 * matching > 4 * distant


def test_vector_built_on_the_stack_stalls():
    body = "movq %rax, -16(%rsp); movq %rcx, -8(%rsp); movdqa {}(%rsp), %xmm0"
    stalled, unrelated = (
        estimate_iteration_cycles("att", body.format(offset)) for offset in (-16, -32)
    )
    assert stalled > unrelated + 10


def test_widest_vectors_are_faster_but_not_twice_as_fast():
    body = "vmulps (%rsi), %{0}1, %{0}0; vdivps %{0}2, %{0}0, %{0}0; vmovups %{0}0, (%rdi)"
    narrow, wide = (estimate_iteration_cycles("att", body.format(name)) for name in ("ymm", "zmm"))
    assert 1.3 * narrow < wide < 1.8 * narrow


def test_very_deep_nest_has_a_finite_cost():
    depth = 1100
    rows = [
        format_loop_row(n, n - 1, before=format_scalar_facts(parent=n - 1)) for n in range(1, depth)
    ]
    rows += [f"{n}\t1\t{n + 1}:1 \t- \t{n}" for n in range(depth)]
    assert math.isfinite(
        estimate_total_cycles(MachineCode("\n".join(["ret"] * depth), "\n".join(rows)), "att")
    )


_OPERANDS = "%rax $4 (%rdi,%rax,4) %ymm1 x0 [x0] z0.s p0/m {v0.4s} [rax*] ( [ xmm0 -"
_MNEMONICS = "add mul div cmp mov ld1w st3 fadda sdiv vgatherdps call bl rep push ptest xor {vex}"
_INSTRUCTIONS = st.builds(
    lambda name, operands: f"{name} {', '.join(operands)}".strip(),
    st.sampled_from(_MNEMONICS.split()),
    st.lists(st.sampled_from(_OPERANDS.split()), max_size=3),
)


@st.composite
def generate_machine_code(draw):
    """Draw arbitrary instructions and loops, as inline assembly and GCC's passes can produce any."""
    numbers, bounds = st.integers(0, 4), st.sampled_from([0, 1, 3, 16, 100, UNBOUNDED])
    rows = [
        format_loop_row(
            loop_number,
            draw(numbers | st.just("")),
            draw(st.integers(0, loop_number - 1)),
            draw(st.sampled_from(["", "vect", "ifcvt", "lsplit", "pcom", "unrolljam", "thread"])),
            factors=draw(st.tuples(*[st.integers(1, 3)] * 3)),
            before=draw(
                st.just("")
                | st.builds(format_scalar_facts, bounds, bounds, numbers, numbers, numbers)
            ),
            after=draw(st.just("") | bounds.map("{} fixed".format)),
        )
        for loop_number in range(1, 5)
    ]
    instructions = []
    for block in range(5):
        block_instructions = draw(st.lists(_INSTRUCTIONS, max_size=4))
        edges = draw(st.dictionaries(st.integers(1, 4), st.sampled_from([-1, 0, 0.5]), max_size=2))
        successors = "".join(
            f"{successor}:{probability} " for successor, probability in edges.items()
        )
        rows.append(
            f"{block}\t1\t{successors}\t{'- ' * len(block_instructions)}\t{draw(numbers | st.just(''))}"
        )
        instructions += block_instructions
    return MachineCode("\n".join(instructions), "\n".join(rows))


@settings(max_examples=200, phases=[Phase.generate])
@given(generate_machine_code(), st.sampled_from([LONG, SHORT]))
def test_any_code_has_a_cost(code, lengths):
    for syntax in SYNTAXES:
        assert 0 < estimate_total_cycles(code, syntax, lengths) < math.inf


@pytest.mark.parametrize(
    "row",
    [
        format_loop_row(1, origin=2),
        format_loop_row(0),
        format_loop_row(1, factors=(0, 1, 1)),
        format_loop_row(1, after="nan fixed"),
    ],
)
def test_inconsistent_loop_facts_are_rejected(row):
    with pytest.raises(ValueError, match=r"inconsistent|nan"):
        MachineCode("", row).parse_blocks()
