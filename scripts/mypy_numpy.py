"""A mypy plugin that infers each argument of a NumPy call once.

mypy infers an argument anew for every overload that it tries, and NumPy's indexing and operators
have about 60 each. So `a[b[b > 0]]` costs 60 x 60 tries, and each further level 60 times as many.
An array's type does not depend on the parameter that it is passed to, so one inference will do.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from mypy import nodes
from mypy.plugin import FunctionSigContext, MethodSigContext, Plugin
from mypy.types import AnyType, FunctionLike, Instance, Type, UnionType, get_proper_type

type Hook = Callable[[FunctionSigContext | MethodSigContext], FunctionLike]

COMPOUND = nodes.CallExpr, nodes.ComparisonExpr, nodes.IndexExpr, nodes.OpExpr, nodes.UnaryExpr


class InferOnce(Plugin):
    def get_function_signature_hook(self, fullname: str) -> Hook | None:
        return _hook_for_one_call() if fullname.startswith("numpy.") else None

    get_method_signature_hook = get_function_signature_hook


class _KnownTypes(dict[nodes.Expression, Type]):
    """The types that mypy takes without inferring. It sets and deletes some to try out a union."""

    def __init__(self, overrides: dict[nodes.Expression, Type]) -> None:
        super().__init__(overrides)
        self._kept: dict[nodes.Expression, Type] = {}

    def keep(self, expression: nodes.Expression, found: Type) -> None:
        self[expression] = self._kept[expression] = found

    def forget(self, expression: nodes.Expression) -> None:
        if self._kept.pop(expression, None) is not None:
            del self[expression]

    def __delitem__(self, expression: nodes.Expression) -> None:
        super().__delitem__(expression)
        if expression in self._kept:
            self[expression] = self._kept[expression]


def _hook_for_one_call() -> Hook:
    """mypy asks for a hook at each visit to a call, and runs it on each overload."""
    seen = set()

    def hook(call: FunctionSigContext | MethodSigContext) -> FunctionLike:
        checker = call.api.expr_checker
        if not isinstance(checker.type_overrides, _KnownTypes):
            checker.type_overrides = _KnownTypes(checker.type_overrides)
        known = checker.type_overrides
        for part in _compound_parts(chain.from_iterable(call.args)):
            if part not in seen:
                seen.add(part)
                known.forget(part)  # on another pass through a loop, the type may differ
                if _is_same_in_any_context(found := call.api.get_expression_type(part)):
                    known.keep(part, found)
        return call.default_signature

    return hook


def _compound_parts(expressions: Iterable[nodes.Expression | None]) -> Iterator[nodes.Expression]:
    for each in expressions:
        if isinstance(each, nodes.TupleExpr | nodes.ListExpr):
            yield from _compound_parts(each.items)
        elif isinstance(each, nodes.SliceExpr):
            yield from _compound_parts([each.begin_index, each.end_index, each.stride])
        elif isinstance(each, COMPOUND):
            yield each


def _is_same_in_any_context(found: Type) -> bool:
    """Unlike `list(ids)`, for example, whose item type follows the parameter's."""
    found = get_proper_type(found)
    if isinstance(found, UnionType):
        return all(map(_is_same_in_any_context, found.items))
    if isinstance(found, Instance):
        return not found.args or found.type.fullname.startswith("numpy.")
    return isinstance(found, AnyType)


def plugin(version: str) -> type[Plugin]:
    return InferOnce
