/* ART and bitmaps, for people. */
#pragma once

#include "model/java.h"
#include "view/report.h"

void print_java_totals(FILE *out, const struct model_process *process,
                       const struct java_summary *java);
/* OutOfMemoryErrors, bitmaps and dex files. */
void print_java_items(FILE *out, const struct model *model, const struct model_process *process,
                      const struct java_summary *java, const struct report_options *options);
