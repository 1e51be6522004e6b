#!/usr/bin/env python3
"""Times our code and each peer in turn, and prints medians and ratios. Build with `./run bench` first."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Times = dict[str, float]  # milliseconds, by instruction set


class Runner:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.table: Path = arguments.bin.parent / "table" / "disease1.betas.tsv"
        self.environment = os.environ | {"MIRACLE_TABLE": str(self.table)}

    def json_of(self, command: list[Any], threads: int) -> Any:
        environment = self.environment | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
        done = subprocess.run([str(word) for word in command], env=environment, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout)

    def benchmark(self, program: str, name: str, threads: int = 2) -> Times:
        command = [self.arguments.bin / program, f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
        runs = self.json_of([*command, "--benchmark_min_time=0.5"], threads)["benchmarks"]
        return {run["name"].split("/")[-2]: run["real_time"] / 1e3 for run in runs}

    def ours(self, name: str, threads: int = 2) -> Callable[[], Times]:
        return lambda: self.benchmark("bench_speed", name, threads)

    def single(self, program: str, name: str) -> Callable[[], float]:
        return lambda: next(iter(self.benchmark(program, name).values()))

    def pyarrow(self, suffix: str) -> Callable[[], float]:
        if not Path(f"{self.table}.gz").exists():
            size = "--cohorts 1 --samples 200 --sites 480000 --genes 20000"
            subprocess.run(
                [self.arguments.bin / "miracle", "simulate", "--out", self.table.parent, *size.split()], check=True
            )
            subprocess.run(["gzip", "--keep", "--force", self.table], check=True)
        command = [self.arguments.python, ROOT / "bench" / "pyarrow_peer.py", f"{self.table}{suffix}"]
        return lambda: float(self.json_of(command, 2)["step_ms"])

    def torch(self, script: str, options: str = "") -> Callable[[], float]:
        command = [self.arguments.python, self.arguments.shared / "peers" / script, *options.split()]
        return lambda: float(self.json_of(command, 2)["step_ms"])


def cases(runner: Runner) -> Iterator[tuple[str, Callable[[], Times], Callable[[], float | Times]]]:
    large = runner.torch("miracle_torch.py")
    small = runner.torch("miracle_torch.py", "--sites 20000 --genes 8000 --pathways 1500 --steps 50")
    yield "MIRACLE step, 480,000 sites", runner.ours("miracle_large"), large
    yield "MIRACLE step against one thread", runner.ours("miracle_large"), runner.ours("miracle_large", 1)
    yield "MIRACLE step, 20,000 sites", runner.ours("miracle_small"), small
    for product in ("forward", "input_gradient", "weight_gradient"):
        yield (
            f"pathways/{product}",
            runner.ours(f"pathways/{product}"),
            runner.single("bench_eigen", f"pathways/{product}"),
        )
    narrow = runner.torch("ge_torch.py", "--samples 1000 --genes 15 --exposures 2 --hidden 100 10")
    wide = runner.torch("ge_torch.py", "--samples 1050 --genes 500 --exposures 5 --hidden 1000 100 --steps 10")
    yield "G-E step, narrow", runner.ours("ge_narrow"), narrow
    yield "G-E step, wide", runner.ours("ge_wide"), wide
    yield "G-E step, wide, a tenth of the inputs left", runner.ours("ge_thinned"), wide
    yield "functional fit against 500 narrow steps", runner.ours("fit_curves"), lambda: 500 * narrow()
    yield "scalar fit against 50 wide steps", runner.ours("fit_genes"), lambda: 50 * wide()
    yield "reading 480,000 × 200, plain", runner.ours("read"), runner.pyarrow("")
    yield "reading 480,000 × 200, gzip", runner.ours("read.gz"), runner.pyarrow(".gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter with the peers' packages")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared", help="holds peers/")
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    arguments = parser.parse_args()

    print("| Work | Kernels | Ours, ms | Peer, ms | Ratio |\n|---|---|---|---|---|")
    for name, ours, peer in cases(Runner(arguments)):
        if arguments.only not in name:
            continue
        rounds = [(ours(), peer()) for _ in range(arguments.rounds)]
        for kernels in rounds[0][0]:
            theirs = statistics.median(time[kernels] if isinstance(time, dict) else time for _, time in rounds)
            own = statistics.median(times[kernels] for times, _ in rounds)
            print(f"| {name} | {kernels} | {own:.4g} | {theirs:.4g} | {theirs / own:.2f} |", flush=True)


if __name__ == "__main__":
    main()
