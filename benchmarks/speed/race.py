"""One workload on one model: who runs, on which trials, and with what tuning."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from benchmarks.artifacts import gguf
from benchmarks.speed.job import Job, Timing, Tuning
from benchmarks.speed.search import search
from benchmarks.speed.timing import measure
from benchmarks.speed.workloads import Workload
from cutoff_tests.core.hub import hub_folder

TRANSFORMERS = "transformers"
GGUF_PEERS = (
    "loop",
    "loop-sorted",
    "server",
    "server-sorted",
    "server-tuned",
    "server-tuned-sorted",
    "inspect",
)
TRANSFORMERS_PEERS = ("generate", "generate-bfloat16", "lm-eval")


@dataclass(frozen=True)
class Entry:
    label: str
    timing: Timing


@dataclass(frozen=True, kw_only=True)
class Race:
    model: str
    format: str
    workload: Workload
    threads: int
    peer_trials: int
    slots: Sequence[int]
    kv: Sequence[str]
    flash: Sequence[str]
    repack: Sequence[str]
    batches: Sequence[int]
    _searched: dict[str, dict[Tuning, Timing]] = field(default_factory=dict)

    @cached_property
    def weights(self) -> Path:
        return hub_folder(self.model) if self.format == TRANSFORMERS else gguf(self.model, self.format)

    def ours(self) -> Timing:
        return measure(Job("ours", self.weights, self.threads, self.workload.in_plan_order()))

    def entries(self, peers: Sequence[str]) -> Iterator[Entry]:
        if self.format == TRANSFORMERS:
            yield from (self._on_transformers(peer) for peer in peers if peer not in GGUF_PEERS)
        else:
            yield from (self._on_gguf(peer) for peer in peers if peer in GGUF_PEERS)

    def _job(self, contender: str, count: int, by_prefix: bool, tuning: Tuning | None = None) -> Job:
        prompts = self.workload.by_prefix(count) if by_prefix else self.workload.in_case_order(count)
        return Job(contender, self.weights, self.threads, prompts, tuning, by_prefix)

    def _on_gguf(self, peer: str) -> Entry:
        name, by_prefix, count = peer.removesuffix("-sorted"), peer.endswith("-sorted"), self.peer_trials
        if name == "loop":  # one at a time, it is at its steady rate from the start
            label, job = "`create_chat_completion` loop", self._job("loop", -(-count // 2), by_prefix)
        elif name == "server":
            label, job = "llama-server, defaults", self._job("server", count, by_prefix)
        elif name == "inspect":
            label, job = "Inspect AI on llama-server, defaults", self._job("inspect_eval", count, by_prefix)
        else:  # sorted, it is the nearest rival, so it gets all of our trials
            tuning, tried = self._server_tuning
            label = f"llama-server, {_server_label(tuning)}{tried}"
            count = self.workload.size if by_prefix else max(count, 2 * tuning.width)
            job = self._job("server", count, by_prefix, tuning)
        return Entry(f"{label}, {'sorted' if by_prefix else 'case order'}", measure(job))

    @cached_property
    def _server_tuning(self) -> tuple[Tuning, str]:
        def run(tuning: Tuning) -> Timing:
            return measure(self._job("server", max(self.peer_trials, 2 * tuning.width), True, tuning))

        slots = self._fitting(self.slots)
        if len(slots) == len(self.kv) == len(self.flash) == len(self.repack) == 1:
            return Tuning(slots[0], self.kv[0], self.flash[0], self.repack[0]), ""
        tried = search(run, slots, {"kv": self.kv, "flash": self.flash, "repack": self.repack})
        return next(iter(tried)), _best_of(tried)

    def _on_transformers(self, peer: str) -> Entry:
        # bfloat16 is the checkpoint's type, which transformers loads by default.
        dtype = "float32" if peer == "generate" else "bfloat16"
        tried = self._batch_search(dtype)
        best = next(iter(tried.values()))
        tuning = f"{dtype}, batch of {best.job.tuning.width}"
        if peer == "lm-eval":
            return Entry(f"lm-eval, {tuning}", measure(replace(best.job, contender="harness")))
        return Entry(f"`generate`, {tuning}{_best_of(tried)}", best)

    def _batch_search(self, dtype: str) -> dict[Tuning, Timing]:
        def run(tuning: Tuning) -> Timing:
            whole_batches = max(1, self.peer_trials // tuning.width) * tuning.width
            return measure(replace(self._job("generate", whole_batches, True, tuning), dtype=dtype))

        if dtype not in self._searched:
            self._searched[dtype] = search(run, self._fitting(self.batches), {})
        return self._searched[dtype]

    def _fitting(self, widths: Sequence[int]) -> list[int]:
        return sorted({min(width, len(self.workload.trials)) for width in widths})


def _server_label(tuning: Tuning) -> str:
    return f"{tuning.width} slots, {tuning.kv} KV, flash {tuning.flash}, repack {tuning.repack}"


def _best_of(tried: dict[Tuning, Timing]) -> str:
    return f" (best of {len(tried)})" if len(tried) > 1 else ""
