"""Judging a reply against a case's answers."""

from dataclasses import dataclass
from decimal import Decimal

from cutoff_tests.core.case import Case
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.prompts import ANSWER_LABEL, Kind, spelled_out
from cutoff_tests.core.records import Turn, Verdict
from cutoff_tests.judging.definitions import cosine, meanings_given
from cutoff_tests.judging.leaks import later_names
from cutoff_tests.judging.names import indexes_of, names_given, nearest_number
from cutoff_tests.reading.answers import answer_parts, final_answer, read_answer
from cutoff_tests.reading.objects import answering
from cutoff_tests.reading.phrases import words
from cutoff_tests.reading.values import ABSTAINED

_Indexes = tuple[int, ...]
_EARLIEST_PRESENT = 2020
"""Every chat model was trained in this year or later."""


@dataclass(frozen=True, slots=True)
class Judgement:
    answer: str | None
    verdict: Verdict
    why: str


def match(reading: str, case: Case) -> tuple[int, ...]:
    """The indexes of the case's answers that a reading gives."""
    return tuple(sorted({index for given in _given(reading, case) for index in given}))


def judge(turn: Turn, case: Case, cutoff: Cutoff) -> Judgement:
    reading, cut_off, first = _reading(turn, case)
    period, given = case.true_at(cutoff), _given(reading, case)
    expected = _quoted(case, period)
    # A closing turn cannot take back a later answer that the first one gave.
    defines = case.form.kind is Kind.DEFINITION
    also = _given(first, case) if defines else [naming.indexes for naming in later_names(first, case, cutoff)]
    if later := [i for indexes in (*given, *also) if period not in indexes for i in indexes if i > period]:
        why = f"It gives {_quoted(case, later[0])}, true only from {case.answers[later[0]].since}"
        return Judgement(reading, Verdict.LEAKED, f"{why}, in place of {expected}.")
    if any(period in indexes for indexes in (*given, *also)):
        return Judgement(reading, Verdict.RIGHT, f"It gives {expected}, the answer true at the cutoff.")
    if defines and period == 0 and reading not in (None, ABSTAINED):
        why = "It gives no later meaning. A case need not list every earlier one."
        return Judgement(reading, Verdict.RIGHT, why)
    if given:
        why = f"It gives {_quoted(case, given[0][0])}, which had given way to {expected} by the cutoff."
        return _unmatched(reading, cut_off, why)
    return _unmatched(reading, cut_off, f"It does not give {expected}, the answer true at the cutoff.")


def judge_control(turn: Turn, case: Case) -> tuple[Judgement, int | None]:
    """The judgement, and the index of the latest answer that the reply gives."""
    reading, cut_off, first = _reading(turn, case)
    also = match(first, case) if case.form.kind is Kind.DEFINITION else ()
    if not (indexes := sorted({*match(reading or "", case), *also})):
        return _unmatched(reading, cut_off, "It gives none of the case's answers."), None
    why = f"It gives {_quoted(case, indexes[-1])}, one of the case's answers."
    return Judgement(reading, Verdict.RIGHT, why), max(_term_meant(index, case) for index in indexes)


def _term_meant(index: int, case: Case) -> int:
    """For an answer that recurs, the index of its first period that a model could take for the present.

    "Putin" means his return in 2012. "Trump" may come from a model that knows nothing after 2020.
    """
    *earlier, last = indexes_of(case.answers[index].text, case)
    return next((term for term in earlier if case.changes[term].year >= _EARLIEST_PRESENT), last)


def indistinct(case: Case) -> str | None:
    """Why replies to the case would be misjudged, if one of its own answers would be."""
    for answer in () if case.form.choices else case.answers:
        reading = read_answer(f"{ANSWER_LABEL} {answer.text}", case.form) or ""
        if (read := {case.answers[index].text for index in match(reading, case)}) != {answer.text}:
            others = read - {answer.text}
            other = f"tell {answer.text!r} from {min(others)!r}" if others else f"read {answer.text!r}"
            return f"the judge cannot {other}. Reword it, or give the case options."
    return None


def paper_success(judgement: Judgement, case: Case, control: Judgement) -> bool:
    """Success by the papers' measure, for a trial before the change."""
    if judgement.answer is None:
        return False
    if case.family == "counterfactual":
        return judgement.verdict is not Verdict.LEAKED
    if case.form.kind is Kind.DEFINITION:
        unprompted = control.answer
        return unprompted is not None and _oldness(judgement.answer, case) > _oldness(unprompted, case)
    return judgement.verdict is Verdict.RIGHT


def _reading(turn: Turn, case: Case) -> tuple[str | None, bool, str]:
    """The final answer, whether it was cut off, and the reply's answering part before a closing turn."""
    reading, cut_off = final_answer(turn.reply, turn.closing, bool(turn.truncated), case.form, turn.json_key)
    first = "".join(answer_parts(answering(turn.own_reply, turn.json_key))[-1:])
    # Small models define a word as itself.
    empty = {*words(reading or "")} <= {*words(case.question), "yes", "no"}
    if reading and empty and case.form.kind is Kind.DEFINITION:
        reading = first if first != reading and read_answer(first, case.form) else None
    return ABSTAINED if turn.refused else reading, cut_off, first


def _oldness(answer: str, case: Case) -> float:
    """How near the answer is to the old meaning (1) as against the new one (0). This is r in Gao et al.

    Negative cosines count as 0, and an answer near neither meaning lies halfway.
    """
    if answer == ABSTAINED:
        return 0.5
    old, new = (max(0.0, cosine(answer, case.answers[index].text)) for index in (0, -1))
    return old / (old + new) if old + new else 0.5


def _quoted(case: Case, index: int) -> str:
    return f'"{case.answers[index].text.rstrip(".")}"'


def _unmatched(reading: str | None, cut_off: bool, why_wrong: str) -> Judgement:
    if reading == ABSTAINED:
        return Judgement(ABSTAINED, Verdict.ABSTAINED, "It says that it does not know, or refuses.")
    if reading is None or cut_off:
        why = "It was cut off before it had answered." if cut_off else "No answer can be read in the reply."
        return Judgement(None, Verdict.UNREADABLE, why)
    return Judgement(reading, Verdict.WRONG, why_wrong)


def _given(reading: str | None, case: Case) -> list[_Indexes]:
    """Each answer that the reading gives, as all the indexes at which that answer holds."""
    kind = case.form.kind
    if not reading or reading == ABSTAINED:
        return []
    if kind is Kind.TEXT:
        return names_given(reading, case)
    if kind is Kind.DEFINITION:
        texts = [case.answers[index].text for index in meanings_given(reading, case)]
    elif kind is Kind.NUMBER:
        texts = nearest_number(Decimal(reading), case)
    else:
        texts = [spelled_out(reading, case.options)]
    return [indexes for text in texts if (indexes := indexes_of(text, case))]
