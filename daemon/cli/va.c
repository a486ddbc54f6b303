#include <errno.h>

#include "base/log.h"
#include "capture/selection.h"
#include "cli/thresholds.h"
#include "cli/va_selection.h"
#include "space/describe.h"
#include "space/saved.h"
#include "view/report.h"

static const char help[] =
    "usage: memtraced va (--pid PID | FILE) [OPTIONS]\n\n"
    "Shows how near a process is to the end of its address space, and what has filled it.\n"
    "FILE is saved maps, smaps or showmap output, a tombstone from debuggerd (text or .pb) or\n"
    "xCrash, a logcat capture, or a bugreport (.txt or .zip). It may be gzipped, or - for\n"
    "standard input. Of several maps in FILE, it shows the one at most risk, or else the latest\n"
    "crash, and lists the others.\n\n"
    "  -p, --pid PID           look at a running process; your own need no root.\n"
    "                          With FILE: only this process's maps\n"
    "  -n, --name GLOB         only the maps in FILE of processes with this name\n"
    "      --map N             only the map with this number in the list\n"
    "      --all               show every such map, and not only the first\n"
    "      --max-map-count N   vm.max_map_count where FILE was saved (default: 65530)\n"
    "      --json              for scripts\n"
    "      --top N             how many parts to show per region (default: 3; 0 for "
    "all)\n" THRESHOLD_HELP;

struct settings {
    struct report_options report;
    struct thresholds thresholds;
    struct map_filter filter;
    uint64_t max_map_count; /* 0 if not given */
    bool json;
};

static struct snapshot *look_at_process(pid_t pid)
{
    if (selection_check_pid(pid))
        return NULL;
    struct snapshot *snapshot = snapshot_take(pid, proc_live_thread(pid), SNAPSHOT_THOROUGH);
    if (!snapshot && (errno == EACCES || errno == EPERM))
        log_error(0,
                  "reading the map of process %d needs root: run it with sudo, or on Android "
                  "after adb root or su",
                  pid);
    else if (!snapshot)
        log_errno("cannot read the map of process %d", pid);
    return snapshot;
}

/* A map is shown by way of records, so that the same code shows it as shows a trace. */
static void append_map_records(uint8_t **records, const struct saved_map *map, uint64_t process_id,
                               const struct settings *settings)
{
    const struct snapshot *snapshot = map->snapshot;
    bool is_live = !map->origin;
    struct room room = room_of(snapshot->spans, &snapshot->limits, maps_get_count(&snapshot->maps));
    struct process_record process = {
        .id = process_id,
        .pid = (uint64_t)snapshot->pid,
        .bits = snapshot->bits,
        .ending = is_live ? ENDING_NONE : ENDING_UNKNOWN,
    };
    struct description description = {
        .process = process.id,
        .snapshot = snapshot,
        .spans = snapshot->spans,
        .room = &room,
        .symptoms.assessment = risk_assess(&room, &settings->thresholds),
        .may_lack_mappings = map->warning,
        .parts_per_region = settings->json ? SIZE_MAX : settings->report.max_parts,
    };
    struct note_record note = {.process = process.id};
    struct note_record warning = {.process = process.id, .spoils_totals = true};

    description.flags |= is_live || settings->max_map_count ? 0 : SPACE_ASSUMES_LIMITS;
    description.flags |= map->is_lower_bound || map->warning ? SPACE_IS_LOWER_BOUND : 0;
    description.flags |= snapshot->has_no_addresses ? SPACE_HAS_NO_ADDRESSES : 0;
    RECORD_APPEND(records, RECORD_PROCESS, process, snapshot->name);
    array_for_each (text, map->notes)
        RECORD_APPEND(records, RECORD_NOTE, note, *text);
    if (map->warning)
        RECORD_APPEND(records, RECORD_NOTE, warning, map->warning);
    describe_space(records, &description);
}

static void print_maps(const struct saved_map *const *maps, size_t map_count,
                       const struct settings *settings)
{
    struct model *model = model_new();
    uint8_t *records = NULL;

    for (size_t i = 0; i < map_count; i++)
        append_map_records(&records, maps[i], i + 1, settings);
    record_append(&records, RECORD_END, NULL, 0, NULL, NULL);
    model_apply(model, records, arrlenu(records));
    arrfree(records);
    (settings->json ? report_json : report_space_text)(stdout, model, &settings->report);
    model_free(model);
}

static int show_process(const struct settings *settings)
{
    const struct saved_map live = {.snapshot = look_at_process(settings->filter.pid)};
    const struct saved_map *maps[] = {&live};

    if (!live.snapshot)
        return EXIT_FAILURE;
    print_maps(maps, COUNT_OF(maps), settings);
    snapshot_free(live.snapshot);
    return EXIT_SUCCESS;
}

static int show_file(const char *path, const struct settings *settings)
{
    struct saved_file file;
    const struct saved_map **maps = NULL;

    if (!saved_file_load(&file, path)) {
        array_for_each (map, file.maps) {
            if (settings->max_map_count)
                map->snapshot->limits.max_mappings = settings->max_map_count;
        }
        maps = select_saved_maps(&file, path, &settings->filter, &settings->thresholds);
    }
    int status = maps ? EXIT_SUCCESS : EXIT_FAILURE;
    if (maps)
        print_maps(maps, arrlenu(maps), settings);
    arrfree(maps);
    saved_file_free(&file);
    return status;
}

static int take_positive_count(const char *option, const char *value, uint64_t *count)
{
    if (!parse_count(value, count) || !*count)
        return usage_error(&va_command, "%s takes a number above 0, not '%s'", option, value);
    return 0;
}

static int take_option(struct settings *settings, int option, const char *value)
{
    switch (option) {
    case 'p':
        return take_pid(&va_command, value, &settings->filter.pid);
    case 't':
        return take_limit(&va_command, "--top", value, &settings->report.max_parts);
    case 'm':
        return take_positive_count("--map", value, &settings->filter.number);
    case 'c':
        return take_positive_count("--max-map-count", value, &settings->max_map_count);
    case 'n':
        settings->filter.name_pattern = value;
        return 0;
    case 'a':
        settings->filter.selects_all = true;
        return 0;
    case 'j':
        settings->json = true;
        return 0;
    default:
        return take_threshold(&va_command, &settings->thresholds, option, value);
    }
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},
        {"name", required_argument, NULL, 'n'},
        {"map", required_argument, NULL, 'm'},
        {"all", no_argument, NULL, 'a'},
        {"max-map-count", required_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},
        {"top", required_argument, NULL, 't'},
        {"help", no_argument, NULL, 'h'},
        THRESHOLD_OPTIONS,
        {0},
    };
    struct settings settings = {.report.max_parts = 3, .thresholds = DEFAULT_THRESHOLDS};
    const struct map_filter *filter = &settings.filter;

    for (int option; (option = next_option(&va_command, argc, argv, ":p:n:h", options)) >= 0;) {
        if (take_option(&settings, option, optarg))
            return EXIT_USAGE;
    }
    if (argc - optind == 1)
        return show_file(argv[optind], &settings);
    if (argc > optind || !filter->pid)
        return usage_error(&va_command, "give either --pid or one file");
    if (filter->name_pattern || filter->number || filter->selects_all || settings.max_map_count)
        return usage_error(&va_command, "--name, --map, --all and --max-map-count need a file");
    return show_process(&settings);
}

const struct command va_command = {"va", "show what fills an address space, live or from a file",
                                   help, run};
