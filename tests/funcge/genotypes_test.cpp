#include "support/catch.hpp"
#include "support/files.hpp"

#include <funcge/io/genotypes.hpp>
#include <funcge/io/phenotypes.hpp>

namespace {
std::vector<double> flat(const Eigen::MatrixXd& matrix) {
    std::vector<double> values(matrix.data(), matrix.data() + matrix.size());
    std::ranges::replace_if(values, miracle::is_missing, -1);
    return values;
}
} // namespace

TEST_CASE("a .bed file gives the first allele's dosages in a region", "[readers]") {
    namespace files = funcge::io;
    const Scratch scratch;
    scratch.write("g.fam", "f a 0 0 1 -9\nf b 0 0 1 -9\nf c 0 0 1 -9\nf d 0 0 1 -9\nf e 0 0 1 -9\n");
    scratch.write("g.bim", "1\tv1\t0\t100\tA\tG\n2\tv2\t0\t100\tC\tT\n2\tv3\t0\t2000\tG\tA\n");
    // Two bits a sample, the lowest first: 00 is two first alleles, 01 missing, 10 one, 11 none.
    const std::string bed("\x6C\x1B\x01\xFF\x03\xE4\x02\x00\x00", 9);
    scratch.write("g.bed", bed);
    const auto read = [&](const std::string& region) {
        return files::read_genotypes(scratch / "g.bed", files::Region::parse(region));
    };
    CHECK(read("2").samples == miracle::Names{"a", "b", "c", "d", "e"});
    CHECK(flat(std::get<funcge::Genotypes>(read("chr2:100-1,999").input).dosages) ==
          std::vector<double>{2, -1, 1, 0, 1});
    CHECK(std::get<funcge::Genotypes>(read("2").input).variants[1].counted == "G");
    CHECK_THROWS_WITH(read("2:5000-6000"), mentions("holds no variants") && mentions("100 to 2000"));
    CHECK_THROWS_WITH(read("9"), mentions("chromosomes '1', '2'"));
    CHECK_THROWS_WITH(read("2:7"), mentions("CHR:FROM-TO"));
    scratch.write("g.bed", bed.substr(0, 8));
    CHECK_THROWS_WITH(read("1"), mentions("truncated"));
}

TEST_CASE("curves come wide or long, and join phenotypes by id", "[readers]") {
    namespace files = funcge::io;
    const Scratch scratch;
    const files::NamedInput wide = files::read_curves(scratch.write("w", "id,X1,X2.5\nb,1,NA\na,3,4\n"));
    CHECK(std::get<funcge::Curves>(wide.input).positions == std::vector{1.0, 2.5});
    CHECK(flat(std::get<funcge::Curves>(wide.input).values) == std::vector<double>{1, 3, -1, 4});
    const auto long_table = scratch.write("l", "id\tt\tx\ty\na\t5\t1\t7\nb\t0\t2\t8\na\t1\t3\t9\n");
    CHECK(std::get<funcge::Sequences>(files::read_curves(long_table, {"y"}).input)[0].values ==
          std::vector<double>{9, 7});
    CHECK_THROWS_WITH(files::read_curves(long_table), mentions("--value"));
    CHECK_THROWS_WITH(files::read_curves(scratch.write("w", "id\t1\t2\na\t1,234\t5\n")),
                      mentions("decimals or thousands"));

    CHECK_THROWS_WITH(files::read_curves(scratch.write("w", "S1,0.5,0.9,0.1\nS2,1,2,3\n")),
                      mentions("needs a header"));
    CHECK_THROWS_WITH(files::read_curves(scratch.write("w", "id;1.000;1.500\na;0,5;1\n")),
                      mentions("one decimal mark"));
    CHECK_THROWS_WITH(files::read_curves(scratch.write("l", "id,pos,x\na,1.000,\"0,5\"\n")),
                      mentions("one decimal mark"));
    CHECK_THROWS_WITH(files::read_curves(scratch.write("l", "id,age,dose,x\na,1,2,3\n"), {"x"}),
                      mentions("--position"));
    CHECK(std::get<funcge::Sequences>(
              files::read_curves(scratch.write("l", "id,glucose,day\na,5,2\n")).input)[0]
              .positions == std::vector{2.0});

    CHECK_THROWS_WITH(files::read_curves(scratch.write("w", "# only a comment\n")),
                      mentions("needs a column of ids"));

    const auto join = [&](const std::string& text, const files::PhenotypeColumns& columns) {
        return files::join(wide, files::read_phenotypes(scratch.write("p", text)), columns).data;
    };
    const funcge::Data repeated =
        join("id;y;site\nb;2,5;x\nq;0;x\na;1;Y\nb;1,5;y\n", {.outcome = "y", .exposures = {"site"}});
    CHECK(repeated.samples == miracle::Indices{1, 0, 0});
    CHECK(repeated.outcome.values() == std::vector{1.0, 1.5, 2.5});
    CHECK(repeated.exposures[0].categories == miracle::Names{"Y", "Y", "x"});
    const funcge::Data plink =
        join("#FID IID y age\nf a 2 -9\nf b 1 30\n",
             {.family = miracle::Family::binary, .outcome = "y", .covariates = {"age"}});
    CHECK(plink.outcome.values() == std::vector<double>{1, 0});
    CHECK(join("#IID y\na -9\nb 1\n", {.outcome = "y"}).gap(0, true) == "no outcome");
    const miracle::io::Table bare = files::read_phenotypes(scratch.write("p", "0 s1 -9 2\n0 s2 1.5 1\n"));
    CHECK(bare.header == miracle::Names{"FID", "IID", "PHENO1", "PHENO2"});
    CHECK(bare.text("PHENO1") == miracle::Names{"", "1.5"});
    CHECK(files::read_phenotypes(scratch.write("p.fam", "f a 0 0 1 2\nf b 0 0 2 1\n")).text("PHENO1") ==
          miracle::Names{"2", "1"});
    CHECK(files::read_phenotypes(scratch.write("p", "line 2018 2019\nL1 3 4\n")).rows() == 1);
    CHECK(plink.gap(0, true) == "no value of 'age'");
    CHECK_THROWS_WITH(join("id,y\na,1\nb,tall\n", {.outcome = "y"}),
                      mentions("line 3: 'tall' in column 'y'"));
}

