"""Standard output and progress. Colour and progress bars appear only on a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
lazy from rich.progress import Progress

from cloneprune.reporting.names import escape_text

# A table cell's text and its rich style definition.
type Cell = tuple[str, str]

VERDICT_STYLES = frozendict(PRUNE="yellow", NOPRUNE="green")
_NON_TTY_WIDTH = 120
# Limits padding, so that one long name does not widen the column in every row.
_MAX_COLUMN_WIDTH = 48
_PROGRESS_DELAY_SECONDS = 0.5


class Terminal:
    def __init__(self) -> None:
        console = Console()
        self._has_colour = console.color_system is not None and not console.no_color
        self.width = console.width if console.is_terminal else _NON_TTY_WIDTH

    def style_text(self, text: str, style: str = "") -> str:
        text = escape_text(text)
        return Style.parse(style).render(text) if style and self._has_colour else text

    def format_heading(self, name: str, location: str) -> str:
        return f"{self.style_text(name, 'bold')}  {self.style_text(location, 'dim')}"

    def format_table(self, rows: Sequence[Sequence[Cell]], alignment: str) -> list[str]:
        """Align each column of `rows` by its "<" or ">" in `alignment`; rich.Table is too slow."""
        lengths = [[cell_len(escape_text(text)) for text, _ in row] for row in rows]
        widths = [min(max(column), _MAX_COLUMN_WIDTH) for column in zip(*lengths, strict=True)]
        lines = []
        for row, row_lengths in zip(rows, lengths, strict=True):
            cells = []
            for cell, length, width, align in zip(row, row_lengths, widths, alignment, strict=True):
                text, padding = self.style_text(*cell), " " * (width - length)
                cells.append(text + padding if align == "<" else padding + text)
            lines.append("  ".join(cells).rstrip())
        return lines


def make_row(*texts: str, style: str = "") -> list[Cell]:
    return [(text, style) for text in texts]


def make_header(*titles: str) -> list[Cell]:
    return make_row(*titles, style="bold")


def print_lines(lines: Iterable[str]) -> None:
    text = "".join([f"{line}\n" for line in lines])
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))


def track_progress[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    """Yield `items`; after _PROGRESS_DELAY_SECONDS, show a progress bar if stderr is a TTY."""
    deadline = time.monotonic() + _PROGRESS_DELAY_SECONDS
    for index, item in enumerate(items):
        if time.monotonic() > deadline and sys.stderr.isatty():
            with Progress(console=Console(stderr=True), transient=True) as progress:
                task = progress.add_task(description, total=len(items), completed=index)
                for remaining_item in items[index:]:
                    yield remaining_item
                    progress.advance(task)
            return
        yield item
