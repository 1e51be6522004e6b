#pragma once

#include <miracle/formats/records.hpp>
#include <miracle/io/beta_builder.hpp>

#include <regex>

namespace miracle::io::detail {

inline bool is_npy(const Path& path) { return without_gz(path).extension() == ".npy"; }

inline Path id_list(const Path& npy, const std::string& kind) {
    return without_gz(npy).replace_extension("." + kind + ".txt");
}

/// A NumPy matrix X.npy, with its ids one to a line in X.samples.txt and X.probes.txt. It is streamed, since
/// xtensor's loader would trust the claimed size and hold the whole array.
class NpyReader {
public:
    NpyReader(const Path& path, const BetaOptions& options) : path_(path), options_(options), file_(path) {
        read_header();
    }

    Betas read() {
        Names samples = read_ids("samples");
        Names probes = read_ids("probes");
        const bool probes_first = shape_ == std::vector{probes.size(), samples.size()};
        if (!probes_first && shape_ != std::vector{samples.size(), probes.size()})
            fail(path_.string(), ": the array is ", shape_[0], " x ", shape_[1], ", but there are ",
                 probes.size(), " probe ids and ", samples.size(), " sample ids");
        if (probes.size() == samples.size() && probes.size() > 1)
            fail(path_.string(), ": the array is square, so its orientation is unknown; save it as a table");
        const bool probes_in_rows = probes_first != is_fortran_;
        Names& rows = probes_in_rows ? probes : samples;
        BetaBuilder builder(path_, probes_in_rows ? samples : probes, probes_in_rows, options_);
        for (Index first = 0; first < std::ssize(rows); first += builder.run()) {
            const Index count = std::min(builder.run(), std::ssize(rows) - first);
            const std::vector<double> values = read_values(count * builder.width());
            builder.add_numbers(std::span(rows).subspan(first, count),
                                [&](Index row, Index c) { return values[row * builder.width() + c]; });
        }
        return builder.finish(std::move(rows));
    }

private:
    std::string take_bytes(std::size_t count) {
        while (pending_.size() < count)
            if (!file_.read(pending_, count - pending_.size()))
                fail(path_.string(), ": the file is truncated");
        std::string bytes = pending_.substr(0, count);
        pending_.erase(0, count);
        return bytes;
    }

    void read_header() {
        const std::string start = take_bytes(8);
        if (!start.starts_with("\x93NUMPY") || start[6] < 1 || start[6] > 3)
            fail(path_.string(), ": this is not a NumPy file");
        std::uint32_t length = 0;
        take_bytes(start[6] == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof length);
        if (length < 16 || length > 1000)
            fail(path_.string(), ": the header claims ", length, " bytes, which no plain matrix has");
        const std::string header = take_bytes(length);
        const auto value_of = [&](const std::string& key, const char* pattern) {
            std::smatch found;
            if (!std::regex_search(header, found, std::regex("'" + key + "': *" + pattern)))
                fail(path_.string(), ": the header cannot be read: its '", key,
                     "' is not that of a plain matrix");
            return found.str(1);
        };
        const std::string type = value_of("descr", "'([^']+)'");
        is_fortran_ = value_of("fortran_order", "(True|False)") == "True";
        for (const auto& size : split_list(value_of("shape", R"(\(((\d{1,15}L?(, *|(?=\))))*)\))"), ",L"))
            shape_.push_back(std::stoull(size));
        if (shape_.size() != 2) fail(path_.string(), ": the array has ", shape_.size(), " axes, not 2");
        if (type != "<f4" && type != "<f8")
            fail(path_.string(), ": the values have type '", type, "'; save them as float32 or float64");
        is_double_ = type == "<f8";
    }

    Names read_ids(const std::string& kind) const {
        const Path list = id_list(path_, kind);
        if (!std::filesystem::exists(list))
            fail(path_.string(), ": a NumPy file has no ids; list the ", kind, " one to a line in ",
                 list.string());
        return read_id_list(list);
    }

    std::vector<double> read_values(Index count) {
        const std::string bytes = take_bytes(count * (is_double_ ? sizeof(double) : sizeof(float)));
        std::vector<double> values(count);
        if (is_double_) std::memcpy(values.data(), bytes.data(), bytes.size());
        for (Index k = 0; k < count && !is_double_; ++k) {
            float value = 0;
            std::memcpy(&value, &bytes[k * sizeof value], sizeof value);
            values[k] = value;
        }
        return values;
    }

    Path path_;
    const BetaOptions& options_;
    TextFile file_;
    std::string pending_;
    std::vector<std::size_t> shape_;
    bool is_fortran_ = false;
    bool is_double_ = false;
};

} // namespace miracle::io::detail
