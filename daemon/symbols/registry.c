#include "symbols/registry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "proc/proc.h"
#include "symbols/companions.h"
#include "symbols/dex.h"
#include "symbols/files.h"
#include "symbols/zip.h"

#define DELETED " (deleted)"
#define LARGEST_VDSO MIB
#define MOST_COPIED_BYTES (512 * MIB)
#define DEX_SIGNATURE_OFFSET 12
#define DEX_DEVICE UINT64_MAX
#define JIT_DEVICE (UINT64_MAX - 1)
#define VDSO_DEVICE (UINT64_MAX - 2)

/* With the time and size, a file that was rewritten in place is a new one. */
struct file_key {
    uint64_t device, inode, modified, size;
};

struct module_registry {
    pthread_mutex_t lock;
    uint64_t copied_bytes;
    struct {
        struct file_key key;
        struct module **value; /* several, for an archive */
        bool is_stale;
    } *files;
};

struct module_registry *module_registry_new(void)
{
    struct module_registry *registry = NEW(struct module_registry);

    pthread_mutex_init(&registry->lock, NULL);
    return registry;
}

void module_registry_free(struct module_registry *registry)
{
    if (!registry)
        return;
    map_for_each (file, registry->files) {
        array_for_each (module, file->value)
            module_free(*module);
        arrfree(file->value);
    }
    hmfree(registry->files);
    free(registry);
}

static void free_unused(struct module_registry *registry, struct module **modules)
{
    for (ptrdiff_t i = arrlen(modules) - 1; i >= 0; i--) {
        if (modules[i]->users)
            continue;
        registry->copied_bytes -= modules[i]->image ? modules[i]->size : 0;
        module_free(modules[i]);
        arrdelswap(modules, i);
    }
}

void module_registry_sweep(struct module_registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    for (ptrdiff_t i = hmlen(registry->files) - 1; i >= 0; i--) {
        auto file = &registry->files[i];
        struct file_key key = file->key;

        if (file->is_stale || key.device == JIT_DEVICE)
            free_unused(registry, file->value);
        file->is_stale = true;
        if (arrlen(file->value))
            continue;
        arrfree(file->value);
        (void)hmdel(registry->files, key);
    }
    pthread_mutex_unlock(&registry->lock);
}

void module_registry_free_jit_images(struct module_registry *registry)
{
    struct file_key key = {.device = JIT_DEVICE};

    pthread_mutex_lock(&registry->lock);
    free_unused(registry, hmget(registry->files, key));
    pthread_mutex_unlock(&registry->lock);
}

/* The vDSO has no file, so it is copied into one. */
static int open_vdso(pid_t tid, const struct map_entry *mapping)
{
    size_t size = mapping->end - mapping->start;
    int memory = size <= LARGEST_VDSO ? proc_open(tid, "mem", O_RDONLY) : -1, fd = -1;

    if (memory < 0)
        return -1;
    uint8_t *image = must_realloc(NULL, size);
    if (pread(memory, image, size, (off_t)mapping->start) == (ssize_t)size)
        fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, image, size) != (ssize_t)size) {
        close(fd);
        fd = -1;
    }
    free(image);
    close(memory);
    return fd;
}

/* The address or the path may hold another file by now. */
static int keep_if_inode(int fd, uint64_t inode, struct file_key *key)
{
    struct stat status;

    if (fd < 0)
        return -1;
    if (fstat(fd, &status) || status.st_ino != inode) {
        close(fd);
        return -1;
    }
    *key = (struct file_key){
        status.st_dev,
        status.st_ino,
        (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec,
        (uint64_t)status.st_size,
    };
    return fd;
}

static int open_mapped(pid_t tid, int root_fd, const struct map_entry *mapping,
                       struct file_key *key)
{
    char link[96];

    if (!mapping->inode)
        return -1;
    snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->end);
    /* By its path first: the link waits for the lock on the process's memory, which a thread that
     * has been preempted may hold. */
    int fd = keep_if_inode(open_regular_in_root(root_fd, mapping->name), mapping->inode, key);
    if (fd >= 0 && map_device(major(key->device), minor(key->device)) == mapping->device)
        return fd;
    /* On a layered file system even the right file has another device, so it is kept in reserve. */
    int linked = keep_if_inode(open_regular(AT_FDCWD, link), mapping->inode, key);
    if (linked >= 0 && fd >= 0)
        close(fd);
    fd = linked >= 0 ? linked : fd;
    if (fd < 0)
        fd = keep_if_inode(open_regular(AT_FDCWD, mapping->name), mapping->inode, key);
    return fd;
}

/* Takes `fd` over. */
static struct module *load_module(int fd, const struct map_entry *mapping, uint64_t file_size)
{
    size_t length =
        strlen(mapping->name) - (text_ends_with(mapping->name, DELETED) ? strlen(DELETED) : 0);
    struct zip_entry entry = {.size = file_size};
    char magic[SELFMAG] = "";

    if (pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0)
        zip_find_stored(fd, file_size, mapping->offset, &entry);
    char *path = must_format("%.*s%s%s", (int)length, mapping->name, entry.name ? "!/" : "",
                             entry.name ?: "");
    struct module *module = module_new(fd, path, entry.name ? entry.start : 0, entry.size);
    free(path);
    free(entry.name);
    return module;
}

