/* `queue` must be in order, and the handle serves its device. Close the handle even if this fails. */
kg_status MODULE_open(MODULE** handle, cl_command_queue queue);
/* To another queue of the same context and device, which first waits for the launches that have not been finished. */
kg_status MODULE_set_queue(MODULE* handle, cl_command_queue queue);
/* Launches then use the first bytes of this buffer, and never allocate. Null lets them allocate again. */
kg_status MODULE_set_scratch(MODULE* handle, cl_mem memory, size_t bytes);
