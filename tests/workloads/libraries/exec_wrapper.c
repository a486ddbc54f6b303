/* Wraps exec functions, as fakechroot and sandboxes do. Each ends the process with its own status.
 */
#include <unistd.h>

int execve(const char *, char *const[], char *const[])
{
    _exit(11);
}

int execv(const char *, char *const[])
{
    _exit(12);
}

int execvpe(const char *, char *const[], char *const[])
{
    _exit(13);
}

int execvp(const char *, char *const[])
{
    _exit(14);
}
