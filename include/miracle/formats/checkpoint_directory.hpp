#pragma once

#include <miracle/core/support/checkpoint.hpp>
#include <miracle/formats/archive.hpp>

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

namespace miracle::io {

/// Checkpoints as files, each written whole. A run shorter than `seconds` writes none.
class CheckpointDirectory final : public Checkpoints {
public:
    CheckpointDirectory(Path path, bool resume, double seconds = 10)
        : path_(std::move(path)), resume_(resume), seconds_(seconds) {
        require(seconds >= 0, "the time between checkpoints cannot be ", seconds);
    }

    std::optional<std::string> load(std::uint64_t key) override {
        if (!resume_ || !std::filesystem::exists(file_of(key))) return {};
        ++resumed_;
        return Archive::open(file_of(key), kind, [](const Archive& in, const Json& index) {
            const auto bytes = in.view<char>(index.at("state"));
            return std::string(bytes.begin(), bytes.end());
        });
    }

    bool is_due(std::uint64_t key, bool is_finished) override {
        const double now = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
        const std::scoped_lock lock(mutex_);
        double& last = saved_at_.try_emplace(key, now).first->second;
        if (now - (is_finished ? 0 : last) < seconds_) return false;
        last = now;
        return true;
    }

    void save(std::uint64_t key, const std::string& bytes) override {
        std::error_code reported_by_the_write;
        std::filesystem::create_directories(path_, reported_by_the_write);
        OutputFile file(file_of(key));
        ArchiveWriter out(file);
        out.finish(kind, {{"state", out.array(bytes)}});
        file.commit();
    }

    /// How many networks took up earlier work.
    int resumed() const { return resumed_; }

    /// For when the results are safe. Other files in the directory stay.
    void clear() const {
        std::error_code ignored;
        for (const auto& entry : std::filesystem::directory_iterator(path_, ignored))
            if (entry.path().filename().string().find(suffix) != std::string::npos)
                std::filesystem::remove(entry.path(), ignored);
        rmdir(path_.c_str());
    }

private:
    static constexpr std::string_view kind = "checkpoint";
    static constexpr std::string_view suffix = ".miracle-state";

    Path file_of(std::uint64_t key) const { return path_ / concat(version, "-", key, suffix); }

    Path path_;

    bool resume_;
    double seconds_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    std::mutex mutex_;
    std::map<std::uint64_t, double> saved_at_;
    std::atomic<int> resumed_ = 0;
};

} // namespace miracle::io
