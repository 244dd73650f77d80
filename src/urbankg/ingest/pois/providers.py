"""Recognising whose POIs a table holds, and reading their categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from urbankg.errors import InputError
from urbankg.ingest.tables.load_report import NAME_COLUMNS
from urbankg.ingest.tables.table import Table, as_codes, as_text, plain_name

LEVEL = " > "  # joins the levels of a category, from the broadest
CATEGORY_COLUMNS = (
    *("category", "categories", "categories.name", "category_name", "poi_category", "poi_type"),
    *("venue_category", "main_category", "primary_category", "类别", "类型", "分类", "poi类型"),
    *("行业分类", "行业", "标签", "facility_type", "facility_t", "business_type", "place_type"),
    *("fclass", "kategorie", "categorie", "categoria", "categories.title", "小类", "中类", "大类"),
)
# After those come titles such as `Business Category`, and only then names that may mean anything.
_CATEGORY_TITLE = re.compile(
    r"(categor(y|ies)|(amenity|shop|store|venue)type)(name|label|desc\w*)?$"
)
_GENERIC_COLUMNS = ("type", "types", "class", "kind", "tag")
_LEVEL_COLUMNS = (
    ("大类", "中类", "小类"),
    ("一级分类", "二级分类", "三级分类"),
    ("一级类别", "二级类别", "三级类别"),
    ("category", "subcategory", "subsubcategory"),
    ("top_category", "sub_category"),
    ("category1", "category2", "category3"),
    ("type1", "type2", "type3"),
)
_OSM_KEYS = (
    *("amenity", "shop", "office", "craft", "healthcare", "tourism", "leisure", "historic"),
    *("emergency", "club", "aeroway", "railway", "public_transport", "man_made", "highway"),
)
_OSM_COLUMN = "OpenStreetMap tags"
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A field as JSON, Python or DuckDB prints it. DuckDB leaves plain text without quotes.
_FIELD = (
    rf"""['"]?{{}}['"]?(?:: ?|=>)(?:array\()?({_QUOTED}|\[[^\]]*\]|.*?)"""
    r"""(?:, dtype=\w+\))?(?:, ?['"]?[\w:]+['"]?(?::|=>)|\}}?$|$)"""
)
# An item of a printed list. Without quotes, only the commas of "A, B, and C" stay inside one.
_ITEM = re.compile(rf"{_QUOTED}|[^,\s](?:[^,]|,(?=(?: [^,>]+,){{0,5}} and ))*")
_NESTED = {
    "names": ["primary"],
    "categories": ["primary"],
    "taxonomy": ["primary", "hierarchy"],
    "detail_info": ["tag"],
    "tags": ["name", *_OSM_KEYS],
    "other_tags": list(_OSM_KEYS),
}


@dataclass(frozen=True)
class Provider:
    """`categories` are columns in order of preference; a row takes the first that it fills."""

    name: str
    crs: str
    categories: tuple[str, ...]
    attribution: str


AMAP = Provider("Amap", "gcj02", ("type", "类型", "类别", "typecode"), "© Amap")
BAIDU = Provider("Baidu", "bd09", ("detail_info.tag", "tag"), "© Baidu")
OVERTURE = Provider(
    "Overture",
    "wgs84",
    ("taxonomy.hierarchy", "taxonomy.primary", "categories.primary", "basic_category"),
    "Overture Maps Foundation",
)
FOURSQUARE = Provider("Foursquare", "wgs84", ("fsq_category_labels",), "© Foursquare")


def unnested(table: Table) -> Table:
    """With a column for each needed field that a flat format nests in text, as `names.primary`."""
    fields = {}
    for name, parts in _NESTED.items():
        column = table.find(name)
        if column and table.first_cells(column).str.contains(r'^\{|^"[^"]+"=>').any():
            cells = table.text(column)
            for part in parts:
                found = cells.str.extract(r"(?:^|[{, ])" + _FIELD.format(part))
                fields[f"{name}.{part}"] = _unquoted(found.replace(["NULL", "null", "None"], None))
    return replace(table, rows=table.rows.with_columns(**fields))


def _unquoted(values: pl.Series) -> pl.Series:
    value = pl.col("value")
    inner = value.str.extract(r"(?s)^'(.*)'$").str.replace_all(r"\\(['\\])", "$1")
    decoded = pl.when(value.str.starts_with('"')).then(value).str.json_path_match("$")
    return values.to_frame("value").select(pl.coalesce(decoded, inner, value)).to_series()


def recognise(table: Table) -> Provider | None:
    def holds(pattern: str, *names: str) -> bool:
        cells = table.first_cells(column) if (column := table.find(*names)) else pl.Series([""])
        return 2 * cells.str.contains(pattern).sum() > len(cells)

    if table.find("fsq_place_id", "fsq_id", "fsq_category_labels"):
        return FOURSQUARE
    if holds("^[0-9a-f]{24}$", "venue_id"):
        return FOURSQUARE
    if table.find("names.primary") and table.find(*OVERTURE.categories):
        return OVERTURE
    if table.find("basic_category") and table.find("confidence"):
        return OVERTURE
    # Other people's ids may look the same, so those count only beside Chinese names.
    is_chinese = holds(r"\p{Han}", *NAME_COLUMNS)
    is_amap_record = table.find("typecode") and table.find("pname", "adname", "adcode", "cityname")
    if is_amap_record or (is_chinese and holds("^B0[0-9A-Z]{8}$", "id", "poi_id", "uid")):
        return AMAP
    if holds(r"^\d{5,6}(\||$)", "typecode") and holds(r"^\p{Han}[^;]*;[^;]+;", "type"):
        return AMAP
    if table.find("detail_info.tag") or (is_chinese and holds("^[0-9a-f]{24}$", "uid")):
        return BAIDU
    return None


