"""Where: the tile that a request asks for, as XYZ, TMS, quadkey or WMTS (KVP or REST)."""

import polars as pl

from urbankg.ingest.tile_keys import MAX_ZOOM, Grid, Scheme, tile_key

_KINDS = r"(?:png(?:\d*)|jpe?g|webp|avif|gif|tiff?|pbf|mvt|vtm|terrain|(?:geo|topo)?json)"
_ENDING = rf"(?:@[\d.]+x)?(?:\.(?:[a-z]+\.)?{_KINDS})?/?$"
_PATH = rf"[/:](\d{{1,2}})/(\d+)/(\d+){_ENDING}"
# Bing's names start with a style letter. Without one, an ending or a folder must mark the digits.
_QUADKEY = (
    rf"/[ahr]?([0-3]{{1,{MAX_ZOOM}}})(?:@[\d.]+x)?\.{_KINDS}$"
    rf"|/(?:tiles?|quadkeys?|ch)/[ahr]?([0-3]{{1,{MAX_ZOOM}}})$"
)
_SHORTEST_BARE_QUADKEY = 5  # /img/1.png is a picture
_ROW_FIRST = r"wmts|/(?:map|image|vectortile)server/tile/|googlemapscompatible|webmercatorquad"
_ROW_FIRST += r"|/default/[^/]+/(?:[^/]*:)?\d+/\d+/\d+|epsg:\d+:\d+/"
_FROM_SOUTH = r"/tms/"
_GEOGRAPHIC = r"(?:/|[?&]t=)[a-z]{3}_c(?:[/&]|$)|tilematrixset=c(?:&|$)"
# One pass over these words spares plain XYZ requests all the patterns above.
_MARKS = r"wmts|server/tile/|compatible|quad|/default/|epsg:|/tms/|_c"


def tiles_of(requests: pl.Series, scheme: Scheme | None, grid: Grid | None) -> pl.Series:
    """The tile key of each request line or URL; null where it fetches no tile.

    >>> from urbankg.ingest.tile_keys import unpack
    >>> urls = pl.Series(["GET /a/3/4/2.png?key=1 HTTP/1.1", "/wmts/a/3/2/4", "/tiles/120.png"])
    >>> unpack(tiles_of(urls, None, None)).select("z", "x", "y").unique().rows()
    [(3, 4, 2)]
    """
    words = requests.str.to_lowercase().str.strip_prefix("get ").str.splitn(" ", 2)
    url = words.struct[0].rename("url")
    rows = pl.DataFrame([url, url.str.splitn("?", 2).struct[0].rename("path")])
    z, x, y = _numbers(rows["path"].str.extract_groups(_PATH).struct.unnest())
    keys = pl.select(tile_key(pl.lit(z), pl.lit(x), pl.lit(y), scheme, grid)).to_series()
    unusual = (keys.is_null() | url.str.contains(_MARKS)).fill_null(False).arg_true()
    if unusual.is_empty():
        return keys
    rows = rows.with_columns(z=z, x=x, y=y)[unusual]
    return keys.scatter(unusual, _unusual_tiles(rows, scheme, grid))


def _numbers(texts: pl.DataFrame) -> list[pl.Series]:
    return texts.cast(pl.Int64, strict=False).get_columns()


def _unusual_tiles(rows: pl.DataFrame, scheme: Scheme | None, grid: Grid | None) -> pl.Series:
    url, path = pl.col("url").str.replace_all("%3a", ":", literal=True), pl.col("path")
    rows = rows.with_columns(url=url, quadkey=_quadkey(url, path))
    url = pl.col("url")

    def parameter(names: str) -> pl.Expr:
        return url.str.extract(rf"[?&](?:{names})=(?:[^&]*:)?(\d+)(?:&|$)").cast(int, strict=False)

    def key(on: Grid) -> pl.Expr:
        in_path = {
            each: tile_key(pl.col("z"), pl.col("x"), pl.col("y"), each, on) for each in Scheme
        }
        by_marks = (
            pl.when(path.str.contains(_FROM_SOUTH))
            .then(in_path[Scheme.TMS])
            .when(path.str.contains(_ROW_FIRST))
            .then(in_path[Scheme.WMTS])
            .otherwise(in_path[Scheme.XYZ])
        )
        named = tile_key(pl.col("level"), pl.col("column"), pl.col("row"), None, on)
        digits = pl.col("quadkey")
        column, row = (
            digits.str.replace_many(list("0123"), list(bits)).str.to_integer(base=2)
            for bits in ("0101", "0011")
        )
        quadkey = tile_key(digits.str.len_bytes().cast(int), column, row, None, on)
        return pl.coalesce(named, in_path[scheme] if scheme else by_marks, quadkey)

    rows = rows.with_columns(
        level=parameter("tilematrix|z|zoom|l|level"),
        column=parameter("tilecol|x|col"),
        row=parameter("tilerow|y|row"),
    )
    marked = pl.when(url.str.contains(_GEOGRAPHIC)).then(key(Grid.GEOGRAPHIC))
    keys = key(grid) if grid else marked.otherwise(key(Grid.MERCATOR))
    is_picture = ~url.str.contains("request=getfeatureinfo", literal=True)
    return rows.select(pl.when(is_picture).then(keys)).to_series()


def _quadkey(url: pl.Expr, path: pl.Expr) -> pl.Expr:
    in_path = pl.coalesce(path.str.extract(_QUADKEY, 1), path.str.extract(_QUADKEY, 2))
    likely = (in_path.str.len_bytes() >= _SHORTEST_BARE_QUADKEY) | path.str.contains("tile|quad")
    in_query = url.str.extract(rf"[?&](?:quadkey|qk|q)=([0-3]{{1,{MAX_ZOOM}}})(?:&|$)")
    return pl.coalesce(pl.when(likely).then(in_path), in_query)
