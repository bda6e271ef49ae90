"""Runs a clone's machine code against its original's, and reports whether they agreed."""

from cloneprune.execution.job import Job
from cloneprune.execution.process import DIFFERENCE_MESSAGE, RunnerProcess
from cloneprune.execution.subject import Subject
from cloneprune.formats.check import AGREED, DIFFERS, MACHINE_DIFFERENCE, NOT_RUN, Check

# Few clones show a difference.
lazy from cloneprune.execution import replay
lazy from cloneprune.execution.confirmation import confirm_difference
lazy from cloneprune.execution.counterexample import Counterexample
lazy from cloneprune.execution.difference import Difference


def compare_machine_code(subject: Subject, assembler: str, process: RunnerProcess) -> Check:
    """Raises `CannotRun` if the code cannot be loaded, or if `process` fails."""
    job = Job(subject, assembler)
    process.send_bytes(job.serialize(process.is_emulated))
    inconclusive_reason = ""
    while process.receive_words(1) == (DIFFERENCE_MESSAGE,):
        difference = Difference(process, job.model)
        try:
            example = Counterexample(job, difference, confirm_difference(job, difference))
            check = Check(DIFFERS, f"{MACHINE_DIFFERENCE}: {example.description}")
            check.counterexample = example.rows
            return check
        except replay.InvalidInput:
            pass
        except replay.Inconclusive as reason:
            inconclusive_reason = f"a difference could not be confirmed, as {reason}"
        process.send_bytes(b"\0")
    run_count, covered_count, _ = process.receive_words(3)
    vector_count = sum(job.source.is_vector_block)
    if inconclusive_reason or not run_count or (vector_count and not covered_count):
        code = "its vector code" if vector_count else "it"
        return Check(NOT_RUN, inconclusive_reason or f"no input was found that runs {code}")
    blocks = f", through {covered_count} of {vector_count} vector blocks" * bool(vector_count)
    return Check(AGREED, f"{run_count} runs agreed{blocks}{' under QEMU' * process.is_emulated}")
