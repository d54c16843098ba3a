#include "codegen/passes/prepare.hpp"

#include "codegen/ir/validate.hpp"
#include "codegen/passes/byte_tables.hpp"
#include "codegen/passes/count_turns.hpp"
#include "codegen/passes/dead_code.hpp"
#include "codegen/passes/divided_axes.hpp"
#include "codegen/passes/factor_sums.hpp"
#include "codegen/passes/find_ranges.hpp"
#include "codegen/passes/find_searches.hpp"
#include "codegen/passes/find_tables.hpp"
#include "codegen/passes/fuse_stages.hpp"
#include "codegen/passes/guard.hpp"
#include "codegen/passes/hoist_windows.hpp"
#include "codegen/passes/inline_producers.hpp"
#include "codegen/passes/merge_loops.hpp"
#include "codegen/passes/narrow.hpp"
#include "codegen/passes/one_channel.hpp"
#include "codegen/passes/reduce.hpp"
#include "codegen/passes/simplify.hpp"
#include "codegen/passes/small_arrays.hpp"
#include "codegen/passes/sorting_loops.hpp"
#include "codegen/passes/specialise_tables.hpp"
#include "codegen/passes/spelt_borders.hpp"
#include "codegen/passes/split_stages.hpp"
#include "codegen/passes/store_terms.hpp"
#include "codegen/passes/widen_reduce.hpp"
#include "codegen/passes/window_shapes.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

void prepare_function(Function& function) {
    serialise(function.body);
    count_turns(function.body);
    order_without_branches(function.body);
    unroll_counting_loops(function.body);
    guard_accesses(function.body);
    simplify(function.body);
    narrow(function.body);
    remove_dead_code(function.body);
    unroll_over_small_arrays(function.body);
    function.inlined = is_worth_inlining(function);
}

void tidy(Kernel& kernel) {
    simplify(kernel.body);
    remove_dead_code(kernel.body);
}

struct Pass {
    std::string_view name;
    void (*run)(Kernel&);
    bool adds_work = false;
};

/// These come before functions get copies for the tables that they are passed.
constexpr Pass first_passes[] = {
    {"lower_views", [](Kernel& kernel) { lower_views(kernel.body); }},
    {"tidy", tidy},
    {"find_tables", find_tables},
};

constexpr Pass passes[] = {
    {"count_turns", [](Kernel& kernel) { count_turns(kernel.body); }},
    {"order_without_branches", [](Kernel& kernel) { order_without_branches(kernel.body); }},
    {"unroll_counting_loops", [](Kernel& kernel) { unroll_counting_loops(kernel.body); }},
    {"remove_continues", remove_continues},
    {"find_ranges", find_ranges},
    {"find_choices", find_choices, true},
    {"find_searches", find_searches, true},
    {"merge_loops", merge_loops},
    {"find_spelt_borders", find_spelt_borders},
    {"store_long_terms", store_long_terms, true},
    {"split_stages", split_stages},
    {"widen_reduce_buffers", widen_reduce_buffers},
    {"fuse_stages", fuse_stages},
    {"inline_producers", inline_producers, true},
    {"hoist_windows", hoist_windows, true},
    {"join_branch_stores", [](Kernel& kernel) { join_branch_stores(kernel.body); }},
    {"split_channels", split_channels},
    {"factor_sums", factor_sums},
    {"unroll_window_shapes", unroll_window_shapes},
    {"use_byte_tables", use_byte_tables, true},
    {"split_divided_axes", split_divided_axes},
    {"split_divided_rows", split_divided_rows, true},
    {"unroll_over_small_arrays", [](Kernel& kernel) { unroll_over_small_arrays(kernel.body); }},
};

void run_passes(Kernel& kernel, TableSpecialiser& tables, FunctionMap& functions, Scarce scarce,
                PassObserver observer) {
    const auto run = [&](const Pass& pass) {
        if (pass.adds_work && scarce == Scarce::Instructions) return;
        pass.run(kernel);
        observer(kernel, pass.name);
    };
    std::ranges::for_each(first_passes, run);
    tables.run(kernel.body);
    std::ranges::for_each(passes, run);
    rewrite_functions(kernel.body, functions, [](Function& function) { prepare_function(function); });
    observer(kernel, "prepare_function");
}

} // namespace

Module prepare(Module module, Scarce scarce) {
    TableSpecialiser tables;
    FunctionMap functions;
    for (Kernel& kernel : module.kernels) {
        run_passes(kernel, tables, functions, scarce, [](const Kernel&, std::string_view) {});
        validate(kernel, "preparing");
    }
    return module;
}

Module prepare(Module module, PassObserver observer) {
    TableSpecialiser tables;
    FunctionMap functions;
    for (Kernel& kernel : module.kernels)
        run_passes(kernel, tables, functions, Scarce::Bandwidth, [&](const Kernel& changed, std::string_view pass) {
            validate(changed, pass);
            observer(changed, pass);
        });
    return module;
}

} // namespace kgenc::ir
