"""A label of several classes, from arrays and from sequencing."""

import math
import random

from harness import ProgramTest, read_json, read_table

SITES = 600


class Classes(ProgramTest):
    def setUp(self):
        super().setUp()
        self.draw = random.Random(1)
        self.levels = {kind: [self.draw.gauss(0, 1.5) for _ in range(SITES)] for kind in "abc"}
        self.probes = [f"cg{site:08d}" for site in range(SITES)]
        rows = [f"{probe},G{site // 5},1,{100 + 10 * site}" for site, probe in enumerate(self.probes)]
        self.write("manifest.csv", ["IlmnID,UCSC_RefGene_Name,CHR,MAPINFO", *rows])
        self.write("sets.gmt", ["\t".join([f"P{k}", "", *(f"G{10 * k + g}" for g in range(10))]) for k in range(12)])
        self.data = [*self.cohort("train", "abc" * 20), "--annotation", "manifest.csv", "--pathways", "sets.gmt"]

    def write(self, name, lines):
        (self.dir / name).write_text("\n".join(lines) + "\n")

    def betas(self, kind):
        return [1 / (1 + math.exp(-level - self.draw.gauss(0, 0.4))) for level in self.levels[kind]]

    def cohort(self, name, kinds):
        ids = [f"{name}{i}" for i in range(len(kinds))]
        rows = ["\t".join([one, *(f"{b:.4f}" for b in self.betas(k))]) for one, k in zip(ids, kinds, strict=True)]
        self.write(f"{name}.tsv", ["\t".join(["sample", *self.probes]), *rows])
        self.write(f"{name}.s.tsv", ["sample\tlabel", *(f"{one}\t{k}" for one, k in zip(ids, kinds, strict=True))])
        return ["--cohort", "type", f"{name}.tsv", f"{name}.s.tsv", "--classes", "type"]

    def test_results_lead_with_the_top_class(self):
        second = self.cohort("second", "ab" * 10)  # a file that lacks a class
        done = self.call("miracle", "cv", *self.data, *second[:4], "--repeats", 2, "--epochs", 2, "--out", "cv")
        self.assertIn("top-class accuracy", done.stdout.splitlines()[1])
        scores = read_json(self.dir / "cv/metrics.json")["tasks"]["type"]
        self.assertAlmostEqual(sum(scores["parts"].values()), 1)
        by_sample = {}
        for row in read_table(self.dir / "cv/predictions.tsv"):
            by_sample.setdefault((row["sample"], row["repeat"]), {})[row["label"] == "1", row["task"]] = row
        truths = [next(row for (is_true, _), row in rows.items() if is_true) for rows in by_sample.values()]
        loss = -sum(math.log(float(row["probability"])) for row in truths) / 160
        self.assertAlmostEqual(scores["log_loss"], loss, places=6)
        counts = read_table(self.dir / "cv/confusion.tsv")
        self.assertEqual(sum(int(row["count"]) for row in counts if row["label"] == "c"), 40)
        right = sum(int(row["count"]) for row in counts if row["label"] == row["predicted"])
        self.assertAlmostEqual(scores["accuracy"], right / 160)

    def test_a_saved_model_reads_fewer_classes_and_sequencing(self):
        done = self.call("miracle", "train", *self.data, "--out", "m")
        self.assertIn("the score's parts are", done.stderr)
        model = ["--model", "m/model.miracle"]
        self.call("miracle", "evaluate", *model, *self.cohort("new", "cb" * 5), "--out", "e")
        self.assertEqual(read_json(self.dir / "e/metrics.json")["tasks"]["type"]["accuracy"], 1)

        (self.dir / "reads").mkdir()
        for kind in "abc":
            calls = [(100 + 10 * site, int(self.draw.random() < beta)) for site, beta in enumerate(self.betas(kind))]
            self.write(f"reads/{kind}.cov", [f"chr1\t{at}\t{at}\t{100 * m}\t{m}\t{1 - m}" for at, m in calls[::5]])
        self.call("miracle", "predict", *model, "--betas", "reads", "--top-class", "--out", "p.tsv")
        self.assertEqual(
            [(row["sample"], row["type"]) for row in read_table(self.dir / "p.tsv")],
            list(zip("abc", "abc", strict=True)),
        )

        # Under another build's positions, each call lands on a stranger's probe.
        shifted = [f"{probe}\t1\t{100 + 10 * ((site + 5) % SITES)}" for site, probe in enumerate(self.probes)]
        self.write("other.tsv", ["probe\tchr\tposition", *shifted])
        done = self.call("miracle", "predict", *model, "--betas", "reads", "--positions", "other.tsv", "--top-class")
        for line in done.stdout.splitlines()[1:]:
            self.assertTrue(all(cell == "NA" or float(cell) < 0.8 for cell in line.split("\t")[1:4]), line)

        self.write("ids", ["new0", "new1", "new2"])
        self.refused(
            "controls anchor only", "miracle", "predict", *model, "--betas", "new.tsv", "--controls", "ids", status=2
        )
