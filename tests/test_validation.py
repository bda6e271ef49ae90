"""Translation validation of automatic clones by differential execution at compile time."""

import re

import pytest

from cloneprune.formats.check import AGREED, DIFFERS, UNCHECKED
from cloneprune.formats.report import list_report_paths, read_reports
from cloneprune.ir import snapshots
from cloneprune.reporting.check import format_checks
from cloneprune.validate.checker import check_snapshots
from harness import ALL_TOOLCHAINS, SAMPLE_TOOLCHAINS, parametrize_toolchains, run_command
from soak.loops.mutants import check_mutants
from soak.loops.results import check_loops
from soak.workspace import Workspace
from validation_results import compile_and_read_checks, get_check_states, link_and_run

V3, V4 = "x86-64-v3", "x86-64-v4"

SWAPPED_LOADS_SOURCE = """
    static int bend(int v) { return ((v * v + 2) * v + 9) * v / 5; }
    void f(int *restrict to, const int *restrict from, const int *restrict used, int n) {
        for (int i = 0; i < n; i++) {
            int left = used[2 * i] ? from[2 * i + 1] : 0, right = used[2 * i + 1] ? from[2 * i] : 0;
            to[2 * i] = bend(left + used[2 * i]);
            to[2 * i + 1] = bend(right + used[2 * i + 1]);
        }
        MORE
    }
"""
# Each value is (toolchain, target that it miscompiles, expected reason suffix, source).
MISCOMPILED = {
    "masked loads": (
        "x86-12",
        V3,
        "a stored value differs",
        SWAPPED_LOADS_SOURCE.replace("MORE", ""),
    ),
    "minus zero": (
        *("x86-12", V4, "result differs"),
        """double f(double t, const double *v, const double *w, int n) {
               for (int i = 0; i < n; i++) if (w[i] > 1) t += v[i];
               return t;
           }""",
    ),
    "minus zero behind an equality": (
        *("x86-12", V4, "result differs"),
        """double f(double t, const double *v, const double *w, int n) {
               for (int i = 0; i < n; i++) if (w[i] == v[i]) t += __builtin_fabs(v[i]);
               return t;
           }""",
    ),
    "guarded comparison": (
        *("x86-12", V3, "exception is new"),
        """void f(float *restrict o, const float *restrict a, int n) {
               for (int i = 0; i < n; i++) if (!__builtin_isnan(a[i]) && a[i] > 7) o[i] = 3;
           }""",
    ),
    "comparison behind another array": (
        *("x86-12", V3, "exception is new"),
        """void f(float *restrict o, const float *restrict a, const float *restrict b,
                  float *restrict copy, int n) {
               for (int i = 0; i < n; i++) {
                   float limit = b[i];
                   if (a[i] > 0) if (limit < 5) o[i] = 3;
                   copy[i] = limit;
               }
           }""",
    ),
    "root of lanes that were not loaded": (
        *("x86-12", V4, "exception is new"),
        """void f(double *restrict o, const double *a, const int *b, int n) {
               for (int i = 0; i < n; i++) if (b[i] > 1) o[i] = __builtin_sqrt(a[i]);
           }""",
    ),
    "root of lanes beyond the end": (
        *("a64-14", "sve2", "exception is new"),
        """void f(double *restrict o, const double *a, const double *b, int n, double *restrict s) {
               double k = *s;
               for (int i = 0; i < n; i++) o[i] = __builtin_sqrt((b[i] + k) / -a[i + 1]);
           }""",
    ),
    "narrowed shift": (
        *("x86-12", V4, "a stored value differs"),
        """void f(int *restrict o, const signed char *b, int n) {
               for (int i = 0; i < n; i++) o[i] += b[i] >> (b[i] & 31);
           }""",
    ),
    "recurrences": (
        *("x86-14", V3, "a stored value differs"),
        """void f(unsigned *restrict o, const unsigned *restrict v) {
               unsigned a = 1, b = 2, c = 3, d = 4;
               for (int i = 0; i < 32; i += 4) {
                   unsigned e = v[i] >> 3, f = v[i + 1] >> 3, g = v[i + 2] >> 3, h = v[i + 3] >> 3;
                   o[i] = e - a, o[i + 1] = f - b, o[i + 2] = g - c, o[i + 3] = h - d;
                   a = e, b = f, c = g, d = h;
               }
           }""",
    ),
    "widened products": (
        *("x86-16", V4, "result differs"),
        """unsigned long f(const unsigned long *v, int n) {
               unsigned long t = 0;
               for (int i = 0; i < n; i++) if (v[i] & 8) t += 2 * (unsigned long)i;
               return t;
           }""",
    ),
}


