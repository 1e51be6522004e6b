#!/usr/bin/env python3
"""Where FuncGE says that effects lie: loci, bands, supported stretches and genes; and whole-genome prediction.

It needs NumPy and pandas.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from funcge_designs import standardised
from funcge_scan import read_bed, seconds, write_bed
from studies import Bench, Result, main

Array = Any
TRAIT = "--outcome y --family gaussian".split()
REGIONS = [(1, 65), (2, 60), (4, 80), (7, 90), (11, 40), (13, 70)]  # chromosome and first megabase, of 20


def bump(t: Array, centre: float, width: float) -> Array:
    return np.where(abs(t - centre) < width / 2, np.cos(np.pi * (t - centre) / width) ** 2, 0)


SHAPES: dict[str, Callable[[Array, float], Array]] = {
    "a bump of 1.5 Mb": lambda t, c: bump(t, c, 1.5),
    "a bump of 4 Mb": lambda t, c: bump(t, c, 4),
    "a bump of 10 Mb": lambda t, c: bump(t, c, 10),
    "a change of sign": lambda t, c: bump(t, c - 2, 4) - bump(t, c + 2, 4),
    "a plateau of 6 Mb": lambda t, c: 1.0 * (abs(t - c) < 3),
}
LINKS: dict[str, Callable[[Array], Array]] = {
    "the identity": lambda x: x,
    "a hinge": lambda x: np.maximum(x, 0),
    "a saturating link": np.tanh,
}


def written(bench: Bench, table: pd.DataFrame) -> list[Any]:
    table.to_csv(bench.scratch / "p.tsv", sep="\t", index=False, float_format="%.6g")
    return ["--pheno", bench.scratch / "p.tsv", *TRAIT]


def table_of(bench: Bench, name: str) -> pd.DataFrame:
    return pd.read_csv(bench.out / f"{name}.tsv", sep="\t")


def loci(bench: Bench) -> Iterator[Result]:
    """An intercross of 1,200, with five chromosomes of 180 cM. The first has loci at 30, 90 and 150 cM."""
    draw, truth = np.random.default_rng(bench.seed), np.array([30, 90, 150])
    for term, signs in (("main", [1, 1, 1]), ("main", [1, -1, 1]), ("e", [1, 1, 1])):
        found, false, held = 0, 0, 0
        for _ in range(20):
            crossings = np.cumsum(draw.random((2, 5, 180, 1200)) < 0.01, 2)
            g = ((crossings + draw.integers(2, size=(2, 5, 1, 1200))) % 2).sum(0).reshape(900, -1)
            write_bed(bench.scratch / "g", 1200, [(1 + j // 180, 10**6 * (1 + j % 180)) for j in range(900)], iter([g]))
            e, noise = draw.normal(size=(2, 1200))
            y = 0.3 * (signs @ (g[truth - 1] - 1)) * (e if term == "e" else 1) + noise
            data = written(bench, pd.DataFrame({"id": [f"s{i}" for i in range(1200)], "y": y, "e": e}))
            bench.metrics("funcge", "scan", "--genotypes", bench.scratch / "g.bed", *data, "--env", "e")
            rows = table_of(bench, "loci").dropna(subset="p_window").query(f"term == '{term}'")
            own = rows[rows["chr"] == 1]
            hits = [(at, near.iloc[0]) for at in truth * 1e6 if len(near := own[abs(own["peak"] - at) <= 25e6]) > 0]
            found, false = found + len(hits), false + len(rows) - len(hits)
            held += sum(row["from"] <= at <= row["to"] for at, row in hits)
        yield f"`{term}`, signs {signs}", f"{found} of 60, with {false} false; intervals hold {held / found:.0%}"


def curves(bench: Bench, shape: str, link: str, runs: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """800 mice with R² 0.4, a main effect and one of two interactions. Gives the effects, and the stretches."""
    stem = bench.data / "gxe" / "mice_hs" / "geno"
    ids, chromosomes, positions, x = read_bed(stem)
    draw = np.random.default_rng([bench.seed, len(shape), len(link)])
    for run in range(runs):
        chromosome, start = REGIONS[run % len(REGIONS)]
        own = np.flatnonzero(
            (chromosomes == chromosome) & (positions >= start * 1e6) & (positions <= (start + 20) * 1e6)
        )
        t, rows = positions[own] / 1e6, draw.choice(len(ids), 800, replace=False)
        dosages = x[:, own] - x[:, own].min(0)
        dosages *= 2 / dosages.max(0)
        dosages = np.where(dosages[rows].mean(0) > 1, 2 - dosages, dosages)[rows]
        u = (dosages - dosages.mean(0)) * np.diff(np.r_[t[0], (t[1:] + t[:-1]) / 2, t[-1]]) * 1e6
        beta = np.array([SHAPES[shape](t, draw.choice(t[abs(t - start - 10) < 5])) for _ in range(2)])
        beta /= (u @ beta.T).std(0)[:, None]
        z1, z2, noise = draw.normal(size=(3, 800))
        signal = LINKS[link](0.6 * (u @ beta[0] + z1 * (u @ beta[1]) + 0.5 * z1 + 0.5 * z2))
        table = pd.DataFrame(
            {"id": np.array(ids)[rows], "z1": z1, "z2": z2, "y": signal + signal.std() * 1.5**0.5 * noise}
        )
        region = f"--region {chromosome}:{start * 10**6}-{(start + 20) * 10**6} --env z1,z2 --counted minor".split()
        bench.metrics("funcge", "explain", "--genotypes", stem.with_suffix(".bed"), *written(bench, table), *region)
        truth = pd.DataFrame({"term": np.repeat(["main", "z1", "z2"], len(t)), "position": np.tile(positions[own], 3)})
        yield (
            table_of(bench, "effects").merge(truth.assign(truth=0.6 * np.r_[beta.ravel(), 0 * t])),
            table_of(bench, "stretches"),
        )


def bands(bench: Bench) -> Iterator[Result]:
    for shape in SHAPES:
        rows = pd.concat(
            effects.assign(peak=effects["truth"].abs().groupby(effects["term"]).transform("max"))
            for effects, _ in curves(bench, shape, "the identity", 12)
        )
        spread, rows = np.mean(rows.query("truth == 0")["estimate"] != 0), rows.query("truth != 0")
        held, width = (
            rows["truth"].between(rows["lower"], rows["upper"]),
            (rows["upper"] - rows["lower"]) / rows["peak"],
        )
        yield (
            shape,
            f"holds {held.mean():.0%}, at {width.mean():.1f} times the peak; {spread:.0%} of the null is not zero",
        )


def stretches(bench: Bench) -> Iterator[Result]:
    for link in LINKS:
        false, touched = [], []
        for effects, found in (run for shape in list(SHAPES)[:3] for run in curves(bench, shape, link, 6)):
            true = effects.query("truth != 0")
            false += [
                not true["position"][true["term"] == row["term"]].between(row["from"], row["to"]).any()
                for _, row in found.iterrows()
            ]
            touched += list(true.groupby("term")["supported"].any())
        yield (
            link,
            f"{sum(false)} of {len(false)} stretches are false; {sum(touched)} of {len(touched)} bumps are touched",
        )


def genes(bench: Bench) -> Iterator[Result]:
    """500 genes of `tcga_hnscc`. Ten have main effects of 0.3, and five of those interact as strongly."""
    table = pd.read_csv(bench.data / "gxe/tcga_hnscc/G.tsv.gz", sep="\t", index_col=0)
    draw = np.random.default_rng(bench.seed)
    for size, runs in ((0.3, 20), (0, 60)):
        calls = []
        for _ in range(runs):
            some = table.iloc[:, draw.choice(table.shape[1], 500, replace=False)]
            some.to_csv(bench.scratch / "g.tsv", sep="\t")
            x, (e, other, noise) = standardised(some.to_numpy()), draw.normal(size=(3, len(some)))
            y = 0.3 * x[:, :10].sum(1) + size * x[:, :5].sum(1) * e + 0.3 * e + noise
            data = written(bench, pd.DataFrame({"id": some.index, "y": y, "e": e, "f": other}))
            bench.metrics("funcge", "explain", "--genes", bench.scratch / "g.tsv", *data, "--env", "e,f")
            rows = table_of(bench, "effects").query("term != 'main' and q < 0.05")
            calls.append([np.sum(rows["gene"].isin(some.columns[:5]) & (rows["term"] == "e")), len(rows)])
        true, called = np.sum(calls, 0)
        if size > 0:
            yield "Five interactions", f"{true} of {5 * runs} found, with {called - true} false"
        else:
            yield "None", f"any call in {sum(count > 0 for _, count in calls)} of {runs} runs"


def genome(bench: Bench) -> Iterator[Result]:
    yeast = bench.data / "gxe" / "yeast"
    table = pd.read_csv(yeast / "pheno_long.tsv.gz", sep="\t").rename(columns={"growth_z": "y"})
    data = ["--genotypes", yeast / "geno.bed", *written(bench, table[table["condition"] == "Lithium_Chloride"])]
    yield "Yeast under lithium, from the whole genome", f"R² {bench.metrics('funcge', 'cv', *data)['r2']:.3f}"
    bench.metrics("funcge", "scan", *data)
    yield (
        "its loci on chromosome 13",
        ", ".join(f"{peak:,}" for peak in sorted(table_of(bench, "loci").query("chr == 13")["peak"])),
    )


def hinge(bench: Bench) -> Iterator[Result]:
    files = [
        "--genotypes",
        bench.data / "gxe/mice_hs/geno.bed",
        "--pheno",
        bench.data.parent / "cases/curves/explain-index-slow/p.tsv",
    ]
    data = [*files, *TRAIT, *"--region 1:60000000-110000000 --env z1,z2 --threads 1".split()]
    for command in ("fit", "explain"):
        taken = seconds(partial(bench.metrics, "funcge", command, *data))
        metrics = json.loads((bench.out / "metrics.json").read_text())
        yield (
            f"`{command}` under a hinge",
            f"{taken:.0f} s; {metrics['choice']['form']}, training R² {metrics['training']['r2']:.3f}",
        )


if __name__ == "__main__":
    main(__doc__, [loci, bands, stretches, genes, genome, hinge])
