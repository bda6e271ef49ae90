"""The last step of validation: prepares a clone's record for `execution/`, which runs its code."""

import posix

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.protocol import PluginConnection
from cloneprune.execution.addresses import CannotRun
from cloneprune.execution.process import find_inherited_runner, start_runner
from cloneprune.formats.check import NOT_RUN, Check
from cloneprune.formats.syntax import decode_text
lazy from cloneprune.execution.aarch64 import AArch64
lazy from cloneprune.execution.checker import compare_machine_code
lazy from cloneprune.execution.subject import Subject
lazy from cloneprune.execution.x86 import X86

# The driver's options that affect code generation.
_CODE_OPTIONS = ("-O", "-f", "-m", "--param=", "-std=")


def compare_clone(
    plugin: PluginConnection, decision: CloneDecision, relaxes_rounding: bool
) -> Check:
    """`decision` must be for the last clone that `plugin` compiled."""
    assert decision.code
    architecture, target = X86() if plugin.assembler.is_x86 else AArch64(), decision.target
    symbols = [function.symbol for function in decision.code]
    try:
        masks = target.get_cpu_feature_masks()
        with start_runner(find_inherited_runner(), architecture, target.features, masks) as process:
            snapshots = list(map(plugin.get_snapshots, symbols))
            subject = Subject(architecture, decision.code, plugin.executable_sections, snapshots)
            subject.clone_suffixes = [target.suffix for target in plugin.targets]
            subject.frame_bytes = max(map(plugin.frame_bytes.__getitem__, symbols))
            subject.relaxes_rounding, subject.builtins = relaxes_rounding, decision.summary.builtins
            check = compare_machine_code(subject, plugin.assembler.path, process)
    except CannotRun as reason:
        return Check(NOT_RUN, str(reason))
    except OSError as error:
        return Check(NOT_RUN, f"a system call failed: {error.strerror}")
    if check.counterexample:
        check.counterexample += _describe_compiler(plugin, decision)
    return check


def describe_dropped_clone(decision: CloneDecision, check: Check) -> str:
    """The warning for a difference, which a machine that cannot run the clone does not find."""
    symbol = decision.summary.symbol
    return (
        f"the {decision.target.name} clone of {symbol} is dropped, as {check.reason}; a build "
        f"machine that cannot run it keeps it, so add --drop {symbol} to get equal objects"
    )


def _describe_compiler(plugin: PluginConnection, decision: CloneDecision) -> list[tuple[str, str]]:
    driver_arguments = decode_text(posix.environ.get(b"COLLECT_GCC_OPTIONS", b"")).split("'")
    options = [
        argument
        for argument in driver_arguments
        if argument.startswith(_CODE_OPTIONS) and not argument.startswith(("-fplugin", "-fdump"))
    ]
    recipe = decision.recipe
    enabled, disabled = decision.target.named_features, recipe.disabled_features
    if plugin.assembler.is_x86:
        features = [*[f"-m{name}" for name in enabled], *[f"-mno-{name}" for name in disabled]]
    else:
        features = ["+".join(["-march=armv8-a", *enabled, *[f"no{name}" for name in disabled]])]
    contraction = ["-ffp-contract=off"] * (not recipe.may_contract)
    return [
        ("compiler", f"GCC {plugin.record.compiler} for {plugin.record.architecture}"),
        ("options", " ".join(options)),
        ("clone's options", " ".join([*features, *contraction, *recipe.options])),
    ]
