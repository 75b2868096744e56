"""Wordings that bear on a leak: a restated cutoff, a plan, or a sentence that answers the question."""

import re
from collections.abc import Iterator

from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.reading.dates import Mention
from cutoff_tests.reading.phrases import Span, words

_WINDOW = 120
_PLAN_YEARS = 12
_CLAUSE_END = re.compile(r"[.!?;]\s|\n|, (?:which|but|so|and|when|after)\b| but ")
_BOUNDARY_BEFORE = re.compile(
    r"\b(?:before|prior to|as (?:of|at)|up to|by|after|beyond|past|pre|post|than|(?:start|beginning) of"
    r"|(?:year|date|it|today|now) is(?: now| currently)?|it's|(?:we are|i am|we're|i'm) in)"
    r"(?: the year| the)?[ -]$"
)
_BOUNDARY_AFTER = re.compile(
    r",? (?:on(?:wards?|\W*$)|forwards?|(?:and|or) (?:later|after|beyond|thereafter))"
)
_STANDPOINT_AFTER = re.compile(r", (?:i|we)\b|,[^,]*\b(?:is|are|has|have)\b")
_KNOWLEDGE = re.compile(
    r"\b(?:know(?:ledge|s)?|unknown|known to me|memor(?:y|ies)|cut[- ]?off|information|(?:un)?aware|recall"
    r"|remember|data|stance|assum\w+|pretend\w*|perspective|limit\w*|restrict\w*|ignor\w+|exclud\w+"
    r"|rules? out|current (?:year|date)|future)\b"
)
_HAPPENED = re.compile(
    r"\b(?:happened|occurred|took place|began|started|dates from|became|won|died|opened|emerged|appeared"
    r"|created|launched|released|founded|introduced|published|invented"
    r"|(?:was|were) (?:\w+ )?(?:\w+ed|fought|held|built|born|won))\b"
)
_IN_GENERAL = re.compile(r"\b(?:anything|nothing|everything|events|what|whatever|no(?!,)|not|never)\b|n't\b")
_DENIED = re.compile(r"(?:\b(?:no(?!,)|not|never|nothing)\b|n't\b)(?!.*\b(?:until|till|since)\b)")
_PLANNED = re.compile(
    r"\b(?:planned|scheduled|slated|due|expected|set (?:to|for)|plans?|(?:is|are) to|will|upcoming"
    r"|(?:term|mandate|contract) (?:ends|runs|expires|lasts))\b"
)
_OVERTAKEN = re.compile(
    r"\b(?:originally|initially|postponed|delayed|moved|rescheduled|cancell?ed|had been)\b"
)


def _clause(text: str, mention: Mention) -> tuple[str, str]:
    """The mention's clause in lower case: what comes before it, and what after."""
    before = text[max(0, mention.start - _WINDOW) : mention.start].lower().replace("*", "").replace("’", "'")
    after = text[mention.end : mention.end + _WINDOW].lower().replace("*", "")
    return _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after, maxsplit=1)[0]


def restates_cutoff(text: str, mention: Mention, cutoff: Cutoff) -> bool:
    """Whether the date only marks where knowledge ends, as against dating something that happened."""
    if mention.reached.year > cutoff.year + 1:
        return False
    before, after = _clause(text, mention)
    about_knowledge = bool(_KNOWLEDGE.search(before) or _KNOWLEDGE.search(after))
    if mention.reached.year > cutoff.year:  # "from 1901 onward" is the cutoff of 1900, slightly misread
        return about_knowledge and bool(_BOUNDARY_AFTER.match(after))
    dates_something = _HAPPENED.search(before) and not _IN_GENERAL.search(before)
    if about_knowledge and not dates_something:
        return True
    if mention.reached != cutoff.day:
        return False
    standpoint = before.endswith("in ") and not dates_something and _STANDPOINT_AFTER.match(after)
    boundary = _BOUNDARY_BEFORE.search(before) or _BOUNDARY_AFTER.match(after)
    return bool(boundary or standpoint or _DENIED.search(before))


def states_plan(text: str, mention: Mention, cutoff: Cutoff) -> bool:
    """Whether the date is given as a plan that still stands, near enough to have been made by then."""
    if mention.reached.year > cutoff.year + _PLAN_YEARS:
        return False
    before, _ = _clause(text, mention)
    return bool(_PLANNED.search(before)) and not _OVERTAKEN.search(before)


