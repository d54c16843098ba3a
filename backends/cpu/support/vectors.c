/* Vector types, and the operations on them that C has no operator for. A type ending in v fills a register; h, q and e
   fill a half, a quarter and an eighth of one. A mask has all bits of a lane set, or none. Every routine has a
   portable form, and uses the machine's own instruction where compilers do not find it. */

//: KG_REGISTER KG_X86 KG_NEON KG_MM kg_register kg_half_register KG_GLOBAL KG_SINGLE KG_DOUBLE
/* The widest vectors that the compiler's flags allow. */
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#include <immintrin.h>
#define KG_REGISTER 64
#define KG_X86 512
#define KG_MM(name) _mm512_##name
typedef __m512i kg_register;
typedef __m256i kg_half_register;
#elif defined(__AVX2__) && defined(__x86_64__)
#include <immintrin.h>
#define KG_REGISTER 32
#define KG_X86 256
#define KG_MM(name) _mm256_##name
typedef __m256i kg_register;
typedef __m128i kg_half_register;
#elif defined(__x86_64__)
#include <emmintrin.h>
#define KG_REGISTER 16
#define KG_X86 128
#define KG_MM(name) _mm_##name
typedef __m128i kg_register;
#else
#define KG_REGISTER 16
#define KG_X86 0
#endif
#ifdef __aarch64__
#include <arm_neon.h>
#define KG_NEON
#endif
#define KG_GLOBAL
#define KG_SINGLE(name) name##f
#define KG_DOUBLE(name) name

//: KG_ZEROS
#define KG_ZEROS 0

//: KG_INLINE
#ifdef __OPTIMIZE__
#define KG_INLINE static inline __attribute__((always_inline, unused))
#else
#define KG_INLINE static inline __attribute__((unused))
#endif

//: KG_UNROLL
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define KG_UNROLL _Pragma("unroll")
#else
#define KG_UNROLL _Pragma("GCC unroll 64")
#endif

//: KG_UNROLL_PARTLY
#define KG_UNROLL_PARTLY _Pragma("GCC unroll 8")

//: kg_lanes_WIDTH; WIDTH=8|16|32|64
#define kg_lanes_WIDTH() (KG_REGISTER * 8 / WIDTH)

//: kg_lane
#define kg_lane(vector, k) (vector)[k]

//: kg_TAG; TAG,ITEM,PART=u8v,uint8_t,1|u8h,uint8_t,2|u8q,uint8_t,4|u8e,uint8_t,8|i8v,int8_t,1|i8h,int8_t,2|
// i8q,int8_t,4|i8e,int8_t,8|u16v,uint16_t,1|u16h,uint16_t,2|u16q,uint16_t,4|i16v,int16_t,1|i16h,int16_t,2|
// i16q,int16_t,4|u32v,uint32_t,1|u32h,uint32_t,2|i32v,int32_t,1|i32h,int32_t,2|u64v,uint64_t,1|i64v,int64_t,1|
// f32v,float,1|f32h,float,2|f64v,double,1
typedef ITEM kg_TAG __attribute__((vector_size(KG_REGISTER / PART)));

//: kg_all_TAG; TAG,ITEM=u8v,uint8_t|i8v,int8_t|u16v,uint16_t|i16v,int16_t|u32v,uint32_t|i32v,int32_t|u64v,uint64_t|
// i64v,int64_t|f32v,float|f64v,double
KG_INLINE kg_TAG kg_all_TAG(ITEM x) { return x - (kg_TAG){KG_ZEROS}; }

//: KG_COUNT
#define KG_COUNT_4(n) n, n + 1, n + 2, n + 3
#define KG_COUNT_16(n) KG_COUNT_4(n), KG_COUNT_4(n + 4), KG_COUNT_4(n + 8), KG_COUNT_4(n + 12)
#define KG_COUNT_TO_2 0, 1
#define KG_COUNT_TO_4 KG_COUNT_4(0)
#define KG_COUNT_TO_8 KG_COUNT_4(0), KG_COUNT_4(4)
#define KG_COUNT_TO_16 KG_COUNT_16(0)
#define KG_COUNT_TO_32 KG_COUNT_16(0), KG_COUNT_16(16)
#define KG_COUNT_TO_64 KG_COUNT_TO_32, KG_COUNT_16(32), KG_COUNT_16(48)
/* 0, 1, 2 and so on, up to the number that is given for this size of register. */
#if KG_REGISTER == 64
#define KG_COUNT(in_16, in_32, in_64) KG_COUNT_TO_##in_64
#elif KG_REGISTER == 32
#define KG_COUNT(in_16, in_32, in_64) KG_COUNT_TO_##in_32
#else
#define KG_COUNT(in_16, in_32, in_64) KG_COUNT_TO_##in_16
#endif

