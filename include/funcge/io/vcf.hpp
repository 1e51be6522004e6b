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
    VcfReader(const Path& path, bool calls_only) : path_(path), calls_only_(calls_only) {
        open_detected();
        if (hts_get_format(file_.get())->compression == bgzf && hts_check_EOF(file_.get()) == 0)
            fail(path.string(), ": the file is truncated");
        header_.reset(bcf_hdr_read(file_.get()));
        if (!header_)
            fail(path.string(), ": the header cannot be read; it may be damaged, or name a sample twice");
        if (hts_get_format(file_.get())->format ==
            vcf) { // an undeclared DS would be read as text; a declared one stays
            bcf_hdr_append(header_.get(), "##FORMAT=<ID=DS,Number=A,Type=Float,Description=\"Dosage\">");
            if (bcf_hdr_sync(header_.get()) != 0) fail(path.string(), ": the header cannot be read");
        }
        samples_ = bcf_hdr_nsamples(header_);
        if (samples_ == 0) fail(path.string(), ": the file has no samples");
    }

    Index without_calls = 0; ///< records that had neither GT nor a DS in use

    Names samples() const { return {header_->samples, header_->samples + samples_}; }

    /// Visits at least the region's variants; all of them, if it names no chromosome.
    void for_each(const Genome::Visitor& visit, const Region& region = {}) {
        region_ = region;
        if (!region.chromosome.empty()) open_index();
        Index records = 0;
        for (int status = next(); status != -1; status = next()) {
            ++records;
            constexpr int undeclared =
                BCF_ERR_CTG_UNDEF | BCF_ERR_TAG_UNDEF; // which the specification allows
            if (status < 0 || (record_->errcode & ~undeclared) != 0 || Index{record_->n_sample} != samples_)
                fail(path_.string(), ": record ", records, iterator_ ? " of the region" : "",
                     " is malformed, or the file is truncated");
            record_->errcode = 0;
            if (record_->pos >= 0) visit_record(visit); // position 0 is unplaced
        }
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
        Indices ids;
        for (const std::string& chromosome : {region_.chromosome, "chr" + region_.chromosome})
            if (tabix_ || index_)
                ids.push_back(tabix_ ? tbx_name2id(tabix_.get(), chromosome.c_str())
                                     : bcf_hdr_name2id(header_.get(), chromosome.c_str()));
        std::erase(ids, -1);
        if (ids.size() != 1) return; // under both names, the whole file is read
        const auto id = static_cast<int>(ids[0]);
        iterator_.reset(tabix_ ? tbx_itr_queryi(tabix_, id, from, to)
                               : bcf_itr_queryi(index_.get(), id, from, to));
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
    double called_dosage(std::span<const std::int32_t> call, int allele) const {
        double copies = 0;
        for (const std::int32_t code : call) {
            if (code == bcf_int32_missing || bcf_gt_is_missing(code)) return missing;
            if (bcf_gt_allele(code) >= std::max<int>(2, record_->n_allele))
                fail(path_.string(), ": a call at position ", record_->pos + 1, " names allele ",
                     bcf_gt_allele(code), ", which the record lacks");
            copies += bcf_gt_allele(code) == allele ? 1 : 0;
        }
        return call.empty() ? missing : 2 * copies / static_cast<double>(call.size());
    }

    /// Each alternative allele becomes a variant of its own against the reference, unless it only stands for
    /// others.
    void visit_record(const Genome::Visitor& visit) {
        bcf1_t* record = record_.get();
        if (bcf_unpack(record, BCF_UN_ALL) != 0 || record->n_allele == 0)
            fail(path_.string(), ": the record at position ", record->pos + 1, " is malformed");
        if (bcf_get_fmt(header_.get(), record, "GT") == nullptr &&
            (calls_only_ || bcf_get_fmt(header_.get(), record, "DS") == nullptr)) {
            ++without_calls;
            return;
        }
        const std::string chromosome = chromosome_name(bcf_seqname_safe(header_.get(), record));
        for (int allele = 1; allele < std::max<int>(2, record->n_allele); ++allele) {
            const std::string name = allele < record->n_allele ? allele_name(record->d.allele[allele]) : "0";
            if (is_one_of(name, {"*", "<*>", "<NON_REF>"})) continue;
            visit(
                chromosome,
                {static_cast<double>(record->pos + 1), name, allele_name(record->d.allele[0]), record->d.id},
                [&](std::span<double> dosages) { read_dosages(allele, chromosome, dosages); });
        }
    }

    /// DS counts copies, so it is rescaled to two. A lone "." says that a sample is haploid only where some
    /// are.
    void read_dosages(int allele, const std::string& chromosome, std::span<double> dosages) {
        using funcge::detail::Inheritance, funcge::detail::inheritance_of;
        const Inheritance inheritance = inheritance_of(chromosome, true);
        const bool may_be_haploid =
            inheritance != Inheritance::autosomal && inheritance != Inheritance::pseudoautosomal;
        const auto per_sample = [&](const char* field, void** values, int* room, int type) {
            return std::max(0,
                            bcf_get_format_values(header_.get(), record_.get(), field, values, room, type)) /
                   samples_;
        };
        const Index width = per_sample("GT", &scratch_.calls, &scratch_.call_room, BCF_HT_INT);
        if (width == 0 && inheritance_of(chromosome, false) == Inheritance::x_linked)
            fail(path_.string(), ": chromosome X has DS without GT at position ", record_->pos + 1,
                 ", so a male's dosage may run to 1 or to 2; keep GT in the file, or leave X out");
        const Index alternatives = std::max(1, record_->n_allele - 1);
        const bool has_doses = !calls_only_ && per_sample("DS", &scratch_.doses, &scratch_.dose_room,
                                                          BCF_HT_REAL) == alternatives;
        for (Index i = 0; i < samples_; ++i) {
            std::span call(static_cast<const std::int32_t*>(scratch_.calls) + i * width, width);
            call = call.first(std::ranges::find(call, bcf_int32_vector_end) - call.begin());
            dosages[i] = called_dosage(call, allele);
            const double dose = has_doses
                                    ? static_cast<const float*>(scratch_.doses)[i * alternatives + allele - 1]
                                    : missing;
            if (is_missing(dose)) continue;
            const bool is_haploid =
                call.size() == 1 && dose <= 1 && (may_be_haploid || !is_missing(dosages[i]));
            const double ploidy = is_haploid ? 1 : static_cast<double>(std::max<std::size_t>(2, call.size()));
            if (dose < 0 || dose > ploidy + 0.001)
                fail(path_.string(), ": sample '", header_->samples[i], "' has DS = ", dose, " at position ",
                     record_->pos + 1, "; dosages lie from 0 to ", ploidy);
            dosages[i] = std::min(2.0, 2 * dose / ploidy);
        }
    }

    Scratch scratch_;
    Path path_;
    Region region_;

    bool calls_only_;
    Index samples_ = 0;
    std::unique_ptr<htsFile, int (*)(htsFile*)> file_{nullptr, hts_close};
    Handle<bcf_hdr_t> header_{nullptr, bcf_hdr_destroy};
    Handle<bcf1_t> record_{bcf_init(), bcf_destroy};
    Handle<tbx_t> tabix_{nullptr, tbx_destroy};
    Handle<hts_idx_t> index_{nullptr, hts_idx_destroy};
    Handle<hts_itr_t> iterator_{nullptr, hts_itr_destroy};
};

} // namespace detail

/// Uses DS where a sample has it, unless `calls_only`, and GT otherwise.
inline NamedInput read_vcf(const Path& path, const Region& region, bool calls_only = false) {
    detail::VcfReader reader(path, calls_only);
    const Names samples = reader.samples();
    const auto once = [&](const Genome::Visitor& visit) {
        Index visited = 0;
        reader.for_each(
            [&](const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
                ++visited;
                visit(chromosome, variant, read);
            },
            region);
        if (visited == 0 && reader.without_calls > 0)
            fail(path.string(), ": no record of region ", region.text(), " has GT",
                 calls_only ? "" : " or DS");
    };
    return {path, samples, detail::region_of({std::ssize(samples), once}, path, region)};
}

/// The whole file as a Genome, which reads it afresh on each pass.
inline NamedInput open_vcf(const Path& path, bool calls_only = false) {
    const Names samples = detail::VcfReader(path, calls_only).samples();
    return {path, samples, Genome{std::ssize(samples), [=](const Genome::Visitor& visit) {
                                      detail::VcfReader(path, calls_only).for_each(visit);
                                  }}};
}

} // namespace funcge::io
