#include "backends/opencl/programs.hpp"

#include "codegen/analysis/effects.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc::opencl {

using namespace ir;

namespace {

/// What the device must have, as the support's flags.
std::string features_of(const FunctionRef& kernel) {
    std::vector<FunctionRef> functions = called_functions(kernel->body);
    functions.push_back(kernel);
    bool doubles = false, atomics = false;
    for (const FunctionRef& function : functions) {
        for (const Var& parameter : function->parameters) doubles = doubles || parameter->type == Type::F64;
        visit_exprs(function->body, [&](const Expr& expr) {
            doubles = doubles || expr->type == Type::F64;
            atomics = atomics ||
                      (expr->op == Op::Intrinsic && expr->text.starts_with("atomic_") && expr->text.ends_with("64"));
        });
    }
    return doubles ? (atomics ? "KG_F64 | KG_ATOMICS_64" : "KG_F64") : atomics ? "KG_ATOMICS_64" : "0";
}

/// A literal for each line, since C limits a literal's length.
std::string lines_text(std::string_view text) {
    std::string lines = "static const char* const @[] = {\n";
    lines.reserve(text.size() * 3 / 2);
    for (const std::string_view line : split_lines(text)) {
        c::append_escaped(lines += "    \"", line);
        lines += "\\n\",\n";
    }
    return std::move(lines) + "    NULL};\n";
}

} // namespace

std::string Programs::slot(const std::string& name) {
    std::string own = "kg_slot_" + name;
    if (std::find(slots.begin(), slots.end(), own) == slots.end()) slots.push_back(own);
    return own;
}

std::string Programs::add_entry(const FunctionRef& kernel) {
    const std::string name = device.name_of(kernel);
    entries += name + " ";
    std::vector<std::string> pieces;
    for (const c::Pieces::Piece* piece : device.pieces.needed_by(name)) {
        std::string& text = texts[piece->name];
        if (text.empty()) text = host.pieces.add_data("kg_text_" + piece->name, lines_text(piece->text));
        pieces.push_back(text);
    }
    const std::string list = host.pieces.add(
        "kg_pieces_" + name,
        c::wrapped(fmt::format("static const char* const* const @[] = {{{}, NULL}};", join(pieces)), 0));
    return host.pieces.add("kg_entry_" + name,
                           c::wrapped(fmt::format("static const kg_entry @ = {{\"{}\", {}, {}, {}}};", name, slot(name),
                                                  features_of(kernel), list),
                                      0));
}

std::vector<std::string> Programs::launch(const Launch& launch, const std::vector<std::string>& arguments,
                                          const std::string& groups, const std::string& threads) {
    std::vector<std::string> lines{
        fmt::format("if (kg_prepare(handle, &{}, {}, {})) {{", add_entry(launch.kernel), groups, threads)};
    for (size_t k = 0; k < arguments.size(); k++) {
        const Var& parameter = launch.kernel->parameters[k];
        if (!parameter->extents.empty())
            lines.push_back(fmt::format("    kg_give(handle, {0}, sizeof {0});", arguments[k]));
        else
            lines.push_back(concatenate({"    kg_give_", is_buffer(parameter) ? "buffer" : name_of(parameter->type),
                                         "(handle, ", arguments[k], ");"}));
    }
    lines.insert(lines.end(), {"    kg_start(handle);", "}"});
    return lines;
}

Expr Programs::table(const Var& table) {
    const std::string name = host.name_of_table(table);
    return c::verbatim(fmt::format("kg_table(handle, {0}, {1}, sizeof {1})", slot(name), name));
}

std::string Programs::slots_text() const {
    // C has no empty array.
    return c::wrapped(fmt::format("enum {{ {}, KG_SLOTS }};", slots.empty() ? "kg_no_slot" : join(slots)), 0);
}

std::string Programs::device_text() {
    return join(device.pieces.needed_by(entries), "\n", [](const c::Pieces::Piece* piece) { return piece->text; });
}

} // namespace kgenc::opencl
