"""miracle ewas, and what it reads beside the betas."""

import math
import random

from harness import ProgramTest, read_json, read_table

DATA = "--cohort d b.tsv s.tsv --annotation manifest.tsv --pathways p.gmt".split()


class Ewas(ProgramTest):
    def write(self, name, rows):
        (self.dir / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))

    def setUp(self):
        """20 against 20 on 600 sites, of which the first ten differ. UCSC names a gene for every other ten."""
        super().setUp()
        draw = random.Random(1)
        self.samples = [f"s{i}" for i in range(40)]
        self.betas = [
            [f"cg{j:08d}", *(round(1 / (1 + math.exp(draw.gauss(-(j < 10) * (i % 2) / 4, 0.2))), 4) for i in range(40))]
            for j in range(600)
        ]
        self.write("b.tsv", [["probe", *self.samples], *self.betas])
        self.write("s.tsv", [["sample", "label"], *([name, i % 2] for i, name in enumerate(self.samples))])
        rows = [
            [f"cg{j:08d}_TC21", f"chr{2 + j // 300 * 8}", 100 * (j + 1), f"G{j // 10}" * (j // 10 % 2), f"G{j // 10}"]
            for j in range(600)
        ]
        self.write("manifest.tsv", [["IlmnID", "CHR", "MAPINFO", "UCSC_RefGene_Name", "GencodeV41_Name"], *rows])
        self.write("p.gmt", [[f"P{k}", "-", *(f"G{5 * k + g}" for g in range(5))] for k in range(12)])

    def sites(self):
        self.call("miracle", "ewas", *DATA, "--out", "out")
        return read_table(self.dir / "out/sites.tsv")

    def test_it_gives_the_findings_of_explain_with_regions(self):
        sites = self.sites()
        self.assertEqual([sites[0][key] for key in ("genes", "chr", "direction")], ["G0", "2", "up"])
        (region,) = read_table(self.dir / "out/regions.tsv")
        self.assertEqual(
            [region[key] for key in ("chr", "from", "to", "sites", "genes")], ["2", "100", "1000", "10", "G0"]
        )
        self.assertEqual(read_json(self.dir / "out/metrics.json")["discoveries"]["d"]["regions"], 1)
        self.assertIn("2:100-1000", (self.dir / "out/report.html").read_text())
        self.call("miracle", "explain", *DATA, *"--repeats 1 --folds 2 --baselines none --out other".split())
        self.assertEqual(read_table(self.dir / "other/sites.tsv"), sites)

    def test_a_failed_probe_counts_as_missing(self):
        def failed(j, i):
            return j % 7 == i % 11

        gapped = [
            [row[0], *("NA" if failed(j, i) else beta for i, beta in enumerate(row[1:]))]
            for j, row in enumerate(self.betas)
        ]
        self.write("b.tsv", [["probe", *self.samples], *gapped])
        expected = self.sites()
        chances = [[0.3 if failed(j, i) else 0 for i in range(40)] for j in range(600)]
        by_turns = [
            [row[0], *(x for pair in zip(row[1:], p, strict=True) for x in pair)]
            for row, p in zip(self.betas, chances, strict=True)
        ]
        self.write("b.tsv", [["ID_REF", *(x for name in self.samples for x in (name, "Detection Pval"))], *by_turns])
        self.assertEqual(self.sites(), expected)
        header = ["ID_REF", *self.samples, *(f"{name}.Detection Pval" for name in reversed(self.samples))]
        self.write("b.tsv", [header, *([*row, *reversed(p)] for row, p in zip(self.betas, chances, strict=True))])
        self.assertEqual(self.sites(), expected)
