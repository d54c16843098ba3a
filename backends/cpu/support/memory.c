/* Vectors to and from memory. None needs more alignment than its elements', or touches an element of a lane that is
   not active. */

//: PACKED: TAG,BITS,ITEM,SMALL,WIDTH=u8v,u8v,uint8_t,8,8|u8h,u8h,uint8_t,8,16|u8q,u8q,uint8_t,8,32|
// u8e,u8e,uint8_t,8,64|u16v,u16v,uint16_t,16,16|u16h,u16h,uint16_t,16,32|u16q,u16q,uint16_t,16,64|
// u32v,u32v,uint32_t,32,32|u32h,u32h,uint32_t,32,64|u64v,u64v,uint64_t,64,64|f32v,u32v,float,32,32|
// f32h,u32h,float,32,64|f64v,u64v,double,64,64

//: kg_load_TAG kg_store_TAG kg_loose_TAG; PACKED
typedef ITEM kg_loose_TAG __attribute__((vector_size(sizeof(kg_TAG)), aligned(1), may_alias));
KG_INLINE kg_TAG kg_load_TAG(const KG_GLOBAL void* from) { return *(const KG_GLOBAL kg_loose_TAG*)from; }
KG_INLINE void kg_store_TAG(KG_GLOBAL void* to, kg_TAG x) { *(KG_GLOBAL kg_loose_TAG*)to = x; }

//: kg_join_TAG; PACKED
KG_INLINE kg_TAG kg_join_TAG(const ITEM* elements) { return *(const kg_loose_TAG*)elements; }

//: kg_item_SMALL; SMALL=8|16|32|64
typedef uintSMALL_t kg_item_SMALL __attribute__((may_alias));

//: KG_MM_OF_TAG; TAG,PREFIX=u8v,_mm512|u8h,_mm256|u8q,_mm|u8e,_mm|u16v,_mm512|u16h,_mm256|u16q,_mm|u32v,_mm512|
// u32h,_mm256|u64v,_mm512
#define KG_MM_OF_TAG(name) PREFIX_##name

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
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k];
#endif
    return (kg_TAG)x;
}

//: kg_store_some_TAG; PACKED
KG_INLINE void kg_store_some_TAG(KG_GLOBAL void* to, kg_TAG x, kg_iWIDTHv active) {
#if KG_X86 == 512
    __typeof__(KG_MM_OF_BITS(set1_epi8)(0)) stored = {KG_ZEROS};
    memcpy(&stored, &x, sizeof x);
    KG_MM_OF_BITS(mask_storeu_epiSMALL)(to, _mm512_movepiWIDTH_mask((kg_register)active), stored);
#elif KG_X86 == 256 && SMALL == WIDTH && WIDTH >= 32
    _mm256_maskstore_epi32((int*)to, (kg_register)active, (kg_register)x);
#else
    if (!kg_any_iWIDTHv(~active)) {
        kg_store_TAG(to, x);
        return;
    }
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) ((KG_GLOBAL kg_item_SMALL*)to)[k] = ((kg_BITS)x)[k];
#endif
}

//: kg_position
/* Of an address, in elements. */
KG_INLINE int64_t kg_position(const KG_GLOBAL void* place, int bytes_each) {
    return (int64_t)((uintptr_t)place / (unsigned)bytes_each & 0xffff);
}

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
    KG_UNROLL
    for (int k = 1; k < gap; k++) {
        const int last = (lanes - 1) * (gap - 1), start = k * lanes < last ? k * lanes : last;
        const kg_BITS is_new = (kg_BITS)(place >= (uintSMALL_t)(k * lanes)), old = k == 1 ? place : lane;
        x = kg_pick_BITS(x, kg_load_BITS((const KG_GLOBAL ITEM*)from + start),
                         (is_new & (place + (uintSMALL_t)(lanes - start))) | (~is_new & old));
    }
    return (kg_TAG)x;
}

