/* The part of a driver that every target shares. The shim includes it after the module and the target's own part,
   with KGENC_HANDLE(suffix) defined to give the handle's type and calls. A target's part defines:

     kgenc_describe, kgenc_allocate, kgenc_release, kgenc_upload, kgenc_download, kgenc_copy   as in driver.h
     kgenc_connect(device), kgenc_disconnect()   which make and destroy...
     kgenc_queue                                 ...what the module's `_open` takes
     KGENC_BIND(field, buffer)                   which sets a field of an argument struct from a kgenc_buffer */
#include <stdio.h>
#include <string.h>

static KGENC_HANDLE() * kgenc_handle;

/* Defined by the shim. */
static kg_status kgenc_enqueue(int kernel, void* const* fields, int64_t count);

static const char* kgenc_open(int device) {
    const char* error = kgenc_connect(device);
    if (error) return error;
    return KGENC_HANDLE(_open)(&kgenc_handle, kgenc_queue) == KG_OK ? NULL : KGENC_HANDLE(_error)(kgenc_handle);
}

static void kgenc_close(void) {
    KGENC_HANDLE(_close)(kgenc_handle);
    kgenc_handle = NULL;
    kgenc_disconnect();
}

static kgenc_outcome kgenc_launch(int kernel, void* const* fields, int64_t count, const char** error) {
    kg_status status = kgenc_enqueue(kernel, fields, count);
    if (status == KG_OK) status = KGENC_HANDLE(_finish)(kgenc_handle);
    *error = KGENC_HANDLE(_error)(kgenc_handle);
    switch (status) {
    case KG_OK: return KGENC_DONE;
    case KG_REFUSED: return KGENC_REFUSED;
    case KG_FAULT: return KGENC_FAULT;
    case KG_UNSUPPORTED: return KGENC_UNSUPPORTED;
    default: return KGENC_FAILED;
    }
}

#ifdef __cplusplus
extern "C"
#endif
    void
    kgenc_load_driver(kgenc_driver* driver) {
    driver->describe = kgenc_describe;
    driver->open = kgenc_open;
    driver->close = kgenc_close;
    driver->allocate = kgenc_allocate;
    driver->release = kgenc_release;
    driver->upload = kgenc_upload;
    driver->download = kgenc_download;
    driver->copy = kgenc_copy;
    driver->launch = kgenc_launch;
}
