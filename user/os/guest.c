/* Reads and writes the program's memory and registers for system calls, and gives it randomness. */
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "user/os/os.h"

enum { MAX_OBJECT = 256 };

int pmu_os_get(struct pmu_os *os, uint64_t va, void *bytes, size_t size)
{
    bool done = pmu_space_span(os->space, va, size, PMU_PAGE_READ) == size &&
                pmu_space_read(os->space, va, bytes, size) == size;

    return done ? 0 : -EFAULT;
}

int pmu_os_put(struct pmu_os *os, uint64_t va, const void *bytes, size_t size)
{
    if (pmu_space_span(os->space, va, size, PMU_PAGE_WRITE) != size)
        return -EFAULT;
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = pmu_min(size - done, PMU_JOURNAL_MAX_BYTES);
        if (!PMU_OS_APPLY(os, PMU_JOURNAL_WRITE, (const uint8_t *)bytes + done, piece, va + done))
            return -EFAULT;
    }
    return 0;
}

int pmu_os_get_numbers(struct pmu_os *os, uint64_t va, unsigned size, uint64_t *values,
                       unsigned count)
{
    uint8_t bytes[MAX_OBJECT] = {0};
    int result = pmu_os_get(os, va, bytes, size * count);

    for (unsigned i = 0; i < count; i++)
        values[i] = pmu_abi_load(os->abi, bytes + i * size, size);
    return result;
}

int pmu_os_put_numbers(struct pmu_os *os, uint64_t va, unsigned size, const uint64_t *values,
                       unsigned count)
{
    uint8_t bytes[MAX_OBJECT];

    for (unsigned i = 0; i < count; i++)
        pmu_abi_store(os->abi, bytes + i * size, size, values[i]);
    return pmu_os_put(os, va, bytes, size * count);
}

int pmu_os_put_int(struct pmu_os *os, uint64_t va, uint64_t value)
{
    return pmu_os_put_numbers(os, va, sizeof(int), &value, 1);
}

int pmu_os_get_struct(struct pmu_os *os, uint64_t va, const struct pmu_abi_layout *layout,
                      uint64_t values[PMU_ABI_MAX_FIELDS])
{
    uint8_t bytes[MAX_OBJECT] = {0};
    int result = pmu_os_get(os, va, bytes, layout->size);

    for (unsigned i = 0; i < PMU_ABI_MAX_FIELDS; i++)
        values[i] = pmu_abi_load(os->abi, bytes + layout->fields[i].offset, layout->fields[i].size);
    return result;
}

int pmu_os_put_struct(struct pmu_os *os, uint64_t va, const struct pmu_abi_layout *layout,
                      const uint64_t values[PMU_ABI_MAX_FIELDS])
{
    uint8_t bytes[MAX_OBJECT] = {0};

    for (unsigned i = 0; i < PMU_ABI_MAX_FIELDS; i++)
        pmu_abi_store(os->abi, bytes + layout->fields[i].offset, layout->fields[i].size, values[i]);
    return pmu_os_put(os, va, bytes, layout->size);
}

int64_t pmu_os_get_string(struct pmu_os *os, uint64_t va, char *text, size_t size)
{
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = pmu_min(size - done, MAX_OBJECT - (va + done) % MAX_OBJECT);
        if (pmu_os_get(os, va + done, text + done, piece))
            return -EFAULT;

        const char *end = memchr(text + done, 0, piece);
        if (end)
            return end - text;
    }
    return -ENAMETOOLONG;
}

static struct pmu_os *os_of(struct pmu_abi_thread *thread)
{
    return (struct pmu_os *)thread;
}

static int get(struct pmu_abi_thread *thread, uint64_t va, void *bytes, size_t size)
{
    return pmu_os_get(os_of(thread), va, bytes, size);
}

static int put(struct pmu_abi_thread *thread, uint64_t va, const void *bytes, size_t size)
{
    return pmu_os_put(os_of(thread), va, bytes, size);
}

static void set_register(struct pmu_abi_thread *thread, unsigned reg, uint64_t value)
{
    struct pmu_os *os = os_of(thread);
    unsigned index = 0;

    while (index < os->abi->register_count && os->abi->registers[index] != reg)
        index++;
    PMU_OS_APPLY(os, PMU_JOURNAL_REGISTER, NULL, 0, index, value);
}

static void set_vector(struct pmu_abi_thread *thread, const void *image)
{
    struct pmu_os *os = os_of(thread);

    PMU_OS_APPLY(os, PMU_JOURNAL_VECTOR, image, os->abi->vector_size, 0);
}

struct pmu_abi_thread pmu_os_thread(struct pmu_cpu *cpu)
{
    return (struct pmu_abi_thread){cpu, get, put, set_register, set_vector};
}

int64_t pmu_os_signed(const struct pmu_os *os, uint64_t word)
{
    return (int64_t)pmu_sign_extend(word, os->abi->word * 8);
}

void pmu_os_record_varying(struct pmu_os *os, enum pmu_process_varying what)
{
    if (!os->files.view)
        os->process->varying |= what;
}

/* glibc's malloc asks once for a word, with which it marks freed blocks. No count depends on it. */
static bool seeds_malloc(struct pmu_os *os, size_t size)
{
    uint64_t arg[PMU_ABI_ARGUMENTS];

    os->abi->read_call(os->cpu, arg);
    if (os->mm->seeded_malloc || strcmp(os->task->call_name, "getrandom") != 0 ||
        size != os->abi->word || arg[2] != GRND_NONBLOCK || arg[0] >= os->mm->stack_start)
        return false;
    return os->mm->seeded_malloc = true;
}

void pmu_os_random(struct pmu_os *os, void *bytes, size_t size)
{
    if (!seeds_malloc(os, size))
        pmu_os_record_varying(os, PMU_VARYING_RANDOMNESS);
    pmu_os_fill_randomly(os, bytes, size);
}

void pmu_os_fill_randomly(struct pmu_os *os, void *bytes, size_t size)
{
    if (!os->files.view) {
        arc4random_buf(bytes, size);
        return;
    }
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = pmu_random(&os->random);

        memcpy((uint8_t *)bytes + done, &word, pmu_min(size - done, sizeof word));
    }
}

bool pmu_os_strings_add(struct pmu_os_strings *strings, const char *text)
{
    size_t size = strlen(text) + 1;
    char *grown = realloc(strings->text, strings->size + size);

    if (!grown)
        return false;
    memcpy(grown + strings->size, text, size);
    strings->text = grown;
    strings->size += size;
    strings->count++;
    return true;
}
