#include "backends/gpu/bins.hpp"

#include "backends/gpu/grid.hpp"
#include "backends/gpu/row_turns.hpp"
#include "backends/gpu/tilings.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/analysis/open_loops.hpp"
#include "codegen/analysis/range.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/tile.hpp"
#include "codegen/passes/widen_reduce.hpp"

#include <algorithm>
#include <bit>

namespace kgenc::gpu {

using namespace ir;

namespace {

/// One for each bank of shared memory, so that a warp's threads never wait for each other.
constexpr int64_t most_copies = 32;
constexpr int64_t most_registers = 32;

std::vector<Expr> slice_shape(const Var& buffer, size_t slices) {
    const std::vector<Expr> shape = shape_of(*buffer);
    return {shape.begin() + static_cast<ptrdiff_t>(slices), shape.end()};
}

int64_t room_for(Type type, size_t buffers) {
    return shared_bytes / static_cast<int64_t>(std::bit_ceil(buffers)) / bytes_of(type);
}

/// Shared memory adds only words without a loop. They serve for wider counts if a group takes few enough points: this
/// many, or else 0. The rest of a word's range is for a last turn, and for uneven shares.
int64_t most_counted(const Foreach& stage, const Var& buffer, Combine combine) {
    constexpr int64_t heaviest_point = 1 << 12, most_weight = 1 << 28;
    if (combine != Combine::Sum || !is_integer(buffer->type) || bytes_of(buffer->type) <= 4 ||
        contains_open_loop(stage.body))
        return 0;
    Wide heaviest = 1;
    visit_stmts(stage.body, [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        const Range range = store && store->target->variable == buffer ? Ranges().of(store->value) : Range{};
        heaviest = std::max(heaviest, range.low < 0 ? Wide{INT64_MAX} : range.high);
    });
    const Wide weight = heaviest * cost_of(stage.body);
    return weight <= heaviest_point ? static_cast<int64_t>(most_weight / weight) : 0;
}

/// Bins that do not fit are taken a window at a time, by groups that all read the same points. So nothing else may be
/// written.
int64_t most_windows(const Foreach& stage) {
    constexpr int64_t windows = 16;
    return buffers_among(written_variables(stage.body)).size() == 1 ? windows : 1;
}

/// Whether no index depends on data or on the point, so that a thread's totals can stay in registers.
bool has_fixed_places(const Foreach& stage, const Var& buffer, size_t slices) {
    const IndexForms forms(indices_of(stage.axes), stage.body);
    const auto is_fixed = [&](const Expr& at) {
        const auto form = forms.of(at);
        return form && is_constant(form->base, 0) && forms.axes_in(at).empty();
    };
    return constant_value(elements_from(*buffer, slices)).value_or(largest_size) <= most_registers &&
           !contains_expr(stage.body, [&](const Expr& expr) {
               return expr->variable == buffer && !std::ranges::all_of(expr->indices().subspan(slices), is_fixed);
           });
}

/// A group's copies of one buffer, interleaved, in the C order of its shape.
class Copies {
public:
    Copies(const Foreach& stage, const Var& buffer, Combine combine, const Var& window, LaunchWriter& launch)
        : buffer(buffer), combine(combine), is_own(has_fixed_places(stage, buffer, launch.plan.slices)),
          most_points(is_own ? 0 : most_counted(stage, buffer, combine)),
          type(most_points != 0 ? Type::U32 : buffer->type), room(room_for(type, launch.plan.buffers.size())),
          elements(launch.size(buffer->name + "_elements", elements_from(*buffer, launch.plan.slices))),
          shape(slice_shape(buffer, launch.plan.slices)) {
        for (const Axis& axis : std::span(stage.axes).first(launch.plan.slices)) slice.push_back(load(axis.index));
        if (window->limit > 1 && constant_value(elements).value_or(largest_size) > room) first = window * room;
        if (const auto known = constant_value(minimum(elements, room))) {
            copies = index(std::min<int64_t>(
                static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(room / std::max<int64_t>(*known, 1)))),
                most_copies));
            room = std::max<int64_t>(*known, 1) * *constant_value(copies);
        } else {
            copies =
                launch.size(buffer->name + "_copies",
                            minimum(intrinsic("power_within", Type::I64, {room / maximum(elements, 1)}), most_copies));
        }
        shared = Var({.name = buffer->name + "_copies", .type = type, .storage = Storage::Shared, .extents = {room}});
        if (is_own) own = local(buffer->name + "_own", buffer->type, {std::max<int64_t>(*constant_value(elements), 1)});
    }

    Expr windows() const { return maximum(divide_up(elements, room), 1); }
    /// So many `parts`, or more if their copies could overflow.
    Expr enough(const Expr& parts, const Expr& tiles, int64_t points) const {
        return most_points == 0 ? parts : maximum(parts, divide_up(tiles, most_points / points));
    }
    const Expr& size() const { return elements; }

