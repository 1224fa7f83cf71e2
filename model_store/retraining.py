"""How retraining has gone in a models folder. `retrain` writes it, and the service reports it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from model_store.files import written_whole

FILE = "RETRAINING"

Result = Literal["promoted", "held_back", "too_few_clicks", "failed"]


class Retraining(BaseModel):
    """Times are Unix seconds."""

    fresh_at: float
    """When a run last ended without failing or, until one has, when the first began."""
    every: float = 0
    """Seconds between runs, or 0 if `--every` was never given."""
    result: Result | None = None
    """Of the last run that ended."""

    @classmethod
    def read(cls, models: Path) -> Self | None:
        """None if no retrain has run. A record that cannot be read counts as a failure."""
        try:
            return cls.model_validate_json((models / FILE).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            return cls(fresh_at=0, result="failed")

    def write(self, models: Path) -> None:
        with written_whole(models / FILE) as file:
            file.write(self.model_dump_json(indent=2).encode())
