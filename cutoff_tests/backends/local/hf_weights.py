"""How a transformers model's large weights are kept and multiplied on a CPU."""

import ctypes
import math
import mmap
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

_HALVES = {"BF16": "bfloat16", "F16": "float16"}
_PIECE = 2 << 20
"""How many weights are converted to float32 at once. So few stay in the CPU's cache until they are used."""
_FLOAT16_BITS = 16
"""float16 holds numbers under 2 to this power."""


def _has_avx() -> bool:
    return bool(torch.backends.cpu.get_cpu_capability().startswith("AVX"))


def _has_fbgemm() -> bool:
    """FBGEMM is a matrix library inside torch. Its operators are in a part that torch may remove."""
    built = "fbgemm" in torch.backends.quantized.supported_engines
    return built and _has_avx() and hasattr(torch.ops.quantized, "linear_dynamic_fp16")


class _Projection(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a `torch.nn.Linear`."""

    def __init__(self, linear: torch.nn.Linear, weight: Any) -> None:
        super().__init__()
        self._weight, self.bias = weight, linear.bias
        self.in_features, self.out_features = linear.in_features, linear.out_features

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self._multiply(rows) if rows.numel() else rows.new_empty(*rows.shape[:-1], self.out_features)


class _Arranged(_Projection):
    """Puts its weights in oneDNN's layout once. `torch.nn.Linear` does so on every call, which is slow.

    The operators are those that `torch.compile` emits.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__(linear, torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 64))

    @cached_property
    def weight(self) -> torch.Tensor:
        """A copy in the ordinary layout. It takes memory, so it is made only if the model reads `weight`."""
        return self._weight.to_dense()

    def _multiply(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self._weight, self.bias, "none", [], "")


class _Packed(_Projection):
    """Keeps its weights in float16, which FBGEMM widens in the CPU's registers as it multiplies in float32.

    float16 has less range than bfloat16, so the weights are first scaled by a power of 2. A weight is then
    exact unless it is under a 4-billionth of the largest, which is far below what a float32 sum can show.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        weight = linear.weight.detach().float()
        least, most = map(float, weight.aminmax())
        scale = 2.0 ** (_FLOAT16_BITS - math.frexp(max(-least, most))[1])
        super().__init__(linear, torch.ops.quantized.linear_prepack_fp16(weight.mul_(scale), None))
        self._unit = 1 / scale

    @cached_property
    def weight(self) -> torch.Tensor:
        return torch.ops.quantized.linear_unpack_fp16(self._weight)[0].float() * self._unit

    def _multiply(self, rows: torch.Tensor) -> torch.Tensor:
        product = torch.ops.quantized.linear_dynamic_fp16(rows, self._weight).mul_(self._unit)
        return product if self.bias is None else product.add_(self.bias)


class _Widened(_Projection):
    """For a CPU without FBGEMM. It widens its weights to float32 a piece at a time."""

    def __init__(self, linear: torch.nn.Linear, scratch: torch.Tensor) -> None:
        super().__init__(linear, linear.weight.detach())
        pieces = self._weight.split(max(1, _PIECE // self.in_features))
        self._pieces = [(piece, scratch[: piece.numel()].view_as(piece)) for piece in pieces]

    @cached_property
    def weight(self) -> torch.Tensor:
        return self._weight.float()

    def _multiply(self, rows: torch.Tensor) -> torch.Tensor:
        product = torch.cat([rows @ wide.copy_(piece).T for piece, wide in self._pieces], -1)
        return product if self.bias is None else product + self.bias


class _WidenedEmbedding(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, embedding: torch.nn.Embedding) -> None:
        super().__init__()
        self._weight = embedding.weight.detach()

    @cached_property
    def weight(self) -> torch.Tensor:
        return self._weight.float()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._weight[tokens].float()


def _projections(model: torch.nn.Module) -> Iterator[tuple[torch.nn.Module, str, torch.nn.Linear]]:
    """The attention, feed-forward and output projections, each with its parent and its name there."""
    for parent in [module for module in model.modules() if not isinstance(module, torch.nn.Linear)]:
        for name in [name for name, _ in parent.named_children() if name.endswith(("_proj", "lm_head"))]:
            if type(layer := getattr(parent, name)) is torch.nn.Linear and layer.weight.is_cpu:
                yield parent, name, layer


def _pack(model: torch.nn.Module, places: list[tuple[torch.nn.Module, str, torch.nn.Linear]]) -> None:
    uses = Counter(weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False))

    def replace(parent: torch.nn.Module, name: str, layer: torch.nn.Linear) -> None:
        setattr(parent, name, _Packed(layer))
        if uses[layer.weight.data_ptr()] == 1:
            _discard(layer.weight)

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # FBGEMM packs a matrix on one thread
        list(pool.map(lambda place: replace(*place), places))


def _discard(weight: torch.Tensor) -> None:
    """Give back the memory of a weight that nothing will read again.

    It is part of a mapped file, whose pages would otherwise stay in memory as long as any other part is used.
    """
    if sys.platform == "linux" and weight.is_contiguous():
        start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
        size = max(0, weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def arrange_weights(model: torch.nn.Module) -> None:
    if not (torch.backends.mkldnn.is_available() and _has_avx()):
        return
    kinds = [torch.float32, *([torch.bfloat16] if torch.ops.mkldnn._is_mkldnn_bf16_supported() else [])]
    for parent, name, layer in _projections(model):
        if layer.weight.dtype in kinds:
            setattr(parent, name, _Arranged(layer))


def stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.safetensors"))


def half_type(folder: Path) -> str | None:
    """The half-precision type in which the folder stores all of its weights, if there is one."""
    kinds = set()
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            kinds |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118 - no dict
    return _HALVES.get(kinds.pop()) if len(kinds) == 1 else None


def widen(model: Any) -> bool:
    """Make a model that was loaded in half precision compute as if it had been loaded in float32.

    Returns False for one that has worked out a constant in half precision, which cannot be undone.
    """
    if any(buffer.is_floating_point() and buffer.dtype != torch.float32 for buffer in model.buffers()):
        return False
    places = list(_projections(model))
    if _has_fbgemm():
        _pack(model, places)
    else:
        scratch = torch.empty(_PIECE)
        for parent, name, layer in places:
            setattr(parent, name, _Widened(layer, scratch))
    if type(embedding := model.get_input_embeddings()) is torch.nn.Embedding:
        model.set_input_embeddings(_WidenedEmbedding(embedding))
    model.float()
    return True
