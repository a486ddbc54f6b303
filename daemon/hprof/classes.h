/* Classes: their names, their ancestry and the layout of their instances. */
#pragma once

#include "hprof/dump.h"
#include "symbols/r8_mapping.h"

/* Spells names as Java does, checks the ancestry, and finds out how objects are stored. */
void dump_relate_classes(struct dump *dump);
void dump_restore_names(struct dump *dump, struct r8_mapping *mapping);
/* Fills in the class's layout and the size of its instances. */
void dump_lay_out(struct dump *dump, struct dump_class *class);

static inline struct dump_class *dump_superclass(const struct dump *dump,
                                                 const struct dump_class *class)
{
    return class->super == NO_CLASS ? NULL : &dump->classes[class->super];
}

bool dump_class_is(const struct dump *dump, const struct dump_class *class, const char *name);
/* The first of that name that the dump describes, or NULL. */
struct dump_class *dump_class_named(const struct dump *dump, const char *name);
bool dump_declares(const struct dump *dump, const struct dump_class *class, const char *field);

/* The instances of the classes whose name `matches`, and of their subclasses, for the caller to
 * arrfree. `known`, unless NULL, tells whether there is such a class. */
uint32_t *dump_instances_matching(const struct dump *dump,
                                  bool (*matches)(const char *name, const char *wanted),
                                  const char *wanted, bool *known);
uint32_t *dump_instances(const struct dump *dump, const char *name);
