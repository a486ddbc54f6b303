/* Which processes of a trace deserve a full page. A build or a script leaves thousands. */
#pragma once

#include "model/model.h"

/* A flag for each process, by its index in the model, for the caller to free. */
bool *prominent_processes(const struct model *model);
