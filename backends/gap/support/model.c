/* For a host program that is linked with the AutoTiler. Name the module's header in SetUsedFilesNames. Each kernel has:
     _library  registers its basic kernel; call it once
     _model    declares a function `name` for one shape, which takes the values and buffers that the kernel uses; it
               gives 0 on failure */
#include "AutoTilerLib.h"
