#include "backends/cpu/lane_steps.hpp"

#include "codegen/analysis/certain.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/lanes.hpp"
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
    const Operands& operands = index->operands;
    if (index->op == Op::Cast && is_integer(operands[0]->type)) return slope(operands[0]);
    if (index->op == Op::Select && (!divergence.varies(operands[1]) || !divergence.varies(operands[2])) &&
        !touches_buffers(index))
        if (const auto moving = slope(operands[divergence.varies(operands[1]) ? 1 : 2]); moving != 0) return moving;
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

bool LaneSteps::is_gather(const Expr& access) {
    if (!is_buffer(access->variable)) return false;
    const auto elements = step(access);
    return elements != 0 && elements != 1;
}

bool has_records(const Variable& buffer) {
    return buffer.layout == Layout::Aos && !buffer.dimensions.empty() && buffer.type != Type::Bool &&
           buffer.elements() > 1 && buffer.elements() <= most_fields;
}

bool uses_records(Statements body) {
    return contains_expr(body,
                         [](const Expr& expr) { return is_buffer(expr->variable) && has_records(*expr->variable); });
}

Expr place_in_row(const Expr& access, Expr column) {
    const Variable& buffer = *access->variable;
    for (size_t k = 0; k < buffer.extents.size(); k++)
        column = column * buffer.extents[k] + access->operands[buffer.dimensions.size() + k];
    return column;
}

std::vector<Expr> crossed_reads(Statements body, const Var& band, const Var& lane, const VarSet& changing) {
    constexpr size_t most_squares = 4;
    const VarSet own = changed_variables(body);
    LaneSteps along(band, body), across(lane, body);
    const auto is_close = [](int64_t step) { return step == -1 || (step > 0 && step <= widest_spacing); };
    std::vector<Expr> reads;
    const auto is_known = [&](const Expr& at) { return is_invariant(at, own); };
    for (const Expr& access : certain_accesses(body))
        if (access->variable->layout != Layout::Aosoa && !changing.contains(access->variable) &&
            access->access.unproved == 0 && std::ranges::all_of(access->indices(), is_known) &&
            is_close(along.step(access).value_or(0)) && !across.step(access) && reads.size() < most_squares &&
            std::ranges::none_of(reads, [&](const Expr& other) { return same(other, access); }))
            reads.push_back(access);
    return reads;
}

bool slides_along_row(const Expr& access, const Var& loop) {
    const size_t rank = access->variable->dimensions.size();
    if (rank == 0) return false;
    for (size_t k = 0; k < access->operands.size(); k++)
        if (k + 1 != rank && mentions(access->operands[k], {loop})) return false;
    const auto slope = LaneSteps(loop, {}).slope(access->operands[rank - 1]);
    return slope && *slope != 0 && std::abs(*slope) <= most_fields;
}

bool is_transpose(const Foreach& stage) {
    const VarSet written = written_variables(stage.body);
    return std::ranges::any_of(stage.axes, [&](const Axis& axis) {
        return !crossed_reads(stage.body, axis.index, stage.axes.back().index, written).empty();
    });
}

bool has_choices(Statements body) {
    return contains<If>(body) || contains_expr(body, [](const Expr& expr) { return expr->op == Op::Select; });
}

Stmt prefetch(const Expr& place, bool soon) {
    return Evaluate{intrinsic(soon ? "prefetch_soon" : "prefetch", Type::Void, {unary(Op::Address, place)})};
}

bool is_repeatable(Statements body, const VarSet& changing) {
    return !intersect(read_variables(body), changing) && reduce_buffers(body).empty();
}

} // namespace kgenc::cpu
