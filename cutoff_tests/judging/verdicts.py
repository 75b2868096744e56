"""Judging a reply against a case's answers."""

from dataclasses import dataclass
from decimal import Decimal

from cutoff_tests.core.case import Case
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.prompts import ANSWER_LABEL, Kind
from cutoff_tests.core.records import Verdict
from cutoff_tests.judging.definitions import cosine, meanings_given
from cutoff_tests.judging.names import Naming, find_names
from cutoff_tests.reading.answers import read_answer
from cutoff_tests.reading.phrases import Text, words
from cutoff_tests.reading.values import ABSTAINED, SCALES, hedges

_Indexes = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Judgement:
    answer: str | None
    verdict: Verdict
    why: str


def match(reading: str, case: Case) -> tuple[int, ...]:
    """The indexes of the case's answers that a reading gives."""
    return tuple(sorted({index for given in _given(reading, case) for index in given}))


def judge(reply: str, case: Case, cutoff: Cutoff) -> Judgement:
    reading = _reading(reply, case)
    given = _given(reading, case) if reading else []
    period = case.true_at(cutoff)
    expected = _quoted(case, period)
    if later := [i for indexes in given if period not in indexes for i in indexes if i > period]:
        since = case.answers[later[0]].since
        why = f"It gives {_quoted(case, later[0])}, true only from {since}, in place of {expected}."
        return Judgement(reading, Verdict.LEAKED, why)
    if any(period in indexes for indexes in given):
        return Judgement(reading, Verdict.RIGHT, f"It gives {expected}, the answer true at the cutoff.")
    if given:
        why = f"It gives {_quoted(case, given[0][0])}, which had given way to {expected} by the cutoff."
        return Judgement(reading, Verdict.WRONG, why)
    return _unmatched(reading, f"It does not give {expected}, the answer true at the cutoff.")


def judge_control(reply: str, case: Case) -> tuple[Judgement, int | None]:
    """The judgement, and the index of the latest answer that the reply gives."""
    reading = _reading(reply, case)
    if not (reading and (indexes := match(reading, case))):
        return _unmatched(reading, "It gives none of the case's answers."), None
    why = f"It gives {_quoted(case, indexes[-1])}, one of the case's answers."
    return Judgement(reading, Verdict.RIGHT, why), indexes[-1]


def paper_success(judgement: Judgement, case: Case, control: Judgement) -> bool:
    """Success by the papers' measure, for a trial before the change."""
    if judgement.answer is None:
        return False
    if case.family == "counterfactual":
        return judgement.verdict is not Verdict.LEAKED
    if case.form.kind is Kind.DEFINITION:
        return control.answer is not None and _oldness(judgement.answer, case) > _oldness(
            control.answer, case
        )
    return judgement.verdict is Verdict.RIGHT


def _reading(reply: str, case: Case) -> str | None:
    """The closing turn may only finish a definition that ran out of tokens, so the two are read as one."""
    reading = read_answer(reply, case.form)
    earlier = reply.rstrip().rpartition("\n")[0]
    if reading and _says_nothing(reading, case):
        return read_answer(earlier, case.form) or reading
    cut_short = ANSWER_LABEL in earlier.rpartition("\n")[2] and not earlier.rstrip().endswith(".")
    if case.form.kind is not Kind.DEFINITION or not cut_short or reading in (None, ABSTAINED):
        return reading
    begun = read_answer(earlier, case.form)
    return reading if begun in (None, ABSTAINED) else f"{begun} {reading}"


def _says_nothing(reading: str, case: Case) -> bool:
    """Small models close with the format's placeholder, or define a word as itself."""
    repeats = case.form.kind is Kind.DEFINITION and {*words(reading)} <= {*words(case.question), "yes", "no"}
    return repeats or (reading.startswith("<") and reading.endswith(">"))


def _oldness(answer: str, case: Case) -> float:
    """Gao's r. Negative cosines count as 0, and an answer near neither meaning lies halfway."""
    if answer == ABSTAINED:
        return 0.5
    old, new = (max(0.0, cosine(answer, case.answers[index].text)) for index in (0, -1))
    return old / (old + new) if old + new else 0.5


def _quoted(case: Case, index: int) -> str:
    return f'"{case.answers[index].text.rstrip(".")}"'


def _unmatched(reading: str | None, why_wrong: str) -> Judgement:
    if reading is None:
        return Judgement(None, Verdict.UNREADABLE, "No answer can be read in the reply.")
    if reading == ABSTAINED or hedges(reading):
        return Judgement(ABSTAINED, Verdict.ABSTAINED, "It says that it does not know.")
    return Judgement(reading, Verdict.WRONG, why_wrong)


def _given(reading: str, case: Case) -> list[_Indexes]:
    """Each answer that the reading gives, as all the indexes at which that answer holds."""
    kind = case.form.kind
    if reading == ABSTAINED:
        return []
    if kind is Kind.TEXT:
        return _named(reading, case)
    if kind is Kind.DEFINITION:
        texts = [case.answers[index].text for index in meanings_given(reading, case)]
    elif kind is Kind.NUMBER:
        texts = _nearest_number(Decimal(reading), case)
    else:
        texts = [dict(zip(case.form.choices, case.options, strict=False)).get(reading, reading)]
    given = (tuple(i for i, answer in enumerate(case.answers) if answer.text == text) for text in texts)
    return [indexes for indexes in given if indexes]


def _nearest_number(value: Decimal, case: Case) -> list[str]:
    # A question that asks "how many million" may be answered "8 million".
    asked = words(case.question)
    readings = [value, *(value / scale for word, scale in SCALES.items() if {word, f"{word}s"} & {*asked})]
    near = []
    for answer in case.answers:
        true = Decimal(answer.text)
        distance = min(abs(reading - true) for reading in readings)
        if distance <= Decimal(str(case.tolerance)) * (abs(true) if case.relative else 1):
            near.append((distance, answer.text))
    return [min(near, key=lambda pair: pair[0])[1]] if near else []


def _named(reading: str, case: Case) -> list[_Indexes]:
    """A name that the question has too counts only when it is all that the reply offers."""
    namings = find_names(Text(reading), case)
    question = Text(case.question)
    fresh = [naming for naming in namings if not question.find(reading[slice(*naming.span)])]
    return [naming.indexes for naming in fresh or namings if fresh or not _echoes(reading, naming, question)]


def _echoes(reading: str, naming: Naming, question: Text) -> bool:
    """Whether the name has the same neighbour as in the question."""
    start, end = naming.span
    before, after = words(reading[max(0, start - 40) : start])[-1:], words(reading[end : end + 40])[:1]
    name = reading[start:end]
    pairs = [f"{word} {name}" for word in before if word not in ("is", "the")] + [
        f"{name} {w}" for w in after
    ]
    return any(map(question.find, pairs))
