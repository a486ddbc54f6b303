#include "view/space_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "model/words.h"
#include "view/print.h"

#define PICTURE_WIDTH 64
#define LABEL_WIDTH 38
#define THREAD_NAMES_SHOWN 4

/* "300 of 1,024 file descriptors, up 120 in 10.0 s" */
static void describe_amount(char *text, size_t size, const struct risk_record *risk)
{
    bool is_size = risk->subject == SUBJECT_JAVA_HEAP || risk->subject == SUBJECT_MEMORY ||
                   risk->subject == SUBJECT_BITMAPS;
    struct label (*format)(uint64_t) = is_size ? format_size : format_count;
    char rise[96] = "";

    if (risk->growth)
        snprintf(rise, sizeof(rise), ", up %s in %s", format(risk->growth).text,
                 format_duration(risk->window_ms * NS_PER_MS).text);
    snprintf(text, size, "%s%s%s %s%s", format(risk->amount).text, risk->limit ? " of " : "",
             risk->limit ? format(risk->limit).text : "", subject_terms[risk->subject].prose, rise);
}

char *describe_risk(const struct risk_record *risk)
{
    /* These go by free memory, and a process may be killed long before that ends. */
    bool is_upper_bound = risk->subject == SUBJECT_MEMORY || risk->subject == SUBJECT_BITMAPS;
    char left[80] = "", why[256];

    if (risk->ms_left_plus_1 == 1)
        snprintf(left, sizeof(left), "; no time left");
    else if (risk->ms_left_plus_1)
        snprintf(left, sizeof(left), "; %s %s left at this rate",
                 is_upper_bound ? "at most" : "about",
                 format_duration((risk->ms_left_plus_1 - 1) * NS_PER_MS).text);
    if (risk->subject)
        describe_amount(why, sizeof(why), risk);
    else
        snprintf(why, sizeof(why), "%s", risk_reason_terms[risk->reason].prose);
    return must_format("%s%s%s%s", risk_terms[risk->risk].prose, *why ? ": " : "", why, left);
}

char *describe_levels(const uint8_t risks[SUBJECT_COUNT], enum subject first)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    for (enum risk risk = RISK_CRITICAL; risk > RISK_OK; risk--) {
        size_t count = 0;

        for (enum subject subject = first; subject < SUBJECT_COUNT; subject++) {
            if (risks[subject] != risk)
                continue;
            if (!count++)
                fprintf(out, "%s%s for", ftell(out) ? "; " : "", risk_terms[risk].prose);
            fprintf(out, "%s %s", count > 1 ? "," : "", subject_terms[subject].advice);
        }
    }
    fclose(out);
    return text;
}

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_threads(FILE *out, const struct model_process *process, uint64_t count)
{
    char *names = must_strdup("");
    size_t shown = 0;

    array_for_each (detail, process->kept[KEPT_SPACE]) {
        char *before = names;

        if (detail->type != RECORD_THREAD_GROUP || shown++ >= THREAD_NAMES_SHOWN)
            continue;
        names = must_format("%s%s %s x %s", before, shown > 1 ? "," : ":",
                            format_count(detail->thread_group.count).text, detail->text[0]);
        free(before);
    }
    print_line(out, "  Threads        %s%s%s", format_count(count).text, names,
               shown > THREAD_NAMES_SHOWN ? ", ..." : "");
    free(names);
}

static const char *get_lower_bound_prefix(const struct space_record *space)
{
    return space->flags & SPACE_IS_LOWER_BOUND ? "at least " : "";
}

static void print_usage(FILE *out, const struct space_record *space)
{
    bool has_addresses = !(space->flags & SPACE_HAS_NO_ADDRESSES);
    char resident[64] = "";

    if (space->resident_plus_1)
        snprintf(resident, sizeof(resident), ", %s resident",
                 format_size(space->resident_plus_1 - 1).text);
    print_line(out, "  Address space  %s%s of %s%s%s used (%.0f%%)%s",
               get_lower_bound_prefix(space), format_size(space->used).text,
               has_addresses ? "" : "an assumed ", format_size(space->limit).text,
               space->limit < space->top ? " (RLIMIT_AS)" : "", percent(space->used, space->limit),
               resident);
    if (has_addresses)
        print_line(out, "  Largest free   %s%s in one piece",
                   space->flags & SPACE_IS_LOWER_BOUND ? "at most " : "",
                   format_size(space->largest_free).text);
    else
        print_line(out, "  Largest free   unknown");
}

