#include "probes/inlining.h"

#include "base/containers.h"
#include "probes/code_references.h"

/* A function no larger than this holds no copy of a larger one. It forwards, perhaps by a short
 * jump, which the search does not follow. */
constexpr uint64_t MAX_FORWARDER_SIZE = 32;
/* A PLT entry may begin with a BTI, an ENDBR, or a switch from Thumb to ARM. */
constexpr uint64_t PLT_PREFIX_SIZE = 4;

struct inlining {
    const struct module *module;
    const struct elf_symbols *symbols;
    uint64_t got_address;
    /* Each address that stands for a function: its entry, GOT slots, PLT entries and veneers. */
    struct alias {
        uint64_t key;
        uint64_t value; /* the entry */
    } *aliases;
    struct literal {
        const char *text;
        uint64_t address;
    } *literals;
    /* A target is a function's entry, whichever alias the code names, or a literal. */
    struct code_reference *references;
};

static const struct elf_symbol **find_symbols(const struct inlining *inlining, const char *pattern)
{
    return runtime_symbols_find(inlining->symbols, pattern);
}

static uint64_t get_entry(const struct inlining *inlining, uint64_t alias)
{
    struct alias *aliases = inlining->aliases;

    return aliases ? hmget(aliases, alias) : 0;
}

static void add_entries(struct inlining *inlining, const char *pattern)
{
    const struct elf_symbol **symbols = find_symbols(inlining, pattern);

    array_for_each (symbol, symbols) {
        uint64_t entry = (*symbol)->address;
        uint64_t pointer = entry | (*symbol)->is_thumb;

        hmput(inlining->aliases, entry, entry);
        hmput(inlining->aliases, pointer, entry);
    }
    arrfree(symbols);
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel short_form;

    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &short_form))
        return false;
    *relocation = (GElf_Rela){short_form.r_offset, short_form.r_info, 0};
    return true;
}

/* A vtable has relocations for the same functions, but its address is no function's. */
static bool is_got_slot(Elf *elf, uint64_t address)
{
    static const char *const got_names[] = {".got", ".got.plt"};
    GElf_Shdr header;

    for (size_t i = 0; i < COUNT_OF(got_names); i++) {
        if (gelf_getshdr(elf_section_named(elf, got_names[i]), &header) &&
            address - header.sh_addr < header.sh_size)
            return true;
    }
    return false;
}

static void add_got_slots(struct inlining *inlining, Elf *elf, Elf_Scn *section,
                          size_t symbol_table)
{
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(elf, symbol_table), NULL);
    GElf_Rela relocation;
    GElf_Sym symbol;

    for (int i = 0; relocations && symbols && read_relocation(relocations, i, &relocation); i++) {
        if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        uint64_t entry = get_entry(inlining, symbol.st_value);
        if (entry && is_got_slot(elf, relocation.r_offset))
            hmput(inlining->aliases, relocation.r_offset, entry);
    }
}

static void search_code(const struct inlining *inlining, uint64_t start, uint64_t size,
                        struct code_reference **references)
{
    uint64_t *targets = NULL;

    map_for_each (alias, inlining->aliases)
        arrput(targets, alias->key);
    array_for_each (literal, inlining->literals)
        arrput(targets, literal->address);
    array_sort(targets, compare_addresses);
    code_references_find(
        &(struct reference_query){inlining->module, start, size, inlining->got_address, targets},
        references);
    arrfree(targets);
}

static void add_plt_entries(struct inlining *inlining, const GElf_Shdr *plt)
{
    struct code_reference *references = NULL;

    search_code(inlining, plt->sh_addr, plt->sh_size, &references);
    array_for_each (reference, references) {
        uint64_t entry = get_entry(inlining, reference->target);
        uint64_t prefix = reference->source - PLT_PREFIX_SIZE;

        hmput(inlining->aliases, reference->source, entry);
        hmput(inlining->aliases, prefix, entry);
    }
    arrfree(references);
}

/* A library that exports a function may call it through its own PLT. */
static void add_aliases(struct inlining *inlining, Elf *elf)
{
    static const char *const plt_names[] = {".plt", ".plt.sec", ".plt.got"};
    Elf_Scn *got = elf_section_named(elf, ".got.plt") ?: elf_section_named(elf, ".got");
    GElf_Shdr header;

    if (got && gelf_getshdr(got, &header))
        inlining->got_address = header.sh_addr;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_REL || header.sh_type == SHT_RELA))
            add_got_slots(inlining, elf, section, header.sh_link);
    }
    for (size_t i = 0; i < COUNT_OF(plt_names); i++) {
        Elf_Scn *plt = elf_section_named(elf, plt_names[i]);

        if (plt && gelf_getshdr(plt, &header))
            add_plt_entries(inlining, &header);
    }
}

static void add_literal(struct inlining *inlining, Elf *elf, const char *text)
{
    Elf_Scn *section = text ? elf_section_named(elf, ".rodata") : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;

    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return;
    const char *start = data->d_buf;
    const char *end = start + data->d_size;
    for (const char *found = start;
         (found = memmem(found, (size_t)(end - found), text, strlen(text))); found++)
        arrput(inlining->literals,
               ((struct literal){text, header.sh_addr + (uint64_t)(found - start)}));
}

