#pragma once

#include "model/model.h"

/* The records that rebuild this model from nothing, as an array for the caller to arrfree. */
uint8_t *model_keyframe(const struct model *model);
