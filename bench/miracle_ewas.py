#!/usr/bin/env python3
"""Sites, regions and small studies in `miracle ewas`, beside limma. It needs NumPy, pandas, and R with limma."""

import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from miracle_accuracy import LUPUS, real
from miracle_accuracy import ontology as ontology_files
from miracle_findings import INTERFERON, found, limma
from miracle_network import designs, frames, save
from studies import ROOT, Bench, Result, main

Array = Any


@dataclass(frozen=True)
class Design:
    cases: int
    controls: int
    pairs: int = 0  # of those, this many cases and controls come from the same people
    family: int = 1  # samples of one label in each unit
    likeness_varies: bool = False  # the correlation within units is 0.8, or from 0.5 to 0.9 by site
    spread: float = 1  # the cases' noise over the controls'
    noisy_share: float = 1  # of the sites, which have that
    gaps: float = 0
    floor: bool = False  # sites lie near a detection floor
    outliers: float = 0
    shift: float = 0  # of 100 sites, in standard deviations of the noise
    sites: int = 20_000

    def __str__(self) -> str:
        plain = vars(Design(self.cases, self.controls))
        others = (f", {name.replace('_', ' ')} {value}" for name, value in vars(self).items() if value != plain[name])
        return f"{self.cases} against {self.controls}" + "".join(others)


def ewas(bench: Bench, *arguments: Any, table: str = "sites") -> pd.DataFrame:
    bench.metrics("miracle", "ewas", *arguments)
    return pd.read_csv(bench.out / f"{table}.tsv", sep="\t")


def written(bench: Bench, betas: pd.DataFrame, sheet: pd.DataFrame) -> list[Any]:
    betas.to_csv(bench.scratch / "b.tsv", sep="\t", index_label="probe", float_format="%.4f", na_rep="NA")
    sheet.to_csv(bench.scratch / "s.tsv", sep="\t", index=False)
    return ["--cohort", "d", bench.scratch / "b.tsv", bench.scratch / "s.tsv"]


def simulated(bench: Bench, design: Design, seed: int = 0) -> list[Any]:
    draw = np.random.default_rng([bench.seed, seed])
    label = np.repeat([1, 0], [design.cases, design.controls])
    units = np.arange(len(label)) // design.family
    units[design.cases : design.cases + design.pairs] = range(design.pairs)
    shape = design.sites, len(label)
    noise = draw.normal(size=shape) * (1 + 6 * (draw.random(shape) < design.outliers))
    noise *= 1 + (design.spread - 1) * np.outer(draw.random(design.sites) < design.noisy_share, label)
    if design.pairs > 0 or design.family > 1:
        noise += (2 + design.likeness_varies * draw.uniform(-1, 1, (design.sites, 1))) * draw.normal(size=shape)[
            :, units
        ]
    noise[:100] += design.shift * label
    scales = 0.2 * np.sqrt(6 / draw.chisquare(6, (design.sites, 1)))
    levels = draw.normal(-3, 0.2, (design.sites, 1)) if design.floor else draw.normal(0, 1.2, (design.sites, 1))
    betas = 1 / (1 + np.exp(-np.maximum(levels + scales * noise, -3 if design.floor else -9)))
    betas[draw.random(shape) < design.gaps] = np.nan
    probes, samples = [f"cg{j:08d}" for j in range(design.sites)], [f"s{i}" for i in range(len(label))]
    (bench.scratch / "a.tsv").write_text(
        "probe\tgenes\n" + "".join(f"{name}\tG{j // 5}\n" for j, name in enumerate(probes))
    )
    (bench.scratch / "p.gmt").write_text("".join(f"P{k}\t-\tG{2 * k}\tG{2 * k + 1}\n" for k in range(100)))
    cohort = written(
        bench, pd.DataFrame(betas, probes, samples), pd.DataFrame({"sample": samples, "label": label, "unit": units})
    )
    return [*cohort, "--group", "unit", "--annotation", bench.scratch / "a.tsv", "--pathways", bench.scratch / "p.gmt"]


