#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/basis/integrals.hpp>
#include <funcge/data/coded_variant.hpp>
#include <funcge/inference/variant_test.hpp>

#include <deque>

// Score tests of a few genetic columns against a null model. Nothing that they use is tuned.
namespace funcge::detail {

/// Neighbouring variants, some genes, or a curve's projections on a basis.
struct InputSet {
    Index count = 0;
    Index codes = 1;
    Tall values{};                   ///< the study's samples × each code's inputs, centred and widened
    std::vector<double> positions{}; ///< these two for variants only
    std::vector<double> frequencies{};

    static InputSet of(const MatrixXd& columns) { return {columns.cols(), 1, widened(tall(columns))}; }

    static InputSet of(const std::vector<const CodedVariant*>& variants, Index codes) {
        const Index count = std::ssize(variants);
        // The sum of two codes gives their covariance, from the variances of all three.
        InputSet set{
            count, codes,
            Tall::Zero(variants[0]->dosages.size(), miracle::round_up(count * (2 * codes - 1), lanes))};
        constexpr Index run = 64;
        for (Index first = 0; first < set.values.rows(); first += run)
            for (Index c = 0; c < count * codes; ++c) {
                const float* from = variants[c % count]->code(c / count);
                for (Index i = first; i < std::min(first + run, set.values.rows()); ++i)
                    set.values(i, c) = from[i];
            }
        if (codes == 2)
            set.values.middleCols(2 * count, count) =
                set.values.leftCols(count) + set.values.middleCols(count, count);
        for (const CodedVariant* one : variants) {
            set.positions.push_back(one->variant.position);
            set.frequencies.push_back(one->frequency);
        }
        return set;
    }

    /// samples × codes
    MatrixXd input(Index j) const { return doubles(spaced_columns(values, j, count, codes)); }
};

/// One term's evidence in a set. An input that cannot be tested has `missing`.
struct TermEvidence {
    double p = missing;
    double p_given_scale = missing;
    std::vector<double> single_p{};
    // For tests given other inputs.
    std::vector<double> z{};           ///< by input, then the term's column, then code
    std::vector<double> information{}; ///< by input, then code
    std::vector<double> least_p{};     ///< by input: the least that the rule on the outcome's scale allows

    template <class Stream>
    void persist(Stream& stream) {
        stream(p, p_given_scale, single_p, z, information, least_p);
    }
};

struct SetEvidence {
    std::vector<TermEvidence> terms{}; ///< the main effect, each exposure and, if any, all jointly
    std::vector<std::vector<VariantEffect>> effects{}; ///< of each input

    template <class Stream>
    void persist(Stream& stream) {
        stream(terms, effects);
    }
};

/// One set against one null model. Its p is Cauchy's combination of the single inputs' and of a few quadratic
/// forms in their scores, as in ACAT-O.
class SetTest {
public:
    /// All must outlive it.
    SetTest(const Scores& model, const ScoreTails& tails, const InputSet& set)
        : model_(model), tails_(tails), set_(set),
          scores_(doubles(multiply(model.residuals.transpose(), set.values, model.null.study.execution))),
          information_(
              model.information.of(set.values, set.count * (2 * set.codes - 1), model.null.term_ends())) {}

    VariantTest single(Index j) const {
        const Index codes = set_.codes;
        const Index terms = scores_.rows();
        MatrixXd information(codes * terms, codes * terms);
        VectorXd scores(codes * terms);
        for (Index a = 0; a < scores.size(); ++a) {
            scores[a] = scores_(a / codes, a % codes * set_.count + j);
            for (Index b = 0; b < scores.size(); ++b) {
                const auto own = [&](Index code) {
                    return information_.own[code * set_.count + j](b / codes, a / codes);
                };
                information(b, a) = a % codes == b % codes ? own(a % codes) : (own(2) - own(0) - own(1)) / 2;
            }
        }
        return {model_,
                tails_,
                [this, j] { return set_.input(j); },
                codes,
                scores,
                information,
                information_.sizes[j]};
    }

