/* The two ways to a booted machine: loading a kernel, or restoring a snapshot from the cache. */
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <pmuemu/output.h>

#include "base/error.h"
#include "linux/cache.h"
#include "linux/guest.h"

/* Each snapshot has a log beside it. */
enum { MOST_CACHED_FILES = 64, CPIO_OVERHEAD = 4096 };
#define MOST_CACHED_BYTES (UINT64_C(2) << 30)

static const char kernel_arguments[] =
    /* Every message reaches the host, with its priority. */
    "ignore_loglevel console_msg_format=syslog panic=-1 "
    /* Some tools read this and give up, though root is not bound by it. */
    "sysctl.kernel.perf_event_paranoid=-1 "
    /* The clock stays at its base until the command asks for another. */
    "cpufreq.default_governor=performance "
    /* These only save time: the ciphers' self-tests, and those of a source of entropy for them. */
    "cryptomgr.notests initcall_blacklist=jent_mod_init";

/* The agent's programs, which the build makes from linux/agent. One may be empty. */
#define EMBED(name, file)                                                              \
    __asm__(".pushsection .rodata\n"                                                   \
            ".globl " #name "_start, " #name "_end\n"                                  \
            ".hidden " #name "_start, " #name "_end\n" #name "_start: .incbin \"" file \
            "\"\n" #name "_end:\n"                                                     \
            ".popsection");                                                            \
    extern const char name##_start[], name##_end[]

EMBED(pmu_agent_amd64, PMUEMU_AGENTS "/amd64.image");
EMBED(pmu_agent_arm64, PMUEMU_AGENTS "/arm64.image");

static struct pmu_bytes find_agent(const struct pmu_linux_arch *arch)
{
    bool arm64 = arch->arch == PMU_ARCH_ARM64;
    const char *start = arm64 ? pmu_agent_arm64_start : pmu_agent_amd64_start;
    const char *end = arm64 ? pmu_agent_arm64_end : pmu_agent_amd64_end;

    return (struct pmu_bytes){(void *)start, (uintptr_t)end - (uintptr_t)start};
}

enum pmu_status pmu_linux_check_agent(const struct pmu_linux_arch *arch, struct pmu_error *error)
{
    if (find_agent(arch).size)
        return PMU_OK;
    return pmu_fail(error, PMU_ERR_UNSUPPORTED,
                    "this pmuemu cannot run Linux on %s, as it was built with no %s-gcc or no C "
                    "library for it: run scripts/setup, then configure and build again",
                    arch->name, arch->triplet);
}

/* A program, or with `target` a link. */
static bool add_member(struct archive *archive, const char *name, struct pmu_bytes bytes,
                       const char *target)
{
    struct archive_entry *entry = archive_entry_new();

    if (!entry)
        return false;
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, (target ? AE_IFLNK : AE_IFREG) | 0755);
    archive_entry_set_nlink(entry, 1);
    archive_entry_set_size(entry, bytes.size);
    archive_entry_set_symlink(entry, target);

    bool added = !archive_write_header(archive, entry) &&
                 (target || archive_write_data(archive, bytes.data, bytes.size) > 0);

    archive_entry_free(entry);
    return added;
}

/* The initramfs holds only the agent. Other files come faster through the agent than a cpio. */
static enum pmu_status build_initramfs(const struct pmu_linux_arch *arch, struct pmu_bytes *cpio,
                                       struct pmu_error *error)
{
    struct pmu_bytes agent = find_agent(arch);
    size_t room = agent.size + CPIO_OVERHEAD;
    struct archive *archive = archive_write_new();
    bool built = (cpio->data = malloc(room)) && archive &&
                 !archive_write_set_format_cpio_newc(archive) &&
                 !archive_write_open_memory(archive, cpio->data, room, &cpio->size) &&
                 add_member(archive, "init", agent, NULL) &&
                 add_member(archive, PMU_AGENT_DOORBELL, (struct pmu_bytes){0},
                            pmu_path("%#" PRIx64, arch->doorbell).text) &&
                 !archive_write_close(archive);

    archive_write_free(archive);
    return built ? PMU_OK : pmu_fail_memory(error);
}

enum pmu_status pmu_linux_load(struct pmu_linux *guest, struct pmu_error *error)
{
    const char *append = guest->config.append;
    struct pmu_path line = pmu_path("%s %s%s%s", guest->arch->arguments, kernel_arguments,
                                    append ? " " : "", append ?: "");
    struct pmu_bytes kernel = {0}, cpio = {0};
    enum pmu_status status = pmu_bytes_map(guest->kernel.image, &kernel, error);

