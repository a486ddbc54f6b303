#include "cli/question_options.h"

#include "base/containers.h"
#include "model/words.h"

int take_choice(const struct command *command, const char *option, const char *value,
                const char *const choices[], int *choice)
{
    char list[256] = "";

    for (*choice = 0; choices[*choice]; ++*choice) {
        size_t used = strlen(list);

        if (!strcmp(choices[*choice], value))
            return 0;
        snprintf(list + used, sizeof(list) - used, "%s%s",
                 !*choice               ? ""
                 : choices[*choice + 1] ? ", "
                                        : " or ",
                 choices[*choice]);
    }
    return usage_error(command, "%s takes %s, not '%s'", option, list, value);
}

static int take_kind(const struct command *command, struct question *question, const char *value)
{
    const char *choices[KIND_COUNT + 1] = {0};
    int kind;

    for (kind = 0; kind < KIND_COUNT; kind++)
        choices[kind] = kind_terms[kind].key;
    if (take_choice(command, "--kind", value, choices, &kind))
        return EXIT_USAGE;
    question->kinds |= 1U << kind;
    return 0;
}

int take_question_option(const struct command *command, struct question *question, int option,
                         const char *value)
{
    switch (option) {
    case OPTION_AT:
        question->at = NO_TIME;
        question->at_peak = !strcmp(value, "peak");
        if (!question->at_peak && !parse_seconds(value, &question->at))
            return usage_error(command, "--at takes seconds or 'peak', not '%s'", value);
        return 0;
    case OPTION_SINCE:
        return parse_seconds(value, &question->since)
                   ? 0
                   : usage_error(command, "--since takes seconds, not '%s'", value);
    case 'p':
        return take_pid(command, value, arraddnptr(question->pids, 1));
    case 'n':
        arrput(question->names, value);
        return 0;
    case OPTION_KIND:
        return take_kind(command, question, value);
    case OPTION_FRAME:
        arrput(question->frames, value);
        return 0;
    default:
        *(option == OPTION_BASE      ? &question->base
          : option == OPTION_SYMBOLS ? &question->symbols
          : option == OPTION_MAPPING ? &question->mapping
                                     : &question->base_mapping) = value;
        return 0;
    }
}

int check_question(const struct command *command, const struct question *question)
{
    if (question->since != NO_TIME && question->at_peak)
        return usage_error(command, "--since needs a time to end at, not --at peak");
    if (question->since != NO_TIME && question->since > question->at)
        return usage_error(command, "--since must come before --at");
    if (question->at_peak && question->kinds & ~(1U << KIND_NATIVE))
        return usage_error(command, "--at peak is only for the native heap");
    if (question->base_mapping && !question->base)
        return usage_error(command, "--base-mapping needs --base");
    return 0;
}

void question_clear(struct question *question)
{
    arrfree(question->pids);
    arrfree(question->names);
    arrfree(question->frames);
}
