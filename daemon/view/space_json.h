#pragma once

#include <jansson.h>

#include "model/model.h"

/* A process's "va": null if its address space was not measured. */
json_t *space_json(const struct model *model, const struct model_process *process);
/* Each change of risk, whatever its subject. */
json_t *alerts_json(const struct model *model, const struct model_process *process);
