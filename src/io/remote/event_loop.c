#include "io/remote/event_loop.h"

#include <errno.h>
#include <fcntl.h>
#include <sanitizer/tsan_interface.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/error.h"
#include "core/thread.h"
#include "io/remote/libcurl.h"

#define MILLISECOND (FDL_SECOND / 1000)
#define NEVER INT64_MAX

enum {
    MAX_EVENTS = 64,
    CHECKS_PER_TIMEOUT = 4,
};

struct fdl_event_loop {
    int connections;
    int64_t timeout;
    int epoll_fd, wakeup_fd;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards `queue`, `queue_end` and `stopped` */
    fdl_transfer *queue, **queue_end;
    bool stopped;

    /* Only the event loop's thread uses these. */
    CURLM *multi;
    fdl_transfer *active;
    int active_count;
    int64_t timer, next_check;
};

/* Event loops hold this lock for reading while they call libcurl, and fork() takes it for writing.
 * So a child never inherits a lock of the TLS library in the locked state. */
static pthread_rwlock_t fork_guard = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&fork_guard);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&fork_guard);
}

/* The child's thread has a new id, so it cannot unlock the lock, and resets it instead.
 * ThreadSanitizer does not see that reset, and would take the lock to be held for ever. */
static void in_child(void)
{
#ifdef __SANITIZE_THREAD__
    __tsan_mutex_pre_unlock(&fork_guard, 0);
    __tsan_mutex_post_unlock(&fork_guard, 0);
#endif
    fork_guard = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

static int watch_socket(CURL *handle, curl_socket_t socket, int what, void *context, void *unused)
{
    const fdl_event_loop *self = context;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0) |
                                    (what & CURL_POLL_OUT ? EPOLLOUT : 0),
                                {.fd = socket}};
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, socket, &event) != 0)
        epoll_ctl(self->epoll_fd, EPOLL_CTL_MOD, socket, &event); /* on failure, it times out */
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *context)
{
    ((fdl_event_loop *)context)->timer =
        milliseconds < 0 ? NEVER : fdl_now() + milliseconds * MILLISECOND;
    return 0;
}

/* In a current libcurl, a handle goes on sharing reference counts with the connection that it has
 * used, and those counts are not atomic. So only the event loop's thread may free the handle. */
static void finish(fdl_event_loop *self, fdl_transfer *transfer, CURLcode result)
{
    fdl_libcurl.curl_multi_remove_handle(self->multi, transfer->handle);
    *transfer->link = transfer->next;
    if (transfer->next)
        transfer->next->link = transfer->link;
    self->active_count--;
    transfer->result = result;
    transfer->on_finish(transfer);
    fdl_libcurl.curl_easy_cleanup(transfer->handle);
    transfer->handle = NULL;
    sem_post(&transfer->finished);
}

static void begin(fdl_event_loop *self, fdl_transfer *transfer)
{
    transfer->last_activity = fdl_now();
    transfer->link = &self->active;
    transfer->next = self->active;
    if (transfer->next)
        transfer->next->link = &transfer->next;
    self->active = transfer;
    self->active_count++;
    if (fdl_libcurl.curl_multi_add_handle(self->multi, transfer->handle) != CURLM_OK)
        finish(self, transfer, CURLE_OUT_OF_MEMORY);
}

/* Returns false once the event loop has been stopped and its queue has been emptied. */
static bool start_queued_transfers(fdl_event_loop *self)
{
    for (;;) {
        pthread_mutex_lock(&self->lock);
        const bool stopped = self->stopped;
        fdl_transfer *first =
            stopped || self->active_count < self->connections ? self->queue : NULL;
        if (first && !(self->queue = first->next))
            self->queue_end = &self->queue;
        pthread_mutex_unlock(&self->lock);
        if (!first)
            return !stopped;
        if (stopped)
            sem_post(&first->finished);
        else
            begin(self, first);
    }
}

static void finish_completed_transfers(fdl_event_loop *self)
{
    for (const CURLMsg *message = NULL;
         (message = fdl_libcurl.curl_multi_info_read(self->multi, &(int){0}));) {
        void *transfer = NULL;
        fdl_libcurl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        finish(self, transfer, message->data.result);
    }
}

static void end_idle_transfers(fdl_event_loop *self, int64_t now)
{
    for (fdl_transfer *transfer = self->active, *next = NULL; transfer; transfer = next) {
        next = transfer->next;
        if (now - transfer->last_activity > self->timeout)
            finish(self, transfer, CURLE_OPERATION_TIMEDOUT);
    }
    self->next_check = now + self->timeout / CHECKS_PER_TIMEOUT;
}

