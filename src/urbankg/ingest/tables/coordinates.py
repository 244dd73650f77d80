"""Finding where a table's rows are, in WGS84."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyproj
import shapely

from urbankg.errors import InputError
from urbankg.geometry import central_longitude, wrap
from urbankg.ingest.tables import china, plausibility
from urbankg.ingest.tables.batches import Batches
from urbankg.ingest.tables.china import Pair
from urbankg.ingest.tables.positions import Positions, named_positions, usual_positions
from urbankg.ingest.tables.table import Table, plain_name
from urbankg.progress import notice

NO_COORDINATES = "no usable coordinates"
AT_ORIGIN = "at (0, 0)"
SWAPPED = "longitude and latitude swapped"
FAR = "far from all other rows"
FAR_POINT_KM = 50
FAR_OUTLINE_KM = 2000  # a city's districts may include remote islands

_AT_SEA = "in the open sea or in Antarctica; check the coordinates and --crs"
_TOLD_ROWS = 5
_CHINESE = {"gcj02": china.gcj02_to_wgs84, "bd09": china.bd09_to_wgs84}
_ALIASES = {"gcj": "gcj02", "bd09ll": "bd09", "gcj02ll": "gcj02", "wgs": "wgs84"}


@dataclass(frozen=True)
class Locations:
    """A WGS84 point for each row; NaN, with a `fault`, for a row that has none."""

    lon: np.ndarray
    lat: np.ndarray
    fault: pl.Series
    shapes: np.ndarray | None  # None if the table has plain coordinates
    crs: str
    at_sea: int = 0


def locate(table: Table, **options: Any) -> Locations:
    """The options are those of `Locator`."""
    [(_, found)] = Locator(Batches.of(table), **options)
    return found


class Locator:
    """Gives each batch with its `Locations`, and at the end tells the user of doubtful rows.

    The system is the user's `crs`, or else the provider's `implied_crs`, or else the file's.
    `lon_first` is the provider's order of a pair in one cell.
    """

    def __init__(
        self,
        batches: Batches,
        *,
        lon: str | None = None,
        lat: str | None = None,
        crs: Any = None,
        implied_crs: str | None = None,
        lon_first: bool | None = None,
        keep_far: bool = False,
    ) -> None:
        self._batches, self._keep_far, table = batches, keep_far, batches.sample
        found = _positions(table, lon, lat, crs, lon_first)
        stated = table.crs if found.shapes is not None or not lon else None
        if implied_crs and not _is_projected(stated, table.origin):
            stated = implied_crs
        system, usable = crs or found.system or stated, _usable(found)
        if not _is_projected(system, table.origin):
            trusted = bool(crs or lon or lat)
            _check_degrees(found, table.origin, stated=system is not None, trusted=trusted)
        elif (
            crs and _in_degrees(found) and np.ptp([found.x[usable], found.y[usable]], 1).max() < 20
        ):
            raise InputError(
                f"{table.origin}: coordinates such as {_example(found)} are degrees, but "
                f"{_label(system)} is projected. Leave out --crs, or give --crs wgs84."
            )
        self.crs = _label(system or "wgs84")
        self._convert = _converter(system or "wgs84", table.origin)
        self._sampled = _, x, y = self._converted(found)
        if not (valid := plausibility.are_degrees(x, y)).any():
            raise InputError(f"{table.origin}: its numbers do not fit {self.crs}. Check --crs.")
        self.central_lon = central_longitude(plausibility.sample(x[valid]))
        has_outlines = found.shapes is not None and (shapely.get_dimensions(found.shapes) > 0).any()
        least_km = FAR_OUTLINE_KM if has_outlines else FAR_POINT_KM
        self._spread = plausibility.Spread.of(x, y, least_km)

    def __iter__(self) -> Iterator[tuple[Table, Locations]]:
        doubts = _Doubts(self._batches.sample.origin)
        for table in self._batches:
            yield table, self._locate(table, doubts)
        doubts.tell()

    def _locate(self, table: Table, doubts: _Doubts) -> Locations:
        found, x, y = self._read(table)
        swapped, far = self._spread.strays(x, y)
        far &= not self._keep_far
        if far.any():
            far[far] = ~np.isin((x[far] + 1j * y[far]).round(), self._far_towns)
        at_origin, usable = (found.x == 0) & (found.y == 0), plausibility.are_degrees(x, y)
        reasons = {AT_ORIGIN: at_origin, SWAPPED: swapped, FAR: far, NO_COORDINATES: ~usable}
        faults = pl.coalesce(
            pl.when(pl.Series(rows)).then(pl.lit(why)) for why, rows in reasons.items()
        )
        usable = usable & ~swapped & ~far
        x, y = np.where(usable, x, np.nan), np.where(usable, y, np.nan)
        at_sea = usable & ~plausibility.on_land(x, y)
        doubts.add(table, swapped, f"left out, with {SWAPPED}")
        doubts.add(table, far, f"left out as {FAR}")
        doubts.add(table, at_sea, _AT_SEA)
        if (shapes := found.shapes) is not None:
            shapes[~usable] = None
            shapes = shapely.transform(shapes, self._convert, interleaved=False)
        fault = pl.select(faults).to_series()
        return Locations(wrap(x), y, fault, shapes, self.crs, int(at_sea.sum()))

    @cached_property
    def _far_towns(self) -> np.ndarray:
        """A town's rows may be in any batch, so a far row costs a pass over all of them."""
        points = (self._read(table)[1:] for table in self._batches)
        return plausibility.towns((x + 1j * y)[self._spread.strays(x, y)[1]] for x, y in points)

    def _read(self, table: Table) -> tuple[Positions, np.ndarray, np.ndarray]:
        if table is self._batches.sample:
            return self._sampled
        return self._converted(self._sampled[0].read(table))

    def _converted(self, found: Positions) -> tuple[Positions, np.ndarray, np.ndarray]:
        usable = _usable(found)
        x, y = self._convert(np.where(usable, found.x, np.nan), np.where(usable, found.y, np.nan))
        usable &= np.isfinite(x) & np.isfinite(y)
        x[~usable] = y[~usable] = np.nan
        return found, x, y


