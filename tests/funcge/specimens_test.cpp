// Real files, against what PLINK and bcftools read from them.

#include "support/catch.hpp"

#include <funcge/io/genotypes.hpp>

#include <fstream>
#include <iostream>

namespace {
const std::filesystem::path specimens = std::filesystem::path(MIRACLE_DATA) / "formats" / "genotypes";

/// Catch2 2 cannot skip, so these tests run apart, and leave with the status that CTest reports as skipped.
void skip_without_specimens() {
    if (std::filesystem::is_directory(specimens)) return;
    std::cout << "skipped: the real data are not beside the checkout\n" << std::flush;
    std::_Exit(77);
}

funcge::Genotypes specimen(const std::string& name, const std::string& region,
                           const funcge::io::GenotypeOptions& options = {}) {
    return std::get<funcge::Genotypes>(
        funcge::io::read_genotypes(specimens / name, funcge::io::Region::parse(region), options).input);
}

bool same(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b) {
    const auto close = [](double x, double y) {
        return miracle::is_missing(x) ? miracle::is_missing(y) : std::abs(x - y) < 1e-6;
    };
    return a.size() > 0 && std::equal(a.data(), a.data() + a.size(), b.data(), b.data() + b.size(), close);
}
} // namespace

TEST_CASE("real .bed files equal PLINK's own .raw", "[.][specimens]") {
    skip_without_specimens();
    for (const auto& [bed, raw, region] :
         {std::array<std::string, 3>{"plink_vcf_lct/LCT", "derived/LCT.raw.gz", "2"},
          {"plink_ibd/sample", "derived/ibd_sample.raw", "0"},
          {"plink_arabidopsis/chr1", "plink_arabidopsis/chr1.raw", "1"}})
        CHECK(same(specimen(bed, region).dosages,
                   specimen(raw, region, {.map = specimens / (bed + ".bim")}).dosages));
}

#ifdef MIRACLE_HTSLIB
TEST_CASE("real VCFs equal bcftools' calls and dosages", "[.][specimens]") {
    skip_without_specimens();
    const auto expected = [](const std::string& name, std::size_t step, bool doses) {
        std::vector<double> values;
        miracle::io::RecordReader reader(specimens / "derived" / name);
        for (miracle::io::Record record; reader.next(record);) {
            const miracle::Names fields = miracle::io::split_fields("", record, '\t');
            for (std::size_t allele = 1; allele <= miracle::io::split_list(fields[3], ",").size(); ++allele)
                for (std::size_t k = 4; k < fields.size(); k += step) {
                    const miracle::Names call = miracle::io::split_list(fields[k], "/|");
                    if (doses) values.push_back(std::stod(fields[k + 1]));
                    else
                        values.push_back(call[0] == "." ? miracle::missing
                                                        : static_cast<double>(std::ranges::count(
                                                              call, std::to_string(allele))));
                }
        }
        return Eigen::MatrixXd(miracle::as_vector(values));
    };
    const funcge::Genotypes whole = specimen("vcf_1000g/chr22.vcf.gz", "22");
    CHECK(same(whole.dosages, expected("chr22.GT_DS.tsv.gz", 2, true)));
    CHECK(same(specimen("vcf_1000g/chr22.vcf.gz", "22", {.calls_only = true}).dosages,
               expected("chr22.GT_DS.tsv.gz", 2, false)));
    CHECK(same(specimen("vcf_1000g/hapmap_exome_chr22.vcf.gz", "22").dosages,
               expected("hapmap_exome_chr22.GT.tsv.gz", 1, false)));
    const std::string region =
        miracle::concat("22:", whole.variants[100].position, "-", whole.variants[199].position);
    CHECK(same(specimen("vcf_1000g/chr22.vcf.gz", region).dosages, whole.dosages.middleCols(100, 100)));
}

TEST_CASE("the specification's valid VCFs are read, or refused for a true reason", "[.][specimens]") {
    skip_without_specimens();
    int read = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(specimens / "vcf_hts_specs")) {
        if (entry.path().extension() != ".vcf") continue;
        std::string chromosome = "1";
        std::ifstream file(entry.path());
        for (std::string line; std::getline(file, line);)
            if (!line.empty() && line[0] != '#')
                chromosome = funcge::io::chromosome_name(line.substr(0, line.find('\t')));
        try {
            funcge::io::read_genotypes(entry.path(), {chromosome});
            ++read;
        } catch (const miracle::DataError& error) {
            CHECK_THAT(error.what(), mentions("no samples") || mentions("no variants") || mentions("has GT"));
        }
    }
    CHECK(read > 20);
}
#endif
