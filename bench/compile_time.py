#!/usr/bin/env python3
"""Times compiling a small program that fits and predicts, beside one that takes an SVD with Eigen."""

import argparse
import os
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEER = """#include <Eigen/Dense>
double largest(const Eigen::MatrixXd& x) { return Eigen::BDCSVD<Eigen::MatrixXd>(x).singularValues()[0]; }"""
CONSUMERS = {
    "MIRACLE": (ROOT / "examples" / "train_and_predict.cpp").read_text(),
    "FuncGE": """#include <funcge/funcge.hpp>
        int main() {
            const funcge::Data data = funcge::simulate_curves().data;
            return funcge::fit(data).model.predict(data)[0] > 0;
        }""",
}


def seconds(compiler: str, source: str) -> float:
    eigen = subprocess.check_output(["pkg-config", "--cflags", "eigen3"], text=True).split()
    flags = ["-std=c++20", "-fopenmp", f"-I{ROOT / 'include'}", *eigen, "-c", "-o", os.devnull]
    start = time.perf_counter()
    subprocess.run([*compiler.split(), *flags, "-x", "c++", "-"], input=source, text=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compilers", nargs="*", default=["g++ -O2", "g++ -O3 -DNDEBUG", "clang++-16 -O2"])
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    print("| Compiler | MIRACLE | FuncGE | Eigen's SVD |\n|---|---|---|---|")
    for compiler in arguments.compilers:
        *ours, peer = (
            statistics.median(seconds(compiler, source) for _ in range(arguments.rounds))
            for source in [*CONSUMERS.values(), PEER]
        )
        cells = " | ".join(f"{own:.1f} s ({own / peer:.2f}×)" for own in ours)
        print(f"| `{compiler}` | {cells} | {peer:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
