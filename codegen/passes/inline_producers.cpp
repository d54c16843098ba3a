#include "codegen/passes/inline_producers.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/footprint.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/fuse_stages.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::ir {
namespace {

/// The operations that a point may spend on elements of the temp.
constexpr int64_t costliest_recomputation = 400;
/// As many as a flux has directions.
constexpr size_t most_temps = 3;

/// A stage that gives one point of a temp, in the local `result`.
class Producer {
public:
    Producer(Foreach stage, Var temp, Var result)
        : stage(std::move(stage)), temp(std::move(temp)), result(std::move(result)),
          footprints(this->stage.axes, this->stage.body) {}

    /// Whether it reads rows along the temp's rows, and nothing at random.
    bool is_regular() const {
        const Var& row = stage.axes.back().index;
        return footprints.scattered().empty() &&
               std::ranges::all_of(streams_of(stage.axes, stage.body), [&](const Stream& stream) {
                   return stream.along == row || !stream.axes.contains(row);
               });
    }

    int64_t cost() const { return cost_of(stage.body); }

    bool has_window_along(size_t axis) const {
        return std::ranges::any_of(footprints.all(), [&](const Footprint& footprint) {
            return std::ranges::any_of(footprint.spans, [&](const Span& span) {
                return span.axis == stage.axes[axis].index && span.length(1) > span.scale;
            });
        });
    }

    /// Whether the read's border rule can be passed on to the stage's own reads: each axis that may be outside must be
    /// no more than their index into a dimension like the temp's.
    bool can_serve(const Expr& read) const {
        if (read->access.unproved != 0 && (read->access.border == Border::None || is_checked(*read))) return false;
        int others = 0;
        visit_exprs(stage.body, [&](const Expr& expr) {
            for (size_t axis = 0; axis < stage.axes.size(); axis++) {
                if ((read->access.unproved >> axis & 1) == 0) continue;
                others += expr->variable == stage.axes[axis].index ? 1 : 0;
                const bool shares_rule = expr->access.unproved == 0 || expr->access.border == read->access.border;
                if (shares_rule) others -= std::popcount(indexed_by(expr, axis, read->access.border));
            }
        });
        return others == 0;
    }

    /// Appends the work for one read, and gives its value.
    Expr serve(const Expr& read, Block& out) const {
        const Border border = read->access.border;
        Block body = stage.body;
        Substitution place;
        Expr inside = boolean(true);
        for (size_t axis = 0; axis < stage.axes.size(); axis++) {
            place[stage.axes[axis].index] = read->operands[axis];
            if ((read->access.unproved >> axis & 1) == 0) continue;
            inside = both(inside,
                          both(at_least(read->operands[axis], 0), less(read->operands[axis], temp->dimensions[axis])));
            rewrite_exprs(body,
                          [&](const Expr& expr) { return with_border(expr, indexed_by(expr, axis, border), border); });
        }
        substitute(body, place);
        Renaming copies;
        append(out, clone(std::move(body), copies));
        const auto extents = read->indices().subspan(stage.axes.size());
        const Expr value = load(copies.at(result), {extents.begin(), extents.end()});
        return border == Border::Value ? select(inside, value, read->operands.back()) : value;
    }

private:
    Foreach stage;
    Var temp, result;
    Footprints footprints;

    /// A bit for each dimension of an access that is as long as the axis, and has just that for its index. Where both
    /// wrap, the index may be a constant away from it.
    uint32_t indexed_by(const Expr& access, size_t axis, Border border) const {
        uint32_t bits = 0;
        for (size_t k = 0; is_buffer(access->variable) && k < access->variable->dimensions.size(); k++) {
            const Expr& at = access->operands[k];
            const bool is_near = border == Border::Wrap && access->access.border == border &&
                                 (at->op == Op::Add || at->op == Op::Subtract) && constant_value(at->operands[1]);
            if (scalar_of(is_near ? at->operands[0] : at) == stage.axes[axis].index &&
                same(access->variable->dimensions[k], stage.axes[axis].end))
                bits |= 1U << k;
        }
        return bits;
    }

    static Expr with_border(const Expr& access, uint32_t dimensions, Border border) {
        if (dimensions == 0) return access;
        ExprNode node = *access;
        if (node.access.border != border) {
            node.operands.resize(node.variable->rank());
            if (border == Border::Value) node.operands.push_back(number(node.type, 0));
        }
        node.access.border = border;
        node.access.unproved |= dimensions;
        return make(std::move(node));
    }
};

/// Weighs a stage's reads of the temp.
class Consumer {
public:
    Consumer(const Foreach& stage, const Var& temp, const Producer& producer) : temp(temp), producer(producer) {
        VarSet axes = indices_of(stage.axes);
        visit_stmts(stage.body, [&](const Stmt& stmt) {
            if (is_open_loop(stmt)) axes.merge(indices_of(axes_of(stmt)));
        });
        forms.emplace(axes, stage.body);
        walk(stage.body, indices_of(stage.axes), 1);
    }

    bool gains() const {
        if (!is_possible || first.empty()) return false;
        for (size_t axis = 0; axis < first.size(); axis++)
            if (reads > 2 && windows.contains(axis) && producer.has_window_along(axis)) return false;
        return reads * producer.cost() <= costliest_recomputation;
    }

private:
    const Var& temp;
    const Producer& producer;
    std::optional<IndexForms> forms;
    bool is_possible = true;
    int64_t reads = 0;
    std::vector<Expr> first;  ///< the indices of one read
    std::set<size_t> windows; ///< the dimensions in which the reads differ

