/* The CPU's part of a launcher: the handle, scratch memory, threads and atomics. */

//: kg_handle
typedef struct MODULE {
    kg_context context;
    int threads;
    bool is_lent; /* the scratch memory is the caller's */
    char* scratch;
    size_t scratch_bytes;
} kg_handle;

//: kg_enter kg_leave
static inline void kg_enter(kg_handle* handle) { (void)handle; }
static inline void kg_leave(kg_handle* handle) { (void)handle; }

//: kg_reserve
static inline bool kg_reserve(kg_handle* handle, int64_t bytes) {
    if ((uint64_t)bytes <= handle->scratch_bytes) return true;
    if (handle->is_lent)
        return kg_fail(handle, KG_REFUSED, "it needs %lld bytes of scratch memory, and was given %lld",
                       (long long)bytes, (long long)handle->scratch_bytes);
    kg_aligned_free(handle->scratch);
    handle->scratch = (uint64_t)bytes > SIZE_MAX ? NULL : (char*)kg_aligned_alloc(64, (size_t)bytes);
    handle->scratch_bytes = handle->scratch ? (size_t)bytes : 0;
    return handle->scratch ||
           kg_fail(handle, KG_NO_MEMORY, "there is no room for %lld bytes of scratch memory", (long long)bytes);
}

//: kg_scratch
static inline void* kg_scratch(kg_handle* handle, int64_t elements, int bytes_each) {
    const int64_t offset = kg_take_scratch(handle, elements, bytes_each);
    return kg_is_running(handle) && handle->scratch ? handle->scratch + offset : NULL;
}

//: kg_fault_word
static inline uint32_t* kg_fault_word(kg_handle* handle) { return &handle->context.faults[handle->context.kernel]; }

//: kg_record_fault
static inline void kg_record_fault(uint32_t* fault, uint32_t site) { __atomic_store_n(fault, site, __ATOMIC_RELAXED); }

//: KG_TASK KG_TASK_NUMBER
#define KG_TASK static __attribute__((noinline))
#define KG_TASK_NUMBER __attribute__((unused)) uint32_t kg_task

//: KG_RUNNER KG_BEFORE KG_AFTER
/* ThreadSanitizer cannot see into an OpenMP library, so it is told how that orders the threads. */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define KG_SANITIZES_THREADS
#endif
#endif
#if defined(__SANITIZE_THREAD__) || defined(KG_SANITIZES_THREADS)
#include <sanitizer/tsan_interface.h>
#define KG_RUNNER static __attribute__((no_sanitize("thread"), noinline))
#define KG_BEFORE(event) __tsan_release(event)
#define KG_AFTER(event) __tsan_acquire(event)
#else
#define KG_RUNNER static
#define KG_BEFORE(event) (void)0
#define KG_AFTER(event) (void)0
#endif

//: KG_RUN_TASKS
#ifdef _OPENMP
#include <omp.h>
#define KG_PRAGMA(text) _Pragma(#text)
#define KG_THREADS(handle) ((handle)->threads > 0 ? (handle)->threads : omp_get_max_threads())
#else
#define KG_PRAGMA(text)
#define KG_THREADS(handle) 1
#endif

/* The team keeps its size however few the tasks are, since OpenMP would end the other threads. */
#define KG_RUN_TASKS(handle, count, order, call)                                                                       \
    do {                                                                                                               \
        const uint32_t kg_tasks = kg_is_running(handle) ? (uint32_t)(count) : 0;                                       \
        const int kg_threads = kg_tasks > 1 ? KG_THREADS(handle) : 1;                                                  \
        if (kg_threads == 1) {                                                                                         \
            for (uint32_t kg_task = 0; kg_task < kg_tasks; kg_task++) call;                                            \
            break;                                                                                                     \
        }                                                                                                              \
        KG_BEFORE(&handle->threads);                                                                                   \
        KG_PRAGMA(omp parallel for schedule(order) num_threads(kg_threads))                                            \
        for (uint32_t kg_task = 0; kg_task < kg_tasks; kg_task++) {                                                    \
            KG_AFTER(&handle->threads);                                                                                \
            call;                                                                                                      \
            KG_BEFORE(&handle->scratch);                                                                               \
        }                                                                                                              \
        KG_AFTER(&handle->scratch);                                                                                    \
    } while (0)

//: KG_SHARE_TASKS
#define KG_SHARE_TASKS(handle, count, call) KG_RUN_TASKS(handle, count, static, call)

//: KG_QUEUE_TASKS
#define KG_QUEUE_TASKS(handle, count, call) KG_RUN_TASKS(handle, count, dynamic, call)

//: kg_atomic_add_global_TAG; TAG,TYPE=i32,int32_t|u32,uint32_t|i64,int64_t|u64,uint64_t
static inline void kg_atomic_add_global_TAG(TYPE* place, TYPE value) {
    __atomic_fetch_add(place, value, __ATOMIC_RELAXED);
}

//: kg_atomic_add_global_TAG; TAG,TYPE=f32,float|f64,double
static inline void kg_atomic_add_global_TAG(TYPE* place, TYPE value) {
    TYPE seen, sum;
    __atomic_load(place, &seen, __ATOMIC_RELAXED);
    do sum = seen + value;
    while (!__atomic_compare_exchange(place, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
}

//: kg_atomic_NAME_global_TAG; NAME,KEEPS=min,<=|max,>=;
// TAG,TYPE,UNORDERED=i32,int32_t,false|u32,uint32_t,false|i64,int64_t,false|u64,uint64_t,false|
// f32,float,isnan(seen)|f64,double,isnan(seen)
static inline void kg_atomic_NAME_global_TAG(TYPE* place, TYPE value) {
    TYPE seen;
    __atomic_load(place, &seen, __ATOMIC_RELAXED);
    while (!(seen KEEPS value || UNORDERED) &&
           !__atomic_compare_exchange(place, &seen, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

//: kg_lgamma_TAG; TAG,TYPE,NAME=f32,float,lgammaf_r|f64,double,lgamma_r
/* The standard function writes a global, on which threads would race. */
TYPE NAME(TYPE x, int* sign);
static inline TYPE kg_lgamma_TAG(TYPE x) {
    int sign;
    return NAME(x, &sign);
}
