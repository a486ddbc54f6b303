#include "model/lines.h"

#include "base/containers.h"

void lines_clear(struct lines *lines)
{
    arrfree(lines->totals);
    arrfree(lines->changed);
    arrfree(lines->accounts);
}

void lines_assign(struct lines *lines, uint32_t account, uint32_t line)
{
    while (arrlenu(lines->accounts) <= account)
        arrput(lines->accounts, (struct line_account){0});
    while (arrlenu(lines->totals) <= line)
        arrput(lines->totals, (struct line_totals){0});
    lines->accounts[account].line = line;
}

static void move_to(struct amount *sum, struct amount *part, struct amount now)
{
    amount_add(sum, (struct amount){now.bytes - part->bytes, now.count - part->count});
    *part = now;
}

void lines_step(struct lines *lines, const struct checkpoint *checkpoint)
{
    struct counts_record counts;

    array_for_each (line, lines->changed)
        lines->totals[*line].is_changed = false;
    array_clear(lines->changed);
    for (const uint8_t *at = NULL; checkpoint_next(checkpoint, &at, &counts);) {
        struct line_account *account =
            counts.account < arrlenu(lines->accounts) ? &lines->accounts[counts.account] : NULL;

        if (!account || !account->line)
            continue;
        struct line_totals *totals = &lines->totals[account->line];
        move_to(&totals->added, &account->added,
                (struct amount){counts.allocated_bytes, counts.allocs});
        move_to(&totals->removed, &account->removed,
                (struct amount){counts.freed_bytes, counts.frees});
        if (!totals->is_changed)
            arrput(lines->changed, account->line);
        totals->is_changed = true;
    }
}
