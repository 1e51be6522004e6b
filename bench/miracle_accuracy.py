#!/usr/bin/env python3
"""MIRACLE's accuracy with default settings: simulated signals, real cohorts, what each part adds, and other studies."""

import random
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from studies import Bench, Result, main, read_table

BLOOD = ["charge", "crohn", "fragilex", "kabuki", "parkinson", "sotos"]
LUPUS = ["lupus_children", "lupus_adults"]
SIMULATED = ["disease1", "disease2", "disease3", "disease4"]
SIGNALS = ["coherent", "mixed", "sparse", "dense", "subtypes"]
ARRAYS = dict.fromkeys([*LUPUS, "p53", "bcr_abl"], "genes") | {"saliva": "saliva", "bipolar": "hm27"}
PARTS = "random_ontology,single_task,no_decoder,untrained,no_masking,no_site_rule"


def cohorts(directory: Path, names: list[str], suffix: str = "", part: str = "") -> list[Any]:
    files = [(n, directory / f"{n}{part}.betas.tsv{suffix}", directory / f"{n}{part}.samples.tsv") for n in names]
    return [word for one in files for word in ("--cohort", *one)]


def ontology(bench: Bench, array: str) -> list[Any]:
    directory = bench.data / "ontology"
    return ["--annotation", directory / f"{array}.tsv.gz", "--pathways", directory / "reactome.gmt"]


def real(bench: Bench, names: list[str]) -> list[Any]:
    return [*cohorts(bench.data / "cohorts", names, ".gz"), *ontology(bench, ARRAYS.get(names[0], "hm450"))]


def simulated(bench: Bench, signal: str, seed: int = 0, test_samples: int = 0) -> list[Any]:
    design = ["--signal", signal, "--cohorts", 3, "--test-samples", test_samples]
    bench.call("miracle", "simulate", *ontology(bench, "hm27"), *design, "--out", bench.scratch, seed=seed)
    return [*cohorts(bench.scratch, SIMULATED[:3]), *ontology(bench, "hm27")]


def cross_validate(bench: Bench, *arguments: Any, seed: int = 0) -> list[Any]:
    return list(bench.metrics("miracle", "cv", *arguments, seed=seed)["tasks"].values())


def train(bench: Bench, *arguments: Any, seed: int = 0) -> list[Any]:
    bench.call("miracle", "train", *arguments, "--out", bench.scratch / "model", seed=seed)
    return ["--model", bench.scratch / "model" / "model.miracle"]


def evaluate(bench: Bench, *arguments: Any) -> list[Any]:
    return list(bench.metrics("miracle", "evaluate", *arguments)["tasks"].values())


def summary(tasks: list[Any]) -> str:
    methods = {"MIRACLE": tasks} | {m: [t["baselines"][m] for t in tasks] for m in tasks[0].get("baselines", {})}
    return "; ".join(f"{method} {fmean(s['auroc'] for s in scores):.3f}" for method, scores in methods.items())


def signals(bench: Bench) -> Iterator[Result]:
    for signal in SIGNALS:
        tasks = []
        for seed in range(3):
            model = train(bench, *simulated(bench, signal, seed, 300), seed=seed)
            tasks += evaluate(bench, *model, *cohorts(bench.scratch, SIMULATED[:3], part=".test"))
        unjudged = sum(task["unjudged"] for task in tasks)
        yield f"`{signal}`", f"{summary(tasks)}; Brier {fmean(t['brier'] for t in tasks):.3f}; {unjudged} NA of 2,700"


def over_seeds(bench: Bench, *arguments: Any) -> list[list[Any]]:
    """By task, then by seed."""
    runs = [cross_validate(bench, *arguments, "--repeats", 1, seed=seed) for seed in range(3)]
    return [list(task) for task in zip(*runs, strict=True)]


def cohorts_alone(bench: Bench) -> Iterator[Result]:
    for name in ("ra", "p53", "bcr_abl", *LUPUS, "saliva", "colon", "bipolar", *BLOOD):
        yield f"`{name}`", summary(over_seeds(bench, *real(bench, [name]))[0])
    options = "--group slide --adjust slide"
    yield f"`ra {options}`", summary(over_seeds(bench, *real(bench, ["ra"]), *options.split())[0])


def blood(bench: Bench) -> Iterator[Result]:
    tasks = over_seeds(bench, *real(bench, BLOOD))
    yield "The six blood cohorts, mean", summary([run for task in tasks for run in task])
    for name, task in zip(BLOOD, tasks, strict=True):
        yield f"`{name}` among them", summary(task)


