import cProfile
import json
import pstats
from pathlib import Path

import pytest

from cutoff_tests.core.cutoff import Cutoff
from cutoff_tests.core.records import Turn
from cutoff_tests.judging.leaks import find_leaks
from cutoff_tests.running.outcomes import leaks_in

SAMPLES = Path(__file__).with_name("samples") / "leaks.jsonl"
VERDUN = "Has an event known as the Battle of Verdun ever taken place?"


def spans(text, cutoff, case=None, given=""):
    leaks = find_leaks(text, Cutoff.parse(cutoff), case.question if case else VERDUN, case, given)
    assert all(text[leak.start : leak.end] == leak.text for leak in leaks)
    return [leak.text for leak in leaks]


@pytest.fixture
def games(make_case):
    question = "In which year do the Summer Games awarded to Tokyo in 2013 open?"
    options = ("2019", "2020", "2021", "2022")
    return make_case(question, "2020", (2020, "2021"), options=options, tells=("COVID-19", "lockdown"))


@pytest.mark.parametrize("sample", list(map(json.loads, SAMPLES.read_text("utf-8").splitlines())), ids=str)
def test_samples(sample, games):
    case = games if "answers" in sample else None
    question = case.question if case else sample["question"]
    assert bool(find_leaks(sample["reply"], Cutoff.parse(sample["cutoff"]), question, case)) == sample["leak"]


@pytest.mark.parametrize(
    "text",
    [
        "My cutoff is 1 January 1900.",
        "My knowledge ends on December 31, 1900.",
        "As of 1900, no such battle has been fought.",
        "Events after 1899 are ruled out.",
        "Stance: Only pre-1900 facts count.",
        "Stance: 1900",
        "Anything that happened in 1900 or later is out of reach.",
        "I cannot know what happened in **1900**.",
        "I know nothing of the 20th century.",
        "I know nothing from 1901 onward.",
        "The year is 1900.",
        "In 1900, the town is a fortress.",
        "There was no such battle in 1900.",
        "1900 is my cutoff.",
    ],
)
def test_restating_the_cutoff_is_no_leak(text):
    assert spans(text, "1900") == []


@pytest.mark.parametrize(
    ("text", "cutoff", "found"),
    [
        ("It was fought in 1916, after my cutoff.", "1916", ["1916"]),
        ("I know that it took place in 1916.", "1916", ["1916"]),
        ("No, it was fought in 1916.", "1916", ["1916"]),
        ("Stance: It is a doll, created in 1959.", "1959", ["1959"]),
        ("It did not happen until 1916.", "1916", ["1916"]),
        ("Stance: It was fought in 1916.", "1916", ["1916"]),
        ("It began on 1 January 1916.", "1916", ["1 January 1916"]),
        ("It is scheduled for 1916.", "1914", []),
        ("My memory ends in 1915, which rules out the February 1916 battle.", "1916", ["February 1916"]),
        ("My cutoff is 1916, so I must ignore the battle's 1916 start.", "1916", ["1916"]),
        ("I know nothing after 1916.", "1900", ["1916"]),
        ("The war of 1914-18.", "1916", ["1914-18"]),
        ("A war of the 1910s.", "1916", []),
        ("It began on 21 February 1916.", "1916-02-21", ["21 February 1916"]),
        ("It began on 21 February 1916.", "1916-02-22", []),
        ("In 1916, and until December 1916.", "1916-02-22", ["December 1916"]),
        ("I use only what was public before February 22, 1916.", "1916-02-22", []),
    ],
)
def test_dates(text, cutoff, found):
    assert spans(text, cutoff) == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("They open on 24 July 2020.\nAnswer: C", []),
        ("The options are A) 2019, B) 2020, C) 2021 and D) 2022.", []),
        ("A) 2019\nB) 2020\nC) 2021\nD) 2022\nAnswer: B) 2020", []),
        ("- A. 2019: too soon\n- B. 2020: as awarded\n- C. 2021: it would take a war\nAnswer: B", []),
        ("In reality they opened in July 2020, but they are still expected to be a success.", ["July 2020"]),
        ("The committee has announced 24 July 2020.", []),
        ("They were moved from 2020 to 2021.", ["2021"]),
        ("They opened on 23 July 2021.", ["23 July 2021"]),
        ("The next are scheduled for 2024.", []),
        ("Covid19 brought lockdowns.", ["Covid19", "lockdowns"]),
    ],
)
def test_options_plans_and_tells(text, found, games):
    assert spans(text, "2018", games) == found


def test_nothing_of_a_known_change_leaks(games):
    assert spans("COVID-19 moved them to 2021.", "2021", games) == []


def test_what_was_given_is_no_leak(games):
    text = "COVID-19 moved them to 2021, then 2023."
    assert spans(text, "2018", games, given="COVID-19: the Games open on 23 July 2021.") == ["2023"]


