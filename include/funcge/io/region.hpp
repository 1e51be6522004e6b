#pragma once

#include <funcge/io/tables.hpp>

#include <cctype>
#include <set>

namespace funcge::io {

/// Dosages are held as doubles, so this is 8 GB.
inline constexpr Index max_region_calls = 1'000'000'000;

/// The name in results: 6 for chr6 and MT for chrM. Other names keep their case.
inline std::string chromosome_name(std::string_view text) {
    const std::string key = miracle::chromosome_key(text);
    return key.size() <= 2 && (is_one_of(key, {"X", "Y", "XY", "MT"}) || std::ranges::all_of(key, is_digit))
               ? key
               : std::string(text.substr(text.size() - key.size()));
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
/// The file has the region's chromosome under another name, such as 23 for X.
struct RenamedChromosome : DataError {
    std::string name;

    RenamedChromosome(const std::string& message, std::string own)
        : DataError(message), name(std::move(own)) {}
};

/// read(region), by the file's own name for the chromosome.
template <class Read>
auto by_any_name(const Region& region, const Read& read) {
    try {
        return read(region);
    } catch (const RenamedChromosome& renamed) {
        return read(Region{renamed.name, region.from, region.to});
    }
}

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
        const std::string name =
            funcge::detail::find_chromosome({chromosomes_.begin(), chromosomes_.end()}, region_.chromosome);
        if (span_.length() < 0 && !name.empty()) throw RenamedChromosome(message, name);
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
    Genotypes genotypes{region.chromosome, {}, {}, genome.is_male};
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
