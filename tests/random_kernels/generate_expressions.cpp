// Each expression has exactly the form that is asked for, and can be an operand without further brackets.
#include "tests/random_kernels/generator.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using enum Type;

namespace {

Text convert(Type type, const Text& text) { return fmt::format("{}({})", name_of(type), text); }

bool is_narrow(Type type) { return computing_type(type) != type; }

} // namespace

Text Generator::value(const Form& form, int levels) {
    const bool is_leaf = levels <= 0 || one_in(8) || --fuel < 0;
    const Text one = convert(form.type, "1");
    return part(form.declare(""), is_leaf ? leaf(form) : operation(form, levels - 1), list(form, [&] { return one; }));
}

/// Without a type of its own, unless it is one of the type's limits.
Text Generator::literal(Type type) {
    if (type == Bool) return pick({"true", "false"});
    if (one_in(24)) return fmt::format("{}({})", pick({"lowest", "highest"}), name_of(type));
    if (is_float(type))
        return one_in(32) ? pick({"inf", "nan", "0.0", "pi"}) : pick({"0.5", "2.0", "1.25", "0.1", "3.0", "(-1.5)"});
    if (is_signed(type) && one_in(5)) return fmt::format("(-{})", between(1, 9));
    if (bytes_of(type) >= 4 && one_in(8)) return pick({"255", "256", "65535", "1000003", "0x7fffffff"});
    return std::to_string(one_in(4) ? between(0, 127) : between(1, 8));
}

Text Generator::list(const Form& form, ir::Callback<Text()> element, size_t axis) {
    if (axis == form.extents.size()) return element();
    std::vector<Text> items(form.extents[axis]);
    for (Text& item : items) item = list(form, element, axis + 1);
    return "{" + join(items) + "}";
}

Text Generator::second_operand(const Form& form, int levels) {
    if (one_in(4)) return literal(form.type);
    return value(one_in(3) ? Form{form.type} : form, levels);
}

Text Generator::subscript(int64_t extent) {
    const auto fitting = std::ranges::find_if(
        scope.indices, [&](const Index& index) { return index.begin >= 0 && index.end > 0 && index.end <= extent; });
    if (fitting != scope.indices.end() && !one_in(4)) return "[" + fitting->name + "]";
    if (one_in(5) && --fuel > 0) return "[" + loose_index(std::to_string(extent), false) + "]";
    return fmt::format("[{}]", random.below(extent));
}

// By value, since making a subscript may add to the scope that the arguments lie in.
Text Generator::fit(Text text, Form from, const Form& to) {
    if (from.extents == to.extents) return from.type == to.type ? text : convert(to.type, text);
    if (from.extents.size() <= to.extents.size() && !to.extents.empty())
        return list(to, [&] { return fit(text, from, {to.type}); });
    const Form element{from.type, {from.extents.begin() + 1, from.extents.end()}};
    return fit(text + subscript(from.extents.front()), element, to);
}

Text Generator::table_read(const Form& form) {
    if (!tables.empty() && one_in(2)) {
        const Local table = random.one_of(tables);
        return fit(table.name, table.form, form);
    }
    const Text table = fresh(name + "_table");
    const bool computed = form.extents.empty() && one_in(3);
    Form whole = form;
    const int64_t length = !computed ? between(1, 5) : one_in(30) ? 17000 : 256;
    if (form.extents.empty() || one_in(2)) whole.extents.insert(whole.extents.begin(), length);
    Text text = list(computed ? Form{form.type} : whole, [&] { return literal(form.type); });
    if (computed) {
        declarations += part("declaration", fmt::format("{0}[{1}] {2}_values() {{\n{0} t[{1}];\n"
                                                        "for (i : {1}) t[i] = {0}(i * 37 % 101);\nreturn t;\n}}\n",
                                                        name_of(form.type), length, table));
        text = table + "_values()";
    }
    declarations += part("declaration",
                         fmt::format("{} {} = {};\n", pick({"const", "const", "param"}), whole.declare(table), text));
    if (!computed) tables.push_back({table, whole});
    if (whole == form) return table;
    return fmt::format("{}[{}]", table, --fuel > 0 ? loose_index(std::to_string(length), false) : "0");
}

Text Generator::by_value(const Form& form) {
    const auto found = std::ranges::find(values, form, &Local::form);
    return found != values.end() && !one_in(4) ? found->name : values.emplace_back(Local{fresh("a"), form}).name;
}

