"""The decorators that compile a function, and the disk cache behind them."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core import caching, config

Function = TypeVar("Function", bound=Callable[..., Any])

# Each package may call into those before it.
_PACKAGES = ("tropical", "noise", "recognition")
_ROOT = Path(__file__).parents[2]


def compiled(function: Function) -> Function:
    """Compile on first call, release the GIL while running, and keep the machine code on disk.

    Division by zero follows NumPy. Where no cache folder is writable, each process compiles anew.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with contextlib.suppress(RuntimeError):  # numba's answer to having nowhere to write
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a step of a `compiled` function into its callers.

    The step counts no references, so slicing in it is free. In return it can neither allocate nor
    return an array, and Python cannot call it.
    """
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


def chosen_by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """Make an `inlined` step from `choose`, which is given the arguments' numba types and returns the body."""
    extending.overload(choose, strict=False, jit_options={"forceinline": True, "_nrt": False})(choose)
    return choose


def strided(dtype: Any, ndim: int, *, writable: bool = False) -> Any:
    """The numba type that covers every aligned array of `dtype` and `ndim`, whatever its strides."""
    return numba.types.Array(numba.from_dtype(dtype), ndim, "A", readonly=not writable)


def specialized(function: Function, *argument_types: Any) -> Function:
    """The machine code of a `compiled` function for these numba types, with no dispatch in front.

    With `strided` types, one compilation serves every layout. The caller answers for passing
    arguments of exactly these dtypes and dimensions.
    """
    return cast(Function, cast(Any, function).compile(argument_types))


@functools.cache
def _source_digest(package: str) -> str:
    """A digest of all the source that a function of `package` can have compiled into it."""
    digest = hashlib.sha256()
    for each in _PACKAGES:
        for path in sorted((_ROOT / each).rglob("*.py")):
            digest.update(path.read_bytes())
        if each == package:
            break
    return digest.hexdigest()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, made to see edits outside the defining file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _source_digest(function.__module__.partition(".")[0])
        stamp = (sources, self._impl.locator.get_source_stamp(), numba.__version__, config.BOUNDSCHECK)
        self._cache_file = _FilesByDigest(self.cache_path, self._impl.filename_base, stamp)


class _FilesByDigest(caching.IndexDataCacheFile):  # type: ignore[misc]
    """One file for each signature, named by a digest of everything that decides its content.

    numba numbers its files through a shared index, so two processes that compile at once can pair
    one's signature with the other's code. Names by digest need no index.
    """

    def _name(self, key: Any) -> str:
        digest = hashlib.sha256(repr((self._source_stamp, key)).encode()).hexdigest()
        return f"{self._index_name.removesuffix('.nbi')}.{digest[:20]}.nbc"

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            return self._load_data(self._name(key))

    def save(self, key: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the cache, not the result
            self._save_data(self._name(key), data)
