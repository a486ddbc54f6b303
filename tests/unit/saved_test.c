#include <inttypes.h>
#include <minizip/zip.h>
#include <sys/stat.h>
#include <unistd.h>

#include "space/cause.h"
#include "space/saved.h"
#include "support.h"

#define BANNER "*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***\n"
#define LIBRARY_LINE "b6000000-b6001000 r-xp 00000000 08:01 7 /system/lib/libc.so"
#define STACK_LINE "be000000-be800000 rw-p 00000000 00:00 0 [stack]"
#define PLAIN_MAP LIBRARY_LINE "\n" STACK_LINE "\n"
#define PLAIN_MAP_SIZE (8 * MIB + 4 * KIB)
#define TOMBSTONE_STACK_LINE "    be000000-be7fffff rw-         0    800000  [stack]\n"
#define THREAD_LINE "pid: 70, tid: 71, name: worker  >>> com.example <<<\n"

static const char debuggerd_32[] = BANNER
    "ABI: 'arm'\n"
    "pid: 70, tid: 71, name: Thread-12  >>> com.example <<<\n"
    "Abort message: 'failed, with these maps:\n"
    "f0000000-f0001000 rw-p 00000000 00:00 0\n"
    "Threads: 999\n"
    "'\n"
    "memory map (3 entries): (fault address prefixed with --->)\n"
    "    12c00000-22bfffff rw-         0  10000000  [anon:dalvik-main space]\n"
    "             VmFlags: rd wr mr mw me ac\n"
    "--->Fault address falls at 30000000 between mapped regions\n"
    "--->b6000000-b6000fff r-x      1000      1000  /system/lib/libc.so (BuildId: 12ab) (load bias "
    "0x1000)\n" TOMBSTONE_STACK_LINE "--------- tail end of log main\n"
    "12345678-9abc is a line of the log\n"
    "01-02 03:04:05.678    70    71 W art     : " STACK_LINE "\n"
    "pid: 70, ppid: 1, tid: 70, name: com.example  >>> com.example <<<\n";

static const char xcrash[] =
    BANNER "Tombstone maker: 'xCrash 3.1.0'\nABI: 'arm'\n" THREAD_LINE "memory map:\n"
           "    b6000000-b6001000 r-x    0   1000 /system/lib/libc.so\n"
           "    b6001000-b6002000 rw- 1000   1000 >\n"
           "    be000000-be800000 rw-    0 800000 [stack]\n"
           "    TOTAL SIZE: 0x2008K (8200K)\n\n"
           "logcat:\nVmRSS: 1 kB\n"
           " Process Status (From: /proc/PID/status)\n  VmSize: 8200 kB\n  VmRSS: 100 kB\n-\n"
           " Process Limits (From: /proc/PID/limits)\n  Max address space 104857600 unlimited\n-\n"
           "                ------   ------   ------\n"
           "pid: 70, tid: 72, name: other  >>> com.example <<<\n"
           "total threads (exclude the crashed thread): 9\ndumped threads: 1\n";

#define SHOWMAP_TABLE                                                                   \
    " virtual                     shared   shared  private  private\n"                  \
    "    size      RSS      PSS    clean    dirty    clean    dirty    #  object\n"     \
    "-------- -------- -------- -------- -------- -------- -------- ---- ----------\n"  \
    "    1000        0        0        0        0        0        0    1 \n"            \
    "    5000      800      700        0        0        0      800  117 /dev/mali0\n"  \
    "     200      100       10      100        0        0        0    4 /bin/linker\n" \
    "    6200      900      710      100        0        0      800  122 TOTAL\n"

/* Written by hand from the field numbers of Android's schema. */
static const char protobuf[] =
    "\x12\x02hi" /* 2: fingerprint */
    "\x22\x04"
    "2026"                                    /* 4: timestamp */
    "\x28\x46"                                /* 5: pid */
    "\x4a\x03top\x4a\x02-h"                   /* 9: command line */
    "\x82\x01\x09\x08\x47\x12\x05\x12\x03one" /* 16: thread */
    "\x8a\x01\x14\x08\x80\x20\x10\x80\x60\x20\x01\x30\x01\x3a\x08/libz.so"
    "\x8a\x01\x17\x08\x80\x80\x80\xf0\x0b\x10\x80\x80\x80\xf4\x0b\x28\x01"
    "\x3a\x07[stack]"
    "\x9a\x01\x0e\x08\x05\x12\x0a/dev/mali0" /* 19: open file */
    "\xc2\x3e\x01x";                         /* 1000: a vendor's field */
