#!/usr/bin/env python3
"""MIRACLE's cross-validated accuracy with default settings, and the six weightings side by side."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from studies import Bench, Result, main

BLOOD = ["charge", "crohn", "fragilex", "kabuki", "parkinson", "sotos"]
SIMULATED = ["disease1", "disease2", "disease3", "disease4"]


def cohorts(directory: Path, names: list[str], suffix: str = "") -> list[Any]:
    files = [(name, directory / f"{name}.betas.tsv{suffix}", directory / f"{name}.samples.tsv") for name in names]
    return [word for one in files for word in ("--cohort", *one)]


def ontology(bench: Bench, array: str) -> list[Any]:
    directory = bench.data / "ontology"
    return ["--annotation", directory / f"{array}.tsv.gz", "--pathways", directory / "reactome.gmt"]


def real(bench: Bench, names: list[str]) -> list[Any]:
    return [*cohorts(bench.data / "cohorts", names, ".gz"), *ontology(bench, "hm450")]


def cross_validate(bench: Bench, *arguments: Any, seed: int = 0) -> dict[str, Any]:
    tasks: dict[str, Any] = bench.metrics("miracle", "cv", *arguments, seed=seed)["tasks"]
    return tasks


def summary(tasks: list[Any]) -> str:
    methods = {"MIRACLE": tasks} | {m: [t["baselines"][m] for t in tasks] for m in tasks[0].get("baselines", {})}
    return "; ".join(
        f"{method} {fmean(s['auroc'] for s in scores):.3f} (pooled {fmean(s['pooled_auroc'] for s in scores):.3f})"
        for method, scores in methods.items()
    )


def blood(bench: Bench) -> Iterator[Result]:
    tasks = cross_validate(bench, *real(bench, BLOOD))
    yield "The six blood cohorts, mean", summary(list(tasks.values()))
    for name, task in tasks.items():
        yield f"`{name}`", f"{summary([task])}; Brier {task['brier']:.3f}"


def ra(bench: Bench) -> Iterator[Result]:
    for options in ([], ["--group", "slide"]):
        yield f"`{' '.join(['ra', *options])}`", summary([cross_validate(bench, *real(bench, ["ra"]), *options)["ra"]])


def planted_cohorts(bench: Bench) -> list[Any]:
    bench.call("miracle", "simulate", *ontology(bench, "hm27"), "--effect", 0.22, "--out", bench.scratch)
    return [*cohorts(bench.scratch, SIMULATED), *ontology(bench, "hm27")]


def planted(bench: Bench) -> Iterator[Result]:
    yield "Planted pathways, d = 0.22", summary(list(cross_validate(bench, *planted_cohorts(bench)).values()))


def ablations(bench: Bench) -> Iterator[Result]:
    tasks = cross_validate(bench, *planted_cohorts(bench), "--repeats", 1, "--baselines", "single_task,random_ontology")
    yield "The same, first repeat", summary(list(tasks.values()))


def noise(bench: Bench) -> Iterator[Result]:
    sim = bench.scratch
    tasks: list[Any] = []
    design = "--cohorts 1 --samples 100 --sites 20000 --genes 8000 --pathway-count 1500 --effect 0"
    for seed in range(10):
        bench.call("miracle", "simulate", *design.split(), "--out", sim, seed=seed)
        files = ["--annotation", sim / "annotation.tsv", "--pathways", sim / "pathways.gmt"]
        tasks += cross_validate(bench, *cohorts(sim, SIMULATED[:1]), *files, seed=seed).values()
    yield "Noise, 100 × 20,000, 10 seeds", summary(tasks)


def weightings(bench: Bench) -> Iterator[Result]:
    for name in ("uniform", "pwinval", "rw", "groupdro", "gradnorm", "mgda"):
        tasks = cross_validate(bench, *real(bench, BLOOD), "--weighting", name, "--baselines", "none").values()
        yield f"Blood, `{name}`", f"{summary(list(tasks))}; Brier {fmean(task['brier'] for task in tasks):.3f}"
    literal = "--start random --activation relu --hidden 32 --dropout 0 --decay 0 --drop-unannotated --ensemble 1"
    tasks = cross_validate(bench, *real(bench, BLOOD), *literal.split(), "--variance-shrinkage", 0).values()
    yield "Blood, the paper's literal model", summary(list(tasks))


if __name__ == "__main__":
    main(__doc__, [blood, ra, planted, ablations, noise, weightings])