    Block start() const {
        const Var k = local("k", Type::I64);
        Block block{Declare{shared}, For{{k, thread_word(Op::ThreadIndex), known_small(held() * copies)},
                                         {Store{load(shared, {load(k)}), identity_of(combine, type)}},
                                         thread_word(Op::GroupSize)}};
        if (own) append(block, declare_from(own, [&](const std::vector<Expr>&) { return identity(); }));
        return block;
    }

    /// Takes a combining store to the buffer whose indices are in range.
    Block redirect(const Store& store) const {
        Expr element = index(0);
        for (size_t k = 0; k < shape.size(); k++)
            element = element * shape[k] + store.target->operands[slice.size() + k];
        if (own) return {Store{load(own, {element}), combined(combine, load(own, {element}), store.value)}};
        Block block;
        Expr is_held = boolean(true);
        if (first) {
            element = declare(block, "in_window", cast(Type::I64, cast(Type::I32, element - first)));
            is_held = binary(Op::Inside, element, index(room));
        }
        const Var bin({.name = "bin", .type = Type::I64, .limit = room});
        // A call may change the point's locals, whichever window its result falls in.
        const Expr value = first ? named(block, "value", store.value) : store.value;
        append_if(block, is_held,
                  {Declare{bin, element},
                   Store{copy_of(load(bin), thread_word(Op::ThreadIndex)), cast(type, value), combine}});
        return block;
    }

    Block hand_in() const {
        if (!own) return {};
        return for_each_element(own, [&](const std::vector<Expr>& at) {
            return Block{Store{copy_of(at[0], thread_word(Op::ThreadIndex)), load(own, at), combine}};
        });
    }

    Block flush() const {
        const Var element = local("bin", Type::I64), copy = local("copy", Type::I64),
                  total = local("total", buffer->type);
        std::vector<Expr> indices(shape.size());
        Expr rest = first ? first + element : load(element);
        for (size_t k = shape.size(); k-- > 0; rest = rest / shape[k]) indices[k] = k == 0 ? rest : rest % shape[k];
        indices.insert(indices.begin(), slice.begin(), slice.end());
        // Each thread starts at another copy, and so at another bank.
        const Expr part = cast(buffer->type, copy_of(load(element), copy + element));
        const Stmt gather =
            For{{copy, index(0), known_small(copies)}, {Store{load(total), combined(combine, load(total), part)}}};
        const Stmt add = If{unequal(total, identity()), {Store{load(buffer, indices), load(total), combine}}};
        return {For{{element, thread_word(Op::ThreadIndex), known_small(held())},
                    {Declare{total, identity()}, gather, add},
                    thread_word(Op::GroupSize)}};
    }

private:
    Var buffer, shared, own;
    Combine combine;
    bool is_own;
    int64_t most_points; ///< if not 0, that a group may take
    Type type;           ///< of the copies
    int64_t room;
    Expr elements, copies;
    Expr first; ///< of the group's window; null if there is only one

    std::vector<Expr> shape, slice; ///< of a slice, and its indices

    Expr held() const { return first ? minimum(elements - first, room) : elements; }
    Expr identity() const { return identity_of(combine, buffer->type); }
    Expr copy_of(const Expr& element, const Expr& chooser) const {
        return load(shared, {element * known_small(copies) + exact(Op::BitAnd, chooser, known_small(copies) - 1)});
    }
};

/// One group's share of the points. The parts `are_few` if they are no more than fill the device.
Block run_part(std::span<const Axis> axes, const Grid& grid, Block body, const Axis& part, bool are_few,
               LaunchWriter& launch) {
    const Tiling& tiling = launch.plan.tiling;
    const Expr thread = thread_word(Op::ThreadIndex), threads = thread_word(Op::GroupSize);
    const Var first = local("first", Type::I64),
              step({.name = "step", .type = Type::I64, .limit = are_few ? 1 << 28 : 0});
    Block out;
    const auto take = [&](const Expr& turn, const Expr& own, const Expr& end, Block work) {
        const Expr begin = launch.counted(out, "group_start", part.index * turn) + own;
        append(out, {Declare{step, part.end * turn}, For{{first, begin, end}, std::move(work), load(step)}});
    };
    if (!launch.is_twin && !tiling.aligns_to && RowTurns::suits(tiling)) {
        const RowTurns turns(axes, tiling, bits_to_count(launch.group_size()), launch);
        take(turns.in_sets(threads), turns.in_sets(thread), turns.count(), turns.run(load(first), thread, body, {}));
    } else {
        const Grid::Place place = grid.locate(load(first), threads, grid.tiles());
        take(threads * tiling.repeats, thread, grid.tiles(), run_tile(place.tile, std::move(body), place.repeats));
    }
    return out;
}

} // namespace

size_t count_slices(const Foreach& stage) {
    if (reduce_buffers(stage.body).empty()) return 0;
    size_t count = 0;
    const auto is_other = [&](const Stmt& stmt) {
        const auto* store = stmt.as<Store>();
        if (!store || store->combine == Combine::None) return false;
        const Expr& target = store->target;
        return count >= target->variable->dimensions.size() ||
               scalar_of(target->operands[count]) != stage.axes[count].index;
    };
    const size_t fast = fastest_axis(stage.axes, streams_of(stage.axes, stage.body));
    while (count < fast && !contains_stmt(stage.body, is_other)) count++;
    return count;
}

