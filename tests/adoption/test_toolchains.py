"""Other dependencies, flags and processors. Too slow for CI; `./run toolchains` runs it."""

import os
from concurrent.futures import ThreadPoolExecutor

from harness import CLANG, GCC, ROOT, ConsumerTest


class Toolchains(ConsumerTest):
    def run_unit_tests(self, *options):
        self.call("cmake", "-S", ROOT, "-B", "units", *options)
        names = ["core", "miracle", "funcge", "readers"]
        with ThreadPoolExecutor(2) as pool:
            self.call("cmake", "--build", "units", "--target", "test_support")
            list(pool.map(lambda name: self.call("cmake", "--build", "units", "--target", f"test_{name}/fast"), names))
        for name in names:
            self.assertIn("All tests passed", self.call(self.dir / f"units/bin/test_{name}", RC_PARAMS="seed=1"))

    def test_each_header_compiles_alone(self):
        flags = ["-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-DMIRACLE_HTSLIB", f"-I{ROOT}/include"]
        flags += self.call("pkg-config", "--cflags", "eigen3").replace("-I", "-isystem").split()
        headers = sorted((ROOT / "include").rglob("*.hpp"))
        self.assertGreater(len(headers), 100)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda path: self.call(GCC, *flags, "-include", path, "-x", "c++", os.devnull), headers))

    def test_conda_forge_packages(self):
        prefix = self.dir / "forge"
        packages = ["eigen>=5", "xtensor>=0.26", "catch2>=3", "rapidcheck"]
        self.call("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages)
        # Those libraries want the C++ runtime that comes with them, and g++ 12 warns inside Eigen 5's dot().
        flags = [
            f"-DCMAKE_EXE_LINKER_FLAGS=-L{prefix}/lib -Wl,-rpath,{prefix}/lib",
            "-DCMAKE_CXX_FLAGS=-Wno-maybe-uninitialized",
        ]
        self.run_unit_tests(f"-DCMAKE_PREFIX_PATH={prefix}", "-DMIRACLE_WERROR=ON", *flags)
        for package in ("Eigen3", "xtensor", "Catch2"):
            self.assertIn(f"{package}_DIR:PATH={prefix}", (self.dir / "units/CMakeCache.txt").read_text())
        self.build_and_run(f"-DCMAKE_PREFIX_PATH={prefix}", f"-DMIRACLE_DIR={ROOT}", compiler=CLANG)

    def test_clang_with_fast_math(self):
        self.build_and_run(f"-DMIRACLE_DIR={ROOT}", compiler=CLANG, flags="-O3 -ffast-math -march=native")

    def test_gcc_without_openmp(self):
        self.build_and_run(f"-DMIRACLE_DIR={ROOT}", "-DMIRACLE_OPENMP=OFF", flags="-Wall -Wextra -Werror", threads=1)

    def test_kernels_on_aarch64(self):
        flags = ["-std=c++20", "-O2", "-fopenmp", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-I{ROOT}/tests"]
        # Eigen and Catch2 are headers, so the host's copies serve.
        flags += ["-isystem", "/usr/include/eigen3", "-idirafter", "/usr/include"]
        sources = [ROOT / "tests" / name for name in ("core/kernels_test.cpp", "support/main.cpp")]
        self.call("aarch64-linux-gnu-g++", *flags, *sources, "-o", "kernels")
        self.assertIn("All tests passed", self.call("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "kernels"))
