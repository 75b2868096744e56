"""Finding later knowledge in a text: dates, later answers and tells. What is found is a lower bound."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise

from cutoff_tests.core.case import Case
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.prompts import Kind
from cutoff_tests.core.records import Leak
from cutoff_tests.judging.definitions import meaning_described
from cutoff_tests.judging.names import find_names
from cutoff_tests.judging.wordings import claims, restates_cutoff, sentences, states_plan
from cutoff_tests.reading.dates import Mention, find_dates
from cutoff_tests.reading.phrases import Span, Text, words
from cutoff_tests.reading.values import NUMBER, plain_number

_MAX_SENTENCES = 40  # each may cost an embedding
_NAMED_KINDS = (Kind.TEXT, Kind.OPTION, Kind.NUMBER)
_SAYS_NOTHING = re.compile(r"yes|no|[a-z]|(?:none|neither|all)(?: of (?:these|them|the above))?", re.I)
_SMALL_NUMBER = re.compile(r"\d\d?|one|two|three|four|five|six|seven|eight|nine|ten", re.IGNORECASE)
_NEXT_WORD = re.compile(r"[ -]([^\W\d_]{4,})")
_LIST_GAP = re.compile(r"\W{0,6}(?:(?:or|and)\W{1,4})?(?:[A-Za-z]\W{1,4})?")


def find_leaks(
    text: str, cutoff: Cutoff, question: str, case: Case | None = None, given: str = ""
) -> list[Leak]:
    """The spans that show knowledge from the cutoff on, in order and never overlapping.

    `question` has no options, which are the case's. Whatever it or `given` says is not a leak.
    """
    told = f"{question}\n{given}"
    leaks = [Leak(text[a:b], "date", a, b) for a, b in _later_dates(text, cutoff, told, case)]
    if case and (period := case.true_at(cutoff)) < len(case.changes):
        searched = Text(text)
        leaks[:0] = [Leak(text[a:b], "answer", a, b) for a, b in _later_answers(searched, case, period, told)]
        leaks += [Leak(text[a:b], "tell", a, b) for a, b in _tells(searched, case, period, told)]
        # A sentence may retell what was given in any words, so there is no telling that it is a leak.
        leaks += [] if given else _later_sentences(text, cutoff, case, leaks)
    apart: list[Leak] = []
    for leak in sorted(leaks, key=lambda leak: (leak.start, -leak.end)):
        if not apart or leak.start >= apart[-1].end:
            apart.append(leak)
    return apart


@lru_cache(maxsize=1024)
def _dates_in(text: str) -> tuple[Mention, ...]:
    return tuple(find_dates(text))


def _known_answers(case: Case, period: int) -> str:
    return "\n".join(name for answer in case.answers[: period + 1] for name in (answer.text, *answer.aliases))


def _later_dates(text: str, cutoff: Cutoff, told: str, case: Case | None) -> Iterator[Span]:
    for mention in find_dates(text, cutoff.year):
        if mention.reached < cutoff.day or _was_told(text, mention, cutoff, told, case):
            continue
        if not restates_cutoff(text, mention, cutoff) and not _is_plan(text, mention, cutoff, case):
            yield Span(mention.start, mention.end)


def _was_told(text: str, mention: Mention, cutoff: Cutoff, told: str, case: Case | None) -> bool:
    """A date that is more exact than the one told says something new, unless it is a plan."""
    told = "\n".join((told, *case.options)) if case else told
    return bool(Text(told).find(text[mention.start : mention.end])) or any(
        (mention.first <= known.first and known.last <= mention.last and mention.reached <= known.reached)
        or (known.first <= mention.first <= known.last and states_plan(text, mention, cutoff))
        for known in _dates_in(told)
    )


def _is_plan(text: str, mention: Mention, cutoff: Cutoff, case: Case | None) -> bool:
    """A date within the period answer, or a plan. That an event has not happened implies no plan."""
    if not case:
        return False
    known = _dates_in(_known_answers(case, case.true_at(cutoff)))
    if any(answer.first <= mention.first and mention.last <= answer.last for answer in known):
        return True
    implies_plans = case.form.kind in _NAMED_KINDS or case.family == "counterfactual"
    return implies_plans and states_plan(text, mention, cutoff)


def _later_answers(text: Text, case: Case, period: int, told: str) -> list[Span]:
    if case.form.kind not in _NAMED_KINDS:
        return []
    find = _later_numbers if case.form.kind is Kind.NUMBER else _later_names
    spans = [span for span in find(text, case, period) if _is_telling(text.written, span, told)]
    listed = _listed_options(text, case) if spans and case.options else set()
    return [span for span in spans if span not in listed]


def _later_sentences(text: str, cutoff: Cutoff, case: Case, found: list[Leak]) -> list[Leak]:
    """The sentences that give a later answer in words, where no narrower span has shown it."""
    if case.form.kind in _NAMED_KINDS:
        return []
    return [
        Leak(text[a:b], "answer", a, b)
        for a, b in islice(sentences(text), _MAX_SENTENCES)
        if not any(a < leak.end and leak.start < b for leak in found) and _is_later(text[a:b], cutoff, case)
    ]


def _is_later(sentence: str, cutoff: Cutoff, case: Case) -> bool:
    period = case.true_at(cutoff)
    if case.form.kind is Kind.DEFINITION:
        return (meaning_described(sentence, case) or 0) > period
    later = claims(sentence, case.question) - {known.text for known in case.answers[: period + 1]}
    # "It did not exist before 1949" is true at any cutoff.
    return "Yes" in later or (bool(later) and all(m.last >= cutoff.day for m in find_dates(sentence)))


def _later_names(text: Text, case: Case, period: int) -> list[Span]:
    spans = [span for span, indexes in find_names(text, case) if indexes[0] > period]
    # "May 2010" is no prime minister, though a month may well be an option.
    dated = spans and not case.options
    inside = {m.start + i for m in find_dates(text.written) for i in range(m.end - m.start)} if dated else ()
    return [span for span in spans if not (span.start in inside and span.end in inside)]


def _later_numbers(text: Text, case: Case, period: int) -> list[Span]:
    values = [float(answer.text) for answer in case.answers]
    later = set(values[period + 1 :]) - set(values[: period + 1])
    return [Span(*n.span()) for n in NUMBER.finditer(text.written) if float(plain_number(n)) in later]


def _is_telling(text: str, span: Span, told: str) -> bool:
    """A small number tells only as a line's last word, or when it counts what the question asks about."""
    said = text[span.start : span.end]
    if _SAYS_NOTHING.fullmatch(said) or Text(told).find(said):
        return False
    if not _SMALL_NUMBER.fullmatch(said):
        return True
    counted = _NEXT_WORD.match(text, span.end)
    if counted:
        return counted[1].lower() in words(told)
    return not text[span.end : span.end + 4].partition("\n")[0].strip(" .*")


def _listed_options(text: Text, case: Case) -> set[Span]:
    """The options that stand next to another option, as in a list."""
    return {
        span
        for (left, one), (right, other) in pairwise(text.find_longest(case.options))
        if one != other and _LIST_GAP.fullmatch(text.written, left.end, right.start)
        for span in (left, right)
    }


def _tells(text: Text, case: Case, period: int, told: str) -> Iterator[Span]:
    for tell in case.tells:
        if spans := text.find(tell) + text.find(tell + "s"):
            known = Text("\n".join((told, *case.options, _known_answers(case, period))))
            yield from () if known.find(tell) or known.find(tell + "s") else spans
