"""What the accuracy studies share: running the programs, reading their files, printing a table."""

import argparse
import csv
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
Row = dict[str, str]
Result = tuple[str, str]  # a case, and what was measured


def read_table(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def write_table(path: Path, rows: list[Row]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter="\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    return path


def column(rows: list[Row], name: str) -> list[float]:
    return [float(row[name]) for row in rows]


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        self.bin: Path = arguments.bin
        self.data: Path = arguments.data
        self.seed: int = arguments.seed
        self.scratch = scratch
        self.out = scratch / "out"

    def call(self, program: str, *arguments: Any, seed: int = 0) -> None:
        """Runs with the study's seed plus `seed`."""
        words = [self.bin / program, *arguments, "--quiet", "--seed", self.seed + seed]
        subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)

    def metrics(self, program: str, *arguments: Any, seed: int = 0) -> Any:
        self.call(program, *arguments, "--out", self.out, seed=seed)
        return json.loads((self.out / "metrics.json").read_text())


def main(description: str | None, studies: list[Callable[[Bench], Iterator[Result]]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help="studies to run: " + ", ".join(study.__name__ for study in studies))
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Case | Measured |\n|---|---|")
    for study in studies:
        if arguments.only and study.__name__ not in arguments.only:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            for case, measured in study(Bench(arguments, Path(scratch))):
                print(f"| {case} | {measured} |", flush=True)