static constexpr size_t SECOND_MAPPING_OFFSET = 56;

static struct saved_file file;

static void free_file(void)
{
    saved_file_free(&file);
}

TestSuite(saved, .fini = free_file);

/* Fills `file`, and returns its number of maps. */
static size_t parse_bytes(const void *bytes, size_t size)
{
    struct saved_input input = {.data = must_calloc(size + 1, 1), .size = size, .path = "test"};

    saved_file_free(&file);
    memcpy(input.data, bytes, size);
    int error = saved_file_parse(&file, &input);
    free(input.data);
    return error ? 0 : arrlenu(file.maps);
}

static const struct saved_map *parse_only_map(const char *text)
{
    cr_assert_eq(parse_bytes(text, strlen(text)), 1, "%s", text);
    return &file.maps[0];
}

static const struct saved_map *parse_edited(const char *text, const char *old, const char *new)
{
    const char *match = strstr(text, old);

    cr_assert_not_null(match);
    char *edited = must_format("%.*s%s%s", (int)(match - text), text, new, match + strlen(old));
    const struct saved_map *map = parse_only_map(edited);
    free(edited);
    return map;
}

static struct room get_usage(const struct saved_map *map)
{
    const struct snapshot *snapshot = map->snapshot;

    return room_of(snapshot->spans, &snapshot->limits, maps_get_count(&snapshot->maps));
}

static void expect_substring(const char *text, const char *substring)
{
    cr_expect(text && strstr(text, substring), "\"%s\" lacks \"%s\"", text ?: "", substring);
}

Test(saved, debuggerd_of_a_32_bit_kernel)
{
    const struct saved_map *map = parse_only_map(debuggerd_32);
    const struct snapshot *snapshot = map->snapshot;

    cr_assert(!map->error && !map->warning && arrlen(snapshot->spans) == 3);
    cr_expect(snapshot->pid == 70 && snapshot->thread_count == 2 && snapshot->bits == 32);
    cr_expect_eq(snapshot->limits.top, 0xbf000000);
    cr_expect_eq(snapshot->spans[0].end, 0x22c00000);
    cr_expect_str_eq(snapshot->spans[1].label, "/system/lib/libc.so");
}

Test(saved, debuggerd_of_android_5_and_of_64_bits)
{
    const struct saved_map *map = parse_only_map(
        "memory map:\n"
        "    12c00000-12e00fff rw-  2101248  /dev/ashmem/dalvik-main space (deleted)\n"
        "    20000000-afffffff ---  -1879048192  \n");
    cr_expect_eq(map->snapshot->spans[0].region, REGION_JAVA_HEAP);
    cr_expect_eq(get_usage(map).used, 2101248 + 0x90000000ULL);

    map = parse_only_map(
        "memory map (2 entries):\n"
        "    0000007f'c7df2000-0000007f'c85f0fff rw-         0    7ff000  [stack]\n");
    cr_expect_eq(map->snapshot->spans[0].start, 0x7fc7df2000);
    cr_expect_eq(map->snapshot->limits.top, 1ULL << 39);
    expect_substring(map->warning, "line 1 states another number of mappings");
}

Test(saved, a_tombstone_may_be_in_descending_order_but_not_in_both)
{
    static const char descending[] = "memory map:\n"
                                     "    be000000-be7fffff rw-  8388608  [stack]\n"
                                     "    b6001000-b6001fff r--     4096  /system/lib/libc.so\n"
                                     "    b6000000-b6000fff r-x     4096  /system/lib/libc.so\n";
    const struct saved_map *map = parse_only_map(descending);

    cr_assert(!map->error && !map->warning && get_usage(map).mappings == 3);
    cr_expect_eq(get_usage(map).used, 8 * MIB + 8 * KIB);
    cr_expect_eq(map->snapshot->spans[0].start, 0xb6000000);
    cr_expect_eq(map->snapshot->limits.stack_start, 0xbe000000);
    expect_substring(parse_edited(descending, "b6000000-b6000fff", "b7000000-b7000fff")->error,
                     "line 4 is out of order");
}

