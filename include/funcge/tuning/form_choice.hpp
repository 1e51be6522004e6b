#pragma once

#include <funcge/networks/published_trainer.hpp>
#include <funcge/networks/refinement_trainer.hpp>
#include <funcge/tuning/fit_record.hpp>
#include <funcge/tuning/selection.hpp>

namespace funcge::detail {

/// The deviance that the index form must save.
inline double form_margin(const LinearProblem& problem) {
    return thresholds::form_deviance + thresholds::form_share * problem.evidence();
}

/// Tries the non-linear forms against a tuned linear fit, and trains the one that wins.
template <class T>
class FormChoice {
public:
    /// The options and the approximation must outlive it.
    FormChoice(const FitOptions& options, const AnyApproximation& approximate, Random random)
        : options_(options), approximate_(approximate), random_(random) {}

    /// The simplest form that validation supports.
    Choice choose(const FoldedProblem& problem, const Tuned& tuned, const VectorXd& linear,
                  std::vector<Trial>& trials) const {
        std::vector<Form> forms;
        for (const Form form : {Form::linear, Form::index, Form::network, Form::published})
            if (options_.forms.empty() ? form != Form::published
                                       : std::ranges::count(options_.forms, form) > 0)
                forms.push_back(form);
        const std::vector<double> penalties =
            options_.network.frobenius.empty() ? std::vector{1e-3, 1e-4} : options_.network.frobenius;
        const auto can_refine = [](const VectorXd& b) { return b.tail(b.size() - 1).norm() > 0; };
        const bool has_inputs =
            can_refine(linear) && std::ranges::all_of(tuned.fold_coefficients, can_refine);
        const bool is_wide = tuned.trial.selected > (options_.forms.empty() ? thresholds::max_network_inputs
                                                                            : SparseSolver::max_working_size);
        Choice best = tuned.trial.choice;
        // A network must beat the best linear fit, not only win back what selection gave up.
        double lowest = forms[0] == Form::linear
                            ? problem.whole.deviance(std::ranges::min(trials, {}, &Trial::loss).loss)
                            : 1e300;
        for (const Form form : forms) {
            if (form == Form::linear || (form != Form::published && (!has_inputs || is_wide))) continue;
            const double to_beat = lowest - form_margin(problem.whole) *
                                                (form == Form::index ? 1 : thresholds::free_network_factor);
            for (const double penalty : penalties) {
                Choice choice = tuned.trial.choice;
                choice.form = form;
                choice.frobenius = penalty;
                if (form == Form::published && forms.size() * penalties.size() == 1) {
                    choice.steps = options_.network.max_steps;
                    return choice;
                }
                const Trial trial = trials.emplace_back(try_network(problem, tuned, choice));
                const double deviance = problem.whole.deviance(trial.loss);
                if (deviance < std::min(to_beat, lowest))
                    std::tie(best, lowest) = std::pair(trial.choice, deviance);
            }
        }
        if (lowest == 1e300)
            fail("the ", name(forms[0]), " form needs between 1 and ", SparseSolver::max_working_size,
                 " selected inputs; change lambda, or allow the linear form");
        return best;
    }

    /// The free network is averaged over several starts; the other forms have one set of weights.
    void train(const LinearProblem& problem, Fit& fit) const {
        std::vector<std::unique_ptr<NetworkTrainer>> trainers(
            fit.choice.form == Form::network ? thresholds::network_starts : 1);
        miracle::parallel_jobs(options_.execution, std::ssize(trainers), [&](Index k) {
            trainers[k] = trainer(problem, fit.model.predictor.linear, fit.choice, random_.fork(2).fork(k));
            trainers[k]->advance_to(fit.choice.steps);
        });
        Predictor& mean = fit.model.predictor = trainers[0]->predictor();
        for (std::size_t k = 1; k < trainers.size(); ++k) {
            Predictor other = trainers[k]->predictor();
            mean.linear += (other.linear - mean.linear) / static_cast<double>(k + 1);
            mean.networks.push_back(std::move(other.networks[0]));
        }
        fit.choice.steps = trainers[0]->steps();
        if (fit.choice.form == Form::published) fit.converged = trainers[0]->converged();
    }

private:
    std::unique_ptr<NetworkTrainer> trainer(const LinearProblem& problem, const VectorXd& linear,
                                            const Choice& choice, Random random) const {
        if (choice.form != Form::published)
            return std::make_unique<RefinementTrainer<T>>(problem, linear, choice.form, options_.network,
                                                          options_.execution, choice.frobenius, random);
        return std::make_unique<PublishedTrainer<T>>(problem, RidgeSolver(problem).solve().coefficients,
                                                     choice.mcp(), approximate_, options_.network,
                                                     options_.execution, choice.frobenius, random);
    }

    /// Trains every fold in step, and finds the number of steps with the lowest pooled loss.
    Trial try_network(const FoldedProblem& problem, const Tuned& tuned, Choice choice) const {
        std::vector<std::unique_ptr<NetworkTrainer>> trainers(problem.count());
        problem.for_each([&](Index f) {
            trainers[f] = trainer(problem.folds[f].training, tuned.fold_coefficients[f], choice,
                                  random_.fork(1).fork(f));
        });
        const int most = options_.network.max_steps;
        Trial best{choice, 1e300, tuned.trial.selected};
        int stale = 0;
        for (int steps = choice.form == Form::published ? most : thresholds::first_steps;
             stale < thresholds::stale_doublings && choice.steps < most; steps *= 2) {
            choice.steps = std::min(steps, most);
            const double loss = problem.pooled_loss([&](Index f) {
                trainers[f]->advance_to(choice.steps);
                return trainers[f]->predictor().scores(problem.folds[f].held_out);
            });
            const bool gains =
                best.choice.steps == 0 ||
                problem.whole.deviance(loss) < problem.whole.deviance(best.loss) -
                                                   thresholds::doubling_saving * form_margin(problem.whole);
            stale = gains ? 0 : stale + 1;
            if (loss < best.loss) best = {choice, loss, tuned.trial.selected};
        }
        return best;
    }

    const FitOptions& options_;
    const AnyApproximation& approximate_;
    Random random_;
};

} // namespace funcge::detail
