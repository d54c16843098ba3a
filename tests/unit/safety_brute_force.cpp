// Checks the prover against brute force: random kernels are run at small sizes, and every verdict is compared with the
// accesses that really happen. KGENC_PROVER_KERNELS sets how many, and KGENC_PROVER_SEED the first seed.
#include "codegen/front_end.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "parser/text.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

using namespace kgenc;
using ir::Expr;
using ir::Op;

namespace {

class Generator {
public:
    explicit Generator(uint64_t seed) : random(seed) {}

    bool uses_data() const { return with_data; }

    std::string kernel() {
        with_data = chance(25);
        const std::string border =
            pick({"", "", "", " border(clamp)", " border(wrap)", " border(mirror)", " border(0)"});
        const bool on_y = chance(30);
        std::string text = fmt::format(
            "kernel k(i64 s, i32 t, in i8 d(n), in f32 x({}){}, {} f32 y({}){}{}, in f32 z(m)) {{\n", size(),
            on_y ? "" : border, chance(15) ? "out" : "inout", size(), on_y ? border : "", chance(25) ? " unique" : "");
        if (chance(15))
            text += fmt::format("require({});\n", pick({"m >= n", "s >= 0", "n % 2 == 0", "t > 0 && t < 3"}));
        for (int stages = chance(15) ? 2 : 1; stages > 0; stages--) text += stage();
        return text + "}\n";
    }

private:
    std::mt19937_64 random;
    bool with_data = false;
    std::vector<std::string> indices;

    bool chance(unsigned percent) { return random() % 100 < percent; }
    std::string pick(const std::vector<std::string>& choices) { return choices[random() % choices.size()]; }
    std::string size() { return pick({"n", "n", "m", "m", "n + 2", "2 * n", "4", "n * m"}); }
    std::string small() { return pick({"1", "2", "3"}); }

    std::string leaf() {
        if (with_data && chance(25)) return "i64(d(i))";
        return chance(65) ? pick(indices) : pick({"n", "m", "s", "i64(t)"});
    }

    std::string value(int depth) {
        if (depth == 0 || chance(20)) return leaf();
        const std::string a = value(depth - 1), b = chance(50) ? small() : value(depth - 1);
        const std::string form = chance(50) ? pick({"({0} + {1})", "({0} - {1})", "({2} * {0})", "({0} / {2})"})
                                            : pick({"({0} * {1})",
                                                    "({0} / {1})",
                                                    "({0} % {1})",
                                                    "mod({0}, {1})",
                                                    "floordiv({0}, {1})",
                                                    "mod({0}, n)",
                                                    "min({0}, {1})",
                                                    "max({0}, {1})",
                                                    "clamp({0}, 0, m - 1)",
                                                    "abs({0})",
                                                    "(n - 1 - {0})",
                                                    "({0} >> {2})",
                                                    "({0} << {2})",
                                                    "({0} & {1})",
                                                    "({0} | {1})",
                                                    "({0} ^ {1})",
                                                    "({0} & ~{2})",
                                                    "(~{0})",
                                                    "(-{0})",
                                                    "i64(u8({0}))",
                                                    "i64(i8({0} * 50))",
                                                    "i64(i32({0}) + t)",
                                                    "i64(u32({0}) - 1u)",
                                                    "({0} * s + {1})",
                                                    "round_shift({0}, {2})",
                                                    "({3} ? {0} : {1})"});
        return fmt::format(fmt::runtime(form), a, b, small(), form.find("{3}") == std::string::npos ? "" : condition());
    }

    std::string condition() {
        const std::string left = value(1), op = pick({"<", "<", "<=", ">", ">=", "==", "!="});
        const std::string test = fmt::format("{} {} {}", left, op, chance(50) ? leaf() : pick({"0", "1", "n", "m"}));
        if (!chance(20)) return test;
        const std::string connective = pick({"&&", "||"});
        return fmt::format("({} {} {})", test, connective, condition());
    }

