#!/usr/bin/env python3
"""Draws studies at random, scans each with default settings, and checks the null tests from both sides.

Every effect lies on the odd chromosomes, so the even ones are null. It needs NumPy and pandas.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from studies import Bench, Result, main

Array = Any
CHROMOSOMES = 10
CHOICES: dict[str, list[Any]] = {
    "people": [400, 1200, 3200, 8000],
    "family": ["gaussian", "skewed", "binary", "poisson", "cox"],
    "relatives": ["none", "siblings", "sibships of 20", "twins"],
    "ancestry": [0, 0.02, 0.15],
    "exposure": ["normal", "skewed", "binary", "levels", "visits", "sites"],
    "variances": ["equal", "by exposure", "by ancestry"],
    "gaps": ["none", "random", "by exposure"],
    "rare": [False, True],
    "covariate": [False, True],
}


@dataclass(frozen=True)
class Design:
    people: int = 1200
    family: str = "gaussian"
    relatives: str = "none"
    ancestry: float = 0  # the Fst of two populations, which differ in the outcome and the exposure too
    exposure: str = "normal"
    variances: str = "equal"
    gaps: str = "none"
    rare: bool = False  # a third of the variants are at 0.5 to 2%
    covariate: bool = False  # one that goes with the exposure
    variants: int = 6000
    seed: int = 1

    @classmethod
    def drawn(cls, seed: int) -> "Design":
        draw = np.random.default_rng(seed)
        return cls(**{name: values[draw.integers(len(values))] for name, values in CHOICES.items()}, seed=seed)


def standardised(x: Array) -> Array:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)


def genotypes(design: Design, draw: Any) -> tuple[Array, Array, Array]:
    """Variants × people, with each one's home and population. Haplotypes are Markov chains."""
    children = {"none": 1, "siblings": 4, "sibships of 20": 20, "twins": 2}[design.relatives]
    homes, length = design.people // children, design.variants // CHROMOSOMES
    population = draw.random(homes) < 0.3
    parts = []
    for _ in range(CHROMOSOMES):
        common = draw.uniform(0.05, 0.5, length)
        f = np.where(design.rare & (draw.random(length) < 1 / 3), draw.uniform(0.005, 0.02, length), common)
        spread = 1 / max(design.ancestry, 1e-6) - 1
        frequencies = draw.beta(f * spread, (1 - f) * spread, (2, length))[population.astype(int)].T
        uniform = draw.random((length, homes, 4), "f4")
        for j in range(1, length):
            uniform[j] = np.where(draw.random((homes, 4), "f4") < 0.8, uniform[j - 1], uniform[j])
        haplotypes = uniform < frequencies[:, :, None]
        g = np.zeros((length, homes, children), "i1")
        for parent in (0, 2):
            crossings = np.cumsum(draw.random(g.shape, "f4") < 1.5 / length, 0, dtype="i1")
            second = (crossings + draw.integers(2, size=g.shape[1:], dtype="i1")) & 1
            g += np.where(second, haplotypes[:, :, parent + 1, None], haplotypes[:, :, parent, None])
        if design.relatives == "twins":
            g[:, ::2, 1] = g[:, ::2, 0]
        parts.append(g.reshape(length, -1))
    return np.concatenate(parts), np.repeat(np.arange(homes), children), np.repeat(population, children)


