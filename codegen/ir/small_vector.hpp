#pragma once
#include <algorithm>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace kgenc::ir {

/// A list that allocates only when it has more than `few` items. It converts to and from std::vector.
template <class Item, uint32_t few>
class SmallVector {
public:
    SmallVector() = default;
    template <std::input_iterator Iterator>
    SmallVector(Iterator first, Iterator last) {
        for (; first != last; ++first) push_back(*first);
    }
    SmallVector(std::initializer_list<Item> all) : SmallVector(all.begin(), all.end()) {}
    SmallVector(std::vector<Item> all) : SmallVector(std::move_iterator(all.begin()), std::move_iterator(all.end())) {}
    SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
    SmallVector(SmallVector&& other) noexcept
        : count(std::exchange(other.count, 0)), room(std::exchange(other.room, few)) {
        for (uint32_t k = 0; k < few; k++) std::construct_at(own + k, std::move(other.own[k]));
        if (room > few) items = std::exchange(other.items, other.own);
    }
    SmallVector& operator=(SmallVector other) noexcept {
        std::destroy_at(this);
        return *std::construct_at(this, std::move(other));
    }
    [[gnu::always_inline]] ~SmallVector() {
        if (room > few) free_items();
    }
    operator std::vector<Item>() const { return {begin(), end()}; }

    size_t size() const { return count; }
    bool empty() const { return count == 0; }
    Item* data() { return items; }
    Item* begin() { return items; }
    Item* end() { return items + count; }
    Item& operator[](size_t k) { return items[k]; }
    Item& back() { return items[count - 1]; }
    const Item* data() const { return items; }
    const Item* begin() const { return items; }
    const Item* end() const { return items + count; }
    const Item& operator[](size_t k) const { return items[k]; }
    const Item& back() const { return items[count - 1]; }

    void push_back(Item item) {
        if (count == room) grow();
        items[count++] = std::move(item);
    }
    void insert(const Item* before, Item item) {
        const ptrdiff_t at = before - items;
        push_back(std::move(item));
        std::rotate(items + at, end() - 1, end());
    }
    void resize(size_t size) {
        while (count > size) items[--count] = {};
        while (count < size) push_back({});
    }

private:
    uint32_t count = 0, room = few;
    Item own[few] = {};
    Item* items = own;

    [[gnu::noinline]] void free_items() { delete[] items; }

    [[gnu::noinline]] void grow() {
        Item* const larger = new Item[2 * room + 1];
        std::move(begin(), end(), larger);
        if (room > few) free_items();
        items = larger;
        room = 2 * room + 1;
    }
};

} // namespace kgenc::ir
