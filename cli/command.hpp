#pragma once
// What a command's file needs: a way to declare its options, and the loading of a module.
// To add a command, derive from Command and list its factory in commands.cpp.
#include "backends/target.hpp"
#include "codegen/front_end.hpp"

#include <variant>

namespace kgenc {

/// An option or a positional argument. It is plain data so that only main.cpp compiles the parser of command lines.
struct Option {
    std::string names; ///< "-t,--target", or with no dash a positional argument
    /// Where the value goes; what is there at first is the default. A bool is a flag, and a vector may be repeated.
    std::variant<bool*, int64_t*, std::string*, std::vector<std::string>*> value;
    std::string value_name; ///< for --help, such as "FILE"
    std::string help;
    bool required = false;
    bool comma_separated = false;
    std::vector<std::string> choices; ///< if not empty, the only values allowed
};

/// The options that every command has.
struct CommonOptions {
    std::vector<std::string> definitions;     ///< -D
    std::vector<std::string> include_folders; ///< -I
    bool warnings_are_errors = false;         ///< --werror
};

/// The name in `name=value`.
inline std::string_view defined_name(std::string_view definition) { return definition.substr(0, definition.find('=')); }

class Command {
public:
    virtual ~Command() = default;
    /// The options point into the command's own members.
    virtual std::vector<Option> options() = 0;
    /// Gives the exit status. It may throw UsageError, UserError, ReportedError or a Diagnostic.
    virtual int run(const CommonOptions& common) = 0;
};

struct CommandEntry {
    std::string_view name;
    std::string_view summary;
    std::string_view example;
    std::unique_ptr<Command> (*make)();
};

/// The first is the one that runs when the command line names none.
std::span<const CommandEntry> all_commands();

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

/// A wrong command line. The exit status is 2.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Ends a command whose errors are already printed. The exit status is 1.
struct ReportedError : std::exception {};

/// Runs the front end, prints its diagnostics, and throws ReportedError after an error. The source files last until the
/// process ends, so that a Diagnostic may be thrown out of a command.
CheckedModule load_checked(const std::string& path, const CommonOptions& common);

/// Reads a file that is no module, and keeps it likewise.
const SourceFile& load_kept(const std::string& path);

/// Prints the diagnostics, and throws ReportedError if there is an error among them or --werror makes one.
void report(const Diagnostics& diagnostics, const CommonOptions& common);

/// To stderr, in colour on a terminal.
void print_diagnostics(const Diagnostics& diagnostics);
/// To stderr, as "kgenc: error: message".
void print_error(std::string_view message);

/// Throws UserError, with a suggestion, if there is none of that name.
const ir::Kernel& find_kernel(const ir::Module& module, std::string_view name);

/// The names of all_targets().
std::vector<std::string> target_names();

Option gap_chip_option(std::string& chip);

/// The module's name when --name gives none.
std::string default_module_name(const std::string& path);

} // namespace kgenc
