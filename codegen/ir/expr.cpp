#include "codegen/ir/expr.hpp"

#include <algorithm>
#include <atomic>

namespace kgenc::ir {

namespace {

bool faults_itself(const ExprNode& node) {
    if (node.op == Op::Check) return true;
    if (node.op == Op::Load) return is_checked(node);
    if (!is_division(node.op) || !is_integer(node.type) || node.exact) return false;
    return node.operands[1]->op != Op::Constant || node.operands[1]->value == Scalar{};
}

void sum_up(ExprNode& node) {
    Contents all{.call = node.op == Op::Call,
                 .buffer = node.variable && node.variable->storage == Storage::Buffer,
                 .border = node.access.unproved != 0 || node.access.border != Border::None,
                 .fault = faults_itself(node)};
    OpSet ops = node.op;
    for (const Expr& operand : node.operands) {
        all.call |= operand->contents.call;
        all.buffer |= operand->contents.buffer;
        all.border |= operand->contents.border;
        all.fault |= operand->contents.fault;
        ops = ops | operand->ops;
    }
    node.contents = all;
    node.ops = ops;
}

/// The text follows the node, in the same block.
Counted<ExprNode>::Box* boxed(ExprNode&& node) {
    using Box = Counted<ExprNode>::Box;
    const std::string_view text = node.text;
    char* const block = static_cast<char*>(operator new(sizeof(Box) + text.size()));
    Box* const box = new (block) Box{1, std::move(node)};
    if (!text.empty()) box->value.text = {block + sizeof(Box), text.copy(block + sizeof(Box), text.size())};
    sum_up(box->value);
    return box;
}

} // namespace

Expr::Expr(ExprNode&& node) : node(boxed(std::move(node))) {}

Var::Var(Variable variable) : node(new Counted<Variable>::Box{1, std::move(variable)}) {
    static std::atomic<uint64_t> made{0};
    serial = ++made;
}

int64_t Variable::elements() const {
    int64_t product = 1;
    for (const int64_t extent : extents) product *= extent;
    return product;
}

bool is_checked(const ExprNode& access) {
    const Access& how = access.access;
    if (how.unchecked) return false;
    if (access.variable->layout == Layout::View) return true;
    return (how.border == Border::None ? how.unproved : how.unproved >> access.variable->dimensions.size()) != 0;
}

bool same(const Expr& a, const Expr& b) {
    if (a.get() == b.get()) return true;
    return a && b && a->op == b->op && a->type == b->type && a->value == b->value && a->variable == b->variable &&
           a->precise == b->precise && a->access.border == b->access.border && a->function == b->function &&
           a->text == b->text &&
           std::equal(a->operands.begin(), a->operands.end(), b->operands.begin(), b->operands.end(), same);
}

} // namespace kgenc::ir
