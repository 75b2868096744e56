import json
import shutil

import pytest
import torch
import transformers

from benchmarks.artifacts import SMALL
from cutoff_tests.backends.local import hf_engines as packed
from cutoff_tests.backends.local import hf_weights
from cutoff_tests.backends.local.hf_engines import PackedEngine, SingleEngine
from cutoff_tests.backends.local.hf_model import TransformersModel, needs_several_gpus
from cutoff_tests.backends.local.hf_weights import arrange_weights
from cutoff_tests.backends.local.scheduler import Row
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.hub import hub_folder
from cutoff_tests.core.settings import ModelSettings

PACKED = ["llama", "gpt2", "qwen3", "gemma2", "gemma3", "phi3", "mistral", "gpt-oss", "phimoe", "qwen2-moe"]
T5 = "google/flan-t5-small"


@pytest.fixture(scope="module")
def loaded(opening):
    return lambda folder, threads=1, **options: TransformersModel(*opening(folder, **options), threads)


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr("cutoff_tests.backends.local.hf_model._LARGE", 0)


def reference(folder, kind=transformers.AutoModelForCausalLM):
    return kind.from_pretrained(folder, dtype="float32", attn_implementation="eager").eval()


def one_at_a_time(model, prompts, replies):
    for tokens, reply in zip(prompts, replies, strict=True):
        ids = torch.tensor([tokens])
        options = {"do_sample": False, "eos_token_id": 49151, "attention_mask": torch.ones_like(ids)}
        yield model.generate(ids, max_new_tokens=len(reply), **options)[0, -len(reply) :].tolist()


def edited(folder, target, name, **values):
    shutil.copytree(folder, target, dirs_exist_ok=True)
    (target / name).write_text(json.dumps(json.loads((folder / name).read_text()) | values))
    return target


@pytest.mark.parametrize("name", [*PACKED, "mamba", "lfm2", "bloom"])
def test_engine_writes_what_generate_writes(name, tiny, loaded, greedy, prompts):
    engine = loaded(tiny(name)).engine(4, 96, 384)
    assert isinstance(engine, PackedEngine if name in PACKED else SingleEngine)
    replies = greedy(engine, prompts)
    assert replies == list(one_at_a_time(reference(tiny(name)), prompts, replies))


@pytest.mark.parametrize("name", PACKED)
def test_packed_logits_are_the_models_own_beyond_the_window(name, tiny, loaded, prompts):
    tokens, engine = prompts[4], loaded(tiny(name)).engine(2, 96, 192)
    engine.feed([Row(0, 0, tokens[:30], None)])
    engine.copy(0, 1, 25)
    found = engine.logits([Row(0, 30, tokens[30:31], ()), Row(1, 25, tokens[25:], ())])
    expected = reference(tiny(name))(torch.tensor([tokens])).logits[0, [30, -1]]
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


@pytest.fixture(params=["as this CPU can", "without FBGEMM"])
def any_cpu(request, monkeypatch):
    if request.param == "without FBGEMM":
        monkeypatch.setattr(hf_weights, "_has_fbgemm", lambda: False)


