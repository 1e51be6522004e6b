#!/usr/bin/env python3
"""Error rates and power of `miracle explain` and `funcge explain`, with default settings."""

import math
import random
import time
from collections.abc import Iterator
from statistics import correlation, fmean
from typing import Any

from miracle_accuracy import BLOOD, SIMULATED, cohorts, ontology, real
from studies import Bench, Result, Row, column, main, read_table, write_table

TRAIT = "--outcome y --family gaussian --env z1,z2".split()


def pathways(bench: Bench, *arguments: Any, seed: int = 0) -> list[Row]:
    bench.metrics("miracle", "explain", *arguments, "--baselines", "none", seed=seed)
    return read_table(bench.out / "pathways.tsv")


def discoveries(rows: list[Row]) -> set[tuple[str, str]]:
    return {(row["task"], row["pathway"]) for row in rows if float(row["q"]) < 0.05}


def shuffled(bench: Bench) -> Iterator[Result]:
    for name, array in (("ra", "hm450"), ("bipolar", "hm27")):
        sheet, clean = read_table(bench.data / "cohorts" / f"{name}.samples.tsv"), 0
        for seed in range(20):
            labels = [row["label"] for row in sheet]
            random.Random(bench.seed + seed).shuffle(labels)
            rows = [{"sample": row["sample"], "label": label} for row, label in zip(sheet, labels, strict=True)]
            cohort = [*cohorts(bench.data / "cohorts", [name], ".gz")[:3], write_table(bench.scratch / "s.tsv", rows)]
            clean += not discoveries(pathways(bench, *cohort, *ontology(bench, array), seed=seed))
        yield f"`{name}` with shuffled labels, 20 runs", f"no pathway at q < 0.05 in {clean}"


def ranks(values: list[float]) -> list[float]:
    positions: dict[float, list[int]] = {}
    for position, value in enumerate(sorted(values)):
        positions.setdefault(value, []).append(position)
    means = {value: fmean(tied) for value, tied in positions.items()}
    return [means[value] for value in values]


def scattered(bench: Bench) -> Iterator[Result]:
    """Cases gain 0.5 noise standard deviations at 5% of the sites, drawn without regard to genes."""
    found, false = [], 0
    for seed in range(3):
        design = [*ontology(bench, "hm27"), "--cohorts", 1, "--effect", 0, "--out", bench.scratch]
        bench.call("miracle", "simulate", *design, seed=seed)
        table = read_table(bench.scratch / "disease1.betas.tsv")
        for row in random.Random(bench.seed + seed).sample(table, len(table) // 20):
            for case in list(row)[2::2]:
                odds = float(row[case]) / max(1e-9, 1 - float(row[case])) * math.exp(0.4 * 0.5)
                row[case] = f"{odds / (1 + odds):.4f}"
        write_table(bench.scratch / "disease1.betas.tsv", table)
        rows = pathways(bench, *cohorts(bench.scratch, SIMULATED[:1]), *ontology(bench, "hm27"), seed=seed)
        found.append(correlation(ranks(column(rows, "p")), ranks(column(rows, "genes"))))
        false += len(discoveries(rows))
    yield "Signal at random sites, 3 runs", f"rank correlation of p with size {fmean(found):+.3f}; {false} at q < 0.05"


def planted(bench: Bench) -> Iterator[Result]:
    bench.call("miracle", "simulate", *ontology(bench, "hm27"), "--effect", 0.3, "--out", bench.scratch)
    truth = [(row["task"], row["pathway"]) for row in read_table(bench.scratch / "truth.tsv")]
    truth += [(name, pathway) for task, pathway in truth if task == "shared" for name in SIMULATED]
    first, second = (
        pathways(bench, *cohorts(bench.scratch, SIMULATED), *ontology(bench, "hm27"), seed=s) for s in (0, 1)
    )
    top = discoveries([row for row in first if int(row["rank"]) <= 20])
    a, b = discoveries(first), discoveries(second)
    found = f"{len(top.intersection(truth))} of {len(truth)} in the top 20 at q < 0.05"
    yield "Planted pathways, d = 0.3", f"{found}; two seeds share {len(a & b)} of their {len(a | b)} findings"


def curves(bench: Bench, seed: int, interactions: int) -> list[Any]:
    design = ["--interactions", interactions, "--test-samples", 0, "--out", bench.scratch]
    bench.call("funcge", "simulate", *design, seed=seed)
    return ["--curves", bench.scratch / "curves.tsv", "--pheno", bench.scratch / "pheno.tsv", *TRAIT]


def bands(bench: Bench) -> Iterator[Result]:
    points = []
    for seed in range(10):
        bench.metrics("funcge", "explain", *curves(bench, seed, 1), seed=seed)
        truth, found = column(read_table(bench.scratch / "truth.tsv"), "effect"), read_table(bench.out / "effects.tsv")
        points += [p for p in zip(column(found, "lower"), truth, column(found, "upper"), strict=True) if p[1] != 0]
    coverage, width = fmean(low <= true <= high for low, true, high in points), fmean(p[2] - p[0] for p in points)
    yield "95% bands over the non-null region, 10 seeds", f"coverage {coverage:.3f}, mean width {width:.2f}"


def tests(bench: Bench, arguments: list[Any], seed: int = 0) -> dict[str, float]:
    """The tests depend neither on the resamples nor, for curves, on the fit, so both are cut short."""
    quick = "--resamples 0 --form linear --basis-size 8 --lambda 0".split()
    found: dict[str, float] = bench.metrics("funcge", "explain", *arguments, *quick, seed=seed)["tests"]
    return found


def interaction(bench: Bench) -> Iterator[Result]:
    for case, size in (("Main effects only", 0), ("With the interactions", 1)):
        runs = [tests(bench, curves(bench, seed, size), seed) for seed in range(200)]
        rates = (fmean(run[term] < 0.05 for run in runs) for term in ("z1", "z2"))
        yield f"{case}, 200 runs", "rejects at 0.05 in {:.1%} for z1 and {:.1%} for z2".format(*rates)


def rice(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "rice44k"
    common = ["--genotypes", data / "geno.bed", "--pheno", data / "pheno_long.tsv", "--env", "site", "--group", "id"]
    common += "--outcome flowering_time --family gaussian --adjust pc1,pc2,pc3,pc4".split()
    hd1 = tests(bench, [*common, "--region", "6:7000000-12000000"])["site"]
    windows = [
        f"{c}:{start}-{start + 5_000_000}"
        for c in (1, 2, 3, 4, 5, 7, 8, 9, 10, 11)
        for start in (7_000_000, 15_000_000)
    ]
    others = [tests(bench, [*common, "--region", window])["site"] for window in windows]
    weaker = (
        f"{sum(p > hd1 for p in others)} of 20 other windows are weaker, {sum(p < 0.01 for p in others)} below 0.01"
    )
    yield "Rice, G × site around Hd1", f"p = {hd1:.1e}; {weaker}"


def duration(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "mice_hs"
    mice = ["--genotypes", data / "geno.bed", "--pheno", data / "pheno.tsv"]
    mice += "--region 17 --outcome cd8 --family gaussian --env male".split()
    for case, program, arguments in (("blood cohorts", "miracle", real(bench, BLOOD)), ("mice", "funcge", mice)):
        start = time.perf_counter()
        bench.metrics(program, "explain", *arguments)
        yield f"`explain` on the {case}", f"{time.perf_counter() - start:.0f} s"


if __name__ == "__main__":
    main(__doc__, [shuffled, scattered, planted, bands, interaction, rice, duration])
