"""FuncGE's inputs."""

import os
from dataclasses import dataclass
from typing import Any

import pandas as pd

from miracle import _native
from miracle._frames import Path, cell, cells, floats, frame_of, has_names, is_numbered, labels, row_names, with_ids

_VARIANT = ["chr", "position", "counted", "other", "id"]


@dataclass
class Genotypes:
    """Genotypes in memory, on any number of chromosomes.

    Parameters
    ----------
    dosages : DataFrame or array
        Samples by variants, from 0 to 2, with NaN for a failed call.
    variants : DataFrame
        A row for each column of the dosages, with `chr` and `position`, and if known the alleles `counted` and
        `other`, and an `id`, which is then matched with a frame's headings.
    """

    dosages: Any
    variants: pd.DataFrame

    def __post_init__(self) -> None:
        self.dosages = with_ids(self.dosages)

    def _given(self) -> _native.Given:
        if not {"chr", "position"} <= set(self.variants) or self.variants[["chr", "position"]].isna().any(axis=None):
            raise ValueError("every variant needs a `chr` and a `position`")
        named = self._in_order_of_dosages().reset_index(drop=True).reindex(columns=_VARIANT)
        named["chr"] = named["chr"].map(cell)
        named = named.astype(object).fillna({"counted": "0", "other": "0", "id": "."})
        named = named.astype(dict.fromkeys(_VARIANT, str) | {"position": float})
        order = named.assign(first=pd.factorize(named["chr"])[0]).sort_values(["first", "position"], kind="stable")
        variants = list(named.loc[order.index].itertuples(name=None))
        return _native.genome(floats(self.dosages), labels(row_names(self.dosages)), variants)

    def _in_order_of_dosages(self) -> pd.DataFrame:
        ids = pd.Index(labels(self.variants.get("id", self.variants.index)))
        if not isinstance(self.dosages, pd.DataFrame) or is_numbered(self.dosages.columns):
            return self.variants
        columns = pd.Index(labels(self.dosages.columns))
        if ids.equals(columns) or ("id" not in self.variants and not has_names(self.variants.index)):
            return self.variants
        if not ids.is_unique or not columns.isin(ids).all():
            raise ValueError("the dosages' columns are not the variants' ids; make them so, or use an array")
        return self.variants.iloc[ids.get_indexer(columns)]


def given_curves(curves: Any, positions: Any) -> _native.Given:
    values = floats(curves)
    if positions is None:
        positions = curves.columns if isinstance(curves, pd.DataFrame) else range(values.shape[1])
    try:
        numbers = [float(position) for position in positions]
    except ValueError as error:
        raise ValueError(f"the curves' headings are not positions ({error}); give `positions`") from None
    return _native.curves(values, labels(row_names(curves)), numbers)


def given_long_curves(curves: pd.DataFrame, value: str | None, position: str | None) -> _native.Given:
    if any(curves.index.names):
        curves = curves.reset_index()
    rows = _native.table("the curves", labels(curves.columns), [cells(column) for _, column in curves.items()])
    return _native.long_curves(rows, value or "", position or "")


def given_genes(genes: Any) -> _native.Given:
    values = floats(genes)
    names = genes.columns if isinstance(genes, pd.DataFrame) else range(values.shape[1])
    return _native.genes(values, labels(row_names(genes)), labels(names))


def _wide(values: Any, samples: list[str], columns: Any) -> pd.DataFrame:
    return pd.DataFrame(values, index=pd.Index(samples, name="sample"), columns=columns, copy=False)


def read_genotypes(path: Path, region: str) -> Genotypes:
    """Reads CHR or CHR:FROM-TO of a PLINK .bed or .raw, a VCF or a BCF."""
    dosages, samples, rows = _native.read_genotypes(os.fsencode(path), str(region))
    variants = pd.DataFrame(rows, columns=_VARIANT)
    return Genotypes(_wide(dosages, samples, variants["id"]), variants)


def read_curves(path: Path, value: str = "", position: str = "") -> pd.DataFrame:
    """Reads a wide table as samples by positions, or a long one as `sample`, `position` and its values."""
    values, samples, headings = _native.read_input(os.fsencode(path), False, value, position)
    if isinstance(headings, str):
        return pd.DataFrame(values, columns=["sample", "position", headings])
    return _wide(values, samples, headings)


def read_genes(path: Path) -> pd.DataFrame:
    """Reads a table of samples by scalar genes."""
    return _wide(*_native.read_input(os.fsencode(path), True, "", ""))


def read_phenotypes(path: Path) -> pd.DataFrame:
    """Reads a table of phenotypes, with PLINK's conventions in PLINK's layout. Its ids stay in their column."""
    return frame_of(*_native.read_phenotypes(os.fsencode(path)))
