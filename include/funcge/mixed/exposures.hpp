#pragma once

#include <funcge/data/standardisation.hpp>
#include <funcge/mixed/constants.hpp>
#include <funcge/mixed/regression.hpp>

namespace funcge::detail {

/// x, and parabolas that start at its minimum and at `knots` of its quantiles.
inline MatrixXd quadratic_spline(const VectorXd& x, Index knots) {
    const std::vector<double> levels = distinct(std::vector(x.begin(), x.end()));
    knots = std::clamp<Index>(std::ssize(levels) - 3, -1, knots);
    MatrixXd columns(x.size(), knots + 2);
    columns.col(0) = x;
    for (Index k = 0; k <= knots; ++k)
        columns.col(k + 1) = (x.array() - levels[k * std::ssize(levels) / (knots + 1)]).max(0).square();
    return columns;
}

/// Centred, at a standard deviation of 1; a constant column becomes zero.
inline MatrixXd standardised(const MatrixXd& x) {
    MatrixXd z = miracle::centred_varying_columns(x);
    for (Index c = 0; c < z.cols(); ++c) z.col(c) /= standard_deviation(column(z, c)) + 1e-100;
    return z;
}

/// One exposure, as the tests see it.
struct Exposure {
    std::string name;
    Names column_names;
    MatrixXd columns;       ///< centred, in the data's units. A number's outliers are drawn in
    VectorXd means{};       ///< that were taken off
    Names settings{};       ///< where effects are quoted: each level, or a number's 16th and 84th percentiles
    MatrixXd at_settings{}; ///< settings × columns
    Indices level_of{};     ///< each row's level; empty for a number of more than two values

    explicit Exposure(const Variable& variable) : name(variable.name) {
        const miracle::Coding coding = miracle::Coding::fit({variable});
        column_names = coding.column_names();
        columns = coding.encode({variable}, variable.size(), miracle::Coding::Unseen::refuse);
        means = coding.means();
        Variable quoted{name, distinct(variable.numbers), distinct(variable.categories)};
        if (quoted.size() < 2)
            fail("the exposure '", name, "' is constant, so its effects cannot be told from the main ones");
        if (variable.is_categorical())
            level_of = miracle::NameIndex(quoted.categories).find_all(variable.categories);
        else if (quoted.size() == 2)
            for (const double value : variable.numbers)
                level_of.push_back(value == quoted.numbers[0] ? 0 : 1);
        else quoted.numbers = draw_in(coding.means()[0]);
        at_settings = coding.encode({quoted}, quoted.size(), miracle::Coding::Unseen::refuse);
        for (Index k = 0; k < quoted.size(); ++k)
            settings.push_back(quoted.is_categorical()
                                   ? name + "=" + quoted.categories[k]
                                   : name + "=" +
                                         label(quoted.numbers[k], quoted.numbers[1] - quoted.numbers[0]));
    }

    Index width() const { return columns.cols(); }

private:
    /// To three digits of the distance between the settings.
    static std::string label(double value, double distance) {
        const double unit = std::pow(10.0, std::floor(std::log10(distance)) - 2);
        return concat(std::round(value / unit) * unit + 0.0);
    }

    /// Limits the values to the range of the middle 98%, widened by a quarter each way. Returns the settings.
    std::vector<double> draw_in(double centre) {
        std::vector<double> sorted(columns.data(), columns.data() + columns.rows());
        std::ranges::sort(sorted);
        const Index trimmed = std::max<Index>(2, columns.rows() / 100);
        const double low = sorted[trimmed];
        const double high = sorted.end()[-1 - trimmed];
        if (high > low) columns = columns.cwiseMax(low - (high - low) / 4).cwiseMin(high + (high - low) / 4);
        const auto beyond = static_cast<Index>(0.16 * static_cast<double>(columns.rows()));
        if (sorted[beyond] == sorted.end()[-1 - beyond])
            return {centre + columns.minCoeff(), centre + columns.maxCoeff()};
        return {centre + sorted[beyond], centre + sorted.end()[-1 - beyond]};
    }
};

/// A constant; the exposures, with curves and with each other; and the covariates, alone and with the
/// exposures. `evidence` is the number of outcomes, or of the rarer kind.
inline MatrixXd fixed_columns(const Variables& given, const std::vector<Exposure>& exposures,
                              const MatrixXd& z, const MatrixXd& covariates, double evidence) {
    constexpr Index most_crossed = 8;
    MatrixXd x = side_by_side(z.rightCols(z.cols() - 1), column_products(covariates, z));
    for (std::size_t e = 0; e < exposures.size(); ++e) {
        for (std::size_t other = 0;
             other < e && z.cols() <= most_crossed && evidence >= constants::outcomes_per_column; ++other)
            x = side_by_side(x, column_products(exposures[e].columns, exposures[other].columns));
        if (!exposures[e].level_of.empty()) continue;
        const MatrixXd curve = quadratic_spline(
            standardised(exposures[e].columns),
            std::min<Index>(6, static_cast<Index>(evidence / constants::outcomes_per_column)));
        x = side_by_side(x, curve.rightCols(curve.cols() - 1));
        if (const VectorXd cut = miracle::centred(given[e].numbers) - exposures[e].columns;
            cut.norm() > 1e-9 * exposures[e].columns.norm())
            x = side_by_side(x, cut);
    }
    return side_by_side(VectorXd::Ones(z.rows()), standardised(x));
}

} // namespace funcge::detail
