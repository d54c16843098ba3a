#pragma once
// Turns the place where the grammar stopped into a message that says what to write instead.
#include "parser/diagnostic.hpp"
#include "parser/words.hpp"

namespace kgenc::syntax {

/// The tokens of a top-level declaration that did not parse.
class FailedDeclaration {
public:
    /// The grammar needed `expected` at the first token from the offset `stop`.
    FailedDeclaration(const SourceFile& file, uint32_t stop, std::string_view expected)
        : file(file), stop(stop), expected(expected) {}

    /// Takes each token from the declaration's first; an empty one is the end of the file. False when it wants no more.
    bool add(Location token);
    Diagnostic explain() const;
    /// Where the next declaration seems to begin.
    uint32_t resume_at() const { return resume; }

private:
    bool begins_declaration(const Location& token, std::string_view text) const;
    void track_brackets(const Location& token, std::string_view text);

    const SourceFile& file;
    uint32_t stop;
    std::string_view expected;
    std::vector<Location> before, after; ///< the tokens on each side of the stop
    std::vector<Location> open;          ///< brackets not yet closed
    Location innermost;                  ///< the last of `open` at the stop
    uint32_t resume = 0;
};

Diagnostic too_nested(Location location);
Diagnostic expression_too_deep(Location location);
Diagnostic statement_too_deep(Location location);
Diagnostic misplaced_range(Location location);

} // namespace kgenc::syntax
