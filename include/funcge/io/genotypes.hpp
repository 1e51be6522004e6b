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
    if (is_one_of(lower(without_gz(path).extension().string()), {".vcf", ".bcf"})) return files;
    for (const std::string extension : {".bed", ".bim", ".fam", ".map", ".bim.gz", ".fam.gz"})
        append(files, {without_gz(path).replace_extension(extension), path.string() + extension});
    return files;
}

namespace detail {
/// The file that a name stands for, and its extension.
inline std::pair<Path, std::string> genotype_file(const Path& path) {
    const std::string extension = lower(without_gz(path).extension().string());
#ifndef MIRACLE_HTSLIB
    if (extension == ".vcf" || extension == ".bcf")
        fail(path.string(), ": this build has no htslib, which VCF and BCF need; install it and build again");
#endif
    if (is_one_of(extension, {".raw", ".vcf", ".bcf", ".bed"})) return {path, extension};
    if (extension == ".bim" || extension == ".fam")
        return {without_gz(path).replace_extension(".bed"), ".bed"};
    const std::string stem = Path(path).replace_extension().string();
    if (is_one_of(extension, {".pgen", ".pvar", ".psam", ".bgen"}))
        fail(path.string(), ": convert it first, with: plink2 ",
             extension == ".bgen" ? concat("--bgen ", path.string(), " ref-first --sample ", stem, ".sample")
                                  : "--pfile " + stem,
             " --make-bed --out ", stem);
    if (std::filesystem::exists(path) && !std::filesystem::exists(path.string() + ".bed"))
        fail(path.string(), ": genotypes must be a .bed, .raw, .vcf or .bcf file");
    return {path.string() + ".bed", ".bed"};
}
} // namespace detail

/// By its extension: .vcf, .bcf or .raw, each plain or gzip; or any of PLINK's .bed, .bim and .fam,
/// or their common prefix.
inline NamedInput read_genotypes(const Path& path, const Region& region,
                                 const GenotypeOptions& options = {}) {
    const auto [file, extension] = detail::genotype_file(path);
    const auto read = [&, &name = file, &kind = extension](const Region& wanted) {
        if (kind == ".raw") return read_raw(name, wanted, options.map);
#ifdef MIRACLE_HTSLIB
        if (kind != ".bed") return read_vcf(name, wanted, options.calls_only);
#endif
        return read_bed(name, wanted);
    };
    return detail::by_any_name(region, read);
}

/// Whether open_genome() can go through the file. A .raw file has a row per sample, and so cannot.
inline bool is_genome(const Path& path) { return detail::genotype_file(path).second != ".raw"; }

/// All of a .bed, VCF or BCF, for a scan or for its kinship.
inline NamedInput open_genome(const Path& path, [[maybe_unused]] const GenotypeOptions& options = {}) {
    if (!is_genome(path)) fail(path.string(), ": a whole genome must be a .bed, .vcf or .bcf file");
    const auto [file, extension] = detail::genotype_file(path);
#ifdef MIRACLE_HTSLIB
    if (extension != ".bed") return open_vcf(file, options.calls_only);
#endif
    return open_bed(file);
}

} // namespace funcge::io
