#include "backends/c/names.hpp"

#include "codegen/ir/op.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

namespace kgenc::c {
namespace {

using Words = std::unordered_set<std::string_view>;

Words words_of(std::string_view text) {
    Words words;
    for (size_t end = 0; (end = text.find(' ')) != std::string_view::npos; text.remove_prefix(end + 1))
        words.insert(text.substr(0, end));
    return words;
}

inline bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return !name.empty() &&
           std::ranges::any_of(prefixes, [&](auto prefix) { return name[0] == prefix[0] && name.starts_with(prefix); });
}

/// Such as `uint`, `float4` and `float4x4`.
bool is_vector_type(std::string_view name) {
    static const Words elements = words_of("char uchar short ushort int uint long ulong longlong ulonglong float "
                                           "double half quad bool ");
    static const Words lengths = words_of("1 2 3 4 8 16 ");
    const size_t digits = std::ranges::find_if(name, [](char c) { return c >= '1' && c <= '9'; }) - name.begin();
    if (digits == name.size()) return elements.contains(name);
    const std::string_view shape = name.substr(digits);
    return elements.contains(name.substr(0, digits)) && lengths.contains(shape.substr(0, shape.find('x')));
}

bool is_reserved(std::string_view name) {
    static const Words reserved = words_of(
        // C and C++
        "alignas alignof and and_eq asm auto bitand bitor break case catch char16_t char32_t char8_t class co_await "
        "co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default "
        "delete do dynamic_cast else enum explicit export extern false for friend goto if inline mutable namespace new "
        "noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
        "restrict return signed sizeof static static_assert static_cast struct switch template this thread_local throw "
        "true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t "
        "while xor xor_eq "
        // OpenCL and CUDA
        "global local constant generic kernel read_only write_only read_write uniform pipe complex imaginary vec_step "
        "threadIdx blockIdx blockDim gridDim warpSize dim3 "
        // Compilers' macros, and those of the headers that generated code includes
        "linux unix i386 stdin stdout stderr errno near far noreturn math_errhandling memset size_t int8_t int16_t "
        "int32_t int64_t uint8_t uint16_t uint32_t uint64_t I NULL EOF NAN INFINITY MAXFLOAT BUFSIZ EDOM ERANGE EINVAL "
        "RAND_MAX CHAR_BIT PATH_MAX NAME_MAX LINE_MAX TMP_MAX FOPEN_MAX FILENAME_MAX MB_CUR_MAX BYTE_ORDER BIG_ENDIAN "
        "LITTLE_ENDIAN PDP_ENDIAN NDEBUG L_tmpnam P_tmpdir M_E M_Ef M_El EXIT_FAILURE EXIT_SUCCESS SEEK_SET SEEK_CUR "
        "SEEK_END FD_SETSIZE NFDBITS WNOHANG WNOWAIT WEXITED WSTOPPED WCONTINUED WUNTRACED ");
    const bool is_limit =
        (name.ends_with("_MAX") || name.ends_with("_MIN") || name.ends_with("_WIDTH")) &&
        starts_with_any(name, {"INT", "UINT", "CHAR", "SCHAR", "UCHAR", "SHRT", "USHRT", "LONG", "ULONG", "LLONG",
                               "ULLONG", "SIZE", "PTRDIFF", "SIG_ATOMIC", "WCHAR", "WINT"});
    const bool is_maths = starts_with_any(
        name, {"M_PI", "M_1_PI", "M_2_PI", "M_2_SQRT", "M_SQRT", "M_LN", "M_LOG", "HUGE_VAL", "MATH_ERR"});
    const bool is_compilers = name.starts_with("__") || (name.size() > 1 && name[0] == '_' && std::isupper(name[1]));
    return reserved.contains(name) || is_vector_type(name) || is_limit || is_maths || is_compilers ||
           starts_with_any(name, {"FLT_", "DBL_", "CL_", "CLK_", "cl_", "KG_", "kg_", "FP_"});
}

/// No list of macros is complete, so a local also avoids whatever looks like one.
bool may_clash(std::string_view name) {
    static const Words used = words_of("barrier memcpy get_local_id get_local_size get_group_id get_num_groups "
                                       "isnan isinf isfinite rint main defined ");
    const bool is_maths = ir::find_math_function(name) ||
                          (name.ends_with('f') && ir::find_math_function(name.substr(0, name.size() - 1)));
    const bool looks_like_macro = name.size() > 2 && std::isupper(name[0]) && !std::islower(name[1]);
    return is_reserved(name) || used.contains(name) || is_maths || looks_like_macro || name.ends_with("_t") ||
           starts_with_any(name, {"cuda", "omp_"});
}

std::string without_doubled_underscores(std::string name) {
    name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == '_' && b == '_'; }), name.end());
    return name;
}

} // namespace

