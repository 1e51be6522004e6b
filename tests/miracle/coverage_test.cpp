#include "support/catch.hpp"
#include "support/files.hpp"

#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>

using namespace miracle;

TEST_CASE("every layout of calls gives the same betas and depths", "[readers]") {
    const Scratch scratch;
    const io::BetaOptions options{
        .positions = io::read_positions(scratch.write(
            "manifest.csv", "IlmnID,CHR,MAPINFO\ncg001,1,100\ncg002,X,200\ncg003,1,102\ncg004,,\n"))};
    // cg001 has 3 of 4 reads methylated, cg002 none of 1, and cg003 no read.
    const std::string calls = GENERATE(
        // modkit: both strands, with 5hmC, and with the spaces of its early versions
        "chr1\t99\t100\th\t2\t+\t99\t100\t255,0,0\t2\t50.00\t1\t0\t1\t0\t0\t0\t0\n"
        "chr1\t99\t100\tm\t2\t+\t99\t100\t255,0,0\t2\t50.00\t1\t0\t1\t0\t0\t0\t0\n"
        "chr1\t100\t101\tm\t2\t-\t100\t101\t255,0,0\t2\t50.00\t1\t1\t0\t0\t0\t0\t0\n"
        "chr1\t101\t102\ta\t9\t+\t101\t102\t255,0,0\t9\t0.00\t0\t9\t0\t0\t0\t0\t0\n"
        "chrX\t199\t200\tm,CG,0\t1\t.\t199\t200\t255,0,0\t1 0.00 0 1 0 0 0 0 0\n",
        // ENCODE
        "track "
        "name=x\nchr1\t99\t100\t.\t4\t+\t99\t100\t0,0,0\t4\t75\nchrX\t200\t201\t.\t1\t-\t200\t201\t0,0,"
        "0\t1\t0\n",
        // Bismark: by strand, with merged strands, and from 0
        "1\t100\t100\t100\t2\t0\r\n1\t101\t101\t50\t1\t1\r\n2\t100\t100\t0\t0\t7\r\nX\t200\t200\t0\t0\t1\r\n",
        "1\t100\t101\t75\t3\t1\nx\t200\t201\t0\t0\t1\n",
        "1\t99\t100\t100\t2\t0\n1\t100\t101\t50\t1\t1\nX\t199\t200\t0\t0\t1\n");
    const auto path = scratch.write("S1.bismark.cov", calls);
    const Betas betas = io::read_betas(GENERATE(false, true) ? path : path.parent_path(), options);
    REQUIRE(betas.probes() == Names{"cg001", "cg002", "cg003"});
    CHECK(betas.samples() == Names{"S1"});
    CHECK(betas(0, 0) == 0.75);
    CHECK(*betas.depths()->at(0, 0) == 4);
    CHECK(betas(0, 1) == 0);
    CHECK(is_missing(betas(0, 2)));

    CHECK_THROWS_WITH(io::read_betas(path), mentions("--positions"));
    CHECK_THROWS_WITH(io::read_betas(scratch.write("other.cov", "1\t7\t7\t100\t1\t0\n"), options),
                      mentions("genome build"));
    CHECK_THROWS_WITH(io::read_betas(scratch.write("cut.cov", calls + calls + "1\t100\t100\t5"), options),
                      mentions("no row of"));
}

TEST_CASE("shares of a few reads are told from an array's betas, and from its failed probes", "[readers]") {
    const Scratch scratch;
    const Betas betas = io::read_betas(scratch.write("betas.tsv", "probe\treads\tshallow\tarray\tfailed\n"
                                                                  "cg001\t1\t0.3333\t0.8127\t0\n"
                                                                  "cg002\t0\t1\t0.5\t0\n"
                                                                  "cg003\tNA\t0.1429\t0.0713\t0.9312\n"
                                                                  "cg004\t0\t0\t0.3391\t0\n"));
    for (Index i = 0; i < 4; ++i) CHECK(is_sequenced(betas, i) == (i < 2));
}
