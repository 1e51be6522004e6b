#pragma once

#include <miracle/network/model.hpp>

#include <map>

namespace miracle {

/// Why a sample got its score. Each of the three levels adds up to logit − baseline.
struct Attribution {
    static constexpr const char* unannotated = "(unannotated)";

    std::string sample;
    std::string task;
    double logit = 0;    ///< for a trait, its value
    double baseline = 0; ///< that of a sample with the training means everywhere
    std::map<std::string, double> pathways{};
    std::map<std::string, double> genes{};
    std::map<std::string, double> sites{};
};

/// One attribution for each of options.samples and options.tasks, sample by sample. If a task cannot judge a
/// sample, the logit and all shares are `missing`; without options.abstains, the shares are zero.
template <class T>
std::vector<Attribution> attribute(const Model<T>& model, const Betas& betas,
                                   const PredictOptions& options = {}) {
    const detail::Request request(betas, options);
    const Predictions checked = model.predict(request.betas, options);
    std::vector<Attribution> all;
    for (const auto& sample : checked.samples)
        for (const auto& task : checked.tasks) all.push_back({sample, task});
    for (const auto& group : model.groups(options.tasks))
        for (std::size_t k = 0; k < group.tasks.size(); ++k) {
            const Index column = group.columns[k];
            const auto add = [&](Index i, const Ontology& names, const detail::Shares& shares) {
                Attribution& out = all[i * checked.values.cols() + column];
                const double factor = is_missing(checked.values(i, column)) ? missing : 1;
                out.logit += factor * shares.logit;
                out.baseline += factor * shares.baseline;
                for (Index r = 0; r < shares.sites.size(); ++r)
                    out.sites[names.sites[r]] += factor * shares.sites[r];
                for (Index r = 0; r < shares.genes.size(); ++r)
                    out.genes[r < std::ssize(names.genes) ? names.genes[r] : Attribution::unannotated] +=
                        factor * shares.genes[r];
                for (Index r = 0; r < shares.pathways.size(); ++r)
                    out.pathways[r < std::ssize(names.pathways) ? names.pathways[r][0]
                                                                : Attribution::unannotated] +=
                        factor * shares.pathways[r];
            };
            group.predictor->attribute(request, group.tasks[k], false, add);
        }
    return all;
}

} // namespace miracle
