"""Usage: python -m bench [speed|cost|verdicts|kernels|checks|stale] [OPTION...]

Without a benchmark name, all but `stale` run, and only their common options are accepted.
"""

import sys

from bench import checks, stale
from bench.cost import command as cost
from bench.kernels import command as kernels
from bench.process import CommandError
from bench.speed import command as speed
from bench.verdicts import command as verdicts
from ci.cache import SetupError

_BENCHMARKS = {
    "speed": speed.main,
    "cost": cost.main,
    "verdicts": verdicts.main,
    "kernels": kernels.main,
    "checks": checks.main,
}
# `stale` needs two toolchains, so it runs only by name.
_NAMED_BENCHMARKS = {**_BENCHMARKS, "stale": stale.main}


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if arguments and arguments[0] in _NAMED_BENCHMARKS:
        return _NAMED_BENCHMARKS[arguments[0]](arguments[1:])
    if any(argument.startswith("--j") for argument in arguments):
        sys.exit("error: --json needs a benchmark's name, as each writes its own file")
    return max(benchmark(arguments) for benchmark in _BENCHMARKS.values())


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (CommandError, SetupError) as error:
        sys.exit(f"error: {error}")
