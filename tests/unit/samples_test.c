#include <math.h>

#include "ledger/samples.h"
#include "rig.h"

#define ADDRESSES 50
#define INTERVAL 4096

/* By the textbook formula; each sample may be rounded by half a byte. */
static double expected_bytes(const uint64_t sizes[ADDRESSES])
{
    double sum = 0;

    for (size_t i = 0; i < ADDRESSES; i++)
        sum += sizes[i] ? (double)sizes[i] / (1 - exp(-(double)sizes[i] / INTERVAL)) : 0;
    return sum;
}

Test(samples, any_order_of_events_leaves_the_weight_of_what_is_live)
{
    for (uint64_t seed = 1; seed <= 50; seed++) {
        struct rig *rig = rig_new(ARCH_X86_64);
        struct samples *samples = samples_new(rig->journal, 1, INTERVAL);
        struct accounts *accounts = samples_accounts(samples);
        uint32_t account = accounts_find(accounts, 0, 0);
        uint64_t sizes[ADDRESSES] = {0}, state = seed;
        struct last_sample last;

        for (uint64_t step = 0; step < 1000; step++) {
            uint64_t i = random_below(&state, ADDRESSES), address = 16 * (i + 1);

            if (!sizes[i]) {
                sizes[i] = 1 + random_below(&state, 2ULL << random_below(&state, 24));
                samples_add(samples, address, sizes[i], account, step);
            } else if (!random_below(&state, 4)) {
                samples_add_earlier(samples, address, 99999, step);
            } else if (!random_below(&state, 3)) {
                samples_remove(samples, address, &last);
                samples_restore(samples, address, &last, step);
            } else {
                samples_remove(samples, address, &last);
                sizes[i] = 0;
            }
            cr_assert_float_eq((double)accounts_live_bytes(accounts), expected_bytes(sizes),
                               ADDRESSES / 2.0, "seed %d", (int)seed);
        }
        for (uint64_t i = 0; i < ADDRESSES; i++)
            samples_remove(samples, 16 * (i + 1), &last);
        cr_assert_eq(accounts_live_bytes(accounts) + rig->journal->lost_events, 0);
        samples_free(samples);
        rig_free(rig);
    }
}
