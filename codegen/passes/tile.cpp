#include "codegen/passes/tile.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/first_reads.hpp"
#include "codegen/passes/one_channel.hpp"
#include "codegen/passes/pair_lanes.hpp"
#include "codegen/passes/quick_division.hpp"
#include "codegen/passes/row_gathers.hpp"
#include "codegen/passes/speculate.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A larger footprint would spill, so it is read where it is used.
constexpr int64_t largest_box = 640;
/// A body this cheap is written twice, so that whole tiles test no bounds.
constexpr int64_t cheap_body = 32;

/// A record up to this size is read before any check or slow arithmetic.
constexpr int64_t largest_record = 128;

std::vector<Axis> tiled_axes(std::span<const TileAxis> tile) {
    std::vector<Axis> axes;
    for (const TileAxis& axis : tile)
        if (axis.size > 1) axes.push_back(axis.axis);
    return axes;
}

/// A step that the body names changes from point to point, as if the body declared it.
Block with_given_steps(std::span<const TileAxis> tile, Statements body) {
    Block block;
    for (const TileAxis& axis : tile)
        if (axis.step) block.emplace_back(Declare{.variable = axis.step, .zeroed = false});
    block.insert(block.end(), body.begin(), body.end());
    return block;
}

/// Whether running the body on made-up values, and dropping what it stages, does no harm.
bool is_harmless(Statements body) {
    const std::vector<FunctionRef> functions = called_functions(body);
    return !touches_buffers(body) && !can_fault(body) && !contains_open_serial_loop(body) &&
           std::none_of(functions.begin(), functions.end(),
                        [&](const FunctionRef& function) { return contains_open_serial_loop(function->body); });
}

/// Of a window over pixels of several bytes, whose channels can then share a word as neighbouring points do.
std::optional<OneChannel> window_channel(std::span<const TileAxis> tile, Statements body) {
    if (tile.empty() || tile.back().size % 2 != 0 || tile.back().step) return {};
    const Var& axis = tile.back().axis.index;
    const auto is_tap = [&](const Expr& expr) {
        return expr->type == Type::U8 && is_element(expr, axis) && !scalar_of(expr->indices().end()[-2]);
    };
    if (!contains_expr(body, is_tap) || intersect(read_variables(body), buffers_among(written_variables(body))))
        return {};
    return channel_along(body, axis);
}

} // namespace

StagedTile::StagedTile(std::span<const TileAxis> tile, Statements body, Repeats given)
    : tile(tile), repeats(std::move(given)),
      footprints(tiled_axes(tile), with_given_steps(tile, body), Reversed::Held, Written::InParts),
      whole(local("whole", Type::Bool)) {
    for (const TileAxis& axis : tile)
        if (axis.size > 1)
            steps[axis.axis.index] = load(axis.step ? axis.step : local("d" + axis.axis.index->name, Type::I64));
    const auto is_early = [&](const RegisterBox& box) {
        const Footprint& footprint = box.footprint();
        return !footprint.written && footprint.buffer()->elements() > 1 && box.bytes() <= largest_record &&
               std::ranges::all_of(footprint.spans, &Span::inside) && waits_between_reads(body);
    };
    for (size_t k = 0; k < footprints.all().size(); k++) {
        if (repeats.unheld.contains(footprints.all()[k].buffer())) continue;
        RegisterBox box(footprints.all()[k], tile, repeats);
        if (box.bytes() <= largest_box &&
            (!steps.empty() || repeats.count > 1 || box.alignment() != 0 || is_early(box)))
            boxes.emplace(k, std::move(box));
        else if (box.bytes() > largest_box && !steps.empty() && box.footprint().sample->access.border != Border::None)
            oversize.emplace(k, std::move(box));
    }
}

int64_t StagedTile::bytes() const {
    int64_t total = 0;
    for (const auto& [number, box] : boxes) total += box.bytes();
    return total;
}

Expr StagedTile::are_aligned(const Boxes& group) const {
    std::map<int, Expr> bits;
    for (const RegisterBox* box : group) {
        if (box->alignment() == 0) continue;
        if (const Expr promise = repeats.promises ? box->is_always_aligned() : Expr()) {
            repeats.promises->push_back(promise);
            continue;
        }
        Expr& joined = bits[box->alignment()];
        joined = joined ? binary(Op::BitOr, joined, box->misalignment()) : box->misalignment();
    }
    Expr aligned = boolean(true);
    for (const auto& [alignment, joined] : bits)
        aligned = both(aligned, equal(exact(Op::BitAnd, joined, alignment - 1), 0));
    return aligned;
}

