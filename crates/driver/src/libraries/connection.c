// The part of the stand-in that lives in the user's program. It carries each call to the Rust side, and does there what
// only the program can: read and write its memory, walk its stack, and call its functions.
//
// In a test's worker the Rust side is in the same process, and has called kernelgate_attach. Under `exec` it is the
// command line, and each thread reaches it through a mailbox of shared memory. program/ holds the other end of both.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ucontext.h>
#include <unistd.h>

#include "forward.h"

// As `Request` in program/mod.rs.
enum request {
    RETURN, READ, WRITE, READ_TEXT, GATHER, STACK, LOCATE, CALL, KEEP, FIND, MAP, RETIRE, PROTECT, PRINT, IS_MAPPED,
    WORKING_FOLDER
};
enum { REQUEST_WORDS = 5, DATA_BYTES = 256 << 10, NAME_BYTES = 128, ERROR_NOT_PERMITTED = 800 };

// Set while this thread carries out a request. The Rust side is then busy with this thread's call.
static __thread int is_serving;
// What a host function did meanwhile, as `Noticed` in program/mod.rs.
static __thread struct noticed { word address, is_write; char call[NAME_BYTES]; } noticed;

static void die(const char *why) {
    fprintf(stderr, "error: this program uses kernelgate's stand-in for CUDA, and %s\n", why);
    fflush(NULL);
    _exit(2);
}

// ---- Pinned and managed memory that the GPU is still using

// As `Verdict` in state/watch.rs.
enum verdict { NOT_OURS, GO_ON, STEP };
// The handlers that ours displaced.
static struct sigaction next_handlers[NSIG];

// Test frameworks install handlers of their own at any time, so ours is put first whenever it is about to be needed.
static void handle(int number, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_NODEFER}, before;
    if (sigaction(number, &ours, &before) == 0 && before.sa_sigaction != handler) next_handlers[number] = before;
}

static void pass_on(int number, siginfo_t *info, void *context) {
    const struct sigaction *next = &next_handlers[number];
    if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (next->sa_flags & SA_SIGINFO) {
        next->sa_sigaction(number, info, context);
    } else {
        next->sa_handler(number);
    }
}

#ifdef __x86_64__
// With this flag set, the processor raises SIGTRAP after one instruction.
enum { TRAP_FLAG = 1 << 8 };
static __thread int is_stepping;

static int is_debugged(void) {
    static _Atomic int answer = -1;
    if (answer < 0) {
        char status[1024] = {0};
        int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
        answer = file < 0 || read(file, status, sizeof status - 1) < 0 || !strstr(status, "TracerPid:\t0");
        if (file >= 0) close(file);
    }
    return answer;
}

static void after_step(int number, siginfo_t *info, void *context) {
    if (!is_stepping) return pass_on(number, info, context);
    is_stepping = 0;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    kernelgate_call("kernelgateStepped", (word[ARGUMENTS]){0});
}

// Has the page that was opened for an instruction closed again after it. A debugger would take the signal for its own.
static void step(ucontext_t *context) {
    if (sigismember(&context->uc_sigmask, SIGTRAP) || is_debugged()) return;
    handle(SIGTRAP, after_step);
    is_stepping = 1;
    context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}
#else
static void step(ucontext_t *context) {}
#endif

static void on_segmentation_fault(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    word address = (word)info->si_addr, page = sysconf(_SC_PAGESIZE), is_write = 0, verdict = NOT_OURS;
#ifdef __x86_64__
    is_write = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] >> 1 & 1;
#endif
    if (info->si_code == SEGV_ACCERR && is_serving) {
        if (!noticed.address) noticed.address = address, noticed.is_write = is_write;
        verdict = mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE) == 0;
    } else if (info->si_code == SEGV_ACCERR) {
        verdict = kernelgate_call("kernelgateHostAccess", (word[ARGUMENTS]){address, is_write});
    }
    if (verdict == STEP) step(context);
    errno = saved_errno;
    if (verdict == NOT_OURS) pass_on(number, info, context);
}

// ---- Requests

struct located { word address, bias, start, end; char path[4096]; };

static int locate(struct dl_phdr_info *object, size_t size, void *data) {
    struct located *found = data;
    for (int index = 0; index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        word start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || found->address - start >= segment->p_memsz) continue;
        found->bias = object->dlpi_addr, found->start = start, found->end = start + segment->p_memsz;
        return realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", found->path) ? 1 : -1;
    }
    return 0;
}

