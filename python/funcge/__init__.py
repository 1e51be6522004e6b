"""FuncGE finds where along the genome genes and environment interact.

The functions are the commands of the program `funcge`. Its options are their keywords, and its tables their frames.
Each takes `pheno`, a frame, an outcome alone or a path, and one input:

- `curves`: samples by positions, which are the headings or `positions`; or a long frame, with `value` and `position`
- `genes`: samples by genes
- `genotypes`: a `Genotypes`, or a path and a `region`
"""

from miracle import DataWarning, Result, __version__

from ._data import Genotypes, read_curves, read_genes, read_genotypes, read_phenotypes
from ._estimators import (
    FuncGEClassifier,
    FuncGERegressor,
    FuncGESurvival,
    ScalarGEClassifier,
    ScalarGERegressor,
    ScalarGESurvival,
)
from ._verbs import Model, cross_validate, explain, fit, load_model, scan, simulate

__all__ = [
    "DataWarning",
    "FuncGEClassifier",
    "FuncGERegressor",
    "FuncGESurvival",
    "Genotypes",
    "Model",
    "Result",
    "ScalarGEClassifier",
    "ScalarGERegressor",
    "ScalarGESurvival",
    "__version__",
    "cross_validate",
    "explain",
    "fit",
    "load_model",
    "read_curves",
    "read_genes",
    "read_genotypes",
    "read_phenotypes",
    "scan",
    "simulate",
]
