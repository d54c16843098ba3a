# Builds a sample's main.c with its MODULES for the cpu target. `make run`, with kgenc on the PATH.
KGENC ?= kgenc
OUT ?= build
CFLAGS ?= -O2 -march=native -Wall -Wextra

OBJECTS := $(MODULES:%=$(OUT)/%_cpu.o)

.PHONY: run
run: $(OUT)/main
	cd $(OUT) && ./main

$(OUT)/main: main.c $(OBJECTS)
	$(CC) -std=c99 $(CFLAGS) -fopenmp -I$(OUT) $^ -lm -o $@

$(OUT)/%_cpu.o: %.kg $(wildcard *.kg) $(shell command -v $(KGENC))
	$(KGENC) $< -t cpu $(DEFINES) -o $(OUT)
	$(CC) -std=c99 $(CFLAGS) -fopenmp -c $(@:.o=.c) -o $@
