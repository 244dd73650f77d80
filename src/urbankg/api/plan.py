"""What `run` is to do, from its options or from a TOML file."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from urbankg.api import evidence, osm, report, sources
from urbankg.api.analyses import estimate, landcover, parcels, similarity, survey, topics
from urbankg.api.plan_values import checked, checked_options, parameters
from urbankg.errors import InputError, unknown
from urbankg.files import PathLike, existing
from urbankg.options import with_values

type Function = Callable[..., Any]

# The sources that `run` takes, in the order in which it loads them.
SOURCES: dict[str, Function] = {
    "osm": osm.ingest_osm,
    "pois": sources.ingest_pois,
    "buildings": evidence.ingest_buildings,
    "transit": evidence.ingest_transit,
    "districts": sources.ingest_districts,
    "landuse": sources.ingest_landuse,
    "corrections": sources.ingest_corrections,
    "raster": evidence.ingest_raster,
}
# The commands that a plan may add, in their order, each with its default output in `--out`.
COMMANDS: dict[str, tuple[Function, str]] = {
    "classify": (parcels.classify, "classes.gpkg"),
    "worklist": (parcels.worklist, "worklist.gpkg"),
    "topics": (topics.topics, "topics"),
    "landcover": (landcover.landcover, "landcover.gpkg"),
    "estimate": (estimate.estimate, "estimate.gpkg"),
    "survey": (survey.survey, "survey.csv"),
    "similar": (similarity.similar, "similar.csv"),
}
_MAPS = ("osm", "pois", "buildings")  # a run needs one of these
_ONE_LAYER = ("osm", "landuse", "raster")  # of these, a list of plain paths is loaded as one
_TRAINING = {
    "model": "str",
    "features": "str | list",
    "seed": "int",
    "from_model": "PathLike",
    "force": "bool",
}
_REGIONS = {
    **dict.fromkeys(("spec", "name", "id", "layer", "encoding", "crs"), "str"),
    **{"eps": "float | str", "alpha": "float | str", "min_points": "int"},
}
_REPORT = {
    name: kind
    for name, kind in parameters(report.report).items()
    if name not in ("out", "region_set")
}
# Options that may stand outside the table to which they belong.
_OWNERS = {
    "boundary": "osm",
    "class_column": "landuse",
    "shares": "landuse",
    "name_column": "districts",
}
_KEYS = (*SOURCES, *COMMANDS, "regions", "report", *_TRAINING, *_REPORT, *_OWNERS)
_OUTPUT_KEYS = ("out", "review", "rejects")
_INPUT_KEYS = ("path", "spec", "regions", "boundary", "from_model", "points", "estimate", *SOURCES)
_MAPPING_KEYS = ("classes", "categories", "uses")  # a file, or a table with the user's own keys
_SPELLINGS = {"set": "region_set", "place": "target"}  # of the command line
_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Step:
    name: str
    function: Function
    arguments: list[Any]
    options: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    sources: list[Step]
    regions: dict[str, Any]
    training: dict[str, Any]
    commands: list[Step]
    report: dict[str, Any]


def read_plan(source: PathLike | None, options: dict[str, Any]) -> Plan:
    """Options that are given replace those of a file. Faults are found now, before any work."""
    is_file = source is not None and Path(source).suffix.lower() == ".toml"
    given: dict[str, Any] = _read_file(existing(source)) if source and is_file else {"osm": source}
    given = with_values(**given) | with_values(**options)
    if foreign := sorted(given.keys() - set(_KEYS)):
        raise unknown("option", foreign[0], _KEYS)
    regions = _regions(given.get("regions"))
    if "landuse" not in given and "shares" in given and "spec" in regions:
        reading = {
            key: regions[key] for key in ("id", "layer", "crs", "encoding") if key in regions
        }
        given["landuse"] = {"path": regions["spec"], **reading}
    for option, kind in _OWNERS.items():
        if option in given and kind not in given:
            raise InputError(f"{option.replace('_', '-')} applies to the {kind} input. Give one.")
    steps = [step for kind in SOURCES if kind in given for step in _sources(kind, given)]
    if not any(step.name in _MAPS for step in steps):
        raise InputError("Give an OpenStreetMap extract, a place name, a TOML plan or --pois.")
    commands = [step for name in COMMANDS if name in given for step in _commands(name, given[name])]
    report = checked("report", given.get("report", {}), "dict") | _picked(given, _REPORT)
    report = checked_options("report", report, _REPORT)
    return Plan(steps, regions, _training(given), commands, report)


def _picked(given: dict[str, Any], keys: Any) -> dict[str, Any]:
    return {key: given[key] for key in keys if key in given}


def _regions(given: Any) -> dict[str, Any]:
    options = dict(given) if isinstance(given, dict) else {"spec": given}
    if "path" in options:
        options["spec"] = options.pop("path")
    return checked_options("regions", options, _REGIONS)


def _training(given: dict[str, Any]) -> dict[str, Any]:
    from urbankg.analytics.landuse.inputs import AUTO, model_name
    from urbankg.embeddings.methods import require_libraries

    training = checked_options("the plan", _picked(given, _TRAINING), _TRAINING)
    model = model_name(training.get("model", AUTO))
    features = training.get("features") or ("" if model == AUTO else "kr-ear")
    for name in re.findall(r"[\w:-]+", str(features)):
        require_libraries(name)
    if "from_model" in training:
        if training.keys() & {"model", "features"}:
            raise InputError("A model file brings its own model and features. Leave those out.")
        existing(training["from_model"])
    return training


def _sources(kind: str, given: dict[str, Any]) -> list[Step]:
    """A source is a path, a table of `path` and options, or a list of those."""
    entries = _listed(given[kind])
    if kind in _ONE_LAYER and not any(isinstance(entry, dict) for entry in entries):
        entries = [{"path": entries}]
    shared = {option: given[option] for option in given if _OWNERS.get(option) == kind}
    _, *kinds = parameters(SOURCES[kind]).items()
    steps = []
    for entry in entries:
        options = (dict(entry) if isinstance(entry, dict) else {"path": entry}) | shared
        paths = [
            checked(f"path of {kind}", path, "Path") for path in _listed(options.pop("path", []))
        ]
        if not paths:
            raise InputError(f'The {kind} input has no file. Add path = "FILE" to it.')
        steps.append(Step(kind, SOURCES[kind], paths, checked_options(kind, options, dict(kinds))))
    return steps


def _commands(name: str, given: Any) -> list[Step]:
    """A command is its first argument, a table of options, or a list of those."""
    function, _ = COMMANDS[name]
    kinds = parameters(function)
    first = next(iter(kinds))
    steps = []
    for entry in _listed(given):
        options = entry if isinstance(entry, dict) else {first: entry}
        spellings = _SPELLINGS | {"path": first}
        options = {spellings.get(key, key): value for key, value in options.items()}
        if missing := sorted(parameters(function, required=True).keys() - {"out", *options}):
            shown = {meant: spelt for spelt, meant in reversed(spellings.items())}
            raise InputError(f"The plan's {name} needs `{shown.get(missing[0], missing[0])}`.")
        steps.append(Step(name, function, [], checked_options(name, options, kinds)))
    return steps


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _read_file(file: Path) -> dict[str, Any]:
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"{file} is over {_MAX_BYTES:,} bytes, which no plan needs.")
    try:
        # A Decimal keeps the digits of a name like 2024.10.
        plan = tomllib.loads(file.read_text(encoding="utf-8-sig"), parse_float=Decimal)
        return _resolved(plan, file.parent)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file} is not TOML in UTF-8 ({error}). Quote text, and write paths with "
            "forward slashes or in single quotes."
        ) from None


def _resolved(value: Any, folder: Path, key: str = "") -> Any:
    """Keys as Python spells them, and paths as seen from the plan's folder."""
    if isinstance(value, dict) and key not in _MAPPING_KEYS:
        plain = {name.lower().replace("-", "_"): item for name, item in value.items()}
        return {name: _resolved(item, folder, name) for name, item in plain.items()}
    if isinstance(value, list):
        return [_resolved(item, folder, key) for item in value]
    if not isinstance(value, str) or key not in (*_OUTPUT_KEYS, *_INPUT_KEYS, *_MAPPING_KEYS):
        return value
    path = folder / os.path.expanduser(value)  # noqa: PTH111 (never raises)
    # An input may also be a place name, a region spec or a box.
    return str(path) if key in _OUTPUT_KEYS or os.path.lexists(path) else value
