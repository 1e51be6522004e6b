#pragma once

#include <miracle/rules/elastic_net_path.hpp>
#include <miracle/rules/empirical_bayes.hpp>
#include <miracle/rules/outliers.hpp>
#include <miracle/rules/ridge.hpp>
#include <miracle/training/node_trainee.hpp>
#include <miracle/training/run_key.hpp>
#include <miracle/training/stages.hpp>
#include <miracle/training/training_set.hpp>

namespace miracle::detail {

/// Fits the default model. Every part is fitted once for each fold and scores that fold's samples, whole and
/// masked. The blend and the limit come from those scores, and the model holds the mean of the folds' parts.
template <class T>
class BlendedTraining {
public:
    /// With `base`, its ontology is kept, and so is its decoder if it has one. The arguments must outlive it.
    BlendedTraining(const Study& study, const Indices& rows, const FitOptions& options,
                    const Knowledge* knowledge, const Predictor* base = nullptr)
        : study_(study), rows_(rows), options_(options), meter_(options.progress, 1),
          set_(study, rows, options, knowledge, base != nullptr ? base->ontologies()[0] : nullptr),
          sets_(*set_.ontology) {
        model_->ontology = set_.ontology;
        if (const auto* blended = dynamic_cast<const BlendedPredictor<T>*>(base))
            model_->decoder = blended->decoder;
    }

