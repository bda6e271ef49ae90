"""A compiler wrapper that puts `target_clones` on every function of a C file.

Usage: cloning_cc PREPROCESSOR COMPILER TARGETS ARGUMENT...

PREPROCESSOR and COMPILER are separate so that the caller can time COMPILER alone.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from ci.corpus import TranslationUnit, clone_all_functions


def compile_cloned(preprocessor: str, cc: str, targets: list[str], arguments: list[str]) -> bool:
    sources = [argument for argument in arguments if argument.endswith(".c")]
    if "-c" not in arguments or len(sources) != 1:
        return False
    source = Path(sources[0])
    flags = [argument for argument in arguments if argument not in ("-c", *sources)]
    output = f"{source.stem}.o"
    if "-o" in flags:
        index = flags.index("-o")
        output = flags[index + 1]
        del flags[index : index + 2]
    with tempfile.TemporaryDirectory() as directory:
        cloned = Path(directory, f"{source.stem}.i")
        try:
            clone_all_functions(
                preprocessor, TranslationUnit(source, tuple(flags)), targets, cloned
            )
            subprocess.run([cc, *flags, "-w", "-c", cloned, "-o", output], check=True)
        except subprocess.CalledProcessError:
            print(f"GCC rejects target_clones in {source}; compiling it plain", file=sys.stderr)
            return False
    return True


def main() -> int:
    preprocessor, cc, targets, *arguments = sys.argv[1:]
    if compile_cloned(preprocessor, cc, targets.split(","), arguments):
        return 0
    return subprocess.call([cc, *arguments])


if __name__ == "__main__":
    sys.exit(main())
