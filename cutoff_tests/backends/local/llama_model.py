"""Loads a GGUF and describes it."""

import ctypes
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import llama_cpp as llama

from cutoff_tests.backends.local.decoder import Weights
from cutoff_tests.backends.local.llama_engine import (
    PADDING,
    RecurrentEngine,
    SharingEngine,
    capacity_within,
    is_recurrent,
)
from cutoff_tests.backends.local.machine import state_bytes
from cutoff_tests.backends.local.scheduler import Engine
from cutoff_tests.backends.local.vocabulary import Tokenizer
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.settings import ModelSettings

_MOST_SLOTS, _ENOUGH_BYTES = 128, 1_500_000_000
_LOG_ERROR = 4  # GGML_LOG_LEVEL_ERROR in ggml.h
_SPECIAL = (
    llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED | llama.LLAMA_TOKEN_ATTR_UNKNOWN
)


def build_features() -> str:
    return str(llama.llama_print_system_info().decode())


def prefers_tiles() -> bool:
    """Whether this build multiplies batches by K-quants faster in tiles than with repacked weights."""
    features = build_features()
    return "AVX512_VNNI = 1" in features and "AMX_INT8 = 1" not in features


def offloads(settings: ModelSettings) -> bool:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d{1,2})?", settings.device):
        raise InputError(f"--device {settings.device}: expected auto, cpu, cuda, cuda:N or mps.")
    available = bool(llama.llama_supports_gpu_offload())
    if settings.device not in ("auto", "cpu") and not available:
        raise InputError(f"--device {settings.device}: this build of llama-cpp-python has no GPU support.")
    if settings.gpu_layers and not (available and settings.device != "cpu"):
        raise InputError("--gpu-layers needs a GPU, and a build of llama-cpp-python that supports it.")
    return available and settings.device != "cpu"


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _print_errors(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        print(text.decode(errors="replace"), end="", file=sys.stderr)


def _loaded(load: Callable[[], Any], name: str, remedy: str) -> Any:
    """llama.cpp returns a null pointer, and tells why only in its log."""
    with redirect_stderr(StringIO()) as log:
        if loaded := load():
            return loaded
    cause = log.getvalue().partition("\n")[0] or "llama.cpp gave no reason"
    if re.search("(failed|unable) to allocate|cannot allocate memory", cause, re.IGNORECASE):
        raise MemoryError(cause)
    raise InputError(f"{name} cannot be loaded ({cause}). {remedy}")


def _stated(model: llama.llama_model_p, key: str) -> str:
    """A value in the file's header, or nothing."""
    value = ctypes.create_string_buffer(64)
    llama.llama_model_meta_val_str(model, key.encode(), value, len(value))
    return value.value.decode()


def _is_k_quant(path: Path) -> bool:
    parameters = llama.llama_model_default_params()
    parameters.vocab_only = True
    with redirect_stderr(StringIO()):  # the real load says what is wrong
        header = llama.llama_model_load_from_file(bytes(path), parameters)
    kind = header and _stated(header, "general.file_type")
    if header:
        llama.llama_model_free(header)
    return bool(kind) and llama.LLAMA_FTYPE_MOSTLY_Q2_K <= int(kind) <= llama.LLAMA_FTYPE_MOSTLY_Q6_K


def _parameters(path: Path, gpu: bool, settings: ModelSettings) -> llama.llama_model_params:
    parameters = llama.llama_model_default_params()
    parameters.n_gpu_layers = (settings.gpu_layers or -1) if gpu else 0
    parameters.use_extra_bufts = gpu or not (prefers_tiles() and _is_k_quant(path))
    if number := settings.device.partition(":")[2]:
        parameters.split_mode, parameters.main_gpu = llama.LLAMA_SPLIT_MODE_NONE, int(number)
    return parameters


class LlamaModel:
    def __init__(self, weights: Weights, settings: ModelSettings, threads: int) -> None:
        self._threads, self._gpu = threads, offloads(settings)
        llama.llama_log_set(_print_errors, None)
        llama.llama_backend_init()
        parameters = _parameters(weights.path, self._gpu, settings)
        load = partial(llama.llama_model_load_from_file, bytes(weights.path), parameters)
        self._model = _loaded(load, str(weights.path), "Is the file a complete model?")
        if (
            llama.llama_model_has_encoder(self._model)
            or not llama.llama_model_has_decoder(self._model)
            or self._stated("attention.causal") == "false"
        ):
            raise InputError(f"{weights.path} is not a causal language model. Run it through transformers.")
        self._adapter = weights.adapter and _loaded(
            partial(llama.llama_adapter_lora_init, self._model, bytes(weights.adapter)),
            f"--lora {weights.adapter}",
            "Was it made for this model?",
        )
        self.tokenizer = read_tokenizer(self._model)
        self.context = llama.llama_model_n_ctx_train(self._model) - PADDING
        # `token_bytes` cannot tell the size of a recurrent state.
        self.best_width = 16 if is_recurrent(self._model) else _MOST_SLOTS
        self.state_bytes = state_bytes(llama.llama_model_size(self._model), self._gpu, _ENOUGH_BYTES)

    def _stated(self, key: str) -> str:
        """The header's value for `<architecture>.<key>`."""
        return _stated(self._model, f"{_stated(self._model, 'general.architecture')}.{key}")

    @property
    def token_bytes(self) -> int:
        """The bytes of a token's half-precision keys and values, doubled on a CPU for the compacting copy."""
        model = self._model
        usual = llama.llama_model_n_embd(model) // max(1, llama.llama_model_n_head(model))
        row = int(self._stated("attention.key_length") or 0) or usual
        row *= max(1, llama.llama_model_n_head_kv(model))
        return int((4 if self._gpu else 8) * row * llama.llama_model_n_layer(model))

    def engine(self, width: int, length: int, capacity: int) -> Engine:
        # With a larger cache, llama.cpp would give a LongRoPE model the rotations for long texts.
        short = capacity_within(int(self._stated("rope.scaling.original_context_length") or 0))
        capacity = min(capacity, short) if length <= short else capacity
        opened, machine = (self._model, self._adapter), (self._threads, self._gpu)
        while True:
            try:
                if is_recurrent(self._model):
                    return RecurrentEngine(*opened, min(width, capacity // length), length, *machine)
                return SharingEngine(*opened, min(width, _MOST_SLOTS), capacity, *machine)
            except MemoryError:  # a GPU's free memory is not known in advance
                if (capacity := capacity // 2) < length:
                    raise


def read_tokenizer(model: llama.llama_model_p) -> Tokenizer:
    vocab = llama.llama_model_get_vocab(model)

    def encode(text: str) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (3 * len(data) + 8))()
        return list(tokens[: llama.llama_tokenize(vocab, data, len(data), tokens, len(tokens), False, True)])

    buffer = ctypes.create_string_buffer(4096)

    def piece(token: int) -> bytes:
        return ctypes.string_at(
            buffer, llama.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, True)
        )

    def decode(tokens: Sequence[int]) -> str:
        return b"".join(map(piece, tokens)).decode(errors="replace")

    count = llama.llama_vocab_n_tokens(vocab)
    special = [token for token in range(count) if llama.llama_vocab_get_attr(vocab, token) & _SPECIAL]
    bos, eos = llama.llama_vocab_bos(vocab), llama.llama_vocab_eos(vocab)
    template = llama.llama_model_chat_template(model, None)
    return Tokenizer(
        encode=encode,
        decode=decode,
        controls=[decode([token]) for token in special],
        ends=frozenset(token for token in range(count) if llama.llama_vocab_is_eog(vocab, token)),
        opening=[bos] if llama.llama_vocab_get_add_bos(vocab) else [],
        template=template and template.decode(),
        bos=decode([bos]) if bos >= 0 else "",
        eos=decode([eos]) if eos >= 0 else "",
    )
