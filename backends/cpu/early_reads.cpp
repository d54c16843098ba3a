#include "backends/cpu/early_reads.hpp"

#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/small_arrays.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

namespace {

int64_t box_size(const Footprint& footprint) {
    int64_t elements = 1;
    for (const Span& span : footprint.spans)
        elements = std::min(elements * std::min<int64_t>(span.length(1), INT32_MAX), int64_t{INT32_MAX});
    return elements;
}

/// Copies each box that `wanted` picks to a local, which the body then reads.
Block copy_boxes(Block& body, std::span<const Axis> axes, const VarSet& changing,
                 Callback<bool(const Footprint&)> wanted) {
    Block copies;
    if (jumps_out(body)) return copies;
    const Footprints footprints(axes, body);
    std::map<size_t, Var> locals;
    for (size_t k = 0; k < footprints.all().size(); k++) {
        const Footprint& footprint = footprints.all()[k];
        const Var& buffer = footprint.buffer();
        if (changing.contains(buffer) || !std::ranges::all_of(footprint.spans, &Span::inside) || !wanted(footprint))
            continue;
        std::vector<int64_t> extents;
        for (const Span& span : footprint.spans)
            if (span.length(1) > 1) extents.push_back(span.length(1));
        const Var& copy = locals[k] =
            local(buffer->name + "_copy", is_half(buffer->type) ? Type::F32 : buffer->type, extents);
        append(copies, declare_from(copy, [&](const std::vector<Expr>& at) {
                   std::vector<Expr> indices;
                   auto next = at.begin();
                   for (const Span& span : footprint.spans)
                       indices.push_back(span.length(1) > 1 ? span.first() + *next++ : span.first());
                   return cast(copy->type, load(buffer, indices));
               }));
    }
    rewrite_exprs(body, [&](const Expr& expr) {
        // A half's own bits, as of a NaN, are still read from the buffer.
        const bool widens = expr->op == Op::Cast && is_half(expr->operands[0]->type);
        const Expr& access = widens ? expr->operands[0] : expr;
        if (access->op != Op::Load || !is_buffer(access->variable) || is_half(access->type) != widens) return expr;
        const auto place = footprints.locate(access);
        if (!place || !locals.contains(place->footprint)) return expr;
        std::vector<Expr> indices;
        auto offset = place->offsets.begin();
        for (const Span& span : footprints.all()[place->footprint].spans) {
            if (span.length(1) > 1) indices.push_back(*offset - span.low);
            ++offset;
        }
        return cast(expr->type, load(locals.at(place->footprint), indices));
    });
    if (!copies.empty()) unroll_over_small_arrays(body);
    return copies;
}

} // namespace

void read_once_a_point(Block& body, const Axis& axis, const VarSet& changing) {
    constexpr int64_t most_elements = 16;
    VarSet repeated;
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<For>();
        if (!loop || buffers_among(written_variables(loop->body)).empty()) return;
        visit_exprs(loop->body, [&](const Expr& access) {
            if (is_buffer(access->variable) && mentions(access, {axis.index}) && !mentions(access, {loop->axis.index}))
                repeated.insert(access->variable);
        });
    });
    if (repeated.empty()) return;
    Block copies = copy_boxes(body, {&axis, 1}, changing, [&](const Footprint& footprint) {
        const Span* const row = footprint.row();
        return repeated.contains(footprint.buffer()) && row && row->axis && row->scale == 1 &&
               box_size(footprint) == footprint.buffer()->elements() && box_size(footprint) <= most_elements;
    });
    body.insert(body.begin(), copies.begin(), copies.end());
}

Block read_once_a_row(Block& body, std::span<const Axis> axes, const VarSet& changing, bool only_halves) {
    constexpr int64_t most_weights = 64;
    if (only_halves && !contains_expr(body, [](const Expr& expr) { return is_half(expr->type); })) return {};
    return copy_boxes(body, axes, changing, [&](const Footprint& footprint) {
        return (!only_halves || is_half(footprint.buffer()->type)) && box_size(footprint) <= most_weights &&
               std::ranges::none_of(footprint.spans, [](const Span& span) { return bool(span.axis); });
    });
}

Block divide_once_a_row(Block& body, std::span<const Axis> axes, const Expr& has_points) {
    Block divisions;
    if (!contains_expr(body, [](const Expr& expr) { return is_division(expr->op); }) || jumps_out(body))
        return divisions;
    VarSet own = changed_variables(body);
    own.merge(indices_of(axes));
    const auto is_shared = [&](const Expr& expr) {
        return is_division(expr->op) && is_integer(expr->type) && !constant_value(expr->operands[1]) &&
               !touches_buffers(expr) && !expr->contents.call && !mentions(expr, own);
    };
    for (const Stmt& stmt : body) {
        if (!stmt.is<Declare>() && !stmt.is<Store>()) continue;
        for (const Expr* root : expressions_of(stmt))
            while (const Expr division = find_certain(*root, is_shared)) {
                const Expr result =
                    declare(divisions, "divided", select(has_points, division, number(division->type, 0)));
                rewrite_exprs(body, [&](const Expr& expr) { return same(expr, division) ? result : expr; });
            }
    }
    return divisions;
}

} // namespace kgenc::cpu
