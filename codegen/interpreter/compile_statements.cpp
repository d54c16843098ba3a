// Note [Doubt]
//
// Where rounding could have changed a branch or a trip count, a correct target may have run other statements than we
// did. Such a decision sets the flag of its region: the smallest statement that no jump leaves, or else the function.
// When a flagged region ends, everything that it could have written becomes unknown, whether or not we wrote it.
#include "codegen/analysis/effects.hpp"
#include "codegen/interpreter/compiler.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "parser/diagnostic.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::interpreter {

using namespace ir;

namespace {

/// What an element that was never written holds, so that reading it shows.
Scalar poison(Type type) { return highest(type); }

bool is_float_sum(const Accumulator& accumulator) {
    return accumulator.kind == Combine::Sum && is_float(accumulator.total->type);
}

/// Whether the block, or what it calls, has a float operation of one of these kinds.
bool computes_with(const Block& block, std::initializer_list<Op> kinds) {
    const auto matches = [&](const Expr& expr) { return is_float(expr->type) && std::ranges::count(kinds, expr->op); };
    return contains_expr(block, matches) ||
           std::ranges::any_of(called_functions(block),
                               [&](const FunctionRef& function) { return contains_expr(function->body, matches); });
}

} // namespace

void Compiler::compile(Statements block) {
    for (const Stmt& stmt : block) {
        location = stmt.location;
        const auto compile_node = [&](const auto& node) {
            if constexpr (requires { compile(node, zero); }) {
                const Register flag = doubt_flag(stmt);
                compile(node, flag);
                if (flag != zero && flag != frame.loop_doubt && flag != frame.function_doubt)
                    settle_doubt(flag, only(stmt));
            } else {
                compile(node);
            }
        };
        std::visit(compile_node, stmt.node);
    }
}

Register Compiler::doubt_flag(const Stmt& stmt) {
    if (!program.bounds_errors) return zero;
    if (contains<Return>(only(stmt))) return frame.function_doubt;
    return stmt.is<If>() && jumps_out(only(stmt)) ? frame.loop_doubt : allocate();
}

void Compiler::doubt(Register flag, Register decision) {
    if (program.bounds_errors) emit({.code = Code::Doubt, .to = flag, .a = decision});
}

void Compiler::settle_doubt(Register flag, Statements region, Register result) {
    const size_t skip = emit({.code = Code::JumpUnless, .a = flag});
    emit({.code = Code::Move, .to = flag, .a = zero});
    if (result != zero) spoil(held(result, Type::I64), {});
    VarSet varying = declared_variables(region);
    varying.merge(written_variables(region));
    emit({.code = Code::Hush, .a = 1});
    visit_accesses(region, [&](const Expr& access, bool written) {
        if (written) spoil(access, varying);
    });
    // A reduction's totals outlive it, and may be stored to nowhere else.
    if (const auto* reduction = region.size() == 1 ? region[0].as<Reduction>() : nullptr)
        for (const Accumulator& accumulator : reduction->accumulators) spoil(reference(accumulator.total), varying);
    emit({.code = Code::Hush, .a = 0});
    land(skip);
}

void Compiler::spoil(const Expr& access, const VarSet& varying) {
    Site site{access, &array_of(access->variable)};
    for (size_t k = 0; k < site.array->dimensions.size(); ++k) {
        const bool fixed = access->op == Op::Load && !mentions(access->operands[k], varying);
        site.indices.push_back(fixed ? value(access->operands[k]) : Register{unknown});
    }
    emit({.code = Code::Spoil, .site = &program.sites.emplace_back(std::move(site))});
}

void Compiler::declare_buffer(const Var& buffer) {
    Array& array = program.arrays.emplace_back(
        Array{.variable = buffer, .home = Array::Home::Memory, .bytes = bytes_of(buffer->type), .watched = true});
    places[buffer] = &array;
    Site site{reference(buffer), &array};
    for (const Expr& size : shape_of(*buffer)) site.indices.push_back(value(size));
    array.dimensions.resize(site.indices.size());
    emit({.code = Code::Allocate, .site = &program.sites.emplace_back(std::move(site))});
}

