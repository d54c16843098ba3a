// The compiler makes and frees small nodes by the million, and malloc and its page faults took a third of its time.
// So malloc's heap is put on huge pages, small blocks are cut from slabs in it, and one that is freed waits in its
// thread's list for the next request of its size. A library's allocator would replace malloc too, under drivers and
// preloaded sanitizers.
#include <cstdint>
#include <cstdlib>
#include <malloc.h>
#include <mutex>
#include <new>
#include <sys/mman.h>
#include <utility>

namespace {

constexpr size_t step = 16, kinds = 64, largest_block = step * kinds;
constexpr size_t slab_bytes = size_t{4} << 10, batch_bytes = 32 * slab_bytes;
constexpr size_t huge_page = size_t{2} << 20, arena_bytes = size_t{1} << 30;
/// A thread hands a list back after so many frees, since it may be freeing what others allocate.
constexpr uint32_t most_frees = 8192;

struct FreeBlock {
    FreeBlock* next;
    FreeBlock* next_list; ///< of the first block of a list that was handed back
};

/// Fresh pages are dear, so all threads share one heap, which keeps what is freed. Gives the start of that heap.
const char* prepare_heap() {
    constexpr size_t first_bytes = 15 * huge_page;
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, first_bytes + huge_page);
    mallopt(M_TRIM_THRESHOLD, 2 * first_bytes);
    mallopt(M_TOP_PAD, 2 * huge_page);
    // The heap grows by a block, of which only the part before the first huge page is kept.
    char* const block = static_cast<char*>(std::malloc(first_bytes));
    mallopt(M_MMAP_THRESHOLD, 2 * huge_page);
    if (block == nullptr) return nullptr;
    const size_t gap = huge_page - reinterpret_cast<uintptr_t>(block) % huge_page;
    madvise(block + gap, first_bytes - huge_page, MADV_HUGEPAGE);
    return static_cast<char*>(std::realloc(block, gap));
}

/// What all threads share: the slabs that lie within `arena_bytes` of the heap's start.
class Arena {
public:
    /// Some blocks of a kind; null once the arena is full.
    FreeBlock* take(size_t kind) {
        const std::lock_guard lock(mutex);
        if (FreeBlock* list = returned[kind]) {
            returned[kind] = list->next_list;
            return list;
        }
        if (next == end && !take_batch()) return nullptr;
        char* const slab = std::exchange(next, next + slab_bytes);
        slab_steps[slab_of(slab)] = static_cast<uint8_t>(kind + 1);
        FreeBlock* list = nullptr;
        for (size_t bytes = (kind + 1) * step, k = slab_bytes / bytes; k-- > 0;)
            list = new (slab + k * bytes) FreeBlock{list};
        return list;
    }

    void give(size_t kind, FreeBlock* list) {
        const std::lock_guard lock(mutex);
        if (list != nullptr) list->next_list = std::exchange(returned[kind], list);
    }

    /// A block's size in steps; 0 if it is malloc's own.
    size_t steps_of(const void* block) const { return slab_of(block) < slabs ? slab_steps[slab_of(block)] : 0; }

private:
    static constexpr size_t slabs = arena_bytes / slab_bytes;
    const char* start = nullptr; ///< set by the first allocation, which comes before any thread starts
    uint8_t slab_steps[slabs] = {};
    std::mutex mutex;
    char *next = nullptr, *end = nullptr;
    bool is_full = false;
    FreeBlock* returned[kinds] = {};

    size_t slab_of(const void* block) const {
        return reinterpret_cast<uintptr_t>(block) / slab_bytes - reinterpret_cast<uintptr_t>(start) / slab_bytes;
    }

    bool take_batch() {
        if (is_full) return false;
        if (start == nullptr) start = prepare_heap();
        char* const batch = static_cast<char*>(std::aligned_alloc(slab_bytes, batch_bytes));
        is_full = batch == nullptr || slab_of(batch) > slabs - batch_bytes / slab_bytes;
        if (is_full) {
            std::free(batch);
            return false;
        }
        next = batch;
        end = batch + batch_bytes;
        return true;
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
    const size_t steps = arena.steps_of(block);
    if (steps == 0) return std::free(block);
    const size_t kind = steps - 1;
    FreeList& list = lists[kind];
    list.first = new (block) FreeBlock{list.first};
    if (++list.frees == most_frees) hand_back(kind);
}

void operator delete(void* block, size_t) noexcept { operator delete(block); }
