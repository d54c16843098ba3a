// The compiler makes and frees small nodes by the million, and malloc and its page faults took a third of its time.
// So small blocks are cut from slabs on huge pages, and one that is freed waits in its thread's list for the next
// request of its size. A library's allocator would replace malloc too, under drivers and preloaded sanitizers.
#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <mutex>
#include <new>
#include <sys/mman.h>
#include <utility>

namespace {

constexpr size_t step = 16, kinds = 64, largest_block = step * kinds;
constexpr size_t slab_bytes = size_t{8} << 10, huge_page = size_t{2} << 20, arena_bytes = size_t{1} << 30;
/// A thread hands a list back after so many frees, since it may be freeing what others allocate.
constexpr uint32_t most_frees = 8192;

struct FreeBlock {
    FreeBlock* next;
    FreeBlock* next_list; ///< of the first block of a list that was handed back
};

/// What all threads share.
class Arena {
public:
    /// Some blocks of a kind; null once the arena is full.
    FreeBlock* take(size_t kind) {
        const std::lock_guard lock(mutex);
        if (FreeBlock* list = returned[kind]) {
            returned[kind] = list->next_list;
            return list;
        }
        if (start == nullptr) reserve();
        if (used == size) return nullptr;
        slab_kinds[used / slab_bytes] = static_cast<uint8_t>(kind);
        char* const slab = start + std::exchange(used, used + slab_bytes);
        FreeBlock* list = nullptr;
        for (size_t bytes = (kind + 1) * step, k = slab_bytes / bytes; k-- > 0;)
            list = new (slab + k * bytes) FreeBlock{list};
        return list;
    }

    void give(size_t kind, FreeBlock* list) {
        const std::lock_guard lock(mutex);
        if (list != nullptr) list->next_list = std::exchange(returned[kind], list);
    }

    bool holds(const void* block) const { return offset_of(block) < size; }
    size_t kind_of(const void* block) const { return slab_kinds[offset_of(block) / slab_bytes]; }

private:
    char* start = nullptr; ///< set by the first allocation, which comes before any thread starts
    size_t size = 0;
    uint8_t slab_kinds[arena_bytes / slab_bytes] = {};
    std::mutex mutex;
    size_t used = 0;
    FreeBlock* returned[kinds] = {};

    size_t offset_of(const void* block) const {
        return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(start);
    }

    void reserve() {
        // Larger blocks come from malloc. Fresh pages are dear, so its threads share one heap, which keeps what is
        // freed.
        mallopt(M_ARENA_MAX, 1);
        mallopt(M_MMAP_THRESHOLD, 2 * huge_page);
        mallopt(M_TOP_PAD, 2 * huge_page);
        start = static_cast<char*>(mmap(nullptr, arena_bytes + huge_page, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        if (start == MAP_FAILED) return;
        start += -reinterpret_cast<uintptr_t>(start) % huge_page;
        size = arena_bytes;
        madvise(start, size, MADV_HUGEPAGE);
    }
};

constinit Arena arena;

struct FreeList {
    FreeBlock* first;
    uint32_t frees;
};
thread_local FreeList lists[kinds];

// The rare paths stay out of line, so that `new` and `delete` save no registers.
[[gnu::noinline]] void hand_back(size_t kind) { arena.give(kind, std::exchange(lists[kind], {}).first); }

bool is_small(size_t bytes) { return bytes - 1 < largest_block; }
FreeBlock*& first_for(size_t bytes) { return lists[(bytes - 1) / step].first; }
void* pop(FreeBlock*& first) { return std::exchange(first, first->next); }

[[gnu::noinline]] void* fresh_block(size_t bytes) {
    struct AtExit {
        ~AtExit() {
            for (size_t each = 0; each < kinds; each++) hand_back(each);
        }
    };
    thread_local const AtExit at_exit;
    if (is_small(bytes)) {
        FreeBlock*& first = first_for(bytes) = arena.take((bytes - 1) / step);
        if (first != nullptr) return pop(first);
    }
    if (void* block = std::malloc(bytes)) return block;
    throw std::bad_alloc();
}

} // namespace

void* operator new(size_t bytes) {
    return is_small(bytes) && first_for(bytes) != nullptr ? pop(first_for(bytes)) : fresh_block(bytes);
}

void operator delete(void* block) noexcept {
    if (!arena.holds(block)) return std::free(block);
    const size_t kind = arena.kind_of(block);
    FreeList& list = lists[kind];
    list.first = new (block) FreeBlock{list.first};
    if (++list.frees == most_frees) hand_back(kind);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
