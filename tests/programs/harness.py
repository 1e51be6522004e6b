"""Runs the built programs as a user would. MIRACLE_BIN names their directory."""

import csv
import json
import os
import random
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


def simulate_genome(directory):
    """Three chromosomes of siblings, with an interaction on the second; returns the arguments of its scan."""
    draw = random.Random(1)
    people = range(240)
    parents = [[[draw.random() < 0.3 for _ in range(4)] for _ in range(60)] for _ in range(450)]
    dosages = [
        [pair[i // 4][draw.randrange(2)] + pair[i // 4][2 + draw.randrange(2)] for i in people] for pair in parents
    ]
    codes = [(3, 2, 0)[dosage] for variant in dosages for dosage in variant]
    packed = [sum(code << 2 * k for k, code in enumerate(codes[i : i + 4])) for i in range(0, len(codes), 4)]
    (directory / "g.bed").write_bytes(bytes([0x6C, 0x1B, 1, *packed]))
    (directory / "g.fam").write_text("".join(f"f{i // 4} s{i} 0 0 0 -9\n" for i in people))
    (directory / "g.bim").write_text("".join(f"{1 + j // 150} v{j} 0 {1000 * (1 + j % 150)} A G\n" for j in range(450)))
    rows = [f"s{i}\t{i % 2}\t{(2 * (i % 2) - 1) * dosages[200][i] + draw.gauss(0, 1)}\n" for i in people]
    (directory / "p.tsv").write_text("id\tz\ty\n" + "".join(rows))
    return "--genotypes g.bed --pheno p.tsv --outcome y --family gaussian --env z".split()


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
