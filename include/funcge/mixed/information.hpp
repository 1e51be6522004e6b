#pragma once

#include <funcge/mixed/precision.hpp>

namespace funcge::detail {

/// What a NearPrecision says of the scores of some variants g: (g ∘ tₖ)ᵀ P (g ∘ tₗ) for the terms t. It is
/// summed over each sample's rows beforehand, so a variant costs the same however many rows a sample has.
class Information {
public:
    struct OfSet {
        std::vector<MatrixXd> own;   ///< terms × terms, for each variant
        VectorXd sizes;              ///< the mean of that diagonal, before the fixed effects take their part
        std::vector<MatrixXd> grams; ///< variants × variants, summed over each run of terms
    };

    Information() = default;

    /// Shares the blocks of `whole`, if they come from the same inverse.
    Information(const Study& study, const NearPrecision& near, const Tall& terms,
                const Information* whole = nullptr)
        : study_(&study), terms_(terms.cols()), rank_(near.removed.cols()), inverse_(near.inverse),
          pairs_(whole != nullptr && whole->inverse_ == inverse_ ? whole->pairs_ : summed_blocks(terms)) {
        const Tall sums = collect(widened(near.removed), terms, study.layout.sample_of, study.execution);
        removed_.resize(terms_ * rank_, sums.rows());
        for (Index k = 0; k < terms_; ++k)
            removed_.middleRows(k * rank_, rank_) =
                sums.middleCols(k * sums.cols() / terms_, rank_).transpose();
    }

    /// g is samples × variants, widened, and the first `count` are wanted. A run of terms ends at each of
    /// `ends`.
    OfSet of(const Tall& g, Index count, const Indices& ends) const {
        const Execution& execution = study_->execution;
        OfSet found{std::vector(count, MatrixXd(terms_, terms_)), VectorXd::Zero(count), {}};
        const Tall along = multiply(removed_, g, execution);
        Tall run;
        for (Index k = 0, pair = 0, first = 0; k < terms_; ++k)
            for (Index l = 0; l <= k; ++l) {
                Tall image = (*pairs_)[pair++].times(g, execution);
                const VectorXd forms = column_dots(g, image, execution);
                for (Index j = 0; j < count; ++j) found.own[j](k, l) = found.own[j](l, k) = forms[j];
                if (l < k) continue;
                found.sizes += forms.head(count) / terms_;
                if (found.grams.size() == ends.size()) continue;
                if (k == first) run = std::move(image);
                else run += image;
                if (k + 1 < ends[found.grams.size()]) continue;
                const auto own = along.middleRows(first * rank_, (k + 1 - first) * rank_).leftCols(count);
                found.grams.push_back(
                    doubles(multiply(g.leftCols(count).transpose(), run.leftCols(count), execution) -
                            multiply(own.transpose(), own, execution)));
                first = k + 1;
            }
        const MatrixXd parts = doubles(along.leftCols(count));
        for (Index j = 0; j < count; ++j) {
            const Eigen::Map<const MatrixXd> own(&parts(0, j), rank_, terms_);
            found.own[j] -= cross_product(own, own);
        }
        return found;
    }

    /// D g for one variant, where gᵀ D g is its information summed over a run of terms.
    Eigen::VectorXf times(const Eigen::VectorXf& g, Index first, Index end) const {
        const Execution& execution = study_->execution;
        const Tall wide = widened(g);
        const auto own = removed_.middleRows(first * rank_, (end - first) * rank_);
        Tall image = -multiply(own.transpose(), multiply(own, wide, execution), execution);
        for (Index k = first; k < end; ++k) image += (*pairs_)[k * (k + 3) / 2].times(wide, execution);
        return image.col(0);
    }

    /// The mean information of variants that are independent among the samples, with variance 1.
    MatrixXd of_typical() const {
        MatrixXd total = MatrixXd::Zero(terms_, terms_);
        for (Index k = 0, pair = 0; k < terms_; ++k)
            for (Index l = 0; l <= k; ++l, ++pair)
                for (Index b = 0; b < (*pairs_)[pair].blocks(); ++b)
                    total(l, k) = total(k, l) += (*pairs_)[pair].block(b).trace();
        const Tall sums = removed_.transpose();
        return total - summed_products(sums, sums, terms_);
    }

    /// aᵀ D b for each sample's own information D, and each column of a and b: samples × columns.
    MatrixXd of_samples(const MatrixXd& a, const MatrixXd& b) const {
        MatrixXd diagonals(study_->layout.size(), pairs_->size());
        MatrixXd weights(pairs_->size(), a.cols());
        for (Index k = 0, pair = 0; k < terms_; ++k)
            for (Index l = 0; l <= k; ++l, ++pair) {
                const BlockDiagonal& own = (*pairs_)[pair];
                for (Index block = 0; block < own.blocks(); ++block)
                    diagonals.col(pair).segment(own.start(block), own.size(block)) =
                        own.block(block).diagonal().cast<double>();
                weights.row(pair) =
                    (a.row(k).cwiseProduct(b.row(l)) + a.row(l).cwiseProduct(b.row(k))) / (k == l ? 2 : 1);
            }
        return product(diagonals, weights);
    }

private:
    using Pairs = std::vector<BlockDiagonal>; ///< among samples, for each l ≤ k

    std::shared_ptr<const Pairs> summed_blocks(const Tall& terms) const {
        const Layout& layout = study_->layout;
        const auto pairs =
            std::make_shared<Pairs>(terms_ * (terms_ + 1) / 2, BlockDiagonal(layout.block_starts));
        miracle::parallel_jobs(study_->execution, layout.size(), [&](Index s) {
            const Index b =
                std::ranges::upper_bound(layout.block_starts, s) - layout.block_starts.begin() - 1;
            const Index first_row = inverse_->start(b);
            const Index first = layout.block_starts[b];
            Tall sums(terms_, layout.block_starts[b + 1] - first);
            for (Index i = layout.sample_starts[s]; i < layout.sample_starts[s + 1]; ++i) {
                sums.setZero();
                const auto row = inverse_->block(b).row(i - first_row).eval();
                for (Index l = 0; l < terms_; ++l)
                    for (Index j = 0; j < row.size(); ++j)
                        sums(l, layout.sample_of[first_row + j] - first) += row[j] * terms(first_row + j, l);
                for (Index k = 0, pair = 0; k < terms_; ++k)
                    for (Index l = 0; l <= k; ++l)
                        (*pairs)[pair++].block(b).row(s - first) += terms(i, k) * sums.row(l);
            }
        });
        return pairs;
    }

    const Study* study_ = nullptr;
    Index terms_ = 0;
    Index rank_ = 0;
    std::shared_ptr<const BlockDiagonal> inverse_;
    std::shared_ptr<const Pairs> pairs_;
    Tall removed_; ///< (terms · rank) × samples
};

} // namespace funcge::detail
