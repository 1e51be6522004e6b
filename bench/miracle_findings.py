#!/usr/bin/env python3
"""Error rates and power of `miracle ewas` with default tests, beside limma's camera and fry."""

import random
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import correlation, fmean
from typing import Any

from miracle_accuracy import LUPUS, SIMULATED, real, simulated
from studies import ROOT, Bench, Result, Row, column, main, read_table, write_table

INTERFERON = "Interferon alpha/beta signaling"
Runs = dict[str, list[list[Row]]]  # by method: the pathways of each run


def pathways(bench: Bench, *arguments: Any, seed: int = 0) -> list[Row]:
    bench.metrics("miracle", "ewas", *arguments, seed=seed)
    return read_table(bench.out / "pathways.tsv")


def found(rows: list[Row]) -> list[Row]:
    return [row for row in rows if float(row["q"]) < 0.05]


def of_task(rows: list[Row], task: str) -> list[Row]:
    return [row for row in rows if row["task"] == task]


def limma(bench: Bench, betas: Path, sheet: Path, ontology: list[Any]) -> Runs:
    """Tests the pathways of the last `ewas`."""
    out = bench.scratch / "limma.tsv"
    files = [betas, sheet, ontology[1], ontology[3], bench.out / "pathways.tsv", out]
    subprocess.run(["Rscript", ROOT / "bench" / "limma_sets.R", *files], check=True)
    by_run = defaultdict(list)
    for row in read_table(out):
        by_run[row["method"], row["run"]].append(row)
    runs: Runs = defaultdict(list)
    for (method, _), rows in by_run.items():
        runs[method].append(rows)
    return runs


def beside_limma(bench: Bench, data: list[Any], rows: list[Row]) -> Iterator[tuple[str, str, list[Row]]]:
    """Method, task and pathways, for each cohort of the last `ewas`."""
    for first in range(0, len(data) - 4, 4):
        _, task, betas, sheet = data[first : first + 4]
        yield "MIRACLE", task, of_task(rows, task)
        for method, (run,) in limma(bench, betas, sheet, data[-4:]).items():
            yield method, task, run


def lupus(bench: Bench) -> Iterator[Result]:
    data = real(bench, LUPUS)
    rows = pathways(bench, *data)
    for method, task, run in [*beside_limma(bench, data, rows), ("MIRACLE", "shared", of_task(rows, "shared"))]:
        row = next(row for row in run if row["pathway"] == INTERFERON)
        yield f"`{task}`, {method}", f"rank {row['rank']}, q = {float(row['q']):.0e}; {len(found(run))} findings"


def planted(bench: Bench) -> Iterator[Result]:
    lines = (line.split("\t") for line in (bench.data / "ontology" / "reactome.gmt").read_text().splitlines())
    genes = {line[0]: set(line[2:]) for line in lines}
    for signal, direction in (("coherent", "up"), ("mixed", "mixed")):
        hits: dict[str, list[bool]] = defaultdict(list)
        strays: dict[str, list[bool]] = defaultdict(list)
        wrongly_shared = []
        for seed in range(3):
            data = simulated(bench, signal, seed)
            truth = read_table(bench.scratch / "truth.tsv")
            rows = pathways(bench, *data, seed=seed)
            shared = {row["pathway"] for row in found(of_task(rows, "shared"))}
            wrongly_shared += [row["pathway"] in shared for row in truth if row["task"] != "shared"]
            for method, task, run in beside_limma(bench, data, rows):
                true = [row["pathway"] for row in truth if row["task"] in (task, "shared")]
                right = (row for row in found(run) if row.get("direction", direction) == direction)
                top = {row["pathway"] for row in right if int(row["rank"]) <= 20}
                hits[method] += [name in top for name in true]
                strays[method] += [not any(genes[row["pathway"]] & genes[name] for name in true) for row in found(run)]
        for method, each in hits.items():
            stray = f"{sum(strays[method])} of {len(strays[method])} findings share no gene with one"
            yield f"`{signal}`, {method}", f"{sum(each)} of {len(each)} planted pathways; {stray}"
        yield f"`{signal}`, pathways of one disease", f"{sum(wrongly_shared)} of {len(wrongly_shared)} called shared"


def mixed(bench: Bench) -> Iterator[Result]:
    hits = []
    for seed in range(100, 110):
        rows = pathways(bench, *simulated(bench, "mixed", seed), seed=seed)
        truth = read_table(bench.scratch / "truth.tsv")
        for task in SIMULATED[:3]:
            own = {row["pathway"]: row for row in found(of_task(rows, task))}
            hits += [own.get(row["pathway"]) for row in truth if row["task"] in (task, "shared")]
    near_top = sum(row is not None and row["direction"] == "mixed" and int(row["rank"]) <= 20 for row in hits)
    yield "`mixed`, ten other seeds", f"{sum(map(bool, hits))} of {len(hits)}; {near_top} as mixed and in the top 20"


def ranks(values: list[float]) -> list[float]:
    positions = defaultdict(list)
    for position, value in enumerate(sorted(values)):
        positions[value].append(position)
    means = {value: fmean(tied) for value, tied in positions.items()}
    return [means[value] for value in values]


def with_findings(runs: Runs) -> str:
    return "; ".join(f"{name} {sum(bool(found(run)) for run in each)} of {len(each)}" for name, each in runs.items())


def scattered(bench: Bench) -> Iterator[Result]:
    for signal in ("sparse", "dense"):
        runs: Runs = defaultdict(list)
        for seed in range(5):
            data = simulated(bench, signal, seed)
            rows = pathways(bench, *data, seed=seed)
            runs["MIRACLE"] += [of_task(rows, task) for task in SIMULATED[:3]]
            for method, each in limma(bench, data[2], data[3], data[-4:]).items():
                runs[method] += each
        bias = [correlation(ranks(column(run, "p")), ranks(column(run, "genes"))) for run in runs["MIRACLE"]]
        size = f"rank correlation of p with size {fmean(bias):+.3f} ({min(bias):+.2f} to {max(bias):+.2f})"
        yield f"`{signal}`", f"with any pathway: {with_findings(runs)}; {size}"


def shuffled(bench: Bench) -> Iterator[Result]:
    for name in (*LUPUS, "saliva", "ra"):
        _, _, betas, sheet, *ontology = real(bench, [name])
        rows = [{"sample": row["sample"], "label": row["label"]} for row in read_table(sheet)]
        every = [{"sample": row["sample"]} for row in rows]
        runs: Runs = defaultdict(list)
        with_sites = 0
        for seed in range(40):
            labels = random.Random(bench.seed + seed).sample([row["label"] for row in rows], len(rows))
            for row, wide, label in zip(rows, every, labels, strict=True):
                row["label"] = wide[f"label{min(seed, 9)}"] = label  # limma is slow, so it gets ten
            cohort = ["--cohort", name, betas, write_table(bench.scratch / "s.tsv", rows)]
            runs["MIRACLE"].append(pathways(bench, *cohort, *ontology, seed=seed))
            with_sites += bool(found(read_table(bench.out / "sites.tsv")))
        runs |= limma(bench, betas, write_table(bench.scratch / "s.tsv", every), ontology)
        yield f"`{name}`, shuffled", f"with any pathway: {with_findings(runs)}; with any site: {with_sites}"


if __name__ == "__main__":
    main(__doc__, [lupus, planted, mixed, scattered, shuffled])
