/* Vectors from and to places that each lane picks. */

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

//: kg_load_up_to_TAG; UNSIGNED
/* No element after `last`, which may be out of the lanes' range. */
KG_INLINE kg_TAG kg_load_up_to_TAG(const KG_GLOBAL void* from, int last) {
    last = KG_LEAST(last, kg_lanes_WIDTH() - 1);
#if KG_X86 == 512
    const __typeof__(KG_MM_OF_TAG(set1_epi8)(0)) loaded =
        KG_MM_OF_TAG(maskz_loadu_epiSMALL)(last < 0 ? 0 : (2ull << last) - 1, from);
    return kg_load_TAG(&loaded);
#else
    return kg_load_some_TAG(from, (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() <= (intWIDTH_t)last));
#endif
}

//: kg_groups_of_uWIDTHv; WIDTH=8|16|32|64
/* Each lane's number and `skipped`, over `size`. Neither is more than the lanes. */
KG_INLINE kg_uWIDTHv kg_groups_of_uWIDTHv(unsigned skipped, unsigned size) {
    const kg_u16v twice = (kg_u16v)((kg_indices_uWIDTHv() + (uintWIDTH_t)skipped) * 2);
    const uint16_t inverse = (uint16_t)(32767 / size + 1);
    if (WIDTH > 8) return (kg_uWIDTHv)kg_high_product_u16v(twice, inverse);
    return (kg_uWIDTHv)(kg_high_product_u16v(twice & 255, inverse) | kg_high_product_u16v(twice >> 8, inverse) << 8);
}

