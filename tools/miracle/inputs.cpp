#include "inputs.hpp"

#include <miracle/evaluation/external.hpp>
#include <miracle/explanation/batches.hpp>
#include <miracle/io/knowledge_files.hpp>
#include <miracle/io/model_file.hpp>
#include <miracle/io/new_samples.hpp>
#include <miracle/training/tables.hpp>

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

/// An option's words for one cohort: those given to it as NAME=word, or else those given to none.
Names words_for(const std::vector<Names>& option, const std::string& cohort,
                const std::vector<io::CohortFiles>& cohorts, bool adds_to_common = false) {
    Names common;
    Names own;
    for (const Names& words : option)
        for (const auto& word : words) {
            const auto names = [&](const io::CohortFiles& files) {
                return word.starts_with(files.name + "=");
            };
            if (word.starts_with(cohort + "=")) own.push_back(word.substr(cohort.size() + 1));
            else if (std::ranges::none_of(cohorts, names)) common.push_back(word);
        }
    return own.empty() || adds_to_common ? joined(common, own) : own;
}

Names split_at_commas(const Names& words) {
    Names values;
    for (const auto& word : words) append(values, io::split_list(word, ","));
    return values;
}

io::SheetColumns sheet_columns(const TrainArguments& arguments, const std::string& cohort) {
    const std::vector<io::CohortFiles> cohorts = cohort_files(arguments);
    const auto one = [&](const std::vector<Names>& option, const char* name,
                         const std::string& otherwise = "") {
        const Names words = words_for(option, cohort, cohorts);
        require(words.size() <= 1, name, " gives cohort '", cohort,
                "' more than one column: ", examples(words));
        return words.empty() ? otherwise : words[0];
    };
    io::SheetColumns columns{.label = one(arguments.labels, "--label", "label"),
                             .classes = {split_at_commas(words_for(arguments.cases, cohort, cohorts)),
                                         split_at_commas(words_for(arguments.controls, cohort, cohorts))},
                             .group = one(arguments.groups, "--group"),
                             .adjust = split_at_commas(words_for(arguments.adjust, cohort, cohorts, true)),
                             .categorical = arguments.categorical,
                             .event = one(arguments.events, "--event"),
                             .missing_codes = arguments.missing_codes};
    const auto is_listed = [&](const Names& listed) {
        for (const auto& word : listed) {
            if (word.starts_with(cohort + "=")) columns.label = word.substr(cohort.size() + 1);
            if (word == cohort || word.starts_with(cohort + "=")) return true;
        }
        return false;
    };
    columns.is_trait = is_listed(arguments.traits);
    columns.has_classes = is_listed(arguments.classes);
    require(int{columns.is_trait} + int{columns.has_classes} + int{!columns.event.empty()} <= 1, "cohort '",
            cohort, "' can have only one of --trait, --classes and --event");
    for (const auto& covariate : columns.adjust)
        require(io::heading_key(covariate) != io::heading_key(columns.label), "cannot adjust for '",
                covariate, "', which is the label");
    return columns;
}

Names design_warnings(const Study& study, const std::vector<Variables>& columns, const Execution& execution) {
    Names warnings;
    for (Index task = 0; task < study.tasks(); ++task)
        for (const Variable& column : columns[task])
            if (determines_label(study, task, column))
                warnings.push_back(concat(study.cohort(task).name, ": the column '", column.name,
                                          "' determines the label. Unless it merely restates it, no result "
                                          "here can tell the disease from '",
                                          column.name, "'."));
    for (const Index task : study.leading_tasks())
        for (const auto& [column, ratio] : too_alike_batches(study, task, columns[task], execution))
            warnings.push_back(concat(study.label_name(task), ": the levels of '", column,
                                      "' are more alike than chance allows; the sites' median F is ",
                                      fixed(ratio, 2),
                                      " of what it should be. If a batch correction such as ComBat was given "
                                      "the label, it wrote the label into the betas, and every result here "
                                      "is too good. Use the uncorrected betas with --adjust."));
    return warnings;
}

