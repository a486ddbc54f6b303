#include "probes/placement.h"

#include "base/containers.h"
#include "event.h"
#include "unwind/cfi.h"

#define LONGEST_PROLOGUE 24
#define MOST_INSTRUCTIONS 20000
#define BLOCK_SIZE 4096

struct placer {
    const struct module *module;
    const struct abi *abi;
    csh capstone;
    cs_insn *decoded;
    struct cfi *cfi;
    uint64_t block_address;
    size_t block_size;
    uint8_t block[BLOCK_SIZE];
};

struct placer *placer_new(const struct module *module)
{
    enum arch arch = module->arch;
    csh capstone;

    /* A uprobe on a 32-bit ARM file can kill the processes that map it. */
    if (arch == ARCH_ARM || arch == ARCH_UNKNOWN ||
        cs_open(CS_ARCH_X86, arch == ARCH_I386 ? CS_MODE_32 : CS_MODE_64, &capstone))
        return NULL;
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);

    struct placer *placer = NEW(struct placer);
    placer->module = module;
    placer->abi = abi_of(arch);
    placer->capstone = capstone;
    placer->decoded = cs_malloc(capstone);
    placer->cfi = cfi_new(module);
    return placer;
}

void placer_free(struct placer *placer)
{
    if (!placer)
        return;
    cs_free(placer->decoded, 1);
    cs_close(&placer->capstone);
    cfi_free(placer->cfi);
    free(placer);
}

bool placer_decode(struct placer *placer, uint64_t address, struct instruction *instruction)
{
    if (address < placer->block_address ||
        address + LONGEST_INSTRUCTION > placer->block_address + placer->block_size) {
        placer->block_address = address;
        placer->block_size = module_read_code(placer->module, address, placer->block, BLOCK_SIZE);
    }
    const uint8_t *bytes = placer->block + (address - placer->block_address);
    size_t size = placer->block_size - (address - placer->block_address);

    if (placer->module->arch == ARCH_ARM64) {
        uint32_t word;

        if (size < sizeof(word))
            return false;
        memcpy(&word, bytes, sizeof(word));
        *instruction = decode_arm64(word, address);
        return true;
    }
    if (!cs_disasm_iter(placer->capstone, &bytes, &size, &address, placer->decoded))
        return false;
    *instruction = (struct instruction){
        .size = (uint8_t)placer->decoded->size,
        .object = NO_REGISTER,
        .writes = NO_REGISTER,
        .copies_from = NO_REGISTER,
    };
    describe_x86(placer->decoded, placer->module->arch, instruction);
    return true;
}

static uint32_t entry_frame_size(const struct abi *abi)
{
    return abi->lr == NO_REGISTER ? abi->word_size : 0;
}

/* After a call that never returns comes padding, data or the next function. */
static bool goes_on_after_call(struct placer *placer, const struct elf_symbol *function,
                               uint64_t call, uint64_t next)
{
    if (call - function->address < function->size)
        return next - function->address < function->size;

    struct frame_rule *rule = cfi_rule_at(placer->cfi, next);
    bool has_frame = rule && (rule->expression.ops || rule->base != placer->abi->sp ||
                              (uint32_t)rule->offset != entry_frame_size(placer->abi));
    frame_rule_free(rule);
    return has_frame;
}

static bool is_plt_entry(struct placer *placer, uint64_t address)
{
    struct instruction first;

    return placer_decode(placer, address, &first) && first.flow == FLOW_ELSEWHERE;
}

struct function_shape placer_explore(struct placer *placer, const struct elf_symbol *function)
{
    struct function_shape shape = {0};
    struct instruction instruction;
    uint64_t *pending = NULL;
    struct {
        uint64_t key;
        bool value;
    } *seen = NULL;

    arrput(pending, function->address);
    while (arrlen(pending) && hmlen(seen) < MOST_INSTRUCTIONS) {
        uint64_t address = arrpop(pending);

        if (hmget(seen, address) || !placer_decode(placer, address, &instruction))
            continue;
        hmput(seen, address, true);
        enum flow flow = instruction.flow;
        uint64_t next = address + instruction.size;

        if (flow == FLOW_CALL)
            arrput(shape.calls, next - 1);
        if (flow == FLOW_BRANCH)
            arrput(shape.branches, address);
        if (flow == FLOW_RETURN)
            arrput(shape.returns, address);
        if (flow == FLOW_JUMP && is_plt_entry(placer, instruction.target))
            arrput(shape.plt_jumps, address);
        if (flow == FLOW_JUMP || flow == FLOW_BRANCH) {
            arrput(shape.branch_targets, instruction.target);
            arrput(pending, instruction.target);
        }
        if (flow == FLOW_NEXT || flow == FLOW_BRANCH ||
            (flow == FLOW_CALL && goes_on_after_call(placer, function, address, next)))
            arrput(pending, next);
    }
    arrfree(pending);
    hmfree(seen);
    return shape;
}

