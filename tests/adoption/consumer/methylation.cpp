#include "everything.hpp"

void predict_disease() {
    const auto knowledge =
        miracle::simulate_knowledge({.sites = 300, .genes = 150, .pathways = 30, .genes_per_pathway = 8});
    miracle::Cohort cohort =
        miracle::simulate(knowledge, {.cohorts = 1, .samples = 100, .effect = 1, .shared_pathways = 1})
            .cohorts[0];
    Eigen::MatrixXf values(cohort.betas.sample_count(), cohort.betas.probe_count());
    for (Eigen::Index i = 0; i < values.size(); ++i)
        values(i) = static_cast<float>(i % 13 == 0 ? miracle::missing
                                                   : cohort.betas(i % values.rows(), i / values.rows()));
    cohort.betas = miracle::Betas::view(values, cohort.betas.samples(), cohort.betas.probes());
    const std::vector<double> truth(cohort.labels.begin(), cohort.labels.begin() + 40);
    std::fill_n(cohort.labels.begin(), truth.size(), miracle::missing);

    auto model = miracle::fit(std::vector{cohort}, knowledge,
                              {.stages = {{{5, 1e-3}, {1, 1e-4}, {1, 1e-4}}}, .ensemble = 2})
                     .model;
#ifndef MODELS_ONLY
    miracle::io::save_model(model, "model.miracle");
    model = miracle::io::load_model("model.miracle");
#endif
    const miracle::Predictions predicted = model.predict(cohort.betas, {.samples = miracle::sequence(40)});
    std::cout << "auroc " << miracle::auroc(miracle::column(predicted.values, 0), truth) << '\n'
              << "coverage " << predicted.coverage(0, 0) << '\n';
}

int main() {
    predict_disease();
    predict_trait();
    std::cout << "threads " << miracle::Execution{.threads = 2, .parallel_work = 0}.workers(0) << '\n';
}
