#pragma once
#include <cstdint>
#include <string_view>

namespace kgenc::syntax {

/// Each kind may stand wherever a later one may: a type can be a user's name, and a value can name a type.
enum class WordKind : uint8_t { Name, Type, Value, Keyword };

WordKind kind_of_word(std::string_view word);

} // namespace kgenc::syntax
