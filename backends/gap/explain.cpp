#include "backends/gap/explain.hpp"

#include "parser/text.hpp"

namespace kgenc::gap {

using namespace ir;

namespace {

std::string side_text(const std::optional<Span>& side) {
    if (!side) return "all";
    if (!side->axis) return std::to_string(side->length(1));
    const int64_t halo = side->length(1) - side->scale;
    return fmt::format("{}{}{}", side->scale == 1 ? "" : fmt::format("{} * ", side->scale), side->axis->name,
                       halo == 0 ? "" : fmt::format(" {} {}", halo > 0 ? '+' : '-', std::abs(halo)));
}

std::string stream_text(const Stream& stream) {
    const char* way = !stream.box.written ? "in" : stream.is_fetched() ? "in and out" : "out";
    return fmt::format("  {}: a box of ({}) goes {} by DMA{}\n", stream.box.buffer->name,
                       join(stream.box.sides, ", ", side_text), way, stream.is_dense ? "" : ", if L1 has room");
}

std::string stage_text(const BasicKernel& kernel) {
    const std::vector<Axis>& axes = kernel.stage.axes;
    const auto loop_text = [&](const AxisGroup& group) {
        return join(std::span(&axes[group.first], group.last - group.first + 1), " * ",
                    [](const Axis& axis) { return axis.index->name; });
    };
    std::string text = kernel.name + ": ";
    if (!kernel.stage.purpose.empty()) text += kernel.stage.purpose + "; ";
    text += axes.empty()
                ? "one core\n"
                : fmt::format("a team of {} {} tiles of ({})\n", kernel.team,
                              kernel.stage.reduction ? "reduces" : "shares", join(kernel.plan.groups, ", ", loop_text));
    for (const Stream& stream : kernel.plan.streams) text += stream_text(stream);
    for (const Var& table : kernel.tables())
        text += fmt::format("  {}: a table that stays in L1, if it has room\n", table->name);
    for (const Member& member : kernel.members)
        if (member.kind == Member::Kind::Memory)
            text += fmt::format("  {}: the cores use it where it lies\n", member.source->name);
    if (kernel.workspace_bytes > 0) text += fmt::format("  local arrays take {} bytes of L1\n", kernel.workspace_bytes);
    return text;
}

} // namespace

std::string explain_stages(const Driver& driver) {
    return join(driver.kernels, "", stage_text) + fmt::format("needs at least {} bytes of L1\n", driver.least_l1);
}

} // namespace kgenc::gap
