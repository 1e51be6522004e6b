#pragma once

#include <funcge/mixed/information.hpp>
#include <funcge/mixed/reml.hpp>

namespace funcge {

/// What a null model allowed for.
struct NullSummary {
    bool has_kinship = false;
    bool converged = true;    ///< REML did; if not, the variances and so the tests may be off
    bool is_rescaled = false; ///< interactions were tested on a second scale too
    std::vector<std::pair<std::string, double>>
        variances{}; ///< each component's share, on average over the rows
};

namespace detail {

/// The outcome on one scale, without the tested genes: fixed effects, and the covariance that REML finds.
class NullModel {
public:
    const Study& study;
    Linearisation fitted;
    Tall fixed; ///< orthonormal, as they move the residuals
    Covariance covariance;
    NullSummary summary{};
    /// The tests use the study's terms times this upper triangle, which makes their scores uncorrelated and
    /// of variance 1 for an average variant.
    MatrixXd basis{};
    Tall terms{}; ///< those, as they move the residuals
    /// The true information over the near precision's, for typical variants,
    MatrixXd exact_ratio{};
    /// and the square root of each term's further ratio for real ones.
    VectorXd marker_roots{};

    /// The study must outlive it. `leaves_out` prepares for tests without each chromosome, and REML starts
    /// from `like`, or keeps its variances.
    NullModel(const Study& of, const MatrixXd& columns, Linearisation fit, bool leaves_out,
              const NullModel* like = nullptr, bool keeps_like = false)
        : study(of), fitted(std::move(fit)), fixed(tall(orthonormal(fitted.roots.asDiagonal() * columns))),
          covariance(of, fitted.roots / std::sqrt(fitted.roots.cwiseAbs2().mean())) {
        const Reml reml(study, covariance, fixed, fitted.residuals,
                        like != nullptr ? like->parameters_ : VectorXd(), keeps_like);
        summarise(reml);
        parameters_ = reml.parameters();
        near_.emplace(study, covariance, fixed);
        set_terms();
        if (leaves_out && study.layout.kinship) separable_ = study.layout.kinship->separable();
        whole_ =
            precision().times(widened(tall(fitted.residuals)), 1e-4, {}, widened(reml.solution())).col(0);
        if (!study.layout.is_exact && !separable_.empty()) {
            Indices without = separable_;
            without.resize(miracle::round_up(std::ssize(without), lanes), without.back());
            const auto copies = [&](const Tall& x) -> Tall { return x.replicate(1, std::ssize(without)); };
            solutions_ = precision().times(copies(tall(fitted.residuals)), 1e-4, without, copies(whole_));
        }
        exact_ratio.setIdentity(terms.cols(), terms.cols());
        marker_roots.setOnes(terms.cols());
        if (!study.layout.is_exact) measure_ratios();
    }
    NullModel(const NullModel&) = delete;
    NullModel& operator=(const NullModel&) = delete;
    ~NullModel() = default;

    Precision precision() const { return {study, covariance, fixed, *near_}; }
    const Information& information() const { return information_; }

    /// The number under which the chromosome can be left out, or −1.
    Index number_of(const std::string& chromosome) const {
        return separable_.empty() ? -1 : study.layout.kinship->number_of(chromosome);
    }

    NearPrecision near_without(Index chromosome) const {
        if (chromosome < 0 || covariance.sources[0].loadings.cols() == 0) return *near_;
        return {study, covariance, fixed, chromosome, &*near_};
    }

    /// P y, given the near precision without that chromosome.
    Tall residuals_without(Index chromosome, const NearPrecision& near) const {
        if (chromosome < 0) return whole_;
        if (study.layout.is_exact) return near.times(widened(tall(fitted.residuals)), study.execution).col(0);
        return solutions_.col(std::ranges::find(separable_, chromosome) - separable_.begin());
    }

    /// Where the main effect's column ends among the terms, and then each exposure's.
    Indices term_ends() const {
        Indices ends{1};
        for (const Exposure& exposure : study.exposures) ends.push_back(ends.back() + exposure.width());
        return ends;
    }

    /// The rows' degrees of freedom, counted in samples.
    double freedom() const {
        return static_cast<double>(study.layout.size()) *
               (1 - static_cast<double>(fixed.cols()) / static_cast<double>(fixed.rows()));
    }

private:
    void summarise(const Reml& reml) {
        summary = {study.layout.kinship.has_value(), reml.converged};
        const MatrixXd moments =
            doubles(multiply(covariance.z.transpose(), covariance.z, study.execution)) / fixed.rows();
        double total = covariance.noise.mean();
        const std::vector<MatrixXd> estimates = reml.covariances();
        for (std::size_t k = 0; k < estimates.size(); ++k) {
            const RandomEffect& effect = covariance.effects[k];
            const MatrixXd sizes = sandwich(effect.directions.transpose(), moments);
            for (Index j = 0; j < effect.size(); ++j)
                total +=
                    summary.variances
                        .emplace_back(effect.names[j],
                                      estimates[k](j, j) * (effect.is_shared ? sizes.trace() : sizes(j, j)))
                        .second;
        }
        summary.variances.emplace_back("residual", covariance.noise.mean());
        for (auto& [name, variance] : summary.variances) variance /= total;
    }

