"""Compiles a file plain, in report mode and with --prune, and scores it against the ground truth."""

import re
from collections import Counter
from pathlib import Path

from bench.binaries import count_code_bytes, read_function_sizes
from bench.process import get_plugin_flags, run_command
from bench.verdicts.truth import find_needed_functions, strip_cold_suffix
from ci import corpus, debian
from ci.toolchains import Toolchain

# Counters such as "variants", "redundant" and "found". `command.py` maps them to table columns.
Score = Counter[str]


def score_unit(
    toolchain: Toolchain, unit: corpus.TranslationUnit, target: str, stem: Path
) -> Score:
    """Score `unit` cloned for `target`. Output files are `stem`.*; `stem`.o is the plain object."""
    cc, is_x86 = toolchain.cc, toolchain.arch == "x86-64"
    attribute = f"arch={target}" if target.startswith("x86-64") else target
    suffix = re.sub(r"\W", "_", attribute) if is_x86 else f"_M{target}"
    source, assembly, plain, reported, pruned, dump = (
        Path(f"{stem}.{extension}") for extension in ("i", "s", "o", "reported", "pruned", "dump")
    )
    # noinline keeps pruned functions from being inlined, which would distort the bytes removed.
    cloned = corpus.clone_all_functions(
        cc, unit, [attribute], source, extra_attributes=["noinline"]
    )
    compiler = [cc, "-O3", "-w", "-ffunction-sections", *cloned.flags, str(source)]
    plain_cpu = run_command([*compiler, "-S", "-o", assembly]).cpu_seconds
    plain_cpu += run_command([cc, "-c", assembly, "-o", plain]).cpu_seconds
    dump_flags = [*get_plugin_flags(cc, []), f"-fplugin-arg-cloneprune-dump={dump}"]
    report_cpu = run_command([*compiler, *dump_flags, "-c", "-o", reported]).cpu_seconds
    prune_cpu = run_command(
        [*compiler, *get_plugin_flags(cc, ["--prune"]), "-c", "-o", pruned]
    ).cpu_seconds

    sizes: Counter[str] = Counter()
    for symbol, size in read_function_sizes(plain).items():
        sizes[strip_cold_suffix(symbol)] += size
    variants = {symbol for symbol in sizes if symbol.endswith(f".{suffix}")}
    needed = variants & find_needed_functions(toolchain, assembly)
    redundant = variants - needed
    resolvers = [variant.removesuffix(suffix) + "resolver" for variant in redundant]
    reported_prunable = set(
        re.findall(r"(?m)^ +PRUNE (\S+): ", dump.read_text() if dump.exists() else "")
    )
    return Counter(
        {
            "variants": len(variants),
            "redundant": len(redundant),
            "found": len(reported_prunable & redundant),
            "wrong": len(reported_prunable & needed),
            "lost": len(needed - read_function_sizes(pruned).keys()),
            "changed objects": reported.read_bytes() != plain.read_bytes(),
            "removable": sum(sizes[symbol] for symbol in (*redundant, *resolvers)),
            "removed": count_code_bytes(plain) - count_code_bytes(pruned),
            "plain ms": round(1000 * plain_cpu),
            "report ms": round(1000 * report_cpu),
            "prune ms": round(1000 * prune_cpu),
        }
    )


def measure_foldable_bytes(objects: list[Path], output: Path) -> int:
    """Return the code bytes that lld's identical code folding removes from `objects`."""
    debian.install_packages(["lld-16"])
    sizes, link_flags = [], ["--unresolved-symbols=ignore-all", "--entry=0"]
    # AArch64's resolvers use these symbols of libgcc, which are hidden and so cannot be ignored.
    link_flags += ["--defsym=__init_cpu_features_resolver=0", "--defsym=__aarch64_cpu_features=0"]
    for folding in ("none", "all"):
        run_command(["ld.lld-16", f"--icf={folding}", *link_flags, *objects, "-o", output])
        sizes.append(count_code_bytes(output))
    return sizes[0] - sizes[1]
