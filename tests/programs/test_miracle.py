import os
import pty
import resource
import subprocess

from harness import BIN, DATA, ProgramTest, cohort, needs_data, read_json, read_table

BLOOD = ["charge", "crohn", "fragilex", "kabuki", "parkinson", "sotos"]


class Training(ProgramTest):
    def assert_predict_reproduces(self, task, betas):
        self.call("miracle", "predict", "--model", "out/model.miracle", "--betas", betas, "--out", "p.tsv")
        predicted = {row["sample"]: row[task] for row in read_table(self.dir / "p.tsv")}
        fitted = read_table(self.dir / "out/fitted.tsv")
        self.assertEqual(predicted, {r["sample"]: r["probability"] for r in fitted if r["task"] == task})

    def test_train_predict_embed(self):
        data = self.simulate_cohorts()
        done = self.call("miracle", "train", *data, "--out", "out", "--holdout", 0.25, "--weighting", "pwinval")
        self.assertIn("held-out", done.stdout)
        for task in read_json(self.dir / "out/metrics.json")["tasks"].values():
            self.assertGreater(task["held_out"]["auroc"], 0.9)
        history = read_table(self.dir / "out/history.tsv")
        self.assertEqual(list(history[0])[:4], ["stage", "epoch", "steps", "seconds"])
        self.assertEqual({row["stage"] for row in history}, {"1", "2", "3"})
        betas = "sim/disease2.betas.tsv"
        self.assert_predict_reproduces("disease2", betas)

        self.call("miracle", "embed", "--model", "out/model.miracle", "--betas", betas, "--out", "e.tsv")
        rows = [row for row in read_table(self.dir / "e.tsv") if row["task"] == "disease2"]
        planted = read_table(self.dir / "sim/truth.tsv")[0]["pathway"]
        values = [float(row[planted]) for row in rows]
        self.assertGreater(sum(values[1::2]) / 30, sum(values[0::2]) / 30 + 0.5)

    def test_file_order_threads_and_config_change_nothing(self):
        data = self.simulate_cohorts()
        self.call("miracle", "train", *data, "--out", "a", "--epochs", "3,1,1", "--threads", 1)
        for name in ("disease1.samples.tsv", "disease1.betas.tsv", "annotation.tsv"):
            header, *rows = (self.dir / "sim" / name).read_text().splitlines()
            (self.dir / "sim" / name).write_text("\n".join([header, *reversed(rows)]))
        cohorts = [f'cohort = ["{n}", "sim/{n}.betas.tsv", "sim/{n}.samples.tsv"]' for n in ("disease1", "disease2")]
        (self.dir / "run.toml").write_text(
            "\n".join([*cohorts, "epochs = [3, 1, 1]", "top_sites = 'all'", "quiet = true", ""])
        )
        done = self.call("miracle", "train", *data[-4:], "--out", "b", "--config", "run.toml", "--threads", 3)
        self.assertEqual(done.stderr, "")
        self.assertEqual((self.dir / "a/model.miracle").read_bytes(), (self.dir / "b/model.miracle").read_bytes())

    def test_failures_leave_earlier_results_alone(self):
        train = ["miracle", "train", *self.simulate_cohorts(), "--epochs", "2,0,0"]
        self.call(*train, "--out", "out")
        before = {path.name: path.read_bytes() for path in (self.dir / "out").iterdir()}

        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        self.refused("cannot write", *train, "--out", "out", "--seed", 2, preexec_fn=limit_file_size)
        with open(self.dir / "sim/disease2.betas.tsv", "a") as file:
            file.write("cg99999999\t0.5\n")
        for out in ("out", "fresh"):
            self.refused("disease2.betas.tsv, line 402: the row has 2 fields", *train, "--out", out)
        self.assertEqual(before, {path.name: path.read_bytes() for path in (self.dir / "out").iterdir()})
        self.assertFalse((self.dir / "fresh").exists())

    def test_cv_and_extend(self):
        data = self.simulate_cohorts()
        self.call("miracle", "cv", *data, "--out", "cv", "--repeats", 2, "--weighting", "MGDA", "--ensemble", 2)
        task = read_json(self.dir / "cv/metrics.json")["tasks"]["disease1"]
        self.assertGreater(task["auroc"], max(0.9, task["auroc_lower"]))
        self.assertGreater(task["baselines"]["ridge"]["auroc"], 0.8)
        rows = read_table(self.dir / "cv/predictions.tsv")
        self.assertEqual(list(rows[0])[:6], ["task", "sample", "repeat", "fold", "label", "probability"])
        errors = [(float(r["probability"]) - float(r["label"])) ** 2 for r in rows if r["task"] == "disease1"]
        self.assertAlmostEqual(sum(errors) / 120, task["brier"])

        self.call("miracle", "train", *data[:4], *data[8:], "--out", "first")
        self.call("miracle", "extend", *data[4:8], "--model", "first/model.miracle", "--out", "out")
        self.assert_predict_reproduces("disease2", "sim/disease2.betas.tsv")
        predict = ["miracle", "predict", "--betas", "sim/disease2.betas.tsv", "--task", "disease1", "--model"]
        before, after = (self.call(*predict, f"{out}/model.miracle").stdout for out in ("first", "out"))
        self.assertEqual(before, after)

        lines = (self.dir / "sim/disease2.betas.tsv").read_text().splitlines()
        (self.dir / "sim/disease2.betas.tsv").write_text("\n".join(lines[:301]))
        self.assertIn("75.0%", self.call(*predict, "out/model.miracle").stderr)
        (self.dir / "sim/disease2.betas.tsv").write_text("\n".join(lines[:101]))
        self.assertNotIn("NA", self.call(*predict, "out/model.miracle").stdout)
        self.refused("too few of the sites", *predict, "out/model.miracle", "--min-coverage", 0.5)

    @needs_data
    def test_the_slide_confounds_ra(self):
        ontology = ["--annotation", DATA / "ontology/hm450.tsv.gz", "--pathways", DATA / "ontology/reactome.gmt"]
        ra = [*cohort(DATA / "cohorts", "ra", ".gz"), *ontology]
        done = self.call("miracle", "cv", *ra, "--repeats", 1, "--out", "out")
        self.assertIn("'slide' alone predicts the label better", done.stderr)

    def test_a_packed_table_gives_the_same_model(self):
        data = self.simulate_cohorts(sites=9000)
        self.call("miracle", "pack", "--betas", data[2], "--out", "one.pack")
        for sites in ("all", 200):
            options = ["--epochs", "2,0,0", "--top-sites", sites]
            self.call("miracle", "train", *data, *options, "--out", "text")
            self.call("miracle", "train", *data[:2], "one.pack", *data[3:], *options, "--out", "out")
            models = [(self.dir / out / "model.miracle").read_bytes() for out in ("text", "out")]
            self.assertEqual(*models)
            self.assert_predict_reproduces("disease1", "one.pack")
        self.refused("would overwrite", "miracle", "pack", "--betas", data[2], "--out", data[2], status=2)

    def test_usage(self):
        self.assertRegex(self.call("miracle", "--version").stdout, "AVX-512|AVX2|portable")
        self.assertIn("--cohort NAME BETAS", self.call("miracle", "train", "--help").stdout)
        self.refused("no command", "miracle", "trian", status=2)
        self.refused("required", "miracle", "train", status=2)
        train = ["miracle", "train", *self.simulate_cohorts(), "--out", "out"]
        self.refused("batch size", *train, "--batch", 0, status=2)
        self.refused("--epochs", *train, "--epochs", "1,2", status=2)
        self.refused("--top-sites", *train, "--top-sites", "many", status=2)

    def test_a_terminal_shows_the_time_remaining(self):
        train = [BIN / "miracle", "train", *self.simulate_cohorts(), "--out", self.dir / "out"]
        reader, terminal = pty.openpty()
        with subprocess.Popen([*train, "--epochs", "100000,0,0", "--no-early-stop"], stderr=terminal) as process:
            os.close(terminal)
            shown = b""
            while b"left" not in shown:
                shown += os.read(reader, 4096)
            process.kill()
        os.close(reader)
        self.assertRegex(shown.decode(), r"training \[[#.]+\] \d+%, \d+:\d\d left")

    @needs_data
    def test_real_cohorts(self):
        cases = [(BLOOD, "hm450", "reactome"), (["ra"], "hm450", "reactome"), (["bipolar"], "hm27", "go_bp")]
        for names, array, sets in cases:
            cohorts = [word for name in names for word in cohort(DATA / "cohorts", name, ".gz")]
            ontology = ["--annotation", DATA / f"ontology/{array}.tsv.gz", "--pathways", DATA / f"ontology/{sets}.gmt"]
            self.call("miracle", "train", *cohorts, *ontology, "--top-sites", "all", "--out", "out")
            self.assert_predict_reproduces(names[-1], DATA / f"cohorts/{names[-1]}.betas.tsv.gz")
        self.assertEqual(read_json(self.dir / "out/metrics.json")["ontology"]["sites"], 26486)
