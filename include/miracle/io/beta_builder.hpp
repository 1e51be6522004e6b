#pragma once

#include <miracle/core/support/execution.hpp>
#include <miracle/data/betas.hpp>
#include <miracle/formats/binary_file.hpp>
#include <miracle/io/probes.hpp>
#include <miracle/ontology/positions.hpp>

namespace miracle::io {

struct BetaOptions {
    bool m_values = false; ///< the file holds M = log2(beta / (1 − beta))
    /// If set, tells probe ids from sample ids, for tables whose probes are not Illumina's.
    std::function<bool(const std::string&)> is_probe{};
    /// If set, the codes go to a nameless file in this directory instead of into memory.
    Path scratch_directory{};
    Execution execution{};
    Notes notes{};
    bool keeps_genotypes = false;                 ///< the rs probes, which measure no methylation
    std::shared_ptr<const Positions> positions{}; ///< of the probes, which coverage files need
};

namespace detail {
/// Why a value outside [0, 1] is no beta, judged by the lowest and highest values near it.
inline std::string why_not_betas(double lowest, double highest) {
    if (lowest > -0.2 && highest < 1.2) return "betas lie from 0 to 1";
    if (highest > 100)
        return "these look like intensities, not betas; compute beta = methylated / (methylated + "
               "unmethylated + 100) first";
    if (lowest < 0) return "these look like M-values, not betas; if so, convert them with --m-values";
    if (highest > 12) return "these look like percentages, not betas; if so, divide them by 100";
    return "betas lie from 0 to 1; convert M-values with --m-values, and divide percentages by 100";
}

/// Leaves out the rs probes, which sort after all of Illumina's others.
inline Betas without_genotypes(const Betas& betas, const BetaOptions& options) {
    const auto last = std::find_if(betas.probes().rbegin(), betas.probes().rend(), [](const std::string& id) {
        return !id.starts_with("rs") || !looks_like_probe(id);
    });
    if (options.keeps_genotypes || last == betas.probes().rbegin()) return betas;
    return {*betas.codes(), betas.samples(), {betas.probes().begin(), last.base()}};
}

/// Collects a table's rows as 16-bit codes, in either orientation.
class BetaBuilder {
public:
    BetaBuilder(Path path, Names columns, bool probes_in_rows, const BetaOptions& options)
        : path_(std::move(path)), columns_(std::move(columns)), probes_in_rows_(probes_in_rows),
          options_(options), codes_(width()) {
        if (!options.scratch_directory.empty()) scratch_ = BinaryFile::scratch(options.scratch_directory);
    }

    Index width() const { return width_; }

    /// False for a value that cannot be a beta.
    bool encode(double value, BetaCode& code) const {
        if (options_.m_values) {
            if (std::abs(value) > 40) return false;
            if (value < 0 || value > 1) saw_m_value_.store(true, std::memory_order_relaxed);
            value = 1 / (1 + std::exp2(-value));
        }
        if (value < 0 || value > 1) return false;
        code = encode_beta(value);
        return true;
    }

    std::string complaint(double value, double lowest, double highest) const {
        return concat("is ", value, ": ",
                      options_.m_values ? "that is too extreme for an M-value"
                                        : why_not_betas(lowest, highest));
    }

    /// Room for `count` more rows of width() codes, valid until the next call.
    BetaCode* add_rows(Index count) {
        while (probes_in_rows_ && staged_rows() >= BetaCodes::block_probes) flush(BetaCodes::block_probes);
        if (scratch_ && !sample_rows_.empty())
            madvise(sample_rows_.back().first.get(), sample_rows_.back().second * width() * sizeof(BetaCode),
                    MADV_DONTNEED);
        if (!probes_in_rows_) return sample_rows_.emplace_back(allocate(count * width()), count).first.get();
        staged_.resize(staged_.size() + count * width());
        return staged_.data() + (std::ssize(staged_) - count * width());
    }

    /// Adds rows of numbers, value(row, column), with NaN for a gap. `names` are theirs.
    template <class Value>
    void add_numbers(std::span<const std::string> names, const Value& value) {
        BetaCode* const codes = add_rows(std::ssize(names));
        parallel_jobs(options_.execution, std::ssize(names), [&](Index row) {
            for (Index c = 0; c < width(); ++c) {
                BetaCode& code = codes[row * width() + c] = missing_code;
                if (const double number = value(row, c); !is_missing(number) && !encode(number, code)) {
                    std::vector<double> all =
                        each_of(sequence(width()), [&](Index k) -> double { return value(row, k); });
                    std::erase_if(all, is_missing);
                    fail(path_.string(), ": a value of '", names[row], "' ",
                         complaint(number, std::ranges::min(all), std::ranges::max(all)));
                }
            }
        });
    }

    /// How many rows to add at a time.
    Index run() const { return std::max<Index>(4, (Index{1} << 20U) / width()); }

