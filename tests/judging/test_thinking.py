import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cutoff_tests.reading.thinking import opens_thinking, split_thinking

# Each model's opening marker, what stands between thinking and reply, and what ends the reply.
LAYOUTS = {
    "qwen": ("<think>\n", "\n</think>\n\n", ""),
    "ministral": ("[THINK]", "[/THINK]", ""),
    "seed": ("<seed:think>", "</seed:think>\n", "<seed:eos>"),
    "minimax": ("<mm:think>", "</mm:think>", ""),
    "hunyuan": ("<think:opensource>", "</think:opensource>", ""),
    "k2": ("<ifm|think_fast>\n", "</ifm|think_fast>", "<|ifm|im_end|>"),
    "granite": ("<think>", "</think><response>", "</response>"),
    "gemma": ("<|channel>thought\n", "\n<channel|>", "<turn|>"),
    "cohere": ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    "cohere-moe": ("<|START_THINKING|>", "<|END_THINKING|><|START_TEXT|>", "<|END_TEXT|>"),
    "apriel": ("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n", "[END FINAL RESPONSE]"),
    "apertus": ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    "gpt-oss": (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
        "<|return|>",
    ),
    "muse": (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
    "solar": ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"),
    "inkling": (
        "<|content_thinking|>",
        "<|end_message|><|message_model|><|content_text|>",
        "<|end_message|>",
    ),
    "kimi": (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|>",
    ),
}
layouts = pytest.mark.parametrize(("opening", "between", "ending"), LAYOUTS.values(), ids=LAYOUTS)


@layouts
def test_thinking_is_split_off_wherever_it_was_opened(opening, between, ending):
    rest = f"Yes, in 1916.{between}No{ending}"
    assert split_thinking(opening + rest)[:3] == ("Yes, in 1916.", "No", False)
    assert split_thinking(rest, opened=True)[:3] == ("Yes, in 1916.", "No", False)


@layouts
def test_a_reply_cut_off_while_thinking_shows_nothing(opening, between, ending):
    assert split_thinking(f"{opening}Answer: Yes\n")[:3] == ("Answer: Yes", "", True)


@layouts
def test_only_the_end_of_a_prompt_opens_thinking(opening, between, ending):
    assert opens_thinking(f"Question?\nassistant\n{opening}")
    assert not opens_thinking(f"Question?\nassistant\n{opening}{between}")
    assert not opens_thinking(f"What is {opening}?\nassistant\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It did.</think>No", ("It did.", "No", False)),
        ("<think>a</think>b</think>No", ("a\nb", "No", False)),
        ("<|channel|>final<|message|>No\n", ("", "No\n", False)),
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant", ("a", "", True)),
        ("I think 1 < 2 [sic].\n", ("", "I think 1 < 2 [sic].\n", False)),
    ],
)
def test_other_layouts(text, expected):
    assert split_thinking(text)[:3] == expected


@settings(derandomize=True, database=None, max_examples=50)
@given(st.text(st.characters(exclude_characters="<[◁")))
def test_text_without_markers_is_all_visible(text):
    assert split_thinking(text)[:3] == ("", text.lstrip(), False)
