/* This header defines the mark of the functions and classes that the library exports. */
#ifndef RINGWAY_EXPORT_H
#define RINGWAY_EXPORT_H

/* The shared library hides every symbol that does not carry this mark. */
#define RINGWAY_API __attribute__((visibility("default")))

#endif
