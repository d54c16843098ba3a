/* What OpenCL kernels call. On NVIDIA's devices, which take inline PTX, KG_PTX is the compute capability. */

//: kg_misalignment
static inline int kg_misalignment(const global void* place) { return (int)((uintptr_t)place & 15); }

//: kg_bits_TAG; TAG,REAL,BITS=f32,float,uint|f64,double,ulong
static inline BITS kg_bits_TAG(REAL x) { return as_BITS(x); }

//: kg_from_bits_TAG; TAG,REAL,BITS=f32,float,uint|f64,double,ulong
static inline REAL kg_from_bits_TAG(BITS bits) { return as_REAL(bits); }

//: kg_NAME_TAG; TAG,REAL,REG=f32,float,f|f64,double,d; NAME,SHORT,SIGN=add,add,+|subtract,sub,-|multiply,mul,*
static inline REAL kg_NAME_TAG(REAL a, REAL b) {
#pragma OPENCL FP_CONTRACT OFF
#ifdef KG_PTX
    asm("SHORT.rn.TAG %0, %0, %1;" : "+REG"(a) : "REG"(b));
    return a;
#else
    return a SIGN b;
#endif
}

//: kg_rsqrt_TAG; TAG,REAL=f32,float|f64,double
static inline REAL kg_rsqrt_TAG(REAL x) { return rsqrt(x); }

//: kg_sincos_TAG; TAG,REAL=f32,float|f64,double
static inline void kg_sincos_TAG(REAL x, REAL* sine, REAL* cosine) { *sine = sincos(x, cosine); }

//: kg_fast_NAME_f32; NAME=exp|log|log2
static inline float kg_fast_NAME_f32(float x) { return native_NAME(x); }

//: kg_fast_divide_f32
static inline float kg_fast_divide_f32(float a, float b) { return native_divide(a, b); }

//: kg_NAME_TAG; NAME=popcount|clz; TAG,BITS=u32,uint|u64,ulong
static inline int kg_NAME_TAG(BITS x) { return (int)NAME(x); }

//: kg_widen_f16
static inline float kg_widen_f16(ushort x) {
#ifdef KG_PTX
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
    return result;
#else
    return vload_half(0, (const half*)&x);
#endif
}

//: kg_round_f16_f32
static inline ushort kg_round_f16_f32(float x) {
    ushort result;
#ifdef KG_PTX
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
#else
    vstore_half_rte(x, 0, (half*)&result);
#endif
    return result;
}

//: kg_record_fault
static inline void kg_record_fault(global uint* fault, uint site) { atomic_xchg(fault, site); }

//: kg_any_WIDE; WIDE=ushort|uint|ulong|int2|uint2|float2|long2|ulong2|double2|int4|uint4|float4
typedef WIDE __attribute__((may_alias)) kg_any_WIDE;

//: kg_permute
/* Each of the selector's four digits picks one of the eight bytes. */
static inline uint kg_permute(uint low, uint high, uint selector) {
    uint bytes = 0;
#ifdef KG_PTX
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
#else
#pragma unroll
    for (int k = 0; k < 4; k++) bytes |= (uint)(uchar)(upsample(high, low) >> 8 * (selector >> 4 * k & 7)) << 8 * k;
#endif
    return bytes;
}

//: kg_opaque_i32
/* Without this, NVIDIA's driver mishandles a negation in min(min(a, -b), c), (-x >> n) + y and a 16-bit -x. */
static inline int kg_opaque_i32(int x) {
#ifdef KG_PTX
    x = as_int(kg_permute(as_uint(x), 0, 0x3210));
#endif
    return x;
}

//: kg_scale_f32
/* As a multiply, NVIDIA's driver would join it to one before, whose overflow it would then hide. */
static inline float kg_scale_f32(float x, float factor) {
#ifdef KG_PTX
    asm("fma.rn.f32 %0, %0, %1, 0f80000000;" : "+f"(x) : "f"(factor));
    return x;
#else
    return x * factor;
#endif
}

//: kg_count_if_i32
/* Left to itself, NVIDIA's driver adds to a copy and then chooses. */
static inline int kg_count_if_i32(int count, int truth) {
#ifdef KG_PTX
    asm("{ .reg .pred p; setp.ne.s32 p, %1, 0; @p add.s32 %0, %0, 1; }" : "+r"(count) : "r"(truth));
    return count;
#else
    return as_int(as_uint(count) + as_uint(truth));
#endif
}

