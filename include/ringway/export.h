#ifndef RINGWAY_EXPORT_H
#define RINGWAY_EXPORT_H

/* The shared library hides every symbol that does not carry this mark. */
#define RINGWAY_API __attribute__((visibility("default")))

#endif
