#include "top/source.h"

#include <fnmatch.h>

#include "proc/proc.h"

static bool matches(const struct source *source, const struct summary *summary, const char **globs)
{
    bool is_running = !source->is_file && !summary->record.ending;

    array_for_each (glob, globs) {
        if (!fnmatch(*glob, summary->name, 0) ||
            (is_running && proc_name_matches((pid_t)summary->record.pid, *glob)))
            return true;
    }
    return false;
}

const char *source_summaries(struct source *source, struct summary **summaries)
{
    const struct selection *selection = &source->selection;
    const char *problem = source->kind->summaries(source, summaries);
    size_t kept = 0;

    array_for_each (summary, *summaries) {
        bool is_included = (!selection->pids && !selection->names) ||
                           selection_has_pid(selection, (pid_t)summary->record.pid) ||
                           matches(source, summary, selection->names);

        if (is_included && !matches(source, summary, selection->excluded))
            (*summaries)[kept++] = *summary;
    }
    arrsetlen(*summaries, kept);
    return problem;
}
