#!/usr/bin/env python3
"""What MIRACLE's autoencoder and classifiers are for, with default settings: signals that no linear rule finds, many
classes, samples with few probes, hidden probes and ages. It needs NumPy, SciPy and pandas, and ../shared/designs."""

import importlib
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from miracle_accuracy import evaluate, ontology, train
from studies import Bench, Result, main

Frame = Any  # samples by probes, or a sample sheet
CLASSES = ["glioma", "syndromes", "methped"]
SEEDS = 3
ABLATIONS = {
    "untrained": "--epochs 0",
    "no decoder": "--alpha 0",
    "no masking": "--dropout 0",
    "no site rule": "--no-site-rules",
}


def designs(bench: Bench) -> Any:
    sys.path.append(str(bench.data.parent / "designs"))
    return importlib.import_module("signals")


def save(bench: Bench, name: str, betas: Frame, sheet: Frame = None) -> list[Path]:
    stem = bench.scratch / name
    np.save(f"{stem}.npy", np.ascontiguousarray(betas.to_numpy(), "f4"))
    Path(f"{stem}.samples.txt").write_text("\n".join(betas.index) + "\n")
    Path(f"{stem}.probes.txt").write_text("\n".join(betas.columns) + "\n")
    if sheet is None:
        return [Path(f"{stem}.npy")]
    sheet.to_csv(f"{stem}.tsv", sep="\t", index_label="sample")
    return [Path(f"{stem}.npy"), Path(f"{stem}.tsv")]


def load(bench: Bench, name: str) -> tuple[Frame, Frame]:
    directory = bench.data / "cohorts"
    sheet = pd.read_csv(directory / f"{name}.samples.tsv", sep="\t", index_col=0)
    betas = pd.read_csv(directory / f"{name}.betas.tsv.gz", sep="\t", index_col=0).T.loc[sheet.index]
    betas.index = sheet.index = [f"s{i}" for i in range(len(sheet))]
    return betas, sheet


def apply(bench: Bench, command: str, model: list[Any], betas: Frame, *options: str) -> Frame:
    out = bench.scratch / "applied.tsv"
    bench.call("miracle", command, *model, "--betas", *save(bench, "new", betas), "--out", out, *options)
    return pd.read_csv(out, sep="\t", index_col=0)


def frames(bench: Bench, betas: Any, labels: Any) -> tuple[Frame, Frame]:
    ids = [f"s{i}" for i in range(len(labels))]
    return pd.DataFrame(betas, ids, designs(bench).GENE.index), pd.DataFrame({"label": labels}, ids)


def test_auroc(bench: Bench, betas: Frame, sheet: Frame, *options: Any, training: int = 400) -> float:
    """On the last 400 samples. Options come first, so that they may replace the ontology."""
    cohort = ["--cohort", "d", *save(bench, "train", betas[:training], sheet[:training])]
    model = train(bench, *cohort, *(options if "--annotation" in options else [*options, *ontology(bench, "hm27")]))
    (task,) = evaluate(bench, *model, "--cohort", "d", *save(bench, "test", betas[-400:], sheet[-400:]))
    return float(task["auroc"])


def nonlinear(bench: Bench) -> Iterator[Result]:
    for kind in designs(bench).KINDS:
        draws = (designs(bench).draw(kind, bench.seed + seed)[:2] for seed in range(SEEDS))
        found = [test_auroc(bench, *frames(bench, *draw)) for draw in draws]
        yield f"`{kind}`", f"{fmean(found):.3f} (lowest {min(found):.3f})"


