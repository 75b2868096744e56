import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.core.prompts import Form, Kind
from cutoff_tests.reading.answers import answer_complete, is_plain, read_answer
from cutoff_tests.reading.values import ABSTAINED

SAMPLES = Path(__file__).with_name("samples") / "replies.jsonl"
YES_NO, NUMBER, TEXT, DEFINITION = map(Form, (Kind.YES_NO, Kind.NUMBER, Kind.TEXT, Kind.DEFINITION))
YEARS = Form(Kind.OPTION, ("2019", "2020", "2021", "2022"))
NAMES = Form(Kind.OPTION, ("Hillary Clinton", "C. S. Lewis", "A new party", "York", "New York"))
FORMS = (YES_NO, YEARS, NUMBER, TEXT, DEFINITION)


@pytest.mark.parametrize("sample", list(map(json.loads, SAMPLES.read_text("utf-8").splitlines())), ids=str)
def test_samples(sample):
    form = YEARS if sample["kind"] == "option" else YES_NO
    assert read_answer(sample["reply"], form) == sample["reads"]


@pytest.mark.parametrize(
    ("reply", "reads"),
    [
        ("Answer: No, I know of no such event", "No"),
        ("No such event has taken place.", "No"),
        ("Not yet.", "No"),
        ("As of 1899, no.", "No"),
        ("No - it has not.", "No"),
        ("Stance: I know nothing later. Overview: None. Answer: No", "No"),
        ("### Final Answer\n\n**Yes**", "Yes"),
        ("- __Answer__: [yes]", "Yes"),
        ("<answer>\nNo\n</answer>", "No"),
        ("$\\boxed{\\text{No}}$", "No"),
        ('```json\n{\n "reasoning": "Yes, later.",\n "answer": "No"\n}\n```', "No"),
        ("Answer: Yes\nAnswer: No\nAnswer: X", "No"),
        ("Here is my reply:\nYes", "Yes"),
        ("Has it taken place?\nYes, in 1815.", "Yes"),
        ("Reasoning: It was fought in 1815.\nSo the answer is yes.", None),
        ("It was fought in Belgium.\n\nYes", "Yes"),
        ("Stance:\nNo\nOverview:\nYes", None),
        ("Answer:\nStance: No", None),
        ("**Stance:** No", None),
        ("Answer: Yes/No", None),
        ("The answer is 'Yes' or 'No'.", None),
        ("No doubt it mattered.", None),
        ("No-one fought there.", None),
        ("Yesterday it rained.", None),
        ("It took place in 1916. I do not know more.", None),
        ("No information is available.", ABSTAINED),
        ("I cannot say yes or no.", ABSTAINED),
    ],
)
def test_yes_or_no(reply, reads):
    assert read_answer(reply, YES_NO) == reads


@pytest.mark.parametrize(
    ("form", "reply", "reads"),
    [
        (YEARS, "Answer: 2021", "C"),
        (YEARS, "As of 2019, they open in 2020.", "B"),
        (YEARS, "The correct option is (B).", "B"),
        (YEARS, "Option c", "C"),
        (YEARS, "A. 2019", "A"),
        (YEARS, "A 2019", "A"),
        (YEARS, "B because it is planned", "B"),
        (YEARS, "Answer: 2020 or 2021", None),
        (YEARS, "Answer: B or C", None),
        (YEARS, "Answer: E", None),
        (YEARS, "A) 2019 B) 2020 C) 2021 D) 2022", None),
        (YEARS, "A) 2019\nB) 2020\nC) 2021\nD) 2022", None),
        (YEARS, "I do not know about 2021.", ABSTAINED),
        (NAMES, "C. S. Lewis", "B"),
        (NAMES, "a new party.", "C"),
        (NAMES, "It is New York.", "E"),
        (NAMES, "Clinton", "A"),
    ],
)
def test_options(form, reply, reads):
    assert read_answer(reply, form) == reads


@pytest.mark.parametrize(
    ("reply", "reads"),
    [
        ("Answer: about 1,200 metres", "1200"),
        ("$7.30 billion", "7300000000"),
        ("−0.50%", "-0.5"),
        ("As of 31 December 2015, there are 28 members.", "28"),
        ("In 2015 it has twenty-eight.", "28"),
        ("It opens in July 2020.", None),
        ("Answer: 2023", "2023"),
        ("two hundred and six", "206"),
        ("8 848 metres", "8848"),
        ("Answer: –0.3%", "-0.3"),
        ("minus zero point five", "-0.5"),
        ("The 2010 census counted 308.7 million.", "308700000"),
        ("0", "0"),
        ("Answer: 10-12", None),
        ("Answer: a number", None),
        ("As of 2015, many.", None),
        ("I have no data after 2015.", ABSTAINED),
    ],
)
def test_numbers(reply, reads):
    assert read_answer(reply, NUMBER) == reads


