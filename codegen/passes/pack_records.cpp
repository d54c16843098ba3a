#include "codegen/passes/pack_records.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

namespace kgenc::ir {

std::optional<PackedStage> pack_records(const Foreach& stage) {
    const IndexForms forms(indices_of(stage.axes), stage.body);
    PackedStage packed{stage, boolean(true)};
    for (const Var& buffer : buffers_among(free_variables(stage.body))) {
        const size_t rank = buffer->dimensions.size();
        if (buffer->layout != Layout::Aos || rank < 2) continue;
        const int64_t length = constant_value(buffer->dimensions.back()).value_or(0);
        // A border rule does not reach an extent.
        const bool is_unsuited = contains_expr(stage.body, [&](const Expr& access) {
            return access->variable == buffer && ((access->access.unproved >> (rank - 1) & 1) != 0 ||
                                                  !forms.axes_in(access->operands[rank - 1]).empty() ||
                                                  forms.axes_in(access->operands[rank - 2]).empty());
        });
        if (length < 1 || length > longest_record / buffer->elements() || is_unsuited) continue;
        Variable records = *buffer;
        records.dimensions.pop_back();
        records.extents.insert(records.extents.begin(), length);
        const Var alias(records);
        packed.is_dense = both(packed.is_dense, equal(offset_along(buffer, rank - 2, index(1)), records.elements()));
        packed.buffers[alias] = buffer;
        rename(packed.stage.body, {{buffer, alias}});
    }
    if (packed.buffers.empty()) return {};
    return packed;
}

PackedStage fix_size(const Foreach& stage, const Var& size, int64_t value) {
    const Substitution fixed{{size, index(value)}};
    Block whole{stage};
    substitute(whole, fixed);
    PackedStage result{std::move(*whole[0].as<Foreach>()), equal(size, value)};
    for (const Var& buffer : buffers_among(free_variables(stage.body))) {
        Variable copy = *buffer;
        for (Expr& dimension : copy.dimensions) dimension = substitute(dimension, fixed);
        const Var alias(std::move(copy));
        result.buffers[alias] = buffer;
        rename(result.stage.body, {{buffer, alias}});
    }
    return result;
}

} // namespace kgenc::ir
