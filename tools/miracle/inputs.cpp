#include "inputs.hpp"

#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>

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

Invocation& reading_cohorts(Invocation& invocation, const TrainArguments& arguments) {
    for (const io::CohortFiles& files : cohort_files(arguments))
        reading_betas(invocation, files.betas).inputs.push_back(files.samples);
    return invocation;
}

void describe(const Study& study, Console& console) {
    for (Index task = 0; task < study.tasks(); ++task) {
        const std::vector<double> labels = study.labels(study.rows_of(task, study.all_rows()));
        const auto cases = std::ranges::count(labels, 1.0);
        const Cohort& cohort = study.cohort(task);
        console.note(concat(cohort.name, ": ",
                            study.is_disease(task)
                                ? concat(cases, " cases, ", std::ssize(labels) - cases, " controls")
                                : concat(labels.size(), " samples"),
                            ", ", cohort.betas.probe_count(), " probes"));
    }
}

} // namespace

Invocation& reading_betas(Invocation& invocation, const std::string& path) {
    for (const io::Path& file : io::beta_files(path)) invocation.inputs.push_back(file);
    return invocation;
}

Training::Training(const TrainArguments& arguments, const Names& outputs, Invocation& invocation)
    : options(arguments.options), weighting(weighting_named(arguments.weighting, arguments.pwinval)),
      out(arguments.out, outputs, reading_cohorts(invocation, arguments)), resumes_(arguments.resume) {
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

    options.checkpoints = checkpoints_ = std::make_shared<io::CheckpointDirectory>(
        io::Path(arguments.out) / "checkpoints", arguments.resume, arguments.checkpoint_seconds);
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    options.validate();
}

void Training::finish(const Json& metrics, const Report& report, Console& console) {
    if (resumes_)
        console.note(checkpoints_->resumed() > 0
                         ? concat("resumed ", checkpoints_->resumed(), " networks from checkpoints")
                         : "no checkpoint matched these data and options, so training started afresh");
    out.finish(metrics, report);
    checkpoints_->clear();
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
        arguments.model.empty() ? io::read_knowledge(arguments.annotation, arguments.pathways) : Knowledge{};
    const io::BetaOptions options{
        .m_values = arguments.m_values,
        .is_probe = [&](const std::string& id) { return knowledge.annotation.contains(id); },
        // With the site filter, only the kept sites need to be in memory.
        .scratch_directory = arguments.top_sites == "all" ? "" : arguments.out,
        .execution = invocation.execution,
        .notes = invocation.console.notes()};
    std::vector<Cohort> cohorts;
    std::vector<io::Table> sheets;
    for (const io::CohortFiles& cohort : files) {
        io::LoadedCohort loaded = io::read_cohort(cohort, sheet_columns(arguments, cohort.name), options);
        cohorts.push_back(std::move(loaded.cohort));
        sheets.push_back(std::move(loaded.sheet));
    }
    Study study(std::move(cohorts));
    describe(study, invocation.console);
    return {std::move(knowledge), std::move(study), std::move(sheets)};
}

std::vector<Variables> other_columns(const TrainArguments& arguments, const Inputs& inputs) {
    std::vector<Variables> columns(inputs.sheets.size());
    for (Index task = 0; task < inputs.study.tasks(); ++task)
        columns[task] =
            io::other_columns(inputs.sheets[task], sheet_columns(arguments, inputs.study.cohort(task).name));
    return columns;
}

} // namespace tools
