#include "runner/verify/settings.hpp"

#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/array_text.hpp"
#include "runner/npy.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace kgenc {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// Splits at the spaces outside brackets and quotes, and drops the quotes.
Words split_words(std::string_view line) {
    Words words(1);
    int depth = 0;
    bool quoted = false;
    for (const char letter : line) {
        depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
        if (letter == '\'' || letter == '"')
            quoted = !quoted;
        else if ((letter == ' ' || letter == '\t') && depth == 0 && !quoted)
            words.emplace_back();
        else
            words.back() += letter;
    }
    std::erase(words, "");
    return words;
}

std::string name_in(const std::string& word) { return word.substr(0, word.find('=')); }

/// A file that a comment names lies beside the source.
std::string with_folder(const std::string& word, const ir::Kernel& kernel) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos || !word.ends_with(".npy")) return word;
    return word.substr(0, equals + 1) +
           (fs::path(kernel.location.file->path).parent_path() / word.substr(equals + 1)).string();
}

class WordWriter {
public:
    Words write(const ir::Kernel& kernel, const Inputs& inputs) {
        for (const auto* variables : {&kernel.sizes, &kernel.arguments})
            for (const ir::Var& variable : *variables)
                if (const auto found = inputs.values.find(variable); found != inputs.values.end())
                    add_value(variable, found->second);
        for (const Slot& slot : slots_of(kernel))
            if (slot.used) add_buffer(slot.name, inputs.buffers.at(slot.buffer));
        return std::move(words);
    }

private:
    void add_value(const ir::Var& variable, const std::vector<ir::Scalar>& values) {
        const Array array = Array::zeros(variable->type, variable->extents);
        for (int64_t k = 0; k < array.size(); k++) array.set(k, values[k]);
        add_array(variable->name, array);
    }

    void add_buffer(const std::string& name, const BufferInput& input) {
        const auto [first, is_new] = names.try_emplace(input.array.memory.get(), name);
        if (is_new)
            add_array(name, input.array);
        else
            words.push_back(fmt::format("{}=@{}", name, first->second));
        if (input.offset > 0) words.push_back(fmt::format("{}.offset={}", name, *input.offset));
        if (input.pad > 0) words.push_back(fmt::format("{}.pad={}", name, *input.pad));
    }

    void add_array(const std::string& name, const Array& array) {
        constexpr int64_t longest_list = 100;
        words.push_back(name + "=" + (array.size() <= longest_list ? to_text(array) : save(name, array)));
    }

    std::string save(const std::string& name, const Array& array) {
        if (folder.empty()) {
            folder = fs::temp_directory_path() / "kgenc-case-XXXXXX";
            if (mkdtemp(folder.data()) == nullptr)
                throw UserError(fmt::format("cannot make '{}': {}", folder, std::strerror(errno)));
        }
        std::string path = fmt::format("{}/{}.npy", folder, name);
        if (!(std::ofstream(path, std::ios::binary) << npy_bytes(array) << std::flush))
            throw UserError(fmt::format("cannot write '{}': {}", path, std::strerror(errno)));
        return path;
    }

    Words words;
    std::map<std::byte*, std::string> names;
    std::string folder;
};

} // namespace

std::vector<Inputs> test_settings(const ir::Kernel& kernel, const Words& words) {
    Words own = words;
    std::erase_if(own, [&](const std::string& word) { return !applies_to(kernel, word); });
    std::vector<Inputs> settings;
    for (const std::string_view line : split_lines(kernel.comment)) {
        const Words written = split_words(line);
        if (written.empty() || written[0] != "test:") continue;
        Words merged = own;
        for (const std::string& word : std::span(written).subspan(1))
            if (std::ranges::find(own, name_in(word), name_in) == own.end())
                merged.push_back(with_folder(word, kernel));
        try {
            settings.push_back(parse_inputs(kernel, merged));
        } catch (const UserError& error) {
            throw UserError(
                fmt::format("in a 'test:' line above {}: {}", kernel.location.file_and_line(), error.what()));
        }
    }
    if (settings.empty()) settings.push_back(parse_inputs(kernel, own));
    return settings;
}

Words words_for(const ir::Kernel& kernel, const Inputs& inputs) { return WordWriter().write(kernel, inputs); }

} // namespace kgenc