    std::string index() { return chance(35) ? pick(indices) : value(chance(70) ? 1 : 2); }

    std::string statement(bool in_for) {
        std::string text;
        if (in_for && chance(30)) {
            const std::string test = condition();
            text += fmt::format("if ({}) {};\n", test, pick({"break", "continue"}));
        }
        if (chance(10)) text += fmt::format("if ({}) return;\n", condition());
        if (chance(20)) {
            text += fmt::format("i64 v = {};\n", index());
            if (chance(50)) text += "if (" + condition() + ") ";
            text += fmt::format("v = {};\n", index());
            indices.emplace_back("v");
        }
        if (chance(40)) text += fmt::format("if ({}) ", condition());
        const std::string target = index(), source = index();
        return text + fmt::format("y({}) = x({}){};\n", target, source, chance(30) ? " + y(" + index() + ")" : "");
    }

    std::string stage() {
        indices = {"i"};
        if (chance(50)) return "foreach (i : n) {\n" + statement(false) + "}\n";
        const std::string range = pick({"m", "2", "-1 .. 2", "i + 1", "i .. n"});
        const std::string loop = pick({"for (j : {})", "for (j : {})", "foreach (j : {})",
                                       "for (i64 j = 0; j < m; j++)", "for (i64 j = i; j >= 0; j -= 2)"});
        indices.emplace_back("j");
        const std::string body = statement(loop[3] == ' ');
        return fmt::format("foreach (i : n) {} {{\n{}}}\n", fmt::format(fmt::runtime(loop), range), body);
    }
};

using Names = std::map<std::string, int64_t>;

struct Touch {
    Expr access;
    bool writes, strays, lands; ///< `lands` if it reaches `element`
    int64_t element;
    std::vector<std::pair<int, int64_t>> point; ///< each foreach around it, and its index
    Names indices;
};

/// Runs a kernel in spite of its Requires, and notes what it touches. It shares only the arithmetic with the compiler.
class Trace {
public:
    Trace(const ir::Kernel& kernel, const Names& launch, uint64_t seed) : seed(seed) {
        for (const auto& variables : {kernel.sizes, kernel.arguments})
            for (const ir::Var& variable : variables)
                if (launch.contains(variable->name))
                    values[variable] = ir::from_integer(launch.at(variable->name), variable->type);
        run(kernel.body);
    }

    std::vector<Touch> touches;
    bool refused = false, refused_by_user = false, refused_as_outside = false;

private:
    enum class Flow : uint8_t { Next, Break, Continue };
    uint64_t seed;
    std::map<ir::Var, ir::Scalar> values;
    std::vector<std::pair<int, int64_t>> point;
    Names indices;
    int foreaches = 0;

    static int64_t redirected(ir::Border border, int64_t index, int64_t size) {
        if (border == ir::Border::Clamp) return std::clamp<int64_t>(index, 0, size - 1);
        const int64_t period = border == ir::Border::Wrap ? size : std::max<int64_t>(2 * size - 2, 1);
        const int64_t place = (index % period + period) % period;
        return place < size ? place : period - place;
    }

    ir::Scalar touch(const Expr& access, bool writes) {
        const int64_t index = value(access->operands[0]).integer(),
                      size = value(access->variable->dimensions[0]).integer();
        const bool strays = index < 0 || index >= size;
        const ir::Border border = writes ? ir::Border::None : access->access.border;
        const bool moves = strays && size > 0 && border != ir::Border::None && border != ir::Border::Value;
        touches.push_back({access, writes, strays, !strays || moves, moves ? redirected(border, index, size) : index,
                           point, indices});
        return ir::from_integer(static_cast<int64_t>((seed + 5) * static_cast<uint64_t>(index + 3) % 7) - 2,
                                access->type);
    }

