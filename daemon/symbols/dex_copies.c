#include "symbols/dex_copies.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "symbols/dex.h"

static bool read_bytes(const struct module *module, uint8_t *buffer, size_t size)
{
    return pread(module->fd, buffer, size, (off_t)module->archive_start) == (ssize_t)size;
}

static bool overlaps_other_dex_files(const struct module *module)
{
    uint8_t header[DEX_HEADER_SIZE];

    if (module->image || !read_bytes(module, header, sizeof(header)))
        return false;
    struct dex_range code = dex_get_code_range(header);
    return code.end - code.start < module->size;
}

/* The file itself is not mapped, since its truncation would then raise SIGBUS in the daemon. */
static const uint8_t *read_into_shared_copy(struct dex_copies *copies, const struct module *module)
{
    struct stat status;

    if (fstat(module->fd, &status) || module->archive_start + module->size > (size_t)status.st_size)
        return NULL;
    struct dex_file_key key = {status.st_dev, status.st_ino, (size_t)status.st_size,
                               module->modified_ns};
    uint8_t *copy = hmget(copies->shared_copies, key);

    if (!copy) {
        copy = mmap(NULL, key.size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (copy == MAP_FAILED)
            return NULL;
        hmput(copies->shared_copies, key, copy);
    }
    uint8_t *bytes = copy + module->archive_start;
    return read_bytes(module, bytes, module->size) ? bytes : NULL;
}

const uint8_t *dex_copies_read(struct dex_copies *copies, const struct module *module)
{
    if (overlaps_other_dex_files(module))
        return read_into_shared_copy(copies, module);
    uint8_t *bytes = module_read_dex(module);

    arrput(copies->private_copies, bytes);
    return bytes;
}

void dex_copies_free(struct dex_copies *copies)
{
    array_for_each (copy, copies->private_copies)
        free(*copy);
    arrfree(copies->private_copies);
    map_for_each (copy, copies->shared_copies)
        munmap(copy->value, copy->key.size);
    hmfree(copies->shared_copies);
}
