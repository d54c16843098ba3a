/* Vectors to and from memory. None needs more alignment than its elements', or touches an element of a lane that is
   not active. */

//: PACKED: TAG,BITS,ITEM,SMALL,WIDTH=u8v,u8v,uint8_t,8,8|u8h,u8h,uint8_t,8,16|u8q,u8q,uint8_t,8,32|
// u8e,u8e,uint8_t,8,64|u16v,u16v,uint16_t,16,16|u16h,u16h,uint16_t,16,32|u16q,u16q,uint16_t,16,64|
// u32v,u32v,uint32_t,32,32|u32h,u32h,uint32_t,32,64|u64v,u64v,uint64_t,64,64|f32v,u32v,float,32,32|
// f32h,u32h,float,32,64|f64v,u64v,double,64,64

//: UNSIGNED: TAG,SMALL,WIDTH=u8v,8,8|u8h,8,16|u8q,8,32|u8e,8,64|u16v,16,16|u16h,16,32|u16q,16,64|u32v,32,32|u32h,32,64|
// u64v,64,64

//: kg_load_TAG kg_store_TAG kg_loose_TAG; PACKED
typedef ITEM kg_loose_TAG __attribute__((vector_size(sizeof(kg_TAG)), aligned(1), may_alias));
KG_INLINE kg_TAG kg_load_TAG(const KG_GLOBAL void* from) { return *(const KG_GLOBAL kg_loose_TAG*)from; }
KG_INLINE void kg_store_TAG(KG_GLOBAL void* to, kg_TAG x) { *(KG_GLOBAL kg_loose_TAG*)to = x; }

//: KG_ZEN_5
/* Older compilers tell it apart only by its instructions. */
#ifdef __AVX512VP2INTERSECT__
#define KG_ZEN_5 1
#else
#define KG_ZEN_5 0
#endif

//: kg_load_halves_TAG; TAG=u8v|u16v|u32v|u64v|f32v|f64v
/* Where nothing but reading goes on, memory serves 32 bytes at a time up to a tenth sooner, but not from Zen 5 on. */
KG_INLINE kg_TAG kg_load_halves_TAG(const KG_GLOBAL void* from) {
#if KG_X86 == 512 && !KG_ZEN_5
    const __m256i* const halves = (const __m256i*)from;
    return (kg_TAG)_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256(halves)),
                                      _mm256_loadu_si256(halves + 1), 1);
#else
    return kg_load_TAG(from);
#endif
}

//: kg_load_once_TAG; TAG=u8v|u16v|u32v|u64v|f32v|f64v
/* gcc would load it anew for each use. That doubles the time of a window, and adds a tenth where it is also stored. */
KG_INLINE kg_TAG kg_load_once_TAG(const KG_GLOBAL void* from) {
    kg_TAG x = kg_load_TAG(from);
#if KG_X86 && !defined(__clang__)
    __asm__("" : "+v"(x));
#endif
    return x;
}

//: kg_load_between_TAG; TAG,BITS,SMALL=u8v,u8v,8|u16v,u16v,16|u32v,u32v,32|u64v,u64v,64|f32v,u32v,32|f64v,u64v,64
/* One of a window's vectors, which is `at` elements after its first and `span` - `at` before its last. The window's
   other calls make the same two loads, so the compiler makes them once. */
KG_INLINE kg_TAG kg_load_between_TAG(const KG_GLOBAL void* from, int at, int span) {
#if KG_X86 == 512 && (SMALL > 8 || defined(__AVX512VBMI__))
    if (__builtin_constant_p(at)) {
        const int lanes = kg_lanes_SMALL(), after = at % lanes, gap = KG_LEAST(span - at + after, lanes);
        const char* const first = (const char*)from - after * (SMALL / 8);
        const kg_TAG low = kg_load_once_TAG(first), high = kg_load_once_TAG(first + gap * (SMALL / 8));
        if (after == 0 || after == gap) return after == 0 ? low : high;
        const kg_BITS place = kg_indices_BITS() + (uintSMALL_t)after;
        return (kg_TAG)kg_pick_BITS((kg_BITS)low, (kg_BITS)high,
                                    place + ((kg_BITS)(place >= (uintSMALL_t)lanes) & (uintSMALL_t)(lanes - gap)));
    }
#endif
    (void)at, (void)span;
    return kg_load_TAG(from);
}

