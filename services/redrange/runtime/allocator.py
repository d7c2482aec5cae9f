"""Keeps a process's memory down while it handles very long replies."""

import ctypes
import sys
from functools import cache

LONG_REPLY_BYTES = 4 << 20
# glibc's names for two settings of malloc.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@cache
def give_back_large_blocks() -> None:
    """By default each thread keeps the copies that it has freed, which doubles the peak.

    It slows a model's arithmetic, so it is called only once a long reply has come.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(M_MMAP_THRESHOLD, 1 << 20)
        mallopt(M_TRIM_THRESHOLD, 2 << 20)
