#include "backends/gap/basic_kernel.hpp"

#include "backends/c/launcher.hpp"
#include "backends/c/names.hpp"
#include "backends/gap/builtins.hpp"
#include "backends/gap/loops.hpp"
#include "backends/gap/simd.hpp"
#include "backends/gap/stack.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/simplify.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

constexpr int64_t frame_array_bytes = 128;
/// Past this, fewer cores take part.
constexpr int64_t most_workspace_bytes = 32768;

/// Finds what a basic kernel's body takes from outside, and makes a member of each.
class Inputs {
public:
    Inputs(const TileView& view, Ranges& ranges, Var team) : view(view), ranges(ranges), own{std::move(team)} {}

    std::vector<Member> members;

    /// Scalars become 32-bit where they fit.
    void take_scalars(Block& body) {
        visit_exprs(body, [&](const Expr& expr) {
            const Var source = scalar_of(expr);
            if (!source || taken.contains(source) || !is_outside(source, body)) return;
            const auto fact = view.facts.find(source);
            taken[source] = add_scalar(fact == view.facts.end() ? Member{Member::Kind::Value, source}
                                                                : Member{Member::Kind::Fact, source, fact->second},
                                       source);
        });
        declared.reset();
        substitute(body, taken);
    }

    /// Also flattens the buffers.
    void take_memory(Block& body, const Plan& plan) {
        std::vector<Var> arrays;
        visit_exprs(body, [&](const Expr& expr) {
            const Var& array = expr->variable;
            if (array && !scalar_of(expr) && (array->rank() > 0 || is_buffer(array)) && is_outside(array, body) &&
                std::ranges::count(arrays, array) == 0)
                arrays.push_back(array);
        });
        declared.reset();
        std::ranges::sort(arrays, std::less<>(), [&](const Var& array) {
            const auto tile = std::ranges::find(view.tiles, array);
            return tile == view.tiles.end() ? array : plan.streams[tile - view.tiles.begin()].box.buffer;
        });
        FlatBuffers flat(Type::I32);
        flat.flatten(body);
        Block prologue;
        Renaming tables;
        for (const Var& array : arrays) {
            if (is_buffer(array))
                add_buffer(array, flat.of(array), plan, prologue);
            else if (array->storage == Storage::Table)
                add({Member::Kind::Table, array}, tables[array] = local(array->name, array->type, array->extents));
            else
                add({Member::Kind::Value, array}, array);
        }
        rename(body, tables);
        substitute(body, strides);
        body.insert(body.begin(), prologue.begin(), prologue.end());
    }

    void add(Member member, const Var& variable) {
        member.variable = variable;
        own.insert(variable);
        members.push_back(std::move(member));
    }

private:
    const TileView& view;
    Ranges& ranges;
    VarSet own;
    std::optional<VarSet> declared;
    Substitution taken, strides;

    bool is_outside(const Var& variable, const Block& body) {
        if (!declared) declared = declared_variables(body);
        return !own.contains(variable) && !declared->contains(variable);
    }

    Expr add_scalar(Member member, const Var& source) {
        Variable copy{.name = source->name, .type = source->type};
        if (const Range range = source->type == Type::I64 ? ranges.of(load(source)) : range_of(Type::I64);
            range.fits(Type::I32)) {
            copy.type = Type::I32;
            copy.limit = range.low >= 0 ? std::max<int64_t>(static_cast<int64_t>(range.high), 1) : 0;
        }
        const Var variable(std::move(copy));
        add(std::move(member), variable);
        return cast(source->type, load(variable));
    }

