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
    _MODULES = "errors", "wire.article", "wire.schemas", "client", "in_process"  # lightest first

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'gateformer' has no attribute {name!r}")
        modules = (vars(import_module(f"gateformer.{module}")) for module in _MODULES)
        return next(names[name] for names in modules if name in names)

    def __dir__():
        return __all__
