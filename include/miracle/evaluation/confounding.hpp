#pragma once

#include <miracle/core/statistics/distributions.hpp>
#include <miracle/data/study.hpp>

#include <map>

// Whether a sample sheet's other columns tell the label.
namespace miracle {

/// From one sample-sheet column alone: a line in a number, or a category's mean label, shrunk by one
/// sample's worth. A gap or a new category gets the overall mean.
inline std::vector<double> column_predictions(const Study& study, const Variable& column,
                                              const Split& split) {
    const std::vector<double> labels = study.labels(split.kept);
    const double mean = as_vector(labels).mean();
    std::map<std::string, std::pair<double, double>> sum_and_count;
    std::vector<double> xs;
    std::vector<double> ys;
    for (const Index row : split.kept) {
        const Index sample = study[row].sample;
        if (column.has_gap(sample)) continue;
        if (column.is_categorical()) {
            auto& [sum, count] = sum_and_count[column.categories[sample]];
            sum += study[row].label - mean;
            ++count;
        } else {
            xs.push_back(column.numbers[sample]);
            ys.push_back(study[row].label - mean);
        }
    }
    const double centre = xs.empty() ? 0 : as_vector(xs).mean();
    const Eigen::VectorXd x = centred(xs);
    const double slope = x.squaredNorm() > 0 ? x.dot(as_vector(ys)) / x.squaredNorm() : 0;
    std::vector<double> predictions;
    for (const Index sample : study.samples(split.held_out)) {
        double shift = 0;
        if (!column.has_gap(sample) && !column.is_categorical())
            shift = slope * (column.numbers[sample] - centre);
        if (!column.has_gap(sample) && column.is_categorical())
            shift = sum_and_count[column.categories[sample]].first /
                    (sum_and_count[column.categories[sample]].second + 1);
        predictions.push_back(mean + shift);
    }
    return predictions;
}

/// Whether a column all but fixes a disease's label, as when every case is on one plate. A level must hold
/// four samples on average, or a person's own replicates would count.
inline bool determines_label(const Study& study, Index task, const Variable& column) {
    constexpr double nearly_all = 0.98;
    Indices rows = study.rows_of(task, study.all_rows());
    const std::size_t all = rows.size();
    std::erase_if(rows, [&](Index row) { return column.has_gap(study[row].sample); });
    const std::vector<double> labels = study.labels(rows);
    if (!study.is_disease(task) || 2 * rows.size() < all || !has_both_classes(labels)) return false;
    const Variable own = column.rows(study.samples(rows));
    if (4 * distinct(own.categories).size() > rows.size()) return false;
    const double area =
        auroc(own.is_categorical() ? column_predictions(study, column, {rows, rows}) : own.numbers, labels);
    return std::max(area, 1 - area) >= nearly_all;
}

/// Whether a column explains more of the label than it would by chance once in a hundred, by an F test.
inline bool goes_with_label(const Study& study, Index task, const Variable& column) {
    Indices rows = study.rows_of(task, study.all_rows());
    std::erase_if(rows, [&](Index row) { return column.has_gap(study[row].sample); });
    const auto count = static_cast<double>(rows.size());
    const Variable own = column.rows(study.samples(rows));
    const auto levels = static_cast<double>(own.is_categorical() ? distinct(own.categories).size() : 2);
    if (levels < 2 || count < levels + 2) return false;
    const std::vector<double> labels = study.labels(rows);
    const Eigen::VectorXd y = centred(labels);
    double explained = 0;
    if (own.is_categorical()) {
        std::map<std::string, std::pair<double, double>> totals;
        for (Index i = 0; i < y.size(); ++i) {
            totals[own.categories[i]].first += y[i];
            ++totals[own.categories[i]].second;
        }
        for (const auto& [level, total] : totals) explained += total.first * total.first / total.second;
    } else {
        explained = std::pow(centred(own.numbers).normalized().dot(y), 2);
    }
    return f_tail(explained / (levels - 1) /
                      (std::max(1e-100, y.squaredNorm() - explained) / (count - levels)),
                  levels - 1, count - levels) < 0.01;
}

} // namespace miracle
