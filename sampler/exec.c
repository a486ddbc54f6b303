/* bionic has no $LIB in LD_PRELOAD, and will not start a program with a library of the other word
 * size there. So the exec functions pass on the right one, and none to a static program, which
 * could not do the same for its children. From Android 14 none of them calls another's symbol, but
 * posix_spawn, system and popen still do.
 *
 * They may run between vfork and exec, so they write only to their own stack. */
#include <stdarg.h>

#include "next.h"
#include "program_type.h"

#define PRELOAD_PREFIX "LD_PRELOAD="
#if __SIZEOF_POINTER__ == 8
#define OWN_PATH_END "/64/" SAMPLER_LIBRARY
#define OTHER_DIRECTORY "32"
#else
#define OWN_PATH_END "/32/" SAMPLER_LIBRARY
#define OTHER_DIRECTORY "64"
#endif

typedef int exec_function(const char *program, char *const arguments[], char *const environment[]);

static exec_function *next_execve, *next_execvpe;
static int (*next_execv)(const char *path, char *const arguments[]);
static int (*next_execvp)(const char *command, char *const arguments[]);
static int (*next_fexecve)(int fd, char *const arguments[], char *const environment[]);

void exec_start(void)
{
    next_execve = next_function("execve");
    next_execvpe = next_function("execvpe");
    next_execv = next_function("execv");
    next_execvp = next_function("execvp");
    next_fexecve = next_function("fexecve");
}

static bool has_prefix(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return !*prefix;
}

/* Returns the offset of "32" or "64" in `variable`, or 0 unless it preloads this library. */
static size_t find_own_directory(const char *variable)
{
    if (!has_prefix(variable, PRELOAD_PREFIX))
        return 0;
    for (size_t offset = 0; variable[offset]; offset++) {
        if (has_prefix(variable + offset, OWN_PATH_END))
            return offset + 1;
    }
    return 0;
}

/* What must happen to one variable of the environment. */
struct preload_change {
    char *const *variable; /* NULL if nothing must */
    bool removes_library;  /* or else it is replaced by that of the other word size */
};

static struct preload_change find_preload_change(bool searches_path, const char *program,
                                                 char *const environment[])
{
    for (size_t i = 0; program && environment && environment[i]; i++) {
        if (!find_own_directory(environment[i]))
            continue;
        struct program_type type =
            searches_path ? get_command_type(program) : get_program_type(program);
        bool removes_library = type.is_static && is_bionic();

        if (removes_library || (type.bits && type.bits != sizeof(void *) * 8))
            return (struct preload_change){&environment[i], removes_library};
    }
    return (struct preload_change){0};
}

static bool is_separator(char character)
{
    return character == ':' || character == ' ';
}

/* Removes the path around `offset`, and returns whether another is left. The linker of Android 6
 * reads past the end of a value that is empty or ends in a separator. */
static bool remove_path(char *preload, size_t offset)
{
    char *value = preload + sizeof(PRELOAD_PREFIX) - 1, *start = preload + offset;
    const char *end = start;

    while (start > value && !is_separator(start[-1]))
        start--;
    while (*end && !is_separator(*end))
        end++;
    while (is_separator(*end))
        end++;
    while (*end)
        *start++ = *end++;
    while (start > value && is_separator(start[-1]))
        start--;
    *start = '\0';
    return start > value;
}

static int exec_with_change(exec_function *exec, const char *program, char *const arguments[],
                            char *const environment[], struct preload_change change)
{
    const char *preload = *change.variable;
    size_t variable_count = 0, length = 0, offset = find_own_directory(preload);

    while (environment[variable_count])
        variable_count++;
    while (preload[length])
        length++;
    char *new_environment[variable_count + 1], new_preload[length + 1];

    for (size_t i = 0; i <= variable_count; i++)
        new_environment[i] = environment[i];
    for (size_t i = 0; i <= length; i++)
        new_preload[i] = preload[i];
    new_preload[offset] = OTHER_DIRECTORY[0];
    new_preload[offset + 1] = OTHER_DIRECTORY[1];
    size_t index = (size_t)(change.variable - environment);

    new_environment[index] = new_preload;
    if (change.removes_library && !remove_path(new_preload, offset)) {
        for (size_t i = index; i < variable_count; i++)
            new_environment[i] = environment[i + 1];
    }
    return exec(program, arguments, new_environment);
}

/* Unless the library must change, the call goes on to the function that takes the same parameters,
 * which another preloaded library may wrap. Without `has_environment`, `environment` is environ. */
static int exec_program(bool searches_path, bool has_environment, const char *program,
                        char *const arguments[], char *const environment[])
{
    next_start();
    exec_function *exec = searches_path ? next_execvpe : next_execve;
    struct preload_change change = find_preload_change(searches_path, program, environment);

    if (change.variable)
        return exec_with_change(exec, program, arguments, environment, change);
    if (!has_environment)
        return (searches_path ? next_execvp : next_execv)(program, arguments);
    return exec(program, arguments, environment);
}

/* `rest` holds the arguments after `first` up to a NULL, and then perhaps the environment. */
static int exec_with_list(bool searches_path, bool has_environment, const char *program,
                          const char *first, va_list rest)
{
    size_t count = 0;
    va_list counted;

    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *arguments[count + 1];

    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_program(searches_path, has_environment, program, arguments,
                        has_environment ? va_arg(rest, char **) : environ);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_program(false, true, path, arguments, environment);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_program(false, false, path, arguments, environ);
}

EXPORT int execvpe(const char *command, char *const arguments[], char *const environment[])
{
    return exec_program(true, true, command, arguments, environment);
}

EXPORT int execvp(const char *command, char *const arguments[])
{
    return exec_program(true, false, command, arguments, environ);
}

/* bionic's own runs the same path. Before Android 9 it has none. */
EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
    static const char directory[] = "/proc/self/fd/";
    char buffer[sizeof(directory) + sizeof("4294967295")], *path = buffer + sizeof(buffer);
    unsigned digits = (unsigned)fd;

    *--path = '\0';
    do
        *--path = (char)('0' + digits % 10);
    while (digits /= 10);
    for (size_t length = sizeof(directory) - 1; length; length--)
        *--path = directory[length - 1];
    next_start();
    if (next_fexecve && !find_preload_change(false, path, environment).variable)
        return next_fexecve(fd, arguments, environment);
    return exec_program(false, true, path, arguments, environment);
}

#define DEFINE_LIST_EXEC(name, searches_path, has_environment)                             \
    EXPORT int name(const char *program, const char *first, ...)                           \
    {                                                                                      \
        va_list rest;                                                                      \
                                                                                           \
        va_start(rest, first);                                                             \
        int result = exec_with_list(searches_path, has_environment, program, first, rest); \
        va_end(rest);                                                                      \
        return result;                                                                     \
    }

DEFINE_LIST_EXEC(execl, false, false)
DEFINE_LIST_EXEC(execle, false, true)
DEFINE_LIST_EXEC(execlp, true, false)
