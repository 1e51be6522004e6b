#include "support/catch.hpp"
#include "support/files.hpp"

#include <miracle/formats/table_writer.hpp>
#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>

using namespace miracle;

namespace {
std::string as_utf16(const std::string& ascii, bool little_endian) {
    std::string bytes = little_endian ? "\xFF\xFE" : "\xFE\xFF";
    for (const char c : ascii) bytes += little_endian ? std::string{c, '\0'} : std::string{'\0', c};
    return bytes;
}

std::string gzipped(const Scratch& scratch, const std::string& text) {
    gzFile file = gzopen((scratch / "packed.gz").c_str(), "wb");
    gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
    gzclose(file);
    return contents(scratch / "packed.gz");
}

const std::string clean_betas = "probe\tS1\tS2\tS3\ncg001\t0.1\t0.25\t1\ncg002\tNA\t0.5\t0\n";
} // namespace

TEST_CASE("betas read the same however they were saved", "[readers]") {
    const Scratch scratch;
    const Names spellings{
        clean_betas,
        gzipped(scratch, clean_betas),
        "\xEF\xBB\xBF" + clean_betas,
        as_utf16(clean_betas, true),
        as_utf16(clean_betas, false),
        "probe,S1,S2,S3\r\ncg002,,0.5,0\r\ncg001,1e-1,.25,1.0",
        "probe,S1,S2,S3\rcg001,0.1,0.25,1\rcg002,NaN,0.5,0\r",
        "sep=;\nprobe;S1;S2;S3\ncg001;0,1;0,25;1\n;;;\ncg002;#N/A;0,5;0\n",
        "\"\",\"S1\",\"S2\",\"S3\"\n\"cg001\",0.1,0.25,1\n\"cg002\",NA,0.5,0\n",
        "\"\",\"probe\",\"S1\",\"S2\",\"S3\"\n\"1\",\"cg001\",0.1,0.25,1\n\"2\",\"cg002\",NA,0.5,0\n",
        "\"S1\" \"S2\" \"S3\"\n\"cg001\" 0.1 0.25 1\n\"cg002\" NA 0.5 0\n",
        "S1,S2,probe,S3\n0.1,0.25,cg001,1\nNA,0.5,cg002,0\n",
        "S1\tS2\tS3\ncg001\t0.1\t0.25\t1\ncg002\tNA\t0.5\t0\n",
        "id\tcg001\tcg002\nS1\t0.1\tnull\nS2\t0.25\t0.5\nS3\t1\t0\n",
        "My study,,,\n# it's \"raw\n\nprobe , S1,S2 ,S3,\n CG001 , 0.1,\"0.25\" ,1,\n\n# "
        "note\ncg002,n/a,0.5,0,\n",
        "ID_REF\tS1\tDetection Pval\tS2\tDetection "
        "Pval\tS3\tS3.Detection.Pval\ncg001\t0.1\t0\t0.25\t0\t1\t0\ncg002\t\t0.9\t0.5\t0\t0\t0\n",
        "TargetID\tS1.AVG_Beta\tS1.Signal_A\tS2.AVG_Beta\tS3.AVG_Beta\tCHR\ncg001\t0.1\t900\t0."
        "25\t1\tX\ncg002\t\t7\t0.5\t0\t2\n",
        "probe\tS1\tS2\tS3\ncg001_TC21\t0.05\t0.25\t1\ncg002_BC11\tNA\t0.5\t0\ncg001_TC22\t0.15\tNA\t1\n",
        "!Series_title\t\"x\"\n!series_matrix_table_begin\n" + clean_betas + "!series_matrix_table_end\n"};
    for (const auto& text : spellings) {
        CAPTURE(text);
        const Betas betas = io::read_betas(scratch.write("betas", text));
        REQUIRE(betas.samples() == Names{"S1", "S2", "S3"});
        REQUIRE(betas.probes() == Names{"cg001", "cg002"});
        CHECK(std::vector{betas(0, 0), betas(1, 0), betas(2, 0), betas(1, 1), betas(2, 1)} ==
              std::vector{0.1, 0.25, 1.0, 0.5, 0.0});
        CHECK(is_missing(betas(0, 1)));
    }
}