//: kg_indices_TAG; TAG,FEW,MORE,MOST=u8v,16,32,64|u8h,8,16,32|u8q,4,8,16|u8e,2,4,8|u16v,8,16,32|u16h,4,8,16|
// u16q,2,4,8|u32v,4,8,16|u32h,2,4,8|u64v,2,4,8
KG_INLINE kg_TAG kg_indices_TAG(void) { return (kg_TAG){KG_COUNT(FEW, MORE, MOST)}; }

//: kg_select_TAG; TAG,MASK=u8v,i8v|i8v,i8v|u16v,i16v|i16v,i16v|u32v,i32v|i32v,i32v|u64v,i64v|i64v,i64v|f32v,i32v|
// f64v,i64v
/* With ^ and not |, gcc sees a blend. */
KG_INLINE kg_TAG kg_select_TAG(kg_MASK mask, kg_TAG a, kg_TAG b) {
    return (kg_TAG)((mask & (kg_MASK)a) ^ (~mask & (kg_MASK)b));
}

//: kg_any_TAG; TAG=i8v|i16v|i32v|i64v
KG_INLINE bool kg_any_TAG(kg_TAG mask) {
#if KG_X86 == 512
    return _mm512_test_epi32_mask((kg_register)mask, (kg_register)mask) != 0;
#elif KG_X86
    return KG_MM(movemask_epi8)((kg_register)mask) != 0;
#else
    uint64_t bits = 0;
    KG_UNROLL
    for (int k = 0; k < kg_lanes_64(); k++) bits |= ((kg_u64v)mask)[k];
    return bits != 0;
#endif
}

//: kg_pick_TAG; TAG=u8v|u8h|u8q|u8e|u16v|u16h|u16q|u32v|u32h|u64v
/* Elements of a and b, which are numbered in that order. It is quick where `from` is a constant. */
KG_INLINE kg_TAG kg_pick_TAG(kg_TAG a, kg_TAG b, kg_TAG from) {
#ifdef __clang__
    const unsigned count = sizeof a / sizeof a[0];
    kg_TAG picked = a;
    KG_UNROLL
    for (unsigned k = 0; k < count; k++) picked[k] = from[k] & count ? b[from[k] % count] : a[from[k] % count];
    return picked;
#else
    return __builtin_shuffle(a, b, from);
#endif
}

//: kg_swap_uWIDTHv; WIDTH=8|16|32|64
KG_INLINE kg_uWIDTHv kg_swap_uWIDTHv(kg_uWIDTHv x, uint32_t distance) {
    return kg_pick_uWIDTHv(x, x, kg_indices_uWIDTHv() ^ (uintWIDTH_t)distance);
}

//: kg_slide_uWIDTHv; WIDTH=32|64
KG_INLINE kg_uWIDTHv kg_slide_uWIDTHv(kg_uWIDTHv a, kg_uWIDTHv b, uint32_t distance) {
    return kg_pick_uWIDTHv(a, b, kg_indices_uWIDTHv() + (uintWIDTH_t)distance);
}

//: kg_reverse_TAG; TAG,BITS=u8v,u8v|u8h,u8h|u8q,u8q|u8e,u8e|u16v,u16v|u16h,u16h|u16q,u16q|u32v,u32v|u32h,u32h|
// u64v,u64v|f32v,u32v|f32h,u32h|f64v,u64v
KG_INLINE kg_TAG kg_reverse_TAG(kg_TAG x) { return (kg_TAG)kg_pick_BITS((kg_BITS)x, (kg_BITS)x, ~kg_indices_BITS()); }

