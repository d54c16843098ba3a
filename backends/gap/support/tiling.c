/* Cuts a stage into tiles that fit in L1, and moves their boxes by DMA while the cores work. A launcher calls
   kg_start_tiles, describes the axes and then each box with its sides, and forks while kg_next_tile says so. */

//: kg_tiling kg_box kg_side kg_queue KG_FETCH KG_WRITE_BACK KG_IF_ROOM
enum { KG_FETCH = 1, KG_WRITE_BACK = 2, KG_IF_ROOM = 4 };
/* The two queues together leave 4 of the DMA's 16 counters to others. */
enum { KG_AXES = 6, KG_QUEUE = 6 };

/* One index of a box. At the tile's point p along `axis` it reaches `width` elements from `start + scale * p`. */
typedef struct {
    int64_t start;
    int32_t axis, scale, width, size, stride;
    int32_t first, length, near_stride; /* of the box as it was last placed */
} kg_side;

/* Its sides follow it in memory, outermost first. Each step along the last is `unit` elements. */
typedef struct kg_box {
    struct kg_box* next;
    char *far, *near; /* the buffer, and its copies in L1 or null */
    char* place;      /* where the cores find the box */
    int32_t element_bytes, unit, use, sides;
    uint32_t axes, copy_bytes, copies, copy;
} kg_box;

typedef struct {
    uint32_t issued, done;
    AT_L2_EVENT events[KG_QUEUE];
} kg_queue;

typedef struct kg_tiling {
    kg_box *boxes, *last;
    char* free;
    int32_t axes, total[KG_AXES], preferred[KG_AXES], step[KG_AXES];
    int32_t first[KG_AXES], next[KG_AXES]; /* the origins of the current tile, and of the one that is on its way */
    uint32_t moved;                        /* the axes along which they differ */
    bool has_current, has_next;
    kg_queue reads, writes;
} kg_tiling;

/* The least L1 counts on these. The SDK's events have 32 bytes, and there is room for 64. */
typedef char kg_records_fit[sizeof(kg_tiling) <= 960 && sizeof(kg_box) <= 72 && sizeof(kg_side) <= 48 ? 1 : -1];

static inline size_t kg_round_to_8(size_t bytes) { return (bytes + 7) / 8 * 8; }
static inline kg_side* kg_sides_of(kg_box* box) { return (kg_side*)(void*)((char*)box + kg_round_to_8(sizeof *box)); }

static inline void* kg_new_record(kg_tiling* tiling, size_t bytes) {
    char* record = tiling->free;
    tiling->free += kg_round_to_8(bytes);
    return record;
}

//: kg_start_tiles
static inline void kg_start_tiles(kg_handle* handle, size_t offset) {
    kg_tiling* tiling = handle->tiling = (kg_tiling*)kg_in_l1(handle, offset);
    tiling->boxes = tiling->last = NULL;
    tiling->free = (char*)tiling + kg_round_to_8(sizeof *tiling);
    tiling->axes = 0;
    tiling->has_current = false;
    tiling->reads.issued = tiling->reads.done = tiling->writes.issued = tiling->writes.done = 0;
}

//: kg_tile_axis
static inline void kg_tile_axis(kg_handle* handle, int32_t total, int32_t preferred) {
    kg_tiling* tiling = handle->tiling;
    const int axis = tiling->axes++;
    tiling->total[axis] = total;
    tiling->preferred[axis] = preferred;
    tiling->next[axis] = 0;
}

//: kg_buffer_box
static void kg_buffer_box(kg_handle* handle, const void* buffer, int element_bytes, int32_t unit, int use) {
    kg_tiling* tiling = handle->tiling;
    kg_box* box = (kg_box*)kg_new_record(tiling, sizeof *box);
    const kg_box described = {NULL, (char*)(uintptr_t)buffer, NULL, NULL, element_bytes, unit, use, 0, 0, 0, 0, 0};
    *box = described;
    *(tiling->last ? &tiling->last->next : &tiling->boxes) = box;
    tiling->last = box;
}

//: kg_box_side
static void kg_box_side(kg_handle* handle, int32_t size, int32_t stride, int axis, int32_t scale, int64_t start,
                        int32_t width) {
    kg_tiling* tiling = handle->tiling;
    const kg_side side = {start, axis, scale, width, size, stride, 0, 0, 0};
    *(kg_side*)kg_new_record(tiling, sizeof side) = side;
    tiling->last->sides++;
    tiling->last->axes |= (uint32_t)(scale != 0) << axis;
}

//: kg_whole_side
static inline void kg_whole_side(kg_handle* handle, int32_t size, int32_t stride) {
    kg_box_side(handle, size, stride, 0, 0, 0, size);
}

