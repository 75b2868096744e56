"""Jinja for templates that users and models bring: strategy files and chat templates.

Jinja's own sandbox keeps a template away from Python, but lets it run for ever or fill the memory. Here
every call, filter, operator and turn of a loop is a step, and steps and their time are limited. An
operation is refused before it runs if its operands could give a huge result, and so is a result that
is too large.
"""

import inspect
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any

from jinja2 import Template, TemplateError, nodes
from jinja2.runtime import Context, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

MAX_STEPS = 200_000
MAX_SECONDS = 3
MAX_CHARACTERS = 2_000_000
_MAX_PRODUCT = 50 * MAX_CHARACTERS
"""`replace`, `join` and the like can give the product of two operands' sizes."""
_MAX_BITS = 4096
_HUGE_WIDTH = re.compile(r"\d{8}")
_TOO_LARGE = f"it builds a value of over {MAX_CHARACTERS:,} characters"


def _size(value: Any) -> int:
    """About how long the value is as text. Counting stops once that is too long."""
    size, waiting = 0, [value]
    while waiting and size <= MAX_CHARACTERS:
        item = waiting.pop()
        if isinstance(item, list | tuple | set | Mapping):
            waiting += item.items() if isinstance(item, Mapping) else item
        size += len(item) + 1 if isinstance(item, str | bytes | range | list | tuple) else 1
    return size


class _Counted(NodeTransformer):
    """Routes loops, and the expressions that build a value with no call, through the sandbox."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = nodes.Filter(node.iter, "counted", [], [], None, None, lineno=node.lineno)
        builds = isinstance(node, nodes.Concat | nodes.List | nodes.Dict | nodes.Tuple)
        if builds and getattr(node, "ctx", "load") == "load":
            return nodes.Filter(node, "bounded", [], [], None, None, lineno=node.lineno)
        return node


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(optimized=False, **options)
        del self.globals["lipsum"]
        self.filters = {name: self._guarded(name, one) for name, one in {**self.filters, **filters}.items()}
        self.filters.update(counted=self._counted, bounded=self._bounded)
        self._steps, self._started = 0, time.thread_time()

    def compile_template(self, source: str) -> Template:
        self._steps, self._started = 0, time.thread_time()  # Jinja works out constants as it compiles
        return self.from_string(_Counted().visit(self.parse(source)).set_environment(self))

    def render(self, template: Template, values: Mapping[str, Any]) -> str:
        self._steps, self._started = 0, time.thread_time()
        return template.render(values)

    def concat(self, pieces: Iterable[str]) -> str:
        """Jinja joins all output here: a template's, a macro's and a block's."""
        kept, size = [], 0
        for piece in pieces:
            if (size := size + len(piece)) > MAX_CHARACTERS:
                raise TemplateError(_TOO_LARGE)
            self._step()
            kept.append(piece)
        return "".join(kept)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        operands = [getattr(inspect.unwrap(function), "__self__", None), *args, *kwargs.values()]
        if not isinstance(function, Macro):  # a macro's own steps are checked
            self._check_operands(getattr(function, "__name__", ""), operands)
        return self._bounded(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > _MAX_BITS:
                raise TemplateError("it builds too large a number")
        elif operator != "+":
            spread = right if operator == "%" and isinstance(right, tuple) else [right]
            self._check_operands("format" if operator == "%" else operator, [left, *spread])
        return self._bounded(super().call_binop(context, operator, left, right))

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            self._check_operands(name, [*args, *kwargs.values()])
            result = function(*args, **kwargs)
            return self._bounded(list(self._counted(result)) if isinstance(result, Iterator) else result)

        return guarded

    def _check_operands(self, name: str, operands: Sequence[Any]) -> None:
        """A number counts by its value, since it may be a width or a count."""
        *_, second, first = sorted([1, 1, *(abs(o) if isinstance(o, int) else _size(o) for o in operands)])
        wide = "format" in name and any(isinstance(o, str) and _HUGE_WIDTH.search(o) for o in operands)
        if wide or first * second > _MAX_PRODUCT:
            raise TemplateError(_TOO_LARGE)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or time.thread_time() - self._started > MAX_SECONDS:
            raise TemplateError(f"it takes over {MAX_STEPS:,} steps or {MAX_SECONDS} seconds")

    def _counted(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self._step()
            yield item

    def _bounded(self, value: Any) -> Any:
        self._step()
        if _size(value) > MAX_CHARACTERS:
            raise TemplateError(_TOO_LARGE)
        return value
