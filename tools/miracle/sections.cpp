#include "sections.hpp"
#include "common/prediction_charts.hpp"
#include "common/run_directory.hpp"

#include <miracle/core/statistics/components.hpp>

namespace tools {

using namespace miracle;

namespace {

/// The best pathways of each task in turn, without those that mostly repeat a better one.
HeatMap pathway_map(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    constexpr std::size_t most_rows = 30;
    HeatMap map{"The strongest distinct pathways", "z (+ is more methylated)", {}, {}};
    Indices shown;
    for (const TaskFindings& task : tasks) {
        map.columns.push_back(task.task);
        const std::size_t enough = shown.size() + std::clamp<std::size_t>(most_rows / tasks.size(), 1, 12);
        for (std::size_t rank = 0; rank < task.pathways.size() && shown.size() < enough; ++rank) {
            const Finding& finding = task.pathways[rank];
            if (rank >= 3 && finding.q >= 0.05) break;
            if ((rank == 0 || finding.overlap < 0.5) && std::ranges::count(shown, finding.node) == 0)
                shown.push_back(finding.node);
        }
    }
    for (const Index node : shown) {
        map.rows.push_back(ontology.pathways[node][0]);
        map.values.emplace_back();
        map.starred.emplace_back();
        for (const TaskFindings& task : tasks) {
            const auto found = std::ranges::find(task.pathways, node, &Finding::node);
            map.values.back().push_back(found == task.pathways.end() ? missing : found->z);
            map.starred.back().push_back(found != task.pathways.end() && found->q < 0.05);
        }
    }
    return map;
}

double rounded(double value) { return io::parse_number(significant(value)).value_or(0); }

constexpr Index listed_sites = 30'000;

Json findings_json(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    std::map<Index, Index> site_number;
    Json data;
    for (const TaskFindings& task : tasks) {
        Json levels;
        for (const auto level : finding_levels) {
            Json rows = Json::array();
            for (const Finding& f : task.*level) {
                const bool is_site = level == &TaskFindings::sites;
                if (is_site && std::ssize(rows) == listed_sites) break;
                const Index node =
                    is_site ? site_number.try_emplace(f.node, site_number.size()).first->second : f.node;
                rows.push_back({node, rounded(f.effect), rounded(f.p), rounded(f.q), f.stability});
                if (f.overlapped >= 0)
                    rows.back().insert(rows.back().end(), {f.overlapped, rounded(f.overlap)});
            }
            levels.push_back(std::move(rows));
        }
        data["tasks"].push_back({{"name", task.task}, {"levels", std::move(levels)}});
    }
    Names pathways;
    std::vector<Indices> genes_of(ontology.pathways.size());
    for (Index p = 0; p < std::ssize(genes_of); ++p) {
        pathways.emplace_back();
        for (const auto& name : ontology.pathways[p])
            pathways.back() += (pathways.back().empty() ? "" : " = ") + name;
        for (SparseMatrix<float>::InnerIterator edge(ontology.pathway_gene, p); edge; ++edge)
            genes_of[p].push_back(edge.col());
    }
    Names sites(site_number.size());
    std::vector<Indices> sites_of(ontology.gene_nodes());
    for (const auto& [site, number] : site_number) {
        sites[number] = ontology.sites[site];
        for (SparseMatrix<float>::InnerIterator edge(ontology.site_gene, site); edge; ++edge)
            sites_of[edge.col()].push_back(number);
    }
    data["names"] = Json::array({pathways, ontology.genes, sites});
    data["children"] = Json::array({genes_of, sites_of});
    return data;
}

} // namespace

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

Section data_section(const Study& study, const Ontology& ontology) {
    const OntologySummary& s = ontology.summary;
    Section section{
        "Data",
        concat("The network has ", ontology.sites.size(), " of the ", study.sites().size(), " sites, ",
               ontology.genes.size(), " genes and ", ontology.pathways.size(),
               " distinct pathways. Of the selected sites, ", s.sites_reaching_pathway,
               " reach a pathway and ", s.sites_without_gene, " have no gene; those outside the pathways ",
               std::ssize(ontology.sites) < s.selected_sites ? "were dropped"
                                                             : "pass through unannotated nodes",
               ". Of the pathways in the file, ", s.pathways_without_sites, " have no site, ",
               s.pathways_too_small, " are too small, ", s.pathways_too_large, " are too large, and ",
               s.pathways_merged, " were merged with another that has the same measured genes."),
        {{"cohort", "samples used", "cases", "controls", "left out", "independent units", "probes",
          "adjusted for"}}};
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
        "The first network, through its three stages. Stage 2 trains each classifier alone on the frozen "
        "autoencoder. With early stopping, a stage ends by returning to its best epoch, which may be its "
        "start."};
    section.charts.assign(3, blank);
    const std::array<std::pair<const char*, const char*>, 3> titles{
        {{"Task losses", "Loss"}, {"Reconstruction", "Mean squared error"}, {"Task weights", "Weight"}}};
    for (std::size_t k = 0; k < 3; ++k)
        std::tie(section.charts[k].title, section.charts[k].y_label) = titles[k];
    for (int task = 0; task < study.tasks(); ++task) {
        section.charts[0].series.push_back(curve(study.cohort(task).name, Mark::line, task,
                                                 [&](const auto& r) { return r.task_losses[task]; }));
        section.charts[2].series.push_back(
            curve(study.cohort(task).name, Mark::line, task,
                  [&](const auto& r) { return r.stage == 2 ? missing : r.task_weights[task]; }));
    }
    section.charts[0].series.push_back(curve("validation", Mark::dashed, -1, &EpochRecord::validation_loss));
    section.charts[1].series.push_back(curve("", Mark::line, 0, &EpochRecord::reconstruction));
    return section;
}

