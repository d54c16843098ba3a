#pragma once
// Makes vector expressions for lanes of one size.
#include "codegen/ir/build.hpp"
#include "codegen/ir/vector.hpp"

namespace kgenc::ir {

/// Thrown for a value that the lanes cannot hold.
struct TooWide {};

class VectorOps {
public:
    explicit VectorOps(int bytes) : bytes(bytes) {}

    const int bytes;

    int64_t most_lanes() const { return widest_register / bytes; }
    /// The number of lanes, as an I64.
    Expr lane_count() const;
    /// The integer that fills a lane.
    Type word(bool has_sign) const { return integer_type(bytes, has_sign); }
    Type words(bool has_sign) const { return vector_of(word(has_sign), bytes); }
    /// The vector that holds a scalar in each lane: a mask of all ones or zeros for a bool, and unsigned words for an
    /// integer or a half.
    Type held(Type scalar) const;
    /// The vector of such scalars side by side, as in memory.
    Type packed(Type scalar) const;

    /// The support routine of a family that works on a vector type.
    static Expr routine(std::string_view family, Type type, Type result, std::vector<Expr> operands = {});
    /// The same, where that is the type of the first operand and of the result.
    static Expr routine(std::string_view family, std::vector<Expr> operands);
    /// The same bits.
    static Expr as(Type type, const Expr& vector);
    /// C's operator. One operand may be a scalar.
    static Expr apply(Op op, std::vector<Expr> operands);
    static Expr compare(Op op, const Expr& left, const Expr& right);
    static Expr convert(Type type, const Expr& vector);
    static Expr blend(const Expr& mask, const Expr& then, const Expr& otherwise);
    /// Either may be null, for every lane.
    static Expr meet(const Expr& mask, const Expr& other);
    static Expr any(const Expr& mask);

    Expr splat(const Expr& scalar) const;
    /// A constant to stand beside a vector of words.
    Expr word_constant(int64_t value, bool has_sign = false) const;
    Expr lane_indices() const;
    Expr unpack(Type scalar, const Expr& vector) const;
    Expr pack(Type scalar, const Expr& vector) const;
    /// Extends the low bytes of each lane as `scalar` would.
    Expr wrap(Type scalar, const Expr& vector) const;
    Expr extract(Type scalar, const Expr& vector, const Expr& lane, bool has_sign) const;
};

} // namespace kgenc::ir
