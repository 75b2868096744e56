"""What a reader has to say about a case file, and where."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

_QUOTED_LENGTH = 60
MISSPELT = 0.8
"""An unknown key or column that is this similar to a missing one is reported as a typo, not ignored."""


class Place(NamedTuple):
    line: int
    part: str = ""
    """The sheet of a workbook, or the item of a JSON array that is all on one line."""
    part_number: int = 0

    @property
    def order(self) -> tuple[int, int]:
        return self.part_number, self.line

    def __str__(self) -> str:
        return f"line {self.line} ({self.part})" if self.part else f"line {self.line}"


class RowError(ValueError):
    """A fault in one row. Whoever catches it knows the place."""


@dataclass(frozen=True, slots=True)
class Remark:
    """A problem or a note. As text it is one line that names the file and the place."""

    path: Path
    place: Place
    message: str
    stops: bool = False
    """Whether the file cannot be run until this is put right."""

    @property
    def line(self) -> int:
        return self.place.line

    def __str__(self) -> str:
        return f"{self.path}, {self.place}: {self.message}"


@dataclass(frozen=True)
class Remarks:
    """Gathers one file's remarks, so that a bad row does not hide the next."""

    path: Path
    problems: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)

    def stop(self, place: Place, message: str) -> None:
        self.problems.append(Remark(self.path, place, message, stops=True))

    def warn(self, place: Place, message: str) -> None:
        self.problems.append(Remark(self.path, place, message))

    def note(self, place: Place, message: str) -> None:
        self.notes.append(Remark(self.path, place, message))

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        """Records a RowError from the block as a problem at this place, and carries on."""
        try:
            yield
        except RowError as error:
            self.stop(place, str(error))


def in_order(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    return tuple(sorted(remarks, key=lambda remark: remark.place.order))


def quoted(text: str) -> str:
    """A user's text, short and with no character that a terminal would act on."""
    return repr(text if len(text) <= _QUOTED_LENGTH else text[:_QUOTED_LENGTH] + "...")


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that was probably meant."""
    return next(iter(get_close_matches(name[:_QUOTED_LENGTH], list(known), 1, likeness)), None)