//: kg_load_repeated_TAG; PACKED
/* Each element `times` over, but for the first `skipped` lanes of them. */
KG_INLINE kg_TAG kg_load_repeated_TAG(const KG_GLOBAL void* from, int skipped, int times) {
    const intWIDTH_t last = (intWIDTH_t)((kg_lanes_WIDTH() - 1 + skipped) / times);
    const kg_BITS x = kg_load_some_BITS(from, (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() <= last));
    return (kg_TAG)kg_pick_BITS(x, x, (kg_indices_BITS() + (uintSMALL_t)skipped) / (uintSMALL_t)times);
}

//: kg_in_each_block
#if KG_X86 == 512
#define kg_in_each_block(x) _mm512_broadcast_i32x4(x)
#else
#define kg_in_each_block(x) _mm256_broadcastsi128_si256(x)
#endif

//: kg_looks_up_uWIDTHv kg_look_up_uWIDTHv; WIDTH=8|16|32|64
/* In a table of a few registers, on a machine that can. Any index is harmless. */
#if KG_X86 == 512 && (WIDTH > 8 || defined(__AVX512VBMI__))
#define kg_looks_up_uWIDTHv() true
KG_INLINE kg_uWIDTHv kg_table_part_uWIDTHv(const void* table, int first, int length) {
    const int rest = length - first;
    if (rest <= 0) return kg_all_uWIDTHv(0);
    const uintWIDTH_t* const from = (const uintWIDTH_t*)table + first;
    return (kg_uWIDTHv)(rest >= kg_lanes_WIDTH() ? _mm512_loadu_si512(from)
                                                 : _mm512_maskz_loadu_epiWIDTH((1ull << (rest & 63)) - 1, from));
}

KG_INLINE kg_uWIDTHv kg_look_up_uWIDTHv(const void* table, int length, kg_uWIDTHv at) {
    kg_uWIDTHv found = at;
    KG_UNROLL
    for (int first = 0; first < length; first += 2 * kg_lanes_WIDTH()) {
        const kg_uWIDTHv here = (kg_uWIDTHv)_mm512_permutex2var_epiWIDTH(
            (kg_register)kg_table_part_uWIDTHv(table, first, length), (kg_register)at,
            (kg_register)kg_table_part_uWIDTHv(table, first + kg_lanes_WIDTH(), length));
        found = kg_select_uWIDTHv((kg_iWIDTHv)(at >= (uintWIDTH_t)first), here, found);
    }
    return found;
}
#elif KG_X86 >= 256 && WIDTH == 8
#define kg_looks_up_uWIDTHv() true
KG_INLINE kg_uWIDTHv kg_look_up_uWIDTHv(const void* table, int length, kg_uWIDTHv at) {
    kg_uWIDTHv found = kg_all_uWIDTHv(0);
    KG_UNROLL
    for (int first = 0; first < length; first += 16) {
        __m128i part = {0, 0};
        memcpy(&part, (const char*)table + first, length - first < 16 ? (size_t)(length - first) : 16);
        /* An index outside this part gets its top bit set, and so gives 0. */
        const kg_register within = KG_MM(adds_epu8)((kg_register)(at - (uint8_t)first), KG_MM(set1_epi8)(0x70));
        found |= (kg_uWIDTHv)KG_MM(shuffle_epi8)(kg_in_each_block(part), within);
    }
    return found;
}
#else
#define kg_looks_up_uWIDTHv() false
#define kg_look_up_uWIDTHv(table, length, at) (at)
#endif

//: kg_element_at
/* The sum may wrap, since only an active lane's is in the buffer. */
KG_INLINE KG_GLOBAL void* kg_element_at(const KG_GLOBAL void* buffer, uint64_t offset, unsigned bytes_each) {
    return (KG_GLOBAL void*)((uintptr_t)buffer + (uintptr_t)(offset * bytes_each));
}

//: kg_is_run_iWIDTHv; WIDTH=32|64
/* Whether every lane is active, and their offsets follow one another. */
KG_INLINE bool kg_is_run_iWIDTHv(kg_iWIDTHv offsets, kg_iWIDTHv active) {
    const kg_uWIDTHv run = kg_indices_uWIDTHv() + (uintWIDTH_t)offsets[0];
    return !kg_any_iWIDTHv(~(active & (kg_iWIDTHv)((kg_uWIDTHv)offsets == run))) &&
           offsets[0] <= offsets[kg_lanes_WIDTH() - 1];
}

