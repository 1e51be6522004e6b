#pragma once

#include <funcge/data/data.hpp>
#include <funcge/mixed/constants.hpp>
#include <funcge/mixed/markers.hpp>

#include <optional>

namespace funcge {

/// How alike the samples' genomes are: a matrix, or the markers that would make one.
class Kinship {
public:
    /// samples × samples, at any scale. Of each pair of entries, one may be zero or `missing`, and a
    /// `missing` diagonal marks a sample that the matrix lacks.
    explicit Kinship(Eigen::MatrixXf matrix) : matrix_(std::move(matrix)) {
        require(matrix_.rows() == matrix_.cols() && matrix_.size() > 0, "a kinship matrix must be square");
        bool is_one_sided = true;
        float largest = 0;
        float asymmetry = 0;
        for (Index j = 0; j < samples(); ++j)
            for (Index i = j + 1; i < samples(); ++i) {
                if (is_missing(matrix_(i, j))) matrix_(i, j) = matrix_(j, i);
                if (is_missing(matrix_(j, i))) matrix_(j, i) = matrix_(i, j);
                if (is_missing(matrix_(i, j))) continue;
                is_one_sided = is_one_sided && (matrix_(i, j) == 0 || matrix_(j, i) == 0);
                largest = std::max(largest, std::abs(matrix_(i, j)));
                asymmetry = std::max(asymmetry, std::abs(matrix_(i, j) - matrix_(j, i)));
            }
        if (!is_one_sided && asymmetry > 0.01F * largest)
            fail("the kinship matrix is not symmetric; are its rows and its columns in the same order?");
        for (Index j = 0; j < samples(); ++j)
            for (Index i = j + 1; i < samples(); ++i)
                matrix_(i, j) = matrix_(j, i) =
                    (matrix_(i, j) + matrix_(j, i)) / (is_one_sided ? 1.0F : 2.0F);
    }

    explicit Kinship(detail::Markers markers) : markers_(std::move(markers)) {}

    /// From evenly spread common variants on the autosomes; nothing if there are too few. `also` visits every
    /// variant on the way.
    static std::shared_ptr<const Kinship> of(const Genome& genome, const std::string& without = "",
                                             const Genome::Visitor& also = {},
                                             Index most = detail::constants::most_markers) {
        using detail::Inheritance, detail::inheritance_of;
        namespace constants = detail::constants;
        std::vector<double> dosages(genome.samples);
        std::vector<detail::Markers::Column> columns;
        Names chromosomes;
        bool is_wanted = false;
        Index stride = 1;
        Index wait = 0;
        genome.for_each([&](const std::string& chromosome, const Variant& variant,
                            const Genome::Reader& read) {
            if (also) also(chromosome, variant, read);
            if (chromosomes.empty() || chromosome != chromosomes.back())
                is_wanted = !is_same_chromosome(chromosomes.emplace_back(chromosome), without) &&
                            inheritance_of(chromosome, false) == Inheritance::autosomal;
            if (!is_wanted || --wait > 0) return;
            read(dosages);
            double total = 0;
            Index gaps = 0;
            for (const double dosage : dosages) {
                total += is_missing(dosage) ? 0 : dosage;
                gaps += is_missing(dosage) ? 1 : 0;
            }
            if (static_cast<double>(gaps) > constants::most_marker_gaps * static_cast<double>(genome.samples))
                return;
            detail::Markers::Column column(chromosome, variant, dosages,
                                           total / static_cast<double>(genome.samples - gaps));
            if (std::min(column.mean, 2 - column.mean) < 2 * constants::least_marker_frequency ||
                column.deviation == 0)
                return;
            columns.push_back(std::move(column));
            if (std::ssize(columns) > most) {
                Index k = 0;
                std::erase_if(columns, [&](const auto&) { return k++ % 2 == 1; });
                stride *= 2;
            }
            wait = stride;
        });
        std::erase_if(columns, [is_human = detail::has_human_numbers(chromosomes)](const auto& column) {
            return inheritance_of(column.chromosome, is_human) != Inheritance::autosomal;
        });
        if (std::ssize(columns) < constants::least_markers) return {};
        return std::make_shared<const Kinship>(detail::Markers(std::move(columns), genome.samples));
    }

