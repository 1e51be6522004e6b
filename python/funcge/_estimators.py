"""FuncGE and ScalarGE for scikit-learn."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from miracle import _native
from miracle._commands import Result, warn
from miracle._estimator import Estimator, sample_ids
from miracle._frames import Array, cells, floats, has_names, is_numbered, labels, listed, with_ids
from miracle._options import options_of

from ._verbs import Model, prepare

_OPTIONS = {
    name: option
    for name, option in options_of("funcge", "fit").items()
    if name in ("threads", "quiet", "missing") or option.group.startswith(("Tuning", "Method"))
}


class _GeneEnvironment(Estimator):
    """X has a row for each sample. `env` and `adjust` pick its exposures and covariates, by name or by position;
    the other columns are the genetic input, with NaN for a gap. `random_state` is the seed.

    After fitting, `model_` is the Model, and `effects_` and `scalars_` are the program's tables.
    """

    _kind: ClassVar[str]
    _family: ClassVar[str]
    _names: list[str]  # of X's columns in fit
    _is_named: bool
    _env: list[str]
    _adjust: list[str]

    def __init_subclass__(cls, kind: str = "", **more: Any) -> None:
        if kind:
            cls._kind = kind
            cls.__doc__ = f"{cls.__doc__}\n\n    {_GeneEnvironment.__doc__}"
            more |= {"own": ("env", "adjust", "positions")[: 3 if kind == "curves" else 2], "options": _OPTIONS}
        super().__init_subclass__(**more)

    def _outcome(self, y: Any) -> dict[str, Array]:
        return {"outcome": column_or_1d(y, dtype=float, warn=True)}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Any:
        """Rows with the same value of `groups` are related, and share a fold of the tuning; so are rows with one id."""
        self._require_outcome(X, y)
        X = with_ids(X)
        if groups is None and isinstance(X, pd.DataFrame) and has_names(X.index) and not X.index.is_unique:
            groups = labels(X.index)
        pheno, genetic = (part.set_axis(sample_ids(X, len(part))) for part in self._split(X, reset=True))
        options: dict[str, Any] = {self._kind: genetic}
        if self._kind == "curves":
            self._grid = options["positions"] = [float(position) for position in self._positions(genetic.columns)]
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

    def _predictions(self, X: Any, times: Any = None) -> Array:
        check_is_fitted(self)
        variables, genetic = self._split(X, reset=False)
        columns = [cells(column) for _, column in variables.items()]
        given = _native.table("X", labels(variables.columns), columns) if columns else None
        names = (self._grid, []) if self._kind == "curves" else ([], labels(genetic.columns))
        found: Array = self.model_._held.predict_rows(floats(genetic), *names, given, listed(times), self.threads)
        if (incomplete := np.isnan(found[:, 0]).sum()) and not self.quiet:
            warn([f"{incomplete} rows lack a variable or most of their input, and get NaN"])
        return found

    def _split(self, X: Any, reset: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The exposures and covariates, and the genetic input."""
        X = with_ids(X)
        if is_frame := isinstance(X, pd.DataFrame):
            headings, names = X.columns, labels(X.columns)
            X = X.set_axis(names, axis=1)
            if not reset and (self._is_named or set(names) == set(self._names)):
                if absent := sorted(set(self._names) - set(names)):
                    raise ValueError(f"X lacks {len(absent)} of the columns that it had in fit, such as {absent[0]!r}")
                X = X if names == self._names else X[self._names]
            is_named = not is_numbered(headings) if reset else self._is_named
            validate_data(self, X if is_named else X.to_numpy(), reset=reset, skip_check_array=True)
        else:
            least = {"ensure_min_samples": 2, "ensure_min_features": 1 + (self._kind == "curves")} if reset else {}
            kind = None if self.env is not None or self.adjust is not None else [np.float64, np.float32]
            values = validate_data(self, X, reset=reset, dtype=kind, ensure_all_finite="allow-nan", **least)
            X = pd.DataFrame(values, copy=False)
        if reset:
            self._is_named, self._names = is_frame and is_named, labels(X.columns)
            self._env, self._adjust = self._picked(self.env), self._picked(self.adjust)
        X = X.set_axis(self._names, axis=1)
        is_variable = X.columns.isin(self._env + self._adjust)
        return X.loc[:, is_variable], X.loc[:, ~is_variable] if is_variable.any() else X

    def _picked(self, wanted: Any) -> list[str]:
        names, picked = self._names, []
        for column in listed(wanted):
            is_position = isinstance(column, int | np.integer) and not isinstance(column, bool)
            if not (-len(names) <= column < len(names) if is_position else column in names):
                raise ValueError(f"X has no column {column!r}; give names as strings, or positions")
            picked.append(names[column] if is_position else column)
            if is_position and str(column) in names and picked[-1] != str(column):
                raise ValueError(
                    f"{column} is the name of one of X's columns and the position of another; use a string"
                )
        return picked

    def _positions(self, headings: Any) -> Any:
        """Those given, or headings that are numbers, or else 0, 1, 2 and so on."""
        if self.positions is not None:
            return self.positions
        numbers = pd.to_numeric(headings, errors="coerce")
        if not self._is_named or numbers.isna().all():
            return range(len(headings))
        if numbers.hasnans:
            raise ValueError(
                f"{headings[numbers.isna()][0]!r} is no position; name it in `env` or `adjust`, or drop it"
            )
        return headings


class _Regressor(RegressorMixin, _GeneEnvironment):
    _family = "gaussian"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        self._require_outcome(X, y)
        return float(super().score(X, y, sample_weight))

    def predict(self, X: Any) -> Array:
        return self._predictions(X)[:, 0]


class _Classifier(ClassifierMixin, _GeneEnvironment):
    _family = "binary"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        self._require_outcome(X, y)
        return float(super().score(X, y, sample_weight))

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
        if any("censor" in name.lower() for name in y.dtype.names or ()):
            raise ValueError("y must mark the events, not the censored samples; invert that column, and rename it")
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
        return self._predictions(X, times)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C-index."""
        self._require_outcome(X, y)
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
