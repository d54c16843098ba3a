#include "codegen/interpreter/claims.hpp"
#include "codegen/interpreter/compiler.hpp"
#include "codegen/ir/build.hpp"
#include "parser/diagnostic.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::interpreter {

using namespace ir;

Compiler::Compiler(Program& program, const Bindings& bindings, Arrays& buffers) : program(program), bindings(bindings) {
    for (auto& [variable, array] : buffers) places[variable] = &array;
}

size_t Compiler::emit(const Instruction& instruction) {
    program.code.push_back(instruction);
    return program.code.size() - 1;
}

void Compiler::land(const std::vector<size_t>& jumps) {
    for (const size_t jump : jumps) land(jump);
}

Register Compiler::allocate(int64_t count) {
    const size_t first = program.registers.size();
    ensure(first + count <= UINT32_MAX, "the interpreter has run out of registers");
    program.registers.resize(first + count);
    return static_cast<Register>(first);
}

Register Compiler::constant(Scalar value) {
    const Register place = allocate();
    program.registers[place] = value;
    return place;
}

Array& Compiler::new_array(const Var& variable) {
    Array& array = program.arrays.emplace_back(Array{.variable = variable, .bytes = bytes_of(variable->type)});
    array.dimensions.resize(variable->extents.size());
    for (size_t k = variable->extents.size(); k-- > 0;) {
        array.dimensions[k] = {variable->extents[k], array.span};
        array.span *= variable->extents[k];
    }
    if (variable->storage == Storage::Table)
        array.home = Array::Home::Table;
    else
        array.first = allocate(array.span);
    places[variable] = &array;
    return array;
}

Array& Compiler::array_of(const Var& variable) {
    if (const auto found = places.find(variable); found != places.end()) return *found->second;
    if (variable->storage == Storage::Table) return new_array(variable);
    const auto given = bindings.values.find(variable);
    ensure(given != bindings.values.end() && std::ssize(given->second) == variable->elements(),
           "the interpreter was given no value for " + variable->name);
    Array& array = new_array(variable);
    std::ranges::copy(given->second, program.registers.begin() + array.first);
    return array;
}

std::optional<Register> Compiler::register_of(const Expr& access) {
    const Array& array = array_of(access->variable);
    if (array.home != Array::Home::Registers) return {};
    int64_t offset = 0;
    for (size_t k = 0; k < array.dimensions.size(); ++k) {
        const int64_t at = constant_value(access->operands[k]).value_or(-1);
        if (at < 0 || at >= array.dimensions[k].size) return {};
        offset += at * array.dimensions[k].stride;
    }
    return static_cast<Register>(array.first + offset);
}

Register Compiler::value(const Expr& expr) {
    switch (expr->op) {
    case Op::Constant: return constant(expr->value);
    case Op::Check: {
        const Register condition = value(expr->operands[0]);
        emit({.code = Code::Check, .a = condition, .site = &program.sites.emplace_back(Site{expr})});
        return condition;
    }
    case Op::Load:
        if (const auto own = register_of(expr)) return *own;
        return copy_of(expr);
    default: return copy_of(expr);
    }
}

Register Compiler::copy_of(const Expr& expr) {
    const Register result = allocate();
    evaluate_into(result, expr);
    return result;
}

Expr Compiler::held(Register source, Type type) {
    const Var variable = local("held", type);
    places[variable] = &program.arrays.emplace_back(Array{.variable = variable, .first = source});
    return load(variable);
}

Site& Compiler::site_of(const Expr& access) {
    Site site{access, &array_of(access->variable)};
    for (const Expr& position : access->indices()) site.indices.push_back(value(position));
    return program.sites.emplace_back(std::move(site));
}

/// `to` is written last, so the expression may read it.
void Compiler::evaluate_into(Register to, const Expr& expr) {
    const Operands& operands = expr->operands;
    switch (expr->op) {
    case Op::Constant:
    case Op::Check: emit({.code = Code::Move, .to = to, .a = value(expr)}); return;
    case Op::Load: {
        if (const auto own = register_of(expr)) {
            emit({.code = Code::Move, .to = to, .a = *own});
            return;
        }
        const Site& site = site_of(expr);
        const Register border = operands.size() > site.indices.size() ? value(operands.back()) : Register{zero};
        emit({.code = Code::Load, .type = expr->type, .to = to, .a = border, .site = &site});
        return;
    }
    case Op::Call: emit({.code = Code::Move, .to = to, .a = call(*expr->function, operands, pass(operands))}); return;
    case Op::Select: return choose(to, operands[0], operands[1], operands[2]);
    case Op::And: return choose(to, operands[0], operands[1], boolean(false));
    case Op::Or: return choose(to, operands[0], boolean(true), operands[1]);
    case Op::Misalignment: emit({.code = Code::Misalignment, .to = to, .site = &site_of(operands[0])}); return;
    case Op::Offset: emit({.code = Code::Offset, .to = to, .site = &site_of(operands[0])}); return;
    case Op::Inside: {
        const Expr at = held(value(operands[0]), operands[0]->type);
        return evaluate_into(to, both(at_least(at, 0), less(at, operands[1])));
    }
    case Op::ThreadIndex:
    case Op::GroupSize:
    case Op::GroupIndex:
    case Op::GroupCount:
    case Op::Shuffle:
    case Op::Reference:
    case Op::Address:
    case Op::Intrinsic:
        throw std::logic_error("the interpreter cannot evaluate an intrinsic, a reference or a thread's own value");
    default: return apply(to, expr);
    }
}

