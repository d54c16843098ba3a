typedef char kg_state_fits[sizeof(kg_handle) <= sizeof(MODULE) ? 1 : -1];

kg_status MODULE_open(MODULE* given, void* l1, size_t l1_bytes) {
    kg_handle* handle = kg_state(given);
    if (!handle) return KG_REFUSED;
    memset(handle, 0, sizeof *handle);
    handle->context.kernel = -1;
    if (!l1)
        kg_refuse(handle, "the L1 block is null");
    else if (l1_bytes < (size_t)MODULE_least_l1)
        kg_fail(handle, KG_NO_MEMORY, "the L1 block has %d bytes, and needs %d", (int)l1_bytes, MODULE_least_l1);
    if (handle->context.status != KG_OK) return handle->context.status;
    handle->l1 = kg_aligned_block(l1, l1_bytes < (size_t)KG_LARGEST ? l1_bytes : (size_t)KG_LARGEST);
    handle->context.is_open = true;
    return KG_OK;
}

kg_status MODULE_set_scratch(MODULE* given, void* memory, size_t bytes) {
    kg_handle* handle = kg_state(given);
    if (!kg_begin(handle, -1)) return KG_REFUSED;
    handle->scratch = kg_aligned_block(memory, memory ? bytes : 0);
    return KG_OK;
}

kg_status MODULE_finish(MODULE* handle) {
    return kg_begin(kg_state(handle), -1) ? kg_report_faults(kg_state(handle)) : KG_REFUSED;
}

kg_status MODULE_poll(MODULE* handle) { return MODULE_finish(handle); }

const char* MODULE_error(const MODULE* handle) { return kg_error_text((const kg_handle*)(const void*)handle); }

void MODULE_close(MODULE* handle) {
    if (handle) kg_state(handle)->context.is_open = false;
}
