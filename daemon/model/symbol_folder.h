#pragma once

#include "model/model.h"

/* Names the model's frames from the unstripped libraries and debug files under a folder. Only a
 * file with the same build id is used: another build would give wrong names. */
int symbol_folder_apply(const char *folder, struct model *model);
