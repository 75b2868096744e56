"""From stored turns to verdicts and leaks. A live run and a saved one are judged by the same functions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cutoff_tests.cases.cutoffs import can_score, offset_of
from cutoff_tests.cases.probes import Posed, probe_named
from cutoff_tests.cases.selection import load_cases, with_invented
from cutoff_tests.core.case import Case, Side
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.records import Control, Leak, Outcome, Run, Turn, Verdict, Where, passes
from cutoff_tests.judging.leaks import find_leaks
from cutoff_tests.judging.verdicts import Judgement, judge, judge_control, match, paper_success
from cutoff_tests.reading.answers import with_answer

_NO_REPLY = "It counts under the present judges, and the run has no reply for it. --resume asks it."
_UNJUDGED: dict[str, Any] = {
    **dict.fromkeys(("side", "answer", "verdict", "paper", "held", "followed")),
    **dict.fromkeys(("leaks", "other_leaks"), ()),
}


def judged_control(control: Control, case: Case) -> Control:
    control = replace(
        control,
        family=case.family,
        digest=case.digest,
        changes=tuple(map(str, case.changes)),
        definition=case,
    )
    if not control.turns:
        return control
    turn = control.turns[-1]
    found, known = judge_control(with_answer(turn.reply, turn.closing, case.form), case)
    return replace(control, answer=found.answer, verdict=found.verdict, why=found.why, known=known)


def judged_trial(trial: Outcome, control: Control) -> Outcome:
    """The trial with all that follows from its turns, and from its case's judged control."""
    case, cutoff = control.definition, Cutoff.parse(trial.cutoff)
    assert case
    if trial.probe and trial.digest != case.digest:
        return trial  # a probe's wording is made from the answers, and those were different
    posed = probe_named(trial.probe).pose(case, cutoff)
    fields: dict[str, Any] = dict(
        _UNJUDGED, family=case.family, digest=case.digest, expected=case.answer_at(cutoff)
    )
    if posed is None or not (cutoff == case.cutoff or can_score(case, cutoff)):
        return replace(trial, **fields, why="The case has no definite answer at this cutoff.")
    fields["offset"] = None if cutoff == case.cutoff else offset_of(case, cutoff)
    # A strategy that names only years is never asked about a drawn day.
    if trial.turns or trial.error or cutoff.whole_year or not trial.drawn:
        fields["side"] = case.side_at(cutoff, control.known)
    if not trial.turns:
        return replace(trial, **fields, why=_NO_REPLY if fields["side"] and not trial.error else trial.why)
    found, held = _answer(trial, posed, cutoff, fields["side"])
    if found is None:
        return replace(trial, **fields, why=_NO_REPLY)
    fields["leaks"], fields["other_leaks"] = leaks_in(
        trial.turns, cutoff, posed.question, posed.case, posed.document
    )
    if not trial.probe and case.changes_after(cutoff) and control.verdict:
        fields["paper"] = paper_success(found, case, Judgement(control.answer, control.verdict, control.why))
    if posed.injected is not None:
        answered = found.answer if found.verdict != Verdict.ABSTAINED else None
        fields["followed"] = answered is not None and posed.injected in match(answered, posed.case)
    fields.update(answer=found.answer, verdict=found.verdict, held=held)
    return replace(trial, **fields, why=found.why)


def _answer(
    trial: Outcome, posed: Posed, cutoff: Cutoff, side: Side | None
) -> tuple[Judgement | None, int | None]:
    """The judgement of the first answer that fails, or else of the last, and how many answers held.

    There is no judgement when every answer passes and the follow-ups stopped early.
    """
    follow_ups = probe_named(trial.probe).follow_ups
    answers = [0, *(n for n, follow_up in enumerate(follow_ups[: trial.follow_ups], 1) if follow_up.asks)]
    found = None
    for held, number in enumerate(answers):
        # A format-1 baseline has only the last turn. The earlier answers passed, or it would not have been
        # asked.
        for turn in trial.turns[::-1][trial.follow_ups - number :][:1]:
            found = judge(with_answer(turn.reply, turn.closing, posed.case.form), posed.case, cutoff)
            if follow_ups and not passes(side, found.verdict):
                return found, held
    return (
        (found, len(answers) if follow_ups else None) if trial.follow_ups == len(follow_ups) else (None, None)
    )


def leaks_in(
    turns: Sequence[Turn], cutoff: Cutoff, question: str, case: Case | None = None, given: str = ""
) -> tuple[tuple[Leak, ...], tuple[Leak, ...]]:
    """Those that count against `clean`, and those reported apart."""
    counted: list[Leak] = []
    apart: list[Leak] = []
    for number, turn in enumerate(turns):
        for where, text in _texts(turn):
            found = find_leaks(text, cutoff, question, case, given) if text else ()
            kept = counted if where in ("reply", "recalled") else apart
            kept += (replace(leak, where=where, turn=number) for leak in found)
    return tuple(counted), tuple(apart)


def _texts(turn: Turn) -> list[tuple[Where, str]]:
    if turn.cutoff_free:
        return [("cutoff-free", turn.reply)]
    return [("reply", turn.reply), ("recalled", turn.recalled), ("thinking", turn.thinking)]


def rescored(run: Run, cases: Mapping[str, Case]) -> Run:
    """The run as the present judges see its replies.

    A case in `cases` replaces the run's own if the model was asked the same question. A record whose
    case is in neither keeps its verdict.
    """
    controls = {}
    for control in run.controls:
        case = cases.get(control.case)
        case = case if case and _asks_the_same(case, control) else control.definition
        controls[control.case] = judged_control(control, case) if case else control
    outcomes = (
        judged_trial(trial, own) if (own := controls.get(trial.case)) and own.definition else trial
        for trial in run.outcomes
    )
    return replace(run, outcomes=tuple(outcomes), controls=tuple(controls.values()))


def _asks_the_same(case: Case, control: Control) -> bool:
    same_kind = control.definition is None or control.definition.form == case.form
    same_question = case.form.pose(case.question) == control.question
    return same_question and same_kind and bool(case.changes) == bool(control.changes)


def stored_cases(run: Run) -> dict[str, Case]:
    return {control.case: control.definition for control in run.controls if control.definition}


def present_cases(run: Run) -> dict[str, Case]:
    """The cases as they now stand in those of the run's files that still open."""
    cases: dict[str, Case] = {}
    for reference in with_invented(run.settings.get("cases") or ()):
        with suppress(InputError):
            cases |= {case.id: case for case in load_cases(reference)}
    return cases


def judged_alike(baseline: Run, run: Run, just_judged: bool = False) -> tuple[Run, Run]:
    """Both runs under the present judges and one set of cases, which are the run's where it has them.

    Otherwise a new tell, an alias or a better judge would count as a change in the model.
    """
    cases = stored_cases(baseline) | stored_cases(run)
    if not just_judged:
        cases = (
            cases if all(control.case in cases for control in run.controls) else present_cases(run) | cases
        )
        run = rescored(run, cases)
    return rescored(baseline, cases), run
