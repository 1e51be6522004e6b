"""MIRACLE for scikit-learn."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ._commands import warn
from ._data import Cohort, Knowledge
from ._estimator import Estimator, sample_ids
from ._frames import Array, is_numbered, is_path, labels, with_ids
from ._options import options_of
from ._verbs import fit

_APPLIED = ("m_values", "threads", "quiet")
_OPTIONS = {
    name: option
    for name, option in options_of("miracle", "train").items()
    if name in _APPLIED
    or (option.group in ("Model", "Training") and name not in ("annotation", "pathways", "resume", "checkpoint_every"))
}


class MiracleClassifier(ClassifierMixin, Estimator, own=("knowledge", "probes", "control"), options=_OPTIONS):
    """Predicts a class from betas of samples by probes, with NaN for a gap.

    A sample too far from the training samples to be judged gets even odds, with a warning, and `predict` then
    gives the class of the controls, or else the first. For another study, `predict_proba`, `predict` and `score` take
    the ids of some of its known `controls`.

    Parameters
    ----------
    knowledge : Knowledge
    probes : list of str
        The columns of an array. A DataFrame's probes are matched by name.
    control : a class
        Which of two classes are the controls. With labels of 0 and 1 it is 0.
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
        if self.control is not None and (len(self.classes_) != 2 or self.control not in list(self.classes_)):
            raise ValueError(f"`control` must be one of two classes, but the classes are {list(self.classes_)}")
        # The model's classes, as positions in classes_. Its first are the controls.
        self._order = np.argsort([name != self.control for name in self.classes_], kind="stable")
        positions = self._order[positions]
        self.model_ = fit(Cohort("y", betas, positions), self.knowledge, **settings)
        return self

    def predict_proba(self, X: Any, controls: Any = None) -> Array:
        check_is_fitted(self)
        if controls is not None and self.control is None and len(self.classes_) == 2 and list(self.classes_) != [0, 1]:
            raise ValueError(f"to anchor on controls, fit with `control` set to one of {list(self.classes_)}")
        betas = self._betas(X, reset=False)
        if controls is not None and not is_path(controls) and not isinstance(X, pd.DataFrame):
            controls = betas.index[controls]  # an array's samples are known by position
        found = self.model_.predict(betas, controls=controls, **self._settings(_APPLIED))
        if len(self.classes_) == 2:
            chances = np.column_stack([1 - found["y"], found["y"]])
        else:
            chances = found[[f"y={position}" for position in range(len(self.classes_))]].to_numpy()
        if np.isnan(chances).any() and not self.quiet:
            warn(["an estimator cannot answer NA, so those samples get even odds"])
        return np.asarray(np.nan_to_num(chances, nan=1 / len(self.classes_))[:, self._order])

    def predict(self, X: Any, controls: Any = None) -> Array:
        likeliest = self.predict_proba(X, controls)[:, self._order].argmax(axis=1)
        return np.asarray(self.classes_[self._order[likeliest]])

    def score(self, X: Any, y: Any, sample_weight: Any = None, controls: Any = None) -> float:
        self._require_outcome(X, y)
        return float(accuracy_score(y, self.predict(X, controls), sample_weight=sample_weight))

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
