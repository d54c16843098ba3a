#include "codegen/passes/lanes.hpp"

#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

namespace kgenc::ir {

int64_t table_length(const Variable& variable) {
    if (variable.rank() != 1 || variable.layout != Layout::Aos || variable.storage == Storage::Local) return 0;
    return variable.extents.empty() ? constant_value(variable.dimensions[0]).value_or(0) : variable.extents[0];
}

bool is_small_table(const Variable& variable) {
    constexpr int64_t most_elements = 256, most_bytes = 512;
    const int64_t length = table_length(variable);
    return length > 0 && length <= most_elements && length * bytes_of(variable.type) <= most_bytes &&
           variable.type != Type::Bool;
}

LaneSetting::LaneSetting()
    : lane(Variable{.name = "lane", .type = Type::I64, .limit = widest_register - 1}),
      count(Variable{.name = "lanes", .type = Type::I64, .limit = widest_register}),
      assumed{{count, {1, widest_register}}} {}

Expr each_lane(const Expr& value, const LaneSetting& setting) {
    return intrinsic("each_lane", value->type, {value, load(setting.lane)});
}

Expr read_at_edge(const Expr& first, const Expr& point, int64_t step, const Expr& offset, Border border,
                  const Expr& fill) {
    return intrinsic("at_edge", first->type,
                     {unary(Op::Address, first), first->variable->dimensions.back(), point, index(step), offset,
                      boolean(border != Border::Value), boolean(border == Border::Mirror), fill});
}

Expr read_between(const Expr& access, const Expr& at, int64_t span) {
    return intrinsic("between", access->type, {access, cast(Type::I32, at), number(Type::I32, span)});
}

Expr has_masks() { return less(0, edge_reach(index(largest_size))); }

Expr fills_lines() { return intrinsic("fills_lines", Type::Bool, {}); }

Expr edge_reach(const Expr& length) { return intrinsic("edge_reach", Type::I64, {length}); }

Expr slide_lanes(const Expr& first, const Expr& second, const Expr& distance) {
    return intrinsic("slide", first->type, {first, second, cast(Type::U32, distance)});
}

Stmt transpose_lanes(const Var& array) { return Evaluate{intrinsic("transpose", Type::Void, {reference(array)})}; }

std::optional<LaneCode> vectorise(const Block& block, const LaneSetting& setting, int least_bytes,
                                  LaneFunctions& functions) {
    const LaneFacts facts(block, setting, {setting.lane});
    visit_stmts(block, [&](const Stmt& stmt) {
        const auto* declaration = stmt.as<Declare>();
        if (declaration && is_float(declaration->variable->type) && facts.divergence.varies(declaration->variable))
            least_bytes = std::max(least_bytes, bytes_of(declaration->variable->type));
    });
    for (int bytes = least_bytes; bytes <= 8; bytes *= 2) {
        try {
            Vectoriser vectoriser(facts, setting, bytes, functions);
            LaneCode code{vectoriser.run(block), bytes};
            code.block.insert(code.block.begin(), Declare{setting.count, VectorOps(bytes).lane_count()});
            if (vectoriser.has_streams) code.block.emplace_back(Evaluate{intrinsic("end_streams", Type::Void)});
            remove_dead_code(code.block);
            return code;
        } catch (const TooWide&) {
            continue;
        }
    }
    return {};
}

} // namespace kgenc::ir
