#include "capture/sampler_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/text.h"
#include "proc/proc.h"
#include "program_type.h"
#include "sample.h"

static const unsigned char sampler_32[] = {
#embed "32/libmemtraced.so"
};
static const unsigned char sampler_64[] = {
#embed "64/libmemtraced.so"
};

static bool is_android(void)
{
    return !access("/system/bin/linker", F_OK) || !access("/system/bin/linker64", F_OK);
}

/* On Android it is short, since it must fit in a system property. */
const char *sampler_default_folder(void)
{
    return is_android() ? "/data/local/tmp/sampler" : "/var/lib/memtraced-sampler";
}

/* Whoever can write to it can run code in every process that is sampled. */
static int make_folder(const char *path)
{
    struct stat status;

    if (!mkdir(path, 0755) ? chmod(path, 0755) : errno != EEXIST)
        return log_errno("cannot make %s", path);
    if (lstat(path, &status) || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return log_error(
            -EPERM, "cannot use %s: it must be a folder that only we can write to, and no link",
            path);
    return 0;
}

static int write_library(const char *folder, const char *below, unsigned bits)
{
    const unsigned char *start = bits == 32 ? sampler_32 : sampler_64;
    size_t size = bits == 32 ? sizeof(sampler_32) : sizeof(sampler_64), old_size = 0;
    char *inner = must_format("%s/%s", folder, below),
         *path = must_format("%s/" SAMPLER_LIBRARY, inner);
    int error = make_folder(inner);
    char *old = error ? NULL : read_whole_file(path, &old_size);

    /* One that is the same keeps its inode, and on Android its label. */
    if (!error && (!old || old_size != size || memcmp(old, start, size) != 0) &&
        (error = output_file_replace(path, 0644, start, size)))
        log_error(error, "cannot write %s: %s", path, strerror(-error));
    free(old);
    free(path);
    free(inner);
    return error;
}

char *sampler_install(const char *folder, unsigned bits)
{
    struct stat status;
    bool keeps_64_bits_apart = !lstat("/usr/lib64/libc.so.6", &status) &&
                               !lstat("/usr/lib64", &status) && S_ISDIR(status.st_mode);
    /* What glibc's loaders put in the place of $LIB. */
    const struct {
        const char *below;
        unsigned bits;
    } places[] = {{"32", 32},
                  {"64", 64},
                  {"lib", keeps_64_bits_apart ? 32 : 64},
                  {"lib32", 32},
                  {"lib64", 64},
                  {"lib/" MULTIARCH_32, 32},
                  {"lib/" MULTIARCH_64, 64}};

    if (strpbrk(folder, " :$")) {
        log_error(0, "LD_PRELOAD cannot name %s, which has a space, a colon or a dollar sign in it",
                  folder);
        return NULL;
    }
    int error = make_folder(folder);
    for (size_t i = 0; i < (is_android() ? 2 : COUNT_OF(places)) && !error; i++)
        error = write_library(folder, places[i].below, places[i].bits);
    return error ? NULL
                 : must_format("%s/%s/" SAMPLER_LIBRARY, folder,
                               !is_android() ? "$LIB"
                               : bits == 32  ? "32"
                                             : "64");
}

int sampler_preload(const char *command, uint64_t interval)
{
    struct program_type type = get_command_type(command);

    /* It would pass the library on unchanged, and a child of the other word size could not start.
     */
    if (type.is_static && is_android())
        return 0;
    char *library = sampler_install(sampler_default_folder(), type.bits ?: sizeof(void *) * 8);
    const char *others = getenv("LD_PRELOAD") ?: "";

    if (!library)
        return -EIO;
    char *preload = must_format("%s%s%s", library, *others ? ":" : "", others),
         *setting = must_format("%" PRIu64, interval);
    setenv("LD_PRELOAD", preload, 1);
    setenv(SAMPLER_VARIABLE, setting, 1);
    free(setting);
    free(preload);
    free(library);
    return 0;
}
