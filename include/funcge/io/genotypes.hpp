#pragma once

#include <funcge/io/plink.hpp>

namespace funcge::io {

/// Any of PLINK's three files, or their common prefix.
inline NamedInput read_genotypes(const Path& path, const Region& region) {
    if (is_one_of(path.extension().string(), {".bed", ".bim", ".fam"}))
        return read_bed(Path(path).replace_extension(".bed"), region);
    return read_bed(path.string() + ".bed", region);
}

} // namespace funcge::io
