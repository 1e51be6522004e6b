"""MIRACLE predicts diseases from DNA methylation, through a site-gene-pathway autoencoder.

The functions are the commands of the program `miracle`. Its options are their keywords, and its tables their frames.
"""

from ._classifier import MiracleClassifier
from ._commands import DataWarning, Result
from ._data import Cohort, Knowledge, read_betas, read_knowledge, read_sheet
from ._native import version as __version__
from ._verbs import (
    Model,
    cross_validate,
    evaluate,
    ewas,
    explain,
    extend,
    fit,
    load_model,
    reconstruct,
    simulate,
    train,
)

__all__ = [
    "Cohort",
    "DataWarning",
    "Knowledge",
    "MiracleClassifier",
    "Model",
    "Result",
    "__version__",
    "cross_validate",
    "evaluate",
    "ewas",
    "explain",
    "extend",
    "fit",
    "load_model",
    "read_betas",
    "read_knowledge",
    "read_sheet",
    "reconstruct",
    "simulate",
    "train",
]
