/* Records and short rows, to and from a vector for each field. */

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
        for (int k = 0; k < count; k++) {
            const kg_TAG moved = old[(k + count - (1 << bit)) % count];
            /* AVX2 has a blend, which compilers see only in a shuffle. */
            vectors[k] = KG_REGISTER == 32 && sizeof moved >= 16
                             ? kg_pick_TAG(old[k], moved, kg_indices_TAG() + (moves & kg_lanes_WIDTH()))
                             : (moves & moved) | (~moves & old[k]);
        }
    }
}

//: kg_block_TAG kg_pick_in_blocks_TAG; UNSIGNED
/* The lanes among which elements are quick to move. AVX2 works on each half of a register by itself. */
#define kg_block_TAG() (KG_REGISTER == 32 && SMALL == WIDTH ? kg_lanes_WIDTH() / 2 : kg_lanes_WIDTH())

/* As kg_pick_TAG would from each block of a and b. */
KG_INLINE kg_TAG kg_pick_in_blocks_TAG(kg_TAG a, kg_TAG b, kg_TAG from) {
    enum { BLOCK = kg_block_TAG() };
    return kg_pick_TAG(a, b,
                       (from & (BLOCK - 1)) + (kg_indices_TAG() & BLOCK) + (from & BLOCK) * (kg_lanes_WIDTH() / BLOCK));
}

//: kg_deal_blocks_TAG; UNSIGNED
/* Gives the vectors' first blocks the first half of their elements, and their second blocks the rest; or undoes that.
 */
KG_INLINE void kg_deal_blocks_TAG(kg_TAG* vectors, int count, bool undoes) {
    enum { BLOCK = kg_block_TAG() };
    if (BLOCK == kg_lanes_WIDTH()) return;
    const kg_TAG lane = kg_indices_TAG(), is_high = (kg_TAG)(lane >= BLOCK);
    kg_TAG old[16];
    KG_UNROLL
    for (int k = 0; k < count; k++) old[k] = vectors[k];
    KG_UNROLL
    for (int k = 0; k < count; k++) {
        const int low = undoes ? 2 * k % count * 2 + 2 * k / count : k;
        const int high = undoes ? (2 * k + 1) % count * 2 + (2 * k + 1) / count : k + count;
        const kg_TAG start =
            (is_high & (uintSMALL_t)((2 + high % 2) * BLOCK)) | (~is_high & (uintSMALL_t)(low % 2 * BLOCK));
        vectors[k] = kg_pick_TAG(old[low / 2], old[high / 2], start + (lane & (BLOCK - 1)));
    }
}

//: kg_to_fields_TAG; UNSIGNED
/* Sorts records of `count` elements into a vector for each field. Factors of two are unzipped. With an odd count, no
   two elements of a field share a lane, so they can be brought into one vector first and put in order then. */
KG_INLINE void kg_to_fields_TAG(kg_TAG* records, kg_TAG* fields, int count) {
    const int twos = __builtin_ctz(count), groups = 1 << twos, odd = count >> twos;
    const kg_TAG lane = kg_indices_TAG() & (kg_block_TAG() - 1);
    kg_deal_blocks_TAG(records, count, false);
    KG_UNROLL
    for (int round = 0; round < twos; round++) {
        KG_UNROLL
        for (int k = 0; k < count; k++)
            fields[k / 2 + k % 2 * (count / 2)] =
                kg_pick_in_blocks_TAG(records[k & ~1], records[k | 1], lane * 2 + (uintSMALL_t)(k % 2));
        KG_UNROLL
        for (int k = 0; k < count; k++) records[k] = fields[k];
    }
    KG_UNROLL
    for (int group = 0; group < groups; group++) {
        kg_TAG mixed[16];
        KG_UNROLL
        for (int k = 0; k < odd; k++) mixed[k * kg_block_TAG() % odd] = records[group * odd + k];
        kg_turn_TAG(mixed, odd, lane % (uintSMALL_t)odd);
        KG_UNROLL
        for (int k = 0; k < odd; k++)
            fields[group + (k << twos)] =
                kg_pick_in_blocks_TAG(mixed[k], mixed[k], lane * (uintSMALL_t)odd + (uintSMALL_t)k);
    }
}

