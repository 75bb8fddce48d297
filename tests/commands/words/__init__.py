"""Runs single instruction words of arm64, sparc64 and PowerPC under pmuemu and under qemu-user."""
