#include "everything.hpp"

void predict_trait() {
    funcge::Data data = funcge::simulate_curves({.samples = 200}).data;
    std::get<funcge::Curves>(data.input).values(0, 5) = funcge::missing;
    data.exposures[0].numbers[1] = funcge::missing;

    funcge::Fit fitted =
        funcge::fit_rows(data, funcge::sequence(150), {.basis_sizes = {8}, .network = {.max_steps = 25}});
#ifndef MODELS_ONLY
    funcge::io::save_model(fitted.model, "model.funcge");
    fitted.model = funcge::io::load_model("model.funcge");
#endif
    const Eigen::VectorXd predicted = fitted.model.predict(data);
    std::cout << "r2 "
              << miracle::r_squared(funcge::as_values(predicted).last(50),
                                    funcge::Values(data.outcome.values()).last(50))
              << '\n'
              << "rows " << fitted.rows.size() << '\n';
}