Test(saved, a_cut_tombstone_keeps_its_stated_word_size)
{
    const struct saved_map *map =
        parse_only_map("ABI: 'arm64'\nmemory map (9 entries):\n"
                       "    00000000'12c00000-00000000'12c00fff rw-         0      1000\n");

    cr_expect_eq(map->snapshot->bits, 64);
    expect_substring(map->warning, "9, not 1");
}

Test(saved, an_empty_mapping_counts_and_takes_no_resident_size)
{
    const struct saved_map *map = parse_only_map(
        LIBRARY_LINE "\nSize: 4 kB\nRss: 4 kB\n"
                     "be000000-be000000 rw-p 00000000 00:00 0\nSize: 4 kB\nRss: 0 kB\n" STACK_LINE
                     "\nSize: 8196 kB\nRss: 8 kB\n");

    cr_expect(!map->warning && get_usage(map).mappings == 3);
    cr_expect_eq(map->snapshot->resident_plus_1, 12 * KIB + 1);
    map = parse_only_map("memory map (2 entries):\n"
                         "    be000000-bdffffff rw-         0         0\n" TOMBSTONE_STACK_LINE);
    cr_expect(!map->error && !map->warning && get_usage(map).used == 8 * MIB);
}

Test(saved, the_first_stack_of_a_whole_tombstone_needs_no_name)
{
    const struct saved_map *map = parse_edited(debuggerd_32, "[stack]", "");

    cr_expect(!map->warning && map->snapshot->limits.stack_start == 0xbe000000);
}

Test(saved, xcrash_figures_come_from_their_own_sections)
{
    const struct saved_map *map = parse_only_map(xcrash);

    cr_expect(!map->warning && !map->is_lower_bound);
    cr_expect_eq(map->snapshot->thread_count, 10);
    cr_expect_eq(map->snapshot->resident_plus_1, 100 * KIB + 1);
    cr_expect_eq(map->snapshot->limits.rlimit, 100 * MIB);
}

Test(saved, each_stated_figure_is_checked)
{
    expect_substring(parse_edited(xcrash, "(8200K)", "(8204K)")->warning, "line 9 states");
    expect_substring(parse_edited(xcrash, "VmSize: 8200", "VmSize: 9000")->warning, "VmSize");
    expect_substring(parse_edited(xcrash, "threads: 1", "threads: 2")->warning, "dumped threads");
    expect_substring(parse_edited(debuggerd_32, "(3 e", "(2 e")->warning, "2, not 3");
    expect_substring(parse_edited(SHOWMAP_TABLE, "6200", "6300")->warning, "line 7 states 6300");
    expect_substring(parse_edited(SHOWMAP_TABLE, "122", "123")->warning, "in 123 mappings");
    expect_substring(parse_edited(SHOWMAP_TABLE, "TOTAL", "/a")->warning, "no TOTAL");
    expect_substring(parse_only_map(PLAIN_MAP "Size: 8192 kB\nSize: 12 kB\n")->warning,
                     "line 4 states a size of 12 KiB");
}

Test(saved, damage_names_its_line)
{
    expect_substring(parse_edited(debuggerd_32, "10000000 ", "10000001 ")->error, "line 9 cannot");
    expect_substring(parse_edited(xcrash, "    be0", "Killed\n    be0")->error, "line 8 cannot");
    expect_substring(parse_edited(SHOWMAP_TABLE, "1000", "1x00")->error, "line 4 cannot");
    expect_substring(parse_only_map(BANNER "memory map (3 entries):\n")->error, "line 2 is the");
    expect_substring(parse_edited(PLAIN_MAP, "[stack]", "[rollup]")->error, "smaps_rollup");
}

