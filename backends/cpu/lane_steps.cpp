#include "backends/cpu/lane_steps.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>

namespace kgenc::cpu {

using namespace ir;

LaneSteps::LaneSteps(const Var& axis, Statements body) : divergence(body, {axis}), slopes{{axis, 1}} {
    const VarSet assigned = written_variables(body);
    visit_stmts(body, [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (declaration && declaration->value && is_integer(declaration->variable->type) &&
            !assigned.contains(declaration->variable))
            slopes[declaration->variable] = slope(declaration->value);
    });
}

std::optional<int64_t> LaneSteps::slope(const Expr& index) {
    constexpr int64_t steepest = 1 << 20;
    if (!divergence.varies(index)) return 0;
    if (const auto found = slopes.find(scalar_of(index)); found != slopes.end()) return found->second;
    const std::vector<Expr>& operands = index->operands;
    if (index->op == Op::Cast && is_integer(operands[0]->type)) return slope(operands[0]);
    if (operands.size() != 2 || index->op == Op::Load || index->op == Op::Call) return {};
    const auto left = slope(operands[0]), right = slope(operands[1]);
    if (!left || !right || std::abs(*left) + std::abs(*right) > steepest) return {};
    if (index->op == Op::Add || index->op == Op::Subtract)
        return index->op == Op::Add ? *left + *right : *left - *right;
    const auto factor = constant_value(operands[left == 0 ? 0 : 1]);
    if (index->op == Op::Multiply && factor > -steepest && factor < steepest) return (*left + *right) * *factor;
    const bool wraps = (index->op == Op::Modulo || index->op == Op::Remainder) && right == 0 && !factor;
    const bool clamps = (index->op == Op::Min || index->op == Op::Max) && (left == 0 || right == 0);
    return wraps || clamps ? std::optional(*left + *right) : std::nullopt;
}

std::optional<int64_t> LaneSteps::step(const Expr& access) {
    constexpr int64_t least_block = 8;
    const StorageMap map = storage_map(*access->variable);
    int64_t total = 0;
    for (size_t k = 0; k < map.placements.size(); k++) {
        const auto gain = slope(access->operands[k]);
        const auto& [stride, each, block] = map.placements[k];
        if (gain == 0) continue;
        if (!gain || stride >= 0) return {};
        if (block > 1 && (block % least_block != 0 || !scalar_of(access->operands[k]))) return {};
        total += *gain * (block > 1 ? 1 : each);
    }
    return total;
}

bool has_records(const Variable& buffer) {
    constexpr int64_t most_fields = 16;
    return buffer.layout == Layout::Aos && !buffer.dimensions.empty() && buffer.type != Type::Bool &&
           buffer.elements() > 1 && buffer.elements() <= most_fields;
}

bool is_crossed(const Footprint& footprint, const Var& band, const Var& lane) {
    const std::vector<Span>& spans = footprint.spans;
    const Variable& buffer = *footprint.buffer();
    const bool is_plain = buffer.layout == Layout::Soa || (buffer.layout == Layout::Aos && buffer.elements() == 1);
    return is_plain && !footprint.written && footprint.row() && footprint.row()->axis == band &&
           footprint.row()->scale == 1 &&
           std::any_of(spans.begin(), spans.end(), [&](const Span& span) { return span.axis == lane; }) &&
           std::all_of(spans.begin(), spans.end(),
                       [](const Span& span) { return span.inside && span.low == span.high; });
}

Stmt prefetch(const Expr& place) { return Evaluate{intrinsic("prefetch", Type::Void, {unary(Op::Address, place)})}; }

bool is_repeatable(Statements body, const VarSet& changing) {
    return !intersect(read_variables(body), changing) && reduce_buffers(body).empty();
}

} // namespace kgenc::cpu
