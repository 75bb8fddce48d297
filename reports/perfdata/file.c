/*
 * The parts of perf.data around the records: the header, the events, and perf's feature sections.
 */
#include "reports/perfdata/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "base/bits.h"
#include "base/error.h"

enum {
    NAME_ALIGNMENT = 64,
    MISC_BUILD_ID_SIZE = 1 << 15, /* perf's own flag: the id's length follows it */
};

struct section {
    uint64_t offset, size;
};

struct header {
    uint64_t magic, size, attr_size;
    struct section attrs, data, event_types;
    uint64_t features[4];
};

#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian host */

static void put32(FILE *out, uint32_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

static void put64(FILE *out, uint64_t value)
{
    fwrite(&value, sizeof value, 1, out);
}

void pmu_perf_put_padded(FILE *out, const char *text, size_t size)
{
    fputs(text, out);
    for (size_t used = strlen(text); used < size; used++)
        fputc(0, out);
}

static size_t name_size(const char *text)
{
    return pmu_align_up(strlen(text) + 1, NAME_ALIGNMENT);
}

static void put_string(FILE *out, const char *text)
{
    put32(out, name_size(text));
    pmu_perf_put_padded(out, text, name_size(text));
}

void pmu_perf_add_object(struct pmu_perf_file *file, const char *path)
{
    struct pmu_perf_object *object;

    for (object = file->objects; object; object = object->next)
        if (!strcmp(object->path, path))
            return;
    object = calloc(1, sizeof *object + strlen(path) + 1);
    if (!object) {
        file->out_of_memory = true;
        return;
    }
    stpcpy(object->path, path);
    object->id_size = pmu_build_id(path, object->id);
    LL_APPEND(file->objects, object);
}

void pmu_perf_release(struct pmu_perf_file *file)
{
    while (file->objects) {
        struct pmu_perf_object *object = file->objects;

        file->objects = object->next;
        free(object);
    }
}

static void write_build_ids(const struct pmu_perf_file *file)
{
    for (const struct pmu_perf_object *object = file->objects; object; object = object->next) {
        struct {
            struct perf_event_header header;
            int32_t machine;
            uint8_t id[PMU_BUILD_ID_MAX], id_size, reserved[3];
        } entry = {
            .header = {0, PERF_RECORD_MISC_USER | MISC_BUILD_ID_SIZE,
                       sizeof entry + name_size(object->path)},
            .machine = -1, /* the host, not a virtual machine on it */
            .id_size = object->id_size,
        };

        if (!object->id_size)
            continue;
        memcpy(entry.id, object->id, sizeof entry.id);
        fwrite(&entry, sizeof entry, 1, file->out);
        pmu_perf_put_padded(file->out, object->path, name_size(object->path));
    }
}

static void write_hostname(const struct pmu_perf_file *file)
{
    put_string(file->out, "pmuemu");
}

static void write_version(const struct pmu_perf_file *file)
{
    put_string(file->out, "pmuemu " PMUEMU_VERSION);
}

static void write_arch(const struct pmu_perf_file *file)
{
    put_string(file->out, file->arch);
}

static void write_cpu_count(const struct pmu_perf_file *file)
{
    put32(file->out, file->cores);
    put32(file->out, file->cores);
}

static void write_cpu_title(const struct pmu_perf_file *file)
{
    put_string(file->out, pmu_profile_title(pmu_core_profile(file->core)));
}

/* perf annotate parses this on x86, to know which instructions fuse. */
static void write_cpuid(const struct pmu_perf_file *file)
{
    const struct pmu_profile *profile = pmu_core_profile(file->core);
    uint32_t vendor[4], version[4];
    char text[64];

    if (pmu_profile_arch(profile) != PMU_ARCH_X86_64) {
        put_string(file->out, pmu_profile_name(profile));
        return;
    }
    pmu_core_cpuid(file->core, 0, 0, vendor);
    pmu_core_cpuid(file->core, 1, 0, version);
    snprintf(text, sizeof text, "%.4s%.4s%.4s,%u,%u,%u", (char *)&vendor[1], (char *)&vendor[3],
             (char *)&vendor[2],
             (unsigned)(pmu_bits(version[0], 8, 4) + pmu_bits(version[0], 20, 8)),
             (unsigned)(pmu_bits(version[0], 4, 4) | pmu_bits(version[0], 16, 4) << 4),
             (unsigned)pmu_bits(version[0], 0, 4));
    put_string(file->out, text);
}

static void write_command(const struct pmu_perf_file *file)
{
    uint32_t count = 0;

    while (file->command && file->command[count])
        count++;
    put32(file->out, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(file->out, file->command[i]);
}

static void write_event_names(const struct pmu_perf_file *file)
{
    put32(file->out, file->event_count);
    put32(file->out, PMU_PERF_ATTR_SIZE);
    for (size_t i = 0; i < file->event_count; i++) {
        fwrite(&file->events[i].attr, PMU_PERF_ATTR_SIZE, 1, file->out);
        put32(file->out, 1);
        put_string(file->out, file->events[i].name);
        put64(file->out, pmu_perf_id(i));
    }
}

static void write_nothing(const struct pmu_perf_file *file)
{
    (void)file;
}

static void write_pmu_names(const struct pmu_perf_file *file)
{
    put32(file->out, 2);
    put32(file->out, PERF_TYPE_RAW);
    put_string(file->out, "cpu");
    put32(file->out, PERF_TYPE_SOFTWARE);
    put_string(file->out, "software");
}

static void write_sample_times(const struct pmu_perf_file *file)
{
    put64(file->out, file->first_ns);
    put64(file->out, file->last_ns);
}

/* In the order of their bits, which is the order in the file. */
static const struct feature {
    unsigned bit;
    uint64_t needs; /* of sample_type */
    void (*write)(const struct pmu_perf_file *file);
} features[] = {
    {2, 0, write_build_ids},    {3, 0, write_hostname},
    {5, 0, write_version},      {6, 0, write_arch},
    {7, 0, write_cpu_count},    {8, 0, write_cpu_title},
    {9, 0, write_cpuid},        {11, 0, write_command},
    {12, 0, write_event_names}, {15, PERF_SAMPLE_BRANCH_STACK, write_nothing},
    {16, 0, write_pmu_names},   {21, 0, write_sample_times},
};

static bool has_feature(const struct pmu_perf_file *file, const struct feature *feature)
{
    return !(feature->needs & ~file->events->attr.sample_type);
}

static struct header make_header(const struct pmu_perf_file *file)
{
    struct header header = {
        .magic = MAGIC,
        .size = sizeof header,
        .attr_size = PMU_PERF_ATTR_SIZE + sizeof(struct section),
    };

    header.attrs = (struct section){sizeof header + file->event_count * sizeof(uint64_t),
                                    file->event_count * header.attr_size};
    header.data.offset = header.attrs.offset + header.attrs.size;
    for (size_t i = 0; i < PMU_COUNT(features); i++)
        header.features[0] |= (uint64_t)has_feature(file, &features[i]) << features[i].bit;
    return header;
}

enum pmu_status pmu_perf_begin(struct pmu_perf_file *file, struct pmu_error *error)
{
    struct header header = make_header(file);
    int descriptor = fileno(file->out);

    if (ftello(file->out) || (descriptor >= 0 && fcntl(descriptor, F_GETFL) & O_APPEND))
        return pmu_fail(error, PMU_ERR_INPUT,
                        "perf.data needs a file of its own, not a pipe or a terminal");
    fwrite(&header, sizeof header, 1, file->out);
    for (size_t i = 0; i < file->event_count; i++)
        put64(file->out, pmu_perf_id(i));
    for (size_t i = 0; i < file->event_count; i++) {
        fwrite(&file->events[i].attr, PMU_PERF_ATTR_SIZE, 1, file->out);
        put64(file->out, sizeof header + i * sizeof(uint64_t));
        put64(file->out, sizeof(uint64_t));
    }
    return PMU_OK;
}

enum pmu_status pmu_perf_end(struct pmu_perf_file *file, struct pmu_error *error)
{
    struct header header = make_header(file);
    struct section index[PMU_COUNT(features)] = {0};
    size_t count = __builtin_popcountll(header.features[0]), used = 0;
    off_t data_end = ftello(file->out);

    if (file->out_of_memory)
        return pmu_fail_memory(error);
    fwrite(index, sizeof *index, count, file->out);
    for (const struct feature *feature = features; used < count; feature++) {
        if (!has_feature(file, feature))
            continue;
        index[used].offset = ftello(file->out);
        feature->write(file);
        index[used].size = ftello(file->out) - index[used].offset;
        used++;
    }
    /* A seek fails only by failing to flush, which the stream remembers. */
    fseeko(file->out, data_end, SEEK_SET);
    fwrite(index, sizeof *index, count, file->out);
    header.data.size = data_end - header.data.offset;
    fseeko(file->out, 0, SEEK_SET);
    fwrite(&header, sizeof header, 1, file->out);
    fseeko(file->out, 0, SEEK_END);
    return PMU_OK;
}
