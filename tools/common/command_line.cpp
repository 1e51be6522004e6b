#include "command_line.hpp"
#include "config_file.hpp"

#include <miracle/core/support/version.hpp>

#include <CLI/CLI.hpp>

#include <csignal>
#include <iomanip>
#include <iostream>

namespace tools {

namespace {

/// CLI11 would read 010 as octal.
std::string without_leading_zeros(std::string number) {
    while (number.size() > 1 && number[0] == '0' && std::isdigit(static_cast<unsigned char>(number[1])) != 0)
        number.erase(0, 1);
    return number;
}

/// The command line's words, and then those of its config file that it does not override.
Names with_config(std::span<char*> arguments, const CLI::App& app, const Names& commands) {
    Names words(arguments.begin() + 2, arguments.end());
    const auto place_of = [given = words](const std::string& option) {
        return std::ranges::find_if(
                   given,
                   [&](const auto& word) { return word == option || word.starts_with(option + "="); }) -
               given.begin();
    };
    const Index count = std::ssize(words);
    const Index at = place_of("--config");
    if (at == count || (words[at] == "--config" && at + 1 == count)) return words;
    const std::string path =
        words[at] == "--config" ? words[at + 1] : words[at].substr(words[at].find('=') + 1);
    for (const Names& option : read_config(path, arguments[1], commands)) {
        miracle::require(app.get_option_no_throw(option[0]) != nullptr, "--config: there is no option '",
                         option[0].substr(2), "'; each line is `option = value`, with the names in --help");
        if (place_of(option[0]) == count) miracle::append(words, option);
    }
    return words;
}

std::string flag_of(const std::string& name) { return name.substr(0, name.find(' ')); }

std::string version_line(const std::string& program) {
    return miracle::concat(program, " ", miracle::version, " (", name(miracle::widest_instruction_set()),
                           " kernels, ", miracle::Execution{.parallel_work = 0}.workers(0), " threads)");
}

std::string shell_word(const std::string& word) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("_-./,:=+@").find(char(c)) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
    std::string quoted = "'";
    for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + "'";
}

void print_commands(std::ostream& out, const std::string& program, const std::string& summary,
                    const std::vector<Command>& commands) {
    out << summary << "\n\nUsage: " << program << " COMMAND [OPTIONS]\n\n";
    for (const Command& command : commands)
        out << "  " << std::left << std::setw(13) << command.name << command.summary << '\n';
    out << "\n" << program << " COMMAND --help lists a command's options.\n";
}

/// A command's options, bound to an invocation.
class Parser {
public:
    CLI::App app;
    Invocation invocation;

    Parser(const std::string& program, const Command& command, Caller* caller)
        : app(command.summary, program + " " + command.name), options_(app, invocation) {
        invocation.caller = caller;
        if (caller == nullptr) {
            app.set_version_flag("--version", version_line(program));
            app.add_option("--config", config_, "Read options from a TOML file")->type_name("FILE");
            app.get_formatter()->column_width(36);
        }
        app.add_option("--seed", invocation.seed, "The same seed gives the same result")
            ->transform(without_leading_zeros)
            ->capture_default_str()
            ->type_name("N");
        options_.add("--threads N", invocation.execution.threads,
                     "0 uses all cores; results do not depend on it");
        options_.flag("--quiet", invocation.console.quiet, "No progress and no notes");
        command.declare(options_);
    }

    /// `typed` are the words as they were given, and `words` those with the config file's.
    void parse(const Names& typed, Names words) {
        std::ranges::reverse(words); // as CLI11 takes them
        app.parse(words);
        invocation.execution.validate();
        invocation.inputs = options_.inputs();
        invocation.config = config_;
        invocation.command_line = app.get_name();
        for (const auto& word : typed) // merged shards give the bytes of one run
            if (word != "--merge") invocation.command_line += " " + shell_word(word);
        invocation.settings = {app.get_name()};
        const Names incidental{"--config", "--threads", "--quiet",  "--out",
                               "--shard",  "--merge",   "--resume", "--checkpoint-every"};
        for (const CLI::Option* option : app.get_options())
            if (option->count() > 0 && std::ranges::count(incidental, option->get_name()) == 0)
                miracle::append(invocation.settings,
                                miracle::joined({option->get_name()}, option->results()));
    }

private:
    Options options_;
    std::string config_;
};

int run_command(const std::string& program, const Command& command, const Names& commands,
                std::span<char*> arguments) {
    Parser parser(program, command, nullptr);
    try {
        parser.parse({arguments.begin() + 2, arguments.end()}, with_config(arguments, parser.app, commands));
    } catch (const CLI::ParseError& error) {
        return parser.app.exit(error) == 0 ? 0 : 2;
    }
    command.run(parser.invocation);
    if (!std::cout.flush()) miracle::fail("cannot write to standard output");
    return 0;
}

} // namespace

void call(const std::string& program, const Command& command, const Names& words, Caller& caller) {
    Parser parser(program, command, &caller);
    Invocation& invocation = parser.invocation;
    try {
        parser.parse(words, words);
    } catch (const CLI::ParseError& error) {
        throw std::invalid_argument(error.what());
    }
    invocation.execution.stop = &caller.stop;
    invocation.console.listener = [&caller, execution = invocation.execution](double done) {
        caller.progress = done;
        execution.check_stop();
    };
    command.run(invocation);
    caller.console = invocation.console;
}