@pytest.mark.parametrize(
    "project, target, expected_reason, source",
    MISCOMPILED.values(),
    ids=MISCOMPILED,
    indirect=["project"],
)
def test_miscompiled_clone_is_rejected_even_with_keep_all(project, target, expected_reason, source):
    attempts, is_kept = compile_and_read_checks(
        project, source, target=target, flags=("-O3", "-fno-math-errno")
    )["f"]
    assert attempts[0].state == DIFFERS and attempts[0].reason.endswith(expected_reason)
    assert attempts[-1].has_passed or not is_kept


def test_only_the_miscompiled_loop_stays_scalar_and_is_reported(project):
    source = SWAPPED_LOADS_SOURCE.replace(
        "MORE", "for (int i = 0; i < 2 * n; i++) to[i] = to[i] * to[i] >> 2;"
    )
    main = """
        void f(int *, const int *, const int *, int);
        int main(void) {
            int to[80], from[80], used[80];
            for (int i = 0; i < 80; i++) from[i] = i % 7, used[i] = i % 3 > 0;
            f(to, from, used, 40);
            for (int i = 0; i < 80; i++) printf("%d ", to[i]);
        }
    """
    (first, second), is_kept = compile_and_read_checks(project, source)["f"]
    assert (first.state, second.state, is_kept) == (DIFFERS, AGREED, True)
    text = "\n".join(format_checks([first, second]))
    assert "the loop at kernel.c:4" in text and "i32 from memory of argument 3" in text
    rows = dict(first.counterexample)
    assert rows["original"] != rows["clone"] and rows["differs at"].startswith(
        "memory of argument 1"
    )
    project.run_compiler("-O0", "-c", "kernel.c", "-o", "right.o")
    assert link_and_run(project, main, "kernel.o") == link_and_run(project, main, "right.o")


def test_clone_with_uncovered_blocks_is_kept_only_with_keep_all(project):
    source = """
        void f(unsigned *restrict o, const unsigned *restrict a, int n) {
            for (int i = 0; i < n; i++)
                if ((a[i] * a[i] ^ a[i] >> 7) * 2654435761u == 0x12345678) o[i] = a[i] * 3;
        }
    """
    attempts, is_kept = compile_and_read_checks(project, source, keep_options=())["f"]
    assert attempts[0].state == UNCHECKED and "no input was found" in attempts[0].reason
    assert not is_kept
    attempts, is_kept = compile_and_read_checks(project, source)["f"]
    assert [check.state for check in attempts] == [UNCHECKED] and is_kept


def test_unknown_operation_leaves_the_clone_unchecked(project):
    source = "void f(int *restrict o, int *a, int n) { while (n--) *o++ = *a++ * 77777; }"
    assert get_check_states(compile_and_read_checks(project, source)) == {"f": [AGREED]}
    record = read_reports(list_report_paths(str(project.directory / "reports"))[0])[
        -1
    ].read_record()
    sections = [
        (heading, rows.replace("mult_expr", "novel_expr") if heading[1] == "after" else rows)
        for heading, rows in record.get_sections(snapshots.SECTION)
    ]
    check = check_snapshots(record, snapshots.find_snapshots(sections, "f.arch_x86_64_v3"), False)
    assert check.state == UNCHECKED and "does not know novel" in check.reason


