#include "sections.hpp"
#include "common/prediction_charts.hpp"

#include <map>

namespace tools {

using namespace funcge;

std::string describe_locus(const Locus& locus) {
    const auto megabases = [](double position) { return fixed(position / 1e6, 3); };
    return concat("A locus lies at ", locus.chromosome, ":", megabases(locus.lead.position),
                  " Mb (95% interval ", megabases(locus.range.from), " to ", megabases(locus.range.to), ").");
}

Section loci_section(const std::vector<Locus>& loci) {
    Section section{"Loci",
                    "Each lead variant's effect per minor allele, given the term's other loci on its "
                    "chromosome, with a 95% interval: in the outcome's "
                    "units, or as a log odds, rate or hazard ratio. A lead is chosen for its size, so a "
                    "barely significant effect runs high.",
                    {{"term", "lead variant", "explained", "environment", "effect", "p"}}};
    for (const Locus& locus : loci)
        for (const AlleleEffect& found : locus.effects) {
            Names& row = section.table.emplace_back(
                Names{locus.term, concat(locus.chromosome, ":", locus.lead.position, " ", locus.lead.counted),
                      fixed(100 * locus.explained, 1) + "%", found.environment,
                      concat(significant(found.effect), " (", significant(found.lower), " to ",
                             significant(found.upper), ")"),
                      significant(found.p)});
            if (&found != locus.effects.data()) std::fill_n(row.begin(), 3, "");
        }
    return section;
}

Section scalars_section(const Model& model, const VectorXd& errors) {
    Section section{"Exposures and covariates",
                    "Their own effects, where the genetic input is zero.",
                    {{"term", "estimate"}}};
    for (Index k = model.first_scalar(); k < std::min<Index>(model.effects.scalars.size(), 100); ++k)
        section.table.push_back(
            {model.effects.scalar_names[k], significant(model.effects.scalars[k]) +
                                                (errors.size() == 0 || is_missing(errors[k])
                                                     ? ""
                                                     : " (standard error " + significant(errors[k]) + ")")});
    return section;
}

Section tuning_section(const std::vector<Trial>& trials, const Choice& choice) {
    Section section{"Tuning",
                    "Chosen by cross-validation inside the training data. A sparser or simpler model wins "
                    "when it predicts nearly as well.",
                    {{"form", "basis size", "ridge", "smoothness", "lambda", "s"},
                     {std::string(name(choice.form)), choice.basis_size > 0 ? concat(choice.basis_size) : "",
                      significant(choice.shrinkage.ridge), significant(choice.shrinkage.smoothness),
                      significant(choice.lambda), significant(choice.concavity)}}};
    std::map<Index, double> by_size;
    std::map<std::pair<double, double>, std::vector<const Trial*>> paths;
    for (const Trial& trial : trials) {
        const bool is_linear = trial.choice.form == Form::linear;
        if (trial.choice.lambda > 0 && (choice.under_link ? trial.choice.under_link : is_linear))
            if (choice.lambda == 0 || trial.choice.shrinkage.smoothness == choice.shrinkage.smoothness)
                paths[{trial.choice.concavity, trial.choice.lambda_ratio}].push_back(&trial);
        if (trial.choice.lambda == 0 && is_linear)
            by_size[trial.choice.basis_size] =
                std::min(trial.loss, by_size.try_emplace(trial.choice.basis_size, trial.loss).first->second);
    }
    if (by_size.size() > 1) {
        Series line{"", Mark::line, 0, {}, {}};
        for (const auto& [size, loss] : by_size) {
            line.x.push_back(static_cast<double>(size));
            line.y.push_back(loss);
        }
        section.charts.push_back({"Basis size",
                                  "Basis functions",
                                  "Cross-validated loss",
                                  {line, {"", Mark::dots, 0, line.x, line.y}}});
    }
    Chart losses{"Selection path", "log10 lambda", "Cross-validated loss"};
    Chart counts{"Selected coefficients", "log10 lambda", "Mean over the folds"};
    Series chosen{"chosen", Mark::dots, 6, {}, {}};
    for (const auto& [setting, path] : paths) {
        const Series style{concat("s = ", setting.first, ", ratio ", significant(setting.second)),
                           losses.series.empty() ? Mark::line : Mark::dashed,
                           static_cast<int>(losses.series.size()),
                           {},
                           {}};
        Series& loss = losses.series.emplace_back(style);
        Series& count = counts.series.emplace_back(style);
        for (const Trial* trial : path) {
            count.x.push_back(loss.x.emplace_back(std::log10(trial->choice.lambda)));
            loss.y.push_back(trial->loss);
            count.y.push_back(trial->selected);
            if (trial->choice.lambda == choice.lambda &&
                setting == std::pair(choice.concavity, choice.lambda_ratio))
                std::tie(chosen.x, chosen.y) = std::pair(Numbers{loss.x.back()}, Numbers{trial->loss});
        }
    }
    if (!chosen.x.empty()) losses.series.push_back(chosen);
    if (!paths.empty()) section.charts.insert(section.charts.end(), {losses, counts});
    return section;
}

Section prediction_section(std::string heading, std::string text, const Family& family,
                           const Numbers& predictions, const Outcome& outcome) {
    Section section{std::move(heading), std::move(text)};
    if (family.range == Range::number || family.range == Range::non_negative)
        section.charts.push_back(observed_chart("Observed against predicted", predictions, outcome.values()));
    if (family.range == Range::flag) {
        const Series style{"", Mark::line, 0, {}, {}};
        section.charts = {roc_chart("ROC"), calibration_chart("Calibration")};
        section.charts[0].series = {drawn(style, roc_curve(predictions, outcome.values()))};
        section.charts[1].series = {
            drawn(style, miracle::calibration_curve(predictions, outcome.values(),
                                                    calibration_bins(predictions.size())))};
    }
    if (family.range == Range::time)
        section.charts.push_back(survival_chart("Survival by predicted risk", predictions, outcome));
    return section;
}

} // namespace tools
