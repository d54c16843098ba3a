#include "codegen/analysis/remaining_checks.hpp"

#include "codegen/analysis/prover/model.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/print.hpp"
#include "parser/text.hpp"

#include <algorithm>

namespace kgenc {
namespace {

class Section {
public:
    void add(Location location, const std::string& text) {
        const std::string line = location.file ? fmt::format("{}: {}", location.file_and_line(), text) : text;
        if (seen.insert(line).second) lines += fmt::format("  {}\n", line);
    }

    std::string text(std::string_view heading) const {
        return lines.empty() ? fmt::format("{}: none\n", heading) : fmt::format("{}:\n{}", heading, lines);
    }

private:
    std::set<std::string> seen;
    std::string lines;
};

std::string_view reason(const prover::Model& model, const prover::Site& site, size_t position, bool in_function) {
    if (model.terms.traits(site.indices[position]).data)
        return in_function ? "the index depends on data or on a parameter" : "the index depends on data";
    if (model.terms.traits(facts_of(site.known)).data) return "whether it is reached depends on data";
    return "no exact launch condition was found for it";
}

void add_indices(const prover::Model& model, bool in_function, Section& section) {
    for (const prover::Site& site : model.sites) {
        const ir::Expr& access = site.access;
        if (site.array()->layout == ir::Layout::View && !access->access.unchecked)
            section.add(access->location, site.array()->name + " stays in its pool: the offsets are data");
        for (size_t position = 0; position < site.indices.size(); position++) {
            if ((access->access.unproved >> position & 1U) == 0 || site.border(position) != ir::Border::None) continue;
            if (access->access.unchecked) continue;
            section.add(access->location, fmt::format("index {} of {}: {}", ir::to_text(access->operands[position]),
                                                      ir::to_text(access), reason(model, site, position, in_function)));
        }
    }
}

void add_divisions(const ir::Block& body, Section& section) {
    ir::visit_exprs(body, [&](const ir::Expr& expr) {
        if (!ir::is_division(expr->op) || !ir::is_integer(expr->type) || expr->exact) return;
        if (ir::constant_value(expr->operands[1]).value_or(0) != 0 || expr->location.file == nullptr) return;
        section.add(expr->location, fmt::format("the divisor of {}: it may be 0", ir::to_text(expr)));
    });
}

} // namespace

std::string remaining_checks(const ir::Kernel& kernel) {
    Section launch, in_place, run_time;
    ir::visit_stmts(kernel.body, [&](const ir::Stmt& stmt) {
        if (const auto* requirement = stmt.as<ir::Require>())
            launch.add(stmt.location,
                       fmt::format("{}, or else {}", ir::to_text(requirement->condition), requirement->message));
    });
    for (const ir::InPlace& pair : kernel.in_place) in_place.add({}, pair.first->name + " and " + pair.second->name);
    add_indices(prover::Model(kernel), false, run_time);
    add_divisions(kernel.body, run_time);
    for (const ir::FunctionRef& function : ir::called_functions(kernel.body)) {
        add_indices(prover::Model(*function), true, run_time);
        add_divisions(function->body, run_time);
    }
    return launch.text("checked at launch") + in_place.text("may be the same memory") +
           run_time.text("checked in the kernel");
}

} // namespace kgenc
