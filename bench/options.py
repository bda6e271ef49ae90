"""Command-line options that every benchmark takes."""

import argparse
import json
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path

from ci.toolchains import TOOLCHAINS


def create_parser(name: str, description: str | None, rounds: int = 0) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m bench {name}", description=description)
    parser.add_argument("--toolchain", choices=TOOLCHAINS, default="x86-15")
    if rounds:
        help_text = "how often to repeat each measurement; default: %(default)s"
        parser.add_argument(
            "--rounds", type=_parse_positive_integer, default=rounds, help=help_text
        )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the raw results")
    return parser


def create_list_type(choices: Collection[str]) -> Callable[[str], list[str]]:
    """Return an argparse type that parses a comma-separated subset of `choices`."""

    def parse_list(text: str) -> list[str]:
        for name in text.split(","):
            if name not in choices:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(choices)}")
        return text.split(",")

    return parse_list


def save_json(options: argparse.Namespace, **results: object) -> None:
    if options.json:
        document = {
            "toolchain": options.toolchain,
            "rounds": vars(options).get("rounds", 1),
            **results,
        }
        options.json.write_text(json.dumps(document, indent=2, default=asdict) + "\n")


def _parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)
