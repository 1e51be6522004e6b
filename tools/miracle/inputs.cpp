#include "inputs.hpp"
#include "common/results.hpp"

#include <miracle/core/io/checkpoint_directory.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>
#include <miracle/weighting/grad_norm.hpp>
#include <miracle/weighting/group_dro.hpp>
#include <miracle/weighting/mgda.hpp>
#include <miracle/weighting/pwinval.hpp>
#include <miracle/weighting/random_weights.hpp>
#include <miracle/weighting/uniform.hpp>

namespace tools {

using namespace miracle;

namespace {

template <class T>
T for_stage(const std::vector<T>& values, std::size_t stage, const char* option) {
    require(values.size() == 1 || values.size() == 3, option,
            " takes one value, or one for each of the 3 stages");
    return values[values.size() == 1 ? 0 : stage];
}

/// A config file gives its cohorts as one list; a name is then told from a file by not being one.
std::vector<io::CohortFiles> cohort_files(const TrainArguments& arguments) {
    std::vector<io::CohortFiles> cohorts;
    for (const Names& words : arguments.cohorts)
        for (std::size_t next = 0; next < words.size();) {
            const std::size_t left = words.size() - next;
            require(left >= 2, "--cohort takes NAME BETAS [SAMPLES], not ", examples(words, 6));
            const bool has_sheet =
                left == 3 || (left > 3 && std::filesystem::is_regular_file(words[next + 2]));
            cohorts.push_back({words[next], words[next + 1], has_sheet ? words[next + 2] : ""});
            require(words[next] != "sample" && words[next] != "shared", "a cohort cannot be named '",
                    words[next], "', which the results use");
            next += has_sheet ? 3 : 2;
        }
    return cohorts;
}

io::SheetColumns sheet_columns(const TrainArguments& arguments, const std::string& cohort) {
    io::SheetColumns columns{
        arguments.label,      {arguments.cases, arguments.controls}, false, arguments.group, arguments.adjust,
        arguments.categorical};
    for (const auto& trait : arguments.traits) {
        if (trait != cohort && !trait.starts_with(cohort + "=")) continue;
        columns.is_trait = true;
        if (trait != cohort) columns.label = trait.substr(cohort.size() + 1);
    }
    for (const auto& covariate : columns.adjust)
        require(io::heading_key(covariate) != io::heading_key(columns.label), "cannot adjust for '",
                covariate, "', which is the label");
    return columns;
}

/// The sheet's columns that could confound the label: all but the ids and the label itself.
Variables other_columns(const io::Table& sheet, const Cohort& cohort, const io::SheetColumns& used) {
    Variables columns;
    for (const auto& heading : distinct(sheet.header)) {
        if (heading.empty() || std::ranges::count(sheet.header, heading) > 1 ||
            sheet.find(heading) == sheet.find(used.label))
            continue;
        Variable column{.name = heading, .categories = sheet.categories(heading)};
        const bool is_constant = distinct(column.categories).size() < 2;
        try {
            column = sheet.variable(heading, std::ranges::count(used.categorical, heading) > 0);
        } catch (const DataError&) { // nobody asked for this column, so words among its numbers are no fault
        }
        if (!is_constant && std::ssize(distinct(column.categories)) < cohort.betas.sample_count())
            columns.push_back(std::move(column));
    }
    return columns;
}

void describe(const Study& study, Console& console) {
    for (Index task = 0; task < study.tasks(); ++task) {
        const std::vector<double> labels = study.labels(study.rows_of(task, study.all_rows()));
        const auto cases = std::ranges::count(labels, 1.0);
        const Cohort& cohort = study.cohort(task);
        console.note(concat(cohort.name, ": ",
                            study.family(task) == Family::binary
                                ? concat(cases, " cases, ", std::ssize(labels) - cases, " controls")
                                : concat(labels.size(), " samples"),
                            ", ", cohort.betas.probe_count(), " probes"));
    }
}

} // namespace

TrainOptions train_options(const TrainArguments& arguments, const Invocation& invocation) {
    TrainOptions options = arguments.options;
    const double top = arguments.top_sites == "all" ? 0 : io::parse_number(arguments.top_sites).value_or(-1);
    require(arguments.top_sites == "all" || (top >= 1 && top < 1e15 && top == std::floor(top)),
            "--top-sites takes a positive number or 'all', not '", arguments.top_sites, "'");
    options.top_sites = static_cast<Index>(top);
    for (std::size_t stage = 0; stage < 3; ++stage)
        options.stages[stage] = {
            static_cast<int>(std::clamp<Index>(for_stage(arguments.epochs, stage, "--epochs"), -1, 1 << 30)),
            for_stage(arguments.rates, stage, "--rates"),
            {for_stage(arguments.alpha, stage, "--alpha"), for_stage(arguments.beta, stage, "--beta"),
             for_stage(arguments.gamma, stage, "--gamma")}};
    const std::string policy = concat(arguments.weighting, " ", as_vector(arguments.thresholds).transpose());
    options.checkpoints = std::make_shared<io::CheckpointDirectory>(
        io::Path(arguments.out) / "checkpoints", policy, arguments.resume, arguments.checkpoint_seconds);
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    options.validate();
    return options;
}

void finish_training(io::OutputDirectory& out, const Json& metrics, const Report& report,
                     const TrainArguments& arguments, const TrainOptions& options, Invocation& invocation) {
    const auto& checkpoints = dynamic_cast<const io::CheckpointDirectory&>(*options.checkpoints);
    if (arguments.resume)
        invocation.console.note(
            checkpoints.resumed() > 0
                ? concat("resumed ", checkpoints.resumed(), " networks from checkpoints")
                : "no checkpoint matched these data and options, so training started afresh");
    finish(out, metrics, report, invocation);
    checkpoints.clear();
}

AnyWeighting weighting(const TrainArguments& arguments) {
    const std::array<AnyWeighting, weighting_names.size()> policies{
        Uniform{}, PwInVal{arguments.thresholds}, RandomWeights{}, GroupDro{}, GradNorm{}, Mgda{}};
    return policies[arguments.weighting];
}

Knowledge read_knowledge(const std::string& annotation, const std::string& pathways) {
    return io::read_knowledge(annotation, pathways);
}

Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation) {
    const std::vector<io::CohortFiles> files = cohort_files(arguments);
    for (const auto& column : arguments.categorical)
        require(std::ranges::count(arguments.adjust, column) > 0, "--categorical names '", column,
                "', which is not in --adjust");
    for (const auto& trait : arguments.traits)
        require(std::ranges::count(files, trait.substr(0, trait.find('=')), &io::CohortFiles::name) > 0,
                "--trait ", trait, " names no cohort");
    Knowledge knowledge =
        arguments.model.empty() ? read_knowledge(arguments.annotation, arguments.pathways) : Knowledge{};
    const io::BetaOptions options{
        .m_values = arguments.m_values,
        .is_probe = [&](const std::string& id) { return knowledge.annotation.contains(id); },
        // With the site filter, only the kept sites need to be in memory.
        .scratch_directory = arguments.top_sites == "all" ? "" : arguments.out,
        .execution = invocation.execution,
        .notes = invocation.console.notes()};
    std::vector<Cohort> cohorts;
    std::vector<Variables> columns;
    for (const io::CohortFiles& cohort : files) {
        const io::SheetColumns used = sheet_columns(arguments, cohort.name);
        io::LoadedCohort loaded = io::read_cohort(cohort, used, options);
        columns.push_back(other_columns(loaded.sheet, loaded.cohort, used));
        cohorts.push_back(std::move(loaded.cohort));
    }
    Study study(std::move(cohorts));
    describe(study, invocation.console);
    return {std::move(knowledge), std::move(study), std::move(columns)};
}

