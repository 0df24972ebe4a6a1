"""Halves what a process with PyTorch spends on starting and ending, if this is on its path."""

import atexit
import gc
import sys

sys.modules["triton"] = None  # As if it were not installed. It serves only GPUs.
gc.set_threshold(100_000)
atexit.register(gc.freeze)  # The last collections would visit all of PyTorch.
