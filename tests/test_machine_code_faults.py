"""With all other checks disabled, running the machine code must still reject real miscompiles."""

import json
import re
import sys

import pytest

from harness import MISCOMPILES, run_cloneprune, run_command

pytestmark = pytest.mark.every_compiler

BACKEND_WITHOUT_RULES = f"""#!{sys.executable} -IS
import sys
sys.path.append(sys.argv[-2])
from cloneprune import backend
from cloneprune.auto.validation import CloneValidator
from cloneprune.formats.check import AGREED, Check

def accept_clone(self, decision, entry):
    decision.checks.append(Check(AGREED, "the earlier checks are disabled"))
    return None, []

CloneValidator.validate_clone = accept_clone
backend.main(sys.argv[-1])
"""
# The toolchain, the source, its options, and a part of the expected reason.
GIMPLE_FAULTS = [
    ("x86-12", "folded-unit-factor.c", "", "a stored value differs"),
    ("x86-12", "fortran-max.f90", "", "a stored value differs"),
    ("x86-12", "fortran-power.f90", "", "a stored value differs"),
    ("x86-12", "negated-fma.c", "", "a stored value differs"),
    ("x86-12", "quiet-comparison.c", "", "a floating-point exception is new"),
    ("x86-12", "signbit-with-calls.c", "", "a stored value differs"),
    ("x86-12", "signbit-value.c", "", "a stored value differs"),
]
RTL_FAULTS = [
    ("x86-12", "aligned-argument.c", "", "it crashes"),
    ("a64-15", "early-ra.c", "-funroll-loops", "a stored value differs"),
    ("x86-16", "ms-abi-reload.c", "-fexceptions", "a stored value differs"),
]


def build_unrestricting_plugin(project):
    headers = project.run_compiler("-print-file-name=plugin").stdout.strip() + "/include"
    run_command(
        *("g++", "-shared", "-fPIC", "-fno-rtti", "-isystem", headers),
        *("-idirafter", f"{headers}/../../../../../../include"),
        *(MISCOMPILES / "unrestricted-rtl.cc", "-o", project.directory / "unrestricted.so"),
    )
    return "-fplugin=./unrestricted.so"


@pytest.mark.parametrize(
    ("project", "source", "options", "reason"), GIMPLE_FAULTS + RTL_FAULTS, indirect=["project"]
)
def test_machine_code_alone_rejects_a_miscompiled_clone(project, source, options, reason):
    backend = project.write_file("backend", BACKEND_WITHOUT_RULES)
    backend.chmod(0o755)
    is_rtl_fault = source in [fault[1] for fault in RTL_FAULTS]
    process = project.run_compiler(
        *("-O2", "-Werror", *options.split(), "-c", MISCOMPILES / source, "-o", "kernel.o"),
        *([build_unrestricting_plugin(project)] if is_rtl_fault else []),
        *project.get_auto_flags("--keep-all"),
        "-fplugin-arg-cloneprune-report=reports",
        f"-fplugin-arg-cloneprune-python={backend}",
    )
    report = run_cloneprune("report", "--json", project.directory / "reports")
    (function,) = json.loads(report.stdout)["functions"]
    (variant,) = function["variants"]
    assert (variant["machine_code"], variant["state"]) == ("differs", "not cloned"), variant
    assert reason in variant["reason"]
    assert variant["symbol"] not in project.read_symbols("kernel.o")
    assert f"add --drop {function['symbol']} to" in process.stderr
    explanation = run_cloneprune("explain", project.directory / "reports", function["name"]).stdout
    for label in ("original", "clone", f"compiler +GCC {project.toolchain.major}", "options +-O2"):
        assert re.search(rf"(?m)^ +{label}\b", explanation)
    if source == "quiet-comparison.c":
        assert re.search(r"threshold +\S+\n +count +\d+\n +f64 from memory of samples", explanation)