//: kg_table_box
static inline void kg_table_box(kg_handle* handle, const void* table, int32_t bytes) {
    kg_buffer_box(handle, table, 1, bytes, KG_FETCH | KG_IF_ROOM);
}

//: kg_choose_tiles
static inline uint32_t kg_capped(uint64_t value) { return value < (uint64_t)KG_LARGEST ? (uint32_t)value : KG_LARGEST; }

/* Sizes the boxes for tiles of `step`, and gives their bytes. A box that moves has a second copy for the DMA, and a
   third if it goes both ways. The sum is linear in each step, since it counts the most that alignment can take. */
static uint32_t kg_size_boxes(kg_tiling* tiling) {
    uint32_t cut = 0, total = 0;
    for (int k = 0; k < tiling->axes; k++) cut |= (uint32_t)(tiling->step[k] < tiling->total[k]) << k;
    for (kg_box* box = tiling->boxes; box; box = box->next) {
        if (!box->near) continue;
        uint32_t bytes = kg_capped((uint64_t)box->unit * (uint32_t)box->element_bytes);
        for (const kg_side *side = kg_sides_of(box), *end = side + box->sides; side < end; side++) {
            const uint64_t reach = (uint64_t)(uint32_t)side->scale * (uint32_t)(tiling->step[side->axis] - 1);
            bytes = kg_capped((uint64_t)bytes * kg_capped(reach + (uint32_t)side->width));
        }
        box->copy_bytes = bytes;
        box->copies = !(box->axes & cut) ? 1 : (box->use & KG_FETCH) && (box->use & KG_WRITE_BACK) ? 3 : 2;
        total = kg_capped(total + box->copies * (bytes + 8));
    }
    return total;
}

/* Leaves boxes in L2, the largest first, until a tile with a point for each core takes three quarters of the room. */
static inline void kg_give_up_boxes(kg_tiling* tiling, uint32_t room) {
    const int last = tiling->axes - 1;
    for (int k = 0; k < last; k++) tiling->step[k] = 1;
    tiling->step[last] = tiling->total[last] < 8 ? tiling->total[last] : 8;
    while (kg_size_boxes(tiling) > room - room / 4) {
        kg_box* largest = NULL;
        for (kg_box* box = tiling->boxes; box; box = box->next)
            if (box->near && (box->use & KG_IF_ROOM) && (!largest || box->copy_bytes > largest->copy_bytes))
                largest = box;
        if (!largest) return;
        largest->near = NULL;
    }
}

/* The tile does not fit. Shortens it along one axis until it does, but not below `least`. */
static inline void kg_cut_axis(kg_tiling* tiling, int axis, int32_t least, uint32_t room) {
    int32_t* step = &tiling->step[axis];
    const int32_t too_many = *step;
    if (too_many <= least) return;
    *step = 1;
    const uint32_t one = kg_size_boxes(tiling);
    int32_t most = 1;
    if (one <= room && too_many > 2) {
        *step = 2;
        const uint32_t each = kg_size_boxes(tiling) - one;
        most = each == 0 ? too_many : 1 + (int32_t)((room - one) / each);
        if (most >= too_many) most = too_many - 1;
        /* So that the cores get equal shares, and on long rows whole unrolled steps. */
        most -= most % (most >= 1024 ? 128 : most >= 8 ? 8 : 1);
    }
    *step = most > least ? most : least;
}

static inline void kg_choose_tiles(kg_tiling* tiling, uint32_t room) {
    for (kg_box* box = tiling->boxes; box; box = box->next) box->near = tiling->free;
    memcpy(tiling->step, tiling->total, sizeof tiling->step);
    if (kg_size_boxes(tiling) > room) {
        kg_give_up_boxes(tiling, room);
        memcpy(tiling->step, tiling->total, sizeof tiling->step);
        /* Outer axes go first: each down to what it prefers, and then each down to 1. */
        for (int turn = 0; kg_size_boxes(tiling) > room && turn < 2 * tiling->axes; turn++) {
            const int axis = turn % tiling->axes;
            kg_cut_axis(tiling, axis, turn < tiling->axes ? tiling->preferred[axis] : 1, room);
        }
    }
    for (kg_box* box = tiling->boxes; box; box = box->next) {
        if (!box->near) continue;
        box->copy_bytes = (uint32_t)kg_round_to_8(box->copy_bytes);
        box->near = (char*)kg_new_record(tiling, box->copies * box->copy_bytes);
    }
}

//: kg_move_rows kg_drain
/* The most that every runtime's DMA takes as a size, a stride or a length. */
enum { KG_DMA_MOST = 32767 };

