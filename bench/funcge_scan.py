#!/usr/bin/env python3
"""Error rates, power and speed of `funcge scan` with default settings. It needs NumPy, GEMMA and plink2."""

import gzip
import json
import os
import resource
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
from studies import Bench, Result, Row, column, main, read_table, write_table

Array = Any
WINDOW = 10_000_000


def standardised(x: Array) -> Array:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)


def read_bed(stem: Path) -> tuple[list[str], Array, Array, Array]:
    """Ids, chromosomes, positions and standardised dosages."""
    ids = [line.split()[1] for line in stem.with_suffix(".fam").read_text().splitlines()]
    bim = np.loadtxt(stem.with_suffix(".bim"), usecols=(0, 3), dtype=int)
    packed = np.fromfile(stem.with_suffix(".bed"), np.uint8)[3:].reshape(len(bim), -1)
    codes = (packed[:, :, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3).reshape(len(bim), -1)[:, : len(ids)]
    return ids, bim[:, 0], bim[:, 1], standardised(np.array([2, 1, 1, 0], np.float32)[codes].T)


def write_bed(stem: Path, samples: int, places: list[tuple[int, int]], blocks: Iterator[Array]) -> None:
    """Each block is variants × samples, and the samples are a multiple of four."""
    stem.with_suffix(".fam").write_text("".join(f"s{i} s{i} 0 0 0 -9\n" for i in range(samples)))
    stem.with_suffix(".bim").write_text("".join(f"{c} v{c}_{at} 0 {at} A G\n" for c, at in places))
    with stem.with_suffix(".bed").open("wb") as file:
        file.write(bytes([0x6C, 0x1B, 1]))
        for block in blocks:
            codes = np.array([3, 2, 0], np.uint8)[block]
            file.write((codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes())


def phenotypes(bench: Bench, ids: list[str], y: Array, e: Array) -> list[Any]:
    rows = [{"FID": name, "IID": name, "y": f"{a:.6g}", "e": f"{b:.6g}"} for name, a, b in zip(ids, y, e, strict=True)]
    family = "binary" if len(set(y)) == 2 else "gaussian"
    return ["--pheno", write_table(bench.scratch / "p.tsv", rows), "--outcome", "y", "--env", "e", "--family", family]


def scan(bench: Bench, *arguments: Any) -> list[Row]:
    bench.metrics("funcge", "scan", *arguments)
    return [row for row in read_table(bench.out / "windows.tsv") if row["p"] != "NA"]


def of_term(rows: list[Row], term: str) -> list[Row]:
    return sorted((row for row in rows if row["term"] == term), key=lambda row: float(row["p"]))


def rates(rows: list[Row]) -> str:
    p = column(rows, "p")
    return f"{fmean(x < 0.05 for x in p):.1%} and {fmean(x < 0.001 for x in p):.2%} of {len(p)}"


def mice_traits(bench: Bench, trait: str, runs: int) -> Iterator[tuple[list[Row], list[Row], dict[str, int]]]:
    """The even chromosomes' windows, those of them with a planted variant, and its position on each chromosome."""
    stem = bench.data / "gxe" / "mice_hs" / "geno"
    ids, chromosomes, positions, x = read_bed(stem)

    for run in range(runs):
        draw = np.random.default_rng([bench.seed, run, len(trait)])
        u, v = standardised(x[:, chromosomes % 2 == 1] @ draw.normal(size=((chromosomes % 2).sum(), 2))).T
        tested = [2 + 2 * (run % 9)] if trait == "one variant" else list(range(2, 19, 2))
        causal = [draw.choice(np.flatnonzero(chromosomes == c)) for c in tested]
        regions = [f"{c}\t{k * WINDOW}\t{(k + 1) * WINDOW}\n" for c in tested for k in range(20)]
        (bench.scratch / "even.bed").write_text("".join(regions))
        g, (e, noise) = x[:, causal].sum(axis=1), draw.normal(size=(2, len(ids)))
        if trait == "curved exposure":
            e = standardised(0.3 * g + 0.19**0.5 * e)
        polygenic = 0.4**0.5 * u + 0.3 * e + 0.6**0.5 * noise
        y = {
            "polygenic": polygenic,
            "polygenic interaction": 0.4**0.5 * u + 0.1**0.5 * v * e + 0.3 * e + 0.5**0.5 * noise,
            "unequal variances": polygenic + 0.6**0.5 * noise * (np.exp(0.4 * e) - 1),
            "few cases": 1.0 * (polygenic > np.quantile(polygenic, 0.98)),
            "curved exposure": polygenic + 0.3 * e**2,
            "log-normal": np.exp(0.6 * (polygenic + 0.2 * e + 0.3 * g)),
            "one variant": polygenic + 0.1 * g * e,
        }[trait]
        rows = scan(bench, "--genotypes", stem, "--regions", bench.scratch / "even.bed", *phenotypes(bench, ids, y, e))
        at = {str(chromosomes[j]): positions[j] for j in causal}
        yield rows, [row for row in rows if float(row["from"]) <= at[row["chr"]] <= float(row["to"])], at


def nulls(bench: Bench) -> Iterator[Result]:
    for trait in ("polygenic", "polygenic interaction", "unequal variances", "few cases"):
        rows = [row for found, _, _ in mice_traits(bench, trait, 20) for row in found]
        yield trait, f"main {rates(of_term(rows, 'main'))}; interaction {rates(of_term(rows, 'e'))}"
    for trait in ("curved exposure", "log-normal"):
        every, planted, _ = (sum(map(list, part), []) for part in zip(*mice_traits(bench, trait, 5), strict=True))
        yield trait, f"interaction {rates(of_term(every, 'e'))}; at the variant {rates(of_term(planted, 'e'))}"


def power(bench: Bench) -> Iterator[Result]:
    p, held, widths = [], [], []
    for _, planted, at in mice_traits(bench, "one variant", 180):
        p += column(of_term(planted, "e"), "p")
        for row in read_table(bench.out / "loci.tsv"):
            if row["environment"] == "per unit of e":
                held.append(float(row["from"]) <= at[row["chr"]] <= float(row["to"]))
                widths.append((float(row["to"]) - float(row["from"])) / 1e6)
    yield "One variant's interaction, at 2e-4", f"{fmean(x < 2e-4 for x in p):.0%} of {len(p)}"
    yield "The peak's interval", f"holds it in {fmean(held):.0%} of {len(held)}; median width {median(widths):.1f} Mb"


def rare(bench: Bench) -> Iterator[Result]:
    draw, ids = np.random.default_rng(bench.seed), [f"s{i}" for i in range(2000)]
    data = ["--genotypes", bench.scratch / "g.bed", "--window", 30_000]
    for name, signs in (("0.35", np.full(20, 0.35)), ("±0.5", np.resize([0.5, -0.5], 20))):
        p = []
        for _ in range(40):
            g = draw.binomial(2, np.r_[draw.uniform(0.002, 0.01, 60), draw.uniform(0.05, 0.5, 40)], (2000, 100)).T
            write_bed(bench.scratch / "g", 2000, [(1, 1 + 299 * k) for k in draw.permutation(100)], iter([g]))
            e, noise = draw.normal(size=(2, 2000))
            p += column(of_term(scan(bench, *data, *phenotypes(bench, ids, signs @ g[:20] * e + noise, e)), "e"), "p")
        yield f"20 rare variants interact by {name}", f"{fmean(x < 0.05 for x in p):.0%} of {len(p)} at 0.05"
    places = [(1, 1 + 1000 * k) for k in range(30_000)]
    write_bed(bench.scratch / "g", 2000, places, (draw.binomial(2, 0.01, (1000, 2000)) for _ in range(30)))
    rows = scan(bench, *data, *phenotypes(bench, ids, 1.0 * (draw.random(2000) < 0.05), draw.normal(size=2000)))
    yield "Variants at 1%, 5% cases", f"main {rates(of_term(rows, 'main'))}; interaction {rates(of_term(rows, 'e'))}"


def real(bench: Bench) -> Iterator[Result]:
    def study(name: str, pheno: Path, options: str) -> list[Row]:
        files = ["--genotypes", bench.data / "gxe" / name / "geno.bed", "--pheno", pheno]
        return scan(bench, *files, "--family", "gaussian", *options.split())

    def first(rows: list[Row]) -> str:
        return f"first peak at {rows[0]['chr']}:{int(rows[0]['peak']):,}, p = {float(rows[0]['p']):.0e}"

    rows = of_term(study("mice_hs", bench.data / "gxe/mice_hs/pheno.tsv", "--outcome cd8"), "main")
    others = sum(float(row["p"]) < 0.05 / len(rows) and row["chr"] != "17" for row in rows)
    yield "Mice `cd8`", f"{first(rows)}; {others} of {len(rows)} windows significant off chromosome 17"
    options = "--outcome flowering_time --env site --adjust pc1,pc2,pc3,pc4"
    rows = of_term(study("rice44k", bench.data / "gxe/rice44k/pheno_long.tsv", options), "site")
    yield (
        "Rice, G × site",
        f"{first(rows)}; λ {json.loads((bench.out / 'metrics.json').read_text())['inflation']['site']:.2f}",
    )
    with gzip.open(bench.data / "gxe/yeast/pheno_long.tsv.gz", "rt") as file:
        lines = file.readlines()
    for condition in ("Cadmium_Chloride", "Maltose"):
        kept = (line for line in lines if line.split("\t")[1] in ("condition", "YPD", condition))
        (bench.scratch / "y.tsv").write_text("".join(kept))
        rows = study("yeast", bench.scratch / "y.tsv", "--outcome growth_z --env condition")
        yield f"Yeast, {condition} against YPD", first(of_term(rows, "condition"))


def conditions(bench: Bench) -> Iterator[Result]:
    yeast = bench.data / "gxe" / "yeast"
    files = ["--genotypes", yeast / "geno.bed", "--pheno", yeast / "pheno_long.tsv.gz"]
    taken = seconds(partial(scan, bench, *files, *"--outcome growth_z --env condition --family gaussian".split()))
    yield "All 46 conditions of the yeast", f"{taken:.0f} s"


def seconds(work: Callable[[], Any]) -> float:
    """Processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def peer(bench: Bench, command: str) -> float:
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return seconds(
        lambda: subprocess.run(command.split(), cwd=bench.scratch, env=one_thread, check=True, capture_output=True)
    )


def gemma(bench: Bench) -> Iterator[Result]:
    mice = bench.data / "gxe" / "mice_hs"
    for extension in ("bed", "bim"):
        shutil.copyfile(mice / f"geno.{extension}", bench.scratch / f"g.{extension}")
    by_id = {row["id"]: row for row in read_table(mice / "pheno.tsv")}
    rows = [by_id[line.split()[1]] for line in (mice / "geno.fam").read_text().splitlines()]
    (bench.scratch / "g.fam").write_text("".join(f"0 {row['id']} 0 0 0 {row['body_weight']}\n" for row in rows))
    (bench.scratch / "e.txt").write_text("".join(row["male"] + "\n" for row in rows))
    data = ["--genotypes", mice / "geno.bed", "--pheno", mice / "pheno.tsv", "--threads", 1]
    data += "--outcome body_weight --family gaussian".split()
    model = "gemma -bfile g -k output/result.cXX.txt -lmm 1"
    theirs = peer(bench, "gemma -bfile g -gk 1") + peer(bench, f"{model} -gxe e.txt")
    ours = seconds(lambda: scan(bench, *data, "--env", "male"))
    yield "The mouse genome, kinship included", f"{ours:.1f} s; GEMMA {theirs:.1f} s, {theirs / ours:.1f} times as long"
    peer(bench, model)
    scan(bench, *data, "--kinship", bench.scratch / "output/result.cXX.txt")
    own = {row["id"]: row for row in read_table(bench.out / "variants.tsv")}
    pairs = [(own[row["rs"]], row) for row in read_table(bench.scratch / "output/result.assoc.txt")]
    a, b = np.array([[abs(float(x["effect"])), abs(float(y["beta"]))] for x, y in pairs]).T
    p, q = np.log([[float(x["p"]), float(y["p_wald"])] for x, y in pairs]).T
    yield (
        "Main effects under GEMMA's kinship",
        f"r = {np.corrcoef(a, b)[0, 1]:.4f}; of log p {np.corrcoef(p, q)[0, 1]:.4f}",
    )


def large(bench: Bench) -> Iterator[Result]:
    """Pairs of siblings, with a polygenic trait from the first chromosome."""
    for samples, variants in ((12_500, 20_000), (50_000, 20_000), (50_000, 100_000)):
        draw, score = np.random.default_rng(bench.seed), np.zeros(samples)

        def blocks(
            samples: int = samples, count: int = variants // 500, draw: Any = draw, score: Array = score
        ) -> Iterator[Array]:
            for k in range(count):
                own, shared = (draw.integers(0, 256, (500, n), np.uint8) < 77 for n in (samples, samples // 2))
                g = own.view(np.uint8) + np.repeat(shared, 2, axis=1)
                if k == 0:
                    score += draw.normal(size=500) @ g
                yield g

        places = [(1 + k * 20 // variants, 1 + 1000 * k) for k in range(variants)]
        write_bed(bench.scratch / "g", samples, places, blocks())
        e, noise = draw.normal(size=(2, samples))
        data = phenotypes(bench, [f"s{i}" for i in range(samples)], standardised(score) + noise, e)
        ours = seconds(partial(scan, bench, "--genotypes", bench.scratch / "g.bed", *data))
        rows = read_table(bench.out / "windows.tsv")
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        files = "--bfile g --pheno p.tsv --pheno-name y --covar p.tsv --covar-name e --threads 1 --memory 2000"
        theirs = peer(bench, f"plink2 {files} --glm interaction")
        null = rates(of_term([row for row in rows if row["chr"] != "1"], "main"))
        yield (
            f"{samples:,} × {variants:,}",
            f"{ours:.0f} s, {memory:.1f} GB; plink2 {theirs:.0f} s; null windows {null}",
        )


if __name__ == "__main__":
    main(__doc__, [nulls, power, rare, real, conditions, gemma, large])
