"""Moments in time: the cutoff, which is the first that the model must not know, and the date of a change."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta

from cutoff_tests.core.errors import InputError

DAY = timedelta(days=1)
_MONTHS = "January February March April May June July August September October November December"
MONTHS = tuple(_MONTHS.split())  # strftime would follow the locale, and prompts must not


def in_words(day: date) -> str:
    """For example, "14 February 2020"."""
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


@dataclass(frozen=True, order=True, slots=True)
class Cutoff:
    """`2016` ends knowledge on 31 December 2015, and `2020-02-14` on 13 February 2020."""

    day: date

    @classmethod
    def of_year(cls, year: int) -> "Cutoff":
        return cls(date(year, 1, 1))

    @classmethod
    def parse(cls, text: str) -> "Cutoff":
        """A year or a month stands for its first day."""
        day = Since.parse(text).first
        if day == date.min:
            raise InputError(f"Nothing comes before the cutoff {text}. Write one such as 2016 or 2020-02-14.")
        return cls(day)

    @classmethod
    def after(cls, known: date | str | int) -> "Cutoff":
        """The cutoff that follows the last known day, month or year."""
        text = known.isoformat()[:10] if isinstance(known, date) else str(known).strip()
        day = Since.parse(text).last
        if day.year == date.max.year:
            raise InputError(f"{text} is too late for a cutoff.")
        return cls(day + DAY)

    @property
    def year(self) -> int:
        return self.day.year

    @property
    def last_day(self) -> date:
        return self.day - DAY

    @property
    def whole_year(self) -> bool:
        return self.day.month == self.day.day == 1

    def __str__(self) -> str:
        return str(self.year) if self.whole_year else self.day.isoformat()


@dataclass(frozen=True, order=True, slots=True)
class Since:
    """When something began: a day, or a month or year within which the day is not known."""

    first: date
    last: date

    @classmethod
    def of_year(cls, year: int) -> "Since":
        return cls(date(year, 1, 1), date(year, 12, 31))

    @classmethod
    def of_day(cls, day: date) -> "Since":
        return cls(day, day)

    @classmethod
    def of_month(cls, year: int, month: int) -> "Since":
        return cls(date(year, month, 1), date(year, month, monthrange(year, month)[1]))

    @classmethod
    def parse(cls, text: str) -> "Since":
        """Reads what `str` writes."""
        try:
            if re.fullmatch(r"\d{1,4}", text):
                return cls.of_year(int(text))
            if re.fullmatch(r"\d{4}-\d\d", text):
                return cls.of_month(int(text[:4]), int(text[5:]))
            return cls.of_day(date.fromisoformat(text))
        except ValueError:
            raise InputError(f"{text!r} is not a date. Write it as 2016, 2020-02 or 2020-02-14.") from None

    @property
    def year(self) -> int:
        return self.first.year

    @property
    def exact(self) -> bool:
        return self.first == self.last

    def known_at(self, cutoff: Cutoff) -> bool:
        return self.last < cutoff.day

    def unsettled_at(self, cutoff: Cutoff) -> bool:
        return self.first < cutoff.day <= self.last

    def __str__(self) -> str:
        if self.exact:
            return self.first.isoformat()
        return self.first.isoformat()[:7] if self.first.month == self.last.month else str(self.year)
