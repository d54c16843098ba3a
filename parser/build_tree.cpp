#include "parser/build_tree.hpp"

#include "parser/limits.hpp"
#include "parser/syntax_error.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace kgenc::syntax {
namespace {

using Nodes = std::span<const ParseNode>;

/// C's, the tightest highest.
int precedence(std::string_view sign) {
    constexpr std::pair<std::string_view, int> table[] = {
        {"*", 10}, {"/", 10}, {"%", 10}, {"+", 9},  {"-", 9}, {"<<", 8}, {">>", 8}, {"<", 7},  {"<=", 7},
        {">", 7},  {">=", 7}, {"==", 6}, {"!=", 6}, {"&", 5}, {"^", 4},  {"|", 3},  {"&&", 2}, {"||", 1}};
    for (const auto& [listed, level] : table)
        if (listed == sign) return level;
    throw std::logic_error("the grammar took an unknown operator");
}

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// An expression under construction.
struct Built {
    Expr expr;
    int depth = 0;

    void count(const Built& part) {
        depth = std::max(depth, part.depth + 1);
        if (depth > max_expression_depth) throw expression_too_deep(expr.focus);
    }
    void add(Built operand) {
        count(operand);
        expr.operands.push_back(std::move(operand.expr));
    }
};

class Builder {
public:
    explicit Builder(const SourceFile& file) : file(file) {}

    Name name(const ParseNode& node) const { return {text(node), place(node)}; }
    Expr expression(const ParseNode& node) const { return build(node).expr; }

    /// Of Variables, Constants, Temps or Params.
    void add_declarators(std::vector<Declarator>& into, const ParseNode& node) const {
        for (const ParseNode& child : Nodes(node.children).subspan(1)) {
            into.push_back(declarator(node.children[0], child));
            if (&child != &node.children[1]) continue;
            into.back().location.begin = node.begin;
            into.back().comment = comment(node);
        }
    }

    Routine routine(const ParseNode& node) const {
        Routine made{.comment = comment(node)};
        for (const ParseNode& child : node.children) {
            if (child.tag == Tag::Name) made.result = std::exchange(made.name, name(child));
            if (child.tag == Tag::Extent) made.result_extents.push_back(extent(child));
            if (child.tag == Tag::Parameter) made.parameters.push_back(parameter(child));
        }
        made.body = body(node.children.back(), 0);
        return made;
    }

private:
    Location place(const ParseNode& node) const { return {&file, node.begin, node.end}; }
    std::string text(const ParseNode& node) const { return file.text.substr(node.begin, node.end - node.begin); }

    /// The run of `///` lines just above a node. One that trails the code before it is about that code.
    std::string comment(const ParseNode& node) const {
        const auto lines = split_lines(std::string_view(file.text).substr(node.lead, node.begin - node.lead));
        const bool trails_code = node.lead > 0 && file.text[node.lead - 1] != '(';
        std::vector<std::string> run;
        for (size_t i = trails_code ? 1 : 0; i < lines.size(); i++) {
            const std::string_view line = trimmed(lines[i]);
            if (line.starts_with("///") && !line.starts_with("////"))
                run.emplace_back(line.substr(line.starts_with("/// ") ? 4 : 3));
            else if (line.empty() && i + 1 < lines.size())
                run.clear();
        }
        return join(run, "\n");
    }

    Built start(Expr::Kind kind, uint32_t begin, uint32_t end, const ParseNode& focus) const {
        const bool spelt = kind != Expr::Kind::List && kind != Expr::Kind::Subscript && kind != Expr::Kind::Conditional;
        return {{kind, {&file, begin, end}, place(focus), spelt ? text(focus) : ""}};
    }

    Built build(const ParseNode& node) const {
        Nodes parts = node.children;
        switch (node.tag) {
        case Tag::Number: return start(Expr::Kind::Number, node.begin, node.end, node);
        case Tag::Name: return start(Expr::Kind::Name, node.begin, node.end, node);
        case Tag::Group: return build(parts[0]);
        case Tag::List: return list(node);
        case Tag::Call: return call(node);
        case Tag::Subscripts: return subscripts(parts);
        case Tag::Prefixed: return prefixed(parts);
        case Tag::Infix: return infix(parts, 0);
        case Tag::Conditional: return conditional(parts);
        default: throw std::logic_error("the grammar took something else for an expression");
        }
    }

    Built list(const ParseNode& node) const {
        Built made = start(Expr::Kind::List, node.begin, node.end, node);
        for (const ParseNode& item : node.children) made.add(build(item));
        return made;
    }

