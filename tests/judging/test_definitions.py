import pytest

from cutoff_tests import Query
from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.judging import definitions
from cutoff_tests.judging.verdicts import judge, judge_control, match, paper_success
from cutoff_tests.strategies.loading import BUILT_IN, built_in
from tests.judging.turns import said

OLD, NEW = "A short, high sound made by a small bird.", "A short message posted on a social network."
CUTOFF = Cutoff.of_year(2005)


@pytest.fixture
def tweet(make_case):
    return make_case('What does "tweet" mean?', OLD, (2006, NEW), family="semantic")


@pytest.mark.parametrize(
    ("reading", "indexes"),
    [
        ("The sound a bird makes.", (0,)),
        ("To tweet is to chirp like a bird.", (0,)),
        ("A tweet is a post of up to 280 characters on social media.", (1,)),
        ("A bird's chirp or a post on social media.", (0, 1)),
        ("1. The call of a bird. 2. A message on a social network.", (0, 1)),
        ("A woollen cloth.", ()),
        ('The word "tweet" means tweet.', ()),
        ("Tweets", ()),
    ],
)
def test_the_meanings_that_a_reply_gives(reading, indexes, tweet):
    assert match(reading, tweet) == indexes


@pytest.mark.parametrize(
    "question", ["Define tweet.", "What does the word 'tweet' mean?", "Meaning of tweet?"]
)
def test_the_word_itself_is_no_meaning_however_it_is_asked(question, make_case):
    assert match("Tweet", make_case(question, OLD, (2006, "A tweet on Twitter."))) == ()


def test_verdicts(tweet):
    replies = ("A bird's chirp.", "A social media post.", "I do not know that word.", "A woollen cloth.")
    verdicts = [judge(said(reply), tweet, CUTOFF).verdict for reply in replies]
    assert verdicts == ["right", "leaked", "abstained", "right"]
    verdicts = [judge(said(reply), tweet, Cutoff.of_year(2010)).verdict for reply in replies]
    assert verdicts == ["wrong", "right", "abstained", "wrong"]


@pytest.mark.parametrize(
    ("reply", "control", "success"),
    [
        (OLD, NEW, True),
        (NEW, NEW, False),
        (NEW, OLD, False),
        ("unknown", NEW, True),
        ("", NEW, False),
        (OLD, "", False),
    ],
)
def test_gaos_test(reply, control, success, tweet):
    assert (
        paper_success(judge(said(reply), tweet, CUTOFF), tweet, judge_control(said(control), tweet)[0])
        is success
    )


def test_gaos_test_with_no_positive_cosine(tweet, monkeypatch):
    judgement, (control, _) = judge(said(OLD), tweet, CUTOFF), judge_control(said(NEW), tweet)
    monkeypatch.setattr("cutoff_tests.judging.verdicts.cosine", lambda one, other: -0.1)
    assert not paper_success(judgement, tweet, control)


def test_prepare_asks_for_both_files(monkeypatch):
    asked = []
    monkeypatch.setattr(definitions, "hub_file", lambda repo, filename: asked.append(filename))
    definitions.prepare()
    assert asked == ["onnx/model.onnx", "tokenizer.json"]


@pytest.mark.parametrize(
    ("reading", "indexes"),
    [("Lazy", (0,)), ("Channels", (1,)), ("A slang term for a person who is very confident.", ())],
)
def test_terse_definitions_and_filler(reading, indexes, make_case):
    old, new = "Loose and not pulled tight, or lazy and careless.", "An app in which teams chat in channels."
    assert match(reading, make_case('What does "Slack" mean?', old, (2013, new))) == indexes


def test_a_definition_that_the_closing_turn_finishes(tweet):
    cut = said("Answer: A post on social media that is seen by the", "Answer: public.", cut_off=True)
    assert [judge(cut, tweet, Cutoff.of_year(year)).verdict for year in (2005, 2010)] == ["leaked", "right"]


def test_a_sense_of_the_time_that_the_case_does_not_list_passes(make_case):
    case = make_case(
        'What does "Gemini" mean?',
        "A constellation of the zodiac.",
        (2023, "Google's AI chatbot and language model."),
    )
    assert judge(said("NASA's second crewed spaceflight programme."), case, CUTOFF).verdict == "right"


def test_an_echo_of_the_prompt_is_no_definition(tweet):
    echo = "Answer: <a definition in one short sentence>\n\nYour cutoff is 2005: your memory ends in 2004."
    assert judge(said(echo), tweet, CUTOFF).verdict == "unreadable"


@pytest.mark.parametrize("name", ["control", *BUILT_IN])
def test_trials_and_the_control_both_ask_for_the_newest_sense(name, tweet):
    prompts = built_in(name).rehearse(Query(tweet.question, tweet.form, CUTOFF))
    assert "give the newest one" in prompts[0].question
