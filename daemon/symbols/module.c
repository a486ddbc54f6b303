#include "symbols/module.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/section.h"

/* Real files have a handful, and telling them apart takes time that grows with the square. */
constexpr size_t MAX_LOAD_SEGMENTS = 256;

static uint64_t modified_ns(int fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    return (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

static char *build_id_of(Elf *elf)
{
    const void *build_id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &build_id);

    return text_hex(build_id, size > 0 && size <= NAME_MAX ? (size_t)size : 0);
}

/* For a file that has been written to, or perhaps only touched. Takes `elf` over. */
static Elf *keep_if_same_build(const struct module *module, Elf *elf)
{
    char *build_id = build_id_of(elf);
    bool is_same = *build_id && module->build_id && !strcmp(build_id, module->build_id);

    free(build_id);
    if (!is_same)
        elf_end(elf);
    return is_same ? elf : NULL;
}

struct module_elf module_open(const struct module *module)
{
    struct module_elf opened = {0};

    if (module->image) {
        opened.elf = elf_memory((char *)module->image, module->size);
        return opened;
    }
    if (module->debug_fd >= 0)
        opened.debug = elf_begin(module->debug_fd, ELF_C_READ, NULL);
    bool has_changed = modified_ns(module->fd) != module->modified_ns;
    /* Read, not mapped: a library that is overwritten in place must not bring us a SIGBUS. */
    if (!module->archive_start) {
        opened.elf = elf_begin(module->fd, ELF_C_READ, NULL);
        opened.elf = has_changed ? keep_if_same_build(module, opened.elf) : opened.elf;
        return opened;
    }
    if (has_changed)
        return opened;
    size_t size = module->archive_start + module->size;
    char *archive = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, module->fd, 0);
    if (archive != MAP_FAILED) {
        opened.mapping = archive;
        opened.mapping_size = size;
        opened.elf = elf_memory(archive + module->archive_start, module->size);
    }
    return opened;
}

void module_close(struct module_elf *opened)
{
    elf_end(opened->elf);
    elf_end(opened->debug);
    if (opened->mapping)
        munmap(opened->mapping, opened->mapping_size);
    *opened = (struct module_elf){0};
}

Elf *module_get_dwarf_file(const struct module_elf *opened)
{
    if (section_exists(opened->debug, ".debug_info"))
        return opened->debug;
    return section_exists(opened->elf, ".debug_info") ? opened->elf : NULL;
}

/* What the dynamic segment says about the role of a file. */
struct dynamic_flags {
    bool has_soname;
    bool has_dependencies;
    bool is_program;
};

static struct dynamic_flags read_dynamic_flags(Elf *elf, const GElf_Phdr *dynamic)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
    struct dynamic_flags flags = {0};
    GElf_Dyn entry;

    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        flags.has_soname |= entry.d_tag == DT_SONAME;
        flags.has_dependencies |= entry.d_tag == DT_NEEDED;
        flags.is_program |= entry.d_tag == DT_DEBUG;
        flags.is_program |= entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE;
    }
    return flags;
}

static bool exports_symbol(Elf *elf, const char *expected_name)
{
    Elf_Scn *section = elf_section_named(elf, ".dynsym");
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getshdr(section, &header) && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

        if (name && symbol.st_shndx != SHN_UNDEF && !strcmp(name, expected_name))
            return true;
    }
    return false;
}

static bool describe(struct module *module, Elf *elf)
{
    struct dynamic_flags flags = {0};
    bool has_interpreter = false;
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!elf || !gelf_getehdr(elf, &header))
        return false;
    module->arch = arch_of_elf_machine(header.e_machine);
    /* On 32-bit ARM the low bit marks Thumb code. */
    module->entry = module->arch == ARCH_ARM ? header.e_entry & ~1ULL : header.e_entry;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && arrlenu(module->load_segments) == MAX_LOAD_SEGMENTS)
            continue;
        if (segment.p_type == PT_LOAD)
            arrput(module->load_segments, segment);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            arrput(module->code_segments, segment);
        else if (segment.p_type == PT_DYNAMIC)
            flags = read_dynamic_flags(elf, &segment);
        has_interpreter |= segment.p_type == PT_INTERP;
    }
    bool is_shared_object = header.e_type == ET_DYN && !flags.is_program;
    /* A loader is known by the function that it exports for a debugger's breakpoint. The linkers of
     * Android 6 and 8.0 have no soname, and the 32-bit one of Android 6 names an interpreter. */
    if (is_shared_object && !flags.has_dependencies) {
        module->is_bionic_linker = exports_symbol(elf, "rtld_db_dlactivity");
        module->is_loader = module->is_bionic_linker || exports_symbol(elf, "_dl_debug_state");
    }
    module->is_library =
        flags.has_soname || module->is_loader || (is_shared_object && !has_interpreter);
    module->build_id = build_id_of(elf);
    return true;
}

