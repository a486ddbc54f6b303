#include "capture/translation.h"

#include <unistd.h>

#include "base/containers.h"
#include "event.h"

/* Every translator keeps its ARM system libraries here. The translator itself is loaded into all
 * apps, and so proves nothing. */
static const char *const arm_folders[] = {"/system/lib/arm/", "/system/lib64/arm64/"};

bool has_arm_translator(void)
{
    return KERNEL_IS_X86 && (!access(arm_folders[0], F_OK) || !access(arm_folders[1], F_OK));
}

bool runs_translated_arm(const struct maps *maps)
{
    array_for_each (mapping, maps->entries) {
        if (strstr(mapping->name, arm_folders[0]) || strstr(mapping->name, arm_folders[1]))
            return KERNEL_IS_X86;
    }
    return false;
}
