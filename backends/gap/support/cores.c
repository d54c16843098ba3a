/* What basic kernels call. The vendor's macros get plain `int` variables and literals: their host forms evaluate
   operands more than once, follow their types, and lack brackets. */

//: KG_HAS_PULP
/* On RISC-V without the chips' extensions their built-ins are slower than plain code. */
#if defined(__riscv) && !defined(__pulp__) && !defined(__riscv__)
#define KG_HAS_PULP 0
#else
#define KG_HAS_PULP 1
#endif

//: KG_TIMES_4 KG_TIMES_8 KG_TIMES_16
/* The statement once for each k, in the text: the vendor's gcc has no pragma that unrolls. */
#define KG_ONCE(k, value, ...)                                                                                         \
    {                                                                                                                  \
        const int32_t k = value;                                                                                       \
        (void)k;                                                                                                       \
        __VA_ARGS__                                                                                                    \
    }
#define KG_TWICE(k, first, ...) KG_ONCE(k, first, __VA_ARGS__) KG_ONCE(k, (first) + 1, __VA_ARGS__)
#define KG_FOUR(k, first, ...) KG_TWICE(k, first, __VA_ARGS__) KG_TWICE(k, (first) + 2, __VA_ARGS__)
#define KG_TIMES_4(k, ...) KG_FOUR(k, 0, __VA_ARGS__)
#define KG_TIMES_8(k, ...) KG_TIMES_4(k, __VA_ARGS__) KG_FOUR(k, 4, __VA_ARGS__)
#define KG_TIMES_16(k, ...) KG_TIMES_8(k, __VA_ARGS__) KG_FOUR(k, 8, __VA_ARGS__) KG_FOUR(k, 12, __VA_ARGS__)

//: kg_share
/* Where a core's part of `count` starts. It is `count` for one beyond the team. */
static inline int32_t kg_share(int32_t count, int32_t core, int32_t team) {
    return core < team ? (int32_t)((uint32_t)count * (uint32_t)core / (uint32_t)team) : count;
}

//: kg_share_of_row
/* A long row is shared in whole unrolled steps, and a shorter one in words. */
static inline int32_t kg_share_of_row(int32_t count, int32_t core, int32_t team) {
    const int32_t grain = count >= 1024 ? 16 : count >= 128 ? 4 : 1;
    return core < team ? kg_share(count, core, team) & -grain : count;
}

//: kg_splits_well
/* Whether eight cores would idle for no more than a ninth of the time. */
static inline bool kg_splits_well(int32_t count) { return (-count & 7) * 8 <= count; }

//: kg_own_part
static inline uint8_t* kg_own_part(uint8_t* workspace, uint32_t bytes) {
    return workspace + (uint32_t)gap_coreid() * bytes;
}

//: kg_clear
static inline void kg_clear(void* array, size_t bytes) { memset(array, 0, bytes); }

//: kg_copy_or
static inline const void* kg_copy_or(const void* copy, const void* table) { return copy ? copy : table; }

//: kg_record_fault
static inline void kg_record_fault(uint32_t* fault, uint32_t site) {
    gap_cl_critical_enter();
    *fault = site;
    gap_cl_critical_exit();
}

//: kg_atomic_NAME_global_TAG; TAG,TYPE,WRAPPING=i32,int32_t,uint32_t|u32,uint32_t,uint32_t|i64,int64_t,uint64_t|
// u64,uint64_t,uint64_t|f32,float,float|f64,double,double; NAME=add
static inline void kg_atomic_NAME_global_TAG(TYPE* place, TYPE value) {
    gap_cl_critical_enter();
    *place = (TYPE)((WRAPPING)*place + (WRAPPING)value);
    gap_cl_critical_exit();
}

