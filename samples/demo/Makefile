# make run, with kgenc on the PATH
KGENC ?= kgenc
SOURCE ?= .
OUT ?= build
CFLAGS ?= -O2 -Wall -Wextra

GENERATED := $(shell $(KGENC) $(SOURCE)/kernels.yaml -o $(OUT) --list-outputs)
HOST := $(wildcard $(SOURCE)/*.c)

.PHONY: run
run: $(OUT)/demo
	$(OUT)/demo

$(OUT)/demo: $(HOST) $(SOURCE)/device.h $(OUT)/kernels.stamp
	$(CC) -std=c99 $(CFLAGS) -DCL_TARGET_OPENCL_VERSION=120 -I$(OUT) $(HOST) $(filter %.c,$(GENERATED)) -lOpenCL -lm -o $@

$(OUT)/kernels.stamp: $(SOURCE)/kernels.yaml $(shell command -v $(KGENC))
	$(KGENC) $< -o $(OUT) --stamp $@ --depfile $(OUT)/kernels.d

-include $(OUT)/kernels.d