static word map(const char *path, word bytes) {
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = file < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    return mapped == MAP_FAILED ? 0 : (word)mapped;
}

static word carry_out(const word request[REQUEST_WORDS], const char *in, char *out) {
    void *pointer = (void *)request[1];
    word count = request[2];
    switch ((enum request)request[0]) {
    case READ: return (word)memcpy(out, pointer, count);
    case WRITE: return (word)memcpy(pointer, in, count);
    case READ_TEXT: count = strnlen(pointer, count); memcpy(out, pointer, count); return count;
    case GATHER:
        for (word index = 0; index < count; index++) {
            uint32_t bytes;
            memcpy(&bytes, in + 4 * index, 4);
            out = mempcpy(out, ((void **)pointer)[index], bytes);
        }
        return 0;
    case STACK: {
        void *frames[count];
        count = backtrace(frames, count);
        memcpy(out, frames, count * sizeof *frames);
        return count;
    }
    case LOCATE: {
        struct located found = {request[1]};
        int is_found = dl_iterate_phdr(locate, &found) == 1;
        memcpy(out, &found, sizeof found);
        return is_found;
    }
    case CALL:
        noticed = (struct noticed){0};
        ((void (*)(word, word, word))pointer)(request[2], request[3], request[4]);
        return (word)memcpy(out, &noticed, sizeof noticed);
    case KEEP: return (word)calloc(count, 1);
    case FIND: {
        void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        return driver ? (word)dlsym(driver, in) : 0;
    }
    case MAP: return map(in, count);
    case RETIRE:
        handle(SIGSEGV, on_segmentation_fault);
        return (word)mmap(pointer, count, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    case PROTECT:
        if (!(request[3] & PROT_WRITE)) handle(SIGSEGV, on_segmentation_fault);
        return mprotect(pointer, count, request[3]);
    case PRINT: return fwrite(in, 1, count, stdout), fflush(stdout);
    case IS_MAPPED: return msync(pointer, 1, MS_ASYNC) == 0;
    case WORKING_FOLDER: *out = 0; return (word)getcwd(out, count);
    default: return 0;
    }
}

word kernelgate_serve(const word request[REQUEST_WORDS], const char *in, char *out) {
    is_serving = 1;
    word answer = carry_out(request, in, out);
    is_serving = 0;
    return answer;
}

// ---- The mailbox, as in program/mailbox.rs

enum side { PROGRAM, SERVER };
enum { SPINS = 2000, MAX_WAITS_WITHOUT_SPIN = 256, MAX_FRAMES = 48 };

struct mailbox {
    _Atomic uint32_t turn, is_asleep[2], unused;
    word words[ARGUMENTS + 2];
    char name[NAME_BYTES];
    word frames;
    void *stack[MAX_FRAMES];
    char in[DATA_BYTES], out[DATA_BYTES];
};

static __thread struct { int socket, sleeps_left, sleeps; struct mailbox *mailbox; } connection;
// The socket that stays open for as long as the process runs, and the numbers that the server gave it and its parent.
static struct { pthread_mutex_t lock; int socket; word number, parent; } process = {PTHREAD_MUTEX_INITIALIZER};
static pthread_key_t thread_end;

static void receive(int socket, void *into, size_t bytes) {
    ssize_t got;
    while ((got = recv(socket, into, bytes, MSG_WAITALL)) < 0 && errno == EINTR) {}
    if (got != (ssize_t)bytes) die("`cargo kernelgate exec` has ended, or the program closed its socket");
}

// Connects, and says which process this thread belongs to, or else which process this one was forked from.
static int greet(word own, word parent) {
    struct sockaddr_un server = {AF_UNIX};
    const char *path = getenv("KERNELGATE_EXEC_SOCKET");
    int connected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), status;
    if (path) strncpy(server.sun_path, path, sizeof server.sun_path - 1);
    while ((status = connect(connected, (struct sockaddr *)&server, sizeof server)) != 0 && errno == EINTR) {}
    if (!path || status != 0) die("is not running under it\nnext: run it as `cargo kernelgate exec -- COMMAND`");
    send(connected, (word[]){own, parent}, 2 * sizeof(word), MSG_NOSIGNAL);
    return connected;
}