Test(saved, only_a_forked_copy_is_a_lower_bound)
{
    cr_expect(parse_only_map(debuggerd_32)->is_lower_bound);
    cr_expect_not(parse_edited(debuggerd_32, "/system/lib/libc.so", "/dev/binder")->is_lower_bound);
    cr_expect_not(parse_edited(debuggerd_32, " (3 entries)", "")->is_lower_bound);
    cr_expect_not(parse_edited(debuggerd_32, "ABI:", "Build fingerprint: 'a/b/c:8.1.0/d'\nABI:")
                      ->is_lower_bound);
    cr_expect(
        parse_edited(debuggerd_32, "ABI:", "Build fingerprint: 'a/b/c:6.0/d'\nTimestamp: 1\nABI:")
            ->is_lower_bound);
    expect_substring(
        parse_edited(debuggerd_32, "12345678-", "    fd 9: /dev/kgsl-3d0 (unowned)\n")->warning,
        "/dev/kgsl-3d0 was open");
}

Test(saved, a_partial_thread_list_gives_no_thread_count)
{
    const struct saved_map *map = parse_only_map(
        THREAD_LINE "memory map:\n"
                    "    10000000-10000fff rw- 0 1000  [anon:thread signal stack]\n"
                    "    10002000-10002fff rw- 0 1000  [anon:thread signal stack]\n"
                    "    10004000-10004fff rw- 0 1000  [anon:thread signal stack]\n");

    cr_assert(map->snapshot->thread_count == 0 && map->notes);
    expect_substring(map->notes[0], "3 signal stacks");
}

static const struct saved_map *parse_many_mappings(uint64_t count, const char *last_name)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    for (uint64_t i = 1; i <= count; i++)
        fprintf(out, "%" PRIx64 "000-%" PRIx64 "000 rw-p 0 00:00 0 %s\n", i, i + 1,
                i == count ? last_name : "");
    fclose(out);
    const struct saved_map *map = parse_only_map(text);
    free(text);
    return map;
}

Test(saved, the_default_mapping_limit_stands_until_the_map_disproves_it)
{
    cr_expect_eq(get_usage(parse_many_mappings(65531, "")).largest_free, 0);
    cr_expect_eq(get_usage(parse_many_mappings(65532, "[vectors]")).max_mappings, 65530);
    struct room usage = get_usage(parse_many_mappings(65532, ""));
    cr_expect(usage.max_mappings == UNLIMITED && usage.largest_free > GIB);
}

Test(saved, every_logcat_format_gives_the_same_map)
{
    static const struct {
        const char *prefix, *suffix;
        pid_t pid;
    } formats[] = {
        {"01-02 03:04:05.678    70    71 W art     : ", "", 70},
        {"2026-01-02 03:04:05.678901 +0100 10123    70    71 F app:ui: runtime.cc:669] ", "", 70},
        {"01-02 03:04:05.678  root    70    71 W         : ", "", 70},
        {"         1767323045.678    70    71 W art     : ", "", 70},
        {"01-02 03:04:05.678 W/art     (   70): ", "", 70},
        {"01-02 03:04:05.678: W/art(70): ", "", 70},
        {"W/art     (10123:   70): ", "", 70},
        {"W/art     : ", "", 0},
        {"W(   70:   71) ", "", 70},
        {"W(   70) ", "  (art)", 70},
        {"[ 01-02 03:04:05.678    70:   71 W/art      ]\n", "\n", 70},
        {"\x1b[38;5;166m01-02 03:04:05.678    70    71 W art     : ", "\x1b[0m", 70},
        {"01-02\xc2\xa0"
         "03:04:05.678\xc2\xa0 70 71 W art:\xc2\xa0",
         "", 70},
        {"2026-01-02 03:04:05.678 70-71/com.example D/CrashReport: Parsing line: ", "", 70},
        {"2026-01-02 03:04:05.678    70-71    art      com.example      W  ", "", 70},
        {"                                                  heap.cc:12] ", "", 0},
    };

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *prefix = formats[i].prefix, *suffix = formats[i].suffix;
        char *text = must_format("--------- beginning of main\n%s" LIBRARY_LINE "%s\n"
                                 "%sanother message%s\n%s" STACK_LINE "%s\n",
                                 prefix, suffix, prefix, suffix, prefix, suffix);
        const struct saved_map *map = parse_only_map(text);

        cr_expect(!map->error && !map->warning && map->snapshot->pid == formats[i].pid, "%s", text);
        cr_expect_eq(get_usage(map).used, PLAIN_MAP_SIZE, "%s", text);
        free(text);
    }
}