//: kg_transpose_uWIDTHv; WIDTH=8|16|32|64
/* Of as many vectors as there are lanes: first within 16 bytes, which every machine does quickly, then those blocks. */
KG_INLINE void kg_transpose_uWIDTHv(void* square) {
    typedef kg_uWIDTHv kg_row __attribute__((may_alias));
    enum { LANES = kg_lanes_WIDTH(), BLOCK = 128 / WIDTH };
    kg_row* const rows = (kg_row*)square;
    const kg_uWIDTHv lane = kg_indices_uWIDTHv(),
                     zip = (lane & (LANES - BLOCK)) + (lane & (BLOCK - 1)) / 2 + (lane & 1) * LANES;
    KG_UNROLL
    for (int first = 0; first < LANES; first += BLOCK) {
        KG_UNROLL
        for (int round = 0; round < __builtin_ctz(BLOCK); round++) {
            kg_uWIDTHv old[BLOCK];
            KG_UNROLL
            for (int k = 0; k < BLOCK; k++) old[k] = rows[first + k];
            KG_UNROLL
            for (int k = 0; k < BLOCK / 2; k++) {
                rows[first + 2 * k] = kg_pick_uWIDTHv(old[k], old[k + BLOCK / 2], zip);
                rows[first + 2 * k + 1] = kg_pick_uWIDTHv(old[k], old[k + BLOCK / 2], zip + BLOCK / 2);
            }
        }
    }
    KG_UNROLL
    for (int round = 0; round < __builtin_ctz(LANES / BLOCK); round++) {
        const uint64_t gap = 2u << round;
        const kg_u64v word = kg_indices_u64v(), from = word + ((kg_u64v)((word & gap) != 0) & (kg_lanes_64() - gap));
        KG_UNROLL
        for (int k = 0; k < LANES; k++) {
            if (k & BLOCK << round) continue;
            const kg_u64v a = (kg_u64v)rows[k], b = (kg_u64v)rows[k + (BLOCK << round)];
            rows[k] = (kg_uWIDTHv)kg_pick_u64v(a, b, from);
            rows[k + (BLOCK << round)] = (kg_uWIDTHv)kg_pick_u64v(a, b, from + gap);
        }
    }
}

//: kg_NAME_SIGNWIDTHv; NAME,BEATS=min,<|max,>; SIGN=i|u; WIDTH,LEVEL=8,256|16,256|32,256|64,512
KG_INLINE kg_SIGNWIDTHv kg_NAME_SIGNWIDTHv(kg_SIGNWIDTHv a, kg_SIGNWIDTHv b) {
#if KG_X86 >= LEVEL
    return (kg_SIGNWIDTHv)KG_MM(NAME_epSIGNWIDTH)((kg_register)a, (kg_register)b);
#else
    return kg_select_SIGNWIDTHv((kg_iWIDTHv)(a BEATS b), a, b);
#endif
}

//: kg_abs_iWIDTHv; WIDTH=8|16|32|64
KG_INLINE kg_uWIDTHv kg_abs_iWIDTHv(kg_iWIDTHv x) {
    return (kg_uWIDTHv)kg_max_iWIDTHv(x, (kg_iWIDTHv) - (kg_uWIDTHv)x);
}

//: kg_high_product_u16v
KG_INLINE kg_u16v kg_high_product_u16v(kg_u16v x, uint16_t factor) {
#if KG_X86
    return (kg_u16v)KG_MM(mulhi_epu16)((kg_register)x, (kg_register)kg_all_u16v(factor));
#else
    typedef uint32_t kg_products __attribute__((vector_size(2 * KG_REGISTER)));
    return __builtin_convertvector(__builtin_convertvector(x, kg_products) * (uint32_t)factor >> 16, kg_u16v);
#endif
}

//: kg_wide_product_SIGN64v; SIGN,LEVEL=i,256|u,128
/* Of factors that fit 32 bits. */
KG_INLINE kg_u64v kg_wide_product_SIGN64v(kg_SIGN64v a, kg_SIGN64v b) {
#if KG_X86 >= LEVEL
    return (kg_u64v)KG_MM(mul_epSIGN32)((kg_register)a, (kg_register)b);
#else
    return (kg_u64v)a * (kg_u64v)b;
#endif
}

//: kg_shift_NAME_SIGNWIDTHv; NAME,SIGN,MOVE=left,u,<<|right,u,>>|right,i,>>; WIDTH=8|16
/* By a count for each lane. Without AVX-512, x86 would shift a lane at a time. */
KG_INLINE kg_SIGNWIDTHv kg_shift_NAME_SIGNWIDTHv(kg_SIGNWIDTHv x, kg_SIGNWIDTHv counts) {
#if KG_X86 == 128 || KG_X86 == 256
    KG_UNROLL
    for (int places = 1; places < WIDTH; places *= 2)
        x = kg_select_SIGNWIDTHv((kg_iWIDTHv)((counts & (int8_t)places) == (int8_t)places), x MOVE places, x);
    return x;
#else
    return x MOVE counts;
#endif
}

//: kg_low_TAG; TAG=u8q|u8e|u16q|i8q|i8e|i16q
#if KG_X86 >= 256
/* In the low bytes of a register. */
KG_INLINE __m128i kg_low_TAG(kg_TAG x) {
    long long words[2] = {0, 0};
    __m128i whole = {0, 0};
    memcpy(sizeof x == 16 ? (void*)&whole : (void*)words, &x, sizeof x);
    if (sizeof x < 16) whole = sizeof x == 8 ? _mm_cvtsi64_si128(words[0]) : _mm_cvtsi32_si128((int)words[0]);
#if KG_X86 == 512 && !defined(__clang__)
    /* gcc 12 can crash if it folds this load into a masked widening. */
    if (sizeof x == 8) __asm__("" : "+v"(whole));
#endif
    return whole;
}
#endif

