"""Decorators that compile kernels with numba.

Kernels release the GIL, so that `runtime.parallel` can run them on threads. They never use numba's `parallel=True`,
which aborts the process when two threads enter it without libgomp.
"""

import logging
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` on its first call, and cache the machine code on disk."""
    return _compile_cached(function)


def compile_inline_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` for inlining into the inner loops of other kernels. It cannot allocate arrays."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))


def compile_fastmath_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile `function` with floating-point reassociation and contraction, so that its reductions vectorize."""
    return _compile_cached(function, fastmath={"reassoc", "contract"})


def _compile_cached[Function: Callable[..., object]](function: Function, **options: Any) -> Function:
    """Return a kernel that is cached in the first writable directory, or only in memory if there is none.

    numba tries `NUMBA_CACHE_DIR`, the installation and the user's cache directory. `ROBUSTDIFF_CACHE` comes last.
    """
    # A callee inherits the options that it does not set, so one that an inline kernel compiles could not allocate.
    kernel = numba.njit(nogil=True, error_model="numpy", _nrt=True, **options)(function)
    if not numba.config.DISABLE_JIT and not _try_enable_caching(kernel, numba.config.CACHE_DIR):
        directory = os.environ.get("ROBUSTDIFF_CACHE")
        if not (directory and _try_enable_caching(kernel, str(Path(directory).expanduser() / "kernels"))):
            _warn_no_cache_directory()
    return cast(Function, kernel)


def _try_enable_caching(kernel: Any, preferred_directory: str) -> bool:
    previous_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, preferred_directory
    try:
        kernel.enable_caching()
    except RuntimeError:  # no directory is writable
        return False
    finally:
        numba.config.CACHE_DIR = previous_directory
    return True


@cache
def _warn_no_cache_directory() -> None:
    logging.getLogger(__name__).warning(
        "No cache directory is writable, so kernels are compiled on every run. Set ROBUSTDIFF_CACHE to a writable one."
    )
