#pragma once
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

namespace kgenc::interpreter {

/// A `Note` beside each element of memory. It goes by address, so arguments that share memory share their notes.
template <class Note>
class AddressMap {
public:
    /// `bytes` is the element's size.
    Note& at(const std::byte* address, int bytes) {
        const auto [key, index] = locate(address, bytes);
        std::unique_ptr<Page>& page = pages[key];
        if (!page) page = std::make_unique<Page>();
        return (*page)[index];
    }

    /// Takes no memory for an element that has no note.
    Note read(const std::byte* address, int bytes) const {
        const auto [key, index] = locate(address, bytes);
        const auto page = pages.find(key);
        return page == pages.end() ? Note() : (*page->second)[index];
    }

private:
    static constexpr size_t page_length = 512;
    using Page = std::array<Note, page_length>;
    std::unordered_map<uintptr_t, std::unique_ptr<Page>> pages;

    static std::pair<uintptr_t, size_t> locate(const std::byte* address, int bytes) {
        const int shift = std::countr_zero(static_cast<unsigned>(bytes));
        const uintptr_t element = reinterpret_cast<uintptr_t>(address) >> shift;
        return {element / page_length * 4 + shift, element % page_length};
    }
};

} // namespace kgenc::interpreter
