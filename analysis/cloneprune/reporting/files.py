"""Reads a report directory, and writes output files atomically."""

import os
import stat

from cloneprune.errors import UsageError
from cloneprune.formats.report import Report, list_report_paths, read_reports
from cloneprune.reporting.terminal import track_progress


def load_reports(directory: str) -> list[Report]:
    paths = track_progress(list_report_paths(directory), "Reading reports")
    return [report for path in paths for report in read_reports(path)]


def write_atomically(path: str, data: bytes) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A rename would replace a device or a pipe.
            with open(path, "wb") as file:
                file.write(data)
        else:
            _replace_file(os.path.realpath(path), data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error


def _replace_file(path: str, data: bytes) -> None:
    temporary_path = f"{path}.{os.getpid()}"
    with open(temporary_path, "xb") as file:
        try:
            if os.path.exists(path):
                os.chmod(temporary_path, stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
            file.flush()
            os.replace(temporary_path, path)
        except BaseException:
            os.unlink(temporary_path)
            raise
