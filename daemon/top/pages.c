#include "top/pages.h"

#include "base/containers.h"
#include "view/history_text.h"
#include "view/java_text.h"
#include "view/print.h"
#include "view/space_text.h"
#include "view/table.h"

static const struct report_options options = {.max_stacks = 10, .max_frames = 12, .max_parts = 3};

const char *const page_titles[PAGE_COUNT] = {"Space", "History", "Stacks", "Java", "Alerts"};

static void print_space(FILE *out, const struct model_process *process)
{
    if (!model_space(process))
        print_line(out, "  Its memory map has not been read. Another user's needs root.");
    print_space_verdict(out, process);
    print_vitals(out, process);
    print_space_picture(out, process);
    print_space_regions(out, process, options.max_parts);
}

static void print_stacks(FILE *out, const struct story *story, const struct model_process *process)
{
    const struct space_record *space = model_space(process);
    const char *title = process->tracing.until ? "Native heap: what was live when tracing stopped"
                        : process->tracing.process ? "Native heap, since tracing began"
                                                   : "Native heap";

    if (!print_growing(out, story, KIND_NATIVE, title) && process->vitals.process &&
        !process->record.sample_interval)
        fputs(process->tracing.process && !process->tracing.until
                  ? "  Native heap: nothing is live that was allocated since tracing began.\n\n"
                  : "  Native heap: press m to trace malloc.\n\n",
              out);
    if (!print_growing(out, story, KIND_MMAP, "Address space") &&
        !(space && space->flags & SPACE_HAS_STACKS))
        print_line(out, "  Mappings have stacks only with BPF, and in a process that is 32-bit, "
                        "has ART, was chosen or has been flagged.");
}

static void print_java(FILE *out, const struct story *story, const struct model_process *process)
{
    struct java_summary java = java_summary_of(process);

    if (!java.runtime)
        print_line(out, "  Neither ART nor a bitmap library is probed in this process.");
    print_java_totals(out, process, &java);
    fputc('\n', out);
    print_growing(out, story, KIND_BITMAP, "Holders of bitmaps");
    print_growing(out, story, KIND_JNI_GLOBAL, "Holders of JNI global references");
    print_growing(out, story, KIND_JNI_WEAK, "Holders of JNI weak global references");
    print_growing(out, story, KIND_JAVA_LARGE, "Holders of large Java objects");
    print_java_items(out, story->now.model, process, &java, &options);
    java_summary_free(&java);
}

static void print_alerts(FILE *out, const struct model *model, const struct model_process *process)
{
    if (model->tick.lost_events || model->tick.lost_stacks)
        print_line(out, "  INCOMPLETE: %s event%s and %s stack%s lost.",
                   format_count(model->tick.lost_events).text, plural(model->tick.lost_events),
                   format_count(model->tick.lost_stacks).text, plural(model->tick.lost_stacks));
    array_for_each (note, process->kept[KEPT_NOTES])
        print_line(out, "  Note: %s", note->text[0]);
    if (process->kept[KEPT_HEAP_ERRORS])
        print_line(out, "  The allocator has rejected a free; memtraced report shows the stacks.");
    if (process->kept[KEPT_RISKS] || hmlen(process->refusals))
        print_line(out, "  Times count from when it was first seen, %s ago.",
                   format_duration(model->tick.time).text);
    else
        print_line(out, "  No alerts.");
    print_space_events(out, model, process, &options);
}

char *page_text(enum page page, const struct story *story, int width, bool has_unicode)
{
    const struct model_process *process = story_process(story, &story->now);
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    if (page == PAGE_SPACE)
        print_space(out, process);
    else if (page == PAGE_HISTORY)
        print_history(out, story, width, has_unicode);
    else if (page == PAGE_STACKS)
        print_stacks(out, story, process);
    else if (page == PAGE_JAVA)
        print_java(out, story, process);
    else
        print_alerts(out, story->now.model, process);
    fclose(out);
    return text;
}

char *help_text(bool is_file)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    fputs("  Up Down PgUp PgDn Home End   move, or scroll\n"
          "  Enter    open a process; Tab or 1 to 5 turn its pages, and Esc goes back\n"
          "  < > r    sort by another column, or in reverse\n"
          "  /        filter by name or pid; Esc clears it\n"
          "  Space    pause\n",
          out);
    fputs(is_file ? "  Left Right + -   go back or forward in time, and play faster or slower\n"
                  : "  m        start or stop tracing malloc, which slows that process\n"
                    "  s        save a trace of that process\n",
          out);
    fputs("  q        quit\n\n"
          "  A dash is not measured. A + means at least: counting began after the process.\n"
          "  A ! marks a process that has lost events, so that its figures may be wrong.\n\n",
          out);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        fprintf(out, "  %-8s %s\n", column_style(column, true).title, column_meaning(column));
    fclose(out);
    return text;
}
