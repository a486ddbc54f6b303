#include "hprof/classes.h"

#include <sys/param.h>

#include "base/text.h"

#define DEEPEST_ANCESTRY 256
/* HotSpot writes "java/lang/String", "[Ljava/lang/String;" and "[[I". */
static char *java_spelling(const char *name)
{
    static const char letters[] = "ZCFDBSIJ";
    size_t dimensions = strspn(name, "["), size;
    const char *element = name + dimensions, *letter = *element ? strchr(letters, *element) : NULL;
    char *spelling;
    FILE *out = must_open_text(&spelling, &size);

    if (dimensions && letter && !element[1]) {
        fputs(primitive_name(TYPE_BOOLEAN + (unsigned)(letter - letters)), out);
    } else if (dimensions && *element == 'L' && text_ends_with(element, ";")) {
        fwrite(element + 1, 1, strlen(element) - 2, out);
    } else {
        fputs(name, out);
        dimensions = 0;
    }
    for (size_t i = 0; i < dimensions; i++)
        fputs("[]", out);
    fclose(out);
    for (char *slash = spelling; (slash = strchr(slash, '/'));)
        *slash = '.';
    return spelling;
}

/* Takes the text over. Others may share the old name, so it stays. */
static void rename_class(struct dump *dump, struct dump_class *class, char *name)
{
    if (dump_reserve(dump, strlen(name)))
        class->name = dump_add_name(dump, name);
    free(name);
}

static void check_ancestry(struct dump *dump, struct dump_class *class)
{
    const struct dump_class *ancestor = class;

    for (int depth = 0; ancestor && depth <= DEEPEST_ANCESTRY; depth++)
        ancestor = dump_superclass(dump, ancestor);
    if (ancestor) {
        class->super = NO_CLASS;
        dump_damaged(dump, dump->objects[class->object].offset,
                     "a class has more than 256 superclasses");
    }
}

static uint64_t static_number(const struct dump *dump, const struct dump_class *class,
                              const char *name)
{
    fields_for_each(field, dump, class->statics)
    {
        if (field->type != TYPE_OBJECT && !strcmp(dump->names[field->name], name))
            return field->value;
    }
    return 0;
}

/* HotSpot's dumps do not say whether references are compressed, but its class Unsafe knows. */
static struct object_shape shape_of(const struct dump *dump)
{
    const struct dump_class *unsafe = dump_class_named(dump, "jdk.internal.misc.Unsafe")
                                          ?: dump_class_named(dump, "sun.misc.Unsafe");
    uint64_t reference = unsafe ? static_number(dump, unsafe, "ARRAY_OBJECT_INDEX_SCALE") : 0;
    uint64_t base = unsafe ? static_number(dump, unsafe, "ARRAY_BYTE_BASE_OFFSET") : 0;

    if (dump->is_android)
        return (struct object_shape){4, 8, 12};
    if ((reference == 4 || reference == 8) && base >= 12 && base <= LARGEST_HEADER)
        return (struct object_shape){(unsigned)reference, MIN((unsigned)base - 4, 16),
                                     (unsigned)base};
    return dump->id_size == 4 ? (struct object_shape){4, 8, 12} : (struct object_shape){4, 12, 16};
}

void dump_relate_classes(struct dump *dump)
{
    array_for_each (class, dump->classes) {
        const char *name = dump->names[class->name];

        if (*name == '[' || strchr(name, '/'))
            rename_class(dump, class, java_spelling(name));
        check_ancestry(dump, class);
    }
    /* hprof-conv changes the version, and little else. */
    dump->is_android |= dump_class_named(dump, "dalvik.system.VMRuntime") != NULL;
    dump->shape = shape_of(dump);
}

static void restore_fields(struct dump *dump, struct r8_mapping *mapping, const char *class,
                           struct field_run run)
{
    static const char descriptors[TYPE_COUNT] = {
        [TYPE_OBJECT] = 'L', [TYPE_BOOLEAN] = 'Z', [TYPE_CHAR] = 'C',
        [TYPE_FLOAT] = 'F',  [TYPE_DOUBLE] = 'D',  [TYPE_BYTE] = 'B',
        [TYPE_SHORT] = 'S',  [TYPE_INT] = 'I',     [TYPE_LONG] = 'J',
    };

    fields_for_each(field, dump, run)
    {
        const char *name =
            r8_find_field_name(mapping, class, dump->names[field->name], descriptors[field->type]);

        if (name)
            field->name = dump_add_name(dump, name);
    }
}