def invented(bench: Bench) -> Iterator[Result]:
    """Kinds of signal that had no part in the design, each beside the AUROC of its true rule."""

    def threshold(people: Any) -> tuple[Any, Any]:
        """Any two of five pathways are high."""
        liability = np.sort(people.activity[:5], axis=0)[-2]
        return people.labels(liability), liability

    def decoupled(people: Any) -> tuple[Any, Any]:
        """Three pathways move together in controls, and each by itself in cases."""
        labels = np.arange(people.activity.shape[1]) % 2
        common = people.activity[0].copy()
        people.activity[:3] = np.where(labels, people.activity[3:6], 0.9 * common + 0.44 * people.activity[3:6])
        people.activity[3:6] = people.rng.normal(size=(3, len(labels)))
        return labels, people.activity[:3].var(axis=0)

    def flipped_sites(people: Any) -> tuple[Any, Any]:
        """Twenty sites outside any module differ in cases, one way or the other by the sign of a factor."""
        labels = np.arange(people.activity.shape[1]) % 2
        sites, side = people.rng.choice(len(people.noise), 20, replace=False), np.sign(people.factors[0])
        people.noise[sites] += 1.0 * labels * side
        return labels, people.noise[sites].sum(axis=0) * side

    for kind in (threshold, decoupled, flipped_sites):
        found, best = [], []
        for seed in range(SEEDS):
            people = designs(bench).Population(bench.seed + seed, 800)
            labels, truth = kind(people)
            found.append(test_auroc(bench, *frames(bench, people.betas(), labels)))
            best.append((truth[labels == 1][:, None] > truth[labels == 0]).mean())
        yield f"`{kind.__name__}`", f"{fmean(found):.3f}; true rule {fmean(best):.3f}"


def stratified_folds(labels: Frame, draw: Any) -> Any:
    order = draw.permutation(len(labels))
    order = order[np.argsort(labels.to_numpy()[order], kind="stable")]
    return np.argsort(order) % 5


def sparse_forms(betas: Frame, draw: Any) -> dict[str, Frame]:
    tenth = betas.where(draw.random(betas.shape) < 0.1)
    return {"all": betas, "a tenth": tenth, "reads": (draw.random(betas.shape) < tenth).where(tenth.notna()) * 1.0}


def top_classes(bench: Bench, name: str, *options: Any) -> str:
    """Five folds. A sample that is not judged counts as wrong."""
    betas, sheet = load(bench, name)
    draw = np.random.default_rng(bench.seed)
    folds = stratified_folds(sheet["label"], draw)
    calls: dict[str, list[Frame]] = {}
    for fold in range(5):
        kept = folds != fold
        cohort = ["--cohort", "y", *save(bench, "train", betas[kept], sheet[kept][["label"]])]
        model = train(bench, *cohort, *ontology(bench, "hm450"), *options)
        for form, new in sparse_forms(betas[~kept], draw).items():
            calls.setdefault(form, []).append(apply(bench, "predict", model, new.astype(float)).fillna(0))
    parts = []
    for form, tables in calls.items():
        found = pd.concat(tables).loc[sheet.index]
        is_right = (found.idxmax(axis=1) == "y=" + sheet["label"]) & (found.sum(axis=1) > 0)
        is_sure = found.max(axis=1) > 0.9
        parts.append(
            f"{form} {is_right.mean():.3f} ({is_right[is_sure].sum()} of {is_sure.sum()} above 0.9 right, "
            f"{(found.sum(axis=1) == 0).sum()} NA)"
        )
    return "; ".join(parts)


def classes(bench: Bench) -> Iterator[Result]:
    for name in CLASSES:
        yield f"`{name}`", top_classes(bench, name)


def best_ridge(known: Any, new: Any, is_given: Any) -> float:
    """The share of the hidden probes' variance that ridge restores, at the scaling and penalty best on `new`."""
    errors = []
    for scale in (known.std(axis=0) + 1e-6, np.ones(known.shape[1])):
        x, given = ((values - known.mean(axis=0))[:, is_given] / scale[is_given] for values in (known, new))
        left, sizes, right = np.linalg.svd(x, full_matrices=False)
        hidden, truth = ((values - known.mean(axis=0))[:, ~is_given] for values in (known, new))
        for penalty in np.logspace(-2, 4, 13):
            restored = (given @ right.T * (sizes / (sizes**2 + penalty))) @ (left.T @ hidden)
            errors.append(((restored - truth) ** 2).sum() / (truth**2).sum())
    return float(1 - min(errors))


