"""The limit: each distinct token of a workload read once, at llama-bench's prompt rate."""

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.artifacts import llama_tool
from benchmarks.speed.job import Timing


@dataclass(frozen=True)
class Limit:
    tokens: int
    token_rate: float

    @property
    def seconds(self) -> float:
        return self.tokens / self.token_rate


def limit_of(ours: Timing, checkpoint: Path) -> Limit:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    sequences = (
        tokenizer.apply_chat_template(prompt.chat, add_generation_prompt=True, enable_thinking=False)[
            "input_ids"
        ]
        + tokenizer.encode(reply.text, add_special_tokens=False)
        for prompt, reply in zip(ours.job.prompts, ours.replies, strict=True)
    )
    return Limit(distinct_tokens(sequences), _prompt_rate(ours.job.weights, ours.job.threads))


def distinct_tokens(sequences: Iterable[list[int]]) -> int:
    """The nodes of their trie, besides its root."""
    children: dict[tuple[int, int], int] = {}
    for sequence in sequences:
        node = 0
        for token in sequence:
            node = children.setdefault((node, token), len(children) + 1)
    return len(children)


@cache
def _prompt_rate(weights: Path, threads: int) -> float:
    options = f"--threads {threads} --n-prompt 512 --n-gen 0 --repetitions 2 --output json".split()
    done = subprocess.run(
        [llama_tool("llama-bench"), "-m", weights, *options], capture_output=True, check=True
    )
    return max(json.loads(done.stdout)[0]["samples_ts"])
