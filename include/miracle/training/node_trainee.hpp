#pragma once

#include <miracle/network/blended.hpp>
#include <miracle/training/options.hpp>
#include <miracle/training/trainee.hpp>

namespace miracle::detail {

/// One training sample, encoded with loadings that never saw it: whole, and then its masked copies.
struct EncodedSample {
    Index fold;
    std::vector<Evidence> copies{};
    Eigen::VectorXf stratum{}; ///< the nodes' mean in its stratum, if it is compared within one
};

/// The samples of one task, or without a label those of none.
struct EncodedStream {
    const Label* label;
    std::vector<const EncodedSample*> samples;
};

/// One fold's node network. The streams and the options must outlive it.
template <class T>
class NodeTrainee : public Trainee<T> {
public:
    /// The last stream has no label. `sizes` are the lengths of the nodes' loadings.
    NodeTrainee(NodeNetwork<T>& network, const std::vector<EncodedStream>& streams, Index fold,
                const Eigen::VectorXf& sizes, const FitOptions& options)
        : network_(network), streams_(streams), options_(options), sizes_(sizes) {
        for (Index s = 0; s < std::ssize(streams); ++s) {
            const Label* const label = streams[s].label;
            Split& split =
                splits_.emplace_back(split_at(each_of(streams[s].samples, &EncodedSample::fold), fold));
            if (label == nullptr) continue;
            if (split.kept.empty()) split.kept = split.held_out;
            labels_.push_back(label->rows(split.kept));
            network.heads[s].bias.values() = label->neutral().template cast<T>();
        }
        sizes_ *= static_cast<float>(
                      std::sqrt(constants::reconstruction_scale * static_cast<double>(sizes.size()))) /
                  (sizes_.norm() + 1e-20F);
        sizes_ = (sizes_.array().square() + constants::least_node_weight).sqrt();
        batch_.reserve(options.batch);
    }

    ParameterRoles<T> roles() override {
        ParameterRoles<T> roles{joined(network_.to_hidden.parameters(), network_.to_mean.parameters())};
        if (network_.variant == Variant::variational)
            append(roles.encoder, network_.to_log_variance.parameters());
        for (auto& layer : network_.shared) append(roles.shared, layer.parameters());
        roles.last_shared = {&network_.shared.back().weights};
        for (auto& head : network_.heads) {
            roles.weights.push_back({&head.weights});
            roles.biases.push_back({&head.bias});
        }
        return roles;
    }

    /// Samples without a label are repeated only until they make a third of an epoch.
    Indices draws() const override {
        Index labelled = 0;
        for (const Label& label : labels_) labelled += label.size();
        const Index repeats = divide_up(constants::least_epoch_samples, labelled);
        Indices counts =
            each_of(splits_, [&](const Split& split) { return repeats * std::ssize(split.kept); });
        counts.back() =
            std::min(counts.back(), std::max(repeats * labelled / 2, std::ssize(splits_.back().kept)));
        return counts;
    }

    double rate_factor() const override { return constants::rate_factor; }
    double warm_up_share() const override { return constants::warm_up_share; }

    void write_key(StateStream& key) const override {
        for (const EncodedStream& stream : streams_)
            for (const EncodedSample* sample : stream.samples)
                key.write(sample->fold, sample->copies[0].nodes);
    }

    void begin_epoch(double warmth, Random& /*random*/) override { warmth_ = warmth; }
    void begin_batch() override { batch_.clear(); }

    void add_to_batch(Index stream, Index position, Random& random) override {
        const Indices& kept = splits_[stream].kept;
        const EncodedSample* const sample = streams_[stream].samples[kept[position % std::ssize(kept)]];
        const bool is_masked = random.uniform() < options_.dropout;
        batch_.push_back({sample, is_masked ? 1 + random.below(std::ssize(sample->copies) - 1) : 0});
    }

    Code<T> encode(Tape<T>& tape, Random& random) override {
        return network_.sample(tape, input_of(tape, batch_), random);
    }

    Var<T> features(Tape<T>& tape, Var<T> z) override { return features_of(tape, z, batch_); }

    Var<T> task_loss(Tape<T>& tape, Var<T> features, Index task, const Indices& columns,
                     const Indices& positions) override {
        return this->loss_at(tape, labels_[task].loss(), network_.heads[task](tape, features),
                             labels_[task].outcome(), columns, positions);
    }

    Var<T> reconstruction_error(Tape<T>& tape, Var<T> z) override { return error_of(tape, z, batch_); }

    /// Priors, whose weight in a mean loss falls as the samples grow. That on the first layer is logarithmic
    /// in each node's weights, so it drops the nodes that do not matter and spares those that do.
    void penalise(const Eigen::VectorXd& task_weights) override {
        double all = 0;
        for (Index task = 0; task < task_weights.size(); ++task) {
            const double own =
                task_weights[task] * options_.classifier_decay / static_cast<double>(labels_[task].size());
            this->add_decay(network_.heads[task].weights, constants::decay_strength * own);
            all += own / static_cast<double>(task_weights.size());
        }
        for (DenseLayer<T>& layer : std::span(network_.shared).subspan(1))
            this->add_decay(layer.weights, constants::decay_strength * all);
        DenseLayer<T>& first = network_.shared[0];
        if (first.weights.is_frozen()) return;
        const Eigen::Map<const Matrix<T>> weights(first.weights.values().data(), first.inputs(),
                                                  first.outputs());
        node_decays_ = weights.rowwise().squaredNorm().array() +
                       static_cast<T>(constants::selection_floor * constants::selection_floor);
        node_decays_ =
            static_cast<T>(2 * warmth_ * constants::selection_strength * all) / node_decays_.array();
        Eigen::Map<Matrix<T>>(first.weights.gradient().data(), weights.rows(), weights.cols()) +=
            node_decays_.asDiagonal() * weights;
    }

