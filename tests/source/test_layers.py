"""A folder is a layer, and includes point down only."""

import graphlib
import re
import unittest
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
# Each folder, with those directly below it. A header may include its own folder's headers, and any further down.
BELOW = {
    "miracle/core/support": "",
    "miracle/core/kernels": "miracle/core/support",
    "miracle/core/algebra": "miracle/core/kernels",
    "miracle/core/statistics": "miracle/core/algebra",
    "miracle/core/autodiff": "miracle/core/statistics",
    "miracle/core/layers": "miracle/core/autodiff",
    "miracle/core/optimisers": "miracle/core/autodiff",
    "miracle/core": "miracle/core/layers miracle/core/optimisers",
    "miracle/formats": "miracle/core",
    "miracle/data": "miracle/core",
    "miracle/ontology": "miracle/core",
    "miracle/weighting": "miracle/core",
    "miracle/autoencoder": "miracle/data miracle/ontology",
    "miracle/rules": "miracle/autoencoder",
    "miracle/network": "miracle/rules",
    "miracle/simulation": "miracle/data miracle/ontology",
    "miracle/training": "miracle/network miracle/weighting",
    "miracle/evaluation": "miracle/training",
    "miracle/explanation": "miracle/evaluation",
    "miracle/io": "miracle/formats miracle/network miracle/simulation",
    "miracle": "miracle/explanation miracle/io",
    "funcge/support": "miracle/core",
    "funcge/basis": "funcge/support",
    "funcge/family": "funcge/support",
    "funcge/penalty": "funcge/support",
    "funcge/data": "funcge/basis funcge/family",
    "funcge/simulation": "funcge/data",
    "funcge/solvers": "funcge/data funcge/penalty",
    "funcge/networks": "funcge/solvers",
    "funcge/tuning": "funcge/networks",
    "funcge/mixed": "funcge/solvers",
    "funcge/inference": "funcge/tuning funcge/mixed",
    "funcge/scan": "funcge/inference",
    "funcge/io": "miracle/formats funcge/scan funcge/simulation",
    "funcge": "funcge/io",
}
FOR_MODELS = r"[a-z_]+|(unsupported/)?Eigen/\w+|xtensor/.*|omp\.h|immintrin\.h|sys/mman\.h|unistd\.h"
MODELS = ["miracle/miracle.hpp", "funcge/funcge.hpp"]
READERS = ["miracle/io.hpp", "funcge/io.hpp"]

HEADERS = {
    str(path.relative_to(INCLUDE)): re.findall(r'^#include [<"](.+)[>"]', path.read_text(), re.MULTILINE)
    for path in INCLUDE.rglob("*.hpp")
}
LAYERS = {name: below.split() for name, below in BELOW.items()}


def folder(header):
    return str(Path(header).parent)


def reached(graph, starts):
    found, waiting = set(), list(starts)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += graph.get(node, [])
    return found


class Layers(unittest.TestCase):
    def test_includes_point_down(self):
        self.assertEqual({folder(header) for header in HEADERS}, set(LAYERS))
        upward = [
            f"{header} includes {other}"
            for header, included in HEADERS.items()
            for other in included
            if other in HEADERS and folder(other) not in reached(LAYERS, [folder(header)])
        ]
        self.assertEqual(upward, [])

    def test_nothing_reaches_itself(self):
        for graph in (HEADERS, LAYERS):
            self.assertLessEqual(set(graph), set(graphlib.TopologicalSorter(graph).static_order()))

    def test_only_the_documented_headers_lie_outside_a_layer(self):
        loose = {header for header in HEADERS if folder(header) in ("miracle", "miracle/core", "funcge")}
        self.assertEqual(loose, {*MODELS, *READERS, "miracle/core/engine.hpp", "miracle/core/xtensor.hpp"})

    def test_the_models_need_only_eigen_xtensor_and_openmp(self):
        foreign = reached(HEADERS, MODELS) - set(HEADERS)
        self.assertEqual({other for other in foreign if not re.fullmatch(FOR_MODELS, other)}, set())

    def test_an_umbrella_reaches_every_header(self):
        self.assertEqual(set(HEADERS) - reached(HEADERS, MODELS + READERS), set())

    def test_the_shared_layers_know_no_biology(self):
        words = re.compile(r"\bgeo\b|geo_|sentrix|illumina|plink|\bfid\b|\bbetas\b|\bprobe|methyl", re.IGNORECASE)
        shared = [header for header in HEADERS if header.startswith(("miracle/core/", "miracle/formats/"))]
        self.assertEqual([header for header in shared if words.search((INCLUDE / header).read_text())], [])
