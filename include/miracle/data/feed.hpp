#pragma once

#include <miracle/data/scaling.hpp>

namespace miracle {

/// A cohort's betas as a model sees them. The scaling must outlive it.
template <class T>
class Feed {
public:
    /// `probes` gives each of the model's sites in `betas`, or -1; `design` is all its samples × covariates.
    /// Only `samples` may be read through it.
    Feed(const Betas& betas, std::vector<int> probes, const Scaling<T>& scaling, Eigen::MatrixXd design,
         const Indices& samples = {}, const Execution& execution = {})
        : betas_(betas.encoded(execution)), scaling_(&scaling), probes_(std::move(probes)),
          design_(std::move(design)),
          reading_(scaling.is_levelled ? levelled_reading(execution, betas_, samples, probes_, scaling)
                                       : Reading{scaling.is_logit}) {}

    Index sites() const { return std::ssize(probes_); }
    const Betas& betas() const { return betas_; }
    const Scaling<T>& scaling() const { return *scaling_; }
    const std::vector<int>& probes() const { return probes_; }
    const Eigen::MatrixXd& design() const { return design_; }
    const Reading& reading() const { return reading_; }

    /// Turns `count` of a sample's codes into inputs. They stand from `first` on in `order`, which is the
    /// scaling or a rearranged copy. `weights` multiply them, unless null.
    template <class P>
    MIRACLE_KERNEL void scale(Index sample, const BetaCode* codes, const BetaCode* upcoming,
                              const Scaling<T>& order, Index first, Index count, const T* weights,
                              T* out) const {
        const T* mean = order.mean.data() + first;
        const T* const factor = order.factor.data() + first;
        for (Index k = 0; k < order.slopes.cols(); ++k, mean = out) {
            const P covariate = P::all(static_cast<T>(design_(sample, k)));
            const T* const slopes = &order.slopes(first, k);
            for (Index j = 0; j < count; j += P::size)
                kernels::multiply_add(P::load(slopes + j), covariate, P::load(mean + j)).store(out + j);
        }
        const auto write = [&](const auto& value_of) MIRACLE_KERNEL {
            Betas::for_packs<P>(codes, upcoming, count, [&](Index j, const P& beta) MIRACLE_KERNEL {
                const P scaled = kernels::clamp((value_of(beta) - P::load(mean + j)) * P::load(factor + j),
                                                -Scaling<T>::input_limit, Scaling<T>::input_limit);
                kernels::unless_above(weights != nullptr ? scaled * P::load(weights + j) : scaled, beta,
                                      T(missing_above))
                    .store(out + j);
            });
        };
        if (!reading_.is_logit) return write([](const P& beta) MIRACLE_KERNEL { return beta; });
        write([level = reading_.level(sample)](const P& beta)
                  MIRACLE_KERNEL { return levelled_logit(beta, level); });
    }

private:
    Betas betas_;
    const Scaling<T>* scaling_;
    std::vector<int> probes_;
    Eigen::MatrixXd design_;
    Reading reading_;
};

} // namespace miracle
