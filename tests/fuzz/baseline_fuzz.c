/* A baseline that reads must read the same once it has been written. */
#include <pmuemu/baseline.h>

#include "tests/fuzz/fuzz.h"

static bool read_bytes(struct pmu_baseline *baseline, const void *bytes, size_t size)
{
    FILE *file = fopen(fuzz_file(bytes, size), "r");
    bool read = !pmu_baseline_read(baseline, file, "input", NULL);

    fclose(file);
    return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct pmu_baseline first = {0}, second = {0};
    char *text = NULL;

    if (read_bytes(&first, bytes, size)) {
        FILE *out = open_memstream(&text, &size);

        pmu_baseline_write(&first, out);
        fclose(out);
        fuzz_require(read_bytes(&second, text, size));
        fuzz_require(!pmu_baseline_compare(&first, &second, NULL, 0, stderr));
    }
    free(text);
    pmu_baseline_free(&first);
    pmu_baseline_free(&second);
    return 0;
}
