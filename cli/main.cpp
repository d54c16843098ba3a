// Picks a command, parses its options, runs it on a large stack, and turns what it throws into an exit status.
#include "cli/command.hpp"
#include "codegen/large_stack.hpp"
#include "parser/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstring>

namespace kgenc {
namespace {

using Words = std::vector<std::string>;

std::vector<Option> options_of(CommonOptions& common) {
    return {{"-D", &common.definitions, "NAME=VALUE", "Set a param"},
            {"-I", &common.include_folders, "DIR", "Look for imports here too"},
            {"--werror", &common.warnings_are_errors, "", "Treat warnings as errors"}};
}

CLI::Option* add(CLI::App& app, const Option& option, bool& flag) {
    return app.add_flag(option.names, flag, option.help);
}

template <class Value>
CLI::Option* add(CLI::App& app, const Option& option, Value& value) {
    CLI::Option* added = app.add_option(option.names, value, option.help)->type_name(option.value_name);
    // Otherwise `-D a=1 blas.kg` would take the file for a second definition.
    if (option.names.starts_with('-')) added->allow_extra_args(false)->option_text(option.value_name);
    return added;
}

void declare(CLI::App& app, const std::vector<Option>& options) {
    for (const Option& option : options) {
        CLI::Option* added = std::visit([&](auto* value) { return add(app, option, *value); }, option.value);
        added->required(option.required);
        if (option.comma_separated) added->delimiter(',');
        if (option.choices.empty()) continue;
        added->description(fmt::format("{} ({})", option.help, join(option.choices)));
        added->check([choices = option.choices](const std::string& value) {
            if (std::ranges::find(choices, value) != choices.end()) return std::string();
            return fmt::format("'{}' is not one of {}{}", value, join(choices), did_you_mean(value, choices));
        });
    }
}

/// Removes the command's name, which only the common options may precede. Null if there is none.
const CommandEntry* take_command(Words& words) {
    size_t at = 0;
    while (at < words.size() && (words[at].starts_with("-D") || words[at].starts_with("-I") || words[at] == "--werror"))
        at += words[at].size() == 2 ? 2 : 1;
    if (at >= words.size()) return nullptr;
    for (const CommandEntry& entry : all_commands())
        if (entry.name == words[at]) {
            words.erase(words.begin() + static_cast<ptrdiff_t>(at));
            return &entry;
        }
    return nullptr;
}

std::string list_of_commands() {
    std::string text = "Commands (see 'kgenc COMMAND --help'):\n";
    for (const CommandEntry& entry : all_commands()) text += fmt::format("  {:<14}{}\n", entry.name, entry.summary);
    text += "\nExamples:";
    for (const CommandEntry& entry : all_commands()) text += fmt::format("\n  {}", entry.example);
    return text;
}

/// A first word that is neither an option nor a file was probably meant as a command.
void refuse_misspelt_command(const std::string& word) {
    if (word.starts_with('-') || word.find_first_of("./") != std::string::npos || CLI::ExistingFile(word).empty())
        return;
    Words names;
    for (const CommandEntry& entry : all_commands()) names.emplace_back(entry.name);
    if (CLI::ExistingFile(word + ".kg").empty())
        throw UsageError(fmt::format("there is no file '{0}'; did you mean '{0}.kg'?", word));
    throw UsageError(fmt::format("'{}' is neither a command nor a file{}", word, did_you_mean(word, names)));
}

/// An unknown option is the likelier cause of whatever else CLI11 finds wrong, so it is reported first.
std::string explain_refusal(const CLI::App& app, const CLI::ParseError& error) {
    Words names;
    for (const CLI::Option* option : app.get_options())
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    for (const std::string& word : app.remaining())
        if (const std::string name = word.substr(0, word.find('=')); name.starts_with('-') && name != "--")
            return fmt::format("there is no option '{}'{}", name, did_you_mean(name, names));
    return error.what();
}

int dispatch(Words words) {
    if (!words.empty() && words.front() == "help") {
        words.erase(words.begin());
        words.emplace_back("--help");
    }
    const bool is_bare = words.empty();
    const CommandEntry* named = take_command(words);
    if (named == nullptr && !words.empty()) refuse_misspelt_command(words.front());
    const CommandEntry& entry = named != nullptr ? *named : all_commands().front();

    CLI::App app(named != nullptr ? std::string(entry.summary)
                                  : "kgenc compiles kernels to source code, with headers and a launcher for the host.",
                 named != nullptr ? fmt::format("kgenc {}", entry.name) : "kgenc");
    app.footer(named != nullptr ? fmt::format("Example:\n  {}", entry.example) : list_of_commands());
    app.set_version_flag("--version", "kgenc " KGENC_VERSION);
    const std::unique_ptr<Command> command = entry.make();
    CommonOptions common;
    declare(app, command->options());
    declare(app, options_of(common));
    if (is_bare) {
        fmt::print(stderr, "{}", app.help());
        return exit_usage;
    }
    try {
        std::ranges::reverse(words);
        app.parse(words);
    } catch (const CLI::Success& request) {
        return app.exit(request);
    } catch (const CLI::ParseError& error) {
        throw UsageError(fmt::format("{}\nSee '{} --help'.", explain_refusal(app, error), app.get_name()));
    }
    for (const std::string& definition : common.definitions)
        if (definition.find('=') == std::string::npos)
            throw UsageError(fmt::format("-D {0} needs a value, as in -D {0}=1", definition));
    return command->run(common);
}

int run(const Words& words) {
    // Past a limit on file size, write() is to fail instead of ending the process.
    std::signal(SIGXFSZ, SIG_IGN);
    try {
        int status = exit_failure;
        on_large_stack([&] { status = dispatch(words); });
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            throw UserError(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
        return status;
    } catch (const UsageError& error) {
        print_error(error.what());
        return exit_usage;
    } catch (const ReportedError&) {
        return exit_failure;
    } catch (const Diagnostic& diagnostic) {
        Diagnostics diagnostics;
        diagnostics.report(diagnostic);
        print_diagnostics(diagnostics);
    } catch (const std::bad_alloc&) {
        print_error("out of memory");
    } catch (const UserError& error) {
        print_error(error.what());
    } catch (const std::system_error& error) {
        print_error(error.what());
    } catch (const std::exception& error) {
        print_error(
            fmt::format("internal error: {}\nThis is a bug in kgenc; please report it with the input.", error.what()));
    }
    return exit_failure;
}

} // namespace
} // namespace kgenc

int main(int argc, char** argv) { return kgenc::run({argv + 1, argv + argc}); }
