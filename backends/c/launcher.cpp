#include "backends/c/launcher.hpp"

#include "backends/c/header.hpp"
#include "backends/c/launch_checks.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/closure.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/narrow.hpp"
#include "parser/embedded.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::c {

using namespace ir;

namespace {

Stmt statement(const std::string& text) { return Evaluate{verbatim(text)}; }

/// Gives each temp its place in scratch, which a nested block frees at its end. False if there is none.
bool place_temps(Block& block, bool is_nested) {
    bool has_own = false, has_inner = false;
    for (Stmt& stmt : block) {
        for (Block* inner : blocks_of(stmt)) has_inner = place_temps(*inner, true) || has_inner;
        auto* declaration = stmt.as<Declare>();
        if (!declaration || !is_buffer(declaration->variable) || declaration->value->type != Type::I64) continue;
        const Type type = declaration->variable->type;
        declaration->value = handle_call("scratch", Type::Void, {declaration->value, index(bytes_of(type))});
        has_own = true;
    }
    if (has_own && is_nested) {
        const Var mark = local("mark", Type::I64);
        block.insert(block.begin(), Declare{mark, verbatim("handle->context.scratch_used", Type::I64)});
        block.emplace_back(Evaluate{handle_call("free_scratch", Type::Void, {load(mark)})});
    }
    return has_own || has_inner;
}

void spell_out_requirements(Block& block) {
    rewrite_stmts(block, [](Stmt stmt, Block& out) {
        const auto* requirement = stmt.as<Require>();
        if (!requirement) return out.push_back(std::move(stmt));
        const Expr refusal = handle_call("refuse", Type::Void, {verbatim(string_literal(requirement->message))});
        append_if(out, negation(requirement->condition), {Evaluate{refusal}, Return{}});
    });
}

/// Whether `_init`, which has only the sizes, can work out the buffer's strides.
bool has_known_strides(const Variable& buffer) {
    const std::vector<size_t> strided = storage_map(buffer).strided;
    for (size_t k = 0; k < buffer.dimensions.size(); k++) {
        const auto is_value = [](const Expr& part) {
            return part->variable && part->variable->storage == Storage::Value;
        };
        if (k != strided[0] && contains(buffer.dimensions[k], is_value)) return false;
    }
    return true;
}

std::string init_body(const KernelInterface& interface, const std::string& describe) {
    std::string text =
        fmt::format("{{\n    {}_args kg_args;\n    memset(&kg_args, 0, sizeof kg_args);\n", interface.launcher);
    std::string packing;
    size_t buffers = 0;
    for (const Field& field : interface.fields) {
        buffers += field.role == Field::Role::Buffer ? 1 : 0;
        if (field.role == Field::Role::Size) text += fmt::format("    kg_args.{0} = {0};\n", field.name);
        if (field.role != Field::Role::Strides) continue;
        if (has_known_strides(*field.variable))
            packing += fmt::format("    kg_pack(&kg_regions[{}], kg_args.{}, 1);\n", buffers - 1, field.name);
        else
            for (size_t slot = 0; slot < storage_map(*field.variable).strided.size(); slot++)
                text += fmt::format("    kg_args.{}[{}] = KG_DENSE;\n", field.name, slot);
    }
    if (!packing.empty())
        text +=
            fmt::format("    kg_region kg_regions[{}];\n    {}(&kg_args, kg_regions);\n{}", buffers, describe, packing);
    return text + "    return kg_args;\n}\n\n";
}

std::string pad_body(const KernelInterface& interface, const Field* buffer, const std::string& describe) {
    const std::vector<const Field*> buffers = buffer_fields(interface);
    const bool has_strides = !storage_map(*buffer->variable).strided.empty();
    return fmt::format("{{\n    kg_region regions[{}];\n    {}(args, regions);\n"
                       "    return kg_pack(&regions[{}], {}, alignment);\n}}\n\n",
                       buffers.size(), describe, std::find(buffers.begin(), buffers.end(), buffer) - buffers.begin(),
                       has_strides ? "args->" + buffer[1].name : "NULL");
}

std::string opening(const std::string& signature) {
    std::string text = wrapped(signature, 0);
    text.back() = ' ';
    return text;
}

} // namespace

Dialect host_dialect() {
    return {.support = {"backends/c/support/context.c", "backends/c/support/sizes.c", "backends/c/support/regions.c"}};
}

Expr handle_call(std::string_view name, Type result, Operands operands) {
    operands.insert(operands.begin(), verbatim("handle", Type::U64));
    return intrinsic(name, result, std::move(operands));
}

Var make_fault_word(std::string name) {
    return Var({.name = std::move(name),
                .type = Type::U32,
                .storage = Storage::Buffer,
                .dimensions = {index(1)},
                .direction = Direction::InOut});
}

VarSet aliased_buffers(const Kernel& kernel, FlatBuffers& buffers) {
    VarSet aliased;
    for (const InPlace& pair : kernel.in_place)
        aliased.insert({buffers.of(pair.first).elements, buffers.of(pair.second).elements});
    for (const Var& argument : kernel.arguments)
        if (argument->pool) aliased.insert(buffers.of(argument->pool).elements);
    return aliased;
}

