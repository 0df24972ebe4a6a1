"""The `torch.backends` entry point, which `import torch` calls as its last act."""

import importlib


def autoload() -> None:
    # The import registers the backend. If that import is what loads PyTorch, this one returns at
    # once and the outer one goes on to register.
    importlib.import_module("standfast.torch")
