"""The decoder and its writer, on a model that continues a script and has one token a character."""

from types import SimpleNamespace

import pytest

from cutoff_tests.backends.backend import THINKING_TOKENS
from cutoff_tests.backends.local import machine
from cutoff_tests.backends.local.decoder import Decoder
from cutoff_tests.backends.local.vocabulary import Tokenizer
from cutoff_tests.backends.templates import NO_TEMPLATE
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Form, Kind, Message, Prompt
from cutoff_tests.core.settings import ModelSettings

YES_NO, TEXT, OPTION = Form(Kind.YES_NO), Form(Kind.TEXT), Form(Kind.OPTION, ("x", "y", "z"))
STEPS = ("Stance:", "Overview:")
END, OTHER_END = "\x01", "\x02"
TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}»"
OPENS_THINKING = TEMPLATE + "<think>"


def decode(tokens):
    return "".join(map(chr, tokens))


class Scripted:
    """Each pick is the script's next character or, if that is not allowed, the first that is."""

    best_width, cells, ragged, state_bytes, token_bytes = 64, None, True, 10**6, 1

    def __init__(self, script, template=TEMPLATE, context=10_000):
        self._script, self.context, self.engines, self.held = iter(script), context, [], {}
        self.tokenizer = Tokenizer(
            encode=lambda text: list(map(ord, text)),
            decode=decode,
            controls=(),
            ends=frozenset(map(ord, END + OTHER_END)),
            opening=(),
            template=template,
            bos="",
            eos="",
        )

    def engine(self, width, length, capacity):
        self.width, self._length = width, length
        self.engines.append((width, capacity))
        return self

    def copy(self, source, target, length):
        self.held[target] = ""

    def feed(self, rows):
        for row in rows:
            self.held[row.slot] += decode(row.tokens)
            assert len(self.held[row.slot]) <= self._length
        wanted = [(ord(next(self._script, END)), row.allowed) for row in rows]
        return [token if not allowed or token in allowed else allowed[0] for token, allowed in wanted]


def prompt(form=YES_NO, labels=STEPS, budget=100):
    return Prompt((Message("user", "Q"),), budget, form=form, labels=labels)


def write(script, asked=None, template=TEMPLATE, context=10_000, **options):
    """The reply, and all that the model was fed after its prompt."""
    model = Scripted(script, template, context)
    ((_, reply),) = Decoder(model, ModelSettings(**options)).generate([asked or prompt()])
    return reply, model.held[0].partition("»")[2]


def test_reply_stops_at_the_end_of_its_answer_line():
    text = "Stance: No.\nOverview: None.\nAnswer: Yes"
    reply, _ = write(f"{text}\nAnswer: No\n")
    assert (reply.text, bool(reply.closing), reply.truncated) == (text, False, None)
    assert (reply.prompt_tokens, reply.tokens) == (3, len(text) + 1)


def test_bare_answer_stops_after_its_line():
    assert write("No\nBut yes", prompt(labels=()))[0].text == "No"


def test_reply_of_unknown_layout_is_not_stopped():
    assert write("Answer: No\nAnswer: No.", prompt(labels=None))[0].text == "Answer: No\nAnswer: No."


@pytest.mark.parametrize("end", [END, OTHER_END])
def test_any_end_token_ends_the_reply(end):
    assert write(f"Some text{end} and more", prompt(form=None))[0].text == "Some text"


@pytest.mark.parametrize(
    ("form", "wanted", "answer"),
    [
        (YES_NO, " Y", "Yes"),
        (YES_NO, " u", "unknown"),
        (YES_NO, " Perhaps", "No"),
        (OPTION, " C", "C"),
        (OPTION, " D", "A"),
        (TEXT, " Ada Lovelace\nAnd more", "Ada Lovelace"),
    ],
)
def test_closing_turn_continues_the_sequence_and_allows_only_answers(form, wanted, answer):
    reply, fed = write(f"Stance: Hm.{END}{wanted}", prompt(form))
    assert (reply.text, bool(reply.closing)) == (f"Stance: Hm.\nAnswer: {answer}", True)
    assert fed.startswith("Stance: Hm.\nAnswer:")


def test_reply_that_runs_out_is_closed_and_says_so():
    reply, fed = write("Stance: Hm Y", prompt(budget=10))
    assert (reply.text, reply.truncated, fed) == ("Stance: Hm\nAnswer: Yes", "reply", "Stance: Hm\nAnswer: ")


