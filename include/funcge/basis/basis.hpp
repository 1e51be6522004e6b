#pragma once

#include <funcge/support/vocabulary.hpp>

#include <memory>
#include <numbers>

namespace funcge {

inline constexpr Index max_basis_size = 1024;

struct Interval {
    double from = 0;
    double to = 1;

    double length() const { return to - from; }
    bool contains(double t) const { return t >= from && t <= to; }
    bool operator==(const Interval&) const = default;
};

/// A basis policy: size() functions on domain(). evaluate(t, order, out) writes each function's
/// derivative of that order at t. Two members are optional, and make integrals exact:
/// `breaks()`, the points between which the functions are smooth, and `degree()`, if they are
/// polynomials there.
template <class B>
concept Basis =
    std::copy_constructible<B> && requires(const B& basis, double t, int order, std::span<double> out) {
        { basis.size() } -> std::convertible_to<Index>;
        { basis.domain() } -> std::convertible_to<Interval>;
        basis.evaluate(t, order, out);
    };

/// What a model file keeps of a built-in basis.
struct BasisRecipe {
    std::string kind;
    std::vector<double> numbers;
};

inline void validate_basis(Interval domain, Index size) {
    require(is_finite(domain.length()) && domain.length() > 0,
            "a basis needs a domain of positive length, not ", domain.from, " to ", domain.to);
    require(size >= 1 && size <= max_basis_size, "a basis needs 1 to ", max_basis_size, " functions, not ",
            size);
}

/// Holds any basis, so that a fitted model has one type.
class AnyBasis {
public:
    template <class B>
        requires(!std::same_as<B, AnyBasis> && Basis<B>)
    AnyBasis(B basis) : size_(basis.size()), domain_(basis.domain()) {
        validate_basis(domain_, size_);
        if constexpr (requires { basis.breaks(); }) breaks_ = basis.breaks();
        else breaks_ = evenly_spaced(domain_.from, domain_.to, 2 * size_ + 8);
        if constexpr (requires { basis.degree(); }) degree_ = basis.degree();
        if constexpr (requires { basis.recipe(); }) recipe_ = basis.recipe();
        evaluate_ = [held = std::make_shared<const B>(std::move(basis))](
                        double t, int order, std::span<double> out) { held->evaluate(t, order, out); };
        if (recipe_.kind.empty() && degree_ != 0)
            for (const int order : {1, 2}) check_derivative(order);
    }

    Index size() const { return size_; }
    Interval domain() const { return domain_; }
    const std::vector<double>& breaks() const { return breaks_; }
    int degree() const { return degree_; }                ///< -1 unless piecewise polynomial
    const BasisRecipe& recipe() const { return recipe_; } ///< of no kind for a user's basis
    void evaluate(double t, int order, std::span<double> out) const {
        std::fill(out.begin(), out.end(), 0.0);
        evaluate_(t, order, out);
    }

private:
    /// A kink may spoil the comparison at one point or two, but not at most.
    void check_derivative(int order) const {
        constexpr int points = 7;
        const double step = 1e-4 * domain_.length() / static_cast<double>(size_);
        const auto derivatives = [&](double t, int of_order) {
            VectorXd values(size_);
            evaluate(t, of_order, std::span(values.data(), size_));
            return values;
        };
        int wrong = 0;
        for (int k = 0; k < points; ++k) {
            const double t = domain_.from + domain_.length() * (k + std::numbers::inv_pi) / points;
            const VectorXd below = derivatives(t - step, order - 1);
            const VectorXd change = derivatives(t + step, order - 1) - below;
            const double error = (change - 2 * step * derivatives(t, order)).norm();
            if (!is_finite(error) || error > 0.05 * change.norm() + 1e-12 * below.norm()) ++wrong;
        }
        require(2 * wrong < points, "the basis's evaluate() does not give the derivatives of order ", order);
    }

    Index size_;
    Interval domain_;
    std::vector<double> breaks_;
    int degree_ = -1;
    BasisRecipe recipe_;
    std::function<void(double, int, std::span<double>)> evaluate_;
};

/// positions × functions. A position outside the domain is an error.
inline MatrixXd basis_values(const AnyBasis& basis, Values positions, int order = 0) {
    require(order >= 0, "a derivative's order cannot be ", order);
    MatrixXd values(std::ssize(positions), basis.size());
    std::vector<double> row(basis.size());
    for (Index i = 0; i < values.rows(); ++i) {
        if (!is_finite(positions[i]) || !basis.domain().contains(positions[i]))
            fail("position ", positions[i], " lies outside the model's range, ", basis.domain().from, " to ",
                 basis.domain().to, ", which is the domain of its basis");
        basis.evaluate(positions[i], order, row);
        for (Index j = 0; j < values.cols(); ++j) values(i, j) = row[j];
    }
    return values;
}

/// Makes a basis of about the given size, so that fitting can choose the size.
template <class F>
concept BasisFamily = requires(const F& family, Interval domain, Index size) {
    { family(domain, size) } -> Basis;
};

using AnyBasisFamily = std::function<AnyBasis(Interval, Index)>;

namespace detail {
template <class B>
struct BasisOf {
    using Type = B;
};
template <std::invocable<Interval, Index> F>
struct BasisOf<F> {
    using Type = std::invoke_result_t<F, Interval, Index>;
};
} // namespace detail

/// One basis, or a family from which fitting picks the size. Unlike `Basis || BasisFamily`, this
/// makes the compiler name the member that a basis lacks.
template <class B>
concept BasisChoice = Basis<typename detail::BasisOf<B>::Type>;

} // namespace funcge
