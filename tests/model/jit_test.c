/* The JIT against the interpreter: random programs on random geometries must count the same. */
#include <pmuemu/core.h>
#include <string.h>

#include "model/pipeline/block.h"
#include "tests/support/test.h"

enum {
    BLOCKS = 40,
    BATCHES = 60,
    BATCH_RECORDS = 150,
    PAGES = 12,
    PAGE = 1 << 12,
    LARGE = 1 << 21
};
/* How each machine is fed: by instructions with no JIT, by a log, and by instructions. */
enum { INTERPRETED, LOGGED, FED, MACHINES };
enum { CODE = 0x400e00, DATA = 0x10000000 };

struct block {
    struct pmu_block *block;
    uint64_t pc;
    bool user;
    unsigned count, target;
    struct pmu_insn insns[PMU_MAX_BLOCK];
};

/* A core, a neighbour that shares its memory, and a digest of all that its observer is shown. */
struct machine {
    struct pmu_shared *shared;
    struct pmu_pipeline *core, *neighbour;
    uint64_t digest, deadlines, seed, longest_wait;
};

static uint64_t seed;
static bool is_quiet; /* nothing but a deadline in steps keeps the feed from holding steps back */

static unsigned below(unsigned bound)
{
    return test_random(&seed) % bound;
}

static void digest(struct machine *machine, uint64_t value)
{
    machine->digest = (machine->digest ^ value) * PMU_GOLDEN + 1;
}

static void set_deadline(struct machine *machine)
{
    uint64_t ahead = 1 + test_random(&machine->seed) % machine->longest_wait;
    struct pmu_deadline now = pmu_pipeline_now(machine->core), due = PMU_NO_DEADLINE;
    /* The first deadlines are all in steps, to exercise code with no features. */
    unsigned kind = now.step < 10000 || is_quiet ? 0 : test_random(&machine->seed) % 5;

    due.step = kind == 0 ? now.step + ahead : PMU_NEVER;
    due.cycle = kind == 1 ? now.cycle + 8 * ahead : PMU_NEVER;
    due.loads = kind == 2 ? now.loads + ahead : PMU_NEVER;
    due.stores = kind == 3 ? now.stores + ahead : PMU_NEVER;
    due.misses = kind == 4 ? now.misses + ahead : PMU_NEVER;
    pmu_pipeline_set_deadline(machine->core, &due);
}

static void on_deadline(void *context, const struct pmu_retired *step)
{
    struct machine *machine = context;

    machine->deadlines++;
    digest(machine, step->pc ^ step->target << 20 ^ step->code_shift);
    digest(machine, pmu_pipeline_steps(machine->core));
    digest(machine, pmu_pipeline_cycles(machine->core));
    for (unsigned i = 0; i < step->access_count; i++)
        digest(machine, step->accesses[i].pa + step->accesses[i].latency);
    set_deadline(machine);
}

static void branches(void *context, const struct pmu_branch *taken, size_t count)
{
    for (; count--; taken++) {
        digest(context, taken->from ^ taken->to << 20 ^ taken->time << 40);
        digest(context, taken->kind | taken->length << 8 | taken->mispredicted << 16 |
                            taken->from_user << 17 | taken->to_user << 18);
    }
}

static void open_machine(struct machine *machine, const struct pmu_geometry *geometry,
                         uint64_t longest_wait, struct pmu_config config)
{
    struct pmu_observer observer = {machine, on_deadline, branches, NULL};

    *machine =
        (struct machine){.shared = pmu_shared_new(geometry, &config), .longest_wait = longest_wait};
    machine->core = pmu_pipeline_new(machine->shared, NULL, &observer);
    machine->neighbour = pmu_pipeline_new(machine->shared, NULL, &observer);
    set_deadline(machine);
}

static void close_machine(struct machine *machine)
{
    pmu_pipeline_free(machine->core);
    pmu_pipeline_free(machine->neighbour);
    pmu_shared_free(machine->shared);
}

