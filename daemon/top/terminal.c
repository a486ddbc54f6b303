#include "top/terminal.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"
#include "builtin_terminfo.h"

#define ESCAPE_DELAY_MS 50
#define LONGEST_MESSAGE 512
#define RESET "\033[m\033[?1l\033>\033[?25h\033[?1049l"

static struct {
    SCREEN *screen;
    struct termios modes;
    bool has_colour;
    int real_errors; /* standard error, while that is diverted */
    off_t messages_taken;
} terminal = {.real_errors = -1};

void terminal_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGWINCH);
    sigaddset(signals, SIGTSTP);
    sigaddset(signals, SIGQUIT);
}

void terminal_hold_messages(void)
{
    int held = memfd_create("messages", MFD_CLOEXEC);

    if (held < 0)
        return;
    terminal.real_errors = dup(STDERR_FILENO);
    dup2(held, STDERR_FILENO);
    close(held);
}

/* Safe in a signal handler. */
static void release_messages(void)
{
    char text[LONGEST_MESSAGE];
    ssize_t got;

    if (terminal.real_errors < 0)
        return;
    for (off_t at = 0; (got = pread(STDERR_FILENO, text, sizeof(text), at)) > 0; at += got) {
        if (write(terminal.real_errors, text, (size_t)got) < 0)
            break;
    }
    dup2(terminal.real_errors, STDERR_FILENO);
    terminal.real_errors = -1;
}

char *terminal_take_message(void)
{
    off_t end = terminal.real_errors < 0 ? 0 : lseek(STDERR_FILENO, 0, SEEK_CUR);
    off_t start = end > LONGEST_MESSAGE ? end - LONGEST_MESSAGE : 0;
    char text[LONGEST_MESSAGE] = "";

    if (end <= terminal.messages_taken ||
        pread(STDERR_FILENO, text, (size_t)(end - start - 1), start) < 0)
        return NULL;
    terminal.messages_taken = end;
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return must_strdup(line + (text_starts_with(line, "memtraced: ") ? strlen("memtraced: ") : 0));
}

/* For any end that leaves no time for curses. */
static void restore_at_once(void)
{
    if (terminal.screen && write(STDOUT_FILENO, RESET, strlen(RESET)) >= 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    release_messages();
}

static void on_fatal_signal(int signal)
{
    restore_at_once();
    raise(signal);
}

/* Terminals send one form or the other, whatever their description says. */
static void define_keys(void)
{
    static const struct {
        const char *sequence;
        int key;
    } keys[] = {
        {"\033[A", KEY_UP},     {"\033OA", KEY_UP},     {"\033[B", KEY_DOWN},
        {"\033OB", KEY_DOWN},   {"\033[C", KEY_RIGHT},  {"\033OC", KEY_RIGHT},
        {"\033[D", KEY_LEFT},   {"\033OD", KEY_LEFT},   {"\033[H", KEY_HOME},
        {"\033OH", KEY_HOME},   {"\033[1~", KEY_HOME},  {"\033[F", KEY_END},
        {"\033OF", KEY_END},    {"\033[4~", KEY_END},   {"\033[5~", KEY_PPAGE},
        {"\033[6~", KEY_NPAGE}, {"\033[Z", KEY_BTAB},   {"\033OP", KEY_F(1)},
        {"\033OS", KEY_F(4)},   {"\033[17~", KEY_F(6)}, {"\033[21~", KEY_F(10)},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        define_key(keys[i].sequence, keys[i].key);
}

int terminal_open(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE, SIGABRT,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};

    setlocale(LC_CTYPE, "");
    tcgetattr(STDIN_FILENO, &terminal.modes);
    terminal.screen = newterm(NULL, stdout, stdin);
    if (!terminal.screen) {
        setenv("TERMINFO", BUILTIN_TERMINFO, 1);
        terminal.screen = newterm("memtraced", stdout, stdin);
    }
    if (!terminal.screen)
        return log_error(-ENOTTY, "cannot use this terminal; --once prints a plain table");
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        sigaction(fatal[i],
                  &(struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND},
                  NULL);
    at_quick_exit(restore_at_once);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    define_keys();
    terminal.has_colour = has_colors() && !*(getenv("NO_COLOR") ?: "") && start_color() == OK &&
                          use_default_colors() == OK;
    for (short ink = INK_RED; terminal.has_colour && ink < INK_COUNT; ink++)
        init_pair(ink, ink, -1);
    return 0;
}

void terminal_close(void)
{
    if (terminal.screen) {
        endwin();
        delscreen(terminal.screen);
    }
    terminal.screen = NULL;
    release_messages();
}

bool terminal_on_signal(int signal)
{
    struct winsize size;

    if (signal != SIGWINCH && signal != SIGTSTP)
        return false;
    if (signal == SIGTSTP) {
        endwin();
        kill(getpid(), SIGSTOP);
        refresh();
    }
    if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
    return true;
}

bool terminal_has_unicode(void)
{
    return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

attr_t terminal_ink(enum ink ink)
{
    return terminal.has_colour ? COLOR_PAIR(ink) : A_NORMAL;
}

/* The width of the character at `at`, and in `length` its bytes. 0 or less for any that would not
 * take a cell of its own. */
static int measure(const char *at, size_t *length)
{
    wchar_t wide;

    *length = 1;
    if (*at >= ' ' && *at <= '~')
        return 1;
    size_t used = mbrtowc(&wide, at, MB_CUR_MAX, &(mbstate_t){0});
    if (used > MB_CUR_MAX || !terminal_has_unicode())
        return -1;
    *length = used;
    return wcwidth(wide);
}

char *terminal_escape(const char *text)
{
    char *copy = must_realloc(NULL, strlen(text) * 4 + 1), *out = copy;
    size_t length;

    for (; *text; text += length) {
        if (measure(text, &length) > 0 || *text == '\n') {
            out = mempcpy(out, text, length);
            continue;
        }
        for (size_t i = 0; i < length; i++)
            out += sprintf(out, "\\x%02x", (unsigned char)text[i]);
    }
    *out = '\0';
    return copy;
}

static int width_of(const char *escaped, size_t size)
{
    int width = 0;

    for (size_t at = 0, length; at < size; at += length)
        width += measure(escaped + at, &length);
    return width;
}

size_t terminal_fit(const char *escaped, int width)
{
    size_t at = 0, length;

    while (escaped[at] && escaped[at] != '\n' && (width -= measure(escaped + at, &length)) >= 0)
        at += length;
    return at;
}

void terminal_put(const char *text, int width, enum cut cut)
{
    char *safe = text_escape(text), *escaped = terminal_escape(safe);
    const char *start = escaped, *mark = terminal_has_unicode() ? "…" : "~";
    int room = COLS - getcurx(stdscr), whole = width_of(escaped, strlen(escaped));

    width = width < room ? width : room;
    bool is_cut = whole > width && width > 0;
    for (size_t length; is_cut && cut == CUT_START && whole >= width; start += length)
        whole -= measure(start, &length);
    size_t size = terminal_fit(start, width - is_cut);

    if (is_cut && cut == CUT_START)
        addstr(mark);
    addnstr(start, (int)size);
    if (is_cut && cut == CUT_END)
        addstr(mark);
    for (int used = width_of(start, size) + is_cut; used < width; used++)
        addch(' ');
    free(escaped);
    free(safe);
}
