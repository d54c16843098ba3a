/* What CUDA kernels call. Halves are converted in PTX, since their headers take longer to compile than most modules. */

//: kg_misalignment
static __device__ inline int32_t kg_misalignment(const void* place) { return (int32_t)((size_t)place & 15); }

//: kg_bits_TAG; TAG,REAL,BITS,CALL=f32,float,uint32_t,__float_as_uint|f64,double,uint64_t,__double_as_longlong
static __device__ inline BITS kg_bits_TAG(REAL x) { return (BITS)CALL(x); }

//: kg_from_bits_TAG; TAG,REAL,BITS,CALL=f32,float,uint32_t,__uint_as_float|f64,double,uint64_t,__longlong_as_double
static __device__ inline REAL kg_from_bits_TAG(BITS bits) { return CALL(bits); }

//: kg_NAME_TAG; TAG,REAL,PREFIX=f32,float,__f|f64,double,__d; NAME,SHORT=add,add|subtract,sub|multiply,mul
static __device__ inline REAL kg_NAME_TAG(REAL a, REAL b) { return PREFIXSHORT_rn(a, b); }

//: kg_rsqrt_TAG; TAG,REAL,CALL=f32,float,rsqrtf|f64,double,rsqrt
static __device__ inline REAL kg_rsqrt_TAG(REAL x) { return CALL(x); }

//: kg_sincos_TAG; TAG,REAL,CALL=f32,float,sincosf|f64,double,sincos
static __device__ inline void kg_sincos_TAG(REAL x, REAL* sine, REAL* cosine) { CALL(x, sine, cosine); }

//: kg_fast_NAME_f32; NAME=exp|log|log2
static __device__ inline float kg_fast_NAME_f32(float x) { return __NAMEf(x); }

//: kg_fast_divide_f32
static __device__ inline float kg_fast_divide_f32(float a, float b) { return __fdividef(a, b); }

//: kg_opaque_i32
/* Without this, ptxas 13.0 mishandles a negation in min(min(a, -b), c), (-x >> n) + y and a 16-bit -x. */
static __device__ inline int32_t kg_opaque_i32(int32_t x) {
    asm("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(x));
    return x;
}

//: kg_scale_f32
/* As a multiply, ptxas would join it to one before, whose overflow it would then hide. */
static __device__ inline float kg_scale_f32(float x, float factor) {
    asm("fma.rn.f32 %0, %0, %1, 0f80000000;" : "+f"(x) : "f"(factor));
    return x;
}

//: kg_quick_divide_f32
/* Correctly rounded, if kg_is_settled_f32 holds. */
static __device__ inline float kg_quick_divide_f32(float a, float b) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(b));
    inverse = __fmaf_rn(inverse, __fmaf_rn(-b, inverse, 1), inverse);
    const float guess = __fmul_rn(a, inverse);
    return __fmaf_rn(-inverse, __fmaf_rn(b, guess, -a), guess);
}

//: kg_is_settled_f32
/* Nothing underflowed. Any other trouble has made the quotient 0 or NaN. */
static __device__ inline bool kg_is_settled_f32(bool so_far, float dividend, float quotient) {
    return so_far & (fabsf(dividend) >= 1e-30f) & (fabsf(quotient) >= 1e-30f);
}

//: kg_quick_share_f32
/* Correctly rounded, if kg_is_share_settled_f32 holds. With a positive divisor, a zero keeps its sign. */
static __device__ inline float kg_quick_share_f32(float a, float b) {
    return kg_quick_divide_f32(__fmul_rn(a, copysignf(1, b)), fabsf(b));
}

//: kg_is_share_settled_f32
/* A zero passes, since its bits, less one, wrap round. An overflow has made the quotient NaN. */
static __device__ inline bool kg_is_share_settled_f32(bool so_far, float dividend, float quotient, float divisor) {
    const float size = fabsf(divisor);
    const uint32_t least = 2 * __float_as_uint(1e-30f * fmaxf(size, 1));
    return so_far & (size >= 1e-18f) & (size <= 1e18f) & (2 * __float_as_uint(dividend) - 1 >= least) &
           (quotient == quotient);
}

