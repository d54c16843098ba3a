/* Between kgenc and the program that stands in for a cluster. Each request has one reply, and every number has 64 bits,
   so that both sides agree whatever their pointers. */
#ifndef KGENC_GAP_MESSAGES_H
#define KGENC_GAP_MESSAGES_H
#include <stdint.h>

enum {
    KGENC_OPEN,     /* with `subject` bytes of L1 if that is possible, and `bytes` more stack for the shim */
    KGENC_ALLOCATE, /* the reply's value is the address */
    KGENC_RELEASE,
    KGENC_UPLOAD,   /* the bytes follow the request */
    KGENC_DOWNLOAD, /* the bytes follow the reply */
    /* Of kernel `subject`. Each field follows as its size, 0 for a null, and its value, padded to 8 bytes. */
    KGENC_LAUNCH
};

typedef struct {
    uint64_t action, subject, bytes;
} kgenc_request;

typedef struct {
    uint64_t outcome, value;
    uint64_t bytes_in, bytes_out, copies, forks, instructions, longest_path, master_instructions;
    char error[256];
} kgenc_reply;

#endif
