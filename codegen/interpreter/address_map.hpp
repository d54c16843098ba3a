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
        const int shift = std::countr_zero(static_cast<unsigned>(bytes));
        const uintptr_t element = reinterpret_cast<uintptr_t>(address) >> shift;
        std::unique_ptr<Page>& page = pages[element / page_length * 4 + shift];
        if (!page) page = std::make_unique<Page>();
        return (*page)[element % page_length];
    }

private:
    static constexpr size_t page_length = 512;
    using Page = std::array<Note, page_length>;
    std::unordered_map<uintptr_t, std::unique_ptr<Page>> pages;
};

} // namespace kgenc::interpreter