    void add_buffer(const Var& buffer, const FlatBuffer& flat, const Plan& plan, Block& prologue) {
        const auto fact = view.facts.find(buffer);
        const bool is_tile = fact != view.facts.end();
        const size_t stream = is_tile ? fact->second.number : 0;
        const Var& source = is_tile ? plan.streams[stream].box.buffer : buffer;
        const Member::Kind kind = is_tile ? Member::Kind::Fact : Member::Kind::Memory;
        add({kind, source, {TileFact::Kind::Box, stream}}, flat.elements);
        for (size_t slot = 0; slot < flat.strides.size(); slot++) {
            const Var stride = count_variable(flat.strides[slot]->name);
            if (is_tile && plan.streams[stream].is_dense) {
                prologue.emplace_back(Declare{stride, view.dense_strides(stream)[slot]});
                strides[flat.strides[slot]] = load(stride);
                continue;
            }
            strides[flat.strides[slot]] = add_scalar(
                {is_tile ? kind : Member::Kind::Stride, source, {TileFact::Kind::Stride, stream, slot}}, stride);
        }
    }
};

/// The vendor's order: counts, other scalars, then pointers.
void arrange(std::vector<Member>& members, const VarSet& used) {
    const auto is_count = [](const Member& member) {
        return member.kind == Member::Kind::Fact && member.fact.kind == TileFact::Kind::Count;
    };
    std::erase_if(members, [&](const Member& member) { return !used.contains(member.variable); });
    std::ranges::stable_sort(members, std::less<>(), [&](const Member& member) {
        const bool is_value = member.kind == Member::Kind::Value;
        return std::pair(is_count(member) ? 0 : is_value ? 1 : 2, is_count(member) ? member.fact.number : 0);
    });
    c::Scope scope;
    for (Member& member : members) member.name = scope.claim(member.variable->name);
}

Stmt read_member(const Member& member, int64_t workspace_bytes) {
    std::string text = "Args->" + member.name;
    if (member.kind == Member::Kind::Workspace) text = fmt::format("kg_own_part({}, {})", text, workspace_bytes);
    const Expr value = c::verbatim(text, member.variable->type);
    if (member.kind != Member::Kind::Table) return Declare{member.variable, value};
    return Declare{member.variable, intrinsic("copy_or", Type::U8, {value, reference(member.source)})};
}

VarSet pools_of(const Kernel& kernel) {
    VarSet pools;
    for (const Var& argument : kernel.arguments)
        if (argument->pool) pools.insert(argument->pool);
    return pools;
}

std::string note_on(const Member& member, const BasicKernel& kernel) {
    switch (member.kind) {
    case Member::Kind::Memory: return "all of it";
    case Member::Kind::Table: return "a copy of the table, or null";
    case Member::Kind::Workspace: return fmt::format("{} bytes of L1, aligned to 8", kernel.workspace_bytes);
    case Member::Kind::Fault: return "becomes other than 0 after a fault";
    case Member::Kind::Fact: break;
    default: return "";
    }
    if (member.fact.kind == TileFact::Kind::First) return "where the tile starts";
    if (member.fact.kind == TileFact::Kind::Start) return "where the box starts";
    if (member.fact.kind != TileFact::Kind::Box) return "";
    return kernel.plan.streams[member.fact.number].is_dense ? "the tile's box, dense" : "the tile's box";
}

} // namespace

std::vector<Var> BasicKernel::tables() const {
    std::vector<Var> found;
    for (const Member& member : members)
        if (member.kind == Member::Kind::Table && !stage.axes.empty()) found.push_back(member.source);
    return found;
}

BasicKernelWriter::BasicKernelWriter(c::Printer& printer, FaultSites& sites, Chip chip)
    : printer(printer), chip(chip), workspace({.name = "workspace",
                                               .type = Type::U8,
                                               .storage = Storage::Buffer,
                                               .dimensions = {index(largest_count)},
                                               .direction = Direction::InOut}),
      legaliser(printer.pieces.routines(), c::make_fault_word("fault"), sites), spiller(workspace, frame_array_bytes) {}

