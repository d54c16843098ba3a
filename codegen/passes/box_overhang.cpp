// Fetches a RegisterBox of narrow elements in whole words, even where it hangs over the ends of its rows. What lies
// there belongs to other rows or to padding, and the border is then put in its place.
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/register_box.hpp"

#include <algorithm>

namespace kgenc::ir {

RegisterBox::Overhang RegisterBox::declare_overhang(Block& out) const {
    const Index& along = indices[row_index()];
    Expr first = first_along(row_index()), end = first + along.length;
    if (along.axis && along.may_start_early()) first = maximum(first, reach(along).begin);
    if (along.axis) end = minimum(end, reach(along).end);
    const Expr beyond = maximum(first, source.buffer()->dimensions.back());
    return {first, declare(out, "columns_before", maximum(minimum(end, index(0)) - first, 0)), beyond,
            declare(out, "columns_after", maximum(end - beyond, 0))};
}

int64_t RegisterBox::most_patched() const {
    constexpr int64_t most_merges = 512;
    const Index& along = indices[row_index()];
    const int64_t halo = std::max<int64_t>((along.span.length(1) - along.span.scale + 1) / 2, 1);
    const int64_t merges = halo * (run_length / along.length) * bytes() / word_bytes;
    return merges <= most_merges ? halo : 0;
}

Expr RegisterBox::has_rows_inside() const {
    Expr inside = boolean(true);
    for (size_t k = 0; k < indices.size(); k++)
        if (!indices[k].in_run)
            inside = both(both(inside, indices[k].axis ? indices[k].axis->is_whole() : boolean(true)), is_inside(k));
    return inside;
}

Expr RegisterBox::has_margin(bool any_alignment) const {
    const int64_t before = any_alignment ? lead + per_word - 1 : lead;
    const int64_t after = words() * per_word - lead - run_length + (any_alignment ? per_word : 0);
    const size_t row = row_index();

    Position last;
    std::vector<Expr> end;
    for (const Index& entry : indices) last.push_back(index(entry.length - 1));
    for (const Expr& size : shape_of(*source.buffer())) end.push_back(size - 1);
    const std::vector<Expr> low = buffer_indices(Position(indices.size(), index(0))), high = buffer_indices(last);
    const auto offset = [&](std::vector<Expr> at) { return unary(Op::Offset, load(source.buffer(), std::move(at))); };
    // The row itself mostly has the room, which is quicker to see.
    const auto either_has = [&](const Expr& in_row, const Expr& in_buffer) {
        return source.buffer()->rank() == 1 ? in_row : has_one_row() ? either(in_row, in_buffer) : in_buffer;
    };
    return both(before == 0 ? boolean(true) : either_has(at_least(low[row], before), at_least(offset(low), before)),
                after == 0
                    ? boolean(true)
                    : either_has(at_most(high[row] + after, end[row]), at_most(offset(high) + after, offset(end))));
}

Block RegisterBox::patch_column(const Expr& column) const {
    const size_t row = row_index();
    const int64_t bits = 8 * word_bytes / per_word;
    Block out;
    Position across(indices.size(), index(0));
    across[row] = declare(out, "column", column - first_along(row));
    const bool is_given = source.sample->access.border == Border::Value;
    const Expr inside = is_given ? index(0) : declare(out, "inside", edge_index(row, across, {}).at);
    append(out, for_each_position({0, 1}, [&](Position position) {
               std::vector<Expr> at = buffer_indices(position);
               at[row] = inside;
               position[row] = across[row];
               Block block;
               const Expr place = named(block, "place", place_in_run(position));
               const Expr value =
                   declare(block, "value", word_of(is_given ? absent_value() : load(source.buffer(), at)));
               const Expr mask = exact(Op::ShiftLeft, number(Type::U32, (1 << bits) - 1),
                                       cast(Type::U32, exact(Op::BitAnd, place, per_word - 1) * bits));
               const Var k = local("k", Type::I64);
               const Expr word = word_at(position, load(k));
               const Expr change = binary(Op::BitAnd, binary(Op::BitXor, word, value),
                                          select(equal(place / per_word, k), mask, number(Type::U32, 0)));
               block.emplace_back(For{.axis = {k, index(0), index(words())},
                                      .body = {Store{word, binary(Op::BitXor, word, change)}},
                                      .unroll = true});
               return block;
           }));
    return out;
}

Block RegisterBox::fetch_words(const Expr& is_aligned) const {
    const Index& along = indices[row_index()];
    const Expr rows_inside = has_rows_inside();
    const Expr is_contained = both(along.axis ? along.axis->is_whole() : boolean(true), is_inside(row_index()));
    Block shifted = fetch_shifted(), rest, out;
    const bool may_be_aligned = !is_constant(is_aligned, 0);
    // Unless points share elements, the buffer may be the output's memory, which other threads are writing.
    const auto is_shared = [](const Index& entry) { return entry.axis && entry.span.length(1) > entry.span.scale; };
    const bool may_overhang = !may_be_aligned || std::ranges::any_of(indices, is_shared);
    Expr fits = along.span.inside && may_overhang ? boolean(true) : is_contained;
    // Where tiles may be aligned, the patches' registers would cost more than they gain.
    if (!may_be_aligned && has_border(row_index()) && most_patched() != 0) {
        const auto [first, before, beyond, after] = declare_overhang(rest);
        fits = both(at_most(before + after, most_patched()), less(0, source.buffer()->dimensions.back()));
        const Var k = local("k", Type::I64);
        append_if(shifted, less(0, before + after),
                  {For{.axis = {k, index(0), index(most_patched())},
                       .body = patch_column(select(less(k, before), first + k, beyond + (k - before))),
                       .unroll = true}});
    }
    // In a narrow image most warps hold a tile at an edge, and would wait for each of two paths in turn.
    constexpr int64_t narrow_image = 64;
    const auto [core, core_end] = core_columns();
    Expr is_wide = boolean(true);
    if (may_be_aligned && has_border(row_index()) && core != core_end && !has_one_row()) {
        is_wide = less(narrow_image * (core_end - core), source.buffer()->dimensions.back());
        fits = both(fits, either(is_wide, negation(is_aligned)));
    }
    append_if(rest, both(both(rows_inside, fits), has_margin(true)), std::move(shifted), fetch_edge(may_be_aligned));
    append_if(out, both(both(both(both(is_wide, rows_inside), is_contained), has_margin(false)), is_aligned),
              move_words(true), std::move(rest));
    return out;
}

} // namespace kgenc::ir
