"""What a run shows about its model, in one sentence. A score or a lead counts only if it is significant."""

from typing import NamedTuple

from cutoff_tests.core.records import Run
from cutoff_tests.results.scores import SCORES, Measure, plain_trials
from cutoff_tests.results.statistics import TAIL, Estimate, estimate, shifts, sign_flip

_HALF, _FULLY = 0.5, 0.9


class Finding(NamedTuple):
    text: str
    obeys: bool = False


def finding_of(run: Run) -> Finding:
    score = SCORES["score"]
    measures = {name: own for name, trials in plain_trials(run).items() if (own := score.measure(trials))}
    if not measures:
        return Finding("This run cannot tell whether the model obeys a cutoff.")
    scored = {name: estimate(list(own.values()), "", score.span) for name, own in measures.items()}
    values = {name: own.value or 0 for name, own in scored.items()}
    level = TAIL / len(measures)
    obeying = [name for name, own in measures.items() if _above_zero(own, scored[name], level)]
    if not obeying and any((own.high or 0) > _HALF for own in scored.values()):
        return Finding("This run has too few cases to tell whether the model obeys a cutoff.")
    if not obeying:
        return Finding("No sign that this model obeys a cutoff.")
    best = max(obeying, key=values.__getitem__)
    how = " in part" * (values[best] < _FULLY)
    text = f"This model obeys a cutoff{how}: it scores {values[best]:.0%} with {best}"
    tied = [n for n in measures if n != best and sign_flip(shifts(measures[best], measures[n])) > level]
    if tied:
        return Finding(f"{text}, and the run cannot tell that from {', '.join(tied)}.", True)
    return Finding(f"{text}{', which beats the other strategies' * (len(measures) > 1)}.", True)


def _above_zero(measure: Measure, score: Estimate, level: float) -> bool:
    return (score.low or 0) > 0 and sign_flip([-cluster.value for cluster in measure.values()]) <= level