@parametrize_toolchains(["a64-14", "a64-15"])
def test_complex_multiply_accumulate_is_correct(project):
    source = """
        void f(unsigned *restrict o, unsigned *restrict a, unsigned *restrict b, int n) {
            for (int i = 0; i < 2 * n; i += 2) {
                o[i] += a[i] * b[i] - a[i + 1] * b[i + 1];
                o[i + 1] += a[i] * b[i + 1] + a[i + 1] * b[i];
            }
        }"""
    compile_and_read_checks(project, source, keep_options=())
    main = """
        void f(unsigned *, unsigned *, unsigned *, int);
        unsigned o[] = {100, 200}, a[] = {2, 3}, b[] = {7, 1};
        int main(void) { f(o, a, b, 1); printf("%u %u", o[0], o[1]); }
    """
    assert link_and_run(project, main, "kernel.o") == "111 223"


def test_unused_lanes_absent_from_gimple_reject_the_clone(project):
    source = """
        void f(float *restrict t, const float *restrict a) {
            float x = t[0], y = t[1], z = t[2];
            for (int i = 0; i < 48; i += 3) x += a[i + 2] / a[i], y += a[i + 1] / a[i], z += a[i] / a[i];
            t[4] = x, t[5] = y, t[6] = z;
        }
    """
    attempts, _ = compile_and_read_checks(project, source, flags=("-O2",))["f"]
    assert attempts[0].state == DIFFERS and "unused lanes" in attempts[0].reason


@parametrize_toolchains(["x86-12", "x86-15"])
def test_shuffled_pair_in_an_epilogue_is_rejected_without_running_machine_code(project):
    """GCC 12 leaves a[1] and a[3] in the unused lanes, and multiplies them."""
    source = """
        void f(float *restrict o, const float *restrict a, const float *restrict b, int n) {
            float k = b[0];
            for (int i = 0; i < n; i++) o[2 * i] = k * a[2 * i] + 1, o[2 * i + 1] = b[2 * i + 1];
        }
    """
    flags = ("-O2", "-mtune=btver2")
    attempts, is_kept = compile_and_read_checks(project, source, flags=flags, target=V3)["f"]
    expected_states = [DIFFERS, AGREED] if project.toolchain.major < 14 else [AGREED]
    assert is_kept and [check.state for check in attempts] == expected_states
    main = """
        #include <fenv.h>
        void f(float *, const float *, const float *, int);
        float o[80], a[80], b[80] = {4};
        int main(void) {
            for (int i = 0; i < 80; i++) a[i] = i % 2 ? 3e38 : 1;
            for (int n = 0; n < 40; n++) f(o, a, b, n);
            printf("%g %d", o[0], fetestexcept(FE_OVERFLOW));
        }
    """
    assert link_and_run(project, main, "kernel.o") == "5 0"


def test_out_of_bounds_read_is_rejected(project):
    source = """
        int pairs[16][2];
        void f(short (*o)[16]) {
            for (int j = 0; j < 16; j++) for (int i = 0; i < 16; i++) o[j][i] = pairs[j][1];
        }
    """
    attempts, _ = compile_and_read_checks(project, source, flags=("-O3", "-fno-vect-cost-model"))[
        "f"
    ]
    assert attempts[0].state == DIFFERS and attempts[0].reason.endswith("could fault")


