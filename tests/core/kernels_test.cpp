#include "support/numerics.hpp"

#include <miracle/core/layers/dense.hpp>
#include <miracle/core/layers/sliced.hpp>
#include <miracle/data/batch.hpp>
#include <miracle/data/passes.hpp>

namespace {

template <class T>
constexpr double tolerance = sizeof(T) == 4 ? 2e-4 : 1e-11;

struct Edge {
    Index output;
    Index input;
    double strength;
};

/// A layer's product and gradients for the adjoint `dy`.
template <class T>
struct Results {
    Matrix<T> y, dx, dw, db;
    bool operator==(const Results&) const = default;
};

template <class T, class Layer>
Results<double> by_plain_loops(const std::vector<Edge>& edges, const Layer& layer, const Matrix<T>& x,
                               const Matrix<T>& dy) {
    Results<double> want{Eigen::MatrixXd::Zero(dy.rows(), dy.cols()),
                         Eigen::MatrixXd::Zero(x.rows(), x.cols()),
                         Eigen::MatrixXd::Zero(std::ssize(edges), 1), Eigen::MatrixXd::Zero(dy.rows(), 1)};
    for (Index i = 0; i < x.cols(); ++i) {
        for (Index r = 0; r < dy.rows(); ++r) {
            want.y(r, i) = layer.bias.values()[r];
            want.db(r) += dy(r, i);
        }
        for (Index e = 0; e < std::ssize(edges); ++e) {
            const auto [output, input, strength] = edges[e];
            want.y(output, i) += strength * layer.weights.values()[e] * x(input, i);
            want.dx(input, i) += strength * layer.weights.values()[e] * dy(output, i);
            want.dw(e) += strength * dy(output, i) * x(input, i);
        }
    }
    return want;
}

template <class T, class Layer>
void check_layer(Layer layer, const std::vector<Edge>& edges, Index inputs, Index batch, Random& random) {
    randomise<T>({&layer.weights, &layer.bias}, random);
    const Matrix<T> x = random_matrix<T>(inputs, batch, random);
    const Matrix<T> dy = random_matrix<T>(layer.bias.size(), batch, random);
    const Results<double> want = by_plain_loops(edges, layer, x, dy);
    Results<T> on_one_thread;
    for (const Execution& execution : every_execution()) {
        CAPTURE(name(execution.instructions), execution.threads, batch);
        layer.weights.gradient().setZero();
        layer.bias.gradient().setZero();
        Tape<T> tape(execution);
        const Var<T> in = tape.input(x);
        const Var<T> y = layer(tape, in);
        tape.backward(multiply(tape, y, tape.constant(dy)));
        const Results<T> got{y.matrix(), tape.gradient(in), layer.weights.gradient(), layer.bias.gradient()};
        CHECK(largest_difference(got.y, want.y) < tolerance<T>);
        CHECK(largest_difference(got.dx, want.dx) < tolerance<T>);
        CHECK(largest_difference(got.dw, want.dw) < tolerance<T>);
        CHECK(largest_difference(got.db, want.db) < tolerance<T>);
        if (execution.threads == 1) on_one_thread = got;
        else CHECK((got == on_one_thread));
    }
}

template <class T>
std::vector<Edge> edges_of(const Mask<T>& mask, bool rows_are_outputs) {
    std::vector<Edge> edges;
    for (Index r = 0; r < mask.rows(); ++r)
        for (typename SparseMatrix<T>::InnerIterator it(mask.matrix(), r); it; ++it)
            edges.push_back(rows_are_outputs ? Edge{r, it.col(), it.value()} : Edge{it.col(), r, it.value()});
    return edges;
}

/// Betas of samples × sites in steps of 0.0001, with some missing.
Eigen::MatrixXd random_betas(Index samples, Index sites, Random& random) {
    Eigen::MatrixXd betas(samples, sites);
    for (Index i = 0; i < betas.size(); ++i)
        betas(i) = random.uniform() < 0.1 ? missing : static_cast<double>(random.below(10'001)) / 1e4;
    return betas;
}

Names numbered(Index count) {
    Names names;
    for (Index i = 0; i < count; ++i) names.push_back(std::to_string(i));
    return names;
}

Betas coded(const Eigen::MatrixXd& values) {
    const BetaCodes codes(values.rows(), values.cols());
    for (Index i = 0; i < values.rows(); ++i)
        for (Index j = 0; j < values.cols(); ++j)
            if (!is_missing(values(i, j))) *codes.at(i, j) = encode_beta(values(i, j));
    return {codes, numbered(values.rows()), numbered(values.cols())};
}

/// rows × samples, from fill(first row, tile).
template <class T, class Fill>
Matrix<T> materialise(Index rows, Index samples, const Fill& fill) {
    Buffer<T> room(tile_rows * padded<T>(samples));
    Matrix<T> whole(rows, samples);
    for (Index first = 0; first < rows; first += tile_rows) {
        const Block<T> tile{room.data(), std::min(tile_rows, rows - first), samples};
        fill(first, tile);
        whole.middleRows(first, tile.rows) = as_matrix(tile);
    }
    return whole;
}

/// Rows with no edge, one and several, on nodes with a few rows and with more than a slice holds.
template <class T>
std::shared_ptr<const Slices<T>> random_slices(Index rows, Index cols, bool binary, Random& random) {
    std::vector<Eigen::Triplet<T>> edges;
    for (Index row = 0; row < rows; ++row)
        for (Index k = 0; k < std::array{1, 1, 2, 1, 0, 1, 1, 3, 1}[row % 9]; ++k)
            edges.emplace_back(row,
                               static_cast<Index>(std::pow(random.uniform(), 4) * static_cast<double>(cols)),
                               binary ? 1 : random.uniform());
    SparseMatrix<T> matrix(rows, cols);
    matrix.setFromTriplets(edges.begin(), edges.end(), [](T first, T) { return first; });
    return std::make_shared<const Slices<T>>(Mask<T>(matrix));
}

/// A batch of random betas, whose inputs are 2 (beta − ½).
template <class T>
struct RandomBatch {
    Eigen::MatrixXd values;
    Scaling<T> scaling;
    std::optional<SlicedFeed<T>> feed;
    Batch<T> batch{{}};

    RandomBatch(const std::shared_ptr<const Slices<T>>& slices, Index samples, Random& random)
        : values(random_betas(samples, slices->mask.rows(), random)), scaling(values.cols(), 0) {
        std::ranges::fill(scaling.mean, T(0.5));
        std::ranges::fill(scaling.factor, T(2));
        const Indices all = sequence(values.cols());
        feed.emplace(Feed<T>(coded(values), {all.begin(), all.end()}, scaling, Eigen::MatrixXd(samples, 0)),
                     slices)
            .keep(sequence(samples / 2), {});
        for (Index i = 0; i < samples; ++i) batch.add(*feed, i);
        batch.load();
    }
};

/// Those of every_execution(), and more threads than there are parts of the work.
std::vector<Execution> with_many_threads() {
    std::vector<Execution> all = every_execution();
    for (const int threads : {16, 64}) all.push_back({.threads = threads, .parallel_work = 0});
    return all;
}

} // namespace

TEMPLATE_TEST_CASE("sparse and dense kernels equal plain loops", "[kernels]", float, double) {
    using T = TestType;
    const Index batch = GENERATE(1, 7, 32, 129);
    Random random(batch);
    for (const bool binary : {true, false}) {
        const Mask<T> mask = random_mask<T>(83, 61, 0.2, binary, random);
        check_layer<T>(MaskedLayer<T>(mask), edges_of(mask, true), 61, batch, random);
        // Rows longer than a chunk of edges, and very short ones in the transpose.
        const Mask<T> flat = random_mask<T>(9, 700, 0.45, binary, random);
        check_layer<T>(MaskedLayer<T>(flat), edges_of(flat, true), 700, batch, random);
    }
    check_layer<T>(MaskedLayer<T>(random_mask<T>(4, 3, 0, true, random)), {}, 3, batch, random);
    for (const auto& [inputs, outputs] :
         {std::pair<Index, Index>{37, 1}, {1, 5}, {300, 13}, {19, 150}, {1100, 2}}) {
        std::vector<Edge> all;
        for (Index e = 0; e < inputs * outputs; ++e) all.push_back({e / inputs, e % inputs, 1});
        check_layer<T>(DenseLayer<T>(inputs, outputs), all, inputs, batch, random);
    }
}

TEMPLATE_TEST_CASE("the sliced encoder equals a plain loop", "[kernels]", float, double) {
    using T = TestType;
    const Index samples = GENERATE(1, 7, 32, 129);
    Random random(samples);
    const auto slices = random_slices<T>(2500, 150, samples == 32, random);
    SlicedEncoder<T> encoder(slices);
    randomise<T>({&encoder.weights, &encoder.bias}, random);
    const RandomBatch<T> given(slices, samples, random);
    const Matrix<T> x = given.values.transpose().unaryExpr(
        [](double beta) { return T(is_missing(beta) ? 0 : 2 * beta - 1); });
    const Matrix<T> dy = random_matrix<T>(150, samples, random);
    const MaskedLayer<T> plain = encoder.unsliced();
    const Results<double> want = by_plain_loops(edges_of(plain.mask(), true), plain, x, dy);
    const std::vector<int> order = slices->mask.transposed_order();
    Results<T> on_one_thread;
    for (const Execution& execution : with_many_threads()) {
        encoder.weights.gradient().setZero();
        encoder.bias.gradient().setZero();
        Tape<T> tape(execution);
        const Var<T> y = encoder(tape, given.batch.whole());
        tape.backward(multiply(tape, y, tape.constant(dy)));
        const Results<T> got{
            y.matrix(), {}, encoder.weights.gradient()(slices->edge_places)(order), encoder.bias.gradient()};
        CHECK(largest_difference(got.y, want.y) < tolerance<T>);
        CHECK(largest_difference(got.dw, want.dw) < tolerance<T>);
        CHECK(largest_difference(got.db, want.db) < tolerance<T>);
        if (execution.threads == 1) on_one_thread = got;
        else CHECK((got == on_one_thread));
    }
}

TEST_CASE("the site layers' work at an array's size divides evenly", "[kernels]") {
    Random random(1);
    const auto slices = random_slices<float>(480'000, 20'000, true, random);
    const kernels::Csr<float> loose = slices->loose.csr();
    const auto largest_part = [](Index count, const auto& cost_before, Index parts) {
        Index most = 0;
        for (Index part = 0; part < parts; ++part)
            most = std::max(most, cost_before(kernels::part_begin(count, cost_before, part + 1, parts)) -
                                      cost_before(kernels::part_begin(count, cost_before, part, parts)));
        return static_cast<double>(most * parts) / static_cast<double>(cost_before(count));
    };
    for (const auto& [parts, limit] : {std::pair{16, 1.1}, {64, 1.3}}) {
        CHECK(largest_part(
                  slices->groups(), [&](Index group) { return slices->cost_before(group); }, parts) < limit);
        CHECK(largest_part(
                  loose.rows, [&](Index row) { return loose.cost_before(row); }, parts) < 1.01);
    }
    CHECK(slices->places() < 485'000);
}

TEMPLATE_TEST_CASE("the fused decoder equals a plain loop and ignores missing betas", "[kernels]", float,
                   double) {
    using T = TestType;
    const Index batch_size = GENERATE(1, 7, 32, 129);
    constexpr Index sites = 2200;
    Random random(batch_size);
    const auto slices = random_slices<T>(sites, 150, batch_size == 32, random);
    SlicedDecoder<T> sliced(slices);
    randomise<T>({&sliced.weights, &sliced.bias}, random);
    const MaskedLayer<T> decoder = sliced.unsliced();
    const Matrix<T> h = random_matrix<T>(150, batch_size, random);
    const RandomBatch<T> given(slices, batch_size, random);
    const Eigen::MatrixXd& values = given.values;

    const std::vector<Edge> edges = edges_of(slices->mask, true);
    Matrix<T> slopes = Matrix<T>::Zero(sites, batch_size);
    const Eigen::MatrixXd logits = by_plain_loops(edges, decoder, h, slopes).y;
    double squares = 0;
    double observed = 0;
    for (Index i = 0; i < batch_size; ++i)
        for (Index j = 0; j < sites; ++j) {
            if (is_missing(values(i, j))) continue;
            const double restored = 1 / (1 + std::exp(-logits(j, i)));
            squares += std::pow(restored - values(i, j), 2);
            slopes(j, i) = static_cast<T>(2 * (restored - values(i, j)) * restored * (1 - restored));
            ++observed;
        }
    const Results<double> want = by_plain_loops(edges, decoder, h, slopes);

    Results<T> on_one_thread;
    for (const Execution& execution : with_many_threads()) {
        sliced.weights.gradient().setZero();
        sliced.bias.gradient().setZero();
        Tape<T> tape(execution);
        const Var<T> in = tape.input(h);
        const Var<T> error = sliced.squared_error(tape, in, given.batch.targets());
        tape.backward(weighted_sum(tape, std::array{Term<T>{error, observed}}));
        const Results<T> got{error.matrix(), tape.gradient(in),
                             sliced.weights.gradient()(slices->edge_places),
                             sliced.bias.gradient()(slices->row_places)};
        CHECK(error.scalar() == Approx(squares / observed).epsilon(tolerance<T>));
        CHECK(largest_difference(got.dx, want.dx) < tolerance<T>);
        CHECK(largest_difference(got.dw, want.dw) < tolerance<T>);
        CHECK(largest_difference(got.db, want.db) < tolerance<T>);
        if (execution.threads == 1) on_one_thread = got;
        else CHECK((got == on_one_thread));
    }
}

TEMPLATE_TEST_CASE("a batch imputes, adjusts and scales as it gathers", "[kernels]", float, double) {
    using T = TestType;
    const Index samples = GENERATE(1, 7, 32, 129);
    constexpr Index probes = BetaCodes::block_probes + 300;
    Random random(3);
    const Eigen::MatrixXd values = random_betas(samples, probes, random);
    const Eigen::MatrixXd design = random_matrix(samples, 2, random);
    // A run across two blocks of codes, then scattered probes and absent ones.
    std::vector<int> sites(300);
    std::iota(sites.begin(), sites.end(), BetaCodes::block_probes - 200);
    for (int k = 0; k < 101; ++k) sites.push_back(static_cast<int>(random.below(probes + 1)) - 1);
    sites[350] = -1;
    Scaling<T> scaling(std::ssize(sites), 2);
    std::ranges::fill(scaling.mean, T(0.4));
    for (T& factor : scaling.factor) factor = T(10 * std::abs(random.normal()));
    scaling.slopes = T(0.1) * random_matrix<T>(scaling.slopes.rows(), 2, random);

    Eigen::MatrixXd want = Eigen::MatrixXd::Zero(std::ssize(sites), samples);
    for (Index j = 0; j < want.rows(); ++j)
        for (Index i = 0; i < samples; ++i)
            if (sites[j] >= 0 && !is_missing(values(i, sites[j]))) {
                const double expected = scaling.mean[j] + scaling.slopes(j, 0) * design(i, 0) +
                                        scaling.slopes(j, 1) * design(i, 1);
                want(j, i) = std::clamp((values(i, sites[j]) - expected) * scaling.factor[j], -8.0, 8.0);
            }
    const auto slices = random_slices<T>(want.rows(), 40, true, random);
    for (const Betas& betas : {coded(values), Betas::view(values, numbered(samples), numbered(probes))})
        for (const Execution& execution : every_execution()) {
            const Feed<T> feed(betas, sites, scaling, design);
            const SiteTiles<T> tiles(feed, sequence(samples), execution);
            CHECK(largest_difference(
                      materialise<T>(want.rows(), samples,
                                     [&](Index first, Block<T> tile) { tiles.fill(first, tile); }),
                      want) < tolerance<T>);

            const SlicedFeed<T> sliced(feed, slices);
            Batch<T> batch(execution);
            for (Index i = 0; i < samples; ++i) batch.add(sliced, i, random.bits());
            batch.load();
            const auto inputs = [&]() -> Matrix<T> {
                return materialise<T>(slices->places(), samples, [&](Index first, Block<T> tile) {
                    kernels::dispatch<T>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
                        kernels::read_tile<P>(batch.inputs(), first, tile);
                    });
                })(slices->row_places, every);
            };
            const Matrix<T> whole = inputs();
            CHECK(largest_difference(whole, want) < tolerance<T>);
            if (samples < 129) continue;
            batch.draw_dropout(0.25, random);
            const Matrix<T> thinned = inputs();
            CHECK(double((thinned.array() != 0).count()) / double((whole.array() != 0).count()) ==
                  Approx(0.75).margin(0.015));
            CHECK(thinned.cwiseAbs().sum() / whole.cwiseAbs().sum() == Approx(1).margin(0.03));
        }
}

TEMPLATE_TEST_CASE("vector exp, tanh and sigmoid keep their error bounds", "[kernels]", float, double) {
    using T = TestType;
    constexpr double epsilon = std::numeric_limits<T>::epsilon();
    const Vector<T> x = Vector<T>::LinSpaced(4096, -80, 80).array().cube() / 6400;
    for (const Execution& execution : every_execution()) {
        Matrix<T> y(x.size(), 3);
        kernels::for_packs<T>(execution, x.size(), [&]<class P>(Index i) MIRACLE_KERNEL {
            kernels::exp(P::load(&x[i])).store(&y(i, 0));
            kernels::tanh(P::load(&x[i])).store(&y(i, 1));
            kernels::sigmoid(P::load(&x[i])).store(&y(i, 2));
        });
        for (Index i = 0; i < x.size(); ++i) {
            const double at = x[i];
            REQUIRE(std::abs(y(i, 0) / std::exp(at) - 1) < (4 + std::abs(at)) * epsilon);
            REQUIRE(std::abs(y(i, 1) - std::tanh(at)) < 4 * epsilon);
            REQUIRE(std::abs(y(i, 2) - 1 / (1 + std::exp(-at))) < 4 * epsilon);
        }
    }
}
