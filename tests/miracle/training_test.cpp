#include "fixtures.hpp"
#include "support/allocations.hpp"
#include "support/files.hpp"

#include <miracle/io/model_file.hpp>

namespace {

std::vector<Vector<float>> snapshot(const Parameters<float>& parameters) {
    std::vector<Vector<float>> values;
    for (const auto* parameter : parameters) values.emplace_back(parameter->values());
    return values;
}
} // namespace

TEST_CASE_METHOD(Planted, "every variant learns a disease and a trait", "[training]") {
    const Variant variant = GENERATE(Variant::variational, Variant::plain, Variant::sparse);
    cohorts[1].loss = SquaredError{};
    for (double& label : cohorts[1].labels) label = 50 + 10 * label;
    const std::vector<Cohort> whole = cohorts;
    for (Cohort& cohort : cohorts) std::fill_n(cohort.labels.begin(), 16, missing);
    const Start start = GENERATE(Start::prior, Start::informed);
    const Model<float> model =
        fit_any(cohorts, knowledge,
                {.architecture = {.variant = variant}, .start = start, .site_rules = start != Start::prior})
            .model;
    const auto held_out = [&](Index task) -> Eigen::VectorXd {
        return model.predict(whole[task].betas, {.samples = sequence(16)}).values.col(task);
    };
    CHECK(auroc(as_values(held_out(0)), take(whole[0].labels, sequence(16))) > 0.9);
    CHECK(r_squared(as_values(held_out(1)), take(whole[1].labels, sequence(16))) > 0.4);
}

TEST_CASE_METHOD(Planted, "stage 2 leaves the autoencoder bit for bit as it was", "[training]") {
    if (GENERATE(false, true)) quick = published();
    quick.early_stop = false;
    // The encoder's weights, then a classifier's.
    const auto after = [&](int second, int third) {
        quick.stages[1].epochs = second;
        quick.stages[2].epochs = third;
        const Model<float> model = fit_any(cohorts, knowledge, quick).model;
        if (quick.is_published()) {
            Network<float> network = members_of(model)[0].network;
            return std::pair(snapshot(network.autoencoder_parameters()),
                             snapshot(network.classifiers[1].parameters()));
        }
        detail::NodeNetwork<float> network = blended(model).networks[0];
        return std::pair(snapshot(joined(network.to_hidden.parameters(), network.shared[0].parameters())),
                         snapshot(network.heads[1].parameters()));
    };
    const auto first = after(0, 0);
    const auto second = after(3, 0);
    CHECK((first.first == second.first));
    CHECK((first.second != second.second));
    CHECK((first.first != after(3, 1).first));
}

TEST_CASE_METHOD(Planted, "the seed alone decides the model", "[training]") {
    const auto predictions = [&] {
        return fit_any(cohorts, knowledge, quick).model.predict(cohorts[0].betas).values;
    };
    if (GENERATE(false, true)) quick = published();
    quick.ensemble = GENERATE(1, 3);
    quick.execution = {.threads = 1};
    const Eigen::MatrixXd serial = predictions();
    quick.execution = {.threads = 3, .parallel_work = 0};
    CHECK((predictions() == serial));
    quick.seed = 2;
    CHECK((predictions() != serial));
}

TEST_CASE_METHOD(Planted, "prediction matches by name and ignores the rest of the batch", "[training]") {
    const Model<float> model = fit_any(cohorts, knowledge, quick).model;
    const Betas& betas = cohorts[0].betas;
    const Eigen::MatrixXd together = model.predict(betas).values;
    for (const Index sample : {0, 33, 59})
        CHECK((model.predict(betas, {.samples = {sample}}).values == together.row(sample)));

    Eigen::MatrixXd reversed = values_of(betas).rowwise().reverse();
    const Names probes(betas.probes().rbegin(), betas.probes().rend());
    CHECK(largest_difference(model.predict(Betas::view(reversed, betas.samples(), probes)).values, together) <
          1e-5);

    quick.top_sites = 25; // few enough sites for the copy that Betas::narrowed makes
    const Model<float> filtered = fit_any(cohorts, knowledge, quick).model;
    CHECK(largest_difference(filtered.predict(Betas::view(reversed, betas.samples(), probes)).values,
                             filtered.predict(betas).values) < 1e-5);

    // An absent probe and a missing beta are the same, and neither is a zero.
    const Eigen::MatrixXd most = reversed.leftCols(240);
    const Predictions without =
        model.predict(Betas::view(most, betas.samples(), take(probes, sequence(240))));
    CHECK(without.coverage(0, 0) == Approx(0.8));
    reversed.rightCols(60).setConstant(missing);
    CHECK(largest_difference(model.predict(Betas::view(reversed, betas.samples(), probes)).values,
                             without.values) < 1e-4);
    reversed.rightCols(60).setConstant(0.3);
    CHECK(largest_difference(
              model.predict(Betas::view(reversed, betas.samples(), probes), {.abstains = false}).values,
              without.values) > 0.01);
    reversed.row(4).head(200).setConstant(missing);
    const Betas sparse = Betas::view(reversed, betas.samples(), probes);
    CHECK_THROWS_WITH(model.predict(sparse, {.min_coverage = 0.5}),
                      mentions("'disease1_5': as little as 33%"));
    CHECK_THROWS_WITH(filtered.predict(sparse), mentions("too few of the sites"));
    CHECK_THROWS_WITH(model.predict(Betas::view(most.leftCols(1), betas.samples(), {"other"})),
                      mentions("none of the sites"));
}