void dump_restore_names(struct dump *dump, struct r8_mapping *mapping)
{
    array_for_each (class, dump->classes) {
        const char *name = dump->names[class->name], *brackets = strchrnul(name, '[');
        char *element = must_format("%.*s", (int)(brackets - name), name);
        const char *original = r8_class_name(mapping, element);

        if (original) {
            restore_fields(dump, mapping, name, class->fields);
            restore_fields(dump, mapping, name, class->statics);
            rename_class(dump, class, must_format("%s%s", original, brackets));
        }
        free(element);
    }
}

static bool is_strong(const char *owner, const char *field)
{
    if (!strcmp(owner, "java.lang.ref.Reference"))
        return strcmp(field, "referent") != 0 && strcmp(field, "discovered") != 0;
    if (!strcmp(owner, "java.lang.ref.FinalizerReference"))
        return strcmp(field, "zombie") != 0;
    if (text_starts_with(owner, "java.lang.Daemons$"))
        return strcmp(field, "finalizingObject") != 0;
    /* ART's pointer to the class. Every object gets that reference anyway. */
    return strcmp(field, "shadow$_klass_") != 0;
}

/* An instance's record has the fields of its own class first, then those of each superclass. */
void dump_lay_out(struct dump *dump, struct dump_class *class)
{
    uint32_t count = 0, size = dump->shape.header;

    class->is_laid_out = true;
    class->layout.first = (uint32_t)arrlenu(dump->fields);
    for (const struct dump_class *owner = class; owner; owner = dump_superclass(dump, owner)) {
        count += owner->fields.count;
        if (owner->object == NO_OBJECT || (owner->super_id && owner->super == NO_CLASS) ||
            count > MOST_FIELDS ||
            !dump_reserve(dump, owner->fields.count * 2 * sizeof(*dump->fields))) {
            class->data_size = UINT32_MAX;
            return;
        }
        for (uint32_t i = 0; i < owner->fields.count; i++) {
            struct dump_field field = dump->fields[owner->fields.first + i];

            field.value = class->data_size;
            class->data_size += type_size(field.type, dump->id_size);
            size += type_size(field.type, dump->shape.reference);
            if (field.type == TYPE_OBJECT &&
                is_strong(dump->names[owner->name], dump->names[field.name])) {
                arrput(dump->fields, field);
                class->layout.count++;
            }
        }
    }
    if (!dump->is_android)
        class->size = size;
}

bool dump_class_is(const struct dump *dump, const struct dump_class *class, const char *name)
{
    while (class && strcmp(dump->names[class->name], name) != 0)
        class = dump_superclass(dump, class);
    return class != NULL;
}

struct dump_class *dump_class_named(const struct dump *dump, const char *name)
{
    array_for_each (class, dump->classes) {
        if (class->object != NO_OBJECT && !strcmp(dump->names[class->name], name))
            return class;
    }
    return NULL;
}

bool dump_declares(const struct dump *dump, const struct dump_class *class, const char *name)
{
    fields_for_each(field, dump, class->fields)
    {
        if (!strcmp(dump->names[field->name], name))
            return true;
    }
    return false;
}

uint32_t *dump_instances_matching(const struct dump *dump,
                                  bool (*matches)(const char *name, const char *wanted),
                                  const char *wanted, bool *known)
{
    size_t classes = arrlenu(dump->classes);
    bool *is_chosen = must_calloc(classes, sizeof(bool)), is_known = false;
    uint32_t *instances = NULL;

    for (size_t i = 0; i < classes; i++)
        is_known |= is_chosen[i] = matches(dump->names[dump->classes[i].name], wanted);
    for (size_t i = 0; is_known && i < classes; i++) {
        for (uint32_t up = dump->classes[i].super; up != NO_CLASS; up = dump->classes[up].super)
            is_chosen[i] |= is_chosen[up];
    }
    for (uint32_t i = 0; is_known && i < dump->count; i++) {
        if (is_chosen[dump->objects[i].class] && dump->objects[i].kind != OBJECT_CLASS)
            arrput(instances, i);
    }
    if (known)
        *known = is_known;
    free(is_chosen);
    return instances;
}

static bool is_same(const char *name, const char *wanted)
{
    return !strcmp(name, wanted);
}

uint32_t *dump_instances(const struct dump *dump, const char *name)
{
    return dump_instances_matching(dump, is_same, name, NULL);
}
