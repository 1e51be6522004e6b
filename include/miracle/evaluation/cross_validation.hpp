#pragma once

#include <miracle/core/statistics/cross_validated.hpp>
#include <miracle/core/support/shard.hpp>
#include <miracle/evaluation/classes.hpp>
#include <miracle/evaluation/confounding.hpp>
#include <miracle/evaluation/site_baselines.hpp>
#include <miracle/ontology/shuffling.hpp>
#include <miracle/training/fit.hpp>

namespace miracle {

/// Two regressions, and MIRACLE without the other tasks, the ontology, the reconstruction loss, any training
/// on the tape, masked samples in that training, or the site rules.
enum class Baseline {
    ridge,
    elastic_net,
    single_task,
    random_ontology,
    no_decoder,
    untrained,
    no_masking,
    no_site_rule
};

inline constexpr std::array<std::string_view, 8> baseline_names{
    "ridge",      "elastic_net", "single_task", "random_ontology",
    "no_decoder", "untrained",   "no_masking",  "no_site_rule"};
constexpr std::string_view name(Baseline baseline) {
    return baseline_names[static_cast<std::size_t>(baseline)];
}

struct CvOptions {
    Index folds = 5;
    Index repeats = 3;
    std::vector<Baseline> baselines{Baseline::ridge, Baseline::elastic_net};
    /// For each task, sample-sheet columns to score alone, in the order of its betas' samples.
    std::vector<Variables> columns{};
    std::shared_ptr<Shard> shard{}; ///< if set, each fold of each repeat is one of its jobs
};

struct ColumnScore {
    std::string column;
    Scores scores;
    bool beats_model; ///< or ties with it, and beats chance; or determines the label. The label is then
                      ///< confounded with it
    bool beats_chance = false;
};

struct TaskEvaluation {
    std::string name;
    std::vector<Scores> methods{}; ///< MIRACLE, then each baseline
    std::vector<ColumnScore> columns{};
};

template <class T>
struct CrossValidation {
    Names methods;                         ///< "miracle", then the baselines
    std::vector<Indices> folds;            ///< by repeat, for each of the study's observations
    xt::xtensor<double, 3> predictions;    ///< method × repeat × observation
    std::vector<TaskEvaluation> tasks;     ///< in the order of the cohorts
    Fit<T> first_fold;                     ///< one of the models, to look at
    std::vector<LabelEvaluation> labels{}; ///< of those with several classes
};

namespace detail {

template <class T>
class CrossValidator {
public:
    /// Keeps something of each fold's model, given its held-out rows. Folds may call it at the same time.
    using Observer = std::function<std::string(const Indices& held_out, const Model<T>&)>;

    std::vector<std::string> observed; ///< by fold, after run()

    CrossValidator(const Study& study, const Knowledge& knowledge, const FitOptions& options,
                   const CvOptions& cv, AnyWeighting weighting, Observer observer = {})
        : study_(study), knowledge_(knowledge), options_(options), cv_(cv), weighting_(std::move(weighting)),
          observer_(std::move(observer)), random_(Random(options.seed).fork(~0ULL)) {
        options.validate();
        require(cv.repeats >= 1 && cv.repeats <= 1000, "cross-validation needs 1 to 1000 repeats, not ",
                cv.repeats);
        require(cv.columns.empty() || std::ssize(cv.columns) == study.tasks(), "columns are given for ",
                cv.columns.size(), " of ", study.tasks(), " tasks");
        for (const Baseline baseline : {Baseline::untrained, Baseline::no_site_rule})
            require(!options.is_published() || std::ranges::count(cv.baselines, baseline) == 0,
                    "the paper's network has no baseline '", name(baseline), "'");
        study.require_contrast(study.all_rows(), "");
        for (Index task = 0; task < study.tasks(); ++task)
            task_setting(study, task, study.all_rows()); // refuses the design at once
        result_.methods = {"miracle"};
        for (const Baseline baseline : cv.baselines) result_.methods.emplace_back(name(baseline));
        for (Index repeat = 0; repeat < cv.repeats; ++repeat) {
            result_.folds.push_back(study.folds(study.all_rows(), cv.folds, random_.fork(repeat)));
            for (Index fold = 0; fold < cv.folds; ++fold)
                study.require_contrast(
                    split_at(result_.folds.back(), fold).kept,
                    " outside one of the folds, so it has too few independent ones to cross-validate");
        }
        result_.predictions = xt::xtensor<double, 3>(
            {result_.methods.size(), result_.folds.size(), study.observations().size()}, 0.0);
    }