static struct module *find_known(struct module_registry *registry, struct file_key key,
                                 uint64_t offset)
{
    auto file = hmgetp_null(registry->files, key);

    if (!file)
        return NULL;
    file->is_stale = false;
    array_for_each (module, file->value) {
        if ((*module)->is_dex || offset - (*module)->archive_start < (*module)->size)
            return *module;
    }
    return NULL;
}

static void keep(struct module_registry *registry, struct file_key key, struct module *module)
{
    struct module **modules = hmget(registry->files, key);

    if (!module)
        return;
    module->registry = registry;
    arrput(modules, module);
    hmputs(registry->files, ((typeof(*registry->files)){key, modules, false}));
    registry->copied_bytes += module->image ? module->size : 0;
}

static const struct module *hold_known(struct module_registry *registry, struct file_key key,
                                       uint64_t offset)
{
    pthread_mutex_lock(&registry->lock);
    const struct module *module = module_hold(find_known(registry, key, offset));
    pthread_mutex_unlock(&registry->lock);
    return module;
}

const struct module *module_registry_find(struct module_registry *registry, pid_t tid, int root_fd,
                                          const struct map_entry *mapping)
{
    /* A kernel has one vDSO for each word size. */
    struct file_key key = {VDSO_DEVICE, mapping->end > UINT32_MAX, 0,
                           mapping->end - mapping->start};
    bool is_vdso = !strcmp(mapping->name, "[vdso]");
    int fd = is_vdso ? -1 : open_mapped(tid, root_fd, mapping, &key);
    const struct module *known =
        is_vdso || fd >= 0 ? hold_known(registry, key, mapping->offset) : NULL;

    if (known && fd >= 0)
        close(fd);
    fd = is_vdso && !known ? open_vdso(tid, mapping) : fd;
    if (known || fd < 0)
        return known;
    /* Outside the lock, so that a slow disk under one thread does not hold up the other. */
    struct module *module = load_module(fd, mapping, key.size);
    if (module)
        module_find_companions(module, root_fd);
    pthread_mutex_lock(&registry->lock);
    if ((known = find_known(registry, key, mapping->offset)))
        module_free(module);
    else
        keep(registry, key, module);
    known = module_hold(known ?: module);
    pthread_mutex_unlock(&registry->lock);
    return known;
}

const struct module *module_registry_find_path(struct module_registry *registry, pid_t tid,
                                               int root_fd, const char *path)
{
    const char *separator = strstr(path, "!/");
    char *file =
        must_format("%.*s", (int)(separator ? (size_t)(separator - path) : strlen(path)), path);
    int fd = open_regular_in_root(root_fd, file);
    const struct module *module = NULL;
    struct zip_entry entry = {0};
    struct stat status;

    if (fd >= 0 && !fstat(fd, &status) &&
        (!separator || zip_find_named(fd, (uint64_t)status.st_size, separator + 2, &entry))) {
        struct map_entry mapping = {
            .offset = entry.start,
            .inode = status.st_ino,
            .device = map_device(major(status.st_dev), minor(status.st_dev)),
            .name = file,
        };

        module = module_registry_find(registry, tid, root_fd, &mapping);
    }
    if (fd >= 0)
        close(fd);
    free(entry.name);
    free(file);
    return module;
}

/* Reads from a file, or from a process's memory. */
static uint8_t *copy_of(struct module_registry *registry, int fd, uint64_t offset, size_t size)
{
    uint8_t *copy = registry->copied_bytes + size <= MOST_COPIED_BYTES ? malloc(size) : NULL;

    if (copy && pread(fd, copy, size, (off_t)offset) == (ssize_t)size)
        return copy;
    free(copy);
    return NULL;
}

const struct module *module_registry_find_dex(struct module_registry *registry, pid_t tid,
                                              int root_fd, int memory_fd,
                                              const struct map_entry *mapping, uint64_t address)
{
    uint8_t header[DEX_HEADER_SIZE] = {0};
    struct file_key key = {.device = DEX_DEVICE}, file;

    if (pread(memory_fd, header, sizeof(header), (off_t)address) != sizeof(header) ||
        !(key.size = dex_size(header)))
        return NULL;
    memcpy(&key.inode, header + DEX_SIGNATURE_OFFSET, sizeof(key.inode));
    pthread_mutex_lock(&registry->lock);
    struct module *module = find_known(registry, key, 0);
    if (!module) {
        const char *name = mapping && *mapping->name ? mapping->name : "[dex]";
        /* From its file if it has one: reading the process's copy would page all of it in there. */
        int fd = mapping ? open_mapped(tid, root_fd, mapping, &file) : -1;
        uint64_t offset = fd < 0 ? 0 : mapping->offset + address - mapping->start;
        uint8_t *image = fd < 0 ? copy_of(registry, memory_fd, address, key.size) : NULL;

        if (fd >= 0)
            module = module_of_dex_file(fd, name, offset, key.size);
        else if (image)
            module = module_of_image(image, key.size, name, true);
        keep(registry, key, module);
    }
    module_hold(module);
    pthread_mutex_unlock(&registry->lock);
    return module;
}

const struct module *module_registry_copy(struct module_registry *registry, int memory_fd,
                                          uint64_t address, size_t size)
{
    pthread_mutex_lock(&registry->lock);
    uint8_t *image = copy_of(registry, memory_fd, address, size);
    struct module *module = image ? module_of_image(image, size, "[jit]", false) : NULL;
    keep(registry, (struct file_key){.device = JIT_DEVICE}, module);
    module_hold(module);
    pthread_mutex_unlock(&registry->lock);
    return module;
}