int64_t BasicKernelWriter::make_printable(Block& body, const std::string& owner) {
    simplify(body);
    narrow(body);
    remove_dead_code(body);
    hide_factors(body);
    use_builtins(body);
    rewrite_functions(body, with_builtins, [](Function& function) { use_builtins(function.body); });
    legaliser.run(body, owner);
    const int64_t bytes = spiller.run(body);
    pass_captures(body, with_captures);
    return bytes;
}

BasicKernel BasicKernelWriter::write(std::string name, Stage stage, const Kernel& kernel, const VarSet& partials,
                                     Ranges& ranges) {
    for (const Axis& axis : stage.axes) {
        const Wide first = ranges.of(axis.begin).low;
        ranges.assume(axis.index, {first, std::max(first, ranges.of(axis.end).high - 1)});
    }
    VarSet unstable = stage.unstable(kernel), direct = pools_of(kernel);
    direct.insert(partials.begin(), partials.end());

    const TileBoxes boxes(stage.axes, stage.work(), ranges);
    BasicKernel result{.name = std::move(name), .plan = plan_stage(stage, boxes, direct)};
    const TileView view(stage, result.plan, boxes, ranges);
    for (size_t k = 0; k < view.tiles.size(); k++) {
        const Stream& stream = result.plan.streams[k];
        if (unstable.contains(stream.box.buffer) && stream.box.written) unstable.insert(view.tiles[k]);
    }

    const Var team = local("team", Type::I32);
    Block body = share_of_tile(stage, view, team, unstable, chip);
    Inputs inputs(view, ranges, team);
    inputs.take_scalars(body);
    use_simd(body);
    unroll_rows(body, unstable, chip);
    inputs.take_memory(body, result.plan);
    inputs.take_scalars(body);
    inputs.add({Member::Kind::Workspace}, workspace);
    inputs.add({Member::Kind::Fault}, fault_word());
    const int64_t own_bytes = make_printable(body, kernel.name);

    if (stage.axes.empty()) result.team = 1;
    while (result.team > 1 && result.team * own_bytes > most_workspace_bytes) result.team /= 2;
    result.workspace_bytes = result.team * own_bytes;
    const VarSet used = free_variables(body);
    result.members = std::move(inputs.members);
    arrange(result.members, used);

    Block whole;
    for (const Member& member : result.members) whole.push_back(read_member(member, result.team > 1 ? own_bytes : 0));
    if (result.members.empty()) whole.emplace_back(Evaluate{c::verbatim("(void)Args")});
    if (used.contains(team))
        whole.emplace_back(Declare{team, result.team == cores
                                             ? c::verbatim("gap_ncore()", Type::I32)
                                             : minimum(c::verbatim("gap_ncore()", Type::I32), result.team)});
    legaliser.run(whole, kernel.name);
    append(whole, std::move(body));
    whole.emplace_back(Barrier{});
    result.stack_bytes = worker_stack(whole);
    result.definition = printer.body(whole, {"Args"});
    result.stage = stage;
    return result;
}

std::string type_of(const Member& member, const c::Printer& printer) {
    const Variable& variable = *member.variable;
    if (!variable.extents.empty()) return "const void*";
    if (variable.storage != Storage::Buffer) return printer.type(variable.type);
    return fmt::format("{}{}*", variable.direction == Direction::In ? "const " : "", printer.type(variable.type));
}

std::string declarations_of(const BasicKernel& kernel, const c::Printer& printer) {
    std::string text = "typedef struct {\n";
    for (const Member& member : kernel.members) {
        const std::string note = note_on(member, kernel);
        text += fmt::format("    {} {};{}\n", type_of(member, printer), member.name,
                            note.empty() ? "" : " /* " + note + " */");
    }
    if (kernel.members.empty()) text += "    char unused;\n";
    return text + fmt::format("}} {0}_args_t;\n\n{1}void {0}({0}_args_t* Args);\n\n", kernel.name,
                              c::comment(kernel.stage.purpose.empty() ? "" : "It " + kernel.stage.purpose + "."));
}

} // namespace kgenc::gap
