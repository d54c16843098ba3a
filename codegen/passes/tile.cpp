#include "codegen/passes/tile.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A larger footprint would spill, so it is read where it is used.
constexpr int64_t largest_box = 640;
/// A body this cheap is written twice, so that whole tiles test no bounds.
constexpr int64_t cheap_body = 24;

std::vector<Axis> tiled_axes(std::span<const TileAxis> tile) {
    std::vector<Axis> axes;
    for (const TileAxis& axis : tile)
        if (axis.size > 1) axes.push_back(axis.axis);
    return axes;
}

/// Whether running the body on made-up values, and dropping what it stages, does no harm.
bool is_harmless(Statements body) {
    const auto may_not_end = [](const Stmt& stmt) {
        return stmt.is<While>() || (stmt.is<For>() && !trip_count(axes_of(stmt)));
    };
    const std::vector<FunctionRef> functions = called_functions(body);
    return !touches_buffers(body) && !can_fault(body) && !contains_stmt(body, may_not_end) &&
           std::none_of(functions.begin(), functions.end(),
                        [&](const FunctionRef& function) { return contains_stmt(function->body, may_not_end); });
}

Expr is_aligned(const Expr& bits, int alignment) { return equal(exact(Op::BitAnd, bits, alignment - 1), 0); }

} // namespace

StagedTile::StagedTile(std::span<const TileAxis> tile, Statements body, Repeats given)
    : tile(tile), repeats(std::move(given)), footprints(tiled_axes(tile), body), whole(local("whole", Type::Bool)) {
    for (const TileAxis& axis : tile)
        if (axis.size > 1)
            steps[axis.axis.index] = load(axis.step ? axis.step : local("d" + axis.axis.index->name, Type::I64));
    for (size_t k = 0; k < footprints.all().size(); k++) {
        RegisterBox box(footprints.all()[k], tile, repeats);
        if (box.bytes() <= largest_box && (!steps.empty() || repeats.count > 1 || box.alignment() != 0))
            boxes.emplace(k, std::move(box));
    }
}

int64_t StagedTile::bytes() const {
    int64_t total = 0;
    for (const auto& [number, box] : boxes) total += box.bytes();
    return total;
}

std::vector<const RegisterBox*> StagedTile::moved(bool fetching) const {
    std::vector<const RegisterBox*> chosen;
    for (const auto& [number, box] : boxes)
        if (fetching ? box.footprint().read : box.footprint().written) chosen.push_back(&box);
    return chosen;
}

Block StagedTile::move_boxes(bool fetching, Path path) const {
    Block block;
    for (const RegisterBox* box : moved(fetching)) append(block, fetching ? box->fetch(path) : box->write_back(path));
    return block;
}

Expr StagedTile::suits(bool fetching, Path path) const {
    Expr condition = steps.empty() ? boolean(true) : load(whole);
    std::map<int, Expr> bits;
    for (const RegisterBox* box : moved(fetching)) {
        condition = both(condition, both(box->is_inside(), box->has_margin(path == Path::Inside)));
        if (path != Path::Aligned || box->alignment() == 0) continue;
        Expr& joined = bits[box->alignment()];
        joined = joined ? binary(Op::BitOr, joined, box->misalignment()) : box->misalignment();
    }
    for (const auto& [alignment, joined] : bits) condition = both(condition, is_aligned(joined, alignment));
    return condition;
}

/// For a tile that is at an edge, or has an input out of alignment.
Block StagedTile::fetch_otherwise() const {
    const std::vector<const RegisterBox*> inputs = moved(true);
    const auto gains = [](const RegisterBox* box) {
        return box->is_packed() || (box->alignment() != 0 && !box->has_one_row());
    };
    if (std::none_of(inputs.begin(), inputs.end(), gains)) return move_boxes(true, Path::Edge);
    Block inside, out;
    for (const RegisterBox* box : inputs) {
        const bool may_be_aligned = inputs.size() > 1 && box->alignment() != 0 && box->has_one_row();
        append_if(inside, may_be_aligned ? is_aligned(box->misalignment(), box->alignment()) : boolean(false),
                  box->fetch(Path::Aligned), box->fetch(Path::Inside));
    }
    append_if(out, suits(true, Path::Inside), std::move(inside), move_boxes(true, Path::Edge));
    return out;
}