Test(saved, indented_lines_continue_a_log_message)
{
    static const char *const prefixes[] = {"2019-12-03 21:01:50.734 70-71/com.example W/art: ",
                                           "W/art: "};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        char *text = must_format("%s" LIBRARY_LINE "\n    " STACK_LINE "\n", prefixes[i]);

        cr_expect_eq(get_usage(parse_only_map(text)).used, PLAIN_MAP_SIZE, "%s", text);
        free(text);
    }
    const struct saved_map *map = parse_only_map("W/art: a message\n$ showmap 70\n" SHOWMAP_TABLE);
    cr_expect_eq(get_usage(map).used, 6200 * KIB);
}

Test(saved, a_zeroed_block_in_a_map_is_an_error)
{
    static const char in_name[] = PLAIN_MAP "bf000000-bf001000 r--p 0 00:00 0 /a\0\0b\n";
    static const char at_line_start[] = LIBRARY_LINE "\n\0\0b\n" STACK_LINE "\n";
    static const char terminated[] = LIBRARY_LINE "\n" STACK_LINE;

    cr_assert_eq(parse_bytes(in_name, sizeof(in_name) - 1), 1);
    expect_substring(file.maps[0].error, "line 3 holds a NUL byte");
    cr_assert_eq(parse_bytes(at_line_start, sizeof(at_line_start) - 1), 1);
    expect_substring(file.maps[0].error, "line 2 holds a NUL byte");
    cr_assert_eq(parse_bytes(terminated, sizeof(terminated)), 1);
    cr_expect_null(file.maps[0].error);
}

Test(saved, an_art_map_without_its_first_lines_gets_a_warning)
{
    static const char map[] =
        "12c00000-22c00000 rw-p 0 00:00 0 [anon:dalvik-main space (region space)]\n"
        "a0000000-a0020000 rw-p 0 00:00 0 [anon:dalvik-LinearAlloc]\n" PLAIN_MAP;

    cr_expect_null(parse_only_map(map)->warning);
    expect_substring(parse_only_map(strchr(map, '\n'))->warning, "first lines may be missing");
}

Test(saved, interleaved_log_streams_stay_apart)
{
    static const char log[] =
        "I/DEBUG   (    9): " BANNER "W/art     (   80): " LIBRARY_LINE "\n"
        "I/DEBUG   (    9): " THREAD_LINE "I/chatty  (   80): uid=1 expire 3 lines\n"
        "I/DEBUG   (    9): memory map (1 entry):\n"
        "W/art     (   80): " STACK_LINE "\n"
        "I/DEBUG   (    9): " TOMBSTONE_STACK_LINE;

    cr_assert_eq(parse_bytes(log, strlen(log)), 2);
    cr_expect(file.maps[0].snapshot->pid == 70 && !file.maps[0].warning);
    cr_expect_eq(get_usage(&file.maps[0]).used, 8 * MIB);
    cr_expect_eq(file.maps[1].snapshot->pid, 80);
    expect_substring(file.maps[1].warning, "line 4 states that logd dropped");
}

Test(saved, a_bugreport_gives_each_process_only_its_own_figures)
{
    char *text = must_format(
        "== dumpstate: 2026-01-02\n"
        "------ STATUS (/proc/1/status) ------\nThreads: 500\nVmRSS: 9 kB\nABI: 'arm64'\n"
        "------ IOMEM (/proc/iomem) ------\n00000000-0000ffff : reserved\n"
        "------ SHOW MAP 2 ([kthreadd]) (showmap 2) ------\n"
        "    size RSS # object\n 0 0 0 TOTAL\n"
        "------ SHOW MAP 90 (com.other) (showmap 90) ------\n" SHOWMAP_TABLE
        "------ TOMBSTONE (/data/tombstones/tombstone_00) ------\n%s"
        "------ LIMITS (/proc/self/limits) ------\nMax address space 4096 4096\nThreads: 600\n"
        "------ MAPS (/proc/95/maps) ------\n" PLAIN_MAP,
        debuggerd_32);

    cr_assert_eq(parse_bytes(text, strlen(text)), 3);
    const struct snapshot *table = file.maps[0].snapshot, *crash = file.maps[1].snapshot;
    cr_expect(table->pid == 90 && table->bits == 32 && table->has_no_addresses);
    cr_expect_str_eq(table->name, "com.other");
    cr_expect(get_usage(&file.maps[0]).used == 6200 * KIB && !file.maps[0].warning);
    cr_expect(get_usage(&file.maps[0]).mappings == 122 && table->resident_plus_1 == 900 * KIB + 1);
    cr_expect(crash->thread_count == 2 && !crash->resident_plus_1 && crash->bits == 32);
    cr_expect_eq(crash->limits.rlimit, UNLIMITED);
    cr_expect(file.maps[2].snapshot->pid == 95 && !file.maps[2].snapshot->thread_count);
    free(text);
}

