#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The functions that spawn return an error number. */
static int spawn(pid_t *process, const char *const *arguments, int output) {
    posix_spawn_file_actions_t files;
    int problem = posix_spawn_file_actions_init(&files);
    if (problem != 0) return problem;
    problem = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (problem == 0) problem = posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    if (problem == 0)
        problem = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (problem == 0)
        problem =
            posix_spawnp(process, arguments[0], &files, NULL, (char *const *)arguments, environ);
    (void)posix_spawn_file_actions_destroy(&files);
    return problem;
}

keel_status child_start(child *c, const char *const *arguments, keel_error *error) {
    *c = (child){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, KEEL_ESYSTEM, "cannot run %s", arguments[0]);
    pid_t process = 0;
    int problem = spawn(&process, arguments, ends[1]);
    (void)close(ends[1]);
    if (problem == 0) {
        *c = (child){.is_running = true, .process = process, .output = ends[0]};
        return KEEL_OK;
    }
    (void)close(ends[0]);
    errno = problem;
    /* A folder on PATH that cannot be searched gives EACCES. */
    if (problem == ENOENT || problem == EACCES || problem == ENOTDIR) return KEEL_OK;
    return fail_errno(error, KEEL_ESYSTEM, "cannot run %s", arguments[0]);
}

static void keep_tail(child *c, const char *text, size_t count) {
    size_t length = strlen(c->tail);
    size_t kept = length + count > CHILD_TAIL_BYTES ? CHILD_TAIL_BYTES - count : length;
    memmove(c->tail, c->tail + length - kept, kept);
    memcpy(c->tail + kept, text, count);
    c->tail[kept + count] = '\0';
}

static void reap(child *c) {
    int status = 0;
    pid_t found;
    do found = waitpid(c->process, &status, 0);
    while (found < 0 && errno == EINTR);
    (void)close(c->output);
    c->is_running = false;
    /* A host that ignores SIGCHLD leaves no status to find, and so no sign of failure. */
    c->succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

void child_wait(child *c, int milliseconds) {
    struct pollfd output = {.fd = c->output, .events = POLLIN};
    if (!c->is_running || poll(&output, 1, milliseconds) <= 0) return;
    char piece[CHILD_TAIL_BYTES];
    ssize_t count = read(c->output, piece, sizeof piece);
    if (count > 0)
        keep_tail(c, piece, (size_t)count);
    else if (count == 0 || errno != EINTR)
        reap(c);
}

void child_stop(child *c) {
    if (!c->is_running) return;
    (void)kill(c->process, SIGKILL);
    reap(c);
}