void StagedTile::use_boxes(Block& body) const {
    VarSet subscripts;
    const auto find = [&](const Expr& access, std::vector<Expr>& offsets) -> const RegisterBox* {
        auto place = is_buffer(access->variable) ? footprints.locate(access) : std::nullopt;
        if (!place || !boxes.contains(place->footprint)) return nullptr;
        offsets = std::move(place->offsets);
        for (const Expr& offset : offsets) subscripts.merge(variables_of(offset));
        return &boxes.at(place->footprint);
    };
    rewrite_stmts(body, [&](Stmt stmt, Block& out) {
        std::vector<Expr> offsets;
        const auto* store = stmt.as<Store>();
        const RegisterBox* target = store ? find(store->target, offsets) : nullptr;
        for (Expr* root : expressions_of(stmt)) {
            if (target && root == &store->target) continue;
            *root = rewrite(*root, [&](const Expr& expr) {
                std::vector<Expr> own;
                const RegisterBox* box = find(expr, own);
                return box ? box->get(own, steps) : expr;
            });
        }
        // An array stays in registers only if its subscripts become constants.
        if (auto* loop = stmt.as<For>()) loop->unroll = loop->unroll || subscripts.contains(loop->axis.index);
        out.push_back(target ? Stmt(target->set(offsets, steps, store->value).node, stmt.location) : std::move(stmt));
    });
}

Block StagedTile::run_points(Block body, bool guarded) const {
    Block block;
    Expr present = boolean(true);
    for (const TileAxis& axis : tile) {
        if (axis.size == 1) continue;
        block.emplace_back(Declare{axis.axis.index, axis.origin + steps.at(axis.axis.index)});
        if (guarded) present = both(present, axis.has(load(axis.axis.index)));
    }
    append_if(block, present, std::move(body));
    for (size_t k = tile.size(); k-- > 0;) {
        if (tile[k].size == 1) continue;
        const Axis step{scalar_of(steps.at(tile[k].axis.index)), index(0), index(tile[k].size)};
        block = {For{.axis = step, .body = std::move(block), .unroll = true}};
    }
    return block;
}

Block StagedTile::declarations() const {
    Block out;
    for (const auto& [number, box] : boxes) out.push_back(box.declaration());
    return out;
}

Block StagedTile::at_each_tile(Block block) const {
    if (block.empty()) return {};
    Block inner, out = repeats.prelude;
    Expr is_whole = boolean(true);
    for (const TileAxis& axis : tile) {
        if (axis.size == 1)
            inner.emplace_back(Declare{axis.axis.index, axis.origin});
        else
            is_whole = both(is_whole, axis.is_whole());
    }
    inner.emplace_back(Declare{whole, is_whole});
    append(inner, std::move(block));
    append_if(out, repeats.present ? repeats.present : boolean(true), std::move(inner));
    if (repeats.count == 1) return out;
    return clone({For{.axis = {repeats.slot, index(0), index(repeats.count)}, .body = std::move(out), .unroll = true}});
}

Block StagedTile::fetch() const {
    Block out = declarations(), fetching;
    append_if(fetching, suits(true, Path::Aligned), move_boxes(true, Path::Aligned), fetch_otherwise());
    append(out, clone(at_each_tile(std::move(fetching))));
    return out;
}

Block StagedTile::run(Block body) const {
    VarSet outside = written_variables(body);
    for (const Var& variable : declared_variables(body)) outside.erase(variable);
    use_boxes(body);
    const bool guarded = !is_harmless(body) || outside.size() > buffers_among(outside).size();
    Block work;
    if (guarded && !steps.empty() && cost_of(body) <= cheap_body)
        append_if(work, load(whole), clone(run_points(body, false)), run_points(body, true));
    else
        work = run_points(std::move(body), guarded);
    append_if(work, suits(false, Path::Aligned), move_boxes(false, Path::Aligned), move_boxes(false, Path::Edge));
    if (repeats.count > 1) {
        Block out = fetch();
        append(out, at_each_tile(std::move(work)));
        return out;
    }
    Block out = declarations();
    append_if(out, suits(true, Path::Aligned), move_boxes(true, Path::Aligned), fetch_otherwise());
    append(out, std::move(work));
    return at_each_tile(std::move(out));
}

Block run_tile(std::span<const TileAxis> tile, Block body, const Repeats& repeats) {
    const StagedTile staged(tile, body, repeats);
    return staged.run(std::move(body));
}

int64_t staged_bytes(std::span<const TileAxis> tile, Statements body) { return StagedTile(tile, body).bytes(); }

} // namespace kgenc::ir
