#include "export/incidents.h"

#include "base/containers.h"
#include "model/words.h"
#include "view/alert_text.h"
#include "view/space_text.h"

static int earliest_first(const void *left, const void *right)
{
    const struct incident *a = left, *b = right;

    return COMPARE(a->time, b->time) ?: COMPARE(a->risk, b->risk) ?: strcmp(a->text, b->text);
}

struct incident *incidents_of(const struct model_process *process)
{
    struct incident *list = NULL;

    array_for_each (change, process->kept[KEPT_RISKS])
        arrput(list, ((struct incident){change->risk.time, (enum risk)change->risk.risk,
                                        describe_risk(&change->risk)}));
    map_for_each (item, process->items) {
        if (item->value.type == RECORD_OOM)
            arrput(list, ((struct incident){item->value.oom.time, RISK_CRITICAL,
                                            describe_oom(&item->value)}));
    }
    array_for_each (error, process->kept[KEPT_HEAP_ERRORS])
        arrput(list, ((struct incident){error->heap_error.time, RISK_CRITICAL,
                                        must_format("Heap error, %s: %s",
                                                    heap_error_terms[error->heap_error.kind].prose,
                                                    error->text[0])}));
    map_for_each (refusal, process->refusals)
        arrput(list, ((struct incident){refusal->value.time, RISK_WARNING,
                                        must_format("A mapping of %s was refused: %s",
                                                    format_size(refusal->value.size).text,
                                                    refusal_terms[refusal->value.reason].prose)}));
    if (process->record.ending)
        arrput(list,
               ((struct incident){process->record.end_time,
                                  process->record.ending == ENDING_SIGNAL ? RISK_CRITICAL : RISK_OK,
                                  describe_ending(&process->record)}));
    array_sort(list, earliest_first);
    return list;
}

void incidents_free(struct incident *incidents)
{
    array_for_each (incident, incidents)
        free(incident->text);
    arrfree(incidents);
}