    /// May be called once.
    CrossValidation<T> run() {
        const Index jobs = cv_.repeats * cv_.folds;
        const auto networks = 1 + std::ranges::count_if(cv_.baselines, [](Baseline baseline) {
                                  return baseline > Baseline::elastic_net;
                              });
        observed.resize(jobs);
        Indices own = sequence(jobs);
        if (cv_.shard) std::erase_if(own, [&](Index job) { return !cv_.shard->runs(job); });
        ProgressMeter meter(options_.progress, static_cast<double>(std::ssize(own) * networks));
        for_networks(options_.execution, study_, std::ssize(own), [&](Index k) { run_fold(own[k], meter); });
        if (cv_.shard) {
            for (const Index job : cv_.shard->is_merged() ? sequence(jobs) : own) exchange(job);
            if (!cv_.shard->is_merged()) return {};
            result_.first_fold = fit_rows<T>(study_, split_of(0).kept, knowledge_, options_of(0), weighting_);
        }
        for (Index task = 0; task < study_.tasks(); ++task) result_.tasks.push_back(evaluate(task));
        for (const Index task : study_.leading_tasks())
            if (!study_.cohort(task).class_of.empty()) result_.labels.push_back(evaluate_label(task));
        return std::move(result_);
    }

private:
    Split of_task(const Split& split, Index task) const {
        return {study_.rows_of(task, split.kept), study_.rows_of(task, split.held_out)};
    }

    Split split_of(Index job) const { return split_at(result_.folds[job / cv_.folds], job % cv_.folds); }
    Random random_of(Index job) const { return random_.fork(job / cv_.folds).fork(job); }

    FitOptions options_of(Index job) const {
        FitOptions options = options_;
        options.seed = random_of(job).fork(0).bits();
        options.predicts_only = true;
        options.progress = {};
        return options;
    }

    void exchange(Index job) {
        const Indices rows = split_of(job).held_out;
        std::vector<double> values(result_.methods.size() * rows.size());
        const auto cell = [&](std::size_t k) -> double& {
            return result_.predictions(k / rows.size(), job / cv_.folds, rows[k % rows.size()]);
        };
        for (std::size_t k = 0; k < values.size(); ++k) values[k] = cell(k);
        std::span all(values);
        cv_.shard->exchange(job, all, observed[job]);
        for (std::size_t k = 0; k < values.size(); ++k) cell(k) = values[k];
    }

    void run_fold(Index job, ProgressMeter& meter) {
        const Index repeat = job / cv_.folds;
        const Split split = split_of(job);
        const Random random = random_of(job);
        FitOptions options = options_of(job);
        const auto store = [&](std::size_t method, const Indices& rows,
                               const std::vector<double>& predictions) {
            for (std::size_t i = 0; i < rows.size(); ++i)
                result_.predictions(method, repeat, rows[i]) = predictions[i];
        };
        const auto train_all = [&](std::size_t method, const Knowledge& knowledge, FitOptions own) {
            own.progress = meter.part();
            Fit<T> fitted = fit_rows<T>(study_, split.kept, knowledge, own, weighting_);
            store(method, split.held_out,
                  predict_rows(fitted.model, study_, split.held_out, options.execution));
            if (method == 0 && observer_) observed[job] = observer_(split.held_out, fitted.model);
            if (method == 0 && job == 0) result_.first_fold = std::move(fitted);
        };
        train_all(0, knowledge_, options);
        for (std::size_t method = 1; method < result_.methods.size(); ++method) {
            const Baseline baseline = cv_.baselines[method - 1];
            FitOptions reduced = options;
            for (Stage& stage : reduced.stages) {
                if (baseline == Baseline::no_decoder) stage.weights.alpha = 0;
                if (baseline == Baseline::untrained) stage.epochs = 0;
            }
            if (baseline == Baseline::no_masking) reduced.dropout = 0;
            if (baseline == Baseline::no_site_rule) reduced.site_rules = false;
            if (baseline >= Baseline::no_decoder) train_all(method, knowledge_, reduced);
            if (baseline == Baseline::random_ontology)
                train_all(method,
                          shuffled_knowledge(knowledge_, study_.sites(), random_.fork(repeat).fork(~0ULL)),
                          options);
        }
        for (Index task = 0; task < study_.tasks(); ++task) {
            const Split own = of_task(split, task);
            std::optional<SiteBaselines> regressions;
            for (std::size_t method = 1; method < result_.methods.size(); ++method) {
                const Baseline baseline = cv_.baselines[method - 1];
                if (baseline <= Baseline::elastic_net) {
                    if (!regressions)
                        regressions.emplace(study_, task, own, random.fork(1), options.execution);
                    store(method, own.held_out,
                          baseline == Baseline::ridge ? regressions->ridge() : regressions->elastic_net());
                }
                if (baseline != Baseline::single_task) continue;
                options.progress = meter.part(1 / static_cast<double>(study_.tasks()));
                store(method, own.held_out, alone(task, own, options));
            }
        }
    }

