"""Runs the recipes in docs/packaging.md, verbatim, on a minimal package."""

import json
import os
import re
import shlex
import sys
import zipfile

import pytest

from ci.debian import locate_file
from harness import Project, run_command
from recipes import (
    C_PROJECT,
    KERNEL,
    MAIN,
    OUTPUT,
    list_clone_symbols,
    read_recipes,
    run_script,
    run_shell,
    write_files,
)

RECIPES = read_recipes("packaging.md")
SYSTEM_PYTHON = "/usr/bin/python3.11"
MAINTAINER = "Nobody <nobody@example.invalid>"
SOURCE_PACKAGE = {
    "kernel.c": KERNEL,
    "main.c": MAIN,
    "debian/changelog": "demo (1) unstable; urgency=low\n\n  * First.\n\n"
    f" -- {MAINTAINER}  Mon, 01 Jan 2024 00:00:00 +0000\n",
    "debian/control": f"Source: demo\nMaintainer: {MAINTAINER}\nRules-Requires-Root: no\n\n"
    "Package: demo\nArchitecture: any\nDescription: demo\n",
    "debian/rules": """#!/usr/bin/make -f
flags = $(shell dpkg-buildflags --get $(1))
clean:
	rm -rf *.o demo debian/tmp debian/files
build:
binary:
	gcc $(call flags,CPPFLAGS) $(call flags,CFLAGS) -c main.c kernel.c
	gcc $(call flags,LDFLAGS) -ffile-prefix-map=$(CURDIR)=. main.o kernel.o -o demo
	install -D demo debian/tmp/usr/bin/demo
	mkdir debian/tmp/DEBIAN
	dpkg-gencontrol
	dpkg-deb --root-owner-group --build debian/tmp ..
""",
}
RPM_SPEC = """Name: demo
Version: 1
Release: 1
Summary: demo
License: MIT
%description
demo
%build
gcc %{optflags} -flto=auto %{_sourcedir}/main.c %{_sourcedir}/kernel.c -o %{_sourcedir}/demo
%install
install -D %{_sourcedir}/demo %{buildroot}/usr/bin/demo
%files
/usr/bin/demo
"""
EXTENSION = """
#include <Python.h>
extern "C" void scale(int *, const int *, int, int);
static PyObject *compute_last(PyObject *module, PyObject *count) {
  static int in[999], out[999];
  void (*volatile kernel)(int *, const int *, int, int) = scale;
  in[998] = 14;
  kernel(out, in, PyLong_AsLong(count), 3);
  return PyLong_FromLong(out[998]);
}
static PyMethodDef methods[] = {{"compute_last", compute_last, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "NAME", 0, -1, methods};
PyMODINIT_FUNC PyInit_NAME(void) { return PyModule_Create(&module); }
"""
MODULES = ("demo", "demo_lto")
# For each backend: its module, and a build file for `MODULES` that knows nothing of cloneprune.
WHEEL_BACKENDS = {
    "setuptools": (
        "setuptools.build_meta",
        "setup.py",
        """from setuptools import Extension, setup
setup(ext_modules=[
    Extension("demo", ["demo.cpp", "kernel.c"]),
    Extension("demo_lto", ["demo_lto.cpp", "kernel.c"], extra_compile_args=["-flto"]),
])
""",
    ),
    "scikit-build-core": (
        "scikit_build_core.build",
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.18)
project(demo C CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(demo MODULE demo.cpp kernel.c)
Python_add_library(demo_lto MODULE demo_lto.cpp kernel.c)
set_target_properties(demo_lto PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
install(TARGETS demo demo_lto DESTINATION .)
""",
    ),
    "meson-python": (
        "mesonpy",
        "meson.build",
        """project('demo', 'c', 'cpp')
python = import('python').find_installation(pure: false)
python.extension_module('demo', 'demo.cpp', 'kernel.c', install: true)
python.extension_module('demo_lto', 'demo_lto.cpp', 'kernel.c', install: true,
                        override_options: ['b_lto=true'])
""",
    ),
}


def create_source_package(project, directory):
    package = Project(project.toolchain, project.directory / directory / "demo-1")
    for name, text in SOURCE_PACKAGE.items():
        package.write_file(name, text).chmod(0o755)
    return package


def read_deb(package):
    (deb_path,) = package.directory.parent.glob("*.deb")
    return deb_path.read_bytes()


def get_clone_sizes(package):
    return {
        name: package.read_symbols("demo")[name]["st_size"] for name in list_clone_symbols(package)
    }


def test_every_recipe_is_tested_except_installation():
    tested = {"Debian", "Debian, with a plan", "RPM", "Wheels", "cibuildwheel"}
    assert set(RECIPES) == tested | {"Installing cloneprune on the build machine"}


def build_debian_package(project, directory, script, options="optimize=+lto", **variables):
    package = create_source_package(project, directory)
    run_shell(package, script, DEB_BUILD_OPTIONS=options, **variables)
    assert list_clone_symbols(package)
    return package


def test_debian_package_without_lto_has_clones(project):
    package = build_debian_package(project, "first", *RECIPES["Debian"], options="")
    assert package.run_on_all_cpus("demo") == OUTPUT


def test_debian_package_with_lto_is_reproducible_across_build_paths_and_from_a_plan(project):
    direct = build_debian_package(project, "first", *RECIPES["Debian"])
    assert direct.run_on_all_cpus("demo") == OUTPUT

    plan_script, build_script = RECIPES["Debian, with a plan"]
    (cache := project.directory / "cache").symlink_to(os.environ["CLONEPRUNE_CACHE"])
    reported = build_debian_package(project, "in/another", plan_script, CLONEPRUNE_CACHE=str(cache))
    assert read_deb(reported) == read_deb(direct)

    copy_plan = shlex.join(["cp", str(reported.directory / "debian/cloneprune.plan"), "debian"])
    planned = build_debian_package(project, "third", f"{copy_plan}\n{build_script}")
    assert planned.run_program("demo").stdout == OUTPUT
    assert get_clone_sizes(planned) == get_clone_sizes(direct)


def test_rpm_recipe_creates_clones(project):
    macros = f"%_sourcedir {project.directory}\n%_dbpath {project.directory}/database\n"
    write_files(project, C_PROJECT | {"demo.spec": RPM_SPEC, ".rpmmacros": macros})
    variables = {"HOME": str(project.directory), "RPM_CONFIGDIR": str(locate_file("/usr/lib/rpm"))}
    run_shell(project, *RECIPES["RPM"], **variables)
    assert len(list(project.directory.glob("rpmbuild/RPMS/*/demo-1-1.*.rpm"))) == 1
    assert list_clone_symbols(project)
    assert project.run_on_all_cpus("demo") == OUTPUT


@pytest.mark.parametrize("backend", WHEEL_BACKENDS)
def test_unmodified_project_gives_a_python_3_11_wheel_with_clones(project, backend):
    module, file_name, build_script = WHEEL_BACKENDS[backend]
    project.write_file(
        "pyproject.toml",
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{module}"\n'
        '[project]\nname = "demo"\nversion = "1"\n',
    )
    project.write_file(file_name, build_script)
    project.write_file("kernel.c", KERNEL)
    for name in MODULES:
        project.write_file(f"{name}.cpp", EXTENSION.replace("NAME", name))
    pip = f'#!/bin/sh\nexec {sys.executable} -m pip --python {SYSTEM_PYTHON} "$@"\n'
    project.write_file("bin/pip", pip).chmod(0o755)
    # Compiling every module of the build requirements to bytecode takes seconds.
    variables = {"PYTHONPATH": "", "PIP_COMPILE": "0", "SKBUILD_INSTALL_STRIP": "false"}
    process = run_script(project, *RECIPES["Wheels"], **variables)
    assert re.search(r"cloneprune: 4 files compiled, \d clones kept, .* added\n$", process.stderr)

    (wheel,) = project.directory.glob("demo-1-cp311-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(project.directory / "site")
    for name in MODULES:
        (library,) = project.directory.glob(f"site/{name}.*so")
        assert "scale.arch_x86_64_v3" in list_clone_symbols(project, library)
    script = "import demo, demo_lto; print(demo.compute_last(999), demo_lto.compute_last(999))"
    for cpu in (project.toolchain.old_cpu, None):
        command = [*project.toolchain.get_runner_command(cpu), SYSTEM_PYTHON, "-Sc", script]
        assert run_command(*command, cwd=project.directory / "site").stdout == "6 6\n"


def test_cibuildwheel_entry_point_covers_the_commands_sent_to_its_shell(project):
    project.write_file("kernel.c", KERNEL)
    entry_point = json.loads(RECIPES["cibuildwheel"][0].partition("ENTRYPOINT")[2])
    commands = "(cd .\nenv CIBUILDWHEEL=1 gcc -O2 -c kernel.c\n)\necho $?\nexit 0\n"
    project.write_file("commands", commands)
    assert run_shell(project, f"{shlex.join(entry_point)} /bin/bash <commands") == "0\n"
    assert list_clone_symbols(project, "kernel.o")
