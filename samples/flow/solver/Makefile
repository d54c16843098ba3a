# make [check] [TARGET=cpu|opencl|cuda], with kgenc and mpicc on the PATH
TARGET ?= cpu
ORDER ?= 3
RIEMANN ?= hllc
LANES ?= $(if $(filter cpu,$(TARGET)),8,32)
KGENC ?= kgenc
MPICC ?= mpicc
NVCC ?= nvcc
PYTHON ?= python3
CUDA_HOME ?= /usr/local/cuda
CFLAGS ?= -O2 -march=native -Wall -Wextra
NVCCFLAGS ?= -O2 -arch=native
OUT ?= build/$(TARGET)-$(ORDER)-$(RIEMANN)-$(LANES)

FLAGS_cpu := -fopenmp
FLAGS_opencl := -DCL_TARGET_OPENCL_VERSION=120
FLAGS_cuda := -I$(CUDA_HOME)/include
LIBRARIES_opencl := -lOpenCL
LIBRARIES_cuda := -L$(CUDA_HOME)/lib64 -lcudart_static -lstdc++ -ldl -lrt -lpthread

HOST := main.c flow.c device_$(TARGET).c
KERNELS := $(OUT)/solver_$(TARGET)

$(OUT)/solver: $(HOST) flow.h device.h $(KERNELS).o
	$(MPICC) -std=c99 $(CFLAGS) $(FLAGS_$(TARGET)) -DTARGET=$(TARGET) -DORDER=$(ORDER) -DLANES=$(LANES) -I$(OUT) \
		$(HOST) $(KERNELS).o $(LIBRARIES_$(TARGET)) -lm -o $@

$(KERNELS).o: $(OUT)/kernels.stamp
ifeq ($(TARGET),cuda)
	$(NVCC) $(NVCCFLAGS) -c $(KERNELS).cu -o $@
else
	$(CC) $(CFLAGS) $(FLAGS_$(TARGET)) -c $(KERNELS).c -o $@
endif

$(OUT)/kernels.stamp: solver.kg $(shell command -v $(KGENC))
	$(KGENC) $< -t $(TARGET) -D order=$(ORDER) -D riemann=$(RIEMANN) -D lanes=$(LANES) -o $(OUT) \
		--stamp $@ --depfile $(OUT)/kernels.d

.PHONY: check
check: $(OUT)/solver
	$(PYTHON) check.py $<

-include $(OUT)/kernels.d