    ir::Scalar value(const Expr& expr) {
        const ir::Operands& operands = expr->operands;
        switch (expr->op) {
        case Op::Constant: return expr->value;
        case Op::Load: return operands.empty() ? values.at(expr->variable) : touch(expr, false);
        case Op::Select: return value(operands[value(operands[0]).bits != 0 ? 1 : 2]);
        case Op::And: return value(operands[0]).bits != 0 ? value(operands[1]) : ir::Scalar{0};
        case Op::Or: return value(operands[0]).bits != 0 ? ir::Scalar{1} : value(operands[1]);
        default: break;
        }
        ir::Scalar given[3];
        for (size_t k = 0; k < operands.size(); k++) given[k] = value(operands[k]);
        return ir::find_operation(expr->op, expr->type, operands[0]->type, expr->text)(given[0], given[1], given[2]);
    }

    void loop(const ir::Axis& axis, const ir::Block& body, bool parallel) {
        const int instance = foreaches++;
        for (int64_t at = value(axis.begin).integer(), end = value(axis.end).integer(); at < end; at++) {
            values[axis.index] = ir::from_integer(at, axis.index->type);
            indices[axis.index->name] = at;
            if (parallel) point.emplace_back(instance, at);
            const Flow flow = run(body);
            if (parallel) point.pop_back();
            if (flow == Flow::Break) break;
        }
        indices.erase(axis.index->name);
    }

    Flow run(const ir::Block& block) {
        for (const ir::Stmt& stmt : block)
            if (const Flow flow = run(stmt); flow != Flow::Next) return flow;
        return Flow::Next;
    }

    Flow run(const ir::Stmt& stmt) {
        if (const auto* branch = stmt.as<ir::If>())
            return run(value(branch->condition).bits != 0 ? branch->then : branch->otherwise);
        if (const auto* declaration = stmt.as<ir::Declare>())
            values[declaration->variable] = declaration->value ? value(declaration->value) : ir::Scalar{};
        if (const auto* store = stmt.as<ir::Store>()) {
            const ir::Scalar stored = value(store->value);
            if (store->target->operands.empty())
                values[store->target->variable] = stored;
            else
                touch(store->target, true);
        }
        if (const auto* steps = stmt.as<ir::For>()) loop(steps->axis, steps->body, false);
        if (const auto* points = stmt.as<ir::Foreach>()) loop(points->axes[0], points->body, true);
        if (const auto* repeat = stmt.as<ir::While>())
            while (value(repeat->condition).bits != 0)
                if (run(repeat->body) == Flow::Break) break;
        if (const auto* requirement = stmt.as<ir::Require>(); requirement && value(requirement->condition).bits == 0) {
            (requirement->message.starts_with("require") ? refused_by_user : refused) = true;
            refused_as_outside |= requirement->message.find("outside") != std::string::npos;
        }
        return stmt.is<ir::Break>() ? Flow::Break : stmt.is<ir::Continue>() ? Flow::Continue : Flow::Next;
    }
};

bool at_different_points(const Touch& a, const Touch& b) {
    const auto [one, other] = std::mismatch(a.point.begin(), a.point.end(), b.point.begin(), b.point.end());
    return one != a.point.end() && other != b.point.end() && one->first == other->first;
}

bool is_of(const Touch& touch, const char* name) { return touch.access->variable->name == name; }

/// Whether a write and another touch pass `test` on one element.
template <class Test>
bool any_pair(const Trace& trace, const Test& test) {
    for (const Touch& write : trace.touches)
        for (const Touch& other : trace.touches)
            if (write.writes && write.lands && other.lands && write.element == other.element && test(write, other))
                return true;
    return false;
}

bool races(const Trace& trace) {
    return any_pair(trace, [](const Touch& write, const Touch& other) {
        return is_of(other, "y") && !write.access->access.unique && at_different_points(write, other);
    });
}

/// An access that would need a check, or an element that is not there.
bool is_bad(const Touch& touch) {
    const ir::Border border = touch.writes ? ir::Border::None : touch.access->access.border;
    return !touch.lands && border != ir::Border::Value;
}

/// The `name = value` pairs in a part of a message.
Names names_in(const std::string& text) {
    Names names;
    for (size_t at = text.find(" = "); at != std::string::npos; at = text.find(" = ", at + 1))
        names[text.substr(at - 1, 1)] = std::atoll(text.c_str() + at + 3);
    return names;
}

bool is_at(const Touch& touch, const Names& example) {
    return std::all_of(touch.indices.begin(), touch.indices.end(), [&](const auto& index) {
        return !example.contains(index.first) || example.at(index.first) == index.second;
    });
}

struct Tally {
    int proved = 0, left = 0, accepted = 0, refused = 0, stray_examples = 0, race_examples = 0, in_place = 0,
        out_reads = 0;
};

class Comparison {
public:
    Comparison(const CheckedModule& checked, bool uses_data, Tally& tally)
        : checked(checked), kernel(checked.module.kernels.at(0)), uses_data(uses_data), tally(tally) {}

