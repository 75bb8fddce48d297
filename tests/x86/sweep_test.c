/*
 * Every form of every user-mode instruction must do what the host's processor does.
 *
 * PMUEMU_SWEEP_ONLY=add,vaddps narrows it to those mnemonics, and shows several examples of each.
 * "invalid" stands for what the decoder rejects. PMUEMU_SWEEP_SEED=N draws other trials.
 */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "tests/x86/report.h"

enum { MNEMONICS = ZYDIS_MNEMONIC_MAX_VALUE + 1, VECTORS = 20, ATTEMPTS = 16, NARROW_EXAMPLES = 4 };
enum { FEWEST_FORMS = 11500, FEWEST_TRIALS = 150000, FEWEST_GRANTS = 10000 };

#if defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

/* Translating costs more than running, so each encoding is run on several sets of values. */
struct effort {
    unsigned encodings, values;
};

static struct {
    const char *only;
    uint64_t seed;
    struct guest *guest;
    volatile bool in_guest;
    jmp_buf recovery;
    struct trial trial;
    struct state host_end, guest_end;

    uint64_t forms[KINDS], excluded_forms, missed_forms, skipped, trials, faults, grants,
        differences;
    struct totals {
        uint64_t trials, differences;
        uint32_t by_vectors[VECTORS][VECTORS];
        char *examples;
        size_t size;
        FILE *out;
    } by_mnemonic[MNEMONICS];
} sweep;

static struct effort effort_for(const struct form *form)
{
    bool full = test_full();

    if (form->kind != OFFERED)
        return (struct effort){full ? 8 : 1, 1};

    struct effort effort = form->redundant ? (struct effort){full ? 48 : 3, 3}
                                           : (struct effort){full ? 288 : 27, full ? 6 : 4};
    if (form->floating && !form->redundant)
        effort.values *= 2;
    if (form->has_byte && !form->redundant && full)
        effort.encodings *= 2;
    if (SANITIZED)
        effort.encodings = (effort.encodings + 3) / 4;
    return effort;
}

static void on_crash(void)
{
    if (sweep.in_guest)
        _longjmp(sweep.recovery, 1);
}

/* A crash of the engine is one more difference. That engine is in no state to be freed. */
static void run_on_guest(const struct trial *trial, struct state *end)
{
    sweep.in_guest = true;
    if (_setjmp(sweep.recovery)) {
        sweep.in_guest = false;
        sweep.guest = guest_new(host_fs_base());
        *end = trial->start;
        end->vector = CRASHED;
        return;
    }
    sweep.grants += guest_run(sweep.guest, &trial->code, trial->withheld, &trial->start, end);
    sweep.in_guest = false;
}

/* A locked access across cache lines stops all processors, so the host does it without the lock. */
static struct code code_for_host(const struct trial *trial)
{
    enum { LOCK = 0xf0, NULL_SEGMENT = 0x3e, GS = 0x65, LINE = 64 };
    struct code code = trial->code;
    uint8_t *prefixes = code.bytes + (trial->address - code.address);
    size_t count = trial->insn.info.raw.prefix_count;

    if (!trial->access_count || trial->accesses[0].address % LINE + trial->accesses[0].size <= LINE)
        return code;
    for (size_t i = 0; i < count; i++)
        if (prefixes[i] == LOCK)
            prefixes[i] = memchr(prefixes, GS, count) ? GS : NULL_SEGMENT;
    return code;
}

/* Examples are kept by pair of exceptions, so that one common mistake does not hide others. */
static bool is_worth_showing(struct totals *totals, const struct outcome *outcome)
{
    uint64_t ours = outcome->guest->vector % VECTORS, theirs = outcome->host->vector % VECTORS;

    return totals->by_vectors[theirs][ours]++ < (sweep.only ? NARROW_EXAMPLES : 1);
}

static void record_difference(struct totals *totals, const struct outcome *outcome)
{
    sweep.differences++;
    totals->differences++;
    if (!is_worth_showing(totals, outcome))
        return;
    if (totals->out)
        fprintf(totals->out, "\n");
    else
        totals->out = open_memstream(&totals->examples, &totals->size);
    print_trial(totals->out, outcome->trial);
    print_differences(totals->out, outcome);
}

static void run_trial(const struct trial *trial)
{
    struct outcome outcome = {trial, &sweep.host_end, &sweep.guest_end};
    struct totals *totals = &sweep.by_mnemonic[trial->form->mnemonic];
    struct code code = code_for_host(trial);

    run_on_guest(trial, outcome.guest);
    if (exclusions_skip_host(trial)) {
        expect_undefined(&outcome);
    } else {
        host_run(&code, &trial->start, outcome.host);
        exclusions_forgive(&outcome);
    }

    sweep.trials++;
    sweep.faults += trial->insn.kind == OFFERED && faulted(&outcome);
    totals->trials++;
    if (states_differ(outcome.host, outcome.guest))
        record_difference(totals, &outcome);
}

