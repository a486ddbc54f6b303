#pragma once

#include <jansson.h>

#include "model/model.h"

/* Sets a process's "java", "bitmaps", "jni" and "dex". */
void java_json(json_t *object, const struct model *model, const struct model_process *process);
