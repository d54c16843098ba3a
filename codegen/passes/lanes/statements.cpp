#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::ir {
namespace {

/// Code that costs no more than this is run even if no lane wants it, since asking costs as much.
constexpr int64_t cheap_branch = 16;

bool continues(Statements block) {
    return std::any_of(block.begin(), block.end(), [](const Stmt& stmt) {
        const auto* branch = stmt.as<If>();
        return branch ? continues(branch->then) || continues(branch->otherwise) : stmt.is<Continue>();
    });
}

} // namespace

LaneFacts::LaneFacts(const Block& block, const LaneSetting& setting, const VarSet& seeds)
    : divergence(block, seeds), ranges(variable_ranges(block, setting.assumed)), assigned(written_variables(block)) {}

Vectoriser::Vectoriser(LaneFacts facts, const LaneSetting& setting, int bytes, LaneFunctions& functions)
    : VectorOps(bytes), setting(setting), functions(functions), divergence(std::move(facts.divergence)),
      ranges(std::move(facts.ranges)), assigned(std::move(facts.assigned)) {}

Block Vectoriser::run(const Block& block) {
    return collect(mask, [&] { statements(block); });
}

Block Vectoriser::collect(const Expr& under, Callback<void()> action) {
    Block block;
    Block* const outer = std::exchange(out, &block);
    const Expr outer_mask = std::exchange(mask, Expr(under));
    const size_t in_scope = loaded.size();
    action();
    loaded.resize(in_scope);
    mask = outer_mask;
    out = outer;
    return block;
}

/// No mask protects what all lanes share, and it may be safe only because of a condition that no lane meets.
bool Vectoriser::is_harmless(const Expr& expr) {
    return !contains(expr, [&](const Expr& part) {
        if (part->op == Op::Call) return needs_mask(*part->function);
        if (part->op != Op::Load) {
            const bool divides = is_division(part->op) && is_integer(part->type) && !constant_value(part->operands[1]);
            return !varies(part) && (divides || can_fault(part));
        }
        const std::span<const Expr> at = part->indices();
        if (std::any_of(at.begin(), at.end(), [&](const Expr& index) { return varies(index); })) return false;
        if (is_buffer(part->variable)) return true;
        for (size_t k = 0; k < at.size(); k++)
            if (!ranges.of(at[k]).within({0, part->variable->extents[k] - 1})) return true;
        return false;
    });
}

bool Vectoriser::is_harmless(Statements block) {
    return cost_of(block) <= cheap_branch && !contains_stmt(block, [&](const Stmt& stmt) {
               const auto own = expressions_of(stmt);
               return stmt.is<For>() || stmt.is<While>() ||
                      std::any_of(own.begin(), own.end(), [&](const Expr* expr) { return !is_harmless(*expr); });
           });
}

/// `is_turn` says that the block is the whole body of a loop.
void Vectoriser::statements(Statements block, bool is_turn) {
    for (size_t k = 0; k < block.size(); k++) {
        const size_t first = out->size();
        statement(block[k]);
        if (first < out->size()) (*out)[first].location = block[k].location;
        if (!loop.live || !jumps_out(only(block[k]))) continue;
        const Statements rest = block.subspan(k + 1);
        if (is_turn && same(loop.live, loop.running)) {
            out->emplace_back(If{negation(any(loop.live)), {Break{}}});
            mask = declare(*out, "active", loop.live);
        } else if (!rest.empty()) {
            const Expr remaining = declare(*out, "active", meet(mask, loop.running));
            append_if(*out, any(remaining), collect(remaining, [&] { statements(rest); }));
            return;
        }
    }
}

void Vectoriser::statement(const Stmt& stmt) {
    scalar_steps = 0;
    if (const auto* declared = stmt.as<Declare>()) return declaration(*declared);
    if (const auto* store = stmt.as<Store>()) return assignment(*store);
    if (const auto* moved = stmt.as<Transfer>()) return transfer(*moved);
    if (const auto* test = stmt.as<If>(); test && varies(test->condition)) return branch(*test);
    const bool is_loop = stmt.is<For>() || stmt.is<While>();
    if (is_loop && divergence.diverges(stmt)) return divergent_loop(stmt);
    if (loop.live && (stmt.is<Break>() || stmt.is<Continue>())) return jump(stmt.is<Break>());
    if (const auto* evaluation = stmt.as<Evaluate>(); evaluation && varies(evaluation->value)) {
        const Expr value = vector(evaluation->value);
        if (value && !scalar_of(value)) out->emplace_back(Evaluate{value});
        return;
    }
    Stmt copy = stmt;
    for (Expr* expr : expressions_of(copy)) *expr = scalar(*expr);
    const Loop outer = std::exchange(loop, is_loop ? Loop{} : Loop(loop));
    for (Block* inner : blocks_of(copy)) *inner = collect(mask, [&] { statements(*inner); });
    loop = outer;
    out->push_back(std::move(copy));
}

Var Vectoriser::vector_variable(const Var& variable) {
    Variable copy = *variable;
    copy.type = held(variable->type);
    copy.limit = 0;
    return vectors[variable] = Var(std::move(copy));
}

