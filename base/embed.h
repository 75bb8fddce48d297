/* Puts a file's text in the program. The build must make the object depend on that file. */
#ifndef BASE_EMBED_H
#define BASE_EMBED_H

/* Defines `name` as a string. */
#define PMU_EMBED(name, path)                                   \
    __asm__(".pushsection .rodata\n"                            \
            ".globl " #name "\n.hidden " #name "\n" #name ":\n" \
            ".incbin \"" path "\"\n.byte 0\n.popsection");      \
    extern const char(name)[]

#endif
