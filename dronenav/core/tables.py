"""Users' CSV files, as scripts and spreadsheets save them."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dronenav.core.errors import InputError
from dronenav.geometry.arrays import Array

MAX_CHARACTERS = 200_000_000
_MIN_COLUMNS = 4


class Table:
    """A header names the columns, in any order and case, under any title. Commas, semicolons or tabs part them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
                text = file.read(MAX_CHARACTERS + 1)
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"{path}: longer than the {MAX_CHARACTERS:,} characters that a CSV file may be")
            lines = text.splitlines()
            header = next(
                (line for line in lines[:20] if len(re.findall(r"[A-Za-z]\W*[,;\t]", line)) >= _MIN_COLUMNS), ""
            )
            reader = csv.reader(lines, delimiter=max(",;\t", key=header.count), skipinitialspace=True)
            rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
            rows = rows[next((index for index, (line, _) in enumerate(rows) if lines[line - 1] == header), 0) :]
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not text in UTF-8; save it as 'CSV UTF-8'") from error
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
        if len(rows) < 2:
            raise InputError(f"{path}: it has no rows under a header")
        self.columns = [name.strip("# ").lower() for name in rows[0][1]]
        self.line_numbers, self._rows = zip(*rows[1:], strict=True)

    def text(self, column: str) -> list[str]:
        if column not in self.columns:
            raise InputError(f"{self.path}: the column '{column}' is missing")
        index = self.columns.index(column)
        return [row[index].strip() if index < len(row) else "" for row in self._rows]

    def numbers(self, columns: Sequence[str], blank: bool = False) -> Array:
        """As (rows, columns). With `blank`, an empty cell is NaN and no error."""
        return np.array([self._numbers(column, blank) for column in columns]).T

    def _numbers(self, column: str, blank: bool) -> list[float]:
        values = []
        for line, cell in zip(self.line_numbers, self.text(column), strict=True):
            try:
                values.append(float(cell.replace(",", ".")))
            except ValueError:
                values.append(math.nan)
            if not math.isfinite(values[-1]) and (cell or not blank):
                raise InputError(f"{self.path}, line {line}: {column} is {cell[:40]!r}, which is not a number")
        return values
