/* ARM apps on an x86 emulator, which runs them through a binary translator. */
#pragma once

#include "proc/maps.h"

#define TRANSLATED_ARM_EXPLANATION                                                            \
    "ARM code runs translated, so stacks show the translator instead of it, and the address " \
    "space is not that of a phone: use an x86 build of the app, or an ARM image or device"

bool has_arm_translator(void);
bool runs_translated_arm(const struct maps *maps);
