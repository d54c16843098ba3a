// Fills a RegisterBox that may hang over its buffer's edge.
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/register_box.hpp"

#include <algorithm>

namespace kgenc::ir {

bool RegisterBox::has_border(size_t k) const {
    return !indices[k].span.inside && source.sample->access.border != Border::None &&
           k < source.buffer()->dimensions.size();
}

/// An element that no point needs is read from the nearest that one does, where several rows share the work of finding
/// it.
RegisterBox::EdgeIndex RegisterBox::edge_index(size_t k, const Position& position, const Var& folded) const {
    const Border border = source.sample->access.border;
    const Index& entry = indices[k];
    const Expr size = shape_of(*source.buffer())[k], at = entry.anchor + position[k] + entry.span.low;
    if (has_border(k) && border != Border::Value) {
        const bool has_points = entry.axis && runs_to(entry.axis->axis, size);
        return {folded ? load(folded, {position[k]})
                       : bordered(border, at, border == Border::Clamp ? size : maximum(size, 1)),
                has_points ? boolean(true) : less(0, size)};
    }
    if (!entry.span.inside) return {at, binary(Op::Inside, at, size)};
    if (!entry.axis || entry.axis->is_even) return {at, boolean(true)};
    const Axis range = reach(entry);
    if (entry.in_run && has_one_row()) return {at, is_reached(k, at)};
    return {minimum(entry.may_start_early() ? maximum(at, range.begin) : at, range.end - 1), boolean(true)};
}

Expr RegisterBox::absent_value() const {
    const bool is_given = source.sample->access.border == Border::Value;
    return is_given ? source.sample->operands.back() : number(source.buffer()->type, 0);
}

RegisterBox::Columns RegisterBox::core_columns() const {
    if (!is_packed() || source.sample->access.border == Border::None) return {};
    const Index& entry = indices[row_index()];
    const auto has_unchecked_stride = [](const Index& other) { return other.length == 1 && !other.span.inside; };
    if (!entry.axis || entry.span.low > 0 || entry.span.high < entry.span.scale - 1 ||
        source.buffer()->layout == Layout::Aosoa || std::ranges::any_of(indices, has_unchecked_stride))
        return {};
    return {-entry.span.low, entry.axis->size * entry.span.scale - entry.span.low};
}

Block RegisterBox::fetch_edge_elements(std::span<const Var> folded, Columns columns) const {
    if (columns.first == columns.end) return {};
    return for_each_position(columns, [&](const Position& position) {
        std::vector<Expr> at;
        Expr present = boolean(true);
        for (size_t k = 0; k < indices.size(); k++) {
            const EdgeIndex found = edge_index(k, position, folded[k]);
            at.push_back(found.at);
            present = both(present, found.exists);
        }
        return Block{set(position, select(present, load(source.buffer(), std::move(at)), absent_value()))};
    });
}

Block RegisterBox::fetch_core_words(std::span<const Var> folded, Columns columns) const {
    const size_t row = row_index();
    const int64_t inner = run_length / indices[row].length, start = (lead + columns.first * inner) / per_word;
    return for_each_position(Columns{}, [&](const Position& position) {
        std::vector<Expr> at;
        Expr present = boolean(true);
        for (size_t k = 0; k < indices.size(); k++) {
            const EdgeIndex found =
                indices[k].in_run ? EdgeIndex{indices[k].anchor, boolean(true)} : edge_index(k, position, folded[k]);
            at.push_back(found.at);
            present = both(present, found.exists);
        }
        Block words, absent, out;
        for (int64_t word = 0; word < (columns.end - columns.first) * inner / per_word; word++) {
            words.emplace_back(
                Transfer{word_at(position, index(start + word)), along_run(at, index(word * per_word)), 1});
            absent.emplace_back(Store{word_at(position, index(start + word)), word_of(absent_value())});
        }
        append_if(out, present, std::move(words), std::move(absent));
        return out;
    });
}

Block RegisterBox::fetch_edge(bool may_be_aligned) const {
    const Border border = source.sample->access.border;
    const std::vector<Expr> shape = shape_of(*source.buffer());
    Block out;
    // These rules divide, so each index is worked out once.
    std::vector<Var> folded(indices.size());
    for (size_t k = 0; k < indices.size(); k++) {
        if (!has_border(k) || (border != Border::Wrap && border != Border::Mirror)) continue;
        const Var step = local("k", Type::I64);
        folded[k] = local((indices[k].span.axis ? indices[k].span.axis->name : "index") + "_inside", Type::I64,
                          {indices[k].length});
        const Expr at = bordered(border, indices[k].anchor + step + indices[k].span.low, maximum(shape[k], 1));
        out.emplace_back(Declare{.variable = folded[k], .zeroed = false});
        out.emplace_back(For{.axis = {step, index(0), index(indices[k].length)},
                             .body = {Store{load(folded[k], {load(step)}), at}},
                             .unroll = true});
    }
    const auto [first, end] = may_be_aligned ? core_columns() : Columns{};
    if (first == end) {
        append(out, fetch_edge_elements(folded, all_columns));
        return out;
    }
    // In a narrow image every warp has a tile at an edge, of which mostly just the halo is outside.
    const size_t row = row_index();
    const Expr& anchor = indices[row].anchor;
    const Expr is_aligned = equal(exact(Op::BitAnd, misalignment(), word_bytes - 1), 0);
    append_if(out, both(both(at_least(anchor, 0), at_most(anchor + (end - first), shape[row])), is_aligned),
              fetch_core_words(folded, {first, end}), fetch_edge_elements(folded, {first, end}));
    append(out, fetch_edge_elements(folded, {0, first}));
    append(out, fetch_edge_elements(folded, {end, indices[row].length}));
    return out;
}

Block RegisterBox::fetch_far() const {
    Block block = fetch_edge(false);
    rewrite_exprs(block, &without_proof);
    return block;
}

} // namespace kgenc::ir
