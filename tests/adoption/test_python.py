"""Each way to install the Python packages. The interpreter needs their build tools and their dependencies."""

import sys

from harness import ConsumerTest

USE = """
import funcge, miracle, pathlib
assert "installed" in miracle.__file__ and (pathlib.Path(miracle.__file__).parent / "_native.pyi").exists()
funcge.simulate("sim", samples=100)
pheno = funcge.read_phenotypes("sim/pheno.tsv").set_index("id")
X, y = funcge.read_curves("sim/curves.tsv")[:100].join(pheno[["z1", "z2"]]), pheno["y"]
assert funcge.FuncGERegressor(env=["z1", "z2"]).fit(X, y).score(X, y) > 0.95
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