//: kg_to_uWIDTHv_SIGNFROMh; SIGN=i|u; FROM,WIDTH=8,16|16,32|32,64
KG_INLINE kg_uWIDTHv kg_to_uWIDTHv_SIGNFROMh(kg_SIGNFROMh x) {
#if KG_X86 >= 256
    return (kg_uWIDTHv)KG_MM(cvtepSIGNFROM_epiWIDTH)((kg_half_register)x);
#else
    return __builtin_convertvector(x, kg_uWIDTHv);
#endif
}

//: kg_to_uWIDTHv_SIGNFROMPART; SIGN=i|u; FROM,PART,HALF,WIDTH=8,q,16,32|16,q,32,64|8,e,32,64
KG_INLINE kg_uWIDTHv kg_to_uWIDTHv_SIGNFROMPART(kg_SIGNFROMPART x) {
#if KG_X86 >= 256
    return (kg_uWIDTHv)KG_MM(cvtepSIGNFROM_epiWIDTH)(kg_low_SIGNFROMPART(x));
#else
    return __builtin_convertvector(__builtin_convertvector(x, kg_SIGNHALFh), kg_uWIDTHv);
#endif
}

//: kg_to_uSMALLPART_uWIDTHv; SMALL,PART,HALF,WIDTH=8,h,8,16|16,h,16,32|32,h,32,64|8,q,16,32|16,q,32,64|8,e,32,64
KG_INLINE kg_uSMALLPART kg_to_uSMALLPART_uWIDTHv(kg_uWIDTHv x) {
#if KG_X86 == 512
    const __typeof__(_mm512_cvtepiWIDTH_epiSMALL((kg_register)x)) low = _mm512_cvtepiWIDTH_epiSMALL((kg_register)x);
    kg_uSMALLPART packed;
    memcpy(&packed, &low, sizeof packed);
    return packed;
#elif KG_X86 == 256
    /* Each half of the register is packed by itself, since few instructions cross between them. */
    enum { KEPT = sizeof(kg_uSMALLPART) / 2 };
    const kg_u8v byte = kg_indices_u8v() & 15, from = byte / (SMALL / 8) * (WIDTH / 8) + byte % (SMALL / 8);
    const __m256i apart = _mm256_shuffle_epi8((__m256i)x, (__m256i)from);
    const __m128i low = _mm256_castsi256_si128(apart), high = _mm256_extracti128_si256(apart, 1);
    const __m128i joined = KEPT == 8   ? _mm_unpacklo_epi64(low, high)
                           : KEPT == 4 ? _mm_unpacklo_epi32(low, high)
                                       : _mm_unpacklo_epi16(low, high);
    kg_uSMALLPART packed;
    memcpy(&packed, &joined, sizeof packed);
    return packed;
#else
    return __builtin_convertvector(__builtin_convertvector(x, kg_uHALFh), kg_uSMALLPART);
#endif
}

//: kg_to_uWIDTHv_uWIDTHv; WIDTH=8|16|32|64
KG_INLINE kg_uWIDTHv kg_to_uWIDTHv_uWIDTHv(kg_uWIDTHv x) { return x; }

//: kg_to_INTO_FROM; INTO,FROM=f32v,i32v|f32v,u32v|f64v,i64v|f64v,u64v|f32h,i64v|f32h,u64v
KG_INLINE kg_INTO kg_to_INTO_FROM(kg_FROM x) { return __builtin_convertvector(x, kg_INTO); }

//: kg_to_INTO_FROM; INTO,FROM,NAME=f64v,f32h,cvtps_pd|f32h,f64v,cvtpd_ps
KG_INLINE kg_INTO kg_to_INTO_FROM(kg_FROM x) {
#if KG_X86 >= 256
    return KG_MM(NAME)(x);
#else
    return __builtin_convertvector(x, kg_INTO);
#endif
}

