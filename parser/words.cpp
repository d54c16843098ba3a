#include "parser/words.hpp"

#include <unordered_map>

namespace kgenc::syntax {

WordKind kind_of_word(std::string_view word) {
    static const auto keywords = [] {
        std::unordered_map<std::string_view, WordKind> kinds{{"true", WordKind::Value}, {"false", WordKind::Value}};
        for (const char* type : {"bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32",
                                 "f64", "int", "float", "double", "auto", "void"})
            kinds.emplace(type, WordKind::Type);
        for (const char* keyword :
             {"import", "param", "const", "kernel", "in", "out", "inout", "temp", "require", "precise", "foreach", "if",
              "else", "for", "while", "do", "break", "continue", "return"})
            kinds.emplace(keyword, WordKind::Keyword);
        return kinds;
    }();
    const auto found = keywords.find(word);
    return found == keywords.end() ? WordKind::Name : found->second;
}

} // namespace kgenc::syntax