Text Generator::leaf(const Form& form) {
    const auto constant = [&] { return list(form, [&] { return convert(form.type, literal(form.type)); }); };
    const auto local = [&] {
        // The latest has had the least chance of being used.
        const Local chosen = one_in(2) ? scope.locals.back() : random.one_of(scope.locals);
        return fit(chosen.name, chosen.form, form);
    };
    if (focus != nullptr && !scope.result && covers(*focus) && !one_in(3))
        return fit(element(*focus, false), focus->form, form);
    if (!scope.locals.empty() && (scope.result ? !one_in(6) : one_in(2))) return local();
    if (scope.result) return one_in(3) ? table_read(form) : constant();
    if (scope.indices.empty() && !one_in(3)) return by_value(form);
    return choose({{20, [&] { return read(form); }},
                   {2, [&] { return by_value(form); }},
                   {1, constant},
                   {1, [&] { return table_read(form); }},
                   {scope.indices.empty() ? 0 : 2, [&] { return fit(random.one_of(scope.indices).name, {I64}, form); }},
                   {1, [&] { return fit(random.one_of(sizes), {Void}, form); }}});
}

Text Generator::operation(const Form& form, int levels) {
    const auto arithmetic = [&] {
        if (form.type == Bool) return form.extents.empty() ? bool_operation(levels) : conversion(form, levels);
        const Form wide = form.of(computing_type(form.type));
        const Text result = is_float(form.type) ? float_operation(wide, levels) : integer_operation(wide, levels);
        if (!is_integer(form.type) || !is_narrow(form.type) || one_in(2)) return fit(result, wide, form);
        return fmt::format("saturate({}, {})", name_of(form.type), result);
    };
    const auto extreme = [&] {
        if (one_in(4)) return fmt::format("clamp({}, {}, {})", value(form, levels), between(0, 3), between(3, 100));
        return fmt::format("{}({}, {})", pick({"min", "max"}), value(form, levels), value(form, levels));
    };
    return choose({{20, arithmetic},
                   {form.type == Bool ? 0 : 4, extreme},
                   {3,
                    [&] {
                        return fmt::format("({} ? {} : {})", value({Bool}, levels), value(form, levels),
                                           value(form, levels));
                    }},
                   {2, [&] { return conversion(form, levels); }},
                   {5, [&] { return reduction(form, levels); }},
                   {2, [&] { return call(form, levels); }}});
}

Text Generator::bool_operation(int levels) {
    const auto comparison = [&] {
        Form operand{stored_type()};
        if (operand.type == Bool) operand.type = I64;
        return fmt::format("({} {} {})", value(operand, levels), pick({"<", "<=", ">", ">=", "==", "!="}),
                           second_operand(operand, levels));
    };
    return choose(
        {{8, comparison},
         {3,
          [&] {
              return fmt::format("({} {} {})", value({Bool}, levels), pick({"&&", "||", "!="}), value({Bool}, levels));
          }},
         {1, [&] { return fmt::format("(!{})", value({stored_type()}, levels)); }},
         {1, [&] {
              return fmt::format("{}({})", pick({"isnan", "isinf", "isfinite"}),
                                 value({one_in(3) ? F64 : F32}, levels));
          }}});
}

Text Generator::integer_operation(const Form& form, int levels) {
    const Type stored = integer_type();
    const Form first = computing_type(stored) == form.type && one_in(2) ? form.of(stored) : form;
    const auto infix = [&](const Text& sign, const Text& right) {
        return fmt::format("({} {} {})", value(first, levels), sign, right);
    };
    const auto count = [&] { return one_in(4) ? value({integer_type()}, levels) : std::to_string(between(0, 9)); };
    const auto division = [&] {
        const Text divisor = one_in(3)    ? fmt::format("({} | 1)", value(form, levels))
                             : one_in(12) ? leaf(form)
                                          : pick({"2", "3", "4", "7", "9", "16", "25", "255"});
        if (one_in(3)) return fmt::format("{}({}, {})", pick({"floordiv", "mod"}), value(first, levels), divisor);
        return infix(pick({"/", "%"}), divisor);
    };
    const auto bits = [&] {
        const Text operand = value(form.of(stored), levels);
        return fit(fmt::format("{}({})", pick({"popcount", "clz"}), operand), form.of(I32), form);
    };
    return choose({{12,
                    [&] {
                        return infix(pick({"+", "+", "-"}), second_operand(form, levels));
                    }},
                   {4, [&] { return infix("*", second_operand(form, levels)); }},
                   {3,
                    [&] {
                        return infix(pick({"&", "|", "^"}), second_operand(form, levels));
                    }},
                   {3,
                    [&] {
                        return infix(pick({"<<", ">>", ">>"}), count());
                    }},
                   {3, division},
                   {1, [&] { return fmt::format("round_shift({}, {})", value(form, levels), count()); }},
                   {1,
                    [&] {
                        return fmt::format("({}({}))", pick({"-", "~", "abs"}), value(form, levels));
                    }},
                   {1, bits},
                   {form.type == I64 ? 1 : 0, [&] {
                        return fmt::format("({} + {})", value(form.of(I32), levels), value(form.of(U32), levels));
                    }}});
}

