"""Loads a transformers model and chooses its engine."""

import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from cutoff_tests.backends.local.decoder import Weights
from cutoff_tests.backends.local.hf_engines import (
    EncoderDecoderEngine,
    PackedEngine,
    SingleEngine,
    key_features,
    use_packed_attention,
)
from cutoff_tests.backends.local.hf_weights import arrange_weights, half_type, stored_bytes, widen
from cutoff_tests.backends.local.machine import state_bytes
from cutoff_tests.backends.local.scheduler import Engine
from cutoff_tests.backends.local.vocabulary import Tokenizer
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.settings import ModelSettings

_ENOUGH_BYTES = 1_100_000_000
_LARGE = 500_000_000
"""Weights of more bytes than this stay in half precision. A float32 copy is faster, and twice the size."""
_TURN_ENDS = ("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|endoftext|>")
"""These end a turn in every model that has them, though not every generation config lists them."""


class TransformersModel:
    def __init__(self, weights: Weights, settings: ModelSettings, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        transformers.logging.disable_progress_bar()
        self._model, tokenizer = _load(weights, settings)
        config = self._config = self._model.config.get_text_config()
        self._packed = not config.is_encoder_decoder and use_packed_attention(self._model)
        if self._packed:
            arrange_weights(self._model)
        self.tokenizer = read_tokenizer(tokenizer, self._model.generation_config, config.is_encoder_decoder)
        self.context = _context(config, tokenizer)
        device = self._model.device
        self.best_width = 128 if device.type == "cpu" else 256
        self.token_bytes = 2 * key_features(config) * config.num_hidden_layers * self._model.dtype.itemsize
        self.state_bytes = state_bytes(stored_bytes(weights.path), device.type != "cpu", _ENOUGH_BYTES)
        if device.type == "cuda":
            self.state_bytes = torch.cuda.mem_get_info(device)[0] // 2

    def engine(self, width: int, length: int, capacity: int) -> Engine:
        if self._config.is_encoder_decoder:
            return EncoderDecoderEngine(self._model, min(width, capacity // length), self.tokenizer.closing)
        return PackedEngine(self._model, width, capacity) if self._packed else SingleEngine(self._model)


def _context(config: Any, tokenizer: Any) -> int:
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length, one sequence would change the rotations of its whole batch.
        return int(rope["original_max_position_embeddings"])
    return int(getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file format fails with a class of its own
        cause = " ".join(str(error).split())
        if isinstance(error, MemoryError) or "allocate memory" in cause:
            raise
        if "trust_remote_code" in cause:
            cause = "it comes with Python code of its own. Read that code, then add --trust-remote-code"
        raise InputError(f"{name} cannot be loaded: {cause[:300]}") from None


def _load(weights: Weights, settings: ModelSettings) -> tuple[Any, Any]:
    device, name = device_for(settings), settings.model[0]
    # Half precision rounds so coarsely that a reply would depend on its batch.
    dtype = "float32" if settings.dtype == "auto" and device.type == "cpu" else settings.dtype
    trust = {"trust_remote_code": settings.trust_remote_code}
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(weights.path, **trust)
        spread = {"device_map": "auto"} if needs_several_gpus(weights.path, settings) else {}
        load = partial(
            _kind_of(config).from_pretrained, weights.path, output_loading_info=True, **trust, **spread
        )
        widens = dtype == "float32" and device.type == "cpu" and stored_bytes(weights.path) > _LARGE
        half = (
            half_type(weights.path) if widens and not (weights.adapter or config.is_encoder_decoder) else None
        )
        model, report = load(dtype=half or dtype)
        if half and not widen(model):
            model, report = load(dtype=dtype)
        tokenizer = transformers.AutoTokenizer.from_pretrained(weights.path, **trust)
    # transformers does not fail on missing weights or tokenizer files: it uses random or empty ones.
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{name} is not a whole language model: it has no {missing[0]}.")
    if not set(tokenizer.encode("a")) - set(tokenizer.all_special_ids):
        raise InputError(f"{name} has no tokenizer. Copy the base model's tokenizer files into its folder.")
    if weights.adapter:
        with _loading(f"--lora {settings.lora}"):
            model = _merged(model, weights.adapter)
    if not tokenizer.chat_template and (beside := weights.path / "chat_template.json").exists():
        with _loading(name):  # a text-and-image model may keep its template for its processor alone
            tokenizer.chat_template = json.loads(beside.read_bytes())["chat_template"]
    return (model if spread else model.to(device)).eval(), tokenizer


def _kind_of(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    causal, with_images = (
        transformers.MODEL_FOR_CAUSAL_LM_MAPPING,
        transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    )
    if type(config) in with_images and type(config) not in causal:
        return transformers.AutoModelForImageTextToText  # it is given text alone
    return transformers.AutoModelForCausalLM


def needs_several_gpus(folder: Path, settings: ModelSettings) -> bool:
    """Whether the weights would leave too little of the first GPU for sequences, and there are others."""
    if settings.device not in ("auto", "cuda") or torch.cuda.device_count() < 2:
        return False
    return bool(
        stored_bytes(folder) * (1 + (settings.dtype == "float32")) > 0.8 * torch.cuda.mem_get_info(0)[0]
    )


def _merged(model: Any, adapter: Path) -> Any:
    import peft

    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*missing adapter keys")  # those layers would run unadapted
        return peft.PeftModel.from_pretrained(model, str(adapter)).merge_and_unload()


def read_tokenizer(tokenizer: Any, generation: Any, encoder: bool) -> Tokenizer:
    def encode(text: str) -> list[int]:
        return list(
            tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False, verbose=False)
        )

    def decode(tokens: Sequence[int]) -> str:
        return str(tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))

    added = {token.content: number for number, token in tokenizer.added_tokens_decoder.items()}
    stated = (
        generation.eos_token_id if isinstance(generation.eos_token_id, list) else [generation.eos_token_id]
    )
    framed = tokenizer.encode("a")
    template = tokenizer.chat_template
    return Tokenizer(
        encode=encode,
        decode=decode,
        controls=list(added),
        ends=frozenset(
            end for end in {*stated, tokenizer.eos_token_id, *map(added.get, _TURN_ENDS)} if end is not None
        ),
        opening=framed[:1] if framed[0] == tokenizer.bos_token_id else [],
        closing=framed[-1:] if encoder and framed[-1] == tokenizer.eos_token_id else [],
        template=template.get("default") if isinstance(template, dict) else template,
        bos=tokenizer.bos_token or "",
        eos=tokenizer.eos_token or "",
    )


def device_for(settings: ModelSettings) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    available = [name for name in present if present[name]]
    if settings.device == "auto":
        return torch.device(available[0])
    if settings.device not in (*available, *(f"cuda:{n}" for n in range(torch.cuda.device_count()))):
        raise InputError(
            f"--device {settings.device} is not on this machine. It has: {', '.join(available)}."
        )
    return torch.device(settings.device)
