"""Say so when a user's own module, such as a `service.py`, hides our package of that name."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path

from gateformer.errors import InputError


class HiddenPackages:
    """On `sys.meta_path` it finds nothing, and refuses such a module before its code can run."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("loadtest", "model_store", "service", "training"):
            spec = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name)
            ours = Path(__file__).parents[1] / name / "__init__.py"
            if spec and spec.origin and Path(spec.origin).resolve() != ours.resolve():
                raise InputError(
                    f"{spec.origin} hides GateFormer's own package {name!r}; rename it, or run"
                    " from another folder. gateformer.Client works beside it"
                )
