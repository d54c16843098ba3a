/* What OpenCL has in place of parts of backends/cpu/support. The launcher defines KG_REGISTER. */

//: KG_REGISTER KG_GLOBAL KG_SINGLE KG_DOUBLE KG_WIDE_32 KG_WIDE_64
typedef char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
#define KG_GLOBAL global
#define KG_SINGLE(name) name
#define KG_DOUBLE(name) name
/* Adds the number of lanes to one of OpenCL's names. */
#if KG_REGISTER == 64
#define KG_WIDE_32(name, end) name##16##end
#define KG_WIDE_64(name, end) name##8##end
#elif KG_REGISTER == 32
#define KG_WIDE_32(name, end) name##8##end
#define KG_WIDE_64(name, end) name##4##end
#else
#define KG_WIDE_32(name, end) name##4##end
#define KG_WIDE_64(name, end) name##2##end
#endif

//: KG_ZEROS
#define KG_ZEROS

//: KG_CONSTANT
#define KG_CONSTANT constant

//: kg_NAME; NAME,LEVEL=prefetch,2|prefetch_soon,3
#define kg_NAME(place) __builtin_prefetch((const void*)(uintptr_t)(place), 0, LEVEL)

//: kg_plain_fWIDTHv; WIDTH,ITEM=32,float|64,double
#define kg_plain_fWIDTHv(x) __builtin_astype(x, KG_WIDE_WIDTH(ITEM, ))

//: kg_NAME_fWIDTHv; WIDTH=32|64; NAME=sqrt|rint|floor|ceil|trunc
KG_INLINE kg_fWIDTHv kg_NAME_fWIDTHv(kg_fWIDTHv x) { return __builtin_astype(NAME(kg_plain_fWIDTHv(x)), kg_fWIDTHv); }

//: kg_fma_fWIDTHv; WIDTH=32|64
KG_INLINE kg_fWIDTHv kg_fma_fWIDTHv(kg_fWIDTHv a, kg_fWIDTHv b, kg_fWIDTHv c) {
    return __builtin_astype(fma(kg_plain_fWIDTHv(a), kg_plain_fWIDTHv(b), kg_plain_fWIDTHv(c)), kg_fWIDTHv);
}

//: kg_opaque_fWIDTHv; WIDTH=32|64
/* OpenCL fuses only within an expression, and never reorders. */
KG_INLINE kg_fWIDTHv kg_opaque_fWIDTHv(kg_fWIDTHv x) { return x; }

//: kg_NAME_fWIDTHv; WIDTH=32|64; NAME,SIGN=add,+|subtract,-|multiply,*
KG_INLINE kg_fWIDTHv kg_NAME_fWIDTHv(kg_fWIDTHv a, kg_fWIDTHv b) {
#pragma OPENCL FP_CONTRACT OFF
    return a SIGN b;
}

//: kg_widen_u16h
KG_INLINE kg_f32v kg_widen_u16h(kg_u16h halves) {
    return __builtin_astype(KG_WIDE_32(vload_half, )(0, (const half*)&halves), kg_f32v);
}

//: kg_narrow_f32v
KG_INLINE kg_u16h kg_narrow_f32v(kg_f32v x) {
    kg_u16h halves;
    KG_WIDE_32(vstore_half, _rte)(kg_plain_f32v(x), 0, (half*)&halves);
    return halves;
}
