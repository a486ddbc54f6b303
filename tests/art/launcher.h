#pragma once

#include <jni.h>
#include <stddef.h>

/* Overwrites code, and leaves its pages as it found them. */
void patch_code(void *at, const void *code, size_t size);
/* Hooks AddGlobalRef and DeleteGlobalRef inline, as monitoring libraries do. */
void hook_references(void);
/* Debian's ART 14 does not start without this. */
void mend_art_14(void);
