/* The memory that a buffer argument covers, and the checks on it. */

//: kg_region KG_READ KG_WRITTEN KG_POOL
enum { KG_READ = 1, KG_WRITTEN = 2, KG_POOL = 4 };

/* Rows of `row` elements, repeated along `axes` strided axes, outermost first. */
typedef struct {
    const char* name;
    int element_bytes, axes, use;
    int64_t row, lengths[KG_MOST_STRIDES], strides[KG_MOST_STRIDES];
    const void* owner; /* regions of different owners share nothing */
    uint64_t start;    /* in bytes */
    int64_t span;      /* in elements, from the first to past the last; 0 if it is empty */
} kg_region;

//: kg_set_row
/* A row has `length` points, in blocks of `block` that take `step` elements each. */
static inline void kg_set_row(kg_region* region, const char* name, int element_bytes, int64_t length, int64_t block,
                              int64_t step) {
    for (int k = 0; k < KG_MOST_STRIDES; k++) region->lengths[k] = region->strides[k] = 0;
    region->owner = NULL;
    region->axes = region->use = 0;
    region->start = 0;
    region->span = 0;
    region->name = name;
    region->element_bytes = element_bytes;
    region->row = length < 0 || length > KG_LARGEST ? length : kg_product((length + block - 1) / block, step);
}

//: kg_add_axis
static inline void kg_add_axis(kg_region* region, int64_t length, int64_t stride) {
    region->lengths[region->axes] = length;
    region->strides[region->axes++] = stride;
}

//: kg_pack
/* Sets strides for rows that are a multiple of `alignment` bytes apart, and gives the elements to allocate: 0 for a
   shape that a launch would refuse. */
static inline size_t kg_pack(const kg_region* region, int64_t* strides, size_t alignment) {
    if (region->row < 0 || region->row > KG_LARGEST || (uint64_t)alignment > (uint64_t)KG_LARGEST) return 0;
    int64_t step = alignment > 0 ? (int64_t)alignment : 1;
    for (int bytes = region->element_bytes; bytes > 1 && step % 2 == 0; bytes /= 2) step /= 2;
    int64_t elements = (region->row + step - 1) / step * step;
    for (int k = region->axes - 1; k >= 0; k--) {
        strides[k] = elements;
        if (region->lengths[k] < 0) return 0;
        elements = kg_product(elements, region->lengths[k]);
    }
    return elements > KG_LARGEST ? 0 : (size_t)elements;
}

//: kg_sort_axes
/* Keeps the axes that lead to other rows, the widest stride first. */
static inline kg_region kg_sort_axes(const kg_region* region) {
    kg_region sorted = *region;
    sorted.axes = 0;
    for (int k = 0; k < region->axes && k < KG_MOST_STRIDES; k++) {
        if (region->lengths[k] == 1 || region->strides[k] == 0) continue;
        int at = sorted.axes++;
        for (; at > 0 && at < KG_MOST_STRIDES && sorted.strides[at - 1] < region->strides[k]; at--) {
            sorted.strides[at] = sorted.strides[at - 1];
            sorted.lengths[at] = sorted.lengths[at - 1];
        }
        sorted.strides[at] = region->strides[k];
        sorted.lengths[at] = region->lengths[k];
    }
    return sorted;
}

//: kg_check_shape
/* Also makes the strides plain numbers, and finds the span. */
static inline bool kg_check_shape(kg_handle* handle, kg_region* region, int use) {
    const char* name = region->name;
    bool is_empty = false;
    region->use = use;
    for (int k = 0; k <= region->axes; k++) {
        const int64_t length = k < region->axes ? region->lengths[k] : region->row;
        if (length < 0) return kg_fail(handle, KG_REFUSED, "a dimension of %s is %lld", name, (long long)length);
        if (length > KG_LARGEST) return kg_fail(handle, KG_REFUSED, "%s is too large", name);
        is_empty = is_empty || length == 0;
    }
    int64_t dense = region->row;
    for (int k = region->axes - 1; k >= 0; k--) {
        int64_t* stride = &region->strides[k];
        if (*stride == KG_DENSE) *stride = dense;
        if (is_empty || (*stride == KG_BROADCAST && !(use & KG_WRITTEN)))
            *stride = 0;
        else if (*stride == KG_BROADCAST)
            return kg_fail(handle, KG_REFUSED, "%s is written, so it cannot have the stride KG_BROADCAST", name);
        else if (*stride > KG_LARGEST)
            return kg_fail(handle, KG_REFUSED, "%s is too large", name);
        else if (*stride <= 0)
            return kg_fail(handle, KG_REFUSED,
                           "stride %d of %s is %lld; it must be positive, or KG_BROADCAST for an input", k, name,
                           (long long)*stride);
        else
            dense = kg_product(*stride, region->lengths[k]);
    }
    if (is_empty) return true;
    const kg_region sorted = kg_sort_axes(region);
    region->span = region->row;
    for (int k = sorted.axes - 1; k >= 0; k--) {
        if (sorted.strides[k] < region->span)
            return kg_fail(handle, KG_REFUSED, "the rows of %s overlap: a stride is %lld, and needs to be %lld", name,
                           (long long)sorted.strides[k], (long long)region->span);
        region->span += kg_product(sorted.strides[k], sorted.lengths[k] - 1);
        if (region->span > KG_LARGEST) return kg_fail(handle, KG_REFUSED, "%s is too large", name);
    }
    return true;
}

