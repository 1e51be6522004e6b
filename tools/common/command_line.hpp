#pragma once

#include "console.hpp"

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
    Names inputs; ///< the files that the options name, which no output may replace
};

/// One command's options. It keeps CLI11, which is slow to compile, in one source file.
class Options {
public:
    explicit Options(CLI::App& app) : app_(app) {}

    /// What the options added by input() hold.
    Names inputs() const;

    /// Starts a heading of the help text.
    void group(std::string heading) { group_ = std::move(heading); }

    /// For text, a number, or a list of either between commas. `name` is like "--out DIR".
    template <class T>
    Options& add(const std::string& name, T& value, const std::string& help);

    /// For a file that the command reads.
    Options& input(const std::string& name, std::string& path, const std::string& help);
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

/// Runs the command that the arguments name. Returns 0 when done, 1 for bad data or a failed write,
/// and 2 for bad usage, which is what a std::invalid_argument from the library means.
int run_program(const std::string& program, const std::string& summary, const std::vector<Command>& commands,
                std::span<char*> arguments);

} // namespace tools