TEST_CASE("a table of many blocks arrives whole, in either orientation", "[readers]") {
    const Scratch scratch;
    constexpr Index probes = 2 * BetaCodes::block_probes + 77;
    constexpr Index samples = 45;
    const auto beta = [](Index sample, Index probe) {
        return static_cast<double>((31 * probe + 977 * sample) % 10'001) / 1e4;
    };
    const auto probe_at = [&](Index position) { return position * 7919 % probes; };
    const bool probes_in_rows = GENERATE(true, false);
    std::ostringstream text;
    for (Index r = -1; r < (probes_in_rows ? probes : samples); ++r, text << '\n')
        for (Index c = -1; c < (probes_in_rows ? samples : probes); ++c) {
            const auto [position, sample] = probes_in_rows ? std::pair(r, c) : std::pair(c, r);
            text << (c < 0 ? "" : "\t");
            if (position < 0) text << "S" << sample;
            else if (sample < 0) text << "cg" << 100'000 + probe_at(position);
            else text << beta(sample, probe_at(position));
        }
    const Betas betas = io::read_betas(scratch.write("betas", text.str()),
                                       {.scratch_directory = GENERATE(true, false) ? scratch / "" : ""});
    REQUIRE(betas.probe_count() == probes);
    Index wrong = 0;
    for (Index sample = 0; sample < samples; ++sample)
        for (Index probe = 0; probe < probes; ++probe)
            wrong += betas(sample, probe) == beta(sample, probe) ? 0 : 1;
    CHECK(wrong == 0);
}

TEST_CASE("bad betas get the file, the line and the cause", "[readers]") {
    const Scratch scratch;
    const std::string packed = gzipped(scratch, clean_betas);
    const std::vector<std::pair<std::string, std::string>> faults{
        {"", "the file is empty"},
        {"probe\tS1\n", "no rows"},
        {clean_betas + "cg003\t0.1\t0.2x\t0.3\n",
         "line 4: the value in column 'S2' is '0.2x', which is not a number"},
        {clean_betas + "cg003\t0.1\tinf\t0.3\n", "not a number"},
        {clean_betas + "cg003\t0.1\n", "line 4: the row has 2 fields, but the header on line 1 has 4"},
        {clean_betas + "cg003\t0.1\t0.1\t0.1\t0.1\n", "line 4: the row has 5 fields"},
        {clean_betas + "cg001\t0.1\t0.1\t0.1\n", "probe ids occur more than once: 'cg001'"},
        {clean_betas + "cg003\t\"0.1\t0.1\t0.1\n", "line 4: a quote is never closed"},
        {"probe\tS1\tS1\ncg001\t0.1\t0.2\n", "sample ids occur more than once: 'S1'"},
        {"cg001\t0.1\t0.2\ncg002\t0.3\t0.4\n", "needs a header"},
        {"probe\tS1\tS2\ncg001\t-3.1\t2.2\n", "M-values"},
        {"probe\tS1\tS2\ncg001\t31\t82.5\n", "percentages"},
        {"probe\tS1\tS2\ncg001\t3100\t825\n", "intensities"},
        {"ID_REF\tS1 Methylated Signal\tS1 Detection Pval\ncg001\t1\t0\n", "intensities"},
        {"!Series_title\t\"x\"\n!series_matrix_table_begin\n\"ID_REF\"\t\"S1\"\n!series_matrix_table_end\n",
         "supplementary files"},
        {"!Series_title\t\"x\"\n!series_matrix_table_begin\n" + clean_betas, "truncated"},
        {packed.substr(0, packed.size() - 5), "truncated"},
        {std::string("PK\3\4\0\0", 6), "not a text table"}};
    for (const auto& [text, cause] : faults) {
        CAPTURE(text);
        CHECK_THROWS_WITH(io::read_betas(scratch.write("faulty.tsv", text)),
                          mentions("faulty.tsv") && mentions(cause));
    }
    CHECK(io::read_betas(scratch.write("m", "probe\tS1\tS2\ncg001\t-2\t0\n"), {.m_values = true})(0, 0) ==
          0.2);
    CHECK_THROWS_WITH(io::read_betas(scratch.write("b", clean_betas), {.m_values = true}),
                      mentions("not M-values"));
}

TEST_CASE("labels are matched to samples by name", "[readers]") {
    const Scratch scratch;
    const auto labels = [&](const std::string& sheet, const io::SheetColumns& columns = {},
                            const std::string& betas = clean_betas) {
        std::vector<double> values =
            io::read_cohort({"c", scratch.write("betas", betas), scratch.write("sheet", sheet)}, columns)
                .cohort.labels;
        std::ranges::replace_if(values, is_missing, -1);
        return values;
    };
    using Labels = std::vector<double>;
    CHECK(labels("Sample\tLabel\nS3\t1\nS9\t0\nS1\t0\n") == Labels{0, -1, 1});
    CHECK(labels("label;name\nCase;s1\ncontrol;S2\nNA;S3\n") == Labels{1, 0, -1});
    CHECK(labels("\"sample\" \"label\"\n\"1\" \"S1\" 1\n\"2\" \"S2\" 0\n") == Labels{1, 0, -1});
    CHECK(labels("sample,label\nS1,1\nS2,0\n", {}, "probe,S1,S2\ncg001,NA,0.2\ncg002,NA,0.1\n") ==
          Labels{-1, 0});
    const std::string words = "sample,label\nS1,RA\nS2,healthy\nS3,SLE\n";
    CHECK(labels(words, {.classes = {{"ra"}, {"Healthy"}}}) == Labels{1, 0, -1});
    CHECK_THROWS_WITH(labels(words), mentions("line 2") && mentions("--case"));
    CHECK_THROWS_WITH(labels(words, {.classes = {{"RA"}}}), mentions("--control"));
    CHECK_THROWS_WITH(labels("sample,label\nS1,1\nS2,2\n"), mentions("--case"));
    CHECK_THROWS_WITH(labels("sample,label\nS1,1\nS1,0\n"),
                      mentions("line 3: sample 'S1' has a different row on line 2"));
    CHECK_THROWS_WITH(labels("sample,label\nA,1\nB,0\n"),
                      mentions("no sample ids in common") && mentions("'A'") && mentions("'S1'"));
    CHECK_THROWS_WITH(labels("sample,status\nS1,1\n"), mentions("no column 'label'"));

    const std::string from_r = "probe,X57_R01C01,TCGA.AA.1\ncg001,0.1,0.2\n";
    CHECK(labels("sample,label\nTCGA-AA-1,1\n57_R01C01,0\n", {}, from_r) == Labels{0, 1});
    CHECK_THROWS_WITH(labels("sample,label\nTCGA-AA-1,1\nTCGA AA 1,0\n", {}, from_r),
                      mentions("could be either"));
    CHECK(labels("[Header],,,\nDate,today,,\n[Data],,,\nSample_Name,Sentrix_ID,Sentrix_Position,label\na,57,"
                 "R01C01,1\n",
                 {}, from_r) == Labels{1, -1});

    const std::string series = "!Sample_geo_accession\t\"S1\"\t\"S2\"\t\"S3\"\n"
                               "!Sample_characteristics_ch1\t\"state: RA\"\t\"age: 3\"\t\"state: RA\"\n"
                               "!Sample_characteristics_ch1\t\"age: 5\"\t\"state: normal\"\t\"\"\n"
                               "!series_matrix_table_begin\n" +
                               clean_betas + "!series_matrix_table_end\n";
    CHECK(io::read_cohort({"c", scratch.write("series", series)}, {.label = "state", .classes = {{"RA"}}})
              .cohort.labels == Labels{1, 0, 1});
}

TEST_CASE("annotations and gene sets come in their usual layouts", "[readers]") {
    const Scratch scratch;
    const Names layouts{
        "probe\tgenes\ncg001\tA;B\ncg002\t\n",
        "cg001\tA\ncg001\tB\ncg002\n",
        "probe,genes\ncg001,A;B\ncg002,NA\n",
        "probe;genes\ncg001;\"A;B\"\ncg002;\n",
        "Illumina, "
        "Inc.,,\n[Heading],,\n[Assay],,\nIlmnID,Name,CHR,UCSC_RefGene_Name\ncg001_TC21,cg001,1,A;A;B\ncg002_"
        "BC11,cg002,2,\n[Controls],,\n1,x,y,z\n",
        "^PLATFORM = GPL1\n#ID = id\n!platform_table_begin\nID\tCHR\tSymbol\ncg001\t1\tA /// "
        "B\ncg002\t1\t\n!platform_table_end\n",
        "Composite Element "
        "REF\tBeta_value\tChromosome\tGene_Symbol\ncg001\t0.5\tchr1\tA;B;B\ncg002\tNA\t*\t.\n"};
    for (const auto& text : layouts) {
        CAPTURE(text);
        CHECK((io::read_annotation(scratch.write("a", text)) ==
               Annotation{{"cg001", {"A", "B"}}, {"cg002", {}}}));
    }
    CHECK((io::read_annotation(scratch.write("a", "probe\tgene\tstrength\ncg001\tA\t0.5\ncg001\tB\t1\n")) ==
           Annotation{{"cg001", {{"A", 0.5F}, "B"}}}));
    CHECK_THROWS_WITH(io::read_annotation(scratch.write("a", "cg001\tA\t0.5\ncg002\tB\t7\n")),
                      mentions("line 2: the strength '7'"));
    CHECK_THROWS_WITH(io::read_annotation(scratch.write("a", "gene\nA\nB\n")),
                      mentions("a column of probes"));
    CHECK_THROWS_WITH(io::read_annotation(scratch.write("a", "IlmnID,Name,CHR,MAPINFO\ncg001,cg001,1,5\n")),
                      mentions("no column holds genes"));

    const auto sets =
        io::read_gmt(scratch.write("g", "first set\t\tA\tB:0.5\tHGNC:12\t\r\n\r\nsecond\turl\tC\r\n"));
    REQUIRE(sets.size() == 2);
    CHECK(sets[0].name == "first set");
    CHECK((sets[0].genes == std::vector<GeneLink>{"A", {"B", 0.5F}, "HGNC:12"}));
    CHECK_THROWS_WITH(io::read_gmt(scratch.write("g", "set A B\n")), mentions("line 1") && mentions("tabs"));
}

TEST_CASE("a NumPy matrix is read in either order, and its header is not trusted", "[readers]") {
    const Scratch scratch;
    scratch.write("x.samples.txt", "S1\r\nS2\r\nS3\r\n");
    scratch.write("x.probes.txt", "cg001\ncg002\n");
    const auto read = [&](const std::string& order, const std::string& shape,
                          const std::vector<float>& values) {
        const std::string header =
            "{'descr': '<f4', 'fortran_order': " + order + ", 'shape': (" + shape + "), }  \n";
        const std::string start =
            std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0';
        return io::read_betas(scratch.write(
            "x.npy",
            start + header + std::string(reinterpret_cast<const char*>(values.data()), 4 * values.size())));
    };
    const std::vector<float> by_probe{0.1F, 0.25F, 1, std::nanf(""), 0.5F, 0};
    const std::vector<float> by_sample{0.1F, std::nanf(""), 0.25F, 0.5F, 1, 0};
    for (const Betas& betas : {read("False", "2, 3", by_probe), read("True", "3, 2", by_probe),
                               read("False", "3, 2", by_sample)}) {
        CHECK(std::vector{betas(0, 0), betas(1, 0), betas(2, 0), betas(1, 1)} ==
              std::vector{0.1, 0.25, 1.0, 0.5});
        CHECK(is_missing(betas(0, 1)));
    }
    CHECK_THROWS_WITH(read("False", "2, 3", {0.1F}), mentions("truncated"));
    CHECK_THROWS_WITH(read("False", "6,", by_probe), mentions("1 axes"));
    CHECK_THROWS_WITH(read("False", "99999999999, 99999999999", by_probe),
                      mentions("but there are 2 probe ids"));
}

TEST_CASE("awkward names stay text in our tables, and come back", "[readers]") {
    const Scratch scratch;
    const Names names{"=SUM(A1)",
                      "+1",
                      "-x",
                      "@a",
                      "a\tb",
                      "say \"hi\"",
                      "two\rlines",
                      "'=quoted",
                      "#3",
                      "it's",
                      std::string(1 << 20, 'x')};
    io::OutputFile file(scratch / "table");
    io::TableWriter writer(file, {"name", "value"});
    for (const auto& name : names) writer.row(name, -1.5);
    file.commit();
    CHECK(contents(scratch / "table").starts_with("name\tvalue\n'=SUM(A1)\t-1.5\n'+1\t-1.5\n'-x\t"));
    CHECK((io::Table::read(scratch / "table").text("name") == names));
}

TEST_CASE("input past the limits is refused", "[readers]") {
    const Scratch scratch;
    CHECK_THROWS_WITH(io::read_betas(scratch.write("long", std::string(io::max_line_bytes + 1, 'x'))),
                      mentions("limit of 64 MiB"));
    std::string wide;
    for (std::size_t column = 0; column <= io::max_columns; ++column) wide += "a\t";
    CHECK_THROWS_WITH(io::read_betas(scratch.write("wide", wide + "\n" + wide)),
                      mentions("more columns than the limit"));
}

TEST_CASE("samples are kept when only some of their ids end in AVG_Beta", "[readers]") {
    const Scratch scratch;
    const auto path =
        scratch.write("betas.tsv", "probe\tGSM1\tA.AVG_Beta\tA.Score\tMAPINFO\ncg001\t0.1\t0.2\t0.5\t77\n");
    CHECK(io::read_betas(path).samples() == Names{"GSM1", "A.AVG_Beta"});
}