static void shrink_cache(struct pmu_cache_geometry *cache, unsigned line_bytes, unsigned least_sets)
{
    static const uint16_t ways[] = {1, 2, 8, 8, 12, 16};

    cache->ways = ways[below(PMU_COUNT(ways))];
    cache->bytes = cache->ways * line_bytes * least_sets << below(3);
}

static struct pmu_geometry random_geometry(void)
{
    const struct pmu_profile *profile;

    ck_assert(!pmu_profile_find(below(2) ? "zen4" : "broadwell", &profile, NULL));
    struct pmu_geometry geometry = *pmu_profile_geometry(profile);

    geometry.line_bytes = 16 << below(5);
    shrink_cache(&geometry.l1i, geometry.line_bytes, 1);
    shrink_cache(&geometry.l1d, geometry.line_bytes, 1);
    shrink_cache(&geometry.l2, geometry.line_bytes, 4);
    shrink_cache(&geometry.l3, geometry.line_bytes, 8);
    geometry.l2.bytes *= below(4) != 0;
    geometry.dtlb[0].entries = geometry.dtlb[0].ways = 4 + below(2 * PAGES);
    geometry.itlb[0].entries = geometry.itlb[0].ways = 1 + below(3);
    geometry.tlb_round_robin = !below(4);
    geometry.width = 1 + below(8);
    geometry.window = below(3) ? below(400) : 0;
    geometry.direction_bits = below(12);
    geometry.history_bits = below(65);
    geometry.return_stack = below(8);
    geometry.set_load_cycles = below(2) ? 0 : below(256);
    geometry.set_store_cycles = below(2) ? 0 : below(256);
    geometry.forward_latency = below(2) ? below(8) : below(256);
    for (int unit = 0; unit < PMU_UNIT_COUNT; unit++)
        geometry.port_slots[unit] = below(3) ? 0 : below(below(2) ? 8 : 256);
    ck_assert(!pmu_geometry_check(&geometry, NULL));
    return geometry;
}

/* Few registers make long chains; many make the compiler run out of the host's. */
static uint8_t random_register(unsigned registers)
{
    return below(2) ? 0 : 1 + below(registers);
}

static struct pmu_insn random_insn(unsigned registers, bool crowded)
{
    struct pmu_insn insn = {
        .length = 4,
        .unit = below(4) ? below(PMU_UNIT_DIVIDE) : below(PMU_UNIT_COUNT),
        .uops = below(8) ? 0 : below(256),
        .signal = below(8) ? 0 : PMU_SIG_DIVIDES + below(24),
        .flags = (below(20) ? 0 : PMU_INSN_LOCKED) | (below(8) ? 0 : PMU_INSN_FUSES),
        .access_count = crowded     ? PMU_MAX_ACCESSES
                        : below(20) ? below(2)
                                    : below(PMU_MAX_ACCESSES + 1),
    };

    for (size_t i = 0; i < sizeof insn.reads; i++)
        insn.reads[i] = random_register(registers);
    for (size_t i = 0; i < sizeof insn.writes; i++)
        insn.writes[i] = random_register(registers);
    for (unsigned i = 0; i < insn.access_count; i++)
        insn.accesses[i] = (struct pmu_access){below(PMU_ACCESS_FLUSH), random_register(registers),
                                               random_register(registers), below(33)};
    return insn;
}

/* Returns the address after the block. */
static uint64_t make_block(struct block *block, uint64_t pc, bool user, bool delays,
                           bool delay_slot)
{
    unsigned registers = below(2) ? 4 : PMU_REGISTERS - 1;
    bool crowded = !below(BLOCKS);

    *block = (struct block){.pc = pc, .user = user, .target = below(BLOCKS)};
    block->count = crowded || !below(10) ? PMU_MAX_BLOCK - below(50) : 1 + below(5);
    block->count = delay_slot ? 1 : block->count;
    for (unsigned i = 0; i < block->count; i++)
        block->insns[i] = random_insn(registers, crowded);

    struct pmu_insn *last = &block->insns[block->count - 1];
    last -= delays && block->count > 1 && below(2);
    last->branch = delay_slot || !below(5) ? PMU_BRANCH_NONE
                   : below(2)              ? PMU_BRANCH_CONDITIONAL
                                           : below(PMU_BRANCH_FAR);
    if (last->branch) {
        last->flags |= below(8) ? 0 : PMU_INSN_CONDITIONAL;
        last->flags |= !delays ? 0 : PMU_INSN_DELAYED | (below(2) ? 0 : PMU_INSN_ANNULS);
    }
    block->block = pmu_block_new(pc, user, block->insns, block->count);
    return pc + 4 * block->count;
}

