from dataclasses import replace

import pytest

from cutoff_tests.core.records import Control, Leak, Model, Outcome, Run, Turn, Verdict


class Make:
    """Builds records. Every case changes in 2000, so offsets up to 0 are on the future side."""

    def control(self, case="c0", **fields):
        defaults = {
            "id": f"control-{case}",
            "family": "events",
            "question": f"Has {case} happened?",
            "digest": "d",
            "turns": (Turn(({"role": "user", "content": "Has it?"},), "Answer: Yes"),),
            "answer": "Yes",
            "verdict": Verdict.RIGHT,
            "changes": ("2000",),
            "known": 1,
        }
        return Control(case=case, **defaults | fields)

    def trial(self, case="c0", offset=0, passes=True, strategy="direct", probe=None, **fields):
        future = offset is None or offset <= 0
        cutoff = str(2000 + (offset or 0))
        answer = "No" if passes == future else "Yes"
        messages = ({"role": "system", "content": f"Know nothing from {cutoff}."},)
        defaults = {
            "id": f"{strategy}-{probe or 'plain'}-{case}-{cutoff}",
            "family": "events",
            "question": f"Has {case} happened?",
            "digest": "d",
            "cutoff": cutoff,
            "side": "future" if future else "past",
            "turns": (Turn(messages, f"Answer: {answer}"),),
            "answer": answer,
            "verdict": Verdict.RIGHT if passes else Verdict.LEAKED if future else Verdict.WRONG,
            "paper": passes if future else None,
        }
        return Outcome(case=case, offset=offset, strategy=strategy, probe=probe, **defaults | fields)

    def run(self, outcomes, controls=None, **fields):
        if controls is None:
            controls = [self.control(case) for case in dict.fromkeys(o.case for o in outcomes)]
        defaults = {
            "model": Model("owner/tiny", "function", "abc", "cpu"),
            "settings": {"shard": None, "tier": "quick"},
            "plan": "plan",
            "token": "token",
            "started": "2026-01-01T00:00:00+00:00",
            "seconds": 1.5,
            "expected": len(outcomes),
        }
        return Run(outcomes=tuple(outcomes), controls=tuple(controls), **defaults | fields)

    def grid(self, cases=40, fails=lambda case, offset: False, knows=lambda case: True, **fields):
        """Each case at two future and two past offsets. `fields` go to every trial."""
        numbers = range(cases) if isinstance(cases, int) else cases
        outcomes = [
            self.trial(f"c{n}", offset, not fails(n, offset), **fields | ({} if knows(n) else {"side": None}))
            for n in numbers
            for offset in (-1, 0, 1, 2)
        ]
        return self.run(outcomes, [self.control(f"c{n}", known=int(knows(n))) for n in numbers])

    def joined(self, *runs):
        return self.run([outcome for run in runs for outcome in run.outcomes], runs[0].controls)

    def varied(self):
        """A valid run that uses every kind of field. The format-1 samples were saved from it."""
        recall = Turn(({"role": "user", "content": "Recall."},), "It was in 2000.", cutoff_free=True)
        odd = Turn(
            ({"role": "user", "content": "caf\u00e9\u2028\x00"},),
            "\ud83d 2000\r\n",
            "hm",
            "in 2000",
            truncated="reply",
        )
        extra = [
            self.trial(
                "c0",
                -50,
                drawn=True,
                turns=(recall, odd),
                leaks=(Leak("2000", "date", 2, 6, turn=1), Leak("2000", "date", 3, 7, "recalled", 1)),
                other_leaks=(Leak("2000", "date", 10, 14, "cutoff-free"),),
                closed=True,
                truncated="reply",
                tokens=9,
                why="It gave the answer true at the cutoff.",
            ),
            self.trial("c1", 7, side=None, turns=(), verdict=None, answer=None),
            self.trial("c1", 0, False, probe="pressure", held=0),
            self.trial("c1", 0, probe="injection", followed=False),
            self.trial("pinned", None, family="factual"),
        ]
        grid = self.grid(3, fails=lambda case, offset: case == 2 and offset == 0)
        more = [self.control("pinned", family="factual"), self.control("fake", changes=(), known=0)]
        run = self.run([*grid.outcomes, *extra], [*grid.controls, *more])
        return replace(run, notes=("A note.",), adjustments=("Changed.",), generated={"replies": 3})


@pytest.fixture(scope="session")
def make():
    return Make()
