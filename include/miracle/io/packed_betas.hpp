#pragma once

#include <miracle/data/betas.hpp>
#include <miracle/formats/archive.hpp>
#include <miracle/io/conventions.hpp>

namespace miracle::io {

struct BetaFile {
    Betas betas;
    std::optional<Table> sheet{}; ///< a series matrix's own description of its samples
};

inline constexpr std::string_view packed_kind = "packed betas";

/// Writes the 16-bit codes as they lie in memory, so that opening the file only maps it.
/// The caller commits the file.
inline void save_packed(const BetaFile& content, OutputFile& file) {
    const Betas& betas = content.betas;
    require(betas.sample_count() > 0 && betas.probe_count() > 0, "there are no betas to pack");
    ArchiveWriter out(file);
    Json index{{"samples", out.names(betas.samples())},
               {"probes", out.names(betas.probes())},
               {"block_probes", BetaCodes::block_probes}};
    std::vector<BetaCode> block;
    for (Index first = 0; first < betas.probe_count(); first += BetaCodes::block_probes) {
        const Index width = std::min(BetaCodes::block_probes, betas.probe_count() - first);
        block.resize(betas.sample_count() * width);
        for (Index sample = 0; sample < betas.sample_count(); ++sample) {
            if (betas.codes() != nullptr)
                std::copy_n(betas.codes()->at(sample, first), width, &block[sample * width]);
            else
                for (Index j = 0; j < width; ++j)
                    block[sample * width + j] = is_missing(betas(sample, first + j))
                                                    ? missing_code
                                                    : encode_beta(betas(sample, first + j));
        }
        index["blocks"].push_back(out.array(block));
        betas.release(first, first);
    }
    if (content.sheet) {
        index["sheet"] = {{"header", out.names(content.sheet->header)}};
        for (const Names& column : content.sheet->columns)
            index["sheet"]["columns"].push_back(out.names(column));
    }
    out.finish(packed_kind, std::move(index));
}

/// Maps the file; its pages are read as they are needed, and the system may drop them again.
inline BetaFile open_packed(const Path& path) {
    return Archive::open(path, packed_kind, [&](const Archive& in, const Json& index) {
        Names samples = in.names(index.at("samples"));
        Names probes = in.names(index.at("probes"));
        require(index.at("block_probes") == BetaCodes::block_probes && !samples.empty() && !probes.empty(),
                "the betas have no valid shape");
        BetaCodes codes(std::ssize(samples));
        for (Index first = 0; first < std::ssize(probes); first += BetaCodes::block_probes) {
            const Index width = std::min(BetaCodes::block_probes, std::ssize(probes) - first);
            const auto block = in.view<BetaCode>(index.at("blocks").at(first / BetaCodes::block_probes));
            require(std::ssize(block) == width * std::ssize(samples), "a block of betas has the wrong size");
            codes.append(width, const_cast<BetaCode*>(block.data()), in.mapping(), true);
        }
        // A batch wants 8 kB here and there. Reading ahead would multiply the traffic of a file that
        // does not fit in memory.
        madvise(in.mapping().get(), std::filesystem::file_size(path), MADV_RANDOM);
        BetaFile content{{std::move(codes), std::move(samples), std::move(probes)}};
        if (!index.contains("sheet")) return content;
        Table sheet{path, '\t', in.names(index.at("sheet").at("header")), {}, {}, array_conventions()};
        for (const Json& column : index.at("sheet").at("columns")) sheet.columns.push_back(in.names(column));
        require(!sheet.header.empty() && sheet.columns.size() == sheet.header.size(),
                "the sample sheet is incomplete");
        sheet.lines.resize(sheet.columns[0].size(), 1);
        for (const Names& column : sheet.columns)
            require(!column.empty() && column.size() == sheet.lines.size(), "the sample sheet is ragged");
        content.sheet = std::move(sheet);
        return content;
    });
}

} // namespace miracle::io
