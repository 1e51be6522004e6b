#!/usr/bin/env python3
"""Error rates and power of `funcge explain`, with default settings."""

import time
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from studies import Bench, Result, column, main, read_table

TRAIT = "--outcome y --family gaussian --env z1,z2".split()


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
    """The tests do not depend on the fit, so it is cut short."""
    quick = "--form linear --basis-size 8 --lambda 0".split()
    found: dict[str, float] = bench.metrics("funcge", "explain", *arguments, *quick, seed=seed)["tests"]
    return found


def interaction(bench: Bench) -> Iterator[Result]:
    for case, size in (("Main effects only", 0), ("With the interactions", 1)):
        runs = [tests(bench, curves(bench, seed, size), seed) for seed in range(200)]
        rates = (fmean(run[term] < 0.05 for run in runs) for term in ("z1", "z2"))
        yield f"{case}, 200 runs", "rejects at 0.05 in {:.1%} for z1 and {:.1%} for z2".format(*rates)


def duration(bench: Bench) -> Iterator[Result]:
    data = bench.data / "gxe" / "mice_hs"
    mice = ["--genotypes", data / "geno.bed", "--pheno", data / "pheno.tsv"]
    start = time.perf_counter()
    bench.metrics("funcge", "explain", *mice, *"--region 17 --outcome cd8 --family gaussian --env male".split())
    yield "`explain` on the mice", f"{time.perf_counter() - start:.0f} s"


if __name__ == "__main__":
    main(__doc__, [bands, interaction, duration])
