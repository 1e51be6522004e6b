"""MIRACLE's inputs."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from . import _native
from ._commands import warn
from ._frames import Path, floats, frame_of, is_path, labels, row_names, with_ids

Genes = str | Iterable[str | tuple[str, float]]


class Knowledge:
    """Each probe's genes, and each pathway's.

    A gene is a symbol, or a symbol and a strength from 0 to 1. A string may list several between semicolons.
    """

    def __init__(self, annotation: Mapping[str, Genes], pathways: Mapping[str, Genes]) -> None:
        self._held = _native.Knowledge(dict(annotation), dict(pathways))

    @property
    def annotation(self) -> dict[str, Any]:
        return self._held.contents()[0]

    @property
    def pathways(self) -> dict[str, Any]:
        return self._held.contents()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Knowledge, self._held.contents()

    def __deepcopy__(self, memo: Any) -> "Knowledge":
        return self  # it cannot change

    def __repr__(self) -> str:
        return "Knowledge(...)"


@dataclass
class Cohort:
    """One task's data.

    Parameters
    ----------
    name : str
    betas : DataFrame, array or path
        Samples by probes, with NaN for a gap.
    samples : Series, array, DataFrame or path
        The labels, or a sheet with a column of them. A GEO series matrix needs none.
    probes : list of str
        The columns of an array.
    """

    name: str
    betas: Any
    samples: Any = None
    probes: Iterable[str] | None = None


def by_sample(betas: Any) -> Any:
    """A frame may have Illumina's probes in its rows, as files do, and its ids in a column."""
    betas = with_ids(betas)
    is_turned = isinstance(betas, pd.DataFrame) and len(betas) > 0 and re.match(r"cg\d{8}", str(betas.index[0]))
    return betas.T if is_turned else betas


def given_betas(betas: Any, probes: Iterable[str] | None) -> _native.Given | Path:
    if is_path(betas):
        return str(os.fspath(betas))
    if probes is None and not isinstance(betas, pd.DataFrame):
        raise ValueError("an array's columns have no names; give them as `probes`, or use a DataFrame")
    return _native.matrix(floats(betas), labels(row_names(betas)), labels(betas.columns if probes is None else probes))


def read_knowledge(annotation: Path, pathways: Path) -> Knowledge:
    """Reads an array's manifest, or any table of probes and genes, and gene sets in GMT form."""
    knowledge = Knowledge({}, {})
    knowledge._held, notes = _native.read_knowledge(os.fsencode(annotation), os.fsencode(pathways))
    warn(notes)
    return knowledge


def read_betas(path: Path, m_values: bool = False) -> pd.DataFrame:
    """Reads any file of betas that the program takes, as samples by probes."""
    values, samples, probes, notes = _native.read_betas(os.fsencode(path), m_values)
    warn(notes)
    return pd.DataFrame(values, index=pd.Index(samples, name="sample"), columns=probes, copy=False)


def read_sheet(path: Path) -> pd.DataFrame:
    """Reads a sample sheet. Its ids stay in their column."""
    return frame_of(*_native.read_sheet(os.fsencode(path)))
