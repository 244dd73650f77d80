"""The tag space as a picture: t-SNE puts tags of like surroundings side by side."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from sklearn.manifold import TSNE

from urbankg.embeddings.vectors import TooSmallError
from urbankg.errors import InputError
from urbankg.files import PathLike
from urbankg.progress import stage
from urbankg.report.maps.palette import plain_colours
from urbankg.report.plots.figures import save_figure, shortened

MOST_TAGS = 500
FEWEST_TAGS = 4
COLOURED_KEYS = 8
LONGEST_LABEL = 28
_SUFFIXES = (".png", ".svg", ".pdf")
_OTHER, _GREY, _INK, _FAINT = "other keys", "#b8b8c0", "#26262e", "#5a5a66"


def check_picture(target: PathLike) -> None:
    if Path(target).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{target}: the suffix picks the format. Use {', '.join(_SUFFIXES)}.")


def draw_tag_space(
    words: pl.DataFrame,
    matrix: np.ndarray,
    target: PathLike,
    *,
    marked: Sequence[str] = (),
    credit: str = "",
    seed: int = 0,
) -> pl.DataFrame:
    """Draw the commonest of `words` (`id`, `name`, `objects`), and return them with `x` and `y`."""
    tags = _laid_out(words, matrix, marked, seed)
    keys = tags["id"].str.extract(r"^([^=/]*)")
    ranked = keys.value_counts().sort("count", "id", descending=[True, False])["id"]
    colours = plain_colours(ranked[:COLOURED_KEYS])
    figure = Figure((12, 9.5))
    axes = figure.add_axes((0.02, 0.08, 0.96, 0.83))
    axes.set_axis_off()
    axes.margins(0.06, 0.03)
    axes.scatter(
        tags["x"],
        tags["y"],
        s=12 + 130 * np.sqrt(tags["objects"] / tags["objects"].max()),
        c=[colours.get(key, _GREY) for key in keys],
        edgecolors="white",
        linewidths=0.4,
    )
    ringed = tags.filter(pl.col("id").is_in(marked))
    axes.scatter(ringed["x"], ringed["y"], s=330, c="none", edgecolors=_INK, linewidths=1.4)
    _label(axes, tags, marked)
    legend = colours | ({_OTHER: _GREY} if len(ranked) > COLOURED_KEYS else {})
    dots = [Line2D([], [], marker="o", ls="", color=colour) for colour in legend.values()]
    figure.legend(dots, legend, loc=(0.02, 0.035), ncols=len(legend), frameon=False, fontsize=9)
    figure.text(0.02, 0.96, "Tags that occur in like surroundings", size=16, color=_INK)
    about = f"t-SNE of the {tags.height} commonest tags; a larger dot stands for more objects."
    figure.text(
        0.02, 0.932, f"{about} Only short distances have a meaning.", size=9.5, color=_FAINT
    )
    figure.text(0.98, 0.012, credit, size=8, color=_FAINT, ha="right")
    save_figure(figure, target)
    return tags


def _laid_out(
    words: pl.DataFrame, matrix: np.ndarray, marked: Sequence[str], seed: int
) -> pl.DataFrame:
    """The marked tags first, and then by falling frequency."""
    known = words.with_row_index().filter(pl.Series(np.count_nonzero(matrix, axis=1) > 0))
    order = pl.col("id").is_in(marked), "objects"
    tags = known.sort(*order, descending=True, maintain_order=True).head(MOST_TAGS)
    if tags.height < FEWEST_TAGS:
        raise TooSmallError(f"{tags.height} tags", str(FEWEST_TAGS))
    perplexity = min(20, (tags.height - 1) / 3)
    with stage("Laying out the tags"):
        layout = TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=seed)
        x, y = layout.fit_transform(matrix[tags["index"]]).T
    return tags.drop("index").with_columns(x=x, y=y)


def _label(axes: Axes, tags: pl.DataFrame, marked: Sequence[str]) -> None:
    """Name each tag in turn, unless its name would cover an earlier one."""
    axes.autoscale_view()
    taken: list[Bbox] = []
    for word, name, x, y in tags["id", "name", "x", "y"].iter_rows():
        style = {"size": 10, "weight": "bold"} if word in marked else {"size": 7}
        text = axes.annotate(
            shortened(name, LONGEST_LABEL),
            (x, y),
            (0, 11 if word in marked else 4),
            textcoords="offset points",
            ha="center",
            color=_INK,
            parse_math=False,
            **style,
        )
        with warnings.catch_warnings(action="ignore"):  # `save_figure` finds the missing glyphs
            box = text.get_window_extent().padded(1)
        if box.count_overlaps(taken) and word not in marked:
            text.remove()
        else:
            taken.append(box)