TEST_CASE_METHOD(Planted, "validation samples shape neither the site filter nor the scaling", "[training]") {
    quick = published();
    quick.top_sites = 20;
    Eigen::MatrixXd values = values_of(cohorts[0].betas);
    cohorts[0].betas = Betas::view(values, cohorts[0].betas.samples(), cohorts[0].betas.probes());
    const Study study(cohorts);
    const Indices rows = study.all_rows();
    const detail::Member<float> before = members_of(fit_any(cohorts, knowledge, quick).model)[0];
    CHECK(before.ontology->sites.size() <= 40);
    for (const Index row :
         study.rows_of(0, detail::PublishedSetting(study, rows, knowledge, quick).split(0).held_out))
        values.row(study[row].sample).reverseInPlace();
    const auto after = members_of(fit_any(cohorts, knowledge, quick).model);
    CHECK(after[0].ontology->sites == before.ontology->sites);
    CHECK((after[0].scalings[0].mean == before.scalings[0].mean));
    CHECK(after[1].ontology->sites != before.ontology->sites);
}

TEST_CASE_METHOD(Planted, "early stopping returns to the best epoch", "[training]") {
    Random random(1);
    for (Cohort& cohort : cohorts) random.shuffle(cohort.labels);
    quick = {.start = Start::informed,
             .stages = {{{200, 1e-2}, {0, 1}, {0, 1}}},
             .classifier_decay = 0,
             .ensemble = 1,
             .patience = 5};
    const Fit<float> stopped = fit_any(cohorts, knowledge, quick);
    const int best = std::ranges::min(stopped.history, {}, &EpochRecord::validation_loss).epoch;
    CHECK(std::ssize(stopped.history) == best + 5);
    quick.stages[0].epochs = best;
    quick.early_stop = false;
    CHECK((fit_any(cohorts, knowledge, quick).model.predict(cohorts[0].betas).values ==
           stopped.model.predict(cohorts[0].betas).values));
}

TEST_CASE_METHOD(Planted, "loss weights follow the stage and the schedule", "[training]") {
    quick.early_stop = false;
    quick.stages[2].weights = {.alpha = 0, .beta = 2, .gamma = 0};
    quick.schedule = [](int stage, int epoch, LossWeights& weights) {
        if (stage == 1) weights = {.alpha = 10.0 * epoch, .beta = 0, .gamma = 0};
    };
    double progress = 0;
    quick.progress = [&](double done) { progress = done; };
    for (const EpochRecord& record : fit_any(cohorts, knowledge, quick).history) {
        if (record.stage == 1) CHECK(record.loss == Approx(10 * record.epoch * record.reconstruction));
        if (record.stage == 3) CHECK(record.loss == Approx(2 * record.latent_penalty));
    }
    CHECK(progress == Approx(1));
}

