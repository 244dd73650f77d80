"""The `--scheduler` option, for every command that links regions or computes features."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from urbankg.cli.app import app, ingest

_PARTITIONED = {
    "run",
    "demo",
    "regions",
    "drop",
    "train",
    "predict",
    "evaluate",
    "classify",
    "landcover",
}

Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Compute on the workers of this Dask scheduler."),
]


def offer_scheduler() -> None:
    """Call this once the commands are registered."""
    for group in (app, ingest):
        for command in group.registered_commands:
            if command.callback and (group is ingest or command.callback.__name__ in _PARTITIONED):
                command.callback = _with_scheduler(command.callback)


def _with_scheduler(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(*, scheduler: str | None, **options: Any) -> None:
        from urbankg.workers import on_cluster

        with on_cluster(scheduler):
            command(**options)

    # Typer reads a command's options from its signature.
    own = inspect.signature(command).parameters.values()
    option = inspect.Parameter(
        "scheduler", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Scheduler
    )
    run.__signature__ = inspect.Signature([*own, option])  # type: ignore[attr-defined]
    return run
