#pragma once

#include <miracle/training/published_trainee.hpp>
#include <miracle/training/run_key.hpp>
#include <miracle/training/stages.hpp>

namespace miracle::detail {

/// Runs jobs that train models. Side by side they keep the cores busiest, unless too few jobs would leave
/// some idle or their memory would add up to too much. They then run in turn, and thread their kernels.
template <class Job>
void for_networks(const Execution& execution, const Study& study, Index count, const Job& job) {
    constexpr Index most_bytes = Index{2} << 30U;
    const Index workers = execution.workers(execution.parallel_work);
    const Index sites = std::ssize(study.sites());
    const Index samples = std::ssize(study.observations());
    const Index bytes =
        sites * (600 + 300 * study.tasks() + (keeps_arranged_betas(samples, sites) ? 2 * samples : 0));
    if (count > 1 && (sites < 8192 || (count >= 3 * workers && workers * bytes <= most_bytes)))
        return parallel_jobs(execution, count, job);
    for (Index index = 0; index < count; ++index) job(index);
}

/// Trains an ensemble of the paper's networks, each validating on another fold, and calibrates their mean.
template <class T>
Trained train_published(const Study& study, const Indices& rows, const Knowledge& knowledge,
                        const FitOptions& options, const AnyWeighting& weighting) {
    constexpr Index usual_members = 5;
    const Index count = options.ensemble > 0 ? options.ensemble : usual_members;
    PublishedSetting setting(study, rows, knowledge, options);
    ProgressMeter meter(options.progress, static_cast<double>(count * (1 + options.total_epochs())));
    const std::uint64_t key = run_key(study, rows, options, weighting, study.tasks());
    const auto model = std::make_shared<PublishedPredictor<T>>();
    model->limits.resize(study.tasks());
    std::vector<std::unique_ptr<Member<T>>> members(count);
    std::vector<std::vector<EpochRecord>> histories(count);
    Eigen::MatrixXd scores = Eigen::MatrixXd::Constant(std::ssize(study.observations()), count, missing);
    for_networks(options.execution, study, count, [&](Index m) {
        const Split split = setting.split(m);
        Random random = Random(options.seed).fork(m).fork(1);
        PublishedTrainee<T> trainee(setting, split, random);
        meter.advance(1);
        histories[m] = StagedTraining<T>({&trainee}, options, weighting, random, [&](double done) {
                           meter.advance(done);
                       }).run(key);
        for (Index task = 0; task < study.tasks(); ++task) {
            const Feed<T>& feed = trainee.data[task].feed;
            const TaskSetting& own = setting.tasks[task];
            scores(study.rows_of(task, split.held_out), m) = trainee.validation_scores(task);
            const Eigen::VectorXd distances =
                m == 0 ? mean_squares(feed, own.samples, options.execution) : Eigen::VectorXd();
            if (m == 0)
                model->limits[task] =
                    Limit::of({distances.begin(), distances.end()}, std::ssize(own.samples));
            if (own.task.can_be_anchored() && !options.predicts_only)
                trainee.member->controls[task] =
                    ControlProfile::of(feed, study.controls(own.rows), options.execution);
        }
        members[m] = std::move(trainee.member);
    });

    Trained trained{model, {}, std::vector<double>(scores.rows(), missing)};
    for (Index m = 0; m < count; ++m) {
        model->members.push_back(std::move(*members[m]));
        for (EpochRecord& record : histories[m]) record.member = m + 1;
        append(trained.history, histories[m]);
    }
    for (const TaskSetting& own : setting.tasks) {
        Task& task = model->tasks.emplace_back(own.task);
        Indices validated;
        std::vector<double> means;
        for (const Index row : own.rows) {
            std::vector<double> found(scores.row(row).begin(), scores.row(row).end());
            std::erase_if(found, is_missing);
            if (!found.empty()) validated.push_back(row);
            if (!found.empty()) means.push_back(mean(found));
        }
        if (task.family.range == Range::flag) {
            const Calibration calibration = calibrate(means, study.labels(validated));
            std::tie(task.intercept, task.slope) = std::pair(calibration.intercept, calibration.slope);
            task.separation = task.slope * separation(means, study.labels(validated));
        }
        for (std::size_t i = 0; i < means.size(); ++i)
            trained.validation[validated[i]] = task.response(means[i]);
    }
    return trained;
}

} // namespace miracle::detail
