"""FuncGE's commands as functions."""

import os
from typing import Any

import pandas as pd

from miracle import _native
from miracle._commands import Call, Result, SavedModel
from miracle._frames import (
    Path,
    as_sheet,
    categorical,
    cell,
    floats,
    is_path,
    labels,
    listed,
    row_names,
    table,
    with_ids,
)
from miracle._options import takes_options_of

from ._data import Genotypes, given_curves, given_genes, given_long_curves


def _give_input(call: Call, options: dict[str, Any]) -> Any:
    """Returns what names the input's samples: a matrix, or a path if their order is not known here."""
    kinds = [kind for kind in ("curves", "genes", "genotypes") if options.get(kind) is not None]
    if len(kinds) != 1:
        raise ValueError("give exactly one of curves, genes and genotypes")
    kind, source = kinds[0], options.pop(kinds[0])
    if is_path(source):
        call.give(kind, source)
    elif kind == "genes":
        call.give(kind, given_genes(source := with_ids(source)))
    elif kind == "genotypes":
        if not isinstance(source, Genotypes):
            raise TypeError("genotypes are a path, or Genotypes(dosages, variants)")
        call.give(kind, source._given())
        if call.command != "scan" and source.variants["chr"].nunique() == 1:
            options.setdefault("region", cell(source.variants["chr"].iloc[0]))
        return source.dosages
    elif isinstance(source, pd.DataFrame) and (
        options.get("value") or "position" in [*options, *source, *source.index.names]
    ):
        call.give(kind, given_long_curves(source, options.pop("value", None), options.pop("position", None)))
        return "the curves"
    else:
        call.give(kind, given_curves(source := with_ids(source), options.pop("positions", None)))
    return source


def prepare(command: str, pheno: Any, options: dict[str, Any]) -> Call:
    call = Call("funcge", command)
    samples, pheno, covar = _give_input(call, options), as_sheet(pheno), options.pop("covar", None)
    heading = None
    if command != "predict":
        if not is_path(pheno) and not isinstance(pheno, pd.DataFrame):
            heading = options.setdefault("outcome", "y")
        used = listed(options.get("env")) + listed(options.get("adjust"))
        if found := categorical(pheno, used) + categorical(covar):
            options["categorical"] = listed(options.get("categorical")) + found
    for option, sheet, name, own in (
        ("pheno", pheno, "the phenotypes", heading),
        ("covar", covar, "the covariates", None),
    ):
        if sheet is not None:
            call.give(option, sheet if is_path(sheet) else table(name, sheet, samples, own), name)
    if options.get("kinship") is False:
        options["kinship"] = "none"
    if (kinship := options.get("kinship")) is not None and not is_path(kinship):
        if not isinstance(kinship, pd.DataFrame) and is_path(samples):
            raise ValueError("a kinship matrix needs the samples' ids as its index and its columns")
        rows = labels(row_names(kinship if isinstance(kinship, pd.DataFrame) else samples))
        columns = labels(kinship.columns) if isinstance(kinship, pd.DataFrame) else rows
        call.give("kinship", _native.matrix(floats(options.pop("kinship")), rows, columns), "the given matrix")
    return call


class Model(SavedModel):
    """A fitted FuncGE or ScalarGE model. `Model(path)` opens a model.funcge."""

    _kind = _native.FuncgeModel

    @takes_options_of("funcge", "predict")
    def predict(self, pheno: Any = None, **options: Any) -> pd.DataFrame:
        """The mean, the probability or the log hazard of each row of `pheno`, or else of each sample of the input."""
        is_brief = any(getattr(options.get(kind), "size", 1e9) < 1e7 for kind in ("curves", "genes"))
        call = prepare("predict", pheno, options)
        call.give("model", self._held.given())
        found = call.table(options, is_brief)
        return found.set_axis(pheno.index) if isinstance(pheno, pd.DataFrame | pd.Series) else found


@takes_options_of("funcge", "fit")
def fit(pheno: Any, **options: Any) -> Result:
    """Fits a `model`, with the tables `effects`, `scalars` and `tuning`."""
    finished = prepare("fit", pheno, options).run(options)
    return Result(finished, Model(finished))


@takes_options_of("funcge", "cv")
def cross_validate(pheno: Any, **options: Any) -> Result:
    """Cross-validates the whole procedure, beside baselines. The table is `predictions`."""
    return Result(prepare("cv", pheno, options).run(options))


@takes_options_of("funcge", "explain")
def explain(pheno: Any, **options: Any) -> Result:
    """As `fit`, with bands, `tests` and for genotypes `loci`."""
    finished = prepare("explain", pheno, options).run(options)
    return Result(finished, Model(finished))


@takes_options_of("funcge", "scan")
def scan(pheno: Any, **options: Any) -> Result:
    """Tests every window of `genotypes`. The tables are `windows`, `variants` and `loci`."""
    return Result(prepare("scan", pheno, options).run(options))


def load_model(path: Path) -> Model:
    """Opens a model.funcge."""
    return Model(os.fspath(path))


@takes_options_of("funcge", "simulate")
def simulate(out: Path, **options: Any) -> None:
    """Writes data with known effects to a directory."""
    Call("funcge", "simulate").run(options | {"out": out})
