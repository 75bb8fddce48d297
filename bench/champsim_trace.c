/*
 * Writes N ChampSim records of a made-up program to stdout: 512 functions, each a loop over
 * blocks of about six instructions, of which 30% load and 12% store. One access in 32 falls at
 * random in 4 MiB, and one block in 8 ends in a branch that is hard to foresee.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/bits.h"

enum { SP = 6, FLAGS = 25, IP = 26 };
enum { CODE = 0x400000, HEAP = 0x10000000, STACK = 0x7ffff000, FUNCTION_BYTES = 512 };

struct record {
    uint64_t ip;
    uint8_t branch, taken, writes[2], reads[4];
    uint64_t stores[2], loads[4];
};

struct program {
    uint64_t left; /* records */
    uint64_t ip;
    uint64_t data; /* the seed of what differs from one run of the same code to the next */
};

static void emit(struct program *program, struct record record, uint64_t next)
{
    if (!program->left--)
        exit(EXIT_SUCCESS);
    record.ip = program->ip;
    program->ip = next;
    fwrite_unlocked(&record, sizeof record, 1, stdout);
}

static void emit_branch(struct program *program, int taken, uint64_t target)
{
    emit(program,
         (struct record){.branch = 1, .taken = taken, .writes = {IP}, .reads = {IP, FLAGS}},
         taken ? target : program->ip + 2);
}

static void emit_block(struct program *program, uint64_t *code, unsigned round)
{
    for (unsigned count = 2 + pmu_random(code) % 7; count--;) {
        uint64_t bits = pmu_random(code), chance = pmu_random(&program->data);
        uint64_t address = chance % 32 ? STACK - 8 * ((bits >> 32 & 0xff) + round)
                                       : HEAP + (chance >> 8 & 0x3ffff8);
        struct record record = {.writes = {8 + (bits >> 8 & 7)}, .reads = {8 + (bits >> 12 & 7)}};

        if (bits % 100 < 30)
            record.loads[0] = address;
        else if (bits % 100 < 42)
            record.stores[0] = address;
        else
            record.writes[1] = FLAGS;
        emit(program, record, program->ip + 2 + (bits >> 16 & 3));
    }
}

static void emit_function(struct program *program)
{
    uint64_t start = program->ip;

    for (unsigned round = 0, rounds = 4 + start / FUNCTION_BYTES % 29; round < rounds; round++) {
        uint64_t code = start;

        for (unsigned blocks = 1 + pmu_random(&code) % 8; blocks--;) {
            emit_block(program, &code, round);
            int skips = pmu_random(&code) % 8 == 0 && pmu_random(&program->data) % 4 == 0;
            emit_branch(program, skips, program->ip + 5);
            if (!skips)
                emit(program, (struct record){.writes = {8}, .reads = {9}}, program->ip + 3);
        }
        emit_branch(program, round + 1 < rounds, start);
    }
}

int main(int argc, char **argv)
{
    struct program program = {.left = argc > 1 ? strtoull(argv[1], NULL, 10) : 0, .ip = CODE};
    const struct record call = {0, 1, 1, {IP, SP}, {IP, SP, 8}, .stores = {STACK}};
    const struct record back = {0, 1, 1, {IP, SP}, {SP}, .loads = {STACK}};

    for (;;) {
        emit(&program, call, CODE + FUNCTION_BYTES * (1 + pmu_random(&program.data) % 512));
        emit_function(&program);
        emit(&program, back, CODE + 2);
        emit_branch(&program, 1, CODE);
    }
}
