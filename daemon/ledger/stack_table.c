#include "ledger/stack_table.h"

#include "base/containers.h"
#include "base/hot_table.h"
#include "base/log.h"
#include "base/units.h"
#include "trace/record.h"

struct frame_key {
    const struct module *module;
    uint64_t address;
};

struct stack_table {
    struct frame *frames;
    struct {
        struct frame_key key;
        uint32_t value;
    } *frame_ids;
    struct stack_node *nodes;
    struct hot_table node_ids;
    uint32_t max_nodes;
    bool warned;
};

struct stack_table *stack_table_new(uint32_t max_nodes)
{
    struct stack_table *table = NEW(struct stack_table);

    table->max_nodes = max_nodes;
    arrput(table->frames, (struct frame){0});
    arrput(table->nodes, (struct stack_node){0});
    return table;
}

void stack_table_free(struct stack_table *table)
{
    if (!table)
        return;
    arrfree(table->frames);
    hmfree(table->frame_ids);
    arrfree(table->nodes);
    hot_table_clear(&table->node_ids);
    free(table);
}

uint32_t stack_table_add_frame(struct stack_table *table, const struct module *module,
                               uint64_t address)
{
    struct frame_key key = {module, address};
    uint32_t id = hmget(table->frame_ids, key);

    if (id || arrlenu(table->frames) > STACK_TABLE_DEFAULT_NODES)
        return id;
    id = (uint32_t)arrlenu(table->frames);
    arrput(table->frames, ((struct frame){.module = module, .address = address}));
    hmput(table->frame_ids, key, id);
    return id;
}

static uint32_t add_node(struct stack_table *table, uint32_t caller, uint32_t frame)
{
    uint64_t key = (uint64_t)(caller + 1) << 32 | frame;
    uint64_t known = hot_table_get(&table->node_ids, key);

    if (known)
        return (uint32_t)known;
    uint64_t *id =
        arrlenu(table->nodes) <= table->max_nodes ? hot_table_put(&table->node_ids, key) : NULL;
    if (!id) {
        if (!table->warned)
            log_warning("the stack table is full at %s entries (--stack-table); totals stay "
                        "exact, and new stacks are counted under [unknown]",
                        format_count(arrlenu(table->nodes) - 1).text);
        table->warned = true;
        return STACK_UNKNOWN;
    }
    *id = arrlenu(table->nodes);
    arrput(table->nodes, ((struct stack_node){.frame = frame, .caller = caller}));
    return (uint32_t)*id;
}

uint32_t stack_table_add(struct stack_table *table, const struct backtrace *backtrace,
                         struct stack_hint *hint)
{
    uint32_t length = backtrace->depth + !backtrace->complete;
    uint32_t node = STACK_UNKNOWN;

    for (uint32_t level = 0; level < length; level++) {
        uint32_t index = length - 1 - level;
        uint32_t frame = index < backtrace->depth ? backtrace->frames[index] : FRAME_CUT;

        if (level < hint->depth && hint->path[level].frame == frame) {
            node = hint->path[level].node;
            continue;
        }
        hint->depth = level;
        node = add_node(table, node, frame);
        if (node == STACK_UNKNOWN)
            break;
        hint->path[level].frame = frame;
        hint->path[level].node = node;
        hint->depth = level + 1;
    }
    return node;
}

struct frame *stack_table_frame(struct stack_table *table, uint32_t frame)
{
    return &table->frames[frame];
}

struct stack_node *stack_table_node(struct stack_table *table, uint32_t stack)
{
    return &table->nodes[stack];
}