//: kg_atomic_NAME_global_TAG; NAME,BEATS=min,<|max,>; TAG,TYPE,ALWAYS=i32,int32_t,false|u32,uint32_t,false|
// i64,int64_t,false|u64,uint64_t,false|f32,float,isnan(value)|f64,double,isnan(value)
static inline void kg_atomic_NAME_global_TAG(TYPE* place, TYPE value) {
    gap_cl_critical_enter();
    if (value BEATS * place || ALWAYS) *place = value;
    gap_cl_critical_exit();
}

//: kg_NAME_i32; NAME=min|max
static inline int32_t kg_NAME_i32(int a, int b) { return (gap_NAME(a, b)); }

//: kg_clip_TAG; TAG,BUILTIN,BITS,LEAST,SPAN=i8,gap_clip,7,-128,255|i16,gap_clip,15,-32768,65535|
// u8,gap_clipu,8,0,255|u16,gap_clipu,16,0,65535
static inline int32_t kg_clip_TAG(int x) {
#if KG_HAS_PULP
    return (BUILTIN(x, BITS));
#else
    /* Most values are in range, which one comparison shows. */
    if (__builtin_expect((uint32_t)x - (uint32_t)(LEAST) > SPANu, 0)) x = LEAST + (~(x >> 31) & SPAN);
    return x;
#endif
}

//: kg_roundnorm
#define kg_roundnorm(x, bits) ((int32_t)gap_roundnorm((int)(x), bits))

//: kg_in_register
/* The compiler cannot see what this gives, so it multiplies by it in one instruction. */
static inline int32_t kg_in_register(int32_t x) {
    __asm__("" : "+r"(x));
    return x;
}

//: kg_has_simd
static inline bool kg_has_simd(void) { return KG_HAS_PULP; }

//: kg_is_word_aligned
static inline bool kg_is_word_aligned(const void* place) { return (uintptr_t)place % 4 == 0; }

//: kg_any_word
typedef uint32_t __attribute__((may_alias)) kg_any_word;

//: kg_load_word
static inline uint32_t kg_load_word(const void* place) { return *(const kg_any_word*)place; }

//: kg_store_word
static inline void kg_store_word(void* place, uint32_t word) { *(kg_any_word*)place = word; }

//: kg_packed_repeat_TAG; TAG,MASK,ONES=i8,0xffu,0x01010101u|i16,0xffffu,0x00010001u
static inline uint32_t kg_packed_repeat_TAG(int32_t x) { return ((uint32_t)x & MASK) * ONES; }

//: kg_packed_NAME_TAG; NAME=min|max|add|sub; TAG,VECTOR,LANES=i8,v4s,4|i16,v2s,2
static inline uint32_t kg_packed_NAME_TAG(uint32_t a, uint32_t b) {
    const VECTOR x = (VECTOR)a, y = (VECTOR)b;
    return (uint32_t)(gap_NAMELANES(x, y));
}

//: kg_packed_NAME_TAG; NAME=min|max; TAG,VECTOR,LANES=u8,v4u,4|u16,v2u,2
static inline uint32_t kg_packed_NAME_TAG(uint32_t a, uint32_t b) {
    const VECTOR x = (VECTOR)a, y = (VECTOR)b;
    return (uint32_t)(gap_NAMEuLANES(x, y));
}

//: kg_packed_abs_TAG; TAG,VECTOR,LANES=i8,v4s,4|i16,v2s,2
static inline uint32_t kg_packed_abs_TAG(uint32_t a) {
    const VECTOR x = (VECTOR)a;
    return (uint32_t)(gap_absLANES(x));
}

//: kg_dot_TAG; TAG,FIRST,SECOND,BUILTIN=i8_i8,v4s,v4s,gap_sumdotp4|u8_u8,v4u,v4u,gap_sumdotpu4|
// u8_i8,v4u,v4s,gap_sumdotpus4|i16_i16,v2s,v2s,gap_sumdotp2
static inline int32_t kg_dot_TAG(uint32_t a, uint32_t b, uint32_t total) {
    const FIRST x = (FIRST)a;
    const SECOND y = (SECOND)b;
    return (int32_t)(BUILTIN(x, y, total));
}
