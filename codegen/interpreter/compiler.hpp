#pragma once
// Turns IR into register code.
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/interpreter/program.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc::interpreter {

class Compiler {
public:
    Compiler(Program& program, const Bindings& bindings, Arrays& buffers);

    void compile(ir::Statements block);
    /// Gives the register that holds the value, which may be a variable's own.
    Register value(const ir::Expr& expr);
    Array& array_of(const ir::Var& variable);
    size_t emit(const Instruction& instruction);

private:
    /// A function, compiled for the arrays that it is given by reference.
    struct Instance {
        uint32_t entry = 0;
        Register return_address = zero, result = zero;
        std::vector<Register> parameters; ///< those passed by value
    };
    struct Loop {
        std::vector<size_t> breaks, continues;
    };
    /// What the jumps in the body being compiled lead to. See Note [Doubt] in compile_statements.cpp for the flags.
    struct Frame {
        Loop* loop = nullptr;
        std::vector<size_t> returns;
        Register result = zero;
        Register loop_doubt = zero, function_doubt = zero;
    };

    Program& program;
    const Bindings& bindings;
    std::map<ir::Var, Array*> places;
    std::map<std::pair<const ir::Function*, std::vector<const Array*>>, Instance> instances;
    Frame frame;
    Location location;

    Register allocate(int64_t count = 1);
    Register constant(ir::Scalar value);
    Array& new_array(const ir::Var& variable);
    uint32_t here() const { return static_cast<uint32_t>(program.code.size()); }
    /// Makes an earlier jump lead to the next instruction.
    void land(size_t jump) { program.code[jump].target = here(); }
    void land(const std::vector<size_t>& jumps);

    void evaluate_into(Register to, const ir::Expr& expr);
    Register copy_of(const ir::Expr& expr);
    /// A Load that stands for what a register holds.
    ir::Expr held(Register source, ir::Type type);
    /// Of a scalar, or of an element of a local array at constant indices.
    std::optional<Register> register_of(const ir::Expr& access);
    Site& site_of(const ir::Expr& access);
    void apply(Register to, const ir::Expr& expr);
    void choose(Register to, const ir::Expr& condition, const ir::Expr& then, const ir::Expr& otherwise);
    std::vector<Register> pass(const std::vector<ir::Expr>& arguments);
    Register call(const ir::Function& function, const std::vector<ir::Expr>& arguments,
                  const std::vector<Register>& values);
    Instance instantiate(const ir::Function& function, const std::vector<ir::Expr>& arguments);

    Register doubt_flag(const ir::Stmt& stmt);
    void doubt(Register flag, Register decision);
    void settle_doubt(Register flag, ir::Statements region, Register result = zero);
    void spoil(const ir::Expr& access, const ir::VarSet& varying);

    void loop(std::span<const ir::Axis> axes, const ir::Expr& step, Register flag, ir::Callback<void()> body);
    void loop_body(const ir::Block& body, Loop& jumps, Register flag);

    void declare_buffer(const ir::Var& buffer);
    void compile(const ir::Declare& node);
    void compile(const ir::Store& node);
    void compile(const ir::Evaluate& node);
    void compile(const ir::If& node, Register flag);
    void compile(const ir::For& node, Register flag);
    void compile(const ir::While& node, Register flag);
    void compile(const ir::Break& node);
    void compile(const ir::Continue& node);
    void compile(const ir::Return& node);
    void compile(const ir::Foreach& node, Register flag);
    void compile(const ir::Reduction& node, Register flag);
    void compile(const ir::Require& node);
    static void compile(const ir::Barrier& node);
    void compile(const ir::Transfer& node);
    static void compile(const ir::Launch& node);
};

} // namespace kgenc::interpreter
