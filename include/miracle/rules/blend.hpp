#pragma once

#include <miracle/core/algebra/lbfgs.hpp>
#include <miracle/rules/site_rules.hpp>

namespace miracle::detail {

/// Non-negative weights on the parts' scores, and an intercept for each output.
struct Stack {
    Eigen::VectorXd weights;
    Eigen::VectorXd intercepts;

    /// `parts` is outputs × parts.
    Eigen::VectorXd operator()(const Eigen::MatrixXd& parts) const {
        return intercepts + parts.lazyProduct(weights);
    }

    /// Each part's standard deviation. `scores` has a samples × outputs matrix for each.
    static Eigen::VectorXd spreads(const std::vector<Eigen::MatrixXd>& scores) {
        return as_vector(each_of(scores, [](const Eigen::MatrixXd& part) {
            return centred_columns(part).norm() / std::sqrt(static_cast<double>(part.size()));
        }));
    }

    /// Stacking (Breiman 1996) under the label's own loss, at the posterior's mode. The rows count as
    /// `evidence` independent ones.
    static Stack fit(const std::vector<Eigen::MatrixXd>& scores, const Label& label, double evidence) {
        const Index parts = std::ssize(scores);
        const Index outputs = label.outputs();
        const Eigen::ArrayXd units = spreads(scores).cwiseMax(constants::least_part_spread).cwiseInverse();
        const double precision = 1 / (constants::intercept_spread * constants::intercept_spread);
        // The weights are held by their logarithms.
        const auto objective = [&](const Eigen::VectorXd& x, Eigen::VectorXd& gradient) {
            const Eigen::ArrayXd sizes = x.head(parts).array().exp();
            Eigen::MatrixXd total = x.tail(outputs).transpose().replicate(label.size(), 1);
            for (Index p = 0; p < parts; ++p) total += sizes[p] * units[p] * scores[p];
            Eigen::MatrixXd slopes;
            double loss = label.evaluate(total, slopes);
            if (label.family().has_dispersion()) { // the noise's size is profiled out
                slopes /= 2 * (loss + 1e-6);
                loss = std::log(loss + 1e-6) / 2;
            }
            for (Index p = 0; p < parts; ++p)
                gradient[p] = sizes[p] * (evidence * units[p] * slopes.cwiseProduct(scores[p]).sum() +
                                          constants::blend_rate) -
                              (constants::blend_shape - 1);
            gradient.tail(outputs) =
                evidence * slopes.colwise().sum().transpose() + precision * x.tail(outputs);
            return evidence * loss + constants::blend_rate * sizes.sum() -
                   (constants::blend_shape - 1) * x.head(parts).sum() +
                   precision / 2 * x.tail(outputs).squaredNorm();
        };
        Eigen::VectorXd x = Eigen::VectorXd::Zero(parts + outputs);
        x.head(parts).setConstant(-std::log(static_cast<double>(parts)));
        x = minimise(objective, x, Eigen::VectorXd::Constant(x.size(), 4 / (evidence + 4)), 1e-4);
        return {x.head(parts).array().exp() * units, x.tail(outputs)};
    }
};

/// One task's stacks, by how much of the site rules' scores a sample's sites show.
struct Blend {
    struct Knot {
        double known;
        Stack stack;
    };

    /// For arrays, then for reads, each by descending `known`. Both begin with the stack of whole arrays, and
    /// the others are fitted to masked copies.
    std::array<std::vector<Knot>, 2> knots;
    Eigen::VectorXd shares; ///< of each part in the first: its weight times its standard deviation

    /// From 0 to 1. Without site rules, it is how much of the nodes is known.
    double known_of(const Evidence& one) const {
        const Eigen::VectorXd linear = shares.tail(one.unknown.size());
        return linear.sum() > 0 ? 1 - linear.dot(one.unknown.cast<double>()) / linear.sum()
                                : 1 - one.spreads.cwiseAbs2().mean();
    }

