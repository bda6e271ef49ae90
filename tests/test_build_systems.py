"""Runs the recipes in docs/build-systems.md verbatim on a minimal project."""

import re

import pytest

from ci.toolchains import TOOLCHAINS
from harness import parametrize_toolchains
from recipes import (
    C_MAKEFILE,
    C_PROJECT,
    MIXED_SOURCES,
    OUTPUT,
    list_clone_symbols,
    read_recipes,
    run_script,
    run_shell,
    write_files,
)

RECIPES = read_recipes("build-systems.md")
KERNELS = "kernel.c kernel_cxx.cpp kernel_fortran.f90"
OBJECTS = "main.o kernel.o kernel_cxx.o kernel_fortran.o"
PROGRAMS = ("demo", "demo_lto")
COMPILERS = {"c": "gcc", "cpp": "g++", "f90": "gfortran"}

# Each project builds `demo`, and `demo_lto` with LTO, from `MIXED_SOURCES`.
BUILD_FILES = {
    "Make": {
        "Makefile": f"objects = {OBJECTS}\nall: demo demo_lto\n"
        "demo: $(objects)\n\tgcc $^ -o $@\n"
        "demo_lto: $(objects:.o=.lto)\n\tgcc -flto=auto $^ -o $@\n"
        + "".join(
            f"%.o: %.{extension}\n\t{compiler} -O2 -g -c $<\n"
            f"%.lto: %.{extension}\n\t{compiler} -O2 -g -flto -c $< -o $@\n"
            for extension, compiler in COMPILERS.items()
        )
    },
    "Autotools": {
        "configure.ac": "AC_INIT([demo], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\n"
        "AC_PROG_CC\nAC_PROG_CXX\nAC_PROG_FC\nLT_INIT([disable-static])\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "bin_PROGRAMS = demo demo_lto\nAM_LDFLAGS = -no-install\n"
        "lib_LTLIBRARIES = libdemo.la libdemo_lto.la\n"
        + "".join(
            f"{name}_SOURCES = main.c\n{name}_LDADD = lib{name}.la\nlib{name}_la_SOURCES = {KERNELS}\n"
            for name in PROGRAMS
        )
        + "".join(f"libdemo_lto_la_{name}FLAGS = -flto\n" for name in ("C", "CXX", "FC")),
    },
    "CMake": {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.13)\nproject(demo C CXX Fortran)\n"
        f"add_executable(demo main.c {KERNELS})\nadd_executable(demo_lto main.c {KERNELS})\n"
        "set_target_properties(demo_lto PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)\n"
    },
    "Meson": {
        "meson.build": "project('demo', 'c', 'cpp', 'fortran')\n"
        f"sources = 'main.c {KERNELS}'.split()\nexecutable('demo', sources)\n"
        "executable('demo_lto', sources, override_options: ['b_lto=true'])\n"
    },
    "Ninja": {
        "build.ninja": "rule compile\n  command = $compiler -O2 $flags -c $in -o $out\n"
        "rule link\n  command = gcc @$out.rsp\n  rspfile = $out.rsp\n  rspfile_content = $in -o $out\n"
        f"build demo: link {OBJECTS}\nbuild demo_lto: link {OBJECTS.replace('.o', '.lto')}\n"
        + "".join(
            f"build {stem}.{suffix}: compile {stem}.{extension}\n"
            f"  compiler = {COMPILERS[extension]}\n  flags = {flags}\n"
            for stem, extension in (name.split(".") for name in MIXED_SOURCES)
            for suffix, flags in (("o", ""), ("lto", "-flto"))
        )
    },
}


@pytest.fixture
def c_project(project):
    write_files(project, C_PROJECT)
    return project


def list_files_that_name_the_plugin(project):
    paths = (path for path in project.directory.rglob("*") if path.is_file())
    pattern = re.compile(rb"-fplugin|cloneprune(\.so|-run)")
    return [path for path in paths if pattern.search(path.read_bytes())]


def test_every_documented_recipe_is_tested():
    # test_install.py runs "Build farms", which builds a plugin.
    others = {"Cross-compiling", "Compiler caches", "Passing the flags yourself", "Build farms"}
    assert set(RECIPES) == {*BUILD_FILES, *others}