//: kg_to_records_TAG; UNSIGNED
/* Interleaves a vector for each field into records of `count` elements: the steps that sort them, undone. */
KG_INLINE void kg_to_records_TAG(kg_TAG* fields, kg_TAG* records, int count) {
    const int twos = __builtin_ctz(count), groups = 1 << twos, odd = count >> twos;
    const uintSMALL_t inverse = (uintSMALL_t)(odd * (2 - odd * odd) & 63); /* of `odd`, modulo 64 */
    const kg_TAG lane = kg_indices_TAG() & (kg_block_TAG() - 1), zip = lane / 2 + (lane & 1) * kg_block_TAG();
    KG_UNROLL
    for (int group = 0; group < groups; group++) {
        kg_TAG mixed[16];
        KG_UNROLL
        for (int k = 0; k < odd; k++) {
            const kg_TAG field = fields[group + (k << twos)];
            mixed[k] = kg_pick_in_blocks_TAG(field, field, (lane - (uintSMALL_t)k) * inverse);
        }
        kg_turn_TAG(mixed, odd, ((uintSMALL_t)odd - lane % (uintSMALL_t)odd) % (uintSMALL_t)odd);
        KG_UNROLL
        for (int k = 0; k < odd; k++) records[group * odd + k] = mixed[k * kg_block_TAG() % odd];
    }
    KG_UNROLL
    for (int round = 0; round < twos; round++) {
        KG_UNROLL
        for (int k = 0; k < count; k++) fields[k] = records[k];
        KG_UNROLL
        for (int k = 0; k < count; k++)
            records[k] = kg_pick_in_blocks_TAG(fields[k / 2], fields[k / 2 + count / 2],
                                               zip + (uintSMALL_t)(k % 2 * kg_block_TAG() / 2));
    }
    kg_deal_blocks_TAG(records, count, true);
}

//: kg_pick_bytes
#if KG_X86 == 256
/* Those that lie among the 16 from `first` on, which x holds; zeros for the rest. */
KG_INLINE __m128i kg_pick_bytes(__m128i x, int first, kg_u8h places) {
    places -= (uint8_t)first;
    return _mm_shuffle_epi8(x, (__m128i)(places | (kg_u8h)(places > 15)));
}
#endif

//: kg_load_fields_TAG; PACKED
KG_INLINE void kg_load_fields_TAG(const KG_GLOBAL void* from, kg_TAG* fields, int count) {
#if KG_X86 == 256 && WIDTH == 4 * SMALL
    /* Compilers are slow to shuffle 8 bytes, so 16 are taken at a time. The last step back. */
    if (count > 1) {
        const kg_u8h byte = kg_indices_u8h() % 8,
                     place = byte / (SMALL / 8) * (uint8_t)(count * SMALL / 8) + byte % (SMALL / 8);
        KG_UNROLL
        for (int k = 0; k < count; k++) {
            __m128i field = {0, 0};
            KG_UNROLL
            for (int part = 0; part < count; part += 2) {
                const int first = 8 * KG_LEAST(part, count - 2);
                field |= kg_pick_bytes((__m128i)kg_load_u8h((const char*)from + first), first,
                                       place + (uint8_t)(k * SMALL / 8));
            }
            fields[k] = kg_load_TAG(&field);
        }
        return;
    }
#endif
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
#if KG_X86 == 256 && WIDTH == 4 * SMALL
    if (count > 1) {
        KG_UNROLL
        for (int part = 0; part < count; part += 2) {
            const int first = 8 * KG_LEAST(part, count - 2);
            const kg_u8h byte = kg_indices_u8h() + (uint8_t)first, element = byte / (SMALL / 8);
            const kg_u8h place =
                element % (uint8_t)count * 8 + element / (uint8_t)count * (SMALL / 8) + byte % (SMALL / 8);
            __m128i bytes = {0, 0};
            KG_UNROLL
            for (int k = 0; k < count; k += 2)
                bytes |= kg_pick_bytes(
                    _mm_unpacklo_epi64(kg_low_BITS(fields[k]), kg_low_BITS(fields[KG_LEAST(k + 1, count - 1)])), 8 * k,
                    place);
            kg_stream_u8h((char*)to + first, (kg_u8h)bytes, streams && count % 2 == 0);
        }
        return;
    }
#endif
    kg_BITS sorted[16], records[16];
    KG_UNROLL
    for (int k = 0; k < count; k++) sorted[k] = (kg_BITS)fields[k];
    kg_to_records_BITS(sorted, records, count);
    KG_UNROLL
    for (int k = 0; k < count; k++)
        kg_stream_BITS((KG_GLOBAL kg_item_SMALL*)to + k * kg_lanes_WIDTH(), records[k], streams);
}

//: kg_in_records_iWIDTHv; WIDTH=8|16|32|64
/* The mask of the elements in one `part` of the lanes' records. */
KG_INLINE kg_iWIDTHv kg_in_records_iWIDTHv(kg_iWIDTHv active, int part, int count) {
    const int first = part * kg_lanes_WIDTH();
    const kg_uWIDTHv owners = (kg_indices_uWIDTHv() + (uintWIDTH_t)(first % count)) / (uintWIDTH_t)count;
    return (kg_iWIDTHv)kg_pick_uWIDTHv((kg_uWIDTHv)active, (kg_uWIDTHv)active, owners + (uintWIDTH_t)(first / count));
}