//: kg_runs_iWIDTHv kg_find_runs_iWIDTHv; WIDTH=32|64
/* The lanes whose offsets follow on from the first lane's, those that lead up to the last lane's, and whether that is
   all of them: as with the neighbours of consecutive elements, which straddle two blocks. */
typedef struct {
    int64_t first_start, last_start;
    kg_iWIDTHv first, last;
    bool is_all;
} kg_runs_iWIDTHv;

KG_INLINE kg_runs_iWIDTHv kg_find_runs_iWIDTHv(kg_iWIDTHv offsets, kg_iWIDTHv active) {
    const kg_iWIDTHv starts = (kg_iWIDTHv)((kg_uWIDTHv)offsets - kg_indices_uWIDTHv());
    const intWIDTH_t first = starts[0], last = starts[kg_lanes_WIDTH() - 1];
    const kg_iWIDTHv others = active & (kg_iWIDTHv)(starts != first);
    return (kg_runs_iWIDTHv){first, last, active & ~others, others,
                             !kg_any_iWIDTHv((others & (kg_iWIDTHv)(starts != last)) | (kg_iWIDTHv)(starts > offsets))};
}

//: GATHERED: TAG,BITS,SMALL,WIDTH=u8q,u8q,8,32|u8e,u8e,8,64|u16h,u16h,16,32|u16q,u16q,16,64|u32v,u32v,32,32|
// u32h,u32h,32,64|u64v,u64v,64,64|f32v,u32v,32,32|f32h,u32h,32,64|f64v,u64v,64,64

//: kg_gather_TAG; GATHERED
KG_INLINE kg_TAG kg_gather_TAG(const KG_GLOBAL void* buffer, int64_t base, kg_iWIDTHv offsets, kg_iWIDTHv active) {
    const KG_GLOBAL void* from = kg_element_at(buffer, base, SMALL / 8);
    if (kg_is_run_iWIDTHv(offsets, active)) return kg_load_TAG(kg_element_at(from, offsets[0], SMALL / 8));
#if KG_X86 == 512 || (KG_X86 == 256 && SMALL == WIDTH)
    const kg_runs_iWIDTHv runs = kg_find_runs_iWIDTHv(offsets, active);
    if (runs.is_all)
        return (kg_TAG)(kg_load_some_BITS(kg_element_at(from, runs.first_start, SMALL / 8), runs.first) |
                        kg_load_some_BITS(kg_element_at(from, runs.last_start, SMALL / 8), runs.last));
#endif
    kg_BITS x = {KG_ZEROS};
#if KG_X86 == 512 && SMALL >= 32
    x = (kg_BITS)_mm512_mask_iWIDTHgather_epiSMALL((__typeof__(KG_MM_OF_BITS(set1_epi8)(0)))x,
                                                   _mm512_movepiWIDTH_mask((kg_register)active), (kg_register)offsets,
                                                   from, SMALL / 8);
#else
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) x[k] = *(const KG_GLOBAL kg_item_SMALL*)kg_element_at(from, offsets[k], SMALL / 8);
#endif
    return (kg_TAG)x;
}

//: kg_scatter_TAG; GATHERED
KG_INLINE void kg_scatter_TAG(KG_GLOBAL void* buffer, int64_t base, kg_iWIDTHv offsets, kg_TAG x, kg_iWIDTHv active) {
    KG_GLOBAL void* to = kg_element_at(buffer, base, SMALL / 8);
    if (kg_is_run_iWIDTHv(offsets, active)) {
        kg_store_TAG(kg_element_at(to, offsets[0], SMALL / 8), x);
        return;
    }
#if KG_X86 == 512
    const kg_runs_iWIDTHv runs = kg_find_runs_iWIDTHv(offsets, active);
    if (runs.is_all) {
        kg_store_some_TAG(kg_element_at(to, runs.first_start, SMALL / 8), x, runs.first);
        kg_store_some_TAG(kg_element_at(to, runs.last_start, SMALL / 8), x, runs.last);
        return;
    }
#endif
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) *(KG_GLOBAL kg_item_SMALL*)kg_element_at(to, offsets[k], SMALL / 8) = ((kg_BITS)x)[k];
}

