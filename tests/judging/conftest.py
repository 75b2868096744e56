import pytest

from cutoff_tests.core.case import Answer, Case
from cutoff_tests.core.cutoff import Since


@pytest.fixture(scope="session")
def make_case():
    """Builds a case from its first answer and (year, answer) pairs. Aliases follow a `|`."""

    def answer(names, since=None):
        text, *aliases = names.split("|")
        return Answer(text, since, tuple(aliases))

    def make(question, first, *changes, family="factual", **fields):
        later = (answer(names, Since.of_year(year)) for year, names in changes)
        return Case("case", family, question, (answer(first), *later), **fields)

    return make
