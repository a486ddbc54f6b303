#include "capture/notice.h"

#include "base/containers.h"
#include "base/units.h"

struct notice *notice_new(const struct notice *fields, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    struct notice *notice = must_calloc(1, sizeof(*notice) + length + 1);

    *notice = *fields;
    memcpy(notice->text, text ?: "", length);
    notice->mapping.name = notice->text;
    notice->module = module_hold(fields->plan ? fields->plan->module : fields->module);
    return notice;
}

void notice_post(struct mailbox *mailbox, const struct notice *fields, const char *text)
{
    struct notice *copy = notice_new(fields, text);

    copy->time_ns = boot_time_ns();
    mailbox_post(mailbox, copy);
}

void notice_free(void *item)
{
    struct notice *notice = item;

    if (notice->type == NOTICE_ROOT)
        root_close(&notice->root);
    snapshot_free(notice->sample.snapshot);
    module_release(notice->module);
    free(notice);
}

const char *notice_ask(struct mailbox *mailbox, const struct notice *fields)
{
    struct answer answer = {0};
    struct notice question = *fields;

    question.answer = &answer;
    sem_init(&answer.given, 0, 0);
    notice_post(mailbox, &question, NULL);
    while (sem_wait(&answer.given))
        continue;
    return answer.refusal;
}
