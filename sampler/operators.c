/* C++'s operators. Those of a C++ library call malloc, and are counted there. Those of jemalloc and
 * Scudo do not, and are counted here. Exceptions pass through these frames.
 *
 * Every operator takes at most three words, so each is written as if it took three. */
#include "exports.h"
#include "next.h"
#include "samples.h"

#if __SIZEOF_SIZE_T__ == 8
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGN "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/* clang-format off */
#define ALLOCATING(X, name, symbol) \
    X(name, symbol SIZE, false) \
    X(name##_nothrow, symbol SIZE NOTHROW, false) \
    X(name##_aligned, symbol SIZE ALIGN, true) \
    X(name##_aligned_nothrow, symbol SIZE ALIGN NOTHROW, true)
#define RELEASING(X, name, symbol) \
    X(name, symbol "Pv", false) \
    X(name##_sized, symbol "Pv" SIZE, false) \
    X(name##_nothrow, symbol "Pv" NOTHROW, false) \
    X(name##_aligned, symbol "Pv" ALIGN, true) \
    X(name##_sized_aligned, symbol "Pv" SIZE ALIGN, true) \
    X(name##_aligned_nothrow, symbol "Pv" ALIGN NOTHROW, true)
#define EACH_NEW(X) ALLOCATING(X, new_one, "_Znw") ALLOCATING(X, new_array, "_Zna")
#define EACH_DELETE(X) RELEASING(X, delete_one, "_Zdl") RELEASING(X, delete_array, "_Zda")
/* clang-format on */

typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

void *malloc(size_t size);
void *memalign(size_t alignment, size_t size);
void free(void *block);

/* NULL for an operator that the program began without. */
#define FIELD(name, symbol, is_aligned) void *name;
static struct {
    EACH_NEW(FIELD)
    EACH_DELETE(FIELD)
} operators;

/* For a caller that was bound to us before operators_start(). */
static bool find_late(void **real, const char *symbol)
{
    next_start();
    if (!*real)
        *real = next_function(symbol);
    return *real;
}

INLINE void *allocate(void **real, const char *symbol, bool is_aligned, size_t size,
                      uintptr_t second, uintptr_t third)
{
    const volatile struct countdown *countdown = own_countdown();

    if (!LIKELY(*real) && !find_late(real, symbol))
        return is_aligned ? memalign(second, size + !size) : malloc(size + !size);
    size_t left = countdown->left, draws = countdown->draws;
    void *block = ((operator_new *)*real)(size, second, third);

    if (countdown->left == left && countdown->draws == draws && !passes_unsampled(size) &&
        samples_choose(size))
        samples_add(block, size);
    return block;
}

INLINE void release(void **real, const char *symbol, void *block, uintptr_t second, uintptr_t third)
{
    size_t size;

    if (!LIKELY(*real) && !find_late(real, symbol))
        return free(block);
    if (!LIKELY(!may_be_sampled(block)))
        samples_remove(block, &size);
    ((operator_delete *)*real)(block, second, third);
}

#define DEFINE_NEW(name, symbol, is_aligned)                                       \
    EXPORT operator_new name __asm__(symbol);                                      \
    void *name(size_t size, uintptr_t second, uintptr_t third)                     \
    {                                                                              \
        return allocate(&operators.name, symbol, is_aligned, size, second, third); \
    }
#define DEFINE_DELETE(name, symbol, is_aligned)                 \
    EXPORT operator_delete name __asm__(symbol);                \
    void name(void *block, uintptr_t second, uintptr_t third)   \
    {                                                           \
        release(&operators.name, symbol, block, second, third); \
    }

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

/* The addresses of our own operators, whichever the loader has bound their names to. */
#define OWN_ALIAS(name, symbol, is_aligned) [[gnu::alias(symbol)]] static typeof(name) own_##name;
EACH_NEW(OWN_ALIAS)
EACH_DELETE(OWN_ALIAS)

/* A library that dlopen brings in may replace the operators, and inline one half of a pair. It
 * keeps its own unless the program began with others under glibc, so in every other case ours must
 * go too. Theirs are then counted where they call malloc. */
void operators_start(void)
{
    void *hidden[sizeof(operators) / sizeof(void *)];
    size_t hidden_count = 0;
    /* Looking in vain is slow, and most programs are C. */
    bool has_operators = next_function("_Znw" SIZE);

#define FIND(name, symbol, is_aligned)                             \
    operators.name = has_operators ? next_function(symbol) : NULL; \
    if (!operators.name || is_bionic())                            \
        hidden[hidden_count++] = own_##name;
    EACH_NEW(FIND)
    EACH_DELETE(FIND)
    exports_hide(hidden, hidden_count);
}
