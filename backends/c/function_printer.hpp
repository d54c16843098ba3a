#pragma once
// The state of printing one function. Only the printer's own files include this.
#include "backends/c/printer.hpp"
#include "codegen/ir/id_map.hpp"

namespace kgenc::c {

void append_wrapped(std::string& text, std::string_view line, int depth);

class FunctionPrinter {
public:
    FunctionPrinter(Printer& file, const ir::Block& body);
    FunctionPrinter(const FunctionPrinter&) = delete;
    ~FunctionPrinter();

    /// With "@" for its name.
    std::string definition(const ir::Function& function);
    std::string braces(const ir::Block& body, const std::vector<std::string>& reserved);

private:
    /// How tightly an expression's text binds, in C's order.
    struct Binding {
        int precedence = 16;
        ir::Op op = ir::Op::Constant;
    };

    Printer& file;
    const Dialect& dialect;
    Scope scope;
    ir::IdMap<std::string_view> names;
    ir::VarSet written, pointers;
    std::string out;
    int depth = 1;
    /// The line so far, to which the functions below add.
    std::string text;

    template <class... Parts>
    void add(const Parts&... parts) {
        ((text += parts), ...);
    }
    /// Takes back what was added since the line had this length.
    std::string cut_from(size_t start);

    // print_expressions.cpp
    void name(const ir::Var& variable);
    /// Text whose type in C is the expression's, once promoted.
    Binding typed(const ir::Expr& expr);
    /// Text that may have a narrower type, for where C converts it anyway.
    Binding loose(const ir::Expr& expr);
    /// Either of those, in brackets if it binds less tightly than `least`, or is doubtful as an operand of `outer`.
    void operand(const ir::Expr& expr, bool is_typed, int least, ir::Op outer = ir::Op::Constant);
    void bracket_from(size_t start);
    Binding literal(ir::Type type, ir::Scalar value);
    Binding element(const ir::Expr& access);
    Binding address(const ir::Var& buffer, const ir::Expr& offset);
    Binding address(const ir::Expr& access);
    Binding prefix(const ir::Expr& expr);
    Binding infix(const ir::Expr& expr);
    Binding choice(const ir::Expr& expr);
    void subscripts(std::span<const ir::Expr> indices);
    void condition(const ir::Expr& expr);
    void arguments(const ir::Expr& call);
    void misalignment(const ir::Expr& place);

    // print_statements.cpp
    void end_line();
    void line(std::string_view whole);
    bool is_pointer(const ir::Var& buffer) const;
    std::string_view claim(const ir::Var& variable);
    void declarator(const ir::Var& variable, bool is_parameter);
    std::string parameter(const ir::Var& variable, bool of_entry);
    void statements(const ir::Block& block);
    /// Ends the line with a brace, and prints the block one level in.
    void nested(const ir::Block& block);
    /// False, with nothing added, for a statement that takes more than a line.
    bool simple(const ir::Stmt& stmt);
    void declaration(const ir::Declare& declaration);
    void assignment(const ir::Store& store);
    void transfer(const ir::Transfer& transfer);
    void branch(const ir::If& stmt);
    void loop(const ir::For& stmt);
    void launch(const ir::Launch& stmt);
};

} // namespace kgenc::c
