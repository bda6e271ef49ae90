"""The equivalence relation on versions. Explicit versions are pruned only if proved equivalent."""

import random

import pytest

from harness import parametrize_toolchains

PRELUDE = """
struct pair { int a, b; };
extern int left, right, table[99];
int get(int), put(int);
struct Oops {}; struct Other {};
"""
EQUIVALENT_PAIRS = {
    "operands": ("return x * y + (x ^ 3);", "return (3 ^ x) + y * x;"),
    "mirrored": (
        "if (x < y) return get(1); return put(2);",
        "if (y <= x) return put(2); return get(1);",
    ),
    "fields": ("p->a = x; p->b = y + 1; return 0;", "p->b = 1 + y; p->a = x; return 0;"),
    "loads": (
        "int a = left, b = *q; return get(a - b);",
        "int b = *q, a = left; return get(a - b);",
    ),
    "loop": (
        "int s = 0, t = 1; while (x--) { s += *q++; t *= s; } return s - t;",
        "int t = 1, s = 0; while (x--) { s = *q++ + s; t = s * t; } return s - t;",
    ),
    "tables": 2
    * (
        "switch (x) { case 0: return 5; case 1: return 9; case 2: return 2; case 3: return 77; } return 0;",
    ),
    "handlers": 2 * ("try { return get(x); } catch (Oops) { return -1; }",),
}
DIFFERENT_PAIRS = {
    "aliased_stores": ("p->a = x; *q = y; return 0;", "*q = y; p->a = x; return 0;"),
    "load_and_store": ("int a = *q; p->a = x; return a;", "p->a = x; return *q;"),
    "load_and_call": ("int a = left; get(x); return a;", "get(x); return left;"),
    "load_and_branch": ("int a = *q; if (x) p->a = 1; return a;", "if (x) p->a = 1; return *q;"),
    "calls": ("get(x); put(x); return 0;", "put(x); get(x); return 0;"),
    "repeated_call": ("get(x); return 0;", "get(x); get(x); return 0;"),
    "arms": ("return x < y ? get(1) : put(2);", "return x < y ? put(2) : get(1);"),
    "nan": (
        "if (f < 1) return get(1); return put(2);",
        "if (f >= 1) return put(2); return get(1);",
    ),
    "signedness": ("return x >> y;", "return (unsigned)x >> y;"),
    "field": ("return p->a;", "return p->b;"),
    "global": ("return left;", "return right;"),
    "table_entry": tuple(
        f"switch (x) {{ case 0: return 5; case 1: return 9; case 2: return {n}; case 3: return 77; }} return 0;"
        for n in (2, 3)
    ),
    "swapped_phis": tuple(
        f"int a = 0, b = 0; while (x--) {{ a += get(b); b ^= put(a); }} return {result};"
        for result in "ab"
    ),
    "phi_address": tuple(
        f"int v[4] = {{}}; return put((long)(get(x) ? &v[1] : &v[{n}]) + get(y));" for n in (2, 3)
    ),
    "memory_order": tuple(
        f"__atomic_store_n(q, x, __ATOMIC_{o}); return 0;" for o in ("RELEASE", "SEQ_CST")
    ),
    "qualifier": ("return *q;", "return *(volatile int *)q;"),
    "caught_type": tuple(
        f"try {{ return get(x); }} catch ({t}) {{ return -1; }}" for t in ("Oops", "Other")
    ),
    "asm_text": tuple(f'asm volatile("{text}"); return 0;' for text in ("nop", "nop; nop")),
}


def collect_pair_verdicts(project, pairs):
    is_x86 = project.toolchain.arch == "x86-64"
    attribute, target, suffix = (
        ("target", "popcnt", ".popcnt") if is_x86 else ("target_version", "rng", "._Mrng")
    )
    source = PRELUDE + "".join(
        f'__attribute__(({attribute}("{version}"))) int {name}(int x, int y, pair *p, int *q, float f) {{ {body} }}\n'
        for name, bodies in pairs.items()
        for version, body in zip(("default", target), bodies, strict=True)
    )
    project.write_file("a.cpp", source)
    verdicts = project.collect_verdicts("-O2", "-fno-ipa-icf", "-fno-tree-vectorize", "-c", "a.cpp")
    return {name: verdicts[f"_Z{len(name)}{name}iiP4pairPif{suffix}"] for name in pairs}


@parametrize_toolchains(["x86-12", "x86-16", "a64-14"])
@pytest.mark.parametrize(
    ("pairs", "expected_verdict"),
    [(EQUIVALENT_PAIRS, "PRUNE"), (DIFFERENT_PAIRS, "NOPRUNE")],
    ids=["same", "different"],
)
def test_hand_written_pairs(project, pairs, expected_verdict):
    assert {
        name: result
        for name, result in collect_pair_verdicts(project, pairs).items()
        if result[0] != expected_verdict
    } == {}


def test_reordering_independent_statements_preserves_equivalence(project):
    rng = random.Random(2)
    pairs = {}
    for index in range(60):
        terms = [
            (element, rng.choice("*&|^"), rng.choice("xy"), rng.randint(3, 99))
            for element in range(6)
        ]
        first = [
            f"q[{element}] = {name} {operator} {value};" for element, operator, name, value in terms
        ]
        second = [
            f"q[{element}] = {value} {operator} {name};" for element, operator, name, value in terms
        ]
        rng.shuffle(second)
        pairs[f"shuffled{index}"] = tuple(
            " ".join(statements) + " return get(x);" for statements in (first, second)
        )
    assert {verdict for verdict, _ in collect_pair_verdicts(project, pairs).values()} == {"PRUNE"}


def test_variant_must_be_covered_on_every_cpu_that_selects_it(project):
    """avx2 ranks above bmi2 but does not imply it, so its fallback is either bmi2 or default."""
    project.write_file(
        "a.cpp",
        "".join(
            f'__attribute__((target("{target}"))) int {name}(int x) {{ return x + {value}; }}\n'
            for name, values in {"f": (1, 2, 2), "g": (1, 2, 1), "h": (1, 1, 1)}.items()
            for target, value in zip(("default", "bmi2", "avx2"), values, strict=True)
        ),
    )
    verdicts = project.collect_verdicts("-O2", "-c", "a.cpp")
    assert [verdicts[f"_Z1{name}i.avx2"][0] for name in "fgh"] == ["NOPRUNE", "NOPRUNE", "PRUNE"]


def test_hand_written_callers_of_different_cloned_functions_differ(project):
    project.write_file(
        "a.cpp",
        """
        IDLE int up(int x) { return x + 1; }
        IDLE int down(int x) { return x - 1; }
        __attribute__((target("default"))) int step(int x) { return up(x); }
        __attribute__((target("sse4.2"))) int step(int x) { return down(x); }
        """,
    )
    assert project.collect_verdicts("-O2", "-c", "a.cpp")["_Z4stepi.sse4_2"][0] == "NOPRUNE"


def test_version_whose_fallback_is_in_another_unit_is_kept(project):
    project.write_file(
        "a.cpp",
        '__attribute__((target("default"))) int f();\n__attribute__((target("avx2"))) int f() { return 1; }',
    )
    verdict, reason = project.collect_verdicts("-O2", "-c", "a.cpp")["_Z1fv.avx2"]
    assert (verdict, reason) == ("NOPRUNE", "its default version is not compiled in this file")
