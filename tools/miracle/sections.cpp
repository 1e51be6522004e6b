#include "sections.hpp"
#include "common/prediction_charts.hpp"

#include <miracle/core/statistics/components.hpp>
#include <miracle/training/tables.hpp>

namespace tools {

using namespace miracle;

Predicted Predicted::of(std::string label, const Study& study, const Indices& rows,
                        const Numbers& predictions) {
    Indices kept = sequence(std::ssize(rows));
    std::erase_if(kept, [&](Index i) { return is_missing(predictions[i]); });
    return {std::move(label), take(predictions, kept), study.outcome(take(rows, kept))};
}

Section accuracy_section(const Study& study, const std::vector<std::vector<Predicted>>& by_task,
                         std::vector<Names> table, std::string text) {
    Section section{"Accuracy", std::move(text), std::move(table)};
    std::vector<Chart> calibrations;
    for (Index task = 0; task < study.tasks(); ++task) {
        const std::string& name = study.cohort(task).name;
        const std::vector<Predicted>& methods = by_task[task];
        if (study.family(task).range == Range::time)
            section.charts.push_back(
                survival_chart("By predicted risk: " + name, methods[0].predictions, methods[0].truth));
        else if (!study.is_disease(task))
            section.charts.push_back(observed_chart(name, methods[0].predictions, methods[0].truth.values()));
        if (!study.is_disease(task) || !has_both_classes(methods[0].truth.values())) continue;
        section.charts.push_back(roc_chart("ROC: " + name));
        calibrations.push_back(calibration_chart("Calibration: " + name));
        const std::size_t samples =
            std::min(methods[0].predictions.size(), study.rows_of(task, study.all_rows()).size());
        for (int m = 0; m < std::ssize(methods); ++m) {
            const Series style{methods[m].label, m == 0 ? Mark::line : Mark::dashed, m, {}, {}};
            section.charts.back().series.push_back(
                drawn(style, roc_curve(methods[m].predictions, methods[m].truth.values())));
            Series curve = calibrations.back().series.emplace_back(
                drawn(style, calibration_curve(methods[m].predictions, methods[m].truth.values(),
                                               calibration_bins(samples))));
            calibrations.back().series.push_back(
                {"", m == 0 ? Mark::dots : Mark::rings, m, std::move(curve.x), std::move(curve.y)});
        }
    }
    section.charts.insert(section.charts.end(), calibrations.begin(), calibrations.end());
    return section;
}

Section classes_section(const std::vector<LabelEvaluation>& labels) {
    Section section{"Classes", "Each row is a true class, and shows the share of its samples that each class "
                               "was the most probable for."};
    for (const auto& [name, classes, methods] : labels) {
        Eigen::MatrixXd counts = 0 * methods[0].confusion[0].cast<double>();
        for (const Eigen::MatrixXi& repeat : methods[0].confusion) counts += repeat.cast<double>();
        HeatMap& map = section.heat_maps.emplace_back(
            HeatMap{"Confusion: " + name, "Share of the true class", classes,
                    counts.rightCols(1).sum() > 0 ? joined(classes, {"not judged"}) : classes});
        for (Index truth = 0; truth < counts.rows(); ++truth) {
            map.values.emplace_back();
            map.starred.emplace_back(map.columns.size());
            for (Index call = 0; call < std::ssize(map.columns); ++call)
                map.values.back().push_back(
                    counts(truth, call) > 0 ? counts(truth, call) / counts.row(truth).sum() : missing);
        }
    }
    return section;
}

namespace {
constexpr std::array<const char*, part_names.size()> part_labels{
    "classifier on the nodes", "outlier rule", "empirical Bayes site rule", "ridge", "elastic net"};

std::string percent(double share) { return fixed(100 * share, 0) + "%"; }
} // namespace

Json shares_json(const Task& task) {
    Json json = Json::object();
    for (std::size_t part = 0; part < std::min(task.shares.size(), part_names.size()); ++part)
        json[std::string(part_names[part])] = task.shares[part];
    return json;
}

std::string shares_sentence(const Task& task) {
    if (task.shares.size() != part_names.size()) return "";
    Indices order = sorted_order(each_of(task.shares, std::negate{}));
    std::erase_if(order, [&](Index part) { return task.shares[part] == 0; });
    std::string text = (task.class_of.empty() ? task.name : task.class_of) + ": the score's parts are ";
    for (const Index part : order)
        text += concat(part == order[0] ? "" : ", ", part_labels[part], " ", percent(task.shares[part]));
    return order.empty() ? ""
                         : text + (task.trait_link.knot > 0
                                       ? concat("; the trait is taken on a logarithmic scale below ",
                                                significant(task.trait_link.knot), ".")
                                       : ".");
}

Section model_section(const Study& study, const Model<float>& model) {
    if (model.tasks.back().shares.empty())
        return {"Model",
                concat("The paper's network: the mean of ", model.predictors.back()->ontologies().size(),
                       " masked autoencoders, each with a classifier for every task.")};
    const Names nodes = model.predictors.back()->node_names();
    Names pathways = nodes;
    std::erase_if(pathways, [](const std::string& node) { return node.starts_with("(free "); });
    Section section{
        "Model",
        concat("The autoencoder has ", nodes.size() - pathways.size(),
               " free nodes, which see every site, and nodes for ", pathways.size(),
               " pathways whose sites vary together", pathways.empty() ? "" : ": " + examples(pathways, 50),
               ". Each task's score is a blend of these parts, weighted by stacking on held-out samples. A "
               "part's "
               "share is its weight times the standard deviation of its scores, for a whole array."),
        {joined({"task"}, {part_labels.begin(), part_labels.end()})}};
    for (const Index task : study.leading_tasks())
        section.table.push_back(
            joined({study.label_name(task)},
                   each_of(model.tasks[model.task_index(study.cohort(task).name)].shares, percent)));
    return section;
}

Section data_section(const Study& study, const Ontology& ontology) {
    const OntologySummary& s = ontology.summary;
    Section section{
        "Data",
        concat("The model has ", ontology.sites.size(), " of the ", study.sites().size(), " sites, ",
               ontology.genes.size(), " genes and ", ontology.pathways.size(),
               " distinct pathways. Of the selected sites, ", s.sites_reaching_pathway,
               " reach a pathway and ", s.sites_without_gene, " have no gene; those outside the pathways ",
               std::ssize(ontology.sites) < s.selected_sites ? "were dropped" : "are used too",
               ". Of the pathways in the file, ", s.pathways_without_sites, " have no site, ",
               s.pathways_too_small, " are too small, ", s.pathways_too_large, " are too large, and ",
               s.pathways_merged, " were merged with another that has the same measured genes."),
        {{"cohort", "samples used", "cases", "controls", "without a label, or left out", "independent units",
          "probes", "adjusted for"}}};
    for (Index task = 0; task < study.tasks(); ++task) {
        const Cohort& cohort = study.cohort(task);
        const Indices rows = study.rows_of(task, study.all_rows());
        const auto count = [&](double label) {
            return study.family(task) == Family::binary
                       ? concat(std::ranges::count(study.labels(rows), label))
                       : "";
        };
        std::string covariates;
        for (const Variable& covariate : cohort.covariates)
            covariates += (covariates.empty() ? "" : ", ") + covariate.name;
        section.table.push_back({cohort.name, concat(rows.size()), count(1), count(0),
                                 concat(cohort.betas.sample_count() - std::ssize(rows)),
                                 concat(distinct(study.units(rows)).size()),
                                 concat(cohort.betas.probe_count()), covariates});
    }
    return section;
}

Section training_section(const Study& study, const std::vector<EpochRecord>& history) {
    std::vector<EpochRecord> first;
    std::ranges::copy_if(history, std::back_inserter(first),
                         [](const EpochRecord& record) { return record.member == 1; });
    Chart blank{.title = "", .x_label = "Epoch", .y_label = "", .shade_label = "stage 2"};
    for (std::size_t k = 0; k < first.size(); ++k) {
        const auto epoch = static_cast<double>(k + 1);
        if (first[k].stage == 2 && blank.shaded.empty()) blank.shaded.emplace_back(epoch - 0.5, epoch);
        if (first[k].stage == 2) blank.shaded[0].second = epoch + 0.5;
    }
    const auto curve = [&](const std::string& label, Mark mark, int colour,
                           const std::function<double(const EpochRecord&)>& value) {
        Series series{label, mark, colour, {}, {}};
        for (const EpochRecord& record : first) {
            series.y.push_back(value(record));
            series.x.push_back(static_cast<double>(series.y.size()));
        }
        return thinned(std::move(series));
    };
    Section section{
        "Training",
        "The three stages: the mean over the default model's networks, or the first of the paper's. Stage 2 "
        "trains each classifier alone on the frozen "
        "autoencoder. With early stopping, a stage ends by returning to its best epoch, which may be its "
        "start."};
    section.charts.assign(3, blank);
    const std::array<std::pair<const char*, const char*>, 3> titles{
        {{"Task losses", "Loss"}, {"Reconstruction", "Mean squared error"}, {"Task weights", "Weight"}}};
    for (std::size_t k = 0; k < 3; ++k)
        std::tie(section.charts[k].title, section.charts[k].y_label) = titles[k];
    const Names tasks = weighted_tasks(study, history);
    for (int task = 0; task < std::ssize(tasks); ++task) {
        section.charts[0].series.push_back(
            curve(tasks[task], Mark::line, task, [&](const auto& r) { return r.task_losses[task]; }));
        section.charts[2].series.push_back(curve(tasks[task], Mark::line, task, [&](const auto& r) {
            return r.stage == 2 ? missing : r.task_weights[task];
        }));
    }
    section.charts[0].series.push_back(curve("validation", Mark::dashed, -1, &EpochRecord::validation_loss));
    section.charts[1].series.push_back(curve("", Mark::line, 0, &EpochRecord::reconstruction));
    return section;
}

Section embedding_section(const Study& study, const Model<float>& model, const Execution& execution) {
    const Indices tasks = study.leading_tasks();
    const Index most = std::max<Index>(10, 900 / std::ssize(tasks));
    Indices shown;
    std::vector<double> values;
    for (const Index task : tasks) {
        const Cohort& cohort = study.cohort(task);
        Indices rows = study.rows_of(task, study.all_rows());
        Random(1).shuffle(rows);
        rows.resize(std::min(most, std::ssize(rows)));
        const Embedding embedding = model.embed(
            cohort.betas, {{cohort.name}, study.samples(rows), cohort.covariates, 0, execution, {}, false});
        values.insert(values.end(), embedding.values.begin(), embedding.values.end());
        append(shown, rows);
    }
    const Eigen::MatrixXd scores = principal_components(
        Eigen::Map<Eigen::MatrixXd>(values.data(), std::ssize(values) / std::ssize(shown), std::ssize(shown))
            .transpose(),
        2);
    Section section{"Embedding",
                    "Principal components of the autoencoder's nodes. Each cohort is centred on its own "
                    "mean, and training "
                    "samples are among those shown.",
                    {},
                    {{"Embedding by cohort", "Component 1", "Component 2"},
                     {"Embedding by label", "Component 1", "Component 2"}}};
    const auto add = [&](Chart& chart, const std::string& label, Index i) {
        auto series = std::ranges::find(chart.series, label, &Series::label);
        if (const auto colour = static_cast<int>(chart.series.size()); series == chart.series.end())
            series = chart.series.insert(series,
                                         {label, colour % 2 == 0 ? Mark::dots : Mark::rings, colour, {}, {}});
        series->x.push_back(scores(i, 0));
        series->y.push_back(scores(i, 1));
    };
    for (Index i = 0; i < scores.rows(); ++i) {
        const auto& [task, sample, label, unit] = study[shown[i]];
        add(section.charts[0], study.label_name(task), i);
        if (!study.cohort(task).class_of.empty())
            add(section.charts[1], class_name(study.cohort(study.rivals(task)[study.classes({shown[i]})[0]])),
                i);
        else if (study.is_disease(task)) add(section.charts[1], label == 1 ? "case" : "control", i);
    }
    if (section.charts[1].series.empty()) section.charts.pop_back();
    return section;
}

} // namespace tools
