"""All that knows PyTorch. Importing it, as `import torch` does, registers the backend."""

import torch.distributed

if torch.distributed.is_available():
    from standfast.torch import _backend, _store, _supervision

    _backend.register()
    _store.register()
    _supervision.register()
