#pragma once

#include <funcge/io/plink.hpp>
#include <funcge/mixed/kinship.hpp>

#include <cstring>

namespace funcge::io {

namespace detail {
/// A matrix's file, and that of its ids.
inline std::pair<Path, Path> kinship_pair(const Path& path) {
    std::string name = without_gz(path).string();
    for (const std::string ending : {".grm.bin", ".grm.id", ".grm"})
        if (name.ends_with(ending)) {
            name.resize(name.size() - ending.size());
            break;
        }
    if (name == without_gz(path).string() && std::filesystem::exists(path)) return {path, name + ".id"};
    const bool is_given = std::filesystem::exists(path) && path.extension() != ".id";
    return {is_given ? path
                     : Path(name + (std::filesystem::exists(name + ".grm.bin") ? ".grm.bin" : ".grm.gz")),
            name + ".grm.id"};
}

/// Each id's position among the samples, or -1.
inline Indices kinship_ids(const Path& path, const Names& samples) {
    Names alone;
    Names with_family;
    for_plink_rows(path, 1, 3, [&](const Names& fields, Index) {
        if (fields[0].starts_with('#')) return;
        alone.push_back(fields[std::min<std::size_t>(1, fields.size() - 1)]);
        with_family.push_back(fields[0] + "_" + alone.back());
    });
    const Indices first = match_ids(alone, samples);
    const Indices second = miracle::NameIndex(samples).find_all(with_family);
    return std::ranges::count(first, -1) <= std::ranges::count(second, -1) ? first : second;
}
} // namespace detail

/// The files that read_kinship() opens.
inline std::vector<Path> kinship_files(const Path& path) {
    const auto [matrix, ids] = detail::kinship_pair(path);
    return {matrix, ids};
}

/// GCTA's .grm.bin or .grm.gz with its .grm.id, or their prefix; or a square or triangular text matrix, as
/// GEMMA and PLINK write it, whose rows are the samples of NAME.id or else `samples` in their order.
inline std::shared_ptr<const Kinship> read_kinship(const Path& path, const Names& samples) {
    constexpr Index most_samples = 30'000;
    const auto [file, id_file] = detail::kinship_pair(path);
    const Index count = std::ssize(samples);
    if (count > most_samples)
        fail(file.string(), ": a kinship matrix is limited to ", most_samples,
             " samples; leave it out, and the genotypes give one");
    const bool is_gcta = id_file.string().ends_with(".grm.id");
    const Indices places =
        is_gcta || std::filesystem::exists(id_file) ? detail::kinship_ids(id_file, samples) : sequence(count);
    const Index size = std::ssize(places);
    Eigen::MatrixXf k = Eigen::MatrixXf::Constant(count, count, static_cast<float>(missing));
    const auto set = [&, &name = file](Index i, Index j, double value) {
        if (std::min(i, j) < 0 || std::max(i, j) >= size || !is_finite(value))
            fail(name.string(), ": row ", i + 1, " does not fit a kinship matrix of ", size, " samples");
        if (places[i] >= 0 && places[j] >= 0)
            k(places[i], places[j]) = k(places[j], places[i]) = static_cast<float>(value);
    };
    Index row = 0;
    if (file.extension() == ".bin") { // the lower triangle by rows, in float32
        const BinaryFile bytes(file);
        if (bytes.size() != 2 * size * (size + 1))
            fail(file.string(), ": its size does not fit the ", size, " samples of ", id_file.string());
        for (std::vector<float> values; row < size; ++row) {
            values.resize(row + 1);
            std::memcpy(values.data(), bytes.read(2 * row * (row + 1), 4 * (row + 1)).data(),
                        4 * values.size());
            for (Index j = 0; j <= row; ++j) set(row, j, values[j]);
        }
    } else {
        detail::for_plink_rows(
            file, is_gcta ? 4 : 1, is_gcta ? 4 : max_columns, [&](const Names& fields, Index) {
                const auto number = [&](Index c) {
                    return c < std::ssize(fields) ? parse_number(fields[c]).value_or(missing) : missing;
                };
                const auto position = [&](Index c) {
                    return is_missing(number(c)) ? -1
                                                 : static_cast<Index>(std::clamp(number(c), 0.0, 1e9)) - 1;
                };
                if (is_gcta) set(position(0), position(1), number(3));
                for (Index j = 0; !is_gcta && j <= row; ++j) set(row, j, number(j));
                ++row;
            });
        if (row != (is_gcta ? size * (size + 1) / 2 : size))
            fail(file.string(), ": its ", row, " rows do not fit ", size, " samples");
    }
    return std::make_shared<const Kinship>(std::move(k));
}

} // namespace funcge::io
