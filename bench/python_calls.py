#!/usr/bin/env python3
"""The time of a call from Python over that of the same call from C++, each the least of several turns."""

import json
import subprocess
import timeit
from collections.abc import Callable, Iterator
from typing import Any

from studies import Bench, Result, main

import funcge
import miracle


def compare(bench: Bench, name: str, call: Callable[[], Any]) -> str:
    words = [str(bench.bin / "bench_speed"), f"--benchmark_filter=^calls/{name}/", "--benchmark_format=json"]
    ours, theirs = [], []
    for _ in range(3):
        found = subprocess.run(words, env={"MIRACLE_CALLS": str(bench.scratch)}, stdout=subprocess.PIPE, check=True)
        theirs.append(json.loads(found.stdout)["benchmarks"][0]["real_time"] / 1e3)
        count, seconds = timeit.Timer(call).autorange()
        ours.append(1e3 * seconds / count)
    return f"{min(ours):.4g} ms from Python, {min(theirs):.4g} ms from C++: {min(ours) / min(theirs):.2f}"


def methylation(bench: Bench, samples: int, sites: int) -> Iterator[Result]:
    sim = bench.scratch
    miracle.simulate(sim, cohorts=1, samples=samples, sites=sites, genes=sites // 10)
    knowledge = miracle.read_knowledge(sim / "annotation.tsv", sim / "pathways.gmt")
    betas = miracle.read_betas(sim / "disease1.betas.tsv")
    cohort = miracle.Cohort("d", betas, miracle.read_sheet(sim / "disease1.samples.tsv"))
    model = miracle.fit(cohort, knowledge, quiet=True)
    size = f"{samples} × {sites:,}"
    yield f"`miracle.fit`, {size}", compare(bench, "miracle_fit", lambda: miracle.fit(cohort, knowledge, quiet=True))
    yield "its `predict`", compare(bench, "miracle_predict", lambda: model.predict(betas, quiet=True))


def curves(bench: Bench, samples: int) -> Iterator[Result]:
    funcge.simulate(bench.scratch, samples=samples, test_samples=0)
    pheno = funcge.read_phenotypes(bench.scratch / "pheno.tsv").set_index("id")
    X = funcge.read_curves(bench.scratch / "curves.tsv").rename(columns=str).join(pheno[["z1", "z2"]])
    estimator = funcge.FuncGERegressor(env=["z1", "z2"], quiet=True)
    yield (
        f"`FuncGERegressor.fit`, {samples:,} curves",
        compare(bench, "funcge_fit", lambda: estimator.fit(X, pheno["y"])),
    )
    yield "its `predict`", compare(bench, "funcge_predict", lambda: estimator.predict(X))


def small(bench: Bench) -> Iterator[Result]:
    yield from methylation(bench, 100, 2000)
    yield from curves(bench, 500)


def large(bench: Bench) -> Iterator[Result]:
    yield from methylation(bench, 300, 200_000)
    yield from curves(bench, 20_000)


if __name__ == "__main__":
    main(__doc__, [small, large])