    /// The classifiers are judged on whole samples, and the encoder on how it restores masked copies.
    Validation validate() override {
        Validation found(std::ssize(labels_));
        Tape<T> tape({.threads = 1, .instructions = options_.execution.instructions});
        tape.track_parameters(false);
        for (Index s = 0; s < std::ssize(streams_); ++s) {
            const Indices& rows = splits_[s].held_out;
            if (rows.empty()) continue;
            std::vector<Copy> wholes;
            std::vector<Copy> copies;
            for (const EncodedSample* sample : take(streams_[s].samples, rows)) {
                wholes.push_back({sample, 0});
                for (Index k = 0; k < std::ssize(sample->copies); ++k) copies.push_back({sample, k});
            }
            tape.reset();
            const auto count = static_cast<double>(rows.size());
            found.reconstructed += count;
            found.reconstruction +=
                count * error_of(tape, network_.embed(tape, input_of(tape, copies)), copies).scalar();
            if (streams_[s].label == nullptr) continue;
            const Label label = streams_[s].label->rows(rows);
            if (label.outcome().count() == 0) continue;
            const Var<T> z = network_.embed(tape, input_of(tape, wholes));
            const Eigen::MatrixXd scores = (network_.heads[s](tape, features_of(tape, z, wholes))
                                                .matrix()
                                                .template cast<double>()
                                                .colwise() -
                                            label.neutral())
                                               .transpose();
            found.add(s, count, is_finite(scores.sum()) ? label.evaluate(scores) : missing,
                      is_finite(scores.sum()) ? label.accuracy(scores) : 0);
        }
        return found;
    }

    /// After training: makes each head's scores count from the neutral ones. A log hazard has no such level,
    /// so it counts from its mean.
    void centre_scores() {
        for (Index s = 0; s < std::ssize(labels_); ++s) {
            auto bias = network_.heads[s].bias.values();
            bias -= labels_[s].neutral().template cast<T>();
            if (labels_[s].family().range != Range::time) continue;
            const auto wholes = each_of(take(streams_[s].samples, splits_[s].kept),
                                        [](const EncodedSample* sample) { return sample->copies.data(); });
            bias[0] -= apply_networks<T>({&network_, 1}, s, wholes, options_.execution).scores.mean();
        }
    }

private:
    struct Copy {
        const EncodedSample* sample;
        Index number;
    };

    template <class Column>
    Var<T> gathered(Tape<T>& tape, const std::vector<Copy>& copies, const Column& column) const {
        const Var<T> all = tape.result(network_.nodes(), std::ssize(copies), false);
        for (Index i = 0; i < all.cols(); ++i) {
            const Eigen::VectorXf& own = column(*copies[i].sample, copies[i].number);
            if (own.size() > 0) all.matrix().col(i) = own.cast<T>();
            else all.matrix().col(i).setZero();
        }
        return all;
    }

    typename NodeNetwork<T>::Input input_of(Tape<T>& tape, const std::vector<Copy>& copies) const {
        return {gathered(tape, copies,
                         [](const EncodedSample& one, Index k) -> auto& { return one.copies[k].nodes; }),
                gathered(tape, copies,
                         [](const EncodedSample& one, Index k) -> auto& { return one.copies[k].spreads; })};
    }

    static Var<T> difference(Tape<T>& tape, Var<T> a, Var<T> b) {
        return weighted_sum(tape, std::array{Term<T>{a, 1}, Term<T>{b, -1}});
    }

    Var<T> features_of(Tape<T>& tape, Var<T> z, const std::vector<Copy>& copies) const {
        if (std::ranges::any_of(copies, [](const Copy& copy) { return copy.sample->stratum.size() > 0; }))
            z = difference(tape, z, gathered(tape, copies, [](const EncodedSample& one, Index) -> auto& {
                               return one.stratum;
                           }));
        return network_.features(tape, z);
    }

    /// The decoder is linear, so its squared error at all the sites, hidden or not, is up to a constant that
    /// at the whole sample's nodes, each times the size of its loadings.
    Var<T> error_of(Tape<T>& tape, Var<T> z, const std::vector<Copy>& copies) const {
        const Var<T> whole = gathered(
            tape, copies, [](const EncodedSample& one, Index) -> auto& { return one.copies[0].nodes; });
        const Var<T> sizes =
            gathered(tape, copies, [this](const EncodedSample&, Index) -> auto& { return sizes_; });
        return mean_square(tape, multiply(tape, sizes, difference(tape, z, whole)));
    }

    NodeNetwork<T>& network_;
    const std::vector<EncodedStream>& streams_;
    const FitOptions& options_;

    Eigen::VectorXf sizes_;
    std::vector<Split> splits_; ///< by stream
    std::vector<Label> labels_; ///< by task, of the kept samples
    std::vector<Copy> batch_;
    Vector<T> node_decays_;
    double warmth_ = 1;
};

} // namespace miracle::detail
