#include "codegen/analysis/variable_ranges.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// A range that still grows after this many passes is given up.
constexpr int patient_passes = 3;
constexpr Wide most_turns = 1 << 20;

Range joined(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The sum of up to so many values.
Range times(Range step, Wide turns) { return joined({step.low * turns, step.high * turns}, {}); }

/// Each pass joins all that a variable is given. A counter or total in constant loops instead moves by the sum of
/// its steps.
class RangeFinder {
public:
    RangeFinder(Statements block, RangeMap given) : known(std::move(given)) {
        visit_accesses(block, [&](const Expr& access, bool written) {
            const Var& variable = access->variable;
            if (!is_integer(variable->type)) return;
            if (written && access->op == Op::Reference) known[variable] = range_of(variable->type);
            if (variable->storage == Storage::Table && !known.contains(variable)) known[variable] = of_table(*variable);
        });
        for (grew = true; grew; pass++) {
            grew = false;
            ranges = {};
            own.clear();
            for (const auto& [variable, range] : known) ranges.assume(variable, range);
            walk(block);
        }
    }

    Ranges ranges;

private:
    struct Tally {
        size_t loops; ///< around its declaration
        Range start, moved;
    };

    RangeMap known;
    std::map<Var, Tally> own;
    std::vector<const Stmt*> around;
    int pass = 0;
    bool grew = false;

    static Range of_table(const Variable& table) {
        std::optional<Range> range;
        for (const Scalar value : table.values) {
            const Wide number = is_signed(table.type) ? Wide{value.integer()} : Wide{value.bits};
            range = joined(range.value_or(Range{number, number}), {number, number});
        }
        return range.value_or(Range{});
    }

    void include(const Var& variable, Range range) {
        const auto found = known.find(variable);
        if (found != known.end() && range.within(found->second)) return;
        if (found != known.end()) range = joined(range, found->second);
        if (!range.fits(variable->type) || pass > patient_passes) range = range_of(variable->type);
        // A variable that is new here has not been read yet, so it calls for no further pass.
        grew = grew || (found != known.end() && !range.within(found->second));
        ranges.assume(variable, known[variable] = range);
    }

    void declare(const Var& variable, Range range) {
        if (const Wide limit = variable->limit; limit != 0)
            range = {std::clamp<Wide>(range.low, 0, limit), std::clamp<Wide>(range.high, 0, limit)};
        own[variable] = {around.size(), range, {}};
        include(variable, range);
    }

    /// How often a statement's body may run for one element of `target`.
    static Wide turns_of(const Stmt& stmt, const Expr& target) {
        const std::span<const Axis> axes = axes_of(stmt);
        if (axes.size() == 1 && std::ranges::count(target->operands, axes[0].index, scalar_of) != 0) return 1;
        return stmt.is<While>() ? most_turns : trip_count(axes).value_or(most_turns);
    }

    /// How far `step` may move a total in all the turns of a loop. Weights from a table count each for what it is.
    Range over_loop(const Expr& step, const Stmt& stmt, const Expr& target) {
        constexpr Wide most_weights = 64;
        const Wide turns = turns_of(stmt, target);
        const std::span<const Axis> axes = axes_of(stmt);
        const auto is_weight = [&](const Expr& part) {
            return part->op == Op::Load && part->variable->storage == Storage::Table && mentions(part, {axes[0].index});
        };
        if (axes.size() != 1 || turns < 2 || turns > most_weights || !contains(step, is_weight))
            return times(ranges.of(step), turns);
        Range all;
        for (int64_t turn = 0; turn < turns; turn++) {
            const Range one = times(ranges.of(substitute(step, {{axes[0].index, axes[0].begin + turn}})), 1);
            all = {all.low + one.low, all.high + one.high};
        }
        return all;
    }

    void store(const Expr& target, const Expr& value) {
        const auto found = own.find(target->variable);
        if (found == own.end()) return;
        auto& [loops, start, moved] = found->second;
        Wide turns = 1;
        for (size_t k = loops; k < around.size(); k++)
            turns = std::min(turns * turns_of(*around[k], target), most_turns);
        if (value->op == Op::Add && same(value->operands[0], target) && turns < most_turns) {
            const Expr& step = value->operands[1];
            const Range all =
                turns < 2 ? times(ranges.of(step), turns)
                          : times(over_loop(step, *around.back(), target), turns / turns_of(*around.back(), target));
            moved = {moved.low + all.low, moved.high + all.high};
        } else {
            start = joined(start, ranges.of(value));
        }
        include(target->variable, {start.low + moved.low, start.high + moved.high});
    }

    void walk(Statements block) {
        for (const Stmt& stmt : block) {
            if (const auto* declaration = stmt.as<Declare>(); declaration && is_integer(declaration->variable->type))
                declare(declaration->variable, declaration->value ? ranges.of(declaration->value) : Range{});
            if (const auto* assignment = stmt.as<Store>()) {
                const Var& variable = assignment->target->variable;
                // Other threads add to it too.
                if (assignment->combine == Combine::Sum && own.contains(variable))
                    include(variable, range_of(variable->type));
                store(assignment->target, assignment->value);
            }
            // Its words may each hold several elements.
            if (const auto* transfer = stmt.as<Transfer>(); transfer && own.contains(transfer->to->variable))
                include(transfer->to->variable, range_of(transfer->to->type));
            for (const Axis& axis : axes_of(stmt)) {
                const Wide low = ranges.of(axis.begin).low;
                include(axis.index, {low, std::max(low, ranges.of(axis.end).high - 1)});
            }
            const auto* reduction = stmt.as<Reduction>();
            if (reduction) walk(reduction->start);
            around.push_back(&stmt);
            for (const Block* inner : blocks_of(stmt))
                if (!reduction || inner != &reduction->start) walk(*inner);
            around.pop_back();
        }
    }
};

} // namespace

Ranges variable_ranges(Statements block, const RangeMap& given) { return RangeFinder(block, given).ranges; }

} // namespace kgenc::ir