COMPLEX_LOOPS_SOURCE = """
    float table[100000], weights[100000];
    __attribute__((leaf)) void report(const short *), note(int);
    void long_loop(void) { for (int i = 0; i < 100000; i++) table[i] += weights[i] * i; }
    void deep(short *rows, int width, int height, long stride, int mode) {
        if (mode * mode != 1369 || width < 200) return;
        for (int y = 0; y < height; y++) {
            short *row = rows + y * stride;
            note(y);
            for (int x = 1; x < width; x++) row[x] = (row[x] + row[x + stride] + y) >> 1;
            report(row);
        }
    }
    void repeated(int extra) {
        for (int i = 0; i < 4096; i++) weights[i] = i;
        for (int round = 0; round < 1000; round++)
            for (int i = 0; i < 4095 + extra; i++) table[i] += weights[i] * extra;
    }
    void between(int *first, int *last, int by) { for (; first != last; first++) *first *= by; }
    void overlapping(char *to, const char *from, int channels, int pixels) {
        for (int i = channels; i < channels * pixels; i++) to[i] = from[i] - from[i - channels];
    }
    unsigned overflowing(const int *a, int n) {
        unsigned t = 0;
        for (int i = 0; i < n; i++) t ^= a[i] * 1103515245 * (i + 70000);
        return t;
    }
    struct pixel { unsigned char r, g, b; };
    void grey(unsigned char *restrict o, const struct pixel *p, unsigned long n) {
        for (; n--; p++) *o++ = (77 * p->r + 150 * p->g + 29 * p->b) >> 8;
    }
"""


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_correct_clones_are_covered_and_pass_validation(project):
    # After loop interchange, `repeated` has millions of iterations that cannot be skipped equally
    # in the original and the clone.
    results = compile_and_read_checks(
        project, COMPLEX_LOOPS_SOURCE, flags=("-O3", "-fno-loop-interchange", "-ffp-contract=off")
    )
    assert get_check_states(results) == {name: [AGREED] for name in results} and len(results) == 7


def test_valid_gcc_assumptions_cause_no_false_positive(project):
    versioned = "".join(
        f"if (mode == {n}) for (int i = 0, at = 0; i < n; i++, at += step) y[at] *= {n}.5f;"
        for n in range(7)
    )
    source = f"""
        void versioned(float *y, int n, int step, int mode) {{ {versioned} }}
        float *zeroed(int n) {{
            float *sums = __builtin_calloc(n * 4ul, 1);
            for (int i = 0; i < n; i++) sums[i] = 0;
            for (int i = 0; i < n; i++) sums[i] = 1 / (sums[i] + i);
            return sums;
        }}
        #define SPLIT(type) for (int i = 0; i < n; i++) \\
            for (int c = 0; c < ways; c++) to[c][i] = *(type *)at, at += sizeof(type)
        void advanced(float **to, char **from, int kind, int n, int ways) {{
            char *at = *from;
            switch (kind) {{
                case 0: SPLIT(int); break;
                case 1: SPLIT(short); break;
                case 2: SPLIT(double); break;
                case 3: SPLIT(signed char); break;
            }}
            *from = at;
        }}
        void reversed(char *to, float value) {{
            for (int i = 0; i < 4; i++) to[i] = ((char *)&value)[3 - i];
        }}
    """
    results = get_check_states(compile_and_read_checks(project, source))
    assert results == {name: [AGREED] for name in ("versioned", "zeroed", "advanced", "reversed")}


GUARDED_LOOPS_SOURCE = """
    void triangle(float *a, const float *x, int n, int step) {
        for (int i = 0, ix = 0; i < n; i++, ix += step)
            for (int j = 0, jx = 0; j <= i; j++, jx += step) a[i * (i + 1) / 2 + j] += x[ix] * x[jx];
    }
    __attribute__((leaf)) unsigned consume(float *, unsigned);
    void chunks(float *to, const float *from, unsigned left, unsigned most) {
        while (left) {
            unsigned count = left < most ? left : most;
            if (from) for (unsigned j = 0; j < count; j++) to[j] = from[j] * 2;
            else for (unsigned j = 0; j < count; j++) to[j] = (int)j;
            unsigned used = consume(to, count);
            left -= used;
            if (from) from += used;
        }
    }
    unsigned char clipped[766];
    void table(void) { for (int i = -255; i <= 510; i++) clipped[i + 255] = i < 0 ? 0 : i > 255 ? 255 : i; }
    void shout(char *restrict to, const char *from) {
        for (unsigned long i = 0, n = __builtin_strlen(from); i < n; i++) to[i] = from[i] & 95;
    }
    void rest(int *restrict sums, char *to, const char *at, const char *end, int n) {
        for (int i = 0; i < n; i++) sums[i] = sums[i] * 77777 + 1;
        __builtin_memcpy(to, at, end - at);
    }
    static const struct { const char *name; char sign; } known[] = {{"a", 3}, {"b", 9}, {"c", 20}};
    void marks(char *restrict flags, int *restrict counts, int n) {
        for (int i = 0; i < n; i++) counts[i] *= 77777;
        for (int i = 0; i < 3; i++) flags[(int)known[i].sign] = 1;
    }
"""