    if (!status)
        status = build_initramfs(guest->arch, &cpio, error);
    if (!status) {
        struct pmu_pc_image image = {kernel.data, kernel.size, cpio.data, cpio.size, line.text};

        if ((status = pmu_pc_load(guest->pc, &image, error)))
            pmu_error_prefix(error, "%s", guest->kernel.image);
    }
    free(cpio.data);
    pmu_bytes_unmap(&kernel);
    return status;
}

/* Adds to the key the files that hold our code and Unicorn's, whose state a snapshot holds. */
static int key_object(struct dl_phdr_info *object, size_t size, void *key)
{
    const char *name = object->dlpi_name;

    (void)size;
    if (!*name)
        pmu_cache_key_add_file(key, "/proc/self/exe");
    else if (strstr(basename(name), "pmuemu") || strstr(basename(name), "unicorn"))
        pmu_cache_key_add_file(key, name);
    return 0;
}

/* Adds both structs whole, so that a field added to either is in the key. */
static void key_model(struct pmu_cache_key *key, struct pmu_config model)
{
    const struct pmu_profile *profile = model.profile ?: pmu_profile_default(PMU_ARCH_X86_64);
    struct pmu_geometry geometry = *(model.geometry ?: pmu_profile_geometry(profile));

    model.profile = NULL;
    model.geometry = NULL;
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&model);
    __builtin_clear_padding(&geometry);
#endif
    pmu_cache_key_add_text(key, pmu_profile_name(profile));
    pmu_cache_key_add(key, &model, sizeof model);
    pmu_cache_key_add(key, &geometry, sizeof geometry);
}

void pmu_linux_key_machine(struct pmu_linux *guest)
{
    struct pmu_cache_key *key = &guest->key;

    dl_iterate_phdr(key_object, key);
    key_model(key, guest->config.model);
    pmu_cache_key_add(key, &guest->config.memory, sizeof guest->config.memory);
    pmu_cache_key_add_file(key, guest->kernel.image);
    pmu_cache_key_add_text(key, guest->config.append ?: "");
}

enum pmu_status pmu_linux_restore(struct pmu_linux *guest)
{
    struct pmu_path snapshot = pmu_cache_key_path(&guest->key, pmu_cache_path("snapshots").text);
    struct pmu_path log_path = pmu_path("%s.log", snapshot.text);
    struct pmu_bytes log = {0};
    int fd = open(snapshot.text, O_RDONLY | O_CLOEXEC);
    bool restored =
        fd >= 0 && !pmu_bytes_map(log_path.text, &log, NULL) &&
        !(pmu_cache_is_sealed(fd) ? pmu_pc_restore_trusted : pmu_pc_restore)(guest->pc, fd, NULL);

    if (restored) {
        pmu_cache_seal(fd);
        pmu_cache_touch(log_path.text);
        for (size_t i = 0; i < log.size; i++)
            pmu_kernel_log_put(&guest->log, ((const char *)log.data)[i]);
    }
    if (fd >= 0)
        close(fd);
    pmu_bytes_unmap(&log);
    return restored ? PMU_OK : PMU_ERR_INPUT;
}

static enum pmu_status save_log(const struct pmu_kernel_log *log, const char *snapshot,
                                struct pmu_error *error)
{
    struct pmu_output *output;
    enum pmu_status status = pmu_output_open(pmu_path("%s.log", snapshot).text, &output, error);

    if (status)
        return status;
    fwrite(log->kept, 1, log->kept_size, pmu_output_stream(output));
    return pmu_output_commit(output, error);
}

/* Parallel runs write the same bytes under the same name, so whichever renames last is right. */
enum pmu_status pmu_linux_save(struct pmu_linux *guest, struct pmu_error *error)
{
    struct pmu_path folder;
    enum pmu_status status = pmu_cache_open("snapshots", &folder, error);

    if (status)
        return status;

    struct pmu_path snapshot = pmu_cache_key_path(&guest->key, folder.text);
    struct pmu_path draft = pmu_path("%s/.XXXXXX", folder.text);
    int fd = mkostemp(draft.text, O_CLOEXEC);

    if (fd < 0)
        return pmu_path_fail(error, "write in", folder.text);
    if (!(status = pmu_pc_save(guest->pc, fd, error)) &&
        !(status = save_log(&guest->log, snapshot.text, error)) &&
        rename(draft.text, snapshot.text))
        status = pmu_path_fail(error, "write", snapshot.text);
    if (status)
        unlink(draft.text);
    else
        pmu_cache_seal(fd);
    close(fd);
    pmu_cache_trim(folder.text, MOST_CACHED_FILES, MOST_CACHED_BYTES);
    return status;
}
