"""Photos with their gates' corners marked, as a `corners.csv` lists them."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from dronenav.core.errors import InputError
from dronenav.core.pictures import read_grey
from dronenav.core.tables import Table
from dronenav.gates.quads import are_convex
from dronenav.geometry.arrays import Array

_COLUMNS = [f"{corner}_{axis}" for corner in ("tl", "tr", "br", "bl") for axis in "xy"]


def read_labelled_photos(path: Path) -> list[tuple[Array, Array]]:
    """Each grey photo and its gates (N, 4, 2). A row with no numbers names a photo that has no gate."""
    table = Table(path)
    gates: dict[str, list[Array]] = defaultdict(list)
    rows = zip(table.line_numbers, table.text("image"), table.numbers(_COLUMNS, blank=True), strict=True)
    for line, name, numbers in rows:
        if np.isnan(numbers).any() and not np.isnan(numbers).all():
            raise InputError(f"{path}, line {line}: a corner is missing; give hidden ones where they would be")
        quad = numbers.reshape(4, 2)
        gates[name.replace("\\", "/")] += [quad] * bool(np.isfinite(quad).all())
    if not any(are_convex(quad) or are_convex(quad[::-1]) for quads in gates.values() for quad in quads):
        raise InputError(f"{path}: it marks no gate; corners are in pixels")
    return [(read_grey(path.parent / name), np.reshape(quads, (-1, 4, 2))) for name, quads in gates.items()]
