// A signal handler that allocates, as those of profilers and crash reporters do.
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static volatile long handled;
static timer_t timer;

// The handler sets the timer anew each time, so that the program gets to run on a slow machine too.
static void set_timer(void) {
  const struct itimerspec soon = {{0, 0}, {0, 50000}};
  timer_settime(timer, 0, &soon, 0);
}

static void allocate(int number) {
  (void)number;
  void* block = mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED || munmap(block, 1 << 16) != 0) abort();
  ++handled;
  set_timer();
}

void start(void) {
  const struct sigaction action = {.sa_handler = allocate, .sa_flags = SA_RESTART};
  sigaction(SIGALRM, &action, 0);
  timer_create(CLOCK_MONOTONIC, 0, &timer);
  set_timer();
}

void stop(void) { timer_delete(timer); }

long count(void) { return handled; }
