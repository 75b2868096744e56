"""`cutoff run`: the same session in any folder, which reads no pytest configuration."""

import argparse
import atexit
import gc
from collections.abc import Generator, Sequence
from pathlib import Path

from cutoff_tests.core.errors import InputError
from cutoff_tests.core.settings import EVERY_SETTING, add_options

_PACKAGE = Path(__file__).resolve().parents[1]
_YOUNG_OBJECTS = 100_000


def run_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument, *EVERY_SETTING)


def run(argv: Sequence[str]) -> int:
    """Score a model.

    pytest's own options (-k, -m, -n, -x, -v, --junitxml, --snapshot-update) pass through.
    """
    # Nearly every object made at start-up stays alive, so frequent garbage collection would only cost time.
    gc.set_threshold(_YOUNG_OBJECTS)
    import pytest

    class OneLine:
        @pytest.hookimpl(wrapper=True)
        def pytest_cmdline_parse(self) -> Generator[None, pytest.Config, pytest.Config]:
            try:
                return (yield)
            except pytest.UsageError as error:  # it comes with pytest's own usage, root and configuration
                cause = str(error).rpartition(": error: ")[2].partition("\n")[0]
                raise InputError(f"{cause}. See `cutoff run --help`.") from None

    isolated = [
        "-c",
        str(_PACKAGE / "cli" / "isolated.ini"),
        f"--rootdir={_PACKAGE.parent}",
        "--noconftest",
        "--disable-plugin-autoload",
    ]
    plugins = [
        "xdist.plugin",
        "syrupy",
        "no:cacheprovider",
        "no:unraisableexception",
        "cutoff_tests.plugin.hooks",
    ]
    options = ["--assert=plain", "--import-mode=importlib", "--no-header", *(f"-p{name}" for name in plugins)]
    atexit.register(gc.freeze)  # skips the garbage collection at exit
    return int(pytest.main([*isolated, *options, str(_PACKAGE / "suite"), *argv], plugins=[OneLine()]))
