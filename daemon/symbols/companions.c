#include "symbols/companions.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/byte_reader.h"
#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/files.h"
#include "symbols/section.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define PACKAGE_SUFFIX ".dwp"
constexpr size_t MAX_ID_SIZE = 64;

/* In the order of the search, since the debug file is what refers to the other two. */
enum companion {
    COMPANION_DEBUG_FILE,
    COMPANION_SUPPLEMENT,
    COMPANION_PACKAGE,
    COMPANION_COUNT
};

/* A search for one companion. */
struct search {
    const struct module *module;
    enum companion companion;
    char **paths;
    char *expected_id;     /* of a supplementary file, in hexadecimal */
    uint32_t expected_crc; /* of the debug file of a module that has no build id */
};

static int *get_companion_fd(struct module *module, enum companion companion)
{
    int *fds[COMPANION_COUNT] = {&module->debug_fd, &module->supplement_fd, &module->package_fd};

    return fds[companion];
}

static void search_free(struct search *search)
{
    array_for_each (path, search->paths)
        free(*path);
    arrfree(search->paths);
    free(search->expected_id);
}

static char *format_sibling_path(const char *prefix, const char *path, const char *name)
{
    return must_format("%s%.*s%s", prefix, (int)(text_base_name(path) - path), path, name);
}

static void add_build_id_path(struct search *search, const char *id)
{
    if (*id)
        arrput(search->paths, must_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2));
}

/* Reads GNU's .gnu_debugaltlink or DWARF 5's .debug_sup. Returns the id, or NULL without either,
 * and sets `path` if that is not NULL. The caller frees both. */
static char *read_supplement_link(Elf *elf, char **path)
{
    struct section section = section_read(elf, ".gnu_debugaltlink");
    bool is_gnu = section.bytes;

    if (!is_gnu)
        section = section_read(elf, ".debug_sup");
    /* The standard's form begins with a version and a flag. */
    struct byte_reader reader = byte_reader_create(section.bytes, section.size, is_gnu ? 0 : 3);
    const char *name = read_string(&reader);
    uint64_t id_size = is_gnu ? reader.size - reader.offset : read_uleb128(&reader);
    struct byte_reader id = byte_reader_split(&reader, id_size);
    char *id_text = NULL;

    if (byte_reader_has_more(&id) && id_size <= MAX_ID_SIZE)
        id_text = text_hex(id.bytes + id.offset, id_size);
    if (id_text && path)
        *path = must_strdup(name);
    section_free(&section);
    return id_text;
}

static void plan_debug_file_search(struct search *search, const struct module_elf *opened)
{
    const char *path = search->module->path;
    const char *link =
        opened->elf ? dwelf_elf_gnu_debuglink(opened->elf, &search->expected_crc) : NULL;

    add_build_id_path(search, search->module->build_id);
    if (!link)
        return;
    char *hidden_link = must_format(".debug/%s", link);
    arrput(search->paths, format_sibling_path("", path, link));
    arrput(search->paths, format_sibling_path("", path, hidden_link));
    arrput(search->paths, format_sibling_path(DEBUG_DIRECTORY, path, link));
    free(hidden_link);
}

/* The path of the file that holds the DWARF, without symbolic links. For the caller to free. */
static char *get_dwarf_path(const struct module *module, const struct module_elf *opened)
{
    if (module_get_dwarf_file(opened) != opened->debug)
        return must_strdup(module->path);
    char *link = must_format("/proc/self/fd/%d", module->debug_fd);
    char target[PATH_MAX] = "";
    ssize_t length = readlink(link, target, sizeof(target) - 1);

    free(link);
    return must_strdup(length > 0 ? target : module->path);
}

static void plan_supplement_search(struct search *search, const struct module_elf *opened)
{
    char *link = NULL;

    search->expected_id = read_supplement_link(module_get_dwarf_file(opened), &link);
    if (!search->expected_id)
        return;
    char *dwarf_path = get_dwarf_path(search->module, opened);
    add_build_id_path(search, search->expected_id);
    arrput(search->paths,
           *link == '/' ? must_strdup(link) : format_sibling_path("", dwarf_path, link));
    free(dwarf_path);
    free(link);
}