Section embedding_section(const Study& study, const Model<float>& model, const Execution& execution) {
    const Index most = std::max<Index>(10, 900 / study.tasks());
    Indices shown;
    std::vector<double> values;
    for (Index task = 0; task < study.tasks(); ++task) {
        const Cohort& cohort = study.cohort(task);
        Indices rows = study.rows_of(task, study.all_rows());
        Random(1).shuffle(rows);
        rows.resize(std::min(most, std::ssize(rows)));
        const Embedding embedding =
            model.embed(cohort.betas, {{cohort.name}, study.samples(rows), cohort.covariates, 0, execution});
        values.insert(values.end(), embedding.values.begin(), embedding.values.end());
        shown.insert(shown.end(), rows.begin(), rows.end());
    }
    const Eigen::MatrixXd scores = principal_components(
        Eigen::Map<Eigen::MatrixXd>(values.data(), std::ssize(values) / std::ssize(shown), std::ssize(shown))
            .transpose(),
        2);
    Chart by_cohort{"Embedding by cohort", "Component 1", "Component 2"};
    Chart by_label{"Embedding by label",
                   "Component 1",
                   "Component 2",
                   {{"control", Mark::rings, 0, {}, {}}, {"case", Mark::dots, 1, {}, {}}}};
    for (int task = 0; task < study.tasks(); ++task)
        by_cohort.series.push_back(
            {study.cohort(task).name, task % 2 == 0 ? Mark::dots : Mark::rings, task, {}, {}});
    for (Index i = 0; i < scores.rows(); ++i) {
        const auto add = [&](Series& series) {
            series.x.push_back(scores(i, 0));
            series.y.push_back(scores(i, 1));
        };
        const Observation& observation = study[shown[i]];
        add(by_cohort.series[observation.task]);
        if (study.family(observation.task) == Family::binary)
            add(by_label.series[observation.label == 1 ? 1 : 0]);
    }
    return {"Embedding",
            "Principal components of the pathway layer. Each cohort is centred on its own mean, and training "
            "samples are among those shown.",
            {},
            {by_cohort, by_label}};
}

Section findings_section(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    return {.heading = "Findings",
            .text = concat("A pathway's p-value asks whether it differs more than random genes with as many "
                           "probes, on samples that the network did not train on. "
                           "\"shared\" needs evidence in two diseases. Open a pathway for its genes, and a "
                           "gene for those of its sites that are among the task's best ",
                           listed_sites,
                           "; the TSV files have all. Pathways joined by = have the same measured genes."),
            .heat_maps = {pathway_map(ontology, tasks)},
            .findings = findings_json(ontology, tasks).dump(-1, ' ', false, Json::error_handler_t::replace)};
}

} // namespace tools
