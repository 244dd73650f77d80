"""The experiments by name. Each gives one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from urbankg.analytics.compare import classes, labels, models
from urbankg.analytics.compare.trials import CityTrials
from urbankg.errors import InputError
from urbankg.extras import require_extra
from urbankg.options import Names, chosen

MAX_CLASSES = 200  # the tables have a row for each pair


@dataclass(frozen=True)
class Experiment:
    title: str
    table: Callable[..., pd.DataFrame]
    all_cities: bool = False  # or only the first

    def cities(self, cities: Sequence[CityTrials]) -> Sequence[CityTrials]:
        return cities if self.all_cities else cities[:1]


EXPERIMENTS = {
    "embeddings": Experiment("Embeddings by heads", models.embeddings),
    "factors": Experiment("Kinds of triple in KR-EAR + FC-LDL", models.factors),
    "dimensions": Experiment("Dimensions of KR-EAR + FC-LDL", models.dimensions),
    "thresholds": Experiment("FC-LDL's correlation threshold", models.thresholds),
    "granularity": Experiment("Classes beside their groups", models.granularity),
    "splits": Experiment("Spatial beside random splits", models.splits),
    "errors": Experiment("Relative error by class", classes.errors),
    "correlations": Experiment("Correlations between classes", labels.correlations),
    "distances": Experiment("Distances between classes", labels.distances),
    "confusion": Experiment("Confusion of the regions' largest class", classes.confusion),
    "cities": Experiment("Scores by class and city", classes.cities, True),
    "features": Experiment("The default model's feature groups", models.features),
    "parcel-confusion": Experiment("Confusion of the parcels' class", classes.parcel_confusion),
    "parcel-scores": Experiment("Parcel scores by class and city", classes.parcel_scores, True),
}
_ON_REQUEST = ("features", "parcel-confusion", "parcel-scores")
_WITHOUT_KR_EAR = ("correlations", "distances", "cities", *_ON_REQUEST)


def choose_experiments(names: Names | None) -> dict[str, Experiment]:
    """From a list or comma-separated text, or `all`; without names, the default ones."""
    names = names or [name for name in EXPERIMENTS if name not in _ON_REQUEST]
    wanted = {name: EXPERIMENTS[name] for name in chosen("experiment", names, EXPERIMENTS)}
    for name in wanted:
        if name not in _WITHOUT_KR_EAR:
            require_extra("torch", f"The experiment `{name}` trains KR-EAR, which")
    return wanted


def check_city(city: CityTrials) -> None:
    """Refuse labels that cannot be cross-validated, before any long work."""
    city.area.check_labels()
    if (count := len(city.area.labels.classes)) > MAX_CLASSES:
        raise InputError(
            f"The labels have {count} classes, and a comparison takes up to {MAX_CLASSES}. "
            "Check that --class-column named the right column."
        )
