ENTRY(start)
SECTIONS
{
    .text 0 : { *(.start) *(.text*) }
    .rodata : { *(.rodata*) }
    .rela.dyn : ALIGN(8) { relocations = .; *(.rela*) relocations_end = .; }
    .data : { *(.data*) *(.got*) }
    .bss : { *(.bss*) }
}
