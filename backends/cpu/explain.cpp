#include "backends/cpu/explain.hpp"

#include "backends/cpu/shapes.hpp"
#include "backends/cpu/walks.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/carry_locals.hpp"
#include "codegen/passes/divided_axes.hpp"
#include "codegen/passes/gather_combines.hpp"
#include "codegen/passes/inline_producers.hpp"
#include "parser/text.hpp"

namespace kgenc::cpu {

using namespace ir;

namespace {

std::string describe(const Plan& plan, const Foreach& stage) {
    const auto name = [](const Var& axis) { return axis->name; };
    std::string text = stage.axes.empty() ? "one task"
                       : plan.irregular   ? "tasks that threads take as they come"
                                          : "a contiguous run of tasks a thread";
    if (plan.lane_axes.empty()) return text + "; scalar code";
    text += fmt::format("; vectors along {}{}", join(plan.lane_axes, ", ", name),
                        lane_axis_of(stage, plan) ? "" : " inside each point");
    if (plan.vectors_abreast > 1) text += fmt::format("; {} vectors go round each loop together", plan.vectors_abreast);
    if (plan.strip_points != 0) text += fmt::format("; strips of {} go from plane to plane", plan.strip_axis->name);
    if (plan.batch) text += "; each pass takes a few points";
    if (!plan.kept_rows.empty()) text += "; each point keeps its rows";
    if (!plan.walked.empty()) text += "; a few elements of each row at a time, transposed";
    if (plan.band_axis && plan.band_rows == 0) text += "; square tiles, transposed in registers";
    if (plan.band_axis && plan.band_rows != 0)
        text += fmt::format("; {} rows of {} at once", plan.band_rows, plan.band_axis->name);
    return text;
}

std::string describe(const Split& split) {
    constexpr std::string_view kinds[] = {"whole",
                                          "the reduction in parts, then their totals",
                                          "the reduction in parts that are read row by row, then their totals",
                                          "strips of columns, a few rows at a time",
                                          "a stage for each loop down the columns",
                                          "a copy of each reduce buffer a task, then their totals"};
    const std::string_view first = split.byte    ? "a count of each value of a byte, "
                                   : split.notes ? "notes of the places, "
                                                 : "";
    return std::string(first) + std::string(kinds[static_cast<int>(split.kind)]) +
           (split.reason.empty() ? "" : ", when " + split.reason);
}

} // namespace

std::string explain_plans(const Kernel& kernel) {
    std::string text;
    int number = 0;
    Block host = kernel.body;
    for_each_stage(host, [&](const Stmt& stmt) {
        Foreach stage = shaped(*stmt.as<Foreach>());
        const std::string axes = join(stage.axes, ", ", [](const Axis& axis) { return axis.index->name; });
        number++;
        text += fmt::format("stage {}, {}{}:\n", number, axes.empty() ? "one point" : "over " + axes,
                            in_place_note(kernel, number));
        if (!part_combines(*stmt.as<Foreach>()).empty()) return void(text += "  a reduction for each reduce buffer\n");
        if (!part_divided_rows(*stmt.as<Foreach>()).empty())
            return void(text += "  each row in whole blocks, and then the rows' ends\n");
        for (DenseForm& form : dense_forms(stage)) {
            text += fmt::format("  {}\n", form.description);
            if (!form.stands_aside) stage = std::move(form.stage);
        }
        const VarSet changing = with_aliases(buffers_among(written_variables(stage.body)), kernel);
        const Plan plan = plan_stage(stage, changing);
        for (const AcrossRows& rows : with_short_rows(stage, changing))
            text += fmt::format("  {}, when {}\n", describe(rows.plan, stage), rows.reason);
        if (const auto walks = across_walks(stage))
            text += fmt::format("  {}, when {}\n", describe(walks->plan, stage), walks->reason);
        const Split split = plan_split(stage, plan);
        if (split.kind != Split::Kind::None) text += fmt::format("  {}\n", describe(split));
        if (split.kind == Split::Kind::None || !is_constant(split.condition, 1))
            text += fmt::format("  {}{}\n", split.kind == Split::Kind::None ? "" : "otherwise ", describe(plan, stage));
    });
    return text.empty() ? "nothing to run\n" : text;
}

} // namespace kgenc::cpu