def limma_sites(bench: Bench, betas: Path, sheet: Path, *unit: str) -> pd.DataFrame:
    subprocess.run(
        ["Rscript", ROOT / "bench" / "limma_sites.R", betas, sheet, bench.scratch / "l.tsv", *unit], check=True
    )
    return pd.read_csv(bench.scratch / "l.tsv", sep="\t")


def level(bench: Bench) -> Iterator[Result]:
    """The shares of null sites at 0.05 and at 0.001."""
    changes: list[dict[str, Any]] = [
        {},
        {"spread": 2.5},
        {"spread": 3, "noisy_share": 0.2},
        {"gaps": 0.15},
        {"floor": True},
        {"outliers": 0.02},
    ]
    cases = [Design(a, b, **change) for a, b in ((3, 3), (8, 8), (4, 20), (10, 90), (90, 10)) for change in changes]
    cases += [
        Design(3, 3, 3),
        Design(12, 12, 12),
        Design(13, 13, 8),
        Design(13, 13, 8, gaps=0.15),
        Design(6, 30, 6, spread=2),
        Design(12, 18, family=3),
        Design(13, 13, 8, likeness_varies=True),
    ]
    for design in cases:
        sites = ewas(bench, *simulated(bench, design))
        p, q = sites["p"], sites["q"]
        yield str(design), f"{np.mean(p < 0.05):.1%} and {np.mean(p < 0.001):.2%}; {np.sum(q < 0.05)} at q < 0.05"


def power(bench: Bench) -> Iterator[Result]:
    for design in (
        Design(3, 3, shift=8),
        Design(5, 5, shift=6),
        Design(5, 5, shift=3.5),
        Design(13, 13, 8, shift=2.5),
        Design(10, 90, spread=2.5, shift=3),
    ):
        data = simulated(bench, design)
        both = ewas(bench, *data), limma_sites(bench, data[2], data[3], *["unit"] * (design.pairs > 0))
        hits = [rows["site"][rows["q"] < 0.05] < "cg00000100" for rows in both]
        yield str(design), "; limma ".join(f"{np.sum(own)} of 100, with {np.sum(~own)} false" for own in hits)


def agreement(bench: Bench) -> Iterator[Result]:
    for name, unit in (("ra", []), ("colon", []), ("colon", ["patient"])):
        data = real(bench, [name])
        both = ewas(bench, *data, *["--group"] * len(unit), *unit).merge(
            limma_sites(bench, data[2], data[3], *unit), on="site"
        )
        yield (
            f"`{name}`{' by patient' * len(unit)}",
            f"log p correlates {np.corrcoef(np.log(both[['p_x', 'p_y']]).T)[0, 1]:.4f}",
        )


def cohort(bench: Bench, name: str) -> tuple[pd.DataFrame, pd.DataFrame, list[Any]]:
    _, _, betas, sheet, *ontology = real(bench, [name])
    return (
        pd.read_csv(betas, sep="\t", index_col=0),
        pd.read_csv(sheet, sep="\t", dtype={"sample": str})[["sample", "label"]],
        ontology,
    )


def small(bench: Bench, draws: int = 40) -> Iterator[Result]:
    """Lupus cut to 8 against 8, with the true labels and with shuffled ones."""
    for name in LUPUS:
        betas, sheet, ontology = cohort(bench, name)
        counts = []
        for run in range(draws):
            some = sheet.groupby("label").sample(8, random_state=1000 * bench.seed + run)
            some = some.assign(label_shuffled=np.random.default_rng([bench.seed, run]).permutation(some["label"]))
            data = [*written(bench, betas[some["sample"]], some), *ontology]
            ours = [
                ewas(bench, *data, "--label", label, table="pathways").query("q < 0.05")
                for label in ("label_shuffled", "label")
            ]
            true, shuffled = map(found, limma(bench, data[2], data[3], ontology)["camera"])
            has_it = any(row["pathway"] == INTERFERON for row in true)
            counts.append(
                [has_it and INTERFERON in set(ours[1]["pathway"]), has_it, len(ours[0]) > 0, len(shuffled) > 0]
            )
        both, theirs, false, wrong = np.sum(counts, 0)
        yield (
            f"`{name}`",
            f"interferon in {both} of camera's {theirs}; shuffled, any pathway in {false} of {draws}, camera {wrong}",
        )