static void kg_drain(kg_queue* queue, uint32_t keep) {
    for (; queue->issued - queue->done > keep; queue->done++) {
        AT_L2_EVENT* event = &queue->events[queue->done % KG_QUEUE];
        AT_L2_WAIT(0, event);
        (void)event;
    }
}

/* One command, of `bytes` in rows of `row_bytes`. The vendor's macros need plain variables, and braces. */
static void kg_move(kg_tiling* tiling, bool fetches, char* far, char* near, uint32_t bytes, uint32_t row_bytes,
                    uint32_t pitch) {
    kg_queue* queue = fetches ? &tiling->reads : &tiling->writes;
    kg_drain(queue, KG_QUEUE - 1);
    AT_L2_EVENT* event = &queue->events[queue->issued++ % KG_QUEUE];
    const int direction = fetches ? AT_L2_EXT2LOC : AT_L2_LOC2EXT;
    if (bytes == row_bytes) {
        AT_L2_COPY(0, (AT_L2_EXT_ADDR_TYPE)far, (AT_L2_INT_ADDR_TYPE)near, bytes, direction, event);
    } else {
        AT_L2_COPY2D(0, (AT_L2_EXT_ADDR_TYPE)far, (AT_L2_INT_ADDR_TYPE)near, bytes, pitch, row_bytes, direction, event);
    }
    (void)event;
}

static inline void kg_move_rows(kg_handle* handle, bool fetches, char* far, char* near, uint32_t rows,
                                uint32_t row_bytes, size_t pitch) {
    const bool is_temp_in_l1 = (uintptr_t)far - (uintptr_t)handle->l1.start < handle->l1.bytes;
    const uint32_t together = row_bytes <= pitch && pitch <= KG_DMA_MOST ? KG_DMA_MOST / row_bytes : 0;
    for (uint32_t row = 0; row < rows;) {
        char *far_row = far + row * pitch, *near_row = near + row * row_bytes;
        const uint32_t count = is_temp_in_l1 || together == 0 ? 1 : rows - row < together ? rows - row : together;
        row += count;
        if (is_temp_in_l1) {
            memcpy(fetches ? near_row : far_row, fetches ? far_row : near_row, row_bytes);
        } else if (count > 1) {
            kg_move(handle->tiling, fetches, far_row, near_row, count * row_bytes, row_bytes, (uint32_t)pitch);
        } else {
            for (uint32_t done = 0, part = 0; done < row_bytes; done += part) {
                part = row_bytes - done < KG_DMA_MOST ? row_bytes - done : KG_DMA_MOST / 8 * 8;
                kg_move(handle->tiling, fetches, far_row + done, near_row + done, part, part, 0);
            }
        }
    }
}

//: kg_next_tile kg_tile_count
static inline int32_t kg_count_from(const kg_tiling* tiling, int axis, const int32_t* origin) {
    const int32_t left = tiling->total[axis] - origin[axis];
    return left < tiling->step[axis] ? left : tiling->step[axis];
}

static inline int32_t kg_tile_count(const kg_handle* handle, int axis) {
    return kg_count_from(handle->tiling, axis, handle->tiling->first);
}

static inline int32_t kg_within(int64_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : (int32_t)value;
}

/* Finds the box of the tile at `origin`, cut to the buffer, and gives its start in L2. One that is only read keeps the
   nearest element at least, for a border that clamps. */
static char* kg_place_box(const kg_tiling* tiling, kg_box* box, const int32_t* origin) {
    const int32_t least = (box->use & KG_WRITE_BACK) ? 0 : 1;
    size_t offset = 0;
    int32_t dense = box->unit;
    for (kg_side* side = kg_sides_of(box) + box->sides; side-- > kg_sides_of(box);) {
        const int64_t low = side->start + (int64_t)side->scale * origin[side->axis];
        const int64_t end = low + (int64_t)side->scale * (kg_count_from(tiling, side->axis, origin) - 1) + side->width;
        side->first = side->size == 0 ? 0 : kg_within(low, 0, side->size - least);
        side->length = side->size == 0 ? 0 : kg_within(end, side->first + least, side->size) - side->first;
        side->near_stride = box->near ? dense : side->stride;
        dense *= box->near ? side->length : 1;
        offset += (size_t)side->first * (size_t)side->stride;
    }
    return box->far ? box->far + offset * (size_t)box->element_bytes : NULL;
}