@pytest.mark.parametrize("level", ["-O2", "-O3"])
@pytest.mark.parametrize("target", [V3, V4])
def test_blocks_guarded_by_complex_conditions_are_covered(project, target, level):
    results = compile_and_read_checks(project, GUARDED_LOOPS_SOURCE, target=target, flags=(level,))
    assert get_check_states(results) == {name: [AGREED] for name in results} and len(results) == 6


@parametrize_toolchains(["x86-15", "x86-16"])
def test_aligned_speculative_load_before_an_early_exit_is_safe(project):
    source = """
        int f(const int *a, const int *b) {
            for (int i = 0; i < 32; i++) if (a[i] != b[i]) return i;
            return -1;
        }
    """
    assert get_check_states(
        compile_and_read_checks(project, source, flags=("-O2", "-fno-vect-cost-model"))
    ) == {"f": [AGREED]}


@parametrize_toolchains(["x86-15"])
def test_unreachable_iteration_causes_no_false_positive(project):
    source = """
        long rows(double *restrict o, const double *a, long count, long n) {
            long i = 0;
            for (; i < count - 7; i += 8) {
                double sums[8] = {0};
                for (long j = 0; j < n; j++) for (int k = 0; k < 8; k++) sums[k] += a[j * count + i + k];
                for (int k = 0; k < 8; k++) o[i + k] += sums[k];
            }
            for (; i < count; i++) o[i] = 0;
            return i;
        }
    """
    assert get_check_states(compile_and_read_checks(project, source, flags=("-O2",))) == {
        "rows": [AGREED]
    }


@parametrize_toolchains(["a64-14", "a64-15"])
def test_fma_contraction_matches_in_vector_and_scalar_loops(project):
    source = """
        float f(float *restrict o, const float *a, const float *b, int n) {
            float t = 0;
            for (int i = 0; i < n; i++) o[i] = a[i] * 3 + b[i];
            for (int i = 0; i < n; i++) o[i] = a[i] * .7f + o[i] * b[i];
            for (int i = 0; i < n; i++) o[i] = o[i] * a[i] - b[i];
            for (int i = 0; i < n; i++) o[i] -= a[i] * b[i];
            for (int i = 0; i < n; i++) t += o[i] * b[i];
            return t;
        }
    """
    main = """
        float f(float *, float *, float *, int), o[99], a[99], b[99];
        int main(void) {
            for (int i = 0; i < 99; i++) a[i] = 1.f / (i + 3), b[i] = 7.f / (i + 11);
            printf("%a", f(o, a, b, 99));
            for (int i = 0; i < 99; i++) printf(" %a", o[i]);
        }
    """
    attempts, is_kept = compile_and_read_checks(project, source, flags=("-O2",), keep_options=())[
        "f"
    ]
    assert [check.state for check in attempts] == [AGREED] and is_kept
    project.run_compiler("-O2", "-c", "kernel.c", "-o", "plain.o")
    assert link_and_run(project, main, "kernel.o") == link_and_run(project, main, "plain.o")