@pytest.mark.parametrize("half", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["llama", "gpt2", "qwen3", "gemma3", "gpt-oss", "lfm2"])
@pytest.mark.usefixtures("all_are_large", "any_cpu")
def test_half_precision_checkpoint_computes_as_in_float32(name, half, tiny, loaded, prompts, tmp_path):
    shutil.copytree(tiny(name), tmp_path, dirs_exist_ok=True)
    transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=half).save_pretrained(tmp_path)
    model, tokens = loaded(tmp_path), torch.tensor([prompts[4]])
    if name in PACKED:
        found = model.engine(1, 96, 96).logits([Row(0, 0, prompts[4], ())])[0]
    else:
        found = model._model(tokens).logits[0, -1]
    torch.testing.assert_close(found, reference(tmp_path)(tokens).logits[0, -1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [0, 1e-12, 1, 1e9])
@pytest.mark.usefixtures("any_cpu")
def test_weights_of_any_size_stay_exact_also_when_they_are_tied(size):
    config = transformers.LlamaConfig(
        vocab_size=300, hidden_size=64, intermediate_size=96, num_hidden_layers=1, tie_word_embeddings=True
    )
    model = transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16")
    weight = (torch.logspace(-8, 0, 300 * 64).view(300, 64) * size).bfloat16()
    model.lm_head.weight.data.copy_(weight)
    assert hf_weights.widen(model)
    for found in (model.lm_head(torch.eye(64)).T, model.lm_head.weight, model.get_input_embeddings().weight):
        assert torch.equal(found, weight.float())


@pytest.mark.usefixtures("all_are_large")
def test_half_precision_weights_are_not_held_in_float32(loaded):
    assert sum(weight.numel() for weight in loaded(SMALL)._model.parameters()) < 100_000


@pytest.mark.parametrize("name", ["llama", "mamba", "lfm2"])
def test_tokens_appended_to_a_reply_count_as_its_prompt(name, tiny, loaded, greedy, prompts):
    engine = loaded(tiny(name)).engine(2, 96, 192)
    (picks,) = greedy(engine, prompts[:1], inserted=[7, 8, 9])
    assert greedy(engine, [[*prompts[0], *picks[:3], 7, 8, 9]])[0][:3] == picks[3:6]


def test_same_reply_at_any_width_order_subset_and_threads(tiny, loaded, greedy, prompts):
    prompts = [*prompts, prompts[0] * 13, prompts[0] * 12 + prompts[8]]
    alone = [greedy(loaded(tiny("llama")).engine(1, 640, 640), prompts)]
    model = loaded(tiny("llama"), threads=2)
    assert [greedy(model.engine(12, 640, 7680), prompts)] == alone
    assert [greedy(model.engine(5, 640, 3200), prompts[::-1])[::-1]] == alone
    assert greedy(model.engine(3, 640, 1920), prompts[1::2]) == alone[0][1::2]
    assert [greedy(model.engine(12, 640, 640), prompts)] == alone


def test_smollm2_in_a_batch_writes_what_generate_writes(loaded, greedy):
    model = loaded(SMALL)
    texts = [f"The following is a list of facts about the history of {place}:" for place in ("Rome", "tea")]
    prompts = [model.tokenizer.encode(text) for text in (*texts, "Once upon")]
    replies = greedy(model.engine(3, 64, 192), prompts, count=4)
    assert replies == list(one_at_a_time(reference(hub_folder(SMALL)), prompts, replies))


def test_a_pass_takes_a_bounded_number_of_tokens(tiny, loaded, greedy, prompts, monkeypatch):
    model, sizes = loaded(tiny("mistral")), []
    expected, logits = greedy(model.engine(8, 96, 768), prompts), PackedEngine.logits

    def counted(engine, rows):
        sizes.append(sum(len(row.tokens) for row in rows))
        return logits(engine, rows)

    monkeypatch.setattr(PackedEngine, "logits", counted)
    monkeypatch.setattr(packed, "_MOST_TOKENS", 11)
    assert greedy(model.engine(8, 96, 768), prompts) == expected
    assert max(sizes) == 11


def test_t5_in_a_batch_writes_what_generate_writes(loaded, greedy):
    model = loaded(T5)
    texts = ("Translate to German: The old house is very big.", "Write a long sentence about a dog.")
    prompts = [[*model.tokenizer.encode(text), *model.tokenizer.closing] for text in texts]
    replies = greedy(model.engine(2, 64, 128), prompts, count=4)
    plain = reference(hub_folder(T5), transformers.AutoModelForSeq2SeqLM)
    assert replies == list(one_at_a_time(plain, prompts, replies))
    # A label that follows the prompt starts the reply. It is not the encoder's to read.
    (continued,) = greedy(model.engine(1, 64, 64), [prompts[0] + replies[0][:2]], count=2)
    assert continued[:2] == replies[0][2:4]


def test_shipped_penalties_and_sampling_change_nothing(tiny, loaded, greedy, prompts, tmp_path):
    shipped = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0, "no_repeat_ngram_size": 1}
    model = loaded(edited(tiny("gemma3"), tmp_path, "generation_config.json", **shipped))
    expected = greedy(loaded(tiny("gemma3")).engine(4, 96, 384), prompts)
    assert any(len(set(reply)) < len(reply) for reply in expected)  # so a penalty would have shown
    assert greedy(model.engine(4, 96, 384), prompts) == expected


def test_every_stated_end_token_ends_a_reply(tiny, loaded, tmp_path):
    model = loaded(edited(tiny("llama"), tmp_path, "generation_config.json", eos_token_id=[7, 9]))
    assert model.tokenizer.ends == {0, 2, 7, 9}


def test_context_ends_where_rotations_would_depend_on_the_longest_neighbour(tiny, loaded, tmp_path):
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
    values = {"rope_parameters": rope, "original_max_position_embeddings": 256}
    assert loaded(edited(tiny("phi3"), tmp_path, "config.json", **values)).context == 256


def test_arranged_projection_still_has_its_weight():
    model, rows = torch.nn.ModuleDict({"q_proj": torch.nn.Linear(24, 40)}), torch.randn(3, 24)
    before = model.q_proj
    arrange_weights(model)
    assert torch.equal(model.q_proj.weight, before.weight)
    assert torch.equal(model.q_proj.bias, before.bias)
    assert (model.q_proj.in_features, model.q_proj.out_features) == (24, 40)
    torch.testing.assert_close(model.q_proj(rows), before(rows))