    void check(uint64_t seed) {
        for (const Diagnostic& diagnostic : checked.diagnostics.all()) check_example(diagnostic);
        std::mt19937_64 random(seed);
        constexpr int64_t extremes[] = {INT64_MAX, INT64_MIN, INT64_MAX - 1, INT64_MIN + 2,
                                        INT32_MAX, INT32_MIN, 1LL << 62,     1LL << 32};
        for (int launch = 0; launch < 40; launch++) {
            const bool extreme = launch % 5 == 4;
            const auto argument = [&] {
                return extreme && random() % 3 != 0 ? extremes[random() % 8] : static_cast<int64_t>(random() % 9) - 3;
            };
            const Names names{{"n", random() % 6}, {"m", random() % 7}, {"s", argument()}, {"t", argument()}};
            INFO("n = ", names.at("n"), ", m = ", names.at("m"), ", s = ", names.at("s"), ", t = ", names.at("t"));
            check_launch(Trace(kernel, names, random()), extreme);
        }
    }

private:
    const CheckedModule& checked;
    const ir::Kernel& kernel;
    bool uses_data;
    Tally& tally;

    bool has_error(std::string_view kind) const {
        const auto& all = checked.diagnostics.all();
        return std::any_of(all.begin(), all.end(), [&](const Diagnostic& error) { return error.kind.name == kind; });
    }

    void check_launch(const Trace& trace, bool extreme) {
        if (trace.refused_by_user) return;
        if (trace.refused) {
            tally.refused++;
            // What the prover cannot follow may spare a launch that could have met a race or an empty buffer.
            if (!extreme && (trace.refused_as_outside || (!uses_data && is_straight() && has_linear_conditions())))
                REQUIRE_MESSAGE((races(trace) || std::any_of(trace.touches.begin(), trace.touches.end(), is_bad)),
                                "a good launch is refused");
            return;
        }
        tally.accepted++;
        for (const Touch& touch : trace.touches) {
            const bool proved = touch.access->access.unproved == 0;
            (proved ? tally.proved : tally.left)++;
            if (proved && touch.strays) FAIL("a proved access strays: ", touch.access->location.text());
            if (!touch.writes && touch.access->access.border != ir::Border::None && is_bad(touch))
                FAIL("an empty buffer is read");
        }
        if (!has_error("race") && !has_error("unproved-race")) REQUIRE_MESSAGE(!races(trace), "a race is accepted");
        for (const Diagnostic& error : checked.diagnostics.all())
            if (error.kind.name == "read-before-write") check_out_read(trace, error);
        check_in_place(trace);
    }

    bool is_straight() const {
        const std::string& text = checked.files[0]->text;
        return text.find("break") == std::string::npos && text.find("for (i64") == std::string::npos &&
               text.find("return") == std::string::npos;
    }

    bool has_linear_conditions() const {
        const std::string& text = checked.files[0]->text;
        const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
        const auto curves = {" & ", " | ", " ^ ", " * ", " / ", " % ", "mod(", "floordiv(", "u32("};
        return !(has("if (") || has(" ? ")) || std::none_of(curves.begin(), curves.end(), has);
    }