//: kg_load_far_groups_TAG; UNSIGNED
static kg_TAG kg_load_far_groups_TAG(const KG_GLOBAL void* from, int skipped, int size, bool steps, uint64_t jump) {
    enum { LANES = kg_lanes_WIDTH() };
    uintSMALL_t elements[LANES];
#if KG_X86 == 512
    if (steps) {
        __typeof__(KG_MM_OF_TAG(set1_epi8)(0)) x = {KG_ZEROS};
        uint64_t group = ~0ull >> (64 - size + skipped);
        for (int end = size - skipped;; end += size, from = kg_element_at(from, jump, SMALL / 8)) {
            x = KG_MM_OF_TAG(mask_loadu_epiSMALL)(x, group & ~0ull >> (64 - LANES), from);
            kg_prefetch(kg_element_at(from, end + 1024 / SMALL, SMALL / 8));
            if (end >= LANES) return kg_load_TAG(&x);
            group = ~0ull >> (64 - size) << end;
        }
    }
#endif
    for (int k = 0; k < LANES; k++) {
        elements[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[steps ? k : 0];
        if (++skipped < size) continue;
        skipped = 0;
        from = kg_element_at(from, jump, SMALL / 8);
    }
    return kg_join_TAG(elements);
}

//: kg_load_groups_TAG; PACKED
/* The lanes fall into groups of `size`, of which the first lacks `skipped`. Each group lies `jump` further on, and with
   `steps` each lane one further. */
KG_INLINE kg_TAG kg_load_groups_TAG(const KG_GLOBAL void* from, int64_t skipped, int64_t size, bool steps,
                                    int64_t jump) {
    enum { LANES = kg_lanes_WIDTH(), REACH = 4 * LANES };
    const int width = size < LANES ? (int)size : LANES, first = size - skipped < LANES ? (int)(size - skipped) : LANES;
    if (first == LANES)
        return steps ? kg_load_TAG(from) : (kg_TAG)((kg_BITS){KG_ZEROS} + *(const KG_GLOBAL kg_item_SMALL*)from);
    if (jump <= -REACH || jump >= REACH)
        return (kg_TAG)kg_load_far_groups_BITS(from, width - first, width, steps, jump);
    /* The lowest element starts one of the outer groups or the second, and the highest ends one or the last but one. */
    const int last = (int)((unsigned)(LANES - 1 + width - first) / (unsigned)width), gap = (int)jump;
    const int second_start = last ? steps * first + gap : 0,
              last_start = last ? second_start + (last - 1) * (steps * width + gap) : 0;
    const int first_end = steps * (first - 1), last_end = steps * (LANES - 1) + last * gap;
    const int other_end = last ? last_start - steps - gap : 0;
    const int low = KG_LEAST(KG_LEAST(second_start, last_start), 0),
              span = -KG_LEAST(KG_LEAST(-first_end, -last_end), -other_end) - low;
    if (span >= REACH) return (kg_TAG)kg_load_far_groups_BITS(from, width - first, width, steps, jump);
    const kg_BITS at = kg_to_BITS_uWIDTHv(kg_groups_of_uWIDTHv(width - first, width) * (uintWIDTH_t)gap +
                                          kg_indices_uWIDTHv() * (uintWIDTH_t)steps - (uintWIDTH_t)low);
    kg_BITS x = kg_load_up_to_BITS((const KG_GLOBAL kg_item_SMALL*)from + low, span);
    x = kg_pick_BITS(x, x, at);
    for (int start = LANES; start <= span; start += LANES) {
        const kg_BITS part = kg_load_up_to_BITS((const KG_GLOBAL kg_item_SMALL*)from + (low + start), span - start);
        const kg_BITS is_here = (kg_BITS)(at >= (uintSMALL_t)start);
        x = (is_here & kg_pick_BITS(part, part, at)) ^ (~is_here & x);
    }
    return (kg_TAG)x;
}

//: KG_LEAST
#define KG_LEAST(a, b) ((a) < (b) ? (a) : (b))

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

//: kg_gather_apart_TAG; GATHERED
KG_INLINE kg_TAG kg_gather_apart_TAG(const KG_GLOBAL void* buffer, int64_t base, kg_iWIDTHv offsets,
                                     kg_iWIDTHv active) {
    const KG_GLOBAL void* from = kg_element_at(buffer, base, SMALL / 8);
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

//: kg_gather_TAG; GATHERED
KG_INLINE kg_TAG kg_gather_TAG(const KG_GLOBAL void* buffer, int64_t base, kg_iWIDTHv offsets, kg_iWIDTHv active,
                               bool may_read_between) {
    const KG_GLOBAL void* from = kg_element_at(buffer, base, SMALL / 8);
    (void)may_read_between;
    if (kg_is_run_iWIDTHv(offsets, active)) return kg_load_TAG(kg_element_at(from, offsets[0], SMALL / 8));
#if KG_X86 == 512 || (KG_X86 == 256 && SMALL == WIDTH)
    /* All may lie close together between the first and the last, as when an image is resized. */
    const kg_uWIDTHv near = (kg_uWIDTHv)offsets - (uintWIDTH_t)offsets[0];
    const uintWIDTH_t span = near[kg_lanes_WIDTH() - 1];
    if (may_read_between && span < 2 * kg_lanes_SMALL() && offsets[0] <= offsets[kg_lanes_WIDTH() - 1] &&
        !kg_any_iWIDTHv((kg_iWIDTHv)(near > span))) {
        /* A processor does not follow masked loads by itself. */
        kg_prefetch_soon(kg_element_at(from, (uint64_t)offsets[0] + 4096 / SMALL, SMALL / 8));
        return (kg_TAG)kg_to_BITS_uWIDTHv((kg_uWIDTHv)kg_pick_uSMALLv(
            kg_load_up_to_uSMALLv(kg_element_at(from, offsets[0], SMALL / 8), span),
            kg_load_up_to_uSMALLv(kg_element_at(from, (uint64_t)offsets[0] + kg_lanes_SMALL(), SMALL / 8),
                                  (int)span - kg_lanes_SMALL()),
            (kg_uSMALLv)near));
    }
    const kg_runs_iWIDTHv runs = kg_find_runs_iWIDTHv(offsets, active);
    if (runs.is_all) {
        kg_prefetch_soon(kg_element_at(from, (uint64_t)runs.last_start + 16384 / SMALL, SMALL / 8));
        return (kg_TAG)(kg_load_some_BITS(kg_element_at(from, runs.first_start, SMALL / 8), runs.first) |
                        kg_load_some_BITS(kg_element_at(from, runs.last_start, SMALL / 8), runs.last));
    }
#endif
    return kg_gather_apart_TAG(buffer, base, offsets, active);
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
        kg_prefetch_soon(kg_element_at(to, (uint64_t)runs.last_start + 16384 / SMALL, SMALL / 8));
        kg_store_some_TAG(kg_element_at(to, runs.first_start, SMALL / 8), x, runs.first);
        kg_store_some_TAG(kg_element_at(to, runs.last_start, SMALL / 8), x, runs.last);
        return;
    }
#endif
    KG_UNROLL
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        if (active[k]) *(KG_GLOBAL kg_item_SMALL*)kg_element_at(to, offsets[k], SMALL / 8) = ((kg_BITS)x)[k];
}
