#include "home.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/folder.h"
#include "common/trust.h"
#include "proto/frame.h"
#include "proto/limits.h"
#include "state/folder.h"
#include "state/host.h"

#define LOCK_RETRY_US 2000
#define DYING_MS 1000

/* Refuses a path through what another user has made. Other errors show when the path is used. */
static int make_parents(const char *path, Fault *fault) {
    if (trust_path(path, fault) == -EPERM)
        return -EPERM;
    folder_make_parents(path, S_IRWXU);
    return 0;
}

/* The folder may have been open to its group until now. */
static int check_contents(const char *path, Fault *fault) {
    struct stat status;
    int r = 0;

    DIR *folder = opendir(path);
    if (!folder)
        return fault_system(fault, errno, "cannot read the state folder %s", path);
    for (struct dirent *entry; r == 0 && (entry = readdir(folder));)
        if (strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            !trust_user(status.st_uid))
            r = fault_set(fault, EACCES, "%s/%s belongs to another user", path, entry->d_name);
    closedir(folder);
    return r;
}

static int open_private_directory(const char *path, Fault *fault) {
    struct stat status;

    if (make_parents(path, fault) < 0)
        return -EPERM;
    if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
        return fault_system(fault, errno, "cannot make the state folder %s", path);

    /* Only now that all of the path exists can nobody add to it. */
    int r = trust_path(path, fault);
    if (r == -EPERM)
        return r;
    if (r < 0)
        return fault_system(fault, -r, "cannot open the state folder %s", path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fault_system(fault, errno, "cannot open the state folder %s", path);
    if (status.st_uid != geteuid())
        return fault_set(fault, EACCES, "the state folder %s belongs to another user", path);
    if (status.st_mode & S_IWOTH)
        return fault_set(fault, EACCES, "the state folder %s can be written by any user", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO) && fchmod(fd, S_IRWXU) < 0)
        return fault_system(fault, errno, "cannot make the state folder %s private", path);
    r = check_contents(path, fault);
    if (r < 0)
        return r;
    return fd_take(&fd);
}

static int send_request(int fd, Pb__Request__BodyCase which, ProtobufCMessage *body) {
    Pb__Request request = PB__REQUEST__INIT;
    Buffer out = {0};

    request.body_case = which;
    request.hello = (Pb__Hello *)body; /* a union */
    int r = frame_put(&out, &request.base);
    if (r == 0 && send(fd, buffer_data(&out), buffer_size(&out), MSG_NOSIGNAL) < 0)
        r = -errno;
    buffer_free(&out);
    return r;
}

static void say_hello(int fd, int patience_ms) {
    Pb__Hello hello = PB__HELLO__INIT;

    hello.version = PB__VERSION__VERSION_1;
    hello.control = true;
    send_request(fd, PB__REQUEST__BODY_HELLO, &hello.base);
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience_ms);
}

/* A daemon that was killed takes connections until the kernel has closed its files. */
static bool has_gone(int fd) {
    char byte;

    say_hello(fd, DYING_MS);
    ssize_t size = recv(fd, &byte, sizeof(byte), 0);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

/* Whether the daemon at the other end has agreed to stop, or has gone. */
static bool ask_to_stop(int fd) {
    Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Reply *welcome = NULL;
    Arena arena = {0};
    uint8_t bytes[2 * PATH_MAX];

    say_hello(fd, LIMIT_LOCK_WAIT / NS_PER_MS);
    ssize_t size = recv(fd, bytes, sizeof(bytes), 0);
    ProtobufCBinaryData frames = bytes_of(bytes, (size_t)MAX(size, 0));
    frames_next(&frames, &pb__reply__descriptor, &arena, &welcome);
    bool managed =
        welcome && welcome->body_case == PB__REPLY__BODY_WELCOME && welcome->welcome->manager;
    arena_free(&arena);

    /* It acts on the request before it sees the end of the connection. */
    if (!managed)
        send_request(fd, PB__REQUEST__BODY_SHUTDOWN, &empty.base);
    return !managed;
}

int home_claim(const Places *places, bool take_over, Fault *fault) {
    AUTO_CLOSE int home = open_private_directory(places->state, fault);
    if (home < 0)
        return home;

    for (uint64_t give_up = clock_now() + LIMIT_LOCK_WAIT; flock(home, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK)
            return fault_system(fault, errno, "cannot lock the state folder %s", places->state);
        AUTO_CLOSE int other = socket_connect(places->state_socket, SOCK_NONBLOCK);
        if (other >= 0 && !(take_over ? ask_to_stop(other) : has_gone(other)))
            return fault_set(fault, EALREADY, "a daemon is already running for %s", places->state);
        int r = host_check(home, places->state, false, fault);
        if (r < 0)
            return r;
        if (clock_now() > give_up)
            return fault_set(fault, EBUSY, "%s is locked by a daemon that does not answer at %s",
                             places->state, places->state_socket);
        usleep(LOCK_RETRY_US);
    }

    int r = state_folder_set(home, places->state);
    if (r < 0)
        return fault_system(fault, -r, "cannot open the state folder %s", places->state);
    if (*places->public_socket)
        make_parents(places->public_socket, fault); /* listening there checks again */
    return fd_take(&home);
}
