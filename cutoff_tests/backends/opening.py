"""From `--model` to an open back end, its cache, and the identity of what it serves."""

import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import platformdirs

from cutoff_tests.backends.backend import Backend, Replies
from cutoff_tests.backends.cache import Cache
from cutoff_tests.backends.kinds import BACKENDS, BackendKind, backend_of
from cutoff_tests.core.errors import InputError
from cutoff_tests.core.prompts import Prompt, Reply
from cutoff_tests.core.records import Model
from cutoff_tests.core.settings import ModelSettings, flag_of


class OpenModel:
    """A back end that generates no prompt twice, and notes what was adjusted for the model."""

    def __init__(self, kind: BackendKind, model: Model, backend: Backend, cache: Cache) -> None:
        self._kind, self.model, self.backend, self.cache = kind, model, backend, cache
        self.adjustments: set[str] = set()
        self.use_token(secrets.token_hex(8))

    def use_token(self, token: str) -> None:
        """Set the token that identifies this run in the reply cache.

        A model with no fingerprint may change between runs, so its replies are reused only under this token.
        """
        self.token, self.cache.token = token, "" if self.model.fingerprint else token

    def generate(self, prompts: Sequence[Prompt]) -> Replies:
        alike = defaultdict(list)
        for index, prompt in enumerate(prompts):
            alike[prompt.request, prompt.cutoff if self._kind.reads_cutoff else None].append(index)
        groups = list(alike.values())
        with closing(self.backend.generate([prompts[indexes[0]] for indexes in groups])) as replies:
            for position, reply in replies:
                self.adjustments.update(reply.adjustments if isinstance(reply, Reply) else ())
                yield from ((index, reply) for index in groups[position])

    def close(self) -> None:
        self.backend.close()


def cache_folder(settings: ModelSettings, stack: ExitStack) -> Path:
    """`--no-cache` gets a throw-away folder, since trials still share turns within the run."""
    if settings.no_cache:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cutoff-")))
    return Path(settings.cache_dir or platformdirs.user_cache_path("cutoff-tests")).expanduser()


@contextmanager
def open_model(
    settings: ModelSettings, function: Callable[[Prompt], str] | None = None
) -> Iterator[OpenModel]:
    """`function` is the one that `settings.model` names, where the caller already holds it."""
    kind = backend_of(settings.model)
    if not all(find_spec(library) for library in kind.libraries):
        raise InputError(
            f"{settings.model[0]} needs the {kind.extra} extra. "
            f'In a checkout of cutoff-tests, run: pip install ".[{kind.extra}]"'
            + "\nThat is the default model. To use another, give --model."
            * (settings.model == ModelSettings.model)
        )
    for name in kind.refuses:
        if getattr(settings, name):
            able = " or ".join(other.name for other in BACKENDS if name not in other.refuses)
            raise InputError(f"{flag_of(name)} needs the {able} back end. Leave it out for this model.")
    with ExitStack() as stack:
        cache = stack.enter_context(closing(Cache(cache_folder(settings, stack), settings)))
        model, backend = resolve_name(kind.opener)(settings, cache, *([function] if function else []))
        yield stack.enter_context(closing(OpenModel(kind, model, backend, cache)))
