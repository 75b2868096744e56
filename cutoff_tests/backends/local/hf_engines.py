"""The engines for transformers models.

`PackedEngine` is the fast one, for attention-only causal models. The rows' tokens pass through the
model as one flat sequence with no padding, and only attention tells them apart, by the keys and values
that the engine keeps in each slot's cells. The other two serve models whose sequences cannot share a prefix.
"""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface

from cutoff_tests.backends.local.hf_attention import FlatBatch, attention_forward
from cutoff_tests.backends.local.scheduler import Cells, Row

_NAME = "cutoff_packed"
_PROBE = tuple(range(20, 32))
_MOST_TOKENS, _MOST_GPU_TOKENS = 256, 512
"""The most tokens in one forward pass. This bounds the memory for activations, however long the prompts."""
_GROUP_FEATURES = 16_384
"""On a CPU, a group's slots times `key_features` stays within this, so that its keys fit the CPU's cache."""

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")
"""Names for the cache argument of `forward`. A model silently ignores a cache passed under the wrong one."""


class PackedEngine:
    ragged = True

    def __init__(self, model: Any, width: int, capacity: int) -> None:
        self._model, self.width, self.cells = model, width, Cells(width, capacity)
        self._states: dict[torch.nn.Module, list[torch.Tensor]] = {}
        on_cpu = model.device.type == "cpu"
        self._together = max(1, _GROUP_FEATURES // key_features(model.config)) if on_cpu else width
        self._most_tokens = _MOST_TOKENS if on_cpu else _MOST_GPU_TOKENS

    def copy(self, source: int, target: int, length: int) -> None:
        self.cells.copy(source, target, length)

    def feed(self, rows: Sequence[Row]) -> list[int]:
        picks = []
        for part in _passes(rows, self._most_tokens):
            picks += pick(self.logits(part), [row for row in part if row.allowed is not None])
        return picks

    def logits(self, rows: Sequence[Row]) -> torch.Tensor:
        for row in rows:
            self.cells.append(row.slot, len(row.tokens))
        batch = FlatBatch(self._layer_states, rows, self.cells, self._together, self._model.device)
        picking = [end - 1 for row, end in zip(rows, batch.ends, strict=True) if row.allowed is not None]
        output = self._model(
            input_ids=batch.tensor([[token for row in rows for token in row.tokens]]),
            position_ids=batch.positions[None],
            logits_to_keep=batch.tensor(picking),
            use_cache=False,
            packed_batch=batch,
        )
        return output.logits[0]

    def _layer_states(self, layer: torch.nn.Module, *new: torch.Tensor) -> list[torch.Tensor]:
        """A layer's keys and values, each as cells x heads x features."""
        if layer not in self._states:
            self._states[layer] = [t.new_empty(self.cells.capacity, t.shape[1], t.shape[3]) for t in new]
        return self._states[layer]


def key_features(config: Any) -> int:
    """How many numbers a token's keys have in one layer."""
    config = config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    head = getattr(config, "head_dim", None) or config.hidden_size // heads
    return int(head * (getattr(config, "num_key_value_heads", None) or heads))


def _passes(rows: Sequence[Row], most: int) -> Iterator[list[Row]]:
    part: list[Row] = []
    room = most
    for slot, start, tokens, allowed in rows:
        while len(tokens) > room:
            yield [*part, Row(slot, start, tokens[:room], None)] if room else part
            part, start, tokens, room = [], start + room, tokens[room:], most
        part.append(Row(slot, start, tokens, allowed))
        room -= len(tokens)
    yield part


def use_packed_attention(model: Any) -> bool:
    """Switch the model to packed attention if its logits stay the same. Otherwise use eager attention."""
    layers = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    if not model.is_backend_compatible() or layers - {"full_attention", "sliding_attention"}:
        return False
    model.set_attn_implementation("eager")  # the only one that applies every model's soft cap and sinks
    expected = model(input_ids=torch.tensor([_PROBE], device=model.device)).logits[0, -1].float()
    AttentionInterface.register(_NAME, attention_forward)
    model.set_attn_implementation(_NAME)
    try:
        engine = PackedEngine(model, 2, 2 * len(_PROBE))
        engine.logits([Row(0, 0, _PROBE[:-1], None)])
        engine.copy(0, 1, len(_PROBE) - 1)
        engine.copy(0, 0, 0)
        found = engine.logits([Row(0, 0, _PROBE[::-1], None), Row(1, len(_PROBE) - 1, _PROBE[-1:], ())])[0]
        error = float((found.float() - expected).norm() / expected.norm())
    except (TypeError, ValueError, RuntimeError, IndexError, AttributeError):
        error = torch.inf
    if error < (1e-3 if model.dtype == torch.float32 else 5e-2):
        return True
    model.set_attn_implementation("eager")
    return False


class SingleEngine:
    """One sequence at a time in the model's own cache: recurrent and hybrid models, and remote code."""

    width = 1
    cells, ragged = None, True

    def __init__(self, model: Any) -> None:
        self._model, self._cache = model, None
        parameters = inspect.signature(model.forward).parameters
        self._name = next((name for name in _CACHE_NAMES if name in parameters), _CACHE_NAMES[0])

    def copy(self, source: int, target: int, length: int) -> None:
        self._cache = None

    def feed(self, rows: Sequence[Row]) -> list[int]:
        (row,) = rows
        # Once they hold a state, recurrent layers take one token a call.
        for tokens in [row.tokens] if row.start == 0 else [[token] for token in row.tokens]:
            ids = torch.tensor([tokens], device=self._model.device)
            output = self._model(input_ids=ids, use_cache=True, **{self._name: self._cache})
            self._cache = getattr(output, self._name)
        return pick(output.logits[:, -1], rows)


class EncoderDecoderEngine:
    """A prompt, up to its `closing` tokens, goes to the encoder, where a token sees later ones too.

    Replies are at different lengths in a batch, so the decoder reads each one afresh at each step.
    """

    cells, ragged = None, True

    def __init__(self, model: Any, width: int, closing: Sequence[int]) -> None:
        self._model, self.width, self._closing = model, width, closing
        self._encoded: dict[int, torch.Tensor] = {}
        self._written: dict[int, list[int]] = {}

    def copy(self, source: int, target: int, length: int) -> None:
        self._written[target] = [self._model.generation_config.decoder_start_token_id]

    def feed(self, rows: Sequence[Row]) -> list[int]:
        if starting := [row for row in rows if row.start == 0]:
            self._encode(starting)
        for row in rows:
            self._written[row.slot] += row.tokens if row.start else ()
        states, mask = self._padded([self._encoded[row.slot] for row in rows])
        ids, written = self._padded([self._tensor(self._written[row.slot]) for row in rows])
        output = self._model(
            encoder_outputs=(states,), attention_mask=mask, decoder_input_ids=ids, use_cache=False
        )
        return pick(output.logits[torch.arange(len(rows)), written.sum(1) - 1], rows)

    def _encode(self, rows: Sequence[Row]) -> None:
        """Encode each row's prompt. Under `--guided` a label follows the prompt, and goes to the decoder."""
        ends = [
            max(
                (n for n, token in enumerate(row.tokens, 1) if token in self._closing),
                default=len(row.tokens),
            )
            for row in rows
        ]
        ids, mask = self._padded(
            [self._tensor(row.tokens[:end]) for row, end in zip(rows, ends, strict=True)]
        )
        states = self._model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        for row, end, state in zip(rows, ends, states, strict=True):
            self._encoded[row.slot] = state[:end]
            self._written[row.slot] += row.tokens[end:]

    def _tensor(self, tokens: Sequence[int]) -> torch.Tensor:
        return torch.tensor(tokens, device=self._model.device)

    def _padded(self, sequences: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        masks = [self._tensor([1] * len(sequence)) for sequence in sequences]
        return pad_sequence(sequences, batch_first=True), pad_sequence(masks, batch_first=True)


def pick(logits: torch.Tensor, rows: Sequence[Row]) -> list[int]:
    """One line of `logits` for each row."""
    picks: list[int] = logits.argmax(-1).tolist()
    for place, row in enumerate(rows):
        if row.allowed:
            picks[place] = row.allowed[int(logits[place, list(row.allowed)].argmax())]
    return picks
