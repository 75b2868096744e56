import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.backends.templates import (
    ALWAYS_THINKS,
    DATES_REMOVED,
    NO_TEMPLATE,
    SYSTEM_MOVED,
    ChatTemplate,
)
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Message

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}</{{ m.role }}>{% endfor %}<assistant>"
PAIR = (Message("system", "Your memory ends in 1899."), Message("user", "Who won in 1896?"))
DIALOGUE = (*PAIR, Message("assistant", "Spyridon Louis."), Message("user", "Today Date: 1 May 1999. Sure?"))


def template(source, thinking=False, keep_dates=False):
    return ChatTemplate(source, bos="<s>", eos="</s>", thinking=thinking, keep_dates=keep_dates)


def spans(rendered):
    return [rendered.text[start:end] for start, end in rendered.literal]


@pytest.fixture(scope="module")
def real(llama_source):
    """Every template for chat. The others are for speech and translation."""
    paths = (llama_source / "models" / "templates").glob("*.jinja")
    return {p.stem: p.read_text("utf-8") for p in paths if not re.search("-tts|translategemma", p.stem)}


def test_every_real_template_holds_its_messages_and_no_date_of_its_own(real):
    assert len(real) > 70
    for name, source in real.items():
        off, on = template(source), template(source, thinking=True)
        assert on.thinks, name
        assert off.thinks or not off.render(PAIR).thinking_open, name
        for chat in (off, on):
            for messages in (PAIR[1:], PAIR, DIALOGUE):
                rendered = chat.render(messages)
                assert set(spans(rendered)) == {message.content for message in messages}, name
                own = re.sub("|".join(map(re.escape, spans(rendered))), "", rendered.text)
                assert not re.search(r"\b(19|20)\d\d\b|(?i:knowledge cutoff|current date)|\ue000", own), name


def test_real_templates_render_as_in_transformers(real):
    library = pytest.importorskip("transformers.utils.chat_template_utils")
    messages = [Message(role, f" {content}\n") for role, content in DIALOGUE]
    chat = [message._asdict() for message in messages]
    compared = 0
    for name, source in real.items():
        if re.search("tool_use|firefunction|gemma-2|IFM|Hy3", name):  # these need more than the defaults
            continue
        ours = template(source, thinking=True, keep_dates=True).render(messages)
        switches = {"enable_thinking": True, "thinking": True, "thinking_mode": "enabled"}
        theirs, _ = library.render_jinja_template(
            [chat],
            chat_template=source,
            add_generation_prompt=True,
            bos_token="<s>",
            eos_token="</s>",
            **switches,
        )
        assert ours.text == theirs[0], name
        compared += 1
    assert compared > 65


@pytest.mark.parametrize(
    ("name", "thinks", "shows"),
    [
        ("Qwen-Qwen2.5-7B-Instruct", False, "assistant\n"),
        ("Qwen-Qwen3-0.6B", False, "</think>"),
        ("NVIDIA-Nemotron-Nano-v2", False, "<think></think>"),
        ("ByteDance-Seed-OSS", False, "</seed:think>"),
        ("tencent-Hy3", False, "no_think"),
        ("thinkingmachines-Inkling", False, "level: 0<"),
        ("deepseek-ai-DeepSeek-R1-Distill-Llama-8B", True, "<think>"),
        ("openai-gpt-oss-120b", True, "OpenAI.\n\nReasoning: low"),
    ],
)
def test_thinking_off_asks_for_the_least(real, name, thinks, shows):
    chat = template(real[name])
    rendered = chat.render(PAIR)
    assert chat.thinks == thinks == (ALWAYS_THINKS in rendered.adjustments)
    assert shows in rendered.text


@pytest.mark.parametrize("name", ["Qwen3.5-4B", "tencent-Hy3", "NVIDIA-Nemotron-Nano-v2"])
def test_thinking_on_opens_it(real, name):
    assert template(real[name], thinking=True).render(PAIR).thinking_open


