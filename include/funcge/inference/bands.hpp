#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/inference/curve_posterior.hpp>
#include <funcge/mixed/null_model.hpp>
#include <funcge/networks/model.hpp>

namespace funcge::detail {

/// The mixed model near a fit: `working` ≈ moves ∘ (the genetic part, in the data's units) + noise. Under the
/// index form, `moves` has the slope of a spline that stands for g.
class NearFit {
public:
    /// All must outlive it. REML starts from `null`.
    NearFit(const NullModel& null, const Model& model, const Data& data)
        : study_(null.study), model_(model), data_(data) {
        const auto [index, genetic] = model.linear_parts(data, study_.layout.rows, study_.execution);
        const bool is_curved = model.predictor.form == Form::index;
        const double unit = standard_deviation(as_values(is_curved ? index : genetic)) + 1e-100;
        const MatrixXd columns = is_curved ? quadratic_spline(index / unit, 4) : MatrixXd(genetic / unit);
        Linearisation fit = Linearisation::of(side_by_side(study_.fixed, centred_columns(columns)),
                                              study_.outcome, study_.scaling.loss);
        const VectorXd c = fit.coefficients.tail(columns.cols());
        VectorXd slopes = VectorXd::Constant(index.size(), c[0]);
        for (Index k = 1; k < c.size(); ++k) slopes += 2 * c[k] * columns.col(k).cwiseSqrt();
        working_ = fit.residuals + fit.roots.cwiseProduct(slopes).cwiseProduct(genetic / unit);
        slopes = is_curved ? VectorXd(slopes / slopes.mean()) : VectorXd::Ones(slopes.size());
        moves_ = fit.roots.cwiseProduct(slopes) / study_.scaling.slope;
        const MatrixXd inside =
            slopes.asDiagonal() * study_.fixed.leftCols(is_curved ? study_.straight_columns : 0);
        mixed_.emplace(study_, side_by_side(study_.fixed, inside), std::move(fit), false, &null);
    }

    /// Of each term's curve given the others, on linear splines with knots at the positions. `variances` gets
    /// what each adds to that of its scalar effect, which holds where the input is zero.
    std::vector<CurvePosterior> curves(VectorXd& variances) const {
        const Index terms = study_.z.cols();
        const std::vector<double> knots = fine_knots();
        const AnyBasis basis = BSpline(knots, 1);
        MatrixXd u =
            Projection{model_.projection.panel, basis}(data_.input, study_.layout.samples, study_.execution);
        if (const MatrixXd gram = inner_products(basis, basis);
            !model_.projection.panel.empty()) // a column for each variant
            u = product(u, solve_symmetric(gram, gram.rowwise().sum().asDiagonal()));
        const VectorXd means = u.colwise().mean();
        u = centred_columns(u);
        const MatrixXd axes = orthonormal(u);
        const MatrixXd loadings = cross_product(axes, u);
        const Index rank = axes.cols();
        const VectorXd scales = study_.z.colwise().norm().cwiseInverse();
        const auto [effects, covariance] =
            regression(moves_.asDiagonal() * column_products(study_.z * scales.asDiagonal(),
                                                             rows_of(axes, study_.layout.sample_of)));

        std::vector<CurvePosterior> found;
        variances.resize(terms);
        for (Index k = 0; k < terms; ++k) {
            const VectorXd weights =
                scales.cwiseProduct(k == 0 ? study_.z_at_origin : VectorXd::Unit(terms, k));
            MatrixXd contrast = MatrixXd::Zero(rank, rank * terms);
            for (Index l = 0; l < terms; ++l)
                contrast.middleCols(l * rank, rank).diagonal().setConstant(weights[l]);
            const MatrixXd whitening = miracle::Cholesky(sandwich(contrast, covariance)).whitening();
            const MatrixXd root = cross_product(whitening, loadings);
            found.emplace_back(miracle::symmetric_product(root, root),
                               cross_product(root, cross_product(whitening, product(contrast, effects))),
                               knots);
            variances[k] = found.back().variance_of(means);
        }
        return found;
    }

