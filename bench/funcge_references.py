#!/usr/bin/env python3
"""`funcge scan` beside R's fits and exact tests, in sibships, and in the far tail.

It needs NumPy, SciPy, pandas, and R with its package survival.
"""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from funcge_designs import mean_square, standardised
from funcge_scan import write_bed
from studies import Bench, Result, main

OUTCOMES = {
    "y": "--outcome y --family gaussian",
    "case": "--outcome case --family binary",
    "survival": "--outcome time --event event --family cox",
}
FITS_IN_R = """
library(survival); d <- read.delim("r.tsv")
for (g in d[grep("^g", names(d))]) cat(coef(glm(d$case ~ g, binomial))[2], coef(coxph(Surv(d$time, d$event) ~ g)),
                                       fisher.test(g > 0, d$case)$p.value, "\\n")
"""


def variants(bench: Bench, table: pd.DataFrame, options: str, stem: str = "geno") -> pd.DataFrame:
    table.to_csv(bench.scratch / "p.tsv", sep="\t", index=False, float_format="%.7g")
    files = ["--genotypes", bench.scratch / f"{stem}.bed", "--pheno", bench.scratch / "p.tsv"]
    bench.call("funcge", "scan", *files, *options.split(), "--out", bench.out)
    return pd.read_csv(bench.out / "variants.tsv", sep="\t").dropna(subset="p")


def sibships(bench: Bench, people: int, siblings: int, seed: int) -> pd.DataFrame:
    design = bench.data.parent / "designs" / "families.py"
    subprocess.run(
        [str(word) for word in (sys.executable, design, people, 10_000, siblings, seed, bench.scratch)], check=True
    )
    return pd.read_csv(bench.scratch / "pheno.tsv", sep="\t")


def squares(bench: Bench, table: pd.DataFrame, outcome: str) -> list[float]:
    """The mean χ² of planted main effects and interactions, and then of null ones."""
    found = variants(bench, table, f"{OUTCOMES[outcome]} --env e")
    planted = found.merge(pd.read_csv(bench.scratch / "truth.tsv", sep="\t"))
    return [
        mean_square(rows["p"][rows["term"] == term])
        for rows in (planted, found[found["chr"] % 2 == 0])
        for term in ("main", "e")
    ]


def families(bench: Bench) -> Iterator[Result]:
    """Each pair of figures is for the main effect and the interaction."""
    seeds = range(bench.seed, bench.seed + 5)
    small, large = [], []
    for seed in seeds:
        table = sibships(bench, 5200, 20, seed)
        small.append([squares(bench, rows, "y") for rows in (table, table[:4980])])
    ratios = np.divide(*np.swapaxes(small, 0, 1))[:, :2]
    yield (
        "Planted χ² of 5,200 people over the first 4,980",
        f"{ratios.mean(0).round(2)}; least {ratios.min(0).round(2)}",
    )
    for seed in seeds:
        table = sibships(bench, 20_000, 4, seed)
        large.append([squares(bench, table, outcome) for outcome in OUTCOMES])
    for outcome, runs in zip(OUTCOMES, np.swapaxes(large, 0, 1), strict=True):
        means, nulls = runs.mean(0), runs[:, 2:]
        yield (
            f"20,000 people, {outcome}",
            f"planted χ² {means[:2].round(1)}; null {means[2:].round(3)}, from {nulls.min():.2f} to {nulls.max():.2f}",
        )


