/* The launcher's arithmetic for GPU plans. A target's handle has `group_limit`, a power of two, `device_threads` and
   `device_name`. */

//: kg_group_size
static inline int64_t kg_group_size(const kg_handle* handle, int64_t wanted) {
    return wanted < handle->group_limit ? wanted : handle->group_limit;
}

//: kg_device_threads
static inline int64_t kg_device_threads(const kg_handle* handle) { return handle->device_threads; }

//: kg_device_is
static inline bool kg_device_is(const kg_handle* handle, const char* name) {
    return strcmp(handle->device_name, name) == 0;
}

//: kg_is_narrow
/* Given sizes ORed together: whether a kernel can count them in 32 bits. */
static inline bool kg_is_narrow(int64_t sizes) { return sizes >> 30 == 0; }

//: kg_bits_to_count
/* The least power of two that is not below `count` is 1 shifted by this. */
static inline int64_t kg_bits_to_count(int64_t count) {
    int bits = 0;
    while (bits < 62 && (int64_t)1 << bits < count) bits++;
    return bits;
}

//: kg_power_within
static inline int64_t kg_power_within(int64_t count) {
    return count < 1 ? 1 : (int64_t)1 << (kg_bits_to_count(count + 1) - 1);
}

//: kg_division_shift_u32
/* Below 2^31, n / divisor is n * magic >> shift. */
static inline uint32_t kg_division_shift_u32(int32_t divisor) { return 31 + (uint32_t)kg_bits_to_count(divisor); }

//: kg_division_magic_u32
static inline uint32_t kg_division_magic_u32(int32_t divisor) {
    if (divisor < 1) return 0;
    return (uint32_t)((((uint64_t)1 << kg_division_shift_u32(divisor)) + (uint64_t)divisor - 1) / (uint64_t)divisor);
}

//: kg_division_shift_u64
/* Below 2^63, n / divisor is 2 * n * magic >> (64 + shift). */
static inline uint32_t kg_division_shift_u64(int64_t divisor) { return (uint32_t)kg_bits_to_count(divisor); }

//: kg_division_magic_u64
/* Long division of 2^(63 + shift), rounded up, in the widest steps that leave room for the remainder. */
static inline uint64_t kg_division_magic_u64(int64_t divisor) {
    if (divisor < 2) return (uint64_t)1 << 63;
    const uint32_t shift = kg_division_shift_u64(divisor);
    uint64_t quotient = 0, rest = 1;
    for (uint32_t left = 63 + shift, step; left > 0; left -= step) {
        step = left < 64 - shift ? left : 64 - shift;
        quotient = quotient << step | (rest << step) / (uint64_t)divisor;
        rest = (rest << step) % (uint64_t)divisor;
    }
    return quotient + (rest != 0);
}

//: kg_lane_bits
/* A team has enough lanes to take a point's tiles in one turn. It has more to make whole memory transactions, and while
   the device has threads to spare. */
static inline int64_t kg_lane_bits(const kg_handle* handle, int64_t points, int64_t tiles, int64_t tiles_a_turn,
                                   int64_t group_size, int64_t most) {
    int64_t lanes = handle->device_threads / 2 / (points > 0 ? points : 1);
    if (lanes > tiles) lanes = tiles;
    if (lanes > group_size) lanes = group_size;
    if (lanes < 2 && tiles > 2) lanes = 2;
    if (lanes * tiles_a_turn < tiles) lanes = (tiles + tiles_a_turn - 1) / tiles_a_turn;
    return kg_bits_to_count(lanes < most ? lanes : most);
}
