"""A saved model on other cohorts, and the designs that only the program spells out."""

import random

from harness import DATA, ProgramTest, cohort, needs_data, read_json, read_table


class NewStudy(ProgramTest):
    def write_sheet(self, name, header, cells):
        rows = [f"disease1_{k + 1}\t{cells(k)}" for k in range(60)]
        (self.dir / name).write_text("\n".join([f"sample\t{header}", *rows]))

    def test_evaluate_anchor_and_reconstruct(self):
        design = ["--signal", "sparse", "--effect", 1.5, "--cohorts", 1, "--test-samples", 60, "--sites", 500]
        self.call("miracle", "simulate", *design, "--out", ".")
        ontology = ["--annotation", "annotation.tsv", "--pathways", "pathways.gmt"]
        self.call("miracle", "train", *cohort(self.dir, "disease1"), *ontology, "--out", "m")
        model, betas = ["--model", "m/model.miracle"], "disease1.test.betas.tsv"
        (self.dir / "ids").write_text("".join(f"disease1_{k}\r\n" for k in range(151, 171, 2)))
        new = ["--cohort", "new", betas, "disease1.test.samples.tsv"]
        self.call("miracle", "evaluate", *model, *new, "--controls", "ids", "--out", "e")
        scores = read_json(self.dir / "e/metrics.json")["tasks"]["new"]
        self.assertEqual((scores["samples"], scores["anchors"], scores["unjudged"]), (50, 10, 0))
        self.assertGreater(scores["balanced_accuracy"], 0.85)
        self.call("miracle", "predict", *model, "--betas", betas, "--controls", "ids", "--out", "p.tsv")
        predicted = {row["sample"]: row["disease1"] for row in read_table(self.dir / "p.tsv")}
        for row in read_table(self.dir / "e/predictions.tsv"):
            self.assertEqual(row["probability"], predicted[row["sample"]])
        (self.dir / "ids").write_text("nobody\n")
        self.refused("no sample 'nobody'", "miracle", "predict", *model, "--betas", betas, "--controls", "ids")

        for level, heading in (("sites", "probe"), ("genes", "gene")):
            self.call("miracle", "reconstruct", *model, "--betas", betas, "--level", level, "--out", "r.tsv")
            self.assertEqual(list(read_table(self.dir / "r.tsv")[0])[:2], [heading, "disease1_151"])

        header, *rows = (self.dir / betas).read_text().splitlines()
        draw = random.Random(1)
        junk = ["\t".join([row.split()[0], *(f"{draw.random():.3f}" for _ in range(60))]) for row in rows]
        (self.dir / "junk.tsv").write_text("\n".join([header, *junk]))
        done = self.call("miracle", "predict", *model, "--betas", "junk.tsv")
        self.assertEqual(done.stdout.count("\tNA"), 60)
        self.assertIn("too far from the training samples", done.stderr)

    def test_options_per_cohort_classes_and_survival(self):
        data = self.simulate_cohorts()
        self.write_sheet(
            "s.tsv",
            "state\tkind\ttime\tdied\tage\tplate",
            lambda k: (
                f"{['well', 'ill'][k % 2]}\t{'xyz'[k % 3]}\t{90 - 60 * (k % 2) + k % 7}\t1\t{k * 7 % 31}\t{k % 2}"
            ),
        )
        cohorts = [word for name in ("a", "b", "c") for word in ("--cohort", name, data[2], "s.tsv")]
        own = ["--label", "a=state", "--case", "a=ill", "--adjust", "a=age", "--label", "b=kind"]
        own += ["--label", "c=time", "--event", "c=died"]
        self.call("miracle", "cv", *cohorts, *data[4:], *own, "--repeats", 1, "--epochs", 1, "--out", "out")
        tasks = read_json(self.dir / "out/metrics.json")["tasks"]
        self.assertEqual(list(tasks), ["b", "a", "b=x", "b=y", "b=z", "c", "disease2"])
        self.assertGreater(tasks["c"]["c_index"], 0.65)
        net = tasks["a"]["baselines"]["elastic_net"]
        self.assertAlmostEqual(net["lead"], tasks["a"]["auroc"] - net["auroc"])
        self.assertIn("plate", tasks["a"]["confounders"])
        first = (self.dir / "out/report.html").read_text().split("<li>")[1]
        self.assertIn("determines the label", first)

    def test_explain_names_a_column_that_goes_with_the_label(self):
        data = self.simulate_cohorts()
        self.write_sheet("s.tsv", "label\tplate", lambda k: f"{k % 2}\t{'pq'[(k % 2) ^ (k % 5 == 0)]}")
        run = ["miracle", "explain", "--cohort", "a", data[2], "s.tsv", *data[8:], "--repeats", 1, "--out", "o"]
        self.assertIn("the label goes with plate", self.call(*run).stderr.replace("'", ""))
        self.assertNotIn("the label goes with", self.call(*run, "--adjust", "plate").stderr)

    @needs_data
    def test_known_mixtures_of_blood_cells(self):
        reference = DATA / "ontology/blood_cells.tsv"
        cells = read_table(reference)
        kinds = list(cells[0])[1:]
        draw = random.Random(1)
        weights = [[draw.expovariate(1) for _ in kinds] for _ in range(60)]
        truth = [dict(zip(kinds, (w / sum(each) for w in each), strict=True)) for each in weights]
        lines = ["\t".join(["probe", *(f"disease1_{k + 1}" for k in range(60))])]
        for row in cells:
            betas = (
                sum(share * float(row[kind]) for kind, share in one.items()) + draw.gauss(0, 0.02) for one in truth
            )
            lines.append("\t".join([row["probe"], *(f"{min(1, max(0, beta)):.4f}" for beta in betas)]))
        (self.dir / "b.tsv").write_text("\n".join(lines))
        self.write_sheet("s.tsv", "label", lambda k: k % 2)
        ontology = ["--annotation", DATA / "ontology/hm450.tsv.gz", "--pathways", DATA / "ontology/reactome.gmt"]
        data = ["--cohort", "d", "b.tsv", "s.tsv", *ontology]
        self.call("miracle", "train", *data, "--cell-reference", reference, "--out", "out")
        for found, known in zip(read_table(self.dir / "out/cell_fractions.tsv"), truth, strict=True):
            for kind in kinds:
                self.assertAlmostEqual(float(found[kind]), known[kind], delta=0.04)
        self.call("miracle", "predict", "--model", "out/model.miracle", "--betas", "b.tsv")
