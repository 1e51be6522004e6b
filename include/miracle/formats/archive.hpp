#pragma once

#include <miracle/core/statistics/family.hpp>
#include <miracle/core/statistics/variables.hpp>
#include <miracle/core/support/buffer.hpp>
#include <miracle/core/support/version.hpp>
#include <miracle/formats/binary_file.hpp>
#include <miracle/formats/output.hpp>

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include <span>

// The container of model files and packed matrices: arrays, then a JSON index that points at them.
// docs/formats.md gives the layout.

namespace miracle::io {

using Json = nlohmann::ordered_json;

static_assert(std::endian::native == std::endian::little, "the file formats are little-endian");

inline constexpr std::string_view archive_magic = "\x89MIRACLE";
/// A file has the oldest version whose readers would understand it.
inline constexpr std::uint64_t newest_archive_version = 3;

namespace detail {
class Checksum {
public:
    Checksum() { XXH3_64bits_reset(state_.get()); }
    void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
    std::uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

private:
    std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(),
                                                                           XXH3_freeState};
};

template <class T>
std::string type_name() {
    static_assert(std::is_arithmetic_v<T>);
    if (std::is_same_v<T, char>) return "u8";
    if (std::is_floating_point_v<T>) return concat("f", 8 * sizeof(T));
    return concat(std::is_signed_v<T> ? "i" : "u", 8 * sizeof(T));
}
} // namespace detail

class ArchiveWriter {
public:
    explicit ArchiveWriter(OutputFile& file, std::uint64_t archive_version = 1) : file_(file) {
        put(archive_magic);
        put_number(archive_version);
    }

    /// Writes an array, and returns the entry by which the index refers to it.
    template <class T>
    Json array(const T* values, Index count) {
        put(std::string(round_up(size_, line_bytes) - size_, '\0'));
        Json entry{{"type", detail::type_name<T>()}, {"offset", size_}, {"count", count}};
        put({reinterpret_cast<const char*>(values), count * sizeof(T)});
        return entry;
    }

    template <class Values>
    Json array(const Values& values) {
        return array(values.data(), static_cast<Index>(values.size()));
    }

    /// Names are stored as bytes, since JSON would insist on UTF-8.
    Json names(const Names& names) {
        std::string bytes;
        std::vector<std::int32_t> lengths;
        for (const auto& name : names) {
            bytes += name;
            lengths.push_back(static_cast<std::int32_t>(name.size()));
        }
        return {{"bytes", array(bytes)}, {"lengths", array(lengths)}};
    }

    Json coding(const Coding& coding) {
        Json entries = Json::array();
        for (const auto& entry : coding.entries) {
            entries.push_back({{"name", names({entry.name})},
                               {"levels", names(entry.levels)},
                               {"means", array(entry.means)}});
            if (!is_missing(entry.low))
                entries.back().update({{"low", entry.low}, {"high", entry.high}, {"is_code", entry.is_code}});
        }
        return entries;
    }

    void finish(std::string_view kind, Json index) {
        index["kind"] = kind;
        index["written_by"] = version;
        const std::string text = index.dump();
        put(text);
        put_number(text.size());
        put_number(checksum_.value());
        put(archive_magic);
    }

private:
    void put(std::string_view bytes) {
        file_.write(bytes);
        checksum_.add(bytes);
        size_ += std::ssize(bytes);
    }
    void put_number(std::uint64_t number) { put({reinterpret_cast<const char*>(&number), sizeof number}); }

    OutputFile& file_;
    detail::Checksum checksum_;
    Index size_ = 0;
};

inline bool is_archive(const Path& path) {
    return std::filesystem::is_regular_file(path) &&
           BinaryFile(path).read(0, std::ssize(archive_magic)) == archive_magic;
}

/// A verified archive, mapped into memory.
class Archive {
public:
    /// Returns read(archive, index). An index of the wrong shape is reported as a damaged file.
    template <class Read>
    static auto open(const Path& path, std::string_view kind, const Read& read) {
        try {
            const Archive archive(path, kind);
            return read(archive, archive.index_);
        } catch (const Json::exception& error) {
            fail(path.string(), ": the file is damaged (", error.what(), ")");
        } catch (const std::invalid_argument& error) {
            fail(path.string(), ": the file is damaged (", error.what(), ")");
        }
    }

    /// Keeps views of the arrays valid.
    const std::shared_ptr<char>& mapping() const { return bytes_; }

    template <class T>
    std::span<const T> view(const Json& entry) const {
        const auto offset = entry.at("offset").get<Index>();
        const auto count = entry.at("count").get<Index>();
        require(entry.at("type") == detail::type_name<T>(), "an array has the wrong type");
        require(offset >= 0 && offset % line_bytes == 0 && offset <= size_ && count >= 0 &&
                    count <= (size_ - offset) / Index{sizeof(T)},
                "an array lies outside the file");
        return {reinterpret_cast<const T*>(bytes_.get() + offset), static_cast<std::size_t>(count)};
    }

