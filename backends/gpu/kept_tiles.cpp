#include "backends/gpu/kept_tiles.hpp"

#include "backends/gpu/kept_rows.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

Block reads_of(const Plan& plan) {
    Block reads;
    for (const Expr& read : plan.kept) reads.emplace_back(Evaluate{read});
    return reads;
}

} // namespace

KeptTiles::KeptTiles(Statements body, const Plan& plan, const Grid& grid, Expr lane, Expr lanes, const Expr& active,
                     VarSet written)
    : plan(plan), tiling(plan.ranges.at(plan.kept_axis.index)), lane(std::move(lane)), lanes(std::move(lanes)),
      written(std::move(written)), slot(local("slot", Type::I64)), step(local("step", Type::I64)),
      place(locate(grid, active)), rows(place.tile, reads_of(plan), place.repeats) {
    visit_stmts(body, [&](const Stmt& stmt) {
        if (runs_over(stmt, plan.kept_axis)) served.insert(axes_of(stmt)[0].index);
    });
    size_t last = body.size();
    for (size_t k = 0; k < body.size(); k++) {
        if (!runs_over(body[k], plan.kept_axis)) continue;
        if (last < k && !term) find_term(body.subspan(last, k - last), body[k]);
        last = k;
    }
}

Block KeptTiles::body_of(const Stmt& range) const {
    Block body = range.is<Foreach>() ? range.as<Foreach>()->body : range.as<Reduction>()->body;
    rename(body, {{axes_of(range)[0].index, plan.kept_axis.index}});
    return body;
}

/// The first of the statements `between` is the range that would make it.
void KeptTiles::find_term(Statements between, const Stmt& user) {
    VarSet changing = changed_variables(between);
    changing.erase(plan.kept_axis.index);
    const auto is_unsafe = [&](const Expr& part) {
        const auto is_part = [&](const Expr& read) { return same(read, part); };
        if (part->op == Op::Load && !part->operands.empty()) return std::ranges::none_of(plan.kept, is_part);
        return part->op == Op::Call || changing.contains(part->variable) || is_buffer(part->variable) ||
               (is_division(part->op) && !is_float(part->type));
    };
    Block later = body_of(user);
    const VarSet changed_later = changed_variables(only(user));
    Expr found;
    visit_exprs(body_of(between[0]), Op::Math, [&](const Expr& value) {
        if (!found && value->type == Type::F32 && find_math_function(value->text)->ulp != 0 && touches_buffers(value) &&
            !can_fault(value) && !contains(value, is_unsafe) && !mentions(value, changed_later) &&
            contains_expr(later, [&](const Expr& other) { return same(other, value); }))
            found = value;
    });
    if (!found) return;
    // The largest teams have registers for the terms only in place of the rows.
    replace_value(later, found, number(found->type, 0));
    const auto is_read = [&](const Expr& read) { return read_variables(later).contains(read->variable); };
    if (plan.most_lanes == largest_group && std::ranges::any_of(plan.kept, is_read)) return;
    term = {found, local("kept", found->type, {tiling.repeats, tiling.points()}), axes_of(between[0])[0].index,
            axes_of(user)[0].index};
}

Block KeptTiles::fetch() const {
    Block out = rows.fetch();
    if (term) out.emplace_back(Declare{term->array});
    return out;
}

Grid::Place KeptTiles::locate(const Grid& grid, const Expr& guard) const {
    Grid::Place found = grid.locate(lane, lanes, grid.tiles(), slot);
    found.repeats.present = both(guard, found.repeats.present);
    found.repeats.contested = written;
    found.tile[0].step = step;
    return found;
}

void KeptTiles::serve(Block& range, const Var& own) const {
    if (!served.contains(own)) return;
    Block& body = range[0].is<Foreach>() ? range[0].as<Foreach>()->body : range[0].as<Reduction>()->body;
    if (term && (own == term->maker || own == term->user)) {
        const Expr held = load(
            term->array, {tiling.repeats > 1 ? load(slot) : index(0), tiling.points() > 1 ? load(step) : index(0)});
        replace_value(body, term->value, held);
        if (own == term->maker) body.insert(body.begin(), Store{held, term->value});
    }
    rows.use_boxes(range);
}

} // namespace kgenc::gpu
