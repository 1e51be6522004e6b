#pragma once

#include <miracle/core/algebra/vectors.hpp>

#include <tuple>
#include <utility>

namespace miracle {

/// A column of a sample sheet: numbers or categories, one per sample.
struct Variable {
    std::string name;
    std::vector<double> numbers{}; ///< `missing` marks a gap
    Names categories{};            ///< an empty string marks a gap

    bool is_categorical() const { return !categories.empty(); }
    Index size() const { return is_categorical() ? std::ssize(categories) : std::ssize(numbers); }
    bool has_gap(Index row) const {
        return is_categorical() ? categories[row].empty() : !is_finite(numbers[row]);
    }

    Variable rows(const Indices& positions) const {
        if (is_categorical()) return {.name = name, .categories = take(categories, positions)};
        return {.name = name, .numbers = take(numbers, positions)};
    }
};

using Variables = std::vector<Variable>;

inline Variables take_rows(const Variables& variables, const Indices& rows) {
    Variables taken;
    for (const auto& variable : variables) taken.push_back(variable.rows(rows));
    return taken;
}

inline bool has_gap(const Variables& variables, Index row) {
    return std::ranges::any_of(variables, [&](const Variable& variable) { return variable.has_gap(row); });
}

/// Fails for numbers whose squares would overflow or vanish. A gap is let pass.
inline void require_moderate(Values values, const std::string& what) {
    constexpr double limit = 1e30;
    double largest = 0;
    for (const double value : values)
        if (!is_missing(value)) largest = std::max(largest, std::abs(value));
    if (largest > limit || (largest > 0 && largest < 1 / limit))
        fail(what, " has values of size ", largest, "; rescale it to lie between ", 1 / limit, " and ",
             limit);
}

inline constexpr Index max_categories = 1000;

/// Turns variables into centred design columns: a number as it is, a category as an indicator
/// for each level after the first.
struct Coding {
    struct Entry {
        std::string name;
        Names levels;              ///< sorted; empty for a number
        std::vector<double> means; ///< one per design column
        double low = missing;      ///< a number's range in training; `missing` if unknown
        double high = missing;
        bool is_code = false; ///< it was one of two neighbouring whole numbers, as a sex is

        /// Refuses numbers that are plainly in another unit or coding than they were in training.
        void require_like_training(std::vector<double> values) const {
            std::erase_if(values, is_missing);
            if (is_missing(low) || low == high || values.empty()) return;
            const auto beyond = [&](double value) {
                return std::max(low - value, value - high) / (high - low);
            };
            const double farthest = std::ranges::max(values, {}, beyond);
            const bool are_all_outside =
                values.size() >= 10 && distinct(values).size() >= 5 &&
                std::ranges::all_of(values, [&](double value) { return beyond(value) > 0.05; });
            if (beyond(farthest) > (is_code ? 0 : 5) || beyond(median(values)) > 1 || are_all_outside)
                fail("'", name, "' is ", farthest, " here, but in training it was ", is_code ? "" : "from ",
                     low, is_code ? " or " : " to ", high, "; give it in the same unit and coding");
        }
    };
    std::vector<Entry> entries;

    /// What to do with a level that fitting never saw.
    enum class Unseen { refuse, average };

    static Coding fit(const Variables& variables) {
        Coding coding;
        for (const auto& variable : variables) {
            require_moderate(variable.numbers, "'" + variable.name + "'");
            Entry entry{variable.name, distinct(variable.categories), {}};
            if (std::ssize(entry.levels) > max_categories)
                fail("'", variable.name, "' has ", entry.levels.size(), " categories; the limit is ",
                     max_categories);
            entry.means.resize(variable.is_categorical() ? entry.levels.size() - 1 : 1);
            const Eigen::MatrixXd uncentred = columns(entry, variable, Unseen::refuse);
            for (Index c = 0; c < uncentred.cols(); ++c) entry.means[c] = mean(column(uncentred, c));
            if (const std::vector<double> seen = distinct(variable.numbers); !seen.empty()) {
                std::tie(entry.low, entry.high) = std::pair(seen.front(), seen.back());
                entry.is_code =
                    seen.size() == 2 && entry.high - entry.low == 1 && entry.low == std::round(entry.low);
            }
            coding.entries.push_back(std::move(entry));
        }
        return coding;
    }

    /// For the variables of new samples; one that is absent is let pass.
    void require_like_training(const Variables& variables) const {
        for (const auto& entry : entries)
            if (const auto given = std::ranges::find(variables, entry.name, &Variable::name);
                given != variables.end())
                entry.require_like_training(given->numbers);
    }

    /// A number's name, or "name=level".
    Names column_names() const {
        Names names;
        for (const auto& entry : entries) {
            if (entry.levels.empty()) names.push_back(entry.name);
            for (std::size_t k = 1; k < entry.levels.size(); ++k)
                names.push_back(entry.name + "=" + entry.levels[k]);
        }
        return names;
    }

    Eigen::VectorXd means() const {
        std::vector<double> centres;
        for (const auto& entry : entries) append(centres, entry.means);
        return as_vector(centres);
    }

    Index width() const { return means().size(); }

    /// rows × width(). Variables are found by name.
    Eigen::MatrixXd encode(const Variables& variables, Index rows, Unseen unseen) const {
        Eigen::MatrixXd design(rows, width());
        double* next = design.data();
        for (const auto& entry : entries) {
            const auto variable = std::ranges::find(variables, entry.name, &Variable::name);
            if (variable == variables.end()) fail("the model needs the variable '", entry.name, "'");
            require(variable->size() == rows, "'", entry.name, "' has ", variable->size(), " values for ",
                    rows, " samples");
            if (rows == 0) continue;
            const Eigen::MatrixXd coded = columns(entry, *variable, unseen);
            next = std::copy_n(coded.data(), coded.size(), next);
        }
        return design;
    }

private:
    static Eigen::MatrixXd columns(const Entry& entry, const Variable& variable, Unseen unseen) {
        if (variable.is_categorical() == entry.levels.empty())
            fail("'", entry.name, "' must hold ", entry.levels.empty() ? "numbers" : "categories",
                 ", as it did in training");
        const NameIndex levels(entry.levels);
        Eigen::MatrixXd values = -as_vector(entry.means).transpose().replicate(variable.size(), 1);
        for (Index row = 0; row < variable.size(); ++row) {
            if (variable.has_gap(row)) fail("'", entry.name, "' is missing for sample number ", row + 1);
            if (!variable.is_categorical()) {
                values(row, 0) += variable.numbers[row];
                continue;
            }
            const Index level = levels.find(variable.categories[row]);
            if (level > 0) values(row, level - 1) += 1;
            if (level >= 0) continue;
            if (unseen == Unseen::refuse)
                fail("'", entry.name, "' is '", variable.categories[row], "', but training saw only ",
                     examples(entry.levels, 6));
            values.row(row).setZero();
        }
        return values;
    }
};

} // namespace miracle
