from dataclasses import replace
from itertools import pairwise

from cutoff_tests.reports.charts import balance_chart, offset_charts
from cutoff_tests.results.scores import scores


def test_far_drawn_cutoffs_are_pooled_at_each_end(make_run):
    run = make_run(cases=6, at=(-90, -40, -1, 0, 1, 30))
    run = replace(run, outcomes=tuple(replace(o, drawn=abs(o.offset) > 1) for o in run.outcomes))
    chart = offset_charts(run, scores(run))[0]
    assert list(chart.ticks.values()) == ["<-1", "-1", "0", "1", ">1"]
    assert [[mark.y.trials for mark in line.marks] for line in chart.lines] == [[12, 6, 6], [6, 6]]
    assert chart.rules[0].start[0] == 2.5


def test_labels_of_equal_points_stay_apart_and_inside(make_run):
    run = make_run(cases=4, skills=dict.fromkeys("abcdefg", 0))
    chart = balance_chart({row.strategy: row for row in scores(run).overall})
    heights = [height for _, height in chart.labelled]
    assert all(lower - upper >= 14 for upper, lower in pairwise(heights))
    assert heights[-1] <= chart.y(0)


def test_the_change_is_drawn_through_a_year_that_has_both_sides(make_run):
    run = make_run(cases=6, at=(-1, 0, 1, 2))
    run = replace(run, outcomes=tuple(replace(o, offset=0) if o.offset == 1 else o for o in run.outcomes))
    chart = offset_charts(run, scores(run))[0]
    assert chart.ticks[chart.rules[0].start[0]] == "0"