@parametrize_toolchains(["a64-14", "a64-15"])
def test_inactive_fma_lanes_raise_no_exception(project):
    source = """
        #define LOOP(name, body) void name(float *restrict o, const float *a, float by, int n) \\
            { for (int i = 0; i < n; i++) body; }
        LOOP(plain, o[i] += a[i] * by)
        LOOP(pairs, o[i] = a[2 * i] * by + a[2 * i + 1])
        LOOP(backwards, o[i] = a[n - i] * by + 1)
        LOOP(guarded, if (a[i] > a[i + 1]) o[i] = (a[i] - 1) * by + 1)
        LOOP(written, o[i] = __builtin_fmaf(a[i], by, 1))
    """
    main = """
        #include <fenv.h>
        typedef void Loop(float *, float *, float, int);
        Loop plain, pairs, backwards, guarded, written;
        Loop *loops[] = {plain, pairs, backwards, guarded, written};
        float o[3], a[] = {1, 1, 1, 1, 1, 1};
        int main(void) {
            for (int i = 0; i < 5; i++) loops[i](o, a, __builtin_inff(), 3);
            printf("%d", fetestexcept(FE_INVALID));
        }
    """
    results = get_check_states(compile_and_read_checks(project, source, flags=("-O2",)))
    assert results["plain"] == results["pairs"] == [AGREED]
    assert link_and_run(project, main, "kernel.o") == "0"


def test_unreachable_epilogue_does_not_disable_the_vector_loop(project):
    source = """
        void f(unsigned char *restrict o, const unsigned char *a, int is_long) {
            int n = is_long ? 1024 : 460;
            for (int i = 0; i < n; i++) o[i] = (a[i] * a[i] >> 4) + (a[i] > 9 ? a[i] : 9);
        }
    """
    attempts, is_kept = compile_and_read_checks(project, source, flags=("-O2",), keep_options=())[
        "f"
    ]
    assert [check.state for check in attempts] == [UNCHECKED, AGREED] and is_kept
    assert "%ymm" in run_command("objdump", "-d", project.directory / "kernel.o").stdout


def test_report_changes_no_clone(project):
    """With --report, unprofitable clones are validated too, but must not be retried."""
    source = "".join(
        SWAPPED_LOADS_SOURCE.replace("bend", f"bend{index}")
        .replace("void f", f"void f{index}")
        .replace("MORE", extra_loop)
        for index, extra_loop in enumerate(
            ["", "for (int i = 0; i < 2 * n; i++) to[i] = to[i] * to[i] >> 2;"]
        )
    )
    compile_and_read_checks(project, source, flags=("-O2",), keep_options=())
    project.run_compiler("-O2", *project.get_flags("--auto", V3), "-c", "kernel.c", "-o", "quiet.o")
    assert (project.directory / "quiet.o").read_bytes() == (
        project.directory / "kernel.o"
    ).read_bytes()


def test_checks_are_deterministic(project):
    first, second = (compile_and_read_checks(project, COMPLEX_LOOPS_SOURCE) for _ in range(2))
    assert [checks[0].reason for checks, _ in first.values()] == [
        checks[0].reason for checks, _ in second.values()
    ]


@pytest.mark.parametrize(
    "source, flags",
    [
        (
            """float f(const float *a, int n) {
                   float t = 0;
                   for (int i = 0; i < n; i++) t += a[i] / 3;
                   return t;
               }""",
            ["-O3", "-ffast-math"],
        ),
        (
            """__attribute__((simd("notinbranch"), const, leaf)) double wave(double);
               void f(double *restrict o, const double *a, int n) {
                   for (int i = 0; i < n; i++) o[i] = wave(a[i]) + 1;
               }""",
            ["-O3"],
        ),
    ],
    ids=["regrouped sum", "vector routine"],
)
def test_different_rounding_requires_relaxed_fp(project, source, flags):
    assert not any(
        is_kept
        for _, is_kept in compile_and_read_checks(
            project, source, flags=flags, keep_options=()
        ).values()
    )
    assert get_check_states(
        compile_and_read_checks(project, source, "--relaxed-fp", flags=flags)
    ) == {"f": [AGREED]}


def test_relaxed_fp_still_rejects_a_miscompiled_value(project):
    source = MISCOMPILED["masked loads"][-1].replace("int *restrict to", "float *restrict to")
    assert (
        get_check_states(compile_and_read_checks(project, source, "--relaxed-fp"))["f"][0]
        == DIFFERS
    )