bool may_refuse_late(const Block& body) {
    const auto launch = std::ranges::find_if(body, [](const Stmt& stmt) { return contains<Launch>(only(stmt)); });
    return contains<Require>({launch, body.end()});
}

LauncherWriter::LauncherWriter(const GenerateOptions& options, std::string_view target, Printer& printer,
                               FaultSites& sites, Var device_fault)
    : options(options), target(target), handle(handle_name(options.name, target)), printer(printer), sites(sites),
      device_fault(std::move(device_fault)), host_fault(make_fault_word("host_fault")),
      legaliser(printer.pieces.routines(), host_fault, sites) {
    printer.host_fault = host_fault;
}

std::string LauncherWriter::print(const Kernel& kernel, Block block, const std::string& fault_place) {
    remove_dead_code(block);
    legaliser.run(block, kernel.name);
    pass_captures(block, captures);
    const VarSet used = free_variables(block);
    Block whole;
    if (used.contains(device_fault)) whole.emplace_back(Declare{device_fault, handle_call("fault_word", Type::Void)});
    if (used.contains(host_fault)) whole.push_back(statement(fault_place));
    if (used.contains(host_fault)) whole.emplace_back(Declare{host_fault, verbatim("kg_word")});
    append(whole, std::move(block));
    return printer.body(whole, {"handle", "args", "given", "regions", "twins"});
}

void LauncherWriter::add(const Kernel& kernel, Block body, FlatBuffers& buffers, bool rehearse) {
    const KernelInterface interface = interface_of(kernel, options.name, target);
    const std::string args = interface.launcher + "_args", number = "kg_kernel_" + kernel.name;
    const std::string describe = "kg_describe_" + kernel.name, run = "kg_run_" + kernel.name;
    const std::vector<const Field*> regions = buffer_fields(interface);
    kernels.push_back(kernel.name);
    for (const Field* field : regions)
        most_strides = std::max(most_strides, storage_map(*field->variable).strided.size());

    Block checks{statement(fmt::format("const {0}* args = (const {0}*)given", args))};
    if (!contains<Launch>(body))
        checks.insert(checks.end(), {statement("if (!args) return"), statement("(void)handle")});
    append(checks, read_values(interface));
    append(checks, check_sizes(kernel, interface));
    if (!regions.empty()) {
        Block shapes = read_values(interface);
        append(shapes, describe_regions(interface));
        guard_accesses(shapes);
        shapes.push_back(statement("(void)args"));
        functions += opening(fmt::format("static void {}(const {}* args, kg_region* regions)", describe, args)) +
                     print(kernel, std::move(shapes), "uint32_t kg_word[1]") + "\n";
        checks.push_back(statement(fmt::format("kg_region regions[{}]", regions.size())));
        checks.push_back(statement(describe + "(args, regions)"));
    }
    append(checks, check_buffers(kernel, interface, buffers));
    rehearse = place_temps(body, false) || rehearse;
    mark_exact(body);
    append(checks, std::move(body));
    guard_accesses(checks);
    spell_out_requirements(checks);
    functions += fmt::format("{}void {}(kg_handle* handle, const void* given) ", printer.dialect.runner, run) +
                 print(kernel, std::move(checks), "uint32_t* kg_word = &handle->context.host_fault") + "\n";

    const Signatures heads(interface, handle);
    functions += opening(heads.init) + init_body(interface, describe);
    functions += opening(heads.launch) + fmt::format("{{\n    return kg_call({}, {}, {}, args, {});\n}}\n\n",
                                                     printer.dialect.handle, number, run, rehearse);
    functions += opening(heads.scratch) + fmt::format("{{\n    return kg_measure({}, {}, {}, args);\n}}\n\n",
                                                      printer.dialect.handle, number, run);
    for (const auto& [field, head] : heads.pads) functions += opening(head) + pad_body(interface, field, describe);
}

std::string_view LauncherWriter::includes() {
    return "#include <math.h>\n#include <stdarg.h>\n#include <stdio.h>\n#include <string.h>\n";
}

std::string LauncherWriter::text(std::string_view calls) {
    // C has no empty enum or array.
    const std::vector<std::string> names = kernels.empty() ? std::vector<std::string>{"none"} : kernels;
    std::string text = wrapped(
        fmt::format("enum {{ {}, KG_KERNELS }};", join(names, ", ", [](auto& name) { return "kg_kernel_" + name; })),
        0);
    text += wrapped(
        fmt::format("static const char* const kg_names_of_kernels[] = {{{}}};", join(names, ", ", string_literal)), 0);
    text += fmt::format("enum {{ KG_MOST_STRIDES = {} }};\n\n", most_strides);
    text += "static const char* kg_fault_text(uint32_t code) {\n    switch (code) {\n";
    for (const auto& [code, reason] : sites.texts())
        text += fmt::format("    case {}: return {};\n", printer.literal(Type::U32, {code}), string_literal(reason));
    text += "    default: return \"a fault\";\n    }\n}\n\n";
    functions += replace_all(std::string(embedded_text(calls)), "MODULE", handle);
    printer.pieces.append_whole(text, functions);
    return text;
}

} // namespace kgenc::c
