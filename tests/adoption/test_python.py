"""Each way to install the Python packages. The interpreter needs their build tools and their dependencies."""

import sys

from harness import ConsumerTest

USE = """
import funcge, miracle, pathlib
assert "installed" in miracle.__file__ and (pathlib.Path(miracle.__file__).parent / "_native.pyi").exists()
funcge.simulate("sim", samples=100)
X, y = funcge.read_curves("sim/curves.tsv")[:100], funcge.read_phenotypes("sim/pheno.tsv")["y"].to_numpy()
assert funcge.FuncGERegressor().fit(X, y).score(X, y) > 0.2
"""


class Installing(ConsumerTest):
    def pip(self, *words):
        self.call(sys.executable, "-m", "pip", *words, "--no-build-isolation", "--no-deps", "--no-index")

    def assert_installs(self, source):
        self.pip("install", "--target", "installed", source)
        self.call(sys.executable, "-c", USE, PYTHONPATH=self.dir / "installed")

    def test_from_git(self):
        self.assert_installs(f"git+{self.copy_of_source().as_uri()}")

    def test_a_wheel_of_the_checkout(self):
        self.pip("wheel", self.copy_of_source())
        self.assert_installs(next(self.dir.glob("*.whl")))