/* Most branches are biased, so that the predictor's counters saturate. */
static unsigned successor(const struct block *blocks, unsigned index)
{
    const struct block *block = &blocks[index];

    if (!below(30))
        return below(BLOCKS);
    return (block->block->branch || block->block->delay_weight) && (block->target % 2 || !below(6))
               ? block->target
               : (index + 1) % BLOCKS;
}

static uint64_t random_address(uint64_t last)
{
    return below(4) ? last + below(12) : DATA + below(PAGES) * PAGE + below(below(2) ? 300 : PAGE);
}

/* Some pages of data share a frame, and the code's page changes size. */
static void remap(struct machine *machines)
{
    uint64_t code_shift = below(2) ? 21 : 12;

    for (uint64_t page = 0; page < 2 * PAGES; page++) {
        struct pmu_translation translation = {
            .va = page < PAGES ? DATA + page * PAGE : CODE + (page - PAGES) * PAGE,
            .pa = page < PAGES ? below(2 * PAGES) * PAGE : LARGE + (page - PAGES) * PAGE,
            .tlb_shift = page < PAGES ? 12 : code_shift,
            .perf_shift = page < PAGES ? 12 : code_shift,
            .uncached = page < PAGES && !below(40),
        };

        for (int i = 0; i < MACHINES; i++) {
            pmu_pipeline_flush(machines[i].core, page ? PMU_FLUSH_PAGE : PMU_FLUSH_ALL,
                               translation.va);
            pmu_pipeline_map(machines[i].core, &translation);
            pmu_pipeline_map(machines[i].neighbour, &translation);
        }
    }
}

static void disturb(struct machine *machines)
{
    enum pmu_access_kind kind = below(PMU_ACCESS_FLUSH + 1);
    uint64_t va = DATA + below(PAGES) * PAGE + below(300);
    bool traced = !below(4), flushes = !below(20), watches = !below(BATCHES) && !is_quiet;

    for (int i = 0; i < MACHINES; i++) {
        pmu_pipeline_access(machines[i].neighbour, kind, va, 8);
        pmu_pipeline_trace_branches(machines[i].core, traced);
        if (watches)
            pmu_pipeline_watch(machines[i].core, PMU_SIG_MEMORY_SLOTS);
        if (flushes)
            pmu_pipeline_flush(machines[i].core, PMU_FLUSH_CACHES, 0);
    }
    if (!below(10))
        remap(machines);
}

/* Returns the block that comes next. */
static unsigned run_batch(struct machine *machines, const struct block *blocks, unsigned index)
{
    static uint64_t log[BATCH_RECORDS * (1 + PMU_MAX_BLOCK * PMU_MAX_ACCESSES)];
    uint64_t *word = log, address = DATA;

    for (unsigned records = 1 + below(BATCH_RECORDS); records--; index = successor(blocks, index)) {
        const struct block *block = &blocks[index];

        *word++ = (uintptr_t)block->block;
        for (unsigned n = 0; n < block->count; n++) {
            const uint64_t *addresses = word;

            for (unsigned i = 0; i < block->insns[n].access_count; i++)
                *word++ = address = random_address(address);
            for (int i = INTERPRETED; i < MACHINES; i += FED)
                pmu_pipeline_retire(machines[i].core, block->pc + 4 * n, block->user,
                                    &block->insns[n], addresses);
        }
    }
    pmu_pipeline_run(machines[LOGGED].core, log, word - log);
    return index;
}

