#pragma once
// Users' names and text, made safe for C, C++, CUDA and OpenCL C at once.
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace kgenc::c {

/// The name as a header spells it: a keyword or a well-known macro gains a trailing `_`.
std::string public_name(std::string_view name);

/// Hands out the names of locals. None hides another, or anything that generated code refers to.
class Scope {
public:
    std::string claim(const std::string& wanted);
    /// For a name that the generated text uses by itself.
    void reserve(std::string name);

    size_t mark() const { return order.size(); }
    /// Frees the names claimed since `mark`.
    void release(size_t mark);

private:
    /// The names that stand for one that is wanted: `first`, and then `prefix` with a number from 2 on.
    struct Family {
        std::string first, prefix;
        size_t count = 0; ///< of those known to be taken
    };
    struct Claim {
        std::string name;
        Family* family = nullptr;
        size_t count_before = 0;
    };

    std::unordered_map<std::string, Family> families;
    std::unordered_set<std::string> taken;
    std::vector<Claim> order;
};

/// `prefix` and the name, as an identifier for file scope.
std::string prefixed(std::string_view prefix, std::string_view name);

std::string string_literal(std::string_view text);
/// A block comment, each line indented and ended; nothing for no text.
std::string comment(std::string_view text, std::string_view indent = "");

} // namespace kgenc::c
