#pragma once

#include "common/report.hpp"

#include <funcge/inference/loci.hpp>
#include <funcge/tuning/fit_record.hpp>

// The parts of FuncGE's reports.

namespace tools {

/// Like Model::reported_effects(); empty without resampling.
struct Bands {
    Eigen::MatrixXd lower{};
    Eigen::MatrixXd upper{};
    Eigen::MatrixXd selected{};
    double level = 0;
    Eigen::VectorXd scalar_errors{};
    std::vector<funcge::Locus> loci{};
};

/// A sentence on where a term acts.
std::string describe_term(const funcge::Model& model, Index term);

Section effects_section(const funcge::Model& model, const Bands& bands);
Section scalars_section(const funcge::Model& model, const Eigen::VectorXd& errors);

/// A sentence on where its peak is.
std::string describe_locus(const funcge::Locus& locus);
Section loci_section(const std::vector<funcge::Locus>& loci);

Section tuning_section(const std::vector<funcge::Trial>& trials, const funcge::Choice& choice);
Section prediction_section(std::string heading, std::string text, const miracle::Family& family,
                           const Numbers& predictions, const funcge::Outcome& outcome);

} // namespace tools
