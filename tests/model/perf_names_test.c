/*
 * Compares the event names and codes of every x86 part with perf's own lists. perf shows the lists
 * of any CPU when PERF_CPUID names it and a stand-in for sysfs has its units. This needs perf 6.12,
 * which `scripts/setup test` fetches where the system's is older.
 */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmuemu/events.h>

#include "model/x86/x86.h"
#include "tests/support/test.h"

/* It takes the CPU, then the names of its units. */
#define LIST_EVENTS                                                                               \
    "perf=${XDG_CACHE_HOME:-$HOME/.cache}/pmuemu/perf-6.12/perf; [ -x \"$perf\" ] || perf=perf; " \
    "export PERF_CPUID=%.12s-%u-%X-%X SYSFS_PATH=$(mktemp -d); type=4; "                          \
    "for unit in %s; do "                                                                         \
    "  unit=$SYSFS_PATH/bus/event_source/devices/$unit; mkdir -p \"$unit/format\"; "              \
    "  echo $type >\"$unit/type\"; [ $type = 4 ] && file=cpus || file=cpumask; "                  \
    "  echo 0 >\"$unit/$file\"; type=$((type + 9)); "                                             \
    "done; \"$perf\" list --json --deprecated pmu; rm -r \"$SYSFS_PATH\""

enum { MOST_EVENTS = 4096 };

static struct listed {
    char name[128], unit[32];
    uint64_t config, config1;
} listed[MOST_EVENTS];

/* Where Linux's format files put each term. High bits of `event` and `umask` are AMD's. */
static void apply_term(struct listed *event, const char *term, uint64_t value)
{
    static const struct {
        const char *name;
        unsigned lsb;
    } terms[] = {{"rdwrmask", 8},    {"edge", 18},    {"any", 21},
                 {"inv", 23},        {"cmask", 24},   {"enallslices", 46},
                 {"enallcores", 47}, {"sliceid", 48}, {"threadmask", 56}};

    for (size_t i = 0; i < PMU_COUNT(terms); i++) {
        if (!strcmp(term, terms[i].name)) {
            event->config |= value << terms[i].lsb;
            return;
        }
    }
    if (!strcmp(term, "event"))
        event->config |= (value & 0xff) | value >> 8 << 32;
    else if (!strcmp(term, "umask"))
        event->config |= (value & 0xff) << 8 | value >> 8 << 24;
    else if (!strcmp(term, "offcore_rsp") || !strcmp(term, "ldlat") || !strcmp(term, "frontend"))
        event->config1 = value;
    else
        ck_assert_str_eq(term, "period");
}

static FILE *run_perf(const struct pmu_profile *profile)
{
    struct pmu_config config = PMU_CONFIG_INIT;
    struct pmu_package *package;
    char units[256], command[1024], *end = units;
    uint32_t vendor[4], id[4];

    config.profile = profile;
    ck_assert_int_eq(pmu_package_new(&config, &package, NULL), PMU_OK);
    pmu_core_cpuid(pmu_package_core(package, 0), 0, 0, vendor);
    pmu_core_cpuid(pmu_package_core(package, 0), 1, 0, id);
    pmu_package_free(package);
    for (const struct pmu_event_unit *const *unit = profile->units; *unit; unit++)
        end = stpcpy(stpcpy(end, " "),
                     unit != profile->units && (*unit)->alias ? (*unit)->alias : (*unit)->name);
    snprintf(command, sizeof command, LIST_EVENTS,
             (char *)(uint32_t[]){vendor[1], vendor[3], vendor[2]},
             (id[0] >> 8 & 15) + (id[0] >> 20 & 255), (id[0] >> 4 & 15) | (id[0] >> 12 & 0xf0),
             id[0] & 15, units);
    return popen(command, "r");
}

static size_t read_list(const struct pmu_profile *profile)
{
    FILE *list = run_perf(profile);
    char *line = NULL, name[128] = "", terms[256];
    size_t size = 0, count = 0;

    while (getline(&line, &size, list) > 0 && count < MOST_EVENTS) {
        struct listed *event = &listed[count];

        sscanf(line, " \"EventName\": \"%127[^\"]", name);
        *event = (struct listed){0};
        if (sscanf(line, " \"Encoding\": \"%31[^/]/%255[^/]", event->unit, terms) != 2)
            continue;
        if (sscanf(name, "%*[^/]/%127[^/]", event->name) != 1) /* UNIT/NAME/, or else NAME */
            stpcpy(event->name, name);
        for (char *rest = terms; rest; count += !rest) {
            char *value = strsep(&rest, ","), *term = strsep(&value, "=");

            apply_term(event, term, strtoull(value, NULL, 0));
        }
    }
    free(line);
    pclose(list);
    ck_assert_msg(count > 100, "perf lists only %zu events for %s; run 'scripts/setup test'", count,
                  profile->name);
    return count;
}

/* Linux's drivers define these, so they are in no list of perf's. */
static bool is_the_kernel_s(const char *name)
{
    return strchr(name, '/') || !strncmp(name, "mem-", 4) || !strncmp(name, "topdown-", 8) ||
           !strcmp(name, "slots") || !strcmp(name, "clockticks");
}

/* Zen 5 gained these after perf 6.12.95. A perf that does list them has their codes compared. */
static bool is_recent(const struct pmu_profile *profile, const char *name)
{
    return !strcmp(profile->name, "zen5") &&
           !fnmatch("@(ls_locks.all|@(fp_ops|fp_pack|packed_int|sse_avx)_*_@(aes|bfloat|cvt|"
                    "logical|mov|sha|shuffle|vnni))",
                    name, FNM_EXTMATCH);
}

START_TEST(names_and_codes_are_those_of_perf)
{
    const struct pmu_profile *profile = pmu_profile_get(_i);
    size_t count = read_list(profile);
    struct pmu_event ours;

    /* A part has all of perf's core events, but may leave out those of the uncore. */
    for (const struct listed *theirs = listed; theirs < listed + count; theirs++) {
        if (pmu_event_parse(profile, theirs->name, &ours, NULL)) {
            ck_assert_msg(strcmp(theirs->unit, profile->units[0]->name) != 0, "%s is missing",
                          theirs->name);
            continue;
        }
        ck_assert_msg(!strncmp(ours.pmu, theirs->unit, strlen(ours.pmu)) &&
                          ours.config == theirs->config && ours.config1 == theirs->config1,
                      "perf has %s as %s/config=%#llx,config1=%#llx/", theirs->name, theirs->unit,
                      (unsigned long long)theirs->config, (unsigned long long)theirs->config1);
    }
    for (size_t i = 0; pmu_event_get(profile, i, &ours); i++) {
        bool known = ours.type < PMU_EVENT_RAW || is_the_kernel_s(ours.name) ||
                     is_recent(profile, ours.name);

        for (size_t k = 0; k < count && !known; k++)
            known = !strcmp(listed[k].name, ours.name);
        ck_assert_msg(known, "perf has no %s", ours.name);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    for (int i = 0; pmu_profile_get(i); i++)
        if (pmu_profile_arch(pmu_profile_get(i)) == PMU_ARCH_X86_64)
            tcase_add_loop_test(tests, names_and_codes_are_those_of_perf, i, i + 1);
}