static void poll_once(fdl_event_loop *self)
{
    struct epoll_event events[MAX_EVENTS];
    const int64_t left = FDL_MAX(FDL_MIN(self->timer, self->next_check) - fdl_now(), 0);
    pthread_rwlock_unlock(&fork_guard);
    const int count = epoll_wait(self->epoll_fd, events, MAX_EVENTS,
                                 self->active ? (int)FDL_DIVIDE_UP(left, MILLISECOND) : -1);
    pthread_rwlock_rdlock(&fork_guard);
    const int64_t now = fdl_now();
    for (int i = 0; i < count; i++) {
        const int ready = (events[i].events & ~EPOLLOUT ? CURL_CSELECT_IN : 0) |
                          (events[i].events & EPOLLOUT ? CURL_CSELECT_OUT : 0);
        if (events[i].data.fd == self->wakeup_fd)
            eventfd_read(self->wakeup_fd, &(eventfd_t){0});
        else
            fdl_libcurl.curl_multi_socket_action(self->multi, events[i].data.fd, ready, &(int){0});
    }
    if (now >= self->timer) {
        self->timer = now + MILLISECOND; /* libcurl does not report an unchanged timer again */
        fdl_libcurl.curl_multi_socket_action(self->multi, CURL_SOCKET_TIMEOUT, 0, &(int){0});
    }
    finish_completed_transfers(self);
    if (now >= self->next_check && count < MAX_EVENTS)
        end_idle_transfers(self, now);
}

static void *run(void *context)
{
    fdl_event_loop *self = context;
    pthread_setname_np(pthread_self(), "feedline/net");
    pthread_rwlock_rdlock(&fork_guard);
    while (start_queued_transfers(self))
        poll_once(self);
    while (self->active)
        finish(self, self->active, CURLE_ABORTED_BY_CALLBACK);
    fdl_libcurl.curl_multi_cleanup(self->multi);
    pthread_rwlock_unlock(&fork_guard);
    return NULL;
}

fdl_status fdl_event_loop_new(int connections, int64_t timeout, fdl_event_loop **loop,
                              fdl_error *error)
{
    *loop = NULL;
    FDL_TRY(fdl_libcurl_load(error));
    fdl_event_loop *self = *loop = malloc(sizeof *self);
    if (!self)
        return fdl_fail_memory(error);
    *self = (fdl_event_loop){connections,
                             timeout,
                             epoll_create1(EPOLL_CLOEXEC),
                             eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .queue_end = &self->queue,
                             .timer = NEVER};
    struct epoll_event wakeup_event = {EPOLLIN, {.fd = self->wakeup_fd}};
    if (self->epoll_fd < 0 || self->wakeup_fd < 0 ||
        epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, self->wakeup_fd, &wakeup_event) != 0)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "cannot watch sockets: %s", strerror(errno));
    if (!(self->multi = fdl_libcurl.curl_multi_init()))
        return fdl_fail_memory(error);
    fdl_libcurl.curl_multi_setopt(self->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    fdl_libcurl.curl_multi_setopt(self->multi, CURLMOPT_SOCKETDATA, self);
    fdl_libcurl.curl_multi_setopt(self->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    fdl_libcurl.curl_multi_setopt(self->multi, CURLMOPT_TIMERDATA, self);
    fdl_libcurl.curl_multi_setopt(self->multi, CURLMOPT_MAXCONNECTS, (long)connections);
    const int result = fdl_thread_create(&self->thread, run, self);
    if (result != 0)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "cannot start a thread: %s", strerror(result));
    self->started = true;
    return FDL_OK;
}

static int close_on_exec(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

void fdl_event_loop_perform(fdl_event_loop *loop, fdl_transfer *transfer)
{
    fdl_libcurl.curl_easy_setopt(transfer->handle, CURLOPT_PRIVATE, transfer);
    fdl_libcurl.curl_easy_setopt(transfer->handle, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
    transfer->next = NULL;
    transfer->result = CURLE_ABORTED_BY_CALLBACK;
    sem_init(&transfer->finished, 0, 0);

    pthread_mutex_lock(&loop->lock);
    const bool queued = !loop->stopped, is_first = !loop->queue;
    if (queued) {
        *loop->queue_end = transfer;
        loop->queue_end = &transfer->next;
    }
    pthread_mutex_unlock(&loop->lock);
    if (is_first)
        eventfd_write(loop->wakeup_fd, 1);
    while (queued && sem_wait(&transfer->finished) != 0)
        continue;
    sem_destroy(&transfer->finished);
}

void fdl_event_loop_stop(fdl_event_loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->stopped = true;
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->wakeup_fd, 1);
}

void fdl_event_loop_free(fdl_event_loop *loop)
{
    if (!loop)
        return;
    if (loop->started) {
        fdl_event_loop_stop(loop);
        pthread_join(loop->thread, NULL);
    } else {
        fdl_libcurl.curl_multi_cleanup(loop->multi);
    }
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
    if (loop->wakeup_fd >= 0)
        close(loop->wakeup_fd);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}
