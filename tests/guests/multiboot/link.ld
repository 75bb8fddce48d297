ENTRY(start)

SECTIONS
{
    . = 4M;
    .text : { *(.multiboot) *(.text*) *(.rodata*) *(.data*) }
    .bss : { *(.bss*) }
    /DISCARD/ : { *(.note*) *(.eh_frame) *(.comment) }
}