Block StagedTile::move_group(const Boxes& group, bool fetching, std::span<const Path> paths) const {
    Block block, out;
    Expr suits = steps.empty() ? boolean(true) : load(whole);
    for (const RegisterBox* box : group) {
        append(block, fetching ? box->fetch(paths[0]) : box->write_back(paths[0]));
        suits = both(suits, box->is_inside());
    }
    if (paths.size() == 1) return block;
    if (paths[0] == Path::Aligned) suits = both(suits, are_aligned(group));
    append_if(out, suits, std::move(block), move_group(group, fetching, paths.subspan(1)));
    return out;
}

/// Boxes that can be shifted into place choose their paths one by one, since one is often out of line with the rest.
Block StagedTile::move_all(bool fetching) const {
    static constexpr Path all_paths[] = {Path::Aligned, Path::Inside, Path::Edge},
                          two_paths[] = {Path::Aligned, Path::Edge};
    const bool aligns_rows = !fetching && !tile.empty() && tile.back().shifted;
    const Expr is_writer = fetching ? Expr() : repeats.is_writer;
    Boxes plain;
    Block shifting, linked, out;
    for (const auto& [number, box] : boxes) {
        if (!(fetching ? box.footprint().read : box.footprint().written)) continue;
        const bool gains = box.shifts(fetching) ? !(aligns_rows && box.has_one_row())
                                                : fetching && box.alignment() != 0 && !box.has_one_row();
        if (is_writer && links(box))
            append(linked, box.write_linked(is_writer));
        else if (fetching && box.shifts(true))
            append(shifting, box.fetch_words(repeats.is_writer ? boolean(false) : are_aligned({&box})));
        else if (gains)
            append(shifting, move_group({&box}, fetching, all_paths));
        else
            plain.push_back(&box);
    }
    Block own = move_group(plain, fetching, std::span(two_paths).subspan(repeats.is_at_edge ? 1 : 0));
    append(own, std::move(shifting));
    append_if(out, is_writer ? is_writer : boolean(true), std::move(own));
    append(out, std::move(linked));
    return out;
}

Block StagedTile::fetch_all() const {
    Expr are_near = boolean(true);
    for (const auto& [number, box] : boxes) are_near = both(are_near, box.is_near());
    Block far, out;
    for (const auto& [number, box] : boxes)
        if (box.footprint().read && !is_constant(are_near, 1)) append(far, box.fetch_far());
    append_if(out, are_near, move_all(true), std::move(far));
    return out;
}

bool StagedTile::links(const RegisterBox& box) const {
    return box.footprint().written && box.linked_bytes() != 0 && box.footprint().row()->axis == tile.back().axis.index;
}

Expr StagedTile::gains_from_links(Statements body) const {
    VarSet outside = written_variables(body);
    for (const Var& variable : declared_variables(body)) outside.erase(variable);
    Expr gains = boolean(false);
    for (const auto& [number, box] : boxes) {
        const Var& buffer = box.footprint().buffer();
        if (!box.footprint().read) outside.erase(buffer);
        if (links(box))
            gains = either(gains, unequal(exact(Op::BitAnd, misalignment_of_rows(buffer), box.linked_bytes() - 1), 0));
    }
    return outside.empty() ? gains : boolean(false);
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

std::optional<For> StagedTile::pair_points(Block point) const {
    const Var& axis = tile.back().axis.index;
    Var step = scalar_of(steps.at(axis));
    int64_t fields = 1;
    if (const auto* loop = point.back().as<For>(); loop && loop->axis.index == repeats.channel) {
        fields = trip_count({&loop->axis, 1}).value_or(1);
        Block each = loop->body;
        point.pop_back();
        append(point, std::move(each));
        const Var element = local("element", Type::I64);
        substitute(point, {{step, element / fields}, {repeats.channel, element % fields}});
        step = element;
    }
    VarSet rows;
    for (const auto& [number, box] : boxes)
        if (const Var row = box.bytes_along(axis, fields)) rows.insert(row);
    std::optional<Block> paired = rows.empty() ? std::nullopt : pair_lanes(std::move(point), step, rows);
    if (!paired) return {};
    return For{{step, index(0), index(tile.back().size * fields)}, std::move(*paired), index(2), true};
}

Block StagedTile::run_points(Block body, bool guarded, bool may_pair) const {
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
        std::optional<For> paired = k + 1 == tile.size() && may_pair ? pair_points(block) : std::nullopt;
        block = {paired ? std::move(*paired) : For{.axis = step, .body = block, .unroll = true}};
    }
    return block;
}

