"""Clones that --auto must not make as they could be slower, and ones that it must not lose."""

from harness import SAMPLE_TOOLCHAINS, X86_TOOLCHAINS, parametrize_toolchains

RARE_BRANCH = """
    for (int i = 0; i < count; i++) {
        unsigned seed = seeds[i];
        if (flags[i])
            for (int k = 0; k < 8; k++) seed = (seed ^ seed >> 15) * 0x2c1b3c6du % 1000003u + k;
        seeds[i] = seed;
    }
"""
BRANCHES = f"""
#define PARAMETERS unsigned *restrict seeds, int *restrict flags, int count
void reseed(PARAMETERS) {{ {RARE_BRANCH} }}
void scale_and_reseed(PARAMETERS) {{
    for (int row = 0; row < count; row++)
        for (int i = 0; i < count; i++) flags[i] = flags[i] * seeds[i] + row;
    {RARE_BRANCH}
}}
void select_cheap(PARAMETERS) {{
    for (int i = 0; i < count; i++) seeds[i] = flags[i] > 9 ? seeds[i] * 5 : seeds[i] >> 3;
}}
int sum_present(PARAMETERS) {{
    int total = 0;
    for (int i = 0; i < count; i++)
        if (flags[i]) total += seeds[i];
    return total;
}}
"""


def collect_verdicts(project, name, source, *options):
    project.write_file(name, source)
    verdicts = project.collect_verdicts(*options, "-c", name, flags=project.get_auto_flags())
    return {symbol.partition(".")[0]: verdict for symbol, verdict in verdicts.items()}


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_loop_that_is_slower_at_one_extreme_of_a_branch_stays_scalar(project):
    verdicts = collect_verdicts(project, "a.c", BRANCHES, "-O2")
    assert verdicts["reseed"][0] == "PRUNE"
    assert "slower if the branch at a.c:6 always goes one way" in verdicts["reseed"][1]
    assert verdicts["select_cheap"][0] == verdicts["scale_and_reseed"][0] == "NOPRUNE", verdicts
    plan_flags = project.get_auto_flags("--report", project.directory / "reports")
    project.run_compiler("-O2", "-c", "a.c", *plan_flags)
    (report,) = (project.directory / "reports").iterdir()
    entries = [line for line in report.read_text().splitlines() if line.startswith("clone scale_")]
    assert entries
    assert all(" scalar=" in entry for entry in entries)
    # Only x86-64 is slow on a masked load from a page that is not mapped.
    is_x86 = project.toolchain.arch == "x86-64"
    assert verdicts["sum_present"][0] == ("PRUNE" if is_x86 else "NOPRUNE"), verdicts


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_function_for_one_pixel_gets_no_clone(project):
    source = """
        #define INTERPOLATE (left * table[i] + right * table[i + step] + 0x8001) >> 16
        #define LOCATE(axis) { int position = input[axis] * grid->sizes[axis]; \
            table += (position >> 16) * grid->strides[axis]; \
            left += position & 0xffff, right ^= position, step += grid->strides[axis]; }
        struct grid { int sizes[4], strides[4], channel_count; };
        void blend_pixel(short *output, short *input, short *table, struct grid *grid) {
            int left = 0, right = 0, step = 0;
            LOCATE(0) LOCATE(1) LOCATE(2) LOCATE(3)
            for (int i = 0; i < grid->channel_count; i++) output[i] = INTERPOLATE;
        }
        void blend_row(short *output, short *table, int left, int right, int step, int count) {
            for (int i = 0; i < count; i++) output[i] = INTERPOLATE;
        }
    """
    verdicts = collect_verdicts(project, "a.c", source, "-O2")
    assert verdicts["blend_row"][0] == "NOPRUNE"
    assert "its loops are probably short" in verdicts["blend_pixel"][1]


def test_initializers_get_no_clone(project):
    loop = "{ for (int i = 0; i < count; i++) table[i] *= table[i]; }"
    source = f"""
        int table[999], count;
        void PyInit_example(void) {loop}
        __attribute__((constructor)) void fill_table(void) {loop.replace("*=", "*= 3 +")}
        void update_table(void) {loop.replace("*=", "*= 5 +")}
    """
    verdicts = collect_verdicts(project, "a.c", source, "-O2")
    assert verdicts["update_table"][0] == "NOPRUNE"
    assert "runs once" in verdicts["PyInit_example"][1]
    assert "runs once" in verdicts["fill_table"][1]


@parametrize_toolchains(SAMPLE_TOOLCHAINS)
def test_function_that_returns_a_vector_passes_validation(project):
    source = """
        #include <vector>
        std::vector<int> square(const std::vector<int> &input) {
            std::vector<int> output(input.size());
            for (std::size_t i = 0; i < input.size(); i++) output[i] = input[i] * input[i];
            return output;
        }
    """
    verdicts = collect_verdicts(project, "a.cpp", source, "-O3", "--param=vect-epilogues-nomask=1")
    ((_, reason),) = [verdict for symbol, verdict in verdicts.items() if "square" in symbol]
    assert "gain" in reason
    assert "changed" not in reason
    assert "cannot be checked" not in reason


