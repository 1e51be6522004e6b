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
        Indices columns = sequence(markers());
        if (!only.empty()) std::erase_if(columns, [&](Index j) { return chromosomes_[j] != only; });
        const Eigen::MatrixXf x = values_(rows, columns);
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
    MatrixXd times(const MatrixXd& x) const {
        const Eigen::MatrixXf across = miracle::single::cross_product(values_, x.cast<float>());
        if (markers() > 0)
            return miracle::single::product(values_, across).cast<double>() / static_cast<double>(markers());
        return across.cast<double>() / static_cast<double>(values_.diagonal().mean());
    }

    /// vᵀ K v: the variance of Σ vᵢ gᵢ over random variants g. Markers with effects of their own are capped.
    double variance_of(const VectorXd& v) const {
        if (markers() == 0) return v.dot(times(v).col(0));
        const VectorXd squares =
            miracle::single::cross_product(values_, v.cast<float>()).cast<double>().cwiseAbs2();
        return squares.cwiseMin(25 * miracle::median({squares.begin(), squares.end()})).mean();
    }

    /// samples × count: orthonormal leading eigenvectors, by subspace iteration.
    MatrixXd axes(Index count) const {
        Random random(1);
        MatrixXd x(samples(), count);
        for (double& value : x.reshaped()) value = random.normal();
        for (int round = 0; round < 8; ++round) {
            x = times(x);
            x = product(x, miracle::Spectrum(cross_product(x, x)).whitening(1e-12));
        }
        return x;
    }

private:
    Kinship(Eigen::MatrixXf markers, Names chromosomes)
        : values_(std::move(markers)), chromosomes_(std::move(chromosomes)) {}

    Eigen::MatrixXf values_;
    Names chromosomes_{}; ///< of each marker; empty for a matrix
};

} // namespace funcge