TEST_CASE_METHOD(Planted, "a warm training step allocates nothing", "[training]") {
    const Study study(cohorts);
    const Indices rows = study.all_rows();
    Random random(1);
    const long at_first = allocations();
    const FitOptions options = published();
    detail::PublishedSetting setting(study, rows, knowledge, options);
    detail::PublishedTrainee<float> of_paper(setting, setting.split(0), random);

    std::vector<detail::EncodedSample> samples;
    std::vector<double> classes;
    for (Index i = 0; i < 60; ++i) {
        samples.push_back({i % 5, {2, {random_matrix<float>(4, 1, random), Eigen::VectorXf::Ones(4)}}});
        classes.push_back(static_cast<double>(i % 3));
    }
    const detail::Label label(CrossEntropy{}, Outcome(classes), 3);
    const auto all = each_of(samples, [](const detail::EncodedSample& sample) { return &sample; });
    const std::vector<detail::EncodedStream> streams{{&label, all}, {nullptr, all}};
    auto network = detail::NodeNetwork<float>::untrained(4, {}, {3}, random);
    detail::NodeTrainee<float> of_default(network, streams, 0, Eigen::VectorXf::Ones(4), options);

    detail::TrainingStep<float> trainer(GENERATE(false, true) ? static_cast<detail::Trainee<float>&>(of_paper)
                                                              : of_default,
                                        options, PwInVal{}, random);
    trainer.begin_stage(1e-3, false);
    long warm = 0;
    for (int epoch = 0; epoch < 3; ++epoch) {
        if (epoch == 1) warm = allocations();
        trainer.begin_epoch();
        for (Index step = 0; step < trainer.steps_per_epoch(); ++step) trainer.step(step, {});
    }
    const long at_last = allocations();
    CHECK(warm > at_first);
    CHECK(at_last == warm);
}

TEST_CASE_METHOD(Planted, "a run that is stopped again and again ends as an unbroken one", "[training]") {
    /// Stops the run right after each save.
    struct Interrupter : Checkpoints {
        std::map<std::uint64_t, std::string> saved;
        std::optional<std::string> load(std::uint64_t key) override {
            return saved.contains(key) ? std::optional(saved[key]) : std::nullopt;
        }
        bool is_due(std::uint64_t /*key*/, bool /*is_finished*/) override { return true; }
        void save(std::uint64_t key, const std::string& bytes) override {
            if (std::exchange(saved[key], bytes) != bytes) throw std::range_error("stopped");
        }
    };
    const AnyWeighting policy =
        GENERATE(AnyWeighting(GradNorm{}), AnyWeighting(GroupDro(1)), AnyWeighting(PwInVal{}));
    if (GENERATE(false, true)) quick = published();
    quick.execution.threads = 1;
    quick.plateau.patience = 1;
    const Fit<float> whole = fit_any(cohorts, knowledge, quick, policy);
    quick.checkpoints = std::make_shared<Interrupter>();
    Fit<float> resumed;
    std::size_t stops = 0;
    while (resumed.history.empty() && stops < 100) {
        try {
            resumed = fit_any(cohorts, knowledge, quick, policy);
        } catch (const std::range_error&) {
            ++stops;
        }
    }
    REQUIRE(stops == whole.history.size() + (quick.is_published() ? 2 : 1));
    CHECK((resumed.model.predict(cohorts[0].betas).values == whole.model.predict(cohorts[0].betas).values));
    quick.dropout = 0.1; // another run, which must not find these checkpoints
    CHECK_THROWS_AS(fit_any(cohorts, knowledge, quick, policy), std::range_error);
}

TEST_CASE_METHOD(Planted, "bad cohorts and divergence are errors", "[training]") {
    SECTION("one class") {
        std::ranges::fill(cohorts[1].labels, 1);
        CHECK_THROWS_WITH(fit_any(cohorts, knowledge, quick),
                          mentions("'disease2' has 60 cases and 0 controls"));
    }
    SECTION("another label") {
        cohorts[0].labels[2] = 2;
        CHECK_THROWS_WITH(fit_any(cohorts, knowledge, quick), mentions("'disease1_3' has the label 2"));
    }
    SECTION("a wild rate") {
        quick.stages[0].rate = 1e30;
        CHECK_THROWS_WITH(fit_any(cohorts, knowledge, quick), mentions("diverged"));
    }
}

