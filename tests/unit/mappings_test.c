#include "ledger/mappings.h"
#include "model/holders.h"
#include "support.h"

#define PAGES 2000
#define OWNERS 4
#define SECOND 1000000000ULL

/* Accounts stand for owners, and a page is one byte. */
struct world {
    struct journal *journal;
    struct mappings mappings;
    uint32_t owners[OWNERS];
    uint32_t truth[PAGES];
    uint64_t state;
    uint64_t now;
};

static void begin(struct world *world, uint64_t seed, bool exact)
{
    *world = (struct world){.journal = journal_new(0, 100), .state = seed << 32, .now = SECOND};
    world->mappings =
        (struct mappings){.ranges.accounts = accounts_new(world->journal, 1, KIND_MMAP),
                          .exact = exact,
                          .first_row = ROW_EXEC};
    struct backtrace backtrace = {.depth = 1};
    uint32_t stack = stack_table_add(world->journal->stacks, &backtrace, &(struct stack_hint){0});
    for (uint32_t i = 0; i < OWNERS; i++)
        world->owners[i] = accounts_find(world->mappings.ranges.accounts, stack, i + 1);
}

static void end(struct world *world)
{
    mappings_clear(&world->mappings);
    accounts_free(world->mappings.ranges.accounts);
    journal_free(world->journal);
}

static void random_change(struct world *world)
{
    uint64_t start = random_below(&world->state, PAGES - 20),
             stop = start + 1 + random_below(&world->state, 20);
    uint32_t owner =
        random_below(&world->state, 2) ? world->owners[random_below(&world->state, OWNERS)] : 0;

    world->now += SECOND;
    for (uint64_t page = start; page < stop; page++)
        world->truth[page] = owner;
    if (owner)
        mappings_map(&world->mappings, (struct range){start, stop, world->now, owner, 0, 0, false},
                     1, true);
    else if (world->mappings.exact)
        mappings_unmap(&world->mappings, start, stop, 1, world->now);
}

static struct snapshot *look(const struct world *world)
{
    struct snapshot *snapshot = snapshot_new();

    for (uint64_t page = 0; page < PAGES; page++) {
        if (world->truth[page])
            arrput(snapshot->spans, ((struct span){.start = page, .end = page + 1, .label = ""}));
    }
    return snapshot;
}

static bool agrees(struct world *world)
{
    bool same = true;

    for (uint64_t page = 0; page < PAGES; page++) {
        const struct range *range = ranges_find(&world->mappings.ranges, page, page + 1);

        same &= (range ? range->account : 0) == world->truth[page];
    }
    return same;
}

/* With exact events, more changes come while each snapshot is on its way. */
static void follow_truth(bool exact)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct world world;

        begin(&world, seed, exact);
        for (int round = 0; round < 20; round++) {
            for (int i = 0; i < 30; i++)
                random_change(&world);
            uint64_t began = world.now += SECOND;
            struct snapshot *snapshot = look(&world);
            for (int i = 0; exact && i < 3; i++)
                random_change(&world);
            mappings_reconcile(&world.mappings, snapshot, began);
            if (round % 2)
                mappings_pack(&world.mappings);
            cr_assert(agrees(&world), "seed %d", (int)seed);
            snapshot_free(snapshot);
        }
        end(&world);
    }
}

Test(mappings, exact_events_survive_stale_snapshots)
{
    follow_truth(true);
}

Test(mappings, hints_are_confirmed_by_snapshots)
{
    follow_truth(false);
}

Test(mappings, an_unmapping_reported_late_spares_the_next_owner)
{
    struct world world;

    begin(&world, 0, true);
    mappings_map(&world.mappings, (struct range){10, 20, SECOND, world.owners[0], 0, 0, false}, 1,
                 false);
    mappings_map(&world.mappings, (struct range){15, 20, SECOND + 1, world.owners[1], 0, 0, false},
                 2, false);
    mappings_unmap(&world.mappings, 10, 20, 1, SECOND + 2);
    for (size_t page = 15; page < 20; page++)
        world.truth[page] = world.owners[1];
    cr_expect(agrees(&world));
    end(&world);
}
