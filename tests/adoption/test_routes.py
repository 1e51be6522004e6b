"""Each way to get the library. Between them they vary the compiler, OpenMP and the consumer's flags."""

import os
import re
from pathlib import Path

from harness import CLANG, GCC, ROOT, ConsumerTest, manual_block

BUILD = Path(os.environ.get("MIRACLE_BUILD_DIR", ROOT / "build")).resolve()
STRICT = "-Wall -Wextra -Wpedantic -Werror"

# A call with a faulty policy, and what the compiler must name.
MISUSES = {
    "miracle::fit(cohorts, {}, {}, Empty{})": "weigh(",
    "miracle::Cohort{.loss = OnlyFamily{}}": "evaluate(",
    "funcge::fit(data, {}, OnlyFamily{})": "evaluate(",
    "funcge::fit(data, {}, funcge::SquaredError{}, NoDomain{})": "domain(",
    "funcge::fit(data, {}, funcge::SquaredError{}, [](funcge::Interval, long) { return NoDomain{}; })": "domain(",
    "funcge::fit(data, {}, funcge::SquaredError{}, funcge::BSplines{}, Empty{})": "approximate(",
    "miracle::Betas::view(Eigen::MatrixXd(1, 1), {}, {})": "cannot be a temporary",
}
FAULTY_POLICIES = """
#include <funcge/funcge.hpp>
#include <miracle/miracle.hpp>
struct Empty {};
struct OnlyFamily { miracle::Family family() const; };
struct NoDomain { long size() const; void evaluate(double, int, std::span<double>) const; };
extern funcge::Data data;
extern std::vector<miracle::Cohort> cohorts;
"""


class Routes(ConsumerTest):
    def test_find_package_in_a_moved_prefix(self):
        prefix = self.moved_prefix()
        self.assertTrue((prefix / "share/doc/miracle/docs/../include/funcge/tuning/options.hpp").exists())
        self.build_and_run(f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_fetch_content_with_clang_and_no_openmp(self):
        url = f"-DMIRACLE_URL={self.copy_of_source().as_uri()}"
        self.build_and_run(url, "-DMIRACLE_OPENMP=OFF", compiler=CLANG, flags=STRICT, threads=1)

    def test_subdirectory_with_fast_math_and_without_the_readers_packages(self):
        options = [f"-DMIRACLE_DIR={self.copy_of_source()}", "-DCMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON"]
        self.assertIn("miracle::io_needs_nlohmann_json", self.configure(*options, fails=True))
        self.build_and_run(*options, "-DMODELS_ONLY=ON", flags=f"-O2 -ffast-math -march=native {STRICT}")
        self.call("cmake", "--install", "build", "--prefix", "theirs")
        self.assertFalse((self.dir / "theirs").exists())

    def test_pkg_config(self):
        self.call("bash", "-e", "-c", manual_block("pkg-config"), cwd=self.consumer, PREFIX=self.moved_prefix())
        self.assert_consumer_works(self.consumer / "consumer")

    def test_the_manual_shows_the_consumers_cmake(self):
        project = (self.consumer / "CMakeLists.txt").read_text()
        blocks = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/installing.md").read_text(), re.DOTALL)
        self.assertEqual(len(blocks), 4)
        for line in "".join(blocks).splitlines():
            self.assertIn(line, project)

    def test_packages_run_without_the_source(self):
        self.call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packages")
        (archive,), (deb,) = (list(self.dir.glob(f"packages/*.{suffix}")) for suffix in ("tar.gz", "deb"))
        self.assertIn("libxxhash0", self.call("dpkg-deb", "--field", deb, "Depends"))
        self.call("tar", "-xf", archive)
        self.call("dpkg-deb", "--extract", deb, "deb")
        for prefix in (self.dir / archive.name.removesuffix(".tar.gz"), self.dir / "deb/usr"):
            work = prefix / "work"
            work.mkdir()
            commands = """miracle simulate --out . --cohorts 1 --samples 40 --sites 1000
                miracle train --cohort d disease1.betas.tsv disease1.samples.tsv --annotation annotation.tsv \
                    --pathways pathways.gmt --out m
                funcge simulate --out . --samples 100
                funcge fit --curves curves.tsv --pheno pheno.tsv --outcome y --family gaussian --env z1 --out f"""
            self.call("bash", "-e", "-c", commands, cwd=work, PATH=f"{prefix}/bin:{os.environ['PATH']}")
            for result in ("m/model.miracle", "m/report.html", "f/effects.tsv", "f/report.html"):
                self.assertGreater((work / result).stat().st_size, 1000)
            self.assertNotIn(str(ROOT).encode(), (prefix / "share/cmake/miracle/miracleTargets.cmake").read_bytes())
        self.configure(f"-DCMAKE_PREFIX_PATH={prefix}")

    def test_a_faulty_policy_gets_a_short_error_that_names_the_fault(self):
        calls = [f"void misuse{k}() {{ {call}; }} // <{k}>" for k, call in enumerate(MISUSES)]
        (self.dir / "misuse.cpp").write_text(FAULTY_POLICIES + "\n".join(calls))
        flags = [
            "-std=c++20",
            "-fsyntax-only",
            f"-I{ROOT}/include",
            *self.call("pkg-config", "--cflags", "eigen3").split(),
        ]
        for compiler in (GCC, CLANG):
            printed = self.call(compiler, *flags, "misuse.cpp", fails=True, LC_ALL="C")
            self.assertEqual(printed.count("error:"), len(MISUSES), printed)
            errors = printed.split("error:")[1:]
            self.assertLess(max(error.count("\n") for error in errors), 35, printed)
            for cause in set(MISUSES.values()):
                naming = [
                    error for error in errors if re.search(rf"^(.*note:| static).*{re.escape(cause)}", error, re.M)
                ]
                self.assertEqual(len(naming), list(MISUSES.values()).count(cause), f"{cause} in {printed}")
