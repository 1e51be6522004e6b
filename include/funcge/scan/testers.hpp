#pragma once

#include <funcge/inference/tester.hpp>
#include <funcge/scan/census.hpp>

namespace funcge::detail {

/// One outcome's null models for each kind of chromosome: X has sex as a covariate, and Y has only the males.
/// Each is fitted when it is first needed. The arguments must outlive it.
class Testers {
public:
    /// Its tester points into its study, so it stays in place.
    struct Model {
        Study study;
        std::optional<Tester> fitted{};

        Model(const Data& data, const Indices& rows, const AnyLoss& loss, const StudyOptions& options)
            : study(data, rows, loss, options) {}
    };

    Testers(const Data& data, const AnyLoss& loss, StudyOptions options, const Census& census)
        : data_(data), loss_(loss), options_(std::move(options)), census_(census),
          is_human_(has_human_numbers(census.chromosomes)),
          usual_(data, sequence(data.rows()), loss, options_) {
        usual_.fitted.emplace(usual_.study, true);
    }

    const Model& usual() const { return usual_; }

    /// Null if the chromosome cannot be tested, and `reason` then says why.
    Model* model_for(const std::string& chromosome, std::string& reason) {
        const Inheritance inheritance = inheritance_of(chromosome, is_human_);
        if (inheritance == Inheritance::autosomal || inheritance == Inheritance::maternal) return &usual_;
        StudyOptions options = options_;
        options.is_male = census_.sexes.males(std::get<Genome>(data_.input).is_male);
        if (inheritance == Inheritance::y_linked) return of_males(chromosome, options.is_male, reason);
        if (usual_.study.sex_column(options.is_male).cols() == 0) return &usual_;
        return with_sex_ ? &*with_sex_ : &with_sex_.emplace(data_, sequence(data_.rows()), loss_, options);
    }

    /// Without the chromosome in its kinship.
    const Tester& tester_of(Model& model, const std::string& chromosome) {
        if (!model.fitted) model.fitted.emplace(model.study, false);
        model.fitted->leave_out(chromosome);
        return *model.fitted;
    }

    bool converged() const {
        const auto has = [](const Model& model) {
            return !model.fitted || model.fitted->summary().converged;
        };
        return has(usual_) && (!with_sex_ || has(*with_sex_)) && (!males_ || has(*males_));
    }

private:
    Model* of_males(const std::string& chromosome, const std::vector<double>& is_male, std::string& reason) {
        Indices rows = distinct(usual_.study.layout.rows);
        const Index count = std::ssize(rows);
        const auto sample_of = [&](Index row) { return data_.samples.empty() ? row : data_.samples[row]; };
        // A chromosome 24 that every sample has is an autosome of another species.
        if (inheritance_of(chromosome, false) == Inheritance::autosomal &&
            std::ranges::all_of(rows, [&](Index row) { return census_.sexes.has_y(sample_of(row)); }))
            return &usual_;
        std::erase_if(rows, [&](Index row) { return is_male[sample_of(row)] != 1; });
        if (std::ssize(rows) == count) return &usual_;
        try {
            return &males_.emplace(data_, rows, loss_, options_);
        } catch (const DataError& error) { // such as an exposure that is the sex itself
            reason = concat("among the males, ", error.what());
            return nullptr;
        }
    }

    const Data& data_;
    const AnyLoss& loss_;
    StudyOptions options_;
    const Census& census_;
    bool is_human_;
    Model usual_;
    std::optional<Model> with_sex_;
    std::optional<Model> males_;
};

} // namespace funcge::detail
