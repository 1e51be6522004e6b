// libFuzzer targets for our own parsers; FUZZ_TARGET picks one. A DataError is the right answer to
// bad input, and any other exception, crash, hang or large allocation is a fault.

#include "common/config_file.hpp"
#include "support/files.hpp"

#include <funcge/io.hpp>
#include <miracle/io.hpp>

namespace {

namespace files = funcge::io;

const Scratch& scratch() {
    static const Scratch directory;
    return directory;
}

void attempt(const std::function<void()>& read) {
    try {
        read();
    } catch (const miracle::DataError&) {
    }
}

/// One input stands for several files, with "%%" between them.
void write_parts(const std::string& bytes, const miracle::Names& names) {
    std::size_t start = 0;
    for (const auto& name : names) {
        const std::size_t end =
            &name == &names.back() ? bytes.size() : std::min(bytes.find("%%", start), bytes.size());
        scratch().write(name, bytes.substr(start, end - start));
        start = std::min(end + 2, bytes.size());
    }
}

void fuzz_methylation(const std::string& bytes) {
    write_parts(bytes, {"table", "sheet"});
    const auto table = scratch() / "table";
    attempt([&] {
        miracle::io::read_cohort({"c", table, bytes.size() % 2 == 0 ? scratch() / "sheet" : ""},
                                 {.adjust = {"age"}}, {.execution = {.threads = 1}});
    });
    attempt([&] { miracle::io::read_annotation(table); });
    attempt([&] { miracle::io::read_knowledge(scratch() / "sheet", table); });
    attempt([&] { miracle::io::read_gmt(table); });
    attempt([&] {
        miracle::io::read_betas(table, {.execution = {.threads = 1},
                                        .positions = miracle::io::read_positions(scratch() / "sheet")});
    });
    if (!bytes.starts_with("\x93NUMPY")) return;
    write_parts(bytes, {"x.npy", "x.samples.txt", "x.probes.txt"});
    attempt([&] { miracle::io::read_betas(scratch() / "x.npy", {.execution = {.threads = 1}}); });
}

void fuzz_genetics(const std::string& bytes) {
    write_parts(bytes, {"g.raw", "g.bim", "g.fam", "g.bed"});
    const auto first = scratch() / "g.raw";
    attempt([&] {
        files::join(files::read_curves(first), files::read_phenotypes(scratch() / "g.bim"),
                    {.outcome = "y", .exposures = {"z"}});
    });
    attempt([&] { files::read_genes(first); });
    attempt([&] { files::read_windows(first); });
    attempt([&] { files::read_kinship(first, {"a", "b"}); });
    attempt([&] { files::read_raw(first, {"1"}); });
    attempt([&] { files::read_bed(scratch() / "g.bed", {"1"}); });
    if (bytes.starts_with("##fileformat=VCF"))
        attempt([&] { files::read_genotypes(scratch().write("g.vcf", bytes), {"1"}); });
}

void fuzz_config(const std::string& bytes) {
    try {
        attempt([&] { tools::read_config(scratch().write("config", bytes), "cv", {"cv", "train"}); });
    } catch (const std::invalid_argument&) { // a config file is the user's own words
    }
}

/// The checksum is repaired, or no change would get past it.
void fuzz_archives(std::string bytes) {
    if (bytes.size() >= 16) {
        const std::uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size() - 16);
        std::memcpy(&bytes[bytes.size() - 16], &checksum, sizeof checksum);
    }
    const auto path = scratch().write("archive", bytes);
    attempt([&] { miracle::io::load_model(path); });
    attempt([&] { miracle::io::open_packed(path); });
    attempt([&] { files::load_model(path); });
    attempt([&] { miracle::io::merge_shards(scratch().write("1.shard", bytes).parent_path(), 0); });
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const std::map<std::string, std::function<void(const std::string&)>> targets{
        {"methylation", fuzz_methylation},
        {"genetics", fuzz_genetics},
        {"archives", fuzz_archives},
        {"config", fuzz_config}};
    static const char* const chosen = std::getenv("FUZZ_TARGET");
    targets.at(chosen != nullptr ? chosen
                                 : "methylation")(std::string(reinterpret_cast<const char*>(data), size));
    return 0;
}
