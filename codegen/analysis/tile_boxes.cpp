#include "codegen/analysis/tile_boxes.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// Within these bounds no index of a side can wrap.
constexpr Range modest{-(Wide{1} << 40), Wide{1} << 40};
/// A box of which a smaller part is used is not worth copying.
constexpr int64_t sparsest = 4;

bool is_plainly_inside(const Span& span, const Expr& size, std::span<const Axis> axes) {
    return span.is_plain() && std::ranges::any_of(axes, [&](const Axis& axis) {
               return axis.index == span.axis && constant_value(axis.begin) >= 0 && same(axis.end, size);
           });
}

/// Whether a store that is sure to run reaches the whole box as `loops` go round.
bool covers(Statements block, const TileBox& box, std::vector<Axis> loops) {
    return std::ranges::any_of(block, [&](const Stmt& stmt) {
        if (const auto* branch = stmt.as<If>())
            return covers(branch->then, box, loops) && covers(branch->otherwise, box, loops);
        std::vector<Axis> unused = loops;
        if (const auto* loop = stmt.as<For>()) {
            unused.push_back(loop->axis);
            return !loop->step && !jumps_out(loop->body) && covers(loop->body, box, std::move(unused));
        }
        const auto* store = stmt.as<Store>();
        if (!store || store->target->variable != box.buffer) return false;
        const std::vector<Expr> shape = shape_of(*box.buffer);
        for (size_t k = 0; k < shape.size(); k++) {
            const auto is_its_loop = [&](const Axis& axis) {
                return scalar_of(store->target->operands[k]) == axis.index && runs_to(axis, shape[k]);
            };
            const bool has_span = k < box.sides.size() && box.sides[k];
            if (has_span ? box.sides[k]->length(2) > 2 || box.sides[k]->length(1) > 1
                         : std::erase_if(unused, is_its_loop) == 0)
                return false;
        }
        return trip_count(unused).value_or(0) > 0;
    });
}

bool keeps_tiles_apart(const TileBox& box, std::span<const Axis> axes) {
    return std::ranges::all_of(axes, [&](const Axis& axis) {
        const auto side = box.side_along(axis.index);
        return side && box.sides[*side]->length(1) <= box.sides[*side]->scale;
    });
}

} // namespace

std::optional<size_t> TileBox::side_along(const Var& axis) const {
    for (size_t k = 0; k < sides.size(); k++)
        if (sides[k] && sides[k]->axis == axis) return k;
    return {};
}

std::optional<Span> TileBoxes::join(std::span<const Expr> accesses, size_t side) const {
    std::optional<Span> all = span_of(footprints.forms(), accesses[0]->operands[side]);
    for (const Expr& access : accesses) {
        const auto one = span_of(footprints.forms(), access->operands[side]);
        if (!all || !one || one->axis != all->axis || one->scale != all->scale || !same(one->base, all->base))
            return {};
        all->low = std::min(all->low, one->low);
        all->high = std::max(all->high, one->high);
    }
    return all;
}

const Footprint* TileBoxes::only_footprint(const Var& buffer) const {
    const auto is_its_own = [&](const Footprint& footprint) { return footprint.buffer() == buffer; };
    if (std::ranges::count_if(footprints.all(), is_its_own) != 1 ||
        std::ranges::any_of(footprints.scattered(), [&](const Expr& access) { return access->variable == buffer; }))
        return nullptr;
    return &*std::ranges::find_if(footprints.all(), is_its_own);
}

TileBoxes::TileBoxes(std::span<const Axis> tile, Statements body, Ranges& ranges)
    : axes(indices_of(tile)), footprints(tile, body) {
    std::map<Var, std::vector<Expr>> accesses;
    visit_exprs(body, [&](const Expr& access) {
        if (!is_buffer(access->variable)) return;
        if (!accesses.contains(access->variable)) boxes.push_back({access->variable});
        accesses[access->variable].push_back(access);
    });
    const VarSet read = read_variables(body), written = written_variables(body);
    VarSet unfit;
    visit_stmts(body, [&](const Stmt& stmt) {
        if (const auto* store = stmt.as<Store>(); store && store->combine != Combine::None)
            unfit.insert(store->target->variable);
    });
    for (TileBox& box : boxes) {
        const Footprint* footprint = only_footprint(box.buffer);
        const std::vector<Expr>& uses = accesses[box.buffer];
        bool has_border = false, is_footprint = footprint != nullptr;
        for (size_t k = 0; k < box.buffer->dimensions.size(); k++) {
            std::optional<Span> side = join(uses, k);
            if (side && (!ranges.of(side->base).within(modest) || !Range{side->low, side->high}.fits(Type::I16) ||
                         (side->axis && (box.side_along(side->axis) || !ranges.of(load(side->axis)).within(modest)))))
                side.reset();
            const bool bordered = std::ranges::any_of(uses, [&](const Expr& use) {
                return use->access.border != Border::None && (use->access.unproved >> k & 1) != 0;
            });
            has_border = has_border || bordered;
            is_footprint = is_footprint && side;
            if (side) {
                side->inside = (footprint && footprint->spans[k].inside) ||
                               is_plainly_inside(*side, box.buffer->dimensions[k], tile);
                box.bordered = box.bordered || (bordered && side->axis && !side->inside);
                if (side->scale > sparsest * side->length(1)) unfit.insert(box.buffer);
            }
            box.sides.push_back(std::move(side));
        }
        box.read = read.contains(box.buffer);
        box.written = written.contains(box.buffer);
        if (box.written && (has_border || !keeps_tiles_apart(box, tile))) unfit.insert(box.buffer);
        box.covered = box.written && (is_footprint || covers(body, box, {}));
    }
    std::erase_if(
        boxes, [&](const TileBox& box) { return unfit.contains(box.buffer) || box.buffer->layout == Layout::Aosoa; });
}

Expr TileBoxes::offset_in(const Span& side, const Expr& at) const {
    const Affine form = footprints.forms().of(at).value_or(Affine{});
    Expr offset = index(0);
    for (const auto& [variable, factor] : form.terms)
        if (!axes.contains(variable)) offset = offset + cast(Type::I64, load(variable)) * factor;
    return offset + (form.constant - side.low);
}

} // namespace kgenc::ir