@parametrize_toolchains(["x86-12", "x86-16"])
@pytest.mark.parametrize("target", ["x86-64-v2", V3])
def test_clones_need_no_alignment(project, target):
    source = """
        struct line { _Alignas(64) int cell[64]; };
        void scale(struct line *restrict a, const struct line *restrict b) {
            for (int i = 0; i < 64; i++) a->cell[i] = a->cell[i] * b->cell[i] + (b->cell[i] > 9);
        }
        void copy(struct line *a, const struct line *b) { *a = *b; }
    """
    main = """
        void scale(void *, void *), copy(void *, void *);
        _Alignas(64) int cells[300];
        int main(void) {
            for (int i = 0; i < 300; i++) cells[i] = i;
            scale(cells + 4, cells + 132);
            copy(cells + 196, cells + 4);
            printf("%d\\n", cells[200]);
        }
    """
    assert all(
        is_kept for _, is_kept in compile_and_read_checks(project, source, target=target).values()
    )
    assert link_and_run(project, main, "kernel.o") == "1089\n"
    assembly = project.run_compiler(
        "-O3", *project.get_flags("--auto", target, "--keep-all"), "-S", "-o-", "kernel.c"
    ).stdout
    clone = assembly.partition("\nscale.arch")[2].partition(".size")[0]
    assert (
        "pmulld" in clone
        and "movdqa\t(%r" not in clone
        and "pmulld\t(%r" not in clone.replace("vpmulld", "")
    )


BOUNDARY_LOOPS_SOURCE = """
    void gaps(short *restrict o, const short *restrict a, int n) {
        for (int i = 0; i < n; i++) o[i] = a[2 * i] * 3;
    }
    void seeded(long *restrict o, const long *restrict a, int n) {
        long x = 1234, y = 5678;
        for (int i = 0; i < n; i++) x += a[2 * i], y += a[2 * i + 1];
        o[0] = x, o[1] = y;
    }
    unsigned common(const unsigned *a, int n) {
        unsigned t = -1;
        for (int i = 0; i < n; i++) t &= a[i];
        return t;
    }
"""


@pytest.mark.parametrize(
    "name, pattern, replacement",
    [
        ("gaps", r"(plus_expr\t.*) 4294967295:u32", r"\1 0:u32"),
        ("seeded", r"(phi\t.*\{1234),5678\}", r"\1,5679}"),
        ("common", r"(plus_expr\t\w+\tu32\t.*) 1:u32", r"\1 2:u32"),
    ],
    ids=["whole vectors", "no iteration", "second iteration"],
)
def test_mutation_observable_at_few_trip_counts_is_detected(project, name, pattern, replacement):
    assert get_check_states(compile_and_read_checks(project, BOUNDARY_LOOPS_SOURCE))[name] == [
        AGREED
    ]
    record = read_reports(list_report_paths(str(project.directory / "reports"))[0])[
        -1
    ].read_record()
    sections = [
        (
            heading,
            re.sub(pattern, replacement, rows) if heading[1:] == ["after", "gimple"] else rows,
        )
        for heading, rows in record.get_sections(snapshots.SECTION)
    ]
    corrupted = snapshots.find_snapshots(sections, f"{name}.arch_x86_64_v3")
    assert check_snapshots(record, corrupted, False).state == DIFFERS


@parametrize_toolchains(ALL_TOOLCHAINS)
def test_generated_loops_execute_and_interpret_correctly(project):
    first_seed = 100 * ALL_TOOLCHAINS.index(project.toolchain.name)
    statistics = check_loops(
        range(first_seed, first_seed + 28), 0, Workspace(project.toolchain, project.directory)
    )
    assert statistics["clones agreed"] >= 8 and statistics["vector clones interpreted"] >= 8


@parametrize_toolchains(["x86-12", "a64-15"])
def test_mutated_clones_are_rejected(project):
    statistics = check_mutants(range(20), Workspace(project.toolchain, project.directory))
    assert (
        statistics["refused as differs"] >= 15
        and statistics["missed"] <= statistics["mutants"] / 10
    )