def restored_shares(bench: Bench, name: str, *options: Any) -> str:
    betas, sheet = load(bench, name)
    betas = betas.fillna(betas.mean())
    draw = np.random.default_rng(bench.seed)
    is_new = draw.random(len(betas)) < 0.2
    known, new = betas[~is_new], betas[is_new]
    cohort = ["--cohort", "y", *save(bench, "train", known, sheet[~is_new][["label"]])]
    model = train(bench, *cohort, *ontology(bench, "hm450"), *options)
    parts = []
    for share in (0.7, 0.1):
        is_given = draw.random(betas.shape[1]) < share
        restored = apply(bench, "reconstruct", model, new.loc[:, is_given]).T
        hidden = betas.columns[~is_given]
        ours = 1 - ((restored - new)[hidden] ** 2).sum().sum() / ((known.mean() - new)[hidden] ** 2).sum().sum()
        parts.append(
            f"from {share:.0%}: {ours:.3f}, ridge {best_ridge(known.to_numpy(), new.to_numpy(), is_given):.3f}"
        )
    return "; ".join(parts)


def restoration(bench: Bench) -> Iterator[Result]:
    for name in ("glioma", "colon", "ra"):
        yield f"Hidden probes of `{name}`", restored_shares(bench, name)


def ages(bench: Bench) -> Iterator[Result]:
    betas, sheet = load(bench, "blood_age")
    tables = []
    for study in sheet["study"].unique():
        kept = sheet["study"] != study
        cohort = ["--cohort", "age", *save(bench, "train", betas[kept], sheet[kept][["age"]]), "--trait", "age=age"]
        tables.append(apply(bench, "predict", train(bench, *cohort, *ontology(bench, "hm450")), betas[~kept]))
    found = pd.concat(tables)["age"]
    yield (
        "`blood_age`, each study left out",
        f"mean absolute error {(found - sheet['age']).abs().mean():.2f}; {(found < 0).sum()} negative; "
        f"{found.isna().sum()} NA",
    )


def random_ontology(bench: Bench) -> list[Any]:
    """The 27k array's, with the genes dealt out anew."""
    genes = designs(bench).GENE
    pd.Series(random.Random(bench.seed).sample(list(genes), len(genes)), genes.index, name="genes").to_csv(
        bench.scratch / "shuffled.tsv", sep="\t"
    )
    return ["--annotation", bench.scratch / "shuffled.tsv", *ontology(bench, "hm27")[2:]]


def ablations(bench: Bench) -> Iterator[Result]:
    options: dict[str, list[Any]] = {"whole": []} | {name: words.split() for name, words in ABLATIONS.items()}
    for kind in designs(bench).KINDS:
        data = frames(bench, *designs(bench).draw(kind, bench.seed)[:2])
        runs = options | {"random ontology": random_ontology(bench)}
        yield f"`{kind}`", "; ".join(f"{name} {test_auroc(bench, *data, *words):.3f}" for name, words in runs.items())
    for name, words in options.items():
        for cohort in CLASSES[:2]:
            yield f"`{cohort}`, {name}", top_classes(bench, cohort, *words)
        yield f"Hidden probes of `glioma`, {name}", restored_shares(bench, "glioma", *words)


def unlabelled(bench: Bench) -> Iterator[Result]:
    for kind in ("linear", "u_shape"):
        alone, helped = [], []
        for seed in range(SEEDS):
            betas, sheet = frames(bench, *designs(bench).draw(kind, bench.seed + seed, 960)[:2])
            alone.append(test_auroc(bench, betas, sheet, training=60))
            more = ["--unlabelled", *save(bench, "more", betas[60:560])]
            helped.append(test_auroc(bench, betas, sheet, *more, training=60))
        yield f"`{kind}`, 60 labelled samples", f"{fmean(alone):.3f}; with 500 unlabelled {fmean(helped):.3f}"


if __name__ == "__main__":
    main(__doc__, [nonlinear, invented, classes, restoration, ages, ablations, unlabelled])