void function_shape_free(struct function_shape *shape)
{
    arrfree(shape->returns);
    arrfree(shape->plt_jumps);
    arrfree(shape->calls);
    arrfree(shape->branches);
    arrfree(shape->branch_targets);
}

size_t shape_branches_to(const struct function_shape *shape, uint64_t address)
{
    size_t count = 0;

    array_for_each (target, shape->branch_targets)
        count += *target == address;
    return count;
}

enum arch placer_arch(const struct placer *placer)
{
    return placer->module->arch;
}

struct prologue prologue_begin(const struct placer *placer, const struct elf_symbol *function)
{
    struct prologue walk = {.abi = placer->abi,
                            .address = function->address,
                            .frame_size = entry_frame_size(placer->abi)};

    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        walk.holders[i] = walk.abi->arguments[i] == NO_REGISTER ? 0 : 1U << walk.abi->arguments[i];
    return walk;
}

void prologue_pass(struct prologue *walk, const struct instruction *instruction)
{
    for (size_t i = 0; i < MAX_ARGUMENTS && instruction->writes != NO_REGISTER; i++) {
        bool copied = instruction->copies_from != NO_REGISTER &&
                      walk->holders[i] >> instruction->copies_from & 1;

        walk->holders[i] &= ~(1U << instruction->writes | instruction->also_writes);
        walk->holders[i] |= (uint32_t)copied << instruction->writes;
    }
    walk->frame_size -= (uint32_t)instruction->sp_change;
    walk->address += instruction->size;
}

bool prologue_site(const struct prologue *walk, unsigned wanted, struct entry_site *site)
{
    *site = (struct entry_site){.address = walk->address, .frame_size = walk->frame_size};
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        uint8_t own = walk->abi->arguments[i];
        bool has_moved = own != NO_REGISTER && wanted >> i & 1 && !(walk->holders[i] >> own & 1);

        if (has_moved && !walk->holders[i])
            return false;
        site->arguments[i] = has_moved ? (uint8_t)__builtin_ctz(walk->holders[i]) : own;
    }
    return true;
}

static bool meets_needs(const struct prologue *walk, struct entry_site *site, size_t argument_count,
                        unsigned needs)
{
    const struct abi *abi = walk->abi;
    bool needs_first = needs & (SITE_FIRST_ARGUMENT | SITE_FIRST_ARGUMENT_OR_SHIFTED);

    /* Arguments on the stack must be in what is left of it when the ring is filling. */
    if (abi->arguments[0] == NO_REGISTER)
        return needs_first ? site->frame_size == entry_frame_size(abi)
                           : site->frame_size + argument_count * abi->word_size <= STACK_MINIMUM;
    if (needs_first && site->arguments[0] != abi->arguments[0]) {
        site->arguments[0] = abi->arguments[1];
        if (needs & SITE_FIRST_ARGUMENT || !(walk->holders[0] >> abi->arguments[1] & 1))
            return false;
    }
    return site->frame_size <= STACK_MINIMUM;
}

struct entry_site placer_entry_site(struct placer *placer, const struct elf_symbol *function,
                                    const struct function_shape *shape, size_t argument_count,
                                    unsigned needs)
{
    struct prologue walk = prologue_begin(placer, function);
    struct instruction instruction;
    struct entry_site entry, site;

    prologue_site(&walk, 0, &entry);
    for (int i = 0; i < LONGEST_PROLOGUE && placer_decode(placer, walk.address, &instruction);
         i++) {
        if (instruction.emulated) {
            bool fits = prologue_site(&walk, (1U << argument_count) - 1, &site) &&
                        meets_needs(&walk, &site, argument_count, needs);

            site.emulated = true;
            return fits ? site : entry;
        }
        if (!instruction.understood || instruction.flow != FLOW_NEXT || instruction.sp_change > 0 ||
            (needs & SITE_RETURN_ADDRESS &&
             (instruction.sp_change || instruction.touches_return_address)))
            break;
        prologue_pass(&walk, &instruction);
        if (shape_branches_to(shape, walk.address))
            break;
    }
    return entry;
}
