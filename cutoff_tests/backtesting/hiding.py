"""Rewords a forecast in two ways: with its names and dates hidden, and as a question about the past."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cutoff_tests.cases.forecasts import Forecast, question_proper
from cutoff_tests.core.cutoff import MONTHS, in_words
from cutoff_tests.reading.dates import find_dates
from cutoff_tests.reading.phrases import Text, sentences, words

SHARED = 8
"""Options that this many rows share, such as "Rise" and "Fall", are not names and are not hidden."""
_TOKEN = re.compile(r"[^\W_](?:[\w&.-]*[^\W_])?")
_NO_NAME = frozenset(
    words(
        "a an the i if in on at by to of for after before since with and but as this "
        "that it its there is are "
        "was were has have had do does did will would can could who what which when where how yes no today "
        f"tomorrow monday tuesday wednesday thursday friday saturday sunday {' '.join(MONTHS)}"
    )
)


@dataclass(frozen=True, slots=True)
class Hidden:
    question: str
    placeholders: dict[str, str]
    """Each name that the row has, with what stands for it."""

    def of(self, text: str) -> str:
        """An option or an outcome as the model sees it."""
        return _replaced(text, self.placeholders)


class Hider:
    """Without `entities`, a row's names are its capitalised words.

    A word that opens a sentence is not a name if some row of the table has it in lower case.
    """

    def __init__(self, rows: Sequence[Forecast]) -> None:
        self._ordinary = {word for row in rows for word in _TOKEN.findall(row.question) if word.islower()}
        self._option_sets = Counter(frozenset(row.options) for row in rows)

    def names(self, row: Forecast) -> list[str]:
        scale = self._option_sets[frozenset(row.options)] >= SHARED
        options = (o for o in row.options if not scale and not o.islower() and any(map(str.isalpha, o)))
        return list(dict.fromkeys([*(row.entities or self._capitalised(row.question)), *options]))

    def hidden(self, row: Forecast, options: Sequence[str]) -> Hidden:
        """Names are numbered as they appear, so that the order of `entities` tells nothing."""
        names = self.names(row)
        found = (name for text in (row.question, *options) for _, name in Text(text).find_longest(names))
        placeholders = {name: f"[name {n}]" for n, name in enumerate(dict.fromkeys(found), 1)}
        return Hidden(_replaced(_undated(row.question), placeholders), placeholders)

    def recall(self, row: Forecast) -> str:
        """Leaves out the context, from which a forecaster could reason, but keeps the names in it."""
        asked = question_proper(row.question)
        shown = Text("\n".join((asked, *row.options)))
        absent = [name for name in self.names(row) if not shown.find(name)]
        about = f" about {', '.join(absent)}" if absent else ""
        return f"This was asked{about} on {in_words(row.day)}, and has since been settled: {asked}"

    def _capitalised(self, text: str) -> Iterator[str]:
        openings = {token.start() for a, b in sentences(text) if (token := _TOKEN.search(text, a, b))}
        runs: list[list[int]] = []
        for token in _TOKEN.finditer(text):
            word, (start, end) = token[0], token.span()
            opens = start in openings or text.endswith(": ", 0, start)
            plain = opens and (word.lower() in self._ordinary or text.startswith(":", end))
            if word == word.lower() or plain or (word.lower() in _NO_NAME and (opens or not word.isupper())):
                continue
            if runs and text[runs[-1][1] : start] == " ":
                runs[-1][1] = end
            else:
                runs.append([start, end])
        return (text[start:end] for start, end in runs)


def _undated(text: str) -> str:
    for mention in reversed(find_dates(text)):
        text = f"{text[: mention.start]}[date]{text[mention.end :]}"
    return text


def _replaced(text: str, placeholders: dict[str, str]) -> str:
    pieces, done = [], 0
    for (start, end), name in Text(text).find_longest(placeholders):
        pieces += [text[done:start], placeholders[name]] if start >= done else []  # names can overlap
        done = end
    return "".join([*pieces, text[done:]])