Text Generator::float_operation(const Form& form, int levels) {
    const auto infix = [&](const Text& sign) {
        return fmt::format("({} {} {})", value(form, levels), sign, second_operand(form, levels));
    };
    const auto library = [&] {
        const ir::MathFunction function = random.one_of(ir::math_functions());
        std::vector<Text> operands(function.arity);
        for (Text& operand : operands) operand = value(form, levels);
        if (function.name == "ldexp") operands[1] = fmt::format("{} % 200", value({I32}, levels));
        return convert(form.type, fmt::format("{}({})", function.name, join(operands)));
    };
    return choose(
        {{10,
          [&] {
              return infix(pick({"+", "+", "-"}));
          }},
         {6, [&] { return infix("*"); }},
         {2, [&] { return infix("/"); }},
         {2,
          [&] {
              return fmt::format("({}({}))", pick({"-", "abs", "sqrt", "exp", "floor"}), value(form, levels));
          }},
         {2, library},
         {1, [&] { return fmt::format("({} * {})", value(form, levels), value({integer_type()}, levels)); }}});
}

Text Generator::conversion(const Form& form, int levels) {
    const Type source = one_in(2) ? stored_type() : static_cast<Type>(random.below(static_cast<int64_t>(Void)));
    const Text operand = value(form.of(source), levels);
    const bool has_bool = source == Bool || form.type == Bool;
    if (!has_bool && bytes_of(source) == bytes_of(form.type) && one_in(2))
        return fmt::format("bitcast({}, {})", name_of(form.type), operand);
    if (!has_bool && is_integer(form.type) && one_in(2))
        return fmt::format("saturate({}, {})", name_of(form.type), operand);
    return convert(form.type, operand);
}

Text Generator::fold(const Form& form, const Text& operands) {
    struct Monoid {
        std::string_view combine, identity;
    };
    constexpr Monoid of_integers[] = {{"a ^ b", "0"}, {"a | b", "0"}, {"a + b", "0"}, {"a * b", "1"}};
    constexpr Monoid of_floats[] = {{"fmax(a, b)", "nan"}, {"min(a, b)", "inf"}, {"a + b", "0"}};
    const auto [combine, identity] = is_float(form.type) ? random.one_of(of_floats) : random.one_of(of_integers);
    const Text function = fresh(name + "_join");
    declarations += part("declaration", fmt::format("{0}{1} {2}({0} a{1}, {0} b{1}) {{ return {0}({3}); }}\n",
                                                    name_of(form.type), form.brackets(), function, combine));
    const Text start = list(form, [&] { return convert(form.type, Text(identity)); });
    return fmt::format("fold({}, {}, {})", function, start, operands);
}

Text Generator::reduction(const Form& form, int levels) {
    if (scope.indices.size() > 5) return leaf(form);
    const auto operands = [&](const Form& term, bool one_range = false) {
        return scoped([&] {
            Text ranges = serial_range();
            if (!one_range && one_in(3)) ranges += ", " + serial_range();
            // Most terms should depend on the range.
            scope.locals.resize(one_in(2) && !scope.result ? 0 : scope.locals.size());
            return ranges + ", " + value(term, levels);
        });
    };
    if (form.type == Bool) return fmt::format("{}({})", pick({"any", "all"}), operands(form));
    const auto position = [&] {
        const Type type = stored_type();
        return fit(fmt::format("{}({})", pick({"argmin", "argmax"}), operands({type == Bool ? I32 : type}, true)),
                   {I64}, form);
    };
    return choose({{8, [&] { return fit("sum(" + operands(form) + ")", form.of(computing_type(form.type)), form); }},
                   {4,
                    [&] {
                        return fmt::format("{}({})", pick({"min", "max"}), operands(form));
                    }},
                   {form.extents.empty() ? 1 : 0, position},
                   {is_half(form.type) ? 0 : 1, [&] { return fold(form, operands(form)); }}});
}

Text Generator::call(const Form& form, int levels) {
    if (form.extents.empty() && one_in(16)) {
        declarations += part("declaration", "import <random>;\n");
        return fit(fmt::format("hash32({})", value({U32}, levels)), {U32}, form);
    }
    std::vector<Form> parameters{form};
    while (one_in(2)) parameters.push_back(any_form());
    const Text callee = function(form, parameters);
    return fmt::format("{}({})", callee, join(parameters, ", ", [&](const Form& each) { return value(each, levels); }));
}

} // namespace kgenc::fuzz
