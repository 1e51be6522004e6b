#pragma once

#include <funcge/basis/basis.hpp>

#include <optional>

namespace funcge {

/// B-splines with the end knots repeated, by the Cox–de Boor recurrence.
class BSpline {
public:
    /// `breaks` holds both ends and the knots between, in order; a knot may repeat.
    explicit BSpline(std::vector<double> breaks, int degree = 3)
        : degree_(degree), breaks_(std::move(breaks)) {
        require(degree >= 0 && degree < max_basis_size, "a B-spline's degree cannot be ", degree);
        require(breaks_.size() >= 2 && std::ranges::all_of(breaks_, is_finite) &&
                    std::ranges::is_sorted(breaks_),
                "a B-spline needs at least two knots, in ascending order");
        validate_basis(domain(), size());
        require(breaks_[1] > breaks_[0] && breaks_.end()[-2] < breaks_.back(),
                "give a B-spline's end knots once");
        for (std::size_t k = degree + 1; k < breaks_.size(); ++k)
            require(breaks_[k] > breaks_[k - degree - 1], "the knot ", breaks_[k], " repeats too often");
        knots_ = breaks_;
        knots_.insert(knots_.begin(), degree, breaks_.front());
        knots_.insert(knots_.end(), degree, breaks_.back());
    }

    /// `size` functions on even knots.
    static BSpline even(Interval domain, Index size, int degree = 3) {
        validate_basis(domain, size);
        require(degree >= 0 && size > degree, "B-splines of degree ", degree, " cannot number ", size);
        return BSpline(evenly_spaced(domain.from, domain.to, size - degree + 1), degree);
    }

    Index size() const { return std::ssize(breaks_) - 1 + degree_; }
    Interval domain() const { return {breaks_.front(), breaks_.back()}; }
    int degree() const { return degree_; }
    const std::vector<double>& breaks() const { return breaks_; }

    BasisRecipe recipe() const {
        BasisRecipe recipe{"bspline", breaks_};
        recipe.numbers.push_back(degree_);
        return recipe;
    }

    void evaluate(double t, int order, std::span<double> out) const {
        std::ranges::fill(out, 0);
        if (order > degree_ || !domain().contains(t)) return;
        const Index last = std::min<Index>(std::ranges::upper_bound(knots_, t) - knots_.begin(), size()) - 1;
        out[last] = 1;
        // Each round raises the degree by one; the last `order` rounds differentiate as they do so.
        for (int d = 1; d <= degree_; ++d)
            for (Index j = last - d + 1; j <= last; ++j) {
                const double share = out[j] / (knots_[j + d] - knots_[j]);
                const bool differentiates = d > degree_ - order;
                out[j - 1] += share * (differentiates ? -d : knots_[j + d] - t);
                out[j] = share * (differentiates ? d : t - knots_[j]);
            }
    }

private:
    int degree_;
    std::vector<double> breaks_;
    std::vector<double> knots_;
};

struct BSplines {
    std::optional<int> degree{}; ///< by default 3, and 1 when fitting a short series

    BSpline operator()(Interval domain, Index size) const {
        return BSpline::even(domain, std::max<Index>(size, degree.value_or(3) + 1), degree.value_or(3));
    }
};

static_assert(Basis<BSpline> && BasisFamily<BSplines>);

} // namespace funcge
