#include "codegen/passes/tile.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

using Path = RegisterBox::Path;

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

class TileWriter {
public:
    TileWriter(std::span<const TileAxis> tile, Statements body) : tile(tile), footprints(tiled_axes(tile), body) {
        const bool has_points = !tiled_axes(tile).empty();
        for (size_t k = 0; k < footprints.all().size(); k++) {
            RegisterBox box(footprints.all()[k], tile);
            if (box.bytes() <= largest_box && (has_points || box.alignment() != 0)) boxes.emplace(k, std::move(box));
        }
    }

    int64_t bytes() const {
        int64_t total = 0;
        for (const auto& [number, box] : boxes) total += box.bytes();
        return total;
    }

    Block write(Block body) {
        Block out;
        Expr is_whole = boolean(true);
        for (const TileAxis& axis : tile) {
            if (axis.size == 1) continue;
            is_whole = both(is_whole, axis.is_whole());
            steps[axis.axis.index] = load(local("d" + axis.axis.index->name, Type::I64));
        }
        whole = named(out, "whole", is_whole);
        VarSet outside = written_variables(body);
        for (const Var& variable : declared_variables(body)) outside.erase(variable);
        use_boxes(body);
        for (const auto& [number, box] : boxes) out.push_back(box.declaration());

        const bool guarded = !is_harmless(body) || outside.size() > buffers_among(outside).size();
        const bool twice = guarded && !steps.empty() && cost_of(body) <= cheap_body;
        Block fast = move_boxes(true, Path::Aligned), slow = fetch_otherwise();
        if (twice) {
            append(fast, clone(run_points(body, false)));
            append(slow, run_points(body, true));
        }
        append_if(out, suits(true, Path::Aligned), std::move(fast), std::move(slow));
        if (!twice) append(out, run_points(std::move(body), guarded));
        append_if(out, suits(false, Path::Aligned), move_boxes(false, Path::Aligned), move_boxes(false, Path::Edge));
        return out;
    }

private:
    std::span<const TileAxis> tile;
    Footprints footprints;
    std::map<size_t, RegisterBox> boxes; ///< by footprint
    Substitution steps;                  ///< for each axis, the distance from its origin
    Expr whole;

    std::vector<const RegisterBox*> moved(bool fetching) const {
        std::vector<const RegisterBox*> chosen;
        for (const auto& [number, box] : boxes)
            if (fetching ? box.footprint().read : box.footprint().written) chosen.push_back(&box);
        return chosen;
    }

    Block move_boxes(bool fetching, Path path) const {
        Block block;
        for (const RegisterBox* box : moved(fetching))
            append(block, fetching ? box->fetch(path) : box->write_back(path));
        return block;
    }

    static Expr is_aligned(const Expr& bits, int alignment) { return equal(exact(Op::BitAnd, bits, alignment - 1), 0); }

    Expr suits(bool fetching, Path path) const {
        Expr condition = whole;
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
    Block fetch_otherwise() const {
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

    void use_boxes(Block& body) const {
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
            out.push_back(target ? Stmt(target->set(offsets, steps, store->value).node, stmt.location)
                                 : std::move(stmt));
        });
    }

    Block run_points(Block body, bool guarded) const {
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
};

} // namespace

Block run_tile(std::span<const TileAxis> tile, Block body) {
    Block out;
    for (const TileAxis& axis : tile)
        if (axis.size == 1) out.emplace_back(Declare{axis.axis.index, axis.origin});
    TileWriter writer(tile, body);
    append(out, writer.write(std::move(body)));
    return out;
}

int64_t staged_bytes(std::span<const TileAxis> tile, Statements body) { return TileWriter(tile, body).bytes(); }

} // namespace kgenc::ir
