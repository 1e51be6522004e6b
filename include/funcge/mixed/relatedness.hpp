#pragma once

#include <funcge/mixed/kinship.hpp>
#include <miracle/core/algebra/spectrum.hpp>

namespace funcge::detail {

/// K among the samples of one study, at a mean diagonal near 1. A chromosome is named by its number among the
/// markers', and −1 is none.
class Relatedness {
public:
    Relatedness(std::shared_ptr<const Kinship> kinship, Indices samples, const Execution& execution)
        : kinship_(std::move(kinship)), markers_(kinship_->markers()), samples_(std::move(samples)),
          execution_(execution) {
        if (markers_ == nullptr) {
            matrix_ = kinship_->centred(samples_);
            remove_negative_part();
        } else if (size() <= constants::most_exact_rows) {
            matrix_ = markers_->sum_of_products(samples_, -1, execution) / markers_->count();
        }
        find_axes();
    }

    Index size() const { return std::ssize(samples_); }
    const Indices& samples() const { return samples_; }
    const Markers* markers() const { return markers_; }
    /// Empty for the markers of a large study.
    const Tall& matrix() const { return matrix_; }
    /// The leading eigenvectors, orthonormal and centred.
    const Tall& axes() const { return axes_; }
    double eigenvalue(Index axis) const { return eigenvalues_[axis]; }
    Index axes_above(double eigenvalue) const { return (eigenvalues_.array() > eigenvalue).count(); }

    void reorder(const Indices& order) {
        samples_ = take(samples_, order);
        axes_ = rows_of(axes_, order);
        if (matrix_.size() > 0) matrix_ = square_of(matrix_, order);
    }

    /// The chromosomes that leave enough markers when they are left out.
    Indices separable() const {
        Indices all = sequence(markers_ != nullptr ? std::ssize(markers_->chromosomes) : 0);
        std::erase_if(all, [&](Index c) { return markers_without(c) < constants::least_markers; });
        return all;
    }

    Index number_of(const std::string& chromosome) const {
        for (const Index c : separable())
            if (markers_->chromosomes[c] == chromosome) return c;
        return -1;
    }

    /// K x. Column j leaves out the chromosome without[j mod their number].
    Tall times(const Tall& x, const Indices& without = {}) const {
        execution_.check_stop();
        const auto left_out = [&](Index j) {
            return without.empty() ? -1 : without[j % std::ssize(without)];
        };
        if (matrix_.size() == 0) {
            Tall weights(markers_->chromosomes.size(), x.cols());
            for (Index j = 0; j < x.cols(); ++j) {
                weights.col(j).setConstant(1 / static_cast<float>(markers_without(left_out(j))));
                if (left_out(j) >= 0) weights(left_out(j), j) = 0;
            }
            return weighted_times(x, weights, -1);
        }
        Tall image = multiply(matrix_, x, execution_);
        for (const Index c : distinct(without)) {
            if (c < 0) continue;
            Indices own = sequence(x.cols());
            std::erase_if(own, [&](Index j) { return left_out(j) != c; });
            Tall some = Tall::Zero(size(), miracle::round_up(std::ssize(own), lanes));
            for (Index i = 0; i < size(); ++i)
                for (Index k = 0; k < std::ssize(own); ++k) some(i, k) = x(i, own[k]);
            Tall weights = Tall::Zero(std::ssize(markers_->chromosomes), some.cols());
            weights.row(c).setConstant(1 / static_cast<float>(markers_->count()));
            some = weighted_times(some, weights, c);
            const float scale =
                static_cast<float>(markers_->count()) / static_cast<float>(markers_without(c));
            for (Index i = 0; i < size(); ++i)
                for (Index k = 0; k < std::ssize(own); ++k)
                    image(i, own[k]) = scale * (image(i, own[k]) - some(i, k));
        }
        return image;
    }

    Tall matrix_without(Index chromosome) const {
        if (chromosome < 0) return matrix_;
        return (matrix_ * markers_->count() - markers_->sum_of_products(samples_, chromosome, execution_)) /
               markers_without(chromosome);
    }

    /// F with F Fᵀ ≤ K, and equal to it along the first `count` axes (Nyström's approximation).
    Tall leading_part(Index count, Index without) const {
        if (count == 0) return {size(), 0};
        const MatrixXd image = doubles(times(widened(axes_.leftCols(count)), {without}).leftCols(count));
        return tall(product(
            image, miracle::Spectrum(cross_product(doubles(axes_.leftCols(count)), image)).whitening(1e-5)));
    }