def unlinked(bench: Bench, g: Any) -> pd.DataFrame:
    """Writes variants × people on 20 chromosomes, and starts their table."""
    write_bed(
        bench.scratch / "geno", g.shape[1], [(1 + 20 * j // len(g), 1000 * (j + 1)) for j in range(len(g))], iter([g])
    )
    return pd.DataFrame({"id": [f"s{i}" for i in range(g.shape[1])]})


def rare(bench: Bench) -> Iterator[Result]:
    """30 studies of 4,000 people with about 3% cases. One variant, at 0.5 to 2%, has an odds ratio of 8."""
    draw, rows = np.random.default_rng(bench.seed), []
    for _ in range(30):
        g = draw.binomial(2, np.r_[draw.uniform(0.005, 0.02), draw.uniform(0.05, 0.5, 1999)], (4000, 2000)).T
        time, end = draw.exponential(np.exp(-1.5 * g[0])), draw.exponential(0.08, 4000)
        table = unlinked(bench, g).assign(time=np.minimum(time, end), event=1 * (time < end), g=g[0])
        table["case"] = 1 * (draw.random(4000) < 1 / (1 + np.exp(3.6 - np.log(8) * g[0])))
        table.to_csv(bench.scratch / "r.tsv", sep="\t", index=False)
        peer = subprocess.run(["Rscript", "-e", FITS_IN_R], cwd=bench.scratch, check=True, capture_output=True)
        odds, hazard = (variants(bench, table, OUTCOMES[name]).iloc[0] for name in ("case", "survival"))
        rows.append([odds["effect"], hazard["effect"], odds["p"], *map(float, peer.stdout.split())])
    ours, theirs = np.hsplit(np.array(rows), 2)
    ours[:, 2], theirs[:, 2] = np.log(ours[:, 2]), np.log(theirs[:, 2])
    for name, ratios in zip(
        ("Log odds ratio over glm's", "Log hazard ratio over coxph's", "Log p over Fisher's"),
        (ours / theirs).T,
        strict=True,
    ):
        yield name, f"{np.median(ratios):.3f}, from {ratios.min():.2f} to {ratios.max():.2f}"
    yield "At 5e-8", f"{np.sum(ours[:, 2] < np.log(5e-8))} of 30; Fisher's test {np.sum(theirs[:, 2] < np.log(5e-8))}"


def covariate(bench: Bench) -> Iterator[Result]:
    """A variant interacts with one of three covariates, whose correlation with the exposure is 0.6."""
    draw, p = np.random.default_rng(bench.seed), []
    for _ in range(40):
        g = draw.binomial(2, draw.uniform(0.2, 0.5, 1000), (3000, 1000)).T
        a, b, c, own, noise = draw.normal(size=(5, 3000))
        table = unlinked(bench, g).assign(
            a=a, b=b, c=c, e=0.6 * a + 0.3 * b + 0.74 * own, y=0.3 * standardised(g[0]) * a + noise
        )
        p.append(variants(bench, table, f"{OUTCOMES['y']} --env e --adjust a,b,c")["p"].iloc[1])
    yield "Its interaction with the exposure, at 0.05", f"{np.sum(np.array(p) < 0.05)} of {len(p)}"


def tails(bench: Bench) -> Iterator[Result]:
    """100,000 unlinked variants at 0.5 to 50% in 3,000 people, with ten outcomes of each kind."""
    draw, total = np.random.default_rng(bench.seed), np.zeros(2, int)
    frequencies = np.exp(draw.uniform(np.log(0.005), np.log(0.5), (100_000, 1))).astype("f4")
    table = unlinked(bench, sum((draw.random((100_000, 3000), "f4") < frequencies).view("u1") for _ in range(2)))
    e = table["e"] = draw.normal(size=3000)
    for kind in ("gaussian", "skewed", "binary", "poisson", "cox"):
        for k in range(10):
            y = 0.3 * e + draw.normal(size=3000)
            table[f"y{k}"] = {"gaussian": y, "binary": 1 * (y > 1.7), "poisson": draw.poisson(np.exp(0.5 * y))}.get(
                kind, np.exp(0.6 * y)
            )
            table[f"event{k}"] = 1 * (draw.random(3000) < 0.3)
        options = f"--env e --family {kind.replace('skewed', 'gaussian')} --outcome " + ",".join(
            f"y{k}" for k in range(10)
        )
        found = variants(
            bench, table, options + (" --event " + ",".join(f"event{k}" for k in range(10))) * (kind == "cox")
        )
        low = found["term"][found["p"] < 1e-5]
        total += len(low), len(found)
        yield (
            f"{kind}, at 1e-5",
            f"{np.sum(low == 'main')} main effects and {np.sum(low == 'e')} interactions of {len(found):,} tests",
        )
    yield "All", f"{total[0]} of {total[1]:,}"


if __name__ == "__main__":
    main(__doc__, [families, rare, covariate, tails])
