#include "codegen/passes/fold_axes.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/join_axes.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// The axes that index the access's last dimensions and cover them whole, in the dimensions' order.
std::vector<Axis> trailing_axes(const Expr& access, std::span<const Axis> axes) {
    std::vector<Axis> found;
    for (size_t k = access->variable->dimensions.size(); k-- > 0;) {
        const Var at = scalar_of(access->operands[k]);
        const auto axis = std::find_if(axes.begin(), axes.end(), [&](const Axis& each) { return each.index == at; });
        if (axis == axes.end() || !runs_to(*axis, access->variable->dimensions[k]) || indices_of(found).contains(at))
            break;
        found.insert(found.begin(), *axis);
    }
    return found;
}

size_t common_tail(std::span<const Axis> a, std::span<const Axis> b) {
    const auto ends = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(),
                                    [](const Axis& x, const Axis& y) { return x.index == y.index; });
    return static_cast<size_t>(ends.first - a.rbegin());
}

Expr declare_size(Block& host, std::string name, const Expr& value) {
    if (constant_value(value) || scalar_of(value)) return value;
    const Var size({.name = std::move(name), .type = Type::I64, .storage = Storage::Size});
    host.emplace_back(Declare{size, value});
    return load(size);
}

void fold_accesses(FoldedStage& result, const VarSet& whole, size_t folded, const Axis& point) {
    Renaming aliases;
    for (const Var& buffer : whole) {
        const size_t last = buffer->dimensions.size() - 1, first = last + 1 - folded;
        result.buffers[aliases[buffer] = with_joined_dimensions(*buffer, first, last, point.end)] = buffer;
        result.is_dense = both(result.is_dense, lies_densely(buffer, first, last));
    }
    rewrite_exprs(result.stage.body, [&](const Expr& expr) {
        if (!expr->variable || !aliases.contains(expr->variable)) return expr;
        ExprNode node = *expr;
        node.variable = aliases.at(expr->variable);
        const size_t last = node.variable->dimensions.size() - 1;
        for (size_t k = last + 1 - folded; k <= last; k++) {
            node.operands[k] = k == last ? load(point.index) : index(0);
            node.access.unproved &= ~(1U << k);
        }
        return make(std::move(node));
    });
}

void wrap_broadcasts(Block& body, const Axis& row, const Var& point) {
    const VarSet written = written_variables(body);
    rewrite_exprs(body, [&](const Expr& expr) {
        const Var& buffer = expr->variable;
        if (!is_buffer(buffer) || buffer->dimensions.size() != 1 || written.contains(buffer) ||
            expr->access.unproved != 0 || scalar_of(expr->operands[0]) != row.index ||
            !same(buffer->dimensions[0], row.end))
            return expr;
        ExprNode node = *expr;
        node.operands.resize(buffer->rank());
        node.operands[0] = load(point);
        node.access = {.unproved = 1, .border = Border::Wrap};
        return make(std::move(node));
    });
}

} // namespace

std::optional<FoldedStage> fold_axes(const Foreach& stage, Folds folds) {
    const IndexForms forms(indices_of(stage.axes), stage.body);
    const auto axes_in = [&](const Expr& access) {
        VarSet used;
        for (const Expr& at : access->indices()) used.merge(forms.axes_in(at));
        return used;
    };
    std::vector<Expr> accesses;
    visit_exprs(stage.body, [&](const Expr& expr) {
        if (is_buffer(expr->variable)) accesses.push_back(expr);
    });
    // The accesses that depend on the most axes carry the traffic, and decide what is folded.
    size_t most = 0;
    for (const Expr& access : accesses) most = std::max(most, axes_in(access).size());
    std::vector<Axis> folded;
    VarSet whole;
    bool has_lookups = false;
    for (const Expr& access : accesses) {
        if (axes_in(access).size() < most) continue;
        const std::vector<Axis> own = trailing_axes(access, stage.axes);
        has_lookups = has_lookups || own.empty();
        if (own.empty()) continue;
        const size_t shared = whole.empty() ? own.size() : common_tail(folded, own);
        folded.assign(own.end() - static_cast<ptrdiff_t>(shared), own.end());
        whole.insert(access->variable);
    }
    if (folded.size() < 2) return {};
    for (const Expr& access : accesses)
        if (whole.contains(access->variable) && common_tail(folded, trailing_axes(access, stage.axes)) < folded.size())
            return {};

    FoldedStage result{.stage = stage, .is_dense = boolean(true), .row_length = folded.back().end};
    Axis point{local("point", Type::I64), index(0), index(1)};
    Block coordinates;
    Expr rest = load(point.index);
    for (size_t k = folded.size(); k-- > 0;) {
        const Expr length = declare_size(result.sizes, folded[k].index->name + "_length", maximum(folded[k].end, 0));
        point.end = size_product(point.end, length);
        coordinates.emplace_back(Declare{folded[k].index, k == 0 ? rest : rest % length});
        if (k > 0) rest = declare(coordinates, "rest", rest / length);
    }
    point.end = declare_size(result.sizes, "points", point.end);
    fold_accesses(result, whole, folded.size(), point);
    if (folds == Folds::Wrapped) wrap_broadcasts(result.stage.body, folded.back(), point.index);
    const VarSet gone = indices_of(folded);
    result.divides = intersect(free_variables(result.stage.body), gone);
    // A place that follows the axes, and not only the data, is better found from them.
    if (has_lookups && result.divides) return {};
    result.stage.body.insert(result.stage.body.begin(), coordinates.begin(), coordinates.end());
    remove_dead_code(result.stage.body);
    std::erase_if(result.stage.axes, [&](const Axis& axis) { return gone.contains(axis.index); });
    result.stage.axes.push_back(point);
    return result;
}

} // namespace kgenc::ir
