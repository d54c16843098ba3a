#pragma once
// Turns indices into offsets.
#include "codegen/ir/layout.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc::ir {

/// A buffer as a launcher has it.
struct FlatBuffer {
    Var elements;             ///< a buffer with one dimension, in which a bool is a U8
    std::vector<Var> strides; ///< sizes, one for each of `storage_map().strided`
};

/// One kernel's buffers, as they are met.
class FlatBuffers {
public:
    /// A target whose buffers all have fewer than 2^31 elements can work out offsets as I32.
    explicit FlatBuffers(Type offset_type = Type::I64) : offset_type(offset_type) {}

    const FlatBuffer& of(const Var& buffer);
    /// For a buffer that is flat already, such as a fault word.
    void leave_alone(const Var& buffer) { flat.insert(buffer); }
    /// Gives each key the memory and strides of the buffer that it maps to.
    void alias(const Renaming& others) {
        for (const auto& [other, buffer] : others) buffers[other] = of(buffer);
    }
    /// Gives each key, an `aos` alias, another stride from one row to the next.
    void set_row_strides(const Renaming& strides) {
        for (const auto& [other, stride] : strides) buffers.at(other).strides[other->dimensions.size() - 2] = stride;
    }

    /// Makes every access to a buffer one to its `elements`, and works out each Offset. A buffer that the block
    /// declares is dense: its declaration gains the strides, and a value, which is its number of elements.
    void flatten(Block& block);

private:
    Type offset_type;
    std::map<Var, FlatBuffer> buffers;
    std::map<Var, StorageMap> maps;
    VarSet flat, unrolled;

    Expr offset_of(const Expr& access);
    Expr flatten(const Expr& expr, bool is_place);
    void declare_dense(const Var& buffer, Block& out);
};

/// `a * b` for sizes, or a number above `largest_size` if it would overflow.
Expr size_product(const Expr& a, const Expr& b);
/// The same for a buffer's dimensions from `first` on, and its extents.
Expr elements_from(const Variable& buffer, size_t first = 0);

} // namespace kgenc::ir
