#include "codegen/passes/byte_tables.hpp"

#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/tabulate.hpp"

namespace kgenc::ir {

void use_byte_tables(Kernel& kernel) {
    // Fewer would not make up for a launch.
    constexpr int64_t least_points = 1 << 16;
    Block out;
    for (Stmt& stmt : kernel.body) {
        const auto* stage = stmt.as<Foreach>();
        const auto is_byte = [](const Expr& expr) { return is_buffer(expr->variable) && bytes_of(expr->type) == 1; };
        if (!stage || stage->axes.empty() || has_ranges(stage->body) || !contains_expr(stage->body, is_byte) ||
            !is_known(stage->axes, indices_of(stage->axes))) {
            out.push_back(std::move(stmt));
            continue;
        }
        Foreach looking = *stage;
        std::vector<LaunchTable> tables;
        tabulate(looking.body, indices_of(looking.axes), with_aliases(written_variables(looking.body), kernel), &tables,
                 Tabulated::Curves);
        if (tables.empty()) {
            out.push_back(std::move(stmt));
            continue;
        }
        remove_dead_code(looking.body);
        Block stages;
        for (LaunchTable& table : tables) {
            kernel.temps.push_back(table.buffer);
            stages.emplace_back(Foreach{{table.entries}, std::move(table.fill)}, stmt.location);
        }
        append(stages, clone({Stmt(std::move(looking), stmt.location)}));
        Expr points = index(1);
        for (const Axis& axis : stage->axes)
            points = minimum(points, least_points) *
                     minimum(maximum(binary(Op::Subtract, axis.end, axis.begin), 0), least_points);
        append_if(out, at_least(points, least_points), std::move(stages), {stmt});
    }
    kernel.body = std::move(out);
}

} // namespace kgenc::ir
