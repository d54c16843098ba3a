#include "codegen/passes/find_searches.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/serial_loops.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A shorter loop of constant length is left as it is.
constexpr int64_t shortest_row = 32;
/// The bytes of a stretch. A point that is alone has a whole group's threads.
constexpr int64_t stretch_of_many = 1 << 10, stretch_of_one = 64 << 10;

/// `for (axis) { definitions; if (test) { then; break; } }`
struct Search {
    Axis axis;
    Block definitions;
    Expr test;
    Block then;

    /// One turn's definitions and test, with variables of their own.
    std::pair<Block, Expr> at(const Expr& place) const {
        Block turn = definitions;
        turn.emplace_back(Evaluate{test});
        substitute(turn, {{axis.index, place}});
        turn = clone(std::move(turn));
        const Expr passes = turn.back().as<Evaluate>()->value;
        turn.pop_back();
        return {std::move(turn), passes};
    }
};

std::optional<Search> search_in(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || loop->body.empty() || !loop->body.back().is<If>() || loop->axis.index->type == Type::U64) return {};
    Block body = loop->body;
    const Axis axis = widened(loop->axis, body);
    If exit = std::move(*body.back().as<If>());
    body.pop_back();
    if (!exit.otherwise.empty() || exit.then.empty() || !exit.then.back().is<Break>()) return {};
    exit.then.pop_back();
    Block ahead = body;
    ahead.emplace_back(Evaluate{exit.condition});
    if (!std::ranges::all_of(body, &Stmt::is<Declare>) || !written_variables(ahead).empty() || !may_run_ahead(ahead) ||
        jumps_out(exit.then) || has_long_loop(exit.then))
        return {};
    return Search{axis, std::move(body), exit.condition, std::move(exit.then)};
}

/// The bytes of an element in the point's own row that the search goes along; 0 if there is none.
int64_t element_bytes(const Search& search, const VarSet& point) {
    int64_t bytes = 0;
    const auto note = [&](const Expr& access) {
        const size_t rank = is_buffer(access->variable) ? access->variable->dimensions.size() : 0;
        if (access->op == Op::Load && rank > 0 && mentions(access->operands[rank - 1], {search.axis.index}) &&
            std::ranges::includes(variables_of(access), point, std::less<>()))
            bytes = std::max<int64_t>(bytes, bytes_of(access->type));
    };
    visit_exprs(search.definitions, note);
    visit(search.test, note);
    return bytes;
}

/// Passes over the whole stretches that have no match, and gives the start of the next.
Expr skip_stretches(const Search& search, int64_t length, Block& out) {
    const Axis& axis = search.axis;
    const Expr from = declare(out, axis.index->name + "_from", axis.begin);
    const Axis whole{local(axis.index->name, Type::I64), index(0), index(length)};
    const auto [probe, passes] = search.at(from + whole.index);
    Reduction any = fold_over({&whole, 1}, probe, passes, Op::Or, "found");
    const Expr found = load(any.accumulators[0].total);
    out.emplace_back(
        While{less(from + length, axis.end), {std::move(any), If{found, {Break{}}}, Store{from, from + length}}});
    return from;
}

/// Acts on the first match in the stretch that starts at `from`.
void search_stretch(const Search& search, const Expr& from, int64_t length, Block& out) {
    const Axis& axis = search.axis;
    const std::string& name = axis.index->name;
    const Axis rest{local(name, Type::I64), index(0), minimum(axis.end - from, length)};
    const auto [turn, matches] = search.at(from + rest.index);
    const Expr place = select(matches, cast(Type::I32, load(rest.index)), number(Type::I32, length));
    Reduction least = fold_over({&rest, 1}, turn, place, Op::Min, name + "_first");
    const Expr first = load(least.accumulators[0].total);
    Block match = search.definitions;
    append(match, search.then);
    substitute(match, {{axis.index, from + cast(Type::I64, first)}});
    append(out, {std::move(least), If{less(first, length), std::move(match)}});
}

enum class Rows : uint8_t { Any, OneStretch };

/// Replaces the searches in one point's statements, or the kernel's, and gives the condition that each has one stretch.
/// Null if there are none.
Expr replace_searches(Block& body, const VarSet& point, const VarSet& changing, Rows rows) {
    Block out;
    Expr are_short;
    for (Stmt& stmt : body) {
        const auto search = search_in(stmt);
        const int64_t bytes = search ? element_bytes(*search, point) : 0;
        const auto is_modest = [](const Expr& end) { return Ranges().of(end).within(far_from_overflow); };
        if (bytes == 0 || !is_known(axes_of(stmt), changing) || !is_modest(search->axis.begin) ||
            !is_modest(search->axis.end) || trip_count(axes_of(stmt)).value_or(largest_size) < shortest_row) {
            out.push_back(std::move(stmt));
            continue;
        }
        const int64_t length = (point.empty() ? stretch_of_one : stretch_of_many) / bytes;
        const Expr from = rows == Rows::Any ? skip_stretches(*search, length, out) : search->axis.begin;
        search_stretch(*search, from, length, out);
        const Expr is_short = at_most(search->axis.end - search->axis.begin, length);
        are_short = are_short ? both(are_short, is_short) : is_short;
    }
    body = std::move(out);
    return are_short;
}

} // namespace

void find_searches(Kernel& kernel) {
    if (!contains<Break>(kernel.body)) return;
    replace_searches(kernel.body, {}, changed_variables(kernel.body), Rows::Any);
    // Short rows get a stage of their own, which is planned for their length.
    rewrite_stages(kernel.body, [](Foreach stage, Block& out) {
        Block at_once = clone({stage}), in_turn{std::move(stage)};
        const auto replace = [](Block& whole, Rows rows) {
            const VarSet changing = changed_variables(whole);
            Foreach& own = *whole[0].as<Foreach>();
            return replace_searches(own.body, indices_of(own.axes), changing, rows);
        };
        const Expr are_short = replace(at_once, Rows::OneStretch);
        replace(in_turn, Rows::Any);
        append_if(out, are_short ? are_short : boolean(false), std::move(at_once), std::move(in_turn));
    });
}

} // namespace kgenc::ir