static void print_mapping_count(FILE *out, const struct space_record *space)
{
    if (space->max_mappings == UINT64_MAX)
        print_line(out, "  Mappings       %s%s (the limit is above the usual one, and unknown)",
                   get_lower_bound_prefix(space), format_count(space->mappings).text);
    else
        print_line(out, "  Mappings       %s%s of %s%s", get_lower_bound_prefix(space),
                   format_count(space->mappings).text, format_count(space->max_mappings).text,
                   space->flags & SPACE_ASSUMES_LIMITS ? " (the usual limit)" : "");
}

void print_space_verdict(FILE *out, const struct model_process *process)
{
    const struct space_record *space = model_space(process);

    if (!space)
        return;
    char *risk = describe_risk(&(struct risk_record){
        .risk = space->risk, .reason = space->reason, .ms_left_plus_1 = space->ms_left_plus_1});
    print_usage(out, space);
    print_mapping_count(out, space);
    if (space->threads > 1)
        print_threads(out, process, space->threads);
    bool may_be_higher = space->flags & (SPACE_IS_LOWER_BOUND | SPACE_HAS_NO_ADDRESSES) &&
                         space->risk < RISK_CRITICAL;
    print_line(out, "  Risk           %s%s", risk,
               may_be_higher ? " (by what the file lists; it may be higher)" : "");
    if (space->cause) {
        print_line(out, "  Likely cause   %s", cause_terms[space->cause].prose);
        print_line(out, "  Usual remedy   %s", cause_terms[space->cause].advice);
    }
    char *others = describe_levels(process->risks, SUBJECT_ADDRESS_SPACE + 1);
    if (*others)
        print_line(out, "  Other risks    %s", others);
    free(others);
    free(risk);
}

static struct label resident_label(uint64_t resident_plus_1)
{
    return resident_plus_1 ? format_size(resident_plus_1 - 1) : (struct label){"-"};
}

static void print_parts(FILE *out, const struct model_process *process, uint64_t region,
                        size_t max_parts)
{
    size_t shown = 0;

    array_for_each (detail, process->kept[KEPT_SPACE]) {
        const struct part_record *part = &detail->part;

        if (detail->type != RECORD_PART || part->region != region ||
            (shown++ >= max_parts && part->copies < MANY_COPIES))
            continue;
        const char *name = detail->text[0];
        char copies[48] = "";
        if (part->copies >= MANY_COPIES)
            snprintf(copies, sizeof(copies), "  mapped %s times", format_count(part->copies).text);
        print_line(out, "      %-*s %10s %10s %10s%s", LABEL_WIDTH - 2,
                   strlen(name) > LABEL_WIDTH - 2 ? text_base_name(name) : name,
                   format_size(part->bytes).text, "", resident_label(part->resident_plus_1).text,
                   copies);
    }
}

static int compare_regions(const void *left, const void *right)
{
    const struct region_record *a = left, *b = right;

    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->region, b->region);
}

static void print_regions(FILE *out, const struct model_process *process, size_t max_parts)
{
    struct region_record *regions = NULL;
    bool has_protections = !(model_space(process)->flags & SPACE_HAS_NO_ADDRESSES);

    array_for_each (detail, process->kept[KEPT_SPACE]) {
        if (detail->type == RECORD_REGION)
            arrput(regions, detail->region);
    }
    array_sort(regions, compare_regions);
    fprintf(out, "\n  %-*s %10s %10s %10s\n", LABEL_WIDTH + 2, "Region", "Reserved", "No access",
            "Resident");
    array_for_each (region, regions) {
        print_line(out, "  %c %-*s %10s %10s %10s", REGION_LETTERS[region->region], LABEL_WIDTH,
                   region_terms[region->region].prose, format_size(region->bytes).text,
                   has_protections ? format_size(region->inaccessible).text : "-",
                   resident_label(region->resident_plus_1).text);
        print_parts(out, process, region->region, max_parts);
    }
    arrfree(regions);
}

static void print_gaps(FILE *out, const struct model_process *process)
{
    bool is_lower_bound = model_space(process)->flags & SPACE_IS_LOWER_BOUND;

    fprintf(out, "\n  %-*s %10s %10s\n", LABEL_WIDTH + 2,
            is_lower_bound ? "Gaps, which may hide mappings" : "Gaps",
            is_lower_bound ? "Unlisted" : "Free", "Count");
    uint64_t below = 0;

    for (ptrdiff_t i = arrlen(process->kept[KEPT_SPACE]) - 1; i >= 0; i--) {
        const struct record *detail = &process->kept[KEPT_SPACE][i];
        char sizes[80];

        if (detail->type != RECORD_GAPS)
            continue;
        snprintf(sizes, sizeof(sizes), "%s %s %s", format_size(detail->gaps.at_least).text,
                 below ? "to" : "and", below ? format_size(below).text : "more");
        print_line(out, "    %-*s %10s %10s", LABEL_WIDTH, sizes,
                   format_size(detail->gaps.bytes).text, format_count(detail->gaps.count).text);
        below = detail->gaps.at_least;
    }
}