//: kg_NAME_f32; NAME,BEATS=min,<|max,>
static __device__ inline float kg_NAME_f32(float a, float b) {
#if __CUDA_ARCH__ >= 800
    asm("NAME.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
#else
    return a BEATS b || a != a ? a : b;
#endif
}

//: kg_NAME_TAG; NAME,CALL,TAG,BITS=popcount,__popc,u32,uint32_t|popcount,__popcll,u64,uint64_t|clz,__clz,u32,uint32_t|
// clz,__clzll,u64,uint64_t
static __device__ inline int32_t kg_NAME_TAG(BITS x) { return CALL(x); }

//: kg_f32_to_TAG; TAG,TYPE,FORM=i32,int32_t,s32|u32,uint32_t,u32|i16,int16_t,s16|u16,uint16_t,u16|i8,int8_t,s8|
// u8,uint8_t,u8
/* The instruction clamps, and gives 0 for NaN. */
static __device__ inline TYPE kg_f32_to_TAG(float x) {
    uint32_t result;
    asm("cvt.rzi.FORM.f32 %0, %1;" : "=r"(result) : "f"(x));
    return (TYPE)result;
}

//: kg_widen_f16
static __device__ inline float kg_widen_f16(uint16_t x) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
    return result;
}

//: kg_round_f16_f32
static __device__ inline uint16_t kg_round_f16_f32(float x) {
    uint16_t result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
    return result;
}