//: kg_join_TAG; PACKED
KG_INLINE kg_TAG kg_join_TAG(const ITEM* elements) { return *(const kg_loose_TAG*)elements; }

//: kg_item_SMALL; SMALL=8|16|32|64
typedef uintSMALL_t kg_item_SMALL __attribute__((may_alias));

//: KG_MM_OF_TAG; TAG,PREFIX=u8v,_mm512|u8h,_mm256|u8q,_mm|u8e,_mm|u16v,_mm512|u16h,_mm256|u16q,_mm|u32v,_mm512|
// u32h,_mm256|u64v,_mm512
#define KG_MM_OF_TAG(name) PREFIX_##name

//: kg_leading_bytes
/* Of a mask that is not full: the bytes of its active lanes, if those come first; else -1. */
#if KG_X86 == 128 || KG_X86 == 256
KG_INLINE int kg_leading_bytes(kg_register active) {
    const uint64_t bits = (uint32_t)KG_MM(movemask_epi8)(active);
    return bits & (bits + 1) ? -1 : __builtin_ctzll(bits + 1);
}
#endif

//: kg_copy_leading_TAG; UNSIGNED
/* For a mask that is not full. Copies its lanes as two parts that may overlap, if they come first, and says so. */
#if KG_X86 == 128 || KG_X86 == 256
static __attribute__((noinline, unused)) bool kg_copy_leading_TAG(void* to, const void* from, kg_iWIDTHv active) {
    const int leading = kg_leading_bytes((kg_register)active);
    if (leading < 0) return false;
    const size_t bytes = (size_t)leading / (WIDTH / SMALL) % sizeof(kg_TAG);
    KG_UNROLL
    for (size_t part = sizeof(kg_TAG) / 2; part >= SMALL / 8; part /= 2) {
        if (bytes < part) continue;
        memcpy(to, from, part);
        memcpy((char*)to + (bytes - part), (const char*)from + (bytes - part), part);
        break;
    }
    return true;
}
#else
#define kg_copy_leading_TAG(to, from, active) false
#endif

//: kg_load_leading_TAG; UNSIGNED
/* Loads the lanes of a mask that is not full, if they come first, and says so. AVX2 masks only whole words, and a
   vector that is put together in memory is slow to read. */
#if KG_X86 == 256
KG_INLINE bool kg_load_leading_TAG(kg_TAG* x, const void* from, kg_iWIDTHv active) {
    const int leading = kg_leading_bytes((kg_register)active), bytes = leading / (WIDTH / SMALL);
    if (leading < 0) return false;
    const uint8_t* const rest = (const uint8_t*)from + (bytes & ~3);
    int last = SMALL < 32 && bytes & 2 ? rest[0] | rest[1] << 8 : 0;
    if (SMALL == 8 && bytes & 1) last |= rest[bytes & 2] << (bytes & 2) * 8;
    const __m256i places = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), words = _mm256_set1_epi32(bytes >> 2);
    const __m256i loaded = _mm256_maskload_epi32((const int*)from, _mm256_cmpgt_epi32(words, places)) |
                           (_mm256_cmpeq_epi32(words, places) & _mm256_set1_epi32(last));
    memcpy(x, &loaded, sizeof *x);
    return true;
}
#else
#define kg_load_leading_TAG kg_copy_leading_TAG
#endif

//: KG_FOR_ACTIVE_WIDTH; WIDTH,FIRST_BYTES=8,0xffffffff|16,0x55555555|32,0x11111111|64,0x01010101
/* A branch for each lane would be guessed wrongly half of the time. */
#if KG_X86 == 128 || KG_X86 == 256
#define KG_FOR_ACTIVE_WIDTH(k, active)                                                                                 \
    for (uint32_t left = (uint32_t)KG_MM(movemask_epi8)((kg_register)active) & FIRST_BYTES, k = 0;                     \
         left != 0 && (k = (uint32_t)__builtin_ctz(left) / (WIDTH / 8), true); left &= left - 1)
