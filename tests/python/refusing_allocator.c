/* A library to preload, which makes glibc refuse one large allocation: the one after `grants_left` others. */

#include <stdatomic.h>
#include <stddef.h>

enum { LARGE_BYTES = 500000 };

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);

/* The test sets this. It is negative while nothing is to be refused, and once something has been. */
_Atomic long grants_left = -1;

static int is_refused(size_t size) {
    return size >= LARGE_BYTES && atomic_fetch_sub(&grants_left, 1) == 0;
}

void *malloc(size_t size) {
    return is_refused(size) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return is_refused(count * size) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return is_refused(size) ? NULL : __libc_realloc(memory, size);
}
