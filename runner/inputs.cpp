#include "runner/inputs.hpp"

#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/array_text.hpp"
#include "runner/npy.hpp"

#include <algorithm>
#include <sys/stat.h>

namespace kgenc {
namespace {

constexpr std::string_view attributes[] = {"offset", "pad", "min", "max"};

bool names_a_file(const std::string& text) {
    struct stat status {};
    if (text.ends_with(".npy")) return true;
    if (text.find_first_of("[{") == 0) return false;
    return text.find('/') != std::string::npos ||
           (text.find_first_of("0123456789+-.") != 0 && text.find('.') != std::string::npos &&
            stat(text.c_str(), &status) == 0);
}

int64_t parse_count(std::string_view text) {
    const int64_t count = parse_scalar(text, ir::Type::I64).integer();
    if (count < 0) throw UserError(fmt::format("{} is negative", text));
    if (count > ir::largest_size) throw UserError(fmt::format("{} is too large", text));
    return count;
}

class InputReader {
public:
    explicit InputReader(const ir::Kernel& kernel) : kernel(kernel), slots(slots_of(kernel)) {}

    Inputs read(std::vector<std::string> words) {
        // `y=@x` needs x.
        std::ranges::stable_partition(words, [](const std::string& word) { return word.find("=@") != word.find('='); });
        std::set<std::string> seen;
        for (const std::string& word : words) {
            const size_t equals = word.find('=');
            if (equals == std::string::npos) throw UserError(fmt::format("'{}' is not name=value", word));
            const std::string name = word.substr(0, equals);
            refuse_unknown(name);
            if (!seen.insert(name).second) throw UserError(fmt::format("'{}' is given twice", name));
            try {
                assign(name, word.substr(equals + 1));
            } catch (const UserError& error) {
                throw UserError(fmt::format("argument '{}': {}", name, error.what()));
            }
        }
        return std::move(inputs);
    }

private:
    /// A file or a list, and the first buffer that it was given for.
    struct Source {
        Array original, converted;
        const Slot* first = nullptr;
        bool written = false;
    };

    void refuse_unknown(const std::string& name) const {
        std::vector<std::string> plain;
        for (const ir::Var& variable : kernel.sizes) plain.push_back(variable->name);
        for (const ir::Var& variable : kernel.arguments) plain.push_back(variable->name);
        std::vector<std::string> all = plain;
        for (const Slot& slot : slots) {
            all.push_back(slot.name);
            for (const std::string_view attribute : attributes)
                all.push_back(fmt::format("{}.{}", slot.name, attribute));
        }
        if (std::ranges::find(all, name) != all.end()) return;
        const std::string hint = did_you_mean(name, all);
        throw UserError(fmt::format("kernel '{}' has no argument '{}'{}", kernel.name, name,
                                    hint.empty() ? "; it takes " + join(plain) : hint));
    }

    const Slot* find_slot(std::string_view name) const {
        const auto found = std::ranges::find(slots, name, &Slot::name);
        return found == slots.end() ? nullptr : &*found;
    }

    void assign(const std::string& name, const std::string& text) {
        if (const Slot* slot = find_slot(name)) return assign_buffer(*slot, text);
        for (const ir::Var& size : kernel.sizes)
            if (size->name == name) inputs.values[size] = {{static_cast<uint64_t>(parse_count(text))}};
        for (const ir::Var& argument : kernel.arguments)
            if (argument->name == name) assign_value(argument, text);
        const size_t dot = name.rfind('.');
        if (dot != std::string::npos) assign_attribute(*find_slot(name.substr(0, dot)), name.substr(dot + 1), text);
    }

    void assign_value(const ir::Var& argument, const std::string& text) {
        const Array array = names_a_file(text) ? convert_exactly(file(text).original, argument->type)
                                               : parse_array(text, argument->type);
        if (array.shape != argument->extents)
            throw UserError(fmt::format("it has shape {}, but is declared as '{}'", to_text(array.shape),
                                        ir::declaration_text(*argument)));
        inputs.values[argument] = array.scalars();
    }

    void assign_attribute(const Slot& slot, std::string_view attribute, const std::string& text) {
        BufferInput& input = inputs.buffers[slot.buffer];
        if (attribute == "offset") input.offset = parse_count(text);
        if (attribute == "pad") input.pad = parse_count(text);
        if (attribute == "min") input.min = parse_scalar(text, slot.buffer->type);
        if (attribute == "max") input.max = parse_scalar(text, slot.buffer->type);
    }

    void assign_buffer(const Slot& slot, const std::string& text) {
        const ir::Type type = slot.buffer->type;
        Source* source = nullptr;
        if (text.starts_with('@')) {
            const auto found = source_by_name.find(text.substr(1));
            if (found == source_by_name.end()) throw UserError(fmt::format("no buffer '{}' is given", text.substr(1)));
            source = found->second;
        } else if (names_a_file(text)) {
            source = &file(text);
        } else {
            source = &(sources[slot.name] = {parse_array(text, type)});
        }
        source_by_name[slot.name] = source;
        if (source->first == nullptr) {
            source->converted = convert_exactly(source->original, type);
            source->first = &slot;
        }
        const bool same_type = type == source->converted.type;
        source->written |= slot.written;
        if (!same_type && source->written)
            throw UserError(fmt::format("it would share memory with '{}', which has another type; give it a copy",
                                        source->first->name));
        inputs.buffers[slot.buffer].array = same_type ? source->converted : convert_exactly(source->original, type);
    }

    /// Reads a file once, under whichever of its names.
    Source& file(const std::string& path) {
        struct stat status {};
        const bool exists = stat(path.c_str(), &status) == 0;
        Source& source = sources[fmt::format("{}:{}", status.st_dev, status.st_ino)];
        if (!exists || !source.original) source.original = read_npy(path);
        inputs.files.push_back(path);
        return source;
    }

    const ir::Kernel& kernel;
    std::vector<Slot> slots;
    std::map<std::string, Source> sources;
    std::map<std::string, Source*> source_by_name;
    Inputs inputs;
};

} // namespace

std::vector<Slot> slots_of(const ir::Kernel& kernel) {
    const ir::VarSet used = ir::free_variables(kernel.body), written = ir::written_variables(kernel.body);
    std::vector<Slot> slots;
    for (const ir::Var& argument : kernel.arguments)
        for (const ir::Var& buffer : ir::memory_of(argument)) {
            Slot slot{buffer, argument, argument->name, used.contains(argument)};
            if (slot.is_table()) slot.name += buffer == argument->offsets ? ".offsets" : ".steps";
            slot.written = !slot.is_table() && written.contains(argument);
            slots.push_back(std::move(slot));
        }
    return slots;
}

Inputs parse_inputs(const ir::Kernel& kernel, const std::vector<std::string>& words) {
    return InputReader(kernel).read(words);
}

bool applies_to(const ir::Kernel& kernel, std::string_view word) {
    const auto named = [&](const ir::Var& variable) {
        return variable->name == word.substr(0, word.find_first_of(".="));
    };
    return std::ranges::any_of(kernel.sizes, named) || std::ranges::any_of(kernel.arguments, named);
}

} // namespace kgenc