@parametrize_toolchains(X86_TOOLCHAINS[:2])
def test_unreachable_code_in_an_epilogue_does_not_cost_the_clone(project):
    """GCC 12 also converts constructed pairs of floats here, which reads no unused lane."""
    source = """
        #define PARAMETERS float *restrict out, const float *in, int width, int rows, double a, double b
        void blur(PARAMETERS) {
            for (int row = 0; row < rows; row++)
                for (int i = row * width + 2; i < row * width + width; i++)
                    out[i] = a * in[i] + b * in[i - 1] + a * in[i - 2];
        }
        void smear(PARAMETERS, double c) {
            for (int row = 0; row < rows; row++)
                for (int column = 2; column < width; column++) {
                    int i = row * width + column;
                    out[i] = a * in[i] + b * in[i - 1] + c * in[i - 2];
                }
        }
    """
    verdicts = collect_verdicts(project, "a.c", source, "-O3")
    assert verdicts["blur"][0] == verdicts["smear"][0] == "NOPRUNE"


def test_higher_target_does_not_repeat_a_search_that_failed(project):
    loops = [
        f"for (int i = 0; i < (keys[{k}] * 2654435761u % 1000003u == 7 ? n : 1); i++) a[i] *= b[i];"
        for k in range(2)
    ]
    signature = "void update(unsigned *restrict a, unsigned *b, unsigned *keys, int n)"
    project.write_file("a.c", f"{signature} {{ {' '.join(loops)} }}")
    flags = project.get_flags(
        "--auto", "x86-64-v3,x86-64-v4", "--report", project.directory / "reports"
    )
    project.run_compiler("-O2", "-c", "a.c", *flags)
    (report,) = (project.directory / "reports").iterdir()
    checks = [line for line in report.read_text().splitlines() if "\tunchecked\t" in line]
    assert {line.partition("\t")[0] for line in checks} == {"update.arch_x86_64_v3"}


ACCUMULATORS = """
typedef unsigned long u64;
void mix(u64 *restrict state, const u64 *restrict input, const u64 *restrict keys, long count) {
    for (long block = 0; block < count; block++)
        for (int lane = 0; lane < 8; lane++) {
            u64 value = input[8 * block + lane], keyed = value ^ keys[block + lane];
            state[lane ^ 1] += value;
            state[lane] += (keyed & 0xffffffff) * (keyed >> 32);
        }
}
"""
ACCUMULATORS_MAIN = """
#include <stdio.h>
unsigned long state[8], input[800];
void mix(unsigned long *, const unsigned long *, const unsigned long *, long);
int main(void) {
    for (int i = 0; i < 800; i++) input[i] = i * 0x9e3779b97f4a7c15;
    mix(state, input, input + 5, 99);
    for (int i = 0; i < 8; i++) printf("%lx ", state[i]);
}
"""


@parametrize_toolchains(["x86-15"])
def test_unrolled_loop_stays_scalar_if_its_vector_form_mostly_shuffles(project):
    project.write_file("main.c", ACCUMULATORS_MAIN)
    verdict, reason = collect_verdicts(project, "a.c", ACCUMULATORS, "-O2")["mix"]
    assert verdict == "NOPRUNE" and "vectors in the loop" not in reason
    project.run_compiler("main.c", "a.o", "-o", "cloned")
    project.run_compiler("-O2", "main.c", "a.c", "-o", "plain")
    assert project.run_on_all_cpus("cloned") == project.run_program("plain").stdout


@parametrize_toolchains(["x86-12", "x86-15"])
def test_wider_target_is_skipped_if_little_of_the_time_is_in_vector_loops(project):
    source = """
        #define SCALE(x) ((x * 7 + 3) ^ (x >> 5) ^ (x * 11 >> 2))
        #define CHAIN state = (state * 5 + values[i]) ^ state >> 3;
        unsigned mixed(unsigned *restrict values, unsigned *restrict other, int count) {
            unsigned state = 1;
            for (int i = 0; i < count; i++) values[i] = SCALE(values[i]) + SCALE(other[i]);
            for (int i = 0; i < count; i++) { CHAIN CHAIN CHAIN CHAIN CHAIN CHAIN }
            return state;
        }
    """
    project.write_file("a.c", source)
    flags = project.get_flags("--auto", "x86-64-v3,x86-64-v4")
    verdicts = project.collect_verdicts("-O2", "-c", "a.c", flags=flags)
    assert verdicts["mixed.arch_x86_64_v3"][0] == "NOPRUNE"
    assert "wider vectors would gain only about" in verdicts["mixed.arch_x86_64_v4"][1]
