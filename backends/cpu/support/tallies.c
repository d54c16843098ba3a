/* Counting the values of bytes. */

//: kg_tally_chunk
#if KG_X86 == 512 && defined(__AVX512VBMI__) && defined(__AVX512VBMI2__) && defined(__AVX512BITALG__) &&               \
    defined(__GFNI__)
/* A processor adds to one counter in memory a cycle. So these counters are the columns of 64-bit words in registers: a
   byte becomes a word with one bit set, and words are added up a binary digit at a time. */
#define KG_TALLY_CHUNK 16384

/* Adds a and b to `digits`, and gives the carries. */
KG_INLINE __m512i kg_add_digits(__m512i* digits, __m512i a, __m512i b) {
    *digits = _mm512_ternarylogic_epi64(*digits, a, b, 0x96);
    return _mm512_ternarylogic_epi64(*digits, a, b, 0x8e);
}

/* Adds to each of 64 sums how many of the words have that bit, times a power of two. */
KG_INLINE void kg_add_columns(kg_u16v* sums, __m512i words, int power) {
    const kg_u8v lane = kg_indices_u8v();
    const __m512i by_byte = _mm512_permutexvar_epi8((__m512i)(lane % 8 * 8 + lane / 8), words);
    const __m512i by_bit = _mm512_gf2p8affine_epi64_epi8((__m512i)kg_all_u64v(0x8040201008040201), by_byte, 0);
    const __m512i counts = _mm512_popcnt_epi8(by_bit);
    sums[0] += (kg_u16v)_mm512_cvtepu8_epi16(_mm512_castsi512_si256(counts)) << power;
    sums[1] += (kg_u16v)_mm512_cvtepu8_epi16(_mm512_extracti64x4_epi64(counts, 1)) << power;
}

/* Counts by the low six bits. The bytes are padded with zeros to a multiple of 256, which are then taken off. */
KG_INLINE void kg_tally_quarter(kg_u8v* bytes, int length, uint64_t* counts) {
    enum { DIGITS = 5, WORDS = 1 << DIGITS };
    __m512i digits[DIGITS] = {{0}};
    kg_u16v sums[2] = {{0}};
    memset((uint8_t*)bytes + length, 0, 8 * WORDS);
    counts[0] -= -length & (8 * WORDS - 1);
    for (; length > 0; length -= 8 * WORDS, bytes += WORDS / 8) {
        __m512i words[WORDS];
        KG_UNROLL
        for (int k = 0; k < WORDS; k++)
            words[k] = _mm512_rolv_epi64(_mm512_set1_epi64(1), (__m512i)((kg_u64v)bytes[k / 8] >> k % 8 * 8));
        KG_UNROLL
        for (int digit = 0; digit < DIGITS; digit++) {
            const int pairs = WORDS / 2 >> digit;
            KG_UNROLL
            for (int k = 0; k < pairs; k++) words[k] = kg_add_digits(digits + digit, words[2 * k], words[2 * k + 1]);
        }
        kg_add_columns(sums, words[0], DIGITS);
    }
    KG_UNROLL
    for (int digit = 0; digit < DIGITS; digit++) kg_add_columns(sums, digits[digit], digit);
    uint16_t totals[64];
    memcpy(totals, sums, sizeof totals);
    for (int k = 0; k < 64; k++) counts[k] += totals[k];
}

/* Of a multiple of 64 bytes, which are first sorted by their two high bits. */
static void kg_tally_chunk(const uint8_t* bytes, int length, uint64_t* counts) {
    kg_u8v quarters[4][KG_TALLY_CHUNK / 64 + 4];
    int lengths[4] = {0};
    for (int at = 0; at < length; at += 64) {
        kg_prefetch(bytes + at + KG_TALLY_CHUNK);
        const __m512i x = _mm512_loadu_si512(bytes + at);
        KG_UNROLL
        for (int k = 0; k < 4; k++) {
            const uint64_t belongs =
                _mm512_testn_epi8_mask(x ^ _mm512_set1_epi8((char)(64 * k)), _mm512_set1_epi8(-64));
            _mm512_storeu_si512((uint8_t*)quarters[k] + lengths[k], _mm512_mask_compress_epi8(x, belongs, x));
            lengths[k] += __builtin_popcountll(belongs);
        }
    }
    for (int k = 0; k < 4; k++) kg_tally_quarter(quarters[k], lengths[k], counts + 64 * k);
}
#endif

//: kg_tally_bytes
/* Adds to four tables of 256 counts. Neighbours take turns among them, so that one need not wait for the last. */
static void kg_tally_bytes(const KG_GLOBAL void* from, int64_t length, KG_GLOBAL uint64_t* counts) {
    const KG_GLOBAL uint8_t* bytes = (const KG_GLOBAL uint8_t*)from;
#if KG_X86 == 512 && defined(KG_TALLY_CHUNK)
    while (length >= KG_TALLY_CHUNK / 8) {
        const int chunk = length < KG_TALLY_CHUNK ? (int)length & -64 : KG_TALLY_CHUNK;
        kg_tally_chunk(bytes, chunk, counts);
        bytes += chunk;
        length -= chunk;
    }
#endif
    for (; length >= 4; length -= 4, bytes += 4) {
        KG_UNROLL
        for (int way = 0; way < 4; way++) counts[256 * way + bytes[way]]++;
    }
    for (int k = 0; k < length; k++) counts[bytes[k]]++;
}