VarSet private_bins(const Foreach& stage, size_t slices) {
    if (stage.axes.empty()) return {};
    const std::vector<std::pair<Var, Combine>> targets = reduce_buffers(stage.body);
    VarSet bins;
    for (const auto& [target, combine] : targets) {
        const Var& buffer = target;
        const auto uses =
            std::count_if(targets.begin(), targets.end(), [&](const auto& other) { return other.first == buffer; });
        // A buffer with an element for every point has no crowding to relieve.
        const bool is_spread = !contains_expr(stage.body, [&](const Expr& expr) {
            VarSet plain;
            for (const Expr& at : expr->variable == buffer ? expr->indices() : std::span<const Expr>())
                plain.insert(scalar_of(at));
            return expr->variable == buffer && std::any_of(stage.axes.begin(), stage.axes.end(), [&](const Axis& axis) {
                       return !plain.contains(axis.index);
                   });
        });
        if (uses == 1 && !is_spread &&
            constant_value(elements_from(*buffer, slices)).value_or(0) <=
                room_for(buffer->type, targets.size()) * most_windows(stage))
            bins.insert(buffer);
    }
    return bins;
}

bool share_many_bins(const Foreach& stage, const VarSet& bins) {
    return std::ranges::any_of(bins, [&](const Var& buffer) {
        return !has_fixed_places(stage, buffer, 0) &&
               constant_value(elements_from(*buffer, 0)).value_or(0) <= room_for(buffer->type, bins.size());
    });
}

Attempt run_bins(Foreach stage, LaunchWriter& launch) {
    const Plan& plan = launch.plan;
    std::map<Var, Copies> bins;
    const int64_t most = most_windows(stage);
    const Var window({.name = "window", .type = Type::I64, .limit = most});
    Expr windows = index(1), elements = index(0);
    for (const auto& [buffer, combine] : reduce_buffers(stage.body)) {
        if (!plan.buffers.contains(buffer)) continue;
        const Copies& copies = bins.try_emplace(buffer, stage, buffer, combine, window, launch).first->second;
        windows = is_constant(windows, 1) ? copies.windows() : maximum(windows, copies.windows());
        elements = elements + copies.size();
    }
    const Expr fit = at_most(windows, most);
    windows = most == 1 ? index(1) : launch.count("windows", minimum(windows, most));
    const std::span<const Axis> axes = std::span(stage.axes).subspan(plan.slices);
    const Grid grid(axes, plan.tiling, launch, stage.body);
    std::vector<Axis> teams(stage.axes.begin(), stage.axes.end() - std::ssize(axes));
    const Expr group = launch.group_size(), fill = divide_up(device_threads() * plan.waves / 4, group);
    const Expr filling = divide_up(divide_up(fill, windows), maximum(points_of(teams), 1));
    Expr wanted = filling;
    for (const auto& [buffer, copies] : bins) wanted = copies.enough(wanted, grid.tiles(), plan.tiling.points());
    const Expr parts = launch.count("parts", minimum(divide_up(grid.tiles(), group * plan.tiling.repeats), wanted));
    teams.push_back({local("part", Type::I64), index(0), parts});
    // Groups that read the same points run together, and find them in the cache.
    if (!is_constant(windows, 1)) teams.push_back({window, index(0), windows});
    const Tiling in_order = ordered_tiling(teams.size(), teams.size() - 1);
    const Grid groups(teams, in_order, launch);

    Block work = run_part(axes, grid, std::move(stage.body), teams[plan.slices], same(wanted, filling), launch);
    guard_accesses(work);
    rewrite_stmts(work, [&](Stmt stmt, Block& out) {
        const auto* store = stmt.as<Store>();
        const bool is_private = store && store->combine != Combine::None && bins.contains(store->target->variable);
        append(out, is_private ? bins.at(store->target->variable).redirect(*store) : Block{std::move(stmt)});
    });

    const Grid::Place team = groups.locate(launch.group_number(), {}, groups.tiles());
    Block device = team.repeats.prelude;
    for (const TileAxis& axis : team.tile) device.emplace_back(Declare{axis.axis.index, axis.origin});
    for (const auto& [buffer, copies] : bins) append(device, copies.start());
    device.emplace_back(Barrier{});
    append(device, std::move(work));
    for (const auto& [buffer, copies] : bins) append(device, copies.hand_in());
    device.emplace_back(Barrier{});
    for (const auto& [buffer, copies] : bins) append(device, copies.flush());

    Attempt attempt = launch.finish(std::move(device), groups.tiles(), group);
    attempt.is_valid = both(attempt.is_valid, fit);
    attempt.suits = at_least(points_of(axes), elements * plan.threshold);
    return attempt;
}

} // namespace kgenc::gpu
