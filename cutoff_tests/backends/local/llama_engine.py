"""Feeds llama.cpp so that, on a CPU, a token's logits never depend on the rest of its batch.

ggml picks its kernels by the shape of a batch, and they round differently. So every batch here has a
shape that picks the same ones:

- Each slot has its own stream of the KV cache, which keeps its cells in the order of their positions.
- A batch is a rectangle: adjacent slots with equally many tokens. llama.cpp would split anything else.
- No slot has 64 tokens or more in a batch, where flash attention changes to tiles.
- The rows of a batch, and those that get logits, are at least 8 and a multiple of 4. Fewer take
  vector kernels, and repacked weights are multiplied four rows at a time.
- How many rows an expert gets is up to the model, so ggml is told to use its tiled kernel for any number.

Padding follows a slot's real tokens, which cannot see it, and is removed after the batch.

Nothing can be removed from a recurrent state. There, a long row is cut in a way that depends on that
row alone, and idle slots pad the batch of last tokens.
"""

import ctypes
import os
import weakref
from collections.abc import Sequence
from itertools import count, product

import llama_cpp as llama
import numpy as np

from cutoff_tests.backends.local.scheduler import Row

PADDING = 8
_MOST_TOKENS = 56
_MOST_ROWS = 1024


def stream_cells(length: int) -> int:
    """llama.cpp sizes a stream in steps of 256."""
    return -(-(length + PADDING) // 256) * 256


def is_recurrent(model: llama.llama_model_p) -> bool:
    return bool(llama.llama_model_is_recurrent(model) or llama.llama_model_is_hybrid(model))


def _regular(rows: int) -> int:
    return max(PADDING, rows + -rows % 4)


def _is_regular(rows: int) -> bool:
    return rows == _regular(rows)


class LlamaEngine:
    def __init__(
        self, model: llama.llama_model_p, adapter: object, width: int, length: int, threads: int, gpu: bool
    ) -> None:
        os.environ["GGML_CPU_TILED_MM_FORCE"] = "1"  # read at the first multiplication
        self.width = width
        self.shares = not is_recurrent(model)
        self.ragged = not self.shares  # keeps the scheduler from cutting a row to suit its neighbours
        self._lengths = [0] * (width if self.shares else _regular(width))
        self._threads = threads
        self._vocabulary_size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self._most_tokens = 512 if gpu else _MOST_TOKENS
        self._context = llama.llama_init_from_model(model, _parameters(len(self._lengths), length, gpu))
        if not self._context:
            raise MemoryError(f"llama.cpp could not allocate {width} sequences of {length} tokens")
        self._batch = llama.llama_batch_init(_MOST_ROWS, 0, 1)
        weakref.finalize(self, llama.llama_free, self._context)
        weakref.finalize(self, llama.llama_batch_free, self._batch)
        self._memory = llama.llama_get_memory(self._context)
        if adapter:
            adapters = (llama.llama_adapter_lora_p_ctypes * 1)(adapter)
            llama.llama_set_adapters_lora(self._context, adapters, 1, (ctypes.c_float * 1)(1.0))

    def copy(self, source: int, target: int, length: int) -> None:
        if source != target:
            self._cut(target, 0)
            llama.llama_memory_seq_cp(self._memory, source, target, -1, -1)  # streams are copied whole
        self._cut(target, length)

    def _cut(self, slot: int, length: int) -> None:
        if not llama.llama_memory_seq_rm(self._memory, slot, length, -1):
            raise RuntimeError("llama.cpp cannot take tokens out of this model's state")
        self._lengths[slot] = length

    def feed(self, rows: Sequence[Row]) -> list[int]:
        """A long row's tokens go alone, and need no logits. Then the last tokens of all rows go together."""
        for row in rows:
            body = row.tokens[:-1]
            for start in range(0, len(body), self._most_tokens):
                self._decode({row.slot: body[start : start + self._most_tokens]}, ())
        picking = [row for row in rows if row.allowed is not None]
        last = {row.slot: row.tokens[-1:] for row in rows}
        if not self.shares:
            idle = [slot for slot in range(_regular(max(last) + 1)) if slot not in last]
            for slot in idle:
                self._cut(slot, 0)
            last |= dict.fromkeys(idle, (0,))
        places = self._decode(last, [row.slot for row in picking])
        return [self._pick(place, row.allowed) for row, place in zip(picking, places, strict=True)]

    def _pick(self, place: int, allowed: Sequence[int] | None) -> int:
        pointer = llama.llama_get_logits_ith(self._context, place)
        logits = np.ctypeslib.as_array(pointer, (self._vocabulary_size,))
        return allowed[int(logits[list(allowed)].argmax())] if allowed else int(logits.argmax())

    def _decode(self, tokens: dict[int, Sequence[int]], picking: Sequence[int]) -> list[int]:
        """Returns the places in the batch of the `picking` slots, which have one token each."""
        slots, depth = self._rectangle(tokens)
        batch, size = self._batch, len(slots) * depth
        for place, (slot, step) in enumerate(product(slots, range(depth))):
            real = tokens.get(slot, ())
            batch.token[place] = real[step] if step < len(real) else 0
            batch.pos[place] = self._lengths[slot] + step
            batch.n_seq_id[place], batch.seq_id[place][0] = 1, slot
            batch.logits[place] = False
        places = [slots.index(slot) * depth for slot in picking]
        spare = sorted(set(range(size)) - set(places))
        for place in [*places, *spare][: _regular(len(places))] if places else ():
            batch.logits[place] = True
        batch.n_tokens = size
        threads = self._threads if size > 1 else 1  # attention for a lone row is summed thread by thread
        llama.llama_set_n_threads(self._context, threads, threads)
        if status := llama.llama_decode(self._context, batch):
            raise RuntimeError(f"llama_decode returned {status}" + " (out of memory)" * (status == -2))
        for slot in slots:
            self._lengths[slot] += len(tokens.get(slot, ()))
            if len(tokens.get(slot, ())) < depth:
                self._cut(slot, self._lengths[slot])
        return places

    def _rectangle(self, tokens: dict[int, Sequence[int]]) -> tuple[Sequence[int], int]:
        """The smallest regular rectangle around the tokens: its slots, and the tokens in each."""
        least = max(map(len, tokens.values()))
        if not self.shares:
            return sorted(tokens), least
        first, last = min(tokens), max(tokens)
        ranges = [range(first, end) for end in range(last + 1, min(last + 4, self.width) + 1)]
        shapes = [(slots, next(n for n in count(least) if _is_regular(n * len(slots)))) for slots in ranges]
        return min(shapes, key=lambda shape: len(shape[0]) * shape[1])


def _parameters(width: int, length: int, gpu: bool) -> llama.llama_context_params:
    parameters = llama.llama_context_default_params()
    parameters.n_seq_max = width
    parameters.n_ctx = width * stream_cells(length)
    parameters.n_batch = parameters.n_ubatch = _MOST_ROWS if gpu else max(64, 4 * width)
    parameters.kv_unified = False
    parameters.swa_full = True  # a sliding window must keep old cells for a prefix to be copied
    parameters.offload_kqv = parameters.op_offload = gpu
    parameters.flash_attn_type = (
        llama.LLAMA_FLASH_ATTN_TYPE_AUTO if gpu else llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
    )
    return parameters
