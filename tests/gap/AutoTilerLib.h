/* Records a model: each builder gives its own call as a Python expression, and each declaration prints one. A list is
   recorded with its count and with all the items that were passed, so that a wrong count shows. */
#ifndef RECORDING_AUTOTILER_H
#define RECORDING_AUTOTILER_H
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { KER_ITER_D0, KER_ITER_D1, KER_ITER_D2, KER_ITER_D3, KER_ITER_TILE0 };
enum { LOC_D0, LOC_D1, LOC_D2, LOC_D3 };
enum { O_IN = 1, O_OUT = 2, O_DB = 4, O_BUFF = 8, O_NTILED = 16 };
enum { CALL_PARALLEL = 100, TILE_VER, KER_ARG_TILE, KER_ARG_PARTILE_SIZE, AT_KERINFO_OPER, AT_KERINFO_BANDWIDTH };

__attribute__((format(printf, 1, 2))) static inline char* record(const char* format, ...) {
    enum { longest = 1 << 14 };
    char* text = malloc(longest);
    va_list values;
    va_start(values, format);
    vsnprintf(text, longest, format, values);
    va_end(values);
    return text;
}

static inline char* record_texts(char* const* items) {
    return *items ? record("%s, %s", *items, record_texts(items + 1)) : "";
}

static inline char* record_numbers(const int* items) {
    return *items >= 0 ? record("%d, %s", *items, record_numbers(items + 1)) : "";
}

#define TEXTS(count, ...) record("counted(%d, %s)", count, record_texts((char*[]){__VA_ARGS__, NULL}))
#define NUMBERS(count, ...) record("counted(%d, %s)", count, record_numbers((int[]){__VA_ARGS__, -1}))
#define CArgs TEXTS
#define KernelIterSpace TEXTS
#define Calls TEXTS
#define Bindings TEXTS
#define KerArgs TEXTS
#define KerArgSpace NUMBERS

#define TCArg(type, name) record("('%s', '%s')", type, name)
#define IterFixedSpace(iterator, size) record("(%d, 'fixed', %d)", iterator, size)
#define IterParSpace(iterator, size, divisor) record("(%d, 'cut', %d, %d)", iterator, size, divisor)
#define IterTiledSpace(iterator) record("(%d, 'plane')", iterator)
#define Call(function, place, bindings) record("('%s', %d, %s)", function, place, bindings)
#define K_Arg(buffer, what) record("('tile', '%s', %d)", buffer, (what) == KER_ARG_TILE)
#define K_ArgPar(buffer, what, iterator)                                                                               \
    record("('extent', '%s', %d, %d)", buffer, (what) == KER_ARG_PARTILE_SIZE, iterator)
#define C_Arg(name) record("('argument', '%s')", name)
#define Imm(value) record("('constant', %d)", value)
#define KerArg(name, space, flags, width, height, item, overlap, constraint, multiple, argument)                       \
    record("Buffer('%s', %s, %d, (%d, %d, %d, %d, %d), %d, '%s')", name, space, flags, width, height, overlap,         \
           constraint, multiple, item, argument)

#define LibKernelTemplate(name, fields) printf("template('%s', %s)\n", name, fields)
#define LibKernel(function, how, arguments, template, match)                                                           \
    printf("library('%s', %d, '%s')\n", function, (how) == CALL_PARALLEL && !(arguments) && !(match), template)
#define UserKernel(name, space, orientation, arguments, calls, buffers)                                                \
    printf("kernel('%s', %s, %d, %s, %s, %s)\n", name, space, (orientation) == TILE_VER, arguments, calls, buffers)
#define AddKernelInfos(name, what, value, pointer)                                                                     \
    printf("info('%s', %d, %lld)\n", name, (what) == AT_KERINFO_BANDWIDTH, (long long)(value))
#define AddKernelArgDim(name, argument, ...) printf("shape('%s', '%s', %s)\n", name, argument, NUMBERS(__VA_ARGS__))
#define AddKernelFloatArgDim AddKernelArgDim

/* The rest of a model's `main` declares nothing. */
#define TilerParseOptions(count, words) ((void)(count), (void)(words), 0)
#define SetSymbolDynamics()
#define SetUsedFilesNames(standard_types, count, ...)
#define SetGeneratedFilesNames(source, header)
#define SetL1MemorySize(bytes)
#define GenerateTilingCode()

#endif