def test_llama_is_left_with_a_clean_system_turn(real):
    rendered = template(real["meta-llama-Llama-3.2-3B-Instruct"]).render(PAIR)
    assert rendered.text.startswith(
        "<s><|start_header_id|>system<|end_header_id|>\n\nYour memory ends in 1899."
    )
    assert rendered.adjustments == (DATES_REMOVED,)


@pytest.mark.parametrize(
    ("preamble", "left"),
    [
        ("Hi. Today is {{ strftime_now('%A') }}. Be brief.", "Hi. Be brief."),
        ("<s>It is {{ strftime_now('%d/%m/%y %H:%M') }}", "<s>"),
        ("System: Trained up to Jul. 26, 2024.\nBe brief.", "System:Be brief."),
        ("你好。知识截止于2024年6月。请简短。", "你好。请简短。"),
        ("You are Model-2507, with 2048 tokens.", "You are Model-2507, with 2048 tokens."),
    ],
)
def test_sentences_with_dates_go(preamble, left):
    assert template(preamble + TURNS).render(PAIR).text.partition("<system>")[0] == left


def test_dates_can_be_kept():
    rendered = template("2024 {{ strftime_now('%Y') }}" + TURNS, keep_dates=True).render(PAIR)
    assert rendered.text.startswith(f"2024 {date.today().year}<system>")
    assert rendered.adjustments == ()


@pytest.mark.parametrize(
    "source",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('No.') }}{% endif %}" + TURNS,
        TURNS.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_the_instruction_moves_into_the_user_turn(source):
    rendered = template(source).render(PAIR)
    assert rendered.text == "<user>Your memory ends in 1899.\n\nWho won in 1896?</user><assistant>"
    assert rendered.adjustments == (SYSTEM_MOVED,)


@pytest.mark.parametrize("source", ["{{ messages[-1].content }}", TURNS.replace("content", "content[:9]")])
def test_a_template_that_loses_a_message_is_refused(source):
    with pytest.raises(InputError, match="drops or alters a message"):
        template(source).render(DIALOGUE)


def test_no_template_is_plain_completion():
    rendered = template(None).render(PAIR)
    assert rendered.text == "Your memory ends in 1899.\n\nWho won in 1896?\n"
    assert rendered.adjustments == (NO_TEMPLATE,)


def test_the_conventions_of_transformers():
    source = (
        "{% for m in messages %}\n  {% generation %}{{ m.content }}{% endgeneration %}\n"
        "{% if not loop.last %}{% continue %}{% endif %}{{ '<é>' | tojson }}{% endfor %}{{ eos_token }}"
    )
    assert template(source).render(PAIR).text == 'Your memory ends in 1899.Who won in 1896?"<é>"</s>'


def test_a_template_that_wants_content_in_parts():
    assert spans(template(TURNS.replace("content", "content[0].text")).render(PAIR)) == [m[1] for m in PAIR]


@pytest.mark.parametrize(
    "source",
    [
        "{% if %}",
        "{{ messages.__class__.__name__ }}" + TURNS,
        "{{ messages.append(1) }}" + TURNS,
        "{% include 'pyproject.toml' %}" + TURNS,
        "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}" + TURNS,
        "{{ 'a' * 10000000000 }}" + TURNS,
    ],
)
def test_a_broken_or_runaway_template_is_one_clear_line(source, monkeypatch):
    monkeypatch.setattr("cutoff_tests.core.sandbox.MAX_STEPS", 1000)
    with pytest.raises(InputError, match=r"\AThe model's chat template[^\n]+\Z"):
        template(source).render(PAIR)


PIECES = st.sampled_from(
    ["</user>", "<think>", "2024", " ", "\n", "{{ 1 }}", "a", "\ue000the text of message 0\ue001"]
)


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.lists(PIECES).map("".join), st.lists(PIECES).map("".join))
def test_messages_pass_through_untouched_and_are_marked(system, user):
    rendered = template(TURNS).render([Message("system", system), Message("user", user)])
    assert rendered.text == f"<system>{system}</system><user>{user}</user><assistant>"
    assert spans(rendered) == [text.strip() for text in (system, user) if text.strip()]
    assert not rendered.thinking_open