void print_space_picture(FILE *out, const struct model_process *process)
{
    const struct space_record *space = model_space(process);
    if (!space || !*process->kept[KEPT_SPACE][0].text[0])
        return;
    const char *cells = process->kept[KEPT_SPACE][0].text[0];
    size_t length = strnlen(cells, PICTURE_CELLS);
    bool is_to_scale = space->top <= 4 * GIB;

    fputc('\n', out);
    for (size_t at = 0; at < length; at += PICTURE_WIDTH) {
        char address[sizeof("ffffffff")] = "";

        if (is_to_scale)
            snprintf(address, sizeof(address), "%08" PRIx32,
                     (uint32_t)(at * (4 * GIB / PICTURE_CELLS)));
        print_line(out, "  %8s  %.*s", address, PICTURE_WIDTH, cells + at);
    }
    const char *gap_word = space->flags & SPACE_IS_LOWER_BOUND ? "unlisted" : "free";
    print_line(out, "  %8s  %c %s  %c mostly %s  small letters: no access  %s", "", PICTURE_FREE,
               gap_word, PICTURE_SPECKLED, gap_word, is_to_scale ? "8 MiB a cell" : "~ a vast gap");
}

void print_space_regions(FILE *out, const struct model_process *process, size_t max_parts)
{
    if (!model_space(process))
        return;
    print_regions(out, process, max_parts);
    /* An old moment of a flight recording has neither gaps nor a picture. */
    if (*process->kept[KEPT_SPACE][0].text[0])
        print_gaps(out, process);
}

void print_space_contents(FILE *out, const struct model_process *process, size_t max_parts)
{
    print_space_regions(out, process, max_parts);
    print_space_picture(out, process);
}

void print_vitals(FILE *out, const struct model_process *process)
{
    const struct vitals_record *vitals = &process->vitals;

    if (!vitals->process)
        return;
    print_line(out, "  Memory         %s resident, of which %s anonymous; %s swapped",
               format_size(vitals->resident).text, format_size(vitals->anonymous).text,
               format_size(vitals->swapped).text);
    if (vitals->descriptors_plus_1)
        print_line(out, "  Descriptors    %s%s%s",
                   format_count(vitals->descriptors_plus_1 - 1).text,
                   vitals->max_descriptors ? " of " : "",
                   vitals->max_descriptors ? format_count(vitals->max_descriptors).text : "");
}

static void print_refusal(FILE *out, const struct model *model,
                          const struct refusal_record *refusal, size_t max_frames)
{
    print_line(out, "    %s, %s time%s, first after %s: %s",
               refusal->size ? format_size(refusal->size).text : "Other sizes",
               format_count(refusal->count).text, plural(refusal->count),
               format_duration(refusal->time).text, refusal_terms[refusal->reason].prose);
    print_line(out, "    The largest free piece was %s%s, of %s free.",
               refusal->is_estimate ? "about " : "", format_size(refusal->largest_free).text,
               format_size(refusal->free).text);
    print_stack(out, model, refusal->stack, KIND_MMAP, max_frames);
}

void print_space_events(FILE *out, const struct model *model, const struct model_process *process,
                        const struct report_options *options)
{
    size_t refusals = hmlenu(process->refusals);

    if (process->kept[KEPT_RISKS])
        fputs("\n  Changes of risk\n", out);
    array_for_each (change, process->kept[KEPT_RISKS]) {
        char *risk = describe_risk(&change->risk);

        print_line(out, "    %10s  %s", format_duration(change->risk.time).text, risk);
        if (change->risk.stack)
            print_stack(out, model, change->risk.stack, KIND_JNI_GLOBAL, options->max_frames);
        free(risk);
    }
    if (refusals)
        fputs("\n  Refused mappings\n", out);
    for (size_t i = 0; i < MIN(refusals, options->max_stacks); i++)
        print_refusal(out, model, &process->refusals[i].value, options->max_frames);
    if (refusals > options->max_stacks)
        print_line(out, "    ... and %zu more (--top)", refusals - options->max_stacks);
}
