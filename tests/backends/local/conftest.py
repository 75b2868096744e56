"""Tiny models with random weights. They have SmolLM2's tokenizer, which llama.cpp's converter knows."""

import ctypes
import runpy
import shutil
import sys
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import llama_cpp
import pytest
import torch
import transformers

from benchmarks.artifacts import SMALL
from cutoff_tests.backends.local.scheduler import Scheduler, Step
from cutoff_tests.backends.opening import open_model
from cutoff_tests.core.hub import hub_folder
from cutoff_tests.core.settings import ModelSettings

SIZES = {
    "vocab_size": 49152,
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.2,  # at the default, a random model all but ignores its context
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
WINDOW = {"sliding_window": 16, "head_dim": 16}
MIXED = {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
MODELS = {
    "llama": ("llama", {}),
    "llama-256": ("llama", {"hidden_size": 256, "initializer_range": 0.1}),  # K-quants need rows of 256
    "embedder": ("llama", {"is_causal": False}),
    "gpt2": ("gpt2", {}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "gemma2": ("gemma2", WINDOW | {"attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 4}),
    "gemma3": ("gemma3_text", WINDOW | MIXED | {"query_pre_attn_scalar": 16, "tie_word_embeddings": True}),
    "phi3": ("phi3", {"sliding_window": 16, "original_max_position_embeddings": 1024}),
    "mistral": ("mistral", WINDOW),
    "mixtral": ("mixtral", EXPERTS | {"hidden_size": 256, "initializer_range": 0.1}),
    "gpt-oss": ("gpt_oss", WINDOW | MIXED | EXPERTS),
    "phimoe": ("phimoe", EXPERTS | {"sliding_window": 16}),
    "qwen2-moe": (
        "qwen2_moe",
        MIXED | {"sliding_window": 16, "use_sliding_window": True, "num_experts": 4},
    ),
    "bloom": ("bloom", {}),
    "mamba": ("mamba", {"intermediate_size": 128, "tie_word_embeddings": True}),
    "lfm2": (
        "lfm2",
        {"layer_types": ["conv", "full_attention"], "block_ff_dim": 256, "block_auto_adjust_ff_dim": False},
    ),
}


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of one of `MODELS`."""

    @cache
    def make(name):
        folder, (kind, options) = tmp_path_factory.mktemp(name), MODELS[name]
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SIZES | options)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        for file in hub_folder(SMALL).glob("tokenizer*.json"):
            shutil.copy(file, folder)
        return folder

    return make


@pytest.fixture(scope="session")
def converter(llama_source):
    """Runs one of llama.cpp's scripts in this process, which has imported torch already."""

    def run(script, *arguments):
        with (
            patch.object(sys, "argv", [script, *map(str, arguments)]),
            patch.object(sys, "path", [str(llama_source), *sys.path]),
        ):
            runpy.run_path(str(llama_source / script), run_name="__main__")

    return run


@pytest.fixture(scope="session")
def tiny_gguf(tiny, converter):
    @cache
    def make(name, kind="F16"):
        target = tiny(name) / f"{name}-{kind}.gguf"
        if kind in ("F16", "F32"):
            converter("convert_hf_to_gguf.py", tiny(name), "--outtype", kind.lower(), "--outfile", target)
            return target
        parameters = llama_cpp.llama_model_quantize_default_params()
        parameters.ftype, parameters.nthread = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}"), 1
        source = bytes(make(name, "F16"))
        assert llama_cpp.llama_model_quantize(source, bytes(target), ctypes.byref(parameters)) == 0
        return target

    return make


@pytest.fixture(scope="session")
def opening():
    """The weights and settings for a model."""

    def make(model, **options):
        settings = ModelSettings(model=(str(model),), **{"threads": 1, "device": "cpu"} | options)
        with open_model(replace(settings, no_cache=True)) as opened:
            return opened.backend._process._opening[0], settings

    return make


@pytest.fixture(scope="session")
def prompts():
    """Token lists that share prefixes of many lengths. Two are equal, and one is the start of another."""
    generator = torch.Generator().manual_seed(1)
    stem, *tails = torch.randint(100, 40000, (10, 40), generator=generator).tolist()
    cuts = [(40, 5), (40, 9), (40, 0), (30, 0), (30, 27), (12, 20), (3, 2), (0, 1), (0, 33)]
    return [stem[:shared] + tail[:own] for (shared, own), tail in zip(cuts, tails, strict=True)] + [stem]


@pytest.fixture(scope="session")
def greedy():
    """Each prompt's picks. After the third, `inserted` is appended, as a label would be."""

    def sequence(tokens, count, inserted):
        picks = []
        while len(picks) < count:
            picks.append((yield Step(tokens)))
            tokens = [picks[-1], *(inserted if len(picks) == 3 else ())]
        return picks

    def run(engine, prompts, count=6, inserted=()):
        # Replies of unequal length make slots fall free at different times.
        sequences = [sequence(tokens, count + len(tokens) % 3, inserted) for tokens in prompts]
        return [picks for _, picks in sorted(Scheduler(engine).run(sequences))]

    return run


@pytest.fixture(scope="session")
def identity():
    def of(model, **options):
        with open_model(ModelSettings(model=(str(model),), no_cache=True, **options)) as opened:
            return opened.model

    return of