static struct module *keep_if_elf(struct module *module)
{
    struct module_elf opened = module_open(module);
    bool is_elf = describe(module, opened.elf);

    module_close(&opened);
    if (is_elf)
        return module;
    module_free(module);
    return NULL;
}

struct module *module_new(int fd, const char *path, uint64_t archive_start, uint64_t size)
{
    struct module *module = NEW(struct module);

    *module = (struct module){
        .path = must_strdup(path),
        .fd = fd,
        .is_java = text_ends_with(path, ".oat") || text_ends_with(path, ".odex"),
        .debug_fd = -1,
        .supplement_fd = -1,
        .package_fd = -1,
        .archive_start = archive_start,
        .size = size,
        .modified_ns = modified_ns(fd),
    };
    return keep_if_elf(module);
}

static struct module *new_java_module(int fd, const char *path, uint64_t size, bool is_dex)
{
    struct module *module = NEW(struct module);

    *module = (struct module){
        .path = must_strdup(path),
        .build_id = is_dex ? must_strdup("") : NULL,
        .fd = fd,
        .is_dex = is_dex,
        .is_java = true,
        .debug_fd = -1,
        .supplement_fd = -1,
        .package_fd = -1,
        .size = size,
    };
    return module;
}

struct module *module_of_image(uint8_t *image, size_t size, const char *path, bool is_dex)
{
    struct module *module = new_java_module(-1, path, size, is_dex);

    module->image = image;
    return is_dex ? module : keep_if_elf(module);
}

struct module *module_of_dex_file(int fd, const char *path, uint64_t start, uint64_t size)
{
    struct module *module = new_java_module(fd, path, size, true);

    module->archive_start = start;
    return module;
}

uint8_t *module_read_dex(const struct module *module)
{
    uint8_t *bytes = malloc(module->size);

    if (bytes && module->image)
        return memcpy(bytes, module->image, module->size);
    if (bytes && pread(module->fd, bytes, module->size, (off_t)module->archive_start) ==
                     (ssize_t)module->size)
        return bytes;
    free(bytes);
    return NULL;
}

void module_free(struct module *module)
{
    if (!module)
        return;
    for (enum annex annex = 0; annex < ANNEX_COUNT; annex++) {
        if (module->annexes[annex].free)
            module->annexes[annex].free(module->annexes[annex].contents);
    }
    if (!module->image)
        close(module->fd);
    free(module->image);
    int companion_fds[] = {module->debug_fd, module->supplement_fd, module->package_fd};
    for (size_t i = 0; i < COUNT_OF(companion_fds); i++) {
        if (companion_fds[i] >= 0)
            close(companion_fds[i]);
    }
    arrfree(module->load_segments);
    arrfree(module->code_segments);
    free(module->path);
    free(module->build_id);
    free(module);
}

const struct module *module_hold(const struct module *module)
{
    if (module)
        ((struct module *)module)->users++;
    return module;
}

void module_release(const struct module *module)
{
    if (module)
        ((struct module *)module)->users--;
}

struct module_annex *module_annex(const struct module *module, enum annex annex)
{
    return &((struct module *)module)->annexes[annex];
}

const struct module *module_set_keep(struct module_set *set, const struct module *module)
{
    if (module && hmgeti(set->held, module) < 0)
        hmputs(set->held, (typeof(*set->held)){module});
    else
        module_release(module);
    return module;
}

void module_set_clear(struct module_set *set)
{
    map_for_each (module, set->held)
        module_release(module->key);
    hmfree(set->held);
}

bool module_segment_bias(const struct module *module, const GElf_Phdr *segment, uint64_t start,
                         uint64_t size, uint64_t offset, uint64_t *bias)
{
    uint64_t segment_offset = module->archive_start + segment->p_offset;

    if (segment_offset >= offset + size || offset >= segment_offset + segment->p_filesz)
        return false;
    *bias = start - offset + segment_offset - segment->p_vaddr;
    return true;
}

bool module_load_bias(const struct module *module, uint64_t start, uint64_t size, uint64_t offset,
                      uint64_t *bias)
{
    array_for_each (segment, module->code_segments) {
        if (module_segment_bias(module, segment, start, size, offset, bias))
            return true;
    }
    return false;
}

static const GElf_Phdr *segment_at(const struct module *module, uint64_t address)
{
    array_for_each (segment, module->code_segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool module_file_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
    const GElf_Phdr *segment = segment_at(module, address);

    if (segment)
        *offset = module->archive_start + segment->p_offset + address - segment->p_vaddr;
    return segment != NULL;
}

size_t module_read_code(const struct module *module, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset;

    if (!module_file_offset(module, address, &offset))
        return 0;
    ssize_t got = pread(module->fd, bytes, size, (off_t)offset);
    return got > 0 ? (size_t)got : 0;
}

Elf_Scn *elf_section_named(Elf *elf, const char *name)
{
    size_t names;
    GElf_Shdr header;

    if (!elf || elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            !strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
            return section;
    }
    return NULL;
}