static void expect_same(const struct machine *interpreted, const struct machine *other, bool user,
                        int batch)
{
    for (int signal = 0; signal < PMU_SIG_COUNT; signal++) {
        uint64_t expected = pmu_pipeline_total(interpreted->core, signal, user);
        uint64_t got = pmu_pipeline_total(other->core, signal, user);

        if (got != expected)
            ck_abort_msg("batch %d, signal %d: %lu, not %lu", batch, signal, got, expected);
    }
    ck_assert_uint_eq(other->digest, interpreted->digest);
    for (int signal = PMU_SIG_L3_READ_HITS; signal < PMU_SIG_TIME; signal++)
        ck_assert_uint_eq(pmu_shared_total(other->shared, signal),
                          pmu_shared_total(interpreted->shared, signal));
}

START_TEST(compiled_blocks_agree_with_single_instructions)
{
    static struct block blocks[BLOCKS];
    struct machine machines[MACHINES];
    unsigned index = 0, compiled = 0, held = 0;

    seed = _i;
    is_quiet = _i % 8 == 1;
    struct pmu_geometry geometry = random_geometry();
    bool user = below(2), delays = !below(4) && !is_quiet;
    uint64_t pc = CODE, longest_wait = below(2) && !is_quiet ? 300 : 5000;

    for (int i = 0; i < MACHINES; i++)
        open_machine(&machines[i], &geometry, longest_wait,
                     (struct pmu_config){.no_jit = i == INTERPRETED, .exact_only = _i % 8 == 7});
    for (int i = 0; i < BLOCKS; i++)
        pc = make_block(&blocks[i], pc, user, delays,
                        i && blocks[i - 1].block->delayed_bytes == PMU_DELAY_BYTES && below(8));
    /* Until then there is no feed. */
    for (int i = 0; i < MACHINES && _i % 2; i++)
        pmu_pipeline_skip(machines[i].core, 1 << 17);
    remap(machines);
    /* A few seeds flush so often that it takes longer to compile enough to prove anything. */
    for (int batch = 0; batch < BATCHES * (compiled > BATCHES ? 1 : 10); batch++) {
        index = run_batch(machines, blocks, index);
        held += machines[FED].shared->holding != NULL;
        for (int i = LOGGED; i < MACHINES; i++)
            expect_same(&machines[INTERPRETED], &machines[i], user, batch);
        disturb(machines);
        for (int i = 0; i < BLOCKS; i++)
            compiled += blocks[i].block->arena != NULL;
    }
    ck_assert(held || !is_quiet);
    ck_assert_uint_gt(compiled, BATCHES);
    ck_assert_uint_gt(machines[INTERPRETED].deadlines, 0);

    /* Blocks may outlive the pipeline that compiled them. */
    for (int i = 0; i < MACHINES; i++)
        close_machine(&machines[i]);
    for (int i = 0; i < BLOCKS; i++)
        pmu_block_free(blocks[i].block);
}
END_TEST

START_TEST(a_hot_block_is_compiled_unless_the_config_says_no_jit)
{
    const struct pmu_insn jump = {.length = 2, .branch = PMU_BRANCH_JUMP};
    struct pmu_block *block = pmu_block_new(CODE, true, &jump, 1);
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    uint64_t log[1000];

    config.no_jit = _i;
    ck_assert(!pmu_package_new(&config, &package, NULL));
    for (size_t i = 0; i < PMU_COUNT(log); i++)
        log[i] = (uintptr_t)block;
    pmu_pipeline_run(pmu_core_pipeline(pmu_package_core(package, 0)), log, PMU_COUNT(log));
    ck_assert_int_eq(block->arena == NULL, _i);
    pmu_package_free(package);
    pmu_block_free(block);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_hot_block_is_compiled_unless_the_config_says_no_jit, 0, 2);
    tcase_add_loop_test(tests, compiled_blocks_agree_with_single_instructions, 0,
                        test_full() ? 5000 : 100);
}
