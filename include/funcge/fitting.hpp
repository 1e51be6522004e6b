#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/linear/selection.hpp>
#include <funcge/link.hpp>
#include <funcge/network_trainers.hpp>
#include <funcge/sample.hpp>

namespace funcge {

/// A fitted model with the record of its tuning.
struct Fit {
    Model model;
    Choice choice;
    std::vector<Trial> trials;
    Indices rows; ///< those that were complete, and used
    /// The solver met its tolerance. The index and network forms stop where validation says, so
    /// for them this concerns the linear solution that they start from.
    bool converged = false;
};

/// The bases that fitting tries on this input. A cubic through a few points overshoots between them, so
/// B-splines of no given degree are linear on a short series.
template <BasisChoice B>
AnyBasisFamily as_family(B bases, const Input& input) {
    if constexpr (std::same_as<B, BSplines>)
        if (!bases.degree && resolution(input) <= short_series) bases.degree = 1;
    if constexpr (std::invocable<B, Interval, Index>) return bases;
    else return [fixed = AnyBasis(std::move(bases))](Interval, Index) { return fixed; };
}

namespace detail {

/// Chooses in turn the basis with its shrinkage, the selection, and the form.
template <class T>
class Fitter {
public:
    Fitter(const Data& data, const Indices& rows, const FitOptions& options, AnyLoss loss,
           AnyBasisFamily bases, AnyApproximation approximate)
        : options_(options), sample_(data, rows, std::move(loss)), bases_(std::move(bases)),
          approximate_(std::move(approximate)), random_(options.seed), meter_(options.progress, 1) {
        options.validate();
        fold_of_ = sample_.folds(miracle::feasible_folds(sample_.units(), options.folds), random_.fork(0));
    }

    /// May be called once.
    Fit run() {
        chosen_ = sample_.is_functional() ? choose_basis() : try_basis({}, {.ridge = 1});
        FoldedProblem& problem = *chosen_.problem;
        meter_.advance(sample_.is_functional() ? 0 : 0.4);
        const Tuned tuned = tune_selection(problem, approximate_, options_, chosen_.dense, trials_);
        meter_.advance(0.3);
        Fit fit{chosen_.model, tuned.trial.choice, {}, sample_.rows()};
        const LinearFit linear = solve(problem, fit.choice);
        fit.converged = linear.converged;
        fit.model.predictor = {Form::linear, linear.coefficients};
        fit.choice = choose_form(problem, tuned, linear.coefficients);
        if (fit.choice.form != Form::linear) train_network(problem.whole, fit);
        if (fit.choice.form == Form::index && fit.model.family != Family::cox)
            select_under_link(problem, fit);
        describe(problem.whole, fit.model);
        fit.trials = std::move(trials_);
        meter_.advance(0.3);
        return fit;
    }

    /// After run(): the linear effects without selection and with a lighter shrinkage, so with less
    /// bias and more noise.
    Effects unselected_effects() {
        const Shrinkage& tuned = chosen_.dense.trial.choice.shrinkage;
        chosen_.problem->set({tuned.ridge / 3, tuned.smoothness / 3, 1});
        return in_data_units(chosen_.model, RidgeSolver(chosen_.problem->whole).solve().coefficients);
    }

private:
    static constexpr Index max_network_inputs = 400;

    struct Candidate {
        Model model;
        std::unique_ptr<FoldedProblem> problem;
        Tuned dense;
    };

    Candidate try_basis(std::optional<AnyBasis> basis, const Shrinkage& start) {
        auto setup = sample_.on(std::move(basis), options_.execution);
        auto problem =
            std::make_unique<FoldedProblem>(std::move(setup.problem), fold_of_, options_.execution);
        Tuned dense = tune_shrinkage(*problem, options_, start, trials_);
        return {std::move(setup.model), std::move(problem), std::move(dense)};
    }

