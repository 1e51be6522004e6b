"""Folds and chromosomes that run apart give the bytes of one run."""

import shlex
import shutil
import subprocess
import unittest

from harness import BIN, ROOT, ProgramTest, read_table, simulate_genome

QUICK = ["--epochs", "3,1,1", "--folds", 3, "--repeats", 2]


class Shards(ProgramTest):
    def results(self):
        """Takes them out of the directory."""
        found = {path.name: path.read_bytes() for path in (self.dir / "out").iterdir() if path.suffix != ".shard"}
        shutil.rmtree(self.dir / "out")
        return found

    def assert_merged_is_whole(self, *words, parts):
        self.call(*words, "--out", "out")
        whole = self.results()
        for part in range(parts, 0, -1):
            self.call(*words, "--out", "out", "--shard", f"{part}/{parts}", "--threads", part)
        self.assertEqual(len(list((self.dir / "out").iterdir())), parts)
        self.call(*words, "--out", "out", "--merge")
        self.assertEqual(self.results(), whole)
        return whole

    def test_cross_validation(self):
        self.assertIn(
            "predictions.tsv", self.assert_merged_is_whole("miracle", "cv", *self.simulate_cohorts(), *QUICK, parts=4)
        )

    def test_explanation(self):
        whole = self.assert_merged_is_whole("miracle", "explain", *self.simulate_cohorts(), *QUICK, parts=2)
        self.assertIn("pathways.tsv", whole)

    def test_scan_with_more_shards_than_chromosomes(self):
        for parts in (2, 4):
            self.assertIn(
                b"v200",
                self.assert_merged_is_whole("funcge", "scan", *simulate_genome(self.dir), parts=parts)["loci.tsv"],
            )

    def test_a_missing_or_foreign_shard_is_refused(self):
        words = ["miracle", "cv", *self.simulate_cohorts(), *QUICK, "--out", "out"]
        self.refused("no shards", *words, "--merge")
        self.refused("K/N", *words, "--shard", "2", status=2)
        self.refused("3 of 2", *words, "--shard", "3/2", status=2)
        self.call(*words, "--shard", "1/2")
        self.refused("missing: '2/2'", *words, "--merge")
        self.call(*words, "--shard", "2/2", "--seed", 2)
        self.refused("other data, other options", *words, "--merge")
        self.call(*words, "--shard", "2/2")
        self.call(*words, "--shard", "3/3")
        self.refused("is one of", *words, "--merge")
        (self.dir / "out/3-of-3.shard").unlink()
        self.call(*words, "--merge")
        sheet = self.dir / "sim/disease1.samples.tsv"
        sheet.write_text(sheet.read_text().replace("\t1\n", "\t0\n", 1))
        self.refused("other data", *words, "--merge")

    def test_shards_know_their_inputs_by_content(self):
        words = ["funcge", "scan", *simulate_genome(self.dir)[2:], "--out", "out"]
        (self.dir / "copy/g").mkdir(parents=True)
        for name in ("g.bed", "g.bim", "g.fam"):
            shutil.copy(self.dir / name, self.dir / "copy")
        self.call(*words, "--genotypes", "g", "--shard", "1/1")
        self.call(*words, "--genotypes", "copy/g", "--merge")
        self.refused("other options", *words, "--genotypes", "g", "--merge", "--kinship", "none")
        words[words.index("p.tsv")] = "/dev/stdin"
        piped = (self.dir / "p.tsv").read_text()
        self.refused("is a pipe", *words, "--genotypes", "g", "--shard", "1/1", status=2, input=piped)

    @unittest.skipUnless(shutil.which("snakemake"), "Snakemake is not installed")
    def test_the_workflow(self):
        program, *words = "funcge", "scan", *simulate_genome(self.dir)
        self.call(program, *words, "--out", "whole")
        command = shlex.join([str(BIN / program), *words])
        settings = ["--config", f"command={command}", "out=in parts", "shards=3"]
        done = subprocess.run(
            ["snakemake", "-s", ROOT / "workflow/Snakefile", "--cores", "2", *settings],
            cwd=self.dir,
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(read_table(self.dir / "in parts/windows.tsv"), read_table(self.dir / "whole/windows.tsv"))
