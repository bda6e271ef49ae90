"""What a build under `cloneprune run` compiled."""

from dataclasses import dataclass, field


@dataclass
class BuildSummary:
    # Source files compiled with the plugin, and how many of them had no optimization.
    file_count: int = 0
    unoptimized_file_count: int = 0
    # Automatic clones, and GCC's estimate of their size.
    clone_count: int = 0
    added_bytes: int = 0
    removed_version_count: int = 0
    # Absolute paths, in build order.
    objects: list[str] = field(default_factory=list)
    linked_outputs: list[str] = field(default_factory=list)
    # Why compilers ran without the plugin; each reason appears once.
    skip_reasons: list[str] = field(default_factory=list)
    configure_test_count: int = 0
    # Why the plugin could not be built.
    error: str = ""

    def add_statistics(self, rows: list[str]) -> None:
        """Add the `rows` that plugin/results.cc writes, one for each compile or LTO partition."""
        for row in rows:
            kind, clone_count, added_bytes, removed_version_count = row.split()
            self.file_count += kind != "link"
            self.unoptimized_file_count += kind == "unoptimized"
            self.clone_count += int(clone_count)
            self.added_bytes += int(added_bytes)
            self.removed_version_count += int(removed_version_count)

    def format_line(self) -> str:
        if self.error:
            return f"error: {self.error.splitlines()[0]}"
        notes = [f"skipped {reason}" for reason in self.skip_reasons]
        if not self.file_count and not self.clone_count:
            return (
                f"no file compiled with the plugin: {'; '.join(notes) or self._explain_absence()}"
            )
        if self.unoptimized_file_count == self.file_count and not self.clone_count:
            notes.insert(0, "all were unoptimized (-O0), so add -O2 or select a release build")
        elif self.unoptimized_file_count:
            notes.insert(0, f"{_format_count(self.unoptimized_file_count, 'file')} unoptimized")
        counts = [
            f"{_format_count(self.file_count, 'file')} compiled",
            f"{_format_count(self.clone_count, 'clone')} kept",
            f"{'about ' * bool(self.added_bytes)}{_format_count(self.added_bytes, 'byte')} added",
        ]
        if self.removed_version_count:
            counts.append(f"{_format_count(self.removed_version_count, 'version')} removed")
        return "; ".join([", ".join(counts), *notes])

    def _explain_absence(self) -> str:
        if self.configure_test_count:
            return (
                "the command ran only configure tests; run the build itself with `cloneprune run`"
            )
        return (
            "the command started no GCC compile; the build is up to date, came from a compiler "
            "cache, uses another compiler, or runs in a container, a daemon or under sudo"
        )


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