void Compiler::compile(const Declare& node) {
    const Var& variable = node.variable;
    if (variable->storage == Storage::Buffer) return declare_buffer(variable);
    // The instances of a function share its locals, as no two of them are ever running at once.
    Array& array = places.contains(variable) ? array_of(variable) : new_array(variable);
    const Scalar start = node.zeroed ? Scalar{} : poison(variable->type);
    if (node.value) {
        evaluate_into(array.first, node.value);
    } else {
        emit({.code = Code::Fill, .to = array.first, .a = constant(start), .b = static_cast<Register>(array.span)});
    }
}

void Compiler::compile(const Store& node) {
    Array& array = array_of(node.target->variable);
    const Type type = node.target->type;
    const bool in_registers = array.home == Array::Home::Registers;
    if (const auto own = register_of(node.target); own && node.combine == Combine::None)
        return evaluate_into(*own, node.value);

    Register stored = value(node.value);
    Site& site = site_of(node.target);
    site.meets = node.combine != Combine::None;
    if (node.combine == Combine::Sum && is_float(type) && !in_registers) {
        (array.pool != nullptr ? *array.pool : array).summed = true;
        emit({.code = Code::Accumulate, .type = type, .a = stored, .site = &site});
        return;
    }
    if (site.meets) {
        const Register old = allocate();
        emit({.code = Code::Load, .type = type, .to = old, .site = &site});
        stored = value(combined(node.combine, held(old, type), held(stored, type)));
    }
    emit({.code = Code::Store, .type = type, .a = stored, .site = &site});
}

void Compiler::compile(const Evaluate& node) { value(node.value); }

void Compiler::compile(const If& node, Register flag) {
    const Register decision = value(node.condition);
    doubt(flag, decision);
    size_t skip = emit({.code = Code::JumpUnless, .a = decision});
    compile(node.then);
    if (!node.otherwise.empty()) {
        land(std::exchange(skip, emit({.code = Code::Jump})));
        compile(node.otherwise);
    }
    land(skip);
}

void Compiler::loop(std::span<const Axis> axes, const Expr& step, Register flag, Callback<void()> body) {
    if (axes.empty()) return body();
    const Axis& axis = axes.front();
    const Type type = axis.index->type;
    const Register counter = (places.contains(axis.index) ? array_of(axis.index) : new_array(axis.index)).first;
    evaluate_into(counter, axis.begin);
    const Register end = copy_of(axis.end), stride = step ? copy_of(step) : constant({1});
    doubt(flag, counter);
    doubt(flag, end);
    const size_t skip = emit({.code = Code::JumpUnless, .a = value(less(axis.index, held(end, type)))});
    const uint32_t top = here();
    loop(axes.subspan(1), step, flag, body);
    emit({.code = Code::Next, .to = counter, .a = end, .b = stride, .target = top});
    land(skip);
}

void Compiler::loop_body(const Block& body, Loop& jumps, Register flag) {
    Loop* const outer = std::exchange(frame.loop, &jumps);
    const Register outer_doubt = std::exchange(frame.loop_doubt, flag);
    compile(body);
    land(jumps.continues);
    frame.loop = outer;
    frame.loop_doubt = outer_doubt;
}

void Compiler::compile(const For& node, Register flag) {
    Loop jumps;
    loop({&node.axis, 1}, node.step, flag, [&] { loop_body(node.body, jumps, flag); });
    land(jumps.breaks);
}

void Compiler::compile(const While& node, Register flag) {
    const uint32_t top = here();
    const Register decision = value(node.condition);
    doubt(flag, decision);
    Loop jumps{.breaks = {emit({.code = Code::JumpUnless, .a = decision})}};
    loop_body(node.body, jumps, flag);
    emit({.code = Code::Jump, .target = top});
    land(jumps.breaks);
}