def verify_recipe(project, system, program_pattern="{}", binary_pattern=None):
    """Run the recipe of `system`, then its build command alone if it has a configure step.

    The patterns locate each program, and the binary with its kernels if that is a library.
    """
    recipe = RECIPES[system][0]
    summary = run_script(project, recipe).stderr.splitlines()[-1]
    assert re.fullmatch(
        r"cloneprune: [78] files compiled, \d+ clones kept, about .* added", summary
    )
    binaries = [(binary_pattern or program_pattern).format(name) for name in PROGRAMS]
    expected = {f"scale{name}{project.wide_suffix}" for name in ("", "_cxx", "_fortran")}
    for name, binary in zip(PROGRAMS, binaries, strict=True):
        assert list_clone_symbols(project, binary) == expected
        assert project.run_on_all_cpus(program_pattern.format(name)) == OUTPUT
    assert list_files_that_name_the_plugin(project) == []

    if system not in ("Make", "Ninja"):
        plain_build = recipe.rpartition(" -- ")[2]
        run_shell(project, f"touch {KERNELS} main.c\n{plain_build}")
        assert not any(list_clone_symbols(project, binary) for binary in binaries)


@pytest.mark.parametrize(
    ("system", "program_pattern"),
    [("Make", "{}"), ("Ninja", "{}"), ("CMake", "build/{}"), ("Meson", "build/{}")],
    ids=["Make", "Ninja", "CMake", "Meson"],
)
def test_recipe_clones_each_language_with_and_without_lto(project, system, program_pattern):
    write_files(project, MIXED_SOURCES | BUILD_FILES[system])
    verify_recipe(project, system, program_pattern)


def test_libtool_libraries_get_clones_from_run_and_from_flags(project):
    # One test covers both methods, because configuring is most of its cost.
    write_files(project, MIXED_SOURCES | BUILD_FILES["Autotools"])
    run_shell(project, "autoreconf --install")
    verify_recipe(project, "Autotools", binary_pattern=".libs/lib{}.so")

    # libtool drops -fplugin from a link, so only the specs file gets the plugin to LTO.
    script = 'flags="-O2 -flto $(cloneprune flags --auto x86-64-v3)"\ntouch kernel.c\n'
    run_shell(project, script + 'make libdemo.la CFLAGS="$flags" LDFLAGS="$flags"')
    assert list_clone_symbols(project, ".libs/libdemo.so") == {"scale.arch_x86_64_v3"}


def test_configuring_under_run_stores_no_flags_and_skips_configure_tests(c_project):
    # The meson-python wheel of test_packaging.py configures Meson under run.
    c_project.write_file(
        "CMakeLists.txt", "project(demo C)\nadd_executable(demo main.c kernel.c)\n"
    )
    configure, run_build = RECIPES["CMake"][0].splitlines()
    run, _, build = run_build.partition(" -- ")
    assert "only configure tests" in run_script(c_project, f"{run} -- {configure}").stderr
    assert list_files_that_name_the_plugin(c_project) == []
    run_shell(c_project, build)
    assert not list_clone_symbols(c_project, "build/demo")


@parametrize_toolchains(["a64-15"])
def test_cross_recipe_skips_the_compiler_for_the_build_machine(c_project):
    c_project.write_file(
        "bin/aarch64-linux-gnu-gcc", f'#!/bin/sh\nexec {c_project.toolchain.cc} "$@"\n'
    ).chmod(0o755)
    tool_rule = f"demo: | tool\ntool:\n\t{TOOLCHAINS['x86-12'].cc} -O2 main.c kernel.c -o $@\n"
    c_project.write_file("Makefile", C_MAKEFILE + tool_rule)
    summary = run_script(c_project, *RECIPES["Cross-compiling"]).stderr
    assert re.fullmatch(
        r"cloneprune: 2 files .*; skipped gcc-12 \(no target for x86-64\)\n", summary
    )
    assert "scale._Msve2" in list_clone_symbols(c_project)
    assert c_project.run_on_all_cpus("demo") == OUTPUT
    assert not any("cloneprune" in symbol for symbol in c_project.read_symbols("tool"))


def test_compiler_cache_recipe_creates_clones(c_project):
    run_shell(c_project, *RECIPES["Compiler caches"])
    assert list_clone_symbols(c_project)
    assert c_project.run_on_all_cpus("demo") == OUTPUT


@pytest.mark.parametrize("optimization", ["-O2", "-O2 -flto=auto"])
def test_flags_recipe_creates_clones(c_project, optimization):
    run_shell(c_project, RECIPES["Passing the flags yourself"][0].replace("-O2", optimization))
    assert list_clone_symbols(c_project)
    assert c_project.run_on_all_cpus("demo") == OUTPUT