//: UNSIGNED: TAG,SMALL,WIDTH=u8v,8,8|u8h,8,16|u8q,8,32|u8e,8,64|u16v,16,16|u16h,16,32|u16q,16,64|u32v,32,32|u32h,32,64|
// u64v,64,64

//: kg_turn_TAG; UNSIGNED
/* Moves each element on among `count` vectors, by as many as its lane says: a power of two at a time. */
KG_INLINE void kg_turn_TAG(kg_TAG* vectors, int count, kg_TAG turns) {
    kg_TAG old[16];
    KG_UNROLL
    for (int bit = 0; bit < 4; bit++) {
        if (1 << bit >= count) continue;
        const kg_TAG moves = (kg_TAG)((turns & (uintSMALL_t)(1 << bit)) != 0);
        KG_UNROLL
        for (int k = 0; k < count; k++) old[k] = vectors[k];
        KG_UNROLL
        for (int k = 0; k < count; k++)
            vectors[k] = (moves & old[(k + count - (1 << bit)) % count]) | (~moves & old[k]);
    }
}

//: kg_to_fields_TAG; UNSIGNED
/* Sorts records of `count` elements into a vector for each field. Factors of two are unzipped. With an odd count, no
   two elements of a field share a lane, so they can be brought into one vector first and put in order then. */
KG_INLINE void kg_to_fields_TAG(kg_TAG* records, kg_TAG* fields, int count) {
    const int twos = __builtin_ctz(count), groups = 1 << twos, odd = count >> twos;
    const kg_TAG lane = kg_indices_TAG();
    KG_UNROLL
    for (int round = 0; round < twos; round++) {
        KG_UNROLL
        for (int k = 0; k < count; k++)
            fields[k / 2 + k % 2 * (count / 2)] =
                kg_pick_TAG(records[k & ~1], records[k | 1], lane * 2 + (uintSMALL_t)(k % 2));
        KG_UNROLL
        for (int k = 0; k < count; k++) records[k] = fields[k];
    }
    KG_UNROLL
    for (int group = 0; group < groups; group++) {
        kg_TAG mixed[16];
        KG_UNROLL
        for (int k = 0; k < odd; k++) mixed[k * kg_lanes_WIDTH() % odd] = records[group * odd + k];
        kg_turn_TAG(mixed, odd, lane % (uintSMALL_t)odd);
        KG_UNROLL
        for (int k = 0; k < odd; k++)
            fields[group + (k << twos)] = kg_pick_TAG(mixed[k], mixed[k], lane * (uintSMALL_t)odd + (uintSMALL_t)k);
    }
}

//: kg_to_records_TAG; UNSIGNED
/* Interleaves a vector for each field into records of `count` elements: the steps that sort them, undone. */
KG_INLINE void kg_to_records_TAG(kg_TAG* fields, kg_TAG* records, int count) {
    const int twos = __builtin_ctz(count), groups = 1 << twos, odd = count >> twos;
    const uintSMALL_t inverse = (uintSMALL_t)(odd * (2 - odd * odd) & 63); /* of `odd`, modulo 64 */
    const kg_TAG lane = kg_indices_TAG(), zip = lane / 2 + (lane & 1) * kg_lanes_WIDTH();
    KG_UNROLL
    for (int group = 0; group < groups; group++) {
        kg_TAG mixed[16];
        KG_UNROLL
        for (int k = 0; k < odd; k++) {
            const kg_TAG field = fields[group + (k << twos)];
            mixed[k] = kg_pick_TAG(field, field, (lane - (uintSMALL_t)k) * inverse);
        }
        kg_turn_TAG(mixed, odd, ((uintSMALL_t)odd - lane % (uintSMALL_t)odd) % (uintSMALL_t)odd);
        KG_UNROLL
        for (int k = 0; k < odd; k++) records[group * odd + k] = mixed[k * kg_lanes_WIDTH() % odd];
    }
    KG_UNROLL
    for (int round = 0; round < twos; round++) {
        KG_UNROLL
        for (int k = 0; k < count; k++) fields[k] = records[k];
        KG_UNROLL
        for (int k = 0; k < count; k++)
            records[k] = kg_pick_TAG(fields[k / 2], fields[k / 2 + count / 2],
                                     zip + (uintSMALL_t)(k % 2 * kg_lanes_WIDTH() / 2));
    }
}