static void add_targets(struct inlining *inlining, Elf *elf,
                        const struct runtime_function *function)
{
    const struct runtime_function *related[] = {function, function->wrapper, function->inner_call};

    for (size_t i = 0; i < COUNT_OF(related); i++) {
        for (auto each = related[i]; each; each = each->fallback) {
            add_entries(inlining, each->symbol);
            add_literal(inlining, elf, each->literal);
        }
    }
    /* One overload of a caller may only forward to another. */
    for (size_t i = 0; i < MAX_CALLERS && function->callers[i]; i++)
        add_entries(inlining, function->callers[i]);
}

static void search_module(struct inlining *inlining)
{
    array_clear(inlining->references);
    array_for_each (segment, inlining->module->code_segments)
        search_code(inlining, segment->p_vaddr, segment->p_filesz, &inlining->references);
    array_for_each (reference, inlining->references)
        reference->target = get_entry(inlining, reference->target) ?: reference->target;
}

/* Returns whether there are any. */
static bool add_veneers(struct inlining *inlining)
{
    ptrdiff_t old_count = hmlen(inlining->aliases);

    array_for_each (reference, inlining->references) {
        if (reference->kind == REFERENCE_VENEER)
            hmput(inlining->aliases, reference->source, reference->target);
    }
    return hmlen(inlining->aliases) > old_count;
}

struct inlining *inlining_new(const struct module *module, const struct module_elf *opened,
                              const struct elf_symbols *symbols,
                              const struct runtime_function *functions, size_t function_count)
{
    struct inlining *inlining = NEW(struct inlining);

    *inlining = (struct inlining){.module = module, .symbols = symbols};
    for (size_t i = 0; i < function_count; i++)
        add_targets(inlining, opened->elf, &functions[i]);
    if (!inlining->aliases)
        return inlining;
    add_aliases(inlining, opened->elf);
    search_module(inlining);
    if (add_veneers(inlining))
        search_module(inlining);
    return inlining;
}

void inlining_free(struct inlining *inlining)
{
    hmfree(inlining->aliases);
    arrfree(inlining->literals);
    arrfree(inlining->references);
    free(inlining);
}

/* The symbols that share a stem are the parts of one function, such as its cold blocks. */
static bool is_same_function(const struct elf_symbol *left, const struct elf_symbol *right)
{
    if (left->address == right->address)
        return true;
    size_t length = symbol_stem_length(left->name);
    return !strncmp(left->name, right->name, length) && length == symbol_stem_length(right->name);
}

