#include "symbols/signal_trampoline.h"

#include <string.h>

#include "base/containers.h"

#define CODE(bytes) sizeof(bytes) - 1, bytes

/* Each loads the number of rt_sigreturn or sigreturn, and makes the system call. Debuggers match
 * the same bytes, so every libc and kernel keeps to them. */
static const struct {
    enum arch arch;
    size_t size;
    const char *bytes;
} trampolines[] = {
    {ARCH_X86_64, CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")},
    {ARCH_I386, CODE("\xb8\xad\x00\x00\x00\xcd\x80")},
    {ARCH_I386, CODE("\x58\xb8\x77\x00\x00\x00\xcd\x80")},
    {ARCH_ARM64, CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4")},
    {ARCH_ARM, CODE("\xad\x70\xa0\xe3\x00\x00\x00\xef")},
    {ARCH_ARM, CODE("\x77\x70\xa0\xe3\x00\x00\x00\xef")},
    /* Thumb, with a wide and with a narrow move. */
    {ARCH_ARM, CODE("\x4f\xf0\xad\x07\x00\xdf")},
    {ARCH_ARM, CODE("\x4f\xf0\x77\x07\x00\xdf")},
    {ARCH_ARM, CODE("\xad\x27\x00\xdf")},
    {ARCH_ARM, CODE("\x77\x27\x00\xdf")},
};

bool is_signal_trampoline(const struct module *module, uint64_t address)
{
    uint8_t code[16];
    size_t size = module->is_java ? 0 : module_read_code(module, address, code, sizeof(code));

    for (size_t i = 0; i < COUNT_OF(trampolines); i++) {
        if (trampolines[i].arch == module->arch && trampolines[i].size <= size &&
            !memcmp(code, trampolines[i].bytes, trampolines[i].size))
            return true;
    }
    return false;
}
