#pragma once

#include <miracle/core/support/shard.hpp>
#include <miracle/formats/archive.hpp>

#include <set>

namespace miracle::io {

inline std::string shard_name(const Shard& shard) {
    return concat(shard.part(), "-of-", shard.parts(), ".shard");
}

/// `key` stands for the data and the options. The caller commits the file.
inline void save_shard(const Shard& shard, std::uint64_t key, OutputFile& file) {
    ArchiveWriter out(file);
    Json pieces = Json::array();
    for (const auto& [piece, bytes] : shard.results())
        pieces.push_back({{"piece", piece}, {"state", out.array(bytes)}});
    out.finish("shard", {{"part", shard.part()}, {"parts", shard.parts()}, {"key", key}, {"pieces", pieces}});
}

/// Joins a directory's shards, which must be all those of one run with this key.
inline std::shared_ptr<Shard> merge_shards(const Path& directory, std::uint64_t key) {
    Shard::Results results;
    std::set<Index> found;
    Index parts = 0;
    for (const auto& entry : std::filesystem::directory_iterator(directory)) {
        if (entry.path().extension() != ".shard") continue;
        const std::string name = entry.path().string();
        Archive::open(entry.path(), "shard", [&](const Archive& in, const Json& index) {
            if (index.at("key") != key || index.at("written_by") != version)
                fail(name, ": this shard is from other data, other options or another release");
            const Shard own(index.at("part").get<Index>(), index.at("parts").get<Index>());
            if (parts > 0 && own.parts() != parts)
                fail(name, ": this shard is one of ", own.parts(), ", and another is one of ", parts,
                     "; delete the earlier run's");
            parts = own.parts();
            found.insert(own.part());
            for (const Json& piece : index.at("pieces")) {
                const auto bytes = in.view<char>(piece.at("state"));
                results[piece.at("piece").get<Index>()].assign(bytes.begin(), bytes.end());
            }
        });
    }
    if (parts == 0) fail(directory.string(), ": there are no shards to merge");
    Names absent;
    for (Index part = 1; part <= parts; ++part)
        if (!found.contains(part)) absent.push_back(concat(part, "/", parts));
    if (!absent.empty()) fail(directory.string(), ": these shards are missing: ", examples(absent, 10));
    return std::make_shared<Shard>(std::move(results));
}

/// The XXH3 of a file's bytes.
inline std::uint64_t file_digest(const Path& path) {
    constexpr Index chunk = Index{1} << 20U;
    const BinaryFile file(path);
    detail::Checksum checksum;
    for (Index offset = 0, size = file.size(); offset < size; offset += chunk)
        checksum.add(file.read(offset, chunk));
    return checksum.value();
}

} // namespace miracle::io
