#include "codegen/ir/op.hpp"

#include <iterator>

namespace kgenc::ir {

const OpInfo& info(Op op) {
    static constexpr OpInfo table[] = {
        {"constant", "", 0},      {"load", "", 0},
        {"reference", "", 0},     {"call", "", 0},
        {"math", "", 0},          {"cast", "", 0},
        {"bitcast", "", 0},       {"saturate", "", 0},
        {"select", "?", 3},       {"check", "", 0},
        {"negate", "-", 14},      {"not", "!", 14},
        {"complement", "~", 14},  {"add", "+", 12},
        {"subtract", "-", 12},    {"multiply", "*", 13},
        {"divide", "/", 13},      {"remainder", "%", 13},
        {"floordiv", "", 0},      {"mod", "", 0},
        {"shift_left", "<<", 11}, {"shift_right", ">>", 11},
        {"round_shift", "", 0},   {"bit_and", "&", 8},
        {"bit_or", "|", 6},       {"bit_xor", "^", 7},
        {"and", "&&", 5},         {"or", "||", 4},
        {"equal", "==", 9},       {"not_equal", "!=", 9},
        {"less", "<", 10},        {"less_equal", "<=", 10},
        {"greater", ">", 10},     {"greater_equal", ">=", 10},
        {"min", "", 0},           {"max", "", 0},
        {"abs", "", 0},           {"popcount", "", 0},
        {"clz", "", 0},           {"isnan", "", 0},
        {"isinf", "", 0},         {"isfinite", "", 0},
        {"thread_index", "", 0},  {"group_size", "", 0},
        {"group_index", "", 0},   {"group_count", "", 0},
        {"shuffle", "", 0},       {"misalignment", "", 0},
        {"offset", "", 0},        {"address", "", 0},
        {"inside", "", 0},        {"intrinsic", "", 0},
    };
    static_assert(std::size(table) == static_cast<size_t>(Op::Intrinsic) + 1);
    return table[static_cast<size_t>(op)];
}

} // namespace kgenc::ir
