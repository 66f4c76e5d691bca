"""Gives memory back to the system after work that needed much of it for a moment."""

import ctypes
import gc

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


def trim() -> None:
    """What is freed below the top of glibc's heap would otherwise stay resident."""
    if _malloc_trim:
        _malloc_trim(0)


def collect() -> None:
    """After an engine is dropped: it is a cycle, and the collector does not know how large its arrays are."""
    gc.collect()
    trim()
