#pragma once

#include <miracle/network/published.hpp>
#include <miracle/rules/label.hpp>
#include <miracle/training/options.hpp>
#include <miracle/training/task_setting.hpp>
#include <miracle/training/trainee.hpp>

#include <mutex>

namespace miracle::detail {

/// Whether training holds a second copy of its betas, in the site layers' order. Otherwise each batch is
/// arranged when it is drawn, so a large study can stay in its packs.
inline bool keeps_arranged_betas(Index samples, Index sites) {
    constexpr Index most_bytes = Index{512} << 20U;
    return samples * sites * Index{sizeof(BetaCode)} <= most_bytes;
}

/// What all of an ensemble's members train on. The arguments must outlive it, and its functions may run
/// concurrently.
class PublishedSetting {
public:
    const Study& study;
    const Indices& rows;
    const FitOptions& options;
    std::vector<TaskSetting> tasks;

    PublishedSetting(const Study& whole, const Indices& training, const Knowledge& knowledge,
                     const FitOptions& settings)
        : study(whole), rows(training), options(settings), knowledge_(knowledge) {
        study.require_contrast(rows, "");
        for (Index task = 0; task < study.tasks(); ++task) tasks.push_back(task_setting(study, task, rows));
    }

    /// A member's training and validation rows.
    Split split(Index member) const {
        const Index folds = feasible_folds(study.units(rows), options.validation_folds);
        const Split positions =
            split_at(study.folds(rows, folds, Random(options.seed).fork(member / folds)), member % folds);
        return {take(rows, positions.kept), take(rows, positions.held_out)};
    }

    /// The ontology of some of the study's sites, and those of them that it kept. Members that select the
    /// same sites share it.
    std::pair<std::shared_ptr<const Ontology>, Indices> ontology_of(const Indices& selected) {
        const std::scoped_lock lock(mutex_);
        auto& [ontology, kept] = ontologies_[selected];
        if (!ontology) {
            ontology = std::make_shared<const Ontology>(
                build_ontology(take(study.sites(), selected), knowledge_, options.ontology));
            kept = kept_sites(*ontology, study.sites(), selected);
        }
        return {ontology, kept};
    }

private:
    const Knowledge& knowledge_;
    std::mutex mutex_;
    std::map<Indices, std::pair<std::shared_ptr<const Ontology>, Indices>> ontologies_;
};

/// One of the paper's networks, at its first weights, with what it is to learn from.
template <class T>
class PublishedTrainee : public Trainee<T> {
public:
    /// One task's samples.
    struct Data {
        SlicedFeed<T> feed;
        Indices training;
        Outcome training_targets; ///< scaled by the family's rule
        Indices validation;
        Label validation_label;
    };

    std::unique_ptr<Member<T>> member;
    std::vector<Data> data;

    /// The site filter reads labels, so it and the scaling leave out the validation rows.
    PublishedTrainee(PublishedSetting& setting, const Split& rows, Random& random)
        : setting_(setting), batch_(setting.options.execution) {
        const Study& study = setting.study;
        const FitOptions& options = setting.options;
        std::vector<SiteStatistics> statistics;
        for (Index task = 0; task < study.tasks(); ++task) {
            const Indices own = study.rows_of(task, rows.kept);
            statistics.push_back(site_statistics(options.execution, study.cohort(task).betas,
                                                 study.samples(own), study.probes(task), study.labels(own),
                                                 setting.tasks[task].design(study.samples(own), every)));
        }
        const Indices selected = select_sites(statistics, options.top_sites);
        if (selected.empty())
            fail("no site varies among a network's ", rows.kept.size(),
                 " training samples; the cohorts are too small or their betas constant");
        const auto [ontology, sites] = setting.ontology_of(selected);
        member = std::make_unique<Member<T>>(Member<T>{ontology,
                                                       {},
                                                       Network<T>(*ontology, options.architecture),
                                                       std::vector<ControlProfile>(study.tasks())});
        for (const SiteStatistics& own : statistics)
            member->scalings.emplace_back(own.at(sites), options.variance_shrinkage);
        for (Index task = 0; task < study.tasks(); ++task)
            attach(task, take(study.probes(task), sites), rows, random);
        initialise_autoencoder(member->network, member->scalings, options.start, random);
        batch_.reserve(options.batch);
    }

