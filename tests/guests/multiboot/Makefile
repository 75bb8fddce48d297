# `make -f THIS_FILE` builds suite.flat in the present folder. ROUNDS is the length of the PMU loop.
here := $(dir $(lastword $(MAKEFILE_LIST)))
ROUNDS = 1000000

# As such suites are built: 64-bit code in a 32-bit ELF file.
suite.flat: $(wildcard $(here)*.[chS] $(here)link.ld)
	$(CC) -O1 -DN=$(ROUNDS)ul -ffreestanding -nostdlib -fno-pie -no-pie -mno-red-zone \
	    -mgeneral-regs-only -fno-stack-protector -fcf-protection=none -Wl,-n,--build-id=none \
	    -T $(here)link.ld -o $@ $(filter %.c %.S,$^)
	objcopy -O elf32-i386 $@
