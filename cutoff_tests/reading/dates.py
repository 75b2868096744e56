"""Finding the dates that a text mentions, and telling a year from a quantity."""

import re
from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from text_to_num import alpha2digit

from cutoff_tests.core.cutoff import MONTHS
from cutoff_tests.reading.phrases import words

_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
_MONTH = "|".join((*MONTHS, "Sept", *_MONTH_NUMBERS))
_ORDINAL = r"(?:st|nd|rd|th)"
_DAY_AND_MONTH = re.compile(
    rf"\b(?:(?P<day>\d\d?){_ORDINAL}? (?:of )?)?(?P<month>{_MONTH})\.?"
    rf"(?: (?:the )?(?P<day_after>\d\d?){_ORDINAL}?)?(?:,| of)? $",
    re.IGNORECASE,
)
_NUMERIC_DAY = re.compile(r"(?<![\d./-])(\d\d?)[./-](\d\d?)[./-]$")
_LOOK_BACK = 28
_DIGITS = re.compile(r"[0-9]{2,}")
_YEAR = re.compile(
    r"(?<!\w)(?P<year>[1-9]\d{2,3})(?:(?P<decade>(?<=0)['’]?s)|[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:T\d\d)?"
    r"|(?:[-–—/]| [-–] (?=\d{4}))(?P<to>\d{2,4}))?(?!\w|[.,]\d)"
)
_SHORT_DECADE = re.compile(r"(?:(?<=['’])|(?<=the ))(\d0)['’]?s\b")
_CENTURY = re.compile(r"\b((?:twenty[- ])?\w{3,12})[- ]centur(?:y|ies)\b(?! B\.?C)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Mention:
    """`text[start:end]` names the days from `first` to `last`."""

    start: int
    end: int
    first: date
    last: date
    reached: date
    """The mention is dated at or after a cutoff when this day is. It is `first`, except in a range:
    "1914-18" tells of 1918, while "the 1910s" tells of no year after 1910."""


def find_dates(text: str, from_year: int = 1) -> list[Mention]:
    """The mentions in order. Those that reach only years before `from_year` are left out."""
    mentions = list(_centuries(text)) if "entur" in text else []
    position = 0
    for digits in _DIGITS.finditer(text):
        if digits.start() >= position and (mention := _mention_at(text, digits.start(), from_year)):
            mentions.append(mention)
            position = mention.end
    return sorted((m for m in mentions if m.reached.year >= from_year), key=lambda m: m.start)


def _years(start: int, end: int, first: int, last: int, reached: int | None = None) -> Mention:
    return Mention(start, end, date(first, 1, 1), date(last, 12, 31), date(reached or first, 1, 1))


def _in_year(start: int, end: int, year: int, month: int, day: int = 0) -> Mention:
    """As exact as the numbers allow, since models also write dates that no calendar has."""
    if not 1 <= month <= 12:
        return _years(start, end, year, year)
    length = monthrange(year, month)[1]
    first, last = (day, day) if 1 <= day <= length else (1, length)
    return Mention(start, end, date(year, month, first), date(year, month, last), date(year, month, first))


def _centuries(text: str) -> Iterator[Mention]:
    for found in _CENTURY.finditer(text):
        if nth := re.fullmatch(rf"([1-9]\d?){_ORDINAL}", alpha2digit(found[1].lower(), "en", 0)):
            yield _years(*found.span(), max(1, 100 * int(nth[1]) - 100), 100 * int(nth[1]) - 1)


def _mention_at(text: str, start: int, from_year: int) -> Mention | None:
    found = _YEAR.match(text, start)
    if not found:
        short = _SHORT_DECADE.match(text, start)
        return short and _years(*short.span(), 1900 + int(short[1]), 1909 + int(short[1]))
    year, end = int(found["year"]), found.end()
    if year < from_year and not found["to"]:
        return None
    if found["day"]:
        return _in_year(start, end, year, int(found["month"]), int(found["day"])) if year > 999 else None
    if not found["to"] and not found["decade"] and (dated := _with_month(text, start, end, year)):
        return dated
    if not is_year(text, start, end):
        return None
    if found["decade"]:
        return _years(start, end, year, year + (99 if year % 100 == 0 and year < 2000 else 9))
    return _range(start, end, year, found["to"]) if found["to"] else _years(start, end, year, year)


def _with_month(text: str, start: int, end: int, year: int) -> Mention | None:
    window = max(0, start - _LOOK_BACK)
    if year < 1000 or text.startswith((" BC", " B.C"), end):
        return None
    if text[start - 1 : start] != " ":
        numeric = _NUMERIC_DAY.search(text, window, start)
        if not numeric:
            return None
        month, day = sorted(map(int, numeric.groups()))
        return _in_year(numeric.start(), end, year, month if day > 12 or day == month else 0, day)
    if text.endswith(" in ", 0, start) or not (named := _DAY_AND_MONTH.search(text, window, start)):
        return None
    month = _MONTH_NUMBERS[words(named["month"])[0][:3]]
    return _in_year(named.start(), end, year, month, int(named["day"] or named["day_after"] or 0))


def _range(start: int, end: int, year: int, to: str) -> Mention:
    """ "1914-18" and "1999-00" are ranges, and "2020-03" is a month."""
    unit = 10 ** len(to)
    last = year - year % unit + int(to)
    if last <= year and len(to) == 2:
        if last + 100 - year > 5:
            return _in_year(start, end, year, int(to))
        last += 100
    last = min(max(year, last), date.max.year)
    return _years(start, end, year, last, reached=last)


_WINDOW = 40
_SAYS_WHEN = re.compile(r"in|since|until|till|during|year|before|early|late|mid|circa|ad|ce")
_DETERMINER = re.compile(r"the|its|his|her|their|\w+['’]s")
_NAMES = re.compile(
    r"room|flight|route|resolution|model|no\.|number|pages?|pp?\.|iso|rfc|[gr]tx|boeing|atari|nokia|windows"
    r"|office|cyberpunk|runner|article|section|order|form|novel|album|titled|called|named|orwell['’]s"
)
_AMOUNT_OF = re.compile(
    r"\b(?:(?:population|total|height|length|depth|distance|altitude|elevation|cost|price|score|capacity"
    r"|toll|sum|force|army|garrison|crowd|fleet) (?:of|was|is)(?: about| around)?|(?:more|less|fewer) than"
    r"|over|nearly|some|killed|killing|costs?|numbered|totall?ing) $"
)
_MEASURE = re.compile(
    r"\+| ?%|[ -]?(?:BCE?|B\.C\.|AH|BP|[kcm]?m|kg|ft|mph|rpm|cc|hp|[kMG](?:Hz|W|B|J)|USD|EUR|GBP)(?!\w)"
    r"|[ -](?:years|days|hours|minutes|seconds|(?:kilo)?met(?:re|er)s?|miles?|f[eo]{2}t|ton(?:ne)?s?|acres?"
    r"|square|per|percent|dollars|pounds|euros|thousand|million|billion|strong|times|words|pages)\b"
    r"|-(?:year|day|man|page|seat)\b|: A Space Odyssey"
)
_COUNTED = re.compile(
    r" (?:(?:\w+ )?(?:men|women|people|children|troops|soldiers|ships|deaths|casualties|inhabitants)"
    r"|dead|killed|infantry|cavalry|aircraft|personnel|staff)\b"
)
_PLURAL = re.compile(
    r" (?!(?:was|has|does|marks|means|ends|begins|starts|sees|seems|remains|comes|falls|lies|refers|rules"
    r"|onwards|towards|perhaps|its|across|unless|whereas|excludes|includes|elections|games|olympics)\b)"
    r"[a-z]+[^\Wiuas]s\b"
)
_PART_OF_CODE = re.compile(r"(?:[$£€¥#=+×]|(?<![a-z])(?!mid|pre|post|late|early)[a-z]+-|\d[.,:])$")


def is_year(text: str, start: int, end: int) -> bool:
    """Whether the number, or range of numbers, at `text[start:end]` is a year of our era."""
    before = text[max(0, start - _WINDOW) : start].lower().replace("*", "")
    if _MEASURE.match(text, end) or (not before.endswith(" ") and _PART_OF_CODE.search(before)):
        return False
    previous = "".join(before.replace("-", " ").split()[-1:])
    digits = text[start:end]
    if text.startswith((" AD", " CE", " A.D."), end) or previous in ("ad", "a.d."):
        return True
    if not ("1000" <= digits[:4] < "2200" and digits[3:4].isdigit()):
        return previous in ("in", "year") and not text[end : end + 2].strip().isalpha()
    if _SAYS_WHEN.fullmatch(previous):
        return True
    quoted = before.endswith(('"', "“")) and text.startswith(('"', "”"), end)
    if _NAMES.fullmatch(previous) or (quoted and before.rstrip('"“ ')[-1:].isalpha()):
        return False
    # In "the treaty of 1919 imposes", what looks like a plural is a verb.
    plural = _COUNTED.match(text, end) or (previous != "of" and _PLURAL.match(text, end))
    counted = plural and not _DETERMINER.fullmatch(previous)
    return not (counted or _AMOUNT_OF.search(before))
