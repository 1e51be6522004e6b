#!/usr/bin/env python3
"""Whole commands on two threads: wall time and peak memory. `array` needs NumPy, R with glmnet, and 4 GB of disk."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from funcge_scan import write_bed
from studies import Bench, Result, main, read_table, write_table

ARRAY = "--sites 480000 --genes 20000 --pathway-count 3000 --pathway-size 80"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def measure(bench: Bench, program: str, *arguments: Any, out: str = "out") -> Cost:
    words = [bench.bin / program, *arguments, "--quiet", "--threads", 2, "--out", bench.scratch / out]
    os.sync()  # or the command's own writes would wait for those of its inputs
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def cohorts(bench: Bench, design: str, count: int = 1) -> list[Any]:
    sim = bench.scratch
    bench.call("miracle", "simulate", *design.split(), "--cohorts", count, "--signal", "sparse", "--out", sim)
    words = ["--annotation", sim / "annotation.tsv", "--pathways", sim / "pathways.gmt"]
    for name in (f"disease{k + 1}" for k in range(count)):
        words += ["--cohort", name, sim / f"{name}.betas.tsv", sim / f"{name}.samples.tsv"]
    return words


def as_array(stem: Path) -> tuple[str, Any]:
    """Saves a simulated cohort as the peer takes it, and gives its labels."""
    labels = [int(row["label"]) for row in read_table(Path(f"{stem}.samples.tsv"))]
    betas = np.loadtxt(f"{stem}.betas.tsv", np.float32, skiprows=1, usecols=range(1, len(labels) + 1))
    np.save(f"{stem}.npy", np.ascontiguousarray(betas.T))
    np.savetxt(f"{stem}.txt", labels, "%d")
    return f"{stem}.npy", np.array(labels)


def array(bench: Bench) -> Iterator[Result]:
    sim = bench.scratch
    data = cohorts(bench, f"{ARRAY} --samples 350 --test-samples 300")
    costs = {verb: measure(bench, "miracle", verb, *data, out=verb) for verb in ("train", "cv", "explain")}
    test = ["--cohort", "disease1", sim / "disease1.test.betas.tsv", sim / "disease1.test.samples.tsv"]
    model = ["--model", sim / "train/model.miracle"]
    ours = bench.metrics("miracle", "evaluate", *model, *test)["tasks"]["disease1"]["auroc"]
    yield (
        "`miracle predict`, 300 samples",
        str(measure(bench, "miracle", "predict", *model, "--betas", test[2], out="p")),
    )
    yield "`miracle pack`", str(measure(bench, "miracle", "pack", "--betas", data[-2], out="packed"))
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda out: measure(bench, "miracle", "train", *data, out=out).seconds, "ab")
    yield "Two of `miracle train` at once", f"{max(both) / costs['train'].seconds:.1f} times as long as one"

    (training, _), (new, labels) = as_array(sim / "disease1"), as_array(sim / "disease1.test")
    peer = ["Rscript", str(bench.data.parent / "peers/elastic_net.R"), training, str(sim / "disease1.txt"), new]
    seconds, *logits = map(float, subprocess.run(peer, check=True, stdout=subprocess.PIPE).stdout.split())
    lead = np.subtract.outer(np.array(logits)[labels == 1], np.array(logits)[labels == 0])
    yield (
        "One tuned fit of glmnet, without reading",
        f"{seconds:.1f} s; test AUROC {(np.sign(lead).mean() + 1) / 2:.3f}",
    )
    for verb, cost in costs.items():
        accuracy = f"; test AUROC {ours:.3f}" if verb == "train" else ""
        yield f"`miracle {verb}`, 350 × 480,000", f"{cost}; {seconds / cost.seconds:.1f} times as fast{accuracy}"


def paper(bench: Bench) -> Iterator[Result]:
    """It needs 8 GB of disk."""
    data = cohorts(bench, f"{ARRAY} --samples 350", 6)
    yield "`miracle explain`, 6 × 350 × 480,000", str(measure(bench, "miracle", "explain", *data))


def baselines(bench: Bench) -> Iterator[Result]:
    for samples in (1000, 2000, 10_000):
        data = [*cohorts(bench, f"--sites 4000 --genes 1000 --samples {samples}"), "--repeats", 1]
        alone = measure(bench, "miracle", "cv", *data, "--baselines", "none").seconds
        # With one epoch of the paper's network, MIRACLE's time hides little of a baseline's.
        least = ["cv", *data, *"--start informed --ensemble 1 --epochs 1,0,0 --baselines".split()]
        rest, ridge, net = (
            measure(bench, "miracle", *least, name).seconds for name in ("none", "ridge", "elastic_net")
        )
        yield (
            f"Five folds of {samples:,} × 4,000",
            f"MIRACLE {alone:.1f} s; ridge {ridge - rest:.2f} s; elastic net {net - rest:.2f} s",
        )


def region(bench: Bench, samples: int) -> list[Any]:
    """300 variants in linkage disequilibrium, one with a main effect and one with an interaction."""
    draw: Any = np.random.default_rng(bench.seed)
    chances = draw.random((300, 2, samples))
    for j in range(1, 300):
        chances[j] = np.where(draw.random((2, samples)) < 0.1, chances[j], chances[j - 1])
    dosages = (chances < draw.uniform(0.1, 0.5, (300, 1, 1))).sum(axis=1)
    write_bed(bench.scratch / "g", samples, [(1, 1000 * (j + 1)) for j in range(300)], iter([dosages]))
    z = draw.normal(size=(30, samples)).round(3)
    y = 0.3 * dosages[80] + 0.2 * dosages[200] * z[0] + 0.3 * z[10] + draw.normal(size=samples)
    event, censoring = draw.exponential(np.exp(-y / 2)), draw.exponential(2, samples)
    ids = [line.split()[1] for line in (bench.scratch / "g.fam").read_text().splitlines()]
    columns = {"id": ids, "y": y, "time": np.minimum(event, censoring), "event": (event < censoring).astype(int)}
    columns |= {f"z{k}": z[k] for k in range(30)}
    rows = [dict(zip(columns, map(str, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    return [
        "--genotypes",
        bench.scratch / "g.bed",
        "--region",
        1,
        "--pheno",
        write_table(bench.scratch / "p.tsv", rows),
    ]


def funcge(bench: Bench) -> Iterator[Result]:
    def fit(data: list[Any], outcome: str, exposures: int = 1, covariates: int = 2) -> str:
        env, adjust = (",".join(f"z{k}" for k in ks) for ks in (range(exposures), range(10, 10 + covariates)))
        cost = measure(bench, "funcge", "fit", *data, *outcome.split(), "--env", env, "--adjust", adjust)
        size = json.loads((bench.out / "metrics.json").read_text())["choice"]["basis_size"]
        return f"{cost.seconds:.2f} s, on {size} functions"

    trait, survival = "--outcome y --family gaussian", "--outcome time --event event --family cox"
    data = region(bench, 2000)
    yield "`funcge fit`, 2,000 × 300, one exposure, two covariates", fit(data, trait)
    yield "with ten exposures", fit(data, trait, exposures=10)
    yield "with twenty covariates", fit(data, trait, covariates=20)
    yield "with 20,000 samples", fit(region(bench, 20_000), trait)
    for samples in (10_000, 100_000):
        data = region(bench, samples)
        yield f"Cox, {samples:,} samples", fit(data, survival)
        yield "with `--basis-size 64`", fit(data, f"{survival} --basis-size 64")


if __name__ == "__main__":
    main(__doc__, [paper, array, baselines, funcge])  # a child is charged with its parent's memory, so `paper` is first
