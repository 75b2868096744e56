"""Markdown tables for the benchmarks' results."""

from collections.abc import Iterable, Sequence


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(map(line, [columns, ["---"] * len(columns), *rows]))


def line(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
