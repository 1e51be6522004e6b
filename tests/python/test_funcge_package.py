"""FuncGE from Python, beside the program."""

import pickle

import numpy as np
import pandas as pd
from package_harness import PackageTest, read_frame, simulate_genome
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import column_or_1d

import funcge


class Uncensored:
    """The checks give one outcome a sample, which a survival model refuses. This makes it a time and an event."""

    def _outcome(self, y):
        y = column_or_1d(y, dtype=float, warn=True)
        return super()._outcome(np.column_stack([y - y.min() + 2, np.ones(len(y))]))


class UncensoredCurves(Uncensored, funcge.FuncGESurvival):
    pass


class UncensoredGenes(Uncensored, funcge.ScalarGESurvival):
    pass


class Funcge(PackageTest):
    def simulate(self, **options):
        funcge.simulate(self.dir, samples=200, test_samples=0, **options)
        kind = options.get("design", "curves")
        read = funcge.read_genes if kind == "genes" else funcge.read_curves
        return read(self.dir / f"{kind}.tsv"), read_frame(self.dir / "pheno.tsv", index_col=0)

    def test_a_seed_gives_the_programs_results(self):
        curves, pheno = self.simulate()
        model = {"outcome": "y", "family": "gaussian", "env": ["z1", "z2"], "seed": 3}
        files = "--curves curves.tsv --pheno pheno.tsv".split()
        words = [*files, *"--outcome y --family gaussian --env z1,z2 --seed 3 --out f".split()]
        self.call("funcge", "explain", *words)
        found = funcge.explain(pheno[::-1], curves=curves, **model)
        for name in ("effects", "scalars", "tests", "tuning"):
            self.assert_table(found.tables[name], f"f/{name}.tsv")
        found.model.save(self.dir / "ours.funcge")
        self.assertEqual((self.dir / "ours.funcge").read_bytes(), (self.dir / "f/model.funcge").read_bytes())
        self.call("funcge", "predict", *files, "--model", "ours.funcge", "--out", "p.tsv")
        self.assert_table(funcge.load_model(self.dir / "f/model.funcge").predict(pheno, curves=curves), "p.tsv")
        self.call("funcge", "cv", *words)
        self.assert_table(funcge.cross_validate(pheno, curves=curves, **model).predictions, "f/predictions.tsv")

        X = curves.rename(columns=str).join(pheno[["z1", "z2"]])
        estimator = funcge.FuncGERegressor(env=["z1", "z2"], random_state=3).fit(X, pheno["y"])
        np.testing.assert_allclose(estimator.predict(X.iloc[:, ::-1]), read_frame(self.dir / "p.tsv")["prediction"])

    def test_a_long_frame_is_read_as_its_file(self):
        curves, pheno = self.simulate()
        long = curves.stack().rename_axis(["id", "day"]).rename("marker").reset_index().sample(frac=0.5, random_state=1)
        long.to_csv(self.dir / "long.csv", index=False)
        fits = [
            funcge.fit(pheno, curves=source, value="marker", outcome="y", family="gaussian", basis_size=8).effects
            for source in (long, self.dir / "long.csv", funcge.read_curves(self.dir / "long.csv"))
        ]
        for other in fits[1:]:
            pd.testing.assert_frame_equal(fits[0], other)

    def test_genotypes_in_memory_are_scanned_as_their_file(self):
        self.call("funcge", "scan", *simulate_genome(self.dir), "--out", "s")
        parts = [funcge.read_genotypes(self.dir / "g.bed", chromosome) for chromosome in "123"]
        genome = funcge.Genotypes(
            pd.concat([part.dosages for part in parts], axis=1), pd.concat([part.variants for part in parts])
        )
        pheno = funcge.read_phenotypes(self.dir / "p.tsv")
        model = {"outcome": "y", "family": "gaussian", "env": "z"}
        for genotypes in (genome, self.dir / "g.bed"):
            found = funcge.scan(pheno, genotypes=genotypes, **model)
            for name in ("windows", "variants", "loci"):
                self.assert_table(found.tables[name], f"s/{name}.tsv")
        related = pd.DataFrame(np.corrcoef(parts[0].dosages), parts[0].dosages.index, parts[0].dosages.index)
        found = funcge.explain(pheno, genotypes=parts[1], kinship=related, **model)
        self.assertEqual(found.metrics["kinship"], "random effect")
        self.assertIn("v200", set(found.loci["id"]))
        shuffled = funcge.Genotypes(genome.dosages, genome.variants.sort_values("id").sort_values("chr", kind="stable"))
        self.assert_table(funcge.scan(pheno, genotypes=shuffled, **model).windows, "s/windows.tsv")
        genome.dosages.iloc[3, 5] = -9
        with self.assertRaisesRegex(ValueError, "dosage -9 at 'v5'"):
            funcge.scan(pheno, genotypes=genome, **model)

    def test_every_estimator_works_in_scikit_learn(self):
        for prefix, design in (("FuncGE", {}), ("ScalarGE", {"design": "genes", "gene_count": 30})):
            for suffix, family in (("Regressor", "gaussian"), ("Classifier", "binary"), ("Survival", "cox")):
                genetic, pheno = self.simulate(family=family, **design)
                X = np.column_stack([genetic, pheno.filter(regex=r"^[a-z]\d$")])
                y = pheno[["event", "time"]].to_numpy() if family == "cox" else pheno["y"].to_numpy()
                estimator = getattr(funcge, prefix + suffix)
                self.assertEqual(estimator().fit(X, y).predict(X).shape, (200,))
                chosen = clone(estimator(env=list(range(genetic.shape[1], X.shape[1]))))
                scores = cross_val_score(make_pipeline(chosen), X, y, cv=4, n_jobs=2)
                self.assertGreater(scores.mean(), 0.2 if family == "gaussian" else 0.55, estimator)
                np.testing.assert_array_equal(
                    pickle.loads(pickle.dumps(chosen.fit(X, y))).predict(X), chosen.predict(X)
                )
        survival = chosen.predict_survival(X, np.quantile(pheno["time"], [0.2, 0.8]))
        self.assertTrue((survival[:, 0] > survival[:, 1]).all())

    def test_columns_and_rows_keep_their_meaning(self):
        curves, pheno = self.simulate()
        X = curves.set_axis(range(850, 1850, 10), axis=1).assign(smokes=pheno["z1"] > 0)
        estimator = funcge.FuncGERegressor(env="smokes", basis_size=8).fit(X, pheno["y"])
        self.assertEqual(estimator.effects_["position"].agg(["min", "max"]).tolist(), [850, 1840])
        for same in (X.iloc[:, ::-1], X.convert_dtypes(), X.astype(object)):
            np.testing.assert_array_equal(estimator.predict(same), estimator.predict(X))
        with self.assertRaisesRegex(ValueError, "lacks 1 of the columns"):
            estimator.predict(X.rename(columns={850: 5}))
        with self.assertRaisesRegex(ValueError, "'smokes' is no position"):
            funcge.FuncGERegressor().fit(X, pheno["y"])

        thrice = np.repeat(np.arange(40), 3)
        noise = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 60)), curves.index[:40]).iloc[thrice]
        y = pheno["y"].iloc[thrice]
        self.assertLess(funcge.ScalarGERegressor(form="linear").fit(noise, y).score(noise, y), 0.9)

        site = pd.Series(np.arange(200) % 3, pheno.index, "category", "site")
        found = funcge.fit(pheno, curves=curves, covar=site, outcome="y", family="gaussian", basis_size=8)
        self.assertIn("site=2", set(found.scalars["term"]))

    def test_bad_input_has_the_librarys_message(self):
        curves, pheno = self.simulate()
        pheno.loc[pheno.index[7], "y"] = -999
        with self.assertRaisesRegex(ValueError, "-999"):
            funcge.FuncGERegressor().fit(curves, pheno["y"])
        with self.assertWarnsRegex(funcge.DataWarning, "left out 1 rows"):
            estimator = funcge.FuncGERegressor(missing=-999).fit(curves, pheno["y"])
        with self.assertRaisesRegex(ValueError, "same unit"):
            estimator.predict(1000 * curves)
        with self.assertRaisesRegex(ValueError, "different orders"):
            estimator.fit(curves, pheno["y"][::-1])
        with self.assertRaisesRegex(ValueError, "no column 'age'"):
            funcge.fit(pheno, curves=curves, outcome="z1", family="gaussian", env="age")

    def test_scikit_learns_checks(self):
        for estimator in (
            funcge.FuncGERegressor,
            funcge.FuncGEClassifier,
            funcge.ScalarGERegressor,
            funcge.ScalarGEClassifier,
            UncensoredCurves,
            UncensoredGenes,
        ):
            failed = self.failed_checks(estimator())
            if "Classifier" in estimator.__name__:  # a sample there lacks two of its three values, and gets no class
                self.assertIn("incomplete", failed.pop("check_estimators_pickle"))
            self.assertEqual(failed, {}, estimator)