    /// Each of the long `axes` must move the read on, or an element would be worked out many times.
    void weigh(const Expr& read, VarSet axes, int64_t turns) {
        reads += turns;
        if (first.empty()) first.assign(read->operands.begin(), read->operands.begin() + std::ssize(temp->dimensions));
        for (size_t k = 0; k < first.size(); k++) {
            const auto form = forms->of(read->operands[k]);
            is_possible = is_possible && form;
            if (!form) return;
            size_t moving = 0;
            for (const auto& [variable, factor] : form->terms) moving += axes.erase(variable);
            if (form->terms.size() > moving || !same(read->operands[k], first[k])) windows.insert(k);
            is_possible = is_possible && moving <= 1;
        }
        is_possible = is_possible && axes.empty() && producer.can_serve(read);
    }

    void walk(Statements block, const VarSet& axes, int64_t turns) {
        for (const Stmt& stmt : block) {
            for (const Expr* root : expressions_of(stmt))
                visit(*root, [&](const Expr& expr) {
                    if (expr->variable == temp) weigh(expr, axes, turns);
                    // The work would go ahead of the condition that keeps it in range.
                    for (size_t k = 1; short_circuits(expr->op) && k < expr->operands.size(); k++)
                        is_possible = is_possible && !mentions(expr->operands[k], {temp});
                });
            if (!free_variables(only(stmt)).contains(temp)) continue;
            is_possible = is_possible && !stmt.is<While>();
            VarSet inner = axes;
            int64_t inner_turns = turns;
            for (const Axis& axis : axes_of(stmt)) {
                is_possible = is_possible && !mentions(axis.begin, {temp}) && !mentions(axis.end, {temp});
                if (const auto count = trip_count({&axis, 1}); count && *count <= costliest_recomputation)
                    inner_turns = std::min(inner_turns * *count, costliest_recomputation + 1);
                else
                    inner.insert(axis.index);
            }
            for (const Block* nested : blocks_of(stmt)) walk(*nested, inner, inner_turns);
        }
    }
};

/// The stage may fill the other `temps` too.
bool inline_one(Foreach stage, Foreach& second, const Var& temp, const VarSet& temps) {
    for (const Var& other : temps)
        if (other != temp && !localise(stage, other)) return false;
    remove_dead_code(stage.body);
    const Var result = localise(stage, temp);
    if (!result) return false;
    const Producer producer(std::move(stage), temp, result);
    if (!producer.is_regular() || !Consumer(second, temp, producer).gains()) return false;
    rewrite_stmts(second.body, [&](Stmt stmt, Block& out) {
        for (Expr* root : expressions_of(stmt))
            *root = rewrite(
                *root, [&](const Expr& expr) { return expr->variable == temp ? producer.serve(expr, out) : expr; });
        out.push_back(std::move(stmt));
    });
    return true;
}

bool try_inline(const Foreach& first, Foreach& second, const VarSet& temps) {
    if (first.axes.empty() || can_fault(first.body) || contains_open_loop(first.body) ||
        contains<Foreach>(first.body) || intersect(written_variables(second.body), free_variables(first.body)))
        return false;
    Foreach joined = second;
    if (!std::ranges::all_of(temps, [&](const Var& temp) { return inline_one(first, joined, temp, temps); }))
        return false;
    second = std::move(joined);
    return true;
}

/// Gives the temps that are gone. No two buffers may be the same memory.
VarSet inline_all(Kernel& kernel) {
    std::map<Var, int> users;
    for (const Stmt& stmt : kernel.body)
        for (const Var& buffer : buffers_among(free_variables(only(stmt)))) users[buffer]++;
    VarSet gone;
    Block out;
    for (Stmt& stmt : kernel.body) {
        const auto before =
            std::find_if(out.rbegin(), out.rend(), [](const Stmt& each) { return !each.is<Require>(); });
        const Foreach* first = before != out.rend() && stmt.is<Foreach>() ? before->as<Foreach>() : nullptr;
        const VarSet written = first ? buffers_among(written_variables(first->body)) : VarSet();
        const auto passes_on = [&](const Var& buffer) {
            return users[buffer] == 2 && std::ranges::count(kernel.temps, buffer) != 0;
        };
        if (!written.empty() && written.size() <= most_temps && std::ranges::all_of(written, passes_on) &&
            try_inline(*first, *stmt.as<Foreach>(), written)) {
            gone.insert(written.begin(), written.end());
            std::erase_if(kernel.temps, [&](const Var& temp) { return written.contains(temp); });
            out.erase(std::next(before).base());
        }
        out.push_back(std::move(stmt));
    }
    kernel.body = std::move(out);
    return gone;
}

} // namespace

void inline_producers(Kernel& kernel) {
    const auto has_pool = [](const Var& argument) { return bool(argument->pool); };
    if (kernel.temps.empty() || std::ranges::any_of(kernel.arguments, has_pool)) return;
    Block staged = kernel.body;
    const VarSet gone = inline_all(kernel);
    if (gone.empty() || kernel.in_place.empty()) return;
    staged = clone(std::move(staged));
    for (const Var& temp : gone) staged.insert(staged.begin(), Declare{.variable = temp, .zeroed = false});
    kernel.body = {If{intrinsic("may_be_in_place", Type::Bool), std::move(staged)},
                   If{intrinsic("may_be_apart", Type::Bool), std::move(kernel.body)}};
}

std::string_view in_place_note(const Kernel& kernel, int stage) {
    const If* choice = kernel.body.empty() ? nullptr : kernel.body[0].as<If>();
    Block staged = choice && choice->condition->op == Op::Intrinsic ? choice->then : Block();
    for_each_stage(staged, [&](Stmt&) { stage--; });
    return stage <= 0 ? ", only where two buffers are the same" : "";
}

} // namespace kgenc::ir
