#pragma once

#include "model/model.h"

/* Restores the names and lines of the model's Java frames, by the R8 mapping at `path`, and takes
 * the frames of methods that R8 made up out of its stacks. Every stack keeps its id. */
int deobfuscate(const char *path, struct model *model);
