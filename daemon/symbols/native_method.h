#pragma once

#include <gelf.h>
#include <stdint.h>

/* The function that a library's JNINativeMethod table gives for a Java method's name; 0 if none. */
uint64_t find_native_method(Elf *elf, const char *name);
