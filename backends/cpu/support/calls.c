kg_status MODULE_open(MODULE** result, int threads) {
    if (!result) return KG_REFUSED;
    kg_handle* handle = *result = (kg_handle*)calloc(1, sizeof(kg_handle));
    if (!handle) return KG_NO_MEMORY;
    handle->context.kernel = -1;
    handle->threads = threads;
    if (threads < 0) kg_fail(handle, KG_REFUSED, "the number of threads is %d, which is negative", threads);
    handle->context.is_open = threads >= 0;
    return handle->context.status;
}

kg_status MODULE_set_scratch(MODULE* handle, void* memory, size_t bytes) {
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    if ((uintptr_t)memory % 8 != 0) {
        kg_refuse(handle, "the scratch memory is not aligned to 8 bytes");
        return KG_REFUSED;
    }
    if (!handle->is_lent) kg_aligned_free(handle->scratch);
    handle->is_lent = memory != NULL;
    handle->scratch = (char*)memory;
    handle->scratch_bytes = memory ? bytes : 0;
    return KG_OK;
}

kg_status MODULE_finish(MODULE* handle) { return kg_begin(handle, -1) ? kg_report_faults(handle) : KG_REFUSED; }

kg_status MODULE_poll(MODULE* handle) { return MODULE_finish(handle); }

const char* MODULE_error(const MODULE* handle) { return kg_error_text(handle); }

void MODULE_close(MODULE* handle) {
    if (handle && !handle->is_lent) kg_aligned_free(handle->scratch);
    free(handle);
}