//: kg_round_bf16_f32
static __device__ inline uint16_t kg_round_bf16_f32(float x) {
#if __CUDA_ARCH__ >= 800
    uint16_t result;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
    return result;
#else
    const uint32_t bits = __float_as_uint(x);
    return (uint16_t)((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
#endif
}

//: kg_with_byte_u32
static __device__ inline uint32_t kg_with_byte_u32(uint32_t word, int32_t k, uint32_t part) {
    return __byte_perm(word, part, 0x3210 + ((4 - k) << 4 * k));
}

//: kg_part_u8
static __device__ inline uint8_t kg_part_u8(uint32_t word, int32_t k) {
    const uint32_t part = __byte_perm(word, 0, 0x4440 + k);
    __builtin_assume(part < 256);
    return (uint8_t)part;
}

//: kg_signed_byte_i32
static __device__ inline int32_t kg_signed_byte_i32(uint32_t word, int32_t k) {
    int32_t part;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(part) : "r"(word), "r"(0x8880 + 0x1111 * k));
    return part;
}

//: kg_pair_u8
static __device__ inline uint32_t kg_pair_u8(uint32_t word, uint32_t next, int32_t k) {
    if (k < 3) return __byte_perm(word, 0, 0x4140 + 0x101 * k);
    return __byte_perm(__byte_perm(word, 0, 0x4342), __byte_perm(next, 0, 0x4140), 0x5432);
}

//: kg_with_pair_u8
static __device__ inline uint32_t kg_with_pair_u8(uint32_t word, int32_t k, uint32_t pair) {
    return __byte_perm(word, pair, k == 0 ? 0x3264 : 0x6410);
}

//: kg_pair_NAME_u16; NAME=min|max
static __device__ inline uint32_t kg_pair_NAME_u16(uint32_t a, uint32_t b) { return __vNAMEu2(a, b); }

//: kg_pair_small_max_u16
/* Below 2048, halves add as integers do. The adders are idle while minima are found. */
static __device__ inline uint32_t kg_pair_small_max_u16(uint32_t a, uint32_t b) {
#if __CUDA_ARCH__ >= 800
    asm("fma.rn.relu.f16x2 %0, %1, %2, %0;" : "+r"(a) : "r"(b), "r"(0xbc00bc00u));
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
#else
    return __vmaxu2(a, b);
#endif
}

//: kg_count_if_i32
/* Left to itself, the compiler adds to a copy and then chooses. */
static __device__ inline int32_t kg_count_if_i32(int32_t count, int32_t truth) {
    asm("{ .reg .pred p; setp.ne.s32 p, %1, 0; @p add.s32 %0, %0, 1; }" : "+r"(count) : "r"(truth));
    return count;
}

//: kg_store_u16x1
static __device__ inline void kg_store_u16x1(void* to, const uint16_t* from) { *(uint16_t*)to = *from; }

//: kg_funnel_u32
static __device__ inline uint32_t kg_funnel_u32(uint32_t low, uint32_t high, int32_t shift) {
    return __funnelshift_r(low, high, shift);
}

//: kg_load_u32x1
static __device__ inline void kg_load_u32x1(uint32_t* to, const void* from) { *to = *(const uint32_t*)from; }

//: kg_load_ahead_TAG; TAG,BITS,REG=u32,uint32_t,r|u64,uint64_t,l
/* Also brings the 256 bytes around it into the cache. */
static __device__ inline BITS kg_load_ahead_TAG(const void* from) {
#if __CUDA_ARCH__ >= 800
    BITS word;
    asm volatile("ld.global.nc.L2::256B.TAG %0, [%1];" : "=REG"(word) : "l"(from));
    return word;
#else
    return *(const BITS*)from;
#endif
}

//: kg_hold_reads
/* The loads above are not moved down to their uses. */
static __device__ inline void kg_hold_reads() { asm volatile("" ::: "memory"); }

//: kg_store_u32x1
static __device__ inline void kg_store_u32x1(void* to, const uint32_t* from) { *(uint32_t*)to = *from; }

//: kg_load_TAGx2; TAG,TYPE,PAIR=i32,int32_t,int2|u32,uint32_t,uint2|f32,float,float2|i64,int64_t,longlong2|
// u64,uint64_t,ulonglong2|f64,double,double2
static __device__ inline void kg_load_TAGx2(TYPE* to, const void* from) {
    const PAIR wide = *(const PAIR*)from;
    to[0] = wide.x, to[1] = wide.y;
}

//: kg_store_TAGx2; TAG,TYPE,PAIR=i32,int32_t,int2|u32,uint32_t,uint2|f32,float,float2|i64,int64_t,longlong2|
// u64,uint64_t,ulonglong2|f64,double,double2
static __device__ inline void kg_store_TAGx2(void* to, const TYPE* from) { *(PAIR*)to = make_PAIR(from[0], from[1]); }

//: kg_round_down
static __device__ inline void* kg_round_down(const void* place, size_t bytes) {
    return __cvta_global_to_generic(__cvta_generic_to_global(place) & ~(bytes - 1));
}

//: kg_load_around_u32
/* From the word that holds `from`. */
static __device__ inline void kg_load_around_u32(uint32_t* to, const void* from, int count) {
    const uint32_t* const words = (const uint32_t*)kg_round_down(from, 4);
#pragma unroll
    for (int k = 0; k < count; k++) to[k] = words[k];
}

//: kg_load_ahead_around_u32
static __device__ inline uint32_t kg_load_ahead_around_u32(const void* from, int32_t k) {
    return kg_load_ahead_u32((const uint32_t*)kg_round_down(from, 4) + k);
}

//: kg_store_around_u32xCOUNT; COUNT=1|2
static __device__ inline void kg_store_around_u32xCOUNT(void* to, const uint32_t* from) {
    kg_store_u32xCOUNT(kg_round_down(to, 4 * COUNT), from);
}

//: kg_load_TAGx4; TAG,TYPE,QUAD=i32,int32_t,int4|u32,uint32_t,uint4|f32,float,float4
static __device__ inline void kg_load_TAGx4(TYPE* to, const void* from) {
    const QUAD wide = *(const QUAD*)from;
    to[0] = wide.x, to[1] = wide.y, to[2] = wide.z, to[3] = wide.w;
}

//: kg_store_TAGx4; TAG,TYPE,QUAD=i32,int32_t,int4|u32,uint32_t,uint4|f32,float,float4
static __device__ inline void kg_store_TAGx4(void* to, const TYPE* from) {
    *(QUAD*)to = make_QUAD(from[0], from[1], from[2], from[3]);
}

//: kg_WAY_shared; WAY=load|store
static __device__ inline void kg_WAY_shared(void* to, const void* from) { *(uint4*)to = *(const uint4*)from; }

//: kg_NAME; NAME,BITS=shuffle,uint32_t|shuffle_wide,uint64_t
/* Gives the value of thread `threadIdx.x ^ mask`. The whole group takes part. */
static __device__ inline BITS kg_NAME(BITS value, uint32_t mask, uint32_t* exchange) {
    if (mask < 32) return __shfl_xor_sync(0xffffffffu, value, mask);
    BITS other = 0;
    for (unsigned shift = 0; shift < 8 * sizeof value; shift += 32) {
        exchange[threadIdx.x] = (uint32_t)(value >> shift);
        __syncthreads();
        other |= (BITS)exchange[threadIdx.x ^ mask] << shift;
        __syncthreads();
    }
    return other;
}

//: kg_team_next_u32
/* Gives the next thread's word, but for the last of a warp. The whole group takes part. */
static __device__ inline uint32_t kg_team_next_u32(uint32_t word, uint32_t*) {
    return __shfl_down_sync(0xffffffffu, word, 1);
}

//: kg_merge_add_TAG; TAG,TYPE,BITS=i32,int32_t,uint32_t|u32,uint32_t,uint32_t|i64,int64_t,uint64_t|u64,uint64_t,uint64_t
static __device__ inline TYPE kg_merge_add_TAG(TYPE a, TYPE b) { return (TYPE)((BITS)a + (BITS)b); }

//: kg_merge_add_TAG; TAG,REAL=f32,float|f64,double
/* Fused with a multiply, the sum could differ between a team's threads. */
static __device__ inline REAL kg_merge_add_TAG(REAL a, REAL b) { return kg_add_TAG(a, b); }

//: kg_merge_NAME_TAG; NAME=min|max; TAG,TYPE=i32,int32_t|u32,uint32_t|i64,int64_t|u64,uint64_t
static __device__ inline TYPE kg_merge_NAME_TAG(TYPE a, TYPE b) { return NAME(a, b); }

//: kg_merge_NAME_f32; NAME,BEATS=min,<|max,>
/* Two zeros give the same one in either order. */
static __device__ inline float kg_merge_NAME_f32(float a, float b) {
#if __CUDA_ARCH__ < 800
    if (a == b) return __float_as_int(a) BEATS __float_as_int(b) ? a : b;
#endif
    return kg_NAME_f32(a, b);
}

//: kg_merge_NAME_f64; NAME,BEATS=min,<|max,>
/* Two zeros give the same one in either order. */
static __device__ inline double kg_merge_NAME_f64(double a, double b) {
    return a BEATS b || a != a || (a == b && __double_as_longlong(a) BEATS __double_as_longlong(b)) ? a : b;
}

//: kg_warp_NAME_TAG; NAME=add|min|max; TAG,TYPE,IS_INT=i32,int32_t,1|u32,uint32_t,1|f32,float,0|i64,int64_t,0|
// u64,uint64_t,0|f64,double,0
static __device__ inline TYPE kg_warp_NAME_TAG(TYPE value, uint32_t lanes) {
#if __CUDA_ARCH__ >= 800 && IS_INT
    if (lanes >= 32) return __reduce_NAME_sync(0xffffffffu, value);
#endif
#pragma unroll
    for (uint32_t mask = 1; mask < 32; mask *= 2)
        if (mask < lanes) value = kg_merge_NAME_TAG(value, __shfl_xor_sync(0xffffffffu, value, mask));
    return value;
}

//: kg_team_NAME_TAG; NAME=add|min|max;
// TAG,TYPE=i32,int32_t|u32,uint32_t|f32,float|i64,int64_t|u64,uint64_t|f64,double
/* Gives each of `lanes` neighbouring threads their total. The whole group takes part. */
static __device__ inline TYPE kg_team_NAME_TAG(TYPE value, uint32_t lanes, uint32_t* exchange) {
    value = kg_warp_NAME_TAG(value, lanes);
    if (lanes <= 32) return value;
    const uint32_t warps = lanes / 32, warp = threadIdx.x / 32;
    if (threadIdx.x % 32 == 0) ((TYPE*)exchange)[warp] = value;
    __syncthreads();
    value = ((TYPE*)exchange)[(warp & ~(warps - 1)) + (threadIdx.x & (warps - 1))];
    __syncthreads();
    for (uint32_t mask = 1; mask < warps; mask *= 2)
        value = kg_merge_NAME_TAG(value, __shfl_xor_sync(0xffffffffu, value, mask));
    return value;
}

//: kg_atomic_add_local_TAG; TAG,TYPE,NATIVE=i32,int32_t,unsigned|u32,uint32_t,unsigned|
// i64,int64_t,unsigned long long|u64,uint64_t,unsigned long long|f32,float,float|f64,double,double
static __device__ inline void kg_atomic_add_local_TAG(TYPE* place, TYPE value) {
    atomicAdd((NATIVE*)place, (NATIVE)value);
}

//: kg_atomic_add_global_TAG; TAG,TYPE,NATIVE=i32,int32_t,unsigned|u32,uint32_t,unsigned|
// i64,int64_t,unsigned long long|u64,uint64_t,unsigned long long|f32,float,float|f64,double,double
/* Neighbouring threads that add to one place would take turns, so the first of them adds for all. */
static __device__ inline void kg_atomic_add_global_TAG(TYPE* place, TYPE value) {
    const unsigned all = 0xffffffffu, lane = threadIdx.x % 32;
    NATIVE total = (NATIVE)value;
    if (__activemask() == all) {
        const size_t before = __shfl_up_sync(all, (size_t)place, 1);
        const unsigned followers = __ballot_sync(all, lane > 0 && before == (size_t)place);
        const int behind = __ffs(~(followers >> lane >> 1)) - 1;
        for (int gap = 1; followers != 0 && gap < 32; gap *= 2) {
            const NATIVE other = __shfl_down_sync(all, total, gap);
            if (gap <= behind) total += other;
        }
        if (followers >> lane & 1) return;
    }
    atomicAdd((NATIVE*)place, total);
}

//: kg_atomic_NAME_SPACE_TAG; SPACE=global|local; NAME,CALL=min,atomicMin|max,atomicMax;
// TAG,TYPE,NATIVE=i32,int32_t,int|
// u32,uint32_t,unsigned|i64,int64_t,long long|u64,uint64_t,unsigned long long
static __device__ inline void kg_atomic_NAME_SPACE_TAG(TYPE* place, TYPE value) { CALL((NATIVE*)place, (NATIVE)value); }

//: kg_atomic_NAME_SPACE_TAG; SPACE=global|local; NAME,BEATS=min,<|max,>;
// TAG,REAL,BITS=f32,float,unsigned|f64,double,unsigned long long
static __device__ inline void kg_atomic_NAME_SPACE_TAG(REAL* place, REAL value) {
    for (BITS seen = *(volatile BITS*)place;;) {
        const REAL held = kg_from_bits_TAG(seen);
        if (held != held || !(value BEATS held || value != value)) return;
        const BITS expected = seen;
        seen = atomicCAS((BITS*)place, expected, (BITS)kg_bits_TAG(value));
        if (seen == expected) return;
    }
}

//: kg_quotient_u32
static __device__ inline int32_t kg_quotient_u32(uint32_t n, uint32_t magic, uint32_t shift) {
    uint32_t quotient;
    /* In C, the compiler would go on in 64 bits from here. */
    asm("{ .reg .u64 wide; mul.wide.u32 wide, %1, %2; shr.u64 wide, wide, %3; cvt.u32.u64 %0, wide; }"
        : "=r"(quotient)
        : "r"(n), "r"(magic), "r"(shift));
    return (int32_t)quotient;
}

//: kg_quotient_u64
static __device__ inline int64_t kg_quotient_u64(uint64_t n, uint64_t magic, uint32_t shift) {
    return (int64_t)(__umul64hi(2 * n, magic) >> shift);
}