    /// Doubles the size while that helps. Up to 32 functions a larger basis wins a near tie, because
    /// it draws the null regions more sharply.
    Candidate choose_basis() {
        const auto done = meter_.part(0.4);
        Candidate best;

        const bool is_given = !options_.basis_sizes.empty();
        const Indices sizes = is_given ? distinct(options_.basis_sizes) : Indices{8, 16, 32, 64, 128, 256};
        Shrinkage start{.ridge = 0.01, .smoothness = 0.01};
        double lowest = 1e300;
        Index last_size = 0;
        int misses = 0;
        for (const Index size : sizes) {
            AnyBasis basis = bases_(sample_.domain(), is_given ? size : std::min(size, sample_.resolution()));
            if (std::exchange(last_size, basis.size()) == basis.size()) continue;
            if (!is_given && best.problem &&
                (misses == 2 || basis.size() * best.problem->whole.design.terms() > RidgeSolver::max_narrow))
                break;
            Candidate candidate = try_basis(std::move(basis), start);
            start = candidate.dense.trial.choice.shrinkage;
            const double deviance = candidate.problem->whole.deviance(candidate.dense.trial.loss);
            const bool wins = deviance < lowest + (last_size <= 32 ? 10 : -4);
            if (wins) best = std::move(candidate);
            if (last_size > 32) misses = wins ? 0 : misses + 1;
            if (wins) lowest = std::min(lowest, deviance);
            if (done)
                done(static_cast<double>(last_size) / static_cast<double>(std::max(last_size, sizes.back())));
        }
        if (done) done(1);
        return best;
    }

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
        FitOptions sharper = options_; // a fixed g cannot undo the MCP's shrinkage, so it must end sooner
        if (sharper.concavities.empty() && sample_.is_functional()) sharper.concavities = {0.3, 0.1};
        const Trial tuned = tune_selection(problem, approximate_, sharper, dense, trials).trial;
        const LinearFit linear = solve(problem, tuned.choice);
        problem.set_loss(plain);
        Predictor predictor = link->on(linear.coefficients);
        // The folds used g's table, which is straight past its ends, so the network itself must pass too.
        const double after =
            std::max(tuned.loss, problem.whole.loss_at(predictor.scores(problem.whole.design)));
        if (problem.whole.deviance(after) > problem.whole.deviance(before) + margin(problem.whole)) return;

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

    std::unique_ptr<NetworkTrainer> trainer(const LinearProblem& problem, const VectorXd& linear,
                                            const Choice& choice, Random random) const {
        if (choice.form != Form::published)
            return std::make_unique<RefinementTrainer<T>>(problem, linear, choice.form, options_,
                                                          choice.frobenius, random);
        return std::make_unique<PublishedTrainer<T>>(problem, RidgeSolver(problem).solve().coefficients,
                                                     choice.mcp(), approximate_, options_, choice.frobenius,
                                                     random);
    }

    /// Trains every fold in step, and finds the number of steps with the lowest pooled loss.
    Trial try_network(const FoldedProblem& problem, const Tuned& tuned, Choice choice) {
        std::vector<std::unique_ptr<NetworkTrainer>> trainers(problem.count());
        problem.for_each([&](Index f) {
            trainers[f] = trainer(problem.folds[f].training, tuned.fold_coefficients[f], choice,
                                  random_.fork(1).fork(f));
        });
        const int most = options_.network.max_steps;
        Trial best{choice, 1e300, tuned.trial.selected};
        int stale = 0;
        for (int steps = choice.form == Form::published ? most : 25; stale < 2 && choice.steps < most;
             steps *= 2) {
            choice.steps = std::min(steps, most);
            const double loss = problem.pooled_loss([&](Index f) {
                trainers[f]->advance_to(choice.steps);
                return trainers[f]->predictor().scores(problem.folds[f].held_out);
            });
            const bool gains =
                best.choice.steps == 0 ||
                problem.whole.deviance(loss) < problem.whole.deviance(best.loss) - margin(problem.whole) / 10;
            stale = gains ? 0 : stale + 1;
            if (loss < best.loss) best = {choice, loss, tuned.trial.selected};
        }
        return trials_.emplace_back(best);
    }

    /// The deviance that the index form must save. A free network, whose effects are only averages, must save
    /// four times as much.
    static double margin(const LinearProblem& problem) { return 5 + 0.02 * problem.evidence(); }

