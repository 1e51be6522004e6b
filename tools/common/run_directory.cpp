#include "run_directory.hpp"

namespace tools {

namespace {
using miracle::concat;
using miracle::io::Path;

/// By its first columns, since a file of the user's may have the same name.
bool is_result(const Path& table) {
    if (!std::filesystem::is_regular_file(table)) return false;
    const std::string start = miracle::io::BinaryFile(table).read(0, 32);
    return std::ranges::any_of(std::array{"stage\tepoch\t", "task\t", "term\t", "chr\tfrom\t",
                                          "chr\tposition\tid\tallele", "chromosome\tbase_pair_location",
                                          "form\tbasis_size", "time\tcumulative_hazard",
                                          "sample\tfold\tprediction"},
                               [&](const char* header) { return start.starts_with(header); });
}

Path unused_name(const Path& directory, const std::string& table) {
    Path name = directory / (table + ".earlier.tsv");
    for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(name)); ++number)
        name = directory / concat(table, ".earlier", number, ".tsv");
    return name;
}

/// The options and the inputs' contents. Their names may differ between machines.
std::uint64_t shard_key(const Invocation& invocation) {
    miracle::require(invocation.caller == nullptr || invocation.caller->objects.empty(),
                     "shards need files as input");
    miracle::StateStream key;
    Names files;
    for (const auto& input : invocation.inputs) {
        miracle::require(!std::filesystem::is_other(input), input,
                         " is a pipe or a device, and a merge could not tell that all shards read the same; "
                         "save it as a file");
        const bool is_index = input.ends_with(".tbi") || input.ends_with(".csi");
        if (std::filesystem::is_regular_file(input) && !is_index)
            key.write(miracle::io::file_digest(files.emplace_back(input)));
    }
    for (const auto& word : invocation.settings) {
        const auto is_named = [&](const std::string& file) {
            return file.starts_with(word);
        }; // or is their prefix
        if (std::ranges::count(invocation.inputs, word) == 0 || std::ranges::none_of(files, is_named))
            key.write(word);
    }
    return XXH3_64bits(key.bytes().data(), key.bytes().size());
}

std::shared_ptr<miracle::Shard> shard_named(const std::string& text) {
    std::vector<Index> numbers;
    for (const auto& word : miracle::io::split_list(text, "/"))
        numbers.push_back(
            word.size() < 9 && std::ranges::all_of(word, miracle::io::is_digit) ? std::stol(word) : 0);
    miracle::require(numbers.size() == 2 && numbers[0] > 0, "--shard takes K/N, such as 1/8, not '", text,
                     "'");
    return std::make_shared<miracle::Shard>(numbers[0], numbers[1]);
}
} // namespace

Json provenance(const Invocation& invocation) {
    return {{"command", invocation.command_line},
            {"version", miracle::version},
            {"seed", invocation.seed},
            {"kernels", name(invocation.execution.instructions)}};
}

miracle::io::Paths protected_files(const Invocation& invocation) {
    const Names all = miracle::joined(invocation.inputs, {invocation.config});
    return {all.begin(), all.end()};
}

TableOutput::TableOutput(const std::string& path, const Invocation& invocation) : caller_(invocation.caller) {
    if (caller_ == nullptr || path != "-") file_.emplace(path, protected_files(invocation));
}

void TableOutput::write(miracle::ResultTable table) {
    if (file_) {
        miracle::io::write_table(table, *file_);
        file_->commit();
    }
    if (caller_ != nullptr) caller_->tables.emplace("table.tsv", std::move(table));
}

RunDirectory::RunDirectory(const std::string& path, const Names& names, Invocation& invocation)
    : invocation_(invocation) {
    if (invocation.caller == nullptr || !path.empty())
        files_.emplace(path, protected_files(invocation))
            .expect(miracle::joined(names, {"metrics.json", "report.html"}));
    if (invocation.shard.empty() && !invocation.merges) return;
    miracle::require(invocation.shard.empty() || !invocation.merges, "give --shard or --merge, not both");
    if (!invocation.merges) shard = shard_named(invocation.shard);
    const Path directory = files().path();
    key_ = shard_key(invocation);
    if (invocation.merges) shard = miracle::io::merge_shards(directory, key_);
}

miracle::io::OutputDirectory& RunDirectory::files() {
    miracle::require(has_files(), "this needs a directory for its files, as --out");
    return *files_;
}

void RunDirectory::add_table(const std::string& name, miracle::ResultTable table) {
    if (files_) miracle::io::write_table(table, files_->add(name));
    if (invocation_.caller != nullptr) invocation_.caller->tables.emplace(name, std::move(table));
}

void RunDirectory::add_table(const std::string& name, Index parts,
                             const std::function<miracle::ResultTable(Index, Index)>& part) {
    if (invocation_.caller != nullptr) return add_table(name, part(0, parts));
    miracle::io::TableWriter writer(files().add(name), part(0, 0).header());
    for (Index k = 0; k < parts; ++k) {
        const miracle::ResultTable table = part(k, 1);
        for (Index row = 0; row < table.rows(); ++row) writer.row_of(table, row);
    }
}

bool RunDirectory::finish_shard() {
    if (!shard || shard->is_merged()) return false;
    miracle::io::save_shard(*shard, key_, files().add(miracle::io::shard_name(*shard)));
    files().commit();
    return true;
}

std::vector<std::pair<Path, Path>> RunDirectory::leftovers() {
    const Path& directory = files().path();
    // An earlier run's files would pass for this one's. Its tables are set aside, never deleted; its model
    // stays, since scripts may name it.
    const auto is_left_over = [&](const std::string& name) {
        return !files().has(name) && std::filesystem::exists(directory / name) &&
               !miracle::io::is_among(directory / name, files().inputs());
    };
    std::vector<std::pair<Path, Path>> renamings;
    Names tables = miracle::io::split_list(
        "cell_fractions regions stretches similarity history fitted predictions pathways genes sites "
        "effects scalars tuning baseline tests loci windows variants",
        " ");
    for (const auto& entry : std::filesystem::directory_iterator(directory))
        if (const std::string stem = entry.path().stem().string();
            stem.starts_with("summary.") && stem.find(".earlier") == std::string::npos)
            tables.push_back(stem);
    for (const auto& table : tables)
        if (is_left_over(table + ".tsv") && is_result(directory / (table + ".tsv"))) {
            const Path& to =
                renamings.emplace_back(directory / (table + ".tsv"), unused_name(directory, table)).second;
            invocation_.console.note(
                concat("renamed an earlier run's ", table, ".tsv to ", to.filename().string()));
        }
    for (const char* model : {"model.miracle", "model.funcge"})
        if (is_left_over(model))
            invocation_.console.note(concat(model, " in ", directory.string(),
                                            " is from an earlier run; this report does not describe it"));

    return renamings;
}

void RunDirectory::finish(Json metrics, const Report& report) {
    const auto renamings = files_ ? leftovers() : std::vector<std::pair<Path, Path>>();
    metrics["notes"] = invocation_.console.noted();
    const std::string text = metrics.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
    if (Caller* caller = invocation_.caller) {
        caller->metrics = text;
        caller->report = [report, invocation = invocation_] { return to_html(report, invocation); };
    }
    if (!files_) return;
    files_->add("metrics.json").write(text);
    files_->add("report.html").write(to_html(report, invocation_));
    files_->commit();
    for (const auto& [from, to] : renamings) std::filesystem::rename(from, to);
}

} // namespace tools