//: kg_load_some_fields_TAG; PACKED
#if KG_X86 >= 256
KG_INLINE void kg_load_some_fields_TAG(const KG_GLOBAL void* from, kg_TAG* fields, int count, kg_iWIDTHv active) {
    kg_BITS records[16];
    KG_UNROLL
    for (int k = 0; k < count; k++)
        records[k] = kg_load_some_BITS(kg_element_at(from, k * kg_lanes_WIDTH(), SMALL / 8),
                                       kg_in_records_iWIDTHv(active, k, count));
    kg_load_fields_TAG(records, fields, count);
}
#else
static void kg_load_some_fields_TAG(const KG_GLOBAL void* from, kg_TAG* fields, int count, kg_iWIDTHv active) {
    for (int field = 0; field < count; field++) {
        kg_BITS x = {KG_ZEROS};
        for (int k = 0; k < kg_lanes_WIDTH(); k++)
            if (active[k]) x[k] = ((const KG_GLOBAL kg_item_SMALL*)from)[k * count + field];
        fields[field] = (kg_TAG)x;
    }
}
#endif

//: kg_store_some_fields_TAG; PACKED
#if KG_X86 == 512
KG_INLINE void kg_store_some_fields_TAG(KG_GLOBAL void* to, const kg_TAG* fields, int count, kg_iWIDTHv active) {
    kg_TAG records[16];
    kg_store_fields_TAG(records, fields, count, false);
    KG_UNROLL
    for (int k = 0; k < count; k++)
        kg_store_some_TAG(kg_element_at(to, k * kg_lanes_WIDTH(), SMALL / 8), records[k],
                          kg_in_records_iWIDTHv(active, k, count));
}
#else
static void kg_store_some_fields_TAG(KG_GLOBAL void* to, const kg_TAG* fields, int count, kg_iWIDTHv active) {
    for (int k = 0; k < kg_lanes_WIDTH(); k++)
        for (int field = 0; active[k] && field < count; field++)
            ((KG_GLOBAL kg_item_SMALL*)to)[k * count + field] = ((kg_BITS)fields[field])[k];
}
#endif

//: kg_word_uWIDTHv; WIDTH=8|16|32|64
typedef kg_uWIDTHv kg_word_uWIDTHv __attribute__((may_alias));

//: kg_has_room
/* Whether to save a mask, because so many `rows` follow each other and have `elements` between them. */
KG_INLINE bool kg_has_room(int64_t stride, int count, int rows, int elements) {
    return KG_REGISTER < 64 && (elements <= count || (stride == count && elements <= rows * count));
}

//: kg_load_rows_TAG; UNSIGNED
#ifndef __clang__
/* gcc cannot tell that only a row's own columns are read. */
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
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
KG_INLINE void kg_load_rows_TAG(const KG_GLOBAL void* place, int64_t stride, void* vectors, int count) {
    enum { LANES = kg_lanes_WIDTH(), KEPT = LANES < 16 ? LANES : 16 };
    const KG_GLOBAL kg_item_SMALL* const from = (const KG_GLOBAL kg_item_SMALL*)place;
    kg_word_uWIDTHv* const columns = (kg_word_uWIDTHv*)vectors;
    switch (stride == count ? count : 0) {
    case 2: kg_load_dense_rows_TAG(from, columns, 2); return;
    case 3: kg_load_dense_rows_TAG(from, columns, 3); return;
    case 4: kg_load_dense_rows_TAG(from, columns, 4); return;
    }
    KG_UNROLL
    for (int first = 0; first < 16; first += LANES) {
        if (first > 0 && first >= count) break;
        const kg_iWIDTHv exists = (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() < (intWIDTH_t)(count - first));
        kg_uWIDTHv square[LANES];
        KG_UNROLL
        for (int k = 0; k < LANES; k++) {
            const KG_GLOBAL kg_item_SMALL* const row = from + k * stride + first;
            /* Some processors do not fetch ahead of masked loads. */
            if (KG_REGISTER == 64 && k % (WIDTH / SMALL) == 0) kg_prefetch(row + 32768 / SMALL);
            square[k] =
                kg_to_uWIDTHv_TAG(kg_has_room(stride, count, LANES - k, first + LANES) ? kg_load_TAG(row)
                                                                                       : kg_load_some_TAG(row, exists));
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
    /* Ends come first, so that what one spills into the next row is written over. */
    for (int first = (count - 1) & -LANES; first >= 0; first -= LANES) {
        const kg_iWIDTHv exists = (kg_iWIDTHv)((kg_iWIDTHv)kg_indices_uWIDTHv() < (intWIDTH_t)(count - first));
        kg_uWIDTHv square[LANES];
        KG_UNROLL
        for (int k = 0; k < LANES; k++) square[k] = columns[k < 16 && first + k < count ? first + k : 0];
        kg_transpose_uWIDTHv(square);
        KG_UNROLL
        for (int k = 0; k < LANES; k++) {
            if (stride < 64) kg_prefetch(to + (k + 64) * stride + first);
            if (kg_has_room(stride, count, LANES - k, first + LANES))
                kg_store_TAG(to + k * stride + first, kg_to_TAG_uWIDTHv(square[k]));
            else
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
