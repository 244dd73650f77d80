"""A table of the user's, and its cells as text and as numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from urbankg.errors import InputError, unknown

MAX_COLUMNS = 5_000
MAX_DEPTH = 32
FIRST_CELLS = 200
# What exports write under `type` to say what kind of record a row is.
_RECORD_KINDS = r"(?i)^(node|way|relation|feature|place|poi|(multi)?(point|polygon|linestring))$"
_ANGLE = (
    r"(?i)^([NSEW-])?(\d+(?:\.\d+)?)[°度]?(?:(\d+(?:\.\d+)?)['′’分])?"
    r"(?:(\d+(?:\.\d+)?)(?:[\"″”秒]|''))?([NSEW])?$"
)


@dataclass(frozen=True)
class Table:
    """Rows under their own column names; nested fields have dotted names.

    `origin` names the table in messages. `row_numbers` are those that a spreadsheet shows, or
    count records from 1. Shapes are WKB in `geometry`, and `crs` is what the file states.
    `guessed_encoding` describes an encoding other than UTF-8 that the file does not state.
    `untitled` are the columns without a header. A batch has the `sample` of its whole table.
    """

    origin: str
    rows: pl.DataFrame
    row_numbers: pl.Series
    crs: Any = None
    guessed_encoding: str | None = None
    untitled: tuple[str, ...] = ()
    sample: Table | None = None

    @classmethod
    def of_records(cls, origin: str, rows: pl.DataFrame, crs: Any = None) -> Table:
        return cls(origin, rows, pl.int_range(1, rows.height + 1, eager=True), crs)

    @property
    def guide(self) -> Table:
        """The rows from which to judge what a column holds."""
        return self.sample or self

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case and punctuation."""
        columns = {plain_name(column): column for column in reversed(self.rows.columns)}
        for name in names:
            if name in self.rows.columns:
                return name
            if plain_name(name) in columns:
                return columns[plain_name(name)]
        return None

    def column(self, name: str) -> str:
        """The column that the user named, or an error that lists the near ones."""
        if found := self.find(name):
            return found
        raise InputError(f"{self.origin}: {unknown('column', name, self.rows.columns)}")

    def choose(self, given: str | None, usual: tuple[str, ...]) -> str | None:
        """The column that the user named, or else the first with a usual name that is not empty."""
        if given is not None:
            return self.column(given)
        found = [*dict.fromkeys(filter(None, map(self.find, usual)))]
        filled = (column for column in found if len(self.first_cells(column)))
        return next(filled, found[0] if found else None)

    def class_column(self, specific: Sequence[str], generic: Sequence[str]) -> str | None:
        """The first of these columns that is at least half as well filled as the fullest.

        Cells such as `node` or `Polygon` count as empty, and a generic column with only one value
        comes last.
        """
        filled, last = {}, set()
        for name in (*specific, *generic):
            if (column := self.find(name)) and column not in filled:
                cells = as_text(self.rows[column].gather_every(self.rows.height // 10_000 + 1))
                cells = cells.filter(~cells.str.contains(_RECORD_KINDS))
                filled[column] = len(cells)
                if name not in specific and cells.n_unique() == 1:
                    last.add(column)
        good = [column for column in filled if 2 * filled[column] >= max(1, *filled.values())]
        return min(good, key=last.__contains__, default=None)

    def first_cells(self, column: str) -> pl.Series:
        """Some filled cells as text, to tell cheaply what a column holds."""
        cells = as_text(self.guide.rows[column].head(FIRST_CELLS)).drop_nulls()
        return cells if len(cells) else self.guide.text(column).drop_nulls().head(FIRST_CELLS)

    def text(self, column: str | None) -> pl.Series:
        """A column as text; all null if there is none."""
        if column is None:
            return pl.repeat(None, self.rows.height, dtype=pl.String, eager=True)
        return as_text(self.rows[column])

    def ids(self, column: str | None) -> pl.Series:
        """As `text`, but a column of whole numbers that were saved as 12.0 reads 12."""
        ids = self.text(column)
        shown = self.sample.text(column) if self.sample else ids
        return as_codes(ids) if shown.str.ends_with("0").all() else ids

    def numbers(self, column: str) -> pl.Series:
        if self.sample is None:
            return as_numbers(self.rows[column])
        # Other cells show whether a comma groups digits.
        cells = pl.concat([self.sample.rows[column], self.rows[column]], rechunk=True)
        return as_numbers(cells).tail(self.rows.height)

    def without_blank_columns(self) -> Table:
        blank = [name for name in self.untitled if not self.guide.rows[name].count()]
        return replace(self, rows=self.rows.drop(blank), untitled=())

    def filter(self, keep: pl.Series) -> Table:
        return replace(self, rows=self.rows.filter(keep), row_numbers=self.row_numbers.filter(keep))

    def listing(self) -> str:
        """The column names, for a message."""
        names = [name[:40] for name in self.rows.columns]
        return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def plain_name(name: str) -> str:
    """
    >>> plain_name(" Land-Use_Code ")
    'landusecode'
    """
    return re.sub(r"[\W_]+", "", name).casefold() or name


def usual_spelling(names: pl.Series, uses: pl.Series | None = None) -> pl.Series:
    """Names that differ only in case, width, spacing or a full stop, as most often spelt.

    Each name counts once, or as often as `uses` says.

    >>> usual_spelling(pl.Series(["Open space", "OPEN_SPACE", "Open space"])).unique().to_list()
    ['Open space']
    """
    name = pl.col("name")
    counts = names.to_frame("name").with_columns(count=1 if uses is None else uses)
    counts = counts.group_by(name).sum().sort("count", "name", descending=True)
    plain = name.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s_]+", " ")
    usual = name.first().over(plain.str.strip_suffix("."))
    return names.replace_strict(counts["name"], counts.select(usual).to_series())


def as_codes(cells: pl.Series) -> pl.Series:
    """Text in which whole numbers have no decimals: pandas and dBase write 111 as 111.0.

    >>> as_codes(pl.Series(["111.0", "111", "011", "1.10", "R1.0"])).to_list()
    ['111', '111', '011', '1.10', 'R1.0']
    """
    return cells.str.replace(r"^(-?\d+)(?:\.0+|,00?)$", "$1")


def as_text(cells: pl.Series) -> pl.Series:
    """Trimmed text, null where empty. 111.0 reads "111", and a list is joined by "|"."""
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        cells = cells.cast(pl.List(pl.String)).list.join("|")
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif cells.dtype == pl.Binary:
        cells = cells.bin.encode("hex")
    elif cells.dtype.is_nested():
        cells = pl.Series(cells.name, [str(cell) for cell in cells.to_list()], pl.String)
    text = cells.cast(pl.String)
    if not text.str.contains(r"^$|^\s|\s$|[\p{M}\x00\xa0\u1100-\u11ff\uf900-\ufaff]").any():
        return text  # a large column is not copied for nothing
    # macOS splits accents and Korean syllables apart, and web pages add hard spaces.
    text = text.str.normalize("NFC").str.replace_many(["\xa0", "\x00"], [" ", ""])
    return text.str.strip_chars().replace("", None)


def all_distinct(cells: pl.Series) -> bool:
    """Hashes are far cheaper to count than texts, and decide all but a collision."""
    return cells.hash().n_unique() == len(cells) or cells.n_unique() == len(cells)


def as_numbers(cells: pl.Series) -> pl.Series:
    """Floats, null where there is none. Reads decimal commas, digit groups and degrees.

    >>> as_numbers(pl.Series(["1,5", "1.234,5", "1,234.5", "25%", "50°30'S", "x"])).to_list()
    [1.5, 1234.5, 1234.5, 0.25, -50.5, None]
    """
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype != pl.String:
        cells = as_text(cells)
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    odd = (numbers.is_null() & cells.is_not_null()).arg_true()
    return numbers.scatter(odd, _spelt_numbers(cells.gather(odd))) if len(odd) else numbers


def _spelt_numbers(cells: pl.Series) -> pl.Series:
    cell = pl.col("cell")
    tidy = cell.str.replace("º", "°").str.normalize("NFKC").str.replace("′′", "″")
    tidy = tidy.str.replace_all(r"\s|^'", "").str.replace("[−–]", "-")
    # Where one number in the column has two commas, or a point after one, commas group digits.
    commas_group = cell.str.contains(r"^-?\d+,\d{3}[,.]\d").any()
    pointed = (
        pl.when(commas_group & cell.str.contains(r"^-?\d+(,\d{3})+(\.\d*)?$"))
        .then(cell.str.replace_all(",", ""))
        .when(cell.str.contains(r"^-?\d+(\.\d{3})+,\d*$"))
        .then(cell.str.replace_all(r"\.", "").str.replace(",", "."))
        .otherwise(cell.str.replace(",", ".").str.replace_all(r"(\d)['’](\d{3})", "$1$2"))
    )
    text = pl.DataFrame({"cell": cells}).select(tidy).select(pointed.alias("cell"))
    numbers = text["cell"].cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers.fill_nan(None)
    part = [pl.col(str(group)) for group in range(1, 6)]
    degrees, minutes, seconds = (each.cast(pl.Float64, strict=False) for each in part[1:4])
    angle = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    negative = pl.coalesce(part[0], part[4]).str.contains("(?i)[SW-]")
    percent = cell.str.strip_suffix("%").cast(pl.Float64, strict=False) / 100
    found = text.with_columns(cell.str.extract_groups(_ANGLE).struct.unnest())
    either = pl.coalesce(numbers, percent, pl.when(negative).then(-angle).otherwise(angle))
    return found.select(either.fill_nan(None)).to_series()
