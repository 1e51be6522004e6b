#pragma once

#include <miracle/core/kernels/pack.hpp>
#include <miracle/core/support/eigen.hpp>
#include <miracle/core/support/execution.hpp>
#include <miracle/core/support/indices.hpp>

#include <functional>
#include <memory>
#include <span>

namespace miracle {

/// A beta in 16 bits. The scale keeps four decimals exact.
using BetaCode = std::uint16_t;
inline constexpr double beta_scale = 60'000;
inline constexpr BetaCode missing_code = 65'535;

/// What a missing beta reads as inside the kernels: a value above 1.
template <class T>
inline constexpr T missing_beta = T(missing_code / beta_scale);

/// For a beta in [0, 1].
inline BetaCode encode_beta(double beta) {
    return static_cast<BetaCode>((static_cast<std::uint32_t>(beta * 2 * beta_scale) + 1) / 2);
}

/// 16-bit betas in blocks of probes, each block sample by sample. A file can thus be appended
/// probe by probe, while a batch reads long runs.
class BetaCodes {
public:
    /// A multiple of the kernels' tile, but not of 4 kB: those rows would share cache sets.
    static constexpr Index block_probes = 4224;

    explicit BetaCodes(Index samples = 0) : samples_(samples) {}

    /// All missing.
    BetaCodes(Index samples, Index probes) : samples_(samples) {
        for (Index first = 0; first < probes; first += block_probes)
            append(std::min(block_probes, probes - first));
    }

    Index samples() const { return samples_; }

    /// Adds a block of missing betas. Only the last block may be narrower than block_probes.
    void append(Index width) {
        auto block = std::make_shared<Buffer<BetaCode>>(samples_ * width, missing_code);
        append(width, block->data(), block, false);
    }

    /// Adds a block that lives elsewhere, such as in a mapped file that `owner` keeps open.
    void append(Index width, BetaCode* codes, std::shared_ptr<void> owner, bool is_mapped) {
        blocks_.push_back({codes, width, std::move(owner), is_mapped});
    }

    /// Lets go of the mapped pages of the blocks that hold these probes, so that a pass over a file
    /// does not leave it resident. Their values stay readable.
    void release([[maybe_unused]] Index first_probe, [[maybe_unused]] Index last_probe) const {
#ifdef __linux__
        for (Index b = first_probe / block_probes; b <= last_probe / block_probes; ++b) {
            if (!blocks_[b].is_mapped) continue;
            const auto lead = reinterpret_cast<std::uintptr_t>(blocks_[b].codes) % sysconf(_SC_PAGESIZE);
            madvise(reinterpret_cast<char*>(blocks_[b].codes) - lead,
                    lead + samples_ * blocks_[b].width * sizeof(BetaCode), MADV_DONTNEED);
        }
#endif
    }

    /// One probe's codes. From each to the end of its block, a sample's codes are adjacent.
    struct Column {
        BetaCode* first = nullptr;
        Index step = 0;
        BetaCode* at(Index sample) const { return first + sample * step; }
    };

    Column column(Index probe) const {
        const Part& block = blocks_[probe / block_probes];
        return {block.codes + probe % block_probes, block.width};
    }
    BetaCode* at(Index sample, Index probe) const { return column(probe).at(sample); }

    /// Copies one sample's codes in or out.
    void read_row(Index sample, std::span<BetaCode> row) const {
        for (Index first = 0; first < std::ssize(row); first += block_probes)
            std::copy_n(at(sample, first), std::min(block_probes, std::ssize(row) - first), &row[first]);
    }
    void write_row(Index sample, std::span<const BetaCode> row) const {
        for (Index first = 0; first < std::ssize(row); first += block_probes)
            std::copy_n(&row[first], std::min(block_probes, std::ssize(row) - first), at(sample, first));
    }

private:
    struct Part {
        BetaCode* codes;
        Index width;
        std::shared_ptr<void> owner;
        bool is_mapped;
    };
    Index samples_;
    std::vector<Part> blocks_;
};

/// Which probes to read, in order; -1 for one that the source lacks.
struct ProbeRun {
    const int* probes;
    Index count;
    bool is_adjacent; ///< they follow one another within a block of codes

    static ProbeRun of(const int* probes, Index count) {
        bool adjacent =
            probes[0] >= 0 && probes[0] % BetaCodes::block_probes + count <= BetaCodes::block_probes;
        for (Index j = 1; adjacent && j < count; ++j) adjacent = probes[j] == probes[0] + j;
        return {probes, count, adjacent};
    }
};

/// Named samples × named probes: 16-bit codes of its own, or a view of the caller's matrix.
/// Copies share the values.
class Betas {
public:
    Betas() : Betas(Names{}, Names{}) {}

