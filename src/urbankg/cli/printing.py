"""Results on stdout."""

import sys
from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, Option("--format", help="How to print the result.")]


def print_table(table: pd.DataFrame, style: Format = Format.TABLE) -> None:
    """A named index is printed as a column."""
    from urbankg.report.files import tables

    render = {Format.TABLE: tables.to_text, Format.CSV: tables.to_csv, Format.JSON: tables.to_json}
    sys.stdout.write(render[style](table))


def print_rounded(table: pd.DataFrame, style: Format = Format.TABLE) -> None:
    """People get three decimals, and programs get all."""
    print_table(table.round(3) if style == Format.TABLE else table, style)


def print_summary(summary: Mapping[str, Any], indent: int = 0) -> None:
    """One line a figure; nested mappings are indented, and empty ones left out."""
    from urbankg.report.files.tables import cell_text

    for name, value in summary.items():
        if not isinstance(value, Mapping):
            print(f"{'':{indent}}{cell_text(name)}: {cell_text(value)}")
        elif value:
            print(f"{'':{indent}}{cell_text(name)}:")
            print_summary(value, indent + 2)


def print_metrics(metrics: dict[str, Any], style: Format = Format.TABLE) -> None:
    """The expected accuracy, and then the model's scores above the baselines'."""
    import pandas as pd

    if style == Format.TABLE and "expected_accuracy" in metrics:
        print(f"Expected accuracy: {metrics['expected_accuracy']:.0%} of the predicted ground.")
        print(metrics["basis"])
        print_summary({"Weak classes": ", ".join(metrics["weak_classes"]) or "none"})
    if "kl" in metrics:
        rows = {metrics["model"]: metrics, **metrics["baselines"]}
        table = pd.DataFrame(rows.values(), list(rows), ["kl", "chebyshev", "cosine", "l1"])
        if style == Format.TABLE:
            print(
                f"\nScores on labelled ground ({metrics['labelled_regions']:,} of "
                f"{metrics['regions']:,} regions, in {metrics['folds']} spatial folds):"
            )
        elif "expected_accuracy" in metrics:
            table.loc[metrics["model"], "expected_accuracy"] = metrics["expected_accuracy"]
        print_table(table.rename_axis("model").round(4), style)
    elif style != Format.TABLE:
        print_table(pd.DataFrame([metrics]), style)
    if style == Format.TABLE:
        print_summary({key: metrics[key] for key in ("note", "model_file") if key in metrics})
