kg_status MODULE_open(MODULE** opened, cudaStream_t stream) {
    if (!opened) return KG_REFUSED;
    kg_handle* handle = *opened = (kg_handle*)calloc(1, sizeof(kg_handle));
    if (!handle) return KG_NO_MEMORY;
    handle->context.kernel = -1;
    handle->stream = stream;
    /* A capture in progress would forbid the allocation. */
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (!kg_check(handle, cudaThreadExchangeStreamCaptureMode(&mode), "starting CUDA")) return handle->context.status;
    if (kg_find_device(handle, stream, &handle->device)) {
        kg_enter(handle);
        handle->context.is_open = kg_connect(handle);
        kg_leave(handle);
    }
    cudaThreadExchangeStreamCaptureMode(&mode);
    return handle->context.status;
}

kg_status MODULE_set_stream(MODULE* handle, cudaStream_t stream) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    int device = handle->device;
    kg_enter(handle);
    if (kg_find_device(handle, stream, &device) && device != handle->device)
        kg_refuse(handle, "the stream belongs to another device");
    const bool must_wait = handle->has_work && stream != handle->stream;
    if (handle->context.status == KG_OK && must_wait && !kg_is_capturing(handle->stream) && !kg_is_capturing(stream) &&
        kg_check(handle, cudaEventRecord(handle->moved, handle->stream), "leaving the stream"))
        kg_check(handle, cudaStreamWaitEvent(stream, handle->moved, 0), "joining the stream");
    if (handle->context.status == KG_OK) handle->stream = stream;
    kg_leave(handle);
    return handle->context.status;
}

kg_status MODULE_set_scratch(MODULE* handle, void* memory, size_t bytes) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    if ((uintptr_t)memory % 8 != 0) {
        kg_refuse(handle, "the scratch memory is not aligned to 8 bytes");
    } else {
        handle->given_scratch = (char*)memory;
        handle->given_bytes = bytes;
    }
    return handle->context.status;
}

kg_status MODULE_poll(MODULE* handle) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    for (int kernel = 0; kernel < KG_KERNELS; kernel++) {
        const uint32_t code = handle->fault_words[kernel];
        if (code == 0) continue;
        handle->context.faults[kernel] = code;
        handle->fault_words[kernel] = 0;
    }
    return kg_report_faults(handle);
}

kg_status MODULE_finish(MODULE* handle) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    kg_enter(handle);
    if (kg_is_capturing(handle->stream))
        kg_refuse(handle, "a stream cannot be waited for while it is captured");
    else if (kg_check(handle, cudaStreamSynchronize(handle->stream), "waiting for the stream"))
        handle->has_work = false;
    kg_leave(handle);
    return handle->context.status == KG_OK ? MODULE_poll(handle) : handle->context.status;
}

const char* MODULE_error(const MODULE* handle) { return kg_error_text(handle); }

void MODULE_close(MODULE* handle) {
    if (!handle) return;
    if (handle->fault_words) {
        kg_enter(handle);
        /* The stream may be gone, and a graph may have run on any other. */
        if (handle->has_work) cudaDeviceSynchronize();
        for (int k = 0; k < handle->block_count; k++) cudaFree(handle->blocks[k]);
        if (handle->moved) cudaEventDestroy(handle->moved);
        cudaFreeHost((void*)handle->fault_words);
        kg_leave(handle);
    }
    free(handle);
}