#else
#define KG_FOR_ACTIVE_WIDTH(k, active)                                                                                 \
    for (int k = 0; k < kg_lanes_WIDTH(); k++)                                                                         \
        if (active[k])
#endif

//: kg_load_some_TAG; PACKED
KG_INLINE kg_TAG kg_load_some_TAG(const KG_GLOBAL void* from, kg_iWIDTHv active) {
    kg_BITS x = {KG_ZEROS};
#if KG_X86 == 512
    const __typeof__(KG_MM_OF_BITS(set1_epi8)(0)) loaded =
        KG_MM_OF_BITS(maskz_loadu_epiSMALL)(_mm512_movepiWIDTH_mask((kg_register)active), from);
    memcpy(&x, &loaded, sizeof x);
#elif KG_X86 == 256 && SMALL == WIDTH && WIDTH >= 32
    x = (kg_BITS)_mm256_maskload_epi32((const int*)from, (kg_register)active);
#else
    if (!kg_any_iWIDTHv(~active)) return kg_load_TAG(from);
    if (kg_load_leading_BITS(&x, from, active)) return (kg_TAG)x;
    KG_FOR_ACTIVE_WIDTH(k, active) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k];
#endif
    return (kg_TAG)x;
}

//: kg_store_lanes_TAG; UNSIGNED
/* For a mask that is not full. */
KG_INLINE void kg_store_lanes_TAG(KG_GLOBAL void* to, kg_TAG x, kg_iWIDTHv active) {
#if KG_X86 == 256 && WIDTH >= 32
    /* So few lanes are quicker all stored, those that are not active to a spare place, than counted. */
    kg_item_SMALL spare[kg_lanes_WIDTH()];
    const unsigned bits = (unsigned)_mm256_movemask_epi8((kg_register)active);
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++) {
        kg_item_SMALL* row = spare;
        /* Compilers would make a branch of this choice. */
        __asm__("test %2, %2; cmovnz {%1, %0|%0, %1}" : "+r"(row) : "r"(to), "r"(bits & 1u << k * (WIDTH / 8)) : "cc");
        row[k] = x[k];
    }
#else
    if (kg_copy_leading_TAG(to, &x, active)) return;
    KG_FOR_ACTIVE_WIDTH(k, active)((KG_GLOBAL kg_item_SMALL*)to)[k] = x[k];
#endif
}

//: KG_SLOW_MASKED_STORES
/* Before Zen 4 one takes as long as a branch that is guessed wrongly, whatever its mask. */
#if defined(__znver1__) || defined(__znver2__) || defined(__znver3__)
#define KG_SLOW_MASKED_STORES 1
#else
#define KG_SLOW_MASKED_STORES 0
#endif

//: kg_store_some_TAG; PACKED
KG_INLINE void kg_store_some_TAG(KG_GLOBAL void* to, kg_TAG x, kg_iWIDTHv active) {
#if KG_X86 == 512
    __typeof__(KG_MM_OF_BITS(set1_epi8)(0)) stored = {KG_ZEROS};
    memcpy(&stored, &x, sizeof x);
    /* One instruction that both narrows and stores under a mask is slow. */
    if (SMALL < WIDTH) __asm__("" : "+v"(stored));
    KG_MM_OF_BITS(mask_storeu_epiSMALL)(to, _mm512_movepiWIDTH_mask((kg_register)active), stored);
#elif KG_X86 == 256 && SMALL == WIDTH && WIDTH >= 32
    if (KG_SLOW_MASKED_STORES && !kg_any_iWIDTHv(~active))
        kg_store_TAG(to, x);
    else if (!KG_SLOW_MASKED_STORES || kg_any_iWIDTHv(active))
        _mm256_maskstore_epi32((int*)to, (kg_register)active, (kg_register)x);
#else
    if (!kg_any_iWIDTHv(~active))
        kg_store_TAG(to, x);
    else if (kg_any_iWIDTHv(active))
        kg_store_lanes_BITS(to, (kg_BITS)x, active);
#endif
}