    /// Of the first `count` axes, those that no single chromosome makes up, as a long linked block would.
    Indices ancestral_axes(Index count) const {
        Indices found = sequence(std::min(count, axes_.cols()));
        if (markers_ == nullptr || found.empty()) return found;
        const Tall squares = markers_
                                 ->loadings(widened(axes_.leftCols(std::ssize(found))), samples_,
                                            markers_->run_of(-1), execution_)
                                 .cwiseAbs2();
        const MatrixXd sums =
            doubles(collect(squares, Tall::Ones(squares.rows(), 1), markers_->chromosome_of, execution_));
        std::erase_if(found, [&](Index k) {
            return std::ranges::any_of(sequence(sums.rows()), [&](Index c) {
                const double share =
                    1 - static_cast<double>(markers_without(c)) / static_cast<double>(markers_->count());
                return sums(c, k) > (share + constants::excess_share) * sums.col(k).sum();
            });
        });
        return found;
    }

private:
    Index markers_without(Index chromosome) const {
        return markers_->count() - (chromosome < 0 ? 0 : markers_->counts[chromosome]);
    }

    /// G W Gᵀ x, with a weight for each chromosome and column. Those beyond `only` are zero, unless that is
    /// −1.
    Tall weighted_times(const Tall& x, const Tall& weights, Index only) const {
        const Markers::Run run = markers_->run_of(only);
        Tall loadings = markers_->loadings(x, samples_, run, execution_);
        for (Index m = 0; m < run.count; ++m)
            loadings.row(m).array() *= weights.row(markers_->chromosome_of[run.first + m]).array();
        return markers_->scores(loadings, samples_, run, execution_);
    }

    /// By subspace iteration.
    void find_axes() {
        Random random(1);
        MatrixXd x =
            doubles(random_signs(size(), (size() > constants::most_exact_rows ? 2 : 4) * lanes, random));
        for (int round = 0; round < 6 && x.cols() > 0; ++round) {
            x = centred_columns(x);
            x = product(x, miracle::Spectrum(cross_product(x, x)).whitening(1e-10));
            const MatrixXd image = doubles(times(widened(tall(x))).leftCols(x.cols()));
            const miracle::Spectrum within(cross_product(x, image));
            eigenvalues_ = within.values;
            axes_ = tall(product(x, within.vectors));
            x = image;
        }
    }

    /// Missing calls and KING's estimator give a matrix negative eigenvalues. They are set to zero; in a
    /// large matrix the diagonal is raised instead, which only moves variance out of the noise.
    void remove_negative_part() {
        constexpr double harmless = 1e-3; // a tenth of the least noise
        constexpr Index steps = 100;      // of Lanczos's method
        Random random(1);
        MatrixXd basis = doubles(random_signs(size(), std::min(steps, size()), random));
        MatrixXd images(size(), basis.cols());
        for (Index k = 0; k < basis.cols(); ++k) {
            VectorXd next = 1e-6 * basis.col(k).normalized();
            if (k > 0) next += images.col(k - 1).normalized();
            for (int pass = 0; pass < 2 && k > 0; ++pass)
                next -= product(basis.leftCols(k), cross_product(basis.leftCols(k), next));
            basis.col(k) = next.normalized();
            images.col(k) = doubles(multiply(matrix_, tall(basis.col(k)), execution_));
        }
        const VectorXd ends = miracle::Spectrum(cross_product(basis, images)).values;
        const double least = ends.minCoeff();
        if (least > -harmless) return;
        if (-least > ends.maxCoeff() / 2)
            fail("the kinship matrix is far from positive semi-definite: its eigenvalues run from ", least,
                 " to ", ends.maxCoeff());
        if (size() > constants::most_exact_rows) {
            matrix_.diagonal().array() -= static_cast<float>(1.1 * least);
            return;
        }
        const miracle::Spectrum all(doubles(matrix_));
        matrix_ = tall(
            product_transposed(all.vectors * all.values.cwiseMax(0).asDiagonal(), all.vectors, execution_));
    }

    std::shared_ptr<const Kinship> kinship_;
    const Markers* markers_;
    Indices samples_;
    Execution execution_;
    Tall matrix_;
    Tall axes_;
    VectorXd eigenvalues_;
};

} // namespace funcge::detail