void describe(const Study& study, Console& console) {
    for (const Index task : study.leading_tasks()) {
        const std::vector<double> labels = study.labels(study.rows_of(task, study.all_rows()));
        const auto cases = std::ranges::count(labels, 1.0);
        const Cohort& cohort = study.cohort(task);
        console.describe(concat(
            study.label_name(task), ": ",
            !cohort.class_of.empty()
                ? concat(labels.size(), " samples in ", study.rivals(task).size(), " classes")
            : study.is_disease(task) ? concat(cases, " cases, ", std::ssize(labels) - cases, " controls")
                                     : concat(labels.size(), " samples"),
            ", ", cohort.betas.probe_count(), " probes"));
    }
    for (const Betas& betas : study.unlabelled())
        console.describe(
            concat("unlabelled: ", betas.sample_count(), " samples, ", betas.probe_count(), " probes"));
    Names pairs;
    for (const auto& [a, b] : study.replicates())
        pairs.push_back(study.sample_name(a) + " and " + study.sample_name(b));
    if (!pairs.empty())
        console.note(concat(
            pairs.size(), pairs.size() == 1 ? " pair" : " pairs",
            " of samples are near-copies, and stay on one side of every split: ", examples(pairs, 100)));
}

} // namespace

io::BetaFile betas_in(const std::string& name, const io::BetaOptions& options, const Invocation& invocation) {
    const auto* given = invocation.given<GivenMatrix>(name);
    if (given == nullptr) return io::read_beta_file(name, options);
    return {io::betas_of(*given, given->row_step < given->column_step, given->rows, given->columns, name,
                         options)};
}

io::Table sheet_in(const std::string& name, const Invocation& invocation) {
    auto sheet = invocation.load<io::Table>(name, io::read_sheet);
    sheet.conventions = io::array_conventions();
    return sheet;
}

std::shared_ptr<const Model<float>> model_in(const std::string& name, const Invocation& invocation) {
    return invocation.share<Model<float>>(name, [](const std::string& path) { return io::load_model(path); });
}

Names controls_in(const std::string& name, const Names& samples, const Invocation& invocation) {
    return io::match_controls(invocation.load<Names>(name, io::read_id_list), name, samples);
}

bool is_adjusted_for(const Cohort& cohort, const std::string& column) {
    return std::ranges::any_of(cohort.covariates, [&](const Variable& covariate) {
        return io::heading_key(covariate.name) == io::heading_key(column);
    });
}

Invocation& reading_betas(Invocation& invocation, const std::string& path) {
    for (const io::Path& file : io::beta_files(path)) invocation.inputs.push_back(file);
    return invocation;
}

Invocation& reading_cohorts(Invocation& invocation, const TrainArguments& arguments) {
    for (const io::CohortFiles& files : cohort_files(arguments))
        reading_betas(invocation, files.betas).inputs.push_back(files.samples);
    for (const Names& words : arguments.unlabelled)
        for (const auto& path : words) reading_betas(invocation, path);
    return invocation;
}

Training::Training(const TrainArguments& arguments, const Names& outputs, Invocation& invocation,
                   bool has_checkpoints)
    : options(arguments.options), weighting(weighting_named(arguments.weighting, arguments.pwinval)),
      out(arguments.out, outputs, reading_cohorts(invocation, arguments)), resumes_(arguments.resume) {
    if (!arguments.cell_reference.empty() && out.has_files()) out.files().expect({"cell_fractions.tsv"});
    const double top = arguments.top_sites == "all" ? 0 : io::parse_number(arguments.top_sites).value_or(-1);
    require(arguments.top_sites == "all" || (top >= 1 && top < 1e15 && top == std::floor(top)),
            "--top-sites takes a positive number or 'all', not '", arguments.top_sites, "'");
    options.top_sites = static_cast<Index>(top);
    if (arguments.activation != "auto")
        options.architecture.activation =
            from_name<Activation>(activation_names, arguments.activation, "activation");
    for (std::size_t stage = 0; stage < 3; ++stage)
        options.stages[stage] = {
            static_cast<int>(std::clamp<Index>(for_stage(arguments.epochs, stage, "--epochs"), -1, 1 << 30)),
            for_stage(arguments.rates, stage, "--rates"),
            {for_stage(arguments.alpha, stage, "--alpha"), for_stage(arguments.beta, stage, "--beta"),
             for_stage(arguments.gamma, stage, "--gamma")}};

    if (has_checkpoints && (out.has_files() || arguments.resume))
        options.checkpoints = checkpoints_ = std::make_shared<io::CheckpointDirectory>(
            out.files().path() /
                (invocation.shard.empty() ? "checkpoints" : concat("checkpoints-", out.shard->part())),
            arguments.resume, arguments.checkpoint_seconds);
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    options.validate();
}