    Index samples() const { return markers_ ? markers_->samples() : matrix_.rows(); }
    bool has(Index sample) const { return markers_ || !is_missing(matrix_(sample, sample)); }

    /// Null for a matrix.
    const detail::Markers* markers() const { return markers_ ? &*markers_ : nullptr; }

    /// The matrix among these samples, centred as GEMMA centres it, at a mean diagonal of 1.
    detail::Tall centred(const Indices& some) const {
        if (const auto lacking = std::ranges::count_if(some, [&](Index sample) { return !has(sample); });
            lacking > 0)
            fail("the kinship matrix lacks ", lacking, " of the samples in use");
        detail::Tall k(some.size(), some.size());
        VectorXd means(k.rows());
        for (Index i = 0; i < k.rows(); ++i) {
            for (Index j = 0; j < k.cols(); ++j) k(i, j) = matrix_(some[j], some[i]);
            means[i] = k.row(i).cast<double>().mean();
        }
        const Eigen::VectorXf shifts = (means.array() - means.mean() / 2).cast<float>();
        for (Index i = 0; i < k.rows(); ++i) k.row(i).array() -= shifts.transpose().array() + shifts[i];
        if (!is_finite(means.sum()) || k.diagonal().mean() <= 0)
            fail("the kinship matrix has gaps, or its diagonal is no larger than the rest, as for distances "
                 "or "
                 "counts of variants");
        k /= k.diagonal().mean();
        return k;
    }

    /// Fails if the genotypes show relatives as close as a matrix's, but in other pairs, as when it is in
    /// another order. One or two chromosomes cannot show that: in a cross they say nothing about the others.
    void check_against(const Genome& genome, const Genome::Visitor& also = {},
                       const Execution& execution = {}) const {
        constexpr Index most_pairs = 300;
        constexpr double close = 0.125; // third-degree relatives
        const auto own = of(genome, "", also, 4096);
        Indices present = sequence(samples());
        std::erase_if(present, [&](Index sample) { return !has(sample); });
        if (markers_ || !own || own->samples() != samples() || own->markers_->chromosomes.size() < 3 ||
            present.size() < 2)
            return;
        detail::Tall given = centred(present);
        given.diagonal().setConstant(-1);
        const Eigen::VectorXf closest = given.rowwise().maxCoeff();
        Indices paired;
        double claimed = 0;
        for (const Index i : miracle::largest(closest, std::min(most_pairs, given.rows() / 2))) {
            Index partner = 0;
            claimed += given.row(i).maxCoeff(&partner);
            append(paired, {present[i], present[partner]});
        }
        const detail::Tall related =
            own->markers_->sum_of_products(paired, -1, execution) / own->markers_->count();
        double found = 0;
        for (Index i = 0; i < related.rows(); i += 2) found += related(i, i + 1);
        double closest_found = 0;
        for (Index i = 0; i < related.rows(); ++i)
            for (Index j = 0; j < i; ++j)
                if (paired[i] != paired[j]) closest_found = std::max<double>(closest_found, related(i, j));
        const double pairs = static_cast<double>(paired.size()) / 2;
        if (claimed > close * pairs &&
            closest_found * pairs > (1 - detail::constants::least_agreement) * claimed &&
            found < detail::constants::least_agreement * claimed)
            fail(
                "the kinship matrix does not fit the genotypes: the pairs that are closest in it have a mean "
                "relationship of ",
                std::round(100 * claimed / pairs) / 100, " there, and of ",
                std::round(100 * found / pairs) / 100 + 0.0,
                " in the genotypes; are its samples in another order?");
    }

private:
    Eigen::MatrixXf matrix_{};
    std::optional<detail::Markers> markers_{};
};

} // namespace funcge
