"""funcge scan, kinship files, and the designs of survival studies."""

import gzip
import random
import struct

from harness import DATA, ProgramTest, needs_data, read_json, read_table

TRAIT = "--pheno p.tsv --outcome y --family gaussian --env e".split()


class Scan(ProgramTest):
    def write(self, name, rows):
        (self.dir / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))

    def genome(self):
        """120 samples on three chromosomes; the variant at 2:5000 interacts with e."""
        draw = random.Random(1)
        self.ids = [f"s{k}" for k in range(120)]
        places = [(c, 100 * k) for c in (1, 2, 3) for k in range(1, 81)]
        dosages = {place: [draw.choice([0, 0, 1, 2]) for _ in self.ids] for place in places}
        self.write("g.fam", [[name, name, 0, 0, 0, -9] for name in self.ids])
        self.write("g.bim", [[c, f"v{c}_{at}", 0, at, "A", "G"] for c, at in places])
        codes = [(3, 2, 0)[dosage] for variant in dosages.values() for dosage in variant]
        packed = [sum(code << 2 * k for k, code in enumerate(codes[i : i + 4])) for i in range(0, len(codes), 4)]
        (self.dir / "g.bed").write_bytes(bytes([0x6C, 0x1B, 1, *packed]))
        header = [["##fileformat=VCFv4.2"], ['##FORMAT=<ID=GT,Number=1,Type=String,Description="">']]
        header += [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *self.ids]]
        calls = [
            [f"chr{c}", at, f"v{c}_{at}", "G", "A,*", ".", ".", ".", "GT", *(("0/0", "0/1", "1/1")[d] for d in variant)]
            for (c, at), variant in dosages.items()
        ]
        self.write("g.vcf", header + calls)
        e = [draw.gauss(0, 1) for _ in self.ids]
        rows = [
            [name, 2 * g * x + draw.gauss(0, 1), x] for name, g, x in zip(self.ids, dosages[2, 5000], e, strict=True)
        ]
        self.write("p.tsv", [["id", "y", "e"], *rows])

    def scan(self, *arguments, genotypes="g.bed"):
        self.call("funcge", "scan", "--genotypes", genotypes, *TRAIT, *arguments, "--out", "out")
        return read_table(self.dir / "out/windows.tsv")

    def test_a_scan_and_explain_find_the_variant(self):
        self.genome()
        windows = self.scan("--window", 2000)
        self.assertEqual(list(windows[0])[:8], "chr from to variants term p q peak".split())
        best = min((row for row in windows if row["term"] == "e"), key=lambda row: float(row["p"]))
        self.assertEqual([best[key] for key in ("chr", "from", "to", "peak")], ["2", "4001", "6000", "5000"])
        self.assertEqual(len(read_table(self.dir / "out/variants.tsv")), 480)
        self.assertEqual(self.scan("--window", 2000, genotypes="g.vcf"), windows)
        self.write("genes.bed", [["track name=genes"], ["chr2", 4900, 5100, "LCT"]])
        self.assertEqual(
            {(row["name"], row["variants"]) for row in self.scan("--regions", "genes.bed")}, {("LCT", "2")}
        )

        explain = ["explain", "--genotypes", "g.bed", *TRAIT, "--out", "e"]
        self.call("funcge", *explain, "--region", 2)
        locus = next(row for row in read_table(self.dir / "e/loci.tsv") if row["term"] == "e")
        self.assertEqual((locus["id"], locus["allele"]), ("v2_5000", "A"))
        self.assertTrue(float(locus["lower"]) < 2 < float(locus["upper"]))
        self.assertIn("Relatives were allowed for", (self.dir / "e/report.html").read_text())
        self.assertIn("unrelated", self.call("funcge", *explain, "--region", 2, "--kinship", "none").stderr)
        self.refused("one chromosome", "funcge", *explain, "--region", "1,2", status=2)

    def test_kinship_files_agree_and_covariates_join_by_id(self):
        self.genome()

        def kinship(i, j):
            return 1 if i == j else 0.5 * (i // 4 == j // 4)

        self.write("k.cXX.txt", [[kinship(i, j) for j in range(120)] for i in range(120)])
        order = random.Random(2).sample(range(120), 120)
        pairs = [(a, b, kinship(order[a], order[b])) for a in range(120) for b in range(a + 1)]
        self.write("k.grm.id", [[self.ids[i]] * 2 for i in order])
        (self.dir / "k.grm.bin").write_bytes(b"".join(struct.pack("<f", value) for _, _, value in pairs))
        (self.dir / "k.grm.gz").write_bytes(
            gzip.compress("".join(f"{a + 1} {b + 1} 9 {k}\n" for a, b, k in pairs).encode())
        )
        expected = self.scan("--kinship", "k.cXX.txt")
        self.assertNotEqual(self.scan(), expected)
        for name in ("k", "k.grm.bin", "k.grm.gz"):
            self.assertEqual(self.scan("--kinship", name), expected)
        self.write("short.txt", [[1, 0], [0, 1]])
        self.refused(
            "do not fit", "funcge", "scan", "--genotypes", "g.bed", *TRAIT, "--kinship", "short.txt", "--out", "o"
        )

        self.write("c.txt", [["FID", "IID", "age"], *([self.ids[i], self.ids[i], i % 7] for i in order)])
        joined = self.scan("--covar", "c.txt")
        rows = [[*row.values(), i % 7] for i, row in enumerate(read_table(self.dir / "p.tsv"))]
        self.write("p.tsv", [["id", "y", "e", "age"], *rows])
        self.assertEqual(self.scan("--adjust", "age"), joined)

    def test_kinship_is_read_as_plink_writes_it_and_with_names(self):
        self.genome()
        order = random.Random(2).sample(range(120), 120)
        names = [self.ids[i] for i in order]
        rows = [[0.5 if i == j else 0.03125 * (i // 4 == j // 4) for j in order] for i in order]
        for stem in ("k.rel", "k.king"):
            self.write(stem + ".id", [["#FID", "IID"], *([name, name] for name in names)])
        self.write("k.rel", rows)
        self.write("k.king", [row[:i] for i, row in enumerate(rows) if i > 0])
        (self.dir / "k.rel.bin").write_bytes(b"".join(struct.pack("<120d", *row) for row in rows))
        self.write("named.tsv", [["", *names], *([name, *row] for name, row in zip(names, rows, strict=True))])
        expected = self.scan("--kinship", "k.rel")
        for name in ("k.king", "k.rel.bin", "named.tsv"):
            self.assertEqual(self.scan("--kinship", name), expected)

    def test_summary_statistics_have_a_file_for_each_term(self):
        self.genome()
        self.scan("--summary-statistics")
        rows = read_table(self.dir / "out/summary.e.tsv")
        self.assertEqual(len({row["rsid"] for row in rows}), 240)
        best = min(rows, key=lambda row: float(row["p_value"]))
        self.assertEqual(
            [best[key] for key in ("rsid", "effect_allele", "other_allele", "n")], ["v2_5000", "A", "G", "120"]
        )
        self.assertAlmostEqual(float(best["beta"]), 2, delta=3 * float(best["standard_error"]))
        self.assertAlmostEqual(float(best["main_beta"]), 0, delta=3 * float(best["main_standard_error"]))
        self.scan()
        self.assertFalse((self.dir / "out/summary.e.tsv").exists())

    def test_the_whole_genome_predicts_without_a_region(self):
        self.genome()
        self.call("funcge", "fit", "--genotypes", "g.bed", *TRAIT, "--out", "fit")
        best = max(read_table(self.dir / "fit/effects.tsv"), key=lambda row: abs(float(row["estimate"])))
        self.assertEqual([best[key] for key in ("term", "id", "allele")], ["e", "v2_5000", "A"])
        predict = "funcge predict --model fit/model.funcge --pheno p.tsv --genotypes".split()
        self.assertEqual(self.call(*predict, "g.bed").stdout, self.call(*predict, "g.vcf").stdout)
        self.call("funcge", "cv", "--genotypes", "g.bed", *TRAIT, "--out", "cv")
        self.assertGreater(read_json(self.dir / "cv/metrics.json")["baselines"]["no_interactions"]["lead_lower"], 0.1)
        self.refused("--region", "funcge", "explain", "--genotypes", "g.bed", *TRAIT, "--out", "e", status=2)

    def test_visits_that_stop_at_the_event_need_a_landmark(self):
        draw = random.Random(1)
        times = [draw.uniform(0.5, 8) for _ in range(120)]
        self.write("p.tsv", [["id", "time", "event"], *([f"s{k}", time, 1] for k, time in enumerate(times))])
        visits = [[f"s{k}", day, draw.gauss(day, 1)] for k, time in enumerate(times) for day in range(int(time) + 1)]
        self.write("x.tsv", [["id", "day", "value"], *visits])
        cv = "funcge cv --curves x.tsv --pheno p.tsv --outcome time --event event --family cox --out out".split()
        self.refused("--landmark", *cv)
        self.call(*cv, "--landmark", 3)
        metrics = read_json(self.dir / "out/metrics.json")
        self.assertEqual(metrics["rows"], sum(time > 3 for time in times))
        self.assertLess(metrics["c_index"], 0.6)

    def test_episodes_need_their_entry_times(self):
        self.call("funcge", "simulate", "--out", ".", "--family", "cox", "--samples", 150)
        rows = []
        for row in read_table(self.dir / "pheno.tsv"):
            name, time = next(iter(row.values())), float(row["time"])
            rows += [[name, 0, time / 2, 0], [name, time / 2, time, row["event"]]]
        self.write("split.tsv", [["id", "start", "time", "event"], *rows])
        fit = "funcge fit --curves curves.tsv --outcome time --event event --family cox --out out --form linear".split()
        self.refused("--entry", *fit, "--pheno", "split.tsv")
        hazards = []
        for arguments in (["pheno.tsv"], ["split.tsv", "--entry", "start"]):
            self.call(*fit, "--pheno", *arguments)
            hazards.append(float(read_table(self.dir / "out/baseline.tsv")[30]["cumulative_hazard"]))
        self.assertAlmostEqual(*hazards, places=5)

    def test_knots_follow_uneven_visits(self):
        draw = random.Random(1)
        curves = [[draw.gauss(0, 1) for _ in range(8)] for _ in range(100)]
        self.write("x.tsv", [["id", 0, 1, 2, 3, 6, 12, 24, 60], *([f"s{k}", *x] for k, x in enumerate(curves))])
        self.write("p.tsv", [["id", "y"], *([f"s{k}", x[1] - x[2] + draw.gauss(0, 0.5)] for k, x in enumerate(curves))])
        self.call(*"funcge cv --curves x.tsv --pheno p.tsv --outcome y --family gaussian --out out".split())
        self.assertGreater(read_json(self.dir / "out/metrics.json")["r2"], 0.75)

    @needs_data
    def test_the_mice_show_the_mhc(self):
        mice = DATA / "gxe/mice_hs"
        files = ["--genotypes", mice / "geno.bed", "--pheno", mice / "pheno.tsv"]
        self.call("funcge", "scan", *files, "--outcome", "cd8", "--family", "gaussian", "--out", "out")
        self.assertEqual(read_table(self.dir / "out/loci.tsv")[0]["chr"], "17")
        self.assertLess(sum(float(row["p"]) < 2e-4 for row in read_table(self.dir / "out/windows.tsv")), 15)
