MODULES := buffers flagger
include ../host.mk
