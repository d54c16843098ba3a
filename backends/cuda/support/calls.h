/* `stream` is a cudaStream_t, and the handle serves its device. Close the handle even if this fails. */
kg_status MODULE_open(MODULE** handle, struct CUstream_st* stream);
/* To another stream of the same device, which first waits for the launches that have not been finished. */
kg_status MODULE_set_stream(MODULE* handle, struct CUstream_st* stream);
/* Launches then use this device memory, and never allocate. Null lets them allocate again. */
kg_status MODULE_set_scratch(MODULE* handle, void* memory, size_t bytes);
