#pragma once

#include <funcge/networks/learned_link.hpp>
#include <funcge/tuning/basis_choice.hpp>
#include <funcge/tuning/form_choice.hpp>
#include <funcge/tuning/selection.hpp>

namespace funcge {

namespace detail {

/// Chooses in turn the basis with its shrinkage, the selection, and the form.
template <class T>
class Fitter {
public:
    Fitter(const Data& data, const Indices& rows, const FitOptions& options, AnyLoss loss,
           AnyBasisFamily bases, AnyApproximation approximate)
        : options_(options), sample_(data, rows, std::move(loss), options.counted), bases_(std::move(bases)),
          approximate_(std::move(approximate)), random_(options.seed), meter_(options.progress, 1) {
        options.validate();
        fold_of_ = sample_.folds(miracle::feasible_folds(sample_.units(), options.folds), random_.fork(0));
    }

    /// May be called once.
    Fit run() {
        chosen_ = choose_basis(sample_, bases_, fold_of_, options_, trials_, meter_.part(0.4));
        FoldedProblem& problem = *chosen_.problem;

        const Tuned tuned = tune_selection(problem, approximate_, options_, chosen_.dense, trials_);
        meter_.advance(0.3);
        Fit fit{chosen_.model, tuned.trial.choice, {}, sample_.rows()};
        const LinearFit linear = solve(problem, fit.choice);
        fit.converged = linear.converged;
        fit.model.predictor = {Form::linear, linear.coefficients};
        const FormChoice<T> forms(options_, approximate_, random_);
        fit.choice = forms.choose(problem, tuned, linear.coefficients, trials_);
        if (fit.choice.form != Form::linear) forms.train(problem.whole, fit);
        if (fit.choice.form == Form::index && fit.model.family.range != Range::time)
            select_under_link(problem, fit);
        describe(problem.whole, fit.model);
        fit.trials = std::move(trials_);
        meter_.advance(0.3);
        return fit;
    }

private:
    LinearFit solve(FoldedProblem& problem, const Choice& choice) const {
        problem.set(choice.shrinkage);
        return SelectionPath(problem.whole, options_, approximate_, choice.lambda_ratio)
            .fit(problem.whole, choice);
    }

    /// To the linear fit, g's curve was noise that hid where the effects end. So with g known, the
    /// shrinkage and the selection are tuned again.
    void select_under_link(FoldedProblem& problem, Fit& fit) {
        const auto link = std::make_shared<const Link>(fit.model.predictor, problem.whole.design);
        const AnyLoss plain = problem.whole.loss;
        double before = 1e300;
        for (const Trial& trial : trials_)
            if (trial.choice.form == Form::index) before = std::min(before, trial.loss);
        std::vector<Trial> trials;
        problem.set_loss(LinkedLoss{plain, link});
        const Tuned dense = tune_shrinkage(problem, options_, chosen_.dense.trial.choice.shrinkage, trials);
        FitOptions sharper = options_;
        if (sharper.concavities.empty() && sample_.is_functional())
            sharper.concavities = {thresholds::linked_concavity, thresholds::sharp_concavity};
        const Trial tuned = tune_selection(problem, approximate_, sharper, dense, trials, true).trial;
        const LinearFit linear = solve(problem, tuned.choice);
        problem.set_loss(plain);
        Predictor predictor = link->on(linear.coefficients);
        // The folds used g's table, which is straight past its ends, so the network itself must pass too.
        const double after =
            std::max(tuned.loss, problem.whole.loss_at(predictor.scores(problem.whole.design)));
        if (problem.whole.deviance(after) > problem.whole.deviance(before) + form_margin(problem.whole))
            return;

        const auto as_index = [network = fit.choice](Choice choice) {
            choice.form = Form::index;
            choice.under_link = true;
            choice.frobenius = network.frobenius;
            choice.steps = network.steps;
            return choice;
        };
        for (const Trial& trial : trials)
            trials_.push_back({as_index(trial.choice), trial.loss, trial.selected});
        fit.choice = as_index(tuned.choice);
        fit.converged = linear.converged;
        fit.model.predictor = std::move(predictor);
    }

    static void describe(const LinearProblem& problem, Model& model) {
        const VectorXd scores = model.predictor.scores(problem.design);
        if (!is_finite(scores.sum()))
            fail("the fit diverged; raise the penalties or lower the learning rates");
        model.effects = in_data_units(model, model.predictor.effective_coefficients(problem.design));
        if (model.family.range == Range::time)
            model.baseline =
                miracle::BaselineHazard::estimate(as_values(scores), problem.outcome, problem.loss.ties());
    }

    const FitOptions& options_;
    TrainingSample sample_;
    AnyBasisFamily bases_;
    AnyApproximation approximate_;
    Random random_;
    miracle::ProgressMeter meter_;
    Indices fold_of_;
    BasisCandidate chosen_;
    std::vector<Trial> trials_;
};

} // namespace detail

} // namespace funcge
