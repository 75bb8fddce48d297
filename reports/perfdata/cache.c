/*
 * perf's build-id cache, where it finds a file that has changed since the samples were taken. The
 * copy of /PATH is PATH/ID/elf. That folder has a link in .build-id, whose name is the id with a
 * slash after the first byte.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "reports/perfdata/file.h"

/* A hard link would not survive a build that writes over the file. */
static enum pmu_status copy_file(const char *from, const char *to, struct pmu_error *error)
{
    struct pmu_bytes bytes;
    struct pmu_output *output;
    enum pmu_status status = pmu_bytes_map(from, &bytes, error);

    if (status)
        return status;
    status = pmu_output_open(to, &output, error);
    if (!status) {
        pmu_output_keep_private(output);
        fwrite(bytes.data, 1, bytes.size, pmu_output_stream(output));
        status = pmu_output_commit(output, error);
    }
    pmu_bytes_unmap(&bytes);
    return status;
}

static enum pmu_status add_entry(const char *cache, const char *path, const char *id,
                                 struct pmu_error *error)
{
    struct pmu_path entry = pmu_path("%s%s/%s", cache, path, id);
    struct pmu_path copy = pmu_path("%s/elf", entry.text);
    struct pmu_path links = pmu_path("%s/.build-id/%.2s", cache, id);
    struct pmu_path link = pmu_path("%s/%s", links.text, id + 2);

    if (pmu_path_exists(pmu_path("%s/elf", link.text).text))
        return PMU_OK;
    if (!pmu_path_create(entry.text, 0755))
        return pmu_path_fail(error, "create", entry.text);
    if (!pmu_path_create(links.text, 0755))
        return pmu_path_fail(error, "create", links.text);

    enum pmu_status status = copy_file(path, copy.text, error);
    if (status)
        return status;
    /* An earlier link leads nowhere. One that appears now is another run's, and as good. */
    unlink(link.text);
    if (symlink(pmu_path("../..%s/%s", path, id).text, link.text) && errno != EEXIST)
        return pmu_path_fail(error, "create", link.text);
    return PMU_OK;
}

enum pmu_status pmu_perf_cache(const struct pmu_perf_file *file, const char *cache,
                               struct pmu_error *error)
{
    enum pmu_status status = PMU_OK;

    for (const struct pmu_perf_object *object = file->objects; object && !status;
         object = object->next) {
        uint8_t id[PMU_BUILD_ID_MAX];
        char text[2 * PMU_BUILD_ID_MAX + 1], path[PATH_MAX];

        /* The run may have replaced the file, or removed it. */
        if (!object->id_size || !realpath(object->path, path) ||
            pmu_build_id(path, id) != object->id_size ||
            memcmp(id, object->id, object->id_size) != 0)
            continue;
        for (size_t i = 0; i < object->id_size; i++)
            snprintf(text + 2 * i, sizeof text - 2 * i, "%02x", id[i]);
        status = add_entry(cache, path, text, error);
    }
    return status;
}