void Vectoriser::declaration(const Declare& stmt) {
    const Var& variable = stmt.variable;
    depths[variable] = depth;
    if (!divergence.varies(variable)) {
        out->emplace_back(Declare{variable, stmt.value ? scalar(stmt.value) : Expr(), stmt.zeroed});
        return;
    }
    Expr value;
    if (variable->extents.empty()) value = vector(stmt.value ? stmt.value : number(variable->type, 0));
    if (stmt.value) remember_form(variable, stmt.value);
    out->emplace_back(Declare{vector_variable(variable), value, stmt.zeroed || divergence.is_masked(variable)});
}

void Vectoriser::assignment(const Store& stmt) {
    const Var& variable = stmt.target->variable;
    if (!varies(stmt.target) && !varies(stmt.value)) {
        out->emplace_back(Store{scalar(stmt.target), scalar(stmt.value), stmt.combine});
        return;
    }
    if (is_buffer(variable)) return write_buffer(stmt);
    const Operands& indices = stmt.target->operands;
    const Expr value = vector(stmt.value);
    if (std::none_of(indices.begin(), indices.end(), [&](const Expr& at) { return varies(at); })) {
        const Expr place = read(stmt.target);
        out->emplace_back(Store{place, mask && depth > depths[variable] ? blend(mask, value, place) : value});
        return;
    }
    const Expr values = name("value", value);
    for_each_lane([&](const Expr& lane) {
        std::vector<Expr> at;
        for (const Expr& index : indices) at.push_back(at_lane(index, lane, true));
        const Expr place = load(vectors.at(variable), std::move(at));
        return Block{Store{place, blend(compare(Op::Equal, lane_indices(), splat(lane)), values, place)}};
    });
}

void Vectoriser::branch(const If& stmt) {
    // Always a copy, because the branch may assign to what it tested.
    const Expr holds = declare(*out, "holds", vector(stmt.condition));
    depth++;
    for (const Block* side : {&stmt.then, &stmt.otherwise}) {
        if (side->empty()) continue;
        const Expr taken = name("active", meet(mask, side == &stmt.then ? holds : apply(Op::Complement, {holds})));
        const Range first = ranges.of(substitute(stmt.condition, {{setting.lane, index(0)}}));
        const bool is_entered = !mask && side == &stmt.then && first.low == 1;
        append_if(*out, is_entered || is_harmless(*side) ? boolean(true) : any(taken),
                  collect(taken, [&] { statements(*side); }));
    }
    depth--;
}

/// Makes a loop whose bounds vary count its turns instead. Gives the statements that each turn starts with.
Block Vectoriser::count_turns(For& counted) {
    const auto define = [&](std::string wanted, const Expr& value, Range range, Block& block) {
        const Var variable = local(std::move(wanted), value->type);
        if (varies(value)) divergence.add(variable);
        ranges.assume(variable, range);
        block.emplace_back(Declare{variable, value});
        return load(variable);
    };
    const Axis axis = counted.axis;
    const Type type = axis.index->type;
    const Range begin = ranges.of(axis.begin), end = ranges.of(axis.end);
    const Wide step = counted.step ? ranges.of(counted.step).high : 1;
    Block before, start;
    const Expr first = define("first", axis.begin, begin, before), last = define("last", axis.end, end, before);
    statements(before);
    const Wide highest = std::min(std::max(begin.high, end.high + step - 1), range_of(type).high);
    const Var turn = local("turn", Type::I64);
    ranges.assume(turn, {0, std::min<Wide>(highest - begin.low, INT64_MAX)});
    const Expr next =
        define("next", cast(type, binary(Op::Add, cast(Type::I64, first), load(turn))), {begin.low, highest}, start);
    start.emplace_back(If{at_least(next, last), {Break{}}});
    start.emplace_back(Declare{axis.index, next});
    counted = {.axis = {turn, index(0), index(INT64_MAX)},
               .step = counted.step ? cast(Type::I64, counted.step) : Expr()};
    return start;
}

void Vectoriser::divergent_loop(const Stmt& stmt) {
    Stmt result = stmt;
    Block turn;
    if (auto* repeated = result.as<While>()) {
        append_if(turn, negation(std::exchange(repeated->condition, boolean(true))), {Break{}});
    } else if (auto& counted = *result.as<For>(); varies(counted.axis.begin) || varies(counted.axis.end)) {
        turn = count_turns(counted);
    }
    append(turn, *blocks_of(stmt)[0]);
    for (Expr* expr : expressions_of(result)) *expr = scalar(*expr);

    const Expr live = declare(*out, "live", active());
    const Loop outer = std::exchange(loop, {live, live});
    depth++;
    *blocks_of(result)[0] = collect({}, [&] {
        mask = declare(*out, "active", live);
        const bool skips = continues(turn);
        if (skips) loop.running = declare(*out, "running", live);
        statements(turn, true);
        if (skips) out->emplace_back(If{negation(any(live)), {Break{}}});
    });
    depth--;
    loop = outer;
    out->push_back(std::move(result));
}

void Vectoriser::jump(bool leaves) {
    const Expr others = apply(Op::Complement, {mask});
    out->emplace_back(Store{loop.running, meet(loop.running, others)});
    if (leaves && !same(loop.live, loop.running)) out->emplace_back(Store{loop.live, meet(loop.live, others)});
}

} // namespace kgenc::ir
