import re
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cutoff_tests.reports.markdown import summary
from cutoff_tests.results.decision import decide
from cutoff_tests.results.scores import scores

MARKUP = ["`", "```", "|", "\\", " ", "\n", "<b>", "@you", "[a](b)", "*a*", "http://a.b", "#1", "a", "~~~"]


def written(run, baseline=None):
    return summary(run, decide(run, baseline), scores(run))


def assert_inert(text):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    spans = [span for block in blocks for span in block.children or ()]
    assert "html_block" not in {block.type for block in blocks}
    assert {span.type for span in spans} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not [s for s in spans if s.type == "text" and re.search(r"@|#\d|://|www\.|:smile:", s.content)]


def test_it_opens_with_the_verdict_and_holds_the_tables(run, worse):
    text = written(worse, run)
    assert text.startswith("## The gate failed: a regression.")
    assert "| strategy | score | compliance | retention | clean | paper |" in text
    assert "REGRESSED" in text


def test_hostile_text_is_inert(hostile):
    text = written(hostile)
    assert_inert(text)
    assert "@someone" in text
    assert "\x1b" not in text


@settings(derandomize=True, database=None, max_examples=30, deadline=None)
@given(st.lists(st.sampled_from(MARKUP), max_size=8).map("".join))
def test_no_mix_of_markup_escapes(make_run, text):
    run = make_run(cases=2, skills={text: 0})
    outcomes = tuple(replace(o, question=text, expected=text) for o in run.outcomes)
    assert_inert(written(replace(run, outcomes=outcomes, notes=(text, text))))


def test_it_fits_a_comment_and_keeps_the_verdict(make_run):
    run = make_run(cases=2, skills={f"{number}{'😀' * 200}": 0.8 for number in range(60)})
    text = written(run, run)
    assert len(text.encode()) < 65_000
    assert text.startswith("## The gate passed")
    assert "were left out" in text
