#include "fitting.hpp"

namespace tools {

using namespace funcge;

Fitting::Fitting(const FitArguments& arguments, const Names& outputs, const std::string& activity,
                 Invocation& invocation)
    : options(arguments.options), loss(loss_of(family_named(arguments.family), arguments.ties)),
      bases(arguments.bases), approximation(approximation_named(arguments.approximation)),
      out(arguments.out, outputs, reading(invocation, arguments)) {
    require(arguments.degree.size() <= 1, "--degree takes one number");
    if (!arguments.degree.empty())
        bases.splines.degree = static_cast<int>(std::clamp<Index>(arguments.degree[0], -1, max_basis_size));
    bases.validate();
    for (const Index size : options.basis_sizes)
        require(bases.kind != BasisKind::bspline || size > bases.splines.degree.value_or(3), "--basis-size ",
                size, " needs a smaller --degree");
    for (const auto& form : arguments.forms)
        options.forms.push_back(miracle::from_name<Form>(form_names, form, "--form"));
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    options.validate();
    auto [outcomes, samples] = read_data(arguments, invocation);
    named = std::move(outcomes[0]);
    require(!has_whole_genome() || io::is_one_of(arguments.kinship, {"", "genome"}),
            "a fit to the whole genome makes its own kinship; leave out --kinship, or give a --region");
    kinship = read_kinship(arguments.kinship.empty() ? "genome" : arguments.kinship, arguments, samples,
                           invocation);
    options.progress = invocation.console.progress(activity);
}

} // namespace tools
