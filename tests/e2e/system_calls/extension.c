// A C extension that calls a function of the C library, in the ways that real extensions do.
// Each call gives the function's result, or the negated errno if it failed.

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Call.packed in call.py has this layout. On x86-64 and aarch64 the first six integers and
// pointers travel in registers, so this one signature serves every function that is called here.
struct call {
  int (*function)(long, long, long, long, long, long);
  long arguments[6];
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static void compute(double seconds) {
  if (seconds == 0) return;
  const double end = now() + seconds;
  while (now() < end) {
    // Reading the clock is a system call on some machines, so it must be a small part of the work.
    for (volatile int step = 0; step < 10000; ++step) continue;
  }
}

static int make_call(const char* packed) {
  struct call call;
  memcpy(&call, packed, sizeof call);
  const long* words = call.arguments;
  const int result = call.function(words[0], words[1], words[2], words[3], words[4], words[5]);
  return result < 0 ? -errno : result;
}

static PyObject* call_with_gil(PyObject* module, PyObject* arguments) {
  const char* packed;
  Py_ssize_t size;
  double compute_seconds = 0;
  if (!PyArg_ParseTuple(arguments, "y#|d", &packed, &size, &compute_seconds)) return NULL;
  compute(compute_seconds);
  return PyLong_FromLong(make_call(packed));
}

static PyObject* call_without_gil(PyObject* module, PyObject* arguments) {
  const char* packed;
  Py_ssize_t size;
  double compute_seconds = 0;
  if (!PyArg_ParseTuple(arguments, "y#|d", &packed, &size, &compute_seconds)) return NULL;
  PyThreadState* state = PyEval_SaveThread();
  compute(compute_seconds);
  const int result = make_call(packed);
  PyEval_RestoreThread(state);
  return PyLong_FromLong(result);
}

// The work of one native thread, which ends when the results are full or the time is over.
struct series {
  const char* preparations;
  Py_ssize_t preparations_size;
  const char* packed;
  double compute_seconds;
  double seconds;
  Py_buffer results;
  Py_ssize_t calls;
};

static void* run_series(void* argument) {
  struct series* series = argument;
  int* results = series->results.buf;
  const Py_ssize_t capacity = series->results.len / sizeof *results;
  const double end = now() + series->seconds;
  do {
    for (Py_ssize_t at = 0; at < series->preparations_size; at += sizeof(struct call)) {
      make_call(series->preparations + at);
    }
    compute(series->compute_seconds);
    results[series->calls++] = make_call(series->packed);
  } while (series->calls < capacity && now() < end);
  return NULL;
}

static PyObject* repeat_in_native_thread(PyObject* module, PyObject* arguments) {
  const char* name;
  struct series series = {0};
  Py_ssize_t size;
  if (!PyArg_ParseTuple(arguments, "sy#y#ddw*", &name, &series.preparations,
                        &series.preparations_size, &series.packed, &size, &series.compute_seconds,
                        &series.seconds, &series.results)) {
    return NULL;
  }
  PyThreadState* state = PyEval_SaveThread();
  // The thread inherits its name, so that a profiler never sees it under another.
  char own_name[16];
  prctl(PR_GET_NAME, own_name);
  prctl(PR_SET_NAME, name);
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, run_series, &series);
  prctl(PR_SET_NAME, own_name);
  if (error == 0) pthread_join(thread, NULL);
  PyEval_RestoreThread(state);
  PyBuffer_Release(&series.results);
  if (error != 0) return PyErr_Format(PyExc_OSError, "pthread_create: %s", strerror(error));
  return PyLong_FromSsize_t(series.calls);
}

// A bare fork would return twice into the caller's loop.
int fork_and_wait(void) {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  return child < 0 || waitpid(child, NULL, 0) < 0 ? -1 : 0;
}

// Through `syscall`, this call would need one argument more than a `struct call` has.
int wait_for_ring(long ring, long flags, long timeout, long timeout_size) {
  return syscall(SYS_io_uring_enter, ring, 0L, 1L, flags, timeout, timeout_size);
}

static PyMethodDef methods[] = {
    {"call_with_gil", call_with_gil, METH_VARARGS, "(call, compute_seconds=0) -> result"},
    {"call_without_gil", call_without_gil, METH_VARARGS, "(call, compute_seconds=0) -> result"},
    {"repeat_in_native_thread", repeat_in_native_thread, METH_VARARGS,
     "(name, preparations, call, compute_seconds, seconds, results) -> calls"},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "extension",
    .m_size = -1,
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit_extension(void) {
  PyObject* module = PyModule_Create(&definition);
  if (module == NULL) return NULL;
  // The C library has no functions for these, and their numbers depend on the architecture.
  PyModule_AddIntMacro(module, SYS_futex);
  PyModule_AddIntMacro(module, SYS_io_destroy);
  PyModule_AddIntMacro(module, SYS_io_getevents);
  PyModule_AddIntMacro(module, SYS_io_setup);
  PyModule_AddIntMacro(module, SYS_io_uring_setup);
  return module;
}
