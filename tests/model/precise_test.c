/* Adaptive PEBS and the architectural LBR under random settings, against plain arithmetic. */
#include <string.h>

#include "tests/model/part.h"

enum { ROUNDS = 200, STEPS = 300 };
enum { BASE = 4, INDEX, MAXIMUM, THRESHOLD, RELOADS, BUFFER = 32, WORDS = 4096 };

static const char *const parts[] = {"alderlake", "alderlake-e"};
static struct part part;
static uint64_t store[WORDS]; /* a debug store at address 0 */

static bool copy_store(void *context, uint64_t va, void *bytes, size_t size, bool write)
{
    (void)context;
    ck_assert_uint_le(va + size, store[MAXIMUM]);
    memcpy(write ? (char *)store + va : bytes, write ? bytes : (char *)store + va, size);
    return true;
}

START_TEST(records_have_their_size_and_distance_and_stay_in_their_buffer)
{
    uint64_t seed = 1;

    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t groups = test_random(&seed) & (round % 2 ? 0xff00000f : 0x0700000f);
        uint64_t room = test_random(&seed) % (8 * (WORDS - BUFFER));
        uint64_t period = 1 + test_random(&seed) % 50, counter = test_random(&seed) % 6;
        uint64_t size = 32 + (groups & 1) * 32 + (groups & 2) * 72 + (groups & 4) * 64 +
                        (groups & 8) * 3 * ((groups >> 24) + 1);
        uint64_t records = pmu_min(STEPS / (period + (counter != 0)), room / size);

        part_open_exact(&part, parts[_i]);
        pmu_core_set_host(part.core, &(struct pmu_host){.copy = copy_store});
        store[BASE] = store[INDEX] = 8 * BUFFER;
        store[MAXIMUM] = store[THRESHOLD] = 8 * BUFFER + room;
        store[RELOADS + counter] = -period;
        part_put(&part, "PEBS_DATA_CFG", groups);
        part_put(&part, "PEBS_ENABLE", 1 << counter);
        ck_assert(pmu_core_wrmsr(part.core, part_address(&part, "PMC0") + counter, -period));
        ck_assert(
            pmu_core_wrmsr(part.core, part_address(&part, "PERFEVTSEL0") + counter, 0x4004300c0));
        part_nops(&part, STEPS);

        ck_assert_uint_eq(store[INDEX], 8 * BUFFER + records * size);
        for (unsigned i = 0; i < records; i++) {
            ck_assert_uint_eq(store[BUFFER + i * size / 8], size << 48 | groups);
            ck_assert_uint_eq(store[BUFFER + i * size / 8 + 2], 1 << counter);
        }
        part_close(&part);
    }
}
END_TEST

/* By pmu_branch_kind: the bit of LBR_CTL that records it, and its type in LBR_INFO. */
static const struct {
    uint8_t bit, type;
} kinds[PMU_BRANCH_FAR] = {
    [PMU_BRANCH_CONDITIONAL] = {16, 0},   [PMU_BRANCH_JUMP] = {17, 2},
    [PMU_BRANCH_INDIRECT_JUMP] = {18, 1}, [PMU_BRANCH_CALL] = {19, 4},
    [PMU_BRANCH_INDIRECT_CALL] = {20, 3}, [PMU_BRANCH_RETURN] = {21, 5},
};

static uint64_t entry(const char *first, unsigned index)
{
    uint64_t value;

    ck_assert(pmu_core_rdmsr(part.core, part_address(&part, first) + index, &value));
    return value;
}

START_TEST(the_lbr_shifts_in_the_branches_that_it_is_asked_for)
{
    enum { ON_AT_BOTH_LEVELS = 7, CALL_STACK = 1 << 3 };
    uint64_t seed = 2;

    part_open_exact(&part, parts[_i]);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t control = (test_random(&seed) & (0x3f0000 | CALL_STACK)) | ON_AT_BOTH_LEVELS;
        unsigned depth = 8 << test_random(&seed) % 3;
        struct {
            uint64_t from, to, type;
        } wanted[PMU_MAX_BRANCHES] = {0};

        part_put(&part, "LBR_CTL", control);
        part_put(&part, "LBR_DEPTH", depth);
        for (unsigned left = test_random(&seed) % STEPS; left; left--) {
            enum pmu_branch_kind kind = 1 + test_random(&seed) % PMU_BRANCH_RETURN;
            uint64_t from = part.pc, to = from ^ (0x100 + test_random(&seed) % 0x100 * 0x100);

            part_branch(&part, kind, to);
            if (!(control >> kinds[kind].bit & 1))
                continue;
            if (kind == PMU_BRANCH_RETURN && control & CALL_STACK) {
                memmove(wanted, wanted + 1, (depth - 1) * sizeof *wanted);
                memset(&wanted[depth - 1], 0, sizeof *wanted);
                continue;
            }
            memmove(wanted + 1, wanted, (depth - 1) * sizeof *wanted);
            wanted->from = from;
            wanted->to = to;
            wanted->type = kinds[kind].type;
        }
        for (unsigned i = 0; i < depth; i++) {
            ck_assert_uint_eq(entry("LBR_FROM0", i), wanted[i].from);
            ck_assert_uint_eq(entry("LBR_TO0", i), wanted[i].to);
            ck_assert_uint_eq(entry("LBR_INFO0", i) >> 56 & 0xf, wanted[i].type);
        }
    }
    part_close(&part);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, records_have_their_size_and_distance_and_stay_in_their_buffer, 0,
                        PMU_COUNT(parts));
    tcase_add_loop_test(tests, the_lbr_shifts_in_the_branches_that_it_is_asked_for, 0,
                        PMU_COUNT(parts));
}