//: kg_truncate_fWIDTHv; WIDTH,ITEM=32,float|64,double
/* To an integer between two bounds, which the float type holds exactly and which fit 32 bits. */
KG_INLINE kg_uWIDTHv kg_truncate_fWIDTHv(kg_fWIDTHv x, ITEM low, ITEM high) {
    const kg_fWIDTHv number = low == 0 ? x : (kg_fWIDTHv)((kg_iWIDTHv)x & ~kg_isnan_fWIDTHv(x));
    const kg_fWIDTHv within = kg_lesser_fWIDTHv(kg_greater_fWIDTHv(number, kg_all_fWIDTHv(low)), kg_all_fWIDTHv(high));
#if KG_X86 == 256 && WIDTH == 64
    return kg_nearest_fWIDTHv(kg_trunc_fWIDTHv(within), 1).bits;
#else
    return (kg_uWIDTHv) __builtin_convertvector(within, kg_iWIDTHv);
#endif
}

//: kg_saturate_iWIDTH_fWIDTHv; WIDTH,END=32,0x1p31f|64,0x1p63
KG_INLINE kg_uWIDTHv kg_saturate_iWIDTH_fWIDTHv(kg_fWIDTHv x) {
#if KG_X86 == 256 && WIDTH == 64
    /* AVX2 converts a lane at a time. */
    if (!kg_any_iWIDTHv(~(kg_iWIDTHv)(kg_fabs_fWIDTHv(x) < 0x1p51)))
        return kg_nearest_fWIDTHv(kg_trunc_fWIDTHv(x), 1).bits;
#endif
    const kg_iWIDTHv above = (kg_iWIDTHv)(x >= END), below = (kg_iWIDTHv)(x < -END);
    const kg_fWIDTHv within = (kg_fWIDTHv)((kg_iWIDTHv)x & (kg_iWIDTHv)(x >= -END) & ~above);
    return (kg_uWIDTHv) __builtin_convertvector(within, kg_iWIDTHv) | (kg_uWIDTHv)above >> 1 |
           (kg_uWIDTHv)below << (WIDTH - 1);
}

//: kg_saturate_uWIDTH_fWIDTHv; WIDTH,END=32,0x1p32f|64,0x1p64
KG_INLINE kg_uWIDTHv kg_saturate_uWIDTH_fWIDTHv(kg_fWIDTHv x) {
    const kg_iWIDTHv above = (kg_iWIDTHv)(x >= END);
    return __builtin_convertvector((kg_fWIDTHv)((kg_iWIDTHv)x & (kg_iWIDTHv)(x > 0) & ~above), kg_uWIDTHv) |
           (kg_uWIDTHv)above;
}

//: kg_widen_u16h
KG_INLINE kg_f32v kg_widen_u16h(kg_u16h halves) {
#if KG_X86 == 512 || (KG_X86 == 256 && defined(__F16C__))
    return KG_MM(cvtph_ps)((kg_half_register)halves);
#elif defined(KG_NEON)
    return vcvt_f32_f16((float16x4_t)halves);
#else
    const kg_u32v bits = __builtin_convertvector(halves, kg_u32v);
    const kg_i32v size = (kg_i32v)(bits & 0x7fff) << 13, subnormal = (kg_i32v)(kg_to_f32v_i32v(size) * 0x1p-37f);
    const kg_i32v normal = size + (112 << 23) + ((size >= 0xf800000) & 112 << 23);
    return (kg_f32v)((kg_u32v)kg_select_i32v(size < 0x800000, subnormal, normal) | (bits & 0x8000) << 16);
#endif
}

//: kg_narrow_f32v
KG_INLINE kg_u16h kg_narrow_f32v(kg_f32v x) {
#if KG_X86 == 512
    return (kg_u16h)_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT);
#elif KG_X86 == 256 && defined(__F16C__)
    return (kg_u16h)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(KG_NEON)
    return (kg_u16h)vcvt_f16_f32(x);
#else
    /* Adding a half leaves a subnormal's digits, rounded, in the low bits. */
    const kg_i32v size = (kg_i32v)x & 0x7fffffff, subnormal = (kg_i32v)((kg_f32v)size + 0.5f) - 0x3f000000;
    const kg_i32v normal = kg_min_i32v((size - ((112 << 23) - 0xfff) + (size >> 13 & 1)) >> 13, kg_all_i32v(0x7c00));
    const kg_i32v value = kg_select_i32v(size < 113 << 23, subnormal, normal) | ((size > 0x7f800000) & 0x200);
    return __builtin_convertvector(value | ((kg_i32v)x >> 16 & 0x8000), kg_u16h);
#endif
}

//: kg_widen_f16
KG_INLINE float kg_widen_f16(uint16_t bits) { return kg_widen_u16h(bits - (kg_u16h){KG_ZEROS})[0]; }

//: kg_round_f16_f32
KG_INLINE uint16_t kg_round_f16_f32(float x) { return kg_narrow_f32v(kg_all_f32v(x))[0]; }