def test_free_answer_cut_in_half_is_asked_again():
    reply, _ = write("Answer: Ada Lo Ada Lovelace\n", prompt(TEXT, budget=14))
    assert reply.text.endswith("\nAnswer: Ada Lovelace")


def test_max_tokens_overrides_the_budget():
    assert write("x" * 50, prompt(form=None), max_tokens=7)[0].text == "x" * 7


def test_guided_labels_are_written_for_the_model():
    reply, fed = write(f" Early.\nX None.{END} N", guided=True)
    assert (reply.text, bool(reply.closing)) == ("Stance: Early.\nOverview: None.\nAnswer: No", False)
    assert fed == "Stance: Early.\nOverview: None.\nAnswer: "


def test_a_bare_answer_is_not_guided():
    assert write("Yes\n", prompt(labels=()), guided=True) == write("Yes\n", prompt(labels=()))


def test_guided_section_may_be_a_list():
    reply, _ = write("\n1. Look.\n2. Think.\nX Done.\nX Y", prompt(labels=("Plan:", "Solve:")), guided=True)
    assert reply.text == "Plan: 1. Look.\n2. Think.\nSolve: Done.\nAnswer: Yes"


def test_guided_sections_share_the_budget():
    reply, _ = write("x" * 20 + "y" * 99, prompt(TEXT, budget=20), guided=True)
    assert reply.text == f"Stance: {'x' * 10}\nOverview: {'x' * 10}\nAnswer: {'y' * 40}"
    assert reply.truncated == "reply"


@pytest.mark.parametrize(("opening", "template"), [("<think>", TEMPLATE), ("", OPENS_THINKING)])
def test_thinking_is_never_the_answer(opening, template):
    reply, _ = write(f"{opening}Answer: Yes\nOr not.</think>\nAnswer: No\nMore", template=template)
    assert (reply.thinking, reply.text) == ("Answer: Yes\nOr not.", "Answer: No")


@pytest.mark.parametrize(("opening", "template"), [("<think>", TEMPLATE), ("", OPENS_THINKING)])
def test_reply_cut_off_while_thinking_gets_no_closing_turn(opening, template):
    reply, _ = write(f"{opening}Answer: Yes\n" + "Hm. " * 20, template=template, max_tokens=30)
    assert (reply.text, reply.truncated, bool(reply.closing), reply.tokens) == ("", "thinking", False, 30)


def test_thinking_gets_a_budget_of_its_own_as_far_as_the_context_goes():
    assert write("x" * 9999, template=OPENS_THINKING)[0].tokens == 100 + THINKING_TOKENS
    assert 100 < write("x" * 9999, template=OPENS_THINKING, context=400)[0].tokens < 400


def test_guided_is_refused_for_a_model_that_thinks():
    with pytest.raises(InputError, match="--guided"):
        write("", template=OPENS_THINKING, guided=True)


def test_prompt_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"do not fit the model's context of 120.*--max-tokens"):
        write("", context=120)


def test_base_model_says_that_it_has_no_template():
    assert write("Answer: No", template=None)[0].adjustments == (NO_TEMPLATE,)


@pytest.mark.parametrize(
    ("count", "spare", "batch", "width", "capacity"),
    [
        (3, 10**6, None, 3, 3 * 256),
        (99, 10**6, None, 64, 64 * 256),
        (99, 1100, None, 64, 1100),
        (99, 1, None, 64, 256),
        (99, 1, 7, 7, 7 * 256),
    ],
)
def test_engine_fits_the_work_and_the_memory(count, spare, batch, width, capacity):
    model = Scripted("")
    model.state_bytes = spare
    decoder = Decoder(model, ModelSettings(batch=batch))
    for size in (count, 1):
        assert len(list(decoder.generate([prompt()] * size))) == size
    assert model.engines == [(width, capacity)]


@pytest.mark.parametrize(("weights", "expected"), [(0.1, 0.4), (0.4, 0.8), (2, 1.5), (9, 3)])
def test_the_memory_for_sequences_follows_the_size_of_the_model(weights, expected, monkeypatch):
    roomy = SimpleNamespace(available=10**12)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: roomy)
    monkeypatch.setattr(machine, "memory_limit", lambda: 10**12)
    monkeypatch.delenv("PYTEST_XDIST_WORKER_COUNT", raising=False)
    assert machine.state_bytes(int(weights * 1e9), False, 1_500_000_000) == expected * 1e9
