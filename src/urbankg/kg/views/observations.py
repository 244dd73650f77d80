"""A number of the user's own, as it was observed on the regions of a graph."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Observations:
    """One value for each unit: a region, or a polygon that spans several.

    `parts` has a row for each unit and a column for each region, in the order of ids: the part of
    the region that lies in the unit. A count adds up over ground, and a rate averages.
    """

    name: str
    is_count: bool
    values: np.ndarray
    parts: sparse.csr_array
    units: str = "regions"  # or "polygons"

    @classmethod
    def of_regions(cls, name: str, is_count: bool, values: np.ndarray) -> Observations:
        """From one value a region, with NaN where there is none."""
        known = np.flatnonzero(np.isfinite(values))
        return cls(
            name, is_count, values[known], sparse.eye_array(len(values), format="csr")[known]
        )
