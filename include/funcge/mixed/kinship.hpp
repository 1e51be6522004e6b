#pragma once

#include <funcge/data/data.hpp>
#include <miracle/core/algebra/spectrum.hpp>

namespace funcge {

/// One variant's dosages of its minor allele, less their mean, with 0 in the gaps.
struct CentredVariant {
    Variant variant;
    double frequency = 0;
    double missing_share = 1;
    Eigen::VectorXf dosages{};

    /// The frequency and the mean are those among the `counted` samples, which are distinct.
    CentredVariant(Variant named, Values all, const Indices& counted)
        : variant(std::move(named)), dosages(all.size()) {
        double total = 0;
        double seen = 0;
        for (const Index i : counted) {
            const bool is_seen = !is_missing(all[i]);
            total += is_seen ? all[i] : 0;
            seen += is_seen ? 1 : 0;
        }
        const double centre = seen > 0 ? total / seen : 0;
        const bool flips = std::abs(centre - 1) < 1e-9 ? variant.other < variant.counted : centre > 1;
        if (flips) std::swap(variant.counted, variant.other);
        frequency = std::min(centre, 2 - centre) / 2;
        missing_share = 1 - seen / static_cast<double>(counted.size());
        const double sign = flips ? -1 : 1;
        for (Index i = 0; i < dosages.size(); ++i)
            dosages[i] = is_missing(all[i]) ? 0 : static_cast<float>(sign * (all[i] - centre));
    }
};

/// How alike the samples' genomes are: a matrix, or the markers that would make one.
class Kinship {
public:
    /// Fewer markers say little about relatives.
    static constexpr Index least_markers = 100;

    /// samples × samples, at any scale. A `missing` diagonal marks a sample that it lacks.
    explicit Kinship(Eigen::MatrixXf matrix) : values_(std::move(matrix)) {
        require(values_.rows() == values_.cols() && values_.size() > 0, "a kinship matrix must be square");
    }

