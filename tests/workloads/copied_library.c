/* Loads a library as bionic does in 16 KiB compatibility mode: it is read into anonymous memory, a
 * few small pages from the start, and then made executable and listed for debuggers. The library
 * must need no relocation, and its entry point is called with malloc. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "workload.h"

#define SMALL_PAGE_SIZE ((size_t)4096)
#define IMAGE_SIZE (64 * SMALL_PAGE_SIZE)

static struct link_map *find_last_link(void)
{
    const ElfW(Dyn) *entry = _DYNAMIC;

    while (entry->d_tag != DT_DEBUG)
        entry++;
    struct link_map *link = ((struct r_debug *)entry->d_un.d_ptr)->r_map;
    while (link->l_next)
        link = link->l_next;
    return link;
}

/* Returns the address of the dynamic segment. */
static void *read_segments(int fd, off_t file_offset, char *bias)
{
    const ElfW(Ehdr) *header = (const void *)bias;
    void *dynamic = NULL;

    CHECK(pread(fd, bias, SMALL_PAGE_SIZE, file_offset) > 0);
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment = ((const ElfW(Phdr) *)(bias + header->e_phoff))[i];

        if (segment.p_type == PT_DYNAMIC)
            dynamic = bias + segment.p_vaddr;
        if (segment.p_type == PT_LOAD)
            CHECK(pread(fd, bias + segment.p_vaddr, segment.p_filesz,
                        file_offset + (off_t)segment.p_offset) >= 0);
    }
    return dynamic;
}

/* arguments: FILE OFFSET LISTED_PATH. It waits before the call, and after it. */
FRAME static void load_and_call(char **arguments)
{
    static struct link_map link;
    char *image =
        mmap(NULL, IMAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(image != MAP_FAILED);
    char *bias = image + 3 * SMALL_PAGE_SIZE;
    link.l_ld = read_segments(open(arguments[0], O_RDONLY), (off_t)number(arguments[1]), bias);
    link.l_addr = (ElfW(Addr))bias;
    link.l_name = arguments[2];
    CHECK(!mprotect(image, IMAGE_SIZE, PROT_READ | PROT_EXEC));
    struct link_map *last = find_last_link();
    /* bionic keeps its list read-only. */
    char *next_field = (char *)&last->l_next;
    CHECK(!mprotect(next_field - (size_t)next_field % SMALL_PAGE_SIZE, 1, PROT_READ | PROT_WRITE));
    last->l_next = &link;

    /* An inline hook makes a page writable, which splits the mapping. */
    size_t entry = ((const ElfW(Ehdr) *)bias)->e_entry;
    CHECK(!mprotect(bias + entry - entry % SMALL_PAGE_SIZE, 1, PROT_READ | PROT_WRITE | PROT_EXEC));
    wait_for_go();
    ((void (*)(void *(*)(size_t)))(bias + entry))(malloc);
    wait_for_go();
    /* glibc's exit would look at the entry. */
    _exit(0);
}

WORKLOAD_MAIN(SCENARIO(load_and_call))
