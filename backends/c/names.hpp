#pragma once
// Users' names and text, made safe for C, C++, CUDA and OpenCL C at once.
#include <string>
#include <string_view>
#include <unordered_map>

#include <vector>

namespace kgenc::c {

constexpr bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');
}

/// The name as a header spells it: a keyword or a well-known macro gains a trailing `_`.
std::string public_name(std::string_view name);

/// Hands out the names of locals. None hides another, or anything that generated code refers to.
class Scope {
public:
    Scope() = default;
    // A copy would point into the original.
    Scope(Scope&&) = default;
    Scope& operator=(Scope&&) = default;

    /// What these two give lasts as long as the scope.
    const std::string& claim(const std::string& wanted);
    /// For a name that the generated text uses by itself.
    const std::string& reserve(std::string name);

    size_t mark() const { return order.size(); }
    /// Frees the names claimed since `mark`.
    void release(size_t mark);

private:
    /// A name, and whether it is taken.
    using Names = std::unordered_map<std::string, bool>;
    /// The names that stand for one that is wanted: a first, and then `prefix` with a number from 2 on.
    struct Family {
        std::string prefix;
        std::vector<Names::pointer> members; ///< as far as they have been needed
        size_t count = 0;                    ///< of those known to be taken
    };
    struct Claim {
        Names::pointer name;
        Family* family = nullptr;
        size_t count_before = 0;
    };

    Names names;
    std::unordered_map<std::string, Family> families;
    std::vector<Claim> order;

    Names::pointer entry_for(std::string name) { return &*names.try_emplace(std::move(name)).first; }
};

/// `prefix` and the name, as an identifier for file scope.
std::string prefixed(std::string_view prefix, std::string_view name);

std::string string_literal(std::string_view text);
/// Appends what stands between its quotes.
void append_escaped(std::string& literal, std::string_view text);
/// A block comment, each line indented and ended; nothing for no text.
std::string comment(std::string_view text, std::string_view indent = "");

} // namespace kgenc::c
