/* How a launcher cuts work into tasks. */

//: kg_task_work
/* The operations that make a task worth another thread's while. */
#ifndef KG_TASK_WORK
#define KG_TASK_WORK 262144
#endif
static inline int64_t kg_task_work(void) { return KG_TASK_WORK; }

//: kg_cache_bytes
/* A stage whose buffers are larger writes past the cache. */
#ifndef KG_CACHE_BYTES
#define KG_CACHE_BYTES (32 << 20)
#endif
static inline int64_t kg_cache_bytes(void) { return KG_CACHE_BYTES; }

//: kg_part_length
/* Cuts `length` into equal parts of at least `least`, if it is that long, and gives theirs: a multiple of `granule`. */
static inline int64_t kg_part_length(int64_t length, int64_t least, int64_t granule) {
    const int64_t parts = least < 1 ? length : length < 2 * least ? 1 : length / least;
    const int64_t each = parts > 1 ? (length + parts - 1) / parts : length;
    return each > 0 ? (each + granule - 1) / granule * granule : granule;
}
