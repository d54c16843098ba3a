// Moves a RegisterBox between its buffer and registers.
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"

#include "codegen/passes/register_box.hpp"
#include "codegen/passes/routines.hpp"

#include <numeric>

namespace kgenc::ir {

namespace {

Expr word_routine(std::string_view name, std::vector<Expr> operands) {
    return routine(name, Type::U32, Type::U32, std::move(operands));
}

} // namespace

Block RegisterBox::for_each_position(Columns columns, Callback<Block(const Position&)> action) const {
    Position position;
    std::vector<Axis> loops;
    for (const Index& entry : indices) {
        const bool is_row = position.size() + 1 == source.buffer()->dimensions.size();
        if (entry.length == 1 || (columns.first == columns.end && entry.in_run)) {
            position.push_back(index(0));
            continue;
        }
        const auto [first, end] = is_row && entry.in_run ? columns : all_columns;
        loops.push_back({local(entry.span.axis ? "d" + entry.span.axis->name : "e", Type::I64), index(first),
                         index(std::min(end, entry.length))});
        position.push_back(load(loops.back().index));
    }
    Block block = action(position);
    for (size_t k = loops.size(); k-- > 0;) block = {For{.axis = loops[k], .body = std::move(block), .unroll = true}};
    return block;
}

Axis RegisterBox::reach(const Index& entry) {
    const Span& span = entry.span;
    const Axis& axis = entry.axis->axis;
    const Expr last = axis.end - 1;
    return {{},
            span.start_at(span.reversed ? last : axis.begin) + span.low,
            span.start_at(span.reversed ? axis.begin : last) + (span.high + 1)};
}

Expr RegisterBox::is_reached(size_t k, const Expr& at) const {
    if (!indices[k].axis || indices[k].axis->is_even) return boolean(true);
    const Axis range = reach(indices[k]);
    return both(indices[k].may_start_early() ? at_least(at, range.begin) : boolean(true), less(at, range.end));
}

Block RegisterBox::move_elements(bool fetching, Path path) const {
    return for_each_position(all_columns, [&](const Position& position) {
        const Expr place = load(source.buffer(), buffer_indices(position));
        if (fetching) return Block{set(position, place)};
        Expr present = boolean(true);
        for (size_t k = 0; path == Path::Edge && k < indices.size(); k++)
            present = both(present, is_reached(k, place->operands[k]));
        Block block;
        append_if(block, present, {Store{place, get(position)}});
        return block;
    });
}

Block RegisterBox::move_words(bool fetching) const {
    const int64_t size = bytes_of(array->type), start = (run_start - lead) / per_word;
    return for_each_position({}, [&](const Position& row) {
        Block block;
        for (int64_t word = 0, count = 0; word < words(); word += count) {
            count = std::gcd(start + word, aligned_to / size);
            while (count > words() - word) count /= 2;
            const Expr here = word_at(row, index(word)), there = run_element(row, index((start + word) * per_word));
            const Expr &to = fetching ? here : there, &from = fetching ? there : here;
            if (count == 1 && !is_packed())
                block.emplace_back(Store{to, from});
            else
                block.emplace_back(Transfer{to, from, count});
        }
        return block;
    });
}

/// Reads the aligned words that cover each row, and shifts them into place.
Block RegisterBox::fetch_shifted() const {
    return for_each_position({}, [&](const Position& row) {
        Block block;
        const Expr start = run_element(row, index(run_start - lead));
        const Expr skew = declare(block, "skew", exact(Op::BitAnd, unary(Op::Misalignment, start), word_bytes - 1));
        const Var raw = local("words", Type::U32, {words() + 1}), k = local("k", Type::I64);
        block.emplace_back(Declare{.variable = raw, .zeroed = false});
        block.emplace_back(Transfer{load(raw, {index(0)}), start, words() + 1, true});
        if (extra)
            append(block, {Store{load(extra, row_at(row)), load(raw, {index(words())})},
                           Store{load(shift, row_at(row)), skew * 8}});
        const Expr own = load(raw, {load(k)});
        const Expr joined = extra ? own : word_routine("funnel", {own, load(raw, {k + 1}), skew * 8});
        block.emplace_back(
            For{.axis = {k, index(0), index(words())}, .body = {Store{word_at(row, load(k)), joined}}, .unroll = true});
        return block;
    });
}

Block RegisterBox::shift_words() const {
    if (!extra) return {};
    return for_each_position({}, [&](const Position& row) {
        Block block;
        for (int64_t k = 0; k < words(); k++) {
            const Expr own = word_at(row, index(k));
            const Expr next = k + 1 < words() ? word_at(row, index(k + 1)) : load(extra, row_at(row));
            block.emplace_back(Store{own, word_routine("funnel", {own, next, load(shift, row_at(row))})});
        }
        return block;
    });
}

/// Writes the bytes before a row's first aligned word, then whole words, then the bytes that are left.
Block RegisterBox::write_shifted() const {
    const int64_t element = word_bytes / per_word;
    return for_each_position({}, [&](const Position& row) {
        Block block;
        const Expr start = unary(Op::Misalignment, run_element(row, index(run_start)));
        const Expr head = declare(block, "head", exact(Op::BitAnd, 0 - start, word_bytes - 1));
        const auto write = [&](const Expr& condition, const Expr& byte, Type type, const Expr& bits) {
            const Expr place = run_element(row, cast(Type::I64, byte / element) + run_start);
            const Var part = local("part", type, {1});
            Block steps{Declare{.variable = part, .zeroed = false}, Store{load(part, {index(0)}), cast(type, bits)},
                        Transfer{place, load(part, {index(0)}), 1}};
            if (bytes_of(type) == element)
                steps = {Store{place, is_half(place->type) ? bitcast(place->type, cast(type, bits))
                                                           : cast(place->type, cast(type, bits))}};
            if (bytes_of(type) >= element) append_if(block, condition, std::move(steps));
        };
        const auto has = [](const Expr& count, int64_t bit) { return unequal(exact(Op::BitAnd, count, bit), 0); };
        const auto from = [](const Expr& word, const Expr& byte) {
            return exact(Op::ShiftRight, word, cast(Type::U32, byte * 8));
        };
        const Expr first = word_at(row, index(0)), last = word_at(row, index(words() - 1));
        write(has(head, 1), number(Type::I32, 0), Type::U8, first);
        write(has(head, 2), exact(Op::BitAnd, head, 1), Type::U16, from(first, exact(Op::BitAnd, head, 1)));
        for (int64_t k = 0; k + 1 < words(); k++)
            write(boolean(true), head + k * word_bytes, Type::U32,
                  word_routine("funnel", {word_at(row, index(k)), word_at(row, index(k + 1)), head * 8}));
        const int64_t end = words() * word_bytes;
        write(equal(head, 0), number(Type::I32, end - word_bytes), Type::U32, last);
        write(has(start, 2), head + (end - word_bytes), Type::U16, from(last, head));
        write(has(start, 1), number(Type::I32, end - 1), Type::U8, from(last, number(Type::I32, 3)));
        return block;
    });
}

/// Each store of a part of a row costs the cache as much as the whole. So a thread writes only aligned words, the last
/// of which ends with the next thread's first bytes, and pieces are left only at the ends of a row.
Block RegisterBox::write_linked(const Expr& is_writer) const {
    const int64_t element = word_bytes / per_word, at_once = linked_bytes() / word_bytes;
    const Index& along = indices[row_index()];
    const TileAxis& tile = *along.axis;
    Block out;
    const Expr has_next = declare(out, "has_next", at_most(tile.origin + 2 * tile.size, tile.axis.end));
    const Expr has_before = less(tile.axis.begin, tile.origin);
    const auto head_of = [&](const Position& row, Block& block) {
        const Expr start = unary(Op::Misalignment, run_element(row, index(run_start)));
        return declare(block, "head", exact(Op::BitAnd, 0 - start, linked_bytes() - 1));
    };
    const auto exists = [&](const Position& row) {
        Expr present = boolean(true);
        for (size_t k = 0; k < indices.size(); k++)
            if (!indices[k].in_run) present = both(present, is_reached(k, buffer_indices(row)[k]));
        return present;
    };
    const Expr writes_words = declare(out, "writes_words", both(is_writer, has_next));
    append(out, for_each_position({}, [&](const Position& row) {
               Block block, stores;
               std::vector<Expr> held;
               for (int64_t k = 0; k < words(); k++) held.push_back(word_at(row, index(k)));
               for (int64_t k = 0; k < at_once; k++)
                   held.push_back(declare(block, "next", word_routine("team_next", {word_at(row, index(k))})));
               const Expr head = head_of(row, block);
               const auto word = [&](int64_t k) {
                   const auto own = held.begin() + k;
                   return at_once == 1 ? own[0] : select(at_least(head, word_bytes), own[1], own[0]);
               };
               for (int64_t first = 0; first < words(); first += at_once) {
                   const Var joined = local("joined", Type::U32, {at_once});
                   block.emplace_back(Declare{.variable = joined, .zeroed = false});
                   for (int64_t k = 0; k < at_once; k++)
                       block.emplace_back(Store{load(joined, {index(k)}),
                                                word_routine("funnel", {word(first + k), word(first + k + 1),
                                                                        exact(Op::BitAnd, head, word_bytes - 1) * 8})});
                   const Expr last = run_element(row, index(run_start + (first + at_once) * per_word - 1));
                   stores.emplace_back(Transfer{last, load(joined, {index(0)}), at_once, true});
               }
               append_if(block, both(writes_words, exists(row)), std::move(stores));
               return block;
           }));

    Block ends;
    const int64_t per_point = run_length / tile.size;
    const Expr own = declare(ends, "own", minimum(tile.axis.end - tile.origin, tile.size) * per_point);
    const Expr skips_head = declare(ends, "skips_head", both(both(has_before, negation(has_next)), tile.is_whole()));
    append(
        ends, for_each_position({}, [&](const Position& row) {
            Block block, guarded;
            const Expr head = cast(Type::I64, head_of(row, block) / element);
            const Expr first = declare(block, "first", select(skips_head, head, index(0)));
            const Expr end = declare(block, "end", select(has_next, head, own));
            const Var k = local("k", Type::I64);
            Block store;
            append_if(store, both(at_least(k, first), less(k, end)),
                      {Store{run_element(row, k + run_start), get(row, load(k))}});
            block.emplace_back(For{.axis = {k, index(0), index(run_length)}, .body = std::move(store), .unroll = true});
            append_if(guarded, exists(row), std::move(block));
            return guarded;
        }));
    append_if(out, both(is_writer, negation(both(has_before, has_next))), std::move(ends));
    return out;
}

Block RegisterBox::fetch(Path path) const {
    if (path == Path::Edge) return fetch_edge(true);
    return path == Path::Aligned && aligned_to != 0 ? move_words(true) : move_elements(true, path);
}

Block RegisterBox::write_back(Path path) const {
    if (path == Path::Aligned && aligned_to != 0) return move_words(false);
    return path == Path::Inside && shifts(false) ? write_shifted() : move_elements(false, path);
}

} // namespace kgenc::ir