    Built call(const ParseNode& node) const {
        Built made = start(Expr::Kind::Call, node.begin, node.end, node.children[0]);
        for (const ParseNode& argument : Nodes(node.children).subspan(1)) {
            const bool last = &argument == &node.children.back();
            const bool range = argument.tag == Tag::Binding;
            if (range ? last : !last && !made.expr.bindings.empty()) throw misplaced_range(place(argument));
            if (range)
                made.expr.bindings.push_back(binding(argument, made));
            else
                made.add(build(argument));
        }
        // Each range becomes a loop around the value.
        if (made.expr.bindings.size() > max_nesting) throw too_nested(made.expr.focus);
        return made;
    }

    Binding binding(const ParseNode& node, Built& owner) const {
        const auto end_of_range = [&](const ParseNode& end) {
            Built built = build(end);
            owner.count(built);
            return std::move(built.expr);
        };
        Binding made{name(node.children[0])};
        if (node.children.size() == 3) made.begin = end_of_range(node.children[1]);
        made.end = end_of_range(node.children.back());
        return made;
    }

    Built subscripts(Nodes parts) const {
        Built array = build(parts[0]);
        for (const ParseNode& index : parts.subspan(1)) {
            Built element = start(Expr::Kind::Subscript, parts[0].begin, index.end, index);
            element.add(std::move(array));
            element.add(build(index.children[0]));
            array = std::move(element);
        }
        return array;
    }

    Built prefixed(Nodes parts) const {
        Built operand = build(parts.back());
        for (size_t i = parts.size() - 1; i-- > 0;) {
            Built result = start(Expr::Kind::Unary, parts[i].begin, parts.back().end, parts[i]);
            result.add(std::move(operand));
            operand = std::move(result);
        }
        return operand;
    }

    /// Takes from `rest` an operand and every operator that binds tighter than `floor`.
    Built infix(Nodes& rest, int floor) const {
        const ParseNode& first = rest[0];
        Built left = build(first);
        rest = rest.subspan(1);
        while (!rest.empty()) {
            const ParseNode& sign = rest[0];
            const int level = precedence(text(sign));
            if (level <= floor) break;
            rest = rest.subspan(1);
            Built right = infix(rest, level);
            Built result = start(Expr::Kind::Binary, first.begin, std::prev(rest.data())->end, sign);
            result.add(std::move(left));
            result.add(std::move(right));
            left = std::move(result);
        }
        return left;
    }

    Built conditional(Nodes parts) const {
        Built otherwise = build(parts.back());
        for (size_t i = parts.size() - 1; i > 0; i -= 3) {
            Built result = start(Expr::Kind::Conditional, parts[i - 3].begin, parts.back().end, parts[i - 2]);
            result.add(build(parts[i - 3]));
            result.add(build(parts[i - 1]));
            result.add(std::move(otherwise));
            otherwise = std::move(result);
        }
        return otherwise;
    }

    std::vector<Expr> expressions(Nodes nodes) const {
        std::vector<Expr> made;
        for (const ParseNode& node : nodes) made.push_back(expression(node));
        return made;
    }

    Extent extent(const ParseNode& node) const {
        return {node.children.empty() ? std::nullopt : std::optional(expression(node.children[0])), place(node)};
    }

    Declarator declarator(const ParseNode& type, const ParseNode& node) const {
        Declarator made{.type = name(type), .name = name(node.children[0]), .location = place(node)};
        for (const ParseNode& part : node.children) {
            const Nodes inner = part.children;
            if (part.tag == Tag::Dimensions) made.dimensions = expressions(inner);
            if (part.tag == Tag::Extent) made.extents.push_back(extent(part));
            if (part.tag == Tag::Attribute)
                made.attributes.push_back({name(inner[0]), expressions(inner.subspan(1)), place(part)});
            if (part.tag == Tag::Value) made.value = expression(inner[0]);
        }
        if (made.extents.size() > max_nesting || (made.dimensions && made.dimensions->size() > max_nesting))
            throw too_nested(made.name.location);
        return made;
    }

    Declarator parameter(const ParseNode& node) const {
        const Nodes parts = Nodes(node.children).last(2);
        Declarator made = declarator(parts[0], parts[1]);
        made.location = place(node);
        made.comment = comment(node);
        if (node.children[0].tag == Tag::Direction) {
            const std::string word = text(node.children[0]);
            made.direction = word == "out" ? Direction::Out : word == "inout" ? Direction::InOut : Direction::In;
        }
        return made;
    }

    std::vector<Stmt> body(const ParseNode& node, int depth) const {
        std::vector<Stmt> made;
        for (const ParseNode& child : node.tag == Tag::Block ? Nodes(node.children) : Nodes(&node, 1))
            if (child.tag != Tag::Block || !child.children.empty()) made.push_back(statement(child, depth + 1));
        return made;
    }

