"""MIRACLE from Python, beside the program."""

import inspect
import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pandas as pd
from harness import ROOT
from package_harness import PackageTest, read_frame
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import miracle

QUICK = {"epochs": (3, 1, 1)}


class Miracle(PackageTest):
    def setUp(self):
        super().setUp()
        self.files = [*self.simulate_cohorts(), "--epochs", "3,1,1"]
        sim = self.dir / "sim"
        self.knowledge = miracle.read_knowledge(sim / "annotation.tsv", sim / "pathways.gmt")
        self.cohorts = [
            miracle.Cohort(
                name,
                read_frame(sim / f"{name}.betas.tsv", index_col=0).T,
                miracle.read_sheet(sim / f"{name}.samples.tsv"),
            )
            for name in ("disease1", "disease2")
        ]
        self.X = self.cohorts[0].betas
        self.y = self.cohorts[0].samples.set_index("sample")["label"][self.X.index]

    def test_a_seed_gives_the_programs_model_whatever_the_order_and_the_precision(self):
        self.call("miracle", "train", *self.files, "--seed", 4, "--out", "m")
        first, second = self.cohorts
        first.betas = first.betas.iloc[::-1, ::-1].astype("float32")
        first.samples = self.y
        second.betas = miracle.read_betas(self.dir / "sim/disease2.betas.tsv")
        model = miracle.fit(self.cohorts, self.knowledge, seed=4, **QUICK)
        model.save(self.dir / "ours.miracle")
        self.call(
            "miracle", "predict", "--model", "ours.miracle", "--betas", "sim/disease1.betas.tsv", "--out", "p.tsv"
        )
        theirs = miracle.load_model(self.dir / "m/model.miracle")
        self.assert_table(theirs.predict(self.X), "p.tsv")
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(model)).predict(self.X), theirs.predict(self.X), check_exact=True
        )
        for verb in ("embed", "reconstruct"):
            self.call("miracle", verb, "--model", "ours.miracle", "--betas", "sim/disease1.betas.tsv", "--out", "t.tsv")
            self.assert_table(getattr(model, verb)(self.X), "t.tsv")
        self.assertEqual(miracle.evaluate(model, self.cohorts).metrics["tasks"]["disease2"]["samples"], 60)

    def test_explain_gives_the_programs_tables_and_report(self):
        self.call("miracle", "explain", *self.files, "--repeats", 1, "--out", "e")
        found = pickle.loads(pickle.dumps(miracle.explain(self.cohorts, self.knowledge, repeats=1, **QUICK)))
        for name in ("predictions", "pathways", "genes", "sites", "similarity"):
            self.assert_table(getattr(found, name), f"e/{name}.tsv")
        self.assertIn("<svg", found.report(self.dir / "report.html"))
        self.assertIn("disease1", repr(found))

    def test_arrays_dicts_and_options_for_one_cohort(self):
        knowledge = miracle.Knowledge(self.knowledge.annotation, self.knowledge.pathways)
        sheet = pd.DataFrame({"state": self.y.map({0: "well", 1: "ill"}).to_numpy(), "plate": np.arange(60) // 20})
        cohort = miracle.Cohort("d", self.X.to_numpy(), sheet, probes=self.X.columns)
        found = miracle.cross_validate(
            cohort, knowledge, label="state", case={"d": "ill"}, adjust=["plate"], repeats=1, **QUICK
        )
        self.assertGreater(found.metrics["tasks"]["d"]["auroc"], 0.8)
        self.assertEqual(
            found.predictions["label"].tolist(), self.y.iloc[found.predictions["sample"].astype(int)].tolist()
        )

    def test_labels_meet_their_samples_or_are_refused(self):
        numbers = np.random.default_rng(1).permutation(60) + 1
        betas, labels = self.X.set_axis(numbers), self.y.set_axis(numbers)

        def fitted(betas, labels):
            table = miracle.train(miracle.Cohort("d", betas, labels), self.knowledge, epochs=0, quiet=True).fitted
            return dict(zip(table["sample"].astype(int), table["label"], strict=True))

        sheet = labels.sort_index().rename_axis("sample").reset_index()
        for given in (
            (betas, sheet),
            (betas, sheet.to_dict("list")),
            (betas, labels.sort_index().to_dict()),
            (betas, labels.to_list()),
            (betas.rename(index=str), labels.sort_index()),
            (betas.rename_axis("id").reset_index(), sheet),
            (betas.T, sheet),
        ):
            self.assertEqual(fitted(*given), labels.to_dict())
        with self.assertRaisesRegex(ValueError, "numbered differently"):
            fitted(betas, pd.Series(labels.to_list()))
        estimator = miracle.MiracleClassifier(self.knowledge, **QUICK).fit(self.X, self.y)
        for call, X, y in (
            (estimator.score, self.X, self.y[::-1]),
            (estimator.fit, self.X[1:], self.y[:-1]),
            (estimator.fit, betas.rename(index=str), labels.sort_index()),
        ):
            with self.assertRaisesRegex(ValueError, "different orders"):
                call(X, y)
        annotation = miracle.Knowledge({"cg1": "A;B", "cg2": np.nan}, {}).annotation
        self.assertEqual(annotation, {"cg1": ["A", "B"], "cg2": []})

    def test_bad_input_has_the_librarys_message(self):
        for betas, labels, cause in (
            (100 * self.X, self.y, "percentages"),
            (self.X, 0 * self.y, "both are needed"),
            (self.X, self.y.add_prefix("other "), "no sample ids in common"),
            (self.X, self.y.to_numpy()[1:], "59 rows for 60 samples"),
            (self.X.to_numpy(), self.y, "no names"),
            (self.dir / "absent.tsv", self.y, "No such file"),
        ):
            with self.assertRaisesRegex(ValueError, cause):
                miracle.fit(miracle.Cohort("d", betas, labels), self.knowledge)
        with self.assertRaisesRegex(ValueError, "dropout must lie"):
            miracle.fit(self.cohorts, self.knowledge, dropout=2)
        with self.assertRaisesRegex(TypeError, "no option 'epoch'"):
            miracle.fit(self.cohorts, self.knowledge, epoch=2)

    def test_the_classifier(self):
        estimator = miracle.MiracleClassifier(self.knowledge, **QUICK)
        names = self.y.map({0: "well", 1: "ill"})
        scores = cross_val_score(
            make_pipeline(FunctionTransformer(), estimator), self.X, names, cv=3, n_jobs=2, scoring="roc_auc"
        )
        self.assertGreater(scores.mean(), 0.8)
        found = estimator.fit(self.X, self.y).predict_proba(self.X.iloc[:, ::-1])
        self.call("miracle", "train", *self.files[:4], *self.files[8:], "--out", "m")
        np.testing.assert_allclose(
            found[:, 1], read_frame(self.dir / "m/fitted.tsv", index_col="sample")["probability"][self.X.index]
        )
        with self.assertWarnsRegex(miracle.DataWarning, "too far"):
            np.testing.assert_allclose(
                estimator.predict_proba(self.X[:3] * np.random.default_rng(1).random(400)), 0.5, atol=0.05
            )
        self.assertEqual(estimator.get_params()["dropout"], 0.3)
        self.assertIn("samples with hidden sites", inspect.getdoc(miracle.MiracleClassifier))

    def test_the_estimator_in_another_study(self):
        names = self.y.map({0: "well", 1: "ill"})
        offsets = np.exp(np.random.default_rng(1).normal(0, 1, self.X.shape[1]))
        new = self.X * offsets / (self.X * offsets + 1 - self.X)
        controls = self.y.index[self.y == 0][:10]
        estimator = miracle.MiracleClassifier(self.knowledge, control="well", **QUICK).fit(self.X, names)
        self.assertEqual(set(estimator.predict(new)), {"well"})
        self.assertGreater(estimator.score(new, names, controls=controls), 0.85)
        with self.assertRaisesRegex(ValueError, "`control` set"):
            estimator.set_params(control=None).fit(self.X, names).predict(new, controls=controls)

    def test_unlabelled_frames_count(self):
        cohort = miracle.Cohort("d", self.X[:30], self.y[:30])
        alone, helped = (
            miracle.fit(cohort, self.knowledge, unlabelled=more, **QUICK).predict(self.X)
            for more in (None, self.X[30:])
        )
        self.assertFalse(alone.equals(helped))

    def test_scikit_learns_checks(self):
        columns = [f"x{k}" for k in range(30)]
        knowledge = miracle.Knowledge({name: name for name in columns}, {name: [name] for name in columns})
        # Some checks draw X from 0 to 1, and the others from a normal distribution.
        as_betas, as_m_values = (
            self.failed_checks(miracle.MiracleClassifier(knowledge, m_values=kind, **QUICK)) for kind in (False, True)
        )
        cannot_apply = {
            "check_fit_idempotent": "too extreme for an M-value",  # X lies around 100
            "check_fit_check_is_fitted": "too extreme for an M-value",
            "check_n_features_in": "too extreme for an M-value",
        }
        self.assertEqual(as_betas.keys() & as_m_values.keys(), cannot_apply.keys())
        for check, cause in cannot_apply.items():
            self.assertIn(cause, as_m_values[check])

    def test_the_manuals_code_runs(self):
        for page, printed in (("docs/python.md", "p_given_scale"), ("README.md", "0.9")):
            code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
            done = subprocess.run([sys.executable, "-c", code], cwd=self.dir, capture_output=True, text=True)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn(printed, done.stdout)

    def test_python_copies_no_matrix(self):
        wide = pd.DataFrame(np.tile(self.X.to_numpy(), (20, 1)), columns=self.X.columns)
        model = miracle.MiracleClassifier(self.knowledge, **QUICK).fit(self.X, self.y)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        model.predict(wide)
        self.assertLess(tracemalloc.get_traced_memory()[1], wide.to_numpy().nbytes / 4)

    def test_other_threads_run_and_an_interrupt_ends_a_fit(self):
        endless = {"epochs": (10**6, 0, 0), "no_early_stop": True, "quiet": True}
        threading.Thread(target=lambda: (time.sleep(0.3), signal.raise_signal(signal.SIGINT))).start()
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.assertRaises(KeyboardInterrupt):
            miracle.fit(self.cohorts, self.knowledge, **endless)

    def test_a_forked_process_can_predict(self):
        model = miracle.fit(self.cohorts, self.knowledge, **QUICK)
        model.predict(self.X)
        child = multiprocessing.get_context("fork").Process(target=model.predict, args=[self.X], daemon=True)
        child.start()
        child.join(120)
        self.assertEqual(child.exitcode, 0)