static void plan_package_search(struct search *search, const struct module_elf *opened)
{
    /* Every skeleton of a unit with code has addresses there. */
    if (!section_exists(module_get_dwarf_file(opened), ".debug_addr"))
        return;
    char *dwarf_path = get_dwarf_path(search->module, opened);
    arrput(search->paths, must_format("%s" PACKAGE_SUFFIX, search->module->path));
    arrput(search->paths, must_format("%s" PACKAGE_SUFFIX, dwarf_path));
    free(dwarf_path);
}

/* It has no paths if the module has that companion already, or refers to none. */
static struct search plan_search(struct module *module, enum companion companion)
{
    struct search search = {.module = module, .companion = companion};

    if (*get_companion_fd(module, companion) >= 0)
        return search;
    struct module_elf opened = module_open(module);
    if (companion == COMPANION_DEBUG_FILE)
        plan_debug_file_search(&search, &opened);
    else if (companion == COMPANION_SUPPLEMENT)
        plan_supplement_search(&search, &opened);
    else
        plan_package_search(&search, &opened);
    module_close(&opened);
    return search;
}

static uint32_t compute_crc(int fd)
{
    uint8_t buffer[16 * KIB];
    uLong crc = 0;
    ssize_t size;

    for (off_t offset = 0; (size = pread(fd, buffer, sizeof(buffer), offset)) > 0; offset += size)
        crc = crc32(crc, buffer, (uInt)size);
    return (uint32_t)crc;
}

static bool is_same_file(int first_fd, int second_fd)
{
    struct stat first, second;

    return !fstat(first_fd, &first) && !fstat(second_fd, &second) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool is_match(const struct search *search, const struct module *candidate)
{
    const struct module *module = search->module;

    /* The debug link of an Android library has the library's own name. */
    if (is_same_file(candidate->fd, module->fd))
        return false;
    if (search->companion == COMPANION_DEBUG_FILE)
        return *module->build_id ? !strcmp(candidate->build_id, module->build_id)
                                 : compute_crc(candidate->fd) == search->expected_crc;
    /* Each unit in a package has an id of its own, which is checked when it is read. */
    if (search->companion == COMPANION_PACKAGE)
        return candidate->arch == module->arch;
    struct module_elf opened = module_open(candidate);
    char *id = *candidate->build_id ? must_strdup(candidate->build_id)
                                    : read_supplement_link(opened.elf, NULL);
    /* With DWARF 5's form, every file that refers to the supplementary one has its id too. */
    bool is_expected = id && !strcmp(id, search->expected_id) && !candidate->code_segments;
    free(id);
    module_close(&opened);
    return is_expected;
}

static void take_if_match(struct module *module, const struct search *search,
                          const struct module *candidate)
{
    int *fd = get_companion_fd(module, search->companion);

    if (*fd < 0 && candidate && is_match(search, candidate))
        *fd = fcntl(candidate->fd, F_DUPFD_CLOEXEC, 0);
}

/* Takes `fd` over. */
static void try_file(struct module *module, const struct search *search, int fd)
{
    struct module *candidate = fd < 0 ? NULL : module_new(fd, "", 0, 0);

    take_if_match(module, search, candidate);
    module_free(candidate);
}

void module_find_companions(struct module *module, int root_fd)
{
    for (enum companion companion = 0; companion < COMPANION_COUNT; companion++) {
        struct search search = plan_search(module, companion);

        array_for_each (path, search.paths) {
            try_file(module, &search, open_regular_in_root(root_fd, *path));
            try_file(module, &search, open_regular(AT_FDCWD, *path));
        }
        search_free(&search);
    }
}

bool module_lacks_companions(struct module *module)
{
    struct search supplement = plan_search(module, COMPANION_SUPPLEMENT);
    struct search package = plan_search(module, COMPANION_PACKAGE);
    bool is_lacking = supplement.paths || package.paths;

    search_free(&supplement);
    search_free(&package);
    return is_lacking;
}

void module_offer_companion(struct module *module, const struct module *candidate,
                            const char *library_name)
{
    const char *name = text_base_name(candidate->path);
    bool is_package = text_starts_with(name, library_name) &&
                      !strcmp(name + strlen(library_name), PACKAGE_SUFFIX);

    /* Neither kind has segments, which rules out nearly all files without reading them. */
    if (candidate->code_segments)
        return;
    struct search search =
        plan_search(module, is_package ? COMPANION_PACKAGE : COMPANION_SUPPLEMENT);
    if (search.paths)
        take_if_match(module, &search, candidate);
    search_free(&search);
}
