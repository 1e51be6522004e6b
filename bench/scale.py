#!/usr/bin/env python3
"""Processor time and peak memory of MIRACLE on a study that is not held in memory. It needs 6 GB of disk."""

import os
import resource
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from studies import Bench, Result, main

GENOME = "--sites 480000 --genes 20000 --pathway-count 3000 --pathway-size 80"


def measure(bench: Bench, program: str, *arguments: Any, prepare: Callable[[], None] | None = None) -> str:
    words = [str(word) for word in (bench.bin / program, *arguments, "--quiet")]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, preexec_fn=prepare)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        return f"failed with status {process.returncode}"
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def training(bench: Bench, cohorts: int, suffix: str = "betas.tsv") -> list[Any]:
    sim = bench.scratch
    words = ["train", "--annotation", sim / "annotation.tsv", "--pathways", sim / "pathways.gmt", "--out", bench.out]
    for name in (f"disease{k + 1}" for k in range(cohorts)):
        words += ["--cohort", name, sim / f"{name}.{suffix}", sim / f"{name}.samples.tsv"]
    return words


@contextmanager
def memory_cap(megabytes: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """A control group inside our own limits the page cache too. Without one, only the heap can be limited."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, limit = ("memory", "memory.limit_in_bytes") if "memory" in own else ("", "memory.max")
    group = Path("/sys/fs/cgroup", controller, own.get(controller, "").lstrip("/"), f"miracle-bench-{os.getpid()}")

    def join() -> None:
        (group / "cgroup.procs").write_text(str(os.getpid()))

    def limit_heap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    cap = "heap limit", limit_heap
    with suppress(OSError):
        group.mkdir()
        with (group / limit).open("r+") as file:
            file.write(str(megabytes << 20))
        cap = "control group", join
    try:
        yield cap
    finally:
        with suppress(OSError):
            group.rmdir()


def paper(bench: Bench) -> Iterator[Result]:
    bench.call("miracle", "simulate", *GENOME.split(), "--cohorts", 1, "--samples", 350, "--out", bench.scratch)
    for k in range(2, 7):  # the cost does not depend on the values, so one table serves six times
        for suffix in ("betas.tsv", "samples.tsv"):
            (bench.scratch / f"disease{k}.{suffix}").symlink_to(f"disease1.{suffix}")
    short = ["--epochs", "1,1,1"]

    yield (
        "6 × 350 × 480,000 from text, `--top-sites 1000`, 3 epochs",
        measure(bench, "miracle", *training(bench, 6), *short, "--top-sites", 1000),
    )
    for table in sorted(bench.scratch.glob("*.betas.tsv")):
        packed = table.with_suffix("").with_suffix(".pack")
        bench.call("miracle", "pack", "--betas", table, "--out", packed)
        with packed.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    words = [*training(bench, 6, "pack"), "--epochs", "1,0,0", "--ensemble", 1, "--start", "informed"]
    with memory_cap(1000) as (kind, prepare):
        cost = measure(bench, "miracle", *words, prepare=prepare)
    yield f"one epoch of one network on the 2 GB of packs, 1 GB {kind}", cost


if __name__ == "__main__":
    main(__doc__, [paper])
