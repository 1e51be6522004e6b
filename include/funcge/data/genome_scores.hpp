#pragma once

#include <funcge/data/panel.hpp>

namespace funcge {

/// Weighted sums of the dosages of a whole genome, each less its training mean.
struct GenomeScores {
    std::vector<Panel> chromosomes{};
    MatrixXd weights{}; ///< their variants, one chromosome after the other × scores

    bool empty() const { return chromosomes.empty(); }

    /// samples × scores. One chromosome is held at a time.
    MatrixXd operator()(const Input& input, const Indices& samples) const {
        MatrixXd scores = MatrixXd::Zero(std::ssize(samples), weights.cols());
        for_chromosomes(input, true, [&](const Panel& panel, Index first, const Input& calls) {
            const MatrixXd values =
                panel.values(calls, samples).rowwise() - as_vector(panel.means).transpose();
            scores += product(values, weights.middleRows(first, values.cols()));
        });
        return scores;
    }

    /// The variants that the input lacks, or has with other alleles.
    Names unmatched(const Input& input) const {
        Names all;
        for_chromosomes(input, false, [&](const Panel& panel, Index, const Input& calls) {
            const PanelMatch found = panel.match(calls);
            append(all, joined(found.absent, found.other_alleles));
        });
        return all;
    }

private:
    /// Calls visit(panel, its first row of the weights, the input's variants at its positions).
    void for_chromosomes(const Input& input, bool with_dosages,
                         const std::function<void(const Panel&, Index, const Input&)>& visit) const {
        const auto* genome = std::get_if<Genome>(&input);
        if (genome == nullptr) fail("the model was trained on a whole genome, and needs one, with no region");
        Names unseen = miracle::each_of(chromosomes, &Panel::chromosome);
        Genotypes calls;
        std::vector<double> positions;
        std::vector<double> dosages;
        auto panel = chromosomes.end();
        const auto finish = [&] {
            if (panel == chromosomes.end()) return;
            calls.dosages = Eigen::Map<MatrixXd>(dosages.data(), with_dosages ? genome->samples : 0,
                                                 std::ssize(calls.variants));
            Index first = 0;
            for (auto earlier = chromosomes.begin(); earlier != panel; ++earlier)
                first += std::ssize(earlier->variants);
            visit(*panel, first, std::exchange(calls, {}));
        };
        genome->for_each([&](const std::string& chromosome, const Variant& variant,
                             const Genome::Reader& read) {
            if (chromosome != calls.chromosome) {
                finish();
                calls = {chromosome, {}, {}};
                dosages.clear();
                panel = std::ranges::find_if(chromosomes, [&](const Panel& own) {
                    return is_same_chromosome(own.chromosome, chromosome);
                });
                positions = panel == chromosomes.end() ? std::vector<double>() : distinct(panel->positions());
                if (panel != chromosomes.end() && std::erase(unseen, panel->chromosome) == 0)
                    fail("chromosome ", chromosome, " comes in several pieces; sort the file");
            }
            if (!std::ranges::binary_search(positions, variant.position)) return;
            calls.variants.push_back(variant);
            if (!with_dosages) return;
            dosages.resize(dosages.size() + genome->samples);
            read(std::span(dosages).last(genome->samples));
        });
        finish();
        if (!unseen.empty()) fail("the genotypes lack the model's chromosomes ", examples(unseen));
    }
};

} // namespace funcge
