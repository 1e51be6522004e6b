import math
import random

from harness import DATA, ProgramTest, needs_data, read_json, read_table

CURVES = ["--curves", "sim/curves.tsv"]
TRAIT = ["--outcome", "y", "--family", "gaussian", "--env", "z1,z2"]


class Fitting(ProgramTest):
    def test_fit_and_predict_in_any_order(self):
        self.call("funcge", "simulate", "--out", "sim", "--test-samples", 200)
        self.call("funcge", "fit", *CURVES, "--pheno", "sim/pheno.tsv", *TRAIT, "--out", "out")
        effects = read_table(self.dir / "out/effects.tsv")
        self.assertEqual(list(effects[0]), ["term", "position", "estimate"])
        self.assertEqual({r["estimate"] for r in effects if r["term"] == "z1" and float(r["position"]) > 0.5}, {"0"})
        self.assertAlmostEqual(read_json(self.dir / "out/metrics.json")["scalar_effects"]["z2"], 0.8, delta=0.05)

        rows = read_table(self.dir / "sim/test.tsv")
        random.Random(1).shuffle(rows)
        lines = [f"{row['z2']},{row['id']},{row['z1']}" for row in rows]
        (self.dir / "new.csv").write_text("\n".join(["z2,id,z1", *lines, "1,S1,NA", "1,stranger,1"]))
        self.call("funcge", "predict", "--model", "out/model.funcge", *CURVES, "--pheno", "new.csv", "--out", "p.tsv")
        *predicted, incomplete, stranger = read_table(self.dir / "p.tsv")
        self.assertEqual([row["sample"] for row in predicted], [row["id"] for row in rows])
        self.assertEqual((incomplete["prediction"], stranger["prediction"]), ("NA", "NA"))
        for found, row in zip(predicted, rows, strict=True):
            self.assertAlmostEqual(float(found["prediction"]), float(row["true_score"]), delta=0.2)

        for name in ("pheno.tsv", "curves.tsv"):
            header, *lines = (self.dir / "sim" / name).read_text().splitlines()
            (self.dir / "sim" / name).write_text("\n".join([header, *reversed(lines)]))
        self.call("funcge", "fit", *CURVES, "--pheno", "sim/pheno.tsv", *TRAIT, "--out", "again")
        self.assertEqual((self.dir / "out/model.funcge").read_bytes(), (self.dir / "again/model.funcge").read_bytes())

    def test_scalar_survival(self):
        self.call("funcge", "simulate", "--out", "sim", "--design", "genes", "--family", "cox", "--gene-count", 10)
        files = ["--genes", "sim/genes.tsv", "--pheno", "sim/pheno.tsv"]
        model = [*files, "--outcome", "time", "--family", "cox", "--env", "z1,z2,z3,z4,z5", "--out", "out"]
        self.refused("--event", "funcge", "fit", *model, status=2)
        self.call("funcge", "cv", *model, "--event", "event", "--folds", 3)
        self.assertGreater(read_json(self.dir / "out/metrics.json")["c_index"], 0.85)
        self.call("funcge", "fit", *model, "--event", "event")
        self.assertEqual(list(read_table(self.dir / "out/effects.tsv")[0]), ["term", "gene", "estimate"])
        self.call("funcge", "predict", "--model", "out/model.funcge", *files, "--times", "0.1,1", "--out", "p.tsv")
        for row in read_table(self.dir / "p.tsv"):
            self.assertGreaterEqual(float(row["survival_0.1"]), float(row["survival_1"]))

    def test_counts(self):
        self.call("funcge", "simulate", "--out", "sim", "--family", "poisson", "--test-samples", 100)
        counts = ["--pheno", "sim/pheno.tsv", "--outcome", "y", "--family", "poisson", "--env", "z1,z2"]
        self.call("funcge", "fit", *CURVES, *counts, "--out", "out")
        self.assertAlmostEqual(read_json(self.dir / "out/metrics.json")["scalar_effects"]["z2"], 0.8, delta=0.15)
        model = ["--model", "out/model.funcge"]
        self.call("funcge", "predict", *model, *CURVES, "--pheno", "sim/test.tsv", "--out", "p.tsv")
        pairs = zip(read_table(self.dir / "p.tsv"), read_table(self.dir / "sim/test.tsv"), strict=True)
        errors = [abs(math.log(float(found["prediction"])) - float(row["true_score"])) for found, row in pairs]
        self.assertLess(sum(errors) / len(errors), 0.2)

    def test_every_basis_and_form(self):
        self.call("funcge", "simulate", "--out", "sim", "--samples", 200)
        fit = ["funcge", "fit", *CURVES, "--pheno", "sim/pheno.tsv", *TRAIT, "--out", "out", "--steps", 200]
        choices = ["--basis fourier", "--basis wavelet --moments 2", "--basis monomial", "--basis exponential"]
        choices += ["--basis power --exponents 0,0.5,1,2", "--knots 0.3,0.7 --degree 2", "--approximation quadratic"]
        choices += ["--form network", "--form published --approximation quadratic --basis-size 8,16"]
        for choice in choices:
            self.call(*fit, *choice.split())
            self.assertGreater(read_json(self.dir / "out/metrics.json")["training"]["r2"], 0.97, choice)

    @needs_data
    def test_the_mhc_drives_cd8_in_mice(self):
        mice = DATA / "gxe" / "mice_hs"
        files = ["--genotypes", mice / "geno.bed", "--region", 17, "--pheno", mice / "pheno.tsv"]
        self.call("funcge", "fit", *files, "--outcome", "cd8", "--family", "gaussian", "--env", "male", "--out", "out")
        main = [row for row in read_table(self.dir / "out/effects.tsv") if row["term"] == "main"]
        peak = max(main, key=lambda row: abs(float(row["estimate"])))
        self.assertAlmostEqual(float(peak["position"]), 34.3e6, delta=3e6)
