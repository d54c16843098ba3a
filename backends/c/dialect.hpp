#pragma once
// How one member of the C family spells things. The defaults are C99's.
#include <array>
#include <string_view>
#include <vector>

namespace kgenc::c {

struct Dialect {
    /// By `ir::Type`. Halves are their bits.
    std::array<std::string_view, 14> types = {"bool",     "int8_t",   "int16_t",  "int32_t",  "int64_t",
                                              "uint8_t",  "uint16_t", "uint32_t", "uint64_t", "uint16_t",
                                              "uint16_t", "float",    "double",   "void"};
    std::string_view long_suffix = "ll";
    std::string_view float_suffix = "f"; ///< of the maths functions on f32
    std::string_view zeros = "0";        ///< what stands inside the braces of a zeroed array
    /// False where a driver may define NAN and INFINITY as calls, which a table cannot hold.
    bool has_constant_infinity = true;

    // Each of these is empty or ends in a space.
    std::string_view function = "static inline ";
    std::string_view inlined_function;   ///< if there is a stronger request than `function`
    std::string_view entry = "static ";  ///< `{}` stands for the group limit
    std::string_view largest_entry;      ///< if not empty, for a limit of 1,024
    std::string_view runner = "static "; ///< of the host function that checks arguments and launches
    std::string_view table = "static const ";
    std::string_view buffer_space, shared_space, shared_declaration;
    std::string_view no_alias = "restrict ";

    std::string_view unroll, unroll_partly; ///< the line before a loop
    /// If not empty, an I32 loop that is to be unrolled starts at 0, has no jumps, and is this macro and its count.
    std::string_view repeat;

    std::array<std::string_view, 4> thread_words; ///< from Op::ThreadIndex on
    std::string_view barrier, buffer_barrier;

    /// If not empty, a buffer is a struct of this type and not a pointer.
    std::string_view buffer_type;
    /// An entry is given each buffer as a start and an offset in elements.
    bool offset_parameters = false;
    /// If not empty, an entry is called as any function is, with this parameter first.
    std::string_view task_parameter;

    /// The `kg_handle*` of a public call's `handle`.
    std::string_view handle = "handle";

    /// Embedded files, as pieces.hpp describes. An Intrinsic `x` calls their `kg_x`.
    std::vector<std::string_view> support;
    /// A branch of an `#if` in the support that tests one of these is left out.
    std::vector<std::string_view> false_macros;
};

} // namespace kgenc::c
