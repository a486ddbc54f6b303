#include "symbols/link_map.h"

#include <elf.h>
#include <unistd.h>

#include "base/byte_reader.h"
#include "base/containers.h"
#include "proc/proc.h"

/* The target may change or damage the list, so nothing in it is trusted, not even that it ends. */
constexpr size_t MAX_LIBRARIES = 16384;
constexpr size_t MAX_TABLE_SIZE = 8192;

/* The words of struct link_map, which are the same for bionic, glibc and musl. */
enum link_word {
    LINK_BIAS,
    LINK_PATH,
    LINK_DYNAMIC,
    LINK_NEXT,
    LINK_WORD_COUNT
};

struct target_memory {
    int fd;
    const struct abi *abi;
};

static bool read_words(struct target_memory memory, uint64_t address, uint64_t *words, size_t count)
{
    uint8_t bytes[LINK_WORD_COUNT * sizeof(uint64_t)] = {0};
    size_t size = count * memory.abi->word_size;
    struct byte_reader reader = byte_reader_create(bytes, size, 0);

    if (pread(memory.fd, bytes, size, (off_t)(address & memory.abi->pointer_mask)) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < count; i++)
        words[i] = read_unsigned(&reader, memory.abi->word_size);
    return true;
}

/* The auxiliary vector and the dynamic segment are both pairs of words that end at a tag of 0. */
static uint64_t find_tag(struct byte_reader table, size_t word_size, uint64_t expected_tag)
{
    for (uint64_t tag; (tag = read_unsigned(&table, word_size));) {
        uint64_t value = read_unsigned(&table, word_size);

        if (tag == expected_tag)
            return value;
    }
    return 0;
}

/* Reads as much of MAX_TABLE_SIZE as is mapped. */
static struct byte_reader read_table(int fd, uint64_t offset, uint8_t buffer[MAX_TABLE_SIZE])
{
    ssize_t size = pread(fd, buffer, MAX_TABLE_SIZE, (off_t)offset);

    return byte_reader_create(buffer, size > 0 ? (size_t)size : 0, 0);
}

/* The address of the program's dynamic segment, or 0. */
static uint64_t find_dynamic_segment(pid_t tid, struct target_memory memory)
{
    size_t word_size = memory.abi->word_size;
    size_t header_size = word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
    char *path = must_format("/proc/%d/auxv", tid);
    size_t size = 0;
    char *contents = read_whole_file(path, &size);
    struct byte_reader vector = byte_reader_create(contents, contents ? size : 0, 0);
    uint64_t headers_address = find_tag(vector, word_size, AT_PHDR);
    uint64_t header_count = find_tag(vector, word_size, AT_PHNUM);
    uint8_t buffer[MAX_TABLE_SIZE];
    struct byte_reader headers = read_table(memory.fd, headers_address, buffer);
    uint64_t bias = 0;
    uint64_t dynamic = 0;

    free(contents);
    free(path);
    for (; header_count && byte_reader_has_more(&headers); header_count--) {
        struct byte_reader header = byte_reader_split(&headers, header_size);
        /* In both classes the type is in the first word, and the address is the third. */
        uint32_t type = (uint32_t)read_unsigned(&header, word_size);

        byte_reader_skip(&header, word_size);
        if (type == PT_PHDR)
            bias = headers_address - read_unsigned(&header, word_size);
        else if (type == PT_DYNAMIC)
            dynamic = read_unsigned(&header, word_size);
    }
    return dynamic ? bias + dynamic : 0;
}

char *link_map_find_library(pid_t tid, int memory_fd, const struct abi *abi, uint64_t address,
                            uint64_t *bias)
{
    struct target_memory memory = {memory_fd, abi};
    uint8_t buffer[MAX_TABLE_SIZE];
    struct byte_reader dynamic = read_table(memory_fd, find_dynamic_segment(tid, memory), buffer);
    uint64_t r_debug = find_tag(dynamic, abi->word_size, DT_DEBUG);
    uint64_t link[LINK_WORD_COUNT] = {0};

    /* The first entry follows the version number. */
    read_words(memory, r_debug + abi->word_size, &link[LINK_NEXT], 1);
    for (size_t i = 0; i < MAX_LIBRARIES && link[LINK_NEXT]; i++) {
        if (!read_words(memory, link[LINK_NEXT], link, LINK_WORD_COUNT))
            return NULL;
        if (address < link[LINK_BIAS] || address >= link[LINK_DYNAMIC])
            continue;
        struct byte_reader text =
            read_table(memory_fd, link[LINK_PATH] & abi->pointer_mask, buffer);
        const char *path = read_string(&text);

        *bias = link[LINK_BIAS];
        if (*path)
            return must_strdup(path);
    }
    return NULL;
}
