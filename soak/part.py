"""Defines a soak part, runs its cases in parallel and sums their statistics."""

import resource
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError

from bench.process import CommandError, print_progress
from ci.toolchains import Toolchain
from soak.workspace import MACHINE_CODE_REJECTIONS, CaseFailure, InternalError, Workspace

Statistics = Counter[str]


@dataclass(frozen=True)
class SoakCase:
    name: str
    toolchain: Toolchain
    # Runs the case and returns its statistics, or raises CaseFailure.
    check: Callable[[Workspace], Statistics]


@dataclass(frozen=True)
class SoakPart:
    name: str
    # The unit of --count, for the help text.
    unit: str
    # Generates the cases from the toolchains and --count, which is None for a full run.
    generate_cases: Callable[[Sequence[Toolchain], int | None], Iterable[SoakCase]]
    # Statistics that must be nonzero, so that an inactive plugin cannot pass vacuously.
    required_statistics: tuple[str, ...]
    # Receives the statistics of each passing case, to print or check them.
    report_results: Callable[[Mapping[SoakCase, Statistics]], None] | None = None


def sample_evenly[Item](items: Sequence[Item], count: int | None) -> Sequence[Item]:
    """Return `count` evenly spaced `items`, or all of them if `count` is None."""
    if count is None or count >= len(items):
        return items
    return [items[index * len(items) // count] for index in range(count)]


def run_part(
    part: SoakPart,
    toolchains: Sequence[Toolchain],
    count: int | None,
    jobs: int,
    case_names: Sequence[str],
) -> bool:
    """Run `part`, print its statistics and return whether it passed.

    A nonempty `case_names` restricts the run to those cases.
    """
    start = _get_cpu_seconds()
    cases = [
        case
        for case in part.generate_cases(toolchains, count)
        if not case_names or case.name in case_names
    ]
    if not cases:
        print(f"{part.name}: nothing to run with these toolchains", flush=True)
        return True
    with ThreadPoolExecutor(jobs) as pool:
        results = list(zip(cases, pool.map(partial(_run_case, part), cases), strict=True))
    if part.report_results:
        part.report_results(
            {case: statistics for case, statistics in results if not statistics["failures"]}
        )
    total: Statistics = Counter()
    for _, statistics in results:
        total.update(statistics)
    failures = total.pop("failures", 0)
    for key in part.required_statistics:
        if not failures and not total[key]:
            print_progress(f"FAIL {part.name}: there were no {key}, so the run is vacuous")
            failures += 1
    total[MACHINE_CODE_REJECTIONS] += 0
    summary = "".join(f"{value} {key}, " for key, value in total.items())
    seconds = _get_cpu_seconds() - start
    print(f"{part.name}: {summary}{failures} failures ({seconds:.0f} s of CPU)", flush=True)
    return not failures


def _run_case(part: SoakPart, case: SoakCase) -> Statistics:
    directory = Path(tempfile.mkdtemp(prefix=f"soak-{part.name}-"))
    try:
        statistics = case.check(workspace := Workspace(case.toolchain, directory))
        statistics.update(workspace.statistics)
    except (CaseFailure, InternalError, CommandError, CalledProcessError) as failure:
        print_progress(
            f"FAIL {part.name} {case.name} ({case.toolchain.name}), in {directory}: {failure}"
        )
        return Counter(
            {**(failure.statistics if isinstance(failure, CaseFailure) else {}), "failures": 1}
        )
    shutil.rmtree(directory)
    return statistics


def _get_cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)
