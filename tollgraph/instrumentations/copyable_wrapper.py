"""wrapt's function wrapper, made safe to copy. Loaded with the first library, since wrapt imports asyncio."""

import copy
from typing import TYPE_CHECKING, Any

import wrapt

if TYPE_CHECKING:
    Proxy = wrapt.BaseObjectProxy[Any]
else:
    Proxy = getattr(wrapt, "BaseObjectProxy", wrapt.ObjectProxy)  # its name before wrapt 2


class _BoundMethod(wrapt.BoundFunctionWrapper):  # type: ignore[type-arg]
    """Apps pickle and deep-copy objects that hold a bound method, as in `Tool(func=search.run)`."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__wrapped__.__reduce__()

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        owner = getattr(self.__wrapped__, "__self__", None)
        return self if owner is None else getattr(copy.deepcopy(owner, memo), self.__wrapped__.__name__)


class Wrapped(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    __bound_function_wrapper__ = _BoundMethod
