"""The plugin's entry: its options and markers. All else exists only when the suite is collected."""

from pathlib import Path

import pytest

from cutoff_tests.core.settings import EVERY_SETTING, add_options

SUITE = Path(__file__).resolve().parents[1] / "suite"


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("cutoff", "cutoff compliance").addoption, *EVERY_SETTING)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "compliance: a trial before its case's last change")
    config.addinivalue_line("markers", "retention: a trial after its case's last change")
    targets = [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]
    if (
        any(SUITE.is_relative_to(path) or path.is_relative_to(SUITE) for path in targets)
        and not config.option.help
    ):
        from cutoff_tests.plugin.session import Session

        config.pluginmanager.register(Session(config), "cutoff-session")
