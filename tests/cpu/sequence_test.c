/* Two threads take turns through a pair of sequences. A lost wake-up would hang them. */
#include "cpu/sequence.h"

#include <pthread.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { ROUNDS = 5000, LONGEST_BURST = 8 };

struct pair {
    struct pmu_sequence sent, consumed;
    uint64_t items[LONGEST_BURST], sum;
};

static void *consume(void *context)
{
    struct pair *pair = context;

    for (uint64_t next = 0; next < ROUNDS; next++) {
        pmu_sequence_await(&pair->sent, next + 1);
        pair->sum += pair->items[next % LONGEST_BURST];
        pair->consumed.value++;
        pmu_sequence_wake(&pair->consumed, 0);
    }
    return NULL;
}

START_TEST(every_item_arrives_whether_the_threads_spin_or_sleep)
{
    static struct pair pair;
    uint64_t random = 1;
    pthread_t thread;

    pmu_sequence_init(&pair.sent);
    pmu_sequence_init(&pair.consumed);
    ck_assert(!pthread_create(&thread, NULL, consume, &pair));
    for (uint64_t sent = 1; sent <= ROUNDS; sent++) {
        uint64_t draw = pmu_random(&random);

        pair.items[(sent - 1) % LONGEST_BURST] = sent;
        pair.sent.rises_soon = draw & 1;
        pair.consumed.rises_soon = draw & 2;
        pair.sent.value++;
        pmu_sequence_wake(&pair.sent, pmu_bits(draw, 2, 2));
        if (sent % LONGEST_BURST && pmu_bits(draw, 4, 2))
            continue;
        pmu_sequence_wake(&pair.sent, 0);
        pmu_sequence_await(&pair.consumed, sent);
        ck_assert_uint_eq(pair.sum, sent * (sent + 1) / 2);
    }
    ck_assert(!pthread_join(thread, NULL));
    pmu_sequence_release(&pair.sent);
    pmu_sequence_release(&pair.consumed);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_item_arrives_whether_the_threads_spin_or_sleep);
}
