#include "probes/guarded.h"

#include "base/containers.h"

#define LONGEST_WALK 48
#define LONGEST_SEARCH 64
#define SMALLEST_FIELD_OFFSET 64
#define LARGEST_FIELD_DISTANCE 1000

static bool is_hookable(const struct placer *placer, uint64_t entry, uint64_t address)
{
    return address - entry < (placer_arch(placer) == ARCH_ARM64 ? 20 : 14);
}

/* `origin` gets, for each register, the one at `address` whose value it has at the `ret`. */
static bool runs_straight_to_return(struct placer *placer, const struct function_shape *shape,
                                    uint64_t *address, uint8_t origin[REGISTER_COUNT])
{
    struct instruction next;

    for (uint8_t i = 0; i < REGISTER_COUNT; i++)
        origin[i] = i;
    for (int i = 0; i < LONGEST_WALK && placer_decode(placer, *address, &next); i++) {
        if (shape && shape_branches_to(shape, *address))
            return false;
        if (next.flow != FLOW_NEXT || !next.understood)
            return next.flow == FLOW_RETURN;
        if (next.writes != NO_REGISTER)
            origin[next.writes] =
                next.copies_from == NO_REGISTER ? NO_REGISTER : origin[next.copies_from];
        for (uint8_t other = 0; other < REGISTER_COUNT; other++)
            origin[other] = next.also_writes >> other & 1 ? NO_REGISTER : origin[other];
        *address += next.size;
    }
    return false;
}

static bool is_way_out(struct placer *placer, uint64_t address)
{
    uint8_t origin[REGISTER_COUNT];

    return runs_straight_to_return(placer, NULL, &address, origin);
}

/* A walk along the instructions that every call passes, unless it leaves at once. */
struct guarded_walk {
    struct prologue prologue;
    uint64_t entry;            /* of the function that the walk is in, which a jump changes */
    struct prologue loop_head; /* its address is 0 outside a loop */
    bool may_skip_null_check;
};

/* Where the walk goes on after a change of flow; 0 if that cannot be told. */
static uint64_t follow(struct placer *placer, struct guarded_walk *walk,
                       const struct instruction *instruction)
{
    uint64_t next = walk->prologue.address, target = instruction->target;

    /* A compare-and-swap loop: an argument is still there if no round has touched it. */
    if (walk->loop_head.address) {
        for (size_t i = 0; i < MAX_ARGUMENTS; i++)
            walk->prologue.holders[i] &= walk->loop_head.holders[i];
        bool closes = instruction->flow == FLOW_BRANCH && target == walk->loop_head.address &&
                      walk->prologue.frame_size == walk->loop_head.frame_size;
        walk->loop_head.address = 0;
        return closes ? next : 0;
    }
    if (instruction->flow == FLOW_JUMP)
        return walk->entry = target;
    /* gcc's i386 code calls a stub to learn its own address. */
    if (instruction->flow == FLOW_CALL)
        return placer_arch(placer) == ARCH_I386 && is_way_out(placer, target) ? next : 0;
    /* A null check that leaves at once often comes before the prologue. Any other early return
     * ends a call that must be seen. */
    if (instruction->flow != FLOW_BRANCH || !walk->may_skip_null_check)
        return 0;
    walk->may_skip_null_check = false;
    if (is_way_out(placer, target))
        return next;
    return target > next && is_way_out(placer, next) ? target : 0;
}

static bool advance(struct placer *placer, const struct function_shape *shape,
                    struct guarded_walk *walk, const struct instruction *instruction)
{
    prologue_pass(&walk->prologue, instruction);
    if (instruction->flow != FLOW_NEXT)
        walk->prologue.address = follow(placer, walk, instruction);
    else if (!instruction->understood)
        return false;

    uint64_t here = walk->prologue.address;
    size_t other_ways_in = shape_branches_to(shape, here) -
                           (here == instruction->target && instruction->flow >= FLOW_BRANCH);
    if (other_ways_in == 1 && !walk->loop_head.address) {
        walk->loop_head = walk->prologue;
        return here;
    }
    return here && !other_ways_in;
}

bool guarded_entry_site(struct placer *placer, const struct elf_symbol *function,
                        const struct function_shape *shape, struct site_requirements requirements,
                        struct entry_site *site)
{
    struct guarded_walk walk = {.prologue = prologue_begin(placer, function),
                                .entry = function->address,
                                .may_skip_null_check = requirements.may_skip_null_check};
    struct instruction instruction;
    struct entry_site here;
    bool found = false;

    for (int i = 0;
         i < LONGEST_WALK && placer_decode(placer, walk.prologue.address, &instruction) &&
         prologue_site(&walk.prologue, requirements.argument_mask, &here);
         i++) {
        bool is_safe = !walk.loop_head.address && !is_hookable(placer, walk.entry, here.address) &&
                       !instruction.refused;

        here.emulated = instruction.emulated;
        if (is_safe && (here.emulated || (!found && instruction.understood))) {
            *site = here;
            found = true;
        }
        /* On arm64 older compilers write no unwind rules for an epilogue, so a site that needs a
         * single step is better than one there. */
        bool is_in_epilogue = placer_arch(placer) == ARCH_ARM64 && instruction.sp_change > 0;
        if (found && (site->emulated || is_in_epilogue))
            break;
        if (!advance(placer, shape, &walk, &instruction))
            break;
    }
    return found;
}