static void disconnect(void *unused) {
    if (!connection.mailbox) return;
    munmap(connection.mailbox, sizeof *connection.mailbox);
    close(connection.socket);
    connection.mailbox = NULL;
}

static void after_fork(void) {
    disconnect(NULL);
    if (process.number) close(process.socket), process.parent = process.number;
    process.number = 0;
    process.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void prepare_process(void) {
    pthread_key_create(&thread_end, disconnect);
    pthread_atfork(NULL, NULL, after_fork);
}

static void connect_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
    pthread_mutex_lock(&process.lock);
    if (!process.number) {
        process.socket = greet(0, process.parent);
        receive(process.socket, &process.number, sizeof(word));
    }
    pthread_mutex_unlock(&process.lock);
    char path[NAME_BYTES];
    connection.socket = greet(process.number, 0);
    receive(connection.socket, path, sizeof path);
    connection.mailbox = (struct mailbox *)map(path, sizeof *connection.mailbox);
    if (!connection.mailbox) die("cannot open the memory that `cargo kernelgate exec` shares through /proc");
    pthread_setspecific(thread_end, &connection);
}

static void spin(struct mailbox *mailbox) {
    for (int spin = 0; spin < SPINS; spin++) {
        if (mailbox->turn == PROGRAM) {
            connection.sleeps = 0;
            return;
        }
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    int sleeps = 2 * connection.sleeps + 1;
    connection.sleeps_left = connection.sleeps = sleeps < MAX_WAITS_WITHOUT_SPIN ? sleeps : MAX_WAITS_WITHOUT_SPIN;
}

// Gives the server its turn, and waits for ours: awake for some microseconds, and then asleep on the socket.
static void take_turns(struct mailbox *mailbox) {
    char byte = 0;
    mailbox->turn = SERVER;
    if (atomic_exchange(&mailbox->is_asleep[SERVER], 0)) send(connection.socket, &byte, 1, MSG_NOSIGNAL);
    if (mailbox->turn == PROGRAM) return;
    if (connection.sleeps_left > 0) connection.sleeps_left--;
    else spin(mailbox);
    while (mailbox->turn != PROGRAM) {
        mailbox->is_asleep[PROGRAM] = 1;
        if (mailbox->turn == PROGRAM && atomic_exchange(&mailbox->is_asleep[PROGRAM], 0)) break;
        receive(connection.socket, &byte, 1);
    }
}

static word call_server(const char *name, const word arguments[ARGUMENTS], word thread) {
    if (!connection.mailbox) connect_thread();
    struct mailbox *mailbox = connection.mailbox;
    strncpy(mailbox->name, name, NAME_BYTES - 1);
    memcpy(mailbox->words, arguments, ARGUMENTS * sizeof(word));
    mailbox->words[ARGUMENTS] = thread;
    mailbox->frames = strstr(name, "Launch") ? backtrace(mailbox->stack, MAX_FRAMES) : 0;
    for (take_turns(mailbox); mailbox->words[0] != RETURN; take_turns(mailbox)) {
        mailbox->words[0] = kernelgate_serve(mailbox->words, mailbox->in, mailbox->out);
    }
    return mailbox->words[1];
}

// ---- Calls

static word (*answer)(const char *name, const word arguments[ARGUMENTS], word thread) = call_server;

void kernelgate_attach(word (*in_this_process)(const char *, const word[ARGUMENTS], word)) { answer = in_this_process; }

word kernelgate_call(const char *name, const word arguments[ARGUMENTS]) {
    static _Atomic word threads;
    static __thread word thread;
    // A host function may not call CUDA.
    if (is_serving) {
        // These only give text, and a check of the status that a callback is given uses them.
        if (!strncmp(name, "cudaGetError", 12)) return (word)"unknown within a host function";
        if (!*noticed.call && !strstr(name, "Get")) strncpy(noticed.call, name, NAME_BYTES - 1);
        return ERROR_NOT_PERMITTED;
    }
    if (!thread) thread = ++threads;
    int saved_errno = errno;
    word result = answer(name, arguments, thread);
    errno = saved_errno;
    return result;
}

word kernelgate_refuse(const char *name) { return kernelgate_call(name, (word[ARGUMENTS]){0}); }