    SetEvidence evidence() const {
        SetEvidence found;
        std::vector<MatrixXd> z; // by term: inputs × the first code's components
        for (Index j = 0; j < set_.count; ++j) {
            VariantTest test = single(j);
            found.terms.resize(test.terms.size());
            for (std::size_t t = 0; t < test.terms.size(); ++t) {
                const VectorXd& own = test.terms[t].z;
                if (j == 0) z.emplace_back(set_.count, own.size() / set_.codes);
                for (Index k = 0; k < z[t].cols(); ++k) z[t](j, k) = own[k * set_.codes];
                TermEvidence& term = found.terms[t];
                term.single_p.push_back(test.terms[t].p);
                if (t == information_.grams.size()) continue;
                term.z.insert(term.z.end(), own.begin(), own.end());
                term.least_p.push_back(0);
                for (Index c = j; c < set_.codes * set_.count; c += set_.count)
                    term.information.push_back(information_.grams[t](c, c));
            }
            found.effects.push_back(std::move(test.effects));
        }
        const std::vector<Kernel> forms = kernels();
        MatrixXd joint = MatrixXd::Zero(set_.count, set_.count);
        for (std::size_t t = 0; t < z.size(); ++t) {
            MatrixXd gram = t < information_.grams.size()
                                ? information_.grams[t].topLeftCorner(set_.count, set_.count)
                                : joint;
            joint += gram * (static_cast<double>(z[t].cols()) / (gram.trace() + 1e-100));
            TermEvidence& term = found.terms[t];
            miracle::CombinedP singles;
            for (Index j = 0; j < set_.count; ++j) {
                singles.add(term.single_p[j]);
                if (!is_missing(term.single_p[j]) && gram(j, j) > 0) continue;
                gram.row(j).setZero();
                gram.col(j).setZero();
            }
            miracle::CombinedP all;
            all.add(singles.p());
            for (const Kernel& kernel : forms) all.add(form_p(kernel.root, gram, z[t]), kernel.weight);
            term.p = term.p_given_scale = all.p();
        }
        return found;
    }

private:
    struct Kernel {
        MatrixXd root; ///< inputs × the combinations whose squares are summed
        double weight; ///< of its test, where the single inputs' have 1 together
    };

    /// For variants: effects that are smooth along the chromosome, and effects of rare ones. For other
    /// inputs: effects of any sign on each.
    std::vector<Kernel> kernels() const {
        if (set_.count == 1) return {};
        if (set_.positions.empty()) return {{MatrixXd::Identity(set_.count, set_.count), 1}};
        std::vector<Kernel> found;
        if (const auto [from, to] = std::ranges::minmax(set_.positions); to > from)
            found.push_back({basis_values(BSplines{}({from, to}, set_.count / 4), set_.positions),
                             constants::smooth_weight});
        // SKAT's Beta(1, 25) weights. That test counts in full once half of the variants are rare.
        Indices rare = sequence(set_.count);
        std::erase_if(rare, [&](Index j) { return set_.frequencies[j] >= constants::rare_frequency; });
        if (rare.size() < 2) return found;
        MatrixXd root = MatrixXd::Zero(set_.count, std::ssize(rare));
        for (Index k = 0; k < root.cols(); ++k)
            root(rare[k], k) = std::pow(1 - set_.frequencies[rare[k]], 24);
        found.push_back(
            {root, std::min(1.0, 2 * static_cast<double>(rare.size()) / static_cast<double>(set_.count))});
        return found;
    }

    /// Each of z's columns, scaled back to scores, has the covariance `gram`.
    static double form_p(const MatrixXd& root, const MatrixXd& gram, const MatrixXd& z) {
        const VectorXd eigenvalues = miracle::Spectrum(sandwich(root.transpose(), gram)).values;
        if (eigenvalues[0] <= 0) return missing;
        return miracle::chi_squared_mixture_tail(
            cross_product(root, gram.diagonal().cwiseSqrt().asDiagonal() * z).squaredNorm(), eigenvalues,
            VectorXd::Constant(eigenvalues.size(), static_cast<double>(z.cols())));
    }

    const Scores& model_;
    const ScoreTails& tails_;
    const InputSet& set_;
    MatrixXd scores_; ///< terms × columns
    Information::OfSet information_;
};

} // namespace funcge::detail
