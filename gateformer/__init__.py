"""News recommendations, explained in the reader's own keywords.

`Client` and `AsyncClient` call a running service, and `load` runs a model in this process.
Each name is imported on first use, so that the `gateformer` command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateformer.client import AsyncClient, Client, ServiceError
    from gateformer.errors import InputError
    from gateformer.in_process import Model, load
    from gateformer.wire.article import Article
    from gateformer.wire.schemas import Explanation, Recommendations

__all__ = [
    "Article",
    "AsyncClient",
    "Client",
    "Explanation",
    "InputError",
    "Model",
    "Recommendations",
    "ServiceError",
    "load",
]

if not TYPE_CHECKING:  # or a type checker would accept any name
    _NAMES_IN = {
        "gateformer.client": ("AsyncClient", "Client", "ServiceError"),
        "gateformer.in_process": ("Model", "load"),
        "gateformer.wire.article": ("Article",),
        "gateformer.errors": ("InputError",),
        "gateformer.wire.schemas": ("Explanation", "Recommendations"),
    }

    def __getattr__(name):
        for module, names in _NAMES_IN.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'gateformer' has no attribute {name!r}")

    def __dir__():
        return __all__
