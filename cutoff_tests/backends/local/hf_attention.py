"""Attention over a flat sequence of many slots' tokens. A token sees its own slot alone.

Reading keys and values is most of its cost, so the prefix that all decoding slots have in common is
read from one of them.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch

from cutoff_tests.backends.local.scheduler import Row


class FlatBatch:
    def __init__(
        self,
        states: Callable[..., list[torch.Tensor]],
        rows: Sequence[Row],
        shared: int,
        device: torch.device,
    ) -> None:
        self._states, self._shared, self._device = states, shared, device
        self.ends = list(accumulate(len(row.tokens) for row in rows))
        self.positions = self.tensor([row.start + n for row in rows for n in range(len(row.tokens))])
        self._slots = self.tensor([row.slot for row in rows for _ in row.tokens])
        placed = list(zip(rows, self.ends, strict=True))
        # A group is a range of slots, and the places in the flat sequence of each one's tokens.
        self._groups = [
            self._group(row.slot, [list(range(end - len(row.tokens), end))])
            for row, end in placed
            if len(row.tokens) > 1
        ]
        if single := {row.slot: end - 1 for row, end in placed if len(row.tokens) == 1}:
            # Other slots inside the range attend in vain, which costs less than gathering the states.
            first, spare = min(single), self.ends[-1]
            self._groups.append(
                self._group(first, [[single.get(n, spare)] for n in range(first, max(single) + 1)])
            )

    def tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)

    def _group(self, first: int, places: list[list[int]]) -> tuple[slice, torch.Tensor, torch.Tensor]:
        """Also gives each token's distance back to each position of its slot."""
        where = self.tensor(places)
        positions = torch.cat([self.positions, self.tensor([0])])[where]
        seen = torch.arange(int(positions.max()) + 1, device=self._device)
        return slice(first, first + len(places)), where, positions[:, None, None, :, None] - seen

    def attend(
        self,
        layer: torch.nn.Module,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        **options: Any,
    ) -> torch.Tensor:
        keys, values = self._states(layer, key, value)
        keys[self._slots, :, self.positions] = key[0].transpose(0, 1)
        values[self._slots, :, self.positions] = value[0].transpose(0, 1)
        queries = torch.nn.functional.pad(query[0].transpose(0, 1), (0, 0, 0, 0, 0, 1))  # the spare place
        output = queries.new_empty(*queries.shape[:2], values.shape[3])
        for slots, where, distance in self._groups:
            seen = (slots, slice(None), slice(distance.shape[-1]))
            shared = self._shared if len(where) > 1 else 0
            output[where] = _attention(queries[where], keys[seen], values[seen], distance, shared, **options)
        return output[None, :-1]


def _attention(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    distance: torch.Tensor,
    shared: int,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> torch.Tensor:
    """`query` is slots x tokens x heads x features. Heads that share keys are multiplied together."""
    slots, tokens, heads, features = query.shape
    groups = keys.shape[1]
    grouped = query.transpose(1, 2).reshape(slots, groups, -1, features) * (scaling or features**-0.5)
    scores = grouped @ keys[:, :, shared:].transpose(2, 3)
    if shared:
        scores = torch.cat([torch.einsum("sgqf,gpf->sgqp", grouped, keys[0, :, :shared]), scores], -1)
    scores = scores.view(slots, groups, heads // groups, tokens, -1).float()
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    hidden = (distance < 0) | (distance >= sliding_window) if sliding_window else distance < 0
    scores = scores.masked_fill_(hidden, -torch.inf)
    if s_aux is not None:  # attention sinks take a share of the weight and give nothing back
        scores = torch.cat([scores, s_aux.float().view(1, groups, -1, 1, 1).expand(*scores.shape[:4], 1)], -1)
    weights = scores.softmax(-1)[..., : keys.shape[2]].to(values.dtype).flatten(2, 3)
    output = weights[..., shared:] @ values[:, :, shared:]
    if shared:
        output += torch.einsum("sgqp,gpf->sgqf", weights[..., :shared], values[0, :, :shared])
    return output.view(slots, heads, tokens, -1).transpose(1, 2)


def attention_forward(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    packed_batch: FlatBatch,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if "sliding_window" not in options:
        options["sliding_window"] = _stated_window(layer)
    return packed_batch.attend(layer, query, key, value, **options), None


def _stated_window(layer: Any) -> int | None:
    """Some models put their window only into the mask, which is never built here."""
    config = getattr(layer, "config", None)
    kinds = getattr(config, "layer_types", None)
    slides = not kinds or kinds[layer.layer_idx] == "sliding_attention"
    return getattr(config, "sliding_window", None) if slides else None
