#include "codegen/passes/abreast.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/variable_ranges.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/tile.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::ir {
namespace {

struct IsLong {
    int64_t short_turns;
    bool operator()(const Stmt& stmt) const { return nested_turns(stmt) > short_turns; }
};

/// Sorts a body's statements by what differs between the points of some axes.
class Roles {
public:
    enum class Role : uint8_t {
        Common, ///< declares what is the same for all the points
        Index,  ///< declares a sum of multiples of the axes, which is worked out again wherever it is used
        Loop,   ///< a long one that all go round alike
        Own,    ///< each point runs it for itself
    };

    Roles(const VarSet& axes, Statements body, IsLong is_long)
        : is_long(is_long), written(written_variables(body)), varying(changed_variables(body)),
          ranges(variable_ranges(body, {})), affine(axes) {
        varying.insert(axes.begin(), axes.end());
    }

    /// Statements must come in order.
    Role of(const Stmt& stmt) {
        if (const auto* loop = stmt.as<For>(); loop && is_long(stmt) && is_shared(*loop)) {
            varying.erase(loop->axis.index);
            return Role::Loop;
        }
        const auto* declaration = stmt.as<Declare>();
        if (!declaration || !declaration->value || written.contains(declaration->variable)) return Role::Own;
        if (is_common(declaration->value)) {
            varying.erase(declaration->variable);
            return Role::Common;
        }
        if (declaration->variable->type != Type::I64 || !is_affine(declaration->value)) return Role::Own;
        affine.insert(declaration->variable);
        return Role::Index;
    }

    /// An integer must also be far from overflow, since it may become the base of a footprint.
    bool is_common(const Expr& value) {
        constexpr Range modest{-4 * largest_size, 4 * largest_size};
        return !value->contents.call && !mentions(value, varying) &&
               (!is_integer(value->type) || ranges.of(value).within(modest));
    }

    void add_varying(const Var& variable) { varying.insert(variable); }

    const IsLong is_long;
    const VarSet written;

private:
    VarSet varying;
    Ranges ranges;
    VarSet affine;

    bool is_shared(const For& loop) {
        return loop.axis.index->type == Type::I64 && !jumps_out(loop.body) && is_common(loop.axis.begin) &&
               is_common(loop.axis.end);
    }

    bool is_affine(const Expr& value) const {
        if (!mentions(value, varying)) return is_invariant(value, varying) && !value->contents.call;
        if (value->op == Op::Load) return affine.contains(value->variable);
        return value->op >= Op::Add && value->op <= Op::Multiply && is_affine(value->operands[0]) &&
               is_affine(value->operands[1]);
    }
};

using Role = Roles::Role;

/// False if a point has a long loop of its own.
bool find_loops(Statements block, Block indices, Roles& roles, AbreastLoops& found) {
    const IsLong is_long = roles.is_long;
    const bool is_inner = std::ranges::none_of(block, is_long);
    for (const Stmt& stmt : block) {
        const Role role = roles.of(stmt);
        if (role == Role::Index) indices.push_back(stmt);
        if (role == Role::Own && is_long(stmt)) return false;
        if (role == Role::Own && !is_inner) {
            found.other_cost += cost_of(only(stmt));
            const auto* declaration = stmt.as<Declare>();
            if (declaration && std::any_of(&stmt, block.data() + block.size(), is_long))
                found.carried += declaration->variable->elements() * std::max(bytes_of(declaration->variable->type), 4);
        }
        if (role != Role::Loop) continue;
        const For& loop = *stmt.as<For>();
        if (!find_loops(loop.body, indices, roles, found)) return false;
        if (std::ranges::none_of(loop.body, is_long))
            append(found.inner.emplace_back(InnerLoop{loop.axis, indices}).turn, loop.body);
    }
    return true;
}

class AbreastWriter {
public:
    AbreastWriter(std::span<const TileAxis> all, Statements body, IsLong is_long, int64_t turns, bool has_boxes)
        : tile(tiled(all)), roles(axes_of_tile(), body, is_long), turns(turns), has_boxes(has_boxes) {
        repeats.contested = roles.written;
        for (const TileAxis& axis : tile) roles.add_varying(axis.step);
    }

