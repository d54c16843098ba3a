#pragma once
// The state of printing one function. Only the printer's own files include this.
#include "backends/c/printer.hpp"

namespace kgenc::c {

void append_wrapped(std::string& text, std::string_view line, int depth);

class FunctionPrinter {
public:
    FunctionPrinter(Printer& file, const ir::Block& body);

    /// With "@" for its name.
    std::string definition(const ir::Function& function);
    std::string braces(const ir::Block& body, const std::vector<std::string>& reserved);

private:
    /// An expression's text, and how tightly it binds, in C's order.
    struct Text {
        std::string text;
        int precedence = 16;
        ir::Op op = ir::Op::Constant;
    };

    Printer& file;
    const Dialect& dialect;
    Scope scope;
    std::map<ir::Var, std::string> names;
    ir::VarSet written, pointers;
    std::string out;
    int depth = 1;

    // print_expressions.cpp
    std::string name_of(const ir::Var& variable);
    /// Text whose type in C is the expression's, once promoted.
    Text typed(const ir::Expr& expr);
    /// Text that may have a narrower type, for where C converts it anyway.
    Text loose(const ir::Expr& expr);
    Text element(const ir::Expr& access);
    Text address(const ir::Expr& access);
    Text infix(const ir::Expr& expr);
    Text choice(const ir::Expr& expr);
    std::string condition(const ir::Expr& expr);
    std::string arguments(const ir::Expr& call);

    // print_statements.cpp
    void line(std::string_view text);
    bool is_pointer(const ir::Var& buffer) const;
    std::string declarator(const ir::Var& variable, bool is_parameter);
    std::string parameter(const ir::Var& variable, bool of_entry);
    void statements(const ir::Block& block);
    void nested(const std::string& head, const ir::Block& block);
    /// Empty for a statement that takes more than a line.
    std::string simple(const ir::Stmt& stmt);
    std::string declaration(const ir::Declare& declaration);
    std::string assignment(const ir::Store& store);
    void branch(const ir::If& stmt, const std::string& before);
    void loop(const ir::For& stmt);
    void launch(const ir::Launch& stmt);
};

} // namespace kgenc::c