static const struct elf_symbol *find_container(const struct inlining *inlining, uint64_t address)
{
    array_for_each (symbol, inlining->symbols->list) {
        if (address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

static bool is_in_function(const struct inlining *inlining, uint64_t address,
                           const struct elf_symbol *function)
{
    if (address - function->address < function->size)
        return true;
    const struct elf_symbol *container = find_container(inlining, address);
    return container && is_same_function(container, function);
}

bool inlining_has_branch(const struct inlining *inlining, const struct elf_symbol *caller,
                         const struct elf_symbol *callee)
{
    array_for_each (reference, inlining->references) {
        if (reference->kind == REFERENCE_BRANCH && reference->target == callee->address &&
            (!caller || is_in_function(inlining, reference->source, caller)))
            return true;
    }
    return false;
}

bool inlining_has_call(const struct inlining *inlining, const struct elf_symbol *caller,
                       const struct elf_symbol *callee)
{
    if (caller->address == callee->address)
        return false;
    return (caller->size <= MAX_FORWARDER_SIZE && callee->size > MAX_FORWARDER_SIZE) ||
           inlining_has_branch(inlining, caller, callee);
}

static bool has_call_to_any(const struct inlining *inlining, const struct elf_symbol *caller,
                            const struct elf_symbol **callees)
{
    array_for_each (callee, callees) {
        if (inlining_has_call(inlining, caller, *callee))
            return true;
    }
    return false;
}

static const struct elf_symbol **find_callers(const struct inlining *inlining,
                                              const char *const patterns[MAX_CALLERS])
{
    const struct elf_symbol **callers = NULL;

    for (size_t i = 0; i < MAX_CALLERS && patterns[i]; i++) {
        const struct elf_symbol **matches = find_symbols(inlining, patterns[i]);

        array_append(callers, matches, arrlenu(matches));
        arrfree(matches);
    }
    return callers;
}

/* Whether one of `callers` calls neither `callees` nor another of `callers`, and holds none of the
 * `located` copies. */
static bool has_caller_with_copy(const struct inlining *inlining, const struct elf_symbol **callers,
                                 const struct elf_symbol **callees,
                                 const struct literal_copy *located)
{
    array_for_each (caller, callers) {
        bool is_located = false;

        array_for_each (copy, located)
            is_located |= is_same_function(copy->container, *caller);
        if (!is_located && !has_call_to_any(inlining, *caller, callees) &&
            !has_call_to_any(inlining, *caller, callers))
            return true;
    }
    return false;
}

static bool is_any_of(const struct elf_symbol *symbol, const struct elf_symbol **functions)
{
    array_for_each (function, functions) {
        if (is_same_function(symbol, *function))
            return true;
    }
    return false;
}

/* To inline an indirect call, a compiler compares the pointer with the address of the likely
 * callee. Nothing else in the code needs that address, since the tables that hold it are data. */
static bool has_speculative_copy(const struct inlining *inlining, const struct elf_symbol **entries)
{
    array_for_each (reference, inlining->references) {
        bool is_entry = false;

        array_for_each (entry, entries)
            is_entry |=
                reference->kind == REFERENCE_ADDRESS && reference->target == (*entry)->address;
        const struct elf_symbol *container =
            is_entry ? find_container(inlining, reference->source) : NULL;
        if (container && !is_any_of(container, entries) &&
            !has_call_to_any(inlining, container, entries))
            return true;
    }
    return false;
}

static bool is_literal_at(const struct inlining *inlining, const char *text, uint64_t address)
{
    array_for_each (literal, inlining->literals) {
        if (literal->address == address && !strcmp(literal->text, text))
            return true;
    }
    return false;
}

/* Code without a symbol is no evidence: it may be the function's own cold part. */
static struct literal_copy *find_literal_copies(const struct inlining *inlining,
                                                const struct runtime_function *function,
                                                const struct elf_symbol **entries,
                                                const struct elf_symbol **callers)
{
    const struct elf_symbol **other_users = find_callers(inlining, function->other_literal_users);
    struct literal_copy *copies = NULL;

    array_for_each (reference, inlining->references) {
        if (!is_literal_at(inlining, function->literal, reference->target))
            continue;
        const struct elf_symbol *container = find_container(inlining, reference->source);
        if (container && !is_any_of(container, entries) && !is_any_of(container, other_users))
            arrput(copies, ((struct literal_copy){container, reference->source,
                                                  is_any_of(container, callers)}));
    }
    arrfree(other_users);
    return copies;
}

static bool is_never_called(const struct inlining *inlining, const struct elf_symbol **symbols)
{
    array_for_each (symbol, symbols) {
        if (inlining_has_branch(inlining, NULL, *symbol))
            return false;
    }
    return symbols;
}

struct inlined_copies inlining_find_copies(const struct inlining *inlining,
                                           const struct runtime_function *function)
{
    const struct elf_symbol **own = find_symbols(inlining, function->symbol);
    const struct elf_symbol **wrappers =
        function->wrapper ? find_symbols(inlining, function->wrapper->symbol) : NULL;
    const struct elf_symbol **callers = find_callers(inlining, function->callers);
    const struct elf_symbol **minor_callers = find_callers(inlining, function->minor_callers);
    const struct elf_symbol **entries = NULL;
    struct inlined_copies copies = {0};

    array_append(entries, own, arrlenu(own));
    array_append(entries, wrappers, arrlenu(wrappers));
    array_for_each (wrapper, wrappers) {
        if (!has_call_to_any(inlining, *wrapper, own))
            arrput(copies.wrappers, *wrapper);
    }
    if (function->literal)
        copies.literal_copies = find_literal_copies(inlining, function, entries, callers);
    copies.is_in_main_caller = has_caller_with_copy(inlining, callers, own, copies.literal_copies);
    copies.is_in_minor_caller = has_caller_with_copy(inlining, minor_callers, own, NULL);
    if (function->call_kind == CALL_INDIRECT)
        copies.is_in_main_caller |= has_speculative_copy(inlining, entries);
    /* Its callers are not known, or have been inlined themselves, and yet some must exist. */
    if (function->call_kind == CALL_DIRECT && !wrappers && !callers && !copies.literal_copies)
        copies.is_in_main_caller = is_never_called(inlining, own);
    arrfree(own);
    arrfree(wrappers);
    arrfree(callers);
    arrfree(minor_callers);
    arrfree(entries);
    return copies;
}

void inlined_copies_free(struct inlined_copies *copies)
{
    arrfree(copies->wrappers);
    arrfree(copies->literal_copies);
}

uint64_t *inlining_find_inner_calls(const struct inlining *inlining,
                                    const struct runtime_function *function,
                                    const struct elf_symbol *caller)
{
    const struct elf_symbol **callees = find_symbols(inlining, function->inner_call->symbol);
    uint64_t *calls = NULL;

    array_for_each (callee, callees) {
        array_for_each (reference, inlining->references) {
            if (reference->kind == REFERENCE_BRANCH && reference->target == (*callee)->address &&
                reference->source - caller->address < caller->size)
                arrput(calls, reference->source);
        }
    }
    arrfree(callees);
    return calls;
}

bool inlining_has_literal(const struct inlining *inlining, const char *literal)
{
    array_for_each (found, inlining->literals) {
        if (!strcmp(found->text, literal))
            return true;
    }
    return false;
}