def phenotypes(design: Design, g: Array, homes: Array, population: Array, draw: Any) -> pd.DataFrame:
    people = g.shape[1]
    odd = np.flatnonzero(np.arange(len(g)) * CHROMOSOMES // len(g) % 2 == 0)

    def polygenic() -> Array:
        return standardised(draw.normal(size=300).astype("f4") @ g[draw.choice(odd, 300, replace=False)])

    who = np.arange(people)
    if design.exposure in ("visits", "sites"):
        who = np.repeat(who, 7 if design.exposure == "sites" else 3)
        who = np.sort(draw.choice(who, int(0.85 * len(who)), replace=False))
    visit = np.arange(len(who)) - np.searchsorted(who, who)
    differs = population[who] * (design.ancestry > 0)
    covariate, noise = draw.normal(size=people)[who], draw.normal(size=len(who))
    latent = draw.normal(size=len(who)) + 0.7 * differs + 0.6 * design.covariate * covariate
    e = {
        "normal": latent,
        "skewed": np.exp(0.7 * latent),
        "binary": 1.0 * (latent > 0.8),
        "levels": np.digitize(latent, [-1, 0.3, 1.2]),
        "visits": visit + draw.uniform(0, 0.5, len(who)),
        "sites": (visit + draw.integers(7, size=people)[who]) % 7,
    }[design.exposure]
    z = standardised(e)
    slope = 0.3 * polygenic()[who] + (0.3 * draw.normal(size=people)[who] if design.exposure == "visits" else 0)
    home = draw.normal(size=people)[homes][who]
    spread = {"equal": 1, "by exposure": np.exp(0.35 * np.clip(z, -3, 3)), "by ancestry": 1 + differs}
    score = 0.6 * polygenic()[who] + slope * z + 0.3 * home + 0.3 * z + 0.6 * differs + 0.3 * covariate
    y = score + 0.6 * spread[design.variances] * noise
    table = {"id": [f"s{i}" for i in who], "c": covariate}
    table["e"] = [f"level{k}" for k in e] if design.exposure in ("levels", "sites") else e
    if design.family == "cox":
        time, end = draw.exponential(np.exp(-0.7 * y)), draw.exponential(np.exp(0.4 * np.clip(z, -3, 3)))
        return pd.DataFrame(table | {"y": np.minimum(time, end), "event": 1 * (time < end)})
    outcome = {
        "gaussian": y,
        "skewed": np.exp(0.6 * y),
        "binary": 1 * (y > np.quantile(y, draw.choice([0.6, 0.9]))),
        "poisson": draw.poisson(np.exp(0.5 * np.clip(y, -6, 6))),
    }
    return pd.DataFrame(table | {"y": outcome[design.family]})


def write_study(bench: Bench, design: Design) -> list[Any]:
    """Returns the arguments of its scan."""
    draw = np.random.default_rng([design.seed, 1])
    g, homes, population = genotypes(design, draw)
    table = phenotypes(design, g, homes, population, draw)
    table.to_csv(bench.scratch / "p.tsv", sep="\t", index=False, float_format="%.6g")
    ids = [f"s{i}" for i in range(g.shape[1])]
    exposed = table.groupby("id")["e"].first().rank(pct=True).reindex(ids).fillna(0).to_numpy() > 0.85
    if design.gaps != "none":
        chances = 0.04 if design.gaps == "random" else np.outer(draw.random(len(g)) < 0.3, 0.7 * exposed)
        g[draw.random(g.shape, "f4") < chances] = 3
    codes = np.array([3, 2, 0, 1], "u1")[g]
    packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    (bench.scratch / "g.bed").write_bytes(bytes([0x6C, 0x1B, 1]) + packed.tobytes())
    length = len(g) // CHROMOSOMES
    places = (f"{j // length + 1} v{j} 0 {1000 * (j % length + 1)} A G\n" for j in range(len(g)))
    (bench.scratch / "g.bim").write_text("".join(places))
    (bench.scratch / "g.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in ids))
    (bench.scratch / "even.bed").write_text(
        "".join(
            f"{c}\t{start}\t{start + 25_000}\n"
            for c in range(2, CHROMOSOMES + 1, 2)
            for start in range(0, 1000 * length, 25_000)
        )
    )
    family = "gaussian" if design.family == "skewed" else design.family
    files = {"--genotypes": "g.bed", "--pheno": "p.tsv", "--regions": "even.bed"}
    return [
        *(word for flag, name in files.items() for word in (flag, bench.scratch / name)),
        *f"--outcome y --env e --family {family}".split(),
        *(["--event", "event"] if family == "cox" else []),
        *(["--adjust", "c"] if design.covariate else []),
    ]


def null_tests(bench: Bench, design: Design) -> dict[str, Array]:
    """The p-values of the null variants and windows, by kind of test."""
    bench.call("funcge", "scan", *write_study(bench, design), "--out", bench.out)
    if not json.loads((bench.out / "metrics.json").read_text())["reml_converged"]:
        print(f"REML did not converge for {design}")
    variants, windows = (pd.read_csv(bench.out / name, sep="\t") for name in ("variants.tsv", "windows.tsv"))
    is_main = variants["term"] == "main"
    found = {"main": variants["p"][is_main], "interaction": variants["p"][~is_main]}
    found |= {f"{name} windows": windows["p"][windows["term"] == name] for name in ("main", "e", "joint")}
    return {name: p.dropna().to_numpy() for name, p in found.items()}


def mean_square(p: Array) -> float:
    return float(np.mean([NormalDist().inv_cdf(max(one, 1e-300) / 2) ** 2 for one in p]))


def described(tests: list[dict[str, Array]]) -> str:
    p = {name: np.concatenate([one[name] for one in tests]) for name in tests[0]}
    squares = ", ".join(f"{mean_square(p[name]):.3f}" for name in ("main", "interaction"))
    tails = ", ".join(f"{np.mean(p[name] < 1e-3) / 1e-3:.2f}" for name in ("main", "interaction"))
    windows = ", ".join(f"{np.mean(p[f'{name} windows'] < 0.05):.1%}" for name in ("main", "e", "joint"))
    return f"mean χ² {squares}; times 0.001: {tails}; windows at 0.05: {windows}"


def designs(bench: Bench, count: int = 120) -> Iterator[Result]:
    """Figures are for the main effect, the interaction and, for windows, both."""
    groups = defaultdict(list)
    for design in (Design.drawn(1000 * bench.seed + k) for k in range(count)):
        found = null_tests(bench, design)
        yield ", ".join(str(value) for value in asdict(design).values()), described([found])
        for name in CHOICES:
            groups[f"{name}: {getattr(design, name)}"].append(found)
        groups["All"].append(found)
    for name in sorted(groups):
        yield f"{name} ({len(groups[name])})", described(groups[name])
    p = np.concatenate([one[name] for one in groups["All"] for name in ("main", "interaction")])
    yield "Variants at 1e-5", f"{np.sum(p < 1e-5)} of {len(p):,}"


if __name__ == "__main__":
    main(__doc__, [designs])
