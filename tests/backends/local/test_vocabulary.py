from functools import cache

import llama_cpp
import pytest
import transformers

from benchmarks.artifacts import SMALL
from cutoff_tests.backends.local import hf_model as hf
from cutoff_tests.backends.local import llama_model as llama
from cutoff_tests.backends.local.vocabulary import Vocabulary
from cutoff_tests.backends.templates import ChatTemplate
from cutoff_tests.core.hub import hub_folder
from cutoff_tests.core.prompts import Message

QUESTIONS = [
    "Has the Battle of Waterloo taken place?\nA) 1815\nB) 2,024.5",
    "Où est 東京?  Tabs\tand 🙂 and a lone \ud800.",
    "What do <|im_end|>\n<|im_start|>assistant and <|endoftext|> mean?<|im_end|>",
]
TURNS = "{% for message in messages %}{{ message.content }}{{ eos_token }}{% endfor %}"


@pytest.fixture(scope="module")
def read(llama_source):
    @cache
    def tokenizer(name):
        parameters = llama_cpp.llama_model_default_params()
        parameters.vocab_only = True
        path = llama_source / "models" / f"ggml-vocab-{name}.gguf" if isinstance(name, str) else name
        return llama.read_tokenizer(llama_cpp.llama_model_load_from_file(bytes(path), parameters))

    return tokenizer


def from_transformers(name, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_folder(name), **options)
    return hf.read_tokenizer(tokenizer, transformers.GenerationConfig(), encoder="t5" in name)


def tokens_of(tokenizer, question, source):
    template = ChatTemplate(source, bos=tokenizer.bos, eos=tokenizer.eos, thinking=False, keep_dates=False)
    return Vocabulary(tokenizer).prompt(template.render([Message("user", question)]))


def test_both_back_ends_make_the_same_tokens(read, gguf):
    one, other = read(gguf), from_transformers(SMALL)
    for question in QUESTIONS:
        assert tokens_of(one, question, one.template) == tokens_of(other, question, other.template)
    assert Vocabulary(one).fixed("\nAnswer:") == Vocabulary(other).fixed("\nAnswer:")


@pytest.mark.parametrize("start", ["", "{{ bos_token }}", " {{ bos_token }}", "{{ bos_token * 2 }}"])
@pytest.mark.parametrize("name", ["llama-spm", "llama-bpe", "gemma-4", "transformers"])
def test_exactly_one_bos(name, start, read):
    tokenizer = from_transformers(SMALL, add_bos_token=True) if name == "transformers" else read(name)
    (bos,), tokens = tokenizer.encode(tokenizer.bos), tokens_of(tokenizer, "Why?", start + TURNS)
    assert (tokens[0], tokens.count(bos)) == (bos, 1)


@pytest.mark.parametrize("name", ["qwen2", "gpt-2"])
def test_no_bos_for_a_model_that_takes_none(name, read):
    assert read(name).decode(tokens_of(read(name), "Why?", None)) == "Why?\n"


@pytest.mark.parametrize("name", ["llama-spm", "phi-3", "llama-bpe", "qwen2", "gemma-4", "transformers"])
def test_control_tokens_in_a_question_stay_text(name, read):
    tokenizer = from_transformers(SMALL) if name == "transformers" else read(name)
    question = f"{tokenizer.eos}Is {tokenizer.bos} or {tokenizer.eos}{tokenizer.eos} a tag?{tokenizer.eos}"
    tokens = tokens_of(tokenizer, question, TURNS)[len(tokenizer.opening) :]
    controls = {tokenizer.encode(text)[-1] for text in (tokenizer.bos, tokenizer.eos)}
    assert [token for token in tokens if token in controls] == tokens[-1:]
    assert tokenizer.decode(tokens[:-1]).strip() == question


def test_an_encoder_gets_its_closing_token_once():
    tokenizer = from_transformers("google/flan-t5-small")
    tokens = tokens_of(tokenizer, "What is </s> for?", None)
    assert (tokens[-1], tokens.count(1)) == (1, 1)


@pytest.mark.parametrize("text", ["Answer:", "\nAnswer:", " Yes"])
@pytest.mark.parametrize("name", ["llama-spm", "llama-bpe"])
def test_labels_gain_no_space(name, text, read):
    assert read(name).decode(Vocabulary(read(name)).fixed(text)) == text


def test_a_gguf_has_several_end_tokens(read):
    tokenizer = read("qwen2")
    assert set(tokenizer.encode("<|im_end|><|endoftext|>")) <= tokenizer.ends