    /// The simplest form that validation supports.
    Choice choose_form(const FoldedProblem& problem, const Tuned& tuned, const VectorXd& linear) {
        std::vector<Form> forms;
        for (const Form form : {Form::linear, Form::index, Form::network, Form::published})
            if (options_.forms.empty() ? form != Form::published
                                       : std::ranges::count(options_.forms, form) > 0)
                forms.push_back(form);
        const std::vector<double> penalties =
            options_.network.frobenius.empty() ? std::vector{1e-3, 1e-4} : options_.network.frobenius;
        const auto can_refine = [](const VectorXd& b) { return norm(as_values(b).subspan(1)) > 0; };
        const bool has_inputs =
            can_refine(linear) && std::ranges::all_of(tuned.fold_coefficients, can_refine);
        const bool is_wide = tuned.trial.selected >
                             (options_.forms.empty() ? max_network_inputs : SparseSolver::max_working_size);
        Choice best = tuned.trial.choice;
        // A network must beat the best linear fit, not only win back what selection gave up.
        double lowest = forms[0] == Form::linear
                            ? problem.whole.deviance(std::ranges::min(trials_, {}, &Trial::loss).loss)
                            : 1e300;
        for (const Form form : forms) {
            if (form == Form::linear || (form != Form::published && (!has_inputs || is_wide))) continue;
            const double to_beat = lowest - margin(problem.whole) * (form == Form::index ? 1 : 4);
            for (const double penalty : penalties) {
                Choice choice = tuned.trial.choice;
                choice.form = form;
                choice.frobenius = penalty;
                if (form == Form::published && forms.size() * penalties.size() == 1) {
                    choice.steps = options_.network.max_steps;
                    return choice;
                }
                const Trial trial = try_network(problem, tuned, choice);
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
    void train_network(const LinearProblem& problem, Fit& fit) const {
        std::vector<std::unique_ptr<NetworkTrainer>> trainers(fit.choice.form == Form::network ? 4 : 1);
        miracle::parallel_jobs(options_.execution, std::ssize(trainers), [&](Index k) {
            trainers[k] = trainer(problem, fit.model.predictor.linear, fit.choice, random_.fork(2).fork(k));
            trainers[k]->advance_to(fit.choice.steps);
        });
        Predictor& mean = fit.model.predictor = trainers[0]->predictor();
        for (std::size_t k = 1; k < trainers.size(); ++k) {
            Predictor other = trainers[k]->predictor();
            mean.linear = moved(mean.linear, 1 / static_cast<double>(k + 1), other.linear - mean.linear);
            mean.networks.push_back(std::move(other.networks[0]));
        }
        fit.choice.steps = trainers[0]->steps();
        if (fit.choice.form == Form::published) fit.converged = trainers[0]->converged();
    }

    static void describe(const LinearProblem& problem, Model& model) {
        const VectorXd scores = model.predictor.scores(problem.design);
        if (!is_finite(scores.sum()))
            fail("the fit diverged; raise the penalties or lower the learning rates");
        model.effects = in_data_units(model, model.predictor.effective_coefficients(problem.design));
        if (model.family == Family::cox)
            model.baseline = BaselineHazard::estimate(as_values(scores), problem.outcome);
    }

    const FitOptions& options_;
    TrainingSample sample_;
    AnyBasisFamily bases_;
    AnyApproximation approximate_;
    Random random_;
    miracle::ProgressMeter meter_;
    Indices fold_of_;
    Candidate chosen_;
    std::vector<Trial> trials_;
};

} // namespace detail

/// Fits some of the data's rows; incomplete ones are left out. The linear stages run in double, and
/// networks train in T.
template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Fit fit_rows(const Data& data, const Indices& rows, const FitOptions& options = {}, L loss = {}, B bases = {},
             A approximation = {}) {
    return detail::Fitter<T>(data, rows, options, std::move(loss), as_family(std::move(bases), data.input),
                             std::move(approximation))
        .run();
}

template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Fit fit(const Data& data, const FitOptions& options = {}, L loss = {}, B bases = {}, A approximation = {}) {
    return fit_rows<T>(data, sequence(data.rows()), options, std::move(loss), std::move(bases),
                       std::move(approximation));
}

} // namespace funcge
