"""The text of `cloneprune cpu`: the targets that a CPU supports, and the clones it would run."""

from cloneprune.auto.targets import CloneTarget, list_named_targets
from cloneprune.binary.audit import Audit
from cloneprune.binary.cpu import HostCpu
from cloneprune.errors import UsageError
from cloneprune.reporting.names import demangle, format_count
from cloneprune.reporting.terminal import Cell, Terminal, make_header


def describe_cpu(cpu: HostCpu, override: str, terminal: Terminal) -> list[str]:
    """Format the targets that `cpu` supports; `override` is the value of CLONEPRUNE_CPU."""
    lines = [terminal.style_text(f"This CPU runs {_format_best_targets(cpu)}", "bold")]
    if override:
        remaining = _format_best_targets(cpu.apply_override(override))
        lines.append(terminal.style_text(f"CLONEPRUNE_CPU={override} leaves {remaining}", "bold"))
    return lines


def _format_best_targets(cpu: HostCpu) -> str:
    """Return the targets of `cpu` that no other implies, in the syntax of `--auto`."""
    highest: list[CloneTarget] = []
    for target in filter(cpu.supports_target, list_named_targets(cpu.architecture)):
        if any(target.get_cpu_feature_masks()) and not any(
            other.implies_target(target) for other in highest
        ):
            highest = [*(other for other in highest if not target.implies_target(other)), target]
    return "+".join(target.name for target in highest) or "baseline"


def format_dispatch(
    path: str, audit: Audit, cpu: HostCpu, override: str, terminal: Terminal
) -> list[str]:
    targets = _collect_targets(path, audit, cpu)
    masked = cpu.apply_override(override)
    supported = [target for target in targets if masked.supports_target(target)]
    if targets:
        best = supported[0].name if supported else "baseline"
        rows = [[(target.name, ""), _describe_support(target, cpu, masked)] for target in targets]
        lines = [terminal.style_text(f"{path} would run {best}", "bold")]
        lines += ["  " + line for line in terminal.format_table(rows, "<<")]
    else:
        lines = [terminal.style_text(f"{path} has no automatic clones", "bold")]
    if any(group.has_entry_test for group in audit.version_sets):
        lines += ["", *terminal.format_table(_build_rows(audit, supported), "<<<")]
    elif targets:
        lines.append("  Its functions cannot be listed, as it is stripped.")
    if ifunc_count := sum(group.resolver is not None for group in audit.version_sets):
        functions = format_count(ifunc_count, "multiversioned function")
        lines.append(f"GCC's resolvers choose for {functions}, and ignore CLONEPRUNE_CPU.")
    return lines


def _collect_targets(path: str, audit: Audit, cpu: HostCpu) -> list[CloneTarget]:
    """Return the clone targets of the binary at `path`, by descending priority."""
    targets: dict[str, CloneTarget] = {}
    for architecture, file_targets in audit.target_lists:
        if architecture != cpu.architecture:
            names = ", ".join(target.name for target in file_targets)
            description = f"{path} is for {architecture}, with clones for {names}"
            raise UsageError(f"{description}, but this machine is {cpu.architecture}")
        targets |= {target.name: target for target in file_targets}
    return sorted(targets.values(), key=CloneTarget.get_priority, reverse=True)


def _describe_support(target: CloneTarget, cpu: HostCpu, masked: HostCpu) -> Cell:
    if masked.supports_target(target):
        return "can run", "green"
    if cpu.supports_target(target):
        return "turned off by CLONEPRUNE_CPU", "yellow"
    features = [CloneTarget(name, cpu.architecture) for name in target.features]
    missing = [feature.name for feature in features if not cpu.supports_target(feature)]
    return f"this CPU lacks {', '.join(missing)}", "yellow"


def _build_rows(audit: Audit, supported: list[CloneTarget]) -> list[list[Cell]]:
    rows = [make_header("Function", "Runs", "From")]
    for group in filter(lambda group: group.has_entry_test, audit.version_sets):
        suffixes = {version.suffix for version in group.versions}
        selected = next((t.name for t in supported if t.suffix in suffixes), "baseline")
        rows.append([(demangle(group.symbol), ""), (selected, ""), (group.origin, "dim")])
    return rows
