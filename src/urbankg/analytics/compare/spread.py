"""Rows of single repeats, summed up."""

from collections.abc import Sequence

import pandas as pd


def with_spread(rows: pd.DataFrame, keys: Sequence[str], fixed: Sequence[str] = ()) -> pd.DataFrame:
    """Indexed by `keys`: each score's mean, and as `<score>_sd` its standard deviation.

    The `fixed` columns are alike in every repeat. One repeat has no spread.

    >>> with_spread(pd.DataFrame({"model": "a", "kl": [1.0, 2.0, 3.0]}), ["model"]).loc["a"]
    kl       2.0
    kl_sd    1.0
    Name: a, dtype: float64
    """
    groups = rows.groupby(list(keys), sort=False, dropna=False)
    columns = {name: groups[name].first() for name in fixed}
    for name in rows.columns.drop([*keys, *fixed]):
        columns |= {name: groups[name].mean(), f"{name}_sd": groups[name].std()}
    return pd.DataFrame(columns)