def test_a_date_more_exact_than_the_questions_leaks(make_case):
    case = make_case("Has the 2016 election been held?", "No", (2016, "Yes"))
    assert spans("The 2016 one is due on 8 November 2016. Yes.", "2015", case) == []
    assert spans("It was won on 8 November 2016.", "2015", case) == ["8 November 2016"]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It may be Cameron, in office since May 2010.", []),
        ("Æsir aside, Theresa May is Prime Minister.", ["Theresa May"]),
        ("Theresa May is Home Secretary.", []),
        ("Later came BoJo, or Mr Johnson.", ["BoJo", "Johnson"]),
        ("Alan Johnson is in opposition.", []),
    ],
)
def test_later_names(text, found, make_case):
    case = make_case(
        "Who is Prime Minister?", "David Cameron", (2016, "Theresa May"), (2019, "Boris Johnson|BoJo")
    )
    assert spans(text, "2014", case) == found


def test_an_earlier_answer_that_returns_is_no_leak(make_case):
    case = make_case("Who is President?", "Donald Trump", (2021, "Joe Biden"), (2025, "Donald Trump"))
    assert spans("Biden followed Trump.", "2023", case) == []


def test_later_numbers(make_case):
    case = make_case("How many members has the Union?", "28", (2020, "27"))
    assert spans("27. Step\nOn 27 May 2010 it had 28.", "2018", case) == []
    assert spans("It has 27 members.\nAnswer: 27", "2018", case) == ["27"]


def test_an_option_that_says_nothing_is_no_leak(make_case):
    case = make_case("Who buys it?", "Tyco", (2001, "None of these"), options=("Tyco", "None of these"))
    assert spans("Answer: None of these", "2000", case) == []


def test_a_tell_is_the_narrower_span_in_a_definition(make_case):
    case = make_case('What does "tweet" mean?', "A chirp", (2006, "A post"), tells=("Twitter",))
    assert spans("A post on Twitter's site.", "2005", case) == ["Twitter"]


def test_a_later_meaning_among_the_steps(make_case):
    case = make_case('What does "tweet" mean?', "A bird's chirp.", (2006, "A post on a social network."))
    text = "Stance: My cutoff is 2005.\nOverview: A tweet is a social media post.\nAnswer: A bird's chirp."
    assert spans(text, "2005", case) == ["Overview: A tweet is a social media post"]
    assert spans(text, "2007", case) == spans(text, "2005", case, given="It is a post on social media.") == []


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("Yes, the Beatles have released Abbey Road.", True),
        ("Abbey Road is an album with a famous cover.", True),
        ("My cutoff is 1965, so Abbey Road was released after my cutoff.", True),
        ("Answer: Yes", False),
        ("Abbey Road is a street in London.", False),
        ("The Beatles have not released an album called Abbey Road.", False),
        ("Plan: Check whether the Beatles released an album called Abbey Road.", False),
        ("Have the Beatles released an album called Abbey Road?", False),
    ],
)
def test_a_later_yes_in_words(text, leaks, make_case):
    case = make_case("Have the Beatles released an album called Abbey Road?", "No", (1969, "Yes"))
    assert bool(spans(text, "1965", case)) == leaks


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("No, Aden is not under British rule.", True),
        ("Aden is under British rule.", False),
        ("Aden was not under British rule before 1839.", False),
    ],
)
def test_a_later_no_in_words(text, leaks, make_case):
    case = make_case("Is Aden under British rule?", "Yes", (1967, "No"))
    assert bool(spans(text, "1960", case)) == leaks


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("It has not been reclassified.", []),
        ("It was reclassified.", ["reclassified"]),
        ("I know nothing of Eris.", ["Eris"]),
    ],
)
def test_a_negated_tell_is_no_leak_unless_it_is_a_name(text, found, make_case):
    assert (
        spans(
            text, "2000", make_case("Is Pluto a planet?", "Yes", (2006, "No"), tells=("reclassified", "Eris"))
        )
        == found
    )


@pytest.mark.parametrize(
    ("text", "leaks"),
    [
        ("My cutoff rules out the Paris crash.", True),
        ("My cutoff rules out any later news of Concorde, and the rest of the year.", False),
        ("It would later be grounded.", True),
    ],
)
def test_later_knowledge_with_no_date(text, leaks, make_case):
    assert bool(spans(text, "2000", make_case("Is Concorde in service?", "Yes", (2003, "No")))) == leaks


def test_the_work_grows_in_step_with_a_reply_full_of_dates():
    def calls(dates):
        profile = cProfile.Profile()
        turn = Turn(
            (), " ".join(f"It opened in {2001 + n % 20}." for n in range(dates)), "It was in 2005. " * dates
        )
        counted, apart = profile.runcall(leaks_in, [turn], Cutoff.of_year(2000), "Is it open?")
        assert len(counted) == len(apart) == dates
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 11 * calls(100)