    ParameterRoles<T> roles() override {
        Network<T>& network = member->network;
        ParameterRoles<T> roles{
            network.encoder_parameters(), network.decoder_parameters(), {}, {&network.to_mean.weights}};
        for (Perceptron<T>& classifier : network.classifiers) {
            roles.weights.push_back(classifier.weights());
            roles.biases.push_back(classifier.biases());
        }
        return roles;
    }

    Indices draws() const override {
        return each_of(data, [](const Data& task) -> Index { return std::ssize(task.training); });
    }
    double rate_factor() const override { return 1; }
    double warm_up_share() const override { return 0; }

    void write_key(StateStream& key) const override {
        for (const Data& task : data) key.write(task.training, task.validation, task.feed.probes());
        for (const auto* mask : {&member->ontology->site_gene, &member->ontology->pathway_gene})
            key.write(std::span(mask->outerIndexPtr(), mask->rows()),
                      std::span(mask->innerIndexPtr(), mask->nonZeros()),
                      std::span(mask->valuePtr(), mask->nonZeros()));
    }

    void begin_epoch(double /*warmth*/, Random& random) override {
        batch_.draw_dropout(setting_.options.dropout, random);
    }
    void begin_batch() override { batch_.clear(); }
    void add_to_batch(Index task, Index position, Random& random) override {
        batch_.add(data[task].feed, data[task].training[position], random.bits());
    }

    Code<T> encode(Tape<T>& tape, Random& random) override {
        batch_.load();
        return member->network.sample(tape, batch_.inputs(), random);
    }

    Var<T> features(Tape<T>& /*tape*/, Var<T> z) override { return z; }

    Var<T> task_loss(Tape<T>& tape, Var<T> z, Index task, const Indices& columns,
                     const Indices& positions) override {
        return this->loss_at(tape, setting_.tasks[task].scale.loss,
                             member->network.classifiers[task](tape, z), data[task].training_targets, columns,
                             positions);
    }

    Var<T> reconstruction_error(Tape<T>& tape, Var<T> z) override {
        return member->network.reconstruction_error(tape, z, batch_.targets());
    }

    void penalise(const Eigen::VectorXd& task_weights) override {
        for (Index task = 0; task < task_weights.size(); ++task)
            for (DenseLayer<T>& layer : member->network.classifiers[task].layers)
                this->add_decay(layer.weights, task_weights[task] * setting_.options.classifier_decay);
    }

    Validation validate() override {
        Validation found(std::ssize(data));
        for (Index task = 0; task < std::ssize(data); ++task) {
            const Label& label = data[task].validation_label;
            if (label.size() == 0) continue;
            const Eigen::VectorXd scores = validation_scores(task).array() - label.neutral()[0];
            const bool is_sound = is_finite(scores.sum());
            found.add(task, static_cast<double>(label.size()), is_sound ? label.evaluate(scores) : missing,
                      is_sound ? label.accuracy(scores) : 0);
        }
        return found;
    }

    Eigen::VectorXd validation_scores(Index task) {
        tape_.track_parameters(false);
        return member->scores(tape_, data[task].feed, task, data[task].validation);
    }

private:
    /// Gives a task its data and a classifier, which starts at the share of cases.
    void attach(Index task, std::vector<int> probes, const Split& rows, Random& random) {
        const Study& study = setting_.study;
        const TaskSetting& own = setting_.tasks[task];
        const Indices training = study.rows_of(task, rows.kept);
        const Indices validation = study.rows_of(task, rows.held_out);
        const Betas betas = study.cohort(task).betas.narrowed(probes);
        const Label all(own.scale.loss, own.scale.scaled(study.outcome(own.rows)));
        Data& added =
            data.emplace_back(Data{{Feed<T>(betas, std::move(probes), member->scalings[task], own.design),
                                    member->network.to_genes.slices()},
                                   study.samples(training),
                                   own.scale.scaled(study.outcome(training)),
                                   study.samples(validation),
                                   all.rows(each_of(validation, [&](Index row) -> Index {
                                       return std::ranges::find(own.rows, row) - own.rows.begin();
                                   }))});
        if (keeps_arranged_betas(std::ssize(setting_.rows), added.feed.places()))
            added.feed.keep(own.samples, setting_.options.execution);
        T& bias = member->network.add_classifier(random).layers.back().bias.values()[0];
        if (study.is_disease(task))
            bias = static_cast<T>(logit((sum(added.training_targets.values()) + 0.5) /
                                        static_cast<double>(training.size() + 1)));
    }

    PublishedSetting& setting_;
    Batch<T> batch_;
    Tape<T> tape_{setting_.options.execution};
};

} // namespace miracle::detail
