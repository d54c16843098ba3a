#pragma once
#include "codegen/ir/expr.hpp"

#include <bit>

namespace kgenc::ir {

/// A table by variable or by node, for the walks that look up every one that they meet. It has no order, and adding to
/// it moves the values. It does not keep a node alive, so the caller must.
template <class Value>
class IdMap {
public:
    /// Null if there is none.
    Value* find(const auto& key) { return const_cast<Value*>(std::as_const(*this).find(key)); }
    const Value* find(const auto& key) const {
        if (slots.empty()) return nullptr;
        const Slot& slot = slots[place_of(id_of(key))];
        return slot.id != 0 ? &slot.value : nullptr;
    }
    bool contains(const auto& key) const { return find(key) != nullptr; }
    size_t size() const { return count; }

    Value& operator[](const auto& key) {
        if (3 * count >= 2 * slots.size()) grow();
        Slot& slot = slots[place_of(id_of(key))];
        if (std::exchange(slot.id, id_of(key)) == 0) count++;
        return slot.value;
    }

private:
    struct Slot {
        uint64_t id = 0;
        Value value{};
    };
    std::vector<Slot> slots; ///< a power of two of them
    size_t count = 0;

    static uint64_t id_of(const Var& variable) { return variable.id(); }
    static uint64_t id_of(const Expr& expr) { return reinterpret_cast<uintptr_t>(expr.get()); }

    size_t place_of(uint64_t id) const {
        constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        size_t at = id * golden_ratio >> (std::countl_zero(slots.size()) + 1);
        while (slots[at].id != id && slots[at].id != 0) at = (at + 1) & (slots.size() - 1);
        return at;
    }

    [[gnu::noinline]] void grow() {
        constexpr size_t least = 16;
        for (Slot& slot : std::exchange(slots, std::vector<Slot>(std::max(2 * slots.size(), least))))
            if (slot.id != 0) slots[place_of(slot.id)] = std::move(slot);
    }
};

class IdSet {
public:
    /// False if it was there already.
    bool insert(const Var& variable) { return !std::exchange(members[variable], true); }
    bool contains(const Var& variable) const { return members.contains(variable); }
    size_t size() const { return members.size(); }

private:
    IdMap<bool> members;
};

} // namespace kgenc::ir
