"""The service's engine in the caller's own process, for notebooks and batch jobs."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

from pydantic import BaseModel, ValidationError

from gateformer.errors import InputError, describe, naming_the_extra
from gateformer.hidden import HiddenPackages
from gateformer.options import ArticleLike, History, QueryOptions, as_json
from gateformer.scratch import scratch_folder
from gateformer.wire.schemas import ArticleBatch, ArticlesStored, Explanation, Recommendations

if TYPE_CHECKING:
    from service.engine.engine import Engine

Body = TypeVar("Body", bound=BaseModel)


def load(
    models: str | PathLike[str],
    *,
    state: str | PathLike[str] | None = None,
    redis: str | None = None,
    namespace: str = "",
    device: Literal["cpu", "cuda"] = "cpu",
    runtime: Literal["onnx", "torch"] = "onnx",
) -> "Model":
    """Open the current version in `models`, or the version that `models` itself is.

    It ranks the bundle's own articles, from a temporary store. Given a service's `state` folder
    or `redis` URL, it ranks that store's articles instead, and knows its readers.
    """
    if state and redis:
        raise InputError("give state or redis, not both")
    for package in ("model_store", "service"):
        HiddenPackages.find_spec(package)
    with ExitStack() as resources, naming_the_extra(), _as_input_errors():
        from threadpoolctl import threadpool_limits

        from service.engine.engine import Engine
        from service.settings import EngineSettings
        from service.stores import open_existing_store

        shared = bool(state or redis)
        state = state or resources.enter_context(scratch_folder())
        folder = Path(state).expanduser()
        if shared:
            open_existing_store(folder, redis, namespace).close()
        # Each is given, so that no GATEFORMER_* variable points a notebook at a live store.
        settings = EngineSettings(
            model=Path(models).expanduser(),
            state=folder,
            redis=redis,
            namespace=namespace,
            no_seed=False,
            device=device,
            runtime=runtime,
        )
        # An engine limits its process to one BLAS thread, and this process is not ours.
        with threadpool_limits():
            engine = resources.enter_context(closing(Engine(settings, guest=shared)))
        return Model(engine, resources.pop_all())


class Model:
    """What `load` returns. It answers as `Client` does, and threads may share it."""

    def __init__(self, engine: "Engine", resources: ExitStack) -> None:
        self._engine, self._release = engine, weakref.finalize(self, resources.close)

    @property
    def version(self) -> str:
        return self._engine.version

    def recommend(
        self, /, history: History = (), **options: Unpack[QueryOptions]
    ) -> Recommendations:
        """Rank articles for a reader. `history` is ids or articles, oldest first."""
        return Recommendations.model_validate(self._answer(False, history=history, **options))

    def explain(self, /, history: History = (), **options: Unpack[QueryOptions]) -> Explanation:
        """As `recommend`, with the history's keywords and what each adds to each score."""
        return Explanation.model_validate(self._answer(True, history=history, **options))

    def put_articles(self, articles: Iterable[ArticleLike]) -> ArticlesStored:
        """Add or replace whole articles, all or none."""
        return self._current().put_articles(_checked(ArticleBatch, articles=articles).articles)

    def close(self) -> None:
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<gateformer.Model {self.version}>"

    def _answer(self, explain: bool, /, **fields: Any) -> object:
        from service.ranking.query import Query

        return self._current().recommend(_checked(Query, **fields), explain=explain)

    def _current(self) -> "Engine":
        """The engine, once it has read what a service may have written to the store."""
        if not self._release.alive:
            raise InputError("this model is closed; load it again")
        self._engine.follower.poll()
        return self._engine


def _checked(body: type[Body], /, **fields: Any) -> Body:
    """By way of JSON, so that the service and this accept exactly the same."""
    with _as_input_errors():
        return body.model_validate_json(as_json(**fields))


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(describe(error)) from None
