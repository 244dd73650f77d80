"""What web/viewer shows: the fine map, sets of shapes with their themes, roads, water and names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import polars as pl
import shapely

from urbankg.analytics.landuse.fine_map.stored import FineMap
from urbankg.geometry import central_longitude
from urbankg.kg.graph import Graph
from urbankg.kg.layers import Kind
from urbankg.kg.views.names import region_names
from urbankg.report.maps import palette
from urbankg.report.maps.context import Context
from urbankg.report.maps.themes import Mixes, Theme
from urbankg.report.pages.fine_layer import fine_layer
from urbankg.report.pages.gazetteer import Scope, gazetteer
from urbankg.report.pages.hectare_tables import HectareTables
from urbankg.report.pages.packing import Compressed, mercator, packed_shapes
from urbankg.report.pages.trust import CLASS_MEANINGS

_THOUSANDTHS = 1000  # cut off, so that the page does not round twice
_BORDER = "#45215f"
_CARD_COLUMNS = [
    "area",
    "mapped",
    "coverage",
    "error_bound",
    "mix",
    "living",
    "working",
    "visiting",
]


@dataclass(frozen=True)
class Sheet:
    """Shapes indexed by id, such as one region set, and the ways to colour them."""

    name: str
    shapes: gpd.GeoDataFrame
    themes: Sequence[Theme]
    label: str = "Region"


class WebMap:
    """`data` is for the page. `around` are shapes to show at first; by default the first sheet."""

    def __init__(
        self,
        graph: Graph,
        sheets: Sequence[Sheet],
        context: Context,
        scope: Scope,
        *,
        around: Any = None,
    ) -> None:
        boxes = shapely.bounds(sheets[0].shapes.geometry.to_numpy() if around is None else around)
        corners = boxes[np.isfinite(boxes[:, 0])].reshape(-1, 2)
        self.centre = centre = central_longitude(corners[:, 0])
        xy = mercator(corners, centre) if len(corners) else np.zeros((1, 2))
        sets = {layer.name for layer in graph.of_kind(Kind.REGIONS)} & {one.name for one in sheets}
        self.region_names = names_of_regions(graph, sorted(sets), scope)
        parts = {name: shapes for name, shapes in vars(context).items() if name != "credit"}
        self.data: dict[str, Any] = {
            "home": [*xy.min(axis=0), *xy.max(axis=0)],
            "sheets": [self._sheet(sheet, is_set=sheet.name in sets) for sheet in sheets],
            "context": {name: packed_shapes(shapes, centre) for name, shapes in parts.items()},
            "gazetteer": gazetteer(graph, centre, scope),
            "credit": context.credit,
            "meanings": CLASS_MEANINGS,
            "weak": [],
            "colours": {
                "missing": palette.NO_DATA,
                "water": palette.WATER,
                "river": palette.RIVER,
                "road": palette.ROAD,
                "border": _BORDER,
            },
        }

    def add_results(
        self, metrics: Mapping[str, Any], fine: FineMap | None, hectares: HectareTables | None
    ) -> None:
        self.data |= {
            "weak": metrics.get("weak_classes") or [],
            "fine": fine and fine_layer(fine, self.centre),
            "hectares": hectares and hectares.for_cards(),
        }

    def _sheet(self, sheet: Sheet, *, is_set: bool) -> dict[str, Any]:
        table, prefix = sheet.shapes, f"{sheet.name}/" if is_set else ""
        ids = table.index.astype(str).tolist()
        names = table["name"].fillna("").astype(str).tolist() if "name" in table else []
        numbers = table.select_dtypes("number").columns.intersection(_CARD_COLUMNS)
        return {
            "label": sheet.label,
            "prefix": prefix,
            "ids": Compressed(ids),
            "names": Compressed(names if any(names) else []),
            "nearby": Compressed([self.region_names.get(prefix + key, "") for key in ids]),
            "shapes": packed_shapes(table.geometry.to_numpy(), self.centre),
            "themes": [_theme(theme) for theme in sheet.themes],
            "numbers": {
                name: table[name].to_numpy(np.float32, na_value=np.nan) for name in numbers
            },
            "mixes": _mixes(Mixes(table)),
        }


def names_of_regions(graph: Graph, region_sets: Sequence[str], scope: Scope) -> dict[str, str]:
    """By the region's id. Far from any street a region is named after a POI, if that is public."""
    names: dict[str, str] = {}
    for region_set in region_sets:
        rows = region_names(graph, region_set)
        if scope != Scope.ALL and graph.of_kind(Kind.POIS):
            area = pl.coalesce("neighbourhood", "district")
            rows = rows.with_columns(
                name=pl.when(pl.col("street").is_null()).then(area).otherwise("name")
            )
        names |= dict(rows.select("id", "name").drop_nulls().rows())
    return names


def _theme(theme: Theme) -> dict[str, Any]:
    return {
        "title": theme.title,
        "group": theme.group,
        "note": theme.note,
        "missing": theme.missing,
        "legend": list(theme.legend.items()),
        "codes": theme.codes.astype(np.int16),
    }


def _mixes(mixes: Mixes) -> dict[str, Any] | None:
    if not mixes.classes:
        return None
    shares = {"best": mixes.best, "predicted": mixes.predicted, "observed": mixes.observed}
    return {"classes": list(mixes.colours.items())} | {
        name: (matrix * _THOUSANDTHS).astype(np.int16) for name, matrix in shares.items()
    }