//: kg_load_fields_TAG; PACKED
KG_INLINE void kg_load_fields_TAG(const KG_GLOBAL void* from, kg_TAG* fields, int count) {
    kg_BITS records[16], sorted[16];
    KG_UNROLL
    for (int k = 0; k < count; k++)
        records[k] = kg_load_BITS((const KG_GLOBAL kg_item_SMALL*)from + k * kg_lanes_WIDTH());
    kg_to_fields_BITS(records, sorted, count);
    KG_UNROLL
    for (int k = 0; k < count; k++) fields[k] = (kg_TAG)sorted[k];
}

//: kg_store_fields_TAG; PACKED
KG_INLINE void kg_store_fields_TAG(KG_GLOBAL void* to, const kg_TAG* fields, int count, bool streams) {
    kg_BITS sorted[16], records[16];
    KG_UNROLL
    for (int k = 0; k < count; k++) sorted[k] = (kg_BITS)fields[k];
    kg_to_records_BITS(sorted, records, count);
    KG_UNROLL
    for (int k = 0; k < count; k++)
        kg_stream_BITS((KG_GLOBAL kg_item_SMALL*)to + k * kg_lanes_WIDTH(), records[k], streams);
}

//: kg_load_some_fields_TAG; PACKED
static void kg_load_some_fields_TAG(const KG_GLOBAL void* from, kg_TAG* fields, int count, kg_iWIDTHv active) {
    for (int field = 0; field < count; field++) {
        kg_BITS x = {KG_ZEROS};
        for (int k = 0; k < kg_lanes_WIDTH(); k++)
            if (active[k]) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k * count + field];
        fields[field] = (kg_TAG)x;
    }
}

//: kg_store_some_fields_TAG; PACKED
static void kg_store_some_fields_TAG(KG_GLOBAL void* to, const kg_TAG* fields, int count, kg_iWIDTHv active) {
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        for (int field = 0; active[k] && field < count; field++)
            ((KG_GLOBAL kg_item_SMALL*)to)[k * count + field] = ((kg_BITS)fields[field])[k];
}

//: kg_word_uWIDTHv; WIDTH=8|16|32|64
typedef kg_uWIDTHv kg_word_uWIDTHv __attribute__((may_alias));

//: kg_load_rows_TAG; UNSIGNED
KG_INLINE void kg_load_dense_rows_TAG(const KG_GLOBAL kg_item_SMALL* from, kg_word_uWIDTHv* columns, int count) {
    kg_TAG fields[4];
    kg_load_fields_TAG(from, fields, count);
    KG_UNROLL
    for (int k = 0; k < count; k++) {
        kg_prefetch(from + k * kg_lanes_WIDTH() + 16384 / SMALL);
        columns[k] = kg_to_uWIDTHv_TAG(fields[k]);
    }
}