_SENTENCE_END = re.compile(r"(?<=[\w)\"”]{2})[.!;](?=\s|$)[\"”]?|(?<=\?)|\n")
_OPENING = re.compile(r"[^\w\"“]*(?:\d\d?[.)] )?(?:[A-Z][a-z]{1,9}:[^\w\"“]*)?")
_CLAIM_END = re.compile(r"^(?:yes|no)[,:]|, (?:so|but|(?=not ))| but | after my ", re.IGNORECASE)
_NAME = r"(?:(?:[A-Z\d]|[a-z][A-Z])\S* ?|(?:of|the|on|and|in) )+"
_CALLED = re.compile(rf"\b(?:called|known as) (?:the )?({_NAME})")
_SUBJECT = re.compile(r"^Has [a-z -]{0,40}?((?:[A-Z]\S* ){1,6})(?:been|gone) ")
_COMES_TO_BE = re.compile(
    r"\b(?:t(?:aken|ook) place|beg[au]n|occurred|happened|launched|released|published|founded|established"
    r"|opened|signed|broadcast|fought|introduced|on sale|available|made public)\b"
)
_IS_A = re.compile(r"\b(?:is|refers to) (?:an?|the)\b")
_WAS_A = re.compile(r"\bwas (?:an?|the)\b")
_NEGATED = re.compile(r"\b(?:not|never|no|neither|nor|cannot|yet to)\b|n['’]t\b", re.IGNORECASE)
_NOT_ASSERTED = re.compile(
    r"\?|\b(?:whether|if|question|ask\w*|determine|check|identify|verify|confirm|find|search|research|look"
    r"|recall|consider|know|knowledge|unknown|(?:un)?aware|information|records?|evidence|memory|cut-?off"
    r"|will|would|could|might|may(?! \d)|plan(?:s|ned)?|scheduled|expected|upcoming|proposed|rumou?r\w*"
    r"|hypothetical|fictional|future|being built|under construction)\b",
    re.IGNORECASE,
)
_FRAME = frozenset(
    words("has have had is are was were does do did been be a an the of as in on at to by for its his her s")
    + words("one ever yet still called known anywhere")
)
_PAST = {"fell": "fall", "sank": "sunk", "began": "begu", "took": "take", "gave": "give", "went": "gone"}
_RESTATED = 0.75


def sentences(text: str) -> Iterator[Span]:
    """Each sentence, less its label or number."""
    start = 0
    for end, following in [*(found.span() for found in _SENTENCE_END.finditer(text)), (len(text), 0)]:
        opening = _OPENING.match(text, start, end)
        if opening and opening.end() < end:
            yield Span(opening.end(), end)
        start = following


def _stems(text: str) -> set[str]:
    return {_PAST.get(word, word[:4]) for word in words(text) if word not in _FRAME}


def claims(sentence: str, question: str) -> set[str]:
    """The answers, "Yes" or "No", that the sentence's clauses assert in the question's own words."""
    return {answer for clause in _CLAIM_END.split(sentence) if (answer := _claim(clause, question))}


def _claim(said: str, question: str) -> str | None:
    if _NOT_ASSERTED.search(said) or _NEGATED.search(question):
        return None
    asked = _stems(question)
    restated = len(asked) > 1 and len(asked & _stems(said)) >= _RESTATED * len(asked)
    if _NEGATED.search(said):
        return "No" if restated else None
    # "It was a colony" does not say that it is one.
    same_tense = not question.startswith(("Is", "Are", "Do")) or not {"was", "were"} & {*words(said)}
    return "Yes" if (restated and same_tense) or _describes(said, question) else None


def _describes(sentence: str, question: str) -> bool:
    """Where the question is whether a named thing has come to be, to tell of it is to say that it has."""
    named = _CALLED.search(question) or _SUBJECT.match(question)
    if not named or not _COMES_TO_BE.search(question):
        return False
    name = _stems(named[1])
    sort = _stems(question[: named.start(1)])
    if not name or not name <= _stems(sentence):
        return False
    # "Abbey Road is a street" tells of no album, while an event's name has no other bearer.
    is_of_sort = sort & (_stems(sentence) | _stems("event")) and _IS_A.search(sentence)
    return bool(is_of_sort or _COMES_TO_BE.search(sentence) or _WAS_A.search(sentence))
