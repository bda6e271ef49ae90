"""The process that the plugin starts: records on standard input, replies on standard output.

Each compilation that needs a decision starts a new interpreter. Start-up dominates for small files,
so each stage's modules load lazily, no slow standard module (re, typing, dataclasses, collections,
json, subprocess) is imported, and `posix` replaces `os`.
"""

import gc
import posix
import sys

from cloneprune.code.instructions import InstructionChecker
from cloneprune.errors import ClonepruneError, FormatError
from cloneprune.formats.channel import Channel
from cloneprune.formats.plan import STALE_SECTION
from cloneprune.formats.record import Record
from cloneprune.formats.syntax import PARSE_ERRORS
from cloneprune.options import TUNE
from cloneprune.policy import Policy
lazy from cloneprune.auto.pipeline import SelectionStrategy, clone_file
lazy from cloneprune.auto.protocol import PluginConnection
lazy from cloneprune.auto.stale_selection import StaleSelection
lazy from cloneprune.auto.static_selection import StaticSelection
lazy from cloneprune.tune.build import TuningSelection
lazy from cloneprune.versions.pruning import evaluate_versions


def serve_record(channel: Channel, assembler: str) -> None:
    record = Record(channel.receive_document())
    try:
        channel.send_document(_compute_reply(record, channel, assembler))
    except PARSE_ERRORS as error:
        # Function bodies are parsed lazily, so parse errors can surface during the analysis.
        raise FormatError(f"the record could not be analysed: {error!r}") from error


def _compute_reply(record: Record, channel: Channel, assembler: str) -> str:
    policy = Policy(record.options)
    checker = InstructionChecker(assembler, record.architecture)
    if record.stage == "clones":
        plugin = PluginConnection(record, channel, checker)
        return clone_file(_choose_strategy(record)(plugin, policy)).serialize()
    return evaluate_versions(record, policy, checker).serialize()


def _choose_strategy(record: Record) -> type[SelectionStrategy]:
    if record.get_sections(STALE_SECTION):
        return StaleSelection
    return TuningSelection if TUNE.name in record.options else StaticSelection


def main(assembler: str) -> None:
    # The process is short-lived, so garbage collection would only cost time.
    gc.disable()
    try:
        serve_record(Channel(sys.stdin.buffer, sys.stdout.buffer), assembler)
    except ClonepruneError as error:
        sys.exit(str(error))
    posix._exit(0)