void Compiler::apply(Register to, const Expr& expr) {
    const Operands& operands = expr->operands;
    const auto operand = [&](size_t k) { return k < operands.size() ? value(operands[k]) : Register{zero}; };
    const Instruction instruction{.code = Code::Apply,
                                  .to = to,
                                  .a = operand(0),
                                  .b = operand(1),
                                  .c = operand(2),
                                  .operation = find_operation(expr->op, expr->type, operands[0]->type, expr->text),
                                  .site = &program.sites.emplace_back(Site{expr})};
    if (is_division(expr->op) && is_integer(expr->type) && constant_value(operands[1]).value_or(0) == 0)
        emit({.code = Code::Check, .a = instruction.b, .site = instruction.site});
    if (const Operation holds = expr->exact ? find_claim(expr->op, expr->type) : nullptr)
        emit({.code = Code::Claim,
              .a = instruction.a,
              .b = instruction.b,
              .operation = holds,
              .site = instruction.site});
    emit(instruction);
}

void Compiler::choose(Register to, const Expr& condition, const Expr& then, const Expr& otherwise) {
    const Register decision = value(condition);
    if (!program.bounds_errors) {
        const size_t skip_then = emit({.code = Code::JumpUnless, .a = decision});
        evaluate_into(to, then);
        const size_t skip_otherwise = emit({.code = Code::Jump});
        land(skip_then);
        evaluate_into(to, otherwise);
        land(skip_otherwise);
        return;
    }
    const auto arm = [&](const Expr& expr, Register when) {
        const size_t skip = emit({.code = Code::EnterArm, .a = decision, .b = when});
        const Register result = value(expr);
        emit({.code = Code::LeaveArm, .a = decision, .b = when});
        land(skip);
        return result;
    };
    emit(
        {.code = Code::Choose, .type = then->type, .to = to, .a = decision, .b = arm(then, 1), .c = arm(otherwise, 0)});
}

/// Evaluates the arguments that are passed by value.
std::vector<Register> Compiler::pass(const std::vector<Expr>& arguments) {
    std::vector<Register> values;
    for (const Expr& argument : arguments)
        if (argument->op != Op::Reference) values.push_back(value(argument));
    return values;
}

/// Gives the register of the result, which the next call of the function overwrites.
Register Compiler::call(const Function& function, const std::vector<Expr>& arguments,
                        const std::vector<Register>& values) {
    std::pair<const Function*, std::vector<const Array*>> key{&function, {}};
    for (const Expr& argument : arguments)
        if (argument->op == Op::Reference) key.second.push_back(&array_of(argument->variable));
    if (!instances.contains(key)) instances.emplace(key, instantiate(function, arguments));
    const Instance& instance = instances.at(key);
    for (size_t k = 0; k < values.size(); ++k) emit({.code = Code::Move, .to = instance.parameters[k], .a = values[k]});
    emit({.code = Code::Call, .to = instance.return_address, .target = instance.entry});
    return instance.result;
}

Compiler::Instance Compiler::instantiate(const Function& function, const std::vector<Expr>& arguments) {
    const size_t skip = emit({.code = Code::Jump});
    Instance instance{.entry = here(), .return_address = allocate(), .result = allocate()};

    // A launched function's parameters are its launcher's variables, whose places must come back afterwards.
    std::map<Var, Array*> hidden, references;
    for (size_t k = 0; k < arguments.size(); ++k) {
        const Var& parameter = function.parameters[k];
        if (const auto outer = places.find(parameter); outer != places.end()) hidden.insert(*outer);
        if (arguments[k]->op == Op::Reference) references[parameter] = &array_of(arguments[k]->variable);
    }
    for (const Var& parameter : function.parameters) {
        if (references.contains(parameter))
            places[parameter] = references[parameter];
        else
            instance.parameters.push_back(new_array(parameter).first);
    }

    Frame outer = std::exchange(frame, {.result = instance.result, .function_doubt = allocate()});
    compile(function.body);
    land(frame.returns);
    if (program.bounds_errors) settle_doubt(frame.function_doubt, function.body, instance.result);
    frame = std::move(outer);
    emit({.code = Code::Return, .a = instance.return_address});
    land(skip);

    for (const Var& parameter : function.parameters) places.erase(parameter);
    places.merge(hidden);
    return instance;
}

} // namespace kgenc::interpreter