Test(saved, a_terminal_session_gives_each_process_only_its_own_figures)
{
    static const char session[] =
        "# cat /proc/5/maps\n" PLAIN_MAP "# cat /proc/5/status\nThreads: 3\n"
        "# cat /proc/6/status\nThreads: 4\n# cat /proc/6/maps\n" PLAIN_MAP "# again\n" PLAIN_MAP;

    cr_assert_eq(parse_bytes(session, strlen(session)), 3);
    cr_expect(file.maps[0].snapshot->pid == 5 && file.maps[0].snapshot->thread_count == 3);
    cr_expect(file.maps[1].snapshot->pid == 6 && file.maps[1].snapshot->thread_count == 4);
    cr_expect(!file.maps[2].error && !file.maps[2].snapshot->thread_count);
}

Test(saved, protobuf_tombstone)
{
    cr_assert_eq(parse_bytes(protobuf, sizeof(protobuf) - 1), 1);
    const struct saved_map *map = &file.maps[0];
    cr_assert_null(map->error, "%s", map->error);
    cr_expect(map->snapshot->pid == 70 && map->snapshot->limits.top == 0xbf000000);
    cr_expect_str_eq(map->snapshot->name, "top");
    cr_expect_str_eq(map->snapshot->threads[0].name, "one");
    cr_expect(get_usage(map).used == 8 * MIB + 8 * KIB && map->is_lower_bound);
    cr_expect_eq(map->snapshot->spans[0].region, REGION_CODE);
    expect_substring(map->warning, "/dev/mali0 was open");
}

Test(saved, a_cut_protobuf_tombstone_names_the_offset)
{
    cr_assert_eq(parse_bytes(protobuf, SECOND_MAPPING_OFFSET + 5), 1);
    expect_substring(file.maps[0].error, "offset 56 extends past the end");
    cr_assert_eq(parse_bytes(protobuf, SECOND_MAPPING_OFFSET), 1);
    expect_substring(file.maps[0].warning, "cut short");
    for (size_t size = 1; size < SECOND_MAPPING_OFFSET; size++) {
        cr_assert_eq(parse_bytes(protobuf, size), 1);
        expect_substring(file.maps[0].error, "offset");
    }
}

static void add_zip_entry(zipFile zip, const char *name, const char *data, size_t size, int method)
{
    zip_fileinfo info = {.tmz_date = {.tm_year = 2020, .tm_mon = 1, .tm_mday = 3, .tm_hour = 4}};

    cr_assert_eq(zipOpenNewFileInZip(zip, name, &info, NULL, 0, NULL, 0, NULL, method, 6), ZIP_OK);
    cr_assert_eq(zipWriteInFileInZip(zip, data, (unsigned)size), ZIP_OK);
    cr_assert_eq(zipCloseFileInZip(zip), ZIP_OK);
}

/* Closes `zip` and its `fd`. Returns the archive for the caller to free. */
static char *finish_zip(zipFile zip, int fd, size_t *size)
{
    struct stat status;

    cr_assert(zipClose(zip, NULL) == ZIP_OK && !fstat(fd, &status));
    *size = (size_t)status.st_size;
    char *archive = must_calloc(*size, 1);
    cr_assert_eq(pread(fd, archive, *size, 0), status.st_size);
    close(fd);
    return archive;
}

