#pragma once

#include <funcge/io/region.hpp>

#include <htslib/hfile.h>
#include <htslib/kseq.h>
#include <htslib/tbx.h>
#include <htslib/vcf.h>

namespace funcge::io {

namespace detail {

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// Reads VCF and BCF through htslib, by the index if there is a current one.
class VcfReader {
public:
    VcfReader(const Path& path, const Region& region, bool calls_only)
        : path_(path), region_(region), filter_(path, region), calls_only_(calls_only) {
        open_detected();
        if (hts_get_format(file_.get())->compression == bgzf && hts_check_EOF(file_.get()) == 0)
            fail(path.string(), ": the file is truncated");
        header_.reset(bcf_hdr_read(file_.get()));
        if (!header_)
            fail(path.string(), ": the header cannot be read; it may be damaged, or name a sample twice");
        samples_ = bcf_hdr_nsamples(header_);
        if (samples_ == 0) fail(path.string(), ": the file has no samples");
    }

    NamedInput read() {
        open_index();
        Index records = 0;
        for (int status = next(); status != -1; status = next()) {
            ++records;
            constexpr int undeclared =
                BCF_ERR_CTG_UNDEF | BCF_ERR_TAG_UNDEF; // which the specification allows
            if (status < 0 || (record_->errcode & ~undeclared) != 0 || Index{record_->n_sample} != samples_)
                fail(path_.string(), ": record ", records, iterator_ ? " of the region" : "",
                     " is malformed, or the file is truncated");
            record_->errcode = 0;
            if (filter_.accepts(bcf_seqname_safe(header_.get(), record_.get()),
                                static_cast<double>(record_->pos + 1), samples_))
                add_record();
        }
        filter_.require_some();
        if (variants_.empty())
            fail(path_.string(), ": no record of region ", region_.text(), " has GT",
                 calls_only_ ? "" : " or DS");
        return {path_,
                {header_->samples, header_->samples + samples_},
                Genotypes{region_.chromosome, variants_,
                          Eigen::Map<const MatrixXd>(dosages_.data(), samples_, std::ssize(variants_))}};
    }

private:
    /// htslib's own buffers, which it grows with realloc.
    struct Scratch {
        kstring_t line{};
        void* calls = nullptr;
        void* doses = nullptr;
        int call_room = 0;
        int dose_room = 0;
        htsLogLevel log_level = hts_get_log_level();

        Scratch() { hts_set_log_level(HTS_LOG_OFF); }
        Scratch(const Scratch&) = delete;
        Scratch& operator=(const Scratch&) = delete;
        ~Scratch() {
            for (void* buffer : {static_cast<void*>(line.s), calls, doses}) std::free(buffer);
            hts_set_log_level(log_level);
        }
    };

    /// htslib acts on whatever a file holds, down to following the URLs of an htsget ticket. So the format is
    /// detected first, on the very stream that is then opened.
    void open_detected() {
        const std::string name = std::filesystem::absolute(path_).string(); // which cannot be taken for a URL
        Handle<hFILE> stream(hopen(name.c_str(), "r"), hclose_abruptly);
        htsFormat detected{};
        if (!stream || hts_detect_format(stream.get(), &detected) != 0)
            fail(path_.string(), ": ", system_message());
        if (detected.format != vcf && detected.format != bcf)
            fail(path_.string(), ": this is not a VCF or BCF file");
        file_.reset(hts_hopen(stream.get(), name.c_str(), "r"));
        if (!file_) fail(path_.string(), ": the file cannot be opened as VCF or BCF");
        std::ignore = stream.release(); // the file owns it now
    }

    void open_index() {
        const std::string name = std::filesystem::absolute(path_).string();
        std::string index;
        for (const char* suffix : {".csi", ".tbi"})
            if (std::filesystem::exists(name + suffix) &&
                std::filesystem::last_write_time(name + suffix) >= std::filesystem::last_write_time(name))
                index = name + suffix;
        if (index.empty() || hts_get_format(file_.get())->compression != bgzf) return;
        if (hts_get_format(file_.get())->format == bcf)
            index_.reset(hts_idx_load2(name.c_str(), index.c_str()));
        else tabix_.reset(tbx_index_load2(name.c_str(), index.c_str()));
        const auto from = static_cast<hts_pos_t>(std::clamp(region_.from - 1, 0.0, 1e12));
        const auto to = static_cast<hts_pos_t>(std::min(region_.to, 1e12));
        for (const std::string& chromosome : {region_.chromosome, "chr" + region_.chromosome}) {
            if (const int id = tabix_ ? tbx_name2id(tabix_.get(), chromosome.c_str()) : -1; id >= 0)
                iterator_.reset(tbx_itr_queryi(tabix_, id, from, to));
            if (const int id = index_ ? bcf_hdr_name2id(header_.get(), chromosome.c_str()) : -1; id >= 0)
                iterator_.reset(bcf_itr_queryi(index_.get(), id, from, to));
        }
    }