TEST_CASE_METHOD(Planted, "a saved model predicts the same, and a damaged one is refused", "[training]") {
    const Scratch scratch;
    quick.architecture.hidden = {4};
    quick.top_sites = GENERATE(0, 50);
    cohorts[0].covariates = {{.name = "age"}};
    for (int i = 0; i < 60; ++i) cohorts[0].covariates[0].numbers.push_back(20 + i * 7 % 31);
    const Model<float> model = fit_any(cohorts, knowledge, quick).model;
    io::save_model(model, scratch / "model");
    const PredictOptions options{.covariates = cohorts[0].covariates};
    const Model<float> loaded = io::load_model(scratch / "model");
    CHECK((loaded.predict(cohorts[0].betas, options).values ==
           model.predict(cohorts[0].betas, options).values));
    CHECK((loaded.embed(cohorts[0].betas, options).values == model.embed(cohorts[0].betas, options).values));
    CHECK_THROWS_WITH(loaded.predict(cohorts[0].betas), mentions("needs the variable 'age'"));

    std::string bytes = contents(scratch / "model");
    CHECK_THROWS_WITH(io::load_model(scratch.write("cut", bytes.substr(0, bytes.size() - 1))),
                      mentions("truncated"));
    CHECK_THROWS_WITH(io::load_model(scratch.write("text", "sample\tlabel\n")),
                      mentions("not a MIRACLE model"));
    bytes[bytes.size() / 2] ^= 1;
    CHECK_THROWS_WITH(io::load_model(scratch.write("altered", bytes)), mentions("checksum"));
    bytes[8] = 99;
    CHECK_THROWS_WITH(io::load_model(scratch.write("newer", bytes)), mentions("format version 99"));
}

TEST_CASE_METHOD(Planted, "MIRACLE's model of a fold owes nothing to its held-out rows", "[training]") {
    quick.top_sites = GENERATE(0, 40);
    Eigen::MatrixXd values = values_of(cohorts[0].betas);
    cohorts[0].betas = Betas::view(values, cohorts[0].betas.samples(), cohorts[0].betas.probes());
    cohorts[0].covariates = {{.name = "age", .numbers = {values.col(0).begin(), values.col(0).end()}}};
    const Study study(cohorts);
    const Split split = study.hold_out(0.25, Random(1));
    const Scratch scratch;
    const auto stored = [&] {
        io::save_model(fit_rows(Study(cohorts), split.kept, knowledge, quick, AnyWeighting(Uniform{})).model,
                       scratch / "model");
        return contents(scratch / "model");
    };
    const auto change = [&](Index row) {
        const auto [task, sample, label, unit] = study[row];
        cohorts[task].labels[sample] = 1 - label;
        if (task > 0) return;
        values.row(sample) = values.row(sample).array().square();
        cohorts[0].covariates[0].numbers[sample] = 100;
    };
    const std::string before = stored();
    for (const Index row : split.held_out) change(row);
    CHECK((stored() == before));
    change(split.kept[0]);
    CHECK((stored() != before));
}

TEST_CASE_METHOD(Planted, "a checkpoint is found only by the run that made it", "[training]") {
    struct KeyTaker : Checkpoints {
        std::optional<std::string> load(std::uint64_t key) override {
            throw std::range_error(std::to_string(key));
        }
        bool is_due(std::uint64_t /*key*/, bool /*is_finished*/) override { return false; }
        void save(std::uint64_t /*key*/, const std::string& /*bytes*/) override {}
    };
    quick.checkpoints = std::make_shared<KeyTaker>();
    Eigen::MatrixXd values = values_of(cohorts[0].betas);
    cohorts[0].betas = Betas::view(values, cohorts[0].betas.samples(), cohorts[0].betas.probes());
    const auto key = [&](const AnyWeighting& policy = PwInVal{}) -> std::string {
        try {
            fit_any(cohorts, knowledge, quick, policy);
        } catch (const std::range_error& taken) {
            return taken.what();
        }
        return "";
    };
    Names keys{key(), key(PwInVal{{0.7}})};
    REQUIRE(key() == keys[0]);
    for (Index sample = 0; sample < 10; ++sample) { // training and validation samples alike
        values(sample, 7) /= 2;
        keys.push_back(key());
    }
    quick.schedule = [](int, int epoch, LossWeights& weights) {
        weights.beta = epoch == 3 ? 1 : weights.beta;
    };
    keys.push_back(key());
    struct Doubled {
        static Family family() { return Family::binary; }
        static double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) {
            const double value = CrossEntropy::evaluate(scores, targets, derivatives);
            for (double& slope : derivatives.gradient) slope *= 2;
            return 2 * value;
        }
    };
    cohorts[1].loss = Doubled{};
    keys.push_back(key());
    CHECK(distinct(keys).size() == keys.size());
}

TEST_CASE_METHOD(Planted, "a task of counts predicts their mean", "[training]") {
    cohorts[0].loss = Poisson{};
    for (double& label : cohorts[0].labels) label = 1000 + 2000 * label;
    const Eigen::VectorXd means = fit_any({cohorts[0]}, knowledge, {}).model.predict(cohorts[0].betas).values;
    CHECK(r_squared(as_values(means), cohorts[0].labels) > 0.6);
}
