"""MIRACLE for scikit-learn."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._commands import warn
from ._data import Cohort, Knowledge
from ._estimator import Estimator, sample_ids
from ._frames import Array, is_numbered, labels, with_ids
from ._options import options_of
from ._verbs import fit

_APPLIED = ("m_values", "threads", "quiet")
_OPTIONS = {
    name: option
    for name, option in options_of("miracle", "train").items()
    if name in _APPLIED
    or (option.group in ("Model", "Training") and name not in ("annotation", "pathways", "resume", "checkpoint_every"))
}


class MiracleClassifier(ClassifierMixin, Estimator, own=("knowledge", "probes"), options=_OPTIONS):
    """Predicts a class from betas of samples by probes, with NaN for a gap.

    A sample too far from the training samples to be judged gets their share of each class, with a warning.

    Parameters
    ----------
    knowledge : Knowledge
    probes : list of str
        The columns of an array. A DataFrame's probes are matched by name.
    random_state : int
        The seed.

    Attributes
    ----------
    model_ : Model
    classes_ : array
    """

    def fit(self, X: Any, y: Any) -> "MiracleClassifier":
        self._require_outcome(X, y)
        if not isinstance(self.knowledge, Knowledge):
            raise ValueError("MiracleClassifier needs `knowledge`, such as read_knowledge(annotation, pathways)")
        betas = self._betas(X, reset=True)
        positions = self._classes(y)
        self._probes = labels(betas.columns)
        settings = self._settings()
        if len(self.classes_) > 2:
            settings["classes"] = "y"
        self.model_ = fit(Cohort("y", betas, positions), self.knowledge, **settings)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        betas = self._betas(X, reset=False)
        found = self.model_.predict(betas, **self._settings(_APPLIED)).iloc[:, 1:]
        if found.isna().any(axis=None):
            if not self.quiet:
                warn(["an estimator cannot answer NA, so those samples get the training samples' share of each class"])
            settings = self._settings(_APPLIED) | {"no_abstain": True, "quiet": True}
            found = self.model_.predict(betas, **settings).iloc[:, 1:]
        if len(self.classes_) == 2:
            return np.column_stack([1 - found.to_numpy(), found.to_numpy()])
        return np.asarray(found[[f"y={position}" for position in range(len(self.classes_))]])

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        self._require_outcome(X, y)
        return float(super().score(X, y, sample_weight))

    def _betas(self, X: Any, reset: bool) -> pd.DataFrame:
        X = with_ids(X)
        has_names = isinstance(X, pd.DataFrame) and not is_numbered(X.columns)
        if reset or not has_names:
            values = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        else:
            values = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
        probes = X.columns if has_names else self.probes if reset else self._probes
        if probes is None:
            if "x0" not in self.knowledge.annotation:
                raise ValueError("X's columns have no names; give them as `probes`, or use a DataFrame")
            probes = [f"x{column}" for column in range(values.shape[1])]
        return pd.DataFrame(values, index=sample_ids(X, len(values)), columns=probes, copy=False)
