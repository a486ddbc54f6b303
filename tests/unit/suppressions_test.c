#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <errno.h>
#include <regex.h>
#include <string.h>
#include <unistd.h>

#include "base/suppressions.h"
#include "support.h"

static int read_text(struct suppression_list *list, const char *text)
{
    int fd = memory_file(text, strlen(text));
    int error = suppressions_read(list, path_of_fd(fd));

    close(fd);
    return error;
}

Test(suppressions, comments_blank_lines_and_crlf_are_accepted)
{
    struct suppression_list list = {0};

    cr_assert_eq(
        read_text(&list, "\xef\xbb\xbf# known\r\n\r\n  leak:Outer$Inner \r\nleak: operator new"),
        0);
    cr_assert_eq(arrlenu(list.entries), 2);
    cr_expect_eq(suppressions_match(&list, "a.Outer$Inner.this$0"), &list.entries[0]);
    cr_expect_eq(suppressions_match(&list, "operator new[]"), &list.entries[1]);
    cr_expect_null(suppressions_match(&list, "a.Outer"));
    cr_expect_eq(list.entries[1].line_number, 4);
    suppressions_clear(&list);
}

Test(suppressions, a_comment_may_follow_a_pattern)
{
    struct suppression_list list = {0};

    cr_assert_eq(read_text(&list, "leak:a.Cache # known\r\n  # note\nleak:{lambda()#1}\t#x\n"), 0);
    cr_assert_eq(arrlenu(list.entries), 2);
    cr_expect_str_eq(list.entries[0].pattern, "a.Cache");
    cr_expect_str_eq(list.entries[1].pattern, "{lambda()#1}");
    suppressions_clear(&list);
}

Test(suppressions, a_bad_line_is_named, .init = cr_redirect_stderr)
{
    struct suppression_list list = {0};
    char messages[512] = "";

    cr_expect_eq(read_text(&list, "leak:a\nrace:b\n"), -EINVAL);
    cr_expect_eq(read_text(&list, "\n\nleak: \n"), -EINVAL);
    fflush(stderr);
    cr_assert_gt(read(fileno(cr_get_redirected_stderr()), messages, sizeof(messages) - 1), 0);
    cr_expect_not_null(strstr(messages, "line 2: expected leak:PATTERN, not \"race:b\""));
    cr_expect_not_null(strstr(messages, "line 3: the pattern after leak: is empty"));
    suppressions_clear(&list);
}

static void append_random(char *text, const char *alphabet, uint64_t max_length, uint64_t *seed)
{
    text += strlen(text);
    for (uint64_t length = random_below(seed, max_length + 1); length; length--)
        *text++ = alphabet[random_below(seed, strlen(alphabet))];
}

Test(suppressions, patterns_match_as_the_equivalent_regular_expression_does)
{
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        char pattern[16] = "", expression[32] = "", name[16] = "", *end = expression;
        struct suppression_list list = {0};
        uint64_t state = seed;
        regex_t compiled;

        append_random(pattern, "^", 1, &state);
        append_random(pattern, "ab*", 5, &state);
        append_random(pattern, "$", 1, &state);
        append_random(name, "ab", 7, &state);
        for (const char *character = pattern; *character; character++)
            end = *character == '*' ? stpcpy(end, ".*") : mempcpy(end, character, 1);
        cr_assert_eq(regcomp(&compiled, expression, REG_NOSUB), 0);
        arrput(list.entries, (struct suppression){.pattern = must_strdup(pattern)});
        cr_assert_eq(suppressions_match(&list, name) != nullptr,
                     !regexec(&compiled, name, 0, nullptr, 0), "%s in %s", pattern, name);
        regfree(&compiled);
        suppressions_clear(&list);
    }
}
