"""Runs the walk-throughs' commands as they are written, on simulated files with their names."""

import gzip
import os
import random
import re
import shutil
import subprocess

from harness import BIN, ROOT, ProgramTest, read_table


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


class Docs(ProgramTest):
    def walk_through(self, page):
        environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        for block in blocks(page, "sh"):
            done = subprocess.run(
                ["bash", "-e", "-c", block], cwd=self.dir, env=environment, capture_output=True, text=True
            )
            if "htslib" in done.stderr:
                self.skipTest("the programs were built without htslib")
            self.assertEqual(done.returncode, 0, block + done.stderr)
        return done.stdout

    def write(self, name, rows):
        text = "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()
        (self.dir / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    def test_the_readme_shows_an_example_that_is_run(self):
        self.assertEqual(blocks("README.md", "cpp"), [(ROOT / "examples/train_and_predict.cpp").read_text()])

    def test_links_lead_somewhere(self):
        pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
        links = [page.parent / to for page in pages for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
        self.assertEqual([link for link in links if not link.exists()], [])
        self.assertEqual(set((ROOT / "examples").glob("*.cpp")) - {link.resolve() for link in links}, set())

    def test_the_options_in_the_manual_exist(self):
        commands = {
            "miracle": ["train", "explain", "attribute", "evaluate", "predict", "reconstruct", "simulate"],
            "funcge": ["scan", "cv", "explain", "predict"],
        }
        known = "".join(self.call(program, verb, "--help").stdout for program in commands for verb in commands[program])
        for page in ("miracle", "funcge", "command-line", "formats", "methods"):
            named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", (ROOT / f"docs/{page}.md").read_text()))
            self.assertEqual(named - set(re.findall(r"--[a-z-]+", known)), set(), page)

    def test_miracle(self):
        self.simulate_cohorts(sites=200)
        sim = self.dir / "sim"
        shutil.copy(sim / "pathways.gmt", self.dir / "reactome.gmt")
        (self.dir / "manifest.csv").write_text((sim / "annotation.tsv").read_text().replace("\t", ","))
        ra, other = (
            [row.split("\t") for row in (sim / f"disease{k}.betas.tsv").read_text().splitlines()] for k in (1, 2)
        )
        states = [f"disease state: {'rheumatoid arthritis' if k % 2 else 'Normal'}" for k in range(60)]
        about = [["!Sample_geo_accession", *ra[0][1:]], ["!Sample_characteristics_ch1", *states]]
        table = [["!series_matrix_table_begin"], ["ID_REF", *ra[0][1:]], *ra[1:], ["!series_matrix_table_end"]]
        self.write("GSE42861_series_matrix.txt.gz", about + table)
        for name, case in (("sle", "sle"), ("ms", "ms"), ("ra2", "ra")):
            self.write(f"{name}.tsv.gz", other)
            labels = [[sample, case if k % 2 else "Normal"] for k, sample in enumerate(other[0][1:])]
            self.write(f"{name}.samples.tsv", [["sample", "disease state"], *labels])
        self.write("new.tsv.gz", [["probe", "S16", "S17"], *[row[:3] for row in ra[1:]]])
        self.write("controls.txt", [[sample] for sample in other[0][1:21:2]])

        self.write(
            "manifest_hg38.tsv", [["probe", "chr", "position"], *[[r[0], 1, 9 * k + 9] for k, r in enumerate(ra[1:])]]
        )
        calls = [(9 * k + 8, round(20 * float(row[2]))) for k, row in enumerate(ra[1:])]
        self.write("S18.bedmethyl", [["chr1", at, at + 1, ".", 20, "+", at, at + 1, 0, 20, 5 * m] for at, m in calls])

        self.walk_through("docs/miracle.md")
        self.assertGreater(float(read_table(self.dir / "reads.tsv")[0]["ra"]), 0.5)
        self.assertEqual(
            {row["task"] for row in read_table(self.dir / "findings/pathways.tsv")}, {"ra", "sle", "shared"}
        )
        control, case = (float(row["ra"]) for row in read_table(self.dir / "predictions.tsv"))
        self.assertGreater(case, control)
        self.assertTrue((self.dir / "larger/model.miracle").exists())

    def test_funcge(self):
        draw = random.Random(1)
        lines, positions = [f"L{k}" for k in range(48)], range(7_500_000, 11_500_000, 500_000)
        dosages = [[draw.choice([0, 0, 1, 2]) for _ in lines] for _ in positions]
        self.write("geno.fam", [[line, line, 0, 0, 0, -9] for line in lines])
        self.write("geno.bim", [[6, f"v{at}", 0, at, "A", "G"] for at in positions])
        codes = [(3, 2, 0)[dosage] for variant in dosages for dosage in variant]
        packed = [sum(code << 2 * k for k, code in enumerate(codes[i : i + 4])) for i in range(0, len(codes), 4)]
        (self.dir / "geno.bed").write_bytes(bytes([0x6C, 0x1B, 1, *packed]))
        rows = [
            [line, site, 80 + slope * dosages[4][k] + draw.gauss(0, 1), *(draw.gauss(0, 1) for _ in range(4))]
            for k, line in enumerate(lines)
            for site, slope in (("aberdeen", 1), ("arkansas", 9))
        ]
        for name in ("pheno.tsv", "new.tsv"):
            self.write(name, [["id", "site", "flowering_time", "pc1", "pc2", "pc3", "pc4"], *rows])
        header = [["##fileformat=VCFv4.2"], ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']]
        header += [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *lines]]
        calls = [
            [6, at, f"v{at}", "G", "A", ".", ".", ".", "GT", *(("0/0", "0/1", "1/1")[dosage] for dosage in variant)]
            for at, variant in zip(positions, dosages, strict=True)
        ]
        self.write("new.vcf.gz", header + calls)

        predicted = [float(row.split("\t")[1]) for row in self.walk_through("docs/funcge.md").splitlines()[1:]]
        self.assertLess(sum(abs(found - row[2]) for found, row in zip(predicted, rows, strict=True)) / len(rows), 2)
        self.assertLess(float(read_table(self.dir / "hd1/tests.tsv")[1]["p"]), 0.05)
