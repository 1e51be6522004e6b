"""Runs the built programs as a user would. MIRACLE_BIN names their directory."""

import csv
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MIRACLE_BIN", ROOT / "build" / "bin"))
DATA = Path(os.environ.get("MIRACLE_DATA", ROOT.parent / "shared" / "data"))
needs_data = unittest.skipUnless(DATA.is_dir(), "the real data are not beside the checkout")


def read_table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_json(path):
    return json.loads(Path(path).read_text())


def cohort(directory, name, suffix=""):
    return ["--cohort", name, directory / f"{name}.betas.tsv{suffix}", directory / f"{name}.samples.tsv"]


class ProgramTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)

    def call(self, program, *arguments, status=0, **options):
        words = [str(word) for word in (BIN / program, *arguments)]
        done = subprocess.run(words, capture_output=True, text=True, cwd=self.dir, check=False, **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def refused(self, cause, program, *arguments, status=1, **options):
        self.assertIn(cause, self.call(program, *arguments, status=status, **options).stderr)

    def simulate_cohorts(self, sites=400):
        """Two small cohorts in sim/; returns the arguments that name them."""
        sim = self.dir / "sim"
        size = ["--sites", sites, "--genes", 200, "--pathway-count", 40, "--pathway-size", 8]
        design = ["--cohorts", 2, "--samples", 60, "--shared", 1, "--effect", 1]
        self.call("miracle", "simulate", "--out", sim, *size, *design)
        ontology = ["--annotation", sim / "annotation.tsv", "--pathways", sim / "pathways.gmt"]
        return [*cohort(sim, "disease1"), *cohort(sim, "disease2"), *ontology]
