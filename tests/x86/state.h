/* What a user-mode instruction can see and change, and the two processors that run one. */
#ifndef TESTS_X86_STATE_H
#define TESTS_X86_STATE_H

#include "base/bits.h"
#include "tests/cpu/rig.h"

/*
 * Both have the same address space. The code cannot be written, and is INT3 but for the trial's.
 * The data appears twice, once beyond 32 bits. Nothing else lies within MARGIN of either place.
 */
enum {
    PAGE = 0x1000,
    CODE = RIG_CODE,
    CODE_SIZE = 2 * PAGE,
    LOW_DATA = RIG_DATA,
    DATA_SIZE = 4 * PAGE,
    READ_ONLY_AT = 2 * PAGE, /* the offset of the one page of data that cannot be written */
    MARGIN = LOW_DATA,
    INT3 = 0xcc,
};
#define HIGH_DATA UINT64_C(0x200000280000)

enum { CF = 1, PF = 4, AF = 0x10, ZF = 0x40, SF = 0x80, OF = 0x800 };
enum { TF = 0x100, IF = 0x200, DF = 0x400, NT = 0x4000, AC = 0x40000, ID = 0x200000 };
enum { ARITHMETIC = CF | PF | AF | ZF | SF | OF };

/* The x87 status word. */
enum { X87_EXCEPTIONS = 0x3f, X87_PENDING = 0x8080, TOP_SHIFT = 11, X87_BYTES = 10 };
enum { C0 = 0x100, C1 = 0x200, C2 = 0x400, C3 = 0x4000 };

enum { BREAKPOINT = 3, UNDEFINED = 6, STACK_FAULT = 12, PROTECTION = 13, PAGE_FAULT = 14 };
/* Ends of the guest's run that are no exception. */
enum { NO_VECTOR = 256, CRASHED };

struct state {
    _Alignas(64) struct pmu_x86_xsave fpu;
    uint64_t regs[16], rip, flags, gs_base;
    uint64_t vector;  /* of the exception that ended the run */
    uint64_t address; /* of a page fault */
    uint8_t memory[DATA_SIZE];
};

struct code {
    uint64_t address;
    size_t size;
    uint8_t bytes[32];
};

/* `crashed` is called on a signal that is not a trial's. If it returns, the signal is fatal. */
void host_open(void (*crashed)(void));
void host_run(const struct code *code, const struct state *start, struct state *end);
uint64_t host_fs_base(void);

struct guest;
struct guest *guest_new(uint64_t fs_base);
void guest_free(struct guest *guest);
/*
 * `withheld` has a bit for each page of data that the guest gets only by faulting for it. Returns
 * the number of such faults.
 */
unsigned guest_run(struct guest *guest, const struct code *code, unsigned withheld,
                   const struct state *start, struct state *end);

/* Where an address lies in `memory`. DATA_SIZE or more means that it does not. */
static inline uint64_t data_offset(uint64_t address)
{
    return address - (address >> 32 ? HIGH_DATA : LOW_DATA);
}

static inline bool x87_is_empty(const struct pmu_x86_xsave *fpu, unsigned st)
{
    return !pmu_bits(fpu->in_use, ((fpu->status >> TOP_SHIFT) + st) % 8, 1);
}

#endif