    std::vector<double> alone(Index task, Split split, const FitOptions& options) const {
        Cohort cohort = study_.cohort(task);
        cohort.class_of.clear();
        const Study single(std::vector{cohort});
        const Index offset = study_.rows_of(task, study_.all_rows()).front();
        for (Indices* rows : {&split.kept, &split.held_out})
            for (Index& row : *rows) row -= offset;
        return predict_rows(fit_rows<T>(single, split.kept, knowledge_, options).model, single,
                            split.held_out, options.execution);
    }

    LabelEvaluation evaluate_label(Index first) const {
        LabelEvaluation label = label_of(study_.cohorts(), first);
        for (std::size_t method = 0; method < result_.methods.size(); ++method)
            label.methods.push_back(score_classes(study_, study_.rows_of(first, study_.all_rows()),
                                                  each_of(sequence(cv_.repeats), [&](Index repeat) {
                                                      return Values(&result_.predictions(method, repeat, 0),
                                                                    study_.observations().size());
                                                  })));
        return label;
    }

    TaskEvaluation evaluate(Index task) const {
        const Indices rows = study_.rows_of(task, study_.all_rows());
        std::vector<HeldOut> repeats;
        repeats.reserve(result_.folds.size());
        for (const Indices& folds : result_.folds)
            repeats.push_back({take(folds, rows), std::vector<double>(rows.size())});
        const auto score = [&] {
            return score_repeats(study_.family(task), repeats, study_.outcome(rows), study_.units(rows));
        };

        TaskEvaluation evaluation{study_.cohort(task).name};
        std::vector<HeldOut> of_model;
        for (std::size_t method = 0; method < result_.methods.size(); ++method) {
            for (std::size_t repeat = 0; repeat < repeats.size(); ++repeat)
                for (std::size_t i = 0; i < rows.size(); ++i)
                    repeats[repeat].predictions[i] = result_.predictions(method, repeat, rows[i]);
            evaluation.methods.push_back(score());
            if (method == 0) of_model = repeats;
            else
                add_lead(evaluation.methods.back(), study_.family(task), of_model, repeats,
                         study_.outcome(rows), study_.units(rows));
        }
        if (cv_.columns.empty() || study_.family(task).range == Range::time) return evaluation;
        for (const Variable& column : cv_.columns[task]) {
            require(column.size() == study_.cohort(task).betas.sample_count(), "'", column.name,
                    "' does not have a value for each sample");
            for (HeldOut& repeat : repeats)
                for (const Index fold : distinct(repeat.folds)) {
                    const Split split = split_at(repeat.folds, fold);
                    const std::vector<double> found = column_predictions(
                        study_, column, {take(rows, split.kept), take(rows, split.held_out)});
                    for (std::size_t i = 0; i < found.size(); ++i)
                        repeat.predictions[split.held_out[i]] = found[i];
                }
            const Scores scores = score();
            const bool beats_chance = study_.is_disease(task) ? scores.auroc_lower > 0.5 : scores.r2 > 0.05;
            evaluation.columns.push_back({column.name, scores,
                                          (beats_chance && scores.metric >= evaluation.methods[0].metric) ||
                                              determines_label(study_, task, column),
                                          beats_chance});
        }
        return evaluation;
    }

    const Study& study_;
    const Knowledge& knowledge_;
    const FitOptions& options_;
    const CvOptions& cv_;
    AnyWeighting weighting_;
    Observer observer_;
    Random random_;
    CrossValidation<T> result_;
};

} // namespace detail

/// Stratified, repeated folds that keep a sample's and a group's observations together. Everything
/// that is learned from data is learned again in each fold.
template <class T = float, TaskWeighting Weighting = Uniform>
CrossValidation<T> cross_validate(const Study& study, const Knowledge& knowledge,
                                  const FitOptions& options = {}, const CvOptions& cv = {},
                                  Weighting weighting = {}) {
    return detail::CrossValidator<T>(study, knowledge, options, cv, std::move(weighting)).run();
}

} // namespace miracle
