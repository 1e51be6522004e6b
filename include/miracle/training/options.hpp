#pragma once

#include <miracle/core/optimisers/plateau.hpp>
#include <miracle/core/support/checkpoint.hpp>
#include <miracle/core/support/progress.hpp>
#include <miracle/network/initialisation.hpp>

#include <functional>

namespace miracle {

/// L = α MSE + β (KL or L1) + γ Σ γ_t L_t, with γ_t from the weighting policy.
struct LossWeights {
    double alpha = 1;
    double beta = 0.01;
    double gamma = 1;
};

struct Stage {
    int epochs;
    double rate;
    LossWeights weights{};
};

/// One epoch of one of the paper's networks, or of all the default model's.
struct EpochRecord {
    Index member; ///< from 1, like stage and epoch
    int stage;
    int epoch;
    Index steps;
    double seconds; ///< of the training steps alone
    double loss;
    double reconstruction;
    double latent_penalty;
    double validation_loss; ///< the mean over tasks
    double validation_accuracy;
    double rate;
    LossWeights weights;
    Eigen::VectorXd task_losses;
    Eigen::VectorXd task_weights;

    void persist(StateStream& stream) {
        stream(stage, epoch, steps, seconds, loss, reconstruction, latent_penalty, validation_loss,
               validation_accuracy, rate, weights, task_losses, task_weights);
    }
};

struct FitOptions {
    /// Kept per cohort by the paper's t-test filter, for the paper's network; 0 keeps all.
    Index top_sites = 0;
    OntologyOptions ontology{};
    Architecture architecture{};
    Start start = Start::prior;
    bool site_rules = true; ///< with false, the default model has only its classifier and its outlier rule

    /// Everything; then each classifier alone on the frozen autoencoder; then everything again.
    std::array<Stage, 3> stages{{{50, 1e-3}, {5, 1e-4}, {5, 1e-4}}};
    /// If set, may change a stage's loss weights before each epoch. Both count from 1.
    std::function<void(int stage, int epoch, LossWeights&)> schedule{};
    Index batch = 32;
    /// The share of a step's samples that have sites hidden; in the paper's network, of each sample's sites.
    double dropout = 0.3;
    /// The strength of the classifiers' priors. In the paper's network it adds ½ decay ‖W‖² to each mean
    /// loss.
    double classifier_decay = 0.3;
    double variance_shrinkage = 1; ///< the median variance's weight beside each site's own
    PlateauOptions plateau{};

    /// Networks to average: for each validation fold in the default model, and in all in the paper's. 0 is
    /// one for each fold, or five.
    Index ensemble = 0;
    Index validation_folds = 5;
    bool early_stop = true; ///< end a stage that has stalled, and return to its best weights
    int patience = 10;      ///< epochs

    std::uint64_t seed = 1;
    Execution execution{};
    ProgressCallback progress{};
    /// If set, unfinished networks are saved there and taken up again, to the same end.
    std::shared_ptr<Checkpoints> checkpoints{};
    bool predicts_only = false; ///< leaves out what only anchoring and coverage files need

    /// Whether the model is the paper's network.
    bool is_published() const { return start != Start::prior || top_sites > 0; }

    void validate() const {
        execution.validate();
        validate_hidden(architecture.hidden);
        require(site_rules || !is_published(), "the paper's network has no site rules to leave out");
        require(top_sites >= 0, "top_sites cannot be ", top_sites);
        require(batch >= 1 && batch <= 65'536, "the batch size must be 1 to 65536, not ", batch);
        require(dropout >= 0 && dropout <= 0.99, "dropout must lie in [0, 0.99], not ", dropout);
        require(ensemble >= 0 && ensemble <= 1000, "the ensemble needs 1 to 1000 members, not ", ensemble);
        require(validation_folds >= 2, "at least 2 validation folds are needed, not ", validation_folds);
        require(is_finite(variance_shrinkage) && variance_shrinkage >= 0, "variance_shrinkage cannot be ",
                variance_shrinkage);
        require(patience >= 1, "patience must be at least 1, not ", patience);
        require(is_finite(classifier_decay) && classifier_decay >= 0, "classifier_decay cannot be ",
                classifier_decay);
        for (const Stage& stage : stages) {
            require(stage.epochs >= 0 && stage.epochs <= 1'000'000, "a stage needs 0 to 1000000 epochs, not ",
                    stage.epochs);
            require(is_finite(stage.rate) && stage.rate > 0, "a learning rate must be positive, not ",
                    stage.rate);
            for (const double weight : {stage.weights.alpha, stage.weights.beta, stage.weights.gamma})
                require(is_finite(weight) && weight >= 0, "a loss weight cannot be ", weight);
        }
        require(total_epochs() > 0 || !is_published(), "at least one stage needs an epoch");
    }

    int total_epochs() const { return stages[0].epochs + stages[1].epochs + stages[2].epochs; }
};

namespace detail {
class Predictor;

/// What either kind of training leaves, as Fit describes it.
struct Trained {
    std::shared_ptr<const Predictor> predictor;
    std::vector<EpochRecord> history;
    std::vector<double> validation;
};
} // namespace detail

} // namespace miracle
