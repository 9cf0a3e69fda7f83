"""How hot-path functions are compiled and cached."""

import atexit
import hashlib
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

from floodward import home

type Array = NDArray[Any]
# One element of a structured array. Kernels read and write its fields as attributes.
type Record = Any

_LIBRARY = Path(__file__).parent
_KEPT_S = 30 * 86400
_SOURCES_OF_KERNELS = ("kernel.py", "engine.py", "packets/*.py", "flows/*.py", "detect/*.py")


def _cache_folder() -> Path:
    # Numba notices an edit only in a kernel's own file, not in what it calls, so the folder's name must.
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for pattern in _SOURCES_OF_KERNELS:
        for source in sorted(_LIBRARY.glob(pattern)):
            digest.update(source.read_bytes())
    folder = home.cache_dir() / "kernels" / digest.hexdigest()[:16]
    if not folder.exists():
        forget_old_versions(folder.parent)
    return home.make_dir(folder)


def forget_old_versions(kernels: Path) -> None:
    """Recent ones stay, since another installation may be using them."""
    for version in kernels.glob("*"):
        with suppress(OSError):  # another process may be at it too
            if time.time() - version.stat().st_mtime > _KEPT_S:
                shutil.rmtree(version)


numba.config.CACHE_DIR = str(_cache_folder())
atexit.register(home.give_to_caller, Path(numba.config.CACHE_DIR))

# Without Numba's runtime a kernel cannot allocate, and passing arrays around costs no reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache sets up the whole compiler before it loads anything, which takes 0.3 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. Its caller allocates every array."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into them and cached with them."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


def specialised[Function: Callable[..., Any]](function: Function, *arguments: Any) -> Function:
    """A kernel for arguments of exactly these types, which calls do not check again."""
    return cast(Function, function.compile(tuple(numba.typeof(each) for each in arguments)))  # type: ignore[attr-defined]