//: kg_with_byte_u32
static inline uint kg_with_byte_u32(uint word, int k, uint part) {
    return kg_permute(word, part, 0x3210 + ((4 - k) << 4 * k));
}

//: kg_signed_byte_i32
static inline int kg_signed_byte_i32(uint word, int k) {
#ifdef KG_PTX
    return as_int(kg_permute(word, 0, 0x8880 + 0x1111 * k));
#else
    return as_char((uchar)(word >> 8 * k));
#endif
}

//: kg_pair_u8
static inline uint kg_pair_u8(uint word, uint next, int k) {
    if (k < 3) return kg_permute(word, 0, 0x4140 + 0x101 * k);
    return kg_permute(kg_permute(word, 0, 0x4342), kg_permute(next, 0, 0x4140), 0x5432);
}

//: kg_with_pair_u8
static inline uint kg_with_pair_u8(uint word, int k, uint pair) {
    return kg_permute(word, pair, k == 0 ? 0x3264 : 0x6410);
}

//: kg_pair_NAME_u16; NAME=min|max
static inline uint kg_pair_NAME_u16(uint a, uint b) {
#if KG_PTX >= 9
    asm("NAME.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    return as_uint(NAME(as_ushort2(a), as_ushort2(b)));
#endif
}

//: kg_pair_small_max_u16
/* Below 2048, halves add as integers do. The adders are idle while minima are found. */
static inline uint kg_pair_small_max_u16(uint a, uint b) {
#if KG_PTX >= 8
    asm("fma.rn.relu.f16x2 %0, %1, %2, %0;" : "+r"(a) : "r"(b), "r"(0xbc00bc00u));
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    return kg_pair_max_u16(a, b);
#endif
}

//: kg_store_u16x1
static inline void kg_store_u16x1(global void* to, const ushort* from) { *(global kg_any_ushort*)to = *from; }

//: kg_load_u32x1
static inline void kg_load_u32x1(uint* to, const global void* from) { *to = *(const global kg_any_uint*)from; }

//: kg_load_ahead_TAG; TAG,BITS,REG=u32,uint,r|u64,ulong,l
/* Also brings the 256 bytes around it into the cache. */
static inline BITS kg_load_ahead_TAG(const global void* from) {
#if KG_PTX >= 8
    BITS word;
    asm volatile("ld.global.nc.L2::256B.TAG %0, [%1];" : "=REG"(word) : "l"((ulong)from));
    return word;
#else
    return *(const global kg_any_BITS*)from;
#endif
}

//: kg_hold_reads
/* The loads above are not moved down to their uses. */
static inline void kg_hold_reads(void) {
#ifdef KG_PTX
    asm volatile("" ::: "memory");
#endif
}

//: kg_store_u32x1
static inline void kg_store_u32x1(global void* to, const uint* from) { *(global kg_any_uint*)to = *from; }

//: kg_load_TAGx2; TAG,TYPE=i32,int|u32,uint|f32,float|i64,long|u64,ulong|f64,double
static inline void kg_load_TAGx2(TYPE* to, const global void* from) {
    const TYPE2 wide = *(const global kg_any_TYPE2*)from;
    to[0] = wide.x, to[1] = wide.y;
}

//: kg_store_TAGx2; TAG,TYPE=i32,int|u32,uint|f32,float|i64,long|u64,ulong|f64,double
static inline void kg_store_TAGx2(global void* to, const TYPE* from) {
    *(global kg_any_TYPE2*)to = (TYPE2)(from[0], from[1]);
}

//: kg_round_down
static inline global char* kg_round_down(const global void* place, uintptr_t bytes) {
    return (global char*)((uintptr_t)place & ~(bytes - 1));
}

//: kg_load_around_u32
/* From the word that holds `from`. */
static inline void kg_load_around_u32(uint* to, const global void* from, int count) {
    const global char* const start = kg_round_down(from, 4);
#pragma unroll
    for (int k = 0; k < count; k++) kg_load_u32x1(to + k, start + 4 * k);
}

//: kg_load_ahead_around_u32
static inline uint kg_load_ahead_around_u32(const global void* from, int k) {
    return kg_load_ahead_u32(kg_round_down(from, 4) + 4 * k);
}

//: kg_store_around_u32xCOUNT; COUNT=1|2
static inline void kg_store_around_u32xCOUNT(global void* to, const uint* from) {
    kg_store_u32xCOUNT(kg_round_down(to, 4 * COUNT), from);
}

//: kg_load_TAGx4; TAG,TYPE=i32,int|u32,uint|f32,float
static inline void kg_load_TAGx4(TYPE* to, const global void* from) {
    const TYPE4 wide = *(const global kg_any_TYPE4*)from;
    to[0] = wide.x, to[1] = wide.y, to[2] = wide.z, to[3] = wide.w;
}

//: kg_store_TAGx4; TAG,TYPE=i32,int|u32,uint|f32,float
static inline void kg_store_TAGx4(global void* to, const TYPE* from) {
    *(global kg_any_TYPE4*)to = (TYPE4)(from[0], from[1], from[2], from[3]);
}

//: kg_WAY_shared; WAY,TO,FROM=load,local,global|store,global,local
static inline void kg_WAY_shared(TO void* to, const FROM void* from) {
    *(TO kg_any_uint4*)to = *(const FROM kg_any_uint4*)from;
}

//: kg_shuffle
/* Gives the value of thread `get_local_id(0) ^ mask`. The whole group takes part. */
static inline uint kg_shuffle(uint value, uint mask, local uint* exchange) {
#ifdef KG_PTX
    if (mask < 32) {
        asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(mask));
        return value;
    }
#endif
    exchange[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    value = exchange[get_local_id(0) ^ mask];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

//: kg_shuffle_wide
static inline ulong kg_shuffle_wide(ulong value, uint mask, local uint* exchange) {
    const uint low = kg_shuffle((uint)value, mask, exchange);
    return upsample(kg_shuffle((uint)(value >> 32), mask, exchange), low);
}

//: kg_team_next_u32
/* Gives the next thread's word, but for the last of each 32. The whole group takes part. */
static inline uint kg_team_next_u32(uint word, local uint* exchange) {
#ifdef KG_PTX
    asm volatile("shfl.sync.down.b32 %0, %0, 1, 31, -1;" : "+r"(word));
    return word;
#else
    const uint thread = (uint)get_local_id(0);
    return kg_shuffle(word, thread ^ (thread % 32 == 31 ? thread : thread + 1), exchange);
#endif
}

//: kg_merge_add_TAG; TAG,TYPE,BITS=i32,int,uint|u32,uint,uint|i64,long,ulong|u64,ulong,ulong
static inline TYPE kg_merge_add_TAG(TYPE a, TYPE b) { return (TYPE)((BITS)a + (BITS)b); }

//: kg_merge_add_TAG; TAG,REAL=f32,float|f64,double
/* Fused with a multiply, the sum could differ between a team's threads. */
static inline REAL kg_merge_add_TAG(REAL a, REAL b) { return kg_add_TAG(a, b); }

//: kg_merge_NAME_TAG; NAME,BEATS=min,<|max,>; TAG,TYPE=i32,int|u32,uint|i64,long|u64,ulong
static inline TYPE kg_merge_NAME_TAG(TYPE a, TYPE b) { return a BEATS b ? a : b; }

//: kg_merge_NAME_TAG; NAME,BEATS=min,<|max,>; TAG,REAL,BITS=f32,float,int|f64,double,long
/* Two zeros give the same one in either order. */
static inline REAL kg_merge_NAME_TAG(REAL a, REAL b) {
    return a BEATS b || a != a || (a == b && as_BITS(a) BEATS as_BITS(b)) ? a : b;
}

//: kg_butterfly_NAME_TAG; NAME=add|min|max; TAG,TYPE,FORM,IS_INT,BITS,SWAP=i32,int,s32,1,uint,shuffle|
// u32,uint,u32,1,uint,shuffle|f32,float,f32,0,uint,shuffle|i64,long,s64,0,ulong,shuffle_wide|
// u64,ulong,u64,0,ulong,shuffle_wide|f64,double,f64,0,ulong,shuffle_wide
static inline TYPE kg_butterfly_NAME_TAG(TYPE value, uint lanes, local uint* exchange) {
#if KG_PTX >= 8 && IS_INT
    if (lanes == 32) {
        asm volatile("redux.sync.NAME.FORM %0, %0, -1;" : "+r"(value));
        return value;
    }
#endif
    for (uint mask = 1; mask < lanes; mask *= 2)
        value = kg_merge_NAME_TAG(value, as_TYPE(kg_SWAP(as_BITS(value), mask, exchange)));
    return value;
}

//: kg_team_NAME_TAG; NAME=add|min|max; TAG,TYPE=i32,int|u32,uint|f32,float|i64,long|u64,ulong|f64,double
/* Gives each of `lanes` neighbouring threads their total. The whole group takes part. */
static inline TYPE kg_team_NAME_TAG(TYPE value, uint lanes, local uint* exchange) {
#ifdef KG_PTX
    if (lanes > 32) {
        const uint thread = (uint)get_local_id(0), warp = thread / 32;
        value = kg_butterfly_NAME_TAG(value, 32, exchange);
        lanes /= 32;
        if (thread % 32 == 0) ((local TYPE*)exchange)[warp] = value;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        value = ((local TYPE*)exchange)[(warp & ~(lanes - 1)) + (thread & (lanes - 1))];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    return kg_butterfly_NAME_TAG(value, lanes, exchange);
}

//: kg_atomic_NAME_SPACE_TAG; SPACE=global|local; NAME=add|min|max; TAG,TYPE=i32,int|u32,uint
static inline void kg_atomic_NAME_SPACE_TAG(SPACE TYPE* place, TYPE value) { atomic_NAME(place, value); }

//: kg_swap_SPACE_uint; SPACE=global|local
static inline uint kg_swap_SPACE_uint(SPACE void* place, uint expected, uint value) {
    return atomic_cmpxchg((SPACE uint*)place, expected, value);
}

//: kg_atomic_word
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
typedef ulong kg_atomic_word;

//: kg_swap_SPACE_ulong; SPACE=global|local
static inline ulong kg_swap_SPACE_ulong(SPACE void* place, ulong expected, ulong value) {
    return atom_cmpxchg((SPACE kg_atomic_word*)place, expected, value);
}

//: kg_atomic_add_SPACE_TAG; SPACE=global|local; TAG,TYPE=i64,long|u64,ulong
static inline void kg_atomic_add_SPACE_TAG(SPACE TYPE* place, TYPE value) {
    atom_add((SPACE kg_atomic_word*)place, (ulong)value);
}

//: kg_atomic_add_SPACE_TAG; SPACE,STATE=global,global|local,shared;
// TAG,REAL,BITS,REG=f32,float,uint,f|f64,double,ulong,d
static inline void kg_atomic_add_SPACE_TAG(SPACE REAL* place, REAL value) {
#ifdef KG_PTX
    asm volatile("red.STATE.add.TAG [%0], %1;" : : "l"((ulong)place), "REG"(value) : "memory");
#else
    /* It starts from a guess, since a plain read would race. */
    for (BITS seen = 0, expected = 1; seen != expected;) {
        expected = seen;
        seen = kg_swap_SPACE_BITS(place, expected, as_BITS(as_REAL(expected) + value));
    }
#endif
}

//: kg_atomic_NAME_SPACE_TAG; SPACE=global|local; NAME,BEATS=min,<|max,>;
// TAG,TYPE,BITS=i64,long,ulong|u64,ulong,ulong|f32,float,uint|f64,double,ulong
static inline void kg_atomic_NAME_SPACE_TAG(SPACE TYPE* place, TYPE value) {
    /* A swap that changes nothing reads without a race. */
    for (BITS seen = kg_swap_SPACE_BITS(place, 0, 0);;) {
        const TYPE held = as_TYPE(seen);
        if (held != held || !(value BEATS held || value != value)) return;
        const BITS expected = seen;
        seen = kg_swap_SPACE_BITS(place, expected, as_BITS(value));
        if (seen == expected) return;
    }
}

//: kg_quotient_u64
static inline long kg_quotient_u64(ulong n, ulong magic, uint shift) { return (long)(mul_hi(2 * n, magic) >> shift); }
