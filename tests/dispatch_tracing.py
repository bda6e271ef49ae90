"""Generates C programs that print which version of a function ran."""


def generate_traced_function(name):
    """Return C source for a function `name` that returns an address in its executing version."""
    return f"""
    __attribute__((noipa)) static char *{name}_caller(void) {{ return __builtin_return_address(0); }}
    __attribute__((noinline)) char *{name}(void) {{ char *volatile at = {name}_caller(); return at; }}
    """


def generate_tracing_main(*names):
    """Return a C `main` that calls each traced function in `names` and prints an address offset.

    The offset is relative to a call from .preinit_array, so it is 0 if the original ran.
    """
    return f"""
    #include <stdio.h>
    char {", ".join(f"*{name}(void), *{name}_early" for name in names)};
    static void before_constructors(void) {{ {" ".join(f"{n}_early = {n}();" for n in names)} }}
    __attribute__((used, section(".preinit_array"))) static void (*hook)(void) = before_constructors;
    int main(void) {{ {" ".join(f'printf("%ld ", (long)({n}() - {n}_early));' for n in names)} }}
    """


TRACING_PROGRAM = generate_traced_function("probe") + generate_tracing_main("probe")
KERNEL = "void add(int *restrict a, int *b, int n) { for (int i = 0; i < n; i++) a[i] *= b[i]; }\n"


def get_keep_all_flags(project, *options):
    return [*project.get_auto_flags("--keep-all", *options), "-fchecking"]


def detect_clone_execution(project, cpu, cpu_override="", program="program"):
    """Run `program` on `cpu`, and return for each traced function whether a clone of it ran."""
    process = project.run_program(program, cpu=cpu, env={"CLONEPRUNE_CPU": cpu_override})
    assert process.stderr == ""
    return [offset != "0" for offset in process.stdout.split()]


def assert_dispatches(project, count=1):
    assert detect_clone_execution(project, project.toolchain.new_cpu) == [True] * count
    assert detect_clone_execution(project, project.toolchain.old_cpu) == [False] * count


def get_binutils_command(project, name):
    """Return the command of the binutils program `name` for the project's architecture."""
    return project.toolchain.cc.rpartition("gcc")[0] + name


def parse_mnemonics(assembly, function):
    """Return the mnemonics of `function` in `assembly`, in order."""
    body = assembly.partition(f"\n{function}:")[2].partition(".size")[0]
    lines = [line.removeprefix("1:").replace("{disp32} ", "") for line in body.splitlines()]
    return [line.split()[0] for line in lines if line[:1] == "\t" and line[1:2].isalpha()]
