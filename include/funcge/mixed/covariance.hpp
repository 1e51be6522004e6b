#pragma once

#include <funcge/mixed/study.hpp>

namespace funcge::detail {

/// One reason why rows are alike: their samples' kinship, or a key that they share.
struct Source {
    std::string name;
    bool is_kinship;
    Indices keys;          ///< of each row; for kinship, its sample
    MatrixXd covariance{}; ///< Σ, among the slopes on z
    Tall loadings{};       ///< rows × rank: z Σ^½
};

/// Random effects of one source on some combinations of z.
struct RandomEffect {
    Index source;
    Names names;            ///< of each direction, or one for all
    MatrixXd directions;    ///< columns of z × directions
    bool is_shared = false; ///< they are independent with one variance; otherwise their covariance is free

    Index size() const { return is_shared ? 1 : directions.cols(); }
};

/// V = Σ over sources (z Σ zᵀ) ∘ likeness + diag(noise), known by its products.
class Covariance {
public:
    std::vector<Source> sources;
    std::vector<RandomEffect> effects;
    Tall z; ///< the study's, standardised, times each row's weight
    VectorXd noise;

    /// A random effect moves a row's residual in proportion to its weight.
    Covariance(const Study& study, const VectorXd& weights) : study_(&study) {
        const Layout& layout = study.layout;
        plain_z_ = side_by_side(study.z.col(0), standardised(study.z.rightCols(study.z.cols() - 1)));
        z = tall(weights.asDiagonal() * plain_z_);
        if (layout.kinship) add_source("kinship", true, layout.sample_of);
        if (!layout.families.empty()) add_source("family", false, take(layout.families, layout.sample_of));
        add_source("sample", false, layout.sample_of);
        if (!layout.groups.empty() && layout.groups != layout.sample_of)
            add_source("group", false, layout.groups);
    }

    /// One matrix for each effect.
    void set(const std::vector<MatrixXd>& covariances, VectorXd noise_variances) {
        noise = std::move(noise_variances);
        for (Source& source : sources) source.covariance.setZero(z.cols(), z.cols());
        for (std::size_t k = 0; k < effects.size(); ++k)
            sources[effects[k].source].covariance += on_z(effects[k], covariances[k]);
        for (Source& source : sources) {
            const miracle::Spectrum parts(source.covariance);
            const Index rank = (parts.values.array() > 1e-7).count();
            source.loadings = multiply(
                z, tall(parts.vectors.leftCols(rank) * parts.values.head(rank).cwiseSqrt().asDiagonal()),
                study_->execution);
        }
    }

    static MatrixXd on_z(const RandomEffect& effect, const MatrixXd& covariance) {
        return effect.is_shared
                   ? MatrixXd(covariance(0, 0) * product_transposed(effect.directions, effect.directions))
                   : sandwich(effect.directions, covariance);
    }

    /// The source's likeness times sums over its keys.
    Tall alike(const Source& source, const Tall& sums, const Indices& without = {}) const {
        return source.is_kinship ? study_->layout.kinship->times(sums, without) : sums;
    }

    /// Adds one source's part of V x to `image`.
    void add_part(const Source& source, const Tall& x, const Indices& without, Tall& image) const {
        if (source.loadings.cols() == 0) return;
        spread(alike(source, collect(x, source.loadings, source.keys, study_->execution), without),
               source.loadings, source.keys, image, study_->execution);
    }

    /// V x. Each column may leave a chromosome out of the kinship.
    Tall times(const Tall& x, const Indices& without) const {
        Tall image = noise.cast<float>().asDiagonal() * x;
        for (const Source& source : sources) add_part(source, x, without, image);
        return image;
    }

    /// V among a run of rows, with this kinship among their samples.
    MatrixXd block(Index first, Index count, const Eigen::Ref<const Tall>& kinship) const {
        MatrixXd v = noise.segment(first, count).asDiagonal();
        for (const Source& source : sources) {
            if (source.loadings.cols() == 0) continue;
            const auto rows = source.loadings.middleRows(first, count);
            const Tall products = multiply(rows, rows.transpose(), study_->execution);
            const Index* keys = &source.keys[first];
            for (Index j = 0; j < count; ++j)
                for (Index i = 0; i < count; ++i)
                    v(i, j) +=
                        products(j, i) * (source.is_kinship ? kinship(keys[j] - keys[0], keys[i] - keys[0])
                                                            : static_cast<float>(keys[i] == keys[j]));
        }
        return v;
    }

private:
    /// An intercept, and a slope on each exposure that differs among rows that the source ties together.
    void add_source(const std::string& name, bool is_kinship, const Indices& keys) {
        const Index count = is_kinship ? 1 : std::ranges::max(keys) + 1;
        if (count == z.rows() || (count == 1 && !is_kinship)) return;
        const Index source = std::ssize(sources);
        sources.push_back({name, is_kinship, keys});
        const MatrixXd identity = MatrixXd::Identity(z.cols(), z.cols());
        RandomEffect correlated{source, {name}, identity.col(0)};
        std::vector<RandomEffect> others;
        Index first = 1;
        for (const Exposure& exposure : study_->exposures) {
            const Index column = std::exchange(first, first + exposure.width());
            if (!is_kinship && !varies_within(keys, exposure.columns)) continue;
            if (correlated.size() + exposure.width() <= constants::most_correlated_slopes) {
                correlated.directions =
                    side_by_side(correlated.directions, identity.middleCols(column, exposure.width()));
                for (const auto& own : exposure.column_names)
                    correlated.names.push_back(concat(name, ":", own));
            } else if (exposure.level_of.empty()) {
                others.push_back({source, {name + ":" + exposure.name}, identity.col(column)});
            } else {
                const MatrixXd levels = level_directions(exposure);
                for (Index k = 0; is_kinship && k < levels.cols(); ++k)
                    others.push_back({source, {name + ":" + exposure.settings[k]}, levels.col(k)});
                if (!is_kinship && shares_levels(keys, exposure))
                    others.push_back({source, {name + ":" + exposure.name}, levels, true});
            }
        }
        effects.push_back(std::move(correlated));
        append(effects, others);
    }

    /// Each level's indicator, as a combination of z's columns.
    MatrixXd level_directions(const Exposure& exposure) const {
        MatrixXd indicators = MatrixXd::Zero(z.rows(), std::ssize(exposure.settings));
        for (Index i = 0; i < z.rows(); ++i) indicators(i, exposure.level_of[i]) = 1;
        return Projector(plain_z_).coefficients(indicators);
    }

    static bool varies_within(const Indices& keys, const MatrixXd& columns) {
        Indices first(keys.size(), -1);
        for (Index i = 0; i < columns.rows(); ++i) {
            if (first[keys[i]] < 0) first[keys[i]] = i;
            if (columns.row(i) != columns.row(first[keys[i]])) return true;
        }
        return false;
    }

    static bool shares_levels(Indices keys, const Exposure& exposure) {
        for (std::size_t i = 0; i < keys.size(); ++i)
            keys[i] = keys[i] * std::ssize(exposure.settings) + exposure.level_of[i];
        return distinct(keys).size() < keys.size();
    }

    const Study* study_;
    MatrixXd plain_z_;
};

} // namespace funcge::detail