/* x86 single-steps a `ret`, but emulates the stack protector's `jne` just before the epilogue. */
static struct entry_site exit_site(struct placer *placer, const struct function_shape *shape,
                                   uint64_t ret)
{
    struct entry_site site = {.address = ret, .emulated = placer_arch(placer) == ARCH_ARM64};
    uint8_t origin[REGISTER_COUNT];
    struct instruction branch;

    array_for_each (address, shape->branches) {
        if (*address > ret || ret - *address > LONGEST_WALK ||
            !placer_decode(placer, *address, &branch) || !branch.falls_through_if_equal ||
            !branch.emulated)
            continue;
        uint64_t end = *address + branch.size;
        if (runs_straight_to_return(placer, shape, &end, origin) && end == ret &&
            origin[0] != NO_REGISTER)
            site = (struct entry_site){.address = *address,
                                       .arguments = {origin[0]},
                                       .emulated = true,
                                       .only_if_equal = true};
    }
    return site;
}

struct entry_site *guarded_exit_sites(struct placer *placer, const struct elf_symbol *function,
                                      const struct function_shape *shape)
{
    struct entry_site *sites = NULL;
    bool is_safe = true;

    array_for_each (ret, shape->returns) {
        struct instruction instruction;

        arrput(sites, exit_site(placer, shape, *ret));
        is_safe &= !is_hookable(placer, function->address, arrlast(sites).address);
        is_safe &= placer_decode(placer, *ret, &instruction) && !instruction.refused;
    }
    if (!is_safe)
        arrfree(sites);
    return sites;
}

void guarded_add_tail_calls(struct placer *placer, const struct elf_symbol *function,
                            const struct function_shape *shape, struct entry_site **sites)
{
    uint8_t first = abi_of(placer_arch(placer))->arguments[0];

    array_for_each (jump, shape->plt_jumps) {
        if (first != NO_REGISTER && !is_hookable(placer, function->address, *jump))
            arrput(*sites,
                   ((struct entry_site){.address = *jump, .arguments = {first}, .emulated = true}));
    }
}

/* Visits instructions breadth first, so the limit on their count cuts only the longer paths. */
static bool leads_to(struct placer *placer, uint64_t start, uint64_t destination)
{
    uint64_t queue[2 * LONGEST_SEARCH + 1] = {start};
    size_t length = 1;
    struct instruction next;

    for (size_t i = 0; i < length && i < LONGEST_SEARCH; i++) {
        if (!placer_decode(placer, queue[i], &next))
            continue;
        if (destination - queue[i] < next.size)
            return true;
        if (next.flow == FLOW_BRANCH || next.flow == FLOW_JUMP)
            queue[length++] = next.target;
        if (next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH ||
            (next.flow == FLOW_CALL && !next.target))
            queue[length++] = queue[i] + next.size;
    }
    return false;
}

bool guarded_call_site(struct placer *placer, const struct elf_symbol *function, uint64_t call,
                       uint64_t destination, struct entry_site *site)
{
    struct instruction instruction;

    if (is_hookable(placer, function->address, call) ||
        !placer_decode(placer, call, &instruction) || instruction.flow != FLOW_CALL)
        return false;
    *site = (struct entry_site){.address = call, .emulated = true};
    memcpy(site->arguments, abi_of(placer_arch(placer))->arguments, sizeof(site->arguments));
    return leads_to(placer, call + instruction.size, destination);
}

/* The first two fields that a method loads before it branches. */
static bool first_two_fields(struct placer *placer, const struct elf_symbol *method,
                             uint32_t fields[2])
{
    struct instruction next;
    struct prologue walk = prologue_begin(placer, method);
    size_t count = 0;

    for (int i = 0; i < LONGEST_WALK && count < 2 && placer_decode(placer, walk.address, &next) &&
                    next.flow == FLOW_NEXT;
         i++) {
        /* On arm64 a load from the table of globals looks just the same. */
        if (next.loads_field >= SMALLEST_FIELD_OFFSET &&
            (next.object == NO_REGISTER || walk.holders[0] >> next.object & 1))
            fields[count++] = (uint32_t)next.loads_field;
        prologue_pass(&walk, &next);
    }
    return count == 2 && fields[0] != fields[1];
}

bool find_heap_layout(struct placer *placer, const struct elf_symbol *get_total_memory,
                      const struct elf_symbol *set_ideal_footprint, struct heap_layout *layout)
{
    uint32_t total[2], ideal[2];

    if (!get_total_memory || !set_ideal_footprint ||
        !first_two_fields(placer, get_total_memory, total) ||
        !first_two_fields(placer, set_ideal_footprint, ideal))
        return false;
    bool first_is_shared = ideal[0] == total[0] || ideal[0] == total[1];
    bool second_is_shared = ideal[1] == total[0] || ideal[1] == total[1];

    *layout = (struct heap_layout){ideal[second_is_shared], ideal[first_is_shared]};
    return first_is_shared != second_is_shared &&
           abs((int)(ideal[0] - ideal[1])) < LARGEST_FIELD_DISTANCE;
}