std::string public_name(std::string_view name) { return std::string(name) + (is_reserved(name) ? "_" : ""); }

std::string prefixed(std::string_view prefix, std::string_view name) {
    std::string result = concatenate({prefix, "_", name});
    std::replace_if(
        result.begin(), result.end(), [](char c) { return !is_word_character(c); }, '_');
    return without_doubled_underscores(std::move(result));
}

const std::string& Scope::claim(const std::string& wanted) {
    const auto [entry, is_new] = families.try_emplace(wanted);
    Family& family = entry->second;
    if (is_new) {
        std::string stem = prefixed("my", wanted);
        if (!wanted.empty() && !starts_with_any(wanted, {"_", "kg_", "KG_", "fn_", "table_"})) stem.erase(0, 3);
        family.prefix = stem.ends_with('_') ? stem : stem + "_";
        family.members.push_back(entry_for(may_clash(stem) ? family.prefix : stem));
    }
    for (const size_t before = family.count;;) {
        if (family.count == family.members.size())
            family.members.push_back(entry_for(public_name(family.prefix + std::to_string(family.count + 1))));
        const Names::pointer name = family.members[family.count++];
        if (std::exchange(name->second, true)) continue;
        order.push_back({name, &family, before});
        return name->first;
    }
}

const std::string& Scope::reserve(std::string name) {
    const Names::pointer entry = entry_for(std::move(name));
    entry->second = true;
    order.push_back({entry});
    return entry->first;
}

void Scope::release(size_t mark) {
    for (; order.size() > mark; order.pop_back()) {
        const Claim& last = order.back();
        last.name->second = false;
        if (last.family != nullptr) last.family->count = last.count_before;
    }
}

std::string string_literal(std::string_view text) {
    std::string literal = "\"";
    append_escaped(literal, text);
    return literal += '"';
}

void append_escaped(std::string& literal, std::string_view text) {
    static constexpr auto special = [] {
        std::array<bool, 256> all{};
        for (size_t c = 0; c < all.size(); c++) all[c] = c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?';
        return all;
    }();
    const auto is_special = [](unsigned char c) { return special[c]; };
    for (;;) {
        const size_t plain = std::find_if(text.begin(), text.end(), is_special) - text.begin();
        literal.append(text.substr(0, plain));
        if (plain == text.size()) break;
        const char c = text[plain];
        text.remove_prefix(plain + 1);
        if (c == '?' && literal.back() != '?') // two would start a trigraph
            literal += c;
        else if (c == '\n' || c == '"' || c == '\\' || c == '?')
            literal += {'\\', c == '\n' ? 'n' : c};
        else
            literal += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    }
}

std::string comment(std::string_view text, std::string_view indent) {
    if (text.empty()) return "";
    std::string safe;
    for (const char c : text) {
        const char last = safe.empty() ? ' ' : safe.back();
        if ((last == '*' && c == '/') || (last == '/' && c == '*') || (last == '?' && c == '?')) safe += ' ';
        safe += c != '\n' && static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
    const std::string lines = join(split_lines(safe), fmt::format("\n{} * ", indent), [](auto line) { return line; });
    return fmt::format("{}/** {} */\n", indent, replace_all(lines, " \n", "\n"));
}

} // namespace kgenc::c