    /// From evenly spread common variants, at most 32,768 and 1 GB of them; nothing if there are too few.
    /// `also` visits every variant on the way.
    static std::shared_ptr<const Kinship> of(const Genome& genome, const std::string& without = "",
                                             const Genome::Visitor& also = {}) {
        const auto most = static_cast<std::size_t>(
            std::clamp<Index>((Index{1} << 28) / genome.samples, 2 * least_markers, 32'768));
        const Indices all = sequence(genome.samples);
        std::vector<double> dosages(genome.samples);
        std::vector<Eigen::VectorXf> markers;
        Names chromosomes;
        Index stride = 1;
        Index wait = 0;
        genome.for_each(
            [&](const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
                if (also) also(chromosome, variant, read);
                if (is_same_chromosome(chromosome, without) || --wait > 0) return;
                read(dosages);
                const CentredVariant found(variant, dosages, all);
                if (found.frequency < 0.01 || found.missing_share > 0.2 || found.dosages.norm() < 1e-3)
                    return;
                markers.emplace_back(found.dosages *
                                     (std::sqrt(static_cast<float>(genome.samples)) / found.dosages.norm()));
                chromosomes.push_back(chromosome);
                if (markers.size() > most) {
                    Index k = 0;
                    std::erase_if(markers, [&](const auto&) { return k++ % 2 == 1; });
                    k = 0;
                    std::erase_if(chromosomes, [&](const auto&) { return k++ % 2 == 1; });
                    stride *= 2;
                }
                wait = stride;
            });
        if (std::ssize(markers) < least_markers) return {};
        Eigen::MatrixXf values(genome.samples, markers.size());
        for (Index j = 0; j < values.cols(); ++j) values.col(j) = Eigen::VectorXf(std::move(markers[j]));
        return std::shared_ptr<const Kinship>(new Kinship(std::move(values), std::move(chromosomes)));
    }

    Index samples() const { return values_.rows(); }
    Index markers() const { return std::ssize(chromosomes_); }
    bool has(Index sample) const { return markers() > 0 || !is_missing(values_(sample, sample)); }

    /// Whether that chromosome has markers, and enough remain without it.
    bool can_leave_out(const std::string& chromosome) const {
        const Index own = std::ranges::count(chromosomes_, chromosome);
        return own > 0 && markers() - own >= least_markers;
    }

    /// Σ m mᵀ over the markers, or over one chromosome's, among some samples; or that part of the matrix.
    Eigen::MatrixXf among(const Indices& rows, const Execution& execution,
                          const std::string& only = "") const {
        if (markers() == 0) return values_(rows, rows);
        const Eigen::MatrixXf x = values_(rows, only.empty() ? sequence(markers()) : markers_on(only));
        constexpr Index strip = 256;
        Eigen::MatrixXf sums(x.rows(), x.rows());
        miracle::parallel_jobs(execution, miracle::divide_up(x.rows(), strip), [&](Index k) {
            const Index first = k * strip;
            const Index width = std::min(strip, x.rows() - first);
            const Eigen::MatrixXf part = miracle::single::product_transposed(x.bottomRows(x.rows() - first),
                                                                             x.middleRows(first, width));
            sums.block(first, first, width, part.rows()) = part.transpose();
            sums.block(first, first, part.rows(), width) = part;
        });
        return sums;
    }

    /// K x, with K at a mean diagonal of 1.
    MatrixXd times(const MatrixXd& x, const std::string& without = "") const {
        Eigen::MatrixXf across = miracle::single::cross_product(values_, x.cast<float>());
        if (markers() == 0) return across.cast<double>() / static_cast<double>(values_.diagonal().mean());
        const Indices own = markers_on(without);
        for (const Index j : own) across.row(j).setZero();
        return miracle::single::product(values_, across).cast<double>() /
               static_cast<double>(markers() - std::ssize(own));
    }

    /// vᵀ K v: the variance of Σ vᵢ gᵢ over random variants g. Markers with effects of their own are capped.
    double variance_of(const VectorXd& v) const {
        if (markers() == 0) return v.dot(times(v).col(0));
        const VectorXd squares =
            miracle::single::cross_product(values_, v.cast<float>()).cast<double>().cwiseAbs2();
        return squares.cwiseMin(25 * miracle::median({squares.begin(), squares.end()})).mean();
    }

    /// samples × count: orthonormal leading eigenvectors, by subspace iteration.
    MatrixXd axes(Index count, const std::string& without = "") const {
        Random random(1);
        MatrixXd x(samples(), count);
        for (double& value : x.reshaped()) value = random.normal();
        for (int round = 0; round < 8; ++round) {
            x = times(x, without);
            x = product(x, miracle::Spectrum(cross_product(x, x)).whitening(1e-12));
        }
        return x;
    }

    /// The chromosomes that make up far more than their share of some combination of these axes, as a long
    /// block of linked variants does.
    Names chromosomes_behind(const MatrixXd& axes) const {
        if (markers() == 0) return {};
        MatrixXd loadings = miracle::single::cross_product(values_, axes.cast<float>()).cast<double>();
        loadings = product(loadings, miracle::Spectrum(cross_product(loadings, loadings)).whitening(1e-12));
        Names found = distinct(chromosomes_);
        std::erase_if(found, [&](const std::string& chromosome) {
            const MatrixXd own = loadings(markers_on(chromosome), every);
            const double share = static_cast<double>(own.rows()) / static_cast<double>(markers());
            return miracle::Spectrum(cross_product(own, own)).values[0] < share + 0.1;
        });
        return found;
    }

private:
    Indices markers_on(const std::string& chromosome) const {
        Indices own = sequence(markers());
        std::erase_if(own, [&](Index j) { return chromosome.empty() || chromosomes_[j] != chromosome; });
        return own;
    }

    Kinship(Eigen::MatrixXf markers, Names chromosomes)
        : values_(std::move(markers)), chromosomes_(std::move(chromosomes)) {}

    Eigen::MatrixXf values_;
    Names chromosomes_{}; ///< of each marker; empty for a matrix
};

namespace detail {
/// A number for each row of a kinship matrix, shared by all whom a chain of first-degree relatives joins.
inline Indices families_in(const Eigen::MatrixXf& k) {
    constexpr float first_degree = 0.354F; // between 1/4 and 1/2, on the log scale
    const Eigen::VectorXf sizes = k.diagonal().cwiseSqrt();
    Indices family(k.rows(), -1);
    for (Index first = 0; first < k.rows(); ++first) {
        if (family[first] >= 0) continue;
        family[first] = first;
        for (Indices open{first}; !open.empty();) {
            const Index j = open.back();
            open.pop_back();
            for (Index i = first; i < k.rows(); ++i)
                if (family[i] < 0 && k(i, j) > first_degree * sizes[i] * sizes[j])
                    family[open.emplace_back(i)] = first;
        }
    }
    return family;
}
} // namespace detail

} // namespace funcge