@dataclass
class _Doubts:
    """The count and the first numbers of the rows to which each remark applies."""

    origin: str
    counts: Counter[str] = field(default_factory=Counter)
    numbers: dict[str, list[int]] = field(default_factory=dict)

    def add(self, table: Table, rows: np.ndarray, what: str) -> None:
        self.counts[what] += int(rows.sum())
        first = table.row_numbers.gather(np.flatnonzero(rows)[:_TOLD_ROWS])
        self.numbers[what] = [*self.numbers.get(what, ()), *first][:_TOLD_ROWS]

    def tell(self) -> None:
        for what, count in (+self.counts).items():
            numbers = ", ".join(map(str, self.numbers[what]))
            more = f" and {count - _TOLD_ROWS} more" if count > _TOLD_ROWS else ""
            notice(f"{self.origin}: {'row' if count == 1 else 'rows'} {numbers}{more}: {what}.")


def _positions(
    table: Table, lon: str | None, lat: str | None, crs: Any, lon_first: bool | None
) -> Positions:
    """The first positions whose numbers suit the system: portals export degrees beside metres."""
    is_projected = _is_projected(crs or table.crs, table.origin)
    found = []
    if lon or lat:
        candidates: Iterable[Positions] = filter(None, [named_positions(table, lon, lat)])
    else:
        candidates = usual_positions(table, lon_first=lon_first)
    for each in candidates:
        found.append(each)
        if _usable(each).any() and (
            _in_degrees(each) != is_projected
            or (each.shapes is not None and (table.crs or each.system))
        ):
            return each
    if not found:
        raise InputError(
            f"{table.origin} has no shapes and no columns of coordinates under a usual name. "
            f"Name them with --lon and --lat. Its columns are: {table.listing()}."
        )
    if unsuited := next((each for each in found if _usable(each).any()), None):
        return unsuited
    raise InputError(
        f"{table.origin}: no row has usable coordinates. "
        "Check the file, or name the right columns with --lon and --lat."
    )


