/* A library to symbolize. It includes no system header, so it compiles for any machine. */
#pragma once

namespace pool
{

void *allocate(unsigned long size);
[[gnu::cold, noreturn]] void fail(int code);
int fill(int count);

template <typename Element> struct Array {
    Element *elements;
    int count;

    [[gnu::always_inline]] void resize(int new_count)
    {
        elements = static_cast<Element *>(allocate(new_count * sizeof(Element)));
        if (!elements)
            fail(new_count);
        count = new_count;
    }

    template <typename Visitor> [[gnu::always_inline]] void visit(Visitor visitor)
    {
        for (int i = 0; i < count; i++)
            visitor(elements[i]);
    }

    /* Both source files emit this, and the linker keeps one copy. */
    [[gnu::noinline]] int grow(int extra_count)
    {
        resize(count + extra_count);
        return count;
    }
};

inline int round_up(int count)
{
    if (count > 1000)
        fail(count);
    return (count + 7) & -8;
}

} // namespace pool
