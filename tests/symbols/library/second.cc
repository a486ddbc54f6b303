#include "pool.h"

namespace
{

[[gnu::noinline]] int count_blocks(int count, int size)
{
    pool::Array<char> array = {};

    array.resize(pool::round_up(count * size));
    return array.count;
}

} // namespace

extern "C" int build_cache(int count)
{
    struct Builder {
        [[gnu::noinline]] static int build(int size)
        {
            pool::Array<long> array = {};

            array.resize(pool::round_up(size));
            return array.grow(size);
        }
    };

    return Builder::build(count) + pool::fill(count) + count_blocks(count, 3);
}
