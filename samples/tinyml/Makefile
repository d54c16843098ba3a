# Builds the firmware against the stand-in for the GAP runtime. `make run [CHIP=gap9]`, with kgenc on the PATH.
KGENC ?= kgenc
CHIP ?= gap8
OUT ?= build/$(CHIP)
CFLAGS ?= -O2 -Wall -Wextra

.PHONY: run
run: $(OUT)/main
	$<

$(OUT)/main: main.c $(wildcard *.kg) $(shell command -v $(KGENC))
	$(KGENC) block.kg -t gap --gap-chip $(CHIP) -o $(OUT)
	$(KGENC) gap-stand-in -o $(OUT)
	$(CC) $(CFLAGS) -D__$(subst gap,GAP,$(CHIP))__ -pthread -I$(OUT) main.c $(OUT)/block_gap.c $(OUT)/gap_stand_in.c \
		$(OUT)/gap_threads.c -o $@