    /// A statement with a body is placed at its keyword.
    Stmt compound(Stmt::Kind kind, const ParseNode& node, std::string_view keyword, const ParseNode& inside,
                  int depth) const {
        Stmt made{kind, {&file, node.begin, node.begin + static_cast<uint32_t>(keyword.size())}};
        if (depth > max_statement_depth) throw statement_too_deep(made.location);
        made.body = body(inside, depth);
        return made;
    }

    Stmt statement(const ParseNode& node, int depth) const {
        using enum Stmt::Kind;
        const Nodes parts = node.children;
        switch (node.tag) {
        case Tag::Variables: return declaration(Declare, node);
        case Tag::Constants: return declaration(Const, node);
        case Tag::Temps: return declaration(Temp, node);
        case Tag::Action: return action(node);
        case Tag::Require: return {Require, place(node), "", expressions(parts)};
        case Tag::Return: return {Return, place(node), "", expressions(parts)};
        case Tag::Break: return {Break, place(node)};
        case Tag::Continue: return {Continue, place(node)};
        case Tag::Block: return compound(Block, node, "{", node, depth);
        case Tag::Precise: return compound(Precise, node, "precise", parts[0], depth);
        case Tag::If: return branches(parts, depth);
        case Tag::While: return with_condition(compound(While, node, "while", parts[1], depth), parts[0]);
        case Tag::DoWhile: return with_condition(compound(DoWhile, node, "do", parts[0], depth), parts[1]);
        case Tag::For: return c_for(node, depth);
        case Tag::RangeFor: return range_loop(RangeFor, node, "for", depth);
        case Tag::Foreach: return range_loop(Foreach, node, "foreach", depth);
        default: throw std::logic_error("the grammar took something else for a statement");
        }
    }

    Stmt with_condition(Stmt made, const ParseNode& condition) const {
        made.operands.push_back(expression(condition));
        return made;
    }

    Stmt declaration(Stmt::Kind kind, const ParseNode& node) const {
        Stmt made{kind, place(node)};
        add_declarators(made.declarators, node);
        return made;
    }

    Stmt action(const ParseNode& node) const {
        Stmt made{node.children.size() == 1 ? Stmt::Kind::Call : Stmt::Kind::Assign, place(node)};
        for (const ParseNode& part : node.children) {
            if (part.tag == Tag::Operator)
                made.text = text(part);
            else
                made.operands.push_back(expression(part));
        }
        return made;
    }

    Stmt branches(Nodes parts, int depth) const {
        Stmt made = with_condition(compound(Stmt::Kind::If, parts[0], "if", parts[2], depth), parts[1]);
        if (parts.size() == 4) made.otherwise = body(parts[3], depth);
        if (parts.size() > 4) made.otherwise.push_back(branches(parts.subspan(3), depth + 1));
        return made;
    }

    Stmt c_for(const ParseNode& node, int depth) const {
        const Nodes parts = node.children;
        Stmt made = compound(Stmt::Kind::For, node, "for", parts.back(), depth);
        made.setup = body(parts[0], depth);
        made.operands = expressions(parts.subspan(1, parts.size() - 3));
        made.step = body(parts[parts.size() - 2], depth);
        return made;
    }

    Stmt range_loop(Stmt::Kind kind, const ParseNode& node, std::string_view keyword, int depth) const {
        const Nodes ranges = Nodes(node.children).first(node.children.size() - 1);
        Stmt made = compound(kind, node, keyword, node.children.back(), depth + static_cast<int>(ranges.size()) - 1);
        Built ends{{.focus = made.location}};
        for (const ParseNode& range : ranges) made.bindings.push_back(binding(range, ends));
        return made;
    }

    const SourceFile& file;
};

} // namespace

void add_declaration(Module& module, const SourceFile& file, const ParseNode& declaration) {
    const Builder builder(file);
    switch (declaration.tag) {
    case Tag::Params: return builder.add_declarators(module.params, declaration);
    case Tag::Constants: return builder.add_declarators(module.constants, declaration);
    case Tag::Function: return module.functions.push_back(builder.routine(declaration));
    case Tag::Kernel: return module.kernels.push_back(builder.routine(declaration));
    default: throw std::logic_error("the grammar took something else for a declaration");
    }
}

void add_definition(Module& module, const SourceFile& file, const ParseNode& name, const ParseNode& value) {
    const Builder builder(file);
    module.definitions.push_back({builder.name(name), builder.expression(value)});
}

} // namespace kgenc::syntax
