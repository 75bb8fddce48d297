#include "linux/deb.h"

#include <ar.h>
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bits.h"
#include "base/error.h"
#include "linux/cache.h"

enum { BLOCK_BYTES = 1 << 16, MOST_PACKAGES = 4 };

/* From Linux 6.19 on, the first is empty and depends on the others. */
const char *const pmu_deb_kernel_parts[] = {"linux-image-", "linux-binary-", "linux-modules-",
                                            "linux-base-", NULL};

bool pmu_deb_recognise(const char *path)
{
    struct pmu_bytes file = {0};
    bool package = !pmu_bytes_map(path, &file, NULL) && file.size >= SARMAG &&
                   !memcmp(file.data, ARMAG, SARMAG);

    pmu_bytes_unmap(&file);
    return package;
}

enum pmu_status pmu_deb_stage(const char *parent, struct pmu_path *staging, struct pmu_error *error)
{
    struct pmu_path folder;
    enum pmu_status status = pmu_cache_open(parent, &folder, error);

    if (status)
        return status;
    *staging = pmu_path("%s/.XXXXXX", folder.text);
    return mkdtemp(staging->text) ? PMU_OK : pmu_path_fail(error, "write in", folder.text);
}

static enum pmu_status fail_archive(struct archive *archive, struct pmu_error *error)
{
    const char *cause = archive_error_string(archive);

    return pmu_fail(error, PMU_ERR_INPUT, "%s", cause ? cause : "it is damaged");
}

static la_ssize_t read_member(struct archive *data, void *package, const void **block)
{
    size_t size = 0;
    la_int64_t offset;

    if (archive_read_data_block(package, block, &size, &offset) >= ARCHIVE_OK)
        return size;
    archive_copy_error(data, package);
    return ARCHIVE_FATAL;
}

/* Absolute links, such as lib/modules/RELEASE/build, must stay within the unpacked tree. */
static void make_link_relative(struct archive_entry *entry)
{
    const char *name = archive_entry_pathname(entry), *target = archive_entry_symlink(entry);

    if (!target || target[0] != '/')
        return;

    struct pmu_path link = pmu_path("%s", target + 1);

    for (name += strspn(name, "./"); (name = strchr(name, '/')); name++)
        link = pmu_path("../%s", link.text);
    archive_entry_copy_symlink(entry, link.text);
}

static enum pmu_status extract(struct archive *data, const char *root, struct pmu_error *error)
{
    const int options =
        ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT;
    struct archive_entry *entry;
    int result;

    while ((result = archive_read_next_header(data, &entry)) == ARCHIVE_OK) {
        const char *twin = archive_entry_hardlink(entry);

        /* libarchive makes folders as needed. With its stored time, the root would seem unused. */
        if (!archive_entry_pathname(entry) || archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        make_link_relative(entry);
        if (twin)
            archive_entry_copy_hardlink(entry, pmu_path("%s/%s", root, twin).text);
        archive_entry_copy_pathname(entry,
                                    pmu_path("%s/%s", root, archive_entry_pathname(entry)).text);
        if (archive_read_extract(data, entry, options) != ARCHIVE_OK)
            break;
    }
    return result == ARCHIVE_EOF ? PMU_OK : fail_archive(data, error);
}

static enum pmu_status unpack(struct archive *package, struct archive *data, const char *root,
                              struct pmu_error *error)
{
    static const char member[] = "data.tar";
    struct archive_entry *entry;
    int result;

    while ((result = archive_read_next_header(package, &entry)) == ARCHIVE_OK) {
        const char *name = archive_entry_pathname(entry);

        if (!name || strncmp(name, member, strlen(member)) != 0)
            continue;
        archive_read_support_filter_all(data);
        archive_read_support_format_tar(data);
        if (archive_read_open(data, package, NULL, read_member, NULL))
            return fail_archive(data, error);
        return extract(data, root, error);
    }
    if (result == ARCHIVE_EOF)
        return pmu_fail(error, PMU_ERR_INPUT, "it is no Debian package: it has no %s", member);
    return fail_archive(package, error);
}

enum pmu_status pmu_deb_unpack(const char *path, const char *root, struct pmu_error *error)
{
    struct archive *package = archive_read_new(), *data = archive_read_new();
    enum pmu_status status;

    if (!package || !data)
        status = pmu_fail_memory(error);
    else if (archive_read_support_format_ar(package) ||
             archive_read_open_filename(package, path, BLOCK_BYTES))
        status = fail_archive(package, error);
    else
        status = unpack(package, data, root, error);
    archive_read_free(data);
    archive_read_free(package);
    if (status)
        pmu_error_prefix(error, "cannot unpack %s", path);
    return status;
}

enum pmu_status pmu_deb_publish(const char *root, const char *name, struct pmu_error *error)
{
    if (rename(root, name) && errno != ENOTEMPTY && errno != EEXIST)
        return pmu_path_fail(error, "create", name);
    return PMU_OK;
}

/* The package, and then its kernel's other parts. Returns their number. */
static size_t list_parts(const char *path, struct pmu_path parts[])
{
    const char *name = basename(path), *rest = NULL;
    size_t count = 0;

    parts[count++] = pmu_path("%s", path);
    for (const char *const *part = pmu_deb_kernel_parts; *part; part++) {
        if (strstr(name, *part) == name)
            rest = name + strlen(*part);
    }
    for (const char *const *part = pmu_deb_kernel_parts; rest && *part; part++) {
        parts[count] = pmu_path("%.*s%s%s", (int)(name - path), path, *part, rest);
        count += strcmp(parts[count].text, path) != 0 && pmu_path_exists(parts[count].text);
    }
    return count;
}

enum pmu_status pmu_deb_open(const char *path, struct pmu_path *root, struct pmu_error *error)
{
    struct pmu_path folder = pmu_cache_path("packages"), staging;
    struct pmu_cache_key key = {0};
    struct pmu_path parts[PMU_COUNT(pmu_deb_kernel_parts)];
    size_t count = list_parts(path, parts);
    enum pmu_status status;

    for (size_t i = 0; i < count; i++)
        pmu_cache_key_add_file(&key, parts[i].text);
    *root = pmu_cache_key_path(&key, folder.text);
    if (pmu_path_exists(root->text)) {
        pmu_cache_touch(root->text);
        return PMU_OK;
    }
    if ((status = pmu_deb_stage("packages", &staging, error)))
        return status;
    for (size_t i = 0; !status && i < count; i++)
        status = pmu_deb_unpack(parts[i].text, staging.text, error);
    if (!status)
        status = pmu_deb_publish(staging.text, root->text, error);
    pmu_path_remove_tree(staging.text);
    pmu_cache_trim(folder.text, MOST_PACKAGES, UINT64_MAX);
    return status;
}
