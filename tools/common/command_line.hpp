#pragma once

#include "caller.hpp"

#include <miracle/core/support/execution.hpp>
#include <miracle/core/support/indices.hpp>

#include <memory>
#include <span>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace tools {

using miracle::Index;
using miracle::Names;

/// What every command takes, and how it was called.
struct Invocation {
    std::uint64_t seed = 1;
    miracle::Execution execution;
    Console console;
    std::string command_line;
    Names inputs;      ///< the files that the options name, which no output may replace
    std::string shard; ///< "K/N", or empty
    bool merges = false;
    std::string config; ///< a file, which is kept safe like those
    Names settings;     ///< the words that decide the results
    Caller* caller = nullptr;

    /// The caller's object of this name, or null.
    template <class T>
    T* given(const std::string& name) const {
        if (caller == nullptr || !caller->objects.contains(name)) return nullptr;
        T* object = std::any_cast<T>(&caller->objects.at(name));
        miracle::require(object != nullptr, name, " is not of the kind that this command takes");
        return object;
    }

    /// That object, or else read(name).
    template <class T, class Read>
    T load(const std::string& name, const Read& read) const {
        T* object = given<T>(name);
        return object != nullptr ? std::move(*object) : T(read(name));
    }

    template <class T, class Read>
    std::shared_ptr<const T> share(const std::string& name, const Read& read) const {
        return load<std::shared_ptr<const T>>(
            name, [&](const std::string& path) { return std::make_shared<const T>(read(path)); });
    }

    /// Hands a caller the model. True if it wants nothing else.
    template <class Model>
    bool deliver(std::shared_ptr<const Model> model) const {
        if (caller != nullptr) caller->model = std::move(model);
        return caller != nullptr && caller->wants_only_model;
    }
};

struct OptionHelp {
    std::string name; ///< like "--folds"
    std::string group;
    std::string help;
    std::string initial; ///< the default; a list is in brackets
    bool is_flag;
};

/// One command's options. It keeps CLI11, which is slow to compile, in one source file.
class Options {
public:
    Options(CLI::App& app, Invocation& invocation) : app_(app), invocation_(invocation) {}

    /// What the options added by input() hold.
    Names inputs() const;

    /// Starts a heading of the help text.
    void group(std::string heading) { group_ = std::move(heading); }

    /// For text, a number, or a list of either between commas. `name` is like "--out DIR".
    template <class T>
    Options& add(const std::string& name, T& value, const std::string& help);

    /// For a file that the command reads.
    Options& input(const std::string& name, std::string& path, const std::string& help);
    /// --out DIR, which only a caller may leave out.
    void directory(std::string& path, const std::string& help);

    /// --shard and --merge. `job` is like "fold".
    void shards(const std::string& job);

    /// A flag that sets `value` to `when_given`.
    Options& flag(const std::string& name, bool& value, const std::string& help, bool when_given = true);

    /// An option of several words that may be repeated.
    Options& repeated(const std::string& name, std::vector<Names>& values, const std::string& help);

    template <class Enum>
    Options& choice(const std::string& name, Enum& value, std::span<const std::string_view> names,
                    const std::string& help) {
        return add_choice(name, {names.begin(), names.end()}, static_cast<std::size_t>(value), help,
                          [&value](std::size_t k) { value = static_cast<Enum>(k); });
    }

    /// For a policy that the library finds by name.
    Options& choice(const std::string& name, std::string& value, std::span<const std::string_view> names,
                    const std::string& help) {
        return add_choice(name, {names.begin(), names.end()}, std::ranges::find(names, value) - names.begin(),
                          help, [&value, names](std::size_t k) { value = names[k]; });
    }

    /// Of the option added last.
    void required();

private:
    Options& add_choice(const std::string& name, const Names& names, std::size_t initial,
                        const std::string& help, const std::function<void(std::size_t)>& set);
    Options& describe(CLI::Option* option, const std::string& name);

    CLI::App& app_;
    Invocation& invocation_;
    CLI::Option* last_ = nullptr;
    std::string group_ = "Options";
    std::vector<const std::string*> inputs_;
};

struct Command {
    std::string name;
    std::string summary;
    std::function<void(Options&)> declare;
    std::function<void(Invocation&)> run;
};

template <class Arguments>
Command command(std::string name, std::string summary, void (*declare)(Options&, Arguments&),
                void (*run)(const Arguments&, Invocation&)) {
    const auto arguments = std::make_shared<Arguments>();
    return {std::move(name), std::move(summary), [=](Options& options) { declare(options, *arguments); },
            [=](Invocation& invocation) { run(*arguments, invocation); }};
}

std::vector<Command> miracle_commands();
std::vector<Command> funcge_commands();

/// Runs a command, given the words after its name. It throws what the library throws.
void call(const std::string& program, const Command& command, const Names& words, Caller& caller);

std::vector<OptionHelp> options_of(const Command& command);

/// Runs the command that the arguments name. Returns 0 when done, 1 for bad data or a failed write,
/// and 2 for bad usage, which is what a std::invalid_argument from the library means.
int run_program(const std::string& program, const std::string& summary, const std::vector<Command>& commands,
                std::span<char*> arguments);

} // namespace tools
