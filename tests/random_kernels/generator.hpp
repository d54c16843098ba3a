#pragma once
// Writes random kernels that are well typed and free of races by construction. Arguments, tables and functions are
// made up at the moment that an expression wants one.
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"
#include "runner/verify/random.hpp"
#include "tests/random_kernels/draft.hpp"

#include <deque>
#include <optional>
#include <source_location>

namespace kgenc::fuzz {

using ir::Type;
using Text = std::string;

/// The type of a value.
struct Form {
    Type type = Type::Void;
    std::vector<int64_t> extents;

    Text brackets() const;
    Text declare(const Text& name) const { return fmt::format("{} {}{}", name_of(type), name, brackets()); }
    Form of(Type other) const { return {other, extents}; }
    bool operator==(const Form&) const = default;
};

struct Local {
    Text name;
    Form form;
    bool assignable = false;
};

struct Index {
    Text name;
    Text size;                  ///< that it stays below, if any
    bool whole = false;         ///< its range is spelt as `size`
    int64_t begin = 0, end = 0; ///< of a constant range
    bool parallel = false;
};

/// `scale * size + halo` long.
struct Dimension {
    Text size;
    int64_t scale = 1, halo = 0;
    /// While points write the buffer, each keeps to `scale` elements from `pin`, which depends on the index `owner`.
    Text owner, pin;
    Text slide; ///< what a filter's loop adds to a read's index

    Text length() const;
};

struct Buffer {
    Text name;
    Form form;
    Text direction; ///< or "temp"
    std::vector<Dimension> dimensions;
    Text attributes;
    Text combine; ///< of a `reduce` buffer
    bool has_border = false, readable = true;

    Text declaration() const;
};

/// An index of a nest, whose `range` lies below `length`.
struct NestAxis {
    Text name, length, range;
};

/// What a statement can see and may do.
struct Scope {
    std::vector<Local> locals;
    std::vector<Index> indices;
    std::optional<Form> result; ///< in a function
    int nesting = 0, foreach_depth = 0;
    bool in_loop = false;
};

class Generator {
public:
    /// Everything that it declares starts with `name`.
    Generator(Text name, uint64_t seed);

    /// A draft of the kernel, after what it uses.
    Text kernel(bool may_call = true);

private:
    struct Option {
        int weight;
        ir::Callback<Text()> write;
    };

    Text name;
    uint64_t seed;
    Random random;
    std::vector<Type> palette;
    std::vector<Text> sizes;
    int depth = 0; ///< of expressions
    int fuel = 0;  ///< operations and statements that may still be written
    int names = 0;
    bool bare_names = false, last_stage = false;

    Scope scope;
    std::deque<Buffer> buffers;
    std::vector<Local> values, tables;
    Text declarations;
    const Buffer* focus = nullptr; ///< what most leaves of a pattern read

    // In generate_kernel.cpp.
    /// Each kernel goes without some of the options at each place, which lets the rare ones pile up in others.
    /// A place is known by its line, so an edit that moves one changes the kernel of every seed.
    Text choose(std::initializer_list<Option> options, std::source_location place = std::source_location::current());
    bool one_in(int64_t count) { return random.below(count) == 0; }
    int64_t between(int64_t low, int64_t high) { return low + random.below(high - low + 1); }
    Text pick(std::initializer_list<std::string_view> words) { return Text(random.one_of(words)); }
    Text fresh(std::string_view stem) { return fmt::format("{}{}", stem, names++); }
    Type stored_type();
    Type integer_type();
    Form any_form();
    Text stage();
    Text implicit_points();
    Text kernel_call();
    Text requirement();

    // In generate_statements.cpp.
    Text statements(int64_t most);
    Text statement();
    /// Gives what `write` does, and then forgets the names that it declared.
    Text scoped(ir::Callback<Text()> write);
    Text block(ir::Callback<Text()> ending);
    Text block();
    Text declaration();
    Text assignment(const Text& place, const Form& form);
    Text assignment();
    Text old_value();
    Text jump();
    Text loop(ir::Callback<Text()> body);
    Text foreach_statement();
    /// The last `count` indices in scope are those of `ranges`.
    Text points(const Text& ranges, size_t count, ir::Callback<Text()> body);
    Text range_over(const Text& size, bool parallel);
    Text serial_range(bool may_be_wide = true);
    int wide_ranges() const;
    Text function(const Form& result, const std::vector<Form>& parameters, const Text& first_direction = "");
    Text procedure_call();

