"""Loading POIs, land use and districts from any provider."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from urbankg.api.base import GraphAccess
from urbankg.errors import InputError
from urbankg.files import PathLike, replacing, source_name
from urbankg.kg.layers import Kind
from urbankg.kg.store import is_server
from urbankg.progress import stage

if TYPE_CHECKING:
    import pandas as pd

    from urbankg.ingest.intake import Intake

    Source = PathLike | pd.DataFrame


class SourceVerbs(GraphAccess):
    """A source is one or more files or (Geo)DataFrames, and is named after its first file.

    `layer` picks a layer, sheet or member of an archive. `crs` is a code such as "EPSG:3857", or
    "gcj02" or "bd09". Rows that cannot be used go to the file `rejects`, by default beside the
    graph. Each verb returns a summary.
    """

    def ingest_landuse(
        self,
        *sources: "Source",
        name: str | None = None,
        class_column: str | None = None,
        shares: str | Sequence[str] | None = None,
        classes: Any = None,
        id: str | None = None,
        lon: str | None = None,
        lat: str | None = None,
        layer: str | None = None,
        crs: Any = None,
        encoding: str | None = None,
        rejects: PathLike | None = None,
    ) -> dict[str, Any]:
        """Load polygons or points with a class, or with columns of `shares`, as the active labels.

        `classes` maps codes to classes: a dict, a TOML file or a table.
        """
        from urbankg.ingest.landuse import put_landuse

        labels = {"class_column": class_column, "shares": shares, "classes": classes}
        put = partial(put_landuse, **labels, id_column=id, lon=lon, lat=lat, crs=crs)
        return self._ingest(Kind.LANDUSE, put, sources, name, layer, encoding, rejects)

    def ingest_districts(
        self,
        *sources: "Source",
        name: str | None = None,
        name_column: str | None = None,
        id: str | None = None,
        layer: str | None = None,
        crs: Any = None,
        encoding: str | None = None,
        rejects: PathLike | None = None,
    ) -> dict[str, Any]:
        """Load the polygons of districts, which may nest."""
        from urbankg.ingest.districts import put_districts

        put = partial(put_districts, id_column=id, name_column=name_column, crs=crs)
        return self._ingest(Kind.DISTRICTS, put, sources, name, layer, encoding, rejects)

    def _ingest(
        self,
        kind: Kind,
        put: Callable[..., dict[str, Any]],
        sources: Sequence["Source"],
        name: str | None,
        layer: str | None,
        encoding: str | None,
        rejects: PathLike | None,
    ) -> dict[str, Any]:
        from urbankg.ingest.intake import Intake
        from urbankg.ingest.tables import read_table

        if not sources:
            raise InputError("Give at least one file.")
        default = source_name(sources[0]) if isinstance(sources[0], str | os.PathLike) else kind
        with self.transaction() as graph:
            intake = Intake(name or graph.free_name(str(default), kind))
            with stage(f"Reading {intake.layer}"):
                tables = (read_table(each, layer=layer, encoding=encoding) for each in sources)
                summary = put(graph, intake, tables)
        return summary | self._write_rejects(intake, rejects)

    def _write_rejects(self, intake: "Intake", target: PathLike | None) -> dict[str, str]:
        if (rows := intake.rejects()).is_empty():
            return {}
        from urbankg.report.tables import to_csv

        data = to_csv(rows.to_pandas()).encode("utf-8-sig")
        if target is None:
            folder = Path() if is_server(self.db) else Path(self.db).expanduser().parent
            stem = "".join(each if each.isalnum() or each in "-_" else "_" for each in intake.layer)
            # An earlier file may hold the user's corrections by now.
            paths = (folder / f"{stem}.rejects{f'-{n}' * (n > 1)}.csv" for n in count(1))
            target = next(path for path in paths if not path.exists() or path.read_bytes() == data)
        with replacing(target) as scratch:
            scratch.write_bytes(data)
        return {"rejects": str(target)}
