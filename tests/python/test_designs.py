"""A quick, seeded form of bench/funcge_designs.py."""

import argparse
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

import numpy as np
from funcge_designs import Design, mean_square, null_tests
from harness import BIN
from studies import Bench


class RandomDesigns(unittest.TestCase):
    def test_null_p_values_are_neither_too_small_nor_too_large(self):
        tests = []
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(argparse.Namespace(bin=BIN, data=None, seed=1), Path(scratch))
            for design in map(Design.drawn, range(12)):
                tests.append(null_tests(bench, replace(design, people=min(design.people, 3200), variants=3000)))
                for name in ("main", "interaction"):
                    self.assertAlmostEqual(mean_square(tests[-1][name]), 1, delta=0.25, msg=f"{name} of {design}")
        for name in tests[0]:
            p = np.concatenate([one[name] for one in tests])
            self.assertAlmostEqual(np.mean(p < 0.05), 0.05, delta=0.025 if "windows" in name else 0.008, msg=name)
