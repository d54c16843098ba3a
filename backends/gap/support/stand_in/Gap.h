/* A strict stand-in for what the GAP SDK's header of this name gives to basic kernels and tiling code. Unlike the SDK's
   emulation it has eight cores, a bounded L1, the DMA's limits, and copies that land only when they are waited for. */
#ifndef GAP_STAND_IN_GAP_H
#define GAP_STAND_IN_GAP_H

#include "pmsis.h"

typedef signed char v4s __attribute__((vector_size(4)));
typedef unsigned char v4u __attribute__((vector_size(4)));
typedef short v2s __attribute__((vector_size(4)));
typedef unsigned short v2u __attribute__((vector_size(4)));

#define gap_coreid() pi_core_id()
#define gap_ncore() GAP_STAND_IN_CORES
#define gap_clusterid() 0
#define gap_waitbarrier(barrier) pi_cl_team_barrier()
#define gap_cl_critical_enter() pi_cl_team_critical_enter()
#define gap_cl_critical_exit() pi_cl_team_critical_exit()

static inline int gap_min(int x, int y) { return x < y ? x : y; }
static inline int gap_max(int x, int y) { return x > y ? x : y; }
static inline int gap_abs(int x) { return x < 0 ? (int)(0u - (unsigned)x) : x; }
static inline int gap_clipr(int x, int bound) { return gap_min(gap_max(x, -bound - 1), bound); }
static inline int gap_clipur(int x, int bound) { return gap_min(gap_max(x, 0), bound); }
static inline int gap_roundnorm_reg(int x, int bits) { return (int)((unsigned)x + (1u << bits >> 1)) >> bits; }

/* These counts are part of the instruction, so only a constant in range compiles. */
#define GAP_IMMEDIATE(bits, least)                                                                                     \
    ((int)sizeof(struct { unsigned in_range : (bits) >= (least) ? (bits) + 1 : -1; }) * 0 + (bits))
#define gap_clip(x, bits) gap_clipr(x, (int)((1u << GAP_IMMEDIATE(bits, 0)) - 1))
#define gap_clipu(x, bits) gap_clipur(x, (int)((1u << GAP_IMMEDIATE(bits, 0)) - 1))
#define gap_norm(x, bits) ((int)(x) >> GAP_IMMEDIATE(bits, 0))
#define gap_roundnorm(x, bits) gap_roundnorm_reg(x, GAP_IMMEDIATE(bits, 1))

#define GAP_LANE_WISE(name, vector, lanes, value)                                                                      \
    static inline vector name(vector x, vector y) {                                                                    \
        for (int k = 0; k < (lanes); k++) x[k] = (value);                                                              \
        return x;                                                                                                      \
    }
#define GAP_DOT(name, first, second, lanes)                                                                            \
    static inline int gap_sum##name(first x, second y, int total) {                                                    \
        for (int k = 0; k < (lanes); k++) total = (int)((unsigned)total + (unsigned)x[k] * (unsigned)y[k]);            \
        return total;                                                                                                  \
    }                                                                                                                  \
    static inline int gap_##name(first x, second y) { return gap_sum##name(x, y, 0); }
#define GAP_VECTORS(lanes, with_sign, without)                                                                         \
    GAP_LANE_WISE(gap_add##lanes, with_sign, lanes, x[k] + y[k])                                                       \
    GAP_LANE_WISE(gap_sub##lanes, with_sign, lanes, x[k] - y[k])                                                       \
    GAP_LANE_WISE(gap_min##lanes, with_sign, lanes, gap_min(x[k], y[k]))                                               \
    GAP_LANE_WISE(gap_max##lanes, with_sign, lanes, gap_max(x[k], y[k]))                                               \
    GAP_LANE_WISE(gap_minu##lanes, without, lanes, gap_min(x[k], y[k]))                                                \
    GAP_LANE_WISE(gap_maxu##lanes, without, lanes, gap_max(x[k], y[k]))                                                \
    GAP_DOT(dotp##lanes, with_sign, with_sign, lanes)                                                                  \
    GAP_DOT(dotpu##lanes, without, without, lanes)                                                                     \
    GAP_DOT(dotpus##lanes, without, with_sign, lanes)                                                                  \
    static inline with_sign gap_abs##lanes(with_sign x) {                                                              \
        for (int k = 0; k < (lanes); k++) x[k] = gap_abs(x[k]);                                                        \
        return x;                                                                                                      \
    }
GAP_VECTORS(4, v4s, v4u)
GAP_VECTORS(2, v2s, v2u)

typedef char* AT_L1_POINTER;
typedef char* AT_L2_POINTER;
typedef char* AT_L2_INT_ADDR_TYPE;
typedef uintptr_t AT_L2_EXT_ADDR_TYPE;
typedef pi_cl_dma_cmd_t AT_L2_EVENT;

/* The opposite of the values in pmsis.h. */
enum { AT_L2_EXT2LOC = 0, AT_L2_LOC2EXT = 1 };

#define AT_L1_ALLOC(device, bytes) pi_cl_l1_malloc(NULL, bytes)
#define AT_L1_FREE(device, block, bytes) pi_cl_l1_free(NULL, block, bytes)
#define AT_L2_ALLOC(device, bytes) pi_l2_malloc(bytes)
#define AT_L2_FREE(device, block, bytes) pi_l2_free(block, bytes)
#define AT_COREID() gap_coreid()
#define AT_NCORE() gap_ncore()
#define AT_FORK(cores, entry, argument) pi_cl_team_fork(cores, (void (*)(void*))(entry), (void*)(argument))
#define __CALL(entry, argument)

/* As on the chip, these three end in their own semicolon. */
#define AT_L2_COPY(device, ext, loc, size, direction, event)                                                           \
    pi_cl_dma_cmd((uintptr_t)(ext), (uintptr_t)(loc), size, (pi_cl_dma_dir_e) !(direction), event);
#define AT_L2_COPY2D(device, ext, loc, size, stride, length, direction, event)                                         \
    pi_cl_dma_cmd_2d((uintptr_t)(ext), (uintptr_t)(loc), size, stride, length, (pi_cl_dma_dir_e) !(direction), event);
#define AT_L2_WAIT(device, event) pi_cl_dma_cmd_wait(event);

#endif
