"""Score verdicts and pruning on real code with every function cloned."""

import tempfile
from collections import Counter
from pathlib import Path

from bench.markdown import print_table
from bench.options import create_list_type, create_parser, save_json
from bench.process import print_progress
from bench.verdicts.score import Score, measure_foldable_bytes, score_unit
from ci import corpus
from ci.toolchains import TOOLCHAINS, Toolchain

_PROJECTS = {
    "zlib": corpus.list_zlib_units,
    "lua": corpus.list_lua_units,
    "stb": corpus.list_stb_units,
}
# For each architecture, a target that affects most functions and one that affects few.
_TARGETS = {"x86-64": ["x86-64-v3", "popcnt"], "aarch64": ["sve2", "rng"]}


def main(arguments: list[str]) -> int:
    parser = create_parser("verdicts", __doc__)
    projects = list(_PROJECTS)
    parser.add_argument(
        "--inputs", type=create_list_type(projects), default=projects, help=str(projects)
    )
    parser.add_argument("--targets", help="default: x86-64-v3,popcnt or sve2,rng")
    options = parser.parse_args(arguments)

    toolchain = TOOLCHAINS[options.toolchain]
    units = [unit for name in options.inputs for unit in _PROJECTS[name]()]
    targets = options.targets.split(",") if options.targets else _TARGETS[toolchain.arch]
    scores = {target: _score_target(toolchain, units, target) for target in targets}
    cells = {target: _format_cells(score) for target, score in scores.items()}
    title = f"Verdicts and pruning with {toolchain.name}"
    print_table(title, cells, cells[targets[0]], lambda row, name: cells[row][name])
    save_json(options, targets=scores)
    error_keys = ("wrong", "lost", "changed objects")
    return int(any(score[key] for score in scores.values() for key in error_keys))


def _score_target(toolchain: Toolchain, units: list[corpus.TranslationUnit], target: str) -> Score:
    print_progress(f"scoring {target}")
    total: Score = Counter()
    with tempfile.TemporaryDirectory(prefix="bench-") as directory_name:
        directory = Path(directory_name)
        for unit in units:
            total.update(score_unit(toolchain, unit, target, directory / unit.source.stem))
        total["foldable"] = measure_foldable_bytes(
            sorted(directory.glob("*.o")), directory / "linked"
        )
    return total


def _format_cells(score: Score) -> dict[str, str]:
    return {
        "Variants": f"{score['variants']:,}",
        "Redundant": f"{score['redundant']:,}",
        "Found": f"{score['found']:,}",
        "Wrongly PRUNE": str(score["wrong"]),
        "Objects changed by a report": str(score["changed objects"]),
        "Report time": f"{score['report ms'] / score['plain ms']:.2f}",
        "Bytes removed / removable": f"{score['removed']:,} / {score['removable']:,}",
        "Linker folds": f"{score['foldable']:,}",
        "Needed variants lost": str(score["lost"]),
        "Prune time": f"{score['prune ms'] / score['plain ms']:.2f}",
    }
