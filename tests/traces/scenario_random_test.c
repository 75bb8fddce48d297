/* Seeded random scenarios: none may crash or hang, and each gives the same output twice. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/events.h>
#include <pmuemu/registers.h>
#include <pmuemu/scenario.h>

#include "base/bits.h"
#include "tests/support/test.h"

enum { SCENARIOS_PER_TEST = 50, QUICK_TESTS = 4, FULL_TESTS = 200, STATEMENTS = 40 };
enum { STEPS_PER_BLOCK = 300 };

struct writer {
    FILE *out;
    const struct pmu_profile *profile;
    size_t registers, events;
    uint64_t seed;
};

static uint64_t below(struct writer *writer, uint64_t bound)
{
    return test_random(&writer->seed) % bound;
}

#define PICK(writer, array) ((array)[below(writer, PMU_COUNT(array))])

/* Any value; one about to wrap; an address in RAM; a few bits. */
static uint64_t any_value(struct writer *writer)
{
    uint64_t bits = test_random(&writer->seed);

    switch (below(writer, 5)) {
    case 0:
        return bits;
    case 1:
        return PMU_BIT(48) - bits % 50;
    case 2:
        return bits % 0x400000;
    case 3:
        return bits % 64;
    default:
        return bits & test_random(&writer->seed) & UINT32_MAX;
    }
}

static struct pmu_register any_register(struct writer *writer)
{
    struct pmu_register reg;

    /* The PMU proper comes first in the tables, and deserves more of the writes. */
    pmu_register_get(writer->profile, below(writer, below(writer, writer->registers) + 1), &reg);
    return reg;
}

static void write_register(struct writer *writer)
{
    struct pmu_register reg = any_register(writer);
    uint64_t value = any_value(writer);

    fprintf(writer->out, "wrmsr 0x%" PRIx32 " 0x%" PRIx64 "\n", reg.address,
            below(writer, 4) ? value & ~reg.reserved : value);
}

/* Random bits would seldom select a real event, enable it and let it interrupt. */
static void write_counter(struct writer *writer)
{
    bool amd = !strcmp(pmu_profile_name(writer->profile), "zen4");
    const uint64_t running = 0x530000, edge_invert_threshold = 0x03840000;
    unsigned counter = below(writer, 4);
    struct pmu_event event;

    pmu_event_get(writer->profile, below(writer, writer->events), &event);
    fprintf(writer->out, "wrmsr 0x%x -%" PRIu64 "\nwrmsr 0x%x 0x%" PRIx64 "\n",
            (amd ? 0xc0010004 : 0xc1) + counter, below(writer, 30),
            (amd ? 0xc0010000 : 0x186) + counter,
            event.code | running |
                (below(writer, 4) ? 0 : test_random(&writer->seed) & edge_invert_threshold));
}

static void write_code(struct writer *writer)
{
    static const char *const instructions[] = {
        "90",
        "48ffc0",
        "488b03",
        "48890b",
        "4881c340100000",
        "f0ff03",
        "0f30",
        "0f32",
        "0f33",
        "0f31",
        "0fa2",
        "0faee8",
        "50",
        "58",
        "e80000000058",
        "7400",
        "eb00",
        "b920000000e2fe",
        "b940000000f3a4",
        "f3aa",
        "fa",
        "fb",
        "f4",
        "cc",
        "0f05",
        "48cf",
        "0f22d8",
        "0fae3b",
        "0f013b",
        "f7f1",
        "c6050000000090",
        "9d",
        "0f22e0",
        "0f011b",
        "0f23f8",
        "ef",
    };

    fputs("code", writer->out);
    for (uint64_t count = 1 + below(writer, 24); count; count--) {
        if (below(writer, 8))
            fprintf(writer->out, " %s",
                    instructions[below(writer, below(writer, 3) ? 20 : PMU_COUNT(instructions))]);
        else
            fprintf(writer->out, " %04" PRIx64, below(writer, 0x10000));
    }
    fputc('\n', writer->out);
}

static void write_x86_statement(struct writer *writer)
{
    static const char *const plain[] = {
        "mode user",
        "mode kernel",
        "mode kernel",
        "write apic LVTPC 0x400",
        "write apic LVTPC 0x20",
        "clock 50%",
        "flush caches",
        "skid 0",
        "skid 5",
        "idle 1000",
        "print pmu",
        "print lbr",
        "why 0",
        "unmap 0x2000",
        "wrmsr 0x1d9 0x1801",
        "wrmsr 0xc000010f 0x40",
        /* Every vector leads to an IRETQ. */
        "write mem 0x7000 0xcf48\nrepeat 64 with n\nwrite mem 0x3a000000+16*n 0xee0000107000\nend",
    };
    static const char *const takes_value[] = {
        "write reg rax", "write reg rbx", "write reg rdx", "write reg rsi", "write reg rdi",
        "print walk",    "print mem",     "print mmio",    "rdpmc",         "write mem 0x1000",
    };

    switch (below(writer, 8)) {
    case 0:
    case 1:
        write_register(writer);
        break;
    case 2:
        write_counter(writer);
        break;
    case 3:
        fprintf(writer->out, "%s\n", PICK(writer, plain));
        break;
    case 4:
        fprintf(writer->out, "%s ", PICK(writer, takes_value));
        fprintf(writer->out, "0x%" PRIx64 "\n", any_value(writer));
        break;
    case 5:
        fprintf(writer->out, "write reg rcx 0x%" PRIx32 "\n", any_register(writer).address);
        /* fall through */
    default:
        write_code(writer);
    }
}

