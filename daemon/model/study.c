#include "model/study.h"

#include <fnmatch.h>

#include "base/containers.h"
#include "base/log.h"
#include "model/deobfuscation.h"
#include "model/load.h"
#include "model/symbol_folder.h"

bool study_has_process(const struct study *study, const struct model_process *process)
{
    const struct question *question = study->question;
    bool is_chosen = !question->pids && !question->names;

    array_for_each (pid, question->pids)
        is_chosen |= (uint64_t)*pid == process->record.pid;
    array_for_each (glob, question->names)
        is_chosen |= !fnmatch(*glob, process->name, 0);
    return is_chosen;
}

bool study_has_kind(const struct study *study, const struct model_process *process, enum kind kind)
{
    const struct question *question = study->question;

    return (!question->kinds || question->kinds >> kind & 1) &&
           (!question->at_peak || kind == KIND_NATIVE) && model_measures(process, kind);
}

bool study_is_complete(const struct study *study)
{
    return model_is_complete(study->model) &&
           (!study->base || model_is_complete(study->base->model));
}

static struct study *load(const char *path, const struct question *question, struct history history)
{
    struct study *study = NEW(struct study);

    *study = (struct study){.question = question, .path = path, .history = history};
    study->history.since = question->since;
    study->model = model_load(path, question->at, &study->history);
    bool is_ready = study->model &&
                    !(question->symbols && symbol_folder_apply(question->symbols, study->model));
    if (is_ready && question->since != NO_TIME &&
        question->since > study->model->tick.time + NS_PER_SECOND / 2)
        is_ready = log_error(0, "--since %s is past the end of %s, at %s",
                             format_duration(question->since).text, path,
                             format_duration(study->model->tick.time).text);
    if (!is_ready)
        study_free(study);
    return is_ready ? study : NULL;
}

static void mark_same_builds(struct study *study, const struct model *other)
{
    struct {
        char *key;
        bool value;
    } *builds = NULL;

    array_for_each (module, other->modules)
        shput(builds, module->build_id, *module->build_id != '\0');
    array_for_each (module, study->model->modules)
        arrput(study->has_same_build, shget(builds, module->build_id));
    shfree(builds);
}

/* By name, in the order they began. If as many are left over on each side, they were renamed. */
static void find_partners(struct study *study)
{
    const struct model *base = study->base->model;
    uint32_t *ours = NULL, *theirs = NULL;
    struct {
        char *key;
        uint32_t *value; /* the latest first */
    } *waiting = NULL;

    for (uint32_t id = (uint32_t)arrlenu(base->processes) - 1; id; id--) {
        uint32_t *namesakes = shget(waiting, base->processes[id].name);

        arrput(namesakes, id);
        shput(waiting, base->processes[id].name, namesakes);
    }
    bool *is_taken = must_calloc(arrlenu(base->processes), sizeof(bool));
    arrput(study->partners, 0);
    model_for_each_process (process, study->model) {
        uint32_t *namesakes = shget(waiting, process->name),
                 partner = arrlen(namesakes) ? arrpop(namesakes) : 0;

        is_taken[partner] = true;
        arrput(study->partners, partner);
        if (!partner)
            arrput(ours, (uint32_t)process->record.id);
    }
    model_for_each_process (process, base) {
        if (!is_taken[process->record.id])
            arrput(theirs, (uint32_t)process->record.id);
    }
    for (size_t i = 0; theirs && arrlen(ours) == arrlen(theirs) && i < arrlenu(ours); i++)
        study->partners[ours[i]] = theirs[i];
    if (theirs && arrlen(ours) != arrlen(theirs))
        log_warning("%td process%s of %s, such as %s, had no namesake to be compared with",
                    arrlen(theirs), arrlen(theirs) == 1 ? "" : "es", study->base->path,
                    base->processes[theirs[0]].name);
    map_for_each (entry, waiting)
        arrfree(entry->value);
    shfree(waiting);
    free(is_taken);
    arrfree(ours);
    arrfree(theirs);
}

static bool has_any_process(const struct study *study)
{
    bool has_any = !study->question->pids && !study->question->names;

    study_for_each_process (process, study)
        has_any = true;
    return has_any || log_error(0, "no process in %s has that pid or name", study->path);
}

struct study *study_new(const char *path, const struct question *question, struct history history)
{
    struct study *study = load(path, question, history);

    if (!study)
        return NULL;
    /* The mapping is this build's alone: in another the same letters stand for other names. */
    bool is_ready = has_any_process(study) &&
                    !(question->mapping && deobfuscate(question->mapping, study->model));
    if (is_ready && question->base)
        is_ready = (study->base = load(question->base, question, (struct history){0}));
    if (is_ready && question->base_mapping)
        is_ready = !deobfuscate(question->base_mapping, study->base->model);
    if (!is_ready) {
        study_free(study);
        return NULL;
    }
    if (study->base) {
        mark_same_builds(study, study->base->model);
        mark_same_builds(study->base, study->model);
        find_partners(study);
    }
    return study;
}

void study_free(struct study *study)
{
    if (!study)
        return;
    study_free(study->base);
    model_free(study->model);
    history_clear(&study->history);
    arrfree(study->partners);
    arrfree(study->has_same_build);
    free(study);
}
