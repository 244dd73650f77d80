"""The papers' experiments on the user's own graphs."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from urbankg.api.handle import GraphHandle
from urbankg.errors import InputError
from urbankg.files import PathLike, publish_outputs
from urbankg.progress import notice, stage

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.analytics.compare.trials import CityTrials
    from urbankg.analytics.landuse.study_area import StudyArea

REPEATS = 3
MAX_REPEATS = 100


def compare(
    kg: GraphHandle,
    *,
    out: PathLike | None = None,
    region_set: str | None = None,
    labels: str | None = None,
    seed: int = 0,
    repeats: int | None = None,
    experiments: str | Sequence[str] | None = None,
    others: Sequence[PathLike] = (),
) -> dict[str, pd.DataFrame]:
    """A table for each experiment that the graph allows, written with its plot to `out`.

    `others` are more cities, each with its active regions and labels. No graph is changed.
    """
    from urbankg.analytics.compare.experiments import choose_experiments
    from urbankg.analytics.landuse.study_area import StudyArea
    from urbankg.report.files.comparison import ComparisonFolder
    from urbankg.report.maps.context import place_name

    repeats = REPEATS if repeats is None else repeats
    if not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"--repeats must be from 1 to {MAX_REPEATS}, not {repeats}.")
    wanted = choose_experiments(experiments)
    if others and not any(experiment.all_cities for experiment in wanted.values()):
        raise InputError("Only `cities` and `parcel-scores` read more graphs. Choose one of them.")
    with ExitStack() as stack:
        graph = stack.enter_context(kg.reading())
        area = StudyArea(graph, region_set=region_set, labels=labels, seed=seed)
        cities = [_city_trials(area, repeats, [])]
        for db in others:
            other = stack.enter_context(GraphHandle(db).reading())
            try:
                cities.append(_city_trials(StudyArea(other, seed=seed), repeats, cities))
            except InputError as error:
                raise type(error)(
                    f"Graph {len(cities) + 1}, {place_name(other)}: {error}"
                ) from None
        folder = None if out is None else ComparisonFolder(out, cities, wanted)
        tables = {}
        for name, experiment in wanted.items():
            with stage(experiment.title):
                table = experiment.table(*experiment.cities(cities))
                if not table.empty:
                    tables[name] = table
                    if folder:
                        folder.write(name, table)
                        publish_outputs()  # a later experiment may be interrupted
    if not tables:
        raise InputError(
            f"This graph does not allow {' or '.join(wanted)}. Choose other --experiments."
        )
    if folder:
        notice(f"Wrote the tables and plots to {out}.")
    return tables


def _city_trials(area: StudyArea, repeats: int, earlier: Sequence[CityTrials]) -> CityTrials:
    from urbankg.analytics.compare.experiments import check_city
    from urbankg.analytics.compare.trials import CityTrials
    from urbankg.ingest.regions.blocks import nested_blocks
    from urbankg.report.maps.context import place_name

    name = place_name(area.graph)
    if any(city.name == name for city in earlier):
        name = f"{name} ({len(earlier) + 1})"
    city = CityTrials(name, area, partial(nested_blocks, area.graph), repeats=repeats)
    check_city(city)
    return city
