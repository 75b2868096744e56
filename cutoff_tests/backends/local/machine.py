"""What this machine offers a local model."""

import hashlib
import math
import os
import platform
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil
from numpy._core._multiarray_umath import __cpu_features__

from cutoff_tests.backends.kinds import has_gpu_driver
from cutoff_tests.core.settings import ModelSettings

_LEAST_STATE_BYTES, _GPU_STATE_BYTES = 400_000_000, 4 << 30


class Platform(NamedTuple):
    name: str
    """The engine's version, the device and the CPU's features, each of which can change how numbers round."""
    exact: bool
    """Whether a reply is the same in any batch."""
    memory: float
    """The bytes that a model must fit into. A GPU's are not known in advance."""


def _workers() -> int:
    """How many processes share this machine under `-n`."""
    return int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))


def threads_for(settings: ModelSettings) -> int:
    """The default is one thread for each physical core, because a second only slows matrix code down."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(
        1, (settings.threads or min(allowed, psutil.cpu_count(logical=False) or allowed)) // _workers()
    )


def state_bytes(weights: int, gpu: bool, enough: int) -> int:
    """The memory that one process may spend on its sequences.

    On a CPU it grows with the weights up to `enough`, beyond which the engine gains little speed. A large
    model has larger sequences, and gets a third of its own size.
    """
    wanted = _GPU_STATE_BYTES if gpu else max(_LEAST_STATE_BYTES, min(2 * weights, enough), weights // 3)
    return int(min(wanted, psutil.virtual_memory().available // 2, memory_limit() // 4) // _workers())


def memory_limit() -> int:
    """The machine's memory, or the lower limit of its container."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):  # "max" stands for no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return int(min(limits))


def llama_platform(settings: ModelSettings) -> Platform:
    from cutoff_tests.backends.local.llama_model import build_features, offloads, prefers_tiles

    kernels = _short(build_features()) + ", tiled" * prefers_tiles()
    engine = f"llama-cpp-python {version('llama-cpp-python')} ({kernels})"
    return _platform(engine, "gpu" if offloads(settings) else "cpu")


def torch_platform(settings: ModelSettings) -> Platform:
    device = _torch_device(settings)
    device += f" {settings.dtype}" if settings.dtype not in ("auto", "float32") or device != "cpu" else ""
    return _platform(f"transformers {version('transformers')}, torch {version('torch')}", device)


def _platform(engine: str, device: str) -> Platform:
    features = " ".join(name for name, present in __cpu_features__.items() if present)
    name = f"{engine}, {device}, {platform.machine()} ({_short(features)})"
    return Platform(name, device == "cpu", memory_limit() if device.startswith("cpu") else math.inf)


def _torch_device(settings: ModelSettings) -> str:
    if settings.device == "cpu" or (settings.device == "auto" and not _may_have_gpu()):
        return "cpu"  # spares a cached run the seconds that importing torch takes
    from cutoff_tests.backends.local.hf_model import device_for

    return str(device_for(settings))


def _may_have_gpu() -> bool:
    if sys.platform == "linux" and not has_gpu_driver():
        return False
    return not version("torch").endswith("+cpu")


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
