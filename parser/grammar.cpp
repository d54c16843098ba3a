// The only file that includes PEGTL. Three habits keep it fast on any input:
// - Every choice is settled by the next token or two, and what follows is `need`ed, so nothing is parsed twice.
// - Precedence is left to build_tree.cpp, so that an operand costs one descent instead of one for each level.
// - Nodes are made by the rule `node`, which undoes its work when it fails, as an action would not.
#include "parser/grammar.hpp"

#include "parser/limits.hpp"
#include "parser/syntax_error.hpp"

#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <tao/pegtl/rules.hpp>
#include <tao/pegtl/utf8.hpp>

#include <algorithm>

namespace kgenc::syntax {
namespace {

using namespace tao::pegtl;

/// The text, and all the state of a parse.
struct Input : memory_input<tracking_mode::lazy, eol::lf, const char*> {
    explicit Input(const SourceFile& file) : memory_input(file.text.data(), file.text.size(), ""), file(file) {}

    uint32_t offset() const { return static_cast<uint32_t>(current() - begin()); }
    void seek(uint32_t offset) { iterator() = begin() + offset; }

    const SourceFile& file;
    std::vector<ParseNode> nodes; ///< those that have no parent yet
    int nesting = 0;
    Location gap; ///< the last one skipped, since each alternative at a place skips the same
};

/// Consumes nothing when it fails.
template <class... Rules>
bool attempt(Input& in) {
    return parse<seq<Rules...>, nothing, normal, apply_mode::nothing, rewind_mode::required>(in);
}

template <size_t Size>
struct Text {
    constexpr Text(const char (&text)[Size]) { std::copy_n(text, Size, characters); }
    constexpr std::string_view view() const { return {characters, Size - 1}; }
    char characters[Size] = {};
};

// ---- Characters and tokens

template <Text Spelling>
struct exactly {
    static bool match(Input& in) {
        if (in.peek_char() != Spelling.characters[0]) return false;
        if (!std::string_view(in.current(), in.size()).starts_with(Spelling.view())) return false;
        in.bump(Spelling.view().size());
        return true;
    }
};

struct line_comment : seq<two<'/'>, star<utf8::not_one<'\n'>>> {};
struct block_comment : seq<string<'/', '*'>, until<string<'*', '/'>, utf8::any>> {};
struct blanks_and_comments : star<sor<space, line_comment, block_comment>> {};

void skip_gap(Input& in) {
    const uint32_t from = in.offset();
    if (in.gap.file && (from == in.gap.begin || from == in.gap.end)) return in.seek(in.gap.end);
    attempt<blanks_and_comments>(in);
    in.gap = {&in.file, from, in.offset()};
}

/// Rules that may come after blanks and comments, with none between them.
template <class... Rules>
struct token {
    static bool match(Input& in) {
        const uint32_t lead = in.offset();
        skip_gap(in);
        if (attempt<Rules...>(in)) return true;
        in.seek(lead);
        return false;
    }
};

template <Text Spelling>
using sign = token<exactly<Spelling>>;
template <Text Spelling>
using word = token<exactly<Spelling>, not_at<identifier_other>>;

/// An identifier that is no keyword, or one of a kind of keyword up to `Widest`.
template <WordKind Widest>
struct identifier_up_to {
    static bool match(Input& in) {
        const uint32_t from = in.offset();
        if (!attempt<identifier>(in)) return false;
        if (kind_of_word({in.begin() + from, in.current()}) <= Widest) return true;
        in.seek(from);
        return false;
    }
};

struct point : seq<one<'.'>, not_at<one<'.'>>> {}; // `0..3` is a range
template <class Digit>
struct fraction : sor<seq<plus<Digit>, point, star<Digit>>, seq<point, plus<Digit>>> {};
template <char... Letters>
struct exponent : seq<one<Letters...>, opt<one<'+', '-'>>, plus<digit>> {};
struct hex_prefix : seq<one<'0'>, one<'x', 'X'>> {};
struct hex_real : seq<hex_prefix, sor<fraction<xdigit>, plus<xdigit>>, exponent<'p', 'P'>> {};
struct decimal_real : sor<seq<fraction<digit>, opt<exponent<'e', 'E'>>>, seq<plus<digit>, exponent<'e', 'E'>>> {};
struct real : seq<sor<hex_real, decimal_real>, opt<one<'f', 'F'>>> {};
struct integer_suffix : sor<seq<one<'u', 'U'>, rep_opt<2, one<'l', 'L'>>>,
                            seq<rep_min_max<1, 2, one<'l', 'L'>>, opt<one<'u', 'U'>>>, one<'f', 'F'>> {};
struct binary_integer : seq<one<'0'>, one<'b', 'B'>, plus<one<'0', '1'>>> {};
struct integer : seq<sor<seq<hex_prefix, plus<xdigit>>, binary_integer, plus<digit>>, opt<integer_suffix>> {};
struct number_start : seq<opt<one<'.'>>, digit> {};
struct number : seq<at<number_start>, sor<real, integer>, not_at<sor<identifier_other, point>>> {};

struct step_sign : sor<two<'+'>, two<'-'>> {};
struct arithmetic_sign
    : sor<two<'<'>, two<'>'>, one<'+', '-', '*', '%', '&', '|', '^'>, seq<one<'/'>, not_at<one<'*'>>>> {};
struct assignment_sign : seq<opt<arithmetic_sign>, one<'='>, not_at<one<'='>>> {};
struct infix_sign
    : seq<not_at<sor<step_sign, assignment_sign>>,
          sor<two<'&'>, two<'|'>, arithmetic_sign, seq<one<'<', '>', '=', '!'>, one<'='>>, one<'<', '>'>>> {};
struct prefix_sign : seq<not_at<step_sign>, one<'-', '+', '!', '~'>> {};
template <char Open, char Close>
struct quoted : seq<one<Open>, star<utf8::not_one<Close, '\n'>>, one<Close>> {};

/// Any token, right or wrong. Only error messages use it.
struct loose_token : sor<seq<number_start, star<sor<exponent<'e', 'E', 'p', 'P'>, identifier_other, point>>>,
                         identifier, quoted<'"', '"'>, string<'/', '*'>, string<'-', '>'>, two<'.'>, step_sign,
                         assignment_sign, infix_sign, utf8::any, any> {};

// ---- Rules that build nodes, stop at an error and enforce limits

struct Stop {
    uint32_t lead; ///< the end of the last good token
    std::string_view expected;
};

template <Text Expected, class... Rules>
struct need {
    static bool match(Input& in) {
        if (attempt<Rules...>(in)) return true;
        throw Stop{in.offset(), Expected.view()};
    }
};

enum class Lone : uint8_t { Keep, Unwrap }; ///< whether an only child stands for its parent

void close_node(Input& in, ParseNode made, size_t first_child) {
    const auto first = in.nodes.begin() + static_cast<ptrdiff_t>(first_child);
    made.children.assign(std::make_move_iterator(first), std::make_move_iterator(in.nodes.end()));
    in.nodes.erase(first, in.nodes.end());
    in.nodes.push_back(std::move(made));
}

bool match_node(Input& in, Tag tag, Lone lone, bool (*match)(Input&)) {
    const uint32_t lead = in.offset();
    skip_gap(in);
    const uint32_t begin = in.offset();
    const size_t first_child = in.nodes.size();
    if (!match(in)) {
        while (in.nodes.size() > first_child) in.nodes.pop_back();
        in.seek(lead);
        return false;
    }
    if (lone == Lone::Keep || in.nodes.size() != first_child + 1)
        close_node(in, {tag, lead, begin, in.offset()}, first_child);
    return true;
}

template <Tag Made, class... Rules>
struct node {
    static bool match(Input& in) { return match_node(in, Made, Lone::Keep, attempt<Rules...>); }
};

template <Tag Made, class... Rules>
struct node_if_several {
    static bool match(Input& in) { return match_node(in, Made, Lone::Unwrap, attempt<Rules...>); }
};

Location next_character(Input& in) {
    skip_gap(in);
    return {&in.file, in.offset(), in.offset()};
}

template <class... Rules>
struct nested {
    static bool match(Input& in) {
        if (++in.nesting > max_nesting) throw too_nested(next_character(in));
        const bool matched = attempt<Rules...>(in);
        in.nesting--;
        return matched;
    }
};

/// `star`, but it stops early at a run of operators far longer than the depth that build_tree.cpp will allow.
template <class... Rules>
struct chain {
    static bool match(Input& in) {
        for (int links = 0; attempt<Rules...>(in); links++)
            if (links > 20 * max_expression_depth) throw expression_too_deep(next_character(in));
        return true;
    }
};

// ---- Expressions

struct comma : sign<","> {};
struct semicolon : need<"';'", sign<";">> {};
struct open_round : need<"'('", sign<"(">> {};
struct close_round : need<"')'", sign<")">> {};
struct close_items : need<"',' or ')'", sign<")">> {};

struct bare_name : token<identifier_up_to<WordKind::Name>> {};
struct name : node<Tag::Name, bare_name> {};
struct new_name : need<"a name", name> {};
struct bare_type : token<identifier_up_to<WordKind::Type>> {};
struct type : node<Tag::Name, bare_type> {};
template <class Sign>
struct op : node<Tag::Operator, Sign> {};

struct expression;
struct value : need<"an expression", expression> {};
struct binding : node<Tag::Binding, new_name, need<"':' and a range", sign<":">>, value, opt<sign<"..">, value>> {};
struct at_binding : at<token<identifier>, sign<":">> {};
struct argument : if_then_else<at_binding, binding, value> {};

template <class Item>
struct round_items : seq<sign<"(">, sor<sign<")">, seq<list<Item, comma>, close_items>>> {};

struct call_or_name : seq<node<Tag::Name, identifier_up_to<WordKind::Value>>, opt<round_items<argument>>> {};
struct call : node<Tag::Call, at<identifier, sign<"(">>, call_or_name> {};
struct group : node<Tag::Group, one<'('>, value, close_round> {};
struct value_list : node<Tag::List, one<'{'>, opt<list_tail<expression, comma>>, need<"',' or '}'", sign<"}">>> {};
struct primary : sor<node<Tag::Number, number>, call, call_or_name, group, value_list> {};
struct close_square : need<"']'", sign<"]">> {};
struct subscripts : node_if_several<Tag::Subscripts, primary, chain<node<Tag::Extent, one<'['>, value, close_square>>> {
};
struct prefixed
    : sor<subscripts, node<Tag::Prefixed, op<prefix_sign>, chain<op<prefix_sign>>, need<"an expression", subscripts>>> {
};
struct infix : node_if_several<Tag::Infix, prefixed, chain<op<infix_sign>, need<"an expression", prefixed>>> {};
struct choice : seq<op<one<'?'>>, value, need<"':'", sign<":">>, need<"an expression", infix>> {};
struct expression : nested<node_if_several<Tag::Conditional, infix, chain<choice>>> {};

// ---- Declarations with a type

struct extents : star<node<Tag::Extent, one<'['>, opt<expression>, close_square>> {};
struct dimensions : node<Tag::Dimensions, round_items<value>> {};
struct attributes : star<node<Tag::Attribute, name, opt<round_items<value>>>> {};
struct initial_value : node<Tag::Value, one<'='>, not_at<one<'='>>, value> {};

template <class... Rest>
struct declarators : seq<need<"a type", type>, list<node<Tag::Declarator, new_name, Rest...>, comma>> {};

struct variables : node<Tag::Variables, at<bare_type, token<identifier>>, declarators<extents, opt<initial_value>>> {};
struct constants : node<Tag::Constants, word<"const">, declarators<extents, need<"'=' and a value", initial_value>>> {};
struct params : node<Tag::Params, word<"param">, declarators<extents, opt<initial_value>>> {};
struct temps : node<Tag::Temps, word<"temp">,
                    declarators<need<"dimensions in round brackets", dimensions>, extents, attributes>> {};

struct direction : node<Tag::Direction, sor<word<"in">, word<"out">, word<"inout">, word<"const">>> {};
struct parameter : node<Tag::Parameter, opt<direction>, need<"a type", type>,
                        node<Tag::Declarator, new_name, opt<dimensions>, extents, attributes>> {};
struct parameters : sor<seq<sign<"(">, word<"void">, sign<")">>, need<"'('", round_items<parameter>>> {};

// ---- Statements

struct statement;
struct body : need<"a statement", statement> {};
struct block : node<Tag::Block, one<'{'>, until<sign<"}">, need<"a statement or '}'", statement>>> {};
struct braced_body : need<"'{'", block> {};
struct condition : seq<open_round, value, close_round> {};

/// Holds when the last node made is a call, which needs no assignment to be a statement.
struct after_call {
    static bool match(Input& in) { return in.nodes.back().tag == Tag::Call; }
};

struct effect : sor<op<step_sign>, seq<op<assignment_sign>, value>, after_call> {};
struct action : node<Tag::Action, sor<seq<op<step_sign>, need<"a variable", subscripts>>,
                                      seq<subscripts, need<"an assignment or a call", effect>>>> {};
struct actions : opt<action, star<comma, need<"an assignment", action>>> {};

struct branch : seq<op<word<"if">>, condition, body> {};
struct if_statement : node<Tag::If, branch, chain<word<"else">, branch>, opt<word<"else">, body>> {};
struct ranges : seq<open_round, list<binding, comma>, close_items> {};
struct range_for : node<Tag::RangeFor, word<"for">, at<sign<"(">, at_binding>, ranges, body> {};
struct c_for : node<Tag::For, word<"for">, open_round, node<Tag::Block, sor<variables, actions>>, semicolon,
                    opt<expression>, semicolon, node<Tag::Block, actions>, close_round, body> {};
struct do_while : node<Tag::DoWhile, word<"do">, body, need<"'while'", word<"while">>, condition, semicolon> {};
struct simple_statement : sor<variables, action, constants, temps, node<Tag::Require, word<"require">, condition>,
                              node<Tag::Return, word<"return">, opt<expression>>, node<Tag::Break, word<"break">>,
                              node<Tag::Continue, word<"continue">>> {};
struct statement
    : nested<sor<block, seq<simple_statement, semicolon>, if_statement, range_for, c_for, do_while,
                 node<Tag::Foreach, word<"foreach">, ranges, body>, node<Tag::While, word<"while">, condition, body>,
                 node<Tag::Precise, word<"precise">, braced_body>, node<Tag::Block, one<';'>>>> {};

// ---- Files

struct path : node<Tag::Path, sor<quoted<'"', '"'>, quoted<'<', '>'>>> {};
struct import_line : node<Tag::Import, word<"import">, need<"\"file.kg\" or <module>", path>> {};
struct kernel : node<Tag::Kernel, word<"kernel">, new_name, parameters, braced_body> {};
struct function : node<Tag::Function, type, extents, new_name, parameters, braced_body> {};
struct declaration : need<"a kernel, a function, 'const', 'param' or 'import'",
                          sor<kernel, function, seq<sor<import_line, params, constants>, semicolon>, sign<";">>> {};
struct definition : seq<new_name, need<"'=' and a value", sign<"=">>, value, need<"the end of the value", token<eof>>> {
};

/// Reports a stop in the declaration at `start`, and moves on to the next one.
void recover(Input& in, uint32_t start, const Stop& stop, Diagnostics& diagnostics) {
    FailedDeclaration failed(in.file, stop.lead, stop.expected);
    in.seek(start);
    for (bool more = true; more;) {
        const uint32_t begin = next_character(in).begin;
        attempt<loose_token>(in);
        more = failed.add({&in.file, begin, in.offset()});
    }
    diagnostics.report(failed.explain());
    in.seek(failed.resume_at());
}

/// Parses one `Rule`, or reports why not and leaves no node.
template <class Rule>
bool parse_or_report(Input& in, Diagnostics& diagnostics) {
    const uint32_t start = in.offset();
    const size_t kept = in.nodes.size();
    try {
        return attempt<Rule>(in);
    } catch (const Stop& stop) {
        recover(in, start, stop, diagnostics);
    } catch (Diagnostic& past_limit) {
        diagnostics.report(std::move(past_limit));
        in.iterator() = in.end();
    }
    in.nodes.resize(kept);
    in.nesting = 0;
    return false;
}

} // namespace

std::vector<ParseNode> parse_declarations(const SourceFile& file, Diagnostics& diagnostics) {
    constexpr int most_errors = 20;
    Input in(file);
    for (int errors = 0; errors < most_errors && !attempt<token<eof>>(in);)
        if (!parse_or_report<declaration>(in, diagnostics)) errors++;
    return std::move(in.nodes);
}

std::vector<ParseNode> parse_definition(const SourceFile& file, Diagnostics& diagnostics) {
    Input in(file);
    parse_or_report<definition>(in, diagnostics);
    return std::move(in.nodes);
}

} // namespace kgenc::syntax
