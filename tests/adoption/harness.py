"""Builds the consumer project in a scratch directory, as a downstream user would."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GCC, CLANG = os.environ.get("MIRACLE_GCC", "g++"), os.environ.get("MIRACLE_CLANG", "clang++-16")


class ConsumerTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.consumer = shutil.copytree(ROOT / "tests/adoption/consumer", self.dir / "consumer")

    def call(self, *words, cwd=None, fails=False, **environment):
        """Returns what the command printed."""
        done = subprocess.run(
            [str(word) for word in words],
            cwd=cwd or self.dir,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
            check=False,
        )
        self.assertEqual(done.returncode != 0, fails, done.stdout[-6000:])
        return done.stdout

    def copy_of_source(self):
        """The working tree without its builds, as a repository of its own."""
        copy = self.dir / "source"
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("build*", ".*", "__pycache__"))
        self.call("git", "init", "-q", "-b", "main", cwd=copy)
        self.call("git", "add", ".", cwd=copy)
        self.call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Copy", cwd=copy)
        return copy

    def moved_prefix(self):
        """Installs as the manual says, moves the prefix, and deletes the source."""
        source = self.copy_of_source()
        self.call("bash", "-e", "-c", manual_block("cmake --install"), cwd=source, PREFIX=self.dir / "first")
        shutil.rmtree(source)
        return (self.dir / "first").rename(self.dir / "moved")

    def configure(self, *options, compiler=GCC, flags="", **more):
        settings = [
            f"-DCMAKE_CXX_COMPILER={compiler}",
            f"-DCMAKE_CXX_FLAGS={flags}",
            "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        ]
        # A consumer needs none of the packages behind our tests and programs.
        hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("Catch2", "rapidcheck", "benchmark", "CLI11")]
        return self.call("cmake", "-S", self.consumer, "-B", "build", *settings, *hidden, *options, **more)

    def build_and_run(self, *options, compiler=GCC, flags="", threads=2):
        self.configure(*options, compiler=compiler, flags=flags)
        commands = json.loads((self.dir / "build/compile_commands.json").read_text())
        self.assertEqual(sorted(Path(entry["file"]).name for entry in commands), ["genetics.cpp", "methylation.cpp"])
        imposed = set(shlex.split(commands[0]["command"])) - set(flags.split())
        self.assertEqual([flag for flag in imposed if flag.startswith(("-W", "-m", "-O"))], [])
        self.call("cmake", "--build", "build", "--parallel", 2)
        self.assert_consumer_works(self.dir / "build/consumer", threads)

    def assert_consumer_works(self, program, threads=2):
        printed = {line.split()[0]: float(line.split()[1]) for line in self.call(program).splitlines()}
        self.assertGreater(printed["auroc"], 0.9)
        self.assertAlmostEqual(printed["coverage"], 12 / 13, delta=0.01)
        self.assertGreater(printed["r2"], 0.95)
        self.assertEqual(printed["rows"], 149)
        self.assertEqual(printed["threads"], threads)


def manual_block(words):
    """The shell block of docs/installing.md that has these words."""
    blocks = (ROOT / "docs/installing.md").read_text().split("```")[1::2]
    return next(block.removeprefix("sh") for block in blocks if words in block)
