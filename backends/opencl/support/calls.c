kg_status MODULE_open(MODULE** opened, cl_command_queue queue) {
    if (!opened) return KG_REFUSED;
    kg_handle* handle = *opened = (kg_handle*)calloc(1, sizeof(kg_handle));
    if (!handle) return KG_NO_MEMORY;
    handle->context.kernel = -1;
    if (kg_check_queue(handle, queue, &handle->cl, &handle->device)) {
        clRetainCommandQueue(handle->queue = queue);
        handle->context.is_open = kg_connect(handle);
    }
    return handle->context.status;
}

kg_status MODULE_set_queue(MODULE* handle, cl_command_queue queue) {
    cl_context context = NULL;
    cl_device_id device = NULL;
    cl_event moved = NULL;
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    if (queue == handle->queue || !kg_check_queue(handle, queue, &context, &device)) return handle->context.status;
    if (context != handle->cl || device != handle->device)
        kg_refuse(handle, "the queue belongs to another context or device");
    else if (kg_check(handle, clEnqueueMarkerWithWaitList(handle->queue, 0, NULL, &moved), "leaving the queue") &&
             kg_check(handle, clFlush(handle->queue), "leaving the queue") &&
             kg_check(handle, clEnqueueBarrierWithWaitList(queue, 1, &moved, NULL), "joining the queue")) {
        clReleaseCommandQueue(handle->queue);
        clRetainCommandQueue(handle->queue = queue);
    }
    kg_drop_event(&moved);
    return handle->context.status;
}

kg_status MODULE_set_scratch(MODULE* handle, cl_mem memory, size_t bytes) {
    size_t size = 0;
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    if (memory && (clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL) != CL_SUCCESS || size < bytes)) {
        kg_fail(handle, KG_REFUSED, "the scratch buffer has %zu bytes, not %zu", size, bytes);
        return KG_REFUSED;
    }
    if (memory) clRetainMemObject(memory);
    if (handle->scratch) clReleaseMemObject(handle->scratch);
    handle->scratch = memory;
    handle->scratch_bytes = memory ? bytes : 0;
    handle->scratch_is_given = memory != NULL;
    return KG_OK;
}

kg_status MODULE_poll(MODULE* handle) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    if (handle->fetch && kg_has_ended(handle->fetch)) kg_await_faults(handle);
    if (handle->last_launch && !handle->fetch) {
        /* The caller's queue may hold later work of any length, so a launch that has ended is asked through another. */
        const bool has_ended = kg_has_ended(handle->last_launch);
        kg_fetch_faults(handle, has_ended ? kg_side_queue(handle) : handle->queue);
        if (has_ended) kg_await_faults(handle);
    }
    return kg_report_faults(handle);
}

kg_status MODULE_finish(MODULE* handle) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    kg_await_faults(handle);
    if (handle->last_launch) kg_fetch_faults(handle, handle->queue);
    kg_check(handle, clFinish(handle->queue), "waiting for the queue");
    kg_await_faults(handle);
    return kg_report_faults(handle);
}

const char* MODULE_error(const MODULE* handle) { return kg_error_text(handle); }

void MODULE_close(MODULE* handle) {
    if (!handle) return;
    kg_await_faults(handle);
    kg_drop_event(&handle->last_launch);
    for (int k = 0; k < KG_SLOTS; k++) {
        if (handle->kernels[k]) clReleaseKernel(handle->kernels[k]);
        if (handle->tables[k]) clReleaseMemObject(handle->tables[k]);
    }
    if (handle->scratch) clReleaseMemObject(handle->scratch);
    if (handle->fault_words) clReleaseMemObject(handle->fault_words);
    if (handle->side_queue) clReleaseCommandQueue(handle->side_queue);
    if (handle->queue) clReleaseCommandQueue(handle->queue);
    free(handle);
}
