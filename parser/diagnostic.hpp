#pragma once
#include "parser/source.hpp"

#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace kgenc {

/// Declare each kind beside the code that raises it, as `constexpr DiagnosticKind bad_thing{"bad-thing"};`.
/// A test finds these declarations and fails for a kind that no file in tests/diagnostics shows.
struct DiagnosticKind {
    std::string_view name;
};

enum class Severity : uint8_t { Error, Warning };

struct Note {
    Location location;
    std::string message;
};

/// Something wrong in a source file. It may be thrown, to abandon a construct, and reported where it is caught.
struct Diagnostic {
    DiagnosticKind kind;
    Location location;
    std::string message;
    std::vector<Note> notes;
    Severity severity = Severity::Error;
};

class Diagnostics {
public:
    /// Drops a repeat of the same kind at the same place.
    void report(Diagnostic diagnostic);
    void error(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes = {});
    void warning(DiagnosticKind kind, Location location, std::string message, std::vector<Note> notes = {});

    bool has_errors() const { return failed; }
    const std::vector<Diagnostic>& all() const { return reported; }
    /// In reading order, each as `file:line:column: error: message [kind]` with its line and a caret.
    std::string render(bool colour) const;

private:
    std::vector<Diagnostic> reported;
    std::set<std::tuple<const SourceFile*, uint32_t, uint32_t, std::string_view>> seen;
    bool failed = false;
};

/// Bad input or a fault of the surroundings that has no place in a source file. The exit status is 1.
struct UserError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// For what only a bug in kgenc can break.
inline void ensure(bool holds, std::string_view what) {
    if (!holds) throw std::logic_error(std::string(what));
}

} // namespace kgenc