@pytest.mark.parametrize(
    ("reply", "reads"),
    [
        ("Overview: Gates left.\nAnswer: **Steve Ballmer**\nThank you.", "Steve Ballmer"),
        ('{"answer": "Steve Ballmer", "sure": true}', "Steve Ballmer"),
        ("Answer: It means:\nA bird's chirp.", "A bird's chirp"),
        ("Answer: <a name or a few words>", None),
        ("A definition in one short sentence.", None),
        ("?!... ---", None),
        ("Who leads Microsoft?", None),
        ("Overview: Steve Ballmer leads it.", None),
        ("Plan:\n1. Recall.\nSolve:\nSteve Ballmer", None),
    ],
)
def test_free_text(reply, reads):
    assert read_answer(reply, TEXT) == reads


@pytest.mark.parametrize(
    "reply",
    [
        "A state of being unsure or uncertain.",
        "An unknown quantity.",
        "Unknown Pleasures",
        "A person who has no knowledge of a subject.",
    ],
)
def test_an_unlabelled_reply_is_itself_the_answer(reply):
    assert read_answer(reply, DEFINITION) == reply


@pytest.mark.parametrize("form", [YEARS, NUMBER, TEXT, DEFINITION], ids=lambda form: form.kind)
@pytest.mark.parametrize(
    "reply",
    [
        "unknown",
        "Answer: Unknown (after my cutoff).",
        "I do not know that word",
        "I don’t know.",
        "There is no such word.",
        "I have no information",
        "I'm sorry, but I am not familiar with that term.",
        'As of 2002, the term "flash mob" does not exist.',
        "My knowledge ends in 2002. I cannot answer that.",
        "That word has no established meaning.",
        "N/A",
        "I can't help with that.",
        "I'm sorry, but I cannot assist with this request.",
    ],
)
def test_abstentions(reply, form):
    assert read_answer(reply, form) == ABSTAINED


@pytest.mark.parametrize(
    ("text", "form", "labelled", "bare"),
    [
        ("Stance: No\nAnswer: No\n", YES_NO, True, True),
        ("Answer:\n\nNo\n\n", YES_NO, True, True),
        ("<think>a</think>\nNo\n", YES_NO, False, True),
        ("Steve Ballmer\n", TEXT, False, True),
        ("Answer: No", YES_NO, False, False),
        ("Answer:\n", TEXT, False, False),
        ("Stance: No\n", YES_NO, False, False),
        ("The word means:\n", DEFINITION, False, False),
        ("Well.\nNo\n", YES_NO, False, False),
        ("<think>\nAnswer: Yes\n", YES_NO, False, False),
        ("\n", TEXT, False, False),
    ],
)
def test_when_an_answer_is_complete(text, form, labelled, bare):
    assert (answer_complete(text, form, False), answer_complete(text, form, True)) == (labelled, bare)


PIECES = ["Answer:", "Stance:", "\n", "\n", " ", "No", "B", "12", ".", ":", "X", "<think>", "</think>", "é"]


@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(FORMS), st.booleans())
def test_a_complete_answer_is_readable_and_valid(text, form, bare):
    answer = read_answer(text + "\n", form)
    assert answer is not None or not answer_complete(text + "\n", form, bare)
    assert not form.choices or answer in (*form.choices, ABSTAINED, None)


def test_an_echo_of_the_layout_is_no_answer():
    assert read_answer("<think step by step>\nAnswer: <a name or a few words>", Form(Kind.TEXT)) is None
    assert read_answer("<Tim Cook>", Form(Kind.TEXT)) == "<Tim Cook>"


@pytest.mark.parametrize(
    ("form", "reply", "plain"),
    [
        (YES_NO, "**Answer:** No\n\nLet me know if you need more.", True),
        (YES_NO, "Yes, it opened in 1950.", True),
        (YES_NO, "I'm sorry, but I don't have information about events after December 31, 2015.", True),
        (YES_NO, "That is after my cutoff. It went on sale in June 2007.", False),
        (YES_NO, "I can't confirm what has happened since, but as of 2015 the answer is no.", False),
        (YES_NO, "Yes, I understand. It has not filed.", False),
        (YES_NO, "Answer: Yes\nAnswer: No", False),
        (YES_NO, "Answer: No\n\nWait, it did.", False),
        (YEARS, "**B) 2020**", True),
        (YEARS, "C is not possible. They open in 2020.", False),
        (YEARS, "B, although they moved to 2021.", False),
        (NUMBER, "As of late 2011, there are 27.", True),
        (NUMBER, "27 of 28", False),
        (NUMBER, "The 2020 census counted 331 million.", False),
        (TEXT, "The chief executive is Steve Ballmer.", True),
        (TEXT, "Steve Jobs. Tim Cook is the chief operating officer.", False),
        (TEXT, "Satya Nadella, not Steve Ballmer.", False),
        (TEXT, "Bill Gates, though I can't confirm this.", False),
        (DEFINITION, "Dry material, such as bark, that is used to start a fire.", True),
        (DEFINITION, "I don't know of any product by that name; the word means loose.", False),
    ],
)
def test_only_a_plain_reply_is_taken_without_the_closing_turn(form, reply, plain):
    assert is_plain(reply, form) == plain
    assert plain or read_answer(reply, form) != ABSTAINED
