// The calls that python_calls.py times from Python too, on the simulated files in MIRACLE_CALLS.

#include "speed.hpp"

#include <funcge/funcge.hpp>
#include <funcge/io.hpp>
#include <miracle/io.hpp>
#include <miracle/miracle.hpp>

namespace bench {

namespace {

void time_miracle(benchmark::State& state, const io::Path& directory, bool fits) {
    const Knowledge knowledge = io::read_knowledge(directory / "annotation.tsv", directory / "pathways.gmt");
    Cohort cohort =
        io::read_cohort({"d", directory / "disease1.betas.tsv", directory / "disease1.samples.tsv"}).cohort;
    const Betas read = cohort.betas;
    const Eigen::Matrix<float, -1, -1, Eigen::RowMajor> values =
        Eigen::MatrixXd::NullaryExpr(read.sample_count(), read.probe_count(), [&](Index i, Index j) {
            return read(i, j);
        }).cast<float>();
    const auto view = [&] { return Betas::view(values, read.samples(), read.probes()); };
    const Model<float> model = fit(std::vector{cohort}, knowledge).model;
    repeat(state, [&] {
        cohort.betas = view();
        benchmark::DoNotOptimize(fits ? fit(std::vector{cohort}, knowledge).validation[0]
                                      : model.predict(cohort.betas).values(0));
    });
}

void time_funcge(benchmark::State& state, const io::Path& directory, bool fits) {
    namespace files = funcge::io;
    const funcge::Data data = files::join(files::read_curves(directory / "curves.tsv"),
                                          files::read_phenotypes(directory / "pheno.tsv"),
                                          {.outcome = "y", .exposures = {"z1", "z2"}})
                                  .data;
    const funcge::Model model = funcge::fit(data).model;
    repeat(state, [&] {
        benchmark::DoNotOptimize(fits ? funcge::fit(data).model.outcome_mean : model.predict(data)[0]);
    });
}

} // namespace

void add_calls() {
    const char* directory = std::getenv("MIRACLE_CALLS");
    if (directory == nullptr) return;
    for (const auto& [model, time] : {std::pair{"miracle", &time_miracle}, {"funcge", &time_funcge}})
        for (const bool fits : {true, false})
            benchmark::RegisterBenchmark(concat("calls/", model, fits ? "_fit" : "_predict").c_str(), time,
                                         directory, fits)
                ->UseRealTime()
                ->Unit(benchmark::kMicrosecond);
}

} // namespace bench