    /// Finite numbers, stored in either precision.
    template <class T = double>
    std::vector<T> numbers(const Json& entry) const {
        const auto copy = [](auto values) { return std::vector<T>(values.begin(), values.end()); };
        std::vector<T> values =
            entry.at("type") == "f32" ? copy(view<float>(entry)) : copy(view<double>(entry));
        require(std::ranges::all_of(values, is_finite), "a number is not finite");
        return values;
    }

    /// Fills an array that already has its size.
    template <class Destination>
    void fill(const Json& entry, Destination&& to) const {
        const auto values = numbers<std::remove_cvref_t<decltype(*to.data())>>(entry);
        require(std::ssize(values) == static_cast<Index>(to.size()), "an array has ", values.size(),
                " values, not ", to.size());
        std::ranges::copy(values, to.data());
    }

    Names names(const Json& entry) const {
        std::span<const char> bytes = view<char>(entry.at("bytes"));
        Names names;
        for (const std::int32_t length : view<std::int32_t>(entry.at("lengths"))) {
            require(length >= 0 && length <= std::ssize(bytes), "a name lies outside its array");
            names.emplace_back(bytes.data(), length);
            bytes = bytes.subspan(length);
        }
        return names;
    }

    std::string name(const Json& entry) const {
        Names one = names(entry);
        require(one.size() == 1, "a name is missing");
        return std::move(one[0]);
    }

    Coding coding(const Json& entries) const {
        Coding coding;
        for (const Json& entry : entries) {
            const auto& added = coding.entries.emplace_back(Coding::Entry{
                name(entry.at("name")), names(entry.at("levels")), numbers(entry.at("means")),
                entry.value("low", missing), entry.value("high", missing), entry.value("is_code", false)});
            require(added.means.size() == (added.levels.empty() ? 1 : added.levels.size() - 1),
                    "a variable's levels and means differ");
        }
        return coding;
    }

private:
    static constexpr Index head_bytes = 16;
    static constexpr Index tail_bytes = 24;

    Archive(const Path& path, std::string_view kind) {
        const BinaryFile file(path);
        const std::string name = path.string();
        const auto number_at = [&](Index offset) {
            std::uint64_t number = 0;
            file.read(offset, sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
            return number;
        };
        if (file.read(0, 8) != archive_magic) fail(name, ": this is not a ", kind, " file");
        size_ = file.size();
        if (size_ >= head_bytes && (number_at(8) < 1 || number_at(8) > newest_archive_version))
            fail(name, ": the file has format version ", number_at(8), ", but release ", version,
                 " reads only versions up to ", newest_archive_version);
        if (size_ < head_bytes + tail_bytes || file.read(size_ - 8, 8) != archive_magic)
            fail(name, ": the file is truncated");

        // Read, not mapped, so that checking a large file does not make it resident.
        constexpr Index chunk = Index{1} << 20U;
        detail::Checksum checksum;
        for (Index offset = 0; offset < size_ - 16; offset += chunk)
            checksum.add(file.read(offset, std::min(chunk, size_ - 16 - offset)));
        if (checksum.value() != number_at(size_ - 16))
            fail(name, ": the file was altered or damaged; its checksum does not match");

        const std::uint64_t length = number_at(size_ - tail_bytes);
        require(length <= static_cast<std::uint64_t>(size_ - head_bytes - tail_bytes),
                "the index is longer than the file");
        const auto limit_depth = [](int depth, auto&&...) {
            return require(depth < 32, "the index is nested too deeply"), true;
        };
        index_ = Json::parse(file.read(size_ - tail_bytes - Index(length), Index(length)), limit_depth);
        if (index_.at("kind") != kind)
            fail(name, ": this is a ", index_.at("kind").get<std::string>(), " file, not a ", kind, " file");
        bytes_ = file.map();
    }

    Index size_ = 0;
    Json index_;
    std::shared_ptr<char> bytes_;
};

/// A stored family: a built-in one, or one of `own`.
inline Family stored_family(const Path& path, const Json& entry, const std::vector<Family>& own) {
    const auto word = entry.get<std::string>();
    if (std::ranges::count(family_names, word) + std::ranges::count(own, word, &Family::name) == 0)
        fail(path.string(), ": the model has the family '", word,
             "' of its author's own; pass it to load_model");
    return family_named(word, own);
}

/// The enumerator whose name, by position in `names`, is `entry`.
template <class Enum, std::size_t Count>
Enum enumerator(const Json& entry, const std::array<std::string_view, Count>& names) {
    return from_name<Enum>(names, entry.get<std::string>(), "setting");
}

} // namespace miracle::io