/* Where every instruction is a word, a good share of random words are instructions. */
static void write_other_statement(struct writer *writer)
{
    static const char *const plain[] = {"mode user", "mode kernel", "print pmu", "unmap 0 64K"};
    uint64_t choice = below(writer, 8);

    if (choice == 0)
        fprintf(writer->out, "%s\n", PICK(writer, plain));
    else if (choice < 3)
        write_register(writer);
    else
        fprintf(writer->out, "code %016" PRIx64 "\n", test_random(&writer->seed));
}

static char *write_scenario(uint64_t seed)
{
    static const char *const cpus[] = {"zen4",       "broadwell",      "zen4",  "broadwell",
                                       "zen4",       "broadwell",      "zen4",  "broadwell",
                                       "cortex-a76", "ultrasparc-iv+", "mpc885"};
    struct writer writer = {.seed = seed};
    char *text;
    size_t size;

    writer.out = open_memstream(&text, &size);
    ck_assert(!pmu_profile_find(cpus[seed % PMU_COUNT(cpus)], &writer.profile, NULL));
    while (pmu_register_get(writer.profile, writer.registers, &(struct pmu_register){0}))
        writer.registers++;
    while (pmu_event_get(writer.profile, writer.events, &(struct pmu_event){0}))
        writer.events++;
    fprintf(writer.out, "cpu %s\n", pmu_profile_name(writer.profile));
    for (int i = 0; i < STATEMENTS; i++)
        if (pmu_profile_arch(writer.profile) == PMU_ARCH_X86_64)
            write_x86_statement(&writer);
        else
            write_other_statement(&writer);
    fclose(writer.out);
    return text;
}

static enum pmu_status next_line(void *context, bool continued, const char **text,
                                 struct pmu_error *error)
{
    (void)continued, (void)error;
    *text = strsep(context, "\n");
    return PMU_OK;
}

/* As the shell would, so that the statements after a fault run too. Returns all that it said. */
static char *play(const char *text, bool must_parse)
{
    struct pmu_scenario_options options = PMU_SCENARIO_OPTIONS_INIT;
    struct pmu_scenario *scenario;
    struct pmu_package *package = NULL;
    struct pmu_error error;
    char *copy = strdup(text), *rest = copy, *story;
    size_t size;

    options.out = options.failures = open_memstream(&story, &size);
    options.echo = options.narrate = true;
    options.step_limit = STEPS_PER_BLOCK;
    ck_assert(!pmu_scenario_new(&options, &scenario, &error));
    for (bool ended = false; !ended;) {
        if (pmu_scenario_read_one(scenario, &(struct pmu_scenario_input){&rest, next_line}, &ended,
                                  &error))
            ck_assert_msg(!must_parse && !strncmp(error.message, "scenario:", 9), "%s",
                          error.message);
        if (!package && pmu_scenario_pending(scenario))
            ck_assert(!pmu_scenario_start(scenario, &PMU_CONFIG_INIT, &package, &error));
        if (package && pmu_scenario_run(scenario, &error))
            fprintf(options.out, "%s\n", error.message);
    }
    pmu_scenario_free(scenario);
    fclose(options.out);
    free(copy);
    return story;
}

START_TEST(random_scenarios_end_and_repeat)
{
    for (int i = 0; i < SCENARIOS_PER_TEST; i++) {
        int seed = _i * SCENARIOS_PER_TEST + i;
        char *text = write_scenario(seed), *story = play(text, true);

        ck_assert_msg(strstr(story, "> code"), "seed %d ran no code", seed);
        if (i % 10 == 0) {
            char *again = play(text, true);

            ck_assert_msg(!strcmp(story, again), "seed %d does not repeat", seed);
            free(again);
        }
        free(story);
        free(text);
    }
}
END_TEST

START_TEST(damaged_scenarios_are_refused_by_line)
{
    static const char noise[] = "()\"#=.,-~ \n0x9g%<\xc3";
    uint64_t seed = _i;

    for (int i = 0; i < SCENARIOS_PER_TEST / 10; i++) {
        char *text = write_scenario(test_random(&seed));
        size_t length = strlen(text);

        for (int changes = 0; changes < STATEMENTS; changes++) {
            char c = noise[test_random(&seed) % strlen(noise)];

            text[test_random(&seed) % length] = c;
        }
        free(play(text, false));
        free(text);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    int count = test_full() ? FULL_TESTS : QUICK_TESTS;

    tcase_add_loop_test(tests, random_scenarios_end_and_repeat, 0, count);
    tcase_add_loop_test(tests, damaged_scenarios_are_refused_by_line, 0, count);
}