    /// `indices` are those declared around the block.
    Block write(Block block, Block indices) {
        Block out, run;
        const auto end_run = [&](size_t next) {
            spread_lasting(run, Statements(block).subspan(next), out);
            append(out, at_each_point(indices, std::exchange(run, {})));
        };
        for (size_t k = 0; k < block.size(); k++) {
            const Role role = roles.of(block[k]);
            // A read must not overtake a write, which may be to the same memory by another name.
            if (role == Role::Loop || (role == Role::Common && writes_buffers(run))) end_run(k);
            if (role != Role::Common && !writes_buffers(run))
                for (Expr* root : expressions_of(block[k])) *root = with_common_reads(*root, out);
            Block& home = role == Role::Index ? indices : role == Role::Own ? run : out;
            home.push_back(role == Role::Loop ? write_loop(*block[k].as<For>(), indices) : block[k]);
        }
        end_run(block.size());
        return out;
    }

private:
    std::vector<TileAxis> tile;
    Roles roles;
    int64_t turns;
    bool has_boxes;
    Repeats repeats;
    Renaming arrays; ///< for the locals that outlast a run of statements

    static std::vector<TileAxis> tiled(std::span<const TileAxis> all) {
        std::vector<TileAxis> axes;
        for (const TileAxis& axis : all)
            if (axis.size > 1) axes.emplace_back(axis).step = local("d" + axis.axis.index->name, Type::I64);
        return axes;
    }

    VarSet axes_of_tile() const {
        VarSet axes;
        for (const TileAxis& axis : tile) axes.insert(axis.axis.index);
        return axes;
    }

    void spread_lasting(Block& run, Statements later, Block& out) {
        const VarSet used = free_variables(later);
        for (Stmt& stmt : run) {
            const auto* declaration = stmt.as<Declare>();
            if (!declaration || !used.contains(declaration->variable)) continue;
            Variable array = *declaration->variable;
            for (const TileAxis& axis : tile) array.extents.push_back(axis.size);
            const Var& spread = arrays.try_emplace(declaration->variable, std::move(array)).first->second;
            repeats.spread.insert(spread);
            roles.add_varying(spread);
            out.emplace_back(Declare{spread});
            if (declaration->value && !same(declaration->value, number(spread->type, 0)))
                stmt.node = Store{load(declaration->variable), declaration->value};
        }
        std::erase_if(
            run, [&](const Stmt& stmt) { return stmt.is<Declare>() && arrays.contains(stmt.as<Declare>()->variable); });
    }

    /// So that `x(k, j + delay(k))` has a footprint, and `taps(k)` is read once.
    Expr with_common_reads(const Expr& expr, Block& out) {
        if (!touches_buffers(expr) || takes_place(expr->op)) return expr;
        if (expr->op == Op::Load && is_buffer(expr->variable) && roles.is_common(expr))
            return declare(out, expr->variable->name + "_value", expr);
        std::vector<Expr> operands = expr->operands;
        for (Expr& operand : std::span(operands).first(short_circuits(expr->op) ? 1 : operands.size()))
            operand = with_common_reads(operand, out);
        return with_operands(expr, std::move(operands));
    }

    void use_arrays(Block& block) const {
        rewrite_exprs(block, [&](const Expr& expr) {
            if (!arrays.contains(expr->variable)) return expr;
            ExprNode node = *expr;
            node.variable = arrays.at(expr->variable);
            for (const TileAxis& axis : tile) node.operands.push_back(load(axis.step));
            return make(std::move(node));
        });
    }

    Block at_each_point(Block point, Block run) const {
        if (run.empty()) return {};
        append(point, std::move(run));
        use_arrays(point);
        if (has_boxes) return clone(run_tile(tile, std::move(point), repeats));
        const Axis& copies = tile[0].axis;
        substitute(point, {{tile[0].step, load(copies.index)}});
        return clone({For{.axis = copies, .body = std::move(point), .unroll = true}});
    }

