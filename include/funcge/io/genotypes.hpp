#pragma once

#include <funcge/io/plink.hpp>
#include <funcge/io/plink_raw.hpp>

#ifdef MIRACLE_HTSLIB
#include <funcge/io/vcf.hpp>
#endif

namespace funcge::io {

struct GenotypeOptions {
    Path map{};              ///< a .bim or .map with a .raw file's positions
    bool calls_only = false; ///< use a VCF's GT although it has DS
};

/// Every file that read_genotypes() may open for `path`.
inline std::vector<Path> genotype_files(const Path& path, const GenotypeOptions& options = {}) {
    std::vector<Path> files{path, options.map, path.string() + ".csi", path.string() + ".tbi"};
    for (const std::string extension : {".bed", ".bim", ".fam", ".map", ".bim.gz", ".fam.gz"})
        append(files, {without_gz(path).replace_extension(extension), path.string() + extension});
    return files;
}

/// By its extension: .vcf, .bcf or .raw, each plain or gzip; or any of PLINK's .bed, .bim and .fam,
/// or their common prefix.
inline NamedInput read_genotypes(const Path& path, const Region& region,
                                 const GenotypeOptions& options = {}) {
    const std::string extension = lower(without_gz(path).extension().string());
    if (extension == ".raw") return read_raw(path, region, options.map);
    if (extension == ".vcf" || extension == ".bcf") {
#ifdef MIRACLE_HTSLIB
        return read_vcf(path, region, options.calls_only);
#else
        fail(path.string(), ": this build has no htslib, which VCF and BCF need; install it and build again");
#endif
    }
    if (extension == ".bed") return read_bed(path, region);
    if (extension == ".bim" || extension == ".fam")
        return read_bed(without_gz(path).replace_extension(".bed"), region);
    if (std::filesystem::exists(path) && !std::filesystem::exists(path.string() + ".bed"))
        fail(path.string(), ": genotypes must be a .bed, .raw, .vcf or .bcf file");
    return read_bed(path.string() + ".bed", region);
}

} // namespace funcge::io