    /// 0 for a record, -1 at the end, and less for a fault.
    int next() {
        if (iterator_ && index_)
            return std::min(0, bcf_itr_next(file_.get(), iterator_.get(), record_.get()));
        if (hts_get_format(file_.get())->format == bcf)
            return bcf_read(file_.get(), header_.get(), record_.get());
        int status = 0;
        do {
            status = iterator_ ? tbx_itr_next(file_.get(), tabix_.get(), iterator_.get(), &scratch_.line)
                               : hts_getline(file_.get(), KS_SEP_LINE, &scratch_.line);
        } while (status >= 0 && scratch_.line.l == 0);
        if (status < 0) return status;
        return vcf_parse(&scratch_.line, header_.get(), record_.get()) == 0 ? 0 : -2;
    }

    /// The allele's share of a call, times 2, so that a haploid call counts as PLINK counts it.
    static double called_dosage(std::span<const std::int32_t> call, int allele) {
        double copies = 0;
        double ploidy = 0;
        for (const std::int32_t code : call) {
            if (code == bcf_int32_vector_end) break;
            if (code == bcf_int32_missing || bcf_gt_is_missing(code)) return missing;
            copies += bcf_gt_allele(code) == allele ? 1 : 0;
            ++ploidy;
        }
        return ploidy > 0 ? 2 * copies / ploidy : missing;
    }

    /// Each alternative allele becomes a variant of its own against the reference.
    void add_record() {
        bcf1_t* record = record_.get();
        if (bcf_unpack(record, BCF_UN_ALL) != 0 || record->n_allele == 0)
            fail(path_.string(), ": the record at position ", record->pos + 1, " is malformed");
        const auto per_sample = [&](const char* field, void** values, int* room, int type) {
            return std::max(0, bcf_get_format_values(header_.get(), record, field, values, room, type)) /
                   samples_;
        };
        const Index ploidy = per_sample("GT", &scratch_.calls, &scratch_.call_room, BCF_HT_INT);
        const Index alternatives = std::max(1, record->n_allele - 1);
        const bool has_doses = !calls_only_ && per_sample("DS", &scratch_.doses, &scratch_.dose_room,
                                                          BCF_HT_REAL) == alternatives;
        if (ploidy == 0 && !has_doses) return;
        for (int allele = 1; allele <= alternatives; ++allele) {
            variants_.push_back({static_cast<double>(record->pos + 1),
                                 allele < record->n_allele ? allele_name(record->d.allele[allele]) : "0",
                                 allele_name(record->d.allele[0]), record->d.id});
            for (Index i = 0; i < samples_; ++i) {
                const std::span call(static_cast<const std::int32_t*>(scratch_.calls) + i * ploidy, ploidy);
                double dose = has_doses
                                  ? static_cast<const float*>(scratch_.doses)[i * alternatives + allele - 1]
                                  : missing;
                if (ploidy == 1 || (ploidy > 1 && call[1] == bcf_int32_vector_end))
                    dose *= is_missing(called_dosage(call, allele)) || dose > 1 ? 1 : 2;
                if (!is_missing(dose) && (dose < 0 || dose > 2.001))
                    fail(path_.string(), ": sample '", header_->samples[i], "' has DS = ", dose,
                         " at position ", record->pos + 1, "; dosages lie from 0 to 2");
                dosages_.push_back(is_missing(dose) ? called_dosage(call, allele) : std::min(dose, 2.0));
            }
        }
    }

    Scratch scratch_;
    Path path_;
    Region region_;
    RegionFilter filter_;
    bool calls_only_;
    Index samples_ = 0;
    std::unique_ptr<htsFile, int (*)(htsFile*)> file_{nullptr, hts_close};
    Handle<bcf_hdr_t> header_{nullptr, bcf_hdr_destroy};
    Handle<bcf1_t> record_{bcf_init(), bcf_destroy};
    Handle<tbx_t> tabix_{nullptr, tbx_destroy};
    Handle<hts_idx_t> index_{nullptr, hts_idx_destroy};
    Handle<hts_itr_t> iterator_{nullptr, hts_itr_destroy};
    std::vector<Variant> variants_;
    std::vector<double> dosages_;
};

} // namespace detail

/// Uses DS where a sample has it, unless `calls_only`, and GT otherwise.
inline NamedInput read_vcf(const Path& path, const Region& region, bool calls_only = false) {
    return detail::VcfReader(path, region, calls_only).read();
}

} // namespace funcge::io