    void check_out_read(const Trace& trace, const Diagnostic& error) {
        tally.out_reads++;
        REQUIRE_MESSAGE(!any_pair(trace,
                                  [&](const Touch& write, const Touch& read) {
                                      return read.access->location == error.location && &write < &read &&
                                             !at_different_points(write, read);
                                  }),
                        "a write does precede the read");
    }

    void check_in_place(const Trace& trace) {
        for (const ir::InPlace& pair : kernel.in_place) {
            REQUIRE(pair.first->name + pair.second->name == "xy");
            tally.in_place++;
            REQUIRE_MESSAGE(!any_pair(trace,
                                      [](const Touch& write, const Touch& read) {
                                          return is_of(read, "x") &&
                                                 (&write < &read || at_different_points(write, read));
                                      }),
                            "x and y cannot be the same memory");
        }
    }

    void check_example(const Diagnostic& error) {
        const std::string& message = error.message;
        const size_t when = message.find(" when ");
        if (when == std::string::npos || uses_data || !is_straight()) return;
        Names launch = names_in(message.substr(when));
        launch.insert({{"n", 1}, {"m", 1}, {"s", 0}, {"t", 1}});
        if (launch.at("n") > 300 || launch.at("m") > 300) return;
        const Trace trace(kernel, launch, 0);
        if (error.kind.name == "out-of-bounds") {
            tally.stray_examples++;
            REQUIRE_MESSAGE(std::any_of(trace.touches.begin(), trace.touches.end(),
                                        [&](const Touch& touch) {
                                            return touch.access->location == error.location && touch.strays &&
                                                   is_at(touch, launch);
                                        }),
                            "the example does not stray");
        } else if (error.kind.name == "race") {
            tally.race_examples++;
            const size_t first = message.find(": ("), middle = message.find(')', first);
            const Names one = names_in(message.substr(first, middle - first)),
                        other = names_in(message.substr(middle, when - middle));
            const auto is_example = [&](const Touch& a, const Touch& b) {
                return is_of(b, "y") && at_different_points(a, b) &&
                       ((is_at(a, one) && is_at(b, other)) || (is_at(a, other) && is_at(b, one)));
            };
            // Points whose writes both stray are said to meet as well.
            if (std::none_of(trace.touches.begin(), trace.touches.end(), is_bad))
                REQUIRE_MESSAGE(any_pair(trace, is_example), "the example's points do not meet");
        }
    }
};

uint64_t setting(const char* name, uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : std::stoull(text);
}

} // namespace

TEST_CASE("the prover agrees with brute force") {
    const uint64_t first = setting("KGENC_PROVER_SEED", 1), count = setting("KGENC_PROVER_KERNELS", 300);
    Tally tally;
    for (uint64_t seed = first; seed < first + count; seed++) {
        Generator generator(seed);
        const std::string source = generator.kernel();
        const CheckedModule checked = run_front_end({.path = "random.kg", .text = source});
        INFO("seed ", seed, "\n", source, checked.diagnostics.render(false));
        for (const Diagnostic& error : checked.diagnostics.all()) {
            const std::string_view kind = error.kind.name;
            REQUIRE((kind == "out-of-bounds" || kind.ends_with("race") || kind == "read-before-write" ||
                     error.severity == Severity::Warning));
        }
        Comparison(checked, generator.uses_data(), tally).check(seed);
    }
    if (count < 300) return;
    // Each kind of verdict must have been put to the test.
    for (const int seen : {tally.proved, tally.left, tally.accepted, tally.refused, tally.stray_examples,
                           tally.race_examples, tally.in_place, tally.out_reads})
        CHECK(seen > 0);
    if (std::getenv("KGENC_PROVER_KERNELS") != nullptr)
        MESSAGE(tally.accepted, " launches accepted, ", tally.refused, " refused; ", tally.proved, " proved accesses; ",
                tally.stray_examples, " examples of strays, ", tally.race_examples, " of races; ", tally.in_place,
                " launches in place");
}