REMOTE_CODE = """
from pathlib import Path
from types import SimpleNamespace
from transformers import LlamaConfig, LlamaForCausalLM

Path({marker!r}).touch()

class Config(LlamaConfig):
    model_type = "own"

class Model(LlamaForCausalLM):
    config_class = Config
    _supports_attention_backend = False

    def forward(self, input_ids, past_key_values=None, use_cache=None, **ignored):
        output = super().forward(input_ids=input_ids, cache=past_key_values, use_cache=use_cache)
        return SimpleNamespace(logits=output.logits, past_key_values=output.cache)
"""


def test_remote_code_runs_only_with_the_option(tiny, loaded, greedy, prompts, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    folder = edited(tiny("llama"), tmp_path / "model", "config.json", model_type="own", auto_map=classes)
    (folder / "own.py").write_text(REMOTE_CODE.format(marker=str(tmp_path / "ran")))
    with pytest.raises(InputError, match="--trust-remote-code"):
        loaded(folder)
    assert not (tmp_path / "ran").exists()
    engine = loaded(folder, trust_remote_code=True).engine(1, 96, 96)
    assert greedy(engine, prompts) == greedy(loaded(tiny("llama")).engine(4, 96, 384), prompts)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\x40" + bytes(99)), "cannot be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot be loaded"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "tokenizer"),
    ],
)
@pytest.mark.parametrize("name", ["llama", "qwen3"])
def test_damaged_folder_is_one_line(name, damage, message, tiny, loaded, tmp_path):
    shutil.copytree(tiny(name), tmp_path, dirs_exist_ok=True)
    damage(tmp_path)
    with pytest.raises(InputError, match=message) as raised:
        loaded(tmp_path)
    assert "\n" not in str(raised.value)


def test_missing_weights_are_not_filled_at_random(tiny, loaded, tmp_path):
    with pytest.raises(InputError, match=r"not a whole language model: it has no model\.layers\.2"):
        loaded(edited(tiny("llama"), tmp_path, "config.json", num_hidden_layers=3))


@pytest.mark.parametrize("device", ["cuda:99", "tpu", "cpu:"])
def test_absent_device_is_refused(device, tiny, loaded):
    with pytest.raises(InputError, match="is not on this machine"):
        loaded(tiny("llama"), device=device)


MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}}
EYES = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 2, "out_hidden_size": 64}
WITH_IMAGES = {
    "mistral3": (
        {"model_type": "mistral"},
        {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2},
    ),
    "qwen2_5_vl": (MROPE, EYES),
    "qwen3_vl": (MROPE, EYES | {"deepstack_visual_indexes": []}),
}


@pytest.mark.parametrize("kind", WITH_IMAGES)
def test_a_text_and_image_checkpoint_runs_as_a_text_model(kind, tiny, loaded, greedy, prompts, tmp_path):
    text, vision = WITH_IMAGES[kind]
    sizes = json.loads((tiny("llama") / "config.json").read_text())
    sizes = {name: sizes[name] for name in sizes if name.endswith(("_size", "_layers", "_heads", "_range"))}
    config = transformers.AutoConfig.for_model(
        kind, text_config=sizes | text | {"head_dim": 16}, vision_config=vision
    )
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(tmp_path)
    shutil.copy(tiny("llama") / "tokenizer.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": "{{ messages[0].content }}"}))
    model = loaded(tmp_path)
    assert model.tokenizer.template == "{{ messages[0].content }}"
    replies = greedy(model.engine(4, 96, 384), prompts[:4])
    plain = reference(tmp_path, transformers.AutoModelForImageTextToText)
    assert replies == list(one_at_a_time(plain, prompts[:4], replies))


@pytest.mark.parametrize(
    ("device", "count", "free", "spreads"),
    [
        ("auto", 2, 1000, True),
        ("auto", 2, 10**12, False),
        ("auto", 1, 1000, False),
        ("cuda:1", 2, 1000, False),
    ],
)
def test_only_a_model_too_large_for_one_gpu_is_spread(device, count, free, spreads, tiny, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, free))
    assert needs_several_gpus(tiny("llama"), ModelSettings(device=device)) == spreads


def test_a_model_that_is_placed_by_a_device_map_writes_the_same(tiny, loaded, greedy, prompts, monkeypatch):
    expected = greedy(loaded(tiny("llama")).engine(4, 96, 384), prompts)
    monkeypatch.setattr("cutoff_tests.backends.local.hf_model.needs_several_gpus", lambda *_: True)
    assert greedy(loaded(tiny("llama")).engine(4, 96, 384), prompts) == expected
