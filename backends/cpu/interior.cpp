#include "backends/cpu/interior.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

/// An edge that is wider is left to the vectors, which then test for themselves.
constexpr int64_t widest_edge = 32;

/// An index that lies in `scale * axis + base + [low, high]`, and must be below `size`.
struct Reach {
    Var axis;
    int64_t scale = 0;
    Expr base, size;
    int64_t low = 0, high = 0;
};

std::optional<Reach> reach_of(const Expr& at, const Expr& size, const IndexForms& forms) {
    const auto form = forms.of(at);
    if (!form) return {};
    Reach reach{.base = form->base, .size = size, .low = form->constant, .high = form->constant};
    for (const auto& [variable, factor] : form->terms) {
        if (const auto range = forms.loop_range(variable)) {
            reach.low += factor * (factor > 0 ? range->first : range->second);
            reach.high += factor * (factor > 0 ? range->second : range->first);
        } else if (reach.axis || factor < 0) {
            return {};
        } else {
            reach.axis = variable;
            reach.scale = factor;
        }
    }
    return reach;
}

/// Takes the border rule off the indices that `wanted` picks, and gives how far they reach.
std::vector<Reach> free_indices(Block& body, const IndexForms& forms, Callback<bool(const Reach&)> wanted) {
    std::vector<Reach> reaches;
    rewrite_exprs(body, [&](const Expr& access) {
        if (access->op != Op::Load || access->access.border == Border::None) return access;
        ExprNode node = *access;
        for (size_t k = 0; k < node.variable->dimensions.size(); k++) {
            if ((node.access.unproved >> k & 1) == 0) continue;
            const auto reach = reach_of(node.operands[k], node.variable->dimensions[k], forms);
            if (!reach || !wanted(*reach)) continue;
            // An index that is shifted by a size, and wraps, may be outside as often as not.
            if (node.access.border == Border::Wrap && !constant_value(reach->base) && !scalar_of(reach->base)) continue;
            node.access.unproved &= ~(1U << k);
            const auto home = std::find_if(reaches.begin(), reaches.end(), [&](const Reach& other) {
                return other.axis == reach->axis && other.scale == reach->scale && same(other.base, reach->base) &&
                       same(other.size, reach->size);
            });
            Reach& joined = home == reaches.end() ? reaches.emplace_back(*reach) : *home;
            joined.low = std::min(joined.low, reach->low);
            joined.high = std::max(joined.high, reach->high);
        }
        return make(std::move(node));
    });
    return reaches;
}

} // namespace

Axis Interior::part_of(const Axis& range, Block& out) const {
    if (!begin) return range;
    const std::string& name = range.index->name;
    const Expr first = declare(out, name + "_inner_begin", minimum(maximum(range.begin, begin), range.end));
    return {range.index, first, declare(out, name + "_inner_end", maximum(minimum(range.end, end), first))};
}

Interior find_interior(const Block& body, const Var& row, const Var& band, const Expr& first_row, const Expr& rows) {
    const IndexForms forms(band ? VarSet{row, band} : VarSet{row}, body);
    Interior interior{.body = body, .has_rows = boolean(true)};
    const auto is_near = [&](const Reach& reach) {
        return reach.axis == row && is_constant(reach.base, 0) && std::max(-reach.low, reach.high) <= widest_edge;
    };
    for (const Reach& reach : free_indices(interior.body, forms, is_near)) {
        const Expr begin = exact(Op::FloorDivide, reach.scale - 1 - reach.low, reach.scale);
        const Expr end = exact(Op::FloorDivide, reach.size + (reach.scale - 1 - reach.high), reach.scale);
        interior.begin = interior.begin ? maximum(interior.begin, begin) : begin;
        interior.end = interior.end ? minimum(interior.end, end) : end;
    }
    interior.inmost = interior.body;
    for (const Reach& reach :
         free_indices(interior.inmost, forms, [&](const Reach& other) { return other.axis != row; })) {
        // The base may be anything, so the sums wrap; two ends that are inside cannot have.
        const auto is_inside = [&](const Expr& at, int64_t offset) {
            const Expr moved = reach.axis ? binary(Op::Add, reach.base, at * reach.scale) : reach.base;
            return binary(Op::Inside, binary(Op::Add, moved, index(offset)), reach.size);
        };
        const Expr last_row = reach.axis ? first_row + rows - 1 : first_row;
        interior.has_rows =
            both(interior.has_rows, both(is_inside(first_row, reach.low), is_inside(last_row, reach.high)));
    }
    return interior;
}

} // namespace kgenc::cpu
