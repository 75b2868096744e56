"""The two ways in which a run fails for a reason other than the model's answers, and their wording."""

import os
import re
import traceback
from pathlib import Path

SHORTEST_SECRET = 8
"""A shorter key is a placeholder such as `EMPTY`, and hiding it would change replies."""

_SECRET_NAME = re.compile(r"(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSW(?:OR)?D|CREDENTIALS?)(?:_|$)", re.I)
_LIKE_A_KEY = re.compile(
    r"((?:bearer|basic) |(?:key|token|secret|password|authorization)['\"]? ?[=:] ?['\"]?(?:bearer |basic )?)"
    r"(?=[^\s'\"&,;]*[\d_-])[^\s'\"&,;]{8,}"
    r"|(://)[^/\s@]+(?=@)"
    r"|\b(?:sk|pk|rk|hf|gsk|xai|ghp|pplx)[-_][\w-]{8,}"
    r"|(?<![\w/.-])(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{24,}",
    re.IGNORECASE,
)
_QUOTED = 300


class InputError(Exception):
    """A bad option or file (exit 4). The message names the file, the line and the remedy."""


class DamagedCache(InputError):
    """The reply cache cannot be read, so resuming from it cannot help."""


class BackendError(Exception):
    """The back end gave no reply (exit 3). It is never scored and never cached."""


def secrets_in_environment(*names: str | None) -> list[str]:
    """The values of these variables, and of any whose name says that it holds a key. Longest first."""
    values = {
        value.strip() for name, value in os.environ.items() if name in names or _SECRET_NAME.search(name)
    }
    return sorted((v for v in values if len(v) >= SHORTEST_SECRET and " " not in v), key=len, reverse=True)


def without_secrets(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]")
    return text


def quotable(message: str, *secret_names: str | None) -> str:
    """An error's message as one short line that is safe in files that are committed and published.

    Clients quote keys in their errors, so the environment's keys are hidden, and whatever looks like a key.
    """
    text = " ".join(without_secrets(message, secrets_in_environment(*secret_names)).split())
    return _LIKE_A_KEY.sub(r"\1\2[key]", text[: 10 * _QUOTED])[:_QUOTED]


def describe(error: BaseException, *secret_names: str | None) -> str:
    """One line for an error in a user's code, with the place at which it was raised."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    file, line = (
        (error.filename, error.lineno) if isinstance(error, SyntaxError) else (last.filename, last.lineno)
    )
    return (
        f"{Path(file or '').name}, line {line}: {type(error).__name__}: {quotable(str(error), *secret_names)}"
    )