std::vector<OptionHelp> options_of(const Command& command) {
    Caller nobody;
    Parser parser("", command, &nobody);
    std::vector<OptionHelp> all;
    for (const CLI::Option* option : parser.app.get_options())
        if (option != parser.app.get_help_ptr())
            all.push_back({option->get_name(), option->get_group(), option->get_description(),
                           option->get_default_str(), option->get_expected_min() == 0});
    return all;
}

void Options::directory(std::string& path, const std::string& help) {
    add("--out DIR", path, help);
    if (invocation_.caller == nullptr) required();
}

void Options::shards(const std::string& job) {
    add("--shard K/N", invocation_.shard, "Run only every Nth " + job + ", and leave the work in DIR");
    flag("--merge", invocation_.merges, "Finish from all the shards in DIR, given the same data and options");
}

Options& Options::describe(CLI::Option* option, const std::string& name) {
    last_ = option->group(group_);
    if (const std::size_t space = name.find(' '); space != std::string::npos)
        option->type_name(name.substr(space + 1));
    return *this;
}

template <class T>
Options& Options::add(const std::string& name, T& value, const std::string& help) {
    CLI::Option* option = app_.add_option(flag_of(name), value, help);
    if constexpr (std::is_integral_v<T> || std::is_same_v<T, std::vector<Index>>)
        option->transform(without_leading_zeros);
    if constexpr (std::is_arithmetic_v<T>) {
        if (miracle::is_finite(static_cast<double>(value))) option->capture_default_str();
    } else {
        if (!value.empty()) option->capture_default_str();
        if constexpr (!std::is_same_v<T, std::string>) option->delimiter(',');
    }
    return describe(option, name);
}

template Options& Options::add(const std::string&, std::string&, const std::string&);
template Options& Options::add(const std::string&, int&, const std::string&);
template Options& Options::add(const std::string&, Index&, const std::string&);
template Options& Options::add(const std::string&, double&, const std::string&);
template Options& Options::add(const std::string&, Names&, const std::string&);
template Options& Options::add(const std::string&, std::vector<Index>&, const std::string&);
template Options& Options::add(const std::string&, std::vector<double>&, const std::string&);

Options& Options::input(const std::string& name, std::string& path, const std::string& help) {
    inputs_.push_back(&path);
    return add(name, path, help);
}

Names Options::inputs() const {
    Names paths;
    for (const std::string* path : inputs_) paths.push_back(*path);
    return paths;
}

Options& Options::flag(const std::string& name, bool& value, const std::string& help, bool when_given) {
    return describe(app_.add_flag_callback(
                        name, [&value, when_given] { value = when_given; }, help),
                    name);
}

Options& Options::repeated(const std::string& name, std::vector<Names>& values, const std::string& help) {
    return describe(app_.add_option(flag_of(name), values, help), name);
}

Options& Options::add_choice(const std::string& name, const Names& names, std::size_t initial,
                             const std::string& help, const std::function<void(std::size_t)>& set) {
    const auto choose = [names, set](const std::string& word) {
        set(std::ranges::find(names, word) - names.begin());
    };
    CLI::Option* option = app_.add_option_function<std::string>(flag_of(name), choose, help)
                              ->transform(CLI::IsMember(names, CLI::ignore_case));
    return describe(option->default_str(names[initial]), name);
}

void Options::required() { last_->required()->default_str(""); }

int run_program(const std::string& program, const std::string& summary, const std::vector<Command>& commands,
                std::span<char*> arguments) {
    std::signal(SIGXFSZ, SIG_IGN); // a file-size limit is then a failed write like any other
    const std::string first = arguments.size() > 1 ? arguments[1] : "";
    if (first == "--version") std::cout << version_line(program) << '\n';
    if (first == "--help" || first == "-h") print_commands(std::cout, program, summary, commands);
    if (first == "--version" || first == "--help" || first == "-h") return 0;

    const auto command = std::ranges::find(commands, first, &Command::name);
    if (command == commands.end()) {
        if (!first.empty()) std::cerr << program << ": there is no command '" << first << "'\n\n";
        print_commands(std::cerr, program, summary, commands);
        return 2;
    }
    const auto report = [&](const char* message, int status) {
        std::cerr << program << ": " << printable(message) << '\n';
        return status;
    };
    try {
        Names names;
        for (const Command& each : commands) names.push_back(each.name);
        return run_command(program, *command, names, arguments);
    } catch (const std::invalid_argument& error) {
        return report(error.what(), 2);
    } catch (const std::bad_alloc&) {
        return report(program == "funcge"
                          ? "out of memory: a region takes 8 bytes a call, several times over; choose a "
                            "smaller one, or scan it"
                          : "out of memory: betas take 2 bytes each; pack them, or use --top-sites",
                      1);
    } catch (const std::exception& error) {
        return report(error.what(), 1);
    }
}

} // namespace tools
