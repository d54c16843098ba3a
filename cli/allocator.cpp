// The compiler makes and frees small nodes by the million, and malloc took a fifth of its time. So a small block that
// is freed waits in a list for the next request of its size. Only the program links this, so sanitizers see the rest.
#include <cstdlib>
#include <new>

namespace {

constexpr std::size_t step = 16, largest_kept = 512;

struct FreeBlock {
    FreeBlock* next;
};
thread_local FreeBlock* free_blocks[largest_kept / step + 1];

std::size_t steps_in(std::size_t bytes) { return bytes == 0 ? 1 : (bytes + step - 1) / step; }

} // namespace

void* operator new(std::size_t bytes) {
    if (bytes <= largest_kept) {
        FreeBlock*& first = free_blocks[steps_in(bytes)];
        if (FreeBlock* block = first) {
            first = block->next;
            return block;
        }
        bytes = steps_in(bytes) * step;
    }
    if (void* block = std::malloc(bytes)) return block;
    throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, std::size_t bytes) noexcept {
    if (bytes > largest_kept || block == nullptr) return std::free(block);
    FreeBlock*& first = free_blocks[steps_in(bytes)];
    first = new (block) FreeBlock{first};
}