/* Sides that are contiguous in L2 make one row, and the next that share a pitch make its rows. */
static void kg_move_box(kg_handle* handle, kg_box* box, const int32_t* origin, uint32_t copy, bool fetches) {
    char *far = kg_place_box(handle->tiling, box, origin), *near = box->near + copy * box->copy_bytes;
    const kg_side* sides = kg_sides_of(box);
    const uint32_t element_bytes = (uint32_t)box->element_bytes;
    int32_t row = box->unit, rows = 1, planes = 1;
    int k = box->sides - 1;
    for (; k >= 0 && (sides[k].length == 1 || sides[k].stride == row); k--) row *= sides[k].length;
    const int32_t pitch = k >= 0 ? sides[k].stride : 0;
    for (; k >= 0 && (sides[k].length == 1 || sides[k].stride == (int64_t)pitch * rows); k--) rows *= sides[k].length;
    for (int outer = 0; outer <= k; outer++) planes *= sides[outer].length;
    for (int32_t plane = 0; plane < planes && row > 0; plane++) {
        size_t offset = 0;
        for (int32_t outer = k, rest = plane; outer >= 0; rest /= sides[outer--].length)
            offset += (size_t)(rest % sides[outer].length) * (size_t)sides[outer].stride;
        kg_move_rows(handle, fetches, far + offset * element_bytes, near, (uint32_t)rows, (uint32_t)row * element_bytes,
                     (size_t)pitch * element_bytes);
        near += (uint32_t)(rows * row) * element_bytes;
    }
}

static inline uint32_t kg_following_copy(const kg_box* box) { return box->copy + 1 == box->copies ? 0 : box->copy + 1; }

/* Starts to fetch each box of the next tile that the current one does not have. */
static void kg_prefetch(kg_handle* handle) {
    kg_tiling* tiling = handle->tiling;
    for (kg_box* box = tiling->boxes; box; box = box->next)
        if (box->near && (box->use & KG_FETCH) && (!tiling->has_current || (box->axes & tiling->moved)))
            kg_move_box(handle, box, tiling->next, tiling->has_current ? kg_following_copy(box) : 0, true);
}

static inline void kg_advance(kg_tiling* tiling) {
    tiling->moved = 0;
    tiling->has_next = false;
    for (int k = tiling->axes - 1; k >= 0 && !tiling->has_next; k--) {
        tiling->has_next = tiling->total[k] - tiling->next[k] > tiling->step[k];
        tiling->next[k] = tiling->has_next ? tiling->next[k] + tiling->step[k] : 0;
        tiling->moved |= (uint32_t)(tiling->next[k] != tiling->first[k]) << k;
    }
}

/* Writes back the tile that is done, and makes the next ready. False after the last, when every copy has ended. */
static bool kg_next_tile(kg_handle* handle) {
    kg_tiling* tiling = handle->tiling;
    if (!tiling->has_current) {
        kg_choose_tiles(tiling, (uint32_t)(handle->l1.start + handle->l1.bytes - handle->l1_taken - tiling->free));
        tiling->moved = 0;
        tiling->has_next = true;
        kg_prefetch(handle);
    }
    kg_drain(&tiling->writes, 0);
    for (kg_box* box = tiling->boxes; box && tiling->has_current; box = box->next)
        if (box->near && (box->use & KG_WRITE_BACK)) kg_move_box(handle, box, tiling->first, box->copy, false);
    kg_drain(tiling->has_next ? &tiling->reads : &tiling->writes, 0);
    if (!tiling->has_next) return false;

    for (kg_box* box = tiling->boxes; box; box = box->next)
        if (box->near && (box->axes & tiling->moved)) box->copy = kg_following_copy(box);
    memcpy(tiling->first, tiling->next, sizeof tiling->first);
    tiling->has_current = true;
    kg_advance(tiling);
    if (tiling->has_next) kg_prefetch(handle);
    for (kg_box* box = tiling->boxes; box; box = box->next) {
        char* far = kg_place_box(tiling, box, tiling->first);
        box->place = box->near ? box->near + box->copy * box->copy_bytes : far;
    }
    return true;
}

//: kg_tile_first
static inline int32_t kg_tile_first(const kg_handle* handle, int axis) { return handle->tiling->first[axis]; }

//: kg_box_number
static inline kg_box* kg_box_number(const kg_handle* handle, int number) {
    kg_box* box = handle->tiling->boxes;
    while (number-- > 0) box = box->next;
    return box;
}

//: kg_box_address
static inline void* kg_box_address(const kg_handle* handle, int box) { return kg_box_number(handle, box)->place; }

//: kg_box_start
static inline int32_t kg_box_start(const kg_handle* handle, int box, int side) {
    return kg_sides_of(kg_box_number(handle, box))[side].first;
}

//: kg_box_stride
static inline int32_t kg_box_stride(const kg_handle* handle, int box, int side) {
    return kg_sides_of(kg_box_number(handle, box))[side].near_stride;
}
