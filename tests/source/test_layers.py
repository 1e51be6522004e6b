"""Includes point down only."""

import graphlib
import re
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
ENGINE = ["base", "kernels", "algebra", "statistics", "autodiff", "layers", "optimisers", "engine"]
# A header belongs to the first layer whose pattern it matches, and may include its own and those listed.
LAYERS = {
    "kernels": (r"miracle/core/kernels/", ["base"]),
    "algebra": (r"miracle/core/linear_algebra", ["base", "kernels"]),
    "statistics": (r"miracle/core/statistics/", ["base", "algebra"]),
    "autodiff": (r"miracle/core/autodiff/", ["base", "kernels", "statistics"]),
    "layers": (r"miracle/core/layers/", ["base", "kernels", "autodiff"]),
    "optimisers": (r"miracle/core/optimisers/", ["base", "kernels", "autodiff"]),
    "engine": (r"miracle/core/engine", ENGINE),
    "core io": (r"miracle/core/io/", ["base", "layers"]),
    "base": (r"miracle/core/\w+\.hpp", []),
    "weighting": (r"miracle/weighting/", ["base"]),
    "miracle io": (r"miracle/io", [*ENGINE, "core io", "miracle"]),
    "explanation": (r"miracle/explanation/", [*ENGINE, "miracle"]),
    "miracle umbrella": (r"miracle/miracle\.hpp", [*ENGINE, "weighting", "miracle", "explanation"]),
    "miracle": (r"miracle/\w+\.hpp", [*ENGINE, "weighting"]),
    "vocabulary": (r"funcge/common", ENGINE),
    "policies": (r"funcge/(basis|loss|penalty)/", ["vocabulary"]),
    "funcge io": (r"funcge/io", [*ENGINE, "core io", "vocabulary", "policies", "funcge"]),
    "inference": (r"funcge/inference/", [*ENGINE, "policies", "funcge"]),
    "funcge umbrella": (r"funcge/funcge\.hpp", ["base", "policies", "funcge", "inference"]),
    "funcge": (r"funcge/(linear/)?\w+\.hpp", [*ENGINE, "vocabulary", "policies"]),
}
FOR_MODELS = r"[a-z_]+|(unsupported/)?Eigen/\w+|xtensor/.*|omp\.h|immintrin\.h|sys/mman\.h|unistd\.h"

HEADERS = {
    str(path.relative_to(INCLUDE)): re.findall(r'^#include [<"](.+)[>"]', path.read_text(), re.MULTILINE)
    for path in INCLUDE.rglob("*.hpp")
}


def layer(header):
    return next(name for name, (pattern, _) in LAYERS.items() if re.match(pattern, header))


class Layers(unittest.TestCase):
    def test_includes_point_down(self):
        self.assertEqual({layer(header) for header in HEADERS}, set(LAYERS))
        upward = [
            f"{header} includes {other}"
            for header, included in HEADERS.items()
            for other in included
            if other in HEADERS and layer(other) not in [layer(header), *LAYERS[layer(header)][1]]
        ]
        self.assertEqual(upward, [])

    def test_no_header_reaches_itself(self):
        order = list(graphlib.TopologicalSorter(HEADERS).static_order())
        self.assertLess(order.index("miracle/core/error.hpp"), order.index("funcge/funcge.hpp"))

    def test_the_models_need_only_eigen_xtensor_and_openmp(self):
        foreign = [
            f"{header} includes {other}"
            for header, included in HEADERS.items()
            for other in included
            if not layer(header).endswith("io") and other not in HEADERS and not re.fullmatch(FOR_MODELS, other)
        ]
        self.assertEqual(foreign, [])

    def test_an_umbrella_reaches_every_header(self):
        reached, waiting = set(), ["miracle/miracle.hpp", "miracle/io.hpp", "funcge/funcge.hpp", "funcge/io.hpp"]
        while waiting:
            header = waiting.pop()
            if header in HEADERS and header not in reached:
                reached.add(header)
                waiting += HEADERS[header]
        self.assertEqual(set(HEADERS) - reached, set())