    /// Sorts the probes by name, so that a file's order changes nothing and cohorts line up, and
    /// averages EPICv2's replicates.
    Betas finish(Names rows) {
        if (options_.m_values && !saw_m_value_)
            fail(path_.string(), ": all values lie from 0 to 1, so they are betas and not M-values");
        Names samples = std::move(probes_in_rows_ ? columns_ : rows);
        const Index probe_count = probes_in_rows_ ? std::ssize(rows) : width();

        while (staged_rows() > 0) flush(std::min(staged_rows(), BetaCodes::block_probes));
        if (!probes_in_rows_) lay_out_samples(std::ssize(samples));
        staged_ = {};
        const Names ids = std::move(probes_in_rows_ ? rows : columns_);
        require_unique(samples, "sample", path_.string());

        Names sites;
        sites.reserve(probe_count);
        for (const auto& id : ids) sites.push_back(probe_name(id));
        require_unique(ids, "probe", path_.string());
        if (std::adjacent_find(sites.begin(), sites.end(), std::greater_equal{}) != sites.end()) {
            sort_and_merge(sites);
            if (std::ssize(sites) < probe_count)
                note(options_.notes, path_.string(), ": averaged replicate probes; ", probe_count,
                     " probes gave ", sites.size(), " sites");
        }
        return without_genotypes({std::move(codes_), std::move(samples), std::move(sites)}, options_);
    }

private:
    Index staged_rows() const { return staged_.empty() ? 0 : std::ssize(staged_) / width(); }

    std::shared_ptr<BetaCode> allocate(Index count) {
        if (scratch_)
            return std::reinterpret_pointer_cast<BetaCode>(scratch_->grow(count * Index{sizeof(BetaCode)}));
        return {AlignedAllocator<BetaCode>().allocate(count),
                [count](BetaCode* codes) { AlignedAllocator<BetaCode>().deallocate(codes, count); }};
    }

    BetaCode* append_block(Index probes) {
        const std::shared_ptr<BetaCode> block = allocate(probes * codes_.samples());
        codes_.append(probes, block.get(), block, scratch_ != nullptr);
        probes_ += probes;
        return block.get();
    }

    /// Moves staged probes into a block, a cache-sized square at a time.
    void flush(Index probes) {
        constexpr Index square = 32;
        const Index samples = width();
        BetaCode* block = append_block(probes);
        parallel_for(options_.execution.workers(probes * samples), divide_up(probes, 8 * square),
                     [&](Index part, int) {
                         for (Index p0 = part * 8 * square; p0 < std::min(probes, (part + 1) * 8 * square);
                              p0 += square)
                             for (Index sample = 0; sample < samples; ++sample)
                                 for (Index p = p0; p < std::min(probes, p0 + square); ++p)
                                     block[sample * probes + p] = staged_[p * samples + sample];
                     });
        codes_.release(probes_ - 1, probes_ - 1);
        staged_.erase(staged_.begin(), staged_.begin() + probes * samples);
    }

    void lay_out_samples(Index samples) {
        codes_ = BetaCodes(samples);
        for (Index first = 0; first < width(); first += BetaCodes::block_probes)
            append_block(std::min(BetaCodes::block_probes, width() - first));
        Index sample = 0;
        for (auto& [rows, count] : sample_rows_) {
            for (Index r = 0; r < count; ++r)
                codes_.write_row(sample++, std::span(rows.get() + r * width(), width()));
            rows.reset();
            codes_.release(0, probes_ - 1);
        }
    }

    void sort_and_merge(Names& sites) const {
        const Indices order = sorted_order(sites);
        Indices starts;
        for (Index k = 0; k < std::ssize(order); ++k)
            if (k == 0 || sites[order[k]] != sites[order[k - 1]]) starts.push_back(k);
        sites = take(sites, take(order, starts));
        starts.push_back(std::ssize(order));
        parallel_jobs(options_.execution, codes_.samples(), [&](Index sample) {
            std::vector<BetaCode> before(order.size());
            std::vector<BetaCode> after(sites.size());
            codes_.read_row(sample, before);
            for (std::size_t site = 0; site < after.size(); ++site) {
                after[site] = before[order[starts[site]]];
                if (starts[site + 1] - starts[site] == 1) continue;
                Index sum = 0;
                Index count = 0;
                for (Index k = starts[site]; k < starts[site + 1]; ++k)
                    if (before[order[k]] != missing_code) {
                        sum += before[order[k]];
                        ++count;
                    }
                if (count > 0) after[site] = static_cast<BetaCode>((sum + count / 2) / count);
            }
            codes_.write_row(sample, after);
            if (sample % 8 == 7 || sample + 1 == codes_.samples()) codes_.release(0, probes_ - 1);
        });
    }

    Path path_;
    Names columns_;
    Index width_ = std::ssize(columns_);
    bool probes_in_rows_;
    const BetaOptions& options_;
    BetaCodes codes_;
    Index probes_ = 0; ///< in codes_
    std::shared_ptr<BinaryFile> scratch_;
    std::vector<BetaCode> staged_; ///< probes × samples, not yet in a block
    std::vector<std::pair<std::shared_ptr<BetaCode>, Index>> sample_rows_;
    mutable std::atomic<bool> saw_m_value_ = false;
};
} // namespace detail

/// Takes matrix(sample, probe), with NaN for a gap, as a file of it would be read. It is quickest if
/// `probes_in_rows` says whether a probe's values are adjacent. `source` names it in messages.
template <class Matrix>
Betas betas_of(const Matrix& matrix, bool probes_in_rows, const Names& samples, const Names& probes,
               const std::string& source, const BetaOptions& options = {}) {
    if (samples.empty() || probes.empty()) fail(source, " is empty");
    const Names& rows = probes_in_rows ? probes : samples;
    detail::BetaBuilder builder(source, probes_in_rows ? samples : probes, probes_in_rows, options);
    for (Index first = 0; first < std::ssize(rows); first += builder.run())
        builder.add_numbers(std::span(rows).subspan(first, std::min(builder.run(), std::ssize(rows) - first)),
                            [&](Index row, Index c) {
                                return probes_in_rows ? matrix(c, first + row) : matrix(first + row, c);
                            });
    return builder.finish(rows);
}

} // namespace miracle::io
