"""All that knows PyTorch. Importing it, as `import torch` does, registers the backend."""

import torch.distributed

if torch.distributed.is_available():
    from standfast.torch import _backend, _rendezvous, _supervision

    _backend.register()
    _rendezvous.register()
    _supervision.register()