def closed(table: Table) -> pl.Series:
    """The rows of places that have shut for good."""
    shut = pl.repeat(False, table.rows.height, eager=True)
    if column := table.find("operating_status", "business_status"):
        status = table.text(column).str.to_lowercase()
        shut |= status.str.contains("closed") & ~status.str.contains("temporar")
    if column := table.find("date_closed"):
        shut |= table.text(column).str.contains(r"\d")
    return shut.fill_null(False)


def doubtful(table: Table, provider: Provider | None, least: float | None) -> pl.Series:
    """The rows with a confidence under `least`, or of 0: Overture's word for "does not exist"."""
    if least is not None and not 0 <= least <= 1:
        raise InputError("--min-confidence must be from 0 to 1.")
    column = table.find("confidence")
    if least and not column:
        raise InputError(f"{table.origin} has no column `confidence`. Leave out --min-confidence.")
    if not column or (least is None and provider != OVERTURE):
        return pl.repeat(False, table.rows.height, eager=True)
    confidence = table.numbers(column)
    return ((confidence == 0) | (confidence < (least or 0))).fill_null(False)


def category_cells(
    table: Table, provider: Provider | None, columns: Sequence[str] | None
) -> pl.Series:
    """Each row's categories as one text, for `split_categories`. `columns` are levels."""
    if columns:
        return _levels(table, [table.column(name) for name in columns])
    if provider and (found := [*filter(None, map(table.find, provider.categories))]):
        cells = [table.text(column) for column in found]
        if found[0] == table.find("taxonomy.hierarchy"):
            cells[0] = cells[0].str.replace_all(r"""[\[\]'"]""", "").replace("", None)
            cells[0] = cells[0].str.replace_all(r"\s*[|,]\s*|\s+", LEVEL)
        return pl.select(pl.coalesce(cells)).to_series()
    for names in _LEVEL_COLUMNS:
        if len(found := [*filter(None, map(table.find, names))]) > 1:
            return _levels(table, found)
    guide = table.guide
    if (tags := _osm_tags(guide)) is not None:
        guide = replace(guide, rows=guide.rows.with_columns(tags.alias(_OSM_COLUMN)))
    usual = (*CATEGORY_COLUMNS[:2], _OSM_COLUMN, *CATEGORY_COLUMNS[2:])
    titled = [name for name in table.rows.columns if _CATEGORY_TITLE.search(plain_name(name))]
    column = guide.class_column([*usual, *titled], _GENERIC_COLUMNS)
    own = _osm_tags(table) if column == _OSM_COLUMN else None
    return table.text(column) if own is None else as_text(own)


def _osm_tags(table: Table) -> pl.Series | None:
    """Each row's `key=value` pairs, from the columns that are named after OpenStreetMap's keys."""
    columns = {key: table.find(key, f"tags.{key}", f"other_tags.{key}") for key in _OSM_KEYS}
    is_osm = columns["amenity"] or columns["shop"]
    tags = [
        f"{key}=" + table.text(column)
        for key, column in columns.items()
        # Elsewhere `office` may hold a branch's name, and `historic` a yes or no.
        if column and (is_osm or table.first_cells(column).str.contains("^[a-z_;]{3,}$").any())
        if is_osm or not table.first_cells(column).str.contains("^(yes|no|true|false)$").all()
    ]
    joined = pl.concat_str(tags, separator="|", ignore_nulls=True) if tags else None
    return None if joined is None else pl.select(joined).to_series()


def split_categories(cells: pl.Series) -> pl.DataFrame:
    """`cell`, `rank` and `path` of each category in some distinct cells.

    >>> cells = pl.Series(["美食;酒吧|购物;购物", "['A > B', 'C']", "cafe; bar"])
    >>> split_categories(cells)["path"].to_list()
    ['美食 > 酒吧', '购物', 'A > B', 'C', 'cafe', 'bar']
    """
    path = pl.col("path")
    text = pl.lit(as_codes(pl.Series([*map(_unlisted, cells)], dtype=pl.String)))
    # A semicolon separates levels in Chinese text, and categories in any other.
    text = (
        pl.when(text.str.contains(r"\p{Han}"))
        .then(text.str.replace_all("[;；]", LEVEL))
        .otherwise(text.str.replace_all(";", "|"))
    )
    level = pl.element().str.strip_chars()
    is_new = (level != "") & level.ne_missing(level.shift())
    levels = path.str.replace_all(r"(\p{Han})>", f"$1{LEVEL}").str.split(LEVEL)
    return (
        cells.to_frame("cell")
        .with_columns(path=text.str.split("|"))
        .explode("path")
        .with_columns(levels.list.eval(level.filter(is_new)).list.join(LEVEL))
        .filter(path != "")
        .unique(maintain_order=True)
        .select("cell", pl.int_range(pl.len()).over("cell").alias("rank"), "path")
    )


def _unlisted(cell: str) -> str:
    """The items of a list as JSON, Python, DuckDB or PostgreSQL prints it, joined by "|"."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    items = (item.strip() for item in _ITEM.findall(cell[1:-1]))
    return "|".join(
        re.sub(r"""\\(['"\\])""", r"\1", item[1:-1]) if item[0] in "'\"" else item for item in items
    )


def _levels(table: Table, columns: Sequence[str]) -> pl.Series:
    cells = [as_codes(table.text(column)) for column in columns]
    return pl.select(pl.concat_str(cells, separator=LEVEL, ignore_nulls=True)).to_series()