//: kg_position
/* Of an address, in elements. */
KG_INLINE int64_t kg_position(const KG_GLOBAL void* place, int bytes_each) {
    return (int64_t)((uintptr_t)place / (unsigned)bytes_each & 0xffff);
}

//: kg_fills_lines
#define kg_fills_lines() (KG_REGISTER == 64)

//: kg_stream_bytes
#if KG_X86
KG_INLINE void kg_stream_bytes(void* to, const void* from, size_t bytes) {
    if (bytes == 16) _mm_stream_si128((__m128i*)to, _mm_loadu_si128((const __m128i*)from));
#if KG_X86 >= 256
    if (bytes == 32) _mm256_stream_si256((__m256i*)to, _mm256_loadu_si256((const __m256i*)from));
#endif
#if KG_X86 == 512
    if (bytes == 64) _mm512_stream_si512((__m512i*)to, _mm512_loadu_si512(from));
#endif
}
#endif

//: kg_stream_TAG; PACKED
/* With `streams`, an aligned vector goes past the cache, and its line is not read first. */
KG_INLINE void kg_stream_TAG(KG_GLOBAL void* to, kg_TAG x, bool streams) {
    if (sizeof x < 16 || !streams || (uintptr_t)to % sizeof x != 0)
        kg_store_TAG(to, x);
    else
#if KG_X86
        kg_stream_bytes(to, &x, sizeof x);
#elif defined(__clang__)
        __builtin_nontemporal_store(x, (KG_GLOBAL kg_TAG*)to);
#else
        kg_store_TAG(to, x);
#endif
}

//: kg_end_streams
KG_INLINE void kg_end_streams(void) {
#if KG_X86
    _mm_sfence();
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

//: kg_load_spaced_TAG; PACKED
/* Every `gap`th element. The last load steps back, so as to end with the last of them. */
KG_INLINE kg_TAG kg_load_spaced_TAG(const KG_GLOBAL void* from, int gap) {
    const int lanes = kg_lanes_WIDTH();
    const kg_BITS lane = kg_indices_BITS(), place = lane * (uintSMALL_t)gap;
    kg_BITS x = kg_load_BITS(from);
#if KG_X86 == 256 && SMALL == WIDTH && WIDTH >= 32
    /* Only one of these shuffles crosses between the halves of a register. */
    if (gap == 2) {
        const kg_BITS last = kg_load_BITS((const KG_GLOBAL ITEM*)from + lanes - 1);
        const __m256d halves = WIDTH == 32 ? (__m256d)_mm256_shuffle_ps((__m256)x, (__m256)last, 0xd8)
                                           : _mm256_blend_pd((__m256d)x, (__m256d)last, 0xa);
        return (kg_TAG)_mm256_permute4x64_pd(halves, 0xd8);
    }
#endif
    KG_UNROLL
    for (int k = 1; k < gap; k++) {
        const int last = (lanes - 1) * (gap - 1), start = k * lanes < last ? k * lanes : last;
        const kg_BITS is_new = (kg_BITS)(place >= (uintSMALL_t)(k * lanes)), old = k == 1 ? place : lane;
        x = kg_pick_BITS(x, kg_load_BITS((const KG_GLOBAL ITEM*)from + start),
                         (is_new & (place + (uintSMALL_t)(lanes - start))) | (~is_new & old));
    }
    return (kg_TAG)x;
}

//: kg_load_some_spaced_TAG; PACKED
KG_INLINE kg_TAG kg_load_some_spaced_TAG(const KG_GLOBAL void* from, int gap, kg_iWIDTHv active) {
    if (gap == 1) return kg_load_some_TAG(from, active);
    kg_BITS x = {KG_ZEROS};
#if KG_X86 == 512
    const kg_BITS place = kg_indices_BITS() * (uintSMALL_t)gap;
    KG_UNROLL
    for (int k = 0; k < gap; k++) {
        const kg_uWIDTHv own = (kg_indices_uWIDTHv() + (uintWIDTH_t)(k * kg_lanes_WIDTH())) % (uintWIDTH_t)gap;
        const kg_BITS part = kg_load_some_BITS(kg_element_at(from, k * kg_lanes_WIDTH(), SMALL / 8),
                                               kg_in_records_iWIDTHv(active, k, gap) & (kg_iWIDTHv)(own == 0));
        const kg_BITS is_new = (kg_BITS)(place >= (uintSMALL_t)(k * kg_lanes_WIDTH()));
        x = k == 0 ? part
                   : kg_pick_BITS(x, part,
                                  (is_new & (place % kg_lanes_WIDTH() + kg_lanes_WIDTH())) |
                                      (~is_new & (k == 1 ? place : kg_indices_BITS())));
    }
#else
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k * gap];
#endif
    return (kg_TAG)x;
}