    /// Of the model's scalar effects, given what the genetic part adds to the first variances.
    VectorXd scalar_errors(const VectorXd& added) const {
        const miracle::Coding& coding = model_.standardisation.covariates;
        const MatrixXd covariates = coding
                                        .encode(take_rows(data_.covariates, study_.layout.rows),
                                                moves_.size(), miracle::Coding::Unseen::refuse)
                                        .rowwise() +
                                    coding.means().transpose();
        MatrixXd z = study_.z.rowwise() - study_.z_at_origin.transpose();
        z.col(0).setOnes();
        MatrixXd x = moves_.asDiagonal() * column_products(side_by_side(z.col(0), covariates), z);
        const VectorXd scales = (x.colwise().norm().array() + 1e-100).inverse();
        x *= scales.asDiagonal();
        const MatrixXd whitening = miracle::Spectrum(miracle::symmetric_product(x, x)).whitening(1e-12);
        const Tall axes = widened(tall(product(x, whitening)));
        const MatrixXd information = doubles(
            multiply(axes.transpose(), mixed_->precision().near.inverse->times(axes, study_.execution),
                     study_.execution));
        VectorXd variances =
            sandwich(scales.asDiagonal() * whitening,
                     matrix_power(information.topLeftCorner(whitening.cols(), whitening.cols()), -1))
                .diagonal();
        variances.head(added.size()) += added;
        return variances.cwiseSqrt();
    }

private:
    /// As many of the positions as the outcomes can tell apart, at even ranks.
    std::vector<double> fine_knots() const {
        const Index affordable =
            std::min(constants::most_band_columns, static_cast<Index>(study_.evidence / 3)) / study_.z.cols();
        const Index count =
            std::min({std::ssize(model_.positions), std::max<Index>(2, resolution(data_.input)),
                      std::clamp<Index>(affordable, 8, constants::most_band_knots)});
        return miracle::each_of(sequence(count), [&](Index k) {
            return model_.positions[k * (std::ssize(model_.positions) - 1) / (count - 1)];
        });
    }

    /// Generalised least squares on columns of one size. A trait's noise is measured again, since the fit
    /// flatters it.
    std::pair<VectorXd, MatrixXd> regression(const MatrixXd& x) const {
        const Precision precision = mixed_->precision();
        const Index count = x.cols();
        const VectorXd sizes{{x.norm() / std::sqrt(count), working_.norm()}};
        const Tall all = precision.outside(widened(tall(side_by_side(x / sizes[0], working_ / sizes[1]))));
        const MatrixXd forms =
            doubles(multiply(all.transpose(), precision.near.times(all, study_.execution), study_.execution))
                .selfadjointView<Eigen::Lower>();
        MatrixXd inverse = forms.topLeftCorner(count, count);
        const double lift = 1e-5 * inverse.diagonal().mean() + 1e-12; // above the rounding of floats
        inverse.diagonal().array() += lift;
        invert(inverse, study_.execution);
        const VectorXd effects = product(inverse, forms.col(count).head(count));
        const double freedom =
            static_cast<double>(x.rows() - mixed_->fixed.cols() - count) + lift * inverse.trace();
        const double left =
            sizes[1] * sizes[1] * (forms(count, count) - effects.dot(forms.col(count).head(count)));
        const double noise =
            study_.family().has_dispersion() && freedom >= 10 ? std::max(1.0, left / freedom) : 1;
        return {effects * sizes[1] / sizes[0], noise * inverse / (sizes[0] * sizes[0])};
    }

    const Study& study_;
    const Model& model_;
    const Data& data_;
    VectorXd working_;
    VectorXd moves_;
    std::optional<NullModel> mixed_;
};

} // namespace funcge::detail