def _usable(found: Positions) -> np.ndarray:
    return np.isfinite(found.x) & np.isfinite(found.y) & ((found.x != 0) | (found.y != 0))


def _sample(found: Positions) -> Pair:
    rows = plausibility.sample(np.flatnonzero(_usable(found)))
    return found.x[rows], found.y[rows]


def _in_degrees(found: Positions) -> bool:
    """In either order."""
    x, y = np.abs(_sample(found))
    return bool(np.mean(((x <= 360) & (y <= 90)) | ((x <= 90) & (y <= 180))) >= 0.5)


def _example(found: Positions) -> str:
    return "({:.8g}, {:.8g})".format(*np.median(_sample(found), axis=1))


def _check_degrees(found: Positions, origin: str, *, stated: bool, trusted: bool) -> None:
    """Refuse numbers that are no longitudes and latitudes. If `trusted`, they may lie at sea."""
    x, y = _sample(found)
    example, columns = _example(found), [shlex.quote(column) for column in found.columns]
    if not _in_degrees(found):
        raise InputError(
            f"{origin}: coordinates such as {example} are projected, not degrees. "
            "Name their coordinate system with --crs, as in --crs EPSG:32632."
        )
    if found.order_unknown:
        raise InputError(
            f"{origin}: pairs such as {example} make sense in either order. Give --lon "
            f"{columns[0]} if the longitude comes first, or --lat {columns[0]} if the latitude "
            "does. Or rename that column to lonlat or latlon."
        )
    fix = "Exchange them in the file."
    if found.shapes is None:
        fix = f"Give --lon {columns[-1]} --lat {columns[0]}."
        fix = fix if len(columns) > 1 else "Name their column with --lon or --lat, by the first."
    swapped = f"{origin}: latitude and longitude look swapped, since"
    if np.mean(np.abs(y) > 90) >= 0.5:
        raise InputError(f"{swapped} in {example} the latitude is beyond 90. {fix}")
    if not trusted and not plausibility.mostly_on_land(x, y) and plausibility.mostly_on_land(y, x):
        raise InputError(
            f"{swapped} {example} is in the open sea or in Antarctica. {fix} "
            "If the place is meant, give --crs wgs84."
        )
    if not stated and china.in_mainland(x, y).mean() >= 0.5:
        raise InputError(
            f"{origin} lies in mainland China and states no coordinate system. The three in use "
            "there are hundreds of metres apart. Add --crs gcj02 (Amap, Tencent), "
            "--crs bd09 (Baidu) or --crs wgs84 (GPS, OpenStreetMap, Tianditu)."
        )


def _short_name(system: Any) -> str:
    name = plain_name(system) if isinstance(system, str) else ""
    return _ALIASES.get(name, name)


def _parse(system: Any, origin: str) -> pyproj.CRS:
    try:
        is_degrees = system is None or _short_name(system) in ("wgs84", *_CHINESE)
        return pyproj.CRS.from_user_input(4326 if is_degrees else system)
    except pyproj.exceptions.CRSError:
        raise InputError(
            f"{origin}: {str(system)[:60]!r} is no known coordinate system. "
            "Give --crs a code such as EPSG:3857, or wgs84, gcj02 or bd09."
        ) from None


def _is_projected(system: Any, origin: str) -> bool:
    return not _parse(system, origin).is_geographic


def _label(system: Any) -> str:
    return name if (name := _short_name(system)) in _CHINESE else _parse(system, "").name


def _converter(system: Any, origin: str) -> Callable[[np.ndarray, np.ndarray], Pair]:
    if _short_name(system) in _CHINESE:
        return _CHINESE[_short_name(system)]
    source = _parse(system, origin)
    if source.equals(4326, ignore_axis_order=True):
        return lambda x, y: (x, y)
    try:
        return pyproj.Transformer.from_crs(source, 4326, always_xy=True).transform
    except pyproj.exceptions.ProjError:
        raise InputError(
            f"{origin}: its system {source.name!r} is not tied to the Earth. Name one with --crs."
        ) from None