TEST_CASE("a .raw file takes its positions from a map or its ids", "[readers]") {
    namespace files = funcge::io;
    const Scratch scratch;
    const auto raw = scratch.write(
        "g.raw",
        "FID IID PAT MAT SEX PHENOTYPE v_1_G v_1_HET v2_C\nf a 0 0 1 -9 2 0 NA\ng a 0 0 1 -9 1 1 0\n");
    CHECK_THROWS_WITH(files::read_genotypes(raw, {"1"}), mentions("no positions"));
    scratch.write("g.bim", "1 v2 0 200 C T\n1 v_1 0 100 A G\n");
    const files::NamedInput input = files::read_genotypes(raw, {"1"});
    const auto& genotypes = std::get<funcge::Genotypes>(input.input);
    CHECK(input.samples == miracle::Names{"f_a", "g_a"});
    CHECK(flat(genotypes.dosages) == std::vector<double>{2, 1, -1, 0});
    CHECK(miracle::concat(genotypes.variants[0].position, genotypes.variants[0].counted,
                          genotypes.variants[0].other) == "100GA");
    const auto by_id = files::read_genotypes(
        scratch.write("h.raw", "FID IID PAT MAT SEX PHENOTYPE 1:50_G(/A) 2:9_C\nf a 0 0 1 -9 2 1\n"), {"1"});
    CHECK(std::get<funcge::Genotypes>(by_id.input).variants.at(0).position == 50);
}

#ifdef MIRACLE_HTSLIB
TEST_CASE("a VCF gives a dosage for each alternative allele", "[readers]") {
    namespace files = funcge::io;
    const Scratch scratch;
    const std::string header =
        "##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description=\"\">\n"
        "##FORMAT=<ID=DS,Number=A,Type=Float,Description=\"\">\n#"
        "CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO";
    const std::string body = "\tFORMAT\ta\tb\tc\nchr1\t10\t.\tA\tG,T\t.\t.\t.\tGT\t1|2\t./"
                             "1\t2\nchr1\t20\t.\tC\tT\t.\t.\t.\tGT:DS\t0/1:0.75\t1/1:.\t./.:.\n"
                             "chr2\t5\t.\tC\tT\t.\t.\t.\tGT\t0/0\t0/0\t0/0\n";
    const auto dosages = [&](const std::string& text, bool calls_only = false) {
        return flat(
            std::get<funcge::Genotypes>(
                files::read_genotypes(scratch.write("g.vcf", text), {"1"}, {.calls_only = calls_only}).input)
                .dosages);
    };
    CHECK(dosages(header + body) == std::vector<double>{1, -1, 0, 1, -1, 2, 0.75, 2, -1});
    CHECK(dosages(header + body, true)[6] == 1);
    CHECK_THROWS_WITH(dosages(header + "\n"), mentions("no samples"));
    CHECK_THROWS_WITH(dosages(header + body + "chr1\t30\t.\tC\tT\t.\t.\t.\tGT\t0/0\n"),
                      mentions("record 4 is malformed"));
}
#endif
