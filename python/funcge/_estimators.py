"""FuncGE and ScalarGE for scikit-learn."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from miracle import _native
from miracle._commands import Result
from miracle._estimator import Estimator, sample_ids
from miracle._frames import Array, labels, listed
from miracle._options import options_of

from ._verbs import Model, prepare

_APPLIED = ("threads", "quiet")
_OPTIONS = {
    name: option
    for name, option in options_of("funcge", "fit").items()
    if name in (*_APPLIED, "missing") or option.group.startswith(("Tuning", "Method"))
}


class _GeneEnvironment(Estimator):
    """X has a row for each sample. `env` and `adjust` pick its exposures and covariates, by name or by position;
    the other columns are the genetic input, with NaN for a gap. `random_state` is the seed.

    After fitting, `model_` is the Model, and `effects_` and `scalars_` are the program's tables.
    """

    _kind: ClassVar[str]
    _family: ClassVar[str]

    def __init_subclass__(cls, kind: str = "", **more: Any) -> None:
        if kind:
            cls._kind = kind
            cls.__doc__ = f"{cls.__doc__}\n\n    {_GeneEnvironment.__doc__}"
            more |= {"own": ("env", "adjust", "positions")[: 3 if kind == "curves" else 2], "options": _OPTIONS}
        super().__init_subclass__(**more)

    def _outcome(self, y: Any) -> dict[str, Array]:
        return {"outcome": column_or_1d(y, dtype=float, warn=True)}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        """Rows with the same value of `groups` are related, and share a fold of the tuning."""
        self._require_outcome(X, y)
        pheno, options = self._split(X, reset=True)
        outcome = self._outcome(y) | ({} if groups is None else {"group": np.asarray(groups)})
        for option, values in outcome.items():
            if len(values) != len(pheno):
                raise ValueError(f"the {option} has {len(values)} values for {len(pheno)} samples")
            options[option] = "y" if option == "outcome" and "y" not in pheno else f"the {option}"
            pheno[options[option]] = values
        options |= self._settings() | {"family": self._family, "env": self._env, "adjust": self._adjust}
        finished = prepare("fit", pheno, options).run(options, only_model=True)
        self.model_ = Model(finished)
        result = Result(finished)
        self.effects_, self.scalars_ = result.effects, result.scalars
        return self

    def _predictions(self, X: Any, **more: Any) -> Array:
        check_is_fitted(self)
        pheno, options = self._split(X, reset=False)
        found = self.model_.predict(pheno if pheno.size else None, **options, **self._settings(_APPLIED), **more)
        return np.column_stack([found[heading] for heading in found.columns[1:]])

    def _split(self, X: Any, reset: bool) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The exposures and covariates, and the options that give the input."""
        is_frame = isinstance(X, pd.DataFrame)
        if is_frame and not reset and set(names := getattr(self, "feature_names_in_", [None])) <= set(X.columns):
            X = X[names]
        if is_frame:
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            least = {"ensure_min_samples": 2, "ensure_min_features": 1 + (self._kind == "curves")} if reset else {}
            kind = None if self.env is not None or self.adjust is not None else [np.float64, np.float32]
            X = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=kind, ensure_all_finite="allow-nan", **least), copy=False
            )
        if reset:
            self._columns = X.columns
            self._env, self._adjust = (labels(self._picked(wanted)) for wanted in (self.env, self.adjust))
        X = X.set_axis(self._columns, axis=1).set_axis(sample_ids(X, len(X)) if reset else sample_ids(None, len(X)))
        is_variable = np.isin(labels(X.columns), self._env + self._adjust)
        genetic = X.loc[:, ~is_variable] if is_variable.any() else X
        options: dict[str, Any] = {self._kind: genetic}
        if self._kind == "curves":
            options["positions"] = self._positions(genetic.columns)
        return X.loc[:, is_variable].rename(columns=str), options

    def _picked(self, wanted: Any) -> list[Any]:
        columns = self._columns
        for column in listed(wanted):
            if column not in columns if isinstance(column, str) else not -len(columns) <= column < len(columns):
                raise ValueError(f"X has no column {column!r}")
        return [column if isinstance(column, str) else columns[column] for column in listed(wanted)]

    def _positions(self, headings: Any) -> Any:
        """Those given, or headings that are numbers, or else 0, 1, 2 and so on."""
        if self.positions is not None:
            return self.positions
        numbers = pd.to_numeric(headings, errors="coerce")
        return range(len(headings)) if isinstance(self._columns, pd.RangeIndex) or numbers.hasnans else numbers


class _Regressor(RegressorMixin, _GeneEnvironment):
    _family = "gaussian"

    def predict(self, X: Any) -> Array:
        return self._predictions(X)[:, 0]


class _Classifier(ClassifierMixin, _GeneEnvironment):
    _family = "binary"

    def _outcome(self, y: Any) -> dict[str, Array]:
        positions = self._classes(y)
        if len(self.classes_) > 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} classes.")
        return {"outcome": positions}

    def predict_proba(self, X: Any) -> Array:
        second = self._predictions(X)
        return np.hstack([1 - second, second])

    def predict(self, X: Any) -> Array:
        probabilities = self.predict_proba(X)
        if np.isnan(probabilities).any():
            raise ValueError("some rows are incomplete, and have no class; predict_proba gives them NaN")
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class _Survival(_GeneEnvironment):
    _family = "cox"

    def _outcome(self, y: Any) -> dict[str, Array]:
        y = y.to_records(index=False) if isinstance(y, pd.DataFrame) else np.asarray(y)
        columns = [y[name] for name in y.dtype.names] if y.dtype.names else list(np.atleast_2d(y.T))
        is_event = [bool(np.isin(column[~pd.isna(column)], (0, 1)).all()) for column in columns]
        if sorted(is_event) != [False, True]:
            raise ValueError("y needs two columns or fields: the times, and the events as 1 or 0")
        time, event = (
            check_array(columns[is_event.index(kind)], ensure_2d=False, dtype=float, ensure_all_finite="allow-nan")
            for kind in (False, True)
        )
        return {"outcome": time, "event": event}

    def predict(self, X: Any) -> Array:
        """The log hazard, which is higher for an earlier event."""
        return self._predictions(X)[:, 0]

    def predict_survival(self, X: Any, times: Any) -> Array:
        """The probability of no event until each time, as samples by times."""
        return np.column_stack([self._predictions(X, times=time)[:, 1] for time in listed(times)])

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index."""
        predictions = self.predict(X)
        time, event = self._outcome(y).values()
        if np.isnan(predictions + time + event).any():
            raise ValueError("some rows are incomplete, and cannot be scored")
        return _native.score(self._family, predictions.tolist(), time.tolist(), event.tolist())


class FuncGERegressor(_Regressor, kind="curves"):
    """A trait, from a curve such as genotypes along a chromosome, at `positions`."""


class FuncGEClassifier(_Classifier, kind="curves"):
    """One of two classes, from a curve at `positions`."""


class FuncGESurvival(_Survival, kind="curves"):
    """A Cox model of a curve at `positions`. y holds times and events, in two columns or fields."""


class ScalarGERegressor(_Regressor, kind="genes"):
    """A trait, from genes without an order."""


class ScalarGEClassifier(_Classifier, kind="genes"):
    """One of two classes, from genes without an order."""


class ScalarGESurvival(_Survival, kind="genes"):
    """A Cox model of genes without an order. y holds times and events, in two columns or fields."""
