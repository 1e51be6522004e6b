"""Arrays and frames, as the library takes them."""

import os
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _native

Array = NDArray[Any]
Path = str | os.PathLike[str]


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def labels(names: Any) -> list[str]:
    return list(map(str, names.tolist() if hasattr(names, "tolist") else names))


def floats(matrix: Any) -> Array:
    """Without a copy, if it holds float32 or float64 in one block."""
    if isinstance(matrix, pd.DataFrame) and not all(isinstance(kind, np.dtype) for kind in set(matrix.dtypes)):
        matrix = matrix.to_numpy(dtype=float, na_value=np.nan)
    values = np.ma.filled(matrix.astype(float), np.nan) if np.ma.isMaskedArray(matrix) else np.asarray(matrix)
    if values.ndim != 2:
        raise ValueError(f"a matrix with a row for each sample is needed, not an array of shape {values.shape}")
    return values if values.dtype in (np.float32, np.float64) and values.flags.aligned else values.astype(float)


def row_names(matrix: Any) -> Any:
    return matrix.index if isinstance(matrix, pd.DataFrame) else pd.RangeIndex(len(matrix))


def cells(column: Any) -> Array | list[str]:
    """Numbers, or else text with an empty string for a gap."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fbiu":
        return np.asarray(column, dtype=float)
    return ["" if is_gap else str(value) for value, is_gap in zip(column.tolist(), pd.isna(column), strict=True)]


def table(name: str, sheet: Any, matrix: Any, heading: str) -> _native.Given:
    """A sheet about the samples of `matrix`. Rows are matched by name where both have names, and else by position.

    A single column without a heading gets `heading`.
    """
    has_index = isinstance(sheet, pd.Series | pd.DataFrame)
    is_column = isinstance(sheet, pd.Series) or not (has_index or isinstance(sheet, dict))
    frame = pd.DataFrame({heading: sheet} if is_column else sheet)
    is_framed = isinstance(matrix, pd.DataFrame)
    has_ids = has_index and (
        frame.index.name is not None or frame.index.dtype.kind != "i" or (is_framed and matrix.index.dtype.kind == "i")
    )
    if has_ids and (is_framed or is_path(matrix)):
        ids = labels(frame.index)
    elif has_index and not is_column and (is_framed or is_path(matrix)):
        ids = None  # the library finds them in a column
    elif is_path(matrix):
        raise ValueError(f"{name} need an index of sample ids, to be matched with {matrix}")
    elif len(frame) != len(matrix):
        raise ValueError(f"{name} have {len(frame)} rows for {len(matrix)} samples")
    else:
        ids = labels(row_names(matrix))
    columns = [(str(key), cells(column)) for key, column in frame.items() if ids is None or key != "sample"]
    if ids is not None:
        columns.insert(0, ("sample", ids))
    return _native.table(name, [key for key, _ in columns], [values for _, values in columns])


def categorical(sheet: Any, used: Any) -> list[str]:
    """Those of the used columns that pandas holds as categories."""
    if not isinstance(sheet, pd.DataFrame):
        return []
    return [name for name in used if name in sheet and isinstance(sheet[name].dtype, pd.CategoricalDtype)]


def listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.split(",")
    return [] if value is None else list(value) if np.iterable(value) else [value]


def frame_of(header: list[str], columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(header, axis=1)
