"""Commands: loading POIs, land use and districts from any provider."""

from pathlib import Path
from typing import Annotated

import typer

from urbankg.cli.app import Db, Name, graph_at, ingest
from urbankg.cli.printing import print_summary

Files = Annotated[list[Path], typer.Argument(help="Files of any format that make one source.")]
Lon = Annotated[str | None, typer.Option(help="The column of longitudes, or of x.")]
Lat = Annotated[str | None, typer.Option(help="The column of latitudes, or of y.")]
Id = Annotated[str | None, typer.Option("--id", help="The column of ids.")]
NameColumn = Annotated[str | None, typer.Option(help="The column of names.")]
FileLayer = Annotated[str | None, typer.Option(help="The layer, sheet or member of an archive.")]
Crs = Annotated[str | None, typer.Option(help="A code such as EPSG:3857, or gcj02 or bd09.")]
Encoding = Annotated[str | None, typer.Option(help="The text encoding, if it is misread.")]
Rejects = Annotated[
    Path | None, typer.Option(help="A CSV file for unusable rows. [default: beside the graph]")
]


@ingest.command()
def landuse(
    files: Files,
    name: Name = None,
    class_column: Annotated[str | None, typer.Option(help="The column of classes.")] = None,
    shares: Annotated[str | None, typer.Option(help="Columns of shares: a,b,c.")] = None,
    classes: Annotated[
        Path | None, typer.Option(help="A TOML file or table that maps codes to classes.")
    ] = None,
    id: Id = None,
    lon: Lon = None,
    lat: Lat = None,
    layer: FileLayer = None,
    crs: Crs = None,
    encoding: Encoding = None,
    rejects: Rejects = None,
    db: Db = None,
) -> None:
    """Load polygons or points of known land use, and make them the active labels."""
    summary = graph_at(db).ingest_landuse(
        *files,
        name=name,
        class_column=class_column,
        shares=shares,
        classes=classes,
        id=id,
        lon=lon,
        lat=lat,
        layer=layer,
        crs=crs,
        encoding=encoding,
        rejects=rejects,
    )
    print_summary(summary)


@ingest.command()
def districts(
    files: Files,
    name: Name = None,
    name_column: NameColumn = None,
    id: Id = None,
    layer: FileLayer = None,
    crs: Crs = None,
    encoding: Encoding = None,
    rejects: Rejects = None,
    db: Db = None,
) -> None:
    """Load the polygons of districts."""
    summary = graph_at(db).ingest_districts(
        *files,
        name=name,
        name_column=name_column,
        id=id,
        layer=layer,
        crs=crs,
        encoding=encoding,
        rejects=rejects,
    )
    print_summary(summary)