//: kg_edge_reach KG_EDGE
/* How far outside a row the lanes may read. */
#if KG_X86 == 512 && !defined(__clang__)
#define KG_EDGE 7
#else
#define KG_EDGE 0
#endif
static inline int64_t kg_edge_reach(int64_t length) { return length > KG_EDGE ? KG_EDGE : length > 0 ? length - 1 : 0; }

//: kg_within
KG_INLINE int64_t kg_within(int64_t x, int64_t most) { return x < 0 ? 0 : x < most ? x : most; }

//: kg_load_edge_TAG; PACKED
/* Every `step`th element of a row, from `first` on. One outside it is the nearest, its mirror image, or `fill`. All but
   the loads is the same for every row, and so is worked out once. */
KG_INLINE kg_TAG kg_load_edge_TAG(const KG_GLOBAL void* row, int64_t length, int64_t first, int step, bool repeats,
                                  bool mirrors, kg_TAG fill) {
    const int span = step * kg_lanes_WIDTH();
    const kg_BITS place = kg_indices_BITS() * (uintSMALL_t)step;
    if (KG_EDGE == 0 || !repeats) {
        const int low = (int)kg_within(-first, span), count = (int)kg_within(length - first, span) - low;
        const kg_uWIDTHv wide = kg_indices_uWIDTHv() * (uintWIDTH_t)step - (uintWIDTH_t)low;
        const kg_TAG x = kg_load_some_spaced_TAG(kg_element_at(row, first, SMALL / 8), step,
                                                 (kg_iWIDTHv)(wide < (uintWIDTH_t)count));
        return (kg_TAG)((kg_BITS)x | ((kg_BITS)(place - (uintSMALL_t)low >= (uintSMALL_t)count) & (kg_BITS)fill));
    }
    const int64_t start = kg_within(first, length > span ? length - span : 0);
    const int last = (int)kg_within(length - start, span) - 1;
    const kg_BITS raised = place + (uintSMALL_t)(first - start + KG_EDGE), at = raised - KG_EDGE;
    const kg_BITS below = (kg_BITS)(raised < (uintSMALL_t)KG_EDGE),
                  above = (kg_BITS)(raised > (uintSMALL_t)(last + KG_EDGE));
    const kg_BITS nearest = (above & (uintSMALL_t)last) | (~(below | above) & at);
    const kg_BITS low = kg_load_up_to_BITS(kg_element_at(row, start, SMALL / 8), last);
    const kg_BITS high = step == 1 ? low
                                   : kg_load_up_to_BITS(kg_element_at(row, start + kg_lanes_WIDTH(), SMALL / 8),
                                                        last - kg_lanes_WIDTH());
    return (kg_TAG)kg_pick_BITS(low, high, mirrors ? nearest * 2 - at : nearest);
}

//: kg_prefetch
/* Into the second cache, but for a processor that is quicker with the first. */
#define kg_prefetch(place) __builtin_prefetch(place, 0, KG_ZEN_5 ? 3 : 2)

//: kg_prefetch_soon
#define kg_prefetch_soon(place) __builtin_prefetch(place, 0, 3)
