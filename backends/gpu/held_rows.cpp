#include "backends/gpu/held_rows.hpp"

#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/register_box.hpp"

#include <algorithm>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// How many elements a row has for each of another's, as far as the shapes say.
int64_t weight_of(const OwnRow& row) {
    constexpr int64_t most = 16;
    int64_t scale = 1;
    for (const Expr& size : std::span(row.buffer->dimensions).subspan(row.leading))
        for (const Expr& factor : size->op == Op::Multiply ? size->operands : Operands())
            scale = std::min(scale * std::clamp<int64_t>(constant_value(factor).value_or(1), 1, most), most);
    return scale * row.buffer->elements();
}

} // namespace

HeldRows::HeldRows(std::span<const OwnRow> rows, bool anywhere, LaunchWriter& launch)
    : is_dense(boolean(true)), anywhere(anywhere) {
    int64_t all_bytes = 0;
    for (const OwnRow& row : rows) all_bytes += row.replaces ? 0 : bytes_of(row.buffer->type) * weight_of(row);
    for (const OwnRow& row : rows) {
        const Var& buffer = row.buffer;
        const int64_t run = widest_access / bytes_of(buffer->type), room = held_bytes / all_bytes * weight_of(row);
        const auto replaced = std::ranges::find(held, row.replaces, [](const Held& each) { return each.row.buffer; });
        const Var shared = row.replaces ? replaced->shared
                                        : Var({.name = buffer->name + "_rows",
                                               .type = buffer->type,
                                               .storage = Storage::Shared,
                                               .extents = {anywhere ? room + run : room}});
        const Held& each = held.emplace_back(
            Held{row, launch.size(buffer->name + "_row", row.length()), launch.as_one_row(buffer), shared, run});
        const Expr own = (shared->extents[0] - (anywhere ? run : 0)) / maximum(each.length, 1);
        fit = fit ? minimum(fit, own) : own;
        is_dense = both(is_dense, equal(unary(Op::Misalignment, load(each.flat, {index(0)})), 0));
        for (size_t k = 0; k + 1 < buffer->dimensions.size(); k++)
            if (!is_constant(buffer->dimensions[k], 1))
                is_dense = both(is_dense, equal(offset_along(buffer, k, index(1)), elements_from(*buffer, k + 1)));
    }
    fit = launch.size("rows_that_fit", fit);
}

/// Shared memory starts `skew` elements before the first row.
Block HeldRows::copy(const Held& each, bool fetching, const Expr& first, const Expr& skew, const Expr& count) const {
    constexpr int64_t at_once = 4;
    Block out, one;
    const Expr start = declare(out, "start", first * each.length - skew);
    const Expr end = declare(out, "elements", known_small(count * known_small(each.length)) + skew);
    const Expr runs = declare(out, "runs", end / each.run);
    const Expr thread = thread_word(Op::ThreadIndex), threads = thread_word(Op::GroupSize);
    const auto places = [&](const Expr& at) {
        const Expr here = load(each.shared, {at}), there = load(each.flat, {start + at});
        return fetching ? std::pair(here, there) : std::pair(there, here);
    };
    const auto singly = [&](const Expr& begin, const Expr& until) {
        const Var k = local("k", Type::I64);
        const auto [to, from] = places(load(k));
        out.emplace_back(For{{k, begin + thread, until}, {Store{to, from}}, threads});
    };
    const Expr first_whole = minimum(skew, 1);
    const Var next = local("first_run", Type::I64), slot = local("slot", Type::I64);
    const Expr number = declare(one, "run", next + slot * threads);
    const auto [to, from] = places(number * each.run);
    append_if(one, less(number, runs), {Transfer{to, from, each.run}});
    const For several{.axis = {slot, index(0), index(at_once)}, .body = std::move(one), .unroll = true};
    out.emplace_back(For{{next, first_whole + thread, runs}, {several}, threads * at_once});
    if (anywhere) singly(skew, minimum(first_whole * each.run, end));
    singly((anywhere ? maximum(runs, first_whole) : runs) * each.run, end);
    return out;
}

Block HeldRows::around(Block work, const Expr& first, const Expr& count, Callback<Expr(const Expr&)> slot_of) const {
    const VarSet written = written_variables(work);
    guard_accesses(work);
    Block out, write_back;
    for (const Held& each : held) {
        const Var& buffer = each.row.buffer;
        if (!each.row.replaces) out.emplace_back(Declare{each.shared});
        const Expr skew =
            anywhere ? declare(out, buffer->name + "_skew", exact(Op::BitAnd, first * each.length, each.run - 1))
                     : index(0);
        if (!each.row.is_filled) append(out, copy(each, true, first, skew, count));
        if (written.contains(buffer)) append(write_back, copy(each, false, first, skew, count));
        const std::vector<Expr> shape = shape_of(*buffer);
        rewrite_exprs(work, [&](const Expr& access) {
            if (access->variable != buffer) return access;
            Expr element = index(0);
            for (size_t k = each.row.leading; k < shape.size(); k++)
                element = element * known_small(shape[k]) + access->operands[k];
            return load(each.shared,
                        {slot_of(access->operands[each.row.leading - 1]) * known_small(each.length) + skew + element});
        });
    }
    if (!std::ranges::all_of(held, [](const Held& each) { return each.row.is_filled; })) out.emplace_back(Barrier{});
    append(out, std::move(work));
    if (!write_back.empty()) out.emplace_back(Barrier{});
    append(out, std::move(write_back));
    return out;
}

} // namespace kgenc::gpu
