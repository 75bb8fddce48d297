# make [KERNEL=6.1] [PMUEMU=../../build/pmuemu]
obj-m := selfcount.o

PMUEMU ?= pmuemu

# Debian's headers would also describe the module in BTF, which needs pahole.
modules clean:
	$(MAKE) -C "$$($(PMUEMU) kernels headers $(KERNEL))" M="$(CURDIR)" CONFIG_DEBUG_INFO_BTF_MODULES= $@

.PHONY: modules clean
