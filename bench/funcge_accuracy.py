#!/usr/bin/env python3
"""FuncGE's accuracy with default settings, on the simulations and the real data."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from studies import Bench, Result, column, main, read_table, write_table

TERMS = ["main", "z1", "z2"]


def fit_and_predict(bench: Bench, source: list[Any], train: Path, test: Path, model: str, seed: int = 0) -> list[float]:
    bench.metrics("funcge", "fit", *source, "--pheno", train, *model.split(), seed=seed)
    predicted = bench.scratch / "predicted.tsv"
    bench.call("funcge", "predict", "--model", bench.out / "model.funcge", *source, "--pheno", test, "--out", predicted)
    return column(read_table(predicted), "prediction")


def squared_error(a: list[float], b: list[float]) -> float:
    return fmean((x - y) ** 2 for x, y in zip(a, b, strict=True))


def true_and_estimated(bench: Bench) -> list[tuple[str, float, float]]:
    rows = zip(read_table(bench.scratch / "truth.tsv"), read_table(bench.out / "effects.tsv"), strict=True)
    return [(true["term"], float(true["effect"]), float(found["estimate"])) for true, found in rows]


def simulated_curves(bench: Bench, seed: int, *options: str) -> float:
    sim = bench.scratch
    bench.call("funcge", "simulate", "--out", sim, *options, seed=seed)
    model = "--outcome y --family gaussian --env z1,z2"
    predicted = fit_and_predict(
        bench, ["--curves", sim / "curves.tsv"], sim / "pheno.tsv", sim / "test.tsv", model, seed
    )
    return squared_error(predicted, column(read_table(sim / "test.tsv"), "y"))


def curve_scores(effects: list[tuple[str, float, float]], terms: list[str]) -> str:
    null = [found for name, true, found in effects if name in terms and true == 0]
    rest = [(true, found) for name, true, found in effects if name in terms and true != 0]
    scores = fmean((t - f) ** 2 for t, f in rest), fmean(f == 0 for f in null), fmean(f == 0 for _, f in rest)
    return "error {:.3f}, null found {:.3f}, wrongly zero {:.3f}".format(*scores)


def linear(bench: Bench) -> Iterator[Result]:
    errors, effects = [], []
    for seed in range(20):
        errors.append(simulated_curves(bench, seed))
        effects += true_and_estimated(bench)
    yield "Functional simulation, linear, 20 seeds", f"test MSE {fmean(errors):.4f}"
    for term in TERMS:
        yield f"its curve `{term}`", curve_scores(effects, [term])


def softplus(bench: Bench) -> Iterator[Result]:
    errors, effects = [], []
    for seed in range(20):
        errors.append(simulated_curves(bench, seed, "--softplus"))
        # Effects are reported at g's mean slope, and the slope of softplus is 1 - exp(-score).
        slope = fmean(1 - math.exp(-y) for y in column(read_table(bench.scratch / "pheno.tsv"), "y"))
        effects += [(term, true, found / slope) for term, true, found in true_and_estimated(bench)]
    yield "The same with softplus", f"test MSE {fmean(errors):.4f}"
    yield "its curves, over g's mean slope", curve_scores(effects, TERMS)


def concordance(scores: list[float], times: list[float], events: list[float]) -> float:
    rows = list(zip(scores, times, events, strict=True))
    return fmean((a > b) + (a == b) / 2 for a, first, event in rows if event for b, later, _ in rows if later > first)


def scalar(bench: Bench) -> Iterator[Result]:
    sim, results = bench.scratch, []
    for seed in range(5):
        design = "--design genes --family cox --samples 1050 --test-samples 450"
        bench.call("funcge", "simulate", "--out", sim, *design.split(), seed=seed)
        model = "--outcome time --event event --family cox --env z1,z2,z3,z4,z5"
        scores = fit_and_predict(
            bench, ["--genes", sim / "genes.tsv"], sim / "pheno.tsv", sim / "test.tsv", model, seed
        )
        test = read_table(sim / "test.tsv")
        found = [(term == "main", true != 0) for term, true, estimate in true_and_estimated(bench) if estimate != 0]
        counts = found.count((True, True)), found.count((False, True)), sum(not true for _, true in found)
        results.append((concordance(scores, column(test, "time"), column(test, "event")), *counts))
    text = "C-index {:.3f}; {:.1f} genes and {:.1f} interactions found; {:.1f} false"
    yield "Scalar simulation, Cox, 5 seeds", text.format(*map(fmean, zip(*results, strict=True)))


def tecator(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "tecator"
    rows = read_table(data / "pheno.tsv")
    train, test = write_table(bench.scratch / "a.tsv", rows[:-43]), write_table(bench.scratch / "b.tsv", rows[-43:])
    predicted = fit_and_predict(bench, ["--curves", data / "X.tsv.gz"], train, test, "--outcome fat --family gaussian")
    yield "Tecator `fat`, last 43 rows", f"RMSE {squared_error(predicted, column(rows[-43:], 'fat')) ** 0.5:.2f}"


def peak(bench: Bench, arguments: list[Any], main_effect: bool) -> str:
    bench.metrics("funcge", "fit", *arguments)
    rows = [row for row in read_table(bench.out / "effects.tsv") if (row["term"] == "main") == main_effect]
    largest = max(rows, key=lambda row: abs(float(row["estimate"])))
    return f"{float(largest['position']) / 1e6:.1f} Mb" if float(largest["estimate"]) else "none"


def mice(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "mice_hs"
    files = ["--genotypes", data / "geno.bed", "--pheno", data / "pheno.tsv"]
    cd8 = [*files, *"--region 17 --outcome cd8 --family gaussian --env male".split()]
    r2 = bench.metrics("funcge", "cv", *cd8)["r2"]
    yield "Mice `cd8`, chromosome 17", f"R² {r2:.3f}; largest main effect at {peak(bench, cd8, True)}"
    auroc = bench.metrics("funcge", "cv", *files, *"--region 7 --outcome albino --family binary".split())["auroc"]
    yield "Mice `albino`, chromosome 7", f"AUROC {auroc:.4f}"


def rice(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "rice44k"
    common = ["--genotypes", data / "geno.bed", "--pheno", data / "pheno_long.tsv"]
    common += "--region 6:7000000-12000000 --outcome flowering_time --family gaussian --group id".split()
    interacting = [*common, "--env", "site", "--adjust", "pc1,pc2,pc3,pc4"]
    r2 = bench.metrics("funcge", "cv", *interacting)["r2"]
    additive = bench.metrics("funcge", "cv", *common, "--adjust", "site,pc1,pc2,pc3,pc4")["r2"]
    place = peak(bench, interacting, False)
    yield "Rice flowering time", f"R² {r2:.3f}, and {additive:.3f} without interactions"
    rows = [row for row in read_table(bench.out / "effects.tsv") if row["term"] != "main"]
    near = [row for row in rows if abs(float(row["position"]) - 9.3e6) <= 1e6]
    share = max(map(abs, column(near, "estimate"))) / max(map(abs, column(rows, "estimate")))
    selected = fmean(estimate != 0 for estimate in column(rows, "estimate"))
    yield "its interactions", f"{selected:.0%} not zero; largest at {place}, {share:.0%} of that within 1 Mb of 9.3 Mb"


def clinical(bench: Bench) -> Iterator[Result]:
    cox = "--outcome time --event event --family cox"
    cases = [
        ("pbc_landmark", "--curves", "X_long.tsv.gz", f"--value log_bili {cox}", "age,female,trt,edema"),
        ("sofa_landmark", "--curves", "X.tsv.gz", cox, "age,male,charlson"),
        ("nki70", "--genes", "G.tsv.gz", cox, "age,diam_gt2cm,nodes_ge4,er_pos,grade"),
        ("dti", "--curves", "X_cca.tsv.gz", "--outcome case --family binary", "female"),
    ]
    for name, kind, file, model, variables in cases:
        data = bench.data / "gxe" / name
        common = [kind, data / file, "--pheno", data / "pheno.tsv", *model.split()]
        key = "c_index" if "cox" in model else "auroc"
        scores = [
            fmean(bench.metrics("funcge", "cv", *common, role, variables, seed=seed)[key] for seed in range(5))
            for role in ("--env", "--adjust")
        ]
        yield f"`{name}`, 5 seeds", f"{key} {scores[0]:.3f} with `--env`, {scores[1]:.3f} with `--adjust`"


if __name__ == "__main__":
    main(__doc__, [linear, softplus, scalar, tecator, mice, rice, clinical])
