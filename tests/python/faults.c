/* A library to preload, which makes a disk misbehave for the files whose path contains $FAULT_PATH.
 *
 * $FAULT_CALL is one of:
 *   read   Reads from $FAULT_OFFSET on fail with the error number $FAULT_ERRNO.
 *   write  Writes fail with that number once $FAULT_OFFSET bytes have been written in all.
 *   flush  As on SMB, only a file that is open for writing can be flushed. Each that is, is named in $FAULT_LOG.
 */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATH_BYTES = 4096 };

static long number(const char *name) {
    const char *text = getenv(name);
    return text ? atol(text) : 0;
}

/* Whether this call on this descriptor is to misbehave. If so, `path` is the file's. */
static int is_faulty(const char *call, int descriptor, char *path) {
    const char *faulty_call = getenv("FAULT_CALL");
    if (!faulty_call || strcmp(faulty_call, call) != 0) return 0;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t len = readlink(link, path, PATH_BYTES - 1);
    path[len < 0 ? 0 : len] = 0;
    return strstr(path, getenv("FAULT_PATH")) != NULL;
}

static int fail(int error) {
    errno = error;
    return -1;
}

ssize_t pread64(int descriptor, void *buffer, size_t len, off64_t offset) {
    char path[PATH_BYTES];
    if (is_faulty("read", descriptor, path) && offset + (off64_t)len > number("FAULT_OFFSET")) {
        return fail(number("FAULT_ERRNO"));
    }
    return syscall(SYS_pread64, descriptor, buffer, len, offset);
}

ssize_t pread(int descriptor, void *buffer, size_t len, off_t offset) {
    return pread64(descriptor, buffer, len, offset);
}

ssize_t write(int descriptor, const void *buffer, size_t len) {
    static _Atomic long written;
    char path[PATH_BYTES];
    if (is_faulty("write", descriptor, path) && (written += len) > number("FAULT_OFFSET")) {
        return fail(number("FAULT_ERRNO"));
    }
    return syscall(SYS_write, descriptor, buffer, len);
}

int fsync(int descriptor) {
    char path[PATH_BYTES];
    if (is_faulty("flush", descriptor, path)) {
        if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) return fail(EBADF);
        int log = open(getenv("FAULT_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
        dprintf(log, "%s\n", path);
        close(log);
    }
    return syscall(SYS_fsync, descriptor);
}
