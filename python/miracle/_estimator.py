"""What the scikit-learn estimators of both packages share."""

import inspect
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ._frames import Array, is_numbered, labels
from ._options import Option, described


class Estimator(BaseEstimator):
    """Its parameters are its own few, and then the program's options."""

    _options: ClassVar[dict[str, Option]]

    def __init_subclass__(cls, own: Iterable[str] = (), options: dict[str, Option] | None = None, **more: Any) -> None:
        if options is not None:
            cls._options = options
            cls.__doc__ = described(cls.__doc__, options)
            kind = inspect.Parameter
            parameters = [kind(name, kind.POSITIONAL_OR_KEYWORD, default=None) for name in own]
            defaults = {"random_state": None} | {name: option.default for name, option in options.items()}
            parameters += [kind(name, kind.KEYWORD_ONLY, default=value) for name, value in defaults.items()]
            signature = inspect.Signature(parameters)

            def initialise(self: Any, *values: Any, **named: Any) -> None:
                given = signature.bind(*values, **named)
                given.apply_defaults()
                vars(self).update(given.arguments)

            vars(initialise)["__signature__"] = inspect.Signature(
                [kind("self", kind.POSITIONAL_OR_KEYWORD), *parameters]
            )
            type.__setattr__(cls, "__init__", initialise)
        super().__init_subclass__(**more)

    def __init__(self, *values: Any, **named: Any) -> None: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def _settings(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {name: getattr(self, name) for name in (self._options if names is None else names)}
        settings = {name: value for name, value in values.items() if value is not self._options[name].default}
        if names is None and (state := self.random_state) is not None:
            settings["seed"] = (
                state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
            )
        return settings

    def _classes(self, y: Any) -> Array:
        """Sets classes_, and gives each sample's position in it."""
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class")
        return positions

    def _require_outcome(self, X: Any, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if not isinstance(X, pd.DataFrame) or not isinstance(y, pd.Series | pd.DataFrame) or X.index.equals(y.index):
            return
        ours, theirs = labels(X.index), labels(y.index)
        if is_numbered(X.index) or is_numbered(y.index):
            are_comparable = set(ours) == set(theirs)
        else:  # a fold of rows that were only numbered says nothing about ids that are words
            are_comparable = "".join(ours).isdigit() == "".join(theirs).isdigit()
        if are_comparable and ours != theirs:
            raise ValueError("X and y list their samples in different orders; use y.loc[X.index], or arrays")


def sample_ids(X: Any, count: int) -> Any:
    """A frame's names, as a file would have them, or else row numbers that sort as the rows do."""
    if isinstance(X, pd.DataFrame) and X.index.dtype.kind == "O" and X.index.is_unique and not X.index.hasnans:
        return X.index
    return pd.Index(np.char.zfill(np.arange(count).astype(str), len(str(count))))