void Training::finish(const Inputs& inputs, const Json& metrics, Report report, Console& console) {
    report.conclusions = joined(inputs.warnings, report.conclusions);
    if (inputs.study.cohort(0).cells) out.add_table("cell_fractions.tsv", cell_fraction_table(inputs.study));
    if (resumes_)
        console.note(checkpoints_->resumed() > 0
                         ? concat("resumed ", checkpoints_->resumed(), " networks from checkpoints")
                         : "no checkpoint matched these data and options, so training started afresh");
    out.finish(metrics, report);
    if (checkpoints_) checkpoints_->clear();
}

bool Training::finish_shard() {
    if (!out.finish_shard()) return false;
    checkpoints_->clear();
    return true;
}

Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation, const Model<float>* scored) {
    const std::vector<io::CohortFiles> files = cohort_files(arguments);
    Names adjusted;
    for (const io::CohortFiles& cohort : files)
        append(adjusted, sheet_columns(arguments, cohort.name).adjust);
    for (const auto& column : arguments.categorical)
        require(std::ranges::count(adjusted, column) > 0, "--categorical names '", column,
                "', which is not in --adjust");
    for (const auto& word : joined(arguments.traits, arguments.classes))
        require(std::ranges::count(files, word.substr(0, word.find('=')), &io::CohortFiles::name) > 0, "'",
                word, "' after --trait or --classes names no cohort");
    const auto cells =
        arguments.cell_reference.empty() ? nullptr : io::read_cell_reference(arguments.cell_reference);
    const Names no_sites;
    const NameIndex known_sites(scored != nullptr ? scored->ontology().sites : no_sites);
    const auto read_knowledge = [&](const std::string& annotation) {
        return io::read_knowledge(annotation, arguments.pathways, invocation.console.notes());
    };
    auto knowledge =
        arguments.model.empty() ? invocation.share<Knowledge>(arguments.annotation, read_knowledge) : nullptr;
    auto positions = knowledge ? knowledge->positions : scored != nullptr ? scored->positions : nullptr;
    if (!arguments.positions.empty()) positions = io::read_positions(arguments.positions);
    if (knowledge && positions != knowledge->positions)
        knowledge = std::make_shared<const Knowledge>(
            Knowledge{knowledge->annotation, knowledge->pathways, positions});
    const io::BetaOptions options{.m_values = arguments.m_values,
                                  .is_probe =
                                      [&](const std::string& id) {
                                          return (knowledge && knowledge->annotation.contains(id)) ||
                                                 known_sites.find(id) >= 0;
                                      },
                                  // With the site filter, only the kept sites need to be in memory.
                                  .scratch_directory = arguments.top_sites == "all" ? "" : arguments.out,
                                  .execution = invocation.execution,
                                  .notes = invocation.console.notes(),
                                  .keeps_genotypes = scored != nullptr,
                                  .positions = positions};
    std::vector<Cohort> cohorts;
    std::map<std::string, std::pair<std::vector<Variables>, Indices>>
        sheets; // by cohort: each file's columns and rows
    for (const io::CohortFiles& one : files) {
        const io::SheetColumns used = sheet_columns(arguments, one.name);
        std::optional<io::Table> sheet;
        if (!one.samples.empty())
            sheet.emplace(sheet_in(one.samples, invocation)).text(used.label); // fails before the long read
        const io::LoadedCohort loaded =
            io::join_cohort(one, betas_in(one.betas, options, invocation), sheet, used, options.notes);
        sheets[one.name].first.push_back(io::other_columns(loaded.sheet, used));
        sheets[one.name].second.push_back(loaded.sheet.rows());
        for (Cohort& cohort : loaded.tasks()) {
            cohort.cells = cells;
            if (scored != nullptr)
                for (const auto& entry : io::sheet_covariates(task_for(*scored, cohort.name)))
                    cohort.covariates.push_back(loaded.sheet.variable_like(entry));
            cohorts.push_back(std::move(cohort));
        }
    }
    std::vector<Betas> unlabelled;
    for (const Names& words : arguments.unlabelled)
        for (const auto& path : words) unlabelled.push_back(betas_in(path, options, invocation).betas);
    Inputs inputs{knowledge, Study(cohorts, unlabelled), {}, {}};
    for (Index task = 0; task < inputs.study.tasks(); ++task) {
        const auto& [tables, rows] = sheets[inputs.study.label_name(task)];
        inputs.columns.push_back(stacked(tables, rows));
    }
    describe(inputs.study, invocation.console);
    inputs.warnings = design_warnings(inputs.study, inputs.columns, invocation.execution);
    for (const auto& warning : inputs.warnings) invocation.console.note(warning);
    return inputs;
}

} // namespace tools
