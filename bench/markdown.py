"""Prints Markdown tables with padded, aligned columns."""

from collections.abc import Callable, Iterable


def print_table(
    title: str,
    rows: Iterable[str],
    columns: Iterable[str],
    format_cell: Callable[[str, str], str | None],
) -> None:
    """Print `format_cell(row, column)` for each cell, omitting rows and columns that are all None."""
    columns = list(columns)
    cells = {row: {column: format_cell(row, column) for column in columns} for row in rows}
    columns = [column for column in columns if any(row[column] for row in cells.values())]
    if not columns:
        return
    lines = [["", *columns]]
    for name, row in cells.items():
        if any(row.values()):
            lines.append([name, *(row[column] or "n/a" for column in columns)])
    first_width, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first_width, *("-" * (width - 1) + ":" for width in widths)])
    print(f"### {title}\n")
    for name, *values in lines:
        padded = [name.ljust(first_width), *map(str.rjust, values, widths, strict=False)]
        print(f"| {' | '.join(padded)} |")
    print(flush=True)
