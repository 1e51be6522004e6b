"""Arrays and frames, as the library takes them."""

import os
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import _native

Array = NDArray[Any]
Path = str | os.PathLike[str]

_TEXTS = ("string", "mixed", "mixed-integer")
_ID_HEADINGS = [
    spell(word) for word in ("sample", "id", "iid", "sample_id", "sample_name") for spell in (str, str.upper, str.title)
]


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def labels(names: Any) -> list[str]:
    return list(map(str, names.tolist() if hasattr(names, "tolist") else names))


def floats(matrix: Any) -> Array:
    """Without a copy, if it holds float32 or float64 in one block."""
    if isinstance(matrix, pd.DataFrame) and np.asarray(matrix.iloc[:1]).dtype == object:
        matrix = matrix.astype(object).where(matrix.notna(), np.nan)
    values = np.ma.filled(matrix.astype(float), np.nan) if np.ma.isMaskedArray(matrix) else np.asarray(matrix)
    if values.ndim != 2:
        raise ValueError(f"a matrix with a row for each sample is needed, not an array of shape {values.shape}")
    try:
        return values if values.dtype in (np.float32, np.float64) and values.flags.aligned else values.astype(float)
    except ValueError as error:
        texts = (
            labels(matrix.select_dtypes(exclude=["number", "bool"]).columns) if isinstance(matrix, pd.DataFrame) else []
        )
        raise ValueError(f"the matrix must hold only numbers ({error}); see its columns {texts[:5]}") from None


def row_names(matrix: Any) -> Any:
    return matrix.index if isinstance(matrix, pd.DataFrame) else pd.RangeIndex(len(matrix))


def is_numbered(index: Any) -> bool:
    """Whether an axis has only pandas' own 0, 1, 2 and so on, which name nothing."""
    return index.name is None and index.dtype.kind == "i" and bool(np.array_equal(index, np.arange(len(index))))


def has_names(index: Any) -> bool:
    """Unnamed integers may be ids, or what is left of those numbers."""
    return index.name is not None or index.dtype.kind not in "iu"


def id_column(frame: Any) -> Any:
    """The heading of a frame's ids, if they are not its index."""
    if not isinstance(frame, pd.DataFrame) or has_names(frame.index) or frame.columns.inferred_type not in _TEXTS:
        return None
    return next(iter(frame.columns[frame.columns.isin(_ID_HEADINGS)]), None)


def with_ids(matrix: Any) -> Any:
    heading = id_column(matrix)
    return matrix if heading is None else matrix.set_index(heading)


def cell(value: Any) -> str:
    """As a file would have it, whatever type pandas chose for the column."""
    if isinstance(value, bool | np.bool_) or (isinstance(value, float | np.floating) and float(value).is_integer()):
        return str(int(value))
    return str(value)


def cells(column: Any) -> Array | list[str]:
    """Numbers, or else text with an empty string for a gap."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fbiu":
        return np.asarray(column, dtype=float)
    return ["" if is_gap else cell(value) for value, is_gap in zip(column.tolist(), pd.isna(column), strict=True)]


def _row_ids(name: str, sheet: pd.DataFrame, is_indexed: bool, matrix: Any) -> list[str] | None:
    """Each row's sample, or None if the library is to find them in a column."""
    index = matrix.index if isinstance(matrix, pd.DataFrame) else None
    if is_path(matrix) or (index is not None and not is_numbered(index)):
        if id_column(sheet) is not None:
            return None
        if not is_numbered(sheet.index):
            return labels(sheet.index)
        if sheet.shape[1] > 1 and (index is None or sheet.isin(index[:100].astype(str)).any(axis=None)):
            return None
    if is_path(matrix):
        raise ValueError(f"{name} need an index or a column of sample ids, to be matched with {matrix}")
    if is_indexed and index is not None and not has_names(index) and not has_names(sheet.index):
        if not index.equals(sheet.index):
            raise ValueError(f"{name} and their matrix are numbered differently; give both the same ids, or use arrays")
    if len(sheet) != len(matrix):
        raise ValueError(f"{name} have {len(sheet)} rows for {len(matrix)} samples")
    return labels(row_names(matrix))


def as_sheet(sheet: Any) -> Any:
    if not isinstance(sheet, dict):
        return sheet
    return pd.DataFrame(sheet) if any(map(np.ndim, sheet.values())) else pd.Series(sheet)


def table(name: str, sheet: Any, matrix: Any, heading: str | None = None) -> _native.Given:
    """A sheet about the samples of `matrix`. Rows are matched by name where both have names, and else by position.

    A single column gets `heading`, or else keeps its own.
    """
    sheet = as_sheet(sheet)
    frame = sheet if isinstance(sheet, pd.DataFrame) else pd.DataFrame({heading or getattr(sheet, "name", ""): sheet})
    ids = _row_ids(name, frame, isinstance(sheet, pd.Series | pd.DataFrame), matrix)
    columns = [(str(key), cells(column)) for key, column in frame.items() if ids is None or key != "sample"]
    if ids is not None:
        columns.insert(0, ("sample", ids))
    return _native.table(name, [key for key, _ in columns], [values for _, values in columns])


def categorical(sheet: Any, used: Any = None) -> list[str]:
    """Those of the used columns, or of all, that pandas holds as categories."""
    if not isinstance(sheet, pd.DataFrame | pd.Series):
        return []
    kinds = pd.DataFrame(sheet).dtypes.items()
    return [name for name, kind in kinds if isinstance(kind, pd.CategoricalDtype) and (used is None or name in used)]


def listed(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.split(",")
    return [] if value is None else list(value) if np.iterable(value) else [value]


def frame_of(header: list[str], columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(header, axis=1)