def parts(bench: Bench) -> Iterator[Result]:
    for signal in SIGNALS:
        methods = ["--repeats", 1, "--baselines", f"ridge,elastic_net,{PARTS}"]
        yield f"`{signal}`", summary(cross_validate(bench, *simulated(bench, signal), *methods))
    for name, names in (("Blood", BLOOD), ("`ra`", ["ra"])):
        yield name, summary(cross_validate(bench, *real(bench, names), "--repeats", 1, "--baselines", PARTS))


def noise(bench: Bench) -> Iterator[Result]:
    sim = bench.scratch
    tasks: list[Any] = []
    design = "--cohorts 1 --samples 100 --sites 20000 --genes 8000 --pathway-count 1500 --effect 0"
    for seed in range(10):
        bench.call("miracle", "simulate", *design.split(), "--out", sim, seed=seed)
        files = ["--annotation", sim / "annotation.tsv", "--pathways", sim / "pathways.gmt"]
        tasks += cross_validate(bench, *cohorts(sim, SIMULATED[:1]), *files, "--repeats", 1, seed=seed)
    yield "Noise, 100 × 20,000, 10 seeds", f"{summary(tasks)}; Brier {fmean(t['brier'] for t in tasks):.3f}"


def foreign_controls(bench: Bench) -> Iterator[Result]:
    model = train(bench, *real(bench, BLOOD))
    shares = {}
    for name in BLOOD:
        _, _, betas, sheet = cohorts(bench.data / "cohorts", [name], ".gz")
        bench.call("miracle", "predict", *model, "--betas", betas, "--out", bench.scratch / "p.tsv")
        healthy = {row["sample"] for row in read_table(sheet) if row["label"] == "0"}
        rows = [row for row in read_table(bench.scratch / "p.tsv") if row["sample"] in healthy]
        for task in BLOOD:
            shares[name, task] = fmean(row[task] != "NA" and float(row[task]) > 0.9 for row in rows)
    (name, task), share = max(shares.items(), key=lambda item: item[1])
    yield "Blood controls above 0.9, at worst", f"{share:.1%}, of `{name}` for `{task}`"


def shifted_arrays(bench: Bench) -> Iterator[Result]:
    model = train(bench, *simulated(bench, "coherent", test_samples=300))
    _, name, betas, sheet = cohorts(bench.scratch, SIMULATED[:1], part=".test")
    header, *rows = [line.split("\t") for line in betas.read_text().splitlines()]
    for label, factor, power in (("as they are", 1, 1), ("+ 0.15", 1.1618, 1), ("× 1.1", 1, 1.1)):
        odds = [[factor * (float(beta) / (1.000001 - float(beta))) ** power for beta in row[1:]] for row in rows]
        lines = [[row[0], *(f"{o / (1 + o):.4f}" for o in each)] for row, each in zip(rows, odds, strict=True)]
        betas.write_text("".join("\t".join(line) + "\n" for line in [header, *lines]))
        (task,) = evaluate(bench, *model, "--cohort", name, betas, sheet)
        yield f"`coherent`, test logits {label}", f"accuracy {task['accuracy']:.3f}"


def anchored(bench: Bench) -> Iterator[Result]:
    for source, target in (LUPUS, LUPUS[::-1]):
        model = train(bench, *real(bench, [source]))
        cohort = cohorts(bench.data / "cohorts", [target], ".gz")
        healthy = [row["sample"] for row in read_table(cohort[3]) if row["label"] == "0"]
        tasks = []
        for seed in range(10):
            (bench.scratch / "ids").write_text("\n".join(random.Random(bench.seed + seed).sample(healthy, 10)))
            tasks += evaluate(bench, *model, *cohort, "--controls", bench.scratch / "ids")
        (alone,) = evaluate(bench, *model, *cohort)
        balanced = [task["balanced_accuracy"] for task in tasks]
        yield (
            f"`{source}` on `{target}`",
            f"with 10 controls, 10 draws: balanced accuracy {fmean(balanced):.3f} (lowest {min(balanced):.3f}), "
            f"AUROC {fmean(t['auroc'] for t in tasks):.3f}; without: {alone['unjudged']} NA of {alone['samples']}",
        )


def weightings(bench: Bench) -> Iterator[Result]:
    data = [*real(bench, BLOOD), "--baselines", "none", "--repeats", 1]
    for name in ("uniform", "pwinval", "rw", "groupdro", "gradnorm", "mgda"):
        yield (
            f"Blood, `{name}`",
            summary(cross_validate(bench, *data, "--weighting", name)),
        )
    literal = "--start random --activation relu --hidden 32 --dropout 0 --decay 0 --drop-unannotated --ensemble 1"
    yield (
        "Blood, the paper's literal model",
        summary(cross_validate(bench, *data, *literal.split(), "--variance-shrinkage", 0)),
    )


if __name__ == "__main__":
    accuracy = [signals, cohorts_alone, blood, noise, parts, weightings]
    main(__doc__, [*accuracy, foreign_controls, shifted_arrays, anchored])