static char *make_bugreport_zip(size_t *size)
{
    static const char text_twin[] = BANNER "Timestamp: 2026\nmemory map:\n    1000-2fff r-x 0 1";
    int fd = memory_file("", 0);
    zipFile zip = zipOpen(path_of_fd(fd), APPEND_STATUS_CREATE);

    add_zip_entry(zip, "bugreport-a.txt", SHOWMAP_TABLE, strlen(SHOWMAP_TABLE), Z_DEFLATED);
    add_zip_entry(zip, "proto/activity.proto", "\x08\xff", 2, Z_DEFLATED);
    add_zip_entry(zip, "FS/data/tombstones/tombstone_00", text_twin, strlen(text_twin), Z_DEFLATED);
    add_zip_entry(zip, "FS/data/tombstones/tombstone_01", xcrash, strlen(xcrash), 0);
    add_zip_entry(zip, "FS/data/tombstones/tombstone_00.pb", protobuf, sizeof(protobuf) - 1, 0);
    return finish_zip(zip, fd, size);
}

/* Frees `archive`, and returns another that has it as its only entry. */
static char *wrap_in_zip(char *archive, size_t *size)
{
    int fd = memory_file("", 0);
    zipFile zip = zipOpen(path_of_fd(fd), APPEND_STATUS_CREATE);

    add_zip_entry(zip, "bugreport-phone.zip", archive, *size, Z_DEFLATED);
    free(archive);
    return finish_zip(zip, fd, size);
}

Test(saved, a_bugreport_may_be_nested_in_one_other_zip_archive)
{
    size_t size;
    char *archive = wrap_in_zip(make_bugreport_zip(&size), &size);

    cr_assert_eq(parse_bytes(archive, size), 3);
    cr_expect_str_eq(file.maps[1].origin, "FS/data/tombstones/tombstone_00.pb");
    archive = wrap_in_zip(archive, &size);
    cr_assert(freopen("/dev/null", "w", stderr));
    cr_expect_eq(parse_bytes(archive, size), 0);
    free(archive);
}

Test(saved, a_zipped_bugreport_lists_each_crash_once)
{
    size_t size;
    char *archive = make_bugreport_zip(&size);

    cr_assert_eq(parse_bytes(archive, size), 3);
    cr_expect_str_eq(file.maps[1].origin, "FS/data/tombstones/tombstone_00.pb");
    cr_expect_str_eq(file.maps[2].crash_time, "2020-02-03 04:00:00");
    cr_expect(!file.maps[0].error && !file.maps[1].error && !file.maps[2].error);

    *(char *)memmem(archive, size, "worker", strlen("worker")) = 'W';
    cr_assert_eq(parse_bytes(archive, size), 3);
    expect_substring(file.maps[2].error, "entry FS/data/tombstones/tombstone_01 is damaged");
    cr_assert(freopen("/dev/null", "w", stderr));
    cr_expect_eq(parse_bytes(archive, size - 30), 0);
    free(archive);
}

static void expect_consistent_totals(const struct saved_map *map, uint64_t seed)
{
    struct room usage = get_usage(map);
    struct breakdown breakdown = breakdown_of(map->snapshot->spans, false);
    uint64_t sum = 0;

    for (size_t region = 0; region < REGION_COUNT; region++)
        sum += breakdown.regions[region].bytes;
    cr_assert(sum == usage.used && usage.largest_free <= usage.limit, "seed %" PRIu64, seed);
    breakdown_free(&breakdown);
}

Test(saved, any_damage_gives_an_error_or_a_map_that_adds_up)
{
    static const char alphabet[] = "0123456789abcdef-' \n:>rwxp(\x80\x08";
    static const char *const texts[] = {debuggerd_32, xcrash, SHOWMAP_TABLE, protobuf,
                                        PLAIN_MAP "Rss: 4 kB\n"};
    size_t readable_count = 0;

    cr_assert(freopen("/dev/null", "w", stderr));
    for (uint64_t seed = 0; seed < 10000; seed++) {
        char *text = must_strdup(texts[seed % COUNT_OF(texts)]);
        uint64_t state = seed << 32;

        for (int i = 0; i < 3; i++)
            text[random_below(&state, strlen(text))] =
                alphabet[random_below(&state, sizeof(alphabet) - 1)];
        size_t map_count = parse_bytes(text, strlen(text));
        for (size_t i = 0; i < map_count; i++) {
            if (file.maps[i].error)
                continue;
            expect_consistent_totals(&file.maps[i], seed);
            readable_count++;
        }
        free(text);
    }
    cr_expect(readable_count > 2000);
}