    // In generate_expressions.cpp.
    Text value(const Form& form, int levels);
    Text value(const Form& form) { return value(form, depth); }
    Text condition() { return value({Type::Bool}, std::min(depth, 2)); }
    Text literal(Type type);
    Text list(const Form& form, ir::Callback<Text()> element, size_t axis = 0);
    Text second_operand(const Form& form, int levels);
    Text leaf(const Form& form);
    Text fit(Text text, Form from, const Form& to);
    Text subscript(int64_t extent);
    Text table_read(const Form& form);
    Text by_value(const Form& form);
    Text operation(const Form& form, int levels);
    Text bool_operation(int levels);
    Text integer_operation(const Form& form, int levels);
    Text float_operation(const Form& form, int levels);
    Text conversion(const Form& form, int levels);
    Text reduction(const Form& form, int levels);
    Text fold(const Form& form, const Text& operands);
    Text call(const Form& form, int levels);

    // In generate_patterns.cpp.
    Text pattern();
    Buffer& new_focus(const Form& form);
    Buffer& new_window(const Form& form);
    Text points_over(std::vector<Text> over, ir::Callback<Text()> body);
    Text total_by_loop(const Text& size, const Form& form);
    Text reduction_over(const Text& size);
    Text pixel_value(int levels);
    Text pixel_stage();
    Text filter();
    Text box_weight(const std::vector<Index>& taps);
    Text boxes();

    // In generate_chains.cpp.
    Text whole_points(const std::vector<Text>& lengths, ir::Callback<Text(std::vector<Text>)> body);
    Text two_filters();
    Text enlargement();
    Text small_product();
    Text block_totals();
    Text filled_rows();
    Text scan();

    // In generate_idioms.cpp.
    Text counting(const Text& counter, const Text& low, const Text& high);
    static Text folded_index(const Text& name, const Text& point, const Text& offset, const Text& size, int64_t rule);
    Text sorting(const Text& array, int64_t count, const Form& form);
    Text window_by_hand();

    // In generate_nests.cpp.
    std::vector<NestAxis> nest_axes();
    Text dependent_range(const NestAxis& axis, const NestAxis& outer);
    std::pair<Text, Text> read_dimension(const NestAxis& axis);
    Text nest_element(std::vector<NestAxis> axes, Buffer buffer, bool may_meet);
    Text nest_term(const std::vector<NestAxis>& axes, const Form& form);
    Text nest_total(std::span<const NestAxis> axes, const Local& total, const Text& term);
    Text nest_sweeps(const std::vector<NestAxis>& axes, const Form& wide, const Text& term);
    Text nest_parts(const std::vector<NestAxis>& axes, const Form& form, const Text& term);
    static Text nest_points(const std::vector<NestAxis>& axes, const Text& body);
    Text nest();

    // In generate_loops.cpp.
    Text turn_test(const Text& term, const Text& place);
    Text turn_step(const Text& term, Type type, const Text& place, std::vector<Local>& changed);
    Text turn_exit(const Text& term, Type type, const Text& place, std::vector<Local>& changed);
    Text long_loop();

    // In generate_buffers.cpp.
    Text border(Type type);
    Text layout(const Buffer& buffer, bool may_be_view);
    Buffer& new_input(const Form& wanted);
    Buffer& new_output();
    bool covers(const Buffer& buffer) const;
    bool owns(const Buffer& buffer) const;
    void pin(Dimension& dimension, const Index& index);
    void claim(std::span<const Index> indices);
    void release(std::span<const Index> indices);
    Text offset(int64_t low, int64_t high);
    Text loose_index(const Text& length, bool has_border);
    Text spelt_border(const Text& position, const Text& size);
    Text index_into(const Dimension& dimension, bool has_border);
    Text element(const Buffer& buffer, const std::vector<Text>& indices) const;
    Text element(const Buffer& buffer, bool writes);
    Text read(const Form& form);
    Text read_through_function(const Buffer& buffer);
    Text write();
    /// Stores to a whole element of a buffer. The point may go on to change that, or to copy it to another buffer.
    Text store_and_reuse(const Text& place, const Text& stored);
    Text scatter();
    Text combine();
};

} // namespace kgenc::fuzz