    void set_terms() {
        basis = miracle::Cholesky(cross_product(study.terms, study.terms)).whitening();
        const auto moves = [&] { return tall(fitted.roots.asDiagonal() * product(study.terms, basis)); };
        // Without the fixed effects' part, which leaves a level of one sample nothing.
        NearPrecision blocks = *near_;
        blocks.removed.setZero(fixed.rows(), 1);
        basis =
            product(basis, miracle::Cholesky(Information(study, blocks, moves()).of_typical()).whitening());
        terms = moves();
        information_ = Information(study, *near_, terms);
    }

    /// Compares P with the near precision on a few random vectors and markers, as SAIGE's variance ratio
    /// does.
    void measure_ratios() {
        constexpr Index most_chromosomes = 4;
        const Layout& layout = study.layout;
        const Execution& execution = study.execution;
        const Indices ends = term_ends();
        const Index width = lanes * (1 + std::ssize(ends));
        const Index parts = std::clamp<Index>(std::ssize(separable_), 1, most_chromosomes);
        Indices without(lanes, -1);
        for (Index j = 0; j < lanes && !separable_.empty(); ++j)
            without[j] = separable_[j % parts * std::ssize(separable_) / parts];
        Random random(2);
        const auto [left, right] = probe_variants(without, random);
        Tall directions = Tall::Zero(terms.cols(), width);
        for (Index t = 0, first = 0; t < std::ssize(ends); first = ends[t++])
            directions.block(first, (t + 1) * lanes, ends[t] - first, lanes) =
                random_signs(ends[t] - first, lanes, random);
        const auto columns = [&](const Tall& g, const Tall& along) -> Tall {
            return multiply(terms, along, execution)
                .cwiseProduct(rows_of(g, layout.sample_of).replicate(1, width / lanes));
        };
        const Eigen::VectorXf spreads = covariance.noise.cwiseSqrt().cast<float>();
        const Tall signs = random_signs(fixed.rows(), lanes, random);
        Tall probes = columns(left, directions);
        probes.leftCols(lanes) = spreads.asDiagonal() * signs;
        const Tall exact = precision().times(probes, 1e-3, without);

        std::vector<NearPrecision> nears;
        for (Index part = 0; part < parts; ++part) nears.push_back(near_without(without[part]));
        const auto near_times = [&](const Tall& x) {
            Tall images(x.rows(), x.cols());
            for (Index part = 0; part < parts; ++part) {
                const Tall all = nears[part].times(x, execution);
                for (Index j = 0; j < x.cols(); ++j)
                    if (j % lanes % parts == part) images.col(j) = all.col(j);
            }
            return images;
        };

        const Tall gaps = collect(exact.leftCols(lanes) - near_times(probes.leftCols(lanes)), terms,
                                  layout.sample_of, execution);
        const Tall partners =
            collect(spreads.cwiseInverse().asDiagonal() * signs, terms, layout.sample_of, execution);
        const MatrixXd excess = summed_products(gaps, partners, terms.cols()) / lanes;
        exact_ratio = matrix_power(exact_ratio + sandwich(matrix_power(information_.of_typical(), -0.5, 1e-3),
                                                          (excess + excess.transpose()) / 2),
                                   1, 0.01);

        const Tall turned = tall(product(matrix_power(exact_ratio, 0.5), doubles(directions)));
        const VectorXd truths = column_dots(columns(right, directions), exact, execution);
        const VectorXd guesses =
            column_dots(columns(right, turned), near_times(columns(left, turned)), execution);
        for (Index t = 0, first = 0; t < std::ssize(ends); first = ends[t++])
            if (const double guess = guesses.segment((t + 1) * lanes, lanes).sum(); guess > 0)
                marker_roots.segment(first, ends[t] - first)
                    .setConstant(std::sqrt(truths.segment((t + 1) * lanes, lanes).sum() / guess));
    }

    /// Two sets of columns whose products have the expectation of a tested variant's own: markers of the
    /// chromosomes left out, or else random signs and K times them. Zeros where there is no such thing.
    std::pair<Tall, Tall> probe_variants(const Indices& without, Random& random) const {
        const Layout& layout = study.layout;
        Tall left = Tall::Zero(layout.size(), lanes);
        if (!layout.kinship) return {left, left};
        const Markers* markers = layout.kinship->markers();
        if (markers == nullptr) {
            left = random_signs(layout.size(), lanes, random);
            return {left, layout.kinship->times(left)};
        }
        Tall picks = Tall::Zero(markers->count(), lanes);
        for (Index j = 0; j < lanes && without[j] >= 0; ++j) {
            Index marker = random.below(markers->count());
            while (markers->chromosome_of[marker] != without[j]) marker = random.below(markers->count());
            picks(marker, j) = 1;
        }
        left = markers->scores(picks, layout.samples, markers->run_of(-1), study.execution);
        return {left, left};
    }

    std::optional<NearPrecision> near_;
    Information information_;
    Indices separable_;
    VectorXd parameters_;
    Tall whole_;     ///< P y
    Tall solutions_; ///< P y without each chromosome, unless the layout is exact
};

} // namespace detail
} // namespace funcge
