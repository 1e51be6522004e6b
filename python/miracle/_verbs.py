"""MIRACLE's commands as functions."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from . import _native
from ._commands import Call, Result, SavedModel
from ._data import Cohort, Knowledge, by_sample, given_betas
from ._frames import Path, categorical, is_path, labels, listed, table
from ._options import options_of, takes_options_of

Cohorts = Cohort | Iterable[Cohort]


def _give_controls(call: Call, controls: Any) -> None:
    if controls is not None:
        call.give("controls", controls if is_path(controls) else _native.names(labels(controls)))


class Model(SavedModel):
    """A trained MIRACLE model. `Model(path)` opens a model.miracle.

    Its methods take `betas` as a `Cohort` does, `samples` with the covariates of an adjusted model, and the ids of
    a new study's known `controls`.
    """

    _kind = _native.MiracleModel

    @property
    def tasks(self) -> list[str]:
        return list(self._held.tasks())

    def _apply(self, command: str, betas: Any, options: dict[str, Any]) -> pd.DataFrame:
        call, betas = Call("miracle", command), by_sample(betas)
        call.give("model", self._held.given())
        call.give("betas", given_betas(betas, options.pop("probes", None)))
        if (sheet := options.pop("samples", None)) is not None:
            call.give("samples", sheet if is_path(sheet) else table("the samples", sheet, betas))
        _give_controls(call, options.pop("controls", None))
        return call.table(options, is_brief=getattr(betas, "size", 1e9) < 1e6)

    @takes_options_of("miracle", "predict")
    def predict(self, betas: Any, **options: Any) -> pd.DataFrame:
        """Each sample's probability for each task, or NaN where the task cannot judge it."""
        return self._apply("predict", betas, options)

    @takes_options_of("miracle", "embed")
    def embed(self, betas: Any, **options: Any) -> pd.DataFrame:
        """Each sample's value at each node of the autoencoder, under each task's scaling."""
        return self._apply("embed", betas, options)

    @takes_options_of("miracle", "reconstruct")
    def reconstruct(self, betas: Any, **options: Any) -> pd.DataFrame:
        """Every site or gene, restored from the nodes, with a column for each sample."""
        return self._apply("reconstruct", betas, options)

    @takes_options_of("miracle", "attribute")
    def attribute(self, betas: Any, **options: Any) -> pd.DataFrame:
        """Splits the logit of each `sample` among pathways, genes and sites."""
        return self._apply("attribute", betas, options)


def _label_heading(cohort: str, options: dict[str, Any]) -> str:
    """The column in which the options would look for a cohort's labels."""
    for option in ("trait", "classes", "label"):
        if isinstance(value := options.get(option), dict) and cohort in value:
            return str(value[cohort])
    return value if isinstance(value, str) else "label"


def _study(command: str, cohorts: Cohorts, source: Knowledge | Model, options: dict[str, Any]) -> Call:
    call = Call("miracle", command)
    for number, cohort in enumerate([cohorts] if isinstance(cohorts, Cohort) else cohorts, 1):
        where, betas = f"of cohort {number} ({cohort.name})", by_sample(cohort.betas)
        call.words += ["--cohort", cohort.name, call.name(f"the betas {where}", given_betas(betas, cohort.probes))]
        if (sheet := cohort.samples) is None:
            continue
        name = f"the labels {where}"
        given = sheet if is_path(sheet) else table(name, sheet, betas, _label_heading(cohort.name, options))
        call.words.append(call.name(name, given))
        adjust = options.get("adjust")
        if found := categorical(sheet, listed(adjust.get(cohort.name) if isinstance(adjust, dict) else adjust)):
            options["categorical"] = listed(options.get("categorical")) + found
    unlabelled = options.pop("unlabelled", None)
    for number, betas in enumerate(unlabelled if isinstance(unlabelled, list | tuple) else [unlabelled], 1):
        if betas is not None:
            call.give("unlabelled", given_betas(by_sample(betas), None), f"unlabelled betas {number}")
    if isinstance(source, Model):
        call.give("model", source._held.given())
    elif isinstance(source, Knowledge) and "annotation" in options_of("miracle", command):
        call.give("annotation", source._held.given(), "the knowledge")
        call.give("pathways", "the knowledge")
    else:
        raise TypeError(f"{command} needs a Knowledge or a Model, not {source!r}")
    return call


@takes_options_of("miracle", "train")
def fit(cohorts: Cohorts, knowledge: Knowledge, **options: Any) -> Model:
    """Trains a model on one or more cohorts. An option for some cohorts is a dict by their names."""
    return Model(_study("train", cohorts, knowledge, options).run(options, only_model=not options.get("out")))


@takes_options_of("miracle", "train")
def train(cohorts: Cohorts, knowledge: Knowledge, **options: Any) -> Result:
    """As `fit`, with the tables `history` and `fitted`, and a report."""
    finished = _study("train", cohorts, knowledge, options).run(options)
    return Result(finished, Model(finished))


@takes_options_of("miracle", "extend")
def extend(model: Model, cohorts: Cohorts, **options: Any) -> Model:
    """A model with these cohorts' tasks too. Its earlier predictions stay as they are."""
    return Model(_study("extend", cohorts, model, options).run(options, only_model=not options.get("out")))


@takes_options_of("miracle", "cv")
def cross_validate(cohorts: Cohorts, knowledge: Knowledge, **options: Any) -> Result:
    """Scores MIRACLE beside baselines on the same folds. The table is `predictions`."""
    return Result(_study("cv", cohorts, knowledge, options).run(options))


@takes_options_of("miracle", "ewas")
def ewas(cohorts: Cohorts, knowledge: Knowledge, **options: Any) -> Result:
    """Tests `sites`, `regions`, `genes` and `pathways`, without a model."""
    return Result(_study("ewas", cohorts, knowledge, options).run(options))


@takes_options_of("miracle", "explain")
def explain(cohorts: Cohorts, knowledge: Knowledge, **options: Any) -> Result:
    """Ranks `pathways`, `genes` and `sites`, with error rates, and cross-validates."""
    return Result(_study("explain", cohorts, knowledge, options).run(options))


@takes_options_of("miracle", "evaluate")
def evaluate(model: Model, cohorts: Cohorts, controls: Any = None, **options: Any) -> Result:
    """Scores a model on labelled cohorts, anchored on the ids of `controls` if there are any."""
    call = _study("evaluate", cohorts, model, options)
    _give_controls(call, controls)
    return Result(call.run(options))


@takes_options_of("miracle", "reconstruct")
def reconstruct(model: Model, betas: Any, **options: Any) -> pd.DataFrame:
    """Every site or gene, restored from the nodes, with a column for each sample."""
    return model.reconstruct(betas, **options)


def load_model(path: Path) -> Model:
    """Opens a model.miracle."""
    return Model(path)


@takes_options_of("miracle", "simulate")
def simulate(out: Path, **options: Any) -> None:
    """Writes cohorts with planted pathways, and their ontology, to a directory."""
    Call("miracle", "simulate").run(options | {"out": out})