//: kg_locate
/* Finds the owner and start of a region that is not empty. */
static inline bool kg_locate(kg_handle* handle, kg_region* region, const void* buffer) {
    region->owner = NULL;
    region->start = (uintptr_t)buffer;
    if (!buffer) return kg_fail(handle, KG_REFUSED, "%s is null", region->name);
    if ((region->start & (uint64_t)(region->element_bytes - 1)) != 0)
        return kg_fail(handle, KG_REFUSED, "%s is not aligned to its elements", region->name);
    if ((uint64_t)(region->span * region->element_bytes) > UINTPTR_MAX - region->start)
        return kg_fail(handle, KG_REFUSED, "%s is too large", region->name);
    return true;
}

//: KG_USE
#define KG_USE(handle, region, use, buffer)                                                                            \
    (kg_check_shape(handle, region, use) &&                                                                            \
     ((region)->span == 0 || (handle)->context.phase == KG_MEASURE || kg_locate(handle, region, buffer)))

//: kg_rows_meet
/* In bytes, of the part of a sorted region inside its first `level` axes. */
static inline int64_t kg_part_bytes(const kg_region* region, int level) {
    int64_t span = region->row;
    for (int k = level; k < region->axes; k++) span += region->strides[k] * (region->lengths[k] - 1);
    return span * region->element_bytes;
}

/* Whether two such parts share a byte, when b's starts `gap` bytes after a's. */
static bool kg_rows_meet(const kg_region* a, int level_a, const kg_region* b, int level_b, int64_t gap) {
    if (gap >= kg_part_bytes(a, level_a) || -gap >= kg_part_bytes(b, level_b)) return false;
    const int64_t stride = level_a < a->axes ? a->strides[level_a] * a->element_bytes : 0;
    const int64_t other = level_b < b->axes ? b->strides[level_b] * b->element_bytes : 0;
    if (other > stride) return kg_rows_meet(b, level_b, a, level_a, -gap);
    if (stride == 0) return true;
    /* Where the strides are equal, only the difference between the two indices matters. */
    const int64_t least = other == stride ? 1 - b->lengths[level_b++] : 0;
    const int64_t first = (gap - kg_part_bytes(a, level_a + 1)) / stride;
    const int64_t last = (gap + kg_part_bytes(b, level_b)) / stride;
    for (int64_t i = first > least ? first : least; i <= last && i < a->lengths[level_a]; i++)
        if (kg_rows_meet(a, level_a + 1, b, level_b, gap - i * stride)) return true;
    return false;
}

//: kg_check_pair
/* One of the two is written. With `in_place` they may be the very same buffer. */
static inline bool kg_check_pair(kg_handle* handle, const kg_region* a, const kg_region* b, bool in_place) {
    if (a->owner != b->owner || a->start >= b->start + (uint64_t)(b->span * b->element_bytes) ||
        b->start >= a->start + (uint64_t)(a->span * a->element_bytes))
        return true;
    in_place = in_place && a->start == b->start && a->row == b->row;
    for (int k = 0; in_place && k < a->axes; k++)
        in_place = a->lengths[k] == b->lengths[k] && (a->strides[k] == b->strides[k] || a->lengths[k] == 1);
    handle->context.in_place |= in_place;
    const kg_region first = kg_sort_axes(a), second = kg_sort_axes(b);
    if (in_place || !kg_rows_meet(&first, 0, &second, 0, (int64_t)(b->start - a->start))) return true;
    return kg_fail(handle, KG_REFUSED, "%s is written, and shares memory with %s", a->name, b->name);
}

//: kg_check_overlap
/* `twins` lists pairs of a written region and one that may be the very same buffer, and ends with -1. */
static inline bool kg_check_overlap(kg_handle* handle, const kg_region* regions, int count, const int* twins) {
    handle->context.in_place = false;
    if (handle->context.phase == KG_MEASURE) return true;
    for (int i = 0; i < count; i++) {
        if (!(regions[i].use & KG_WRITTEN) || regions[i].span == 0) continue;
        for (int j = 0; j < count; j++) {
            if (j == i || regions[j].span == 0 || (regions[i].use & regions[j].use & KG_POOL)) continue;
            bool in_place = false;
            for (const int* pair = twins; *pair >= 0; pair += 2) in_place = in_place || (pair[0] == i && pair[1] == j);
            if (!kg_check_pair(handle, &regions[i], &regions[j], in_place)) return false;
        }
    }
    return true;
}

//: kg_may_be_in_place
#define kg_may_be_in_place() (handle->context.phase == KG_MEASURE || handle->context.in_place)

//: kg_may_be_apart
#define kg_may_be_apart() (!handle->context.in_place)
