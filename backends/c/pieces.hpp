#pragma once
// The definitions that a generated file may need, of which it gets only those that it refers to.
#include <array>
#include <bitset>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace kgenc::c {

/// One piece depends on another by mentioning its name.
///
/// A support file is C in which a line `//: kg_first kg_second` starts the piece that defines those names; text before
/// the first such line is ignored. `//: kg_min_TAG; TAG,TYPE=i32,int|f32,float; ...` makes a piece for each choice
/// between the bars, in every combination, by replacing the capitalised words. A later piece replaces an earlier one
/// of the same name. `//: LIST: TAG=...` names a choice, for later headings to use.
class Pieces {
public:
    struct Piece {
        std::string name, text;
        bool is_support = false;
    };

    /// `MODULE` in the files stands for `module`. Branches of an `#if` that test one of `false_macros` are left out.
    Pieces(std::span<const std::string_view> support_files, std::vector<std::string_view> false_macros,
           std::string module);

    /// Gives the piece's name: `wanted`, or a numbered one if other text has that. "@" in `text` before any quote
    /// stands for the name.
    std::string add(const std::string& wanted, std::string text);
    /// The same, for text that mentions no other piece.
    std::string add_data(const std::string& wanted, std::string text);

    /// Tells whether the support files define a name, given less its `kg_`. This object must outlive it.
    std::function<bool(std::string_view)> routines();

    /// What `text` depends on, each piece after those that it needs, and support first.
    std::vector<const Piece*> needed_by(const std::string& text);
    /// Appends the same as text, and then `text` itself.
    void append_whole(std::string& out, const std::string& text);

private:
    struct NameHash : std::hash<std::string_view> {
        using is_transparent = void;
    };
    /// `KEY,KEY=value,value|value,value`, with the values of all alternatives in one list.
    struct Choice {
        std::vector<std::string_view> keys, values;
    };
    /// What a heading stands for. Its members are numbered by their alternatives, the last choice changing fastest. A
    /// module needs few of them, so a heading is read only when a name is sought that it may define.
    struct Family {
        std::string_view heading, pattern;
        std::vector<Choice> choices;
        std::vector<std::string> names; ///< of each member, between spaces
        std::vector<size_t> entries;    ///< of each member

        std::string with_words(std::string text, size_t member) const;
        /// The same for each member in turn.
        std::vector<std::string> with_all_words(std::string_view text) const;
    };
    /// How some of a family's names begin.
    struct Stem {
        std::string_view text;
        size_t family;
    };
    struct Member {
        size_t family, number;
    };
    struct Entry {
        Piece piece; ///< support has no text until it is first needed
        Member member{};
        std::optional<std::vector<size_t>> mentions; ///< likewise null
        size_t last_search = 0;                      ///< that met it
    };
    static constexpr size_t no_entry = SIZE_MAX;

    std::vector<std::string_view> false_macros;
    std::string module;
    std::unordered_map<std::string_view, std::string_view> named_choices;
    std::deque<Family> families;
    std::array<std::vector<Stem>, 32> unread;             ///< by the letter after the prefix
    std::unordered_map<std::string_view, Member> support; ///< the names of the families that have been read
    std::deque<Entry> entries;
    std::unordered_map<std::string, size_t, NameHash, std::equal_to<>> by_name; ///< all that have been sought
    size_t searches = 0;
    std::bitset<256> marks; ///< the letter before each name's first `_`; most other names need not be looked up

    void add_family(std::string_view heading, std::string_view pattern);
    std::vector<Stem>& unread_like(std::string_view name);
    void read_heading(size_t number);
    size_t find_support(std::string_view name);
    size_t& entry_of(std::string_view name);
    std::vector<size_t> mentioned_by(const std::string& text);
    void collect(const std::vector<size_t>& wanted, std::vector<const Piece*>& found);
};

} // namespace kgenc::c
