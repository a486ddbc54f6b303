/* The word size and linking of a program, for the daemon and for the sampler. The includer declares
 * open(), read(), close(), access(), getenv() and their flags, since the sampler has no C library's
 * headers. */
#pragma once

/* Enough for a `#!` line, and for the first 16 program headers of an ELF file. */
constexpr int PROGRAM_HEAD_SIZE = 1024;
/* The kernel's own limit on scripts that interpret scripts. */
constexpr int MAX_INTERPRETER_DEPTH = 5;
constexpr int MAX_PATH_SIZE = 4096;
#define DEFAULT_SEARCH_PATH "/system/bin:/bin:/usr/bin"

struct program_type {
    unsigned bits; /* 32 or 64; 0 if it is no program */
    bool is_static;
};

/* `head` is the first `size` bytes of a little-endian ELF file. */
static inline struct program_type parse_elf_head(const unsigned char *head, size_t size)
{
    constexpr int interpreter_type = 3; /* PT_INTERP */
    bool is_32_bit = head[4] == 1;
    const unsigned char *table_field = head + (is_32_bit ? 28 : 32);
    const unsigned char *count_field = head + (is_32_bit ? 44 : 56);
    size_t offset = table_field[0] | table_field[1] << 8, entry_size = is_32_bit ? 32 : 56;
    size_t end = offset + entry_size * (count_field[0] | count_field[1] << 8);
    /* A table that lies further on has been moved to give a dynamic program another loader. */
    bool is_static = !table_field[2] && !table_field[3] && end <= size;

    for (; is_static && offset < end; offset += entry_size)
        is_static = head[offset] != interpreter_type || head[offset + 3];
    return (struct program_type){is_32_bit ? 32 : 64, is_static};
}

/* Ends the interpreter's path in a `#!` line, and returns it. */
static inline const char *parse_interpreter(char *line)
{
    char *start = line + 2;

    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = '\0';
    return start;
}

/* For a script it is the interpreter's. */
static inline struct program_type get_program_type(const char *path)
{
    constexpr long elf_header_size = 64;
    char head[PROGRAM_HEAD_SIZE + 1];

    for (int depth = 0; depth <= MAX_INTERPRETER_DEPTH; depth++) {
        int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0)
            break;
        long size = read(fd, head, PROGRAM_HEAD_SIZE);
        close(fd);
        if (size >= elf_header_size && head[0] == '\177' && head[1] == 'E' && head[2] == 'L' &&
            head[3] == 'F')
            return parse_elf_head((const unsigned char *)head, (size_t)size);
        if (size < 3 || head[0] != '#' || head[1] != '!')
            break;
        head[size] = '\0';
        path = parse_interpreter(head);
    }
    return (struct program_type){0};
}

/* The same for the program that execvp() finds for `command`. */
static inline struct program_type get_command_type(const char *command)
{
    const char *directories = getenv("PATH") ?: DEFAULT_SEARCH_PATH;
    char path[MAX_PATH_SIZE];

    for (const char *at = command; *at; at++) {
        if (*at == '/')
            return get_program_type(command);
    }
    do {
        size_t length = 0;

        for (; *directories && *directories != ':'; directories++) {
            if (length < sizeof(path) - 2)
                path[length++] = *directories;
        }
        /* An empty entry is the working directory. */
        if (length)
            path[length++] = '/';
        for (const char *at = command; *at && length < sizeof(path) - 1; at++)
            path[length++] = *at;
        path[length] = '\0';
        if (access(path, X_OK))
            continue;
        struct program_type type = get_program_type(path);
        if (type.bits)
            return type;
    } while (*directories++);
    return (struct program_type){0};
}
