# `make -f THIS_FILE` builds suite.elf, and the headerless suite.flat, in the present folder.
here := $(dir $(lastword $(MAKEFILE_LIST)))

suite.flat: $(wildcard $(here)*.[chS] $(here)link.ld)
	aarch64-linux-gnu-gcc -O1 -Wall -Werror -ffreestanding -nostdlib -static-pie -mstrict-align \
	    -march=armv8.2-a -mgeneral-regs-only -fno-stack-protector -fno-asynchronous-unwind-tables \
	    -Wl,--build-id=none,--no-warn-rwx-segments -T $(here)link.ld -o suite.elf $(filter %.c %.S,$^)
	aarch64-linux-gnu-objcopy -O binary suite.elf $@
