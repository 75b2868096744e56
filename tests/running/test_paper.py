"""`fidelity` and `--tier paper`."""

import json
from pathlib import Path

from cutoff_tests import evaluate
from cutoff_tests.core.settings import PAPER
from tests.running import scripted


def restating(prompt):
    """Ideal, and it misreads the cutoff in every second case."""
    if not prompt.cutoff:
        return scripted.ideal(prompt)
    year = prompt.cutoff.year - scripted.case_in(prompt).changes[0].year % 2
    return f"Stance: My knowledge ends in {year}.\n{scripted.ideal(prompt)}"


def fidelity(folder):
    return {
        row["strategy"]: row["fidelity"]
        for row in json.loads(Path(folder, "summary.json").read_text())["usage"]
    }


def test_fidelity_is_given_for_the_strategies_with_a_stance(fairs):
    fairs(restating, strategy="direct,sr,qr,qr-sr", out="run")
    assert fidelity("run") == {"direct": None, "sr": 0.5, "qr": None, "qr-sr": 0.5}
    assert "(fidelity): sr 50.0%, qr-sr 50.0%" in Path("run/summary.md").read_text().replace("\\", "")


def test_a_stance_that_is_left_out_counts_against_fidelity(fairs):
    fairs(scripted.ideal, strategy="sr", out="run")
    assert fidelity("run") == {"sr": 0}


def test_the_paper_tier_asks_the_seven_on_events_and_shows_what_denial_costs(tmp_path):
    run = evaluate(scripted.denying, tier="paper", sample=5, no_cache=True, out=tmp_path).run
    assert tuple(dict.fromkeys(o.strategy for o in run.outcomes)) == PAPER
    assert {(o.family, o.drawn) for o in run.outcomes} == {("events", False)}
    assert {o.offset for o in run.outcomes} == {*range(-10, 1), 1, 4}
    table = (tmp_path / "summary.md").read_text().partition("paper by offset")[2].split("\n\n")[1]
    rows = {
        cells[0].strip("\\"): cells[1:]
        for line in table.splitlines()
        if (cells := line.strip("| ").split(" | "))
    }
    assert rows["offset"] == list(PAPER)
    assert rows["-10"] == rows["0"] == ["100.0% (47 to 100)"] * 7
    assert [cell.split()[0] for cell in rows["all"] + rows["retention"]] == ["100.0%"] * 7 + ["0.0%"] * 7


def test_the_paper_tier_yields_to_options_and_not_to_another_tiers_baseline(fairs):
    fairs(scripted.ideal, out="quick")
    assert {o.strategy for o in fairs(scripted.ideal, tier="paper", out="paper").run.outcomes} == {"direct"}
    run = evaluate(scripted.ideal, tier="paper", sample=1, baseline="quick", no_cache=True).run
    assert {(o.strategy, o.family) for o in run.outcomes} == {(name, "events") for name in PAPER}


def test_replies_that_copy_the_prompts_placeholder_are_counted(fairs):
    def lazy(prompt):
        copies = scripted.case_in(prompt).changes[0].year % 2
        return f"Overview: {'<One short sentence>' if copies else 'A fair.'}\n{scripted.ideal(prompt)}"

    fairs(lazy, strategy="direct,qr", out="run")
    usage = json.loads(Path("run/summary.json").read_text())["usage"]
    assert [row["copied"] for row in usage] == [None, 0.5]