    Stmt write_loop(For loop, const Block& indices) {
        Block turn = indices;
        append(turn, loop.body);
        const bool is_inner = std::ranges::none_of(loop.body, roles.is_long);
        std::vector<Slide> slides = slides_of(axes_of_tile(), loop.axis.index, turn);
        std::erase_if(slides, [&](const Slide& each) { return !roles.is_common(each.offset); });
        if (is_inner && !loop.step && turns > 1 && !slides.empty()) return slide(loop.axis, std::move(turn), slides);
        loop.unroll = loop.unroll && nested_turns(loop) <= short_nest;
        loop.body = write(std::move(loop.body), indices);
        return loop;
    }

    Stmt slide(const Axis& axis, Block turn, std::span<const Slide> slides) {
        const Var first = local(axis.index->name + "_first", Type::I64), step = local("turn", Type::I64);
        Expr begin = axis.begin, exists = less(axis.index, axis.end);
        const auto along_row = std::ranges::find(slides, true, &Slide::is_along_row);
        if (along_row != slides.end()) {
            // The turns start early, at a place that is aligned if the row is.
            const int64_t aligned = std::min(turns, widest_access / bytes_of(along_row->access->type));
            begin = begin - exact(Op::BitAnd, begin + along_row->offset * along_row->factor, aligned - 1);
            exists = both(at_least(axis.index, axis.begin), exists);
        }
        const auto each_turn = [&](Block body) {
            Block guarded{Declare{axis.index, first + step}};
            append_if(guarded, exists, std::move(body));
            return Block{For{.axis = {step, index(0), index(turns)}, .body = std::move(guarded), .unroll = true}};
        };
        Repeats windows = repeats;
        windows.unheld = buffers_among(free_variables(turn));
        for (const Slide& each : slides) windows.unheld.erase(each.access->variable);
        use_arrays(turn);
        const StagedTile held(tile, each_turn(turn), std::move(windows));
        Block body = held.fetch();
        held.use_boxes(turn);
        append(body, each_turn(write(std::move(turn), {})));
        return For{{first, begin, axis.end}, std::move(body), index(turns)};
    }
};

} // namespace

AbreastLoops abreast_loops(std::span<const Axis> axes, Statements body, int64_t short_turns) {
    const IsLong is_long{short_turns};
    // One point's element of an array cannot be passed on, and unchecked views may name one element in two ways.
    const auto is_barred = [](const Expr& expr) {
        return (expr->op == Op::Reference && expr->variable->storage == Storage::Local) || expr->access.unchecked;
    };
    if (std::ranges::none_of(body, is_long) || contains_expr(body, is_barred) || contains<Transfer>(body)) return {};
    Roles roles(indices_of(axes), body, is_long);
    AbreastLoops found;
    return find_loops(body, {}, roles, found) ? found : AbreastLoops{};
}

std::vector<Slide> slides_of(const VarSet& axes, const Var& loop, Statements turn) {
    if (writes_buffers(turn)) return {};
    VarSet moving = axes;
    moving.insert(loop);
    const IndexForms forms(moving, turn);
    std::vector<Slide> slides;
    visit_accesses(turn, [&](const Expr& access, bool) {
        if (access->op != Op::Load || !is_buffer(access->variable) || is_checked(*access)) return;
        const size_t dimensions = access->variable->dimensions.size();
        for (size_t k = 0; k < dimensions; k++) {
            const auto form = forms.of(access->operands[k]);
            if (!form || !form->terms.contains(loop) || std::abs(form->terms.at(loop)) != 1) continue;
            for (const auto& [axis, factor] : form->terms)
                if (axes.contains(axis) && std::abs(factor) <= 2)
                    slides.push_back({access, axis, k + 1 == dimensions, form->terms.at(loop), form->base});
        }
    });
    return slides;
}

Block run_abreast(std::span<const TileAxis> tile, Block body, int64_t turns, int64_t short_turns) {
    Block out;
    for (const TileAxis& axis : tile)
        if (axis.size == 1) out.emplace_back(Declare{axis.axis.index, axis.origin});
    AbreastWriter writer(tile, body, {short_turns}, turns, true);
    append(out, writer.write(std::move(body), {}));
    return out;
}

Block run_abreast(const Axis& copies, Block body, int64_t short_turns) {
    const TileAxis tile[] = {{copies, trip_count({&copies, 1}).value_or(1)}};
    AbreastWriter writer(tile, body, {short_turns}, 1, false);
    return writer.write(std::move(body), {});
}

} // namespace kgenc::ir