Block StagedTile::without_borders(Block body) const {
    rewrite_exprs(body, [&](const Expr& expr) {
        const auto place = is_buffer(expr->variable) ? footprints.locate(expr) : std::nullopt;
        if (!place || !oversize.contains(place->footprint)) return expr;
        return load(expr->variable, {expr->indices().begin(), expr->indices().end()});
    });
    return body;
}

Block StagedTile::declarations() const {
    Block out;
    for (const auto& [number, box] : boxes) append(out, box.declaration());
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
    append(inner, repeats.choices);
    inner.emplace_back(Declare{whole, is_whole});
    append(inner, std::move(block));
    append_if(out, repeats.present ? repeats.present : boolean(true), std::move(inner));
    if (repeats.count == 1) return out;
    return clone({For{.axis = {repeats.slot, index(0), index(repeats.count)}, .body = std::move(out), .unroll = true}});
}

Block StagedTile::fetch() const {
    Block out = declarations();

    append(out, clone(at_each_tile(fetch_all())));
    return out;
}

Block StagedTile::run(Block body) const {
    VarSet outside = written_variables(body);
    for (const Var& variable : declared_variables(body)) outside.erase(variable);
    const bool spreads = std::erase_if(outside, [&](const Var& each) { return repeats.spread.contains(each); }) != 0;
    const bool is_cheap = cost_of(body) <= cheap_body;
    use_boxes(body);
    VarSet places;
    for (const auto& [axis, step] : steps) places.insert(scalar_of(step));
    const VarSet moving = places;
    if (repeats.slot) places.insert(repeats.slot);
    if (!steps.empty()) speculate_choices(body, places);
    if (repeats.is_whole_work && moving.empty() && repeats.count == 1) {
        std::vector<Axis> axes;
        for (const TileAxis& axis : tile) axes.push_back(axis.axis);
        body = with_reads_first(std::move(body), axes, !boxes.empty());
    }
    const bool guarded = !is_harmless(body) || outside.size() > buffers_among(outside).size();
    Block work;
    Expr is_plain = load(whole);
    for (const auto& [number, box] : oversize) is_plain = both(both(is_plain, box.is_near()), box.is_inside());
    if (guarded && !steps.empty() && (is_cheap || !oversize.empty()))
        append_if(work, is_plain, clone(run_points(without_borders(body), false, false)),
                  run_points(body, true, false));
    else
        work = run_points(std::move(body), guarded, !guarded && !spreads);
    const auto is_updated = [](const auto& box) {
        return box.second.footprint().read && box.second.footprint().written;
    };
    if (repeats.is_busy && !guarded && has_slow_division(work) && std::ranges::none_of(boxes, is_updated))
        work = with_quick_division(std::move(work), moving);
    append(work, move_all(false));
    if (repeats.count > 1) {
        Block out = fetch();
        for (const auto& [number, box] : boxes) {
            const Block shifts = box.shift_words();
            work.insert(work.begin(), shifts.begin(), shifts.end());
        }
        append(out, at_each_tile(std::move(work)));
        return out;
    }
    Block out = declarations();
    append(out, fetch_all());
    append(out, std::move(work));
    return at_each_tile(std::move(out));
}

Block run_tile(std::span<const TileAxis> tile, Block body, Repeats repeats) {
    repeats.choices = hoist_row_choices(body, tile, repeats.contested);
    if (std::optional<OneChannel> one = window_channel(tile, body)) {
        repeats.channel = one->channels.index;
        body = {For{.axis = one->channels, .body = std::move(one->block), .unroll = true}};
    }
    const StagedTile staged(tile, body, std::move(repeats));
    return staged.run(std::move(body));
}

} // namespace kgenc::ir
