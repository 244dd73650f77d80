"""GeoPackages, with the styles that QGIS applies when it opens them."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import geopandas as gpd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyogrio

from urbankg.files import PathLike, replacing
from urbankg.packed_shapes import BATCH
from urbankg.report.maps.palette import NO_DATA
from urbankg.report.maps.themes import Theme

_SHAPE_COLUMN = "geom"
_OPTIONS = {"GEOMETRY_NAME": _SHAPE_COLUMN}
_OUTLINE = {"outline_color": "255,255,255,90", "outline_width": "0.1"}


def write_geopackage(shapes: gpd.GeoDataFrame, themes: Sequence[Theme], target: PathLike) -> None:
    """The layer `regions`. Each theme with a column becomes a style, the first the default."""
    styled = [theme for theme in themes if theme.column]
    added = {
        theme.column: pd.Series(theme.labels, shapes.index).fillna(theme.missing)
        for theme in styled
        if theme.limits is None and theme.column not in shapes
    }
    table = shapes.assign(**added).reset_index(names="id")  # type: ignore[arg-type]
    with replacing(target) as scratch:
        pyogrio.write_dataframe(
            table, scratch, "regions", "GPKG", layer_options=_OPTIONS, use_arrow=True
        )
        _add_styles(scratch, "regions", styled, outlined=True)


def write_polygons(
    tables: Iterator[pl.DataFrame], themes: Sequence[Theme], target: PathLike, layer: str
) -> None:
    """Rows whose `geometry` is the WKB of a WGS84 polygon. It goes into the file as it is."""
    shapes = {"geometry_name": "geometry", "geometry_type": "Polygon", "crs": "EPSG:4326"}
    parts = (part.to_arrow() for rows in tables for part in rows.iter_slices(BATCH))
    first = next(parts)
    batches = (batch for part in chain([first], parts) for batch in part.to_batches())
    with replacing(target) as scratch:
        stream = pa.RecordBatchReader.from_batches(first.schema, batches)
        pyogrio.write_arrow(stream, scratch, layer, "GPKG", layer_options=_OPTIONS, **shapes)
        _add_styles(scratch, layer, themes, outlined=False)


def _add_styles(file: Path, layer: str, styled: Sequence[Theme], *, outlined: bool) -> None:
    styles = pd.DataFrame(
        {
            "f_table_catalog": "",
            "f_table_schema": "",
            "f_table_name": layer,
            "f_geometry_column": _SHAPE_COLUMN,
            "styleName": theme.title,
            "styleQML": style_of(theme, outlined),
            "styleSLD": "",
            "useAsDefault": theme is styled[0],
            "description": theme.note,
            "owner": "",
            "ui": "",
            "update_time": "",
        }
        for theme in styled
    )
    if styled:
        pyogrio.write_dataframe(styles, file, "layer_styles", "GPKG")


def style_of(theme: Theme, outlined: bool) -> str:
    """QGIS's QML for a categorised or a graduated fill."""
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    kind = "categorizedSymbol" if theme.limits is None else "graduatedSymbol"
    renderer = SubElement(root, "renderer-v2", type=kind, attr=str(theme.column))
    rules = SubElement(renderer, "categories" if theme.limits is None else "ranges")
    symbols = SubElement(renderer, "symbols")
    ranges = list(pairwise([0, *(theme.limits or ()), sys.maxsize]))
    has_missing = theme.limits is None and (theme.codes < 0).any()
    legend = theme.legend | ({theme.missing: NO_DATA} if has_missing else {})
    for number, (label, colour) in enumerate(legend.items()):
        rule = {"symbol": str(number), "label": label, "render": "true"}
        if theme.limits is None:
            SubElement(rules, "category", rule, value=label)
        else:
            # A QGIS range holds its upper limit, and one of our bands its lower.
            lower, upper = (repr(limit * (1 - 1e-12)) for limit in ranges[number])
            SubElement(rules, "range", rule, lower=lower, upper=upper)
        symbol = SubElement(symbols, "symbol", name=str(number), type="fill", alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
        options = SubElement(fill, "Option", type="Map")
        channels = ",".join(map(str, bytes.fromhex(colour[1:] + "ff")))
        outline = _OUTLINE if outlined else {"outline_style": "no"}
        for name, value in {"color": channels, "style": "solid", **outline}.items():
            SubElement(options, "Option", name=name, type="QString", value=value)
    return tostring(root, encoding="unicode")