    /// Interpolated, and below the last knot toward the neutral scores.
    Stack at(const Evidence& one) const {
        const std::vector<Knot>& own = knots[one.is_reads ? 1 : 0];
        const double known = known_of(one);
        if (known >= own.front().known) return own.front().stack;
        const auto next = std::ranges::find_if(own, [&](const Knot& knot) { return knot.known <= known; });
        const Knot& upper = *(next - 1);
        const Knot lower =
            next != own.end() ? *next : Knot{0, {0 * upper.stack.weights, 0 * upper.stack.intercepts}};
        const double above = (known - lower.known) / (upper.known - lower.known);
        return {above * upper.stack.weights + (1 - above) * lower.stack.weights,
                above * upper.stack.intercepts + (1 - above) * lower.stack.intercepts};
    }
};

/// A training sample, whole or masked, scored by parts that never saw its label.
struct HeldOutCopy {
    Index row;
    const Evidence* evidence;
    Eigen::MatrixXd parts; ///< outputs × parts
};

/// `wholes` has each of the data's samples in turn.
inline Blend fit_blend(const std::vector<HeldOutCopy>& wholes, const std::vector<HeldOutCopy>& masked,
                       const RuleData& data) {
    const auto by_part = [&](const std::vector<HeldOutCopy>& copies) {
        std::vector<Eigen::MatrixXd> scores(wholes[0].parts.cols(),
                                            Eigen::MatrixXd(copies.size(), data.label.outputs()));
        for (Index p = 0; p < std::ssize(scores); ++p)
            for (Index i = 0; i < std::ssize(copies); ++i) scores[p].row(i) = copies[i].parts.col(p);
        return scores;
    };
    // With strata the parts are weighed within them, and then one factor calibrates their sum.
    Eigen::VectorXd fixed;
    const auto stack_of = [&](const std::vector<HeldOutCopy>& copies) {
        const Indices rows = each_of(copies, &HeldOutCopy::row);
        const double evidence = std::max(1.0, data.label.rows(distinct(rows)).outcome().count());
        const std::vector<Eigen::MatrixXd> scores = by_part(copies);
        if (fixed.size() == 0) return Stack::fit(scores, data.label.rows(rows), evidence);
        Eigen::MatrixXd total = 0 * scores[0];
        for (Index p = 0; p < fixed.size(); ++p) total += fixed[p] * scores[p];
        const Stack factor = Stack::fit({total}, data.label.rows(rows), evidence);
        return Stack{factor.weights[0] * fixed, factor.intercepts};
    };
    if (data.strata.cols() > 0)
        fixed =
            Stack::fit(each_of(by_part(wholes), [&](const auto& part) { return data.within_strata(part); }),
                       data.label, data.label.outcome().count())
                .weights;

    const Stack of_wholes = stack_of(wholes);
    Blend blend{{}, of_wholes.weights.cwiseProduct(Stack::spreads(by_part(wholes)))};
    blend.shares /= blend.shares.sum() + 1e-100;
    const auto known_of = [&](const std::vector<HeldOutCopy>& copies) {
        return each_of(copies, [&](const HeldOutCopy& copy) { return blend.known_of(*copy.evidence); });
    };
    for (const bool of_reads : {false, true}) {
        std::vector<Blend::Knot>& knots =
            blend.knots[of_reads ? 1 : 0] = {{mean(known_of(wholes)), of_wholes}};
        Indices order = sorted_order(known_of(masked));
        std::erase_if(order, [&](Index k) { return masked[k].evidence->is_reads != of_reads; });
        for (Index k = constants::sparse_blends; k > 0; --k) {
            const std::vector<HeldOutCopy> some =
                take(masked, {order.begin() + std::ssize(order) * (k - 1) / constants::sparse_blends,
                              order.begin() + std::ssize(order) * k / constants::sparse_blends});
            if (!some.empty() && mean(known_of(some)) < knots.back().known)
                knots.push_back({mean(known_of(some)), stack_of(some)});
        }
    }
    return blend;
}

} // namespace miracle::detail
