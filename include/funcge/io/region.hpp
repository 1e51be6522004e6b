#pragma once

#include <funcge/io/tables.hpp>

#include <cctype>
#include <set>

namespace funcge::io {

/// Dosages are held as doubles, so this is 8 GB.
inline constexpr Index max_region_calls = 1'000'000'000;

/// "chr6", "Chr6" and "6" are one chromosome.
inline std::string chromosome_name(std::string_view text) {
    std::string name(lower(text).starts_with("chr") ? text.substr(3) : text);
    return is_one_of(name, {"x", "y"}) ? std::string(1, static_cast<char>(name[0] - 'a' + 'A')) : name;
}

/// A stretch of one chromosome, both ends included.
struct Region {
    std::string chromosome;
    double from = 0;
    double to = 1e15;

    /// CHR or CHR:FROM-TO; the numbers may have commas.
    static Region parse(std::string text) {
        const std::size_t colon = text.rfind(':');
        require(text.find(',') >= colon, "a region lies on one chromosome, so '", text,
                "' cannot be one; a scan takes several");
        std::erase(text, ',');
        Region region{chromosome_name(trim(std::string_view(text).substr(0, colon)))};
        if (colon != std::string::npos) {
            const Names ends = split_list(std::string_view(text).substr(colon + 1), "-");
            region.from = ends.size() == 2 ? parse_number(ends[0]).value_or(-1) : -1;
            region.to = ends.size() == 2 ? parse_number(ends[1]).value_or(-1) : -1;
        }
        require(!region.chromosome.empty() && region.from >= 0 && region.to >= region.from,
                "a region is CHR or CHR:FROM-TO, not '", text, "'");
        return region;
    }

    std::string text() const {
        return from == 0 && to == Region{}.to ? chromosome : concat(chromosome, ":", from, "-", to);
    }
};

namespace detail {
/// The file lacks the region's chromosome, and has no more numbered ones than PLINK gives humans.
struct AbsentChromosome : DataError {
    using DataError::DataError;
};

/// Tests variants against a region, and remembers enough to say why none was in it.
class RegionFilter {
public:
    RegionFilter(Path path, Region region) : path_(std::move(path)), region_(std::move(region)) {}

    bool accepts(std::string_view chromosome, double position, Index samples) {
        if (*chromosomes_.insert(chromosome_name(chromosome)).first != region_.chromosome) return false;
        span_ = {std::min(span_.from, position), std::max(span_.to, position)};
        if (position < region_.from || position > region_.to) return false;
        ++accepted_;
        require_within_limit(samples);
        return true;
    }

    void require_within_limit(Index samples) const {
        if (accepted_ * samples > max_region_calls)
            fail(path_.string(), ": region ", region_.text(), " holds more than the limit of ",
                 max_region_calls, " calls; choose a smaller one");
    }

    void require_some() const {
        if (accepted_ > 0) return;
        if (chromosomes_.empty()) fail(path_.string(), ": region ", region_.text(), " holds no variants");
        const std::string message = concat(
            path_.string(), ": region ", region_.text(), " holds no variants; ",
            span_.length() < 0 ? "the file has chromosomes " + examples(chromosomes_, 30)
                               : concat("those of its chromosome run from ", span_.from, " to ", span_.to));
        if (span_.length() < 0 && !chromosomes_.contains("27")) throw AbsentChromosome(message);
        fail(message);
    }

private:
    Path path_;
    Region region_;
    std::set<std::string> chromosomes_;
    Interval span_{1e300, -1e300};
    Index accepted_ = 0;
};

/// The region's variants, in the file's order.
inline Genotypes region_of(const Genome& genome, const Path& path, const Region& region) {
    RegionFilter filter(path, region);
    Genotypes genotypes{region.chromosome, {}, {}};
    std::vector<double> dosages;
    genome.for_each([&](const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
        if (!filter.accepts(chromosome, variant.position, genome.samples)) return;
        genotypes.variants.push_back(variant);
        dosages.resize(dosages.size() + genome.samples);
        read(std::span(dosages).last(genome.samples));
    });
    filter.require_some();
    genotypes.dosages =
        Eigen::Map<const MatrixXd>(dosages.data(), genome.samples, std::ssize(genotypes.variants));
    return genotypes;
}

inline std::string allele_name(std::string text) {
    for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return text == "." ? "0" : text;
}
} // namespace detail

} // namespace funcge::io