    /// Betas from sequencing may come with `depths`: in the place of each code, its number of reads.
    Betas(BetaCodes codes, Names samples, Names probes, std::shared_ptr<const BetaCodes> depths = {})
        : Betas(std::move(samples), std::move(probes)) {
        depths_ = std::move(depths);
        require(codes.samples() == std::ssize(this->samples()), "Betas: ", this->samples().size(),
                " names for ", codes.samples(), " samples");
        codes_ = std::make_shared<const BetaCodes>(std::move(codes));
    }

    /// Views an Eigen or xtensor matrix of samples × probes, in float or double, with NaN for a
    /// missing beta. The matrix must outlive the view and its copies.
    template <class Array>
    static Betas view(Array&& matrix, Names samples, Names probes) {
        constexpr bool is_eigen = requires { matrix.rowStride(); };
        using Type = std::remove_cvref_t<Array>;
        static_assert(std::is_lvalue_reference_v<Array> ||
                          (is_eigen && !std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>),
                      "Betas::view does not copy, so the matrix cannot be a temporary");
        Betas betas(std::move(samples), std::move(probes));
        if constexpr (is_eigen) {
            betas.attach(matrix.data(), {matrix.rows(), matrix.cols()},
                         {matrix.rowStride(), matrix.colStride()});
        } else {
            require(matrix.dimension() == 2, "Betas: the array has ", matrix.dimension(), " axes, not 2");
            betas.attach(matrix.data() + matrix.data_offset(),
                         {Index(matrix.shape()[0]), Index(matrix.shape()[1])},
                         {Index(matrix.strides()[0]), Index(matrix.strides()[1])});
        }
        return betas;
    }

    const Names& samples() const { return names_->samples; }
    const Names& probes() const { return names_->probes; }
    Index sample_count() const { return std::ssize(samples()); }
    Index probe_count() const { return std::ssize(probes()); }

    /// Encoded or not.
    bool is_copy_of(const Betas& other) const { return names_ == other.names_; }

    /// Null for a view.
    const BetaCodes* codes() const { return codes_.get(); }
    /// Null if unknown.
    const BetaCodes* depths() const { return depths_.get(); }

    /// The same betas as codes, which is how a file's are held, and what batches read.
    Betas encoded(const Execution& execution = {}) const {
        if (codes_) return *this;
        Betas copy = *this;
        copy.codes_ = std::make_shared<const BetaCodes>(sample_count(), probe_count());
        constexpr Index width = BetaCodes::block_probes / 33; // their columns stay in cache
        parallel_jobs(execution, divide_up(probe_count(), width), [&](Index run) {
            const Index first = run * width;
            for (Index sample = 0; sample < sample_count(); ++sample) {
                BetaCode* codes = copy.codes_->at(sample, first);
                for (Index j = 0; j < std::min(width, probe_count() - first); ++j)
                    if (const auto beta = element<double>(sample, first + j); beta <= 1)
                        codes[j] = encode_beta(beta);
            }
        });
        return copy;
    }

    void release(Index first_probe, Index last_probe) const {
        if (codes_ && first_probe >= 0) codes_->release(first_probe, last_probe);
    }

    /// If `wanted` names few of the probes, returns a copy of those alone and renumbers `wanted` for
    /// it. Batches then read adjacent codes, and never touch the rest.
    Betas narrowed(std::vector<int>& wanted) const {
        if (!codes_ || depths_ || 4 * std::ssize(wanted) > probe_count()) return *this;
        const BetaCodes copy(sample_count(), std::ssize(wanted));
        const Indices order = sorted_order(wanted);
        for (std::size_t begin = std::ranges::count(wanted, -1), end = begin; begin < order.size();
             begin = end) {
            const int first = wanted[order[begin]];
            while (end < order.size() &&
                   wanted[order[end]] / BetaCodes::block_probes == first / BetaCodes::block_probes)
                ++end;
            for (Index sample = 0; sample < sample_count(); ++sample)
                for (std::size_t k = begin; k < end; ++k)
                    *copy.at(sample, order[k]) = *codes_->at(sample, wanted[order[k]]);
            release(first, first);
        }
        Names names;
        for (const int probe : wanted)
            names.push_back(probe < 0 ? concat('\0', names.size()) : probes()[probe]);
        std::iota(wanted.begin(), wanted.end(), 0);
        return {copy, samples(), std::move(names)};
    }