void pack(const ApplyArguments& arguments, Invocation& invocation) {
    require_not_input(arguments.out, {arguments.betas});
    io::OutputFile file(arguments.out);
    const io::BetaFile content = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .scratch_directory = std::filesystem::absolute(arguments.out).parent_path(),
                          .execution = invocation.execution,
                          .notes = invocation.console.notes()});
    io::save_packed(content, file);
    file.commit();
    invocation.console.note(concat("packed ", content.betas.sample_count(), " samples and ",
                                   content.betas.probe_count(), " probes"));
}

NewSamples read_new_samples(const ApplyArguments& arguments, const Names& known_sites,
                            const std::vector<Coding::Entry>& wanted, Invocation& invocation) {
    const NameIndex sites(known_sites);
    io::BetaFile file = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .is_probe = [&](const std::string& id) { return sites.find(id) >= 0; },
                          .execution = invocation.execution,
                          .notes = invocation.console.notes()});
    NewSamples samples{file.betas, {}};
    if (wanted.empty()) return samples;
    if (!arguments.samples.empty()) file.sheet = io::Table::read(arguments.samples);
    if (!file.sheet)
        throw std::invalid_argument(
            concat("the model adjusts for '", wanted[0].name, "'; give a sample sheet with --samples"));
    const io::Table sheet =
        io::align_sheet(*file.sheet, file.betas, arguments.betas, invocation.console.notes());
    for (const Coding::Entry& entry : wanted) {
        if (std::ranges::count(samples.covariates, entry.name, &Variable::name) > 0) continue;
        const Variable& covariate = samples.covariates.emplace_back(sheet.variable_like(entry));
        Names unseen = distinct(covariate.categories);
        std::erase_if(unseen, [&](const std::string& level) {
            return level.empty() || std::ranges::binary_search(entry.levels, level);
        });
        if (!unseen.empty())
            invocation.console.note(concat("training never saw '", entry.name, "' at ", examples(unseen),
                                           "; those samples get its average adjustment"));
    }
    return samples;
}

} // namespace tools
