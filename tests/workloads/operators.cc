/* C++'s allocation operators, which some allocators implement without malloc. */
#include <cstdint>
#include <new>

#include "workload.h"

namespace gallery
{
struct Image {
    char pixels[1000];
};

struct alignas(256) Tile {
    char pixels[512];
};

template <typename Thing> FRAME Thing *load(int)
{
    return static_cast<Thing *>(keep(new Thing));
}
} // namespace gallery

/* 1000 + 512 + 3000 + 70 bytes stay live, and three more blocks come and go. */
FRAME static void forms(char **)
{
    gallery::load<gallery::Image>(0);
    gallery::load<gallery::Tile>(0);
    keep(new char[3000]);
    keep(new (std::nothrow) char[70]);
    delete gallery::load<gallery::Image>(0);
    delete gallery::load<gallery::Tile>(0);
    delete[] static_cast<char *>(keep(new char[9]));
}

FRAME static void allocate_further_down()
{
    char locals[4096];

    keep(locals);
    keep(new char[1234]);
}

FRAME static void throws(char **)
{
    for (int i = 0; i < 3; i++) {
        try {
            keep(new char[opaque(SIZE_MAX / 2)]);
            CHECK(!"it did not throw");
        } catch (const std::bad_alloc &) {
            say("caught\n");
        }
        allocate_further_down();
    }
}

FRAME static void wrong_release(char **)
{
    free(keep(new char[40]));
    keep(nullptr);
}

FRAME static void wrong_size(char **)
{
    operator delete(keep(operator new(40)), 400);
    keep(nullptr);
}

FRAME static void double_delete(char **)
{
    auto *image = gallery::load<gallery::Image>(0);
    auto *again = static_cast<gallery::Image *>(keep(image));

    delete image;
    delete again;
    keep(nullptr);
}

WORKLOAD_MAIN(SCENARIO(forms), SCENARIO(throws), SCENARIO(wrong_release), SCENARIO(wrong_size),
              SCENARIO(double_delete))
