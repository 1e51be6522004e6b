#pragma once

#include <miracle/formats/table_writer.hpp>
#include <miracle/simulation/cohorts.hpp>

#include <map>

namespace miracle::io {

inline void write_knowledge(const Knowledge& knowledge, OutputFile& annotation, OutputFile& gmt) {
    const auto spelled = [](const GeneLink& link) {
        return link.strength == 1 ? link.gene : concat(link.gene, ":", link.strength);
    };
    std::map<std::string_view, std::string> genes_of;
    for (const auto& [site, links] : knowledge.annotation) {
        std::string& genes = genes_of[site];
        for (const GeneLink& link : links) genes += (genes.empty() ? "" : ";") + spelled(link);
    }
    TableWriter sites(annotation, {"probe", "genes"});
    for (const auto& [site, genes] : genes_of) sites.row(site, genes);
    TableWriter sets(gmt, {});
    for (const Pathway& pathway : knowledge.pathways) {
        Names genes;
        std::ranges::transform(pathway.genes, std::back_inserter(genes), spelled);
        sets.row(pathway.name, "", genes);
    }
}

/// A table with probes in rows.
inline void write_betas(const Betas& betas, OutputFile& file) {
    Names header = betas.samples();
    header.insert(header.begin(), "probe");
    TableWriter table(file, header);
    std::vector<double> row(betas.sample_count());
    for (Index probe = 0; probe < betas.probe_count(); ++probe) {
        for (Index sample = 0; sample < betas.sample_count(); ++sample) row[sample] = betas(sample, probe);
        table.row(betas.probes()[probe], row);
    }
}

/// NAME.betas.tsv and NAME.samples.tsv for each cohort, NAME.test.betas.tsv and NAME.test.samples.tsv for any
/// test samples, and truth.tsv with the planted pathways.
inline void write_simulation(const Simulation& simulation, OutputDirectory& out) {
    TableWriter truth(out.add("truth.tsv"), {"task", "pathway"});
    for (const auto& pathway : simulation.shared_pathways) truth.row("shared", pathway);
    const auto write_cohort = [&](const Cohort& cohort, const std::string& stem) {
        write_betas(cohort.betas, out.add(stem + ".betas.tsv"));
        TableWriter sheet(out.add(stem + ".samples.tsv"), {"sample", "label"});
        for (Index i = 0; i < cohort.betas.sample_count(); ++i)
            sheet.row(cohort.betas.samples()[i], cohort.labels[i]);
    };
    for (std::size_t c = 0; c < simulation.cohorts.size(); ++c) {
        for (const auto& pathway : simulation.own_pathways[c]) truth.row(simulation.cohorts[c].name, pathway);
        write_cohort(simulation.cohorts[c], simulation.cohorts[c].name);
    }
    for (const Cohort& cohort : simulation.test_cohorts) write_cohort(cohort, cohort.name + ".test");
}

} // namespace miracle::io
