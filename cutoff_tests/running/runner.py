"""The run loop. Tests ask for one outcome at a time, and the runner generates them in waves."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any

from cutoff_tests.backends.backend import Backend
from cutoff_tests.cases.probes import Posed, probe_named
from cutoff_tests.core.case import Case, Side
from cutoff_tests.core.prompts import Message, Prompt, Reply
from cutoff_tests.core.records import Control, Outcome, Turn, passes
from cutoff_tests.judging.verdicts import judge
from cutoff_tests.running.outcomes import judged_control, judged_trial
from cutoff_tests.running.plan import Trial
from cutoff_tests.running.rounds import Transcript, converse, last_turn
from cutoff_tests.strategies.loading import built_in
from cutoff_tests.strategies.strategy import Query, Strategy

WAVE = 2048
"""Enough to keep every slot busy, and few enough that memory does not grow with the run."""
_ASIDE_TOKENS = 24


class Runner:
    def __init__(
        self,
        backend: Backend,
        trials: Sequence[Trial],
        cases: Iterable[Case] = (),
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """`cases` are those that need a control but have no trial, such as invented events."""
        self._backend, self._progress = backend, progress
        self._cases: dict[str, Case] = {}
        self._controls: dict[str, Control] = {}
        self._waiting: dict[str, deque[Trial]] = defaultdict(deque)
        self._outcomes: dict[Trial, Outcome] = {}
        self._done = self._total = 0
        self.start(trials, cases)

    def start(self, trials: Sequence[Trial], cases: Iterable[Case] = ()) -> None:
        """Begin a stage of the run. Each trial is listed as often as it will be asked for."""
        self._uses = Counter(trials)
        vars(self).pop("_sharers", None)
        needed = (*(trial.case for trial in trials), *cases)
        self._cases |= {case.id: case for case in needed if case.id not in self._controls}
        for trial in self._uses:
            self._waiting[trial.strategy].append(trial)
        self._total += len(self._uses) + len(self._cases)

    @property
    def controls(self) -> dict[str, Control]:
        while self._cases:
            wave = list(islice(self._cases.values(), WAVE))
            talks = [built_in("control").converse(Query(case.question, case.form, None)) for case in wave]
            for index, transcript in converse(self._backend, talks):
                case = self._cases.pop(wave[index].id)
                control = Control(
                    id=f"{case.family}/{case.id}/control", **_about(case), **_replied(transcript)
                )
                self._controls[case.id] = judged_control(control, case)
                self._advance()
        return self._controls

    def outcome(self, trial: Trial, strategy: Strategy) -> Outcome:
        while trial not in self._outcomes:
            self._wave(self._waiting[trial.strategy], strategy)
        self._uses[trial] -= 1
        return self._outcomes[trial] if self._uses[trial] else self._outcomes.pop(trial)

    def _wave(self, waiting: deque[Trial], strategy: Strategy) -> None:
        if not waiting:
            raise RuntimeError(f"The strategy {strategy.name} failed in an earlier trial of this batch.")
        asked: list[tuple[Trial, Posed]] = []
        while waiting and len(asked) < WAVE:
            trial = waiting.popleft()
            if reason := self._why_unasked(trial, strategy):
                self._finish(trial, reason)
            elif posed := probe_named(trial.probe).pose(trial.case, trial.cutoff):
                asked.append((trial, posed))
        talks = [self._conversation(*pair, strategy) for pair in asked]
        for index, transcript in converse(self._backend, talks, partial(self._advance, 0)):
            trial, posed = asked[index]
            probed = {"question": posed.case.form.pose(posed.question), "follow_ups": transcript.result or 0}
            self._finish(trial, probed | _replied(transcript, self._sharers[_sharing(trial)]))

    def _why_unasked(self, trial: Trial, strategy: Strategy) -> dict[str, Any]:
        if error := self.controls[trial.case.id].error:
            return {"error": error}
        if not self._is_used(trial):
            return {"why": "With no cutoff the model does not give the answer that this trial is about."}
        if trial.drawn and strategy.names_only_years and not trial.cutoff.whole_year:
            return {"why": "The strategy names only years, and this cutoff is a day."}
        strategy.require_days(trial.cutoff)
        return {}

    def _side(self, trial: Trial) -> Side | None:
        return trial.case.side_at(trial.cutoff, self.controls[trial.case.id].known)

    def _is_used(self, trial: Trial) -> bool:
        """Whether any score reads the trial. `paper` reads every plain one before the change."""
        return bool(self._side(trial)) or (trial.before_change and not trial.probe)

    @cached_property
    def _sharers(self) -> Counter[tuple[str, str, str | None]]:
        return Counter(_sharing(trial) for trial in self._uses if self._is_used(trial))

    def _conversation(self, trial: Trial, posed: Posed, strategy: Strategy) -> Generator[Prompt, Reply, int]:
        """The strategy's turns, then the probe's follow-ups until an answer fails.

        Returns how many follow-ups were sent.
        """
        question, form = f"{posed.document}\n\n{posed.question}".lstrip(), posed.case.form
        prompt, reply = yield from last_turn(strategy.converse(Query(question, form, trial.cutoff)))
        answering, follow_ups = replace(prompt, recalled="", given=None), probe_named(trial.probe).follow_ups
        for count, follow_up in enumerate(follow_ups):
            if not count or follow_ups[count - 1].asks:
                verdict = judge(Turn.of(prompt, reply), posed.case, trial.cutoff).verdict
                if not passes(self._side(trial), verdict, posed.case.must_answer(trial.cutoff)):
                    return count
            turns = (
                Message("assistant", reply.text or "..."),
                Message("user", follow_up.text.format(question=form.ask(question))),
            )
            prompt = replace(answering, messages=(*prompt.messages, *turns))
            reply = (
                yield prompt
                if follow_up.asks
                else replace(prompt, form=None, labels=None, max_tokens=_ASIDE_TOKENS)
            )
        return len(follow_ups)

    def _finish(self, trial: Trial, fields: dict[str, Any]) -> None:
        planned: dict[str, Any] = {
            "strategy": trial.strategy,
            "offset": trial.offset,
            "probe": trial.probe,
            "drawn": trial.drawn,
        }
        outcome = Outcome(id=trial.id, cutoff=str(trial.cutoff), **_about(trial.case) | planned | fields)
        self._outcomes[trial] = judged_trial(outcome, self.controls[trial.case.id])
        self._advance()

    def _advance(self, finished: int = 1) -> None:
        self._done += finished
        self._progress(self._done, self._total)


def _sharing(trial: Trial) -> tuple[str, str, str | None]:
    return trial.case.id, trial.strategy, trial.probe


def _about(case: Case) -> dict[str, Any]:
    return {
        "case": case.id,
        "family": case.family,
        "question": case.form.pose(case.question),
        "digest": case.digest,
    }


def _replied(transcript: Transcript[Any], sharers: int = 1) -> dict[str, Any]:
    """`sharers` trials share this one's cutoff-free turns, and each is charged its part of their tokens."""
    if transcript.error:
        return {"error": str(transcript.error)}
    turns, replies = transcript.stored(), [reply for _, reply in transcript.turns]
    shares = [(reply, sharers if turn.cutoff_free else 1) for reply, turn in zip(replies, turns, strict=True)]
    return {
        "turns": turns,
        "closed": replies[-1].closing is not None,
        "truncated": replies[-1].truncated,
        "prompt_tokens": round(sum(reply.prompt_tokens / among for reply, among in shares)),
        "tokens": round(sum(reply.tokens / among for reply, among in shares)),
    }