def regions(bench: Bench) -> Iterator[Result]:
    """A planted run has 5 to 10 neighbours, each moved by three of its standard errors."""
    betas, sheet, ontology = cohort(bench, "saliva")
    places = pd.read_csv(ontology[1], sep="\t", index_col=0).loc[betas.index, "pos"].sort_values()
    draw, logits = (
        np.random.default_rng(bench.seed),
        np.log((betas + 0.005) / (1.005 - betas)).loc[places.index, sheet["sample"]],
    )
    data = written(bench, betas, sheet)
    with_any = 0
    for _ in range(100):
        sheet.assign(label=draw.permutation(sheet["label"])).to_csv(data[3], sep="\t", index=False)
        with_any += len(ewas(bench, *data, *ontology, table="regions")) > 0
    yield "`saliva`, shuffled", f"any region in {with_any} of 100"
    hits, by_site, others = [], [], 0
    for _ in range(5):
        sheet["label"], moved, runs = draw.permutation(sheet["label"]), logits.copy(), []
        for first in range(0, 25_000, 1250):
            length = draw.integers(5, 11)
            start = first + np.flatnonzero(places.diff().rolling(length - 1).max().shift(1 - length)[first:] <= 300)[0]
            runs.append(run := places.index[start : start + length])
            moved.loc[run] += draw.choice([-0.6, 0.6]) * np.outer(moved.loc[run].std(axis=1), sheet["label"])
        data = written(bench, (1.01 / (1 + np.exp(-moved)) - 0.005).clip(0, 1), sheet)
        called = ewas(bench, *data, *ontology, table="regions")
        single = set(pd.read_csv(bench.out / "sites.tsv", sep="\t").query("q < 0.05")["site"])
        touches = np.array([(called["from"] <= places[run[-1]]) & (called["to"] >= places[run[0]]) for run in runs])
        hits += list(touches.any(1))
        by_site += [bool(single & set(run)) for run in runs]
        others += int(np.sum(~touches.any(0)))
    yield (
        "`saliva`, planted",
        f"{sum(hits)} of {len(hits)} runs, and {others} other regions; a single site shows {sum(by_site)}",
    )


def shares(bench: Bench) -> Iterator[Result]:
    """These need `explain`, and its model."""
    signals, files = designs(bench), ontology_files(bench, "hm27")
    lines = (line.split("\t") for line in files[3].read_text().splitlines())
    sites = {line[0]: signals.GENE.isin(line[2:]).to_numpy() for line in lines}
    for kind, count in (("epistasis", 2), ("burden", 3)):
        hits = 0
        for seed in range(bench.seed, bench.seed + 3):
            betas, labels, _ = signals.draw(kind, seed)
            data = save(bench, "train", *frames(bench, betas[:400], labels[:400]))
            bench.metrics("miracle", "explain", "--cohort", "d", *data, *files, "--baselines", "none")
            first = pd.read_csv(bench.out / "pathways.tsv", sep="\t").drop_duplicates("rank").nlargest(count, "share")
            planted = signals.Population(seed, 1).member[:, :count].T
            hits += sum(any((sites[name] == own).all() for name in first["pathway"]) for own in planted)
        yield f"`{kind}`", f"{hits} of {3 * count} planted pathways lead by their share"


if __name__ == "__main__":
    main(__doc__, [level, power, agreement, small, regions, shares])