void Compiler::compile(const Break&) { frame.loop->breaks.push_back(emit({.code = Code::Jump})); }

void Compiler::compile(const Continue&) { frame.loop->continues.push_back(emit({.code = Code::Jump})); }

void Compiler::compile(const Return& node) {
    if (node.value) evaluate_into(frame.result, node.value);
    frame.returns.push_back(emit({.code = Code::Jump}));
}

void Compiler::compile(const Foreach& node, Register flag) {
    // A later range's bounds are read by a point of the earlier ranges, before the points inside it start.
    const auto reads = [](const Axis& axis) { return touches_buffers(axis.begin) || touches_buffers(axis.end); };
    const auto later = std::find_if(node.axes.begin() + (node.axes.empty() ? 0 : 1), node.axes.end(), reads);
    emit({.code = Code::EnterForeach});
    loop(std::span(node.axes.begin(), later), {}, flag, [&] {
        emit({.code = Code::StartPoint});
        if (later == node.axes.end())
            compile(node.body);
        else
            compile(Foreach{{later, node.axes.end()}, node.body}, flag);
    });
    emit({.code = Code::LeaveForeach});
}

void Compiler::compile(const Reduction& node, Register flag) {
    const bool rounds = program.bounds_errors &&
                        computes_with(node.combine, {Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Math});
    const bool cancels = rounds && computes_with(node.combine, {Op::Add, Op::Subtract});
    const auto is_rounded_fold = [&](const Accumulator& accumulator) {
        return rounds && accumulator.kind == Combine::None && is_float(accumulator.total->type);
    };
    const auto is_either = [&](const Accumulator& each) { return is_float_sum(each) || is_rounded_fold(each); };

    const Register first_sum = program.sums;
    for (const Accumulator& accumulator : node.accumulators) program.sums += accumulator.total->elements();
    const auto emit_each = [&](Code code, Var Accumulator::*part, const auto& applies) {
        Register sum = first_sum;
        for (const Accumulator& each : node.accumulators) {
            const auto count = static_cast<Register>(each.total->elements());
            if (applies(each))
                emit({.code = code, .type = each.total->type, .a = array_of(each.*part).first, .b = sum, .c = count});
            sum += count;
        }
    };

    compile(node.start);
    emit_each(Code::OpenSum, &Accumulator::total, is_either);
    loop(node.axes, {}, flag, [&] {
        const Register inner_sum = program.sums;
        compile(node.body);
        emit_each(Code::AddToSum, &Accumulator::term, is_either);
        if (program.bounds_errors && nested_total(node) && is_float_sum(node.accumulators[0]))
            emit({.code = Code::JoinSum, .a = inner_sum, .b = first_sum, .c = inner_sum - first_sum});
        if (!std::ranges::all_of(node.accumulators, is_float_sum) || program.bounds_errors) compile(node.combine);
        emit_each(Code::BlurFold, &Accumulator::total, is_rounded_fold);
    });
    emit_each(Code::CloseSum, &Accumulator::total, is_float_sum);
    if (cancels) emit_each(Code::CloseFold, &Accumulator::total, is_rounded_fold);
}

void Compiler::compile(const Require& node) {
    const auto number = static_cast<Register>(program.refusals.size());
    program.refusals.emplace_back(node.message, location.file != nullptr ? location : node.condition->location);
    emit({.code = Code::Require, .a = value(node.condition), .b = number});
}

void Compiler::compile(const Barrier&) { throw std::logic_error("the interpreter has no threads to wait for"); }

void Compiler::compile(const Launch&) { throw std::logic_error("the interpreter has no device to launch on"); }

void Compiler::compile(const Transfer& node) {
    const Site& to = site_of(node.to);
    site_of(node.from);
    emit({.code = Code::Transfer,
          .a = static_cast<Register>(node.count),
          .b = static_cast<Register>(node.rounds_down),
          .c = static_cast<Register>(program.sites.size() - 1),
          .site = &to});
}

} // namespace kgenc::interpreter