/* Returns how many of the trials could be run. */
static unsigned run_encoding(const struct form *form, unsigned number, unsigned values,
                             uint64_t *seed)
{
    struct trial *trial = &sweep.trial;
    unsigned count = 0;

    if (!trial_encode(trial, form, number, seed))
        return 0;
    for (unsigned i = 0; i < (trial->insn.kind == OFFERED ? values : 1); i++) {
        if (!trial_fill(trial, seed))
            continue;
        if (exclusions_skip(trial)) {
            sweep.skipped++;
            continue;
        }
        trial_assemble(trial);
        run_trial(trial);
        count++;
    }
    return count;
}

/* A form's trials depend on no other's, so a narrowed run repeats them. */
static void run_form(const struct form *form, size_t index)
{
    struct effort effort = effort_for(form);
    uint64_t seed = sweep.seed << 32 | index, skipped = sweep.skipped;
    unsigned first = below(&seed, 512), done = 0;

    if (form->kind == HOST_LACKS) {
        sweep.forms[HOST_LACKS]++;
        return;
    }
    for (unsigned i = 0; i < effort.encodings || (!done && i < ATTEMPTS); i++)
        for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++)
            if (run_encoding(form, first + i + attempt / 4, effort.values, &seed) &&
                sweep.trial.insn.kind == form->kind) {
                done++;
                break;
            }
    if (done)
        sweep.forms[form->kind]++;
    else if (sweep.skipped > skipped)
        sweep.excluded_forms++;
    else
        sweep.missed_forms++;
}

static bool is_wanted(const struct form *form)
{
    const char *name = ZydisMnemonicGetString(form->mnemonic);

    for (const char *next = sweep.only; next; next = strchr(next, ',')) {
        next += *next == ',';
        if (strcspn(next, ",") == strlen(name) && !strncasecmp(next, name, strlen(name)))
            return true;
    }
    return !sweep.only;
}

static void print_what_host_lacks(void)
{
    for (ZydisISAExt extension = 0; extension <= ZYDIS_ISA_EXT_MAX_VALUE; extension++)
        if (extension_kind(extension) == HOST_LACKS)
            printf("The host lacks %s, which is not compared.\n", ZydisISAExtGetString(extension));
}

static void print_differing_mnemonics(void)
{
    for (ZydisMnemonic mnemonic = 0; mnemonic < (ZydisMnemonic)MNEMONICS; mnemonic++) {
        struct totals *totals = &sweep.by_mnemonic[mnemonic];

        if (!totals->out)
            continue;
        fclose(totals->out);
        printf("%s: %lu of %lu trials differ\n%s", ZydisMnemonicGetString(mnemonic),
               totals->differences, totals->trials, totals->examples);
        free(totals->examples);
    }
}

static void print_totals(void)
{
    printf("Forms: %lu compared with the host, %lu rejected by the decoder, %lu not offered, "
           "%lu that the host lacks, %lu excluded.\n",
           sweep.forms[OFFERED], sweep.forms[REJECTED], sweep.forms[NOT_OFFERED],
           sweep.forms[HOST_LACKS], sweep.excluded_forms);
    printf("Trials: %lu, with %lu faults and %lu pages granted. %lu differ.\n", sweep.trials,
           sweep.faults, sweep.grants, sweep.differences);
}

START_TEST(every_form_matches_the_host)
{
    const char *seed = getenv("PMUEMU_SWEEP_SEED");
    size_t count;

    if (extension_kind(ZYDIS_ISA_EXT_AVX) != OFFERED)
        ck_abort_msg("the sweep needs a host with AVX");
    sweep.only = getenv("PMUEMU_SWEEP_ONLY");
    sweep.seed = seed ? strtoull(seed, NULL, 0) : 0;
    sweep.guest = guest_new(host_fs_base());
    host_open(on_crash);

    struct form *forms = forms_find(&count);
    for (size_t i = 0; i < count; i++)
        if (is_wanted(&forms[i]))
            run_form(&forms[i], i);
    free(forms);

    print_differing_mnemonics();
    if (test_full() && !sweep.only)
        exclusions_print();
    print_what_host_lacks();
    print_totals();
    fflush(stdout);

    guest_free(sweep.guest);
    ck_assert_msg(sweep.trials, "no trial was run");
    ck_assert_msg(!sweep.differences, "%lu trials differ from the host", sweep.differences);
    ck_assert_uint_eq(sweep.missed_forms, 0);
    if (!sweep.only) {
        ck_assert_uint_ge(sweep.forms[OFFERED], FEWEST_FORMS);
        ck_assert_uint_ge(sweep.trials, FEWEST_TRIALS);
        ck_assert_uint_ge(sweep.grants, FEWEST_GRANTS);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    if (test_full())
        tcase_set_timeout(tests, 3600);
    tcase_add_test(tests, every_form_matches_the_host);
}
