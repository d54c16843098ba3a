#pragma once
#include <atomic>
#include <cstdint>
#include <utility>

namespace kgenc::ir {

/// Shares a constant value between owners on any threads. It is half the size of a shared_ptr, and copies inline.
template <class Value>
class Counted {
public:
    struct Box {
        std::atomic<uint32_t> owners;
        Value value;
    };

    Counted() = default;
    /// The box has one owner, and lies at the start of a block from `operator new`.
    explicit Counted(Box* box) : box(box) {}
    Counted(const Counted& other) : box(other.box) {
        if (box != nullptr) box->owners.fetch_add(1, std::memory_order_relaxed);
    }
    Counted(Counted&& other) noexcept : box(std::exchange(other.box, nullptr)) {}
    Counted& operator=(Counted other) noexcept {
        std::swap(box, other.box);
        return *this;
    }
    ~Counted() {
        if (box != nullptr) release(box);
    }

    /// Not of a null handle.
    const Value& operator*() const { return box->value; }
    explicit operator bool() const { return box != nullptr; }

private:
    Box* box = nullptr;

    [[gnu::noinline]] static void release(Box* box) {
        if (box->owners.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy(box);
    }

    [[gnu::noinline]] static void destroy(Box* box) {
        box->~Box();
        operator delete(box);
    }
};

} // namespace kgenc::ir