    /// A beta, or `missing`.
    double operator()(Index sample, Index probe) const {
        const auto beta = element<double>(sample, probe);
        return beta > 1 ? missing : beta;
    }

    /// Writes a sample's betas to `out`, with missing_beta for gaps.
    template <class P, class T>
    MIRACLE_KERNEL void read(Index sample, const ProbeRun& run, T* out) const {
        if (!codes_) {
            for (Index j = 0; j < run.count; ++j)
                out[j] = run.probes[j] < 0 ? missing_beta<T> : element<T>(sample, run.probes[j]);
            return;
        }
        constexpr Index chunk = 128;
        std::array<BetaCode, chunk> gathered;
        for (Index first = 0; first < run.count; first += chunk) {
            const Index count = std::min(chunk, run.count - first);
            const BetaCode* codes =
                this->codes(sample, {run.probes + first, count, run.is_adjacent}, gathered);
            for (Index j = 0; j < count; j += P::size) decode<P>(codes + j).store(out + first + j);
        }
    }

    /// A run's codes, filled up to the size of `room`: in place, or else copied to `room`.
    MIRACLE_KERNEL const BetaCode* codes(Index sample, const ProbeRun& run, std::span<BetaCode> room) const {
        if (run.is_adjacent && run.count == std::ssize(room)) return codes_->at(sample, run.probes[0]);
        if (run.is_adjacent) std::copy_n(codes_->at(sample, run.probes[0]), run.count, room.data());
        else
            for (Index j = 0; j < run.count; ++j)
                room[j] = run.probes[j] < 0 ? missing_code : *codes_->at(sample, run.probes[j]);
        std::fill(room.data() + run.count, room.data() + room.size(), missing_code);
        return room.data();
    }

    template <class P>
    MIRACLE_KERNEL static P decode(const BetaCode* codes) {
        P betas;
        widen(betas, codes);
        return betas * typename P::Scalar(1 / beta_scale);
    }

    /// Calls visit(j, betas) for the packs of `count` codes, a multiple of 16. A batch reads more streams at
    /// once than the processor follows by itself, so as many `upcoming` codes are asked for along the way.
    template <class P, class Visit>
    MIRACLE_KERNEL static void for_packs(const BetaCode* codes, const BetaCode* upcoming, Index count,
                                         const Visit& visit) {
        for (Index j = 0; j < count; j += P::size) {
            if (j % padded<BetaCode>(1) == 0) __builtin_prefetch(upcoming + j, 0, 2);
            visit(j, decode<P>(codes + j));
        }
    }

private:
    struct Labels {
        Names samples;
        Names probes;
    };

    Betas(Names samples, Names probes)
        : names_(std::make_shared<const Labels>(Labels{std::move(samples), std::move(probes)})) {
        require_unique(names_->samples, "sample");
        require_unique(names_->probes, "probe");
    }

    template <class T>
    void attach(const T* values, std::array<Index, 2> shape, std::array<Index, 2> steps) {
        static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>, "betas must be float or double");
        require(shape[0] == sample_count() && shape[1] == probe_count(), "Betas: the matrix is ", shape[0],
                " x ", shape[1], ", but there are ", sample_count(), " sample names and ", probe_count(),
                " probe names");
        if constexpr (std::is_same_v<T, float>) floats_ = values;
        else doubles_ = values;
        steps_ = steps;
        const int inner = steps[0] < steps[1] ? 0 : 1;
        std::array<Index, 2> at{};
        for (at[1 - inner] = 0; at[1 - inner] < shape[1 - inner]; ++at[1 - inner])
            for (at[inner] = 0; at[inner] < shape[inner]; ++at[inner]) {
                const double beta = values[at[0] * steps[0] + at[1] * steps[1]];
                if ((beta < 0 || beta > 1) && !is_missing(beta))
                    fail("sample '", samples()[at[0]], "' has ", beta, " at probe '", probes()[at[1]],
                         "'; betas lie in [0, 1]");
            }
    }

    template <class T>
    T element(Index sample, Index probe) const {
        if (codes_) return static_cast<T>(*codes_->at(sample, probe) / beta_scale);
        const Index offset = sample * steps_[0] + probe * steps_[1];
        const double beta = floats_ != nullptr ? floats_[offset] : doubles_[offset];
        return is_missing(beta) ? missing_beta<T> : static_cast<T>(beta);
    }

    std::shared_ptr<const Labels> names_;
    std::shared_ptr<const BetaCodes> codes_;
    std::shared_ptr<const BetaCodes> depths_;
    const float* floats_ = nullptr;
    const double* doubles_ = nullptr;
    std::array<Index, 2> steps_{};
};

} // namespace miracle