    /// May be called once.
    Trained run(const AnyWeighting& weighting) {
        // About their shares of the time: the networks' falls as the sites grow.
        const double of_networks = 1 / (1 + static_cast<double>(set_.ontology->sites.size()) / 30'000);
        const SiteMatrix pooled = set_.pooled(execution());
        fit_autoencoder(pooled);
        meter_.advance(0.35 * (1 - of_networks));
        fit_rules(pooled, meter_.part(0.4 * (1 - of_networks)));
        encode_folds(meter_.part(0.25 * (1 - of_networks)));
        Trained trained{model_, train_networks(weighting, meter_.part(of_networks)),
                        std::vector<double>(study_.observations().size(), missing)};
        model_->tasks.resize(study_.tasks());
        model_->heads.resize(heads());
        parallel_jobs(execution(), heads(), [&](Index h) { finish_head(h, trained.validation); });
        return trained;
    }

private:
    /// What is found of one cohort along the way.
    struct Work {
        SiteProfile profile;
        std::vector<Outlier> outliers;
        Eigen::MatrixXf nodes; ///< of its samples, if any has a gap
        std::optional<RuleData> data;

        std::vector<SiteRules> rules; ///< by fold
        std::vector<EncodedSample> samples;
    };

    const Execution& execution() const { return options_.execution; }
    Index heads() const { return std::ssize(study_.leading_tasks()); }

    void fit_autoencoder(const SiteMatrix& pooled) {
        if (!model_->decoder) {
            const double degrees =
                std::max(1.0, static_cast<double>(pooled.samples() - std::ssize(set_.cohorts)));
            nodes_.emplace(pooled, degrees, static_cast<double>(pooled.sites()), sets_, execution());
            model_->decoder = std::make_shared<const Decoder>(nodes_->decoder(sequence(pooled.samples())));
        }
        const Eigen::MatrixXf& loadings = model_->decoder->loadings;
        const Eigen::MatrixXd scores = nodes_ ? nodes_->scores() : projected(pooled, loadings);
        const Eigen::VectorXd shrinkage =
            nodes_ ? nodes_->shrinkage() : Eigen::VectorXd::Ones(loadings.rows());
        for (TrainingCohort& cohort : set_.cohorts) {
            const Eigen::MatrixXd own = scores(cohort.pooled_rows, every);
            ProfileFit found(SiteMatrix(*cohort.feed, cohort.samples, execution()), cohort.scaling, loadings,
                             own, shrinkage);
            found.profile.is_sequenced =
                2 * std::ranges::count_if(cohort.samples,
                                          [&](Index sample) { return is_sequenced(cohort.betas, sample); }) >
                std::ssize(cohort.samples);
            Work& work = work_.emplace_back();
            work.profile = std::move(found.profile);
            work.outliers = std::move(found.outliers);
            if (found.has_gaps) work.nodes = own.cast<float>();
        }
    }

    /// The nodes that some given loadings find in X, for noise of variance 1.
    static Eigen::MatrixXd projected(const SiteMatrix& x, const Eigen::MatrixXf& loadings) {
        Eigen::MatrixXd information = single::product_transposed(loadings, loadings).cast<double>();
        information.diagonal().array() += 1;
        return solve_symmetric(information, x.times(loadings.transpose()).transpose()).transpose();
    }

    /// A trait gets its link here, so its scale is set anew.
    RuleData rule_data(TrainingCohort& cohort, const SampleSpace& space) const {
        TaskSetting& setting = *cohort.setting;
        const Index classes = cohort.tasks.size() > 1 ? std::ssize(cohort.tasks) : 0;
        const Indices numbers = classes > 0 ? study_.classes(setting.rows) : Indices{};
        Outcome outcome =
            classes > 0 ? Outcome({numbers.begin(), numbers.end()}) : study_.outcome(setting.rows);
        RuleData data{Label(setting.scale.loss, outcome, classes),
                      setting.nuisance,
                      setting.has_strata ? orthonormal_span(setting.nuisance) : Eigen::MatrixXd(),
                      {cohort.fold_of.begin(), cohort.fold_of.begin() + outcome.size()},
                      set_.folds};
        if (setting.task.family == Family::gaussian) {
            Task& task = setting.task;
            task.trait_link = choose_link(space, data, execution());
            outcome = Outcome(each_of(outcome.values(), task.trait_link));
            setting.scale = OutcomeScale(setting.scale.loss, outcome, task.name);
            task.neutral = task.intercept = setting.scale.intercept;
            task.slope = setting.scale.slope;
        }
        data.label = Label(setting.scale.loss, setting.scale.scaled(outcome), classes);
        return data;
    }

    void fit_rules(const SiteMatrix& pooled, const ProgressCallback& progress) {
        ProgressMeter meter(progress, 2 * static_cast<double>(heads()));
        std::deque<SiteMatrix> matrices;
        std::deque<SampleSpace> spaces;
        std::deque<EmpiricalBayes> bayes;
        for (Index h = 0; h < heads(); ++h) {
            TrainingCohort& cohort = set_.cohorts[h];
            const bool is_all =
                h == 0 && std::ssize(cohort.labelled()) == pooled.samples(); // which has its X Xᵀ
            SiteMatrix& x = is_all ? matrices.emplace_back(pooled)
                                   : matrices.emplace_back(*cohort.feed, cohort.labelled(), execution());
            if (work_[h].nodes.size() > 0)
                x.fill_gaps(work_[h].nodes.topRows(x.samples()), model_->decoder->loadings);
            const RuleData& data =
                work_[h].data.emplace(rule_data(cohort, spaces.emplace_back(x, execution())));
            if (options_.site_rules)
                bayes.emplace_back(x, spaces.back(), data, cohort.varying_sites(), execution());
            meter.advance(1);
        }
        if (!bayes.empty()) EmpiricalBayes::shrink(bayes, sets_, execution());
        for (Index h = 0; h < heads(); ++h) {
            const RuleData& data = *work_[h].data;
            std::vector<std::vector<LinearRule>> parts;
            if (options_.site_rules) {
                parts.push_back(bayes[h].rules());
                parts.push_back(ridge_rules(matrices[h], spaces[h], data, execution()));
            }
            if (options_.site_rules && data.label.classes() == 0) {
                parts.push_back(ElasticNetPath(matrices[h], data, false, execution()).rules());
                for (LinearRule& rule : parts.back()) rule.offsets.setZero(); // the blend has the intercept
            }
            gather_rules(h, parts);
            meter.advance(1);
        }
    }

    /// Fits the outlier rule, and puts each fold's rules together. `parts` are by site rule, then by fold.
    void gather_rules(Index h, std::vector<std::vector<LinearRule>>& parts) {
        Work& work = work_[h];
        const Index sites = work.profile.noise.size();
        const Index outputs = work.data->label.outputs();
        const OutlierRule outliers(std::exchange(work.outliers, {}), sites, sets_, *work.data);
        work.rules.resize(set_.folds);
        parallel_jobs(execution(), set_.folds, [&](Index f) {
            work.rules[f].outliers = outliers.of_fold(f);
            LinearRule& all = work.rules[f].linear;
            all = {Eigen::MatrixXf(std::ssize(parts) * outputs, sites),
                   Eigen::VectorXf(std::ssize(parts) * outputs)};
            for (Index p = 0; p < std::ssize(parts); ++p) {
                const LinearRule own = std::move(parts[p][f]);
                all.weights.middleRows(p * outputs, outputs) = own.weights;
                all.offsets.segment(p * outputs, outputs) = own.offsets;
            }
            // Another task may have lent an effect to a site that this one lacks.
            for (Index site = 0; site < sites; ++site)
                if (work.profile.noise[site] == 0) all.weights.col(site).setZero();
        });
    }

    void encode_folds(const ProgressCallback& progress) {
        ProgressMeter meter(progress, static_cast<double>(set_.folds));
        for (std::size_t c = 0; c < work_.size(); ++c) {
            Work& work = work_[c];
            for (const Index fold : set_.cohorts[c].fold_of) work.samples.push_back({fold});
            const Index sites = work.profile.noise.size();
            if (work.rules.empty())
                work.rules.assign(set_.folds, {{Eigen::MatrixXf::Zero(1, sites), Eigen::VectorXf::Zero(1)},
                                               {Eigen::MatrixXf(0, sites), {}}});
        }
        parallel_jobs(execution(), set_.folds, [&](Index f) {
            const Decoder own = nodes_ ? nodes_->decoder(pooled_rows_outside(f)) : Decoder{};
            for (Index c = 0; c < std::ssize(work_); ++c)
                encode(c, f, (nodes_ ? own : *model_->decoder).loadings);
            meter.advance(1);
        });
        for (Index h = 0; h < heads(); ++h) find_strata(work_[h]);
    }

    Indices pooled_rows_outside(Index fold) const {
        Indices rows = sequence(nodes_->scores().rows());
        for (const TrainingCohort& cohort : set_.cohorts)
            for (const Index i : split_at(cohort.fold_of, fold).held_out) rows[cohort.pooled_rows[i]] = -1;
        std::erase(rows, -1);
        return rows.empty() ? sequence(nodes_->scores().rows()) : rows;
    }

    /// One cohort's samples of one fold. Those of a group share their masks, which makes them cheap.
    void encode(Index c, Index fold, const Eigen::MatrixXf& loadings) {
        const TrainingCohort& cohort = set_.cohorts[c];
        Work& work = work_[c];
        const EvidenceReader read(loadings, work.profile, work.rules[fold]);
        const Observer observer(*cohort.feed, work.profile, execution());
        const Indices rows = split_at(cohort.fold_of, fold).held_out;
        const Index copies = std::clamp<Index>(
            std::min(constants::masked_copies,
                     constants::masked_values / std::max<Index>(1, cohort.varying_sites())) /
                std::ssize(cohort.samples),
            2, 12);
        const double least =
            std::min(constants::least_kept_share,
                     constants::least_kept_sites / static_cast<double>(cohort.varying_sites()));
        // One mask of very many sites is much like another, so more samples may share it.
        const Index groups =
            divide_up(std::ssize(rows), (cohort.varying_sites() > 100'000 ? 3 : 1) * Observer::group);
        for (Index g = 0; g < groups; ++g) {
            execution().check_stop();
            const Indices own(rows.begin() + std::ssize(rows) * g / groups,
                              rows.begin() + std::ssize(rows) * (g + 1) / groups);
            const Observations whole = observer.arrays(take(cohort.samples, own));
            const auto keep = [&](const Observations& observed) {
                std::vector<Evidence> found = read(observed);
                for (std::size_t i = 0; i < own.size(); ++i)
                    work.samples[own[i]].copies.push_back(std::move(found[i]));
            };
            keep(whole);
            Random random = Random(options_.seed).fork(~3ULL).fork(c).fork(fold).fork(g);
            for (Index k = 0; k < copies; ++k) {
                const double place =
                    (static_cast<double>(k) + random.uniform()) / static_cast<double>(copies);
                const double share = least * std::pow(constants::most_kept_share / least, place);
                keep(whole.masked(share, random.uniform() < constants::read_share, work.profile,
                                  cohort.scaling, random));
            }
        }
    }

    static void find_strata(Work& work) {
        if (work.data->strata.cols() == 0) return;
        Eigen::MatrixXd nodes(work.data->label.size(), work.samples[0].copies[0].nodes.size());
        for (Index i = 0; i < nodes.rows(); ++i)
            nodes.row(i) = work.samples[i].copies[0].nodes.template cast<double>();
        nodes -= work.data->within_strata(nodes);
        for (Index i = 0; i < nodes.rows(); ++i) work.samples[i].stratum = nodes.row(i).cast<float>();
    }

    /// Network n validates on fold n mod folds.
    std::vector<EpochRecord> train_networks(const AnyWeighting& weighting, const ProgressCallback& progress) {
        std::vector<EncodedStream> streams(heads() + 1);
        Indices outputs;
        for (Index c = 0; c < std::ssize(work_); ++c) {
            const Label* const label = c < heads() ? &work_[c].data->label : nullptr;
            if (label != nullptr) outputs.push_back((streams[c].label = label)->outputs());
            for (Index i = 0; i < std::ssize(work_[c].samples); ++i)
                streams[label != nullptr && i < label->size() ? c : heads()].samples.push_back(
                    &work_[c].samples[i]);
        }
        const Random random = Random(options_.seed).fork(~4ULL);
        const Index count = set_.folds * std::max<Index>(1, options_.ensemble);
        for (Index n = 0; n < count; ++n) {
            Random own = random.fork(n);
            model_->networks.push_back(
                NodeNetwork<T>::untrained(model_->decoder->nodes(), options_.architecture, outputs, own));
        }
        const Eigen::VectorXf sizes = model_->decoder->loadings.rowwise().norm();
        std::deque<NodeTrainee<T>> trainees;
        std::vector<Trainee<T>*> all;
        for (Index n = 0; n < count; ++n)
            all.push_back(
                &trainees.emplace_back(model_->networks[n], streams, n % set_.folds, sizes, options_));
        ProgressMeter meter(progress, options_.total_epochs() + 1);
        std::vector<EpochRecord> history =
            StagedTraining<T>(all, options_, weighting, random.fork(~0ULL), [&](double done) {
                meter.advance(done);
            }).run(run_key(study_, rows_, options_, weighting, heads()));
        for (NodeTrainee<T>& trainee : trainees) trainee.centre_scores();
        meter.advance(1);
        return history;
    }

    /// The whole labelled samples in turn, and the masked copies, each scored by its own fold's parts.
    std::array<std::vector<HeldOutCopy>, 2> held_out_copies(Index h) const {
        const Work& work = work_[h];
        std::array<std::vector<HeldOutCopy>, 2> found{std::vector<HeldOutCopy>(work.data->label.size())};
        for (Index f = 0; f < set_.folds; ++f) {
            std::vector<NodeNetwork<T>> networks;
            for (Index n = f; n < std::ssize(model_->networks); n += set_.folds)
                networks.push_back(model_->networks[n]);
            std::vector<HeldOutCopy> copies;
            for (const Index row : split_at(work.data->fold_of, f).held_out)
                for (const Evidence& copy : work.samples[row].copies) copies.push_back({row, &copy, {}});
            const NetworkOutput out =
                apply_networks<T>(networks, h, each_of(copies, &HeldOutCopy::evidence), execution());
            for (Index i = 0; i < std::ssize(copies); ++i) {
                HeldOutCopy& copy = copies[i];
                copy.parts = copy.evidence->part_scores(out.scores.col(i), out.nodes.col(i));
                if (copy.evidence == work.samples[copy.row].copies.data())
                    found[0][copy.row] = std::move(copy);
                else found[1].push_back(std::move(copy));
            }
        }
        return found;
    }

    static SiteRules mean_of(const std::vector<SiteRules>& folds) {
        SiteRules mean = folds[0];
        for (const auto part : {&SiteRules::outliers, &SiteRules::linear}) {
            for (const SiteRules& other : std::span(folds).subspan(1)) {
                (mean.*part).weights += (other.*part).weights;
                (mean.*part).offsets += (other.*part).offsets;
            }
            (mean.*part).weights /= static_cast<float>(folds.size());
            (mean.*part).offsets /= static_cast<float>(folds.size());
        }
        return mean;
    }

    void finish_head(Index h, std::vector<double>& validation) {
        const TrainingCohort& cohort = set_.cohorts[h];
        Work& work = work_[h];
        const Label& label = work.data->label;
        const auto [wholes, masked] = held_out_copies(h);
        Head& head = model_->heads[h] = {
            cohort.tasks,
            cohort.scaling,
            std::move(work.profile),
            mean_of(std::exchange(work.rules, {})),
            fit_blend(wholes, masked, *work.data),
            Limit::of(each_of(wholes, [](const HeldOutCopy& copy) { return copy.evidence->error; }),
                      std::ssize(cohort.samples)),
            label.neutral()};
        head.scaling.usual_levels =
            usual_levels(execution(), cohort.feed->betas(), cohort.samples, cohort.probes, cohort.scaling);
        head.scaling.is_levelled = true;

        Eigen::MatrixXd scores(label.size(), label.outputs());
        for (Index i = 0; i < scores.rows(); ++i)
            scores.row(i) = label.neutral() + head.blend.at(*wholes[i].evidence)(wholes[i].parts);
        Task task = cohort.setting->task;
        task.shares.assign(head.blend.shares.begin(), head.blend.shares.end());
        task.shares.resize(part_names.size());
        if (task.can_be_anchored()) {
            task.separation = separation(column(scores, 0), label.outcome().values());
            if (!options_.predicts_only)
                head.controls =
                    ControlProfile::of(*cohort.feed, study_.controls(cohort.setting->rows), execution());
        }
        if (label.classes() > 0) softmax_rows(scores);
        else scores = scores.unaryExpr([&](double score) { return task.response(score); });
        for (Index k = 0; k < label.outputs(); ++k) {
            task.name = study_.cohort(cohort.tasks[k]).name;
            if (label.classes() > 0) task.neutral = logit(std::exp(label.neutral()[k]));
            model_->tasks[cohort.tasks[k]] = task;
            const Indices rows = study_.rows_like(cohort.setting->rows, cohort.tasks[k]);
            for (Index i = 0; i < label.size(); ++i) validation[rows[i]] = scores(i, k);
        }
    }

    const Study& study_;
    const Indices& rows_;
    const FitOptions& options_;
    ProgressMeter meter_;
    TrainingSet set_;
    SiteSets sets_;
    std::shared_ptr<BlendedPredictor<T>> model_ = std::make_shared<BlendedPredictor<T>>();
    std::optional<NodeFit> nodes_; ///< empty if the decoder was given
    std::deque<Work> work_;        ///< by cohort
};

} // namespace miracle::detail