/* A row of up to 16 elements for each lane, as a vector for each column. */
static void kg_load_rows_TAG(const KG_GLOBAL void* place, int64_t stride, void* vectors, int count) {
    enum { LANES = kg_lanes_WIDTH(), KEPT = LANES < 16 ? LANES : 16 };
    const KG_GLOBAL kg_item_SMALL* const from = (const KG_GLOBAL kg_item_SMALL*)place;
    kg_word_uWIDTHv* const columns = (kg_word_uWIDTHv*)vectors;
    switch (stride == count ? count : 0) {
    case 2: kg_load_dense_rows_TAG(from, columns, 2); return;
    case 3: kg_load_dense_rows_TAG(from, columns, 3); return;
    case 4: kg_load_dense_rows_TAG(from, columns, 4); return;
    }
    for (int first = 0; first < count; first += LANES) {
        const kg_iWIDTHv exists = (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() < (intWIDTH_t)(count - first));
        kg_uWIDTHv square[LANES];
        KG_UNROLL
        for (int k = 0; k < LANES; k++) {
            kg_prefetch_soon(from + (k + 64) * stride + first);
            square[k] = kg_to_uWIDTHv_TAG(kg_load_some_TAG(from + k * stride + first, exists));
        }
        kg_transpose_uWIDTHv(square);
        KG_UNROLL
        for (int k = 0; k < KEPT; k++) columns[first + k] = square[k];
    }
}

//: kg_store_rows_TAG; UNSIGNED
KG_INLINE void kg_store_dense_rows_TAG(KG_GLOBAL kg_item_SMALL* to, kg_word_uWIDTHv* columns, int count) {
    kg_TAG fields[4];
    KG_UNROLL
    for (int k = 0; k < count; k++) {
        kg_prefetch(to + k * kg_lanes_WIDTH() + 16384 / SMALL);
        fields[k] = kg_to_TAG_uWIDTHv(columns[k]);
    }
    kg_store_fields_TAG(to, fields, count, false);
}

static void kg_store_rows_TAG(KG_GLOBAL void* place, int64_t stride, void* vectors, int count) {
    enum { LANES = kg_lanes_WIDTH() };
    KG_GLOBAL kg_item_SMALL* const to = (KG_GLOBAL kg_item_SMALL*)place;
    kg_word_uWIDTHv* const columns = (kg_word_uWIDTHv*)vectors;
    switch (stride == count ? count : 0) {
    case 2: kg_store_dense_rows_TAG(to, columns, 2); return;
    case 3: kg_store_dense_rows_TAG(to, columns, 3); return;
    case 4: kg_store_dense_rows_TAG(to, columns, 4); return;
    }
    for (int first = 0; first < count; first += LANES) {
        const kg_iWIDTHv exists = (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() < (intWIDTH_t)(count - first));
        kg_uWIDTHv square[LANES];
        KG_UNROLL
        for (int k = 0; k < LANES; k++) square[k] = columns[k < 16 && first + k < count ? first + k : 0];
        kg_transpose_uWIDTHv(square);
        KG_UNROLL
        for (int k = 0; k < LANES; k++) {
            kg_prefetch(to + (k + 64) * stride + first);
            kg_store_some_TAG(to + k * stride + first, kg_to_TAG_uWIDTHv(square[k]), exists);
        }
    }
}

//: kg_load_some_rows_TAG; UNSIGNED
static void kg_load_some_rows_TAG(const KG_GLOBAL void* from, int64_t stride, void* vectors, int count,
                                  kg_iWIDTHv active) {
    for (int column = 0; column < count; column++) {
        kg_uWIDTHv x = {KG_ZEROS};
        for (int k = 0; k < kg_lanes_WIDTH(); k++)
            if (active[k]) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k * stride + column];
        ((kg_word_uWIDTHv*)vectors)[column] = x;
    }
}

//: kg_store_some_rows_TAG; UNSIGNED
static void kg_store_some_rows_TAG(KG_GLOBAL void* to, int64_t stride, void* vectors, int count, kg_iWIDTHv active) {
    for (int column = 0; column < count; column++) {
        const kg_uWIDTHv x = ((kg_word_uWIDTHv*)vectors)[column];
        for (int k = 0; k < kg_lanes_WIDTH(); k++)
            if (active[k]) ((KG_GLOBAL kg_item_SMALL*)to)[k * stride + column] = (uintSMALL_t)x[k];
    }
}

//: kg_NAME; NAME,LEVEL=prefetch,2|prefetch_soon,3
#define kg_NAME(place) __builtin_prefetch(place, 0, LEVEL)
